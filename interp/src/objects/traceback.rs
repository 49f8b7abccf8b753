//! Tracebacks.

use super::frame_object::FrameObject;
use super::wordcode::Anchor;
use crate::{Code, Frame};
use gantry_compiler::{Pc, Position};
use gantry_runtime::prelude::*;

/// One frame that an exception propagated through, linked to the next inner one.
#[py_class(name = "traceback")]
pub struct Traceback {
    header: Header,
    /// The next entry towards the frame that raised the exception.
    pub next: Field<Option<Gc<Traceback>>>,
    pub frame: Gc<FrameObject>,
    #[untraced]
    location: TracebackPosition,
}

#[derive(Clone, Copy)]
enum TracebackPosition {
    /// `None` is the start of a generator that has not run.
    Instruction(Option<Pc>),
    /// The `tb_lasti` and `tb_lineno` arguments of the `traceback` constructor.
    Explicit { offset: i32, line: i32 },
}

impl Traceback {
    /// Prepends an entry for `frame` to the traceback of `exception`.
    pub(crate) fn add_entry(exception: Gc<BaseException>, frame: &Frame) {
        let (next, object) =
            (exception.traceback.get().and_then(Value::downcast::<Traceback>), frame.get_or_create_object());
        next.inspect(|next| next.frame.set_caller_if_missing(object));
        let location = TracebackPosition::Instruction(frame.get_started_pc());
        let entry = Traceback { header: Header::new(), next: Field::new(next), frame: object, location }.alloc();
        exception.traceback.set(exception, Some(entry.as_value()));
    }

    pub fn code(&self) -> Gc<Code> {
        self.frame.get_frame_unsynchronized().code_block.code
    }

    pub fn get_position(&self) -> Position {
        self.code().get_position(match self.location {
            TracebackPosition::Instruction(pc) => pc,
            TracebackPosition::Explicit { offset, .. } => self.code().get_wordcode().find_pc(offset as u32),
        })
    }
}

#[py_methods]
impl Traceback {
    #[py(signature = (tb_next, tb_frame, tb_lasti, tb_lineno))]
    fn __new__(
        _: Gc<Class>,
        vm: &Vm,
        next: Value,
        frame: Gc<FrameObject>,
        offset: i32,
        line: i32,
    ) -> PyResult<Gc<Self>> {
        if !next.is_none() && !next.is::<Traceback>() {
            return Err(vm.type_error(format!("expected traceback object or None, got '{}'", next.type_name())));
        }
        let location = TracebackPosition::Explicit { offset, line };
        Ok(Traceback { header: Header::new(), next: Field::new(next.downcast()), frame, location }.alloc())
    }

    fn __dir__(&self) -> Gc<List> {
        ["tb_frame", "tb_next", "tb_lasti", "tb_lineno"].into_iter().map(IntoValue::into_value).collect()
    }

    #[py(getter)]
    fn tb_frame(&self, vm: &Vm) -> PyResult<Gc<FrameObject>> {
        vm.audit_attribute_read(self.as_value(), "tb_frame").and(Ok(self.frame))
    }

    #[py(getter)]
    fn tb_lasti(&self) -> i32 {
        match self.location {
            TracebackPosition::Instruction(pc) => {
                self.code().get_offset(pc, self.get_position().line, Anchor::Operation) as i32
            }
            TracebackPosition::Explicit { offset, .. } => offset,
        }
    }

    #[py(getter, name = "tb_lineno")]
    pub fn get_line(&self) -> i32 {
        match self.location {
            TracebackPosition::Explicit { line, .. } if line != -1 => line,
            _ => self.get_position().line as i32,
        }
    }

    #[py(getter)]
    fn tb_next(&self) -> Option<Gc<Traceback>> {
        self.next.get()
    }

    #[py(setter)]
    fn set_tb_next(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let value = value.ok_or_else(|| vm.type_error("can't delete tb_next attribute"))?;
        let next = value.downcast::<Traceback>();
        if next.is_none() && !value.is_none() {
            return Err(vm.type_error(format!("expected traceback object, got '{}'", value.type_name())));
        }
        if std::iter::successors(next, |entry| entry.next.get()).any(|entry| entry == self.as_gc()) {
            return Err(vm.value_error("traceback loop detected"));
        }
        self.next.set(self, next);
        Ok(())
    }
}
