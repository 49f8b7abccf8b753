//! The hooks in `sys` that programs may replace, and auditing.

use super::{get_attribute, require_attribute};
use crate::Config;
use gantry_interp::builtins::{self, report};
use gantry_runtime::builtins::write_sys_stderr;
use gantry_runtime::prelude::*;
use gantry_runtime::struct_sequence;
use gantry_runtime::types::{codecs, struct_sequence::StructSequence};

struct_sequence! {
    /// The argument of `sys.unraisablehook`: an exception that cannot propagate, and the object that raised it.
    struct Unraisable = "builtins"."UnraisableHookArgs" { items: [exc_type, exc_value, exc_traceback, err_msg, object] }
}

pub fn install_hooks(sys: Gc<Module>) {
    sys.add_functions(Hooks::MEMBERS);
    for name in ["breakpointhook", "displayhook", "excepthook", "unraisablehook"] {
        sys.add(format!("__{name}__").as_str(), get_attribute(Name::new(name)));
    }
}

fn create_unraisable_args(exception: Gc<BaseException>, message: Option<&str>, object: Value) -> Value {
    let (value, traceback) = (exception.as_value(), exception.traceback.get().into_value());
    Unraisable::new(&[value.class().as_value(), value, traceback, message.into_value(), object])
}

/// Passes `exception` to `sys.unraisablehook`. Implements `Hooks::report_unraisable`.
pub fn report_unraisable(vm: &Vm, exception: Gc<BaseException>, message: Option<&str>, object: Value) {
    let mut hook_args = create_unraisable_args(exception, message, object);
    if let Some(hook) = get_attribute(name!("unraisablehook")).and_then(Value::to_option) {
        let result = vm.audit("sys.unraisablehook", || [hook, hook_args]).and_then(|()| vm.call(hook, &[hook_args]));
        let Err(raised) = result else { return };
        hook_args = create_unraisable_args(vm.catch(raised), Some("Exception ignored in sys.unraisablehook"), hook);
    }
    _ = Hooks::unraisablehook(vm, hook_args).map_err(|raised| vm.catch(raised));
}

/// Imports the function whose dotted name is `target`, the value of `PYTHONBREAKPOINT`.
fn resolve_debugger(vm: &Vm, target: &str) -> PyResult<Option<Value>> {
    let (module, function) = target.rsplit_once('.').unwrap_or(("builtins", target));
    let module = if module.is_empty() { None } else { vm.catch_exception::<exc::ImportError, _>(vm.import(module))? };
    module.map_or(Ok(None), |module| vm.get_attr_opt(module, Name::new(function)))
}

struct Hooks;

#[py_functions]
impl Hooks {
    /// Prints `repr(object)` and stores `object` in `builtins._`, unless it is None.
    fn displayhook(vm: &Vm, object: Value) -> PyResult<()> {
        if object.is_none() {
            return Ok(());
        }
        builtins::get_module().add("_", ());
        let stream = get_attribute(name!("stdout"))
            .and_then(Value::to_option)
            .ok_or_else(|| vm.runtime_error("lost sys.stdout"))?;
        let write_text = |text: Gc<Str>| vm.call_method(stream, name!("write"), &[text.as_value()]);
        let text = vm.repr(object)?;
        if vm.catch_exception::<exc::UnicodeEncodeError, _>(write_text(text))?.is_none() {
            let encoding = vm.str(vm.get_attr(stream, name!("encoding"))?)?.to_utf8(vm)?;
            let escaped = codecs::encode(vm, text, encoding, "backslashreplace")?;
            write_text(codecs::decode(vm, escaped.as_slice(), encoding, "strict")?)?;
        }
        write_text(Str::from_ascii_char(b'\n'))?;
        builtins::get_module().add("_", object);
        Ok(())
    }

    /// Prints the exception `value` and its `traceback` to `sys.stderr`.
    #[py(signature = (exctype, value, traceback, /))]
    fn excepthook(vm: &Vm, _class: Value, value: Value, traceback: Value) {
        let Some(exception) = value.downcast::<BaseException>() else {
            let actual_type = value.type_name();
            return write_sys_stderr(
                vm,
                format!("TypeError: print_exception(): Exception expected for value, {actual_type} found\n"),
            );
        };
        if exception.traceback.get().is_none() && traceback.is::<gantry_interp::objects::traceback::Traceback>() {
            exception.traceback.set(exception, Some(traceback));
        }
        report::print_exception(vm, exception);
    }

    /// Prints the exception in `unraisable`, which cannot propagate, to `sys.stderr`.
    fn unraisablehook(vm: &Vm, unraisable: Value) -> PyResult<()> {
        let parts = unraisable.downcast::<Tuple>().filter(|_| unraisable.has_class(Unraisable::class()));
        let Some(&[class, value, traceback, message, object]) = parts.map(|tuple| tuple.as_slice()) else {
            return Err(vm.type_error("sys.unraisablehook argument type must be UnraisableHookArgs"));
        };
        let Some(stream) = require_attribute(vm, name!("stderr"))?.to_option() else { return Ok(()) };
        let message = message.to_option().map(|message| vm.str(message)).transpose()?.map(|text| text.to_string());
        let mut text = match object.to_option() {
            Some(object) => {
                let object_repr = vm
                    .catch_exception::<BaseException, _>(vm.repr(object))?
                    .map_or("<object repr() failed>".into(), |text| text.to_string());
                format!("{}: {object_repr}\n", message.as_deref().unwrap_or("Exception ignored in"))
            }
            None => message.map(|message| message + ":\n").unwrap_or_default(),
        };
        text += &report::format_traceback(vm, traceback);
        text.extend(class.downcast().map(|class| report::format_summary(vm, class, value)));
        vm.call_method(stream, name!("write"), &[text.into_value()])?;
        vm.call_method(stream, name!("flush"), &[]).map(drop)
    }

    /// Calls the debugger function that `PYTHONBREAKPOINT` names, which defaults to `pdb.set_trace`.
    fn breakpointhook(vm: &Vm, arguments: Args) -> PyResult {
        let target = Config::get().get_env_variable("PYTHONBREAKPOINT").unwrap_or("pdb.set_trace".into());
        let target = target.to_string_lossy();
        if target != "0" {
            match resolve_debugger(vm, &target)? {
                Some(debugger) => return vm.call_args(debugger, arguments),
                None => {
                    vm.warn::<exc::RuntimeWarning>(&format!("Ignoring unimportable $PYTHONBREAKPOINT: \"{target}\""))?
                }
            }
        }
        Ok(Value::NONE)
    }

    /// Registers `hook` to be called for each audit event.
    #[py(signature = (hook))]
    fn addaudithook(vm: &Vm, hook: Value) -> PyResult<()> {
        if vm.catch_exception::<exc::Exception, _>(vm.audit("sys.addaudithook", || []))?.is_some() {
            vm.add_audit_hook(hook);
        }
        Ok(())
    }

    /// Passes `event` and `arguments` to the audit hooks.
    fn audit(vm: &Vm, event: &'static str, arguments: &[Value]) -> PyResult<()> {
        vm.audit(event, || arguments)
    }
}
