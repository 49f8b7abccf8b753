//! `_posixsubprocess`: starts a child process for `subprocess`.
//!
//! Without a `preexec_fn`, the child only makes system calls, on data that the parent prepared. It can then share the
//! parent's address space, which avoids copying the page tables of a large heap.

use crate::os::path::EncodedPath;
use crate::os::syscalls::{self, CStrPtr, CStringArray};
use crate::os::{self, Errno, Fd, OsResult, SyscallStatus};
use crate::posix::{self, Id};
use crate::signal::{self, Disposition};
use gantry_runtime::prelude::*;
use rustix::fs::Mode;
use rustix::process;
use std::ffi::{CString, c_void};
use std::io::Write;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_posixsubprocess",
    doc: "Starts a child process for the subprocess module.",
    functions: &[Functions::MEMBERS],
    classes: &[],
    init: |_, module| {
        module.mark_as_system();
        Ok(())
    },
};

const CHILD_STACK_SIZE: usize = 128 << 10;

struct ChildConfig<'a> {
    /// Candidate paths, tried in order.
    executables: Vec<CString>,
    arguments: CStringArray<'a>,
    environment: Option<CStringArray<'a>>,
    directory: Option<EncodedPath>,
    /// The descriptors to duplicate as 0, 1 and 2. -1 leaves that stream unchanged.
    stdio_fds: [i32; 3],
    parent_fds: [i32; 4],
    /// The pipe to which the child writes an error. A successful `exec` closes it.
    error_pipe: i32,
    /// In ascending order.
    fds_to_keep: Vec<i32>,
    closes_fds: bool,
    restores_signals: bool,
    starts_session: bool,
    process_group: i32,
    group: Option<u32>,
    groups: Option<Vec<u32>>,
    user: Option<u32>,
    umask: i32,
    /// The mask to restore, when the child shares the parent's memory.
    signal_mask: Option<libc::sigset_t>,
}

