//! Starts and stops the listeners: the private socket, and TCP.

mod capacity;
mod connection;
#[cfg(test)]
mod tests;
mod timeouts;

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use crate::process::{install_tls, open_file_limit};
use crate::{Error, Host};
use axum::Router;
use axum::http::header;
use tokio::net::{TcpListener, TcpStream, UnixListener};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::capacity::Capacity;
use self::connection::Acceptor;
use super::{Problem, Tokens, router};

const SOCKET: &str = "socket";
/// The shortest that any system allows for a socket's path.
const LONGEST_SOCKET_PATH: usize = 103;
/// How long a closing server lets clients read the answers that are on their way.
const FLUSH: Duration = Duration::from_millis(500);

/// The path to a store's socket. If that is too long for a socket, it goes through an open folder in `/proc`.
#[expect(missing_docs, reason = "it is no part of the API")]
pub struct SocketPath {
    pub path: PathBuf,
    _folder: Option<File>,
}

#[expect(missing_docs, reason = "it is no part of the API")]
impl SocketPath {
    pub fn of(store: &Path) -> io::Result<Self> {
        let path = store.join(SOCKET);
        if path.as_os_str().len() <= LONGEST_SOCKET_PATH {
            return Ok(Self { path, _folder: None });
        }
        let folder = File::open(store)?;
        let path = format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()).into();
        Ok(Self { path, _folder: Some(folder) })
    }

    /// A client for the socket. It works only while this value lives.
    pub fn client(&self) -> reqwest::Result<reqwest::Client> {
        // reqwest demands a TLS provider although the socket has no TLS. With no roots, none are read from disk.
        install_tls();
        reqwest::Client::builder().tls_certs_only([]).no_proxy().unix_socket(self.path.clone()).build()
    }
}

fn bind(store: &Path) -> io::Result<UnixListener> {
    let socket = SocketPath::of(store)?;
    // A killed host may have left its socket. This process holds the store's lock, so it may replace it.
    let _missing_is_fine = fs::remove_file(&socket.path);
    let listener = UnixListener::bind(&socket.path)?;
    fs::set_permissions(&socket.path, Permissions::from_mode(0o600))?;
    Ok(listener)
}

/// Answers every request with `why`, for a host that cannot start yet.
pub async fn refuse_all(listener: &TcpListener, why: Error) -> io::Result<()> {
    // Close each connection, or a client that kept it would still be refused once the host has started.
    let refuse = async move || ([(header::CONNECTION, "close")], Problem::from(why));
    let acceptor = Acceptor::new(Router::new().fallback(refuse), Arc::new(Capacity::new(open_file_limit())));
    acceptor.accept_all(|context| poll_tcp(listener, context)).await;
    Ok(())
}

fn poll_tcp(listener: &TcpListener, context: &mut Context<'_>) -> Poll<io::Result<TcpStream>> {
    listener.poll_accept(context).map_ok(|(stream, _)| {
        let _only_for_speed = stream.set_nodelay(true);
        stream
    })
}

/// Serves a host to other processes: the `flatrun` command, the inspector, clients and workers.
///
/// ```
#[doc = include_str!("../embed/example.md")]
/// let mut server = flatrun::http::Server::start(host)?;
/// server.listen(tokio::net::TcpListener::bind("127.0.0.1:0").await?, "a long random token")?;
/// # Ok(server.close().await?)
/// # }
/// ```
pub struct Server {
    host: Host,
    stop: CancellationToken,
    capacity: Arc<Capacity>,
    listeners: JoinSet<()>,
}

impl Server {
    /// Serves the private socket of the store that `host` holds, through which the `flatrun` command reaches it.
    pub fn start(host: Host) -> Result<Self, Error> {
        let store = host.folder();
        let listener = bind(store)
            .map_err(|error| Error::Store(format!("cannot make a socket in {}: {error}", store.display())))?;
        let capacity = Arc::new(Capacity::new(open_file_limit()));
        let mut server = Self { host, stop: CancellationToken::new(), capacity, listeners: JoinSet::new() };
        let accept =
            move |context: &mut Context<'_>| listener.poll_accept(context).map_ok(|(stream, _)| stream);
        server.listeners.spawn(server.acceptor(None).accept_all(accept));
        Ok(server)
    }

    /// The host that it serves.
    pub fn host(&self) -> &Host {
        &self.host
    }

    /// Serves the HTTP API and the inspector on TCP too. `token` is the host's own, which can do all that the
    /// config allows. It must not be empty.
    pub fn listen(&mut self, listener: TcpListener, token: &str) -> Result<(), Error> {
        let token = token.trim();
        if token.is_empty() {
            return Err(Error::Invalid("the host's token cannot be empty".to_owned()));
        }
        self.host.hide_secret(token)?;
        self.host.start_metrics();
        self.host.expect_workers();
        let acceptor = self.acceptor(Some(Tokens::new(token)));
        self.listeners.spawn(acceptor.accept_all(move |context| poll_tcp(&listener, context)));
        Ok(())
    }

    /// Only the private socket has no token.
    fn acceptor(&self, token: Option<Arc<Tokens>>) -> Acceptor {
        Acceptor {
            is_private: token.is_none(),
            stop: self.stop.clone(),
            host: Some(self.host.clone()),
            ..Acceptor::new(router(self.host.clone(), token), Arc::clone(&self.capacity))
        }
    }

    /// As [`Host::close`], and it stops serving.
    pub async fn close(self) -> Result<(), Error> {
        self.host.drain().await;
        self.close_now().await
    }

    /// Ends the host's sessions where they stand, answers the callers that wait, and lets go of the store.
    pub async fn close_now(self) -> Result<(), Error> {
        self.host.abort();
        self.stop.cancel();
        let _missing_is_fine = fs::remove_file(self.host.folder().join(SOCKET));
        let _flushed_or_cut_off = tokio::time::timeout(FLUSH, self.listeners.join_all()).await;
        self.host.close_now().await
    }
}
