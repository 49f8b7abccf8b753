//! `grp`: the group database.

use crate::account_database::{EntryPointer, decode_c_string, find_entry_by_name};
use crate::os::{self, syscalls::CStrPtr};
use crate::posix::Id;
use gantry_runtime::prelude::*;
use gantry_runtime::struct_sequence;
use gantry_runtime::types::struct_sequence::StructSequence;

pub static MODULE: ModuleDef = ModuleDef {
    name: "grp",
    doc: "Access to the group database.",
    functions: &[Functions::MEMBERS],
    classes: &[Group::class],
    init: |_, module| {
        module.mark_as_system();
        Ok(())
    },
};

struct_sequence! {
    /// An entry of the group database.
    struct Group = "grp"."struct_group" {
        items: [gr_name, gr_passwd, gr_gid, gr_mem],
    }
}

unsafe extern "C" {
    safe fn getgrgid(gid: u32) -> EntryPointer<libc::group>;
    safe fn getgrnam(name: CStrPtr) -> EntryPointer<libc::group>;
    safe fn getgrent() -> EntryPointer<libc::group>;
    safe fn endgrent();
}

impl EntryPointer<libc::group> {
    fn into_struct_sequence(self) -> Option<Value> {
        // SAFETY: libc returned `self` and no lookup has run since. `gr_mem` is a null-terminated array of C strings.
        unsafe {
            let group = self.as_ptr().as_ref()?;
            let members =
                os::collect_list((0..).map_while(|index| decode_c_string(*group.gr_mem.add(index)).to_option()));
            Some(Group::new(&[
                decode_c_string(group.gr_name),
                decode_c_string(group.gr_passwd),
                group.gr_gid.into_value(),
                members.as_value(),
            ]))
        }
    }
}

struct Functions;

#[py_functions]
impl Functions {
    /// Returns the entry for the group ID `id`. Raises KeyError if there is none.
    #[py(signature = (id))]
    fn getgrgid(vm: &Vm, id: Id<'g'>) -> PyResult {
        os::ensure_free_descriptor(vm);
        getgrgid(id.0)
            .into_struct_sequence()
            .ok_or_else(|| vm.key_error(format!("getgrgid(): gid not found: {}", id.0)))
    }

    /// Returns the entry for the group `name`. Raises KeyError if there is none.
    #[py(signature = (name))]
    fn getgrnam(vm: &Vm, name: Gc<Str>) -> PyResult {
        find_entry_by_name(vm, "getgrnam", name, |name| getgrnam(name).into_struct_sequence())
    }

    /// Returns a list of all group entries.
    fn getgrall(vm: &Vm) -> Gc<List> {
        os::ensure_free_descriptor(vm);
        let entries = os::collect_list(std::iter::from_fn(|| getgrent().into_struct_sequence()));
        endgrent();
        entries
    }
}
