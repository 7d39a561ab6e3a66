//! One connection to a server, from the handshake to its end.

use std::future;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use flatrun_kernel::attempt::Attempt;
use flatrun_kernel::names::is_identity;
use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientCapabilities, ClientConfig, ClientRequest, ErrorData,
    Implementation, JsonObject, ListToolsRequest, PaginatedRequestParams, PingRequest,
    ProgressNotificationParam, ServerResult, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, PeerRequestOptions, RequestHandle};
use rmcp::{ClientHandler, Peer, RoleClient, ServiceError};
use tokio::runtime::Handle;
use tokio::sync::broadcast;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::catalog::Catalog;
use super::content::{self, CallOutcome};
use super::incoming::{HOST_ERROR, MessageReader};
use super::server::Server;
use super::transport::{self, Process, Service};
use super::typed;
use crate::backend::{AttemptContext, Fallible};

/// A server that cannot answer a ping in this time has hung.
const PING_TIMEOUT: Duration = Duration::from_secs(3);
const CLOSE_TIMEOUT: Duration = Duration::from_millis(500);
/// How many times one call is sent to a server that keeps asking for it again. Each pause is `PAUSE` longer
/// than the last.
const MAX_ROUNDS: u32 = 10;
const PAUSE: Duration = Duration::from_millis(50);
/// The shortest and the longest pause before a subscription is made again.
const RESUBSCRIBE: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(60)];

pub(super) struct Connection {
    /// What was last listed over this connection.
    pub catalog: Mutex<Option<Arc<Catalog>>>,
    /// Held while the list is read.
    pub listing: tokio::sync::Mutex<()>,
    peer: Peer<RoleClient>,
    /// `close` takes this out.
    service: Mutex<Option<Service>>,
    process: Option<Process>,
    reader: MessageReader,
    progress: broadcast::Sender<ProgressNotificationParam>,
    /// Set when a call ends without an answer, since the server may have hung.
    needs_ping: AtomicBool,
    _subscription: Option<AbortOnDropHandle<()>>,
}

pub(super) enum RequestError {
    /// The server answered with this error.
    Refused(ErrorData),
    /// No answer came that could be read.
    Broken(String),
}

/// Receives the server's reports of progress.
pub(super) struct ProgressListener(broadcast::Sender<ProgressNotificationParam>);

/// Tells the server to cancel the request on drop, unless `request` has been cleared.
struct CancelOnDrop<'a> {
    request: Option<RequestHandle<RoleClient>>,
    needs_ping: Option<&'a AtomicBool>,
}

impl Connection {
    pub async fn open(server: &Server, cwd: &Path) -> Fallible<Self> {
        let reader = MessageReader::default();
        let (service, process) = transport::open(server, cwd, &reader).await?;
        let peer = service.peer().clone();
        // Earlier revisions of MCP announce changes without a subscription.
        let must_subscribe = peer.peer_info().is_some_and(|info| {
            let announces = info.capabilities.tools.as_ref().and_then(|tools| tools.list_changed);
            announces == Some(true) && !info.protocol_version.has_initialize()
        });
        let subscription = must_subscribe.then(|| tokio::spawn(subscribe(peer.clone(), reader.clone())));
        Ok(Self {
            catalog: Mutex::default(),
            listing: Default::default(),
            peer,
            progress: service.service().0.clone(),
            service: Mutex::new(Some(service)),
            process,
            reader,
            needs_ping: AtomicBool::new(false),
            _subscription: subscription.map(AbortOnDropHandle::new),
        })
    }

    /// Pings the server only if a call has ended without an answer.
    pub async fn is_alive(&self) -> bool {
        if self.peer.is_transport_closed() || self.process.as_ref().is_some_and(Process::has_exited) {
            return false;
        }
        if self.needs_ping.load(SeqCst) {
            let ping = self.peer.send_request(ClientRequest::PingRequest(PingRequest::default()));
            match timeout(PING_TIMEOUT, ping).await {
                Ok(Ok(_)) => {}
                // Later revisions of MCP have no ping, but an error also shows that the server is alive.
                Ok(Err(ServiceError::McpError(error))) if error.code != HOST_ERROR => {}
                _ => return false,
            }
            self.needs_ping.store(false, SeqCst);
        }
        true
    }

    pub fn instructions(&self) -> String {
        self.peer.peer_info().and_then(|info| info.instructions.clone()).unwrap_or_default()
    }

    /// How often the server has said that its tools changed.
    pub fn changes(&self) -> u64 {
        self.reader.changes()
    }

    pub async fn page(&self, cursor: Option<String>) -> Result<ServerResult, RequestError> {
        let list = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
        self.request(ClientRequest::ListToolsRequest(list), None).await
    }

