//! `_ssl`: TLS, on a statically linked OpenSSL.
//!
//! Invariant: OpenSSL never blocks on a socket. `transport` reports that it would, and `stream` then waits with no lock
//! held. So one thread can write while another waits to read, and a call that needs Python callbacks can keep the GIL.

mod callbacks;
mod certificate;
mod cipher;
mod connection;
mod constants;
mod context;
mod credentials;
mod error;
mod ffi;
mod memory_bio;
mod owned_lock;
mod session;
mod stream;
mod transport;
mod trust_store;

use error::OrRaise;
use foreign_types::{ForeignType, ForeignTypeRef};
use gantry_runtime::gc;
use gantry_runtime::prelude::*;
use openssl::asn1::{Asn1Object, Asn1ObjectRef};
use openssl::nid::Nid;
use std::ffi::{CString, c_int};

pub static MODULE: ModuleDef = ModuleDef {
    name: "_ssl",
    doc: "The native part of the ssl module.",
    functions: &[Functions::MEMBERS, certificate::Functions::MEMBERS, trust_store::Functions::MEMBERS],
    classes: &[
        context::Context::class,
        connection::Connection::class,
        memory_bio::MemoryBio::class,
        session::Session::class,
        certificate::Certificate::class,
        error::SslError::class,
        error::ZeroReturnError::class,
        error::WantReadError::class,
        error::WantWriteError::class,
        error::SyscallError::class,
        error::EofError::class,
    ],
    init: |vm, module| {
        module.mark_as_system();
        initialize_openssl(vm)?;
        module.add("SSLCertVerificationError", error::get_verification_error_class(vm)?);
        constants::add_constants(module);
        Ok(())
    },
};

/// Initializes OpenSSL without its configuration file. The file's path is fixed at build time, and its contents can
/// load shared libraries as providers.
fn initialize_openssl(vm: &Vm) -> PyResult<()> {
    let options = ffi::OPENSSL_INIT_NO_LOAD_CONFIG | ffi::OPENSSL_INIT_LOAD_SSL_STRINGS | ffi::OPENSSL_INIT_NO_ATEXIT;
    // SAFETY: the settings may be null.
    match unsafe { ffi::OPENSSL_init_ssl(options, std::ptr::null()) } {
        1 => Ok(()),
        _ => Err(vm.error::<exc::ImportError>("OpenSSL failed to initialize")),
    }
}

/// The number of bytes that an object owns outside the collected heap.
struct NativeFootprint(Cell<usize>);

impl NativeFootprint {
    fn new(size: usize) -> Self {
        gc::collect_and_record_external_allocation(size);
        NativeFootprint(Cell::new(size))
    }

    fn set_size(&self, size: usize) {
        gc::record_external_allocation(size.saturating_sub(self.0.replace(size)));
    }

    fn add_size(&self, size: usize) {
        self.set_size(self.0.get() + size);
    }
}

// SAFETY: no field holds a reference.
unsafe impl Trace for NativeFootprint {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.report_external_bytes(self.0.get());
    }
}

/// Returns the `value` that a setter of the attribute `name` received. Raises AttributeError for a deletion.
fn reject_deletion(vm: &Vm, name: &str, value: Option<Value>) -> PyResult {
    value.ok_or_else(|| vm.attribute_error(format!("attribute '{name}' cannot be deleted")))
}

/// Returns the dotted form of `object`, or its long name if it has one and `prefer_name` is true.
fn format_object_identifier(object: &Asn1ObjectRef, prefer_name: bool) -> String {
    let write_text = |buffer: &mut [u8]| {
        let (pointer, size) = (buffer.as_mut_ptr().cast(), buffer.len() as c_int);
        // SAFETY: OpenSSL writes at most `size` bytes to `pointer`, and returns the length of the whole text.
        unsafe { ffi::OBJ_obj2txt(pointer, size, object.as_ptr(), (!prefer_name).into()) }.max(0) as usize
    };
    let mut buffer = vec![0; write_text(&mut []) + 1];
    let length = write_text(&mut buffer);
    String::from_utf8_lossy(&buffer[..length]).into()
}

