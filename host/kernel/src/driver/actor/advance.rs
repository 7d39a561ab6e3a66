//! Advances a session for one pass, and gives it what it asks for on the way.

use super::{Actor, Progress};
use crate::driver::{Driver, Environment, Mail, Run, Storage};
use crate::error::{Error, Result};
use crate::limits::PRIORITY_CONTROLS;
use crate::line;
use crate::session::{Command, Next, Priority, Request};

/// A pass commits once it has written this much journal.
const PASS_BYTES: usize = 4 << 20;
/// Bytes of journal that are read at once for a join's large results.
const VALUES_PAGE: usize = 256 * 1024;

impl<L: Send + 'static> Actor<L> {
    pub(super) fn advance(
        &mut self,
        driver: &Driver<L>,
        env: &mut impl Environment<Local = L>,
    ) -> Result<Progress> {
        for (work, attempt) in self.session.overdue() {
            if let Some(output) = env.output(&self.local, work, attempt) {
                self.session.handle_output(work, output);
            }
        }
        loop {
            // Places are asked for before every step, or work would wait for as long as events keep coming.
            self.places.ask(&driver.places, &self.mailbox.id, &mut self.session);
            if !self.session.is_running() {
                self.running = None;
            }
            let next = self.session.advance();
            env.advanced(self, &next);
            match next {
                Next::Rest if self.places.ask(&driver.places, &self.mailbox.id, &mut self.session) => {
                    continue;
                }
                Next::Rest => return Ok(Progress::Rested),
                Next::Load(records) => {
                    self.load_values(env.storage(), &records)?;
                    continue;
                }
                Next::Commit => return Ok(Progress::Unfinished),
                Next::Boundary => self.boundary(env.storage())?,
                Next::Run(step) => match env.run(self, step)? {
                    Run::Done(step, runs) => self.session.handle_step(&step, runs),
                    Run::Elsewhere(running) => self.running = Some(running),
                    // The end of the compile changes the setup, which wakes the session.
                    Run::AwaitsCode(step, never) => {
                        self.session.put_back(&step);
                        return Ok(Progress::AwaitsCode(never));
                    }
                },
            }
            if env.must_yield() || self.session.uncommitted() > PASS_BYTES {
                return Ok(Progress::Unfinished);
            }
        }
    }

    /// `records` is in order.
    fn load_values(&mut self, storage: &dyn Storage, mut records: &[u64]) -> Result<()> {
        while let [first, rest @ ..] = records {
            let lines =
                storage.journal(self.id(), first - 1, if rest.is_empty() { 0 } else { VALUES_PAGE })?;
            let read = records.partition_point(|seq| seq - first < lines.len() as u64);
            if read == 0 {
                return Err(Error::damaged(format_args!("`{}` lacks record {first}", self.id())));
            }
            for seq in &records[..read] {
                let line = line::read(&lines[(seq - first) as usize]).map_err(Error::damaged)?;
                self.session.handle_loaded(*seq, line.record).map_err(Error::damaged)?;
            }
            records = &records[read..];
        }
        Ok(())
    }

    /// A fold is about to start. Stops and shutdowns that wait in the mailbox go before it.
    fn boundary(&mut self, storage: &dyn Storage) -> Result<()> {
        let (mut controls, mut replies) = (Vec::new(), Vec::new());
        let is_priority = |mail: &Mail| {
            matches!(
                mail,
                Mail::Shutdown { .. }
                    | Mail::Control { request: Request { command: Command::Stop { .. }, .. }, .. }
            )
        };
        for mail in self.mailbox.take_first(PRIORITY_CONTROLS, is_priority) {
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
        let mut live = storage.live_cells(self.id(), state.cutoff(), stored)?;
        live.extend(staged.iter().cloned());
        for (reply, handled) in replies.into_iter().zip(self.session.handle_boundary(&controls, live)) {
            self.reply_to_stop(reply, handled.outcome);
        }
        Ok(())
    }
}
