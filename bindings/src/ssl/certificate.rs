//! `Certificate`, and the decoding of X.509 certificates to Python objects.

use super::constants::{ENCODING_DER, ENCODING_PEM};
use super::error::{ErrorQueue, OrRaise, SslError, raise_ssl_error};
use super::{NativeFootprint, ffi, format_object_identifier};
use foreign_types::ForeignTypeRef;
use gantry_modules::os::{collect_list, path};
use gantry_runtime::prelude::*;
use gantry_runtime::types::codecs;
use openssl::asn1::{Asn1ObjectRef, Asn1StringRef, Asn1TimeRef};
use openssl::nid::Nid;
use openssl::x509::{GeneralNameRef, X509, X509NameRef, X509Ref};
use std::ffi::OsStr;
use std::fmt::Write;
use std::net::Ipv4Addr;
use std::os::unix::ffi::OsStrExt;

/// The approximate size of a parsed certificate.
pub const CERTIFICATE_SIZE: usize = 5 << 10;

fn decode_text(vm: &Vm, text: &[u8]) -> PyResult {
    Ok(codecs::decode(vm, text, "utf-8", "strict")?.as_value())
}

/// Returns a tuple of the relative distinguished names in `name`, each of which is a tuple of attribute-value pairs.
fn decode_name(vm: &Vm, name: &X509NameRef) -> PyResult<Gc<Tuple>> {
    let entries: Vec<_> = name.entries().collect();
    // SAFETY: the function only reads the entry.
    let get_set_index = |entry: &&openssl::x509::X509NameEntryRef| unsafe { ffi::X509_NAME_ENTRY_set(entry.as_ptr()) };
    let relative_names = List::new();
    for set in entries.chunk_by(|left, right| get_set_index(left) == get_set_index(right)) {
        let attributes = List::new();
        for entry in set {
            let value = entry.data().to_string().or_raise(vm)?;
            attributes.push((format_object_identifier(entry.object(), true), value).into_value());
        }
        relative_names.push(attributes.to_tuple().as_value());
    }
    Ok(relative_names.to_tuple())
}

fn format_ip_address(address: &[u8]) -> String {
    match (<[u8; 4]>::try_from(address), address.as_chunks()) {
        (Ok(octets), _) => Ipv4Addr::from(octets).to_string(),
        (_, (groups, [])) if groups.len() == 8 => {
            groups.iter().map(|&group| format!("{:X}", u16::from_be_bytes(group))).collect::<Vec<_>>().join(":")
        }
        _ => "<invalid>".into(),
    }
}

/// Returns the kind and the value of `name`.
fn decode_general_name(vm: &Vm, name: &GeneralNameRef) -> PyResult<(&'static str, Value)> {
    if let Some(directory_name) = name.directory_name() {
        return Ok(("DirName", decode_name(vm, directory_name)?.as_value()));
    }
    if let Some(address) = name.ipaddress() {
        return Ok(("IP Address", format_ip_address(address).into_value()));
    }
    // SAFETY: `name` is valid.
    let ffi::GENERAL_NAME { type_: kind, d: data } = *unsafe { &*name.as_ptr() };
    // SAFETY: this is called only for the kinds whose data is a string.
    let decode_string = || decode_text(vm, unsafe { Asn1StringRef::from_ptr(data.cast()) }.as_slice());
    Ok(match kind {
        ffi::GEN_DNS => ("DNS", decode_string()?),
        ffi::GEN_EMAIL => ("email", decode_string()?),
        ffi::GEN_URI => ("URI", decode_string()?),
        ffi::GEN_RID => {
            // SAFETY: the data of this kind is an object identifier.
            let identifier = unsafe { Asn1ObjectRef::from_ptr(data.cast()) };
            ("Registered ID", format_object_identifier(identifier, true).into_value())
        }
        ffi::GEN_X400 => ("X400Name", "<unsupported>".into_value()),
        ffi::GEN_EDIPARTY => ("EdiPartyName", "<unsupported>".into_value()),
        _ => ("othername", "<unsupported>".into_value()),
    })
}

fn format_time(vm: &Vm, time: &Asn1TimeRef) -> PyResult {
    let mut text = String::new();
    write!(text, "{time}").map_err(|_| raise_ssl_error(vm, "the certificate has an invalid validity period"))?;
    Ok(text.into_value())
}

