//! The `sys` functions for frames and coroutines.

use crate::frame;
use crate::objects::frame_object::FrameObject;
use gantry_runtime::prelude::*;
use gantry_runtime::types::struct_sequence::StructSequence;

/// Returns the thread's `(firstiter, finalizer)` hooks.
pub(crate) fn get_async_generator_hooks(vm: &Vm) -> [Option<Value>; 2] {
    get_hook_keys().map(|key| vm.get_thread_locals().get_name(key).and_then(Value::to_option))
}

pub(crate) fn get_origin_tracking_depth(vm: &Vm) -> usize {
    vm.get_thread_locals().get_name(name!("sys.origin_depth")).and_then(Value::as_small_int).unwrap_or(0) as usize
}

gantry_runtime::struct_sequence! {
    /// The hooks called when an async generator is first iterated and when it is finalized.
    struct AsyncGeneratorHooks = "builtins"."asyncgen_hooks" { items: [firstiter, finalizer] }
}

fn get_hook_keys() -> [Name; 2] {
    [name!("sys.firstiter"), name!("sys.finalizer")]
}

/// The frame and coroutine functions that the `sys` module includes.
pub struct FrameFunctions;

#[py_functions]
impl FrameFunctions {
    /// Returns the frame `depth` calls outside the caller's frame, which is at depth 0.
    #[py(signature = (depth = 0, /))]
    fn _getframe(vm: &Vm, depth: i32) -> PyResult<Gc<FrameObject>> {
        let frame = frame::inspection::find_frame(vm, depth.max(0) as usize);
        let frame = frame.ok_or_else(|| vm.value_error("call stack is not deep enough"))?.get_or_create_object();
        vm.audit("sys._getframe", || [frame.as_value()]).and(Ok(frame))
    }

    /// Returns the module name of the function running in `_getframe(depth)`, or None.
    #[py(signature = (depth = 0))]
    fn _getframemodulename(vm: &Vm, depth: i32) -> PyResult<Option<Value>> {
        vm.audit("sys._getframemodulename", || [depth.into_value()])?;
        let frame = frame::inspection::find_frame(vm, depth.max(0) as usize);
        Ok(frame.and_then(|frame| frame.function.get_module_name().to_option()))
    }

    /// Returns a dict from each thread's identifier to its innermost frame.
    fn _current_frames(vm: &Vm) -> PyResult<Gc<Dict>> {
        vm.audit("sys._current_frames", || [])?;
        let mut ids_and_frames = ValueVec::new();
        Vm::for_each_program_thread(|thread| {
            if let Some(frame) = frame::get_frame(thread, 0) {
                ids_and_frames.extend([thread.thread_id().into_value(), frame.get_or_create_object().as_value()]);
            }
        });
        let frames = Dict::new();
        ids_and_frames.chunks(2).try_for_each(|pair| frames.set(vm, pair[0], pair[1]))?;
        Ok(frames)
    }

    /// Returns this thread's async generator hooks as `(firstiter, finalizer)`.
    fn get_asyncgen_hooks(vm: &Vm) -> Value {
        AsyncGeneratorHooks::new(&get_async_generator_hooks(vm).map(IntoValue::into_value))
    }

    /// Sets this thread's async generator hooks: `firstiter` runs on first iteration, and `finalizer` on finalization.
    #[py(signature = (firstiter, finalizer))]
    fn set_asyncgen_hooks(vm: &Vm, firstiter: Option<Value>, finalizer: Option<Value>) -> PyResult<()> {
        for (parameter_name, hook) in [("finalizer", finalizer), ("firstiter", firstiter)] {
            if let Some(hook) = hook.filter(|hook| !hook.is_none() && !hook.is_callable()) {
                return Err(vm.type_error(format!("callable {parameter_name} expected, got {}", hook.type_name())));
            }
        }
        finalizer.map_or(Ok(()), |_| vm.audit("sys.set_asyncgen_hook_finalizer", || []))?;
        firstiter.map_or(Ok(()), |_| vm.audit("sys.set_asyncgen_hook_firstiter", || []))?;
        let hooks_by_key = get_hook_keys().into_iter().zip([firstiter, finalizer]);
        hooks_by_key
            .filter_map(|(key, hook)| Some((key, hook?)))
            .for_each(|(key, hook)| vm.get_thread_locals().set_name(key, hook));
        Ok(())
    }

    /// Returns this thread's coroutine origin tracking depth.
    fn get_coroutine_origin_tracking_depth(vm: &Vm) -> usize {
        get_origin_tracking_depth(vm)
    }

    /// Sets the maximum number of frames that a new coroutine records in `cr_origin` to `depth`.
    #[py(signature = (depth))]
    fn set_coroutine_origin_tracking_depth(vm: &Vm, depth: i32) -> PyResult<()> {
        if depth < 0 {
            return Err(vm.value_error("depth must be >= 0"));
        }
        vm.get_thread_locals().set_name(name!("sys.origin_depth"), depth.into_value());
        Ok(())
    }
}
