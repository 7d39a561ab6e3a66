//! The steps of a script.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::Deserialize;
use serde_json::json;

use crate::bindings::flatrun::program::{snapshot, types as wit};
use crate::shapes::{Batch, Cell, Control, Raw, Work, text};
use crate::{event, field, print, steps};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
enum Step {
    // Effects, in the host's serde form. None is checked.
    Spawn(Batch),
    Cancel(String),
    KvSet {
        key: String,
        value: Raw,
    },
    KvDelete(String),
    Post {
        session: String,
        topic: String,
        body: Raw,
    },
    Emit {
        name: String,
        payload: Raw,
    },
    Append(Cell),
    NeedContext {
        keep_turns: Option<u32>,
        focus: Option<String>,
    },
    Reply(Raw),
    Card(String),
    Accept(u32),
    OnBehalfOf(String),

    // Outcomes, returned at once.
    Control(Control),
    Abort(String),
    /// A bug with this message, reported as an SDK reports one.
    Fault(String),
    /// A fault with this message while `settings.broken` is true, and otherwise nothing.
    FaultIfBroken(String),

    /// The event, in the host's serde form.
    ReplyEvent,
    /// `{session, now_ms, seed, settings, views, extra}`.
    ReplyEnv,
    /// The stored value, or `null`.
    ReplyGet(String),
    /// `[{key, value}]`.
    ReplyScan(String),
    ReplyCells,
    /// The bytes of the attachment with this digest, or `null`.
    ReplyBlob(String),
    /// How many times this step has run in this instance.
    ReplyStatic,
    /// A string of this many bytes.
    ReplyBytes(usize),
    /// This text, whether or not it is JSON.
    ReplyRaw(String),
    /// Adds one to a counter in KV.
    Incr(String),
    Spin,
    /// Loops this many times.
    Burn(u64),
    Panic(String),
    /// Holds this many MiB.
    Hoard(usize),
    Print(String),
    /// Spawns this work, and runs the whole script again on its join.
    Again(Work),
    /// The effects of this script, so many times.
    Repeat(usize, Raw),
    IfCellsOver(u64, Raw),
    IfContextOver(u64, Raw),
    /// The first script in a copy of the puppet whose [`EDITION`] a test has changed, or else the second.
    IfEdited(Raw, Raw),
}

/// A test makes "new code" by changing the last byte of this in a copy of the component.
static EDITION: &[u8] = b"puppet edition A";
static RUNS: AtomicU64 = AtomicU64::new(0);

pub fn play(env: &wit::Env, script: &str) -> wit::Outcome {
    let mut player = Player { env, script, effects: Vec::new() };
    player.play(script).unwrap_or(wit::Outcome::Done(player.effects))
}

fn fault(reason: &str) -> wit::Outcome {
    wit::Outcome::Abort(format!("\0fault:{reason}"))
}

struct Player<'a> {
    env: &'a wit::Env,
    script: &'a str,
    effects: Vec<wit::Effect>,
}

