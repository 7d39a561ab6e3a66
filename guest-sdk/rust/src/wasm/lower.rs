//! From our types to the world's.

use super::{all, wit};
use crate::*;

/// The world has no case for a fault, so the host takes an `abort` that starts with this for one.
const FAULT_MARK: &str = "\0fault:";
/// Goes before a reason that could be taken for a mark.
const ABORT_MARK: &str = "\0abort:";

pub fn outcome(outcome: Outcome) -> wit::Outcome {
    match outcome {
        Outcome::Done(effects) => wit::Outcome::Done(all(effects, effect)),
        Outcome::Control(it) => wit::Outcome::Control(control(it)),
        Outcome::Abort(reason) if reason.starts_with('\0') => {
            wit::Outcome::Abort(ABORT_MARK.to_owned() + &reason)
        }
        Outcome::Abort(reason) => wit::Outcome::Abort(reason),
        Outcome::Fault(reason) => wit::Outcome::Abort(FAULT_MARK.to_owned() + &reason),
    }
}

fn control(it: Control) -> wit::Control {
    let condition = match it.condition {
        Condition::NeedCompact => wit::Condition::NeedCompact,
        Condition::NeedCredential => wit::Condition::NeedCredential,
        Condition::NeedAttach => wit::Condition::NeedAttach,
        Condition::NeedElicit => wit::Condition::NeedElicit,
        Condition::NeedInterruptSettle => wit::Condition::NeedInterruptSettle,
    };
    wit::Control { condition, meta: it.meta.0, after: it.after.map(continuation) }
}

fn continuation(it: Continuation) -> wit::Continuation {
    wit::Continuation { label: it.label, captured: it.captured.0 }
}

fn effect(effect: Effect) -> wit::Effect {
    match effect {
        Effect::Spawn(it) => wit::Effect::Spawn(batch(it)),
        Effect::Cancel(label) => wit::Effect::Cancel(label),
        Effect::Set { key, value } => wit::Effect::KvSet(wit::Entry { key, value: value.0 }),
        Effect::Delete(key) => wit::Effect::KvDelete(key),
        Effect::Post { session, topic, body } => {
            wit::Effect::Post(wit::Post { session, topic, body: body.0 })
        }
        Effect::Emit { name, payload } => wit::Effect::Emit(wit::Emission { name, payload: payload.0 }),
        Effect::Append(it) => wit::Effect::Append(cell(it)),
        Effect::NeedContext(it) => {
            wit::Effect::NeedContext(wit::ContextNeed { keep_turns: it.keep_turns, focus: it.focus })
        }
        Effect::Reply(value) => wit::Effect::Reply(value.0),
        Effect::Card(text) => wit::Effect::Card(text),
        Effect::Accept(index) => wit::Effect::Accept(index),
        Effect::OnBehalfOf(program) => wit::Effect::OnBehalfOf(program),
    }
}

fn batch(it: Batch) -> wit::Batch {
    let work = all(it.work, |it| wit::Work {
        executor: it.executor,
        input: it.input.0,
        call_id: it.call_id,
        timeout_ms: it.timeout_ms,
        retries: it.retries,
        extra: it.extra.map(|extra| extra.0),
    });
    let join = match it.join {
        Join::All => wit::Join::All,
        Join::Each => wit::Join::Each,
        Join::First(n) => wit::Join::First(n),
    };
    wit::Batch { work, join, after: it.after.map(continuation), limit: it.limit, background: it.background }
}

fn cell(cell: Cell) -> wit::Cell {
    match cell {
        Cell::User(it) => wit::Cell::User(content(it)),
        Cell::Assistant(it) => wit::Cell::Assistant(wit::Utterance {
            text: it.text,
            calls: all(it.calls, |it| wit::ToolCall { id: it.id, name: it.name, arguments: it.arguments.0 }),
            opaque: it.opaque.map(|opaque| opaque.0),
        }),
        Cell::ToolResult(it) => wit::Cell::ToolResult(wit::ToolResult {
            call_id: it.call_id,
            content: content(it.content),
            failed: it.failed,
        }),
        Cell::Card(text) => wit::Cell::Card(text),
        Cell::Notice(text) => wit::Cell::Notice(text),
    }
}

fn content(it: Content) -> wit::Content {
    let attachments =
        all(it.attachments, |it| wit::Attachment { media_type: it.media_type, digest: it.digest });
    wit::Content { text: it.text, attachments }
}
