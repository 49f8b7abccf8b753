//! `CField`, the descriptor of a field of a structure or a union.

use super::ctype::{CType, Kind};
use super::data::CData;
use super::format::Format;
use super::member::{Member, load_string, store_string};
use super::memory::{WIDE_CHAR_SIZE, encode_wide_string};
use gantry_runtime::prelude::*;

#[derive(Clone, Copy)]
enum Access {
    Member,
    /// An array of `char` or `wchar_t`, which is read and written as a string.
    String {
        char_size: usize,
    },
    Bits {
        format: Format,
        bit_offset: u32,
        bit_count: u32,
    },
}

/// Describes a field of a structure or a union.
#[py_class(name = "CField", module = "ctypes")]
pub struct CField {
    header: Header,
    pub name: Name,
    pub class: Gc<Class>,
    pub offset: usize,
    /// Identifies the field among its container's referents.
    pub index: Cell<u32>,
    size: usize,
    #[untraced]
    access: Access,
    pub is_anonymous: Cell<bool>,
    /// For a field that an anonymous member exposes: that member, and the field within it.
    path: Option<(Gc<CField>, Gc<CField>)>,
}

impl CField {
    /// Returns the descriptor through which the container of this anonymous member exposes `inner`.
    pub fn expose_inner_field(&self, inner: Gc<CField>) -> Gc<CField> {
        let field = CField {
            header: Header::new(),
            offset: self.offset.saturating_add(inner.offset),
            index: inner.index.clone(),
            is_anonymous: Cell::new(false),
            path: Some((self.as_gc(), inner)),
            ..*inner
        };
        field.alloc()
    }

    #[inline]
    fn get_member(&self, vm: &Vm, instance: Value) -> PyResult<Member> {
        if let Some((outer, inner)) = self.path {
            return CField::get_inner_member(vm, outer, inner, instance);
        }
        let container = instance.downcast::<CData>().ok_or_else(|| vm.type_error("not a ctype instance"))?;
        let ctype = CType::get(vm, self.class)?;
        let address = container.get_member_address(vm, self.offset, ctype.size)?;
        Ok(Member { container, index: self.index.get(), class: self.class, ctype, address })
    }

    fn get_inner_member(vm: &Vm, outer: Gc<CField>, inner: Gc<CField>, instance: Value) -> PyResult<Member> {
        vm.check_stack()?;
        inner.get_member(vm, outer.get_member(vm, instance)?.create_instance(vm)?.as_value())
    }

    fn store_string(&self, vm: &Vm, member: Member, char_size: usize, value: Value) -> PyResult<()> {
        let (chars, description) = if char_size == 1 {
            let bytes = value.downcast::<Bytes>();
            let bytes = bytes.ok_or_else(|| vm.type_error(format!("expected bytes, {} found", value.type_name())))?;
            (bytes.as_slice().split(|&byte| byte == 0).next().unwrap_or_default(), "bytes")
        } else {
            let text = value.downcast::<Str>().ok_or_else(|| {
                vm.type_error(format!("unicode string expected instead of {} instance", value.type_name()))
            })?;
            (&encode_wide_string(vm, text)?.as_slice()[..text.len() * char_size], "string")
        };
        if chars.len() > self.size {
            let (length, max_length) = (chars.len() / char_size, self.size / char_size);
            return Err(vm.value_error(format!("{description} too long ({length}, maximum length {max_length})")));
        }
        store_string(member.address, self.size, char_size, chars);
        Ok(())
    }
}

fn parse_bit_field(vm: &Vm, name: Name, class: Gc<Class>, bit_count: isize, bit_offset: isize) -> PyResult<Access> {
    let format = CType::get(vm, class)?.get_format().filter(|format| format.allows_bit_field());
    let format = format.ok_or_else(|| vm.type_error(format!("bit fields not allowed for type {}", class.name())))?;
    let type_width = format.size() as isize * 8;
    let message = if !(1..=255).contains(&bit_count) {
        format!("bit size of field '{name}' out of range, got {bit_count}")
    } else if !(0..=255).contains(&bit_offset) {
        format!("bit offset of field '{name}' out of range, got {bit_offset}")
    } else if bit_offset + bit_count > type_width {
        format!("bit field '{name}' overflows its type ({bit_offset} + {bit_count} > {type_width})")
    } else {
        return Ok(Access::Bits { format, bit_offset: bit_offset as u32, bit_count: bit_count as u32 });
    };
    Err(vm.value_error(message))
}

