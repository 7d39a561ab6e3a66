//! One mapper on the driver and the same mapper on the SDK's harness, given the same inputs.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use flatrun_guest as sdk;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::driver::*;

/// The name that the harness gives its mapper.
const NAME: &str = "test";

/// What one side's mapper has yet to return, and what it has been told.
#[derive(Default)]
struct Script {
    outcomes: VecDeque<Outcome>,
    runs: Vec<Value>,
}

impl Script {
    fn run(&mut self, event: Value, turn: u64, open_work: u32, cells: u64) -> Outcome {
        self.runs.push(json!({ "event": event, "turn": turn, "open_work": open_work, "cells": cells }));
        self.outcomes.pop_front().unwrap_or(done([]))
    }
}

/// Each input goes to both sides, and is followed by a check that they agree.
pub struct Pair {
    host: Host,
    harness: sdk::testing::Session,
    /// The driver's, then the harness's.
    scripts: [Rc<RefCell<Script>>; 2],
    now: u64,
    sent: usize,
    ended_turns: usize,
}

impl Pair {
    pub fn new() -> Self {
        let scripts: [Rc<RefCell<Script>>; 2] = Default::default();
        let (mut host, script) = (Host::new(&[NAME]), Rc::clone(&scripts[0]));
        host.configure(|setup| setup.lane_depth = u32::MAX).code(NAME, move |input| match &input.env {
            Env { session, call: Call::Mapper(event), views, .. } if session == S => {
                script.borrow_mut().run(in_sdk_form(event), views.turn, views.open_work, views.cells)
            }
            _ => done([]),
        });
        let harness = sdk::testing::Session::new(sdk_mapper(&scripts[1]));
        Self { host, harness, scripts, now: 1000, sent: 0, ended_turns: 0 }
    }

    pub fn host(&self) -> &Host {
        &self.host
    }

    /// What the mapper returns from its next runs. After those it returns no effects.
    pub fn will(&mut self, outcomes: impl IntoIterator<Item = Outcome>) -> &mut Self {
        let outcomes = VecDeque::from_iter(outcomes);
        self.scripts.iter().for_each(|script| script.borrow_mut().outcomes = outcomes.clone());
        self
    }

    /// Sends a message, on which the mapper returns these effects.
    #[track_caller]
    pub fn tell(&mut self, effects: impl IntoIterator<Item = Effect>) -> &mut Self {
        self.will([done(effects)]).send("chat")
    }

    pub fn open_calls(&self) -> Vec<String> {
        let mut open = Vec::new();
        for cell in self.host.cells() {
            match cell {
                Cell::Assistant(said) => open = said.calls.into_iter().map(|call| call.id).collect(),
                Cell::ToolResult(result) => open.retain(|id| *id != result.call_id),
                _ => {}
            }
        }
        open
    }

    /// The id of the `need-fix` under which an event is held.
    pub fn held(&self) -> Option<String> {
        self.question(true)
    }

    /// The id of the oldest condition that the mapper raised.
    pub fn raised(&self) -> Option<String> {
        self.question(false)
    }

    fn question(&self, is_fault: bool) -> Option<String> {
        let mut open = self.host.status().obligations.into_iter();
        open.find(|it| (it.condition.as_deref() == Some("need-fix")) == is_fault).map(|it| it.id)
    }

    /// Whether a message would have to wait on the harness too.
    fn holds_messages(&self) -> bool {
        self.held().is_some() || !self.open_calls().is_empty()
    }

    /// The harness takes each message as if it had come at a boundary. On the driver, only an interrupt makes a
    /// boundary, and it would also cancel the work that has not started. So none is sent while there is any.
    pub fn can_send(&self) -> bool {
        let Status { open_work, pending, .. } = self.host.status();
        self.holds_messages() || pending.is_empty() && open_work.iter().all(|work| work.attempts > 0)
    }

    #[track_caller]
    pub fn send(&mut self, topic: &str) -> &mut Self {
        assert!(self.can_send());
        let delivery = if self.holds_messages() { "steer" } else { "interrupt_immediate" };
        self.sent += 1;
        self.host.deliver(delivery, topic, json!(self.sent));
        let mut message = sdk::Message::new(topic, self.sent);
        (message.id, message.sender) = (format!("m{}", self.sent), "person".into());
        message.delivery = convert(&delivery);
        self.harness.deliver(message);
        self.agree()
    }

    /// Ends the attempt of the item at `index` of the open work.
    #[track_caller]
    pub fn end(&mut self, index: usize, result: Attempt) -> &mut Self {
        let work = self.host.status().open_work[index].work;
        let dispatch = self.host.dispatches().iter().position(|(_, it)| it.work == work).unwrap();
        self.host.end(dispatch, result);
        self.copy_seal(index, work)
    }

    #[track_caller]
    pub fn finish(&mut self, index: usize) -> &mut Self {
        self.end(index, Attempt::Ok("done".into()))
    }

    /// Waits for the first timer or time-out that is due.
    #[track_caller]
    pub fn ring(&mut self) -> &mut Self {
        let open = self.host.status().open_work.into_iter().enumerate();
        let (due, index, work) = open.filter_map(|(at, it)| Some((it.due?, at, it.work))).min().unwrap();
        self.host.wait(due - self.now);
        self.now = due;
        self.copy_seal(index, work)
    }

    /// Crashes the host while one command runs, which is all the open work.
    #[track_caller]
    pub fn abandon(&mut self) -> &mut Self {
        let work = self.host.status().open_work[0].work;
        self.host.crash();
        self.copy_seal(0, work)
    }

