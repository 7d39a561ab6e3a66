//! A handle on one session: sending, and waiting for answers.

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::names::{HOOK, SCHEDULE, check_name, check_session};
use flatrun_kernel::record::Record;
use flatrun_kernel::report::Answer;
use flatrun_kernel::state::Id;
use flatrun_runtime::runtime::{Mail, Reply};

use super::{Host, Message, Receipt};

/// A handle on one session. It holds no state of its own.
///
/// A call that waits returns when the turn ends, or sooner when the session can go no further by
/// itself; the [`Answer`]'s status says which. Dropping the future only ends the wait.
///
/// Here the agent wants to run a command, which needs approval:
///
/// ```
#[doc = include_str!("example.md")]
/// use flatrun::{AnswerStatus, Message};
///
/// let session = host.session("ada").acting_as("web");
/// let answer = session.send(Message::new("tidy up")).await?;
/// assert_eq!(answer.status, AnswerStatus::Blocked);
///
/// let question = session.status().await?.approvals.remove(0);
/// session.approve(Some(&question.id), false).await?;
/// assert_eq!(session.turn(1).await?.reply, Some("Done.".into()));
/// # Ok(host.close().await?)
/// # }
/// ```
#[derive(Clone)]
pub struct Session {
    pub(super) host: Host,
    pub(super) id: String,
}

impl Host {
    /// A handle on the session with this id. The session begins with its first message.
    pub fn session(&self, id: impl Into<String>) -> Session {
        Session { host: self.clone(), id: id.into() }
    }
}

impl Session {
    /// Its id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Names who sends messages and controls through this handle. The journal keeps the name.
    #[must_use]
    pub fn acting_as(self, actor: &str) -> Self {
        Self { host: self.host.acting_through("library", actor), ..self }
    }

    /// Sends a message and waits for its answer.
    pub async fn send(&self, message: Message) -> Result<Answer> {
        let (reply, answer) = self.host.runtime().reply();
        self.admit(message, Some(reply)).await?;
        answer.await.map(|answer| self.host.shown_answer(answer))
    }

    /// Sends a message, and returns once it is stored.
    ///
    /// With an id of your own, it is safe to send again when you cannot tell whether it arrived:
    ///
    /// ```
    #[doc = include_str!("example.md")]
    /// use flatrun::Message;
    ///
    /// let session = host.session("ada");
    /// let message = Message::new("hello").id("webhook-17");
    /// assert!(!session.submit(message.clone()).await?.duplicate);
    /// assert!(session.submit(message).await?.duplicate);
    /// assert_eq!(session.answer("webhook-17").await?.reply, Some("You said: hello".into()));
    /// # Ok(host.close().await?)
    /// # }
    /// ```
    pub async fn submit(&self, message: Message) -> Result<Receipt> {
        let (id, topic) = (message.incoming.id.clone(), message.incoming.topic.clone());
        let is_new = self.admit(message, None).await?;
        let mut warning = None;
        if self.host.runtime().deployer.current().is_ok_and(|it| it.setup.lead_for(&topic).is_none()) {
            // The message is stored, so a failure here must not look like a failure to send it.
            warning = self.untaken(id.clone(), topic).await.unwrap_or(None);
        }
        Ok(Receipt { session: self.id.clone(), id, duplicate: !is_new, warning })
    }

    /// For a message whose topic no mapper takes: what has become of it, unless `inbox` work takes it.
    async fn untaken(&self, id: String, topic: String) -> Result<Option<String>> {
        self.read(move |store, session| {
            let (state, _) = store.load(session)?;
            let fate = if state.holds_message(&id) {
                let is_untaken = state.has_pending(&id) && !state.awaits_topic(&topic);
                is_untaken.then_some("it will be rejected unless the open turn comes to wait on it")
            } else {
                let ending = store
                    .ended(session, &Id::Message(id))?
                    .map(|seq| store.record(session, seq))
                    .transpose()?;
                let is_rejected =
                    ending.is_some_and(|line| matches!(line.record, Record::MessageRejected { .. }));
                is_rejected.then_some("it was rejected, and a retry of the session takes it in again")
            };
            Ok(fate.map(|fate| {
                format!("no mapper takes the topic `{topic}`, and no work waits on it, so {fate}")
            }))
        })
        .await
    }

    /// Waits for the answer to a message that was sent before, to this host or an earlier one.
    pub async fn answer(&self, message_id: &str) -> Result<Answer> {
        check_name("a message id", message_id).map_err(Error::Invalid)?;
        self.wait_for(Id::Message(message_id.to_owned())).await
    }

    /// Waits for a turn that has started, such as the one that a control's outcome names.
    pub async fn turn(&self, turn: u64) -> Result<Answer> {
        self.wait_for(Id::Turn(turn)).await
    }

    async fn wait_for(&self, id: Id) -> Result<Answer> {
        self.ask(true, |reply| Mail::Await { id, reply }).await.map(|answer| self.host.shown_answer(answer))
    }

    /// Waits until nothing is under way in it. On a host that is [for one command](crate::Builder::for_one_command),
    /// it also waits for every session that it has set going.
    pub async fn quiesce(&self) -> Result<()> {
        self.host.runtime().quiesce(&self.id).await
    }

    /// Returns, once the message is stored, whether its id was new to the session.
    async fn admit(
        &self,
        Message { mut incoming, cwd }: Message,
        answer: Option<Reply<Answer>>,
    ) -> Result<bool> {
        incoming.sender.clone_from(&self.host.actor);
        if cwd.is_some() && self.host.token.is_some() {
            return Err(Error::Forbidden("a scoped token cannot choose a session's folder".to_owned()));
        }
        // The real delivery or firing with that id would be dropped as a repeat.
        if self.host.token.is_some() && [HOOK, SCHEDULE].iter().any(|start| incoming.id.starts_with(start)) {
            return Err(Error::Forbidden(format!(
                "a scoped token cannot use an id that starts with `{HOOK}` or `{SCHEDULE}`"
            )));
        }
        if let Some(cwd) =
            cwd.as_ref().filter(|cwd| cwd.len() > 4096 || !std::path::Path::new(cwd).is_absolute())
        {
            let shown = &cwd[..cwd.floor_char_boundary(200)];
            return Err(Error::Invalid(format!(
                "a session's folder must be an absolute path of at most 4096 bytes, not `{shown}`"
            )));
        }
        let attached = incoming.attachments.iter().map(|(_, bytes)| bytes.len()).sum::<usize>();
        let _permit = self.host.runtime().admit(incoming.body.as_str().len() + attached).await;
        self.host.runtime().health()?;
        self.ask(true, |admitted| Mail::Message { message: incoming, cwd, admitted, answer }).await
    }

    /// Sends mail to the session, and waits for the reply. With `fresh`, a changed config is taken up first, however long that takes.
    pub(super) async fn ask<T: Send + 'static>(
        &self,
        fresh: bool,
        mail: impl FnOnce(Reply<T>) -> Mail,
    ) -> Result<T> {
        self.check_id()?;
        self.host.runtime().reachable()?;
        self.host.deployed(fresh).await?;
        self.host.runtime().ask(&self.id, mail).await
    }

    pub(super) fn check_id(&self) -> Result<()> {
        check_session(&self.id).map_err(Error::Invalid)
    }
}
