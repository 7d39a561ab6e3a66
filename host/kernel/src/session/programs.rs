//! The executor `program`, and all else that a parent does about children that run programs of their own.

use std::sync::Arc;

use serde::Serialize;
use serde_json::json;

use super::controls::Rejection;
use super::dispatch::read_input;
use super::{Request, Session};
use crate::attempt::kind::{FAULT, INVALID_INPUT, NOT_ALLOWED, TOO_LARGE};
use crate::condition::Condition;
use crate::json::Json;
use crate::limits::{FOREIGN_SOURCE, OPEN_PROGRAMS, PENDING_MESSAGES};
use crate::names::{check_name, child_id};
use crate::program::{Failure, Join, Seal};
use crate::record::{BatchTerms, Minted, OwnProgram, ProgramNews, ProgramTerms, Record};
use crate::report::{ChildReport, ControlOutcome, Question, SessionState};
use crate::setup::executor::{PROGRAM, SESSION};
use crate::setup::{Program, grants};
use crate::shapes::{CarriedProgram, FaultMeta, ProgramAction, ProgramInput};
use crate::state::{Item, PROGRAM_REPORT, Phase};

/// Each child below a program stores its `allow`.
const ALLOW_BYTES: usize = 4096;
const NAME_BYTES: usize = 64;

/// The payload of a signal about a program.
#[derive(Serialize)]
#[serde(untagged)]
enum Told<'a> {
    Report { name: &'a str, report: &'a Json },
    Fault { name: &'a str, fault: &'a str },
    Ended { name: &'a str, seal: &'a Seal },
}

#[derive(Serialize)]
struct Ended<'a> {
    state: &'static str,
    reply: &'a Json,
}

#[derive(Serialize)]
struct Opening<'a> {
    body: &'a Json,
    program: &'a CarriedProgram,
}

/// What a parent needs to tell of a program once the work that carried it is sealed.
pub(super) struct Started {
    work: u64,
    terms: ProgramTerms,
    by: String,
    sender: Arc<str>,
    depth: u32,
}

fn invalid(why: impl Into<String>) -> Failure {
    Failure::new(INVALID_INPUT, why)
}

fn check_source(source: &str) -> Result<(), Failure> {
    if source.len() > FOREIGN_SOURCE {
        let why = format!("a source of {} bytes is over the limit of {FOREIGN_SOURCE}", source.len());
        return Err(Failure::new(TOO_LARGE, why));
    }
    // The same bytes would be taken for WebAssembly once they are stored.
    if source.starts_with('\0') { Err(invalid("the source is not text")) } else { Ok(()) }
}

/// A name of digits alone is that of `session` work.
fn check_new_name(name: &str) -> Result<(), Failure> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    match is_plain && name.len() <= NAME_BYTES && name.starts_with(|it: char| it.is_ascii_alphabetic()) {
        true => Ok(()),
        false => Err(invalid(format!(
            "a `name` is a letter and then up to {} letters, digits, `_` or `-`",
            NAME_BYTES - 1
        ))),
    }
}

/// Whether `program` work puts new code to work, which is all that it needs approval for.
pub(super) fn brings_code(input: &Json) -> bool {
    input
        .read::<ProgramInput>()
        .is_ok_and(|it| matches!(it.action, ProgramAction::Start | ProgramAction::Replace))
}

impl Session {
    /// As `program_for_child`, if `parent` may start it.
    pub(super) fn checked_program(
        &self,
        parent: &Program,
        carried: CarriedProgram,
    ) -> Result<OwnProgram, Failure> {
        let CarriedProgram { source, allow } = &carried;
        check_source(source)?;
        if allow.iter().map(String::len).sum::<usize>() > ALLOW_BYTES {
            return Err(invalid(format!("`allow` has more than the limit of {ALLOW_BYTES} bytes")));
        }
        allow.iter().try_for_each(|name| check_name("a name in `allow`", name)).map_err(invalid)?;
        // A pattern needs no check, since the child has only what every program above it has.
        if let Some(wider) = allow.iter().find(|name| !name.contains('*') && !self.may(parent, name)) {
            let why = format!("`{}` lacks `{wider}` in its `allow`, so it cannot grant that", parent.name);
            return Err(Failure::new(NOT_ALLOWED, why));
        }
        Ok(self.program_for_child(parent, carried))
    }

