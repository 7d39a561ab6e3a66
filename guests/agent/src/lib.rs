//! The agent loop: call the model, run its tools in parallel, join, and call it again.
//!
//! The loop holds no state. The transcript is the host's, and each step is a new run.

mod recall;
mod tools;

use flatrun_guest::executor::{Completion, Model};
use flatrun_guest::{Batch, Cell, Content, Context, Event, Json, Message, Result, Seal, Work, abort, log};
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    system: Option<String>,
    /// Tokens that the session may spend, with its folds and child sessions.
    budget_tokens: Option<u64>,
    /// One of the config's `[models]`.
    model: Option<String>,
    /// Merged into each request to the provider.
    options: Option<Json>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Next {
    /// `retry` marks the one further call that an empty reply earns.
    Model {
        retry: bool,
    },
    Tools,
}

fn run(cx: &mut Context, event: Event<Json, Next>) -> Result {
    match event {
        Event::Message(message) => listen(cx, message),
        Event::Joined(joined) => match (joined.after, joined.seals.first().map(|sealed| &sealed.seal)) {
            (Next::Model { retry }, Some(Seal::Ok(completion))) => act(cx, &completion.parse()?, retry),
            // A message interrupted the call. It reaches us before the next one starts.
            (Next::Model { .. }, Some(Seal::Cancelled(_))) => think(cx, false),
            (Next::Model { .. }, Some(seal)) => abort!("the model call {seal}"),
            // The host has made each tool's seal a result cell, failures included.
            _ => think(cx, false),
        },
        _ => Ok(()),
    }
}

fn listen(cx: &mut Context, message: Message) -> Result {
    let text = text_of(&message.body);
    if text.trim().is_empty() && message.attachments.is_empty() {
        if message.opens_turn {
            abort!("the message is empty");
        }
        log!("ignored an empty message");
        return Ok(());
    }
    cx.append(Cell::User(Content::new(text, message.attachments)));
    // Open work here is a model call that has not started, so it will see this cell.
    if cx.views().open_work > 0 { Ok(()) } else { think(cx, false) }
}

fn text_of(body: &Json) -> String {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Text {
        text: String,
    }
    // Serde would also read a struct from an array.
    let text = match body.as_str().starts_with('{') {
        true => body.parse().map(|body: Text| body.text),
        false => body.parse(),
    };
    text.unwrap_or_else(|_| body.to_string())
}

fn think(cx: &mut Context, retry: bool) -> Result {
    let settings: Settings = cx.settings()?;
    let spent = cx.views().input_tokens + cx.views().output_tokens;
    if let Some(budget) = settings.budget_tokens.filter(|budget| spent >= *budget) {
        abort!("the token budget is spent: {spent} of {budget} (budget_tokens)");
    }
    let mut call = Model::new().tools(tools::offered());
    call.system = settings.system;
    call.model = settings.model;
    call.options = settings.options;
    cx.spawn(Batch::one(call).then(Next::Model { retry }));
    Ok(())
}

fn act(cx: &mut Context, completion: &Completion, retry: bool) -> Result {
    let Completion { text, calls, finish, .. } = completion;
    if calls.is_empty() && text.trim().is_empty() {
        match finish.as_str() {
            "length" => abort!("the model reached its output limit before it said anything"),
            "refusal" => abort!("the model refused to answer"),
            _ if retry => abort!("the model gave an empty reply twice"),
            _ => return think(cx, true),
        }
    }
    cx.append(completion.cell());
    if calls.is_empty() {
        if finish == "length" {
            cx.append(Cell::Notice("The reply was cut off at the model's output limit.".to_owned()));
        }
        cx.reply(text);
        return Ok(());
    }
    let work: Vec<Work> = calls.iter().filter_map(|call| tools::dispatch(cx, call, calls.len())).collect();
    // With no work the join comes at once. The round is stored by then, so a spent budget cannot lose it.
    cx.spawn(Batch::all(work).then(Next::Tools));
    Ok(())
}

flatrun_guest::mapper!(run);

#[cfg(test)]
mod tests;
