//! What one token's code may store and keep open, in all of its sessions together.

use super::*;

const STORES: &str = "cx.set('k', 'x'.repeat(body))";

#[test]
fn an_owner_that_has_stored_its_limit_is_held_until_it_has_room_and_others_go_on() {
    let served = Served::new(&replying("config"), "topics = ['chat']\n[limits]\ntoken_stored_mb = 1");
    let [acme, globex] = ["acme", "globex"].map(|name| served.customer(name));
    let waits = "if (body === 'wait') return cx.spawn(inbox('go'), { then: went({}) });";
    let source =
        with_steps(&format!("{waits} {STORES}"), "export const went = step((cx) => cx.reply('went'));");
    acme.adopts("acme-*", &source);
    globex.adopts("globex-*", &source);
    acme.answer_to("acme-waits", json!("wait"));
    ["acme-1", "acme-2"].iter().for_each(|session| _ = acme.reply_to(session, json!(300_000)));

    // Neither a restart nor a new token lifts it.
    let served = served.killed_and_restarted();
    let (acme, globex) = (served.customer("acme"), globex.at(&served.api));
    assert_refused(acme.send("acme-3", &json!({ "body": 1 })), 413, "too-large");
    assert_refused(acme.adopt(&adoption("acme-3", &replying("more"))), 413, "too-large");
    assert_says(&served.api.fault_on("acme-3", json!(1)), &["`acme` has stored its limit of 1 MiB"]);
    assert_eq!(
        acme.send("acme-waits", &json!({ "topic": "go", "body": 0, "wait": true })).1["status"],
        "blocked"
    );
    globex.reply_to("globex-1", json!(1));

    served.project.run(&["delete", "acme-1"]).exits(0);
    assert_eq!(served.api.await_record("acme-waits", "turn-ended", 1)["reply"], "went");
    acme.reply_to("acme-3", json!(1));
    served.assert_sound();
}

#[test]
fn code_that_has_been_replaced_counts_for_as_long_as_it_is_stored() {
    let served = Served::new(&replying("config"), "[limits]\ntoken_stored_mb = 1");
    let (acme, padded) =
        (served.customer("acme"), |n: u64| format!("{}// {}", replying("x"), noise(n, 300_000)));
    (0..3).for_each(|n| _ = acme.adopts("acme-1", &padded(n)));
    assert_refused(acme.adopt(&adoption("acme-1", &padded(3))), 413, "too-large");
    // Replaced code is kept for the runs that may be under way, which a restart ends.
    let served = served.killed_and_restarted();
    acme.at(&served.api).adopts("acme-1", &padded(3));
}

#[test]
fn an_owner_with_its_limit_of_work_open_spawns_no_more_until_some_has_ended() {
    let served = Served::new(&replying("config"), "allow = ['session']\n[limits]\ntoken_open_work = 100");
    let acme = served.customer("acme");
    let timers = "cx.spawn(Array.from({ length: body }, () => timer({ ms: 1e9 })), { background: true })";
    acme.adopts("acme-*", &handling(&format!("if (body > 0) {timers}; cx.reply('ok')")));
    ["acme-1", "acme-2"].iter().for_each(|session| _ = acme.reply_to(session, json!(50)));
    assert_says(
        &served.api.fault_on("acme-3", json!(1)),
        &["`acme` has its limit of 100 pieces of work open"],
    );
    acme.reply_to("acme-3", json!(0));
    served.project.run(&["stop", "acme-1"]).exits(0);
    acme.reply_to("acme-3", json!(1));
    served.assert_sound();
}

#[test]
fn what_children_store_counts_toward_their_parents_owner() {
    let served = Served::new(&replying("config"), "allow = ['program']\n[limits]\ntoken_stored_mb = 1");
    let acme = served.customer("acme");
    let input = json!({ "body": 600_000, "program": { "source": handling(STORES) } });
    acme.adopts("acme-*", &handling(&format!("cx.spawn({{ executor: 'session', input: {input} }})")));
    acme.reply_to("acme-1", json!(0));
    assert_refused(acme.send("acme-2", &json!({ "body": 0 })), 413, "too-large");
}

#[test]
fn each_change_of_code_counts_though_the_code_is_stored_once_and_a_repeat_is_no_change() {
    let served = Served::new(&replying("config"), "[limits]\ntoken_stored_mb = 1");
    let (acme, source) = (served.customer("acme"), format!("{}// {}", replying("x"), noise(0, 1_040_000)));
    (0..20).for_each(|_| _ = acme.adopts("acme-0", &source));
    assert_eq!(
        served.project.run(&["log"]).lines().iter().filter(|it| it["kind"] == "code-adopted").count(),
        1
    );
    assert!((1..20).any(|n| acme.adopt(&adoption(&format!("acme-{n}"), &source)).0 == 413));
}
