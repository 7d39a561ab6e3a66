//! What the client asks of an open session.

use agent_client_protocol_schema::{CloseSessionResponse, LoadSessionResponse, RequestId, StopReason};
use anyhow::Result;
use flatrun::{ControlStatus, Delivery, Json, SessionState};
use serde_json::{Value, json};

use super::OpenSession;
use crate::cli::acp::params::{Prompt, Workspace};
use crate::cli::acp::prompts::SentMessage;
use crate::cli::acp::rpc::Failure;
use crate::cli::acp::stop;
use flatrun::http::wire;

pub(in crate::cli::acp) enum Command {
    Reload(RequestId, Workspace),
    Prompt(RequestId, Prompt),
    Steer(RequestId, Prompt),
    Cancel,
    Close(RequestId),
    /// `$/cancel_request`, which may be about another session's request.
    CancelRequest(RequestId),
    /// A response, which may be to another session's question.
    Response(RequestId, Option<Json>),
    /// The process is exiting, because of this signal or else because the client has gone.
    Leave(Option<&'static str>),
}

impl Command {
    pub fn request(&self) -> Option<&RequestId> {
        match self {
            Self::Reload(id, _) | Self::Prompt(id, _) | Self::Steer(id, _) | Self::Close(id) => Some(id),
            _ => None,
        }
    }
}

impl OpenSession<'_> {
    pub(super) async fn handle(&mut self, command: Command) -> Result<()> {
        match command {
            Command::Reload(id, workspace) => {
                self.workspace = workspace;
                self.retract_questions(|_| true);
                let replayed = self.replay(self.seen).await.map_err(Failure::from);
                self.peer.respond(&id, replayed.clone().map(|()| LoadSessionResponse::new()));
                replayed.map_err(|failure| anyhow::anyhow!(failure.message))?;
                self.sync_with_status();
            }
            Command::Prompt(id, prompt) => match self.prompt(prompt).await {
                Ok(sent) => self.prompts.open.push(SentMessage { requests: vec![id], ..sent }),
                Err(failure) => self.peer.fail(&id, failure),
            },
            Command::Steer(id, prompt) => {
                let reply = self.steer(prompt).await;
                self.peer.respond(&id, reply);
            }
            Command::Cancel => self.cancel().await?,
            Command::Close(id) => self.close(&id).await?,
            Command::CancelRequest(id) => self.cancel_request(&id).await?,
            Command::Response(id, result) => self.take_response(&id, result).await?,
            Command::Leave(signal) => self.leave(signal).await?,
        }
        Ok(())
    }

    async fn prompt(&mut self, prompt: Prompt) -> Result<SentMessage, Failure> {
        let message = prompt.message()?;
        self.give_servers().await?;
        if self.answer_by_typing(&message.body).await? {
            return Ok(SentMessage { turn: Some(self.turn), ..SentMessage::default() });
        }
        Ok(self.submit(message).await?)
    }

    async fn steer(&mut self, prompt: Prompt) -> Result<Value, Failure> {
        let under_way = !self.prompts.open.is_empty()
            || self.status.as_ref().is_some_and(|status| status.state == SessionState::Running);
        if !under_way && prompt.needs_running_turn() {
            return Ok(json!({ "outcome": "promptRequired", "reason": "noRunningTurn" }));
        }
        let message = wire::Send { delivery: Some(Delivery::Steer.name().to_owned()), ..prompt.message()? };
        self.give_servers().await?;
        let sent = self.submit(message).await?;
        self.prompts.open.push(SentMessage { is_bare_steer: true, ..sent });
        Ok(json!({ "outcome": if under_way { "injected" } else { "startedNewTurn" } }))
    }

    async fn submit(&self, message: wire::Send) -> Result<SentMessage> {
        let (id, cwd) = (Some(flatrun::text::random_id()), Some(self.workspace.cwd.clone()));
        let receipt = self.link.submit(&self.session, &wire::Send { id, cwd, ..message }).await?;
        Ok(SentMessage { message: receipt.id, ..SentMessage::default() })
    }

