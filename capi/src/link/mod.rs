//! Links between managed objects and C structs, and the conversions in both directions.
//!
//! Either side may exist first. A link adds `table::BIAS` to the struct's reference count, so the struct lives as long
//! as the managed object. C references in turn make the managed object a root. Tagged numbers have no link: each
//! export creates a struct.

pub mod array;
pub mod byte_array;
pub mod collect;
mod components;
mod cycles;
pub mod datetime;
mod export;
pub mod fields;
mod hooks;
mod import;
pub mod list;
pub mod numbers;
pub mod table;
pub mod text;

pub use export::{
    create_tuple, export, export_result, export_shallow, export_type, lend, lend_dict_item, retain_briefly,
    schedule_fill,
};
pub use hooks::HOOKS;
pub use import::{import, import_class, import_owned};
