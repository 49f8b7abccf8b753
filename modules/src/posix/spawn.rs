//! Running another program: `execv`, `execve` and `posix_spawn`.

use super::scheduling::to_sched_param;
use crate::os::path::{self, EncodedPath, Path};
use crate::os::syscalls::{self, CStringArray};
use crate::os::{self, Errno};
use crate::signal::SignalSet;
use gantry_runtime::gc;
use gantry_runtime::prelude::*;
use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;

pub const OPEN: i64 = 0;
pub const CLOSE: i64 = 1;
pub const DUPLICATE: i64 = 2;

/// Converts `arguments` to C strings. Each error message starts with `error_prefix`.
fn parse_arguments(vm: &Vm, arguments: Value, error_prefix: &str) -> PyResult<Vec<CString>> {
    if !arguments.is::<List>() && !arguments.is::<Tuple>() {
        return Err(vm.type_error(format!("{error_prefix} must be a tuple or list")));
    }
    let arguments: Vec<_> =
        os::convert_items::<EncodedPath>(vm, arguments)?.into_iter().map(|argument| argument.0).collect();
    match arguments.first() {
        None => Err(vm.value_error(format!("{error_prefix} must not be empty"))),
        Some(first) if first.is_empty() => Err(vm.value_error(format!("{error_prefix} first element cannot be empty"))),
        Some(_) => Ok(arguments),
    }
}

fn parse_environment(vm: &Vm, function: &str, mapping: Value) -> PyResult<Vec<CString>> {
    if mapping.class().lookup(name!("__getitem__")).is_none() {
        return Err(vm.type_error(format!("{function}: environment must be a mapping object")));
    }
    let call_to_tuple = |method| vm.to_tuple(vm.call_method(mapping, method, &[])?);
    let (names, values) = (call_to_tuple(name!("keys"))?, call_to_tuple(name!("values"))?);
    let format_entry = |(name, value)| match path::to_bytes(vm, name)? {
        name @ [_, rest @ ..] if !rest.contains(&b'=') => {
            CString::new([name, b"=", path::to_bytes(vm, value)?].concat())
                .map_err(|_| vm.value_error("embedded null byte"))
        }
        _ => Err(vm.value_error("illegal environment variable name")),
    };
    names.iter().zip(values.iter()).map(format_entry).collect()
}

fn get_current_environment() -> Vec<CString> {
    let pairs = std::env::vars_os().map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat());
    pairs.filter_map(|pair| CString::new(pair).ok()).collect()
}

/// The file actions and attributes that `posix_spawn` applies in the child before it executes the program.
struct SpawnConfig {
    actions: libc::posix_spawn_file_actions_t,
    attributes: libc::posix_spawnattr_t,
    flags: i32,
}

impl SpawnConfig {
    fn new() -> SpawnConfig {
        // SAFETY: both structs are plain data that may move, and are initialized before any other use.
        unsafe {
            let mut config: SpawnConfig = std::mem::zeroed();
            libc::posix_spawn_file_actions_init(&mut config.actions);
            libc::posix_spawnattr_init(&mut config.attributes);
            config
        }
    }

    fn add_action(&mut self, vm: &Vm, action: Value) -> PyResult<()> {
        let Some([kind, operands @ ..]) = action.downcast::<Tuple>().map(|tuple| tuple.as_slice()) else {
            return Err(vm.type_error("Each file_actions element must be a non-empty tuple"));
        };
        let (actions, to_int) = (&mut self.actions, |value| os::convert_argument::<i32>(vm, value));
        // SAFETY: `actions` is initialized, and the C library copies the path.
        let code = unsafe {
            match (os::convert_argument(vm, *kind)?, operands) {
                (OPEN, &[fd, path, flags, mode]) => {
                    let (path, mode) = (EncodedPath::new(vm, path)?, os::convert_argument(vm, mode)?);
                    libc::posix_spawn_file_actions_addopen(actions, to_int(fd)?, path.0.as_ptr(), to_int(flags)?, mode)
                }
                (CLOSE, &[fd]) => libc::posix_spawn_file_actions_addclose(actions, to_int(fd)?),
                (DUPLICATE, &[old_fd, new_fd]) => {
                    libc::posix_spawn_file_actions_adddup2(actions, to_int(old_fd)?, to_int(new_fd)?)
                }
                (OPEN..=DUPLICATE, _) => {
                    return Err(vm.type_error("A file_action tuple has the wrong number of elements"));
                }
                _ => return Err(vm.type_error("Unknown file_actions identifier")),
            }
        };
        os::check_error_code(vm, code)
    }