/// Returns the numeric identifier, short name, long name and dotted form of `object`.
fn describe_object(vm: &Vm, object: &Asn1ObjectRef) -> PyResult {
    let nid = Some(object.nid()).filter(|&nid| nid != Nid::UNDEF).ok_or_else(|| vm.value_error("Unknown object"))?;
    let dotted_form = Some(format_object_identifier(object, false)).filter(|text| !text.is_empty());
    Ok((nid.as_raw(), nid.short_name().ok(), nid.long_name().ok(), dotted_form).into_value())
}

/// Takes ownership of `object`, an OpenSSL function's result. Discards the error queue if it is null.
///
/// # Safety
/// `object` must be null, static or owned by the caller.
unsafe fn adopt_object(object: *mut ffi::ASN1_OBJECT) -> Option<Asn1Object> {
    if object.is_null() {
        error::ErrorQueue::take();
        return None;
    }
    // SAFETY: the caller owns `object`, and freeing a static object has no effect.
    Some(unsafe { Asn1Object::from_ptr(object) })
}

struct Functions;

#[py_functions]
impl Functions {
    /// Mix `string` into the random number generator. `entropy` is a lower bound on its entropy in bytes.
    #[py(name = "RAND_add")]
    fn add_entropy(vm: &Vm, string: Value, entropy: f64) -> PyResult<()> {
        let data = match string.downcast::<Str>() {
            Some(text) => Buffer::from_immutable(string, text.to_utf8(vm)?.as_bytes()),
            None => Buffer::new(vm, string)?,
        };
        for chunk in data.chunks(c_int::MAX as usize) {
            // SAFETY: the pointer and the length describe `chunk`.
            unsafe { ffi::RAND_add(chunk.as_ptr().cast(), chunk.len() as c_int, entropy) };
        }
        Ok(())
    }

    /// Return `n` cryptographically strong pseudo-random bytes.
    #[py(name = "RAND_bytes")]
    fn generate_random_bytes(vm: &Vm, n: i32) -> PyResult<Gc<Bytes>> {
        let length = usize::try_from(n).map_err(|_| vm.value_error("num must be positive"))?;
        let mut result = Ok(());
        let bytes = Bytes::try_write(length, |buffer| result = openssl::rand::rand_bytes(buffer));
        result.or_raise(vm)?;
        bytes.ok_or_else(|| vm.memory_error())
    }

    /// Return whether the random number generator has been seeded.
    #[py(name = "RAND_status")]
    fn is_generator_seeded() -> bool {
        // SAFETY: the function has no preconditions.
        unsafe { ffi::RAND_status() == 1 }
    }

    /// Describe the ASN.1 object whose dotted form is `txt`. If `name` is true, `txt` may also be one of its names.
    #[py(signature = (txt, name = false))]
    fn txt2obj(vm: &Vm, text: &'static str, accepts_name: bool) -> PyResult {
        let c_text = CString::new(text).unwrap_or_default();
        // SAFETY: `c_text` is a C string, and the result is null or a new object.
        let object = unsafe { adopt_object(ffi::OBJ_txt2obj(c_text.as_ptr(), (!accepts_name).into())) };
        describe_object(vm, &*object.ok_or_else(|| vm.value_error(format!("unknown object '{text}'")))?)
    }

    /// Describe the ASN.1 object whose numeric identifier is `nid`.
    fn nid2obj(vm: &Vm, nid: i32) -> PyResult {
        if nid < 0 {
            return Err(vm.value_error("NID must be positive."));
        }
        // SAFETY: the result is null or a static object.
        let object = unsafe { adopt_object(ffi::OBJ_nid2obj(nid)) };
        describe_object(vm, &*object.ok_or_else(|| vm.value_error(format!("unknown NID {nid}")))?)
    }
}