/// Returns the dict that `getpeercert` documents.
pub fn decode_certificate(vm: &Vm, certificate: &X509Ref) -> PyResult<Gc<Dict>> {
    let fields = Dict::new();
    fields.set_name(name!("subject"), decode_name(vm, certificate.subject_name())?.as_value());
    fields.set_name(name!("issuer"), decode_name(vm, certificate.issuer_name())?.as_value());
    fields.set_name(name!("version"), (i64::from(certificate.version()) + 1).into_value());
    let serial_number = certificate.serial_number().to_bn().and_then(|number| number.to_hex_str()).or_raise(vm)?;
    fields.set_name(name!("serialNumber"), format!("{:0>2}", &**serial_number).into_value());
    fields.set_name(name!("notBefore"), format_time(vm, certificate.not_before())?);
    fields.set_name(name!("notAfter"), format_time(vm, certificate.not_after())?);
    if let Some(names) = certificate.subject_alt_names() {
        let decoded_names = List::new();
        for name in &names {
            decoded_names.push(decode_general_name(vm, name)?.into_value());
        }
        fields.set_name(name!("subjectAltName"), decoded_names.to_tuple().as_value());
    }
    let add_uris = |key: Name, names: &mut dyn Iterator<Item = &GeneralNameRef>| {
        let uris = collect_list(names.filter_map(GeneralNameRef::uri));
        if !uris.is_empty() {
            fields.set_name(key, uris.to_tuple().as_value());
        }
    };
    if let Some(descriptions) = certificate.authority_info() {
        for (key, method) in [(name!("OCSP"), Nid::AD_OCSP), (name!("caIssuers"), Nid::AD_CA_ISSUERS)] {
            let matching = descriptions.iter().filter(|description| description.method().nid() == method);
            add_uris(key, &mut matching.map(|description| description.location()));
        }
    }
    if let Some(points) = certificate.crl_distribution_points() {
        let mut names = points.iter().filter_map(|point| point.distpoint()?.fullname()).flatten();
        add_uris(name!("crlDistributionPoints"), &mut names);
    }
    // A malformed extension is omitted, and leaves entries in the queue.
    ErrorQueue::take();
    Ok(fields)
}

pub fn encode_der(vm: &Vm, certificate: &X509Ref) -> PyResult {
    Ok(Bytes::new(&certificate.to_der().or_raise(vm)?).as_value())
}

/// Returns `name` in the syntax of RFC 2253, or `None` if out of memory.
fn format_distinguished_name(name: &X509NameRef) -> Option<String> {
    // SAFETY: the `BIO` is checked for null, and its contents are copied before it is freed.
    unsafe {
        let bio = std::ptr::NonNull::new(ffi::BIO_new(ffi::BIO_s_mem()))?.as_ptr();
        ffi::X509_NAME_print_ex(bio, name.as_ptr(), 0, ffi::XN_FLAG_RFC2253);
        let mut data = std::ptr::null_mut();
        let text = match ffi::BIO_get_mem_data(bio, &mut data) {
            ..=0 => String::new(),
            length => String::from_utf8_lossy(std::slice::from_raw_parts(data.cast(), length as usize)).into(),
        };
        ffi::BIO_free_all(bio);
        Some(text)
    }
}

/// An X.509 certificate.
#[py_class(module = "_ssl", system)]
pub struct Certificate {
    header: Header,
    #[untraced]
    certificate: X509,
    footprint: NativeFootprint,
}

impl Certificate {
    pub fn new(certificate: X509) -> Gc<Self> {
        Certificate { header: Header::new(), certificate, footprint: NativeFootprint::new(CERTIFICATE_SIZE) }.alloc()
    }
}

#[py_methods]
impl Certificate {
    /// Return the certificate as PEM text or as DER bytes.
    #[py(signature = (format = 1))]
    fn public_bytes(&self, vm: &Vm, format: i32) -> PyResult {
        match format {
            ENCODING_PEM => decode_text(vm, &self.certificate.to_pem().or_raise(vm)?),
            ENCODING_DER => encode_der(vm, &self.certificate),
            _ => Err(vm.value_error("Unsupported format")),
        }
    }

    /// Return the certificate's fields as a dict.
    fn get_info(&self, vm: &Vm) -> PyResult<Gc<Dict>> {
        decode_certificate(vm, &self.certificate)
    }

    #[py(operators(Eq, Ne))]
    fn __compare__(&self, op: CompareOp, other: Gc<Certificate>) -> bool {
        op.test_ordering(self.certificate.cmp(&other.certificate))
    }

    fn __hash__(&self) -> i64 {
        self.certificate.subject_name_hash().into()
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        let subject = format_distinguished_name(self.certificate.subject_name()).ok_or_else(|| vm.memory_error())?;
        Ok(format!("<_ssl.Certificate {}>", vm.repr(subject.into_value())?))
    }
}

pub struct Functions;

#[py_functions]
impl Functions {
    /// Return the fields of the first certificate in the PEM file at `path`.
    fn _test_decode_cert(vm: &Vm, path: Value) -> PyResult<Gc<Dict>> {
        let path = OsStr::from_bytes(path::to_bytes(vm, path)?);
        let text = vm.without_gil(|| std::fs::read(path)).map_err(|_| vm.error::<SslError>("Can't open file"))?;
        let certificate = X509::from_pem(&text).map_err(|_| vm.error::<SslError>("Error decoding PEM-encoded file"))?;
        decode_certificate(vm, &certificate)
    }
}
