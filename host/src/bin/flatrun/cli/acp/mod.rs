//! `flatrun acp`: an agent of the Agent Client Protocol, version 1, on stdin and stdout.

mod compaction;
mod finish;
mod list;
mod open_session;
mod params;
mod prompts;
mod questions;
mod rpc;
mod tools;
mod updates;
mod usage;

use std::collections::HashMap;

use agent_client_protocol_schema::{
    AgentCapabilities, CancelNotification, CancelRequestNotification, CloseSessionRequest, Implementation,
    InitializeResponse, McpCapabilities, Meta, NewSessionResponse, PromptCapabilities, ProtocolVersion,
    RequestId, SessionCapabilities, SessionCloseCapabilities, SessionListCapabilities,
};
use anyhow::Result;
use flatrun::{Builder, ControlStatus, Json};
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::timeout;

use self::open_session::{Command, OpenSession};
use self::params::{ClientSupport, Initialize, Load, Open, Prompt, Workspace};
use self::rpc::{Failure, Frame, Peer, params};
use super::SIGNAL_WAIT;
use super::exit::Exit;
use super::link::Link;
use super::signals::Signals;
use flatrun::http::wire;

/// Routes each frame to the task that handles it, and never waits.
struct Agent<'a> {
    link: &'a Link,
    peer: Peer,
    /// `None` until `initialize`.
    support: Option<ClientSupport>,
    open_sessions: HashMap<String, mpsc::UnboundedSender<Command>>,
    tasks: FuturesUnordered<LocalBoxFuture<'a, ()>>,
}

pub(super) async fn run(builder: Builder) -> Result<Exit> {
    let link = Link::new(builder)?;
    let mut signals = Signals::listen()?;
    let (peer, mut written) = Peer::on_stdout();
    let mut frames = rpc::from_stdin();
    let mut agent =
        Agent { link: &link, peer, support: None, open_sessions: HashMap::new(), tasks: Default::default() };
    let mut signal = loop {
        tokio::select! {
            frame = frames.recv() => match frame {
                Some(frame) => agent.take(frame),
                None => break None,
            },
            Some(()) = agent.tasks.next() => {}
            _ = &mut written => break None,
            signal = signals.next() => break Some(signal),
        }
    };
    agent.send_to_all(|| Command::Leave(signal.map(|signal| signal.name)));
    if signal.is_none() {
        signal = tokio::select! {
            () = async { agent.tasks.by_ref().collect::<()>().await; link.drain().await } => None,
            signal = signals.next() => Some(signal),
        };
    }
    if let Some(signal) = signal {
        let has_left = tokio::select! {
            () = agent.tasks.by_ref().collect::<()>() => true,
            () = signals.wait(SIGNAL_WAIT) => false,
        };
        agent.tasks.clear();
        link.cut_short(signal.name, async {
            if has_left {
                signals.wait(SIGNAL_WAIT).await
            }
        })
        .await;
    }
    drop(agent);
    link.close().await?;
    if !written.is_terminated() {
        let _the_client_may_not_read = timeout(SIGNAL_WAIT, written).await;
    }
    Ok(signal.map_or(Exit::Done, |signal| signal.exit))
}

