//! Converts the kernel's types to those of the WIT world.

use flatrun_kernel::cell::{Attachment, Cell, Content};
use flatrun_kernel::condition::Condition;
use flatrun_kernel::json::Json;
use flatrun_kernel::program::{
    Batch, Call, CompactReason, Continuation, Control, Delivery, Effect, Env, Event, Fold, Join, Joined,
    Outcome, Proposal, Seal, Sealed, Views, Work,
};

use super::wit;

pub(super) fn env(env: &Env) -> wit::Env {
    wit::Env {
        session: env.session.clone(),
        now_ms: env.now_ms,
        seed: env.seed,
        settings: json(&env.settings),
        views: views(&env.views),
        call: match &env.call {
            Call::Mapper(happened) => wit::Call::Mapper(event(happened)),
            Call::Reducer { event: happened, proposals } => wit::Call::Reducer(wit::Reduction {
                event: event(happened),
                proposals: proposals.iter().map(proposal).collect(),
            }),
            Call::Compact(job) => wit::Call::Compact(fold(job)),
        },
        extra: json(&env.extra),
    }
}

pub(super) fn json(json: &Json) -> String {
    json.as_str().to_owned()
}

pub(super) fn cells(cells: &[Cell]) -> Vec<wit::Cell> {
    cells.iter().map(cell).collect()
}

fn views(views: &Views) -> wit::Views {
    wit::Views {
        turn: views.turn,
        last_terminal: views.last_terminal.map(|ending| ending.name().to_owned()),
        open_work: views.open_work,
        cells: views.cells,
        context_tokens: views.context_tokens,
        context_window: views.context_window,
        input_tokens: views.input_tokens,
        output_tokens: views.output_tokens,
    }
}

fn event(event: &Event) -> wit::Event {
    match event {
        Event::Message(message) => wit::Event::Message(wit::Message {
            id: message.id.clone(),
            sender: message.sender.clone(),
            topic: message.topic.clone(),
            body: json(&message.body),
            attachments: attachments(&message.attachments),
            delivery: match message.delivery {
                Delivery::Steer => wit::Delivery::Steer,
                Delivery::InterruptImmediate => wit::Delivery::InterruptImmediate,
                _ => wit::Delivery::Queue,
            },
            opens_turn: message.opens_turn,
        }),
        Event::Joined(join) => wit::Event::Joined(joined(join)),
        Event::Settled(settlement) => wit::Event::Settled(wit::Settlement {
            control: control(&settlement.control),
            restart: settlement.restart.clone(),
            payload: json(&settlement.payload),
        }),
        Event::Signal(signal) => wit::Event::Signal(wit::Signal {
            source: signal.source.clone(),
            name: signal.name.clone(),
            payload: json(&signal.payload),
        }),
    }
}

fn joined(joined: &Joined) -> wit::Joined {
    let seals = joined.seals.iter().map(sealed).collect();
    wit::Joined { after: continuation(&joined.after), seals, remaining: joined.remaining }
}

fn sealed(sealed: &Sealed) -> wit::Sealed {
    let seal = match &sealed.seal {
        Seal::Ok(value) => wit::Seal::Ok(json(value)),
        Seal::Failed(failure) => {
            wit::Seal::Failed(wit::Failure { kind: failure.kind.clone(), message: failure.message.clone() })
        }
        Seal::Cancelled(why) => wit::Seal::Cancelled(why.clone()),
        Seal::Abandoned => wit::Seal::Abandoned,
    };
    wit::Sealed { index: sealed.index, seal }
}

fn fold(fold: &Fold) -> wit::Fold {
    wit::Fold {
        reason: match fold.reason {
            CompactReason::Overflow => wit::CompactReason::Overflow,
            CompactReason::Need => wit::CompactReason::Need,
            CompactReason::User => wit::CompactReason::User,
        },
        cells: cells(&fold.cells),
        full: cells(&fold.full),
        focus: fold.focus.clone(),
        tokens: fold.tokens,
        target_tokens: fold.target_tokens,
        joined: fold.joined.as_ref().map(joined),
    }
}

