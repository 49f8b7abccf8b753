//! `_SSLContext`: the settings that connections share.

use super::callbacks::{NativeCallbackState, PythonCallbacks};
use super::connection::{Connection, Peer};
use super::constants::*;
use super::error::{ErrorQueue, OrRaise, SslError};
use super::memory_bio::MemoryBio;
use super::{NativeFootprint, cipher, ffi, reject_deletion};
use foreign_types::{ForeignType, ForeignTypeRef};
use gantry_modules::os::{collect_list, convert_argument, path};
use gantry_runtime::prelude::*;
use openssl::ssl::{SslContext, SslContextBuilder, SslMethod, SslMode, SslOptions, SslVerifyMode};
use openssl::x509::verify::{X509CheckFlags, X509VerifyFlags};
use std::ffi::{CString, c_int};
use std::mem::ManuallyDrop;
use std::sync::{PoisonError, RwLock};

/// The approximate size of an `SSL_CTX` with no certificates.
const CONTEXT_SIZE: usize = 32 << 10;

const VERSION_OPTIONS: u64 = ffi::SSL_OP_NO_SSLv3
    | ffi::SSL_OP_NO_TLSv1
    | ffi::SSL_OP_NO_TLSv1_1
    | ffi::SSL_OP_NO_TLSv1_2
    | ffi::SSL_OP_NO_TLSv1_3;

/// The settings, certificates and session cache that TLS connections share.
#[py_class(
    name = "_SSLContext", module = "_ssl", system, subclassable,
    members = [MEMBERS, CALLBACKS, CREDENTIALS, TRUST_STORE]
)]
pub struct Context {
    header: Header,
    #[untraced]
    pub native: SslContext,
    /// OpenSSL does not synchronize changes to a context. A thread that uses `native` without the GIL holds this for
    /// reading, and neither blocks nor acquires the GIL meanwhile.
    #[untraced]
    pub configuration_lock: RwLock<()>,
    pub protocol: c_int,
    pub checks_hostname: Cell<bool>,
    pub host_flags: Cell<u32>,
    pub allows_post_handshake_auth: Cell<bool>,
    pub callbacks: PythonCallbacks,
    pub footprint: NativeFootprint,
}

fn warn_deprecated(vm: &Vm, name: &str) -> PyResult<()> {
    vm.warn::<exc::DeprecationWarning>(&format!("ssl.{name} is deprecated"))
}

fn convert_unsigned(vm: &Vm, value: Value) -> PyResult<u64> {
    match Int::is_negative(vm.to_index(value)?) {
        true => Err(vm.value_error("Cannot convert negative int")),
        false => convert_argument(vm, value),
    }
}

/// Runs the control command `command`, which takes only the integer `argument`.
fn run_command(builder: &SslContextBuilder, command: c_int, argument: c_int) -> i64 {
    // SAFETY: such a command ignores the pointer.
    unsafe { ffi::SSL_CTX_ctrl(builder.as_ptr(), command, argument.into(), std::ptr::null_mut()) }
}

impl Context {
    /// Returns a view with the getters that `SslContextRef` lacks. Changes must go through `configure`.
    fn get_settings(&self) -> ManuallyDrop<SslContextBuilder> {
        // SAFETY: `self.native` keeps the context alive, and the view is never dropped.
        ManuallyDrop::new(unsafe { SslContextBuilder::from_ptr(self.native.as_ptr()) })
    }

    /// Runs `modify`, which must not run Python code, while no other thread is using the context.
    pub fn configure<R>(&self, modify: impl FnOnce(&mut SslContextBuilder) -> R) -> R {
        let _guard = self.configuration_lock.write().unwrap_or_else(PoisonError::into_inner);
        modify(&mut self.get_settings())
    }

    fn is_single_version(&self) -> bool {
        ![PROTOCOL_TLS, PROTOCOL_TLS_CLIENT, PROTOCOL_TLS_SERVER].contains(&self.protocol)
    }

    fn apply_verify_mode(&self, mode: SslVerifyMode) {
        self.configure(|builder| builder.set_verify(mode));
    }

    /// Returns the version limit that `command` reads, or `no_limit`.
    fn get_version_limit(&self, command: c_int, no_limit: c_int) -> i64 {
        let version = run_command(&self.get_settings(), command, 0);
        if version == 0 || self.is_single_version() { no_limit.into() } else { version }
    }

