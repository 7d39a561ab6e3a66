//! Connects to a server, over a child process's pipes or over HTTP.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use flatrun_config::Endpoint;
use flatrun_config::secrets::recognize;
use flatrun_kernel::attempt::Attempt;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::RoleClient;
use rmcp::model::ProtocolVersion;
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, RunningService, serve_client_with_lifecycle,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::FixedInterval;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;
use tokio::time::{sleep, timeout};

use super::connection::ProgressListener;
use super::incoming::MessageReader;
use super::pipes::Pipes;
use super::remote::HttpClient;
use super::server::{Owner, Server};
use crate::backend::Fallible;
use crate::capture::Capture;
use crate::credentials::{fill, not_granted};
use crate::shell::daemon::Daemon;
use crate::shell::environment::granted;

/// How much of a server's stderr a message holds.
const STDERR_BYTES: usize = 2048;
/// How long to wait for what a process wrote just before it exited.
const DRAIN: Duration = Duration::from_millis(500);
/// How many times a broken event stream is resumed before its call fails.
const MAX_RESUMPTIONS: usize = 2;
pub(super) const CLOSED: &str = "it closed the connection before it answered";

pub(super) type Service = RunningService<RoleClient, ProgressListener>;

pub(super) struct Process {
    /// These resolve to its exit status in words, and to the head and tail of its stderr.
    exit: Shared<BoxFuture<'static, String>>,
    stderr: Shared<BoxFuture<'static, String>>,
    pub daemon: Daemon,
}

pub(super) async fn open(
    server: &Server,
    cwd: &Path,
    reader: &MessageReader,
) -> Fallible<(Service, Option<Process>)> {
    let automatic = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::LATEST],
        legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
    };
    let open = async |lifecycle| match &server.config.endpoint {
        Endpoint::Stdio { command, env } => start(server, command, env, cwd, reader, lifecycle).await,
        Endpoint::Http { url, headers } => {
            Ok((connect_http(server, url, headers, reader, lifecycle).await?, None))
        }
    };
    match open(automatic).await {
        // Some older servers exit at any first request but `initialize`.
        Err(Attempt::Failed(_)) => open(ClientLifecycleMode::Initialize).await,
        opened => opened,
    }
}

async fn start(
    server: &Server,
    command: &[String],
    env: &BTreeMap<String, String>,
    cwd: &Path,
    reader: &MessageReader,
    lifecycle: ClientLifecycleMode,
) -> Fallible<(Service, Option<Process>)> {
    let failed = |why: &str| server.failed("did not start", why);
    let variables = granted(env, &server.config.secrets, &server.secrets)?;
    let dir = match &server.owner {
        Owner::Config(dir) => dir,
        Owner::Session(_) => cwd,
    };
    let started = server.shared.daemons.start(command, dir.to_owned(), variables);
    let (mut child, daemon) =
        started.map_err(|error| failed(&format!("cannot run `{}`: {error}", command[0])))?;
    let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((stdin, stdout), stderr) = pipes.ok_or_else(|| failed("it has no pipes"))?;
    let capture = Capture::new(STDERR_BYTES, &server.redactor(), Arc::new(|_| {}));
    let process = Process {
        exit: in_background(async move {
            child.wait().await.map_or_else(|why| why.to_string(), |status| status.to_string())
        }),
        stderr: in_background(read_all(stderr, capture)),
        daemon,
    };
    let pipes = Pipes::new(stdin, stdout, reader.clone());
    match serve_client_with_lifecycle(ProgressListener::default(), pipes, lifecycle).await {
        Ok(service) => Ok((service, Some(process))),
        Err(error) => Err(failed(&explain(describe(&error), Some(&process)).await)),
    }
}

async fn connect_http(
    server: &Server,
    url: &Url,
    headers: &BTreeMap<String, String>,
    reader: &MessageReader,
    lifecycle: ClientLifecycleMode,
) -> Fallible<Service> {
    let failed = |why: &str| server.failed("cannot be reached", why);
    let mut filled = HashMap::new();
    for (name, template) in headers {
        let is_granted = |name: &str| server.config.secrets.iter().any(|granted| granted == name);
        let text = fill(template, &server.secrets, |name| {
            is_granted(name).then_some(()).ok_or_else(|| not_granted(name))
        })?;
        let value = HeaderValue::from_bytes(text.as_ref().unwrap_or(template).as_bytes());
        let (Ok(name), Ok(value)) = (name.parse::<HeaderName>(), value) else {
            return Err(failed(&format!("the header {name:?} cannot be sent as it is")));
        };
        filled.insert(name, value);
    }
    // The URL may hold a credential, and the server's errors may quote it.
    recognize::in_url(&server.name, url.as_str()).iter().for_each(|private| server.hide(private));
    let client = server.shared.client.for_url(url).await.map_err(|why| failed(&why))?.clone();
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(filled);
    let mut resumption = FixedInterval::default();
    resumption.max_times = Some(MAX_RESUMPTIONS);
    config.retry_config = Arc::new(resumption);
    // The executor's `limit` already bounds the calls. A second bound here would make a list or a ping wait
    // behind them.
    config.max_concurrent_requests = usize::MAX;
    let remote = HttpClient { client, reader: reader.clone(), redactor: server.redactor() };
    let transport = StreamableHttpClientTransport::with_client(remote, config);
    serve_client_with_lifecycle(ProgressListener::default(), transport, lifecycle)
        .await
        .map_err(|error| failed(&describe(&error)))
}

/// Words the error for people. The SDK's own messages contain Rust type names.
fn describe(error: &ClientInitializeError) -> String {
    match error {
        ClientInitializeError::JsonRpcError(error) => error.message.to_string(),
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => describe(fallback),
        ClientInitializeError::NoCompatibleProtocolVersion { server_supported, .. } => {
            let revisions = Vec::from_iter(server_supported.iter().map(ProtocolVersion::as_str));
            format!("it speaks a revision of MCP that flatrun does not: {}", revisions.join(", "))
        }
        ClientInitializeError::ConnectionClosed(_) | ClientInitializeError::TransportError { .. } => {
            CLOSED.to_owned()
        }
        _ => "its answer is not an MCP handshake".to_owned(),
    }
}

/// Says how the process ended, if it has, since that is more useful than the `error` which its exit caused.
pub(super) async fn explain(error: String, process: Option<&Process>) -> String {
    let Some(process) = process else { return error };
    let Ok(exit) = timeout(DRAIN, process.exit.clone()).await else { return error };
    let stderr = timeout(DRAIN, process.stderr.clone()).await.unwrap_or_default();
    format!("it ended ({exit})\n{stderr}").trim_end().to_owned()
}

impl Process {
    pub fn has_exited(&self) -> bool {
        self.exit.clone().now_or_never().is_some()
    }

    /// Resolves shortly after the process exits, which leaves time to read a last answer.
    pub async fn until_exit(&self) {
        self.exit.clone().await;
        sleep(DRAIN).await;
    }
}

fn in_background(task: impl Future<Output = String> + Send + 'static) -> Shared<BoxFuture<'static, String>> {
    tokio::spawn(task).map(Result::unwrap_or_default).boxed().shared()
}

async fn read_all(mut stderr: ChildStderr, mut capture: Capture) -> String {
    let mut chunk = vec![0; 8192];
    while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
        capture.push(&chunk[..length]);
    }
    capture.finish().text
}
