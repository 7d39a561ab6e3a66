//! The children that run programs of their own, as their parent knows them.

use std::sync::Arc;

use super::{Item, State};
use crate::names::{HOST, child_id};
use crate::program::Event;
use crate::record::OwnProgram;
use crate::report::{OpenProgram, SessionState};
use crate::shapes::{CarriedProgram, SessionInput};

pub(crate) const PROGRAM_REPORT: &str = "program-report";

impl Item {
    /// The program that its child runs, with the newest source.
    pub fn carried_program(&self) -> Option<CarriedProgram> {
        let carried = self.minted.input.read::<SessionInput>().ok()?.program?;
        Some(CarriedProgram { source: self.source.as_ref().map_or(carried.source, Arc::clone), ..carried })
    }
}

impl State {
    /// In a child that runs a program of its own.
    pub fn own_program(&self) -> Option<&OwnProgram> {
        self.origin.parent.as_ref()?.program.as_deref()
    }

    /// Without their sources, oldest first.
    pub fn open_programs(&self) -> Vec<OpenProgram> {
        self.open_programs_where(|_| true)
    }

    /// With its source.
    pub fn open_program(&self, name: &str) -> Option<OpenProgram> {
        self.describe_program(self.work.program_named(name)?)
    }

    /// Whether the next event that waits for a turn is a child program's report to `program`.
    pub(crate) fn is_report_next(&self, program: &str) -> bool {
        let next = self.later.front().filter(|next| next.program.as_deref() == Some(program));
        next.is_some_and(
            |it| matches!(&it.event, Event::Signal(it) if it.source == HOST && it.name == PROGRAM_REPORT),
        )
    }

    pub(crate) fn open_programs_where(&self, is_wanted: impl Fn(&Item) -> bool) -> Vec<OpenProgram> {
        let described =
            self.work.programs().filter(|it| is_wanted(it)).filter_map(|it| self.describe_program(it));
        let mut all = Vec::from_iter(described.map(|it| OpenProgram { source: None, ..it }));
        all.sort_by_key(|it| it.started_at);
        all
    }

    fn describe_program(&self, item: &Item) -> Option<OpenProgram> {
        let CarriedProgram { source, allow } = item.carried_program()?;
        Some(OpenProgram {
            name: item.minted.program.as_ref()?.name.clone(),
            session: child_id(&self.id, item.minted.work, item.attempts),
            standing: self.work.terms_of(item).background,
            allow,
            state: match item.fault {
                Some(_) => SessionState::Blocked,
                None => item.child.as_ref().map_or(SessionState::Running, |child| child.state),
            },
            fault: item.fault.clone(),
            started_at: item.minted_at,
            source: Some(source.to_string()),
        })
    }
}
