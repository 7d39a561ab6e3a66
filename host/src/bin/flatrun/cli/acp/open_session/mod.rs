//! A session that the client has open. One task handles the client's commands and the journal's events, one
//! at a time.

mod asking;
mod commands;

use std::collections::HashMap;

use agent_client_protocol_schema::{LoadSessionResponse, RequestId, StopReason};
use anyhow::Result;
use flatrun::journal::{self, Record};
use flatrun::{Json, SessionState, Status};
use futures_util::StreamExt;
use serde_json::json;
use tokio::sync::{mpsc, watch};

use self::asking::AskedQuestion;
pub(super) use self::commands::Command;
use super::params::{ClientSupport, Workspace};
use super::prompts::{Prompts, SentMessage};
use super::rpc::{Failure, Peer};
use super::updates::Updates;
use crate::cli::follow::{Event, follow};
use crate::cli::link::{Link, Route};
use flatrun::http::wire::Progress;

const EVENTS_AHEAD: usize = 64;

pub(super) struct OpenSession<'a> {
    link: &'a Link,
    peer: Peer,
    session: String,
    support: ClientSupport,
    workspace: Workspace,
    /// While this response is open, the host keeps the client's MCP servers.
    hold: Option<reqwest::Response>,
    updates: Updates,
    prompts: Prompts,
    /// By the question's id.
    asked: HashMap<String, AskedQuestion>,
    /// The newest record that the client has been told of, and that record's turn.
    seen: u64,
    turn: u64,
    /// `None` until the session has its first message.
    status: Option<Status>,
    /// The message or turn to wait for in the host, as a query parameter.
    awaited: watch::Sender<(&'static str, String)>,
}

impl<'a> OpenSession<'a> {
    pub fn new(
        link: &'a Link,
        peer: &Peer,
        session: &str,
        support: ClientSupport,
        workspace: Workspace,
    ) -> Self {
        Self {
            link,
            peer: peer.clone(),
            session: session.to_owned(),
            support,
            workspace,
            hold: None,
            updates: Updates::new(peer.clone(), session, support),
            prompts: Prompts::new(peer.clone()),
            asked: HashMap::new(),
            seen: 0,
            turn: 0,
            status: None,
            awaited: watch::Sender::default(),
        }
    }

    /// `load` is the `session/load` request, for a session that is not new.
    pub async fn run(mut self, load: Option<RequestId>, mut commands: mpsc::UnboundedReceiver<Command>) {
        let Err(failure) = self.serve(load, &mut commands).await else { return };
        tracing::warn!("session `{}`: {}", self.session, failure.message);
        self.prompts.end(|_| true, &Err(failure.clone()));
        commands.close();
        while let Some(command) = commands.recv().await {
            command.request().into_iter().for_each(|id| self.peer.fail(id, failure.clone()));
        }
    }

    async fn serve(
        &mut self,
        load: Option<RequestId>,
        commands: &mut mpsc::UnboundedReceiver<Command>,
    ) -> Result<(), Failure> {
        if let Some(request) = load {
            let replayed = self.replay(u64::MAX).await.map_err(Failure::from);
            self.peer.respond(&request, replayed.clone().map(|()| LoadSessionResponse::new()));
            replayed?;
        }
        let (link, session, after) = (self.link, self.session.clone(), self.seen);
        let (feed, mut events) = mpsc::channel(EVENTS_AHEAD);
        let mut awaited = self.awaited.subscribe();
        // Poll these three futures together, since one that was left unpolled could hold the link's locks.
        let feeding = async {
            let mut stream = follow(link, Some(&session), after);
            while let Some(event) = stream.next().await {
                let _the_receiver_outlives_it = feed.send(event).await;
            }
            std::future::pending().await
        };
        // Keep a request waiting on the session, since a process that takes over the store runs only the
        // sessions that someone waits on.
        let driving = async {
            while awaited.changed().await.is_ok() {
                let (what, id) = awaited.borrow_and_update().clone();
                let route = Route::session(&session)?.then("answer").with(what, Some(id));
                let _the_journal_tells = link.get::<Json>(route).await;
            }
            Ok(())
        };
        let working = async {
            self.sync_with_status();
            loop {
                tokio::select! {
                    biased;
                    command = commands.recv() => match command {
                        Some(Command::Leave(signal)) => return self.leave(signal).await,
                        Some(Command::Close(request)) => return self.close(&request).await,
                        Some(command) => self.handle(command).await?,
                        None => return Ok(()),
                    },
                    Some(event) = events.recv() => self.take(event?).await?,
                }
            }
        };
        let served: Result<()> = tokio::select! {
            biased;
            ended = feeding => ended,
            ended = working => ended,
            ended = driving => ended,
        };
        Ok(served?)
    }

