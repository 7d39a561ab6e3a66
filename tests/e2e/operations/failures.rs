//! How an operator learns that sessions fail.

use rustix::process::Signal;

use super::logs::{JSON, lines};
use super::metrics::{assert_reads, scrape};
use super::*;

#[test]
fn failures_are_counted_and_the_log_has_the_first_at_once_and_the_rest_in_one_line() {
    let project = Project::puppet("topics = ['chat']");
    let (host, client) = (serve(&project, &[JSON]), Client::local(&project));
    let held = r#"failures_total{kind="need-fix",program="p"}"#;
    assert_reads(&scrape(&client, &[]), &[(held, 0)]);
    let logged = |stderr: &str, kind: &str| -> Vec<Value> {
        lines(stderr).into_iter().filter(|line| line["kind"] == kind).collect()
    };
    let count = |lines: &[Value]| lines.iter().map(|line| line["count"].as_u64().unwrap()).sum::<u64>();
    let send = |session: &str, mut message: Value| {
        message["wait"] = true.into();
        client.send(session, &message);
    };

    let faulty = json!({ "body": { "do": [spawn("echo", json!(0), json!([{ "panic": PRIVATE }]))] } });
    send("s0", faulty.clone());
    let [first] = logged(&host.stderr(), "need-fix").try_into().unwrap();
    let fields = json!(["level", "program", "session", "count"].map(|field| &first[field]));
    assert_eq!(fields, json!(["WARN", "p", "s0", 1]));
    assert_says(&first["message"], &["flatrun sessions --failed"]);
    (1..12).for_each(|n| send(&format!("s{n}"), faulty.clone()));
    let all = until("the rest", || Some(logged(&host.stderr(), "need-fix")).filter(|all| count(all) == 12));
    assert!(all.len() <= 3, "{all:?}");

    send("aborts", json!({ "body": { "do": [{ "abort": PRIVATE }] } }));
    send("faults", json!({ "body": { "do": [{ "panic": PRIVATE }] } }));
    send("unheard", json!({ "topic": PRIVATE, "body": PRIVATE }));
    assert_reads(
        &scrape(&client, &[]),
        &[
            (held, 12),
            (r#"failures_total{kind="aborted",program="p"}"#, 2),
            (r#"failures_total{kind="rejected",program=""}"#, 1),
            (r#"runs_total{program="p",outcome="fault"}"#, 13),
            (r#"runs_total{program="p",outcome="abort"}"#, 1),
        ],
    );
    let failed_now = |kind| format!(r#"sessions_failed{{kind="{kind}"}}"#);
    let counted =
        until("a new count", || Some(scrape(&client, &[])).filter(|it| it[&failed_now("rejected")] == 1.0));
    assert_reads(&counted, &[(&failed_now("need-fix"), 12), (&failed_now("aborted"), 2)]);
    // What was only counted is reported as the host ends.
    host.signal(Signal::TERM);
    let stderr = host.wait().stderr;
    assert_eq!(["aborted", "rejected"].map(|kind| count(&logged(&stderr, kind))), [2, 1]);
    assert!(!stderr.contains(PRIVATE), "{stderr}");
}
