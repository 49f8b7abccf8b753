//! The module's constants.

use super::error::{SSL_ERROR_EOF, SSL_ERROR_INVALID_ERROR_CODE};
use super::ffi;
use gantry_runtime::prelude::*;
use std::ffi::c_int;

/// Forward-secret AES and ChaCha20 suites, without SHA-1 and with at least 112 bits of security.
pub const DEFAULT_CIPHERS: &str =
    "@SECLEVEL=2:ECDH+AESGCM:ECDH+CHACHA20:ECDH+AES:DHE+AES:!aNULL:!eNULL:!aDSS:!SHA1:!AESCCM";

/// The workarounds for peers' bugs, except the one that disables the defense against the BEAST attack.
pub const OP_ALL: u64 = ffi::SSL_OP_ALL & !ffi::SSL_OP_DONT_INSERT_EMPTY_FRAGMENTS;

pub const CERT_NONE: c_int = 0;
pub const CERT_OPTIONAL: c_int = 1;
pub const CERT_REQUIRED: c_int = 2;

pub const PROTOCOL_TLS: c_int = 2;
pub const PROTOCOL_TLS_CLIENT: c_int = 16;
pub const PROTOCOL_TLS_SERVER: c_int = 17;

/// The name and value of each protocol that allows only one TLS version, and that version.
pub const SINGLE_VERSION_PROTOCOLS: [(&str, c_int, c_int); 3] = [
    ("PROTOCOL_TLSv1", 3, ffi::TLS1_VERSION),
    ("PROTOCOL_TLSv1_1", 4, ffi::TLS1_1_VERSION),
    ("PROTOCOL_TLSv1_2", 5, ffi::TLS1_2_VERSION),
];

pub const PROTO_MINIMUM_SUPPORTED: c_int = -2;
pub const PROTO_MAXIMUM_SUPPORTED: c_int = -1;

pub const VERSIONS: [(&str, c_int); 5] = [
    ("SSLv3", ffi::SSL3_VERSION),
    ("TLSv1", ffi::TLS1_VERSION),
    ("TLSv1_1", ffi::TLS1_1_VERSION),
    ("TLSv1_2", ffi::TLS1_2_VERSION),
    ("TLSv1_3", ffi::TLS1_3_VERSION),
];

pub const ENCODING_PEM: c_int = 1;
pub const ENCODING_DER: c_int = 2;

/// Adds each of `$name`, which are constants of `ffi`, with `$prefix` in place of `$c_prefix`.
macro_rules! add_renamed_constants {
    ($module:expr, $c_prefix:literal => $prefix:literal; $($name:ident),* $(,)?) => {
        for (name, value) in [$((stringify!($name), ffi::$name)),*] {
            $module.add(name.replacen($c_prefix, $prefix, 1).as_str(), value);
        }
    };
}

/// Adds constants of this file under their own names, or as `NAME = value`.
macro_rules! add_named_constants {
    ($module:expr; $($name:ident $(= $value:expr)?),* $(,)?) => {
        $($module.add(stringify!($name), add_named_constants!(@value $name $($value)?));)*
    };
    (@value $name:ident) => { $name };
    (@value $name:ident $value:expr) => { $value };
}

