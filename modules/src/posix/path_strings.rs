//! Path manipulation that needs no system call.

use crate::os::path::{self, fspath};
use gantry_runtime::prelude::*;

/// Returns the internal bytes of `path`, a `str` or a `bytes`, without encoding.
fn get_raw_bytes(path: Value) -> &'static [u8] {
    path.downcast::<Str>()
        .map_or_else(|| path.downcast::<Bytes>().map_or(&[][..], |bytes| bytes.as_slice()), |text| text.as_bytes())
}

/// Creates a value of the same type as `path`. `bytes` must consist of parts of `path` that were split at slashes.
fn create_same_type_path(path: Value, bytes: &[u8]) -> Value {
    if path.is::<Str>() { Wtf8::from_bytes(bytes).into_value() } else { Bytes::new(bytes).as_value() }
}

/// Splits `path` into its root and the remainder. Exactly two leading slashes form a distinct root.
fn split_root(path: &[u8]) -> (&[u8], &[u8]) {
    let slash_count = path.iter().take(3).take_while(|&&byte| byte == b'/').count();
    path.split_at(if slash_count == 3 { 1 } else { slash_count })
}

pub struct Functions;

#[py_functions]
impl Functions {
    /// Converts the path-like object `path` to `str` or `bytes`.
    #[py(signature = (path))]
    fn fspath(vm: &Vm, path: Value) -> PyResult {
        path::fspath(vm, path)
    }

    /// Returns `path` with redundant slashes, `.` components and `..` components removed.
    #[py(signature = (path))]
    fn _path_normpath(vm: &Vm, path: Value) -> PyResult {
        let path = fspath(vm, path)?;
        let ((root, rest), mut parts) = (split_root(get_raw_bytes(path)), Vec::<&[u8]>::new());
        for part in rest.split(|&byte| byte == b'/') {
            match part {
                b"" | b"." => {}
                b".." if parts.last().map_or(!root.is_empty(), |&last| last != b"..") => _ = parts.pop(),
                _ => parts.push(part),
            }
        }
        let normalized = [root, &parts.join(&b'/')].concat();
        Ok(create_same_type_path(path, if normalized.is_empty() { b"." } else { &normalized }))
    }

    /// Splits the path `p` into `(drive, root, tail)`. The drive is always empty.
    #[py(signature = (p))]
    fn _path_splitroot_ex(vm: &Vm, p: Value) -> PyResult<(Value, Value, Value)> {
        let path = fspath(vm, p)?;
        let (root, rest) = split_root(get_raw_bytes(path));
        Ok((create_same_type_path(path, b""), create_same_type_path(path, root), create_same_type_path(path, rest)))
    }
}
