//! The agent loop: call the model, run its tools in parallel, join, and call it again.
//!
//! The transcript is the host's, and each step is a new run.

mod agents;
mod answer;
mod child;
mod hand_over;
mod history;
mod programs;
mod recall;
mod settings;
mod table;
mod tools;
mod watch;

use flatrun_guest::executor::Model;
use flatrun_guest::{Cell, Content, Context, Json, Message, Result, abort, log, on_message};
use serde::Deserialize;

use crate::agents::Current;
use crate::answer::Tries;
use crate::settings::Settings;

/// The system prompt of an agent that has a folder to work in, and no `system` of its own.
const CODING: &str = include_str!("coding.txt");

#[on_message]
fn listen(cx: &mut Context, message: Message) -> Result {
    let text = child::take_task(cx, &message).unwrap_or_else(|| text_of(&message.body));
    if text.trim().is_empty() && message.attachments.is_empty() {
        if message.opens_turn {
            abort!("the message is empty");
        }
        log!("ignored an empty message");
        return Ok(());
    }
    if message.opens_turn {
        child::keep_topic(cx, &message.topic)?;
        programs::forget_wakes(cx)?;
    }
    cx.append(Cell::User(Content::new(text, message.attachments)));
    // Open work here, but for programs, is a model call that has not started, so it will see this cell.
    // So will the call that follows an open question.
    if cx.views().open_work > cx.open_programs() || watch::is_asking(cx)? {
        Ok(())
    } else {
        think(cx, Tries::default())
    }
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

fn think(cx: &mut Context, tries: Tries) -> Result {
    let settings = Settings::read(cx)?;
    let spent = cx.views().input_tokens + cx.views().output_tokens;
    if let Some(budget) = settings.budget_tokens.filter(|budget| spent >= *budget) {
        abort!("the token budget is spent: {spent} of {budget} (budget_tokens)");
    }
    if let Some(doubt) = tries.watch.doubt(cx, &settings)? {
        watch::pause(cx, doubt);
        return Ok(());
    }
    let agent = Current::read_or_return_to_main(cx, &settings)?;
    let mut call = Model::new().tools(tools::offered(&agent));
    let guidance = if agent.system.is_some() { "" } else { CODING.trim_end() };
    call.allow = tools::allowed(&agent);
    call.workspace = agent.workspace.then(|| guidance.to_owned());
    call.system = agent.system.cloned();
    call.model = agent.model.cloned();
    call.options = agent.options.cloned();
    call.output_schema = agent.output_schema.cloned();
    cx.spawn(call.then(answer::act { tries: tries.in_this_turn(cx) }));
    Ok(())
}

flatrun_guest::mapper!([
    listen,
    programs::hear,
    answer::act,
    answer::tools_ended,
    watch::ask,
    watch::settled
]);

#[cfg(test)]
mod tests;
