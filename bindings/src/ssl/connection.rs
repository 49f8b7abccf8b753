//! `_SSLSocket`: a connection's creation and attributes. `stream` has its I/O.

use super::certificate::{Certificate, decode_certificate, encode_der};
use super::constants::{PROTOCOL_TLS_CLIENT, PROTOCOL_TLS_SERVER};
use super::context::Context;
use super::error::{ErrorQueue, OrRaise, raise_ssl_error};
use super::memory_bio::MemoryBio;
use super::owned_lock::OwnedLock;
use super::session::Session;
use super::transport::{Endpoint, Transport};
use super::{NativeFootprint, cipher, ffi, reject_deletion};
use foreign_types::{ForeignType, ForeignTypeRef};
use gantry_modules::os::collect_list;
use gantry_runtime::prelude::*;
use gantry_runtime::types::codecs;
use gantry_runtime::types::weak::WeakRef;
use openssl::ssl::{Ssl, SslRef, SslVerifyMode};
use openssl::x509::verify::X509CheckFlags;
use openssl::x509::{X509, X509VerifyResult};
use std::net::IpAddr;

/// The approximate size of an `SSL` with its record buffers.
const CONNECTION_SIZE: usize = 48 << 10;

/// The size of the largest Finished message, which is one digest.
const MAX_FINISHED_SIZE: usize = 128;

/// The source and destination of a new connection's encrypted data.
pub enum Peer {
    Socket(Value),
    Memory { incoming: Gc<MemoryBio>, outgoing: Gc<MemoryBio> },
}

/// A TLS connection over a socket or a pair of memory buffers.
#[py_class(name = "_SSLSocket", module = "_ssl", system, members = [MEMBERS, STREAM])]
pub struct Connection {
    header: Header,
    #[untraced]
    pub ssl: Ssl,
    /// Held during each use of `ssl`, and never while waiting for the socket.
    pub ssl_lock: OwnedLock,
    /// Held for a whole `write`, which OpenSSL requires to be resumed with the same data.
    pub write_lock: OwnedLock,
    pub context: Field<Gc<Context>>,
    /// Weak, since the socket refers to the connection. `None` for a connection over memory buffers.
    pub socket: Option<Gc<WeakRef>>,
    pub outgoing: Option<Gc<MemoryBio>>,
    owner: Field<Option<Gc<WeakRef>>>,
    pub server_hostname: Option<Gc<Str>>,
    is_server: bool,
    /// An exception from the message callback, which the running operation raises when OpenSSL returns.
    pub callback_exception: Field<Option<Gc<BaseException>>>,
    /// The failure that ended a read of several records, which the next read raises.
    pub deferred_read_error: Field<Option<Gc<BaseException>>>,
    pub has_unexpected_eof: Cell<bool>,
    footprint: NativeFootprint,
}

impl Drop for Connection {
    fn drop(&mut self) {
        let ssl = self.ssl.as_ptr();
        // SAFETY: `ssl` is still valid. Without the flag, freeing it would make its session non-resumable.
        unsafe { ffi::SSL_set_shutdown(ssl, ffi::SSL_get_shutdown(ssl) | ffi::SSL_SENT_SHUTDOWN) };
    }
}

/// Sends `hostname` as the server name unless it is an IP address, and verifies it if `context` requires that.
fn configure_hostname(vm: &Vm, ssl: &mut SslRef, context: &Context, hostname: Gc<Str>) -> PyResult<()> {
    let hostname = str::from_utf8(codecs::encode(vm, hostname, "ascii", "strict")?.as_slice()).unwrap_or_default();
    if hostname.contains('\0') {
        return Err(vm.type_error("server_hostname must be a string without null characters"));
    }
    if hostname.is_empty() || hostname.starts_with('.') {
        return Err(vm.value_error("server_hostname cannot be an empty string or start with a leading dot."));
    }
    let address = hostname.parse::<IpAddr>().ok();
    if address.is_none() {
        ssl.set_hostname(hostname).or_raise(vm)?;
    }
    if !context.checks_hostname.get() {
        return Ok(());
    }
    if let Some(address) = address {
        return ssl.param_mut().set_ip(address).or_raise(vm);
    }
    ssl.param_mut().set_hostflags(X509CheckFlags::from_bits_retain(context.host_flags.get()));
    if ssl.param_mut().set_host(hostname).is_err() {
        verify_hostname_in_callback(ssl, hostname.into(), context.host_flags.get());
    }
    Ok(())
}

