//! What a fold does to the context.

use flatrun_kernel::limits::FOLD_RUNS;

use crate::driver::*;

/// A host whose one mapper has had so many turns, each of one round and about 60 tokens.
pub fn talked(mapper: &str, turns: usize) -> Host {
    let mut host = Host::new(&[mapper]);
    for turn in 0..turns {
        match mapper {
            "agent" => host.say(&prompt(turn)).utter(&format!("a{turn}"), &[]),
            _ => host.tell(append(exchange(turn))),
        };
    }
    host
}

pub fn too_long() -> Attempt {
    Attempt::failed("context-overflow", "prompt is too long")
}

fn prompt(turn: usize) -> String {
    format!("{turn:.<200}")
}

fn exchange(turn: usize) -> [Cell; 2] {
    [user(&prompt(turn)), said(&format!("a{turn}"), &[])]
}

fn card() -> Cell {
    Cell::Card("card".into())
}

fn rounds(host: &mut Host, rounds: usize) {
    for round in 0..rounds {
        host.utter("", &[&format!("c{round}")]).end_last(Attempt::Ok("x".repeat(400).as_str().into()));
    }
}

#[test]
fn f6_the_gates_come_before_the_strategy() {
    let mut host = Host::new(&["a"]);
    host.tell(append([Cell::Notice("for people".into())])).control(compact("1"));
    host.tell(append(exchange(0))).tell(append(exchange(1))).control(compact("2"));
    assert!(host.session().state().cutoff().is_none() && !host.ran().contains(&"compact:fold".into()));
    host.tell(append(exchange(2))).control(compact("3"));
    host.control(compact("4"));
    is!(host.folds(), ["empty", "keep-all", "committed", "already-compacted"]);
}

#[test]
fn f6_the_floors_of_a_small_context_hold_even_on_overflow() {
    let mut host = talked("agent", 1);
    host.say("go").end_last(too_long()).aborted("context-overflow");
    is!(host.folds(), ["keep-all"]);
}

#[test]
fn f7_there_are_three_zones_and_an_earlier_card_folds_too() {
    let mut host = talked("a", 6);
    host.control(compact("1"));
    assert_eq!(
        (&host.fold().cells, &host.fold().full),
        (&[exchange(0), exchange(1)].concat(), &host.cells())
    );
    let cutoff = host.session().state().cutoff().unwrap().clone();
    is!((cutoff.squeeze, cutoff.keep), [4, 8]);
    host.tell(append(exchange(6))).control(compact("2"));
    assert_eq!(host.fold().cells, [&[card()][..], &exchange(2)].concat());
}

#[test]
fn f7_the_squeeze_zone_leaves_a_round_to_fold() {
    let mut host = talked("a", 4);
    host.control(compact("c"));
    assert_eq!(host.fold().cells, exchange(0));
}

#[test]
fn f7_floors_and_focus_come_from_the_last_need_context() {
    let mut host = talked("a", 8);
    host.tell([Effect::NeedContext(ContextNeed { keep_turns: Some(5), focus: Some("tests".into()) })]);
    is!((host.fold().cells.len(), &host.fold().focus), [2, "tests"]);
    host.control(Command::Compact { id: "c".into(), focus: Some("docs".into()), stored: None });
    is!(
        (host.all("compaction-queued", "keep_turns"), host.all("compaction-queued", "focus")),
        [[5, 5], ["tests", "docs"]]
    );
}

#[test]
fn f8_a_long_turn_folds_again_and_again_and_keeps_its_prompt() {
    let mut host = talked("agent", 1);
    rounds(host.window(1000).say("task Y"), 40);
    is!(host.utter("done", &[]).terminals(), ["done", "done"]);
    assert!(host.folds().len() > 3 && host.folds().iter().all(|fold| *fold == "committed"));
    assert!(host.contexts.iter().all(|context| tokens(context) <= 900));
    assert_eq!(host.context()[..2], [card(), user("task Y")]);
}

#[test]
fn f8_a_long_turn_folds_when_the_provider_refuses_it_whatever_the_window_is_said_to_be() {
    for windows in [vec![], vec![(String::new(), 100_000)]] {
        let mut host = Host::new(&["agent"]);
        rounds(host.configure(|setup| setup.windows.extend(windows)).say("task"), 8);
        is!(
            (host.end_last(too_long()).utter("done", &[]).terminals(), host.folds()),
            [["done"], ["committed"]]
        );
    }
}

#[test]
fn f8_the_window_is_that_of_the_model_being_called() {
    let mut host = Host::new(&["a"]);
    host.configure(|setup| setup.windows = [(String::new(), 100_000), ("small".into(), 500)].into());
    let mut effects = append((0..9).map(|round| said(&prompt(round), &[])));
    effects.push(spawn([work("model", json!({ "model": "small" }))]));
    is!((host.tell(effects).folds(), host.contexts[0].len()), [["committed"], 5]);
}

