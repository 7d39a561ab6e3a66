//! Adds to a model call the tools that are known only by asking their servers, and those servers'
//! instructions.

use std::collections::HashSet;
use std::sync::Arc;

use flatrun_executors::backend::AttemptContext;
use flatrun_kernel::session::Dispatch;
use flatrun_kernel::setup::{Approval, grants, grants_any};
use futures_util::future::join_all;
use serde::Deserialize;

use crate::deploy::Deployment;
use crate::runtime::Actor;

/// The most notices from one server. A last notice counts the rest.
const MOST_NOTICES: usize = 16;

#[derive(Deserialize)]
struct Narrowed {
    allow: Option<Vec<String>>,
}

pub(super) struct Discovery {
    deployment: Arc<Deployment>,
    /// The `allow` lists of the program, of each of its ancestors and of the call.
    allow: Vec<Vec<String>>,
}

impl Discovery {
    /// Returns `None` unless the model call uses the transcript, since only such a call is offered the host's
    /// tools.
    pub fn of(actor: &Actor, dispatch: &Dispatch) -> Option<Self> {
        let program = dispatch.cells.and(actor.session.setup().program(&dispatch.program))?;
        let above = actor.session.state().origin().parent.iter().flat_map(|parent| &parent.allow);
        let of_call = dispatch.input.read::<Narrowed>().ok().and_then(|input| input.allow);
        let allow = above.chain([&program.allow]).cloned().chain(of_call).collect();
        Some(Self { deployment: Arc::clone(&actor.local.deployment), allow })
    }

    /// Asking a server starts it, so this asks only the servers whose tools the program could use.
    pub async fn add_tools(self, cx: &mut AttemptContext) {
        let is_usable = |name: &str| {
            self.deployment.setup.rules(name).is_some_and(|rules| rules.approval != Approval::Deny)
        };
        let is_granted = |prefix: &str| self.allow.iter().all(|allow| grants_any(allow, prefix));
        let families = self.deployment.executors.iter().filter_map(|(family, entry)| {
            let prefix = family.strip_suffix('*')?;
            let has_usable =
                self.deployment.executors.keys().any(|name| name.starts_with(prefix) && is_usable(name));
            entry.backend.as_ref().filter(|_| has_usable && is_granted(prefix))
        });
        let servers = join_all(families.map(|family| family.discover(cx))).await;
        let Some(context) = &mut cx.context else { return };
        let may_use = |name: &str| is_usable(name) && self.allow.iter().all(|allow| grants(allow, name));
        let taken: HashSet<_> = context.tools.iter().map(|tool| tool.name.clone()).collect();
        for mut server in servers.into_iter().flatten().filter(|server| is_granted(&server.prefix)) {
            server.tools.retain(|tool| !taken.contains(&tool.name) && may_use(&tool.name));
            if !server.tools.is_empty() {
                context.instructions.extend(server.instructions);
            }
            context.tools.extend(server.tools);
            let left_out = server.left_out.iter().filter(|(name, _)| may_use(name));
            let notices = &mut server.notices;
            notices.extend(left_out.map(|(name, why)| format!("the tool `{name}` is left out: {why}")));
            if let more @ 1.. = notices.len().saturating_sub(MOST_NOTICES) {
                notices.truncate(MOST_NOTICES);
                notices.push(format!("there are {more} more faults among the tools `{}*`", server.prefix));
            }
            context.notices.extend(server.notices);
        }
    }
}
