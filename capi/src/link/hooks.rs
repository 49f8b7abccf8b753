//! The runtime's calls into the C API.

use super::table::{TABLE, find_object};
use super::{collect, cycles, export_type, fields, import_class, list};
use crate::prelude::*;
use crate::types::{descriptors, instance::has_builtin_traversal, mirror, slots::Slot};
use gantry_runtime::Survivors;
use gantry_runtime::extension::{Documentation, ExtensionRuntime, ExtensionTypeInfo, ListOperation};
use gantry_runtime::gc::CollectionKind;

pub struct Hooks;

pub static HOOKS: Hooks = Hooks;

impl ExtensionRuntime for Hooks {
    fn trace_roots(&self, tracer: &mut Tracer, survivors: &Survivors, kind: CollectionKind) {
        collect::trace_roots(tracer, survivors, kind);
    }

    fn trace_young_links(&self, tracer: &mut Tracer) {
        collect::trace_young_links(tracer);
    }

    fn trace_link(&self, object: Value, tracer: &mut Tracer) {
        collect::trace_link(object, tracer);
    }

    fn retain_cyclic_garbage(&self, tracer: &mut Tracer, survivors: &Survivors) {
        cycles::retain_garbage(tracer, survivors);
    }

    fn sweep_links(&self, survivors: &mut Survivors, kind: CollectionKind) {
        collect::sweep_links(survivors, kind);
    }

    fn is_tracked(&self, object: Value) -> bool {
        crate::api::memory::PyObject_GC_IsTracked(export(object).as_ptr())
    }

    fn list_referents(&self, object: Value) -> Gc<List> {
        let (object, mut referents) = (export(object), Vec::new());
        if !has_builtin_traversal(object.as_ptr().get_type()) {
            cycles::list_referents(object.as_ptr(), &mut referents);
        }
        referents.into_iter().map(import).collect()
    }

    fn run_pending_calls(&self, vm: &Vm) -> PyResult<()> {
        crate::api::process::Py_MakePendingCalls(vm)
    }

    fn update_link(&self, value: Value, key: Option<Value>) {
        let Some(object) = find_object(value) else { return };
        fields::update_after_import(object, value);
        if let Some(owner) = object.downcast::<PyDictObject>().and_then(|dict| dict.owner.get()) {
            // C code writes to `tp_dict` as to any dict.
            match key.and_then(Value::downcast) {
                Some(name) => import_class(owner).refresh_attribute(Name::intern(name)),
                None => import_class(owner).visit_hierarchy(|class| class.invalidate_all_lookups()),
            }
        }
        if key.is_none() && find_object(value.class().as_value()) != Some(object.get_type().as_object()) {
            let old_type = object.ob_type.replace(Some(export_type(value.class())));
            object.get_type().new_reference().into_ptr();
            drop(old_type.map(|class| Owned::adopt(class.as_object())));
        }
    }

    fn update_slots(&self, class: Gc<Class>, name: Option<Name>) {
        mirror::update_slots(class, name);
    }

    fn get_identity(&self, value: Value) -> Option<u64> {
        let link = *TABLE.borrow_mut().find_by_value(value)?;
        link.object.filter(|_| link.is_from_c).map(|object| object.as_raw().addr() as u64)
    }

    fn get_type_info(&self, class: Gc<Class>) -> ExtensionTypeInfo {
        let class = export_type(class);
        ExtensionTypeInfo {
            name: class.name(),
            flags: class.tp_flags.get(),
            basic_size: class.tp_basicsize.get() as u32,
            item_size: class.tp_itemsize.get() as u32,
            is_static: !class.has_flag(type_flags::HEAP_TYPE),
            has_sequence_items: Slot::ITEM.get(class).is_some(),
            is_weakrefable: class.tp_weaklistoffset.get() != 0,
        }
    }

    fn get_type_documentation(&self, class: Gc<Class>) -> Documentation {
        let class = export_type(class);
        crate::function::parse_documentation(class.name(), class.tp_doc.get())
    }

    fn create_slot_descriptor(&self, owner: Gc<Class>, name: Name, offset: u32) -> Value {
        descriptors::create_slot_descriptor(owner, name, offset)
    }

    fn get_list_len(&self, list: &List) -> usize {
        list::get_len(list)
    }

    fn access_list(&self, list: &List, operation: ListOperation) -> Option<Value> {
        list::access(list, operation)
    }

    fn acquire_list(&self, list: &List) -> Gc<List> {
        list::acquire(list)
    }
}
