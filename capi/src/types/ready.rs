//! `PyType_Ready`: completes an extension's type object, and creates its class.

use super::descriptors::{ExtensionGetSet, ExtensionMember};
use super::instance::{PyObject_Free, PyObject_GC_Del};
use super::mirror::{MANAGED_DICT_OFFSET, MANAGED_WEAKREF_OFFSET, get_object_slot};
use super::slots::{MAX_SLOT_ID, SLOT_RULES, Slot, inherit_tables};
use super::statics::PyBaseObject_Type;
use super::wrappers::{SlotWrapper, Wrapper};
use crate::api::object::PyObject_HashNotImplemented;
use crate::boundary::decode_utf8;
use crate::function::{self, parse_documentation};
use crate::link::table::{create_link, find_value};
use crate::link::{export_type, import_class, schedule_fill};
use crate::prelude::*;
use gantry_runtime::ClassFlags;
use gantry_runtime::types::class::ExtensionClassSpec;

/// The class flags that correspond to a type flag.
pub const SHARED_FLAGS: [(ClassFlags, u64); 5] = [
    (ClassFlags::SUBCLASSABLE, type_flags::BASE_TYPE),
    (ClassFlags::SEQUENCE, type_flags::SEQUENCE),
    (ClassFlags::MAPPING, type_flags::MAPPING),
    (ClassFlags::MATCH_SELF, type_flags::MATCH_SELF),
    (ClassFlags::IMMUTABLE, type_flags::IMMUTABLE),
];

#[c_api]
pub fn PyType_Ready(vm: &Vm, class: Option<TypePtr>) -> PyResult<()> {
    let class = class.ok_or_else(|| raise_bad_argument(vm))?;
    if find_value(class.as_object()).is_some() {
        return Ok(());
    }
    if class.tp_name.get().is_null() || class.has_flag(type_flags::READYING) {
        return Err(vm.error::<exc::SystemError>("Type does not define the tp_name field, or is its own base"));
    }
    // Cython marks a static type, which is immortal, as a heap type for the duration of this call.
    let false_flags = if class.as_object().is_immortal() { class.tp_flags.get() & type_flags::HEAP_TYPE } else { 0 };
    class.tp_flags.update(|flags| flags & !false_flags | type_flags::READYING);
    let result = complete_type(vm, class);
    class.tp_flags.update(|flags| flags & !type_flags::READYING | false_flags);
    result
}

/// Returns the class of a type that C code passes to Python code without having called `PyType_Ready`.
#[cold]
pub fn import_unready_type(class: TypePtr) -> Value {
    let vm = Vm::current();
    vm.with_saved_exception(|| {
        if let Err(raised) = PyType_Ready(vm, Some(class)) {
            (vm.hooks().report_unraisable)(
                vm,
                vm.catch(raised),
                Some("Exception ignored in PyType_Ready"),
                Value::NONE,
            );
        }
    });
    find_value(class.as_object()).unwrap_or(Object::class().as_value())
}