    /// Sets the version limit that `command` writes. `no_limit` is the `value` that removes the limit.
    fn set_version_limit(&self, vm: &Vm, command: c_int, no_limit: c_int, value: Value) -> PyResult<()> {
        let version: c_int = convert_argument(vm, value)?;
        if self.is_single_version() {
            let message = "The context's protocol doesn't support modification of highest and lowest version.";
            return Err(vm.value_error(message));
        }
        let version = match (version, VERSIONS.iter().find(|entry| entry.1 == version)) {
            _ if version == no_limit => 0,
            (PROTO_MINIMUM_SUPPORTED, _) => ffi::TLS1_VERSION,
            (PROTO_MAXIMUM_SUPPORTED, _) => ffi::TLS1_3_VERSION,
            (ffi::TLS1_2_VERSION | ffi::TLS1_3_VERSION, _) => version,
            (_, Some((name, _))) => {
                warn_deprecated(vm, &format!("TLSVersion.{name}"))?;
                // OpenSSL has no SSLv3, so as a minimum it is equivalent to TLS 1.0.
                if no_limit == PROTO_MINIMUM_SUPPORTED { version.max(ffi::TLS1_VERSION) } else { version }
            }
            (_, None) => return Err(vm.value_error(format!("Unsupported TLS/SSL version {version:#x}"))),
        };
        if self.configure(|builder| run_command(builder, command, version)) == 0 {
            ErrorQueue::take();
            return Err(vm.value_error(format!("Unsupported protocol version {version:#x}")));
        }
        Ok(())
    }
}

#[py_methods]
impl Context {
    fn __new__(class: Gc<Class>, vm: &Vm, protocol: i32) -> PyResult<Gc<Self>> {
        let (method, min_version, max_version) =
            match (protocol, SINGLE_VERSION_PROTOCOLS.iter().find(|entry| entry.1 == protocol)) {
                (PROTOCOL_TLS_CLIENT, _) => (SslMethod::tls_client(), ffi::TLS1_2_VERSION, 0),
                (PROTOCOL_TLS_SERVER, _) => (SslMethod::tls_server(), ffi::TLS1_2_VERSION, 0),
                (PROTOCOL_TLS, _) => {
                    warn_deprecated(vm, "PROTOCOL_TLS").map(|()| (SslMethod::tls(), ffi::TLS1_2_VERSION, 0))?
                }
                (_, Some(&(name, _, version))) => {
                    warn_deprecated(vm, name).map(|()| (SslMethod::tls(), version, version))?
                }
                _ => return Err(vm.value_error(format!("invalid or unsupported protocol version {protocol}"))),
            };
        let is_client = protocol == PROTOCOL_TLS_CLIENT;
        let mut builder = SslContextBuilder::new(method).or_raise(vm)?;
        run_command(&builder, ffi::SSL_CTRL_SET_MIN_PROTO_VERSION, min_version);
        run_command(&builder, ffi::SSL_CTRL_SET_MAX_PROTO_VERSION, max_version);
        builder.set_options(
            SslOptions::from_bits_retain(OP_ALL)
                | SslOptions::NO_SSLV3
                | SslOptions::NO_COMPRESSION
                | SslOptions::CIPHER_SERVER_PREFERENCE,
        );
        builder.set_mode(SslMode::ACCEPT_MOVING_WRITE_BUFFER | SslMode::AUTO_RETRY | SslMode::RELEASE_BUFFERS);
        builder.set_cipher_list(DEFAULT_CIPHERS).or_raise(vm)?;
        // A server that verifies clients resumes only the sessions that have an identifier for their context.
        builder.set_session_id_context(b"Python").or_raise(vm)?;
        builder.verify_param_mut().set_flags(X509VerifyFlags::TRUSTED_FIRST).or_raise(vm)?;
        if is_client {
            builder.set_verify(SslVerifyMode::PEER | SslVerifyMode::FAIL_IF_NO_PEER_CERT);
        }
        NativeCallbackState::attach(&mut builder);
        let context = Context {
            header: Header::new(),
            native: builder.build(),
            configuration_lock: RwLock::new(()),
            protocol,
            checks_hostname: Cell::new(is_client),
            host_flags: Cell::new(X509CheckFlags::NO_PARTIAL_WILDCARDS.bits()),
            allows_post_handshake_auth: Cell::new(false),
            callbacks: PythonCallbacks::default(),
            footprint: NativeFootprint::new(CONTEXT_SIZE),
        };
        Ok(context.alloc_as(class))
    }

    /// Create a TLS connection over the socket `sock`.
    #[py(signature = (sock, server_side, server_hostname, *, owner, session))]
    fn _wrap_socket(
        &self,
        vm: &Vm,
        socket: Value,
        is_server: bool,
        hostname: OrNone<Gc<Str>>,
        owner: OrNone<Value>,
        session: OrNone<Value>,
    ) -> PyResult<Gc<Connection>> {
        Connection::new(vm, self.as_gc(), Peer::Socket(socket), is_server, hostname.0, owner.0, session.0)
    }