#[test]
fn a_fold_survives_a_provider_that_reports_an_absurd_count_of_tokens() {
    let mut host = Host::new(&["a"]);
    host.window(100_000).tell(append((0..9).map(|round| said(&prompt(round), &[]))));
    let answer =
        json!({ "text": "hi", "calls": [], "usage": { "input_tokens": u64::MAX, "output_tokens": 0 } });
    host.tell([spawn([model()])]).end_last(Attempt::Ok(answer.into()));
    is!(host.tell([spawn([model()])]).started().last(), "model");
    is!((host.contexts.len(), host.folds().is_empty()), [2, false]);
}

#[test]
fn f9_a_strategy_may_call_a_model_and_is_run_again_on_the_join() {
    let mut host = talked("a", 6);
    host.strategy("summarize").window(1000).control(compact("c"));
    is!((host.dispatches()[0].1.cells, host.state()), [null, "running"]);
    assert_eq!(host.utter("in short", &[]).context()[0], Cell::Card("in short".into()));
    is!((host.status().usage.input_tokens, host.fold().target_tokens < host.fold().tokens), [10, true]);
}

#[test]
fn f10_a_failure_leaves_a_notice_and_the_context_as_it_was() {
    let card = |text: &str| Effect::Card(text.into());
    let own_cells = || work("model", json!({ "cells": [] }));
    for (outcome, reason) in [
        (None, "out-of-fuel"),
        (Some(abort("no")), "aborted"),
        (Some(done([])), "empty-card"),
        (Some(done([card(" \n")])), "empty-card"),
        (Some(done([card(&"x".repeat(4 * (118 - 4)))])), "did-not-shrink"),
        (Some(raise(Condition::NeedElicit, json!({}))), "bad-outcome"),
        (Some(done([set("k", 1), card("c")])), "bad-outcome"),
        (Some(done([spawn([shell()])])), "bad-outcome"),
        (Some(done([spawn([model()])])), "bad-outcome"),
        (Some(done([background([own_cells()])])), "bad-outcome"),
        (Some(done([spawn([])])), "too-many-runs"),
    ] {
        let mut host = talked("a", 6);
        let context = host.context();
        host.code("compact", move |_| outcome.clone()).control(compact("c"));
        is!((host.folds(), host.state(), host.kv(), host.fold().tokens), [[reason], "idle", {}, 118]);
        assert_eq!(host.runs.len() - 6, if reason == "too-many-runs" { FOLD_RUNS as usize } else { 1 });
        assert!(host.context() == context && matches!(host.cells().last(), Some(Cell::Notice(_))));
    }
}

#[test]
fn f10_a_context_past_the_trigger_gets_one_attempt_and_then_goes_on_or_aborts() {
    let system = |tokens: usize| spawn([work("model", json!({ "system": "four".repeat(tokens) }))]);
    let mut host = talked("a", 6);
    host.window(1000).tell([system(700)]).utter("hi", &[]);
    is!((host.folds(), host.started()), [["committed"], ["model"]]);
    host.tell([system(1000)]).aborted("context-overflow");
    is!((host.folds().len(), host.started()), [2, ["model"]]);
}

#[test]
fn f10_a_providers_refusal_gets_folds_until_none_can_help() {
    let mut host = talked("agent", 6);
    host.say("go").end_last(too_long());
    while host.terminals().len() == 6 {
        host.end_last(too_long());
    }
    host.aborted("context-overflow");
    assert!(host.folds().len() > 1 && host.folds()[0] == "committed" && host.started().len() < 12);
    let mut host = talked("a", 6);
    host.tell([spawn([work("model", json!({ "cells": [] }))])]).end_last(too_long());
    is!((host.folds(), host.seals(), host.joins().len()), [[], ["context-overflow"], 1]);
}

#[test]
fn f11_the_model_sees_the_card_the_squeeze_zone_and_the_rest_verbatim() {
    let calls = vec![call("x", "shell"), call("y", "read")];
    let squeezed = Cell::Assistant(Utterance { text: "look".into(), calls, opaque: Some("signed".into()) });
    let kept = [user("now"), said("", &["z"]), result("z", "whole", false)];
    let mut host = talked("a", 1);
    host.configure(|setup| setup.compact.keep_rounds = 1)
        .executor("read", |rules| rules.regeneratable = true);
    host.tell(append([user("then"), squeezed, result("x", "one\ntwo", false), result("y", "file", false)]));
    let stored = host.tell(append(kept.clone())).cells();
    host.control(compact("c"));
    host.executor("read", |rules| rules.regeneratable = false).tell(append([user("later")])).crash();
    let start = [card(), user("then"), said("look\n[call x: shell {} gave one two]", &[])];
    assert_eq!(host.context(), [&start[..], &kept, &[user("later")]].concat());
    assert!(host.cells().starts_with(&stored) && host.status().context_tokens == tokens(&host.context()));
}

#[test]
fn f12_repointing_the_strategy_changes_the_next_fold() {
    let mut host = talked("a", 6);
    host.control(compact("1"));
    host.code("mine", |_| done([Effect::Card("mine".into())])).strategy("mine");
    host.tell(append(exchange(6))).control(compact("2"));
    is!(host.all("compaction-committed", "cutoff/card"), ["card", "mine"]);
}
