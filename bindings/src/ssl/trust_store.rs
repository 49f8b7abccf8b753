//! A context's trusted certificates, and the location of the system's.

use super::certificate::{CERTIFICATE_SIZE, decode_certificate, encode_der};
use super::context::Context;
use super::credentials::prepare_path;
use super::error::{ErrorQueue, OrRaise, raise_ssl_error};
use super::ffi;
use foreign_types::{ForeignType, ForeignTypeRef};
use gantry_modules::os::{self, path};
use gantry_runtime::prelude::*;
use openssl::stack::Stack;
use openssl::x509::{X509, X509Object, X509Ref};
use openssl_probe::{ENV_CERT_DIR, ENV_CERT_FILE};
use std::ffi::{CStr, CString, OsString, c_long};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::sync::atomic::AtomicPtr;

/// Returns the distribution's certificate bundle. The path in the vendored OpenSSL is not any distribution's.
fn find_system_file() -> OsString {
    openssl_probe::probe().cert_file.map_or("/etc/ssl/cert.pem".into(), Into::into)
}

/// Returns the distribution's directory of certificates that are named by hash.
fn find_system_directory() -> OsString {
    openssl_probe::candidate_cert_dirs().next().map_or("/etc/ssl/certs".into(), Into::into)
}

/// Returns the value of the environment variable `variable` if it is set, and otherwise the result of `find_default`.
fn resolve_default_path(variable: &str, find_default: fn() -> OsString) -> CString {
    CString::new(std::env::var_os(variable).unwrap_or_else(find_default).into_vec()).unwrap_or_default()
}

fn is_authority(certificate: &X509Ref) -> bool {
    // SAFETY: `certificate` is valid.
    unsafe { ffi::X509_check_ca(certificate.as_ptr()) != 0 }
}

/// Parses concatenated DER certificates.
fn parse_der_certificates(vm: &Vm, mut data: &[u8]) -> PyResult<Vec<X509>> {
    let mut certificates = Vec::new();
    while !data.is_empty() {
        let mut cursor = data.as_ptr();
        // SAFETY: OpenSSL reads within `data`, and advances `cursor` past the certificate.
        let certificate = unsafe { ffi::d2i_X509(std::ptr::null_mut(), &mut cursor, data.len() as c_long) };
        if certificate.is_null() {
            let errors = ErrorQueue::take();
            return if certificates.is_empty() { Ok(certificates) } else { Err(errors.raise(vm)) };
        }
        // SAFETY: `certificate` is new.
        certificates.push(unsafe { X509::from_ptr(certificate) });
        data = &data[cursor.addr() - data.as_ptr().addr()..];
    }
    Ok(certificates)
}

/// Parses the `cadata` argument, which is PEM text or DER bytes.
fn parse_certificate_data(vm: &Vm, data: Value) -> PyResult<Vec<X509>> {
    let is_pem = data.is::<Str>();
    let buffer = match data.downcast::<Str>() {
        Some(text) => text.is_ascii().then(|| Buffer::from_immutable(data, text.as_bytes())),
        None => Buffer::try_new(vm, data)?,
    };
    let buffer = buffer.ok_or_else(|| vm.type_error("cadata should be an ASCII string or a bytes-like object"))?;
    let (certificates, problem) = match buffer.as_slice() {
        [] => return Err(vm.value_error("Empty certificate data")),
        bytes if bytes.len() > i32::MAX as usize => return Err(vm.overflow_error("Certificate data is too long.")),
        bytes if is_pem => (vm.without_gil(|| X509::stack_from_pem(bytes)).or_raise(vm)?, "no start line"),
        bytes => (parse_der_certificates(vm, bytes)?, "not enough data"),
    };
    if certificates.is_empty() {
        return Err(raise_ssl_error(vm, &format!("{problem}: cadata does not contain a certificate")));
    }
    Ok(certificates)
}

impl Context {
    /// Returns the store's lookup for `method`, which the store creates on the first call and owns.
    fn get_lookup(&self, method: *const ffi::X509_LOOKUP_METHOD) -> Result<*mut ffi::X509_LOOKUP, ErrorQueue> {
        // SAFETY: `method` is static.
        let lookup = self.configure(|builder| unsafe {
            ffi::X509_STORE_add_lookup(builder.cert_store().as_ptr(), method.cast_mut())
        });
        if lookup.is_null() { Err(ErrorQueue::take()) } else { Ok(lookup) }
    }

    fn load_trusted_file(&self, vm: &Vm, path: &CStr) -> Result<(), ErrorQueue> {
        // SAFETY: the function has no preconditions.
        let lookup = AtomicPtr::new(self.get_lookup(unsafe { ffi::X509_LOOKUP_file() })?);
        // SAFETY: `self` keeps the lookup alive, and the store synchronizes insertions itself.
        let count = vm.without_gil(|| unsafe {
            ffi::X509_load_cert_crl_file(lookup.into_inner(), path.as_ptr(), ffi::X509_FILETYPE_PEM)
        });
        self.footprint.add_size(count.max(0) as usize * CERTIFICATE_SIZE);
        ErrorQueue::check_status(count)
    }

