//! Listeners, and their end.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use axum::Router;
use axum::http::header;
use axum::serve::{Listener, ListenerExt};
use tokio::net::{TcpListener, UnixListener};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{Problem, Token, router};
use crate::{Error, Host};

const SOCKET: &str = "socket";
/// The shortest that any system allows for a socket's path.
const LONGEST_SOCKET_PATH: usize = 103;
/// For answers that are on their way. A reader that takes longer is cut off.
const FLUSH: Duration = Duration::from_millis(500);

/// The path to a store's socket, however deep the store lies.
pub(crate) struct SocketPath {
    pub path: PathBuf,
    _folder: Option<File>,
}

impl SocketPath {
    pub fn of(store: &Path) -> io::Result<Self> {
        let path = store.join(SOCKET);
        if path.as_os_str().len() <= LONGEST_SOCKET_PATH {
            return Ok(Self { path, _folder: None });
        }
        let folder = File::open(store)?;
        Ok(Self {
            path: format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()).into(),
            _folder: Some(folder),
        })
    }
}

fn bind(store: &Path) -> io::Result<UnixListener> {
    let socket = SocketPath::of(store)?;
    // One that a killed holder left is ours to replace, since we hold the lock.
    let _missing_is_fine = fs::remove_file(&socket.path);
    let listener = UnixListener::bind(&socket.path)?;
    fs::set_permissions(&socket.path, Permissions::from_mode(0o600))?;
    Ok(listener)
}

/// Answers every request with `why`, for a host that cannot start yet.
pub(crate) async fn refuse_all(listener: &TcpListener, why: Error) -> io::Result<()> {
    let twin = TcpListener::from_std(listener.as_fd().try_clone_to_owned()?.into())?;
    // A connection that was kept would go on being refused once the host has started.
    let refuse = async move || ([(header::CONNECTION, "close")], Problem::from(why));
    axum::serve(twin, Router::new().fallback(refuse)).await
}

pub(crate) struct Server {
    host: Host,
    stop: CancellationToken,
    listeners: JoinSet<io::Result<()>>,
}

impl Server {
    /// Serves the private socket of the store that `host` holds.
    pub fn start(host: Host) -> Result<Self, Error> {
        let store = host.runtime().folder.path();
        let listener = bind(store)
            .map_err(|error| Error::Store(format!("cannot make a socket in {}: {error}", store.display())))?;
        let mut server = Self { host, stop: CancellationToken::new(), listeners: JoinSet::new() };
        server.serve(listener, None);
        Ok(server)
    }

    pub fn host(&self) -> &Host {
        &self.host
    }

    pub fn listen(&mut self, listener: TcpListener, token: Token) {
        self.serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), Some(token));
    }

    fn serve(&mut self, listener: impl Listener<Addr: std::fmt::Debug>, token: Option<Token>) {
        let serving = axum::serve(listener, router(self.host.clone(), token));
        self.listeners
            .spawn(serving.with_graceful_shutdown(self.stop.clone().cancelled_owned()).into_future());
    }

    /// Ends the host's sessions where they stand, answers the callers that wait, and lets go of the store.
    pub async fn close(self) -> Result<(), Error> {
        let runtime = self.host.runtime();
        runtime.abort();
        self.stop.cancel();
        let _missing_is_fine = fs::remove_file(runtime.folder.path().join(SOCKET));
        let _flushed_or_cut_off = tokio::time::timeout(FLUSH, self.listeners.join_all()).await;
        runtime.release().await
    }
}
