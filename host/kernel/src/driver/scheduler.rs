//! The mailbox of each session in memory. A session's actor is in one place at a time: parked in its
//! mailbox, in the run queue, with a thread, or waiting for its commit.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;

use super::run_queue::RunQueue;
use super::{Actor, Mail, Task};

/// It lasts as long as one actor of its session. What is posted to it after that is dropped.
pub struct Mailbox<L> {
    pub id: Arc<str>,
    queue: Arc<RunQueue<L>>,
    contents: Mutex<Contents<L>>,
}

struct Contents<L> {
    mail: VecDeque<Mail>,
    parked: Option<Box<Actor<L>>>,
    is_closed: bool,
    /// Whether a lock keeps the session from being loaded.
    is_withheld: bool,
}

impl<L> Mailbox<L> {
    pub fn post(&self, mail: Mail) {
        self.post_and_take(mail).into_iter().for_each(|task| self.queue.push(task));
    }

    /// If the mail wakes the session, this gives its pass, which the caller must queue or do next.
    pub fn post_and_take(&self, mail: Mail) -> Option<Task<L>> {
        let mut contents = self.contents.lock();
        if contents.is_closed {
            return None;
        }
        contents.mail.push_back(mail);
        contents.parked.take().map(Task::Pass)
    }

    pub(super) fn take_mail(&self) -> VecDeque<Mail> {
        std::mem::take(&mut self.contents.lock().mail)
    }

    /// Takes up to `most` of the mail that is `wanted`, ahead of the rest.
    pub(super) fn take_first(&self, most: usize, wanted: impl Fn(&Mail) -> bool) -> Vec<Mail> {
        let mail = &mut self.contents.lock().mail;
        std::iter::from_fn(|| mail.remove(mail.iter().position(&wanted)?)).take(most).collect()
    }

    /// Keeps the actor until mail comes. It gives the actor back if there is mail already.
    pub(super) fn park(&self, actor: Box<Actor<L>>) -> Option<Box<Actor<L>>> {
        let mut contents = self.contents.lock();
        if !contents.mail.is_empty() {
            return Some(actor);
        }
        contents.parked = (!contents.is_closed).then_some(actor);
        None
    }

    pub fn is_closed(&self) -> bool {
        self.contents.lock().is_closed
    }

    /// Gives the unread mail. It drops a parked actor, since the two hold each other.
    fn close(&self) -> VecDeque<Mail> {
        let closed = Contents { mail: VecDeque::new(), parked: None, is_closed: true, is_withheld: false };
        std::mem::replace(&mut *self.contents.lock(), closed).mail
    }
}

/// Ordered, so that a simulation goes the same way each time.
type Mailboxes<L> = BTreeMap<Arc<str>, Arc<Mailbox<L>>>;

type Withheld<L> = (Arc<Mailbox<L>>, Option<Box<Actor<L>>>);

pub struct Scheduler<L> {
    pub queue: Arc<RunQueue<L>>,
    /// `None` once the host is over.
    mailboxes: Mutex<Option<Mailboxes<L>>>,
}

impl<L> Default for Scheduler<L> {
    fn default() -> Self {
        Self { queue: Arc::default(), mailboxes: Mutex::new(Some(BTreeMap::new())) }
    }
}

impl<L> Scheduler<L> {
    /// The map stays locked, so that the session cannot be evicted with the mail unread.
    pub(super) fn post(&self, session: &str, mail: Mail) {
        let mut mailboxes = self.mailboxes.lock();
        let Some(mailboxes) = mailboxes.as_mut() else { return };
        match mailboxes.get(session) {
            Some(mailbox) => mailbox.post(mail),
            None => self.queue.push(Task::Load(self.add(mailboxes, session, VecDeque::from([mail])))),
        }
    }

    fn add(&self, mailboxes: &mut Mailboxes<L>, session: &str, mail: VecDeque<Mail>) -> Arc<Mailbox<L>> {
        let contents = Mutex::new(Contents { mail, parked: None, is_closed: false, is_withheld: false });
        let mailbox = Arc::new(Mailbox { id: session.into(), queue: Arc::clone(&self.queue), contents });
        mailboxes.insert(Arc::clone(&mailbox.id), Arc::clone(&mailbox));
        mailbox
    }

    pub(super) fn post_if_loaded(&self, session: &str, mail: Mail) {
        if let Some(mailbox) = self.mailboxes.lock().as_ref().and_then(|all| all.get(session)) {
            mailbox.post(mail);
        }
    }

