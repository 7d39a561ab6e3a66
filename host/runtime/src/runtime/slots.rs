//! The sessions in memory. An actor is in one place at a time: parked by its mailbox, in the run
//! queue, with a worker, or waiting for its commit.

mod fence;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;

pub use self::fence::Fence;
use super::Mail;
use super::actor::Actor;
use super::queue::Queue;

pub(super) struct Slot {
    pub id: Arc<str>,
    mailbox: Mutex<Mailbox>,
}

#[derive(Default)]
struct Mailbox {
    mail: VecDeque<Mail>,
    parked: Option<Box<Actor>>,
    closed: bool,
}

/// An actor, or a slot whose session is yet to be loaded.
pub(super) enum Task {
    Load(Arc<Slot>),
    Pass(Box<Actor>),
}

impl Slot {
    pub fn post(&self, queue: &Queue, mail: Mail) {
        let mut mailbox = self.mailbox.lock();
        if !mailbox.closed {
            mailbox.mail.push_back(mail);
            if let Some(actor) = mailbox.parked.take() {
                drop(mailbox);
                queue.push(Task::Pass(actor));
            }
        }
    }

    pub fn take_mail(&self) -> VecDeque<Mail> {
        std::mem::take(&mut self.mailbox.lock().mail)
    }

    /// Takes up to `most` of the mail that is `wanted`, ahead of the rest.
    pub fn take_first(&self, most: usize, wanted: impl Fn(&Mail) -> bool) -> Vec<Mail> {
        let mail = &mut self.mailbox.lock().mail;
        std::iter::from_fn(|| mail.remove(mail.iter().position(&wanted)?)).take(most).collect()
    }

    /// Gives the actor back if it has mail.
    pub fn park(&self, actor: Box<Actor>) -> Option<Box<Actor>> {
        let mut mailbox = self.mailbox.lock();
        if !mailbox.mail.is_empty() {
            return Some(actor);
        }
        mailbox.parked = (!mailbox.closed).then_some(actor);
        None
    }

    pub fn is_closed(&self) -> bool {
        self.mailbox.lock().closed
    }

    /// A parked actor holds its slot, so it must be taken out for either to be freed.
    fn close(&self) -> VecDeque<Mail> {
        std::mem::replace(&mut *self.mailbox.lock(), Mailbox { closed: true, ..Mailbox::default() }).mail
    }
}

pub(super) struct Slots(Mutex<Option<HashMap<Arc<str>, Arc<Slot>>>>);

impl Default for Slots {
    fn default() -> Self {
        Self(Mutex::new(Some(HashMap::new())))
    }
}

impl Slots {
    /// The map stays locked, so that the session cannot be put to sleep with the mail unread.
    pub fn post(&self, queue: &Queue, session: &str, mail: Mail) {
        let mut slots = self.0.lock();
        let Some(slots) = slots.as_mut() else { return };
        match slots.get(session) {
            Some(slot) => slot.post(queue, mail),
            None => load(slots, queue, session, VecDeque::from([mail])),
        }
    }

    pub fn post_if_awake(&self, queue: &Queue, session: &str, mail: Mail) {
        if let Some(slot) = self.0.lock().as_ref().and_then(|slots| slots.get(session)) {
            slot.post(queue, mail);
        }
    }

    pub fn tell_all(&self, queue: &Queue, mail: impl Fn() -> Mail) {
        self.0.lock().iter().flat_map(HashMap::values).for_each(|slot| slot.post(queue, mail()));
    }

    pub fn is_asleep(&self, session: &str) -> bool {
        self.0.lock().as_ref().is_none_or(|slots| !slots.contains_key(session))
    }

    /// `wanted` is given each session's actor, or `None` for one that is not parked.
    pub fn find(&self, wanted: impl Fn(Option<&Actor>) -> bool) -> Vec<Arc<Slot>> {
        let slots = self.0.lock();
        slots
            .iter()
            .flat_map(HashMap::values)
            .filter(|slot| wanted(slot.mailbox.lock().parked.as_deref()))
            .cloned()
            .collect()
    }

    /// Takes out each parked actor that is `wanted`. Its mail waits until its slot is vacated.
    #[expect(clippy::vec_box, reason = "they are boxed already")]
    pub fn take_parked(&self, wanted: impl Fn(&mut Actor) -> bool) -> Vec<Box<Actor>> {
        let slots = self.0.lock();
        let slots = slots.iter().flat_map(HashMap::values);
        slots.filter_map(|slot| slot.mailbox.lock().parked.take_if(|actor| wanted(actor))).collect()
    }

    /// Ends a slot that has no actor. Mail that has come meanwhile loads the session afresh.
    pub fn vacate(&self, queue: &Queue, slot: &Slot) {
        let mut slots = self.0.lock();
        let Some(slots) = slots.as_mut() else { return };
        slots.remove(&slot.id);
        let mut mail = slot.close();
        mail.retain(|mail| !mail.is_for_one_actor());
        if !mail.is_empty() {
            load(slots, queue, &slot.id, mail);
        }
    }

    /// Says whether it is gone.
    pub fn remove_if_empty(&self, slot: &Slot) -> bool {
        let mut slots = self.0.lock();
        let is_empty = slot.mailbox.lock().mail.is_empty();
        if is_empty {
            slots.as_mut().map(|slots| slots.remove(&slot.id));
            slot.close();
        }
        is_empty
    }

    pub fn len(&self) -> usize {
        self.0.lock().as_ref().map_or(0, HashMap::len)
    }

    /// Forgets a session that cannot be driven, and gives its unread mail.
    pub fn remove(&self, slot: &Slot) -> VecDeque<Mail> {
        self.0.lock().as_mut().map(|slots| slots.remove(&slot.id));
        slot.close()
    }

    pub fn close(&self) {
        let slots = self.0.lock().take();
        slots.iter().flat_map(HashMap::values).for_each(|slot| drop(slot.close()));
    }
}

fn load(slots: &mut HashMap<Arc<str>, Arc<Slot>>, queue: &Queue, session: &str, mail: VecDeque<Mail>) {
    let mailbox = Mutex::new(Mailbox { mail, ..Mailbox::default() });
    let slot = Arc::new(Slot { id: session.into(), mailbox });
    slots.insert(Arc::clone(&slot.id), Arc::clone(&slot));
    queue.push(Task::Load(slot));
}