#[py_methods]
impl CField {
    #[py(signature = (*, name, r#type, byte_size, byte_offset, index, _internal_use, bit_size, bit_offset))]
    fn __new__(
        _class: Gc<Class>,
        vm: &Vm,
        name: Gc<Str>,
        field_class: Value,
        byte_size: isize,
        byte_offset: isize,
        index: isize,
        is_internal_use: bool,
        bit_size: OrNone<isize>,
        bit_offset: OrNone<isize>,
    ) -> PyResult<Gc<CField>> {
        if !is_internal_use {
            return Err(vm.type_error("cannot create type object"));
        }
        let name = Name::intern(name);
        let (class, ctype) = CType::find_with_class(field_class)
            .ok_or_else(|| vm.type_error(format!("type of field '{name}' must be a C type")))?;
        if usize::try_from(byte_size) != Ok(ctype.size) {
            let message =
                format!("byte size of field '{name}' ({byte_size}) does not match type size ({})", ctype.size);
            return Err(vm.value_error(message));
        }
        let offset = usize::try_from(byte_offset)
            .map_err(|_| vm.value_error(format!("byte offset of field '{name}' must not be negative")))?;
        let access = match (bit_size.0, ctype.kind, ctype.get_item_code()) {
            (Some(bit_count), ..) => parse_bit_field(vm, name, class, bit_count, bit_offset.0.unwrap_or(0))?,
            _ if bit_offset.0.is_some() => {
                return Err(vm.value_error(format!("field '{name}': bit_offset must be specified if bit_size is")));
            }
            (_, Kind::Array { .. }, Some(b'c')) => Access::String { char_size: 1 },
            (_, Kind::Array { .. }, Some(b'u')) => Access::String { char_size: WIDE_CHAR_SIZE },
            _ => Access::Member,
        };
        let (index, is_anonymous) = (Cell::new(index as u32), Cell::new(false));
        let size = ctype.size;
        Ok(CField { header: Header::new(), name, class, offset, index, size, access, is_anonymous, path: None }.alloc())
    }

    fn __get__(&self, vm: &Vm, instance: Value, _owner: OrNone<Value>) -> PyResult {
        if instance.is_none() {
            return Ok(self.as_value());
        }
        let member = self.get_member(vm, instance)?;
        match self.access {
            Access::Member => member.load(vm),
            Access::String { char_size } => load_string(vm, member.address, self.size, char_size),
            Access::Bits { format, bit_offset, bit_count } => {
                format.load_bits(vm, member.address, bit_offset, bit_count)
            }
        }
    }

    fn __set__(&self, vm: &Vm, instance: Value, value: Value) -> PyResult<()> {
        let member = self.get_member(vm, instance)?;
        match self.access {
            Access::Member => member.store(vm, value),
            Access::String { char_size } => self.store_string(vm, member, char_size, value),
            Access::Bits { format, bit_offset, bit_count } => {
                let value = match value.downcast::<CData>().filter(|_| value.has_class(self.class)) {
                    Some(data) => format.load(vm, data.get_member_address(vm, 0, format.size())?)?,
                    None => value,
                };
                format.store_bits(vm, member.address, bit_offset, bit_count, value)
            }
        }
    }

    fn __delete__(&self, vm: &Vm, _instance: Value) -> PyResult<()> {
        Err(vm.type_error("can't delete attribute"))
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        let extent = match self.access {
            Access::Bits { bit_offset, bit_count, .. } => format!("bit_size={bit_count}, bit_offset={bit_offset}"),
            _ => format!("size={}", self.size),
        };
        let (name, class_name) = (vm.repr(self.name.as_value())?, self.class.name());
        Ok(format!("<ctypes.CField {name} type={class_name}, ofs={}, {extent}>", self.offset))
    }

    /// The name of the field.
    #[py(member, name = "name")]
    fn get_name(&self) -> Name {
        self.name
    }

    /// The C type of the field.
    #[py(member, name = "type")]
    fn get_type(&self) -> Gc<Class> {
        self.class
    }

    /// The same as `byte_offset`.
    #[py(member, name = "offset")]
    fn get_offset(&self) -> usize {
        self.offset
    }

    /// The offset in bytes of the field, or of the storage unit of a bit field.
    #[py(member)]
    fn byte_offset(&self) -> usize {
        self.offset
    }

    /// The size in bytes of the field, or of the storage unit of a bit field.
    #[py(member)]
    fn byte_size(&self) -> usize {
        self.size
    }

    /// The offset of a bit field within its storage unit. Zero for other fields.
    #[py(member)]
    fn bit_offset(&self) -> u32 {
        if let Access::Bits { bit_offset, .. } = self.access { bit_offset } else { 0 }
    }

    /// The size of the field in bits.
    #[py(getter)]
    fn bit_size(&self) -> Value {
        match self.access {
            Access::Bits { bit_count, .. } => bit_count.into_value(),
            _ => Int::from_i128(self.size as i128 * 8),
        }
    }

    /// The same as `byte_size`, except for a bit field, where it is `bit_size << 16 | bit_offset`.
    #[py(getter, name = "size")]
    fn get_legacy_size(&self) -> usize {
        match self.access {
            Access::Bits { bit_offset, bit_count, .. } => (bit_count << 16 | bit_offset) as usize,
            _ => self.size,
        }
    }

    /// Whether the field is a bit field.
    #[py(getter)]
    fn is_bitfield(&self) -> bool {
        matches!(self.access, Access::Bits { .. })
    }

    /// Whether `_anonymous_` lists the field.
    #[py(getter, name = "is_anonymous")]
    fn get_is_anonymous(&self) -> bool {
        self.is_anonymous.get()
    }
}
