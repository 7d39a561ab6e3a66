//! The stream for end users: a session's conversation, made from its journal and from what its model is saying.

mod cursor;
mod start;

use std::collections::VecDeque;

use flatrun_kernel::cell::Cell;
use flatrun_kernel::condition::Condition;
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::Json;
use flatrun_kernel::line::{self, Line};
use flatrun_kernel::record::{Admitted, Record};
use flatrun_kernel::report::{Answer, Question, SessionState, answer_in};
use flatrun_kernel::session::Said;
use flatrun_kernel::state::Id;
use flatrun_runtime::runtime::Mail;

use self::cursor::{Cursor, Fingerprint};
use super::access::for_end_user;
use super::events::News;
use super::{Events, Session};

/// What an end user is shown of a session.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum UserEvent {
    /// A person's message is stored.
    #[non_exhaustive]
    Message {
        /// Its id.
        id: String,
        /// Who sent it.
        sender: String,
        /// Its topic.
        topic: String,
        /// Its body.
        body: Json,
    },
    /// More of the draft, which is the text since the last `TextEnd` or `TextDiscard`.
    Text(String),
    /// The draft is whole, and stored.
    TextEnd,
    /// The draft is taken back.
    TextDiscard,
    /// A turn has ended.
    #[non_exhaustive]
    Answer {
        /// How it ended.
        answer: Answer,
        /// Set if no turn ended, but this one message was withdrawn, was rejected or failed.
        message: Option<String>,
    },
    /// What the session now waits for.
    #[non_exhaustive]
    Questions {
        /// All that wait for the reader.
        questions: Vec<Question>,
        /// Whether something waits that the reader cannot answer.
        awaits_operator: bool,
    },
}

/// A session's conversation as it grows, with nothing of its journal.
///
/// ```
#[doc = include_str!("../example.md")]
/// use flatrun::{Message, UserEvent};
///
/// let session = host.session("ada");
/// session.submit(Message::new("hello").id("first")).await?;
/// let (mut stream, mut draft) = (session.stream_of("first", None).await?, String::new());
/// while let Some((_id, event)) = stream.next().await? {
///     match event {
///         UserEvent::Text(text) => draft.push_str(&text),
///         UserEvent::TextDiscard => draft.clear(),
///         _ => {}
///     }
/// }
/// assert_eq!(draft, "You said: hello");
/// # Ok(host.close().await?)
/// # }
/// ```
pub struct UserStream {
    session: Session,
    events: Events,
    cursor: Cursor,
    ready: VecDeque<(String, UserEvent)>,
    /// The message after whose answer it ends, and the first record that may be that answer.
    message: Option<(String, u64)>,
    /// Whether that message is yet to be delivered. Until then nothing is shown.
    awaits_delivery: bool,
    is_over: bool,
    /// A record that may be that message's answer, until the store has said whether it is.
    unchecked: Option<u64>,
    /// The attempt and the number of the newest piece in the draft.
    piece: (u64, u64),
    /// Attempts that started before this record are over.
    closed: u64,
    /// The whole draft, until the records before it have been read.
    fetched: Option<Said>,
    lacks_draft: bool,
    /// What was last shown, and whether they may have changed since.
    questions: Option<(Vec<Question>, bool)>,
    lacks_questions: bool,
}

impl UserStream {
    fn new(
        session: &Session,
        cursor: Cursor,
        message: Option<(String, u64)>,
        awaits_delivery: bool,
    ) -> Result<Self> {
        let (ready, is_over, unchecked, piece, closed, fetched, questions) = Default::default();
        let (events, session) = (session.events(cursor.seq)?, session.clone());
        let (lacks_draft, lacks_questions) = (true, true);
        Ok(Self {
            session,
            events,
            cursor,
            ready,
            message,
            awaits_delivery,
            is_over,
            unchecked,
            piece,
            closed,
            fetched,
            lacks_draft,
            questions,
            lacks_questions,
        })
    }

    /// As [`Events::with_shared_budget`].
    #[must_use]
    pub fn with_shared_budget(self) -> Self {
        Self { events: self.events.with_shared_budget(), ..self }
    }

    /// Waits for the next event, and gives it with the id after which another stream can resume. Only the stream of
    /// one message ends. The future may be dropped at any time with no event lost.
    pub async fn next(&mut self) -> Result<Option<(String, UserEvent)>> {
        self.advance(true).await
    }

    /// As [`UserStream::next`], but it gives nothing once it has given all that is stored by now.
    pub async fn next_stored(&mut self) -> Result<Option<(String, UserEvent)>> {
        self.events.look_again();
        self.advance(false).await
    }

    async fn advance(&mut self, waits: bool) -> Result<Option<(String, UserEvent)>> {
        loop {
            self.check_end().await?;
            if !self.ready.is_empty() || self.is_over {
                return Ok(self.ready.pop_front());
            }
            if let Some(record) = self.events.next_stored().await? {
                self.take_record(&record.json)?;
            } else if let Some(said) = self.fetched.take() {
                self.take_said(said);
            } else if self.lacks_questions && !self.awaits_delivery {
                self.fetch_questions().await?;
            } else if self.lacks_draft && !self.awaits_delivery {
                self.fetch_draft().await?;
            } else if !waits {
                return Ok(None);
            } else {
                match self.events.news().await? {
                    News::Said(said) => self.take_said(said),
                    News::Missed => self.lacks_draft = true,
                    News::Committed | News::Event(_) => {}
                }
            }
        }
    }

