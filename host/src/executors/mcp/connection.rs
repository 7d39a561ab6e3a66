//! One conversation with a server, from its start to its end.

use std::future;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use flatrun_kernel::attempt::{Attempt, kind};
use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientCapabilities, ClientConfig, ClientRequest, ErrorCode,
    Implementation, JsonObject, PingRequest, ProgressNotificationParam, ServerResult,
};
use rmcp::service::{NotificationContext, PeerRequestOptions, RequestHandle, RunningService};
use rmcp::{ClientHandler, RoleClient, ServiceError};
use tokio::runtime::Handle;
use tokio::sync::broadcast;
use tokio::time::timeout;

use super::content::{self, Tools};
use super::server::Server;
use super::transport::{self, Process};

/// A server that cannot answer a ping in this time has hung.
const PING: Duration = Duration::from_secs(3);
const FAREWELL: Duration = Duration::from_millis(500);

pub(super) struct Connection {
    service: RunningService<RoleClient, Listener>,
    process: Option<Process>,
    /// Set when a call ends without an answer.
    in_doubt: AtomicBool,
    tools: Mutex<Option<Arc<Tools>>>,
}

/// Takes the server's notifications.
pub(super) struct Listener {
    progress: broadcast::Sender<ProgressNotificationParam>,
    tools_changed: AtomicBool,
}

/// Tells the server to stop, unless the request has been taken out.
struct Outstanding<'a> {
    request: Option<RequestHandle<RoleClient>>,
    in_doubt: &'a AtomicBool,
}

impl Connection {
    pub async fn open(server: &Server, cwd: &Path) -> Result<Self, Attempt> {
        let (service, process) = transport::open(server, cwd).await?;
        Ok(Self { service, process, in_doubt: AtomicBool::new(false), tools: Mutex::default() })
    }

    /// It asks the server only if there is a doubt.
    pub async fn is_alive(&self) -> bool {
        if self.service.is_transport_closed() || self.process.as_ref().is_some_and(Process::has_exited) {
            return false;
        }
        if self.in_doubt.load(SeqCst) {
            let ping = self.service.send_request(ClientRequest::PingRequest(PingRequest::default()));
            // Later revisions have no ping, but a refusal is an answer too.
            if !matches!(timeout(PING, ping).await, Ok(Ok(_) | Err(ServiceError::McpError(_)))) {
                return false;
            }
            self.in_doubt.store(false, SeqCst);
        }
        true
    }

    /// Every page of the list, asked for again once the server says that it has changed.
    pub async fn tools(&self, server: &str) -> Result<Arc<Tools>, String> {
        if self.service.service().tools_changed.swap(false, SeqCst) {
            self.tools.lock().take();
        }
        if let Some(tools) = self.tools.lock().clone() {
            return Ok(tools);
        }
        let listed = match self.service.list_all_tools().await {
            Ok(listed) => listed,
            // It may serve only prompts or resources.
            Err(ServiceError::McpError(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => Vec::new(),
            Err(error) => return Err(self.explain(&error).await),
        };
        Ok(Arc::clone(self.tools.lock().insert(Arc::new(content::tools(server, listed)))))
    }

    /// The error is a fault of the server's, not of the tool's.
    pub async fn call(
        &self,
        tool: &str,
        arguments: JsonObject,
        show: &(dyn Fn(&str) + Send + Sync),
    ) -> Result<Attempt, String> {
        match self.request(tool, arguments, show).await {
            Ok(ServerResult::CallToolResult(result)) => Ok(content::result(result)),
            Ok(_) => Err("it gave no tool result, and may want input that flatrun does not offer".to_owned()),
            Err(ServiceError::McpError(error)) => {
                let kind =
                    if error.code == ErrorCode::INVALID_PARAMS { kind::INVALID_INPUT } else { kind::ERROR };
                Ok(content::failure(kind, error.message.into_owned()))
            }
            Err(error) => {
                self.in_doubt.store(true, SeqCst);
                Err(self.explain(&error).await)
            }
        }
    }

    pub async fn close(mut self) {
        let _closed_or_cut_off = self.service.close_with_timeout(FAREWELL).await;
    }

    async fn request(
        &self,
        tool: &str,
        arguments: JsonObject,
        show: &(dyn Fn(&str) + Send + Sync),
    ) -> Result<ServerResult, ServiceError> {
        let mut reports = self.service.service().progress.subscribe();
        let call =
            CallToolRequest::new(CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments));
        let sent = self
            .service
            .send_cancellable_request(ClientRequest::CallToolRequest(call), PeerRequestOptions::no_options());
        let mut outstanding = Outstanding { request: None, in_doubt: &self.in_doubt };
        let request = outstanding.request.insert(sent.await?);
        let answer = loop {
            tokio::select! {
                biased;
                Ok(report) = reports.recv() => if report.progress_token == request.progress_token {
                    show(&content::progress(&report));
                },
                answer = &mut request.rx => break answer.unwrap_or(Err(ServiceError::TransportClosed)),
                // A child of its own may be holding the pipe open.
                () = self.until_exit() => break Err(ServiceError::TransportClosed),
            }
        };
        outstanding.request = None;
        answer
    }

    async fn until_exit(&self) {
        match &self.process {
            Some(process) => process.until_exit().await,
            None => future::pending().await,
        }
    }

    async fn explain(&self, error: &ServiceError) -> String {
        transport::explain(error, self.process.as_ref()).await
    }
}

impl Drop for Outstanding<'_> {
    fn drop(&mut self) {
        if let (Some(request), Ok(tokio)) = (self.request.take(), Handle::try_current()) {
            self.in_doubt.store(true, SeqCst);
            tokio.spawn(timeout(PING, request.cancel(Some("the work was cancelled".to_owned()))));
        }
    }
}

impl Default for Listener {
    fn default() -> Self {
        Self { progress: broadcast::Sender::new(256), tools_changed: AtomicBool::new(false) }
    }
}

impl ClientHandler for Listener {
    async fn on_progress(&self, report: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        let _nobody_may_be_calling = self.progress.send(report);
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.tools_changed.store(true, SeqCst);
    }

    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(
            ClientCapabilities::default(),
            Implementation::new("flatrun", env!("CARGO_PKG_VERSION")),
        )
    }
}
