//! From the world's types to ours.

use super::{all, wit};
use crate::program::Call;
use crate::*;

pub fn views(views: wit::Views) -> Views {
    Views {
        turn: views.turn,
        last_terminal: views.last_terminal,
        open_work: views.open_work,
        cells: views.cells,
        context_tokens: views.context_tokens,
        context_window: views.context_window,
        input_tokens: views.input_tokens,
        output_tokens: views.output_tokens,
    }
}

pub fn call(call: wit::Call) -> Call {
    match call {
        wit::Call::Mapper(it) => Call::Mapper(event(it)),
        wit::Call::Reducer(it) => Call::Reducer(event(it.event), all(it.proposals, proposal)),
        wit::Call::Compact(it) => Call::Compact(Fold {
            reason: match it.reason {
                wit::CompactReason::Overflow => CompactReason::Overflow,
                wit::CompactReason::Need => CompactReason::Need,
                wit::CompactReason::User => CompactReason::User,
            },
            cells: all(it.cells, cell),
            full: all(it.full, cell),
            focus: it.focus,
            tokens: it.tokens,
            target_tokens: it.target_tokens,
            joined: it.joined.map(joined),
        }),
    }
}

fn event(event: wit::Event) -> Event {
    match event {
        wit::Event::Message(it) => Event::Message(Message {
            id: it.id,
            sender: it.sender,
            topic: it.topic,
            body: Json(it.body),
            attachments: all(it.attachments, attachment),
            delivery: match it.delivery {
                wit::Delivery::Steer => Delivery::Steer,
                wit::Delivery::InterruptImmediate => Delivery::InterruptImmediate,
                wit::Delivery::Queue => Delivery::Queue,
            },
            opens_turn: it.opens_turn,
        }),
        wit::Event::Joined(it) => Event::Joined(joined(it)),
        wit::Event::Settled(it) => {
            let Control { condition, meta, after } = control(it.control);
            Event::Settled(Settlement {
                condition,
                meta,
                after,
                restart: it.restart,
                payload: Json(it.payload),
            })
        }
        wit::Event::Signal(it) => {
            Event::Signal(Signal { source: it.source, name: it.name, payload: Json(it.payload) })
        }
    }
}

fn joined(it: wit::Joined) -> Joined {
    let seals = all(it.seals, |it| Sealed { index: it.index, seal: seal(it.seal) });
    Joined { after: continuation(it.after), seals, remaining: it.remaining }
}

fn seal(seal: wit::Seal) -> Seal {
    match seal {
        wit::Seal::Ok(value) => Seal::Ok(Json(value)),
        wit::Seal::Failed(it) => Seal::failed(it.kind, it.message),
        wit::Seal::Cancelled(why) => Seal::Cancelled(why),
        wit::Seal::Abandoned => Seal::Abandoned,
    }
}

fn continuation(it: wit::Continuation) -> Continuation {
    Continuation { label: it.label, captured: Json(it.captured) }
}

fn proposal(it: wit::Proposal) -> Proposal {
    let outcome = match it.outcome {
        wit::Outcome::Done(effects) => Outcome::Done(all(effects, effect)),
        wit::Outcome::Control(it) => Outcome::Control(control(it)),
        wit::Outcome::Abort(reason) => Outcome::Abort(reason),
    };
    Proposal { program: it.program, outcome }
}

fn control(it: wit::Control) -> Control {
    let condition = match it.condition {
        wit::Condition::NeedCompact => Condition::NeedCompact,
        wit::Condition::NeedCredential => Condition::NeedCredential,
        wit::Condition::NeedAttach => Condition::NeedAttach,
        wit::Condition::NeedElicit => Condition::NeedElicit,
        wit::Condition::NeedInterruptSettle => Condition::NeedInterruptSettle,
    };
    Control { condition, meta: Json(it.meta), after: it.after.map(continuation) }
}

fn effect(effect: wit::Effect) -> Effect {
    match effect {
        wit::Effect::Spawn(it) => Effect::Spawn(batch(it)),
        wit::Effect::Cancel(label) => Effect::Cancel(label),
        wit::Effect::KvSet(it) => Effect::Set { key: it.key, value: Json(it.value) },
        wit::Effect::KvDelete(key) => Effect::Delete(key),
        wit::Effect::Post(it) => Effect::Post { session: it.session, topic: it.topic, body: Json(it.body) },
        wit::Effect::Emit(it) => Effect::Emit { name: it.name, payload: Json(it.payload) },
        wit::Effect::Append(it) => Effect::Append(cell(it)),
        wit::Effect::NeedContext(it) => {
            Effect::NeedContext(ContextNeed { keep_turns: it.keep_turns, focus: it.focus })
        }
        wit::Effect::Reply(value) => Effect::Reply(Json(value)),
        wit::Effect::Card(text) => Effect::Card(text),
        wit::Effect::Accept(index) => Effect::Accept(index),
        wit::Effect::OnBehalfOf(program) => Effect::OnBehalfOf(program),
    }
}

fn batch(it: wit::Batch) -> Batch {
    let work = all(it.work, |it| Work {
        executor: it.executor,
        input: Json(it.input),
        call_id: it.call_id,
        timeout_ms: it.timeout_ms,
        retries: it.retries,
        extra: it.extra.map(Json),
    });
    let join = match it.join {
        wit::Join::All => Join::All,
        wit::Join::Each => Join::Each,
        wit::Join::First(n) => Join::First(n),
    };
    Batch { work, join, after: it.after.map(continuation), limit: it.limit, background: it.background }
}

pub fn cell(cell: wit::Cell) -> Cell {
    match cell {
        wit::Cell::User(it) => Cell::User(content(it)),
        wit::Cell::Assistant(it) => Cell::Assistant(Utterance {
            text: it.text,
            calls: all(it.calls, |it| ToolCall { id: it.id, name: it.name, arguments: Json(it.arguments) }),
            opaque: it.opaque.map(Json),
        }),
        wit::Cell::ToolResult(it) => Cell::ToolResult(ToolResult {
            call_id: it.call_id,
            content: content(it.content),
            failed: it.failed,
        }),
        wit::Cell::Card(text) => Cell::Card(text),
        wit::Cell::Notice(text) => Cell::Notice(text),
    }
}

fn content(it: wit::Content) -> Content {
    Content { text: it.text, attachments: all(it.attachments, attachment) }
}

fn attachment(it: wit::Attachment) -> Attachment {
    Attachment::new(it.media_type, it.digest)
}
