//! The builtins that query or modify a single object.

use crate::prelude::*;
use crate::types::bytes::{ByteArray, Bytes};

pub struct Objects;

#[py_functions]
impl Objects {
    /// Returns the item count of the container `obj`.
    #[py(intrinsic = Len)]
    fn len(vm: &Vm, obj: Value) -> PyResult<usize> {
        vm.len(obj)
    }

    /// Tests whether `obj` is an instance of `class_or_tuple`, or of any member if that is a tuple or union.
    #[py(intrinsic = IsInstance)]
    fn isinstance(vm: &Vm, obj: Value, class_or_tuple: Value) -> PyResult<bool> {
        vm.is_instance(obj, class_or_tuple)
    }

    /// Tests whether `cls` derives from `class_or_tuple`, or from any member if that is a tuple or union.
    #[py(intrinsic = IsSubclass)]
    fn issubclass(vm: &Vm, cls: Value, class_or_tuple: Value) -> PyResult<bool> {
        vm.is_subclass(cls, class_or_tuple)
    }

    /// Returns the attribute `name` of `object`. If it is missing, returns `default` or raises AttributeError.
    #[py(intrinsic = GetAttr)]
    fn getattr(vm: &Vm, object: Value, name: Name, default: Option<Value>) -> PyResult {
        match default {
            Some(default) => Ok(vm.get_attr_opt(object, name)?.unwrap_or(default)),
            None => vm.get_attr(object, name),
        }
    }

    /// Tests whether reading the attribute `name` of `obj` succeeds.
    #[py(intrinsic = HasAttr)]
    fn hasattr(vm: &Vm, obj: Value, name: Name) -> PyResult<bool> {
        Ok(vm.get_attr_opt(obj, name)?.is_some())
    }

    /// Assigns `value` to the attribute `name` of `obj`.
    #[py(intrinsic = SetAttr)]
    fn setattr(vm: &Vm, obj: Value, name: Name, value: Value) -> PyResult<()> {
        vm.set_attr(obj, name, value)
    }

    /// Deletes the attribute `name` of `obj`.
    #[py(intrinsic = DelAttr)]
    fn delattr(vm: &Vm, obj: Value, name: Name) -> PyResult<()> {
        vm.delete_attr(obj, name)
    }

    /// Returns the hash code of `obj`, an integer that is the same for equal objects.
    #[py(intrinsic = Hash)]
    fn hash(vm: &Vm, obj: Value) -> PyResult<i64> {
        vm.hash(obj)
    }

    /// Returns an integer that identifies `obj` among all live objects.
    fn id(vm: &Vm, obj: Value) -> PyResult<u64> {
        vm.audit("builtins.id", || [obj.get_identity().into_value()]).and(Ok(obj.get_identity()))
    }

    /// Tests whether `obj` can be called.
    #[py(intrinsic = Callable)]
    fn callable(obj: Value) -> bool {
        obj.is_callable()
    }

    /// Returns the debugging representation of `obj`, from its `__repr__` method.
    #[py(intrinsic = Repr)]
    fn repr(vm: &Vm, obj: Value) -> PyResult<Gc<Str>> {
        vm.repr(obj)
    }

    /// Returns `repr(obj)` with all non-ASCII characters escaped.
    fn ascii(vm: &Vm, obj: Value) -> PyResult<Gc<Str>> {
        vm.format_ascii_repr(obj)
    }

    /// Returns the one-character string for the code point `i`.
    #[py(intrinsic = Chr)]
    fn chr(vm: &Vm, i: Value) -> PyResult<Gc<Str>> {
        let code_point = u32::try_from(vm.to_clamped_size(i)?).ok().and_then(CodePoint::from_u32);
        code_point.map(Str::from_code_point).ok_or_else(|| vm.value_error("chr() arg not in range(0x110000)"))
    }

    /// Returns the code point of `character`, a string of length 1, or the value of a single byte.
    #[py(intrinsic = Ord)]
    fn ord(vm: &Vm, character: Value) -> PyResult<u32> {
        let inspect_bytes = |bytes: &[u8]| (bytes.len(), bytes.first().map(|&byte| u32::from(byte)));
        let inspect_str = |text: Gc<Str>| (text.len(), text.as_wtf8().code_points().next().map(CodePoint::to_u32));
        let length_and_code = (character.downcast::<Str>().map(inspect_str))
            .or_else(|| character.downcast::<Bytes>().map(|bytes| inspect_bytes(bytes.as_slice())))
            .or_else(|| character.downcast::<ByteArray>().map(|bytes| inspect_bytes(bytes.as_slice())));
        Err(vm.type_error(match length_and_code {
            Some((1, Some(code))) => return Ok(code),
            Some((length, _)) => format!("ord() expected a character, but string of length {length} found"),
            None => format!("ord() expected string of length 1, but {} found", character.type_name()),
        }))
    }
}
