//! Process credentials and attributes: process, user and group IDs, the umask and the priority.

use crate::os::path::{self, EncodedPath};
use crate::os::syscalls::{self, CStrPtr, LibcString, setpgid, setregid, setreuid};
use crate::os::{self, Errno, SyscallStatus};
use gantry_runtime::prelude::*;
use rustix::fs::Mode;
use rustix::process::{self, Gid, Pid, Uid};

/// A parameter type: a user ID if `KIND` is `u`, or a group ID if it is `g`. -1 means no ID.
#[derive(Clone, Copy)]
pub struct Id<const KIND: char>(pub u32);

type UserId = Id<'u'>;
type GroupId = Id<'g'>;

impl UserId {
    pub fn get(self) -> Option<Uid> {
        (self.0 != u32::MAX).then(|| Uid::from_raw(self.0))
    }
}

impl GroupId {
    pub fn get(self) -> Option<Gid> {
        (self.0 != u32::MAX).then(|| Gid::from_raw(self.0))
    }
}

impl<const KIND: char> FromValue for Id<KIND> {
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        if !vm.has_index(value) {
            return Err(vm.type_error(format!("{KIND}id should be integer, not {}", value.class().name())));
        }
        match vm.to_clamped_size(value)? {
            ..-1 => Err(vm.overflow_error(format!("{KIND}id is less than minimum"))),
            number @ -1..0xffff_ffff => Ok(Some(Id(number as u32))),
            _ => Err(vm.overflow_error(format!("{KIND}id is greater than maximum"))),
        }
    }
}

unsafe extern "C" {
    safe fn getpgrp() -> i32;
    safe fn getpgid(process: i32) -> i32;
    safe fn getsid(process: i32) -> i32;
    safe fn getresuid(real: &mut u32, effective: &mut u32, saved: &mut u32) -> i32;
    safe fn getresgid(real: &mut u32, effective: &mut u32, saved: &mut u32) -> i32;
    safe fn setuid(user: u32) -> i32;
    safe fn seteuid(user: u32) -> i32;
    safe fn setgid(group: u32) -> i32;
    safe fn setegid(group: u32) -> i32;
    safe fn setresuid(real: u32, effective: u32, saved: u32) -> i32;
    safe fn setresgid(real: u32, effective: u32, saved: u32) -> i32;
    safe fn initgroups(user: CStrPtr, group: u32) -> i32;
    safe fn getlogin() -> LibcString;
    safe fn setpriority(which: i32, who: i32, priority: i32) -> i32;
}

const MAX_GROUPS: usize = 65536;

fn get_res_ids(query: extern "C" fn(&mut u32, &mut u32, &mut u32) -> i32) -> (u32, u32, u32) {
    let mut ids = (0, 0, 0);
    query(&mut ids.0, &mut ids.1, &mut ids.2);
    ids
}

pub struct Functions;