    fn show(&mut self, event: UserEvent) {
        if !self.awaits_delivery {
            self.ready.push_back((self.cursor.to_string(), event));
        }
    }

    /// The cursor passes the record only with the last event that comes of it.
    fn take_record(&mut self, json: &str) -> Result<()> {
        let Line { seq, at, record } = line::read(json).map_err(Error::damaged)?;
        if seq == 1 {
            self.cursor.opened_at = at;
        }
        let answer = answer_in(&self.session.id, &record).map(for_end_user);
        self.lacks_questions |= self.may_change_questions(&record);
        let event = match record {
            Record::MessageAdmitted(Admitted { id, sender, topic, body, .. }) => self
                .session
                .host
                .shows_messages_of(&sender)
                .then_some(UserEvent::Message { id, sender, topic, body }),
            Record::MessageDelivered { id, .. } => {
                self.awaits_delivery &= self.message.as_ref().is_none_or(|(awaited, _)| *awaited != id);
                None
            }
            Record::CellAppended { cell: Cell::Assistant(said), unscreened: false, .. } => {
                self.closed = seq;
                self.replace_draft(&said.text);
                (!std::mem::take(&mut self.cursor.draft).is_empty()).then_some(UserEvent::TextEnd)
            }
            Record::TurnEnded(_) => {
                self.closed = seq;
                self.replace_draft("");
                answer.map(|answer| UserEvent::Answer { answer, message: None })
            }
            Record::MessageWithdrawn { id, sender, .. }
            | Record::MessageRejected { id, sender, .. }
            | Record::MessageFailed { id, sender, .. } => {
                let is_shown = self.message.is_some() || self.session.host.shows_messages_of(&sender);
                answer.filter(|_| is_shown).map(|answer| UserEvent::Answer { answer, message: Some(id) })
            }
            _ => None,
        };
        self.cursor.seq = seq;
        match event {
            Some(event @ UserEvent::Answer { .. }) if self.message.is_some() => {
                self.unchecked = Some(seq);
                self.ready.push_back((self.cursor.to_string(), event));
            }
            event => event.into_iter().for_each(|event| self.show(event)),
        }
        Ok(())
    }

    /// Ends the stream if the newest event is its message's answer, and otherwise takes that event back.
    async fn check_end(&mut self) -> Result<()> {
        let Some((seq, (message, first))) = self.unchecked.zip(self.message.clone()) else { return Ok(()) };
        self.is_over = seq >= first
            && self.session.read(|store, id| store.ended(id, &Id::Message(message))).await? == Some(seq);
        self.unchecked = None;
        if !self.is_over {
            self.ready.pop_back();
        }
        Ok(())
    }

    fn may_change_questions(&self, record: &Record) -> bool {
        let has_any = self.questions.as_ref().is_some_and(|(own, others)| !own.is_empty() || *others);
        match record {
            Record::ConditionRaised { .. } | Record::ApprovalRequested { .. } => true,
            Record::ChildReported { report, .. } => has_any || !report.questions.is_empty(),
            Record::ConditionSettled { .. }
            | Record::ApprovalDecided { .. }
            | Record::QuestionDropped { .. }
            | Record::WorkSealed { .. }
            | Record::WorkDeferred { .. } => has_any,
            _ => false,
        }
    }

    async fn fetch_questions(&mut self) -> Result<()> {
        let now = match self.session.stored_status().await {
            Err(Error::UnknownSession(_)) => Default::default(),
            status => {
                let status = status?;
                // The host settles these two by itself.
                let own = [Condition::NeedCompact, Condition::NeedInterruptSettle].map(|it| Some(it.name()));
                let needs_person = |question: &&Question| !own.contains(&question.condition.as_deref());
                let open = status.obligations.iter().chain(&status.approvals).filter(needs_person).count();
                let questions = self.session.host.questions_in(status);
                let awaits_operator = open > questions.len();
                (questions, awaits_operator)
            }
        };
        self.lacks_questions = false;
        if self.questions.replace(now.clone()).as_ref() != Some(&now) {
            self.show(UserEvent::Questions { questions: now.0, awaits_operator: now.1 });
        }
        Ok(())
    }

    async fn fetch_draft(&mut self) -> Result<()> {
        // Asking loads the session, so one that sleeps is left alone.
        let id = self.session.id.clone();
        let head = self.session.host.runtime().read(move |runtime| runtime.store.head(&id)).await?;
        if head.is_some_and(|head| head.state == SessionState::Running) {
            self.fetched = self.session.ask(false, Mail::Draft).await?;
            self.events.look_again();
        }
        self.lacks_draft = false;
        Ok(())
    }

    fn take_said(&mut self, Said { since, piece, is_whole, text }: Said) {
        if self.awaits_delivery || since < self.closed || (since, piece) <= self.piece {
            return;
        }
        if is_whole {
            self.replace_draft(&text);
        } else if self.piece == (since, piece - 1) {
            self.extend_draft(&text);
        } else {
            return self.lacks_draft = true;
        }
        self.piece = (since, piece);
    }

    fn replace_draft(&mut self, text: &str) {
        let rest = self.cursor.draft.rest_of(text).unwrap_or_else(|| {
            self.cursor.draft = Fingerprint::default();
            self.show(UserEvent::TextDiscard);
            text
        });
        self.extend_draft(rest);
    }

    fn extend_draft(&mut self, text: &str) {
        if !text.is_empty() {
            self.cursor.draft = self.cursor.draft.extend(text);
            self.show(UserEvent::Text(text.to_owned()));
        }
    }
}