fn complete_type(vm: &Vm, class: TypePtr) -> PyResult<()> {
    let is_heap_type = class.has_flag(type_flags::HEAP_TYPE);
    let base = class.tp_base.get().unwrap_or(PyBaseObject_Type.as_type());
    class.tp_base.set(Some(base));
    PyType_Ready(vm, Some(base))?;
    let metatype = class.as_object().ob_type.get().unwrap_or(base.get_type());
    class.as_object().ob_type.set(Some(metatype));
    if metatype != class {
        PyType_Ready(vm, Some(metatype))?;
    }
    if !is_heap_type {
        class.as_object().refcount.set(IMMORTAL_REFCOUNT);
        class.add_flags(type_flags::IMMUTABLE);
    }
    let base_class = import_class(base);
    let bases = class.tp_bases.get().and_then(|bases| import(bases).downcast());
    let bases = bases.unwrap_or_else(|| Tuple::new(&[base_class.as_value()]));
    if class.tp_new.get().is_none() && !is_heap_type && base == PyBaseObject_Type.as_type() {
        class.add_flags(type_flags::DISALLOW_INSTANTIATION);
    }
    let dict = class.tp_dict.get().and_then(|dict| import(dict).downcast()).unwrap_or_else(Dict::new);
    let own_wrappers = list_slot_wrappers(class);
    inherit_layout(class, base, bases);

    let (module_name, name) =
        class.name().rsplit_once('.').map_or((None, class.name()), |(module, name)| (Some(module), name));
    let get_heap_name =
        |get_field: fn(&PyHeapTypeObject) -> &Reference| import(get_field(class.as_heap_type()?).get()?).downcast();
    let managed_class = Class::from_extension(
        vm,
        ExtensionClassSpec {
            metaclass: import_class(metatype),
            name: get_heap_name(|class| &class.ht_name).unwrap_or_else(|| Str::new(name)),
            qualified_name: get_heap_name(|class| &class.ht_qualname),
            base: base_class,
            bases,
            dict,
            flags: get_class_flags(class, base_class),
            extended_size: adds_fields(class, base).then(|| class.tp_basicsize.get() as u32),
        },
    )?;
    create_link(managed_class.as_value(), class.as_object(), true);
    for ancestor in managed_class.mro().skip(1).map(export_type) {
        inherit_slots(class, ancestor);
    }
    inherit_tables(class, base);
    if class.has_flag(type_flags::DISALLOW_INSTANTIATION) {
        class.tp_new.set(None);
    } else if class.tp_new.get().is_none() {
        class.tp_new.set(base.tp_new.get());
    }
    add_attributes(vm, class, managed_class, &own_wrappers)?;
    if let Some(module_name) = module_name.filter(|_| is_heap_type) {
        set_default(dict, name!("__module__"), || Name::new(module_name).as_value());
    }
    class.add_flags(type_flags::READY);
    schedule_fill(class.as_object());
    drop(export(managed_class.as_value()));
    managed_class.invalidate_all_lookups();
    managed_class.refresh_attribute(name!("__del__"));
    Ok(())
}

fn get_class_flags(class: TypePtr, base: Gc<Class>) -> ClassFlags {
    let mut flags: ClassFlags =
        SHARED_FLAGS.iter().filter(|(_, bit)| class.has_flag(*bit)).map(|&(flag, _)| flag).collect();
    flags.set(ClassFlags::DICT, class.tp_dictoffset.get() != 0 && class.kind() != StructKind::Type);
    flags.set(ClassFlags::WEAKREFABLE, class.tp_weaklistoffset.get() != 0);
    let has_own_new = Slot::NEW.get(class).is_some_and(|new| Some(new) != Slot::NEW.get(PyBaseObject_Type.as_type()));
    let needs_c_constructor = has_own_new || class.has_flag(type_flags::DISALLOW_INSTANTIATION);
    flags.set(ClassFlags::EXTENSION_NEW, needs_c_constructor || base.has_flag(ClassFlags::EXTENSION_NEW));
    flags
}

/// Returns whether the instances of `class` have fields that those of `base` lack, other than a dict or a weak list.
fn adds_fields(class: TypePtr, base: TypePtr) -> bool {
    let is_added = |offset: isize| offset >= base.tp_basicsize.get() && class.has_flag(type_flags::HEAP_TYPE);
    let special_count =
        [&class.tp_dictoffset, &class.tp_weaklistoffset].iter().filter(|offset| is_added(offset.get())).count();
    class.tp_basicsize.get() - special_count as isize * 8 > base.tp_basicsize.get()
        || class.tp_itemsize != base.tp_itemsize
}

