//! Adds to a model call the tools that only their servers can name, and what those servers say of them.

use std::collections::HashSet;
use std::sync::Arc;

use flatrun_executors::backend::{AttemptContext, ServerTools};
use flatrun_kernel::session::Dispatch;
use flatrun_kernel::setup::{Approval, grants, grants_any};
use futures_util::future::join_all;

use crate::deploy::Deployment;
use crate::runtime::Actor;

/// The most notices from one server. A last notice counts the rest.
const MOST_NOTICES: usize = 16;

pub(super) struct Discovery {
    deployment: Arc<Deployment>,
    /// The program's `allow`, and that of each program above it.
    allow: Vec<Vec<String>>,
}

impl Discovery {
    /// Only a call on the transcript is offered the host's tools.
    pub fn of(actor: &Actor, dispatch: &Dispatch) -> Option<Self> {
        let program = dispatch.cells.and(actor.session.setup().program(&dispatch.program))?;
        let above = actor.session.state().origin().parent.iter().flat_map(|parent| &parent.allow);
        let allow = above.chain([&program.allow]).cloned().collect();
        Some(Self { deployment: Arc::clone(&actor.local.deployment), allow })
    }

    /// It asks, and so starts, only the servers whose tools the program could use.
    pub async fn add_tools(self, job: &mut AttemptContext) {
        let is_usable = |name: &str| {
            self.deployment.setup.rules(name).is_some_and(|rules| rules.approval != Approval::Deny)
        };
        let families = self.deployment.executors.iter().filter_map(|(family, entry)| {
            let prefix = family.strip_suffix('*')?;
            let has_usable =
                self.deployment.executors.keys().any(|name| name.starts_with(prefix) && is_usable(name));
            entry
                .backend
                .as_ref()
                .filter(|_| has_usable && self.allow.iter().all(|allow| grants_any(allow, prefix)))
        });
        let offers = join_all(families.map(|family| family.discover(job))).await;
        let Some(context) = &mut job.context else { return };
        let may_use = |name: &str| is_usable(name) && self.allow.iter().all(|allow| grants(allow, name));
        let is_in_reach =
            |offer: &ServerTools| self.allow.iter().all(|allow| grants_any(allow, &offer.prefix));
        let taken: HashSet<_> = context.tools.iter().map(|tool| tool.name.clone()).collect();
        for mut offer in offers.into_iter().flatten().filter(is_in_reach) {
            offer.tools.retain(|tool| !taken.contains(&tool.name) && may_use(&tool.name));
            if !offer.tools.is_empty() {
                context.instructions.extend(offer.instructions);
            }
            context.tools.extend(offer.tools);
            let left_out = offer.left_out.iter().filter(|(name, _)| may_use(name));
            offer.notices.extend(left_out.map(|(name, why)| format!("the tool `{name}` is left out: {why}")));
            if let more @ 1.. = offer.notices.len().saturating_sub(MOST_NOTICES) {
                offer.notices.truncate(MOST_NOTICES);
                offer
                    .notices
                    .push(format!("there are {more} more faults among the tools `{}*`", offer.prefix));
            }
            context.notices.extend(offer.notices);
        }
    }
}
