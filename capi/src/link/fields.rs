//! The fields of the builtin structs: filling them from a managed object, and enumerating the references they own.

use super::datetime;
use super::export::export_shallow;
use super::table::{find_object, find_value};
use crate::function;
use crate::prelude::*;
use crate::types::descriptors::{self, InstanceMethod};
use gantry_interp::objects::{code::Code, function::Function, traceback::Traceback};
use gantry_runtime::object::attributes;
use gantry_runtime::types::{cell::ClosureCell, complex::Complex, method::Method, weak::WeakRef};

/// Returns whether the instances of `class` need `fill_references`.
pub(super) fn has_references(class: TypePtr) -> bool {
    use StructKind::*;
    class.tp_dictoffset.get() > 0
        || !matches!(class.kind(), Opaque | Int | Float | Complex | Str | Bytes | Dict | Set | Struct | Array)
}

/// Fills the fields of `object` that are not references, or updates them after `value` has changed.
pub(super) fn fill_scalars(object: Ptr, value: Value) {
    fn fill<S: ObjectStruct, P: Payload>(object: Ptr, value: Value, copy: impl FnOnce(Ptr<S>, Gc<P>)) {
        if let Some((target, source)) = object.downcast().zip(value.downcast()) {
            copy(target, source);
        }
    }
    match object.get_type().kind() {
        StructKind::Float => fill(object, value, |target: Ptr<PyFloatObject>, source: Gc<Float>| {
            target.ob_fval.set(source.value);
        }),
        StructKind::Complex => fill(object, value, |target: Ptr<PyComplexObject>, source: Gc<Complex>| {
            target.real.set(source.value.re);
            target.imag.set(source.value.im);
        }),
        StructKind::Str => fill(object, value, |target: Ptr<PyUnicodeObject>, source| target.copy_metadata(source)),
        StructKind::Tuple => fill(object, value, |target: Ptr<PyTupleObject>, _: Gc<Tuple>| target.ob_hash.set(-1)),
        StructKind::Dict => fill(object, value, |target: Ptr<PyDictObject>, source: Gc<Dict>| {
            target.ma_used.set(source.len() as isize);
        }),
        StructKind::Set => fill(object, value, |target: Ptr<PySetObject>, source: Gc<Set>| {
            target.used.set(source.len() as isize);
        }),
        StructKind::ByteArray => fill(object, value, super::byte_array::fill_struct),
        StructKind::Struct => {
            fill(object, value, |target: Ptr<PyStructObject>, source: Gc<gantry_modules::structs::Struct>| {
                let (size, value_count) = source.get_size_and_value_count().unwrap_or_default();
                target.s_size.set(size);
                target.s_len.set(value_count);
            })
        }
        StructKind::Array => fill(object, value, |target: Ptr<PyArrayObject>, source| target.update(source)),
        // This may run during a collection, so it creates no struct.
        StructKind::WeakRef => fill(object, value, |target: Ptr<PyWeakReference>, source: Gc<WeakRef>| {
            target.wr_object.set(source.target().and_then(find_object).or(Some(crate::types::statics::get_none())));
        }),
        StructKind::Date | StructKind::DateTime | StructKind::Time | StructKind::TimeDelta => {
            datetime::fill_struct(object, value)
        }
        _ => {}
    }
}

pub(super) fn update_after_import(object: Ptr, value: Value) {
    use StructKind::*;
    if matches!(object.get_type().kind(), Str | Dict | Set | ByteArray | Array | WeakRef) {
        fill_scalars(object, value);
    }
}

pub fn set_reference(field: &Reference, value: impl Into<Option<Value>>) {
    drop(replace_reference(field, value.into().map(export_shallow)));
}

