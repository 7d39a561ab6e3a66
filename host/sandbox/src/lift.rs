//! Converts a guest's outcome to the kernel's type, and checks all that the world's types cannot express.

use flatrun_kernel::cell::{Attachment, Cell, Content, ToolCall, ToolResult, Utterance};
use flatrun_kernel::condition::Condition;
use flatrun_kernel::json::Json;
use flatrun_kernel::limits;
use flatrun_kernel::program::{Batch, ContextNeed, Continuation, Control, Effect, Join, Outcome, Work};

use super::wit;

type Checked<T> = Result<T, String>;

/// The world has no case for a fault, so a guest reports one as an `abort` whose text starts with this.
const FAULT_MARK: &str = "\0fault:";
/// The text after this prefix is the reason of a real Abort, even if it starts with one of these prefixes.
const ABORT_MARK: &str = "\0abort:";

/// An outcome that fails a check becomes a fault that says where.
pub(super) fn outcome(outcome: wit::Outcome) -> Outcome {
    let mut lifter = Lifter { bytes: 0 };
    let lifted = match outcome {
        wit::Outcome::Done(effects) => lifter.effects(effects).map(Outcome::Done),
        wit::Outcome::Control(control) => lifter.control(control).map(Outcome::Control),
        wit::Outcome::Abort(why) => Ok(abort_or_fault(&lifter.text(why))),
    };
    if lifter.bytes > limits::OUTCOME {
        return Outcome::Fault(too_large(limits::OUTCOME));
    }
    lifted.unwrap_or_else(Outcome::Fault)
}

fn abort_or_fault(text: &str) -> Outcome {
    match text.strip_prefix(FAULT_MARK) {
        Some(reason) => Outcome::Fault(reason.to_owned()),
        None => Outcome::Abort(text.strip_prefix(ABORT_MARK).unwrap_or(text).to_owned()),
    }
}

pub(super) fn too_large(limit: usize) -> String {
    let limit = limit >> 20;
    format!("the program handed over too much at once: the limit on an outcome is {limit} MiB")
}

/// Counts text as UTF-8. wasmtime counts it in the guest's encoding, which can be half the size.
struct Lifter {
    bytes: usize,
}

impl Lifter {
    fn text(&mut self, text: String) -> String {
        self.bytes += text.len();
        text
    }

    fn json(&mut self, text: &str, field: &str) -> Checked<Json> {
        self.bytes += text.len();
        Json::parse(text).map_err(|error| format!("{field}: {error}"))
    }

    fn control(&mut self, control: wit::Control) -> Checked<Control> {
        let condition = match control.condition {
            wit::Condition::NeedCompact => Condition::NeedCompact,
            wit::Condition::NeedCredential => Condition::NeedCredential,
            wit::Condition::NeedAttach => Condition::NeedAttach,
            wit::Condition::NeedElicit => Condition::NeedElicit,
            wit::Condition::NeedInterruptSettle => Condition::NeedInterruptSettle,
        };
        let place = |fault| format!("control ({condition}), {fault}");
        let meta = self.json(&control.meta, "meta").map_err(place)?;
        Ok(Control { condition, meta, after: self.continuation(control.after).map_err(place)? })
    }

    fn effects(&mut self, effects: Vec<wit::Effect>) -> Checked<Vec<Effect>> {
        let lift = |(index, effect)| self.effect(effect).map_err(|fault| format!("effect {index} {fault}"));
        effects.into_iter().enumerate().map(lift).collect()
    }

