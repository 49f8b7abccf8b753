//! Returns one code object for all the loads of the same code, so that their functions can share a code block.
//!
//! The first load is not cached. It keeps an ordinary code block, which is slightly faster, and which must not outlive
//! the load because it references the globals.

use gantry_interp::Code;
use gantry_runtime::prelude::*;

const MAX_ENTRY_COUNT: usize = 256;
const MAX_KEY_SIZE: usize = 256 << 10;

/// Maps each key to its code object, or to None after the first load. The least recently used entry is the first.
static CACHE: Root<Gc<Dict>> = Root::new();

/// Appends the attributes of `code` and its nested code that a code unit does not determine.
fn append_attributes(key: &mut Vec<u8>, code: Gc<Code>) {
    let tables = ["co_code", "co_linetable", "co_exceptiontable"].map(|name| code.get_original::<Bytes>(name));
    let tables = tables.map(|table| table.map_or(&[][..], |table| table.as_slice()));
    for part in tables.into_iter().chain([code.filename.as_bytes()]) {
        key.extend(part.len().to_le_bytes());
        key.extend(part);
    }
    key.extend(code.get_original_value("co_stacksize").and_then(Int::to_i64).unwrap_or(-1).to_le_bytes());
    code.get_visible_constants().iter().filter_map(Value::downcast).for_each(|nested| append_attributes(key, nested));
}

pub fn deduplicate_code(vm: &Vm, code: Gc<Code>) -> PyResult<Gc<Code>> {
    if code.has_placeholder_constants.get() || !code.can_share_code_block() {
        return Ok(code);
    }
    let mut key = code.unit().to_bytes();
    append_attributes(&mut key, code);
    if key.len() > MAX_KEY_SIZE {
        return Ok(code);
    }
    let (cache, key) = (CACHE.get_or_init(|| Dict::new().hide_from_python()), Bytes::new(&key).as_value());
    let cached_code = cache.remove(vm, key)?.map(|entry| entry.downcast().unwrap_or(code));
    cached_code.inspect(|code| code.is_reloaded.set(true));
    if let Some((oldest_key, _)) = cache.iter().next().filter(|_| cache.len() >= MAX_ENTRY_COUNT) {
        cache.remove(vm, oldest_key)?;
    }
    cache.set(vm, key, cached_code.into_value())?;
    Ok(cached_code.unwrap_or(code))
}