pub fn add_constants(module: Gc<Module>) {
    add_renamed_constants!(module, "SSL_" => "SSL_";
        SSL_ERROR_ZERO_RETURN, SSL_ERROR_WANT_READ, SSL_ERROR_WANT_WRITE, SSL_ERROR_WANT_X509_LOOKUP, SSL_ERROR_SYSCALL,
        SSL_ERROR_SSL, SSL_ERROR_WANT_CONNECT,
    );
    add_renamed_constants!(module, "SSL_AD_" => "ALERT_DESCRIPTION_";
        SSL_AD_CLOSE_NOTIFY, SSL_AD_UNEXPECTED_MESSAGE, SSL_AD_BAD_RECORD_MAC, SSL_AD_RECORD_OVERFLOW,
        SSL_AD_DECOMPRESSION_FAILURE, SSL_AD_HANDSHAKE_FAILURE, SSL_AD_BAD_CERTIFICATE, SSL_AD_UNSUPPORTED_CERTIFICATE,
        SSL_AD_CERTIFICATE_REVOKED, SSL_AD_CERTIFICATE_EXPIRED, SSL_AD_CERTIFICATE_UNKNOWN, SSL_AD_ILLEGAL_PARAMETER,
        SSL_AD_UNKNOWN_CA, SSL_AD_ACCESS_DENIED, SSL_AD_DECODE_ERROR, SSL_AD_DECRYPT_ERROR, SSL_AD_PROTOCOL_VERSION,
        SSL_AD_INSUFFICIENT_SECURITY, SSL_AD_INTERNAL_ERROR, SSL_AD_USER_CANCELLED, SSL_AD_NO_RENEGOTIATION,
        SSL_AD_UNSUPPORTED_EXTENSION, SSL_AD_CERTIFICATE_UNOBTAINABLE, SSL_AD_UNRECOGNIZED_NAME,
        SSL_AD_BAD_CERTIFICATE_STATUS_RESPONSE, SSL_AD_BAD_CERTIFICATE_HASH_VALUE, SSL_AD_UNKNOWN_PSK_IDENTITY,
    );
    add_renamed_constants!(module, "SSL_" => "";
        SSL_OP_NO_SSLv2, SSL_OP_NO_SSLv3, SSL_OP_NO_TLSv1, SSL_OP_NO_TLSv1_1, SSL_OP_NO_TLSv1_2, SSL_OP_NO_TLSv1_3,
        SSL_OP_CIPHER_SERVER_PREFERENCE, SSL_OP_SINGLE_DH_USE, SSL_OP_NO_TICKET, SSL_OP_LEGACY_SERVER_CONNECT,
        SSL_OP_SINGLE_ECDH_USE, SSL_OP_NO_COMPRESSION, SSL_OP_ENABLE_MIDDLEBOX_COMPAT, SSL_OP_NO_RENEGOTIATION,
        SSL_OP_IGNORE_UNEXPECTED_EOF, SSL_OP_ENABLE_KTLS,
    );
    add_renamed_constants!(module, "X509_CHECK_FLAG_" => "HOSTFLAG_";
        X509_CHECK_FLAG_ALWAYS_CHECK_SUBJECT, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT, X509_CHECK_FLAG_NO_WILDCARDS,
        X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS, X509_CHECK_FLAG_MULTI_LABEL_WILDCARDS,
        X509_CHECK_FLAG_SINGLE_LABEL_SUBDOMAINS,
    );
    add_named_constants!(module;
        SSL_ERROR_EOF, SSL_ERROR_INVALID_ERROR_CODE, CERT_NONE, CERT_OPTIONAL, CERT_REQUIRED, OP_ALL,
        PROTOCOL_SSLv23 = PROTOCOL_TLS, PROTOCOL_TLS, PROTOCOL_TLS_CLIENT, PROTOCOL_TLS_SERVER,
        PROTO_MINIMUM_SUPPORTED, PROTO_MAXIMUM_SUPPORTED, ENCODING_PEM, ENCODING_DER,
        _DEFAULT_CIPHERS = DEFAULT_CIPHERS,
        VERIFY_DEFAULT = 0,
        VERIFY_CRL_CHECK_LEAF = ffi::X509_V_FLAG_CRL_CHECK,
        VERIFY_CRL_CHECK_CHAIN = ffi::X509_V_FLAG_CRL_CHECK | ffi::X509_V_FLAG_CRL_CHECK_ALL,
        VERIFY_X509_STRICT = ffi::X509_V_FLAG_X509_STRICT,
        VERIFY_ALLOW_PROXY_CERTS = ffi::X509_V_FLAG_ALLOW_PROXY_CERTS,
        VERIFY_X509_TRUSTED_FIRST = ffi::X509_V_FLAG_TRUSTED_FIRST,
        VERIFY_X509_PARTIAL_CHAIN = ffi::X509_V_FLAG_PARTIAL_CHAIN,
        HAS_SNI = true, HAS_TLS_UNIQUE = true, HAS_ECDH = true, HAS_NPN = false, HAS_ALPN = true, HAS_PSK = true,
        HAS_PHA = true, HAS_SSLv2 = false,
    );
    SINGLE_VERSION_PROTOCOLS.iter().for_each(|&(name, protocol, _)| module.add(name, protocol));
    for (name, version) in VERSIONS {
        module.add(format!("PROTO_{name}").as_str(), version);
        module.add(format!("HAS_{name}").as_str(), version > ffi::SSL3_VERSION);
    }
    let number = openssl::version::number();
    let version_info = (number >> 28, number >> 20 & 0xff, number >> 12 & 0xff, number >> 4 & 0xff, number & 0xf);
    add_named_constants!(module;
        OPENSSL_VERSION = openssl::version::version(), OPENSSL_VERSION_NUMBER = number,
        OPENSSL_VERSION_INFO = version_info, _OPENSSL_API_VERSION = version_info,
    );
}
