//! Short ways to write setups, effects and controls.

use std::collections::BTreeMap;

use super::*;

pub fn program(name: &str) -> Arc<Program> {
    let (name, digest) = (name.to_owned(), name.to_owned());
    let (signals, allow) = (Vec::new(), vec!["*".into()]);
    Arc::new(Program {
        name,
        digest,
        topics: None,
        signals,
        allow,
        index: Vec::new(),
        settings: Json::null(),
        fuel: 100,
        memory_mb: 1,
        replaceable: false,
        foreign: None,
    })
}

pub fn setup(mappers: &[&str]) -> Setup {
    let rules = |name: &str| ExecutorRules {
        repeatable: !["shell", "http"].contains(&name),
        ..ExecutorRules::default()
    };
    let executors = ["echo", "timer", "inbox", "ask", "session", "program", "model", "shell", "read", "http"];
    Setup {
        mappers: mappers.iter().map(|name| program(name)).collect(),
        reducer: None,
        unconfirmed_reducer: None,
        screen: false,
        strategy: program("compact"),
        compact: CompactRules { trigger: 0.9, keep_turns: 1, keep_rounds: 2 },
        delivery: Delivery::Queue,
        lane_depth: 100,
        restarts: BTreeMap::new(),
        executors: executors.into_iter().map(|name| (name.to_owned(), rules(name))).collect(),
        rates: BTreeMap::new(),
        queues: BTreeMap::new(),
        windows: BTreeMap::new(),
    }
}

pub fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| (*name).to_owned()).collect()
}

pub fn message(id: &str, topic: &str, body: Value) -> Incoming {
    let (id, sender, topic) = (id.to_owned(), "person".to_owned(), topic.to_owned());
    Incoming { id, sender, topic, body: body.into(), attachments: Vec::new(), delivery: None, depth: 0 }
}

pub fn done(effects: impl IntoIterator<Item = Effect>) -> Outcome {
    Outcome::Done(effects.into_iter().collect())
}

pub fn abort(reason: &str) -> Outcome {
    Outcome::Abort(reason.into())
}

pub fn fault(reason: &str) -> Outcome {
    Outcome::Fault(reason.into())
}

pub fn raise(condition: Condition, meta: Value) -> Outcome {
    Outcome::Control(Control { condition, meta: meta.into(), after: None })
}

/// A continuation on which a puppet returns `outcome`.
pub fn then(label: &str, outcome: Outcome) -> Option<Continuation> {
    Some(Continuation { label: label.into(), captured: Json::of(&outcome) })
}

pub fn work(executor: &str, input: Value) -> Work {
    Work {
        executor: executor.into(),
        input: input.into(),
        call_id: None,
        timeout_ms: None,
        retries: 0,
        extra: None,
    }
}

pub fn shell() -> Work {
    work("shell", json!({ "command": "ls" }))
}

pub fn model() -> Work {
    work("model", json!({}))
}

pub fn timer(ms: u64) -> Work {
    work("timer", json!({ "ms": ms }))
}

pub fn inbox(topic: &str) -> Work {
    work("inbox", json!({ "topic": topic }))
}

/// A child session in which the puppet `a` returns `outcome`.
pub fn child(outcome: Outcome) -> Work {
    work("session", json!({ "body": { "a": outcome } }))
}

pub fn answering(call: &str, work: Work) -> Work {
    Work { call_id: Some(call.into()), ..work }
}

pub fn batch(work: impl IntoIterator<Item = Work>) -> Batch {
    let work = work.into_iter().collect();
    Batch { work, join: Join::All, after: then("next", done([])), limit: None, background: false }
}

pub fn spawn(work: impl IntoIterator<Item = Work>) -> Effect {
    Effect::Spawn(batch(work))
}

pub fn spawn_joining(join: Join, work: impl IntoIterator<Item = Work>) -> Effect {
    Effect::Spawn(Batch { join, ..batch(work) })
}

pub fn spawn_then(work: impl IntoIterator<Item = Work>, outcome: Outcome) -> Effect {
    Effect::Spawn(Batch { after: then("next", outcome), ..batch(work) })
}

pub fn labelled(label: &str, work: impl IntoIterator<Item = Work>) -> Effect {
    Effect::Spawn(Batch { after: then(label, done([])), ..batch(work) })
}

pub fn echo() -> Work {
    work("echo", json!(1))
}

pub fn background(work: impl IntoIterator<Item = Work>) -> Effect {
    Effect::Spawn(Batch { background: true, ..batch(work) })
}

pub fn set(key: &str, value: u32) -> Effect {
    Effect::KvSet { key: key.into(), value: Json::of(&value) }
}

pub fn reply(text: &str) -> Effect {
    Effect::Reply(text.into())
}

pub fn post(session: &str, body: Value) -> Effect {
    Effect::Post { session: session.into(), topic: "chat".into(), body: body.into() }
}

pub fn emit(name: &str) -> Effect {
    Effect::Emit { name: name.into(), payload: Json::null() }
}

pub fn user(text: &str) -> Cell {
    Cell::User(Content::text(text))
}

pub fn call(id: &str, name: &str) -> ToolCall {
    ToolCall { id: id.into(), name: name.into(), arguments: json!({}).into() }
}

/// An assistant cell that calls `shell` under each id.
pub fn said(text: &str, calls: &[&str]) -> Cell {
    let calls = calls.iter().map(|id| call(id, "shell")).collect();
    Cell::Assistant(Utterance { text: text.into(), calls, opaque: None })
}

pub fn result(call: &str, text: &str, failed: bool) -> Cell {
    Cell::ToolResult(ToolResult { call_id: call.into(), content: Content::text(text), failed })
}

pub fn append(cells: impl IntoIterator<Item = Cell>) -> Vec<Effect> {
    cells.into_iter().map(Effect::Append).collect()
}

pub fn stop() -> Command {
    Command::Stop { turn: None, reason: None, hold: false }
}

pub fn settle(restart: &str) -> Command {
    Command::Settle {
        id: None,
        restart: restart.into(),
        payload: "payload".into(),
        secrets: Vec::new(),
        by_end_user: false,
    }
}

pub fn resume() -> Command {
    Command::Resume { id: None, fuel: None }
}

pub fn approve(id: Option<&str>, always: bool) -> Command {
    Command::Approve { id: id.map(str::to_owned), always }
}

pub fn compact(id: &str) -> Command {
    Command::Compact { id: id.into(), focus: None, stored: None }
}

pub fn request(command: Command) -> Request {
    Request { actor: "person".into(), command }
}
