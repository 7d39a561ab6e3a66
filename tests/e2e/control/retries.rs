//! Retry policies, and which requests are sent again after a crash.

use super::*;

/// The milliseconds from the start of each attempt to that of the next, on the host's clock.
fn gaps(project: &Project) -> Vec<u64> {
    let starts =
        Vec::from_iter(project.records("s", "work-started").iter().map(|it| it["at"].as_u64().unwrap()));
    starts.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

fn with_policy(mut item: Value, policy: Value) -> Value {
    item["extra"] = json!({ "retry": policy });
    item
}

#[test]
fn plain_retries_send_again_after_a_503_once_its_retry_after_has_passed() {
    let site = Site::start(vec![response(503, "retry-after: 1\r\n", b"busy"), response(200, "", b"done")]);
    let project = Project::puppet(&site.grant());
    let mut item = site.item("POST");
    item["retries"] = json!(3);
    assert_eq!(sealed(&project, "s", item)["ok"]["body"], "done");
    assert!(matches!(gaps(&project)[..], [gap] if gap >= 1000), "{:?}", gaps(&project));
}

#[test]
fn a_policy_tries_its_own_exits_again_and_no_others() {
    let project = Project::puppet(TRUSTING);
    let command = "echo >> tries; [ $(wc -l < tries) -lt 3 ] && exit 75; exit 1";
    let item = json!({ "executor": "shell", "input": { "command": command } });
    let item = with_policy(item, json!({ "initial_ms": 1, "exits": [75] }));
    assert_eq!(sealed(&project, "s", item)["ok"]["exit"], 1);
    assert_eq!(project.records("s", "work-started").len(), 3);
}

#[test]
fn w3_after_a_crash_a_get_is_sent_again_and_a_post_is_abandoned() {
    let site =
        Site::start(vec![Vec::new(), Vec::new(), response(200, "", b"again"), response(200, "", b"twice")]);
    let project = Project::puppet(&site.grant());
    let doomed = project.serve(&[]);
    submit(&project, "reads", json!([work(site.item("get"))]), &[]);
    submit(&project, "pays", json!([work(site.item("POST"))]), &[]);
    site.await_requests(2);
    drop(doomed);

    let _next = project.serve(&[]);
    assert_eq!(seal(&project.await_record("reads", "turn-ended", 1))["ok"]["body"], "again");
    assert_eq!(seal(&project.await_record("pays", "turn-ended", 1)), "abandoned");
    assert_eq!(site.requests().iter().filter(|request| request.head.starts_with("POST")).count(), 1);
}
