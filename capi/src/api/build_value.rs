//! `Py_BuildValue`, and the calls that take its format.

use super::errors::check_error_indicator;
use super::support::*;
use super::unicode::create::{Identifier, decode_identifier};
use super::unicode::create::{PyUnicode_FromOrdinal, create_from_units, create_from_utf8};
use crate::function::{call_with_tuple, call_with_vector};
use crate::link::numbers::{create_float, create_int};
use crate::link::{create_tuple, list::create_list, text::create_bytes};
use crate::prelude::*;
use gantry_runtime::types::complex::Complex;
use smallvec::SmallVec;
use std::ffi::VaList;

type Items = SmallVec<Owned, 8>;

struct Builder<'a, 'list> {
    vm: &'a Vm,
    format: &'a [u8],
    arguments: &'a mut VaList<'list>,
}

impl Builder<'_, '_> {
    fn skip_byte(&mut self, byte: u8) -> bool {
        self.format.strip_prefix(&[byte]).map(|rest| self.format = rest).is_some()
    }

    /// Builds the items up to `terminator`. Continues after a failure, to release the references that `N` steals.
    fn build_items(&mut self, terminator: Option<u8>) -> PyResult<Items> {
        let (vm, mut items, mut error) = (self.vm, Items::new(), None);
        loop {
            let item = match self.format.split_off_first().copied() {
                code if code == terminator => return error.map_or(Ok(items), |error| Err(vm.reraise(error))),
                Some(b' ' | b'\t' | b',' | b':') => continue,
                None | Some(b')' | b']' | b'}') => {
                    return Err(error.map_or_else(
                        || raise_system_error(vm, "unmatched paren in format"),
                        |error| vm.reraise(error),
                    ));
                }
                Some(code) => self.build_item(code),
            };
            match item {
                Ok(item) => items.push(item),
                Err(raised) => error = error.or(Some(vm.catch(raised))),
            }
        }
    }

    fn build_text<T: Default + PartialEq + 'static>(
        &mut self,
        create: fn(&Vm, &[T]) -> PyResult<Owned>,
    ) -> PyResult<Owned> {
        let data = CArray(self.arguments.read_pointer::<T>());
        let len = if self.skip_byte(b'#') { self.arguments.read_long() as isize } else { -1 };
        if data.is_null() { Ok(export(Value::NONE)) } else { create(self.vm, data.as_sized_or_terminated(len)) }
    }

    fn build_object(&mut self, code: u8) -> PyResult<Owned> {
        let object = if self.skip_byte(b'&') {
            let (converter, argument) = (self.arguments.read_pointer::<c_void>(), self.arguments.read_pointer());
            // SAFETY: `O&` declares a function of this type.
            let converter: extern "C" fn(*mut c_void) -> Option<Owned> = unsafe { std::mem::transmute(converter) };
            call_c(self.vm, || converter(argument))?
        } else {
            self.arguments.read_object().map(if code == b'N' { Owned::adopt } else { Ptr::new_reference })
        };
        object.ok_or_else(|| {
            check_error_indicator(self.vm)
                .err()
                .unwrap_or_else(|| raise_system_error(self.vm, "NULL object passed to Py_BuildValue"))
        })
    }

    fn build_item(&mut self, code: u8) -> PyResult<Owned> {
        let vm = self.vm;
        Ok(match code {
            b'(' => create_tuple(self.build_items(Some(b')'))?.into_iter()),
            b'[' => {
                let items = self.build_items(Some(b']'))?;
                let (object, list) = create_list(items.len()).ok_or_else(|| vm.memory_error())?;
                list.items().iter().zip(items).for_each(|(slot, item)| slot.set(Some(item.into_ptr())));
                object
            }
            b'{' => {
                let (mut items, dict) = (self.build_items(Some(b'}'))?.into_iter().map(import_owned), Dict::new());
                while let Some(key) = items.next() {
                    dict.set(vm, key, items.next().ok_or_else(|| raise_system_error(vm, "Bad dict format"))?)?;
                }
                export(dict.as_value())
            }
            b'b' | b'B' | b'h' | b'i' => create_int(self.arguments.read_int().into()),
            b'H' | b'I' => create_int((self.arguments.read_int() as u32).into()),
            b'l' | b'L' | b'n' => create_int(self.arguments.read_long()),
            b'k' | b'K' => export(Int::from_i128((self.arguments.read_long() as u64).into())),
            b'p' => export((self.arguments.read_int() != 0).into_value()),
            b'f' | b'd' => create_float(self.arguments.read_double()),
            b'D' => {
                let parts = self.arguments.read_struct::<[f64; 2]>().ok_or_else(|| raise_bad_argument(vm))?;
                export(Complex::new(parts[0], parts[1]).as_value())
            }
            b'c' => create_bytes(vm, &[self.arguments.read_int() as u8])?,
            b'C' => PyUnicode_FromOrdinal(vm, self.arguments.read_int() as u32)?,
            b's' | b'z' | b'U' => self.build_text(create_from_utf8)?,
            b'y' => self.build_text(create_bytes)?,
            b'u' => self.build_text(create_from_units::<u32>)?,
            b'O' | b'S' | b'N' => self.build_object(code)?,
            _ => return Err(raise_system_error(vm, "bad format char passed to Py_BuildValue")),
        })
    }
}

