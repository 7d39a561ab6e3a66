//! Compares what a step did with what it expects.

use std::sync::Arc;

use flatrun_kernel::attempt::Attempt;
use flatrun_kernel::cell::Cell;
use flatrun_kernel::error::Result;
use flatrun_kernel::json::Json;
use flatrun_kernel::record::Record;
use flatrun_kernel::report::{AnswerStatus, SessionState, answer_in};
use flatrun_kernel::session::{Dispatch, Session};
use flatrun_store::Store;
use serde_json::{Value, json};

use super::case::CaseStep;
use super::matching::{self, Difference};
use super::normal::normalized;
use super::pattern::Pattern;
use super::trouble::{Kind, Trouble};
use super::world::{Seen, World};

/// Returns `None` if the step passes, and otherwise its differences and troubles.
pub(super) fn compare(
    step: &CaseStep,
    seen: &Seen,
    world: &mut World,
) -> Option<(Vec<Difference>, Vec<String>)> {
    let (store, started) = (&world.host.store, listed(world.started.iter().map(|(_, work)| work)));
    let (mut got, troubles) = match &seen.called {
        Some(attempt) => of_call(attempt),
        None => match world.look_at(&step.session, |session| of_session(step, seen, started, session, store))
        {
            Ok(Ok(got)) => got,
            Ok(Err(error)) => return Some((Vec::new(), vec![error.to_string()])),
            Err(why) => return Some((Vec::new(), vec![why])),
        },
    };
    let mut differences = Vec::new();
    for (what, pattern) in &step.expected {
        let mut got = got.as_object_mut().and_then(|got| got.remove(what));
        if let (Pattern::Exact(expected), Some(got)) = (pattern, &mut got) {
            match (what.as_str(), expected.as_str(), got.as_str()) {
                ("work" | "answered", ..) => shorten_work(got, expected),
                ("reason" | "abort" | "fault" | "log", Some(part), Some(whole)) if whole.contains(part) => {
                    continue;
                }
                ("abort" | "fault", None, Some(_)) if *expected == true => continue,
                _ => {}
            }
        }
        differences.extend(matching::differences(what, pattern, got.as_ref()));
    }
    let passes = differences.is_empty() && troubles.iter().all(|trouble| trouble.is_expected_by(step));
    (!passes).then(|| (differences, troubles.into_iter().map(|trouble| trouble.explain(step)).collect()))
}

fn of_call(attempt: &Attempt) -> (Value, Vec<Trouble>) {
    let trouble = |text| vec![Trouble::other(text)];
    match attempt {
        Attempt::Ok(value) | Attempt::Attached(value, _) => {
            (json!({ "result": normalized(value) }), Vec::new())
        }
        Attempt::Failed(failure) | Attempt::Transient { failure, .. } => (
            json!({ "failure": failure.kind, "reason": failure.message }),
            trouble(format!("the call failed ({}): {}", failure.kind, failure.message)),
        ),
        Attempt::NeedCredential { secret } => {
            (json!({}), trouble(format!("the secret `{secret}` is missing")))
        }
        Attempt::NeedApproval { .. } => (json!({}), trouble("it asks for approval".to_owned())),
        Attempt::NeedAttach { why, .. } => (json!({}), trouble(why.clone())),
    }
}

fn listed<'a>(attempts: impl Iterator<Item = &'a Dispatch>) -> Value {
    attempts.map(|work| json!({ "executor": work.executor, "input": normalized(&work.input) })).collect()
}

fn of_session(
    step: &CaseStep,
    seen: &Seen,
    work: Value,
    session: &Session,
    store: &Arc<dyn Store>,
) -> Result<(Value, Vec<Trouble>)> {
    let records = || seen.records.iter().filter(|(id, _)| *id == step.session).map(|(_, record)| record);
    let state = session.state();

    let ended = records().rev().find_map(|record| answer_in(&step.session, record));
    let held = session.standstill().filter(|_| state.session_state() != SessionState::Idle);
    let status = match (&ended, state.session_state()) {
        (Some(answer), now) if now == SessionState::Idle || answer.status == AnswerStatus::Rejected => {
            json!(answer.status)
        }
        (_, now) => json!(now),
    };
    let mut troubles = troubles(step, seen);
    let paused = held.as_ref().filter(|held| held.status == AnswerStatus::Paused);
    troubles.extend(paused.map(|held| {
        Trouble::other(format!("the session is paused: {}", held.reason.as_deref().unwrap_or_default()))
    }));
    let reasons = held.iter().chain(&ended).filter_map(|answer| answer.reason.clone());
    let reason = reasons.filter(|reason| !troubles.iter().any(|trouble| trouble.text.contains(reason)));
    let reason = reason.chain(troubles.iter().map(|it| it.text.clone())).collect::<Vec<_>>().join("\n");

    let reply = ended.and_then(|answer| answer.reply).or(held.and_then(|answer| answer.reply));
    let kv = store.scan(&step.session, &step.program, "", None, usize::MAX)?;
    let kv: Value = kv.into_iter().map(|(key, value)| (key, normalized(&value))).collect();
    let posts = records().filter_map(|record| match record {
        Record::MessagePosted { target, topic, body, .. } => {
            Some(json!({ "session": target, "topic": topic, "body": normalized(body) }))
        }
        _ => None,
    });
    let cells = state.context(store.live_cells(&step.session, state.cutoff(), state.cells())?);
    let card = cells.iter().find_map(|cell| if let Cell::Card(card) = cell { Some(card) } else { None });
    let mut got = json!({
        "status": status,
        "reason": reason,
        "abort": texts_or_false(&troubles, |it| it.kind == Kind::Abort),
        "fault": texts_or_false(&troubles, Trouble::is_fault),
        "kv": kv,
        "work": work,
        "answered": listed(seen.answered.iter()),
        "posts": posts.collect::<Value>(),
        "cells": normalized(&Json::of(&cells)),
        "log": seen.log,
    });
    if let Some(reply) = &reply {
        got["reply"] = normalized(reply);
    }
    if let Some(card) = card {
        got["card"] = json!(card);
    }
    Ok((got, troubles))
}

/// The troubles of the step's session, and the faults of any other session.
fn troubles(step: &CaseStep, seen: &Seen) -> Vec<Trouble> {
    let of_record = |(session, record): &(String, Record)| match Trouble::of(record)? {
        own if *session == step.session => Some(own),
        other if other.is_fault() => {
            Some(Trouble { text: format!("in the session `{session}`, {}", other.text), ..other })
        }
        _ => None,
    };
    seen.records.iter().filter_map(of_record).collect()
}

/// The texts of the troubles of one sort, or `false` for none.
fn texts_or_false(troubles: &[Trouble], is_wanted: impl Fn(&Trouble) -> bool) -> Value {
    let texts: Vec<&str> = troubles.iter().filter(|it| is_wanted(it)).map(|it| it.text.as_str()).collect();
    if texts.is_empty() { false.into() } else { texts.join("\n").into() }
}

/// Reduces each work item to its executor's name, except where the case expects a whole table.
fn shorten_work(work: &mut Value, expected: &Value) {
    for (index, item) in work.as_array_mut().into_iter().flatten().enumerate() {
        if !expected[index].is_object() {
            *item = item["executor"].take();
        }
    }
}
