//! `GET /metrics`.

use std::collections::BTreeMap;
use std::io::read_to_string;

use super::*;
use crate::provider::{Answer, Provider};

/// Each series, by its name without `flatrun_` and with its labels.
pub fn scrape(client: &Client, headers: &[&str]) -> BTreeMap<String, f64> {
    let (status, body) = client.open("GET /metrics", headers, "");
    let text = read_to_string(body).unwrap();
    assert!(status == 200 && !text.contains(PRIVATE), "{text}");
    let samples =
        text.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap());
    samples.map(|(series, value)| (series["flatrun_".len()..].to_owned(), value.parse().unwrap())).collect()
}

#[track_caller]
pub fn assert_reads(metrics: &BTreeMap<String, f64>, wanted: &[(&str, u64)]) {
    for (series, value) in wanted {
        assert_eq!(metrics.get(*series), Some(&(*value as f64)), "{series} in {metrics:#?}");
    }
}

#[test]
fn metrics_agree_with_the_journals_and_name_no_session() {
    let (project, _host) = Project::puppet("").served();
    let client = Client::local(&project);
    let sessions = ["done", "aborted", "blocked"].map(|name| format!("{PRIVATE}-{name}"));
    let steps = [spawn_timer(30, json!([])), spawn(PRIVATE, json!(0), json!([]))];
    project.tell(&sessions[0], json!(steps)).exits(0);
    project.tell(&sessions[1], json!([{ "abort": PRIVATE }])).exits(1);
    project.tell(&sessions[2], json!([spawn_shell("true", json!([]))])).exits(3);

    let metrics =
        until("all to be asleep", || Some(scrape(&client, &[])).filter(|it| it["sessions_in_memory"] == 0.0));
    let runs: Vec<Value> = sessions.iter().flat_map(|session| project.records(session, "run")).collect();
    assert_reads(
        &metrics,
        &[
            ("messages_total", 3),
            (r#"turns_total{status="done"}"#, 1),
            (r#"turns_total{status="aborted"}"#, 1),
            (r#"turns_total{status="stopped"}"#, 0),
            ("turn_duration_seconds_count", 2),
            (r#"runs_total{program="p",outcome="done"}"#, runs.len() as u64 - 1),
            (r#"runs_total{program="p",outcome="abort"}"#, 1),
            (r#"fuel_total{program="p"}"#, runs.iter().map(|run| run["fuel"].as_u64().unwrap()).sum()),
            (r#"work_total{executor="timer",status="ok"}"#, 1),
            (r#"work_total{executor="unknown",status="failed"}"#, 1),
            (r#"questions_total{condition="approval"}"#, 1),
            (r#"sessions{state="idle"}"#, 2),
            (r#"sessions{state="blocked"}"#, 1),
            ("config_problems", 0),
        ],
    );
    assert!(metrics[r#"work_duration_seconds_sum{executor="timer"}"#] >= 0.03);
    assert!(metrics["commit_duration_seconds_count"] >= 3.0);

    // The turn has slept, and still counts from its start.
    project.run(&["deny", &sessions[2]]).exits(0);
    let at = |kind| project.records(&sessions[2], kind)[0]["at"].as_f64().unwrap() / 1000.0;
    let took = scrape(&client, &[])["turn_duration_seconds_sum"] - metrics["turn_duration_seconds_sum"];
    assert!((took - (at("turn-ended") - at("turn-started"))).abs() < 0.000_5, "{took}");

    project.configure("not a config");
    wait_until("the broken config to show", || scrape(&client, &[])["config_problems"] == 1.0);
}

#[test]
fn tokens_and_folds_are_counted_and_tcp_needs_the_token() {
    let provider = Provider::start(|_| Answer::text("word ".repeat(100)).usage(70, 7, 0));
    let project = Project::new(&format!(
        "[[mapper]]\nname = 'agent'\ncomponent = 'builtin:agent'\nallow = ['model']\n\
         [model]\nprovider = 'openai'\nname = 'mock'\nbase_url = '{}'",
        provider.base_url()
    ));
    let (_host, ready) = project.serve(&["--listen", "127.0.0.1:0"]);
    let client = Client::tcp(&ready);
    assert_eq!(client.get("/metrics").0, 401);
    project.send_lines("s", "\"hello\"\n".repeat(4)).exits(0);
    project.run(&["compact", "s"]).exits(0);

    let token = format!("Authorization: Bearer {}", ready["token"].as_str().unwrap());
    assert_reads(
        &scrape(&client, &[&token]),
        &[
            (r#"model_tokens_total{direction="input"}"#, 280),
            (r#"model_tokens_total{direction="output"}"#, 28),
            (r#"folds_total{status="committed"}"#, 1),
            (r#"runs_total{program="agent",outcome="done"}"#, 8),
        ],
    );
}
