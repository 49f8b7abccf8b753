//! The attributes and methods of frame objects.

use super::frame_locals::FrameLocals;
use super::frame_object::FrameObject;
use super::generator::Generator;
use crate::Code;
use gantry_runtime::prelude::*;

#[py_methods]
impl FrameObject {
    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        let (code, line, address) =
            (self.get_frame_unsynchronized().code_block.code, self.f_lineno(vm), self.as_value().bits());
        let line = line.map_or(-1, i64::from);
        let (file, name) = (vm.repr(code.filename.as_value())?, &code.unit().name);
        Ok(format!("<frame at {address:#x}, file {file}, line {line}, code {name}>"))
    }

    /// Clears the local variables. Raises RuntimeError if the frame is executing or suspended.
    fn clear(&self, vm: &Vm) -> PyResult<()> {
        // Finalizing a coroutine that has not started emits the "never awaited" warning.
        self.f_generator().filter(|generator| !generator.has_started()).inspect(|generator| generator.finalize(vm));
        if self.is_running() {
            return Err(vm.runtime_error("cannot clear an executing frame"));
        }
        match self.f_generator() {
            Some(generator) if generator.has_started() => {
                return Err(vm.runtime_error("cannot clear a suspended frame"));
            }
            Some(generator) => generator.mark_finished(),
            None => {}
        }
        self.get_frame_unsynchronized().registers().iter().for_each(|register| register.set(None));
        self.extra_locals.take();
        self.is_cleared.set(true);
        Ok(())
    }

    #[py(getter)]
    fn f_back(&self, vm: &Vm) -> Option<Gc<FrameObject>> {
        self.get_caller(vm)
    }

    /// The code object that is being executed.
    #[py(getter)]
    fn f_code(&self, vm: &Vm) -> PyResult<Gc<Code>> {
        vm.audit_attribute_read(self.as_value(), "f_code").map(|()| self.get_frame_unsynchronized().code_block.code)
    }

    /// The global namespace.
    #[py(getter)]
    fn f_globals(&self, vm: &Vm) -> PyResult<Gc<Dict>> {
        vm.initialize_namespaces().map(|()| self.get_frame_unsynchronized().get_globals())
    }

    /// The builtin namespace.
    #[py(getter)]
    fn f_builtins(&self, vm: &Vm) -> PyResult {
        vm.initialize_namespaces().map(|()| self.get_frame_unsynchronized().code_block.builtins)
    }

    /// The local variables, as a mapping.
    #[py(getter)]
    fn f_locals(&self, vm: &Vm) -> PyResult {
        vm.initialize_namespaces()?;
        Ok(self.get_frame(vm).get_unshadowed_namespace().unwrap_or_else(|| FrameLocals::new(self.as_gc()).as_value()))
    }

    /// The generator or coroutine that owns this frame, or None.
    #[py(getter)]
    fn f_generator(&self) -> Option<Gc<Generator>> {
        self.get_frame_unsynchronized().generator()
    }

    /// The offset in `co_code` of the instruction that is being executed.
    #[py(getter)]
    fn f_lasti(&self, vm: &Vm) -> u32 {
        self.get_current_offset(vm)
    }

    /// The number of the line that is being executed.
    #[py(getter)]
    fn f_lineno(&self, vm: &Vm) -> Option<u32> {
        self.get_current_line(vm)
    }

    #[py(setter)]
    fn set_f_lineno(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let line = value.ok_or_else(|| vm.attribute_error("cannot delete attribute"))?;
        if !line.class().is::<Int>() {
            return Err(vm.value_error("lineno must be an integer"));
        }
        self.jump_to_line(vm, vm.to_clamped_size(line)?.try_into().map_err(|_| vm.value_error("lineno out of range"))?)
    }

    /// The trace function of this frame, or None.
    #[py(getter)]
    fn f_trace(&self) -> Option<Value> {
        self.trace_function.get()
    }

    #[py(setter)]
    fn set_f_trace(&self, value: Option<Value>) {
        self.trace_function.set(self, value.and_then(Value::to_option));
    }

    #[py(getter)]
    fn f_trace_lines(&self) -> bool {
        self.traces_lines.get()
    }

    #[py(setter)]
    fn set_f_trace_lines(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        parse_bool_attribute(vm, value).map(|is_enabled| self.traces_lines.set(is_enabled))
    }

    /// Whether the trace function receives `opcode` events.
    #[py(getter)]
    fn f_trace_opcodes(&self) -> bool {
        self.traces_opcodes.get()
    }

    #[py(setter)]
    fn set_f_trace_opcodes(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        value.ok_or_else(|| vm.attribute_error("f_trace_opcodes cannot be deleted"))?;
        parse_bool_attribute(vm, value).map(|is_enabled| self.traces_opcodes.set(is_enabled))
    }
}

fn parse_bool_attribute(vm: &Vm, value: Option<Value>) -> PyResult<bool> {
    let value = value.ok_or_else(|| vm.type_error("can't delete numeric/char attribute"))?;
    value.as_bool().ok_or_else(|| vm.type_error("attribute value type must be bool"))
}
