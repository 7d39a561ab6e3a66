//! Usage by model, and its cost.

use super::*;
use crate::proof::fixtures::{first_versions_files, unpack};

const PRICE: &str = "{ input = 3, output = 15, cached = 0.3 }";
/// Of 1,000 tokens in, 300 are neither read from the cache nor written to it.
const USED: &str =
    r#"{"input_tokens": 1000, "output_tokens": 100, "cached_tokens": 500, "cache_write_tokens": 200}"#;

/// The default model `big` has `price`, and `local` has none. Each call uses `USED`.
fn models(price: &str) -> String {
    let script = "provider = 'script'\nfile = 'script.jsonl'";
    format!("[model]\n{script}\nname = 'big'\nprice = {price}\n[models.local]\n{script}\n")
}

fn with_script(project: Project) -> Project {
    let line = |summary| format!(r#"{{"text": "Hi.", "summary": {summary}, "usage": {USED}}}"#);
    project.write("script.jsonl", [line(false), line(true)].join("\n"));
    project
}

fn puppet(price: &str) -> Project {
    with_script(Project::puppet(&models(price)))
}

/// A step that calls the model with this name in the config.
fn ask(model: Option<&str>, then: Value) -> Value {
    spawn("model", json!({ "model": model, "cells": [{ "user": { "text": "hi" } }] }), then)
}

#[test]
fn each_kind_of_token_has_its_rate_or_the_right_default() {
    let long = |above| {
        format!(
            "{{ input = 2, output = 10, cached = 0.1, long = {{ above = {above}, input = 4, output = 15 }} }}"
        )
    };
    for (price, usd) in [
        ("{ input = 3, output = 15, cached = 0.3, cache_write = 6 }", 0.003_75),
        (PRICE, 0.003_3),
        ("{ input = 3, output = 15 }", 0.004_65),
        ("{ input = 0, output = 0 }", 0.0),
        (&long(1000), 0.002_15),
        (&long(999), 0.003_8),
    ] {
        let project = puppet(price);
        let answer = project.tell("s", json!([ask(None, json!(["reply-event"]))])).exits(0).line();
        let seal = &seal(&answer)["ok"];
        assert_eq!((&seal["model"], &seal["cost_usd"]), (&json!("big"), &json!(usd)), "{price}");
        assert_eq!(seal["usage"], serde_json::from_str::<Value>(USED).unwrap());
    }
}

#[test]
fn a_price_that_cannot_be_right_is_refused_at_load() {
    for (price, why) in [
        ("{ input = -1, output = 15 }", "for a million tokens"),
        ("{ input = 3e-6, output = 15 }", "for a million tokens"),
        ("{ input = 3, output = 15, cached = 1e300 }", "for a million tokens"),
        ("{ input = 3, output = nan }", "finite"),
        ("{ input = 3 }", "needs `output`"),
        ("{ input = 3, output = 15, long = { input = 6, output = 30 } }", "needs `above`"),
    ] {
        let ran = puppet(price).tell("s", json!([])).exits(2);
        assert_says(&(ran.stdout + &ran.stderr), &["model.price", why]);
    }
}

#[test]
fn totals_take_in_children_and_outlast_a_new_price_a_fork_and_an_export() {
    let project = puppet(PRICE);
    let below = child(json!([ask(None, json!([])), ask(Some("local"), json!([]))]), json!([]));
    project.tell("s", json!([ask(None, json!([])), child(json!([below]), json!([]))])).exits(0);
    project.reconfigure(PRICE, "{ input = 30, output = 150, cached = 3 }");
    let told = project.tell("s", json!([ask(None, json!(["reply-env"]))])).exits(0).line();

    let cost = json!({ "usd": 0.0396, "unpriced_tokens": 1100 });
    assert_eq!(told["reply"]["extra"]["cost"], cost);
    project.run(&["fork", "s", "copy"]).exits(0);
    let moved = puppet(PRICE);
    moved.import(project.run(&["export"]).exits(0).stdout).exits(0);
    let big = json!({
        "input_tokens": 3000, "output_tokens": 300, "cached_tokens": 1500, "cache_write_tokens": 600,
        "cost": { "usd": 0.0396, "unpriced_tokens": 0 },
    });
    let local: Value = serde_json::from_str(USED).unwrap();
    for status in [project.status("s"), project.status("copy"), moved.status("s")] {
        assert_eq!(status["usage"], json!({ "input_tokens": 4000, "output_tokens": 400 }));
        assert_eq!(
            (&status["usage_by_model"], &status["cost"]),
            (&json!({ "big": big, "local": local }), &cost)
        );
    }
    assert_says(
        &project.run_plain(&["status", "s"]).exits(0).stdout,
        &[
            "model big: 3000 in (1500 cached, 600 written to the cache), 300 out; $0.0396\n",
            "100 out; no price\n",
            "cost $0.0396, not counting 1100 tokens with no price\n",
        ],
    );
    project.run(&["verify"]).exits(0);
    assert_eq!(project.run(&["replay"]).exits(0).line()["changed"], 0);
}

#[test]
fn a_fold_is_counted_and_chat_shows_the_cost() {
    let agent = "[[mapper]]\nname = 'agent'\ncomponent = 'builtin:agent'\nallow = ['model']\n";
    let project = with_script(Project::new(&format!("{agent}{SUMMARIZE}{}", models(PRICE))));
    project.send_six_turns();
    assert_eq!(project.status("s")["cost"]["usd"], 0.0198);
    assert_eq!(project.run(&["compact", "s"]).exits(0).line()["kind"], "compaction-committed");
    let ran = project.start_with_input(&["chat", "s"], "/usage\n").wait().exits(0);
    assert_says(&ran.stderr, &["model big: 7000 in", "cost $0.0231\n"]);
}

#[test]
fn metrics_count_each_call_once_by_model() {
    let project = with_script(Project::puppet(&models(PRICE).replace("'big'", r#"'b"ig'"#)));
    let _host = project.serve(&[]);
    project
        .tell("s", json!([ask(Some("local"), json!([])), child(json!([ask(None, json!([]))]), json!([]))]));
    let metrics = Client::local(&project).text("/metrics");
    for sample in [
        r#"flatrun_model_tokens_total{direction="input"} 2000"#,
        r#"flatrun_model_usage_tokens_total{model="b\"ig",kind="uncached"} 300"#,
        r#"flatrun_model_usage_tokens_total{model="local",kind="cache-write"} 200"#,
        r#"flatrun_model_cost_usd_total{model="b\"ig"} 0.0033"#,
        r#"flatrun_model_unpriced_tokens_total{model="local"} 1100"#,
    ] {
        assert!(metrics.lines().any(|line| line == sample), "no {sample} in {metrics}");
    }
    assert!(!metrics.contains(r#"cost_usd_total{model="local"}"#), "{metrics}");
}

#[test]
fn what_the_first_version_counted_is_kept_and_is_not_free() {
    let project = first_versions_files("");
    unpack("0.1/store.tar.gz", &project);
    project.reconfigure("[model]", &format!("[model]\nprice = {PRICE}"));
    let old = project.status("ada");
    let tokens = |usage: &Value| ["input_tokens", "output_tokens"].map(|name| usage[name].as_u64().unwrap());
    let [input, output] = tokens(&old["usage"]);
    assert!(input > 0 && old.get("cost").is_none(), "{old}");

    project.run(&["approve", "ada"]).exits(0);
    let new = project.status("ada");
    assert_eq!(new["usage_by_model"]["unknown"], old["usage_by_model"]["unknown"]);
    assert_eq!(tokens(&new["usage_by_model"]["unknown"]), [input, output]);
    assert_eq!(new["cost"]["unpriced_tokens"], input + output);
    assert_eq!(new["cost"]["usd"], new["usage_by_model"]["script"]["cost"]["usd"].as_f64().unwrap());
    project.run(&["verify"]).exits(0);
}

#[test]
fn send_tells_its_own_notices_on_stderr() {
    let project = Project::puppet("");
    for text in ["first", "second"] {
        let steps = json!([{ "append": { "user": { "text": "hi" } } }, { "append": { "notice": text } }, { "reply": "ok" }]);
        let ran = project.run_plain(&["send", "s", "--data", &doing(steps)]).exits(0);
        assert_eq!((ran.stdout, ran.stderr), ("ok\n".to_owned(), format!("notice: {text}\n")));
    }
}