impl ChildConfig<'_> {
    fn set_up_descriptors(&self) -> OsResult<()> {
        for &fd in self.fds_to_keep.iter().filter(|&&fd| fd != self.error_pipe) {
            Fd(fd).set_inheritable(true)?;
        }
        self.parent_fds.iter().filter(|&&fd| fd != -1).try_for_each(|&fd| Fd(fd).close())?;
        let mut stdio_fds = self.stdio_fds;
        // Duplicate any `source` that an earlier `dup2` would overwrite.
        for (target, source) in (0..).zip(&mut stdio_fds).filter(|(target, source)| (0..*target).contains(*source)) {
            *source = Fd(*source).duplicate(target + 1)?.0;
        }
        for (target, source) in (0..).zip(stdio_fds).filter(|&(_, source)| source != -1) {
            match source == target {
                true => Fd(source).set_inheritable(true)?,
                false => _ = syscalls::dup2(source, target).to_os_result()?,
            }
        }
        Ok(())
    }

    fn set_process_attributes(&self) -> OsResult<()> {
        if self.umask >= 0 {
            process::umask(Mode::from_bits_retain(self.umask as u32));
        }
        if self.restores_signals {
            signal::set_disposition(libc::SIGPIPE, Disposition::Default);
            signal::set_disposition(libc::SIGXFSZ, Disposition::Default);
        }
        if let Some(mask) = &self.signal_mask {
            signal::reset_caught_signals();
            signal::replace_mask(mask);
        }
        self.starts_session.then(process::setsid).transpose()?;
        (self.process_group >= 0).then(|| syscalls::setpgid(0, self.process_group).to_os_result()).transpose()?;
        self.groups.as_deref().map(|groups| syscalls::set_groups(groups).to_os_result()).transpose()?;
        self.group.map(|group| syscalls::setregid(group, group).to_os_result()).transpose()?;
        self.user.map(|user| syscalls::setreuid(user, user).to_os_result()).transpose().map(drop)
    }

    /// Executes the program. Returns only on failure, with the first error other than ENOENT or ENOTDIR, if any.
    fn exec_program(&self) -> Errno {
        if self.closes_fds {
            let fds_to_keep = self.fds_to_keep.iter().copied().filter(|&fd| fd > 2).chain([i32::MAX]);
            fds_to_keep.fold(3, |first_fd, fd| {
                syscalls::close_range(first_fd, fd);
                fd.saturating_add(1)
            });
        }
        self.executables.iter().fold(Errno(libc::ENOENT), |saved_errno, executable| {
            syscalls::execute_program(CStrPtr::new(executable), &self.arguments, self.environment.as_ref());
            if matches!(saved_errno.0, libc::ENOENT | libc::ENOTDIR) { Errno::last() } else { saved_errno }
        })
    }

    /// Runs the child until `exec` or exit. `preexec` calls the `preexec_fn` and returns whether it succeeded.
    fn run_child(&self, preexec: impl FnOnce() -> bool) -> ! {
        let change_directory = |directory: &EncodedPath| process::chdir(directory.0.as_c_str()).to_os_result();
        let setup_result = (self.set_up_descriptors().map_err(|errno| (errno, "noexec")))
            .and_then(|()| {
                self.directory.as_ref().map_or(Ok(()), change_directory).map_err(|errno| (errno, "noexec:chdir"))
            })
            .and_then(|()| self.set_process_attributes().map_err(|errno| (errno, "noexec")));
        let mut message = std::io::Cursor::new([0; 64]);
        // Every message fits in the 64-byte buffer.
        _ = match setup_result {
            Err((Errno(errno), stage)) => write!(message, "OSError:{errno:x}:{stage}"),
            Ok(()) if preexec() => write!(message, "OSError:{:x}:", self.exec_program().0),
            Ok(()) => write!(message, "SubprocessError:0:Exception occurred in preexec_fn."),
        };
        _ = rustix::io::write(Fd(self.error_pipe), &message.get_ref()[..message.position() as usize]);
        syscalls::_exit(255)
    }

    /// Spawns a child that shares this address space. Returns after the child has called `exec` or exited.
    fn spawn_with_vfork(&mut self) -> OsResult<i32> {
        extern "C" fn child_main(config: *mut c_void) -> i32 {
            // SAFETY: `config` points to the parent's `ChildConfig`, and the parent is suspended while it is in use.
            unsafe { &*config.cast::<ChildConfig>() }.run_child(|| true)
        }
        let mut stack = Vec::<u128>::with_capacity(CHILD_STACK_SIZE / 16);
        let stack_top = stack.spare_capacity_mut().as_mut_ptr_range().end.cast();
        // Block all signals: a handler that ran in the child would modify the parent's memory.
        let mask = *self.signal_mask.insert(signal::replace_mask(&signal::create_full_set()));
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        // SAFETY: this thread is suspended while the child uses `stack`. The child writes only to `stack` and `errno`.
        let result =
            unsafe { libc::clone(child_main, stack_top, flags, std::ptr::from_mut(self).cast()) }.to_os_result();
        signal::replace_mask(&mask);
        result
    }

    fn spawn_child(&mut self, vm: &Vm, preexec: Option<Value>) -> OsResult<i32> {
        crate::io::flush_before_spawn(vm);
        let Some(preexec) = preexec else {
            // The C library applies credential changes to every thread in its thread list, so they need a real fork.
            if self.user.is_none() && self.group.is_none() && self.groups.is_none() {
                return self.spawn_with_vfork();
            }
            // SAFETY: the child only makes system calls.
            return unsafe { libc::fork() }
                .to_os_result()
                .inspect(|&child_pid| _ = (child_pid == 0).then(|| self.run_child(|| true)));
        };
        let fork_result = posix::fork_with_hooks(vm);
        posix::finish_fork(vm, fork_result == Ok(0));
        if fork_result == Ok(0) {
            self.run_child(|| vm.call(preexec, &[]).inspect(|_| crate::io::flush_files()).is_ok());
        }
        fork_result
    }
}

fn encode_strings(vm: &Vm, texts: Value) -> PyResult<Vec<CString>> {
    Ok(os::convert_items::<EncodedPath>(vm, texts)?.into_iter().map(|text| text.0).collect())
}

