//! Functions that Gantry cannot provide. They exist so that a module that never calls them can be loaded.

use crate::prelude::*;

fn raise_unsupported(vm: &Vm, function: &str) -> Raised {
    vm.error::<exc::NotImplementedError>(format!("Gantry does not support the C API function {function}"))
}

/// Defines functions that raise NotImplementedError, grouped by result type, which determines their error value.
macro_rules! define_unsupported {
    ($($result:ty { $($function:ident)* })*) => {$($(
        #[c_api]
        fn $function(vm: &Vm) -> PyResult<$result> {
            Err(raise_unsupported(vm, stringify!($function)))
        }
    )*)*};
}

define_unsupported! {
    c_int {
        PyCode_AddWatcher PyCode_ClearWatcher PyDict_AddWatcher PyDict_ClearWatcher PyDict_Watch PyDict_Unwatch
        PyFunction_AddWatcher PyFunction_ClearWatcher PyType_AddWatcher PyType_ClearWatcher PyType_Watch PyType_Unwatch
        PyConfig_GetInt PyConfig_Set PyFunction_SetClosure PyFunction_SetVectorcall
        PyImport_ImportFrozenModule PyImport_ImportFrozenModuleObject PyMarshal_ReadLongFromFile
        PyMarshal_ReadShortFromFile PyMarshal_WriteLongToFile PyMarshal_WriteObjectToFile PyMem_GetAllocator
        PyMem_SetAllocator PyObject_GetArenaAllocator PyObject_SetArenaAllocator PyMonitoring_EnterScope
        PyMonitoring_ExitScope PyRefTracer_SetTracer PyRun_AnyFile PyRun_AnyFileEx PyRun_AnyFileExFlags
        PyRun_AnyFileFlags PyRun_InteractiveLoop PyRun_InteractiveLoopFlags PyRun_InteractiveOne
        PyRun_InteractiveOneFlags PyRun_InteractiveOneObject PyRun_SimpleFile PyRun_SimpleFileEx
        PyRun_SimpleFileExFlags PyThreadState_EnterTracing PyThreadState_LeaveTracing PyThreadState_SetAsyncExc
        PyUnstable_AtExit PyUnstable_Code_GetExtra PyUnstable_Code_SetExtra PyUnstable_Eval_RequestCodeExtraIndex
        PyUnstable_GC_VisitObjects Py_EndInterpreter PyContext_AddWatcher PyContext_ClearWatcher PyFile_SetOpenCodeHook
        _PyInterpreterState_SetEvalFrameFunc PySys_AddAuditHook Py_Finalize Py_FinalizeEx PyImport_AppendInittab
        _PyMonitoring_FireBranchLeftEvent _PyMonitoring_FireBranchRightEvent _PyMonitoring_FireCRaiseEvent
        _PyMonitoring_FireCReturnEvent _PyMonitoring_FireCallEvent _PyMonitoring_FireExceptionHandledEvent
        _PyMonitoring_FireJumpEvent _PyMonitoring_FireLineEvent _PyMonitoring_FirePyResumeEvent
        _PyMonitoring_FirePyReturnEvent _PyMonitoring_FirePyStartEvent _PyMonitoring_FirePyThrowEvent
        _PyMonitoring_FirePyUnwindEvent _PyMonitoring_FirePyYieldEvent _PyMonitoring_FireRaiseEvent
        _PyMonitoring_FireReraiseEvent _PyMonitoring_FireStopIterationEvent
    }
    Value {
        PyConfig_Get PyConfig_Names PyEval_EvalCodeEx PyMarshal_ReadLastObjectFromFile PyMarshal_ReadObjectFromFile
        PyRefTracer_GetTracer PyRun_File PyRun_FileEx PyRun_FileExFlags PyRun_FileFlags
        Py_UniversalNewlineFgets PyFile_NewStdPrinter PyEval_EvalFrame PyEval_EvalFrameEx PyGen_New
        PyGen_NewWithQualName PyCoro_New PyAsyncGen_New
    }
}

/// Returns null, which means that no interpreter was created. It sets no error, since the caller need not hold the GIL.
#[unsafe(no_mangle)]
extern "C" fn Py_NewInterpreter() -> *mut c_void {
    std::ptr::null_mut()
}