fn build_arguments(vm: &Vm, format: Option<&CStr>, arguments: &mut VaList) -> PyResult<Items> {
    Builder { vm, format: format.unwrap_or_default().to_bytes(), arguments }.build_items(None)
}

#[c_api(variadic, alias = "_Py_BuildValue_SizeT")]
pub fn Py_BuildValue(vm: &Vm, format: &CStr, arguments: &mut VaList) -> PyResult<Owned> {
    let mut items = build_arguments(vm, Some(format), arguments)?;
    Ok(if items.len() > 1 {
        create_tuple(items.into_iter())
    } else {
        items.pop().unwrap_or_else(|| export(Value::NONE))
    })
}

#[c_api(alias = "_Py_VaBuildValue_SizeT")]
fn Py_VaBuildValue(vm: &Vm, format: &CStr, arguments: VaList) -> PyResult<Owned> {
    Py_BuildValue(vm, format, &mut arguments.clone())
}

/// Calls `callee` with `items`, or with the contents of the only item if that is a tuple.
fn call_with_items(vm: &Vm, callee: Ptr, items: &[Owned]) -> PyResult<Owned> {
    match Owned::as_ptr_slice(items) {
        &[tuple] if tuple.downcast::<PyTupleObject>().is_some() => call_with_tuple(vm, callee, Some(tuple), None),
        arguments => call_with_vector(vm, callee, arguments, None),
    }
}

#[c_api(variadic, alias = "_PyObject_CallFunction_SizeT", alias = "PyEval_CallFunction")]
fn PyObject_CallFunction(vm: &Vm, callee: Ptr, format: Option<&CStr>, arguments: &mut VaList) -> PyResult<Owned> {
    call_with_items(vm, callee, &build_arguments(vm, format, arguments)?)
}

#[c_api(variadic)]
fn _PyObject_CallMethod(
    vm: &Vm,
    receiver: Value,
    name: Name,
    format: Option<&CStr>,
    arguments: &mut VaList,
) -> PyResult {
    let (items, method) = (build_arguments(vm, format, arguments)?, vm.get_attr(receiver, name)?);
    if method.class().lookup(name!("__call__")).is_none() {
        return Err(vm.type_error(format!("attribute of type '{}' is not callable", method.type_name())));
    }
    let values: ValueVec = items.into_iter().map(import_owned).collect();
    match values[..] {
        [value] if let Some(tuple) = value.downcast::<Tuple>() => vm.call(method, tuple.as_slice()),
        _ => vm.call(method, &values),
    }
}

#[c_api(variadic, alias = "_PyObject_CallMethod_SizeT", alias = "PyEval_CallMethod")]
fn PyObject_CallMethod(
    vm: &Vm,
    receiver: Value,
    name: CName,
    format: Option<&CStr>,
    arguments: &mut VaList,
) -> PyResult {
    _PyObject_CallMethod(vm, receiver, name.0, format, arguments)
}

#[c_api(variadic)]
fn _PyObject_CallMethodId(
    vm: &Vm,
    receiver: Value,
    identifier: &Identifier,
    format: Option<&CStr>,
    arguments: &mut VaList,
) -> PyResult {
    _PyObject_CallMethod(vm, receiver, decode_identifier(vm, identifier)?, format, arguments)
}
