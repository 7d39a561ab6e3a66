//! What a run was told, in the host's serde form.

use serde_json::{Value, json};

use crate::bindings::flatrun::program::{snapshot, types as wit};
use crate::shapes::Condition;

const PAGE: u32 = 100;

fn parse(json: &str) -> Value {
    serde_json::from_str(json).expect("the host sends JSON")
}

/// Leaves out those of `optional` that hold their default, as the host does.
fn sparse(mut object: Value, optional: &[&str]) -> Value {
    if let Some(fields) = object.as_object_mut() {
        let defaults = [json!(null), json!(false), json!([])];
        fields.retain(|name, value| !optional.contains(&name.as_str()) || !defaults.contains(value));
    }
    object
}

/// Every view is there, even at its default.
pub fn env(env: &wit::Env) -> Value {
    let views = &env.views;
    json!({
        "session": env.session,
        "now_ms": env.now_ms,
        "seed": env.seed,
        "settings": parse(&env.settings),
        "extra": parse(&env.extra),
        "views": {
            "turn": views.turn,
            "last_terminal": views.last_terminal,
            "open_work": views.open_work,
            "cells": views.cells,
            "context_tokens": views.context_tokens,
            "context_window": views.context_window,
            "input_tokens": views.input_tokens,
            "output_tokens": views.output_tokens,
        },
    })
}

pub fn of_call(call: &wit::Call) -> Value {
    match call {
        wit::Call::Mapper(it) | wit::Call::Reducer(wit::Reduction { event: it, .. }) => event(it),
        wit::Call::Compact(_) => Value::Null,
    }
}

fn event(event: &wit::Event) -> Value {
    match event {
        wit::Event::Message(it) => {
            let delivery = match it.delivery {
                wit::Delivery::Steer => "steer",
                wit::Delivery::InterruptImmediate => "interrupt_immediate",
                wit::Delivery::Queue => "queue",
            };
            let message = json!({
                "id": it.id,
                "sender": it.sender,
                "topic": it.topic,
                "body": parse(&it.body),
                "attachments": attachments(&it.attachments),
                "delivery": delivery,
                "opens_turn": it.opens_turn,
            });
            json!({"message": sparse(message, &["attachments", "opens_turn"])})
        }
        wit::Event::Joined(it) => {
            let seals: Value =
                it.seals.iter().map(|it| json!({"index": it.index, "seal": seal(&it.seal)})).collect();
            json!({"joined": {"after": continuation(&it.after), "seals": seals, "remaining": it.remaining}})
        }
        wit::Event::Settled(wit::Settlement { control, restart, payload }) => {
            let control = json!({
                "condition": Condition::serialize(&control.condition, serde_json::value::Serializer).ok(),
                "meta": parse(&control.meta),
                "after": control.after.as_ref().map(continuation),
            });
            json!({"settled": {"control": sparse(control, &["after"]), "restart": restart, "payload": parse(payload)}})
        }
        wit::Event::Signal(it) => {
            json!({"signal": {"source": it.source, "name": it.name, "payload": parse(&it.payload)}})
        }
    }
}

fn seal(seal: &wit::Seal) -> Value {
    match seal {
        wit::Seal::Ok(value) => json!({"ok": parse(value)}),
        wit::Seal::Failed(it) => json!({"failed": {"kind": it.kind, "message": it.message}}),
        wit::Seal::Cancelled(why) => json!({"cancelled": why}),
        wit::Seal::Abandoned => json!("abandoned"),
    }
}

fn continuation(it: &wit::Continuation) -> Value {
    json!({"label": it.label, "captured": parse(&it.captured)})
}

pub fn entries(prefix: &str) -> Value {
    let mut entries: Vec<wit::Entry> = Vec::new();
    loop {
        let page = snapshot::scan(prefix, entries.last().map(|entry| &*entry.key), PAGE);
        if page.is_empty() {
            return entries.iter().map(|it| json!({"key": it.key, "value": parse(&it.value)})).collect();
        }
        entries.extend(page);
    }
}

pub fn cells() -> Value {
    let mut cells = Vec::new();
    loop {
        let page = snapshot::cells(cells.len() as u64, PAGE);
        if page.is_empty() {
            return cells.into();
        }
        cells.extend(page.iter().map(cell));
    }
}

fn cell(cell: &wit::Cell) -> Value {
    match cell {
        wit::Cell::User(it) => json!({"user": content(it)}),
        wit::Cell::Assistant(it) => {
            let call =
                |it: &wit::ToolCall| json!({"id": it.id, "name": it.name, "arguments": parse(&it.arguments)});
            let calls: Value = it.calls.iter().map(call).collect();
            let said = json!({"text": it.text, "calls": calls, "opaque": it.opaque.as_deref().map(parse)});
            json!({"assistant": sparse(said, &["calls", "opaque"])})
        }
        wit::Cell::ToolResult(it) => {
            json!({"tool-result": {"call_id": it.call_id, "content": content(&it.content), "failed": it.failed}})
        }
        wit::Cell::Card(text) => json!({"card": text}),
        wit::Cell::Notice(text) => json!({"notice": text}),
    }
}

fn content(it: &wit::Content) -> Value {
    sparse(json!({"text": it.text, "attachments": attachments(&it.attachments)}), &["attachments"])
}

fn attachments(all: &[wit::Attachment]) -> Value {
    all.iter().map(|it| json!({"media_type": it.media_type, "digest": it.digest})).collect()
}