impl Agent<'_> {
    fn take(&mut self, frame: Frame) {
        match frame {
            Frame::Malformed { id, failure } => self.peer.fail(&id, failure),
            Frame::Response { id, result } => {
                self.send_to_all(|| Command::Response(id.clone(), result.clone()))
            }
            Frame::Call { id: Some(id), method, params } => {
                if let Err(failure) = self.request(id.clone(), &method, &params) {
                    self.peer.fail(&id, failure);
                }
            }
            Frame::Call { id: None, method, params } => {
                if let Err(failure) = self.notification(&method, &params) {
                    tracing::warn!("{method}: {}", failure.message);
                }
            }
        }
    }

    fn request(&mut self, id: RequestId, method: &str, given: &Json) -> Result<(), Failure> {
        let support = self.support.ok_or_else(|| Failure::invalid_request("`initialize` must come first"));
        match method {
            "initialize" => {
                let client: Initialize = params(given)?;
                self.link.set_front(client.front());
                self.support = Some(client.support());
                self.peer.respond(&id, Ok(initialize_response()));
            }
            "session/new" => {
                let session = flatrun::text::random_id();
                self.open(&session, None, support?, params::<Open>(given)?.workspace()?);
                self.peer.respond(&id, Ok(NewSessionResponse::new(session)));
            }
            "session/load" => {
                let (support, Load { session_id }) = (support?, params(given)?);
                let workspace = params::<Open>(given)?.workspace()?;
                if self.is_open(&session_id) {
                    self.send_to(&session_id, Command::Reload(id, workspace))?;
                } else {
                    self.open(&session_id, Some(id), support, workspace);
                }
            }
            "session/close" => {
                let close: CloseSessionRequest = support.and(params(given))?;
                self.send_to(&close.session_id.0, Command::Close(id))?;
                self.open_sessions.remove(&*close.session_id.0);
            }
            "session/list" => {
                let (link, peer, query) = (self.link, self.peer.clone(), support.and(params(given))?);
                let listed =
                    async move { peer.respond(&id, list::page(link, query).await.map_err(Into::into)) };
                self.tasks.push(listed.boxed_local());
            }
            "session/prompt" | "_session/steering" => {
                let prompt: Prompt = support.and(params(given))?;
                let command = if method == "session/prompt" { Command::Prompt } else { Command::Steer };
                self.send_to(&prompt.session_id.clone(), command(id, prompt))?;
            }
            _ => return Err(Failure::no_method(method)),
        }
        Ok(())
    }

    fn notification(&mut self, method: &str, given: &Json) -> Result<(), Failure> {
        match method {
            "session/cancel" => {
                let (link, session_id) = (self.link, params::<CancelNotification>(given)?.session_id.0);
                if self.send_to(&session_id, Command::Cancel).is_err() {
                    // The session is not open here. Pass the stop on anyway, so that the host decides on it
                    // and records that.
                    let stopped = async move {
                        if let Err(error) = stop(link, &session_id, &wire::Stop::default()).await {
                            tracing::warn!("session/cancel: {error}");
                        }
                    };
                    self.tasks.push(stopped.boxed_local());
                }
            }
            "$/cancel_request" => {
                let CancelRequestNotification { request_id, .. } = params(given)?;
                self.send_to_all(|| Command::CancelRequest(request_id.clone()));
            }
            _ => {}
        }
        Ok(())
    }

    fn open(&mut self, session: &str, load: Option<RequestId>, support: ClientSupport, workspace: Workspace) {
        let (commands, mailbox) = mpsc::unbounded_channel();
        self.open_sessions.retain(|_, open_session| !open_session.is_closed());
        self.open_sessions.insert(session.to_owned(), commands);
        let open_session = OpenSession::new(self.link, &self.peer, session, support, workspace);
        self.tasks.push(open_session.run(load, mailbox).boxed_local());
    }

    fn is_open(&self, session: &str) -> bool {
        self.open_sessions.get(session).is_some_and(|open_session| !open_session.is_closed())
    }

    fn send_to(&self, session: &str, command: Command) -> Result<(), Failure> {
        self.open_sessions
            .get(session)
            .and_then(|open_session| open_session.send(command).ok())
            .ok_or_else(|| Failure::not_open(session))
    }

    fn send_to_all(&self, command: impl Fn() -> Command) {
        self.open_sessions.values().for_each(|open_session| drop(open_session.send(command())));
    }
}

/// Stops the turn, and says whether the host accepted that. A rejection goes to stderr, since a notification
/// has no response.
async fn stop(link: &Link, session: &str, body: &wire::Stop) -> Result<bool> {
    let outcome = link.control(session, "stop", body).await?;
    let accepted = outcome.status == ControlStatus::Accepted;
    if !accepted {
        tracing::warn!("stop rejected ({}): {}", outcome.outcome, outcome.reason.unwrap_or_default());
    }
    Ok(accepted)
}

fn initialize_response() -> InitializeResponse {
    let sessions = SessionCapabilities::new()
        .list(SessionListCapabilities::new())
        .close(SessionCloseCapabilities::new());
    let capabilities = AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(McpCapabilities::new().http(true))
        .session_capabilities(sessions);
    InitializeResponse::new(ProtocolVersion::V1)
        .agent_info(Implementation::new("flatrun", env!("CARGO_PKG_VERSION")))
        .agent_capabilities(capabilities)
        .meta(Meta::from_iter([("steering".to_owned(), json!({ "supported": true }))]))
}