    /// The client sees its oldest prompt as the running one, even while it is still in the inbox, so that one
    /// is cancelled.
    async fn cancel(&mut self) -> Result<()> {
        if let Some(oldest) = self.prompts.open.iter_mut().find(|sent| !sent.requests.is_empty()) {
            oldest.cancelled = true;
            let (message, unseen) = (oldest.message.clone(), oldest.turn.is_none());
            if unseen
                && let Some(status) = self.read_status().await?
                && status.pending.iter().any(|pending| pending.id == message)
            {
                self.withdraw(message).await?;
            }
        }
        self.stop(None).await
    }

    async fn cancel_request(&mut self, request: &RequestId) -> Result<()> {
        let Some(sent) = self.prompts.open.iter_mut().find(|sent| sent.requests.contains(request)) else {
            return Ok(());
        };
        (sent.cancelled, sent.stop_on_delivery) = (true, true);
        match (sent.turn, sent.message.clone()) {
            (None, message) => self.withdraw(message).await.map(drop),
            (turn, _) => self.stop(turn).await,
        }
    }

    pub(super) async fn stop(&mut self, turn: Option<u64>) -> Result<()> {
        if stop(self.link, &self.session, &wire::Stop { turn, ..Default::default() }).await? {
            self.retract_questions(|_| true);
        }
        Ok(())
    }

    async fn withdraw(&self, id: String) -> Result<bool> {
        let outcome = self.link.control(&self.session, "withdraw", &wire::Withdraw { id }).await?;
        Ok(outcome.status == ControlStatus::Accepted)
    }

    /// The session stays in the store, and may be loaded again.
    pub(super) async fn close(&mut self, request: &RequestId) -> Result<()> {
        let stopped = self.stop_all().await;
        let ended_servers = self.end_servers().await;
        self.retract_questions(|_| true);
        self.prompts.end(|_| true, &Ok(StopReason::Cancelled));
        let closed = stopped.and(ended_servers).map_err(Failure::from);
        self.peer.respond(request, closed.map(|()| CloseSessionResponse::new()));
        Ok(())
    }

    /// Withdraws this client's pending prompts before the stop, which would otherwise let the next one start.
    async fn stop_all(&mut self) -> Result<()> {
        let Some(status) = self.read_status().await? else { return Ok(()) };
        for pending in status.pending {
            if self.prompts.find(&pending.id).is_some() {
                self.withdraw(pending.id).await?;
            }
        }
        self.stop(None).await
    }

    /// Ends the work that this client started, which would otherwise continue unseen. A turn that waits on a
    /// question can stay open for the next client.
    pub(super) async fn leave(&mut self, signal: Option<&str>) -> Result<()> {
        if self.prompts.open.is_empty() {
            return Ok(());
        }
        let Some(status) = self.read_status().await? else { return Ok(()) };
        let mut has_turn = false;
        for sent in &self.prompts.open {
            let is_pending = status.pending.iter().any(|pending| pending.id == sent.message);
            has_turn |= !is_pending || !self.withdraw(sent.message.clone()).await?;
        }
        if has_turn && (signal.is_some() || status.state == SessionState::Running) {
            let reason =
                signal.map_or_else(|| "the client has gone".to_owned(), |name| format!("stopped by {name}"));
            // Do not hold the session if another editor has a prompt pending, which would then wait for ever.
            let others_wait = status
                .pending
                .iter()
                .any(|pending| pending.sender.starts_with("acp") && self.prompts.find(&pending.id).is_none());
            let hold = signal.is_some() && !others_wait;
            stop(self.link, &self.session, &wire::Stop { turn: None, reason: Some(reason), hold }).await?;
        }
        self.prompts.end(|_| true, &Ok(StopReason::Cancelled));
        Ok(())
    }
}
