//! The core of the object model: interned names, shapes, classes, attribute storage and watchpoints.

pub mod attributes;
mod class;
pub mod lazy_init;
mod name;
mod native_class;
mod shape;
mod watchpoint;

pub use class::{Class, ClassFlags, Layout};
pub use name::Name;
pub(crate) use name::{InternTable, sweep_names, trace_names};
pub(crate) use native_class::bootstrap;
pub(crate) use shape::ShapeTable;
pub use shape::{FieldLocation, Shape, ShapeId, Storage};
pub use watchpoint::{CodeDependent, WatchpointCell};