    pub(super) fn program_for_child(&self, parent: &Program, carried: CarriedProgram) -> OwnProgram {
        let above = self.state.own_program().filter(|_| self.is_own_program(&parent.name));
        let limits_of = above.map_or(&parent.name, |it| &it.limits_of).clone();
        OwnProgram { source: carried.source, allow: carried.allow, limits_of }
    }

    /// Starts `program` work. `started` is the record of that.
    pub(super) fn begin_program_work(&mut self, work: u64, started: Record) -> Result<(), Failure> {
        let Some(item) = self.state.work.item(work) else { return Ok(()) };
        let input: ProgramInput = read_input(PROGRAM, &item.minted.input)?;
        let by = self.state.work.terms_of(item).program.clone();
        let is_theirs = |item: &Item| self.state.work.terms_of(item).program == by;
        let named = || {
            let name = input.name.as_deref().ok_or_else(|| invalid("this action needs a `name`"))?;
            let found = self.state.work.program_named(name).filter(|it| is_theirs(it));
            found.ok_or_else(|| {
                invalid(format!("no program `{name:.NAME_BYTES$}` is open; it may have ended"))
            })
        };
        let mut ended = None;
        let result = match input.action {
            ProgramAction::Start => return self.start_program(work, input, started),
            ProgramAction::Replace => {
                let (child, source) = (named()?, input.source.clone());
                let source = source.ok_or_else(|| invalid("`replace` needs a `source`"))?;
                check_source(&source)?;
                let granted = child.carried_program().map(|it| it.allow).unwrap_or_default();
                if input.allow.iter().flatten().any(|name| !granted.contains(name)) {
                    return Err(invalid(
                        "`replace` cannot add to `allow`: end the program, and start it again",
                    ));
                }
                if let Some(wider) =
                    input.within.as_ref().and_then(|within| granted.iter().find(|it| !grants(within, it)))
                {
                    return Err(Failure::new(
                        NOT_ALLOWED,
                        format!("the program has `{wider}`, and you do not"),
                    ));
                }
                let depth = self.state.work.terms_of(item).depth;
                let target = child_id(&self.state.id, child.minted.work, child.attempts);
                let (target, child) = ((child.phase == Phase::Started).then_some(target), child.minted.work);
                self.record(started);
                self.record(Record::ProgramAwaited { work, child });
                self.record(Record::SourceSent { work: child, target, source, depth });
                return Ok(());
            }
            ProgramAction::Read => {
                let name = named()?.minted.program.as_ref().map(|it| it.name.as_str());
                Json::of(&name.and_then(|name| self.state.open_program(name)))
            }
            ProgramAction::List => Json::of(&self.state.open_programs_where(is_theirs)),
            ProgramAction::End => {
                ended = Some(named()?.minted.work);
                json!({ "state": "ended" }).into()
            }
        };
        self.record(started);
        ended.into_iter().for_each(|child| self.cancel_program(child, "its parent ended it"));
        self.seal(work, Seal::Ok(result), None);
        Ok(())
    }