    pub fn post_to_all(&self, mail: impl Fn() -> Mail) {
        self.mailboxes.lock().iter().flat_map(BTreeMap::values).for_each(|mailbox| mailbox.post(mail()));
    }

    pub fn is_in_memory(&self, session: &str) -> bool {
        self.mailboxes.lock().as_ref().is_some_and(|all| all.contains_key(session))
    }

    pub(super) fn is_withheld(&self, session: &str) -> bool {
        let mailboxes = self.mailboxes.lock();
        mailboxes.as_ref().and_then(|all| all.get(session)).is_some_and(|it| it.contents.lock().is_withheld)
    }

    pub fn sessions_in_memory(&self) -> usize {
        self.mailboxes.lock().as_ref().map_or(0, BTreeMap::len)
    }

    /// `wanted` is given each session's actor, or `None` if that is not parked.
    pub fn find(&self, wanted: impl Fn(Option<&Actor<L>>) -> bool) -> Vec<Arc<Mailbox<L>>> {
        let mailboxes = self.mailboxes.lock();
        let all = mailboxes.iter().flat_map(BTreeMap::values);
        all.filter(|mailbox| wanted(mailbox.contents.lock().parked.as_deref())).cloned().collect()
    }

    /// Calls `visit` with the session's actor, if that is parked. It must not call the driver.
    pub fn visit<T>(&self, session: &str, visit: impl FnOnce(&mut Actor<L>) -> T) -> Option<T> {
        let mailbox = Arc::clone(self.mailboxes.lock().as_ref()?.get(session)?);
        mailbox.contents.lock().parked.as_deref_mut().map(visit)
    }

    /// Takes out each parked actor that is `wanted`. Its mail waits until its mailbox is vacated.
    pub(super) fn take_parked(&self, wanted: impl Fn(&mut Actor<L>) -> bool) -> Vec<Box<Actor<L>>> {
        let mailboxes = self.mailboxes.lock();
        let all = mailboxes.iter().flat_map(BTreeMap::values);
        all.filter_map(|mailbox| mailbox.contents.lock().parked.take_if(|actor| wanted(actor))).collect()
    }

    /// Keeps threads from a session: it takes out the actor, or makes an empty mailbox that nothing will load.
    /// It fails if the session is in a pass, has an attempt under way or is withheld already.
    pub(super) fn withhold(&self, session: &str) -> Option<Withheld<L>> {
        let mut mailboxes = self.mailboxes.lock();
        let mailboxes = mailboxes.as_mut()?;
        let Some(mailbox) = mailboxes.get(session) else {
            let mailbox = self.add(mailboxes, session, VecDeque::new());
            mailbox.contents.lock().is_withheld = true;
            return Some((mailbox, None));
        };
        let actor = mailbox.contents.lock().parked.take_if(|actor| !actor.has_tasks())?;
        Some((Arc::clone(mailbox), Some(actor)))
    }

    /// Removes a mailbox that has no actor. Mail that has come meanwhile loads the session again.
    pub(super) fn vacate(&self, mailbox: &Mailbox<L>) {
        let mut mailboxes = self.mailboxes.lock();
        let Some(mailboxes) = mailboxes.as_mut() else { return };
        mailboxes.remove(&mailbox.id);
        let mut mail = mailbox.close();
        mail.retain(Mail::outlives_actor);
        if !mail.is_empty() {
            self.queue.push(Task::Load(self.add(mailboxes, &mailbox.id, mail)));
        }
    }

    /// Says whether it was removed.
    pub(super) fn remove_if_empty(&self, mailbox: &Mailbox<L>) -> bool {
        let mut mailboxes = self.mailboxes.lock();
        let is_empty = mailbox.contents.lock().mail.is_empty();
        if is_empty {
            mailboxes.as_mut().map(|all| all.remove(&mailbox.id));
            mailbox.close();
        }
        is_empty
    }

    /// Gives the unread mail.
    pub(super) fn remove(&self, mailbox: &Mailbox<L>) -> VecDeque<Mail> {
        self.mailboxes.lock().as_mut().map(|all| all.remove(&mailbox.id));
        mailbox.close()
    }

    pub(super) fn close(&self) {
        self.queue.close();
        let mailboxes = self.mailboxes.lock().take();
        mailboxes.iter().flat_map(BTreeMap::values).for_each(|mailbox| drop(mailbox.close()));
    }
}