    /// Create a TLS connection that reads from the MemoryBIO `incoming` and writes to `outgoing`.
    #[py(signature = (incoming, outgoing, server_side, server_hostname, *, owner, session))]
    fn _wrap_bio(
        &self,
        vm: &Vm,
        incoming: Gc<MemoryBio>,
        outgoing: Gc<MemoryBio>,
        is_server: bool,
        hostname: OrNone<Gc<Str>>,
        owner: OrNone<Value>,
        session: OrNone<Value>,
    ) -> PyResult<Gc<Connection>> {
        Connection::new(
            vm,
            self.as_gc(),
            Peer::Memory { incoming, outgoing },
            is_server,
            hostname.0,
            owner.0,
            session.0,
        )
    }

    /// Enable the cipher suites of TLS 1.2 and earlier that `cipherlist` selects, in OpenSSL's syntax.
    fn set_ciphers(&self, vm: &Vm, cipherlist: &'static str) -> PyResult<()> {
        let list = CString::new(cipherlist).unwrap_or_default();
        // SAFETY: `list` is a C string.
        let status = self.configure(|builder| unsafe { ffi::SSL_CTX_set_cipher_list(builder.as_ptr(), list.as_ptr()) });
        ErrorQueue::check_status(status).map_err(|_| vm.error::<SslError>("No cipher can be selected."))
    }

    /// Return a dict for each enabled cipher suite, in order of priority.
    fn get_ciphers(&self) -> Gc<List> {
        // SAFETY: only `configure` replaces the list, and no Python code runs here.
        let ciphers = unsafe { cipher::borrow_ciphers(ffi::SSL_CTX_get_ciphers(self.native.as_ptr())) };
        collect_list(ciphers.into_iter().flatten().map(cipher::describe_cipher))
    }

    /// Use only the elliptic curve `name` for key exchange.
    fn set_ecdh_curve(&self, vm: &Vm, name: Value) -> PyResult<()> {
        // SAFETY: the argument is a C string.
        let mut nid = unsafe { ffi::OBJ_sn2nid(path::EncodedPath::new(vm, name)?.0.as_ptr()) };
        if nid == ffi::NID_undef {
            return Err(vm.value_error(format!("unknown elliptic curve name {}", vm.repr(name)?)));
        }
        // SAFETY: the command copies an array of one identifier.
        let status = self.configure(|builder| unsafe {
            ffi::SSL_CTX_ctrl(builder.as_ptr(), ffi::SSL_CTRL_SET_GROUPS, 1, (&raw mut nid).cast())
        });
        ErrorQueue::check_status(status as c_int).or_raise(vm)
    }

    /// Return the counters of the session cache.
    fn session_stats(&self) -> Gc<Dict> {
        let statistics = Dict::new();
        for (name, command) in ffi::SESSION_STATISTICS {
            statistics.set_name(Name::new(name), run_command(&self.get_settings(), command, 0).into_value());
        }
        statistics
    }

    /// The protocol that was passed to the constructor.
    #[py(getter)]
    fn protocol(&self) -> i32 {
        self.protocol
    }

    /// OpenSSL's security level, which limits the algorithms and key sizes.
    #[py(getter)]
    fn security_level(&self) -> u32 {
        self.native.security_level()
    }

    /// Whether a handshake checks that the peer's certificate matches `server_hostname`.
    #[py(getter)]
    fn check_hostname(&self) -> bool {
        self.checks_hostname.get()
    }

    #[py(setter)]
    fn set_check_hostname(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let is_enabled = vm.is_truthy(reject_deletion(vm, "check_hostname", value)?)?;
        if is_enabled && self.verify_mode() == CERT_NONE {
            self.apply_verify_mode(SslVerifyMode::PEER | SslVerifyMode::FAIL_IF_NO_PEER_CERT);
        }
        self.checks_hostname.set(is_enabled);
        Ok(())
    }

    /// OpenSSL's flags for matching host names.
    #[py(getter)]
    fn _host_flags(&self) -> u32 {
        self.host_flags.get()
    }

    #[py(setter, name = "_host_flags")]
    fn set_host_flags(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        self.host_flags.set(convert_argument(vm, reject_deletion(vm, "_host_flags", value)?)?);
        Ok(())
    }

