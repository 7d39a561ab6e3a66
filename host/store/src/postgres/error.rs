//! What an error from PostgreSQL means for the host. No message holds the URL.

use std::error::Error as _;
use std::io;

use flatrun_kernel::error::Error;
use rustls::AlertDescription::{CertificateExpired, CertificateRevoked, UnknownCA};
use tokio_postgres::error::SqlState;

/// The SQLSTATE classes for a broken connection, a deadlock, a lack of resources, a shutdown and a
/// failure of the system.
const TRANSIENT: [&str; 5] = ["08", "40", "53", "57", "58"];

#[derive(Debug)]
pub(super) enum DbError {
    /// Another try may work.
    Unavailable(String),
    /// The lease or a claim is gone.
    Fenced(String),
    /// A commit expected another record to be its session's newest.
    Stale(String),
    Refused(String),
}

impl DbError {
    pub fn no_answer() -> Self {
        Self::Unavailable("it does not answer".to_owned())
    }
}

impl From<tokio_postgres::Error> for DbError {
    fn from(error: tokio_postgres::Error) -> Self {
        if let Some(reported) = error.as_db_error() {
            let why = reported.message().to_owned();
            return match reported.code().code() {
                "FR001" => Self::Fenced(why),
                "FR002" => Self::Stale(why),
                code if TRANSIENT.iter().any(|class| code.starts_with(class)) => Self::Unavailable(why),
                // The server has become a standby.
                _ if *reported.code() == SqlState::READ_ONLY_SQL_TRANSACTION => Self::Unavailable(why),
                _ if *reported.code() == SqlState::INSUFFICIENT_PRIVILEGE => Self::Refused(format!(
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
        // Invalid data means some other failure of TLS, which another try would not mend.
        let is_broken = error.is_closed() || io.is_some_and(|io| io.kind() != io::ErrorKind::InvalidData);
        if is_broken { Self::Unavailable(why) } else { Self::Refused(why) }
    }
}

impl From<DbError> for Error {
    fn from(error: DbError) -> Self {
        match error {
            DbError::Unavailable(why) => Self::Unavailable(format!("the database is away: {why}")),
            DbError::Fenced(why) => Self::Unavailable(format!("this host has lost its sessions: {why}")),
            DbError::Stale(why) => Self::Conflict(why),
            DbError::Refused(why) => Self::Store(format!("cannot use the database: {why}")),
        }
    }
}
