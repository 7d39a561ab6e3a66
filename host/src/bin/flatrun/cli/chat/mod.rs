//! `flatrun chat`: a conversation that shows the session's events and takes input meanwhile.

mod call;
mod editor;
mod input;
mod names;
mod printed;
mod reasoning;
mod screen;
mod terminal;
mod text;
mod view;

use anyhow::Result;
use flatrun::journal::Ending;
use flatrun::text::{random_id, shell_word};
use flatrun::{ControlStatus, Delivery, Error, Grant, Json, SessionState, Status};
use futures_util::TryStreamExt;
use tokio::sync::mpsc;

use self::input::{Intent, intent};
use self::reasoning::Reasoning;
use self::screen::Screen;
use self::terminal::Key;
use self::view::View;
use super::commands::notices::until_drained;
use super::commands::{grants, programs, undo};
use super::exit::Exit;
use super::follow::{Event, follow};
use super::link::{Link, Route};
use super::output::Output;
use flatrun::http::wire::{self, Fault, Progress};

const EVENTS_AHEAD: usize = 256;

struct Chat<'a> {
    link: &'a Link,
    session: &'a str,
    screen: Screen,
    view: View,
    reasoning: Reasoning,
    /// As of the last record that could have changed it. A new session has none.
    status: Option<Status>,
    /// The problems that have been shown.
    told: std::collections::HashSet<String>,
    /// Whether the last line that was not blank was refused.
    was_refused: bool,
}

pub(super) async fn run(link: &Link, named: Option<String>, out: Output) -> Result<Exit> {
    let last = if named.is_none() { names::last(link).await? } else { None };
    let session = &named.unwrap_or_else(names::fresh);
    let status = link.status_if_any(session).await?;
    let mut followed = follow(link, Some(session), status.as_ref().map_or(0, |status| status.seq));
    let (view, reasoning, told, was_refused) = Default::default();
    let screen = Screen::open(out.json)?;
    let mut chat = Chat { link, session, screen, view, reasoning, status, told, was_refused };
    chat.introduce(last)?;
    link.set_running(session);
    // Poll the stream all the time. It may be taking over the store while holding the link's lock, and the
    // conversation's own requests would then wait for ever.
    let (sender, events) = mpsc::channel(EVENTS_AHEAD);
    let pump = async move {
        while let Some(event) = followed.try_next().await? {
            sender.send(event).await?;
        }
        Ok(Exit::Done)
    };
    tokio::select! {
        ended = converse(chat, events, out) => ended,
        ended = pump => ended,
    }
}

async fn converse(mut chat: Chat<'_>, mut events: mpsc::Receiver<Event>, out: Output) -> Result<Exit> {
    chat.greet().await?;
    let (mut seen, mut input_ended) = (chat.status.as_ref().map_or(0, |status| status.seq), false);
    loop {
        chat.tell_problems()?;
        let reasoning = chat.reasoning.unfinished();
        let unfinished = reasoning.as_deref().unwrap_or(chat.view.unfinished());
        chat.screen.set_prompt(&view::prompt(chat.status.as_ref()), unfinished)?;
        let status = chat.status.as_ref();
        let at_rest = status.is_none_or(|status| status.state != SessionState::Running && status.seq <= seen);
        if input_ended && at_rest {
            return chat.finish();
        }
        tokio::select! {
            Some(event) = events.recv() => {
                if let Event::Record(record) = &event {
                    seen = record.seq;
                }
                chat.show(event, out).await?;
            }
            // Piped lines wait their turn, so that each answers what comes before it.
            key = chat.screen.next(), if !input_ended && (at_rest || chat.screen.is_terminal()) => match key? {
                Key::Line(line) => {
                    chat.view.break_line();
                    chat.reasoning = Reasoning::default();
                    match intent(&line, chat.status.as_ref()) {
                        Intent::Quit => input_ended = chat.leave().await?,
                        intent => chat.act(intent).await?,
                    }
                }
                Key::Interrupt if chat.turn_is_open() => chat.act(Intent::Stop).await?,
                Key::Interrupt => chat.screen.note("Nothing is running. Ctrl-D leaves.")?,
                Key::End => input_ended = chat.leave().await?,
            },
        }
    }
}

