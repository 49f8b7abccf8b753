//! `pwd`: the user database.

use crate::account_database::{EntryPointer, decode_c_string, find_entry_by_name};
use crate::os::{self, syscalls::CStrPtr};
use crate::posix::Id;
use gantry_runtime::prelude::*;
use gantry_runtime::struct_sequence;
use gantry_runtime::types::struct_sequence::StructSequence;

pub static MODULE: ModuleDef = ModuleDef {
    name: "pwd",
    doc: "Access to the user database.",
    functions: &[Functions::MEMBERS],
    classes: &[User::class],
    init: |_, module| {
        module.mark_as_system();
        Ok(())
    },
};

struct_sequence! {
    /// An entry of the user database.
    struct User = "pwd"."struct_passwd" {
        items: [pw_name, pw_passwd, pw_uid, pw_gid, pw_gecos, pw_dir, pw_shell],
    }
}

unsafe extern "C" {
    safe fn getpwuid(uid: u32) -> EntryPointer<libc::passwd>;
    safe fn getpwnam(name: CStrPtr) -> EntryPointer<libc::passwd>;
    safe fn getpwent() -> EntryPointer<libc::passwd>;
    safe fn endpwent();
}

impl EntryPointer<libc::passwd> {
    fn into_struct_sequence(self) -> Option<Value> {
        // SAFETY: libc returned `self` and no lookup has run since. Its string fields are null or NUL-terminated.
        unsafe {
            let user = self.as_ptr().as_ref()?;
            let [name, password, comment, home, shell] =
                [user.pw_name, user.pw_passwd, user.pw_gecos, user.pw_dir, user.pw_shell]
                    .map(|text| decode_c_string(text));
            Some(User::new(&[name, password, user.pw_uid.into_value(), user.pw_gid.into_value(), comment, home, shell]))
        }
    }
}

struct Functions;

#[py_functions]
impl Functions {
    /// Returns the entry for the user ID `uidobj`. Raises KeyError if there is none.
    fn getpwuid(vm: &Vm, uidobj: Value) -> PyResult {
        let user_id = vm.catch_exception::<exc::OverflowError, _>(os::convert_argument(vm, uidobj))?;
        let Id::<'u'>(user_id) = user_id.ok_or_else(|| vm.key_error("getpwuid(): uid not found"))?;
        os::ensure_free_descriptor(vm);
        getpwuid(user_id)
            .into_struct_sequence()
            .ok_or_else(|| vm.key_error(format!("getpwuid(): uid not found: {user_id}")))
    }

    /// Returns the entry for the user `name`. Raises KeyError if there is none.
    fn getpwnam(vm: &Vm, name: Gc<Str>) -> PyResult {
        find_entry_by_name(vm, "getpwnam", name, |name| getpwnam(name).into_struct_sequence())
    }

    /// Returns a list of all user entries.
    fn getpwall(vm: &Vm) -> Gc<List> {
        os::ensure_free_descriptor(vm);
        let entries = os::collect_list(std::iter::from_fn(|| getpwent().into_struct_sequence()));
        endpwent();
        entries
    }
}
