//! The permits that one session holds, each with the way back to the host that gave it.

use super::Actor;
use crate::driver::Reply;
use crate::session::{Permit, PermitUse};

impl<L: Send + 'static> Actor<L> {
    pub(super) fn take_permit(&mut self, permit: &Permit, reply: Reply<PermitUse>) {
        // An earlier permit for the same work must be answered as that one.
        self.answer_permits();
        match self.session.handle_permit(permit) {
            Ok(work) => drop(self.permits.insert(work, reply)),
            Err(unused) => self.reply(reply, unused),
        }
    }

    pub(super) fn answer_permits(&mut self) {
        for (work, used) in self.session.take_ended_permits() {
            self.permits.remove(&work).into_iter().for_each(|reply| self.reply(reply, used));
        }
    }
}