impl Player<'_> {
    /// Gives an outcome if a step ends the run.
    fn play(&mut self, script: &str) -> Option<wit::Outcome> {
        steps(script).into_iter().find_map(|step| match serde_json::from_str(step.get()) {
            Ok(step) => self.step(step),
            Err(why) => Some(wit::Outcome::Abort(format!("puppet: bad step {step}: {why}"))),
        })
    }

    fn step(&mut self, step: Step) -> Option<wit::Outcome> {
        use wit::Effect;
        let views = &self.env.views;
        let effect = match step {
            Step::Spawn(batch) => Effect::Spawn(batch.into()),
            Step::Cancel(label) => Effect::Cancel(label),
            Step::KvSet { key, value } => Effect::KvSet(wit::Entry { key, value: text(value) }),
            Step::KvDelete(key) => Effect::KvDelete(key),
            Step::Post { session, topic, body } => {
                Effect::Post(wit::Post { session, topic, body: text(body) })
            }
            Step::Emit { name, payload } => Effect::Emit(wit::Emission { name, payload: text(payload) }),
            Step::Append(cell) => Effect::Append(cell.into()),
            Step::NeedContext { keep_turns, focus } => {
                Effect::NeedContext(wit::ContextNeed { keep_turns, focus })
            }
            Step::Reply(value) => Effect::Reply(text(value)),
            Step::Card(card) => Effect::Card(card),
            Step::Accept(index) => Effect::Accept(index),
            Step::OnBehalfOf(program) => Effect::OnBehalfOf(program),
            Step::Control(control) => return Some(wit::Outcome::Control(control.into())),
            Step::Abort(reason) => return Some(wit::Outcome::Abort(reason)),
            Step::Fault(reason) => return Some(fault(&reason)),
            Step::FaultIfBroken(reason) => {
                return (field(&self.env.settings, "broken") == Some("true")).then(|| fault(&reason));
            }
            Step::ReplyEvent => Effect::Reply(event::of_call(&self.env.call).to_string()),
            Step::ReplyEnv => Effect::Reply(event::env(self.env).to_string()),
            Step::ReplyGet(key) => Effect::Reply(snapshot::get(&key).unwrap_or_else(|| "null".to_owned())),
            Step::ReplyScan(prefix) => Effect::Reply(event::entries(&prefix).to_string()),
            Step::ReplyCells => Effect::Reply(event::cells().to_string()),
            Step::ReplyBlob(digest) => Effect::Reply(json!(snapshot::blob(&digest, 0, u32::MAX)).to_string()),
            Step::ReplyStatic => Effect::Reply((RUNS.fetch_add(1, Ordering::Relaxed) + 1).to_string()),
            Step::ReplyBytes(n) => Effect::Reply(["\"", &"x".repeat(n), "\""].concat()),
            Step::ReplyRaw(raw) => Effect::Reply(raw),
            Step::Incr(key) => {
                Effect::KvSet(wit::Entry { value: json!(self.counter(&key) + 1).to_string(), key })
            }
            Step::Again(work) => Effect::Spawn(wit::Batch {
                work: vec![work.into()],
                join: wit::Join::All,
                after: Some(wit::Continuation {
                    label: "again".to_owned(),
                    captured: self.script.to_owned(),
                }),
                limit: None,
                background: false,
            }),
            Step::Repeat(times, script) => {
                let before = self.effects.len();
                let outcome = self.play(script.get());
                let once = before..self.effects.len();
                (1..times).for_each(|_| self.effects.extend_from_within(once.clone()));
                return outcome;
            }
            Step::IfCellsOver(n, then) if views.cells > n => return self.play(then.get()),
            Step::IfContextOver(n, then) if views.context_tokens > n => return self.play(then.get()),
            Step::IfCellsOver(..) | Step::IfContextOver(..) => return None,
            Step::IfEdited(then, otherwise) => {
                return self.play(if black_box(EDITION).ends_with(b"A") { otherwise } else { then }.get());
            }
            Step::Panic(message) => panic!("{message}"),
            Step::Spin => loop {
                black_box(());
            },
            Step::Burn(n) => {
                for i in 0..n {
                    black_box(i);
                }
                return None;
            }
            Step::Hoard(mb) => {
                for _ in 0..mb {
                    black_box(vec![1_u8; 1 << 20].leak());
                }
                return None;
            }
            Step::Print(line) => {
                print(&line);
                return None;
            }
        };
        self.effects.push(effect);
        None
    }

    fn counter(&self, key: &str) -> i64 {
        let written = self.effects.iter().rev().find_map(|effect| match effect {
            wit::Effect::KvSet(entry) if entry.key == key => Some(entry.value.clone()),
            _ => None,
        });
        written.or_else(|| snapshot::get(key)).and_then(|value| value.parse().ok()).unwrap_or(0)
    }
}