    /// The harness has no executors and no clock, so it is given the seal that the driver recorded.
    #[track_caller]
    fn copy_seal(&mut self, index: usize, work: u64) -> &mut Self {
        let sealed = self.host.all("work-sealed", "").into_iter().rfind(|it| it["work"] == work).unwrap();
        self.harness.seal(index, convert(&sealed["seal"]));
        self.agree()
    }

    #[track_caller]
    pub fn settle(&mut self, restart: &str) -> &mut Self {
        let id = if ["retry", "abort-turn"].contains(&restart) { self.held() } else { self.raised() };
        let command = Command::Settle {
            id,
            restart: restart.into(),
            payload: Json::of(&7),
            secrets: Vec::new(),
            by_end_user: false,
        };
        assert_eq!(self.host.control(command), "settled");
        self.harness.settle(restart, 7);
        self.agree()
    }

    #[track_caller]
    pub fn deploy(&mut self) -> &mut Self {
        self.host.mapper(0, |mapper| mapper.fuel += 1);
        self.harness.deploy(sdk_mapper(&self.scripts[1]));
        self.agree()
    }

    /// Each assertion has the driver on its left and the harness on its right.
    #[track_caller]
    fn agree(&mut self) -> &mut Self {
        let (host, harness, status) = (&self.host, &self.harness, self.host.status());
        let [on_driver, on_harness] = self.scripts.each_ref().map(|it| json!(it.take().runs).to_string());
        assert_eq!(on_driver, on_harness, "the runs");
        let open = Vec::from_iter(status.open_work.iter().map(|work| &work.executor));
        assert_eq!(open, Vec::from_iter(harness.work().iter().map(|work| &work.executor)), "the open work");
        assert_eq!(json!(host.cells()), json!(harness.cells()), "the transcript");
        assert_eq!(self.held().is_some(), harness.held().is_some(), "whether an event is held");
        assert_eq!(status.turn, harness.views.turn, "the turn");

        let mut kv = host.kv()[NAME].as_object().cloned().unwrap_or_default();
        kv.retain(|_, value| !value.is_null());
        assert_eq!(
            kv,
            harness.keys().into_iter().map(|key| (key.to_owned(), harness.get(key))).collect(),
            "KV"
        );

        let replies = host.all("turn-ended", "reply");
        if replies.len() > self.ended_turns && replies.len() as u64 == status.turn {
            // The harness panics when there is no reply.
            let reply: Value = catch_unwind(AssertUnwindSafe(|| harness.reply())).unwrap_or_default();
            assert_eq!(replies.last(), Some(&reply), "the reply");
        }
        self.ended_turns = replies.len();
        self
    }
}

/// From one side's type to the other's, where both have the same JSON.
fn convert<T: DeserializeOwned>(value: &impl Serialize) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

fn variant(after: &Continuation) -> Value {
    json!({ &after.label: after.captured })
}

/// The JSON that the SDK's type for this event has.
fn in_sdk_form(event: &Event) -> Value {
    let mut form = json!(event);
    match event {
        Event::Message(message) => {
            form["message"]["attachments"] = json!(message.attachments);
            form["message"]["opens_turn"] = json!(message.opens_turn);
        }
        Event::Joined(joined) => form["joined"]["after"] = variant(&joined.after),
        Event::Settled(Settlement { control: Control { condition, meta, after }, restart, payload }) => {
            let after = after.as_ref().map(variant);
            form["settled"] = json!({
                "condition": condition, "meta": meta, "after": after, "restart": restart, "payload": payload,
            });
        }
        Event::Signal(_) => {}
    }
    form
}

/// A mapper that ends each run as its script says, through the SDK's own calls.
fn sdk_mapper(script: &Rc<RefCell<Script>>) -> sdk::Program {
    let script = Rc::clone(script);
    let continuation = |after: Option<Continuation>| after.map(|it| sdk::Continuation::new(variant(&it)));
    sdk::Program::mapper(move |cx: &mut sdk::Context, event: sdk::Event| {
        let sdk::Views { turn, open_work, cells, .. } = *cx.views();
        let effects = match script.borrow_mut().run(json!(event), turn, open_work, cells) {
            Outcome::Done(effects) => effects,
            Outcome::Abort(reason) => return Err(sdk::Error::new(reason)),
            Outcome::Fault(reason) => return Err(sdk::Error::fault(reason)),
            Outcome::Control(Control { condition, meta, after }) => {
                let mut control = sdk::Control::new(convert(&condition), meta);
                control.after = continuation(after);
                return cx.raise(control);
            }
        };
        for effect in effects {
            match effect {
                Effect::Spawn(Batch { work, join, after, limit, background }) => {
                    let mut batch = sdk::Batch::all(work.into_iter().map(|it| {
                        let mut work = sdk::Work::new(it.executor, it.input);
                        (work.call_id, work.timeout_ms) = (it.call_id, it.timeout_ms);
                        work
                    }));
                    (batch.join, batch.after) = (convert(&join), continuation(after));
                    (batch.limit, batch.background) = (limit, background);
                    cx.spawn(batch);
                }
                Effect::Cancel(label) => cx.cancel(label),
                Effect::KvSet { key, value } => cx.set(key, value),
                Effect::KvDelete(key) => cx.delete(key),
                Effect::Post { session, topic, body } => cx.post(session, topic, body),
                Effect::Emit { name, payload } => cx.emit(name, payload),
                Effect::Append(cell) => cx.append(convert(&cell)),
                Effect::NeedContext(need) => cx.need_context(convert(&need)),
                Effect::Reply(value) => cx.reply(value),
                Effect::Card(text) => cx.card(text),
                Effect::Accept(index) => cx.accept(index as usize),
                Effect::OnBehalfOf(program) => cx.on_behalf_of(program, []),
            }
        }
        Ok(())
    })
}