fn inherit_layout(class: TypePtr, base: TypePtr, bases: Gc<Tuple>) {
    let has_no_gc_slots = class.tp_traverse.get().is_none() && class.tp_clear.get().is_none();
    if !class.has_flag(type_flags::HAVE_GC) && base.has_flag(type_flags::HAVE_GC) && has_no_gc_slots {
        class.add_flags(type_flags::HAVE_GC);
        class.tp_traverse.set(base.tp_traverse.get());
        class.tp_clear.set(base.tp_clear.get());
    }
    if class.has_flag(type_flags::MANAGED_DICT) {
        class.tp_dictoffset.set(MANAGED_DICT_OFFSET);
    }
    if class.has_flag(type_flags::MANAGED_WEAKREF) {
        class.tp_weaklistoffset.set(MANAGED_WEAKREF_OFFSET);
    }
    let sizes: [fn(&PyTypeObject) -> &Cell<isize>; 5] = [
        |class| &class.tp_basicsize,
        |class| &class.tp_itemsize,
        |class| &class.tp_dictoffset,
        |class| &class.tp_weaklistoffset,
        |class| &class.tp_vectorcall_offset,
    ];
    for get_size in sizes.into_iter().filter(|get_size| get_size(&class).get() == 0) {
        get_size(&class).set(get_size(&base).get());
    }
    // NumPy's scalar types have `float`, `str` or `bytes` as a base other than `tp_base`.
    let all_bases = [base].into_iter().chain(bases.iter().filter_map(Value::downcast).map(export_type));
    let struct_base = all_bases.into_iter().find(|base| base.kind() != StructKind::Opaque).unwrap_or(base);
    class.struct_kind.set(struct_base.kind());
    let inherited_flags = type_flags::BUILTIN_SUBCLASS_MASK | type_flags::ITEMS_AT_END | type_flags::MATCH_SELF;
    class.add_flags(struct_base.tp_flags.get() & inherited_flags | base.tp_flags.get() & type_flags::MANAGED_DICT);
}

fn inherit_slots(class: TypePtr, ancestor: TypePtr) {
    let copy = |slot: Slot| slot.locate(class).zip(slot.get(ancestor)).map(|(word, function)| word.set(function));
    let is_empty = |slot: Slot| slot.get(class).is_none();
    // These slots are inherited only together.
    for pair in [[Slot::GETATTR, Slot::GETATTRO], [Slot::SETATTR, Slot::SETATTRO], [Slot::RICHCOMPARE, Slot::HASH]] {
        if pair.into_iter().all(is_empty) {
            pair.into_iter().for_each(|slot| _ = copy(slot));
        }
    }
    if is_empty(Slot::CALL) && Slot::CALL.get(ancestor).is_some() {
        class.add_flags(ancestor.tp_flags.get() & type_flags::HAVE_VECTORCALL);
    }
    if is_empty(Slot::DESCR_GET) && class.has_flag(type_flags::IMMUTABLE) {
        class.add_flags(ancestor.tp_flags.get() & type_flags::METHOD_DESCRIPTOR);
    }
    use Slot as S;
    let single_slots = [
        S::DEALLOC,
        S::REPR,
        S::CALL,
        S::STR,
        S::ITER,
        S::ITERNEXT,
        S::DESCR_GET,
        S::DESCR_SET,
        S::INIT,
        S::ALLOC,
        S::IS_GC,
        S::FINALIZE,
    ];
    // A slot that `ancestor` only inherited must not hide one that a later class of the MRO defines.
    let is_defined = |slot: &Slot| ancestor.tp_base.get().is_none_or(|base| slot.get(base) != slot.get(ancestor));
    let table_slots = (1..=MAX_SLOT_ID).map(Slot).filter(|slot| slot.is_in_table());
    single_slots
        .into_iter()
        .chain(table_slots)
        .filter(|&slot| is_empty(slot))
        .filter(is_defined)
        .for_each(|slot| _ = copy(slot));
    if is_empty(Slot::FREE) {
        if class.has_flag(type_flags::HAVE_GC) == ancestor.has_flag(type_flags::HAVE_GC) {
            copy(Slot::FREE);
        } else if class.has_flag(type_flags::HAVE_GC) && Slot::FREE.get(ancestor) == Some(PyObject_Free as *const ()) {
            class.tp_free.set(Some(PyObject_GC_Del));
        }
    }
    if !class.has_flag(type_flags::SEQUENCE | type_flags::MAPPING) {
        class.add_flags(ancestor.tp_flags.get() & (type_flags::SEQUENCE | type_flags::MAPPING));
    }
}

