//! The programs that a session has started in child sessions, such as an agent's automations.

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::report::{ControlOutcome, OpenProgram};
use flatrun_kernel::session::Command;

use super::{Permission, Session};

impl Session {
    /// Those that have not ended, oldest first and without their sources.
    pub async fn programs(&self) -> Result<Vec<OpenProgram>> {
        let (state, _) = self.read(|store, id| store.load(id)).await?;
        Ok(state.open_programs().into_iter().map(|program| self.shown_program(program)).collect())
    }

    /// One of them. A token is given its source if it has `approve` or `inspect`, as for any tool's input.
    pub async fn program(&self, name: &str) -> Result<OpenProgram> {
        let (state, _) = self.read(|store, id| store.load(id)).await?;
        let none = || Error::NotFound(format!("no program `{name:.80}` is open; it may have ended"));
        state.open_program(name).map(|program| self.shown_program(program)).ok_or_else(none)
    }

    /// Ends one of them and all that it has started, and leaves the rest of the session alone.
    pub async fn end_program(&self, name: &str) -> Result<ControlOutcome> {
        self.control(Command::EndProgram { name: name.to_owned() }).await
    }

    /// A fault may quote a tool's result, which no guardrail has seen.
    fn shown_program(&self, mut program: OpenProgram) -> OpenProgram {
        if !self.host.may(&Permission::Inspect) {
            program.fault = None;
            program.source.take_if(|_| !self.host.may(&Permission::Approve));
        }
        program
    }
}