    fn start_program(&mut self, work: u64, input: ProgramInput, started: Record) -> Result<(), Failure> {
        let Some(item) = self.state.work.item(work) else { return Ok(()) };
        let (terms, sender) = (self.state.work.terms_of(item), self.state.work.sender_of(item));
        let (name, source) =
            input.name.zip(input.source).ok_or_else(|| invalid("`start` needs a `name` and a `source`"))?;
        check_new_name(&name)?;
        if self.state.work.program_named(&name).is_some() {
            return Err(invalid(format!(
                "a program `{name}` is open already: replace it, end it or use another name"
            )));
        }
        if self.state.work.open_programs_of(&terms.program) >= OPEN_PROGRAMS {
            return Err(Failure::new(
                NOT_ALLOWED,
                format!("the limit of {OPEN_PROGRAMS} programs is open already"),
            ));
        }
        let standing = input.standing.unwrap_or(false);
        if standing && self.state.origin.parent.is_some() {
            return Err(invalid(
                "a child session cannot leave a program standing, since it ends with its answer",
            ));
        }
        let gone = || Failure::new(NOT_ALLOWED, format!("the config no longer has `{}`", terms.program));
        let parent = Arc::clone(self.setup.program(&terms.program).ok_or_else(gone)?);
        let carried = CarriedProgram { source, allow: input.allow.unwrap_or_default() };
        let opening = Json::of(&Opening { body: &input.body.unwrap_or_default(), program: &carried });
        self.checked_program(&parent, carried)?;
        let terms = BatchTerms {
            program: parent.name.clone(),
            size: 1,
            join: Join::All,
            after: None,
            limit: None,
            background: standing || terms.background,
            depth: terms.depth,
            foreign: None,
            sender: Some(Arc::clone(sender)),
        };
        self.record(started);
        let batch = self.record(Record::BatchOpened(terms));
        let (child, program) =
            (self.next_seq(), Some(Box::new(ProgramTerms { name, is_managed: true, is_standing: standing })));
        let minted = Minted {
            work: child,
            batch,
            executor: SESSION.into(),
            input: opening,
            program,
            ..Minted::default()
        };
        let refusal = self.mint(&parent, minted);
        self.record(Record::ProgramAwaited { work, child });
        refusal.into_iter().for_each(|seal| self.seal(child, seal, None));
        Ok(())
    }

    /// With no signal, since its parent knows.
    fn cancel_program(&mut self, work: u64, reason: &str) {
        self.end_attempt(work, reason);
        self.seal_and_join(work, Seal::Cancelled(reason.to_owned()), None);
    }

    /// A program that has faulted stays open to be fixed, but must not hold a turn that has nothing else open.
    pub(super) fn end_forsaken_programs(&mut self) {
        let table = &self.state.work;
        let is_forsaken =
            |item: &&Item| item.minted.is_managed() && table.awaiting(item.minted.work).is_empty();
        // The batch of such a program has that one item, which is minted right after it.
        let only_item = |batch| table.item(batch + 1).filter(is_forsaken).map(|item| item.minted.work);
        let forsaken: Option<Vec<u64>> = table.foreground().map(only_item).collect();
        forsaken.into_iter().flatten().for_each(|work| self.cancel_program(work, "its turn has ended"));
    }

    /// A person's control.
    pub(super) fn end_program(&mut self, request: &Request, name: &str) -> Result<ControlOutcome, Rejection> {
        let unknown =
            || ("unknown-program", format!("no program `{name:.NAME_BYTES$}` is open; it may have ended"));
        let work = self.state.work.program_named(name).ok_or_else(unknown)?.minted.work;
        let (outcome, reason) =
            (self.accept(request, "ended", Some(name), None), format!("ended by {}", request.actor));
        self.end_attempt(work, &reason);
        self.seal(work, Seal::Cancelled(reason), Some(0));
        Ok(outcome)
    }

    /// Takes the news that the child's record `told` sent. Returns false if there is no room for it yet.
    pub(super) fn hear_program(
        &mut self,
        child: &str,
        (work, told): (u64, u64),
        news: ProgramNews,
        depth: u32,
    ) -> bool {
        let item = self.state.work.item(work).filter(|it| self.is_live_child(child, work) && it.heard < told);
        let Some((item, started)) = item.zip(self.started_program(work)) else { return true };
        if matches!(news, ProgramNews::Report(_)) && self.state.later.len() >= PENDING_MESSAGES {
            // Reports are taken between turns, so a turn that waits for this program would wait for ever.
            let holds_turn =
                !self.state.work.terms_of(item).background || !self.state.work.awaiting(work).is_empty();
            if holds_turn {
                let why = format!("its reports passed the limit of {PENDING_MESSAGES} that may wait");
                self.end_attempt(work, &why);
                self.seal(work, Seal::failed(TOO_LARGE, why), None);
            }
            return holds_turn;
        }
        let (name, is_standing) = (&started.terms.name, started.terms.is_standing);
        // News of a source that has been replaced since would be taken for news of the new one.
        let is_newest =
            |digest: &str| item.source.as_ref().is_none_or(|it| crate::digest(it.as_bytes()) == digest);
        match news {
            ProgramNews::Report(report) => {
                self.record(Record::ProgramHeard { work, told, fault: None });
                self.signal_parent(&started, &Told::Report { name, report: &report }, depth);
            }
            ProgramNews::Running { digest } if is_newest(&digest) => {
                self.record(Record::ProgramHeard { work, told, fault: None });
                if is_standing {
                    self.answer_awaiting(work, &Seal::Ok(json!({ "state": "running" }).into()));
                }
            }
            ProgramNews::Fault { digest, reason } if is_newest(&digest) => {
                self.record(Record::ProgramHeard { work, told, fault: Some(reason.clone()) });
                let seal = Seal::failed(
                    FAULT,
                    format!("the program is held until its source is replaced: {reason}"),
                );
                if !self.answer_awaiting(work, &seal) {
                    self.signal_parent(&started, &Told::Fault { name, fault: &reason }, depth);
                }
            }
            ProgramNews::Released => _ = self.record(Record::ProgramHeard { work, told, fault: None }),
            ProgramNews::Running { .. } | ProgramNews::Fault { .. } => {}
        }
        true
    }

