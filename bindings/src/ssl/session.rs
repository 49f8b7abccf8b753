//! `SSLSession`.

use super::context::Context;
use super::{NativeFootprint, ffi};
use foreign_types::ForeignType;
use gantry_runtime::prelude::*;
use openssl::ssl::SslSession;

/// The approximate size of a session, with its ticket and the peer's certificates.
const SESSION_SIZE: usize = 8 << 10;

/// The state with which a client resumes a TLS session.
#[py_class(name = "SSLSession", module = "_ssl", system, unhashable)]
pub struct Session {
    header: Header,
    #[untraced]
    pub session: SslSession,
    pub context: Gc<Context>,
    footprint: NativeFootprint,
}

impl Session {
    pub fn new(session: SslSession, context: Gc<Context>) -> Gc<Self> {
        Session { header: Header::new(), session, context, footprint: NativeFootprint::new(SESSION_SIZE) }.alloc()
    }
}

#[py_methods]
impl Session {
    #[py(operators(Eq, Ne))]
    fn __compare__(&self, op: CompareOp, other: Gc<Session>) -> bool {
        op.test_ordering(self.session.id().cmp(other.session.id()))
    }

    /// The session's identifier.
    #[py(getter)]
    fn id(&self) -> Gc<Bytes> {
        Bytes::new(self.session.id())
    }

    /// The creation time, in seconds since the epoch.
    #[py(getter)]
    fn time(&self) -> i64 {
        self.session.time()
    }

    /// The session's lifetime in seconds.
    #[py(getter)]
    fn timeout(&self) -> i64 {
        self.session.timeout()
    }

    /// The ticket's lifetime in seconds, according to the server.
    #[py(getter)]
    fn ticket_lifetime_hint(&self) -> u64 {
        // SAFETY: `self` owns a reference to the session.
        unsafe { ffi::SSL_SESSION_get_ticket_lifetime_hint(self.session.as_ptr()) }
    }

    /// Whether the server issued a ticket for the session.
    #[py(getter)]
    fn has_ticket(&self) -> bool {
        // SAFETY: `self` owns a reference to the session.
        unsafe { ffi::SSL_SESSION_has_ticket(self.session.as_ptr()) != 0 }
    }
}