impl Chat<'_> {
    fn introduce(&mut self, last: Option<String>) -> Result<()> {
        let kind = if self.status.is_some() { "Session" } else { "New session" };
        self.screen.note(&format!("{kind} `{}`. /help lists the commands.", self.session))?;
        last.map_or(Ok(()), |last| {
            self.screen.note(&format!("To go on with the last one, run `flatrun chat {last}`."))
        })
    }

    /// A script that pipes its lines in must learn that the last of them failed, or is not finished.
    fn finish(&mut self) -> Result<Exit> {
        let command = format!("`flatrun chat {}`", shell_word(self.session));
        if self.screen.is_terminal() {
            if self.status.is_some() {
                self.screen.note(&format!("To go on, run {command}."))?;
            }
            return Ok(Exit::Done);
        }
        if self.status.as_ref().and_then(input::open_question).is_some() {
            self.screen.note(&format!("To answer, run {command}."))?;
        }
        Ok(match self.status.as_ref().map(|status| status.state) {
            _ if self.was_refused => Exit::Failed,
            Some(SessionState::Blocked | SessionState::Paused) => Exit::Held,
            _ if self.view.ending == Some(Ending::Aborted) => Exit::Failed,
            _ => Exit::Done,
        })
    }

    /// The config's problems, such as that commands cannot be sandboxed here, each once.
    fn tell_problems(&mut self) -> Result<()> {
        for problem in self.status.iter().flat_map(|status| &status.problems) {
            if self.screen.is_terminal() && self.told.insert(problem.clone()) {
                self.screen.note(problem)?;
            }
        }
        Ok(())
    }

    async fn greet(&mut self) -> Result<()> {
        let Some(status) = &self.status else { return Ok(()) };
        let cells: Vec<Json> = self.link.get(Route::session(self.session)?.then("transcript")).await?;
        self.screen.print(&view::recap(&cells)?)?;
        self.screen.print(&self.view.questions(Some(status)))?;
        // Waiting on the last turn wakes a session that an earlier host left in the middle of one.
        if status.state != SessionState::Idle && status.turn > 0 {
            let route = Route::session(self.session)?.then("answer").with("turn", Some(status.turn));
            let _woken =
                tokio::time::timeout(std::time::Duration::from_secs(1), self.link.get::<Json>(route)).await;
        }
        Ok(())
    }

    fn turn_is_open(&self) -> bool {
        // A stray Ctrl-C between turns must not end a program that is meant to stand for months.
        let has_work = |status: &Status| status.open_work.iter().any(|work| work.executor != "session");
        self.status.as_ref().is_some_and(|status| status.state != SessionState::Idle || has_work(status))
    }

    /// Stops a running turn, which would otherwise go on unseen. An open question stays open.
    async fn leave(&mut self) -> Result<bool> {
        if self.status.as_ref().is_some_and(|status| status.state == SessionState::Running) {
            self.control("stop", &wire::Stop { hold: true, ..Default::default() }).await?;
            until_drained(self.link, self.session).await;
            // Read the status again, so that the stop's records are shown first. Count the session as idle,
            // or the messages that the stop holds back would keep the chat from ending.
            self.status = self.link.status_if_any(self.session).await?;
            self.status.iter_mut().for_each(|status| status.state = SessionState::Idle);
        }
        Ok(true)
    }

    async fn show(&mut self, event: Event, out: Output) -> Result<()> {
        let seq = match &event {
            Event::Record(record) if out.json => out.line(&record.json).map(|()| Some(record.seq))?,
            Event::Record(record) => Some(record.seq),
            Event::Progress(_) => None,
            Event::Reasoning(Progress { work, text }) => return self.show_reasoning(*work, text),
        };
        self.screen.print_reasoning(&self.reasoning.end())?;
        let lines = self.view.take(event, self.screen.width());
        self.screen.print(&lines)?;
        // A status reflects a whole commit, so it need not be read again for records up to its `seq`.
        if seq.is_some_and(|seq| self.status.as_ref().is_none_or(|status| status.seq < seq)) {
            self.status = self.link.status_if_any(self.session).await?;
        }
        if seq == self.status.as_ref().map(|status| status.seq) {
            self.screen.print(&self.view.questions(self.status.as_ref()))?;
        }
        Ok(())
    }

    fn show_reasoning(&mut self, work: u64, text: &str) -> Result<()> {
        if !self.view.is_speech(work) {
            return Ok(());
        }
        // A terminal draws one unfinished line at a time.
        if self.screen.is_terminal() {
            self.screen.print(&self.view.end_speech())?;
        }
        let lines = self.reasoning.push(text, self.screen.width());
        self.screen.print_reasoning(&lines)
    }

    async fn act(&mut self, intent: Intent) -> Result<()> {
        self.was_refused &= matches!(intent, Intent::Nothing);
        let acted = match intent {
            Intent::Nothing | Intent::Quit => Ok(()),
            Intent::Note(text) => self.screen.note(&text),
            Intent::Invalid(why) => self.refuse(&why),
            Intent::Say { text, delivery } => self.say(&text, delivery).await,
            Intent::Stop => self.stop().await,
            Intent::Compact(focus) => self.control("compact", &wire::Compact { focus, id: None }).await,
            Intent::Undo(turn) => {
                let undone = undo::undo(self.link, self.session, turn).await;
                undone.and_then(|undone| self.screen.note(&undo::describe(&undone)))
            }
            Intent::Programs(name) => self.show_programs(name).await,
            Intent::EndProgram(name) => match self.control("end-program", &wire::EndProgram { name }).await {
                Ok(()) => self.show_programs(None).await,
                failed => failed,
            },
            Intent::Grants => self.list_grants().await,
            Intent::Revoke(grant) => match self.control("revoke", &wire::Revoke { grant }).await {
                Ok(()) => self.list_grants().await,
                failed => failed,
            },
            Intent::Approve(body) => self.control("approve", &body).await,
            Intent::Deny(body) => self.control("deny", &body).await,
            Intent::Settle(body) => self.control("settle", &body).await,
        };
        // What the host refuses is for the person to mend, and no reason to end the conversation.
        match acted {
            Err(error) if error.is::<Fault>() || error.is::<Error>() => self.refuse(&error.to_string())?,
            acted => acted?,
        }
        self.status = self.link.status_if_any(self.session).await?;
        Ok(())
    }

    fn refuse(&mut self, why: &str) -> Result<()> {
        self.was_refused = true;
        self.screen.note(why)
    }

    async fn stop(&mut self) -> Result<()> {
        if self.status.as_ref().is_some_and(|status| !status.pending.is_empty()) {
            self.screen.note("What you typed meanwhile starts the next turn. Ctrl-C stops that one too.")?;
        }
        self.control("stop", &wire::Stop::default()).await
    }

    async fn list_grants(&mut self) -> Result<()> {
        let listed: Vec<Grant> = match self.status {
            Some(_) => self.link.get(Route::session(self.session)?.then("grants")).await?,
            None => Vec::new(),
        };
        self.screen.note(&grants::describe(self.session, &listed))
    }

    async fn show_programs(&mut self, name: Option<String>) -> Result<()> {
        self.screen.note(&match (name, &self.status) {
            (Some(name), _) => programs::source_of(&programs::read(self.link, self.session, &name).await?),
            (None, Some(_)) => programs::describe(&programs::list(self.link, self.session).await?),
            (None, None) => programs::describe(&[]),
        })
    }

    async fn say(&mut self, text: &str, delivery: Delivery) -> Result<()> {
        let message = wire::Send {
            body: text.into(),
            delivery: Some(delivery.name().to_owned()),
            id: Some(random_id()),
            cwd: Some(std::env::current_dir()?.display().to_string()),
            ..Default::default()
        };
        self.link.submit(self.session, &message).await.map(drop)
    }

    async fn control(&mut self, method: &str, body: &impl serde::Serialize) -> Result<()> {
        let outcome = self.link.control(self.session, method, body).await?;
        if outcome.status == ControlStatus::Rejected {
            self.refuse(&outcome.reason.unwrap_or(outcome.outcome))?;
        }
        Ok(())
    }
}