    fn add_trusted_directory(&self, path: &CStr) -> Result<(), ErrorQueue> {
        // SAFETY: the function has no preconditions.
        let lookup = self.get_lookup(unsafe { ffi::X509_LOOKUP_hash_dir() })?;
        // SAFETY: `self` keeps the lookup alive, and OpenSSL copies `path`.
        let status =
            self.configure(|_| unsafe { ffi::X509_LOOKUP_add_dir(lookup, path.as_ptr(), ffi::X509_FILETYPE_PEM) });
        ErrorQueue::check_status(status)
    }

    /// Returns a snapshot of the loaded certificates and revocation lists.
    fn list_store_objects(&self, vm: &Vm) -> PyResult<Stack<X509Object>> {
        // SAFETY: the store is valid, and synchronizes the copy itself.
        let objects = unsafe { ffi::X509_STORE_get1_objects(self.native.cert_store().as_ptr()) };
        // SAFETY: the stack and its items are new.
        if objects.is_null() { Err(ErrorQueue::take().raise(vm)) } else { Ok(unsafe { Stack::from_ptr(objects) }) }
    }
}

#[py_methods(TRUST_STORE)]
impl Context {
    /// Trust the certificates in the PEM file `cafile`, in the hashed directory `capath` and in `cadata`.
    #[py(signature = (cafile, capath, cadata))]
    fn load_verify_locations(
        &self,
        vm: &Vm,
        file: OrNone<Value>,
        directory: OrNone<Value>,
        data: OrNone<Value>,
    ) -> PyResult<()> {
        if file.0.or(directory.0).or(data.0).is_none() {
            return Err(vm.type_error("cafile, capath and cadata cannot be all omitted"));
        }
        let file = file.0.map(|file| prepare_path(vm, "cafile", file)).transpose()?;
        let directory = directory.0.map(|directory| prepare_path(vm, "capath", directory)).transpose()?;
        for certificate in data.0.map_or(Ok(Vec::new()), |data| parse_certificate_data(vm, data))? {
            self.configure(|builder| builder.cert_store_mut().add_cert(certificate)).or_raise(vm)?;
            self.footprint.add_size(CERTIFICATE_SIZE);
        }
        file.map_or(Ok(()), |file| self.load_trusted_file(vm, &file)).or_raise(vm)?;
        directory.map_or(Ok(()), |directory| self.add_trusted_directory(&directory)).or_raise(vm)
    }

    /// Trust the system's certificates, or those that SSL_CERT_FILE and SSL_CERT_DIR name.
    fn set_default_verify_paths(&self, vm: &Vm) {
        gantry_modules::io::flush_files();
        os::ensure_free_descriptor(vm);
        // Either location may be missing. Verification fails if neither has the peer's authority.
        _ = self.load_trusted_file(vm, &resolve_default_path(ENV_CERT_FILE, find_system_file));
        _ = self.add_trusted_directory(&resolve_default_path(ENV_CERT_DIR, find_system_directory));
    }

    /// Return the numbers of loaded certificates, revocation lists and authority certificates.
    fn cert_store_stats(&self, vm: &Vm) -> PyResult<Gc<Dict>> {
        let (objects, statistics) = (self.list_store_objects(vm)?, Dict::new());
        let certificates = || objects.iter().filter_map(|object| object.x509());
        // SAFETY: the function only reads the object.
        let lists =
            objects.iter().filter(|object| unsafe { ffi::X509_OBJECT_get_type(object.as_ptr()) } == ffi::X509_LU_CRL);
        statistics.set_name(name!("x509"), certificates().count().into_value());
        statistics.set_name(name!("crl"), lists.count().into_value());
        let authority_count = certificates().filter(|certificate| is_authority(certificate)).count();
        statistics.set_name(name!("x509_ca"), authority_count.into_value());
        Ok(statistics)
    }

    /// Return the loaded authority certificates as dicts, or as DER bytes if `binary_form` is true.
    #[py(signature = (binary_form = false))]
    fn get_ca_certs(&self, vm: &Vm, is_binary: bool) -> PyResult<Gc<List>> {
        let (objects, authorities) = (self.list_store_objects(vm)?, List::new());
        for certificate in objects.iter().filter_map(|object| object.x509()).filter(|&found| is_authority(found)) {
            authorities.push(match is_binary {
                true => encode_der(vm, certificate)?,
                false => decode_certificate(vm, certificate)?.as_value(),
            });
        }
        Ok(authorities)
    }
}

pub struct Functions;

#[py_functions]
impl Functions {
    /// Return the environment variable and the default path of the trusted file, and those of the trusted directory.
    fn get_default_verify_paths() -> (&'static str, Gc<Str>, &'static str, Gc<Str>) {
        let [file, directory] = [find_system_file(), find_system_directory()];
        (ENV_CERT_FILE, path::decode(file.as_bytes()), ENV_CERT_DIR, path::decode(directory.as_bytes()))
    }
}