    fn set_option(&mut self, vm: &Vm, function: &str, name: Name, value: Value) -> PyResult<()> {
        let attributes = &mut self.attributes;
        let (flag, code) = match name.as_bytes() {
            b"file_actions" | b"setpgroup" | b"scheduler" if value.is_none() => (0, 0),
            b"file_actions" => return vm.to_tuple(value)?.iter().try_for_each(|action| self.add_action(vm, action)),
            b"resetids" => (libc::POSIX_SPAWN_RESETIDS * i32::from(vm.is_truthy(value)?), 0),
            b"setsid" => (libc::POSIX_SPAWN_SETSID as i32 * i32::from(vm.is_truthy(value)?), 0),
            b"setpgroup" => {
                let group = os::convert_argument(vm, value)?;
                // SAFETY: `attributes` is initialized.
                (libc::POSIX_SPAWN_SETPGROUP, unsafe { libc::posix_spawnattr_setpgroup(attributes, group) })
            }
            option @ (b"setsigmask" | b"setsigdef") => {
                let SignalSet(signals) = os::convert_argument(vm, value)?;
                // SAFETY: `attributes` is initialized.
                unsafe {
                    match option {
                        b"setsigmask" => {
                            (libc::POSIX_SPAWN_SETSIGMASK, libc::posix_spawnattr_setsigmask(attributes, &signals))
                        }
                        _ => (libc::POSIX_SPAWN_SETSIGDEF, libc::posix_spawnattr_setsigdefault(attributes, &signals)),
                    }
                }
            }
            b"scheduler" => {
                let Some(&[policy, parameters]) = value.downcast::<Tuple>().map(|tuple| tuple.as_slice()) else {
                    return Err(vm.type_error(format!("{function}: scheduler must be a tuple or None")));
                };
                let (OrNone(policy), parameters) = (os::convert_argument(vm, policy)?, to_sched_param(vm, parameters)?);
                let flag = libc::POSIX_SPAWN_SETSCHEDPARAM | policy.map_or(0, |_| libc::POSIX_SPAWN_SETSCHEDULER);
                // SAFETY: `attributes` is initialized.
                unsafe {
                    os::check_error_code(
                        vm,
                        policy.map_or(0, |policy| libc::posix_spawnattr_setschedpolicy(attributes, policy)),
                    )?;
                    (flag, libc::posix_spawnattr_setschedparam(attributes, &parameters))
                }
            }
            _ => return Err(vm.type_error(format!("{function}() got an unexpected keyword argument '{name}'"))),
        };
        self.flags |= flag;
        os::check_error_code(vm, code)
    }
}

impl Drop for SpawnConfig {
    fn drop(&mut self) {
        // SAFETY: `actions` and `attributes` are initialized, and are not used again.
        unsafe {
            libc::posix_spawn_file_actions_destroy(&mut self.actions);
            libc::posix_spawnattr_destroy(&mut self.attributes);
        }
    }
}