    fn effect(&mut self, effect: wit::Effect) -> Checked<Effect> {
        Ok(match effect {
            wit::Effect::Spawn(batch) => {
                Effect::Spawn(self.batch(batch).map_err(|fault| format!("(spawn), {fault}"))?)
            }
            wit::Effect::Cancel(label) => Effect::Cancel(self.text(label)),
            wit::Effect::KvSet(entry) => Effect::KvSet {
                key: self.text(entry.key),
                value: self.json(&entry.value, "(kv-set), value")?,
            },
            wit::Effect::KvDelete(key) => Effect::KvDelete(self.text(key)),
            wit::Effect::Post(post) => Effect::Post {
                session: self.text(post.session),
                topic: self.text(post.topic),
                body: self.json(&post.body, "(post), body")?,
            },
            wit::Effect::Emit(emission) => Effect::Emit {
                name: self.text(emission.name),
                payload: self.json(&emission.payload, "(emit), payload")?,
            },
            wit::Effect::Append(cell) => {
                Effect::Append(self.cell(cell).map_err(|fault| format!("(append), {fault}"))?)
            }
            wit::Effect::NeedContext(need) => Effect::NeedContext(ContextNeed {
                keep_turns: need.keep_turns,
                focus: need.focus.map(|focus| self.text(focus)),
            }),
            wit::Effect::Reply(value) => Effect::Reply(self.json(&value, "(reply)")?),
            wit::Effect::Card(text) => Effect::Card(self.text(text)),
            wit::Effect::Accept(index) => Effect::Accept(index),
            wit::Effect::OnBehalfOf(program) => Effect::OnBehalfOf(self.text(program)),
        })
    }

    fn batch(&mut self, batch: wit::Batch) -> Checked<Batch> {
        let lift = |(index, work)| self.work(work).map_err(|fault| format!("item {index}, {fault}"));
        Ok(Batch {
            work: batch.work.into_iter().enumerate().map(lift).collect::<Checked<_>>()?,
            join: match batch.join {
                wit::Join::All => Join::All,
                wit::Join::Each => Join::Each,
                wit::Join::First(count) => Join::First(count),
            },
            after: self.continuation(batch.after)?,
            limit: batch.limit,
            background: batch.background,
        })
    }

    fn work(&mut self, work: wit::Work) -> Checked<Work> {
        Ok(Work {
            executor: self.text(work.executor),
            input: self.json(&work.input, "input")?,
            call_id: work.call_id.map(|id| self.text(id)),
            timeout_ms: work.timeout_ms,
            retries: work.retries,
            extra: work.extra.map(|extra| self.json(&extra, "extra")).transpose()?,
        })
    }

    fn continuation(&mut self, after: Option<wit::Continuation>) -> Checked<Option<Continuation>> {
        let Some(after) = after else { return Ok(None) };
        let captured = self.json(&after.captured, "continuation")?;
        Ok(Some(Continuation { label: self.text(after.label), captured }))
    }

    fn cell(&mut self, cell: wit::Cell) -> Checked<Cell> {
        Ok(match cell {
            wit::Cell::User(content) => Cell::User(self.content(content)),
            wit::Cell::Assistant(said) => Cell::Assistant(Utterance {
                text: self.text(said.text),
                calls: said.calls.into_iter().map(|call| self.call(call)).collect::<Checked<_>>()?,
                opaque: said.opaque.map(|opaque| self.json(&opaque, "opaque")).transpose()?,
            }),
            wit::Cell::ToolResult(result) => Cell::ToolResult(ToolResult {
                call_id: self.text(result.call_id),
                content: self.content(result.content),
                failed: result.failed,
            }),
            wit::Cell::Card(text) => Cell::Card(self.text(text)),
            wit::Cell::Notice(text) => Cell::Notice(self.text(text)),
        })
    }

    fn call(&mut self, call: wit::ToolCall) -> Checked<ToolCall> {
        let arguments = self.json(&call.arguments, "a call's arguments")?;
        Ok(ToolCall { id: self.text(call.id), name: self.text(call.name), arguments })
    }

    fn content(&mut self, content: wit::Content) -> Content {
        let text = self.text(content.text);
        let lift =
            |each: wit::Attachment| Attachment::new(self.text(each.media_type), self.text(each.digest));
        Content { text, attachments: content.attachments.into_iter().map(lift).collect() }
    }
}