    /// Replays the journal to the client, from its start up to record `last`.
    async fn replay(&mut self, last: u64) -> Result<()> {
        self.updates = Updates::new(self.peer.clone(), &self.session, self.support);
        let mut after = 0;
        while after < last {
            let page = self.link.log(&self.session, after).await?;
            if page.is_empty() {
                break;
            }
            for record in page.iter().take(usize::try_from(last - after).unwrap_or(usize::MAX)) {
                after += 1;
                let Ok(line) = journal::read(record.as_str()) else { continue };
                if let Record::TurnStarted { turn, .. } = line.record {
                    self.turn = turn;
                }
                self.updates.record(line.record);
            }
        }
        self.seen = after;
        if after > 0 {
            self.status = self.read_status().await?;
        }
        Ok(())
    }

    async fn take(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Progress(Progress { work, text }) => self.updates.progress(work, &text),
            Event::Reasoning(Progress { work, text }) => self.updates.reasoning(work, &text),
            Event::Record(record) => self.take_line(record).await?,
        }
        Ok(())
    }

    async fn take_line(&mut self, record: flatrun::Record) -> Result<()> {
        self.seen = record.seq;
        // A status is that at the end of a commit, so one read serves for all the records up to there.
        if self.status.as_ref().is_none_or(|status| status.seq < record.seq) {
            self.status = self.read_status().await?;
        }
        // Skip a record that only a newer release can read.
        if let Ok(line) = journal::read(&record.json) {
            self.take_record(line.record).await?;
        }
        self.sync_with_status();
        Ok(())
    }

    async fn take_record(&mut self, record: Record) -> Result<()> {
        match &record {
            // The client has already shown its own messages.
            Record::MessageAdmitted(message) if self.prompts.find(&message.id).is_some() => return Ok(()),
            Record::TurnStarted { turn, .. } => self.turn = *turn,
            Record::MessageDelivered { id, .. } => {
                if let Some(sent) = self.prompts.find(id) {
                    sent.turn = Some(self.turn);
                    if sent.stop_on_delivery {
                        self.stop(Some(self.turn)).await?;
                    }
                }
            }
            Record::MessageWithdrawn { id } => {
                self.prompts.end(|sent| sent.message == *id, &Ok(StopReason::Cancelled))
            }
            Record::MessageRejected { id, reason } => {
                self.prompts.end(|sent| sent.message == *id, &Err(Failure::internal(reason)));
            }
            Record::TurnEnded(terminal) => {
                self.updates.record(record.clone());
                self.status.iter().for_each(|status| self.updates.usage(status));
                self.prompts.turn_ended(terminal, &self.updates.finish);
                return Ok(());
            }
            _ => {}
        }
        self.updates.record(record);
        Ok(())
    }

    /// Acts on the session's status, once the client has been told of every record that led to it.
    fn sync_with_status(&mut self) {
        let Some(status) = self.status.clone().filter(|status| status.seq == self.seen) else { return };
        self.updates.usage(&status);
        self.ask(&status);
        match (status.state, self.prompts.open.first()) {
            (SessionState::Running, sent) => {
                let awaited = match sent {
                    Some(SentMessage { turn: None, message, .. }) => ("message", message.clone()),
                    _ => ("turn", self.turn.to_string()),
                };
                self.awaited.send_replace(awaited);
            }
            // End the open prompts. Only another prompt can move the session on, and a client sends none
            // while one is open.
            (state, _)
                if matches!(state, SessionState::Waiting | SessionState::Idle) || self.awaits_typing() =>
            {
                self.updates.show_reply();
                let reason = self.updates.finish.stop_reason().unwrap_or(StopReason::EndTurn);
                self.prompts.end(|sent| sent.turn.is_some(), &Ok(reason));
            }
            _ => {}
        }
    }

    async fn read_status(&self) -> Result<Option<Status>> {
        // Keep only the words, so that the client is told of an internal error and not of a fault in its request.
        self.link.status_if_any(&self.session).await.map_err(|error| anyhow::anyhow!("{error:#}"))
    }

    /// Gives the client's MCP servers to the host again. The process that holds the store keeps them only in
    /// memory, and may have been replaced.
    async fn give_servers(&mut self) -> Result<()> {
        if self.workspace.servers.is_empty() {
            self.hold = None;
            return Ok(());
        }
        let route = Route::session(&self.session)?.then("mcp");
        // Open the new hold before dropping the old one, or the servers would end in between.
        self.hold = Some(self.link.open(&route).await?);
        self.link.put(route, &json!({ "servers": self.workspace.servers })).await
    }

    /// Ends the client's MCP servers and waits for that, which dropping the hold would not do.
    async fn end_servers(&mut self) -> Result<()> {
        let Some(_hold) = self.hold.take() else { return Ok(()) };
        self.link.put(Route::session(&self.session)?.then("mcp"), &json!({ "servers": [] })).await
    }
}
