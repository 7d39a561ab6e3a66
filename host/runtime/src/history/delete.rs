//! Deleting sessions.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::record::Record;
use flatrun_kernel::session::{Command, Request};
use flatrun_kernel::state::{State, Tables};
use flatrun_store::Reclaim;

use super::Task;
use crate::runtime::{Mail, SessionLock};

/// How long a session has to stop, and to hand over the posts that it has sent.
const STOP_TIMEOUT: Duration = Duration::from_secs(30);
const FIRST_POLL: Duration = Duration::from_millis(2);
const LONGEST_POLL: Duration = Duration::from_millis(500);

/// A session that may be erased. The lock keeps it from running again.
pub(super) struct LockedSession {
    pub session: String,
    pub lock: SessionLock,
    pub has_reached_out: bool,
}

/// Stops and erases the session and its descendants. Returns how many sessions were erased.
///
/// `is_meant` is asked once other changes of history are out of the way, which can take long. If it says no, none is erased.
pub fn delete(
    task: &Task,
    session: &str,
    actor: String,
    is_meant: impl FnOnce() -> Result<bool>,
) -> Result<usize> {
    let (began, mut poll, mut is_meant) = (Instant::now(), FIRST_POLL, Some(is_meant));
    loop {
        let changing = task.lock_changes()?;
        if !is_meant.take().map_or(Ok(true), |is_meant| is_meant())? {
            return Ok(0);
        }
        // Read the journal before the head, or a session that is just being opened could seem to have lost
        // its head. A journal that cannot be read is there too.
        let has_journal = !task.store().journal(session, 0, 0).is_ok_and(|lines| lines.is_empty());
        if has_journal && task.store().head(session)?.is_none() {
            let lock = task.await_lock(session, || Ok(()))?;
            let headless = LockedSession { session: session.to_owned(), lock, has_reached_out: false };
            task.erase(vec![headless], Some(session), actor)?;
            return task.reclaim(Reclaim::WhenItPays).map(|()| 1);
        }
        let family = task.family(session)?;
        if let Some(parent) = task.waiting_parent(session)? {
            return Err(Error::Conflict(format!(
                "`{parent}` waits for its child `{session}`; stop or delete `{parent}` first"
            )));
        }
        // An unreadable session counts as halted: it cannot run, and deletion is the only way to get rid of
        // it.
        let is_halted = |state: &Result<State>| state.as_ref().map_or(true, State::is_halted);
        if let Some(locked) = task.lock_family(session, is_halted)? {
            let sessions = task.erase(locked, Some(session), actor)?;
            return task.reclaim(Reclaim::WhenItPays).map(|()| sessions);
        }
        drop(changing);
        if began.elapsed() > STOP_TIMEOUT {
            return Err(Error::Conflict(format!(
                "`{session}` was stopped and not deleted: it is still being sent messages, or has posts that a full inbox has yet to take"
            )));
        }
        let members = family.iter().map(|(member, _)| member);
        let running: BTreeSet<&String> = members.filter(|member| !is_halted(&task.state(member))).collect();
        // Stop parents first. A parent that saw its child stop would run its join and continue its turn.
        let is_below_another = |member: &str| {
            task.parent(member).ok().flatten().is_some_and(|parent| running.contains(&parent.session))
        };
        for member in running.iter().filter(|member| !is_below_another(member)) {
            task.runtime.deployer.current()?;
            let command =
                Command::Stop { turn: None, reason: Some("it is being deleted".into()), hold: true };
            let request = Request { actor: actor.clone(), command };
            drop(task.runtime.ask(member, |reply| Mail::Control { request, reply }));
        }
        std::thread::sleep(poll);
        poll = (poll * 2).min(LONGEST_POLL);
        // Give up if this host is closing, since it may never stop the session. The next host will.
        task.check_active().and(task.runtime.health())?;
    }
}

impl Task {
    fn state(&self, session: &str) -> Result<State> {
        self.store().load(session).map(|(state, _)| state)
    }

    /// Returns the parent if it still waits for this child. Such a parent would reopen a deleted child, since
    /// the child's work is not sealed.
    pub(super) fn waiting_parent(&self, session: &str) -> Result<Option<String>> {
        let Some(parent) = self.parent(session)? else { return Ok(None) };
        Ok(self.state(&parent.session)?.holds_work(parent.work).then_some(parent.session))
    }

    /// Locks the session and its descendants. Returns `None` if any of them is busy or fails `may_erase`.
    pub(super) fn lock_family(
        &self,
        session: &str,
        may_erase: impl Fn(&Result<State>) -> bool,
    ) -> Result<Option<Vec<LockedSession>>> {
        let mut locked = Vec::new();
        for (session, _) in self.family(session)? {
            let Some(lock) = self.try_lock(&session)? else { return Ok(None) };
            let state = self.state(&session);
            if !may_erase(&state) {
                return Ok(None);
            }
            let has_reached_out = state.is_ok_and(|state| state.has_reached_out());
            locked.push(LockedSession { session, lock, has_reached_out });
        }
        // A member may have opened a new child before it was locked.
        Ok((self.family(session)?.len() == locked.len()).then_some(locked))
    }

    pub(super) fn erase(
        &self,
        mut locked: Vec<LockedSession>,
        target: Option<&str>,
        actor: String,
    ) -> Result<usize> {
        let runtime = &self.runtime;
        // End processes before erasing, while no new session can reuse the id and start its own processes.
        for each in locked.iter().filter(|each| each.has_reached_out) {
            runtime.tasks.block_on(runtime.end_processes(&each.session));
        }
        let sessions: Vec<String> = locked.iter().map(|each| each.session.clone()).collect();
        self.check_write(self.store().erase(&sessions))?;
        for each in &mut locked {
            runtime.deployer.processes.remove_files(&each.session);
            each.lock.drop_actor();
            runtime.feeds.end(&each.session);
            #[cfg(feature = "mcp")]
            if let Ok(deployment) = runtime.deployer.current() {
                let secrets = &deployment.config.secrets;
                runtime.deployer.toolboxes.servers.replace_own(&each.session, &Default::default(), secrets);
                secrets.forget(&each.session);
            }
        }
        let record =
            Record::SessionsDeleted { target: target.map(str::to_owned), sessions: sessions.len(), actor };
        self.check_write(runtime.deployer.journal.append(&[record], Tables::default()))
            .map(|()| sessions.len())
    }
}
