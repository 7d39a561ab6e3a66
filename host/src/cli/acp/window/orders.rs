//! What the client asks of an open session.

use anyhow::Result;
use serde_json::json;

use super::Window;
use crate::api::wire;
use crate::cli::acp::params::{Prompt, Workspace};
use crate::cli::acp::prompts::{Sent, ended};
use crate::cli::acp::rpc::{Failure, Id, Reply};
use crate::cli::acp::stop;
use crate::cli::link::Route;
use crate::{ControlStatus, Delivery, Json, Receipt, SessionState};

pub(in crate::cli::acp) enum Order {
    Reload(Id, Workspace),
    Prompt(Id, Prompt),
    Steer(Id, Prompt),
    Cancel,
    Close(Id),
    /// `$/cancel_request`, which may be about another session's request.
    Retract(Id),
    /// A response, which may be to another session's question.
    Response(Id, Option<Json>),
    /// The process ends, after the signal named or because the client has gone.
    Leave(Option<&'static str>),
}

impl Order {
    pub fn request(&self) -> Option<&Id> {
        match self {
            Self::Reload(id, _) | Self::Prompt(id, _) | Self::Steer(id, _) | Self::Close(id) => Some(id),
            _ => None,
        }
    }
}

impl Window<'_> {
    pub(super) async fn obey(&mut self, order: Order) -> Result<()> {
        match order {
            Order::Reload(id, workspace) => {
                self.workspace = workspace;
                self.retract_questions(|_| true);
                let replayed = self.replay(self.seen).await.map_err(Failure::from);
                self.peer.respond(&id, replayed.clone().map(|()| json!({})));
                replayed.map_err(|failure| anyhow::anyhow!(failure.message))?;
                self.take_stock();
            }
            Order::Prompt(id, prompt) => match self.prompt(prompt).await {
                Ok(sent) => self.prompts.open.push(Sent { requests: vec![id], ..sent }),
                Err(failure) => self.peer.respond(&id, Err(failure)),
            },
            Order::Steer(id, prompt) => {
                let reply = self.steer(prompt).await;
                self.peer.respond(&id, reply);
            }
            Order::Cancel => self.cancel().await?,
            Order::Close(id) => self.close(&id).await?,
            Order::Retract(id) => self.retract(&id).await?,
            Order::Response(id, result) => self.take_response(&id, result).await?,
            Order::Leave(signal) => self.leave(signal).await?,
        }
        Ok(())
    }

    async fn prompt(&mut self, prompt: Prompt) -> Result<Sent, Failure> {
        let message = prompt.message()?;
        self.give_servers().await?;
        if self.answer_by_typing(&message.body).await? {
            return Ok(Sent { turn: Some(self.turn), ..Sent::default() });
        }
        Ok(self.submit(message).await?)
    }

    async fn steer(&mut self, prompt: Prompt) -> Reply {
        let under_way = !self.prompts.open.is_empty()
            || self.status.as_ref().is_some_and(|status| status.state == SessionState::Running);
        if !under_way && prompt.needs_running_turn() {
            return Ok(json!({ "outcome": "promptRequired", "reason": "noRunningTurn" }));
        }
        let message = wire::Send { delivery: Some(Delivery::Steer.name().to_owned()), ..prompt.message()? };
        self.give_servers().await?;
        let sent = self.submit(message).await?;
        self.prompts.open.push(Sent { is_bare_steer: true, ..sent });
        Ok(json!({ "outcome": if under_way { "injected" } else { "startedNewTurn" } }))
    }

    async fn submit(&self, message: wire::Send) -> Result<Sent> {
        let message = wire::Send {
            id: Some(flatrun_system::random::id()),
            cwd: Some(self.workspace.cwd.clone()),
            ..message
        };
        let receipt: Receipt =
            self.link.post(Route::session(&self.session)?.then("messages"), &message).await?;
        Ok(Sent { message: receipt.id, ..Sent::default() })
    }

    /// To the client its oldest prompt is the one that runs, also while that is still in the inbox.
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

    async fn retract(&mut self, request: &Id) -> Result<()> {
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
    pub(super) async fn close(&mut self, request: &Id) -> Result<()> {
        let stopped = self.stop_all().await;
        let ended_servers = self.end_servers().await;
        self.retract_questions(|_| true);
        self.prompts.end(|_| true, &ended("cancelled"));
        self.peer.respond(request, stopped.and(ended_servers).map(|()| json!({})).map_err(Failure::from));
        Ok(())
    }

    /// This client's pending prompts go first, since a stop would let the next of them start.
    async fn stop_all(&mut self) -> Result<()> {
        let Some(status) = self.read_status().await? else { return Ok(()) };
        for pending in status.pending {
            if self.prompts.find(&pending.id).is_some() {
                self.withdraw(pending.id).await?;
            }
        }
        self.stop(None).await
    }

    /// What this client set going would go on unseen, so it ends. A question can wait for the next one.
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
            // A hold would leave another editor's prompt waiting for good.
            let others_wait = status
                .pending
                .iter()
                .any(|pending| pending.sender.starts_with("acp") && self.prompts.find(&pending.id).is_none());
            let hold = signal.is_some() && !others_wait;
            stop(self.link, &self.session, &wire::Stop { turn: None, reason: Some(reason), hold }).await?;
        }
        self.prompts.end(|_| true, &ended("cancelled"));
        Ok(())
    }
}
