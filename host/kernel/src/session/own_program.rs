//! A child session that runs a program of its own, in place of the config's mappers.

use std::sync::Arc;

use serde::Deserialize;

use super::Session;
use crate::condition::Restart;
use crate::foreign::Foreign;
use crate::json::Json;
use crate::names::HOST;
use crate::program::Event;
use crate::record::{Minted, ProgramNews, Record};
use crate::setup::executor::PROGRAM;
use crate::setup::{Program, Setup, unconfigured};
use crate::state::State;

/// The signal that it emits to tell its parent something.
pub(super) const REPORT: &str = "report";
/// The signal that it gets from itself once its source is replaced, so that a mistake there shows at once.
const REPLACED: &str = "replaced";

/// Why a guardrail has refused a call, if the work stands in that call's place. A program has no transcript to be told in.
pub(super) fn guardrails_reason(minted: &Minted) -> Option<String> {
    #[derive(Deserialize)]
    struct Refused {
        reason: String,
    }
    (minted.executor == "refused-by-guardrail")
        .then(|| minted.input.read::<Refused>().ok())?
        .map(|it| it.reason)
}

impl State {
    /// The setup that the session runs under, given the host's.
    pub fn setup_under(&self, host: &Arc<Setup>) -> Arc<Setup> {
        let Some(own) = self.own_program() else { return Arc::clone(host) };
        let owner = self.origin.parent.as_ref().and_then(|parent| parent.owner.clone());
        let mut program = Program {
            digest: crate::digest(own.source.as_bytes()),
            topics: None,
            allow: own.allow.clone(),
            settings: serde_json::json!({}).into(),
            foreign: Some(Foreign { owner, posts_to: None, source: Some(Arc::clone(&own.source)) }),
            ..unconfigured(PROGRAM)
        };
        if let Some(table) = host.program(&own.limits_of) {
            (program.fuel, program.memory_mb) = (table.fuel, table.memory_mb);
        }
        Arc::new(Setup { mappers: vec![Arc::new(program)], ..Setup::clone(host) })
    }
}

impl Session {
    pub(super) fn is_own_program(&self, program: &str) -> bool {
        program == PROGRAM && self.state.own_program().is_some()
    }

    pub(super) fn replace_source(&mut self, source: Arc<str>, depth: u32) {
        if self.state.own_program().is_none() || self.state.result.is_some() {
            return;
        }
        self.record(Record::SourceReplaced { source });
        self.setup = self.state.setup_under(&self.host_setup);
        // Even the same source is tried again, since its parent waits to hear what comes of it. So is an event on
        // which the reducer has faulted, since the new source may propose something else.
        for id in Vec::from_iter(self.state.questions.faults().map(|(id, _)| id)) {
            self.settle(id, Restart::Retry, Json::null(), HOST);
        }
        if self.state.turn.is_some() {
            let (program, name) = (PROGRAM.to_owned(), REPLACED.to_owned());
            self.record(Record::SignalEmitted { program, name, payload: Json::null(), depth });
        }
    }

    /// Whether it is the first event that the program's source is run on.
    pub(super) fn starts_own_program(&self, event: &Event) -> bool {
        self.state.own_program().is_some()
            && match event {
                Event::Message(_) => self.is_kept_on_fault(event),
                Event::Signal(signal) => signal.source == PROGRAM && signal.name == REPLACED,
                _ => false,
            }
    }

    /// With nothing open the program is about to end, and its parent hears of that instead.
    pub(super) fn tell_parent_it_runs(&mut self, ran: &Setup) {
        let is_open =
            self.state.work.len() > 0 || !self.state.lane.is_empty() || self.state.questions.hold_turn();
        if let Some(program) = ran.program(PROGRAM).filter(|_| is_open && !self.state.held.has(PROGRAM)) {
            self.tell_parent(ProgramNews::Running { digest: program.digest.clone() }, 0);
        }
    }

    /// Unless the policy or newer code has settled the fault already.
    pub(super) fn tell_parent_of_fault(&mut self, reason: String) {
        let is_held = self.state.questions.faults().any(|(_, program)| program == PROGRAM);
        if let Some(program) = self.setup.program(PROGRAM).filter(|_| is_held) {
            let depth = self.state.held.of(PROGRAM).map(|event| event.depth).max().unwrap_or(0);
            self.tell_parent(ProgramNews::Fault { digest: program.digest.clone(), reason }, depth);
        }
    }

    pub(super) fn tell_parent(&mut self, news: ProgramNews, depth: u32) {
        if let Some(parent) = &self.state.origin.parent {
            self.record(Record::ParentTold { target: parent.session.clone(), news, depth });
        }
    }
}