fn parse_groups(vm: &Vm, groups: Value) -> PyResult<Vec<u32>> {
    let groups = groups.downcast::<List>().ok_or_else(|| vm.type_error("setgroups argument must be a list"))?;
    let parse_group =
        |group| match vm.catch_exception::<exc::OverflowError, _>(os::convert_argument::<Id<'g'>>(vm, group))? {
            Some(Id(group)) => Ok(group),
            None => Err(vm.value_error("invalid group id")),
        };
    groups.iter().map(parse_group).collect()
}

struct Functions;

#[py_functions]
impl Functions {
    /// Runs a program in a child process, and returns its process ID.
    #[py(signature = (
        args, executable_list, close_fds, pass_fds, cwd, env, p2cread, p2cwrite, c2pread, c2pwrite, errread, errwrite,
        errpipe_read, errpipe_write, restore_signals, call_setsid, pgid_to_set, gid, extra_groups, uid, child_umask,
        preexec_fn, /
    ))]
    fn fork_exec(
        vm: &Vm,
        args: Value,
        executable_list: Value,
        close_fds: bool,
        pass_fds: Gc<Tuple>,
        cwd: Value,
        env: Value,
        stdin_read: i32,
        stdin_write: i32,
        stdout_read: i32,
        stdout_write: i32,
        stderr_read: i32,
        stderr_write: i32,
        errpipe_read: i32,
        errpipe_write: i32,
        restore_signals: bool,
        call_setsid: bool,
        pgid_to_set: i32,
        gid: Value,
        extra_groups: Value,
        uid: Value,
        child_umask: i32,
        preexec_fn: Value,
    ) -> PyResult<i32> {
        if !preexec_fn.is_none() && vm.is_finalizing() {
            return Err(vm.error::<exc::PythonFinalizationError>("preexec_fn not supported at interpreter shutdown"));
        } else if close_fds && errpipe_write < 3 {
            return Err(vm.value_error("errpipe_write must be >= 3"));
        }
        let fds_to_keep: Option<Vec<i32>> = pass_fds.iter().map(|fd| Int::to_i64(fd)?.try_into().ok()).collect();
        let fds_to_keep = fds_to_keep
            .filter(|fds_to_keep| fds_to_keep.is_sorted_by(|a, b| a < b) && fds_to_keep.iter().all(|&fd| fd >= 0));
        let fds_to_keep = fds_to_keep.ok_or_else(|| vm.value_error("bad value(s) in fds_to_keep"))?;
        vm.audit("_posixsubprocess.fork_exec", || [executable_list, args, env])?;
        let arguments = args.to_option().map_or(Ok(Vec::new()), |args| encode_strings(vm, args))?;
        let environment = env.to_option().map(|env| encode_strings(vm, env)).transpose()?;
        let mut config = ChildConfig {
            executables: encode_strings(vm, executable_list)?,
            arguments: CStringArray::new(&arguments),
            environment: environment.as_deref().map(CStringArray::new),
            directory: os::convert_argument::<OrNone<EncodedPath>>(vm, cwd)?.0,
            stdio_fds: [stdin_read, stdout_write, stderr_write],
            parent_fds: [stdin_write, stdout_read, stderr_read, errpipe_read],
            error_pipe: errpipe_write,
            fds_to_keep,
            closes_fds: close_fds,
            restores_signals: restore_signals,
            starts_session: call_setsid,
            process_group: pgid_to_set,
            group: os::convert_argument::<OrNone<Id<'g'>>>(vm, gid)?.0.map(|group| group.0),
            groups: extra_groups.to_option().map(|groups| parse_groups(vm, groups)).transpose()?,
            user: os::convert_argument::<OrNone<Id<'u'>>>(vm, uid)?.0.map(|user| user.0),
            umask: child_umask,
            signal_mask: None,
        };
        config.spawn_child(vm, preexec_fn.to_option()).map_err(|errno| errno.raise(vm))
    }
}
