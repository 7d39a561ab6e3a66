//! Controls. Each returns its [`ControlOutcome`] once that is stored, accepted or not.

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::Json;
use flatrun_kernel::limits::VALUE;
use flatrun_kernel::names::check_name;
use flatrun_kernel::report::ControlOutcome;
use flatrun_kernel::session::{Command, Request};
use flatrun_runtime::runtime::Mail;

use super::{Record, Session};

/// A `question` is the id of an obligation or approval. It may be left out when only one fits.
impl Session {
    /// Ends the turn and all that the session has started. With `turn`, only if that one is open.
    /// It returns once every child session below has stored the stop too.
    pub async fn stop(&self, turn: Option<u64>) -> Result<ControlOutcome> {
        self.stop_with(turn, None, false).await
    }

    /// As [`Session::stop`], with a reason for the journal. With `hold`, no pending message starts a
    /// turn until another is sent or the host starts again.
    pub async fn stop_with(
        &self,
        turn: Option<u64>,
        reason: Option<&str>,
        hold: bool,
    ) -> Result<ControlOutcome> {
        self.control(Command::Stop { turn, reason: reason.map(str::to_owned), hold }).await
    }

    /// Takes a pending message back.
    pub async fn withdraw(&self, message_id: &str) -> Result<ControlOutcome> {
        self.control(Command::Withdraw { id: message_id.to_owned() }).await
    }

    /// Takes its aborted turns and rejected messages off the list of failures, with no retry.
    pub async fn dismiss(&self) -> Result<ControlOutcome> {
        self.control(Command::Dismiss).await
    }

    /// Settles an obligation with one of its restarts.
    pub async fn settle(
        &self,
        question: Option<&str>,
        restart: &str,
        payload: Option<Json>,
    ) -> Result<ControlOutcome> {
        let (id, restart, payload) =
            (question.map(str::to_owned), restart.to_owned(), payload.unwrap_or_default());
        let by_end_user = self.host.token.is_some();
        self.control(Command::Settle { id, restart, payload, secrets: Vec::new(), by_end_user }).await
    }

    /// Lifts a pause. `fuel` is for the event that was paused, in place of the config's.
    pub async fn resume(&self, question: Option<&str>, fuel: Option<u64>) -> Result<ControlOutcome> {
        self.control(Command::Resume { id: question.map(str::to_owned), fuel }).await
    }

    /// Lets work start. With `always`, the session also gains the [`Grant`](crate::Grant)s that the question names.
    pub async fn approve(&self, question: Option<&str>, always: bool) -> Result<ControlOutcome> {
        self.control(Command::Approve { id: question.map(str::to_owned), always }).await
    }

    /// Seals work as `denied`. Its program is told the reason.
    pub async fn deny(&self, question: Option<&str>, reason: Option<&str>) -> Result<ControlOutcome> {
        self.control(Command::Deny { id: question.map(str::to_owned), reason: reason.map(str::to_owned) })
            .await
    }

    /// Asks for a fold at the next safe boundary. The outcome's `id` is for [`Session::folded`].
    pub async fn compact(&self, command_id: Option<&str>, focus: Option<&str>) -> Result<ControlOutcome> {
        let id = command_id.map_or_else(flatrun_system::random::id, str::to_owned);
        self.control(Command::Compact { id, focus: focus.map(str::to_owned), stored: None }).await
    }

    /// Waits for the terminal record of the fold that a command asked for. There is none yet if
    /// the session can go no further by itself.
    pub async fn folded(&self, command_id: &str) -> Result<Option<Record>> {
        check_name("a command id", command_id).map_err(Error::Invalid)?;
        let terminal = self.ask(true, |reply| Mail::AwaitFold { id: command_id.to_owned(), reply }).await?;
        let id = self.id.clone();
        self.host
            .runtime()
            .blocking(move |runtime| {
                terminal.map(|seq| Record::parse(runtime.store.line(&id, seq)?)).transpose()
            })
            .await
    }

    pub(super) async fn control(&self, command: Command) -> Result<ControlOutcome> {
        if let Command::Stop { reason: Some(reason), .. } | Command::Deny { reason: Some(reason), .. } =
            &command
            && reason.len() > VALUE
        {
            let bytes = reason.len();
            return Err(Error::TooLarge(format!("a reason of {bytes} bytes is over the limit of {VALUE}")));
        }
        // A stop must not wait for a compiler.
        let fresh = !matches!(command, Command::Stop { .. } | Command::Withdraw { .. });
        let request = Request { actor: self.host.actor.clone(), command };
        let _under_way = self.host.runtime().requests.begin()?;
        self.ask(fresh, |reply| Mail::Control { request, reply }).await
    }
}