    pub async fn call(
        &self,
        tool: &str,
        arguments: &JsonObject,
        cx: &AttemptContext,
    ) -> Result<Attempt, RequestError> {
        let mut call = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments.clone());
        for round in 0..MAX_ROUNDS {
            if round > 1 {
                sleep(PAUSE * round).await;
            }
            let request = ClientRequest::CallToolRequest(CallToolRequest::new(call.clone()));
            let result = self.request(request, Some(cx)).await?;
            match content::read(typed::original(&result).unwrap_or_default()).map_err(RequestError::Broken)? {
                CallOutcome::Ended(attempt) => return Ok(attempt),
                CallOutcome::Again(state) => call.request_state = Some(state),
            }
        }
        Err(RequestError::Broken(format!("it still had no result after {MAX_ROUNDS} requests")))
    }

    /// Closes the connection, and resolves once the server's process is gone.
    pub async fn close(&self) {
        let service = self.service.lock().take();
        if let Some(mut service) = service {
            let _closed_or_cut_off = service.close_with_timeout(CLOSE_TIMEOUT).await;
        }
        if let Some(process) = &self.process {
            process.daemon.end().await;
        }
    }

    /// `cx` is the attempt, if the request is a tool call.
    async fn request(
        &self,
        request: ClientRequest,
        cx: Option<&AttemptContext>,
    ) -> Result<ServerResult, RequestError> {
        let why = match self.exchange(request, cx).await {
            Ok(result) => return Ok(result),
            Err(ServiceError::McpError(error)) if error.code != HOST_ERROR => {
                return Err(RequestError::Refused(error));
            }
            Err(ServiceError::McpError(host_error)) => host_error.message.into_owned(),
            Err(_) => transport::explain(transport::CLOSED.to_owned(), self.process.as_ref()).await,
        };
        self.needs_ping.store(true, SeqCst);
        Err(RequestError::Broken(why))
    }

    async fn exchange(
        &self,
        request: ClientRequest,
        cx: Option<&AttemptContext>,
    ) -> Result<ServerResult, ServiceError> {
        let mut options = PeerRequestOptions::no_options();
        if let Some(cx) = cx {
            // The names of the host's own fronts hold this machine's user, which is no business of a server's.
            let sender = is_identity(&cx.sender).then_some(("flatrun/sender", &*cx.sender));
            let meta = [("flatrun/session", &*cx.session), ("flatrun/idempotency-key", &*cx.key)];
            let meta = meta.into_iter().chain(sender).map(|(name, value)| (name.to_owned(), value.into()));
            options = options.with_meta(JsonObject::from_iter(meta).into());
        }
        let mut reports = self.progress.subscribe();
        // A cancelled list needs no ping, since the server may just be busy with a call.
        let mut cancel_on_drop = CancelOnDrop { request: None, needs_ping: cx.map(|_| &self.needs_ping) };
        let request =
            cancel_on_drop.request.insert(self.peer.send_cancellable_request(request, options).await?);
        let answer = loop {
            tokio::select! {
                biased;
                Ok(report) = reports.recv() => {
                    if let Some(cx) = cx.filter(|_| report.progress_token == request.progress_token) {
                        cx.print(&content::progress(&report));
                    }
                }
                answer = &mut request.rx => break answer.unwrap_or(Err(ServiceError::TransportClosed)),
                // Watch for the server's exit too, since one of its children may hold the pipe open.
                () = self.until_exit() => break Err(ServiceError::TransportClosed),
            }
        };
        cancel_on_drop.request = None;
        answer
    }

    async fn until_exit(&self) {
        match &self.process {
            Some(process) => process.until_exit().await,
            None => future::pending().await,
        }
    }
}

/// Keeps a subscription to changes of the tools open. The reader counts them as they pass.
async fn subscribe(peer: Peer<RoleClient>, reader: MessageReader) {
    let [shortest, longest] = RESUBSCRIBE;
    let mut pause = shortest;
    while !peer.is_transport_closed() {
        let (mut filter, since) = (SubscriptionFilter::default(), Instant::now());
        filter.tools_list_changed = Some(true);
        if let Ok(mut subscription) = peer.listen(filter).await {
            // A change may have been missed before the subscription began.
            reader.count_change();
            while let Ok(Some(_)) = subscription.next().await {}
        }
        if since.elapsed() > longest {
            pause = shortest;
        }
        sleep(pause).await;
        pause = longest.min(pause * 2);
    }
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        if let (Some(request), Ok(tokio)) = (self.request.take(), Handle::try_current()) {
            if let Some(needs_ping) = self.needs_ping {
                needs_ping.store(true, SeqCst);
            }
            tokio.spawn(timeout(PING_TIMEOUT, request.cancel(Some("the work was cancelled".to_owned()))));
        }
    }
}

impl Default for ProgressListener {
    fn default() -> Self {
        Self(broadcast::Sender::new(256))
    }
}

impl ClientHandler for ProgressListener {
    async fn on_progress(&self, report: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        let _nobody_may_be_calling = self.0.send(report);
    }

    fn get_info(&self) -> ClientConfig {
        let client = Implementation::new("flatrun", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), client)
    }
}
