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
const STOPPING: Duration = Duration::from_secs(30);
const FIRST_POLL: Duration = Duration::from_millis(2);
const LONGEST_POLL: Duration = Duration::from_millis(500);

/// A session that may be erased, and is kept so.
pub(super) struct Doomed {
    pub session: String,
    pub lock: SessionLock,
    pub has_reached_out: bool,
}

/// Stops the session and those below it, erases them, and says how many they were.
pub fn delete(task: &Task, session: &str, actor: String) -> Result<usize> {
    let (began, mut poll) = (Instant::now(), FIRST_POLL);
    loop {
        let changing = task.changing()?;
        // In this order, a session that is being opened meanwhile does not seem to have lost its head.
        if !task.store().journal(session, 0, 0)?.is_empty() && task.store().head(session)?.is_none() {
            let lock = task.await_lock(session, || Ok(()))?;
            let remains = Doomed { session: session.to_owned(), lock, has_reached_out: false };
            task.erase(vec![remains], Some(session), actor)?;
            return task.reclaim(Reclaim::WhenItPays).map(|()| 1);
        }
        let family = task.family(session)?;
        if let Some(parent) = task.waiting_parent(session)? {
            return Err(Error::Conflict(format!(
                "`{parent}` waits for its child `{session}`; stop or delete `{parent}` first"
            )));
        }
        // One that cannot be read cannot run either, and deleting it is the way to be rid of it.
        let is_halted = |state: &Result<State>| state.as_ref().map_or(true, State::is_halted);
        if let Some(doomed) = task.doom(session, is_halted)? {
            let sessions = task.erase(doomed, Some(session), actor)?;
            return task.reclaim(Reclaim::WhenItPays).map(|()| sessions);
        }
        drop(changing);
        if began.elapsed() > STOPPING {
            return Err(Error::Conflict(format!(
                "`{session}` was stopped and not deleted: it is still being sent messages, or has posts that a full inbox has yet to take"
            )));
        }
        let members = family.iter().map(|(member, _)| member);
        let running: BTreeSet<&String> = members.filter(|member| !is_halted(&task.state(member))).collect();
        // Parents first: one that saw its child stop would run its join, and go on with the turn.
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
        // A host that is closing may not stop it, and the next one will.
        task.go_on().and(task.runtime.health())?;
    }
}

impl Task {
    fn state(&self, session: &str) -> Result<State> {
        self.store().load(session).map(|(state, _)| state)
    }

    /// A parent opens its child again if that is gone before their work is sealed.
    pub(super) fn waiting_parent(&self, session: &str) -> Result<Option<String>> {
        let Some(parent) = self.parent(session)? else { return Ok(None) };
        Ok(self.state(&parent.session)?.holds_work(parent.work).then_some(parent.session))
    }

    /// Locks the session and all below it, if each is still and `may_go`.
    pub(super) fn doom(
        &self,
        session: &str,
        may_go: impl Fn(&Result<State>) -> bool,
    ) -> Result<Option<Vec<Doomed>>> {
        let mut doomed = Vec::new();
        for (session, _) in self.family(session)? {
            let Some(lock) = self.try_lock(&session)? else { return Ok(None) };
            let state = self.state(&session);
            if !may_go(&state) {
                return Ok(None);
            }
            doomed.push(Doomed {
                session,
                lock,
                has_reached_out: state.is_ok_and(|state| state.has_reached_out()),
            });
        }
        // One of them may have had a child before it was locked.
        Ok((self.family(session)?.len() == doomed.len()).then_some(doomed))
    }

    pub(super) fn erase(
        &self,
        mut doomed: Vec<Doomed>,
        target: Option<&str>,
        actor: String,
    ) -> Result<usize> {
        let runtime = &self.runtime;
        // First, while no new session can have the id and processes of its own.
        for each in doomed.iter().filter(|each| each.has_reached_out) {
            runtime.tasks.block_on(runtime.end_processes(&each.session));
        }
        let sessions: Vec<String> = doomed.iter().map(|each| each.session.clone()).collect();
        self.wrote(self.store().erase(&sessions))?;
        for each in &mut doomed {
            runtime.deployer.processes.remove_files(&each.session);
            each.lock.drop_actor();
            runtime.feeds.end(&each.session);
            #[cfg(feature = "mcp")]
            if let Ok(deployment) = runtime.deployer.current() {
                runtime.deployer.toolboxes.servers.give(
                    &each.session,
                    &Default::default(),
                    &deployment.config.secrets,
                );
                deployment.config.secrets.forget(&each.session);
            }
        }
        let told =
            Record::SessionsDeleted { target: target.map(str::to_owned), sessions: sessions.len(), actor };
        self.wrote(runtime.deployer.journal.append(&[told], Tables::default())).map(|()| sessions.len())
    }
}
