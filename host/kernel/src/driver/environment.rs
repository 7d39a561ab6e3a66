//! What a driver needs during a pass: the store, the programs and the executors.

use std::ops::Range;
use std::sync::Arc;

use super::{Actor, Callback, Driver, Mail, Mailbox, Resource, Update};
use crate::attempt::Attempt;
use crate::context::{Cutoff, StoredCell};
use crate::error::{Error, Result};
use crate::foreign::{Charge, Reached};
use crate::report::ControlOutcome;
use crate::session::{Action, Dispatch, Next, Ran, Step};
use crate::setup::Setup;
use crate::state::{Id, State};
use crate::stored::{Checkpoints, Due, Head, Write};

/// Reads of what has been committed.
pub trait Storage {
    fn head(&self, session: &str) -> Result<Option<Head>>;
    fn load(&self, session: &str) -> Result<(State, Checkpoints)>;
    /// The lines after record `after`: at least one if there is any, and about `bytes` of them.
    fn journal(&self, session: &str, after: u64, bytes: usize) -> Result<Vec<String>>;
    /// The number of the record that ended what `id` names.
    fn ended(&self, session: &str, id: &Id) -> Result<Option<u64>>;
    /// The cells before index `end` that the cutoff has not folded away.
    fn live_cells(&self, session: &str, cutoff: Option<&Cutoff>, end: u64) -> Result<Vec<StoredCell>>;
    /// In order, the unclaimed sessions that come after `after` and are due by the time `until`.
    fn due(&self, after: &Due, until: u64, limit: usize) -> Result<Vec<Due>>;
    /// For each range, up to `limit` of the rows of [`crate::queues`] in it, each as its key and value joined.
    fn queued(&self, ranges: &[Range<Vec<u8>>], limit: usize) -> Result<Vec<Vec<Vec<u8>>>>;
}

/// What came of [`Environment::run`].
pub enum Run {
    Done(Box<Step>, Vec<Ran>),
    /// The step goes on elsewhere, and [`Mail::Ran`] will follow. The value is dropped to cancel it.
    Elsewhere(Box<dyn Send>),
    /// One of its programs is not compiled yet. The text says why it never will be, if that is known.
    AwaitsCode(Box<Step>, Option<String>),
}

/// An error from a method gives the session up, unless the method says otherwise.
pub trait Environment: Sized {
    /// What the environment keeps for one session in memory.
    type Local: Send + 'static;

    fn storage(&self) -> &dyn Storage;
    /// Makes all of the writes durable, or none of them. An error fails the host.
    fn commit(&mut self, group: &[(Box<Actor<Self::Local>>, Write)]) -> Result<()>;

    /// Told of a write before it waits for its commit.
    fn prepare(&mut self, _: &Write) {}
    /// Whether writes should wait for more to share their sync, given that `queued` other sessions are ready
    /// for a pass. There is at least one.
    fn puts_off_commit(&mut self, _queued: usize) -> bool {
        false
    }

    /// Called as a session is loaded, once this host has its claim.
    fn open(&mut self, session: &Arc<str>) -> Result<Self::Local>;
    /// The setup in force now, which the session keeps for one pass.
    fn setup(&mut self, local: &mut Self::Local) -> Result<Arc<Setup>>;
    /// The bounds that an owner of foreign code has reached, in all of its sessions together.
    fn reached(&mut self, _owner: &str) -> Result<Reached> {
        Ok(Reached::default())
    }
    /// Told of what a session counts toward an owner's bounds, before that is committed.
    fn charged(&mut self, _owner: &str, _session: &str, _: Charge) {}
    /// Random bytes, which become the session's key if it has none.
    fn entropy(&mut self, session: &str) -> [u8; 32];
    /// A random number, from which the seeds of a new session's runs are derived.
    fn salt(&mut self) -> u64;

    fn run(&mut self, actor: &mut Actor<Self::Local>, step: Box<Step>) -> Result<Run>;
    /// Whether the pass has had its time, and must commit so that other sessions get a turn.
    fn must_yield(&mut self) -> bool;

    /// Gives the attempt's result if it is known at once. Otherwise [`Mail::Attempted`] will follow.
    fn start(&mut self, actor: &mut Actor<Self::Local>, dispatch: Dispatch) -> Result<Option<Attempt>>;
    /// Cancels an attempt, and calls `then` once all that it started is gone.
    fn end_attempt(&mut self, actor: &mut Actor<Self::Local>, work: u64, attempt: u32, then: Callback);
    /// Ends all that the session's work left running, and calls `then` with the commands of its jobs.
    fn end_processes(&mut self, session: &Arc<str>, then: Box<dyn FnOnce(Vec<String>) + Send>);
    /// What an attempt has printed so far.
    fn output(&self, _local: &Self::Local, _work: u64, _attempt: u32) -> Option<String> {
        None
    }

    /// The names of the secrets that have a value.
    fn secrets(&self, _local: &Self::Local) -> Vec<String> {
        Vec::new()
    }

    /// Looks for a secret or a model until the value that it gives is dropped, and posts [`Mail::Ready`]
    /// once that is there. With `is_urgent` it looks at once, and posts what it finds either way.
    fn watch(
        &mut self,
        _: &Arc<Mailbox<Self::Local>>,
        _: &Resource,
        _is_urgent: bool,
    ) -> Option<Box<dyn Send>> {
        None
    }

    /// Applies a person's decision on the reducer, and then calls [`Driver::setup_changed`].
    fn decide_reducer(&mut self, _digest: String, _confirmed: bool, _actor: String) {}

    /// Records a control for a session that does not exist. An error fails the host.
    fn record_stray_control(&mut self, _: &ControlOutcome) -> Result<()> {
        Ok(())
    }

    /// The session could not be driven, and is tried again after `retry_in_ms`.
    fn gave_up(&mut self, session: &str, error: &Error, retry_in_ms: u64);
    /// A failed write has ended the host.
    fn host_failed(&mut self) {}

    /// Gives one piece of mail to its session. An environment overrides it to see the mail go by.
    fn deliver(
        &mut self,
        driver: &Arc<Driver<Self::Local>>,
        actor: &mut Actor<Self::Local>,
        mail: Mail,
    ) -> Result<()> {
        actor.receive(driver, self, mail)
    }

    /// Tells those who follow the session of what is not stored.
    fn publish(&mut self, _session: &str, _: &dyn Fn() -> Update) {}

    /// Told of what the session asks for, before the driver does it.
    fn advanced(&mut self, _: &Actor<Self::Local>, _: &Next) {}
    /// Told that a pass has written its last record. The session's milestones are cleared after this.
    fn passed(&mut self, _: &mut Actor<Self::Local>) {}
    /// Told that a pass is durable, before its actions are taken.
    fn committed(&mut self, _: &Actor<Self::Local>, _: &[Action]) {}
}
