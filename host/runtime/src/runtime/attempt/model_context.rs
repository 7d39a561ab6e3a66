//! Gathers what the host adds to a model call: the transcript and the tools.

use std::sync::Arc;

use flatrun_executors::backend::{ModelContext, ToolSpec};
use flatrun_kernel::cell::Cell;
use flatrun_kernel::context::unpaired;
use flatrun_kernel::error::Result;
use flatrun_kernel::json::Json;
use flatrun_kernel::session::Dispatch;
use flatrun_kernel::setup::executor::PROGRAM;
use flatrun_kernel::setup::{Approval, grants};
use flatrun_store::Store;
use serde::Deserialize;

use crate::runtime::Actor;
use crate::runtime::snapshot::attachment;

/// The part of a model call's input that the host fills in.
#[derive(Deserialize)]
struct ModelInput {
    #[serde(default)]
    tools: Vec<OwnTool>,
    cells: Option<Vec<Cell>>,
    allow: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OwnTool {
    name: String,
    #[serde(default)]
    description: String,
    parameters: Json,
    needs: Option<String>,
}

/// The inner error says what is wrong with the input.
pub(super) fn model_context(
    store: &Arc<dyn Store>,
    actor: &Actor,
    dispatch: &Dispatch,
) -> Result<Result<ModelContext, String>> {
    let ModelInput { tools: mut own_tools, cells: own_cells, allow } = match dispatch.input.read() {
        Ok(offered) => offered,
        Err(why) => return Ok(Err(why.to_string())),
    };
    let (state, program) = (actor.session.state(), actor.session.setup().program(&dispatch.program));
    let may = |what: &str| {
        program.is_some_and(|program| actor.session.may(program, what))
            && allow.as_ref().is_none_or(|allow| grants(allow, what))
    };
    own_tools.retain(|tool| tool.needs.as_deref().is_none_or(may));
    let writes_programs = own_tools.iter().any(|tool| tool.needs.as_deref() == Some(PROGRAM));
    let beside_programs = writes_programs.then(|| own_tools.iter().map(|tool| tool.name.clone()).collect());
    let own_tools: Vec<_> = own_tools
        .into_iter()
        .map(|OwnTool { name, description, parameters, .. }| ToolSpec { name, description, parameters })
        .collect();
    let (mut cells, mut tools) = (own_cells.unwrap_or_default(), Vec::new());
    let (mut indexes, mut told, mut notices) = (Vec::new(), Vec::new(), Vec::new());
    if let Some(end) = dispatch.cells {
        let live = store.live_cells(&actor.mailbox.id, state.cutoff(), end)?;
        told.extend(live.iter().filter_map(|each| match &each.cell {
            Cell::Notice(text) => Some(text.clone()),
            _ => None,
        }));
        let messages = live.iter().filter(|each| matches!(each.cell, Cell::User(_)));
        notices.extend(messages.filter(|each| state.is_cut(each.index)).map(|each| {
            format!(
                "The message in cell {} is too large for the model's window, so the model is shown only a \
                     part of it, and told how to read the rest.",
                each.index
            )
        }));
        (indexes, cells) = state.context_with_indexes(live).into_iter().unzip();
        let entries = actor.local.deployment.executors.values();
        let usable = entries.filter(|entry| entry.rules.approval != Approval::Deny);
        let is_offered =
            |tool: &&ToolSpec| may(&tool.name) && own_tools.iter().all(|own| own.name != tool.name);
        tools.extend(usable.filter_map(|entry| entry.tool.as_ref()).filter(is_offered).cloned());
    }
    if let Some(id) = unpaired(&cells) {
        return Ok(Err(format!("the tool call `{id}` and its result are not paired")));
    }
    cells.retain(|cell| !matches!(cell, Cell::Notice(_)));
    tools.extend(own_tools);
    let (store, session) = (Arc::clone(store), Arc::clone(&actor.mailbox.id));
    let blob = Arc::new(move |digest: &str| attachment(&*store, &session, digest).ok().flatten());
    Ok(Ok(ModelContext {
        cells,
        indexes,
        tools,
        beside_programs,
        refusals: state.refusals().to_vec(),
        notices,
        told,
        session_model: state.model().map(str::to_owned),
        calls_before: state.model_calls(),
        own_cells: dispatch.cells.is_none(),
        blob,
        ..ModelContext::default()
    }))
}
