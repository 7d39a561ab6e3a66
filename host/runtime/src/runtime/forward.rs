//! Answers to a child's questions, on their way down.
//!
//! A report that the child sent before it had the answer still lists the question, and would make
//! the parent say that it is blocked on it. So reports wait until the child has replied. The child
//! reports afresh just before it does, and only the last report is taken.

use std::sync::Arc;

use flatrun_kernel::report::{ControlOutcome, ControlStatus};
use flatrun_kernel::session::Request;

use super::actor::Actor;
use super::mail::Report;
use super::{Mail, Reply};

/// The controls that one child has yet to reply to.
#[derive(Default)]
pub(super) struct Forwards {
    open: usize,
    last_report: Option<(Report, Reply<()>)>,
}

impl Actor {
    /// `above` is the outcome that this session has recorded.
    pub(super) fn forward(
        &mut self,
        child: String,
        request: Request,
        above: ControlOutcome,
        reply: Reply<ControlOutcome>,
    ) {
        self.forwards.entry(child.clone()).or_default().open += 1;
        let slot = Arc::clone(&self.slot);
        self.defer(move |runtime| {
            let (host, below) =
                (Arc::clone(runtime), runtime.asked(&child, |reply| Mail::Control { request, reply }));
            runtime.spawn(async move {
                let below = below.await;
                slot.post(&host.queue, Mail::Forwarded(child));
                let _caller_may_be_gone = reply.send(below.map(|below| seen_from_above(above, below)));
            });
        });
    }

    pub(super) fn take_report(&mut self, report: Report, stored: Reply<()>) {
        let replies = match self.forwards.get_mut(&report.child) {
            // The one that it replaces no longer needs to be stored.
            Some(forwards) => forwards.last_report.replace((report, stored)).map(|(_, earlier)| earlier),
            None => {
                self.session.handle_report(&report.child, report.work, report.report, report.result);
                Some(stored)
            }
        };
        replies.into_iter().for_each(|stored| self.reply(stored, ()));
    }

    pub(super) fn end_forward(&mut self, child: &str) {
        match self.forwards.remove(child) {
            Some(Forwards { open: open @ 2.., last_report }) => {
                self.forwards.insert(child.to_owned(), Forwards { open: open - 1, last_report });
            }
            Some(Forwards { last_report: Some((report, stored)), .. }) => self.take_report(report, stored),
            // The child may never have had the answer, and its question is no longer shown here.
            _ => self.session.reopen_unheard_children(),
        }
    }
}

/// What came of a control in a child, with the turn and id that the caller knows.
fn seen_from_above(mut above: ControlOutcome, below: ControlOutcome) -> ControlOutcome {
    if below.status == ControlStatus::Rejected {
        return below;
    }
    (above.outcome, above.reason) = (below.outcome, below.reason);
    above
}
