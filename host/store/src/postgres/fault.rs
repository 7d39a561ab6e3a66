//! What an error from PostgreSQL means for the host. No message holds the URL.

use std::error::Error as _;
use std::io;

use flatrun_kernel::error::Error;
use rustls::AlertDescription::{CertificateExpired, CertificateRevoked, UnknownCA};
use tokio_postgres::error::SqlState;

/// The classes for a broken connection, a deadlock, a lack of room, a shutdown and a failure of the system.
const PASSING: [&str; 5] = ["08", "40", "53", "57", "58"];

#[derive(Debug)]
pub(super) enum Fault {
    /// Another try may work.
    Away(String),
    /// The lease or a claim is gone.
    Fenced(String),
    /// A commit came after the wrong record.
    Stale(String),
    Refused(String),
}

impl Fault {
    pub fn silence() -> Self {
        Self::Away("it does not answer".to_owned())
    }
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        if let Some(told) = error.as_db_error() {
            let why = told.message().to_owned();
            return match told.code().code() {
                "FR001" => Self::Fenced(why),
                "FR002" => Self::Stale(why),
                code if PASSING.iter().any(|class| code.starts_with(class)) => Self::Away(why),
                // It has become a standby.
                _ if *told.code() == SqlState::READ_ONLY_SQL_TRANSACTION => Self::Away(why),
                _ if *told.code() == SqlState::INSUFFICIENT_PRIVILEGE => Self::Refused(format!(
                    "{why}; the role must own the database, or the schema `flatrun` in it"
                )),
                // A prepared statement is another client's, or is gone.
                "42P05" | "26000" => Self::Refused(format!(
                    "{why}; connect directly, or through a pooler in session mode, not transaction mode"
                )),
                _ => Self::Refused(why),
            };
        }
        let why = error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"));
        let io = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
        let tls = io.and_then(|io| io.get_ref()?.downcast_ref());
        if let Some(rustls::Error::AlertReceived(UnknownCA | CertificateExpired | CertificateRevoked)) = tls {
            return Self::Refused(format!("{why}; the server does not take the `sslcert`"));
        }
        if let Some(rustls::Error::InvalidCertificate(_)) = tls {
            return Self::Refused(format!(
                "{why}. Name the server's own certificate as `sslrootcert`, or else its issuer's; then it \
                 must be of X.509 version 3, and for `verify-full` have the URL's host as an alternative name"
            ));
        }
        // Any other failure of TLS comes as invalid data too.
        let is_broken = error.is_closed() || io.is_some_and(|io| io.kind() != io::ErrorKind::InvalidData);
        if is_broken { Self::Away(why) } else { Self::Refused(why) }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Away(why) => Self::Unavailable(format!("the database is away: {why}")),
            Fault::Fenced(why) => Self::Unavailable(format!("this host has lost its sessions: {why}")),
            Fault::Stale(why) => Self::Conflict(why),
            Fault::Refused(why) => Self::Store(format!("cannot use the database: {why}")),
        }
    }
}
