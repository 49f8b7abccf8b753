//! `ZstdDict`.

use super::ZstdError;
use gantry_modules::os::{NativeSize, NativeState, convert_argument};
use gantry_runtime::prelude::*;
use std::collections::BTreeMap;
use std::sync::Arc;
use zstd_safe::{CDict, DDict};

const MIN_CONTENT_SIZE: usize = 8;

/// How a dictionary is loaded. The discriminant is the second item of the tuples that `as_prefix` and the like return.
#[derive(Clone, Copy)]
pub enum Usage {
    Digested,
    Undigested,
    Prefix,
}

/// The dictionary's digested forms, which are created on first use.
struct Digests {
    content_size: usize,
    by_level: BTreeMap<i32, CDict<'static>>,
    for_decompression: Option<Arc<DDict<'static>>>,
}

impl NativeSize for Digests {
    fn get_native_size(&self) -> usize {
        let compression_size: usize = self.by_level.values().map(CDict::sizeof).sum();
        self.content_size + compression_size + self.for_decompression.as_ref().map_or(0, |digest| digest.sizeof())
    }
}

/// A Zstandard dictionary, which several compressors and decompressors can share.
#[py_class(module = "compression.zstd")]
pub struct ZstdDict {
    header: Header,
    /// Outside the heap, since a stream's worker threads may read it until the stream is dropped.
    #[untraced]
    pub content: Arc<[u8]>,
    digests: NativeState<Digests>,
}

fn raise_digest_error(vm: &Vm, type_name: &str) -> Raised {
    vm.error::<ZstdError>(format!("Failed to create a {type_name} instance from Zstandard dictionary content."))
}

fn get_dictionary_id(content: &[u8]) -> u32 {
    zstd_safe::get_dict_id_from_dict(content).map_or(0, u32::from)
}

impl ZstdDict {
    /// Parses a `zstd_dict` argument: a dictionary, or a tuple of one and its usage.
    pub fn parse_argument(vm: &Vm, argument: Value, default_usage: Usage) -> PyResult<(Gc<ZstdDict>, Usage)> {
        let parsed = match argument.downcast_exact::<Tuple>().map(|tuple| tuple.as_slice()) {
            Some(&[dictionary, usage]) if dictionary.is::<ZstdDict>() && Int::is_int(usage) => {
                let index = convert_argument::<i32>(vm, usage)? as usize;
                dictionary.downcast().zip([Usage::Digested, Usage::Undigested, Usage::Prefix].get(index).copied())
            }
            _ => argument.downcast().zip(Some(default_usage)),
        };
        parsed.ok_or_else(|| vm.type_error("zstd_dict argument should be a ZstdDict object."))
    }

    pub fn get_compression_digest(&self, vm: &Vm, level: i32) -> PyResult<CDict<'static>> {
        let (mut digests, content) = (self.digests.lock(), &*self.content);
        let digest =
            digests.by_level.get(&level).cloned().or_else(|| vm.without_gil(|| CDict::try_create(content, level)));
        let digest = digest.ok_or_else(|| raise_digest_error(vm, "ZSTD_CDict"))?;
        Ok(digests.by_level.entry(level).or_insert(digest).clone())
    }

    pub fn get_decompression_digest(&self, vm: &Vm) -> PyResult<Arc<DDict<'static>>> {
        let (mut digests, content) = (self.digests.lock(), &*self.content);
        if digests.for_decompression.is_none() {
            digests.for_decompression = vm.without_gil(|| DDict::try_create(content)).map(Arc::new);
        }
        digests.for_decompression.clone().ok_or_else(|| raise_digest_error(vm, "ZSTD_DDict"))
    }
}

#[py_methods]
impl ZstdDict {
    #[py(signature = (dict_content, /, *, is_raw = false))]
    fn __new__(_class: Gc<Class>, vm: &Vm, content: Buffer, is_raw: bool) -> PyResult<Gc<Self>> {
        if content.len() < MIN_CONTENT_SIZE {
            return Err(vm.value_error("Zstandard dictionary content too short (must have at least eight bytes)"));
        } else if !is_raw && get_dictionary_id(&content) == 0 {
            return Err(vm.value_error("invalid Zstandard dictionary"));
        } else if !gantry_runtime::gc::has_native_headroom(content.len()) {
            return Err(vm.memory_error());
        }
        let digests = Digests { content_size: content.len(), by_level: BTreeMap::new(), for_decompression: None };
        Ok(ZstdDict { header: Header::new(), content: content.as_slice().into(), digests: NativeState::new(digests) }
            .alloc())
    }

    /// The dictionary's id, or 0 if it is raw content.
    #[py(member)]
    fn dict_id(&self) -> u32 {
        get_dictionary_id(&self.content)
    }

    /// The dictionary's bytes.
    #[py(getter)]
    fn dict_content(&self, vm: &Vm) -> PyResult<Gc<Bytes>> {
        Bytes::try_new(vm, &self.content)
    }

    /// A `zstd_dict` argument that reuses a cached digest, which can override some compression parameters.
    #[py(getter)]
    fn as_digested_dict(&self) -> (Value, i32) {
        (self.as_value(), Usage::Digested as i32)
    }

    /// A `zstd_dict` argument that is digested for each stream.
    #[py(getter)]
    fn as_undigested_dict(&self) -> (Value, i32) {
        (self.as_value(), Usage::Undigested as i32)
    }

    /// A `zstd_dict` argument whose content precedes the first frame only.
    #[py(getter)]
    fn as_prefix(&self) -> (Value, i32) {
        (self.as_value(), Usage::Prefix as i32)
    }

    fn __len__(&self) -> usize {
        self.content.len()
    }

    fn __repr__(&self) -> String {
        format!("<ZstdDict dict_id={} dict_size={}>", self.dict_id(), self.content.len())
    }
}
