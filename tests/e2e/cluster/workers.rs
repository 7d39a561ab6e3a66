//! Workers, tokens and streams, when each call may go to another host.

use super::*;

fn hosts<const N: usize>(cluster: &Cluster, names: [&str; N]) -> [Host; N] {
    names.map(|name| Host::start(Project::new(&(cluster.config(name, &cluster.store()) + MORE))))
}

const MORE: &str = "[worker.w]\nlease_ms = 600000\n";

fn pay() -> Value {
    json!([spawn("w_pay", json!(1), json!(["reply-event"]))])
}

#[test]
fn a_worker_at_one_host_does_the_work_of_another_and_of_one_that_dies() {
    let cluster = Cluster::new(SHORT_LEASE);
    let [a] = hosts(&cluster, ["a"]);
    a.api.submit("early", pay());
    let [b, c] = hosts(&cluster, ["b", "c"]);
    let worker = a.api.scoped("w", &[], &["work:w"]).0.at(&b.api);
    worker.at(&c.api).declare(json!([{ "name": "pay" }]));
    let early = worker.take("1");
    a.api.submit("late", pay());
    let late = worker.take("2");
    assert_eq!([&early["session"], &late["session"]], ["early", "late"]);
    assert!(worker.at(&c.api).heartbeat(&late, ""));
    b.api.post("/v1/sessions/late/stop", "");
    assert!(!worker.heartbeat(&late, ""));

    a.api.submit("waiting", pay());
    drop(a.kill());
    wait_until("the result to be stored", || worker.at(&c.api).finish(&early, json!("kept")).0 != 503);
    assert_eq!(seal(&b.api.await_record("early", "turn-ended", 1))["ok"], "kept");
    let task = worker.take("3");
    assert_eq!((&task["session"], worker.finish(&task, json!(1)).0), (&json!("waiting"), 200));
    for host in [&b, &c] {
        wait_until("the offers to be gone", || host.api.get("/v1/workers").1[0]["waiting"] == json!({}));
    }
    assert_sound(&b.project);
}

#[test]
fn a_revocation_and_a_turns_ending_reach_every_host() {
    let (_cluster, [a, b]) = Cluster::with_hosts(["a", "b"]);
    let (operator, id) = a.api.scoped("ops", &["*"], &["inspect"]);
    let mut endings = operator.at(&b.api).follow("/v1/turns").skip(1);
    for (host, session) in [(&a, "one"), (&b, "two"), (&a, "three")] {
        host.tell(session, json!([]));
        assert_eq!(endings.next().unwrap().data["session"], session);
    }
    assert_eq!(a.api.call(&format!("DELETE /v1/tokens/{id}"), &[], "").0, 200);
    assert_refused(operator.at(&b.api).get("/v1/sessions"), 401, "unauthorized");
    assert!(endings.next().is_none());
}

#[test]
fn a_stream_resumes_in_mid_answer_at_a_host_that_does_not_have_the_session() {
    let provider = crate::provider::Provider::start(|_| {
        crate::provider::Answer::text("One ").hold().and_text("two ").hold().and_text("three.")
    });
    let cluster = Cluster::new(LONG_LEASE);
    let config = format!(
        "store = {}\n[[mapper]]\nname = 'agent'\ncomponent = 'builtin:agent'\nallow = ['model']\n\
         [model]\nprovider = 'openai'\nname = 'mock'\nbase_url = '{}'",
        cluster.store(),
        provider.base_url()
    );
    let [a, b] = [(); 2].map(|()| Host::start(Project::new(&config)));
    a.api.send("s", &json!({ "body": "hi" }));
    let mut page = Page::default();
    page.read(&mut a.api.follow("/v1/sessions/s/stream"), |page, _| page.draft == "One ");
    provider.wait_for_holds(1);
    provider.release();
    provider.wait_for_holds(2);
    let mut events = b.api.follow(&format!("/v1/sessions/s/stream?after={}", page.last_id));
    page.read(&mut events, |page, _| page.draft == "One two ");
    provider.release();
    page.read_to_answer(&mut events);
    assert_eq!((page.texts, page.discarded), (vec!["One two three.".to_owned()], vec![]));
}