/// Verifies a `hostname` that OpenSSL 4 refuses as a verification parameter, such as a single letter.
fn verify_hostname_in_callback(ssl: &mut SslRef, hostname: String, flags: u32) {
    ssl.set_verify_callback(ssl.verify_mode(), move |is_valid, verification| {
        if !is_valid || verification.error_depth() > 0 {
            return is_valid;
        }
        // SAFETY: the pointer and the length describe `hostname`, and the matched name is not requested.
        let is_match = verification.current_cert().is_some_and(|certificate| unsafe {
            let (name, length) = (hostname.as_ptr().cast(), hostname.len());
            ffi::X509_check_host(certificate.as_ptr(), name, length, flags, std::ptr::null_mut()) == 1
        });
        if !is_match {
            // SAFETY: the code is one of OpenSSL's.
            verification.set_error(unsafe { X509VerifyResult::from_raw(ffi::X509_V_ERR_HOSTNAME_MISMATCH) });
        }
        is_match
    });
}

fn enable_post_handshake_auth(ssl: &mut SslRef, is_server: bool) {
    if !is_server {
        // SAFETY: `ssl` is borrowed exclusively.
        unsafe { ffi::SSL_set_post_handshake_auth(ssl.as_ptr(), 1) };
    } else if ssl.verify_mode().contains(SslVerifyMode::PEER) {
        ssl.set_verify(ssl.verify_mode() | SslVerifyMode::from_bits_retain(ffi::SSL_VERIFY_POST_HANDSHAKE));
    }
}

fn create_certificate_list(chain: Option<Vec<X509>>) -> Option<Gc<List>> {
    chain.map(|chain| collect_list(chain.into_iter().map(Certificate::new)))
}

impl Connection {
    pub fn new(
        vm: &Vm,
        context: Gc<Context>,
        peer: Peer,
        is_server: bool,
        server_hostname: Option<Gc<Str>>,
        owner: Option<Value>,
        session: Option<Value>,
    ) -> PyResult<Gc<Self>> {
        match (is_server, context.protocol) {
            (true, PROTOCOL_TLS_CLIENT) => {
                return Err(raise_ssl_error(vm, "Cannot create a server socket with a PROTOCOL_TLS_CLIENT context"));
            }
            (false, PROTOCOL_TLS_SERVER) => {
                return Err(raise_ssl_error(vm, "Cannot create a client socket with a PROTOCOL_TLS_SERVER context"));
            }
            _ => {}
        }
        let (endpoint, socket, outgoing) = match peer {
            Peer::Socket(socket) => {
                super::stream::check_socket(vm, socket)?;
                (Endpoint::Socket(-1), Some(WeakRef::new(vm, WeakRef::class(), socket, None)?), None)
            }
            Peer::Memory { incoming, outgoing } => {
                let endpoint = Endpoint::Memory { incoming: incoming.queue.clone(), outgoing: outgoing.queue.clone() };
                (endpoint, None, Some(outgoing))
            }
        };
        let mut ssl = Ssl::new(&context.native).or_raise(vm)?;
        let bio = std::ptr::NonNull::new(Transport::create_bio(endpoint)).ok_or_else(|| vm.memory_error())?.as_ptr();
        // SAFETY: `ssl` takes the only reference to `bio`.
        unsafe { ffi::SSL_set_bio(ssl.as_ptr(), bio, bio) };
        match is_server {
            true => ssl.set_accept_state(),
            false => ssl.set_connect_state(),
        }
        if context.allows_post_handshake_auth.get() {
            enable_post_handshake_auth(&mut ssl, is_server);
        }
        server_hostname.map_or(Ok(()), |hostname| configure_hostname(vm, &mut ssl, &context, hostname))?;
        let footprint = NativeFootprint::new(CONNECTION_SIZE);
        let connection = Connection {
            header: Header::new(),
            ssl,
            ssl_lock: OwnedLock::default(),
            write_lock: OwnedLock::default(),
            context: Field::new(context),
            socket,
            outgoing,
            owner: Field::default(),
            server_hostname,
            is_server,
            callback_exception: Field::default(),
            deferred_read_error: Field::default(),
            has_unexpected_eof: Cell::new(false),
            footprint,
        };
        let connection = connection.alloc();
        owner.map_or(Ok(()), |_| connection.set_owner(vm, owner))?;
        session.map_or(Ok(()), |_| connection.set_session(vm, session))?;
        Ok(connection)
    }

