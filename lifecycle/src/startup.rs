//! Interpreter initialization, up to the point at which it can run a program.

use crate::{Config, InstallLayout, imp, received_code, site, sys, warnings};
use gantry_interp::builtins::{self, compile, import};
use gantry_interp::objects::code_attributes::HAS_DEBUG_RANGES;
use gantry_interp::objects::code_replace::CODE_HOOKS;
use gantry_interp::{Code, frame};
use gantry_modules::{io, locale};
use gantry_runtime::Hooks;
use gantry_runtime::prelude::*;
use gantry_runtime::system::write_stderr;
use gantry_runtime::types::text::hash;

static HOOKS: Hooks = Hooks {
    trace_frames: frame::trace_frames,
    materialize_frames: |vm| _ = frame::get_frame(vm, usize::MAX),
    for_each_dead_temporary: frame::for_each_dead_temporary,
    find_redundant_stack_end: gantry_interp::frame::stack_roots::find_redundant_stack_end,
    get_globals: gantry_interp::objects::shared_code::get_current_globals,
    get_implicit_super: gantry_interp::frame::variables::get_implicit_super_arguments,
    is_coroutine: |value| gantry_interp::objects::awaitable::as_coroutine(value).is_some(),
    import: import::import_absolute,
    get_loaded_module: |name| import::get_modules().get_name(name)?.to_option(),
    report_uncaught: crate::shutdown::report_or_exit,
    report_unraisable: sys::report_unraisable,
    warn: warnings::warn,
    warn_unclosed: warnings::warn_unclosed,
    call_audit_hook: gantry_interp::tracing::hooks::call_audit_hook,
    poll: gantry_modules::signal::poll,
};

/// Sets `LC_CTYPE` as `PYTHONCOERCECLOCALE` specifies. Returns the locale that has replaced the C locale, if any.
pub fn initialize_locale(config: &Config) -> Option<&'static str> {
    let coercion = config.get_env_variable("PYTHONCOERCECLOCALE").unwrap_or_default();
    let is_coerced = locale::initialize_ctype_locale(coercion != "0");
    let coerced_locale = locale::COERCED_LOCALE.to_str().ok().filter(|_| is_coerced);
    if coercion == "warn" && locale::is_startup_locale_c() {
        match coerced_locale {
            Some(name) => write_stderr(format_args!(
                "gantry: LC_CTYPE=C was coerced to {name}; set another locale or PYTHONCOERCECLOCALE=0 to prevent that\n"
            )),
            None => write_stderr(
                "gantry: LC_CTYPE=C has the ASCII encoding; C.UTF-8 or another UTF-8 locale is recommended\n",
            ),
        }
    }
    coerced_locale
}

/// Starts the runtime, and runs `main` on its main thread.
pub fn start_runtime<R>(config: Config, main: impl FnOnce(&Vm) -> R) -> R {
    hash::initialize_key(config.install().hash_seed);
    gantry_modules::signal::install_default_handlers();
    Vm::start(&HOOKS, main)
}

pub fn get_main_module() -> Gc<Module> {
    static MAIN_MODULE: Root<Gc<Module>> = Root::new();
    MAIN_MODULE.get_or_init(|| Module::new(Str::new("__main__")))
}

pub fn run_main(vm: &Vm, code: Gc<Code>) -> PyResult<()> {
    vm.audit("exec", || [code.as_value()])?;
    let globals = get_main_module().dict();
    builtins::run_code(vm, code, globals, globals.as_value()).map(drop)
}

/// Initializes `sys`, `builtins` and `__main__`.
pub fn initialize_interpreter(vm: &Vm) -> PyResult<()> {
    let (config, layout) = (Config::get(), InstallLayout::get());
    gantry_modules::os::library::mount(&layout.library);
    compile::set_optimization_level(config.optimize);
    builtins::import_timing::set_level(config.import_time);
    builtins::get_module().add("__debug__", config.optimize == 0);
    config.int_max_str_digits.inspect(|&limit| gantry_runtime::get_settings().max_str_digits.set(limit as usize));
    gantry_runtime::get_settings().emits_bytes_warnings.set(config.bytes_warning > 0);
    gantry_runtime::get_settings().validates_codec_names.set(config.is_dev_mode());
    CODE_HOOKS.set(Some(&received_code::HOOKS));
    HAS_DEBUG_RANGES.set(!config.has_setting("no_debug_ranges", "PYTHONNODEBUGRANGES"));
    let modules = import::get_modules();
    modules.set_name(name!("sys"), sys::get_module().as_value());
    modules.set_name(name!("builtins"), builtins::get_module().as_value());
    import::install_import_function(builtins::get_module(), imp::early::try_import);
    imp::bootstrap::defer_start();
    sys::initialize(vm, config, layout)?;
    io::set_options(io::Options {
        unbuffered: config.unbuffered,
        utf8_mode: config.is_utf8_mode(),
        warn_default_encoding: config.warns_on_default_encoding(),
        ignore_environment: config.ignore_environment,
    });
    builtins::get_module().add("open", vm.get_attr(vm.import("_io")?, name!("open"))?);
    let names = [["stdin", "__stdin__"], ["stdout", "__stdout__"], ["stderr", "__stderr__"]];
    for (names, stream) in names.into_iter().zip(io::create_standard_streams(vm)?) {
        names.into_iter().for_each(|name| sys::get_module().add(name, stream));
    }

    get_main_module().add("__builtins__", builtins::get_module());
    modules.set_name(name!("__main__"), get_main_module().as_value());
    if config.tracemalloc_frame_limit > 0 {
        gantry_modules::tracemalloc::start_tracing(vm, config.tracemalloc_frame_limit);
    }
    if config.verbose > 0 || config.no_frozen_modules {
        imp::bootstrap::start_importlib(vm)?;
    }
    if !config.warn_options.is_empty() {
        vm.import("warnings")?;
    }
    if config.is_dev_mode() || config.has_setting("faulthandler", "PYTHONFAULTHANDLER") {
        let module = vm.catch_exception::<exc::ImportError, _>(vm.import("faulthandler"))?;
        module.map(|module| vm.call_method(module, name!("enable"), &[])).transpose()?;
    }
    if config.no_site { Ok(()) } else { site::initialize_site(vm, config, layout) }
}
