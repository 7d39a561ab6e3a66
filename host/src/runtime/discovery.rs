//! Adds to a model call the tools that only their servers can name.

use std::sync::Arc;

use flatrun_kernel::session::Dispatch;
use flatrun_kernel::setup::{Approval, grants, grants_any};
use futures_util::future::join_all;

use super::actor::Actor;
use crate::deploy::Deployment;
use crate::executors::carrier::Job;

pub(super) struct Discovery {
    deployment: Arc<Deployment>,
    /// The program's `allow`, and that of each program above it.
    allow: Vec<Vec<String>>,
}

impl Actor {
    /// Only a call on the transcript is offered the host's tools.
    pub(super) fn discovery(&self, dispatch: &Dispatch) -> Option<Discovery> {
        let program = dispatch.cells.and(self.session.setup().program(&dispatch.program))?;
        let above = self.session.state().origin().parent.iter().flat_map(|parent| &parent.allow);
        let allow = above.chain([&program.allow]).cloned().collect();
        Some(Discovery { deployment: Arc::clone(&self.deployment), allow })
    }
}

impl Discovery {
    /// It asks, and so starts, only the servers whose tools the program could use.
    pub async fn add_tools(self, job: &mut Job) {
        let is_usable = |name: &str| {
            self.deployment.setup.rules(name).is_some_and(|rules| rules.approval != Approval::Deny)
        };
        let families = self.deployment.executors.iter().filter_map(|(family, entry)| {
            let prefix = family.strip_suffix('*')?;
            let has_usable =
                self.deployment.executors.keys().any(|name| name.starts_with(prefix) && is_usable(name));
            entry
                .carrier
                .as_ref()
                .filter(|_| has_usable && self.allow.iter().all(|allow| grants_any(allow, prefix)))
        });
        let found = join_all(families.map(|family| family.discover(job))).await.concat();
        let Some(context) = &mut job.context else { return };
        for tool in found {
            let is_new = context.tools.iter().all(|offered| offered.name != tool.name);
            if is_new && is_usable(&tool.name) && self.allow.iter().all(|allow| grants(allow, &tool.name)) {
                context.tools.push(tool);
            }
        }
    }
}