/// Fills the references of `object`, the new struct of `value`.
pub(super) fn fill_references(object: Ptr, value: Value) {
    share_instance_dict(object, value);
    if let Some((target, tuple)) = object.downcast::<PyTupleObject>().zip(value.downcast::<Tuple>()) {
        target.items().iter().zip(tuple.iter()).for_each(|(field, item)| set_reference(field, item));
    } else if let Some((target, method)) = object.downcast::<PyMethodObject>().zip(value.downcast::<Method>()) {
        set_reference(&target.im_func, method.function);
        set_reference(&target.im_self, method.receiver);
        target.vectorcall.set(Some(function::vectorcall_managed));
    } else if let Some((target, slice)) = object.downcast::<PySliceObject>().zip(value.downcast::<Slice>()) {
        let bounds = [slice.start, slice.stop, slice.step];
        target.bounds.iter().zip(bounds).for_each(|(field, bound)| set_reference(field, bound));
    } else if let Some((target, source)) =
        object.downcast::<PyBaseExceptionObject>().zip(value.downcast::<BaseException>())
    {
        set_reference(&target.args, source.args.get().as_value());
        if let Some(target) = object.downcast::<PyStopIterationObject>() {
            set_reference(&target.value, source.get_field(0).into_value());
        }
    } else if let Some((target, source)) = object.downcast::<PyFunctionObject>().zip(value.downcast::<Function>()) {
        set_reference(&target.func_globals, source.get_globals().as_value());
        set_reference(&target.func_code, source.code_block().code.as_value());
        set_reference(&target.func_defaults, source.defaults().map(|defaults| defaults.as_value()));
        target.vectorcall.set(Some(function::vectorcall_managed));
    } else if let Some(target) = object.downcast::<PyCFunctionObject>() {
        function::fill_function_struct(target, value);
    } else if let Some(target) = object.downcast::<PyDescrObject>() {
        descriptors::fill_descriptor_struct(target, value);
    } else if let Some((target, class)) = object.downcast().zip(value.downcast()) {
        crate::types::mirror::fill_type_references(target, class);
    } else if let Some((target, module)) = object.downcast::<PyModuleObject>().zip(value.downcast::<Module>()) {
        set_reference(&target.md_dict, module.dict().as_value());
    } else if let Some(target) = object.downcast::<PyWrapperObject>() {
        let function = value.downcast::<InstanceMethod>().map(|method| method.function);
        set_reference(&target.wrapped, function.or_else(|| value.downcast::<ClosureCell>()?.get()));
    } else if let Some((target, source)) = object.downcast::<PyWeakReference>().zip(value.downcast::<WeakRef>()) {
        // The link keeps the struct alive for as long as the target.
        target.wr_object.set(Some(export_shallow(source.target().into_value()).as_ptr()));
    } else if let Some((target, code)) = object.downcast().zip(value.downcast()) {
        fill_code_struct(target, code);
    } else if let Some((target, source)) = object.downcast::<PyTracebackObject>().zip(value.downcast::<Traceback>()) {
        set_reference(&target.tb_next, source.next.get().map(|next| next.as_value()));
        set_reference(&target.tb_frame, source.frame.as_value());
        target.tb_lineno.set(source.get_line());
    } else if let Some((target, view)) = object.downcast().zip(value.downcast()) {
        crate::api::buffer::fill_memoryview_struct(target, view);
    } else if let Some(capsule) = object.downcast().filter(|_| value == gantry_modules::datetime::get_capsule()) {
        crate::api::datetime::fill_datetime_capsule(capsule);
    } else {
        datetime::fill_time_zone(object, value);
    }
}

fn fill_code_struct(target: Ptr<PyCodeObject>, code: Gc<Code>) {
    let vm = Vm::current();
    // These attributes have native getters that do not fail.
    let get_attribute = |name| vm.get_attr(code.as_value(), name).map_err(|raised| vm.catch(raised)).ok();
    for (field, name) in [
        (&target.co_flags, name!("co_flags")),
        (&target.co_argcount, name!("co_argcount")),
        (&target.co_posonlyargcount, name!("co_posonlyargcount")),
        (&target.co_kwonlyargcount, name!("co_kwonlyargcount")),
        (&target.co_firstlineno, name!("co_firstlineno")),
    ] {
        field.set(get_attribute(name).and_then(Value::as_small_int).unwrap_or(0) as c_int);
    }
    set_reference(&target.co_filename, get_attribute(name!("co_filename")));
    set_reference(&target.co_name, get_attribute(name!("co_name")));
    set_reference(&target.co_qualname, get_attribute(name!("co_qualname")));
}