fn spawn_process(vm: &Vm, searches_path: bool, [path, argv, env]: [Value; 3], options: Keywords) -> PyResult<i32> {
    let function = if searches_path { "posix_spawnp" } else { "posix_spawn" };
    let path = Path::new(vm, path, (function, "path"))?;
    let arguments = parse_arguments(vm, argv, &format!("{function}: argv"))?;
    let environment = match env.to_option() {
        Some(mapping) => parse_environment(vm, function, mapping)?,
        None => get_current_environment(),
    };
    let mut config = SpawnConfig::new();
    options.iter().try_for_each(|(name, value)| config.set_option(vm, function, name, value))?;
    vm.audit("os.posix_spawn", || [path.object, argv, env])?;
    let (arguments, environment, mut child_pid) = (CStringArray::new(&arguments), CStringArray::new(&environment), 0);
    let SpawnConfig { actions, attributes, flags } = &mut config;
    crate::io::flush_before_spawn(vm);
    // SAFETY: `actions` and `attributes` are initialized, `path` is a C string, and both arrays are null-terminated.
    let code = unsafe {
        libc::posix_spawnattr_setflags(attributes, *flags as i16);
        let spawn_function = if searches_path { libc::posix_spawnp } else { libc::posix_spawn };
        spawn_function(
            &mut child_pid,
            path.encoded.as_ptr(),
            actions,
            attributes,
            arguments.as_ptr().cast(),
            environment.as_ptr().cast(),
        )
    };
    if code != 0 {
        return Err(path.raise_error(vm, Errno(code)));
    }
    gc::set_unpadded_memory_limit(child_pid);
    Ok(child_pid)
}

pub struct Functions;

#[py_functions]
impl Functions {
    /// Replaces the process image with the executable `path`, passing the arguments `argv`.
    fn execv(vm: &Vm, path: Value, argv: Value) -> PyResult {
        let (path, arguments) = (Path::new(vm, path, ("execv", "path"))?, parse_arguments(vm, argv, "execv() arg 2")?);
        vm.audit("os.exec", || [path.object, argv, Value::NONE])?;
        crate::io::finalize_before_exit(vm);
        syscalls::execute_program(path.as_c_str_ptr(), &CStringArray::new(&arguments), None);
        Err(Errno::last().raise(vm))
    }

    /// Replaces the process image like `execv`, with the environment `env`.
    #[py(signature = (path, argv, env))]
    fn execve(vm: &Vm, path: Value, argv: Value, env: Value) -> PyResult {
        let path = Path::from_path_or_fd(vm, path, ("execve", "path"))?;
        let (arguments, environment) =
            (parse_arguments(vm, argv, "execve: argv")?, parse_environment(vm, "execve", env)?);
        vm.audit("os.exec", || [path.object, argv, env])?;
        let (arguments, environment) = (CStringArray::new(&arguments), CStringArray::new(&environment));
        crate::io::finalize_before_exit(vm);
        match path.fd {
            Some(fd) => {
                // SAFETY: `arguments` and `environment` are null-terminated arrays of C strings.
                gc::with_unpadded_memory_limit(|| unsafe {
                    libc::fexecve(fd.0, arguments.as_ptr(), environment.as_ptr())
                })
            }
            None => syscalls::execute_program(path.as_c_str_ptr(), &arguments, Some(&environment)),
        };
        Err(path.raise_error(vm, Errno::last()))
    }

    /// Runs the executable `path` in a child process, and returns its process ID.
    /// Signature: `($module, path, argv, env, /, *, file_actions=(), setpgroup=None, resetids=False, setsid=False,
    /// setsigmask=(), setsigdef=(), scheduler=None)`
    fn posix_spawn(vm: &Vm, path: Value, argv: Value, env: Value, options: Keywords) -> PyResult<i32> {
        spawn_process(vm, false, [path, argv, env], options)
    }

    /// Runs an executable like `posix_spawn`, but searches `PATH` for it.
    /// Signature: `($module, path, argv, env, /, *, file_actions=(), setpgroup=None, resetids=False, setsid=False,
    /// setsigmask=(), setsigdef=(), scheduler=None)`
    fn posix_spawnp(vm: &Vm, path: Value, argv: Value, env: Value, options: Keywords) -> PyResult<i32> {
        spawn_process(vm, true, [path, argv, env], options)
    }
}
