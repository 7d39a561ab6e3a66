//! What sessions send each other: in order on each wire, and otherwise as late as may be.

use flatrun_kernel::state::Outgoing;

use super::host::World;
use crate::driver::*;

pub enum Packet {
    Send(Vec<Outgoing>),
    Taken(usize),
    Open(Origin, Incoming),
    Report(u64, ChildReport, Option<Answer>),
    Reported,
    Control(Request),
}

impl World {
    pub fn transmit(&mut self, from: &str, to: &str, packet: Packet) {
        self.wires.entry((from.into(), to.into())).or_default().push_back(packet);
    }

    /// Delivers the oldest packet of some wire.
    pub fn receive(&mut self) {
        let Some((from, to)) = self.rng.choice(self.wires.keys()).cloned() else { return };
        let packet = self.wires.get_mut(&(from.clone(), to.clone())).unwrap().pop_front().unwrap();
        self.wires.retain(|_, wire| !wire.is_empty());
        let (session, store) = self.wake(&to);
        let stored = |id: &str| store.ended(Id::Message(id.into()));
        match packet {
            Packet::Send(items) => {
                let taken = session.handle_posts(&from, items, Origin::default, |id| Ok::<_, ()>(stored(id)));
                self.member(&to).replies.push((from, Packet::Taken(taken.unwrap())));
            }
            Packet::Taken(count) => session.handle_taken(&from, count),
            Packet::Open(origin, message) => {
                let stored = stored(&message.id);
                session.handle_message(message, || origin, stored).unwrap();
            }
            Packet::Report(work, report, result) => {
                session.handle_report(&from, work, report, result);
                self.member(&to).replies.push((from, Packet::Reported));
            }
            Packet::Reported => session.handle_reported(true),
            Packet::Control(request) => self.control(&to, request.command),
        }
    }
}
