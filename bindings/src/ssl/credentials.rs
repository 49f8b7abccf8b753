//! Loads a context's own certificate chain, private key and Diffie-Hellman parameters.

use super::certificate::CERTIFICATE_SIZE;
use super::context::Context;
use super::error::{ErrorQueue, OrRaise};
use super::ffi;
use foreign_types::ForeignType;
use gantry_modules::os::path::EncodedPath;
use gantry_modules::os::{self, Errno};
use gantry_runtime::prelude::*;
use openssl::dh::Dh;
use openssl::ssl::Ssl;
use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;

/// Converts `path`, the argument for the parameter `name`. Also ensures that OpenSSL can open the file, and that
/// buffered writes to it are flushed.
pub fn prepare_path(vm: &Vm, name: &str, path: Value) -> PyResult<CString> {
    let path = vm.catch_exception::<exc::TypeError, _>(EncodedPath::new(vm, path))?;
    let path = path.ok_or_else(|| vm.type_error(format!("{name} should be a valid filesystem path")))?;
    gantry_modules::io::flush_files();
    os::ensure_free_descriptor(vm);
    Ok(path.0)
}

/// Copies `password`. Raises TypeError with `message` unless it is a str, bytes or bytearray.
fn convert_password(vm: &Vm, password: Value, message: &str) -> PyResult<Vec<u8>> {
    match password.downcast::<Str>() {
        Some(text) => Ok(text.to_utf8(vm)?.into()),
        None if password.is::<Bytes>() || password.is::<ByteArray>() => Ok(Buffer::new(vm, password)?.to_vec()),
        None => Err(vm.type_error(message)),
    }
}

#[derive(Default)]
struct PasswordRequest {
    password: Option<Vec<u8>>,
    /// The size of OpenSSL's password buffer, once it has requested the password.
    max_length: Option<usize>,
}

unsafe extern "C" fn supply_password(buffer: *mut c_char, size: c_int, _: c_int, request: *mut c_void) -> c_int {
    // SAFETY: `load_files` passes its request as the user data.
    let request = unsafe { &mut *request.cast::<PasswordRequest>() };
    request.max_length = Some(size as usize);
    let Some(password) = request.password.as_ref().filter(|password| password.len() <= size as usize) else {
        return -1;
    };
    // SAFETY: `buffer` has `size` bytes, which is at least the password's length.
    unsafe { buffer.copy_from_nonoverlapping(password.as_ptr().cast(), password.len()) };
    password.len() as c_int
}

/// Loads a certificate chain and its key into `ssl`. Without a `request`, OpenSSL prompts for a password if needed.
fn load_files(
    ssl: &mut Ssl,
    chain_path: &CStr,
    key_path: &CStr,
    request: Option<&mut PasswordRequest>,
) -> Result<(), ErrorQueue> {
    let ssl = ssl.as_ptr();
    // SAFETY: the paths are C strings, and only these calls invoke the callback, while `request` is borrowed.
    unsafe {
        if let Some(request) = request {
            ffi::SSL_set_default_passwd_cb(ssl, Some(supply_password));
            ffi::SSL_set_default_passwd_cb_userdata(ssl, std::ptr::from_mut(request).cast());
        }
        ErrorQueue::check_status(ffi::SSL_use_certificate_chain_file(ssl, chain_path.as_ptr()))?;
        ErrorQueue::check_status(ffi::SSL_use_PrivateKey_file(ssl, key_path.as_ptr(), ffi::SSL_FILETYPE_PEM))?;
        ErrorQueue::check_status(ffi::SSL_check_private_key(ssl))
    }
}

/// Like `load_files`, with the `password` argument of `load_cert_chain`. A callable is called only for an encrypted
/// key, between two attempts, so that OpenSSL runs no Python code.
fn load_files_with_password(vm: &Vm, ssl: &mut Ssl, paths: [&CStr; 2], password: Value) -> PyResult<()> {
    let mut request = PasswordRequest::default();
    if !password.is_callable() {
        request.password = Some(convert_password(vm, password, "password should be a string or callable")?);
    }
    loop {
        let Err(errors) = vm.without_gil(|| load_files(ssl, paths[0], paths[1], Some(&mut request))) else {
            return Ok(());
        };
        match (&request.password, request.max_length) {
            (None, Some(_)) => {
                let message = "password callback must return a string";
                request.password = Some(convert_password(vm, vm.call(password, &[])?, message)?);
            }
            (Some(password), Some(max_length)) if password.len() > max_length => {
                return Err(vm.value_error(format!("password cannot be longer than {max_length} bytes")));
            }
            _ => return Err(errors.raise(vm)),
        }
    }
}

#[py_methods(CREDENTIALS)]
impl Context {
    /// Load the certificate chain in `certfile` and its private key, which is in `keyfile` or also in `certfile`.
    /// `password` is the key's password, or a function that returns it.
    #[py(signature = (certfile, keyfile, password))]
    fn load_cert_chain(&self, vm: &Vm, chain: Value, key: OrNone<Value>, password: OrNone<Value>) -> PyResult<()> {
        let chain_path = prepare_path(vm, "certfile", chain)?;
        let key_path = key.0.map(|key| prepare_path(vm, "keyfile", key)).transpose()?;
        let key_path = key_path.as_deref().unwrap_or(&chain_path);
        // Loading into a temporary connection needs no lock, and leaves the context unchanged on failure.
        let mut staging = Ssl::new(&self.native).or_raise(vm)?;
        match password.0 {
            Some(password) => load_files_with_password(vm, &mut staging, [&chain_path, key_path], password)?,
            None => vm.without_gil(|| load_files(&mut staging, &chain_path, key_path, None)).or_raise(vm)?,
        }
        let (ssl, mut intermediates) = (staging.as_ptr(), std::ptr::null_mut::<ffi::stack_st_X509>());
        // SAFETY: `staging` owns the certificates and the key, and the context takes its own references to them.
        let status = self.configure(|builder| unsafe {
            ffi::SSL_ctrl(ssl, ffi::SSL_CTRL_GET_CHAIN_CERTS, 0, (&raw mut intermediates).cast());
            let (certificate, key) = (ffi::SSL_get_certificate(ssl), ffi::SSL_get_privatekey(ssl));
            ffi::SSL_CTX_use_cert_and_key(builder.as_ptr(), certificate, key, intermediates, 1)
        });
        self.footprint.add_size(2 * CERTIFICATE_SIZE);
        ErrorQueue::check_status(status).or_raise(vm)
    }

    /// Load the parameters for Diffie-Hellman key exchange from the PEM file at `path`.
    fn load_dh_params(&self, vm: &Vm, path: Value) -> PyResult<()> {
        let encoded_path = prepare_path(vm, "path", path)?;
        let text = vm.without_gil(|| std::fs::read(OsStr::from_bytes(encoded_path.as_bytes())));
        let text = text.map_err(|error| Errno::from(error).raise_with_filename(vm, path))?;
        let parameters = Dh::params_from_pem(&text).or_raise(vm)?;
        self.configure(|builder| builder.set_tmp_dh(&parameters)).or_raise(vm)
    }
}
