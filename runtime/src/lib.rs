//! Values, the heap, shapes, the builtin types, the object protocols and their plans. Independent of the bytecode.

extern crate self as gantry_runtime;

pub mod builtins;
pub mod dispatch;
pub mod extension;
pub mod format;
pub mod gc;
pub mod native;
pub mod object;
pub mod profiling;
mod state;
pub mod system;
#[cfg(test)]
mod testing;
mod thread;
pub mod types;
pub mod unicode;
mod value;

pub use dispatch::protocol::{BinaryOp, CompareOp, UnaryOp};
pub use gantry_macros::{Trace, heap_object, py_class, py_functions, py_methods};
pub use gc::{ByteArrayStore, Field, Gc, Header, Kind, Payload, PayloadDef, Survivors, SweepWeak};
pub use gc::{ReferenceFree, Trace, TracedCell, Tracer, ValueArray, ValueVec};
pub use native::{Args, ClassDef, FromValue, IntoResult, IntoValue, Intrinsic, Keywords, ModuleDef, OrNone, PyClass};
pub use object::{Class, ClassFlags, Name, Shape, ShapeId};
pub use rustpython_wtf8::{CodePoint, Wtf8, Wtf8Buf};
pub use state::{Settings, get_settings};
pub use thread::fiber::{Fiber, FiberHooks, FiberState};
pub use thread::global::{Global, Root};
pub use thread::{Attachment, Hooks, Likelihood, PyResult, Raised, ThreadSerial, Vm};
pub use types::buffer::{Buffer, WritableBuffer};
pub use types::bytes::{ByteArray, Bytes};
pub use types::exception::{BaseException, classes as exc};
pub use types::{dict::Dict, float::Float, int::Int, list::List, module::Module, object::Object};
pub use types::{set::Set, slice::Slice, str::Str, tuple::Tuple};
pub use value::Value;

/// The imports that most native classes and modules need.
pub mod prelude {
    pub use crate::{Args, FromValue, IntoValue, Keywords, ModuleDef, OrNone, Payload, PyClass, Root};
    pub use crate::{BaseException, Class, Dict, Float, Int, List, Module, Name, Object, Set, Slice, Str, Tuple};
    pub use crate::{BinaryOp, CompareOp, PyResult, Raised, UnaryOp, Value, ValueVec, Vm, exc};
    pub use crate::{Buffer, ByteArray, Bytes, WritableBuffer};
    pub use crate::{CodePoint, Field, Gc, Header, Trace, TracedCell, Tracer, Wtf8, Wtf8Buf};
    pub use crate::{heap_object, name, py_class, py_functions, py_methods};
    pub use std::cell::Cell;
}