/// Returns the special methods of the slots that `class` defines itself.
fn list_slot_wrappers(class: TypePtr) -> Vec<(&'static str, SlotWrapper)> {
    // These slots have no trampolines, and so no rule.
    const OTHER_METHODS: [(Slot, &str, Wrapper); 4] = [
        (Slot::RELEASE_BUFFER, "__release_buffer__", Wrapper::ReleaseBuffer),
        (Slot::GETATTR, "__getattribute__", Wrapper::LegacyGetAttribute),
        (Slot::SETATTR, "__setattr__", Wrapper::LegacySetAttribute),
        (Slot::SETATTR, "__delattr__", Wrapper::LegacyDeleteAttribute),
    ];
    let methods =
        SLOT_RULES.iter().flat_map(|rule| rule.methods.iter().map(|&(name, wrapper)| (rule.slot, name, wrapper)));
    let is_allowed = |slot| slot != Slot::NEW || !class.has_flag(type_flags::DISALLOW_INSTANTIATION);
    let to_wrapper = |(slot, name, wrapper): (Slot, _, _)| {
        Some((name, SlotWrapper { slot, wrapper, function: slot.get(class).filter(|_| is_allowed(slot))? }))
    };
    methods.chain(OTHER_METHODS).filter_map(to_wrapper).collect()
}

fn set_default(dict: Gc<Dict>, name: Name, create_value: impl FnOnce() -> Value) {
    if dict.get_name(name).is_none() {
        dict.set_name(name, create_value());
    }
}

/// Returns the class attribute for a slot of `class`.
pub(super) fn create_slot_attribute(
    class: TypePtr,
    managed_class: Gc<Class>,
    name: &'static str,
    wrapper: SlotWrapper,
) -> Value {
    if wrapper.function == PyObject_HashNotImplemented::entry as *const () {
        return Value::NONE;
    }
    // The methods of `object` get the fast paths that a call through C would not.
    let is_object_slot =
        SLOT_RULES.iter().any(|rule| rule.slot == wrapper.slot && get_object_slot(rule) == wrapper.function);
    let has_object_storage = !matches!(class.kind(), StructKind::Type | StructKind::Module);
    let object_method = (is_object_slot && has_object_storage && wrapper.slot != Slot::NEW)
        .then(|| Object::class().lookup(Name::new(name)));
    object_method.flatten().unwrap_or_else(|| function::create_slot_wrapper(managed_class, class, name, wrapper))
}

fn add_attributes(
    vm: &Vm,
    class: TypePtr,
    managed_class: Gc<Class>,
    wrappers: &[(&'static str, SlotWrapper)],
) -> PyResult<()> {
    let dict = managed_class.dict();
    let decode_name = |name: *const c_char| Name::new(read_c_string(name).unwrap_or_default());
    for &(name, wrapper) in wrappers {
        set_default(dict, Name::new(name), || create_slot_attribute(class, managed_class, name, wrapper));
    }
    if class.tp_new.get().is_none() {
        set_default(dict, name!("__new__"), || function::create_disallowed_constructor(managed_class));
    }
    for method in PyMethodDef::iter_table(class.tp_methods.get()) {
        let (name, descriptor) = (decode_name(method.ml_name), function::create_method_descriptor(vm, class, method)?);
        if method.ml_flags & method_flags::COEXIST != 0 || dict.get_name(name).is_none() {
            dict.set_name(name, descriptor);
        }
    }
    let is_special = |name: Name| {
        ["__dictoffset__", "__weaklistoffset__", "__vectorcalloffset__"].iter().any(|text| name.eq_str(text))
    };
    for member in PyMemberDef::iter_table(class.tp_members.get()) {
        let name = decode_name(member.name.get());
        if !is_special(name) {
            set_default(dict, name, || ExtensionMember::new(managed_class, name, member.get().clone()).as_value());
        }
    }
    for getset in PyGetSetDef::iter_table(class.tp_getset.get()) {
        let name = decode_name(getset.name);
        set_default(dict, name, || ExtensionGetSet::new(managed_class, name, getset.get().clone()).as_value());
    }
    let doc = parse_documentation(class.name(), class.tp_doc.get()).text;
    let doc = doc.map(|text| decode_utf8(vm, text.as_bytes())).transpose()?;
    set_default(dict, name!("__doc__"), || doc.into_value());
    if class.tp_hash.get().is_none() && dict.get_name(name!("__hash__")).is_none() {
        dict.set_name(name!("__hash__"), Value::NONE);
        Slot::HASH.locate(class).inspect(|word| word.set(PyObject_HashNotImplemented::entry as *const ()));
    }
    Ok(())
}
