//! Python descriptions of cipher suites.

use super::ffi;
use foreign_types::ForeignTypeRef;
use gantry_runtime::prelude::*;
use openssl::ssl::{SslCipher, SslCipherRef};
use openssl::stack::StackRef;
use std::ffi::c_int;

/// Borrows `ciphers`, or returns `None` if it is null.
///
/// # Safety
/// The owner of `ciphers` must not modify or free it during `'a`.
pub unsafe fn borrow_ciphers<'a>(ciphers: *mut ffi::stack_st_SSL_CIPHER) -> Option<&'a StackRef<SslCipher>> {
    // SAFETY: the caller guarantees the lifetime.
    (!ciphers.is_null()).then(|| unsafe { StackRef::from_ptr(ciphers) })
}

/// Returns the name, the protocol version and the number of secret bits of `cipher`.
pub fn summarize_cipher(cipher: &SslCipherRef) -> Value {
    (cipher.name(), cipher.version(), cipher.bits().secret).into_value()
}

fn get_algorithm_name(nid: c_int) -> Value {
    // SAFETY: OpenSSL returns null or a static string.
    (nid != ffi::NID_undef).then(|| unsafe { ffi::borrow_text(ffi::OBJ_nid2ln(nid)) }).flatten().into_value()
}

/// Returns an item of `SSLContext.get_ciphers()`.
pub fn describe_cipher(cipher: &SslCipherRef) -> Gc<Dict> {
    let (pointer, description) = (cipher.as_ptr(), Dict::new());
    // SAFETY: the functions only read `cipher`.
    let (id, is_aead, nids) = unsafe {
        let nids = [
            (name!("symmetric"), ffi::SSL_CIPHER_get_cipher_nid(pointer)),
            (name!("digest"), ffi::SSL_CIPHER_get_digest_nid(pointer)),
            (name!("kea"), ffi::SSL_CIPHER_get_kx_nid(pointer)),
            (name!("auth"), ffi::SSL_CIPHER_get_auth_nid(pointer)),
        ];
        (ffi::SSL_CIPHER_get_id(pointer), ffi::SSL_CIPHER_is_aead(pointer) != 0, nids)
    };
    description.set_name(name!("id"), id.into_value());
    description.set_name(name!("name"), cipher.name().into_value());
    description.set_name(name!("protocol"), cipher.version().into_value());
    description.set_name(name!("description"), cipher.description().trim_end_matches('\n').into_value());
    description.set_name(name!("strength_bits"), cipher.bits().secret.into_value());
    description.set_name(name!("alg_bits"), cipher.bits().algorithm.into_value());
    description.set_name(name!("aead"), is_aead.into_value());
    nids.into_iter().for_each(|(key, nid)| description.set_name(key, get_algorithm_name(nid)));
    description
}
