//! Python's dispatch rules. `plan` resolves them into steps, `protocol` is the generic path that runs the plans, and
//! `rules` has the rules that both a resolver and code outside plans apply.

pub mod plan;
pub mod protocol;
pub mod rules;
