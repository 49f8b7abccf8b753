//! Conversion of OS strings to Python strings: UTF-8, with each undecodable byte escaped as a surrogate.

use gantry_runtime::prelude::*;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

pub fn decode(text: impl AsRef<OsStr>) -> Gc<Str> {
    gantry_modules::os::path::decode(text.as_ref().as_bytes())
}

pub fn decode_to_list(texts: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Gc<List> {
    List::from_slice(&texts.into_iter().map(|text| decode(text).as_value()).collect::<ValueVec>())
}
