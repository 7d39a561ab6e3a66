//! Foreign code on hosts that share a store.

use super::*;
use crate::foreign::{handling, replying, with_steps};

fn hosts<const N: usize>(cluster: &Cluster, more: &str) -> [Host; N] {
    let config = cluster.config("any", &cluster.store()) + "replaceable = true\n" + more;
    [(); N].map(|()| Host::start(Project::new(&config)))
}

#[test]
fn code_that_one_host_adopts_runs_on_every_host_and_frees_what_another_holds() {
    let cluster = Cluster::new(SHORT_LEASE);
    let [a, b] = hosts(&cluster, "");
    let source = |step| {
        with_steps(
            "cx.spawn(echo(0), { then: got({}) })",
            &format!("export const got = step((cx) => {step});"),
        )
    };
    a.api.adopts("s*", &source("missing()"));
    assert_eq!(b.api.answer_to("s1", json!(0))["condition"], "need-fix");
    a.api.adopts("s*", &source("cx.reply('fixed')"));
    assert_eq!(b.api.await_record("s1", "turn-ended", 1)["reply"], "fixed");

    b.api.adopts("s2", &replying("own"));
    drop((a.kill(), b.kill()));
    let [c] = hosts(&cluster, "");
    assert_eq!(["s2", "s3"].map(|session| c.api.reply_to(session, json!(0))), ["own", "fixed"]);
    assert_sound(&c.project);
}

#[test]
fn a_child_that_counts_toward_its_root_is_held_by_what_was_stored_on_another_host() {
    let cluster = Cluster::new(LONG_LEASE);
    let [a, b] = hosts(&cluster, "[limits]\ntoken_stored_mb = 1");
    let store = |bytes: u32| {
        let input =
            json!({ "body": bytes, "program": { "source": handling("cx.set('k', 'x'.repeat(body))") } });
        json!({ "do": [spawn("session", input, json!([]))] })
    };
    a.api.reply_to("s", store(700_000));
    drop(a.shut_down());
    assert_says(&b.api.answer_to("s", store(1))["reason"], &["`session:s` has stored its limit"]);
    assert_sound(&b.project);
}
