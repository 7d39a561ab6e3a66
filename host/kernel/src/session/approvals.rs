//! The approval gate, and the grants that let work pass it.

use super::controls::Rejection;
use super::programs::brings_code;
use super::{Request, Session};
use crate::attempt::kind::{DENIED, NOT_ALLOWED};
use crate::grants;
use crate::program::Seal;
use crate::record::{ApprovalDetails, Deferral, Holder, Record};
use crate::report::ControlOutcome;
use crate::setup::Approval;
use crate::setup::executor::PROGRAM;
use crate::state::Item;

impl Session {
    /// Whether the work may start. If not, it is now sealed or held for a person.
    pub(super) fn passes_gate(&mut self, work: u64) -> bool {
        let Some(item) = self.state.work.item(work) else { return false };
        let executor = item.minted.grant();
        match self.setup.rules(executor) {
            None => {
                self.seal(work, Seal::failed(NOT_ALLOWED, format!("there is no executor `{executor}`")), None)
            }
            Some(rules) if rules.approval == Approval::Deny => {
                self.seal(work, Seal::failed(DENIED, format!("the config denies `{executor}`")), None)
            }
            Some(rules) if rules.asks_itself || !self.needs_approval(item) => return true,
            Some(_) => self.request_approval(work, None),
        }
        false
    }

    pub(super) fn needs_approval(&self, item: &Item) -> bool {
        let asks = self.setup.rules(item.minted.grant()).is_some_and(|rules| rules.approval == Approval::Ask)
            && (item.minted.executor != PROGRAM || brings_code(&item.minted.input))
            // The `program` work that started it has passed the gate.
            && !item.minted.is_managed();
        !item.approved && (asks || self.leaves_sandbox(item)) && !self.is_granted(item)
    }

    /// Called when an attempt has ended by asking for approval.
    pub(super) fn hold_for_approval(&mut self, work: u64, change: Option<(String, String)>) {
        self.defer(work, Deferral::Condition, "approval".to_owned(), None);
        // A person may have answered "always" to other work while this attempt ran.
        if self.state.work.item(work).is_some_and(|item| self.needs_approval(item)) {
            self.request_approval(work, change);
        }
    }

    pub(super) fn approve(&mut self, id: u64, always: bool, actor: &str) {
        let work = self.decide_approval(id, true, always, actor);
        self.volatile.ready.extend(work);
        if !always {
            return;
        }
        let covered = self.state.questions.iter().filter(|(_, asked)| match asked.holder {
            Holder::Work(work) if asked.condition.is_none() => {
                self.state.work.item(work).is_some_and(|item| self.is_granted(item))
            }
            _ => false,
        });
        for id in covered.map(|(id, _)| id).collect::<Vec<_>>() {
            self.approve(id, false, actor);
        }
    }

    pub(super) fn decide_approval(
        &mut self,
        id: u64,
        approved: bool,
        remember: bool,
        actor: &str,
    ) -> Option<u64> {
        let asked = self.state.questions.get(id)?;
        let Holder::Work(work) = asked.holder else { return None };
        // Remember the grants that the person was shown, even if the config has changed since.
        let shown = asked.meta.read::<ApprovalDetails>().ok().map(|it| it.always).filter(|it| !it.is_empty());
        let grants = remember.then_some(shown.unwrap_or(self.grants_for(self.state.work.item(work)?)));
        let (id, actor) = (id.to_string(), actor.to_owned());
        self.record(Record::ApprovalDecided { id, approved, remember, grants, actor });
        Some(work)
    }

    /// With no `grant`, it revokes every grant.
    pub(super) fn revoke(
        &mut self,
        request: &Request,
        grant: Option<&str>,
    ) -> Result<ControlOutcome, Rejection> {
        let is_meant = |each: &&String| grant.is_none_or(|words| grants::is_named(each, words));
        let grants: Vec<String> = self.state.approved.iter().filter(is_meant).cloned().collect();
        if grants.is_empty() {
            let which = grant.map(|words| format!(" `{words}`")).unwrap_or_default();
            return Err(("no-grant", format!("the session has no grant{which}")));
        }
        let outcome = self.accept(request, "revoked", None, None);
        self.record(Record::GrantsRevoked { grants });
        // What has passed the gate and not started must pass it again.
        self.unpark_all();
        Ok(outcome)
    }

    fn request_approval(&mut self, work: u64, change: Option<(String, String)>) {
        let Some(item) = self.state.work.item(work) else { return };
        let (path, diff) = change.unzip();
        let details =
            ApprovalDetails { always: self.grants_for(item), outside: self.leaves_sandbox(item), path, diff };
        let (executor, input) = (item.minted.executor.clone(), item.minted.input.clone());
        let id = self.next_seq().to_string();
        self.record(Record::ApprovalRequested { id, work, executor, input, details });
    }

    fn has_sandbox(&self, item: &Item) -> bool {
        self.setup.rules(&item.minted.executor).is_some_and(|rules| rules.confined)
    }

    fn leaves_sandbox(&self, item: &Item) -> bool {
        self.has_sandbox(item) && grants::asks_to_leave(&item.minted.input)
    }

    fn is_granted(&self, item: &Item) -> bool {
        grants::cover(&self.state.approved, item.minted.grant(), &item.minted.input, self.has_sandbox(item))
    }

    fn grants_for(&self, item: &Item) -> Vec<String> {
        grants::for_work(item.minted.grant(), &item.minted.input, self.has_sandbox(item))
    }
}
