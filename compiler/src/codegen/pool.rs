//! The deduplicated constant and name pools of a code unit.

use super::CodeGenerator;
use crate::{ConstIndex, Constant, NameIndex};
use ruff_python_ast::name::Name;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(super) struct Pools {
    /// Keyed by the output of `write_key`, since `==` would merge 0.0 with -0.0.
    constants: FxHashMap<Box<[u8]>, ConstIndex>,
    names: FxHashMap<Name, NameIndex>,
    key_buffer: Vec<u8>,
}

impl CodeGenerator<'_> {
    pub fn intern_constant(&mut self, constant: Constant) -> ConstIndex {
        let Pools { constants, key_buffer: key, .. } = &mut self.pools;
        key.clear();
        write_key(&constant, key);
        if let Some(&index) = constants.get(key.as_slice()) {
            return index;
        }
        let index = self.unit.constants.len() as ConstIndex;
        constants.insert(key.as_slice().into(), index);
        self.unit.constants.push(constant);
        index
    }

    /// Applies private name mangling to `name`, and returns the index of the result in the name pool.
    pub fn intern_mangled_name(&mut self, name: &Name) -> NameIndex {
        self.intern_name(self.get_current_scope().mangle_name(name))
    }

    /// Returns the index of `name` in the name pool, without mangling it.
    pub fn intern_name(&mut self, name: Name) -> NameIndex {
        let names = &mut self.unit.names;
        *self.pools.names.entry(name).or_insert_with_key(|name| {
            names.push(name.as_str().to_owned());
            names.len() as NameIndex - 1
        })
    }
}

fn write_key(constant: &Constant, key: &mut Vec<u8>) {
    let mut write_header = |tag: u8, word: u64| {
        key.push(tag);
        key.extend(word.to_le_bytes());
    };
    match constant {
        Constant::None => write_header(b'N', 0),
        Constant::Ellipsis => write_header(b'.', 0),
        Constant::Bool(value) => write_header(b'?', u64::from(*value)),
        Constant::Int(value) => write_header(b'i', *value as u64),
        Constant::Float(value) => write_header(b'f', value.to_bits()),
        Constant::Code(unit) => write_header(b'c', std::sync::Arc::as_ptr(unit).addr() as u64),
        Constant::Complex { real, imag } => {
            write_header(b'j', real.to_bits());
            write_header(b'j', imag.to_bits());
        }
        Constant::BigInt { digits, radix } => {
            write_header(*radix as u8, digits.len() as u64);
            key.extend(digits.bytes());
        }
        Constant::Str(bytes) | Constant::Bytes(bytes) => {
            write_header(if matches!(constant, Constant::Str(_)) { b's' } else { b'b' }, bytes.len() as u64);
            key.extend_from_slice(bytes);
        }
        Constant::Tuple(items) | Constant::FrozenSet(items) => {
            write_header(if matches!(constant, Constant::Tuple(_)) { b'(' } else { b'{' }, items.len() as u64);
            items.iter().for_each(|item| write_key(item, key));
        }
        Constant::Slice(parts) => {
            write_header(b':', 0);
            parts.iter().for_each(|part| write_key(part, key));
        }
    }
}