    /// Runs `access`, which must not run Python code, while no other thread is using `ssl`. A callback may call this.
    pub fn with_ssl<R>(&self, vm: &Vm, access: impl FnOnce(&mut SslRef) -> R) -> R {
        let _guard = self.ssl_lock.acquire(vm);
        // SAFETY: this thread holds `ssl_lock`, and an operation that is running a callback holds only a raw pointer.
        access(unsafe { SslRef::from_ptr_mut(self.ssl.as_ptr()) })
    }

    /// Returns the object that represents the connection to callbacks, or `None` if it has been collected.
    pub fn get_public_object(&self) -> Option<Value> {
        self.owner.get().or(self.socket).map_or(Some(self.as_value()), |reference| reference.target())
    }
}

#[py_methods]
impl Connection {
    /// Return the number of decrypted bytes that can be read without receiving more data.
    fn pending(&self, vm: &Vm) -> usize {
        self.with_ssl(vm, |ssl| ssl.pending())
    }

    /// Return the peer's certificate as a dict, which is empty if it was not verified, or as bytes if `der` is true.
    #[py(signature = (der = false, /))]
    fn getpeercert(&self, vm: &Vm, is_binary: bool) -> PyResult {
        let certificate = self.with_ssl(vm, |ssl| ssl.is_init_finished().then(|| ssl.peer_certificate()));
        match certificate.ok_or_else(|| vm.value_error("handshake not done yet"))? {
            None => Ok(Value::NONE),
            Some(certificate) if is_binary => encode_der(vm, &certificate),
            Some(_) if !self.context.get().native.verify_mode().contains(SslVerifyMode::PEER) => {
                Ok(Dict::new().as_value())
            }
            Some(certificate) => Ok(decode_certificate(vm, &certificate)?.as_value()),
        }
    }

    /// Return the certificates that the peer sent, or None.
    fn get_unverified_chain(&self, vm: &Vm) -> Option<Gc<List>> {
        create_certificate_list(self.with_ssl(vm, |ssl| {
            // OpenSSL omits a client's own certificate from the chain.
            let leaf = ssl.peer_certificate().filter(|_| self.is_server);
            Some(leaf.into_iter().chain(ssl.peer_cert_chain()?.iter().map(ToOwned::to_owned)).collect())
        }))
    }

    /// Return the certificates from the peer's to the trusted authority's, or None.
    fn get_verified_chain(&self, vm: &Vm) -> Option<Gc<List>> {
        create_certificate_list(
            self.with_ssl(vm, |ssl| Some(ssl.verified_chain()?.iter().map(ToOwned::to_owned).collect())),
        )
    }

    /// Return the channel binding data of the type `cb_type`, or None before the handshake.
    #[py(signature = (cb_type = "tls-unique"))]
    fn get_channel_binding(&self, vm: &Vm, binding_type: &'static str) -> PyResult<Option<Gc<Bytes>>> {
        if binding_type != "tls-unique" {
            return Err(vm.value_error(format!("'{binding_type}' channel binding type not implemented")));
        }
        let mut message = [0; MAX_FINISHED_SIZE];
        // RFC 5929 selects the first Finished message, which is the server's only in a resumed session.
        let length = self.with_ssl(vm, |ssl| match ssl.session_reused() == self.is_server {
            true => ssl.finished(&mut message),
            false => ssl.peer_finished(&mut message),
        });
        Ok((length > 0).then(|| Bytes::new(&message[..length.min(MAX_FINISHED_SIZE)])))
    }

    /// Return the name, protocol version and number of secret bits of the negotiated cipher suite, or None.
    fn cipher(&self, vm: &Vm) -> Option<Value> {
        self.with_ssl(vm, |ssl| ssl.current_cipher().map(cipher::summarize_cipher))
    }

