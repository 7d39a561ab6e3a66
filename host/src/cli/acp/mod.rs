//! `flatrun acp`: an agent of the Agent Client Protocol, version 1, on stdin and stdout.

mod compaction;
mod finish;
mod list;
mod params;
mod prompts;
mod questions;
mod rpc;
mod tools;
mod updates;
mod usage;
mod window;

use std::collections::HashMap;

use anyhow::Result;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::timeout;

use self::params::{Abilities, Initialize, OfRequest, OfSession, Open, Prompt, Workspace};
use self::rpc::{Failure, Frame, Id, Peer, params};
use self::window::{Order, Window};
use super::SIGNAL_WAIT;
use super::exit::Exit;
use super::link::Link;
use super::signals::Signals;
use crate::api::wire;
use crate::{Builder, ControlStatus, Json};

const PROTOCOL_VERSION: u16 = 1;

/// Hands each frame to whatever deals with it, and never waits.
struct Agent<'a> {
    link: &'a Link,
    peer: Peer,
    /// Known from `initialize` on.
    abilities: Option<Abilities>,
    windows: HashMap<String, mpsc::UnboundedSender<Order>>,
    tasks: FuturesUnordered<LocalBoxFuture<'a, ()>>,
}

pub(super) async fn run(builder: Builder) -> Result<Exit> {
    let link = Link::new(builder)?;
    let mut signals = Signals::listen()?;
    let (peer, mut written) = Peer::on_stdout();
    let mut frames = rpc::from_stdin();
    let mut agent =
        Agent { link: &link, peer, abilities: None, windows: HashMap::new(), tasks: Default::default() };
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
    agent.tell_all(|| Order::Leave(signal.map(|signal| signal.name)));
    if signal.is_none() {
        signal = tokio::select! {
            () = async { agent.tasks.by_ref().collect::<()>().await; link.drain().await } => None,
            signal = signals.next() => Some(signal),
        };
    }
    if let Some(signal) = signal {
        let mut patience = async || timeout(SIGNAL_WAIT, signals.next()).await;
        let has_left = tokio::select! {
            () = agent.tasks.by_ref().collect::<()>() => true,
            _ = patience() => false,
        };
        agent.tasks.clear();
        link.cut_short(signal.name, async {
            if has_left {
                drop(patience().await)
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
            Frame::Malformed { id, failure } => self.peer.respond(&id, Err(failure)),
            Frame::Response { id, result } => self.tell_all(|| Order::Response(id.clone(), result.clone())),
            Frame::Call { id: Some(id), method, params } => {
                if let Err(failure) = self.request(id.clone(), &method, &params) {
                    self.peer.respond(&id, Err(failure));
                }
            }
            Frame::Call { id: None, method, params } => {
                if let Err(failure) = self.notification(&method, &params) {
                    tracing::warn!("{method}: {}", failure.message);
                }
            }
        }
    }

    fn request(&mut self, id: Id, method: &str, given: &Json) -> Result<(), Failure> {
        let abilities =
            self.abilities.ok_or_else(|| Failure::invalid_request("`initialize` must come first"));
        match method {
            "initialize" => {
                let client: Initialize = params(given)?;
                self.link.set_front(client.front());
                self.abilities = Some(client.abilities());
                self.peer.respond(&id, Ok(introduction()));
            }
            "session/new" => {
                let session = flatrun_system::random::id();
                self.open(&session, None, abilities?, params::<Open>(given)?.workspace()?);
                self.peer.respond(&id, Ok(json!({ "sessionId": session })));
            }
            "session/load" => {
                let (abilities, OfSession { session_id }) = (abilities?, params(given)?);
                let workspace = params::<Open>(given)?.workspace()?;
                if self.is_open(&session_id) {
                    self.tell(&session_id, Order::Reload(id, workspace))?;
                } else {
                    self.open(&session_id, Some(id), abilities, workspace);
                }
            }
            "session/close" => {
                let OfSession { session_id } = abilities.and(params(given))?;
                self.tell(&session_id, Order::Close(id))?;
                self.windows.remove(&session_id);
            }
            "session/list" => {
                let (link, peer, query) = (self.link, self.peer.clone(), abilities.and(params(given))?);
                let listed =
                    async move { peer.respond(&id, list::page(link, query).await.map_err(Into::into)) };
                self.tasks.push(listed.boxed_local());
            }
            "session/prompt" | "_session/steering" => {
                let prompt: Prompt = abilities.and(params(given))?;
                let order = if method == "session/prompt" { Order::Prompt } else { Order::Steer };
                self.tell(&prompt.session_id.clone(), order(id, prompt))?;
            }
            _ => return Err(Failure::no_method(method)),
        }
        Ok(())
    }

    fn notification(&mut self, method: &str, given: &Json) -> Result<(), Failure> {
        match method {
            "session/cancel" => {
                let (link, OfSession { session_id }) = (self.link, params(given)?);
                if self.tell(&session_id, Order::Cancel).is_err() {
                    // The host is the one to judge it, and to record that.
                    let stopped = async move {
                        if let Err(error) = stop(link, &session_id, &wire::Stop::default()).await {
                            tracing::warn!("session/cancel: {error}");
                        }
                    };
                    self.tasks.push(stopped.boxed_local());
                }
            }
            "$/cancel_request" => {
                let OfRequest { request_id } = params(given)?;
                self.tell_all(|| Order::Retract(request_id.clone()));
            }
            _ => {}
        }
        Ok(())
    }

    fn open(&mut self, session: &str, load: Option<Id>, abilities: Abilities, workspace: Workspace) {
        let (orders, mailbox) = mpsc::unbounded_channel();
        self.windows.retain(|_, window| !window.is_closed());
        self.windows.insert(session.to_owned(), orders);
        let window = Window::new(self.link, &self.peer, session, abilities, workspace);
        self.tasks.push(window.run(load, mailbox).boxed_local());
    }

    fn is_open(&self, session: &str) -> bool {
        self.windows.get(session).is_some_and(|window| !window.is_closed())
    }

    fn tell(&self, session: &str, order: Order) -> Result<(), Failure> {
        self.windows
            .get(session)
            .and_then(|window| window.send(order).ok())
            .ok_or_else(|| Failure::not_open(session))
    }

    fn tell_all(&self, order: impl Fn() -> Order) {
        self.windows.values().for_each(|window| drop(window.send(order())));
    }
}

/// Says whether it was accepted. A notification has no response, so a rejection goes to stderr.
async fn stop(link: &Link, session: &str, body: &wire::Stop) -> Result<bool> {
    let outcome = link.control(session, "stop", body).await?;
    let accepted = outcome.status == ControlStatus::Accepted;
    if !accepted {
        tracing::warn!("stop rejected ({}): {}", outcome.outcome, outcome.reason.unwrap_or_default());
    }
    Ok(accepted)
}

fn introduction() -> Value {
    json!({
        "protocolVersion": PROTOCOL_VERSION,
        "agentInfo": { "name": "flatrun", "version": env!("CARGO_PKG_VERSION") },
        "agentCapabilities": {
            "loadSession": true,
            "promptCapabilities": { "image": true, "embeddedContext": true },
            "mcpCapabilities": { "http": true },
            "sessionCapabilities": { "list": {}, "close": {} },
        },
        "authMethods": [],
        "_meta": { "steering": { "supported": true } },
    })
}