/// Returns the field that holds the `__dict__` of `object`, if its type has one in the C struct.
#[inline]
pub fn get_dict_field(object: Ptr) -> Option<&'static Reference> {
    let class = object.get_type();
    let has_own_dict = matches!(class.kind(), StructKind::Type | StructKind::Module);
    let offset = Some(class.tp_dictoffset.get()).filter(|&offset| offset > 0 && !has_own_dict)?;
    // SAFETY: a positive `tp_dictoffset` is the offset of a reference.
    Some(unsafe { object.get_field_at(offset as usize) })
}

/// Makes the dict in the struct `object` and the `__dict__` of `value` one dict.
pub fn share_instance_dict(object: Ptr, value: Value) {
    let Some(field) = get_dict_field(object) else { return };
    match field.get() {
        Some(dict) if find_value(dict) == attributes::get_existing_dict(value).map(|dict| dict.as_value()) => {}
        Some(dict) => attributes::replace_dict(value, import(dict).downcast()),
        // A destructor has already released the dict.
        None if crate::memory::is_deallocating(object) => {}
        None => set_reference(field, attributes::materialize_dict(value).map(|dict| dict.as_value())),
    }
}

/// Calls `visit` for each field of the builtin part of `object` that owns a reference.
#[inline]
pub fn for_each_reference(object: Ptr, mut visit: impl FnMut(&Reference)) {
    macro_rules! visit_fields {
        ($struct_type:ty: $($($field:ident).+),*) => {
            if let Some(target) = object.downcast::<$struct_type>() {
                $(visit(&target.$($field).+);)*
            }
        };
    }
    match object.get_type().kind() {
        StructKind::Tuple => object.downcast::<PyTupleObject>().iter().flat_map(|tuple| tuple.items()).for_each(visit),
        StructKind::List => object.downcast::<PyListObject>().iter().flat_map(|list| list.items()).for_each(visit),
        StructKind::Slice => object.downcast::<PySliceObject>().iter().flat_map(|slice| &slice.bounds).for_each(visit),
        StructKind::Dict => visit_fields!(PyDictObject: lent_numbers),
        StructKind::Module => visit_fields!(PyModuleObject: md_dict),
        StructKind::Exception => visit_fields!(PyBaseExceptionObject: args, traceback),
        StructKind::StopIteration => visit_fields!(PyStopIterationObject: base.args, base.traceback, value),
        StructKind::Method => visit_fields!(PyMethodObject: im_func, im_self),
        StructKind::InstanceMethod | StructKind::Cell | StructKind::DictView => visit_fields!(PyWrapperObject: wrapped),
        StructKind::Function => visit_fields!(PyFunctionObject: func_globals, func_code, func_defaults),
        StructKind::CFunction => {
            // A builtin of Gantry's is its own `m_self`, without a reference.
            if object.downcast::<PyCFunctionObject>().is_some_and(|function| function.m_self.get() != Some(object)) {
                visit_fields!(PyCFunctionObject: m_self, m_module, mm_class);
            }
        }
        StructKind::Descriptor => visit_fields!(PyDescrObject: d_type, d_name),
        StructKind::Code => visit_fields!(PyCodeObject: co_filename, co_name, co_qualname),
        StructKind::Traceback => visit_fields!(PyTracebackObject: tb_next, tb_frame),
        StructKind::MemoryView => visit_fields!(PyMemoryViewObject: view.obj),
        StructKind::DateTime => visit_fields!(PyDateTime: tzinfo),
        StructKind::Time => visit_fields!(PyTime: tzinfo),
        StructKind::Type => {
            if let Some(class) = object.downcast::<PyTypeObject>().and_then(TypePtr::as_heap_type) {
                let PyHeapTypeObject { ht_type, ht_name, ht_qualname, ht_slots, ht_module, .. } = class;
                let PyTypeObject { tp_dict, tp_bases, tp_mro, .. } = ht_type;
                [tp_dict, tp_bases, tp_mro, ht_name, ht_qualname, ht_slots, ht_module].into_iter().for_each(visit);
            }
        }
        _ => {}
    }
}

/// Releases the references that the builtin part of `object` owns.
pub fn clear_references(object: Ptr) {
    if let Some(list) = object.downcast::<PyListObject>() {
        return list.clear();
    }
    if let Some(class) = object.downcast::<PyTypeObject>() {
        class.tp_dict.get().and_then(Ptr::downcast::<PyDictObject>).inspect(|dict| dict.owner.set(None));
    }
    for_each_reference(object, |field| drop(replace_reference(field, None)));
}
