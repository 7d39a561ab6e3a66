//! Advances a session for one pass, and gives the kernel what it asks for on the way.

use std::sync::Arc;
use std::time::{Duration, Instant};

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::limits::PRIORITY_CONTROLS;
use flatrun_kernel::line;
use flatrun_kernel::session::{Command, Next, Priority, Request};

use super::actor::Actor;
use super::{Mail, Runtime};

/// How long one pass may go on running steps before it commits and lets other sessions in.
pub(super) const PASS: Duration = Duration::from_millis(2);
const PASS_BYTES: usize = 4 << 20;
/// Bytes of journal that are read at once for a join's large results.
const VALUES_PAGE: usize = 256 * 1024;

impl Actor {
    pub(super) fn advance(&mut self, runtime: &Arc<Runtime>) -> Result<()> {
        let began = Instant::now();
        (self.unfinished, self.awaits_code) = (false, false);
        for (work, attempt) in self.session.overdue() {
            if let Some(running) = self.attempts.get(&(work, attempt)) {
                self.session.handle_output(work, running.output());
            }
        }
        loop {
            // Also here, or work would wait for as long as the lane is never empty.
            self.ask_for_places(runtime);
            if !self.session.is_running() {
                self.long_run = None;
            }
            match self.session.advance() {
                Next::Rest if self.ask_for_places(runtime) => continue,
                Next::Rest => return Ok(()),
                Next::Load(records) => {
                    self.load_values(runtime, &records)?;
                    continue;
                }
                Next::Commit => break,
                Next::Boundary => self.boundary(runtime)?,
                // The load that follows the compile wakes the session, with the new code or the old.
                Next::Run(step) if step.programs().any(|program| self.deployment.lacks_code(program)) => {
                    self.session.put_back(&step);
                    self.awaits_code = true;
                    return Ok(());
                }
                Next::Run(step) => self.run(runtime, step)?,
            }
            if began.elapsed() > PASS || self.session.uncommitted() > PASS_BYTES {
                break;
            }
        }
        self.unfinished = true;
        Ok(())
    }

    /// `records` is in order.
    fn load_values(&mut self, runtime: &Runtime, mut records: &[u64]) -> Result<()> {
        while let [first, rest @ ..] = records {
            let bytes = if rest.is_empty() { 0 } else { VALUES_PAGE };
            let lines = runtime.store.journal(&self.slot.id, first - 1, bytes)?;
            let read = records.partition_point(|seq| seq - first < lines.len() as u64);
            if read == 0 {
                return Err(Error::damaged(format_args!("`{}` lacks record {first}", self.slot.id)));
            }
            for seq in &records[..read] {
                let line = line::read(&lines[(seq - first) as usize]).map_err(Error::damaged)?;
                self.session.handle_loaded(*seq, line.record).map_err(Error::damaged)?;
            }
            records = &records[read..];
        }
        Ok(())
    }

    fn boundary(&mut self, runtime: &Runtime) -> Result<()> {
        let (mut controls, mut replies) = (Vec::new(), Vec::new());
        let is_priority = |mail: &Mail| {
            matches!(
                mail,
                Mail::Shutdown { .. }
                    | Mail::Control { request: Request { command: Command::Stop { .. }, .. }, .. }
            )
        };
        for mail in self.slot.take_first(PRIORITY_CONTROLS, is_priority) {
            controls.push(match mail {
                Mail::Control { request, reply } => {
                    replies.push(reply);
                    Priority::Stop(request)
                }
                _ => Priority::Shutdown,
            });
        }
        let (state, staged) = (self.session.state(), &self.session.staged().cells);
        let stored = staged.first().map_or(state.cells(), |cell| cell.index);
        let mut live = runtime.store.live_cells(&self.slot.id, state.cutoff(), stored)?;
        live.extend(staged.iter().cloned());
        for (reply, handled) in replies.into_iter().zip(self.session.handle_boundary(&controls, live)) {
            self.reply(reply, handled.outcome);
        }
        Ok(())
    }
}
