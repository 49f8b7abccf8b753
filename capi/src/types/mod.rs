//! Type objects: classes for the types that extensions define, and type objects for Gantry's classes.

pub mod descriptors;
pub mod instance;
pub mod members;
pub mod mirror;
pub mod python_slots;
pub mod ready;
pub mod slots;
pub mod spec;
pub mod statics;
pub mod trampolines;
pub mod wrappers;
