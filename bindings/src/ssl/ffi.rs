//! `openssl_sys`, and the declarations that it lacks.

use std::ffi::{CStr, c_char, c_int, c_long, c_ulong, c_void};

pub use openssl_sys::*;

pub const OPENSSL_INIT_NO_LOAD_CONFIG: u64 = 0x80;
pub const ERR_LIB_SSL: c_int = 20;
/// Marks a reason that all libraries share, such as "PEM lib".
pub const ERR_RFLAG_COMMON: c_int = 2 << 18;
pub const SSL_R_CERTIFICATE_VERIFY_FAILED: c_int = 134;
pub const SSL_R_UNEXPECTED_EOF_WHILE_READING: c_int = 294;
pub const SSL_CTRL_SET_GROUPS: c_int = 91;
pub const SSL_CTRL_GET_CHAIN_CERTS: c_int = 115;
pub const SSL3_VERSION: c_int = 0x300;
pub const SSL_OP_ENABLE_KTLS: u64 = 1 << 3;
pub const SSL3_RT_MAX_PLAIN_LENGTH: usize = 16384;
pub const X509_LU_CRL: c_int = 2;
pub const XN_FLAG_RFC2253: c_ulong = 0x0111_0317;

type MessageCallback = unsafe extern "C" fn(c_int, c_int, c_int, *const c_void, usize, *mut SSL, *mut c_void);

unsafe extern "C" {
    pub safe fn OBJ_nid2ln(nid: c_int) -> *const c_char;
    pub fn SSL_CIPHER_get_auth_nid(cipher: *const SSL_CIPHER) -> c_int;
    pub fn SSL_CIPHER_get_id(cipher: *const SSL_CIPHER) -> u32;
    pub fn SSL_CIPHER_get_kx_nid(cipher: *const SSL_CIPHER) -> c_int;
    pub fn SSL_CIPHER_is_aead(cipher: *const SSL_CIPHER) -> c_int;
    pub fn SSL_CTX_get_ciphers(context: *const SSL_CTX) -> *mut stack_st_SSL_CIPHER;
    pub fn SSL_CTX_use_cert_and_key(
        context: *mut SSL_CTX,
        certificate: *mut X509,
        key: *mut EVP_PKEY,
        chain: *mut stack_st_X509,
        replace: c_int,
    ) -> c_int;
    pub fn SSL_CTX_use_psk_identity_hint(context: *mut SSL_CTX, hint: *const c_char) -> c_int;
    pub fn SSL_SESSION_get_ticket_lifetime_hint(session: *const SSL_SESSION) -> c_ulong;
    pub fn SSL_SESSION_has_ticket(session: *const SSL_SESSION) -> c_int;
    pub fn SSL_check_private_key(ssl: *const SSL) -> c_int;
    pub fn SSL_get_ciphers(ssl: *const SSL) -> *mut stack_st_SSL_CIPHER;
    pub fn SSL_get_client_ciphers(ssl: *const SSL) -> *mut stack_st_SSL_CIPHER;
    pub fn SSL_set_default_passwd_cb(ssl: *mut SSL, callback: pem_password_cb);
    pub fn SSL_set_default_passwd_cb_userdata(ssl: *mut SSL, data: *mut c_void);
    pub fn SSL_set_msg_callback(ssl: *mut SSL, callback: Option<MessageCallback>);
    pub fn SSL_set_post_handshake_auth(ssl: *mut SSL, is_enabled: c_int);
    pub fn SSL_verify_client_post_handshake(ssl: *mut SSL) -> c_int;
    pub fn X509_NAME_ENTRY_set(entry: *const X509_NAME_ENTRY) -> c_int;
    pub fn X509_NAME_print_ex(output: *mut BIO, name: *const X509_NAME, indent: c_int, flags: c_ulong) -> c_int;
    pub fn X509_OBJECT_get_type(object: *const X509_OBJECT) -> c_int;
    pub fn X509_STORE_get1_objects(store: *mut X509_STORE) -> *mut stack_st_X509_OBJECT;
    pub fn X509_check_ca(certificate: *mut X509) -> c_int;
    pub fn X509_load_cert_crl_file(lookup: *mut X509_LOOKUP, path: *const c_char, file_type: c_int) -> c_int;
}

/// The value of the `SSL_CTRL_SESS_*` command for each session statistic.
pub const SESSION_STATISTICS: [(&str, c_int); 11] = [
    ("number", 20),
    ("connect", 21),
    ("connect_good", 22),
    ("connect_renegotiate", 23),
    ("accept", 24),
    ("accept_good", 25),
    ("accept_renegotiate", 26),
    ("hits", 27),
    ("misses", 29),
    ("timeouts", 30),
    ("cache_full", 31),
];

/// The result of a control command that OpenSSL does not implement for an object.
pub const UNSUPPORTED_COMMAND: c_long = 0;

/// Returns the text at `pointer`, or `None` if `pointer` is null or the text is not UTF-8.
///
/// # Safety
/// `pointer` must be null, or a null-terminated string that outlives `'a`.
pub unsafe fn borrow_text<'a>(pointer: *const c_char) -> Option<&'a str> {
    // SAFETY: the caller guarantees that a non-null `pointer` is a C string.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) })?.to_str().ok()
}