macro_rules! define_id_setters {
    ($($(#[$doc:meta])* $name:ident($($parameter:ident: $ty:ident),*);)*) => {
        #[py_functions(ID_SETTERS)]
        impl Functions {$(
            $(#[$doc])*
            fn $name(vm: &Vm, $($parameter: $ty),*) -> PyResult<()> {
                $name($($parameter.0),*).check_success(vm)
            }
        )*}
    };
}
define_id_setters! {
    /// Sets the user ID to `uid`.
    setuid(uid: UserId);
    /// Sets the effective user ID to `euid`.
    seteuid(euid: UserId);
    /// Sets the real and effective user IDs.
    setreuid(ruid: UserId, euid: UserId);
    /// Sets the real, effective and saved user IDs.
    setresuid(ruid: UserId, euid: UserId, suid: UserId);
    /// Sets the group ID to `gid`.
    setgid(gid: GroupId);
    /// Sets the effective group ID to `egid`.
    setegid(egid: GroupId);
    /// Sets the real and effective group IDs.
    setregid(rgid: GroupId, egid: GroupId);
    /// Sets the real, effective and saved group IDs.
    setresgid(rgid: GroupId, egid: GroupId, sgid: GroupId);
}

#[py_functions]
impl Functions {
    /// Returns the ID of this process.
    fn getpid() -> u32 {
        std::process::id()
    }

    /// Returns the ID of the parent process.
    fn getppid() -> i32 {
        Pid::as_raw(process::getppid())
    }

    /// Returns the process group ID of this process.
    fn getpgrp() -> i32 {
        getpgrp()
    }

    /// Returns the real user ID.
    fn getuid() -> u32 {
        process::getuid().as_raw()
    }

    /// Returns the effective user ID.
    fn geteuid() -> u32 {
        process::geteuid().as_raw()
    }

    /// Returns the real group ID.
    fn getgid() -> u32 {
        process::getgid().as_raw()
    }

    /// Returns the effective group ID.
    fn getegid() -> u32 {
        process::getegid().as_raw()
    }

    /// Creates a session with this process as its leader.
    fn setsid(vm: &Vm) -> PyResult<()> {
        process::setsid().check_success(vm)
    }

    /// Returns the real, effective and saved user IDs.
    fn getresuid() -> (u32, u32, u32) {
        get_res_ids(getresuid)
    }

    /// Returns the real, effective and saved group IDs.
    fn getresgid() -> (u32, u32, u32) {
        get_res_ids(getresgid)
    }

    /// Returns the process group ID of the process `pid`.
    #[py(signature = (pid))]
    fn getpgid(vm: &Vm, pid: i32) -> PyResult<i32> {
        getpgid(pid).or_raise(vm)
    }

    /// Moves the process `pid` to the process group `pgrp`.
    fn setpgid(vm: &Vm, pid: i32, pgrp: i32) -> PyResult<()> {
        setpgid(pid, pgrp).check_success(vm)
    }

    /// Creates a process group with this process as its leader.
    fn setpgrp(vm: &Vm) -> PyResult<()> {
        setpgid(0, 0).check_success(vm)
    }

    /// Returns the session ID of the process `pid`.
    fn getsid(vm: &Vm, pid: i32) -> PyResult<i32> {
        getsid(pid).or_raise(vm)
    }

    /// Returns the supplementary group IDs of this process.
    fn getgroups(vm: &Vm) -> PyResult<Gc<List>> {
        Ok(os::collect_list(process::getgroups().or_raise(vm)?.into_iter().map(Gid::as_raw)))
    }

    /// Sets the supplementary group IDs of this process to `groups`.
    fn setgroups(vm: &Vm, groups: Value) -> PyResult<()> {
        let groups: Vec<u32> = os::convert_items::<GroupId>(vm, groups)?.iter().map(|group| group.0).collect();
        syscalls::set_groups(&groups).check_success(vm)
    }

    /// Returns the IDs of the groups of `user`, including `group`.
    fn getgrouplist(user: EncodedPath, group: GroupId) -> Gc<List> {
        let (mut groups, mut count) = (vec![0; MAX_GROUPS], MAX_GROUPS as i32);
        // SAFETY: `user` is a C string, and `count` is the length of `groups`.
        unsafe { libc::getgrouplist(user.0.as_ptr(), group.0, groups.as_mut_ptr(), &mut count) };
        os::collect_list(groups.into_iter().take(count as usize))
    }

    /// Sets the supplementary group IDs to those of `username`, plus `gid`.
    fn initgroups(vm: &Vm, username: EncodedPath, gid: GroupId) -> PyResult<()> {
        initgroups(username.as_c_str_ptr(), gid.0).check_success(vm)
    }

    /// Returns the name of the user who is logged in on the controlling terminal.
    fn getlogin(vm: &Vm) -> PyResult<Gc<Str>> {
        getlogin().to_vec().map(|name| path::decode(&name)).ok_or_else(|| Errno::last().raise(vm))
    }

    /// Sets the file mode creation mask to `mask`. Returns the previous mask.
    fn umask(mask: i32) -> u32 {
        process::umask(Mode::from_bits_retain(mask as u32)).bits()
    }

    /// Returns the nice value of the process, process group or user that `which` and `who` select.
    #[py(signature = (which, who))]
    fn getpriority(vm: &Vm, which: i32, who: i32) -> PyResult<i64> {
        // SAFETY: the system call takes only integers. Unlike the C function, it never returns -1 on success.
        Ok(20 - unsafe { libc::syscall(libc::SYS_getpriority, which, who) }.or_raise(vm)?)
    }

    /// Sets the nice value of the process, process group or user that `which` and `who` select.
    #[py(signature = (which, who, priority))]
    fn setpriority(vm: &Vm, which: i32, who: i32, priority: i32) -> PyResult<()> {
        setpriority(which, who, priority).check_success(vm)
    }

    /// Adds `increment` to the nice value of this process. Returns the new value.
    fn nice(vm: &Vm, increment: i32) -> PyResult<i32> {
        // Nice values span 40, so a larger increment has the same effect.
        process::nice(increment.clamp(-40, 40)).and_then(|_| process::getpriority_process(None)).or_raise(vm)
    }
}