    /// The fault of a program that `program` work has started is for its parent to mend, and no question for a person.
    pub(super) fn hide_program_fault(&self, child: &str, work: u64, report: &mut ChildReport) {
        if !self.started_program(work).is_some_and(|started| started.terms.is_managed) {
            return;
        }
        let is_its_fault = |question: &Question| {
            question.session == child
                && question.condition.as_deref() == Some(Condition::NeedFix.name())
                && question.meta.read::<FaultMeta>().is_ok_and(|meta| meta.program == PROGRAM)
        };
        let is_a_pause =
            |question: &Question| question.condition.as_deref() == Some(Condition::NeedFuelPause.name());
        if report.questions.extract_if(.., |question| is_its_fault(question)).count() > 0
            && report.questions.iter().all(is_a_pause)
        {
            report.state =
                if report.questions.is_empty() { SessionState::Running } else { SessionState::Paused };
        }
    }

    /// Present if `work` carries a program.
    pub(super) fn started_program(&self, work: u64) -> Option<Started> {
        let item = self.state.work.item(work)?;
        let terms = ProgramTerms::clone(item.minted.program.as_ref()?);
        let (by, sender) = (self.state.work.terms_of(item).program.clone(), self.state.work.sender_of(item));
        Some(Started {
            work,
            terms,
            by,
            sender: Arc::clone(sender),
            depth: self.state.work.terms_of(item).depth,
        })
    }

    /// The work that carried the program has been sealed with `seal`.
    pub(super) fn program_ended(&mut self, started: &Started, seal: &Seal) {
        let result = match seal {
            Seal::Ok(reply) => Seal::Ok(Json::of(&Ended { state: "ended", reply })),
            other => other.clone(),
        };
        if !self.answer_awaiting(started.work, &result) {
            self.signal_parent(started, &Told::Ended { name: &started.terms.name, seal }, started.depth);
        }
    }

    /// A cancel seals work with no join, and so tells nobody.
    pub(super) fn cancel_vain_waits(&mut self) {
        while let Some(work) = self.state.work.awaiting_in_vain() {
            self.seal(work, Seal::Cancelled("the program was ended".into()), None);
        }
    }

    /// Whether any work waited.
    fn answer_awaiting(&mut self, child: u64, seal: &Seal) -> bool {
        let waiting = self.state.work.awaiting(child);
        waiting.iter().for_each(|work| self.seal(*work, seal.clone(), None));
        !waiting.is_empty()
    }

    fn signal_parent(&mut self, Started { terms, by, sender, .. }: &Started, told: &Told, depth: u32) {
        let name = match told {
            Told::Report { .. } => PROGRAM_REPORT,
            Told::Fault { .. } => "program-fault",
            Told::Ended { .. } => "program-ended",
        };
        if terms.is_managed {
            let (program, name, sender) = (by.clone(), name.to_owned(), Arc::clone(sender));
            let payload = Json::of(told);
            self.record(Record::ProgramSignalled { program, name, payload, sender, depth });
        }
    }
}