    /// Return the cipher suites that both a server and its client support, or None.
    fn shared_ciphers(&self, vm: &Vm) -> Option<Gc<List>> {
        self.with_ssl(vm, |ssl| {
            // SAFETY: the lists change only in an operation or in `configure`, and no Python code runs here.
            let [enabled, offered] = [ffi::SSL_get_ciphers, ffi::SSL_get_client_ciphers]
                .map(|get_list| unsafe { cipher::borrow_ciphers(get_list(ssl.as_ptr())) });
            let offered = offered?;
            let shared = enabled?.iter().filter(|cipher| offered.iter().any(|other| other.name() == cipher.name()));
            Some(collect_list(shared.map(cipher::summarize_cipher)))
        })
    }

    /// Return the negotiated protocol version, or None before the handshake.
    fn version(&self, vm: &Vm) -> Option<&'static str> {
        self.with_ssl(vm, |ssl| ssl.is_init_finished().then(|| ssl.version_str()))
    }

    /// Return the application protocol that ALPN selected, or None.
    fn selected_alpn_protocol(&self, vm: &Vm) -> PyResult<Option<Gc<Str>>> {
        let protocol = self.with_ssl(vm, |ssl| ssl.selected_alpn_protocol().map(<[u8]>::to_vec));
        protocol.map(|protocol| codecs::decode(vm, &protocol, "utf-8", "strict")).transpose()
    }

    /// Return None, since OpenSSL is built without compression.
    fn compression(&self) {}

    /// Request the client's certificate with the next write. Requires TLS 1.3.
    fn verify_client_post_handshake(&self, vm: &Vm) -> PyResult<()> {
        let _guard = self.lock_for_operation(vm)?;
        // SAFETY: this thread holds `ssl_lock`.
        ErrorQueue::check_status(unsafe { ffi::SSL_verify_client_post_handshake(self.ssl.as_ptr()) }).or_raise(vm)
    }

    /// The connection's context. An SNI callback may replace it, to select another certificate.
    #[py(getter)]
    fn context(&self) -> Gc<Context> {
        self.context.get()
    }

    #[py(setter)]
    fn set_context(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let context = reject_deletion(vm, "context", value)?.downcast::<Context>();
        let context = context.ok_or_else(|| vm.type_error("The value must be a SSLContext"))?;
        self.with_ssl(vm, |ssl| ssl.set_ssl_context(&context.native).map(|()| self.context.set(self, context)))
            .or_raise(vm)
    }

    /// Whether this is the server's side of the connection.
    #[py(getter)]
    fn server_side(&self) -> bool {
        self.is_server
    }

    /// The host name that a client requests and verifies, or None.
    #[py(getter)]
    fn server_hostname(&self) -> Option<Gc<Str>> {
        self.server_hostname
    }

    /// The weakly referenced object that callbacks receive.
    #[py(getter)]
    fn owner(&self) -> Option<Value> {
        self.owner.get()?.target()
    }

    #[py(setter)]
    fn set_owner(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        self.owner.set(self, Some(WeakRef::new(vm, WeakRef::class(), reject_deletion(vm, "owner", value)?, None)?));
        Ok(())
    }

    /// The current session, or None. A client may set it before the handshake, to resume a session.
    #[py(getter)]
    fn session(&self, vm: &Vm) -> Option<Gc<Session>> {
        let session = self.with_ssl(vm, |ssl| ssl.session().map(ToOwned::to_owned))?;
        Some(Session::new(session, self.context.get()))
    }

    #[py(setter)]
    fn set_session(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let session = reject_deletion(vm, "session", value)?.downcast::<Session>();
        let session = session.ok_or_else(|| vm.type_error("Value is not a SSLSession."))?;
        let _guard = self.lock_for_operation(vm)?;
        if session.context != self.context.get() {
            return Err(vm.value_error("Session refers to a different SSLContext."));
        }
        if self.is_server {
            return Err(vm.value_error("Cannot set session for server-side SSLSocket."));
        }
        if self.ssl.is_init_finished() {
            return Err(vm.value_error("Cannot set session after handshake."));
        }
        // SAFETY: `session` belongs to the same context.
        self.with_ssl(vm, |ssl| unsafe { ssl.set_session(&session.session) }).or_raise(vm)
    }

    /// Whether the handshake resumed a session.
    #[py(getter)]
    fn session_reused(&self, vm: &Vm) -> bool {
        self.with_ssl(vm, |ssl| ssl.session_reused())
    }
}