    /// Whether the peer's certificate is ignored, optional or required.
    #[py(getter)]
    fn verify_mode(&self) -> i32 {
        match self.native.verify_mode() {
            mode if mode.contains(SslVerifyMode::FAIL_IF_NO_PEER_CERT) => CERT_REQUIRED,
            mode if mode.contains(SslVerifyMode::PEER) => CERT_OPTIONAL,
            _ => CERT_NONE,
        }
    }

    #[py(setter)]
    fn set_verify_mode(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        self.apply_verify_mode(match convert_argument(vm, reject_deletion(vm, "verify_mode", value)?)? {
            CERT_NONE if self.checks_hostname.get() => {
                return Err(vm.value_error("Cannot set verify_mode to CERT_NONE when check_hostname is enabled."));
            }
            CERT_NONE => SslVerifyMode::NONE,
            CERT_OPTIONAL => SslVerifyMode::PEER,
            CERT_REQUIRED => SslVerifyMode::PEER | SslVerifyMode::FAIL_IF_NO_PEER_CERT,
            _ => return Err(vm.value_error("invalid value for verify_mode")),
        });
        Ok(())
    }

    /// The flags for verifying certificate chains.
    #[py(getter)]
    fn verify_flags(&self) -> u64 {
        // SAFETY: the function only reads the context's parameters.
        unsafe { ffi::X509_VERIFY_PARAM_get_flags(self.get_settings().verify_param().as_ptr()) }
    }

    #[py(setter)]
    fn set_verify_flags(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let flags = convert_unsigned(vm, reject_deletion(vm, "verify_flags", value)?)?;
        let result = self.configure(|builder| {
            builder.verify_param_mut().clear_flags(X509VerifyFlags::from_bits_retain(!flags))?;
            builder.verify_param_mut().set_flags(X509VerifyFlags::from_bits_retain(flags))
        });
        result.or_raise(vm)
    }

    /// The enabled `OP_*` flags.
    #[py(getter)]
    fn options(&self) -> u64 {
        self.get_settings().options().bits()
    }

    #[py(setter)]
    fn set_options(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let options = convert_unsigned(vm, reject_deletion(vm, "options", value)?)?;
        if options & !self.options() & VERSION_OPTIONS != 0 {
            vm.warn::<exc::DeprecationWarning>("ssl.OP_NO_SSL*/ssl.OP_NO_TLS* options are deprecated")?;
        }
        self.configure(|builder| {
            builder.clear_options(SslOptions::from_bits_retain(!options));
            builder.set_options(SslOptions::from_bits_retain(options));
        });
        Ok(())
    }

    /// The lowest allowed protocol version.
    #[py(getter)]
    fn minimum_version(&self) -> i64 {
        self.get_version_limit(ffi::SSL_CTRL_GET_MIN_PROTO_VERSION, PROTO_MINIMUM_SUPPORTED)
    }

    #[py(setter)]
    fn set_minimum_version(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let version = reject_deletion(vm, "minimum_version", value)?;
        self.set_version_limit(vm, ffi::SSL_CTRL_SET_MIN_PROTO_VERSION, PROTO_MINIMUM_SUPPORTED, version)
    }

    /// The highest allowed protocol version.
    #[py(getter)]
    fn maximum_version(&self) -> i64 {
        self.get_version_limit(ffi::SSL_CTRL_GET_MAX_PROTO_VERSION, PROTO_MAXIMUM_SUPPORTED)
    }

    #[py(setter)]
    fn set_maximum_version(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let version = reject_deletion(vm, "maximum_version", value)?;
        self.set_version_limit(vm, ffi::SSL_CTRL_SET_MAX_PROTO_VERSION, PROTO_MAXIMUM_SUPPORTED, version)
    }

    /// The number of TLS 1.3 session tickets that a server sends.
    #[py(getter)]
    fn num_tickets(&self) -> usize {
        self.native.num_tickets()
    }

    #[py(setter)]
    fn set_num_tickets(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let count: i64 = convert_argument(vm, reject_deletion(vm, "num_tickets", value)?)?;
        let count = usize::try_from(count).map_err(|_| vm.value_error("value must be non-negative"))?;
        if self.protocol != PROTOCOL_TLS_SERVER {
            return Err(vm.value_error("SSLContext is not a server context."));
        }
        self.configure(|builder| builder.set_num_tickets(count)).or_raise(vm)
    }

    /// Whether TLS 1.3 clients are authenticated after the handshake, when the server requests it.
    #[py(getter)]
    fn post_handshake_auth(&self) -> bool {
        self.allows_post_handshake_auth.get()
    }

    #[py(setter)]
    fn set_post_handshake_auth(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        self.allows_post_handshake_auth.set(vm.is_truthy(reject_deletion(vm, "post_handshake_auth", value)?)?);
        Ok(())
    }
}