fn cell(cell: &Cell) -> wit::Cell {
    match cell {
        Cell::User(said) => wit::Cell::User(content(said)),
        Cell::Assistant(said) => {
            let calls = said.calls.iter().map(|call| wit::ToolCall {
                id: call.id.clone(),
                name: call.name.clone(),
                arguments: json(&call.arguments),
            });
            let opaque = said.opaque.as_ref().map(json);
            wit::Cell::Assistant(wit::Utterance { text: said.text.clone(), calls: calls.collect(), opaque })
        }
        Cell::ToolResult(result) => wit::Cell::ToolResult(wit::ToolResult {
            call_id: result.call_id.clone(),
            content: content(&result.content),
            failed: result.failed,
        }),
        Cell::Card(text) => wit::Cell::Card(text.clone()),
        Cell::Notice(text) => wit::Cell::Notice(text.clone()),
    }
}

fn content(content: &Content) -> wit::Content {
    wit::Content { text: content.text.clone(), attachments: attachments(&content.attachments) }
}

fn attachments(attachments: &[Attachment]) -> Vec<wit::Attachment> {
    let lower = |each: &Attachment| wit::Attachment {
        media_type: each.media_type.clone(),
        digest: each.digest.clone(),
    };
    attachments.iter().map(lower).collect()
}

fn proposal(proposal: &Proposal) -> wit::Proposal {
    wit::Proposal { program: proposal.program.clone(), outcome: outcome(&proposal.outcome) }
}

fn outcome(outcome: &Outcome) -> wit::Outcome {
    match outcome {
        Outcome::Done(effects) => wit::Outcome::Done(effects.iter().map(effect).collect()),
        Outcome::Control(raised) => wit::Outcome::Control(control(raised)),
        Outcome::Abort(why) | Outcome::Fault(why) => wit::Outcome::Abort(why.clone()),
    }
}

fn control(control: &Control) -> wit::Control {
    let condition = match control.condition {
        Condition::NeedCompact => wit::Condition::NeedCompact,
        Condition::NeedCredential => wit::Condition::NeedCredential,
        Condition::NeedAttach => wit::Condition::NeedAttach,
        Condition::NeedElicit => wit::Condition::NeedElicit,
        Condition::NeedInterruptSettle => wit::Condition::NeedInterruptSettle,
        Condition::NeedFuelPause | Condition::NeedFix => unreachable!("only the host raises these"),
    };
    wit::Control { condition, meta: json(&control.meta), after: control.after.as_ref().map(continuation) }
}

fn effect(effect: &Effect) -> wit::Effect {
    match effect {
        Effect::Spawn(spawned) => wit::Effect::Spawn(batch(spawned)),
        Effect::Cancel(label) => wit::Effect::Cancel(label.clone()),
        Effect::KvSet { key, value } => {
            wit::Effect::KvSet(wit::Entry { key: key.clone(), value: json(value) })
        }
        Effect::KvDelete(key) => wit::Effect::KvDelete(key.clone()),
        Effect::Post { session, topic, body } => {
            wit::Effect::Post(wit::Post { session: session.clone(), topic: topic.clone(), body: json(body) })
        }
        Effect::Emit { name, payload } => {
            wit::Effect::Emit(wit::Emission { name: name.clone(), payload: json(payload) })
        }
        Effect::Append(appended) => wit::Effect::Append(cell(appended)),
        Effect::NeedContext(need) => wit::Effect::NeedContext(wit::ContextNeed {
            keep_turns: need.keep_turns,
            focus: need.focus.clone(),
        }),
        Effect::Reply(value) => wit::Effect::Reply(json(value)),
        Effect::Card(text) => wit::Effect::Card(text.clone()),
        Effect::Accept(index) => wit::Effect::Accept(*index),
        Effect::OnBehalfOf(program) => wit::Effect::OnBehalfOf(program.clone()),
    }
}

fn batch(batch: &Batch) -> wit::Batch {
    wit::Batch {
        work: batch.work.iter().map(work).collect(),
        join: match batch.join {
            Join::All => wit::Join::All,
            Join::Each => wit::Join::Each,
            Join::First(count) => wit::Join::First(count),
        },
        after: batch.after.as_ref().map(continuation),
        limit: batch.limit,
        background: batch.background,
    }
}

fn work(work: &Work) -> wit::Work {
    wit::Work {
        executor: work.executor.clone(),
        input: json(&work.input),
        call_id: work.call_id.clone(),
        timeout_ms: work.timeout_ms,
        retries: work.retries,
        extra: work.extra.as_ref().map(json),
    }
}

fn continuation(continuation: &Continuation) -> wit::Continuation {
    wit::Continuation { label: continuation.label.clone(), captured: json(&continuation.captured) }
}
