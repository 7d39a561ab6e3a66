//! Child sessions and posts.

use crate::driver::*;

fn first_child(host: &Host) -> String {
    format!("s~{}", host.all("work-minted", "work")[0])
}

#[test]
fn w4_a_childs_ending_seals_its_work() {
    let mut host = Host::new(&["a"]);
    host.mapper(0, |a| a.topics = Some(names(&["chat"])));
    let unheard = work("session", json!({ "body": 1, "topic": "x" }));
    host.tell([spawn([child(done([reply("hi")])), child(done([])), child(abort("no")), unheard])]);
    let seals = json!(host.joins()[0]);
    is!([&seals[0][1], &seals[1][1], &seals[2][1]], [{ "ok": "hi" }, { "ok": null }, { "failed": { "kind": "aborted", "message": "no" } }]);
    is!(seals[3][1]["failed"]["kind"], "rejected");
}

#[test]
fn w4_a_parent_finds_its_child_after_a_crash_at_any_commit() {
    for death in (0..12).flat_map(|at| [(at, true), (at + 1, false)]) {
        let mut host = Host::new(&["a"]);
        host.dies_at = Some(death);
        host.tell([spawn([child(done([spawn_then([timer(5)], done([reply("hi")]))]))])]).wait(5);
        is!((host.nodes.len(), host.all_in(&first_child(&host), "turn-ended", "reply")), [2, ["hi"]]);
        is!(host.all("work-sealed", "seal"), [{ "ok": "hi" }]);
    }
}

#[test]
fn w4_cancelling_a_node_cancels_all_below_it() {
    let mut host = Host::new(&["a"]);
    let below = done([background([shell()]), spawn([child(done([spawn([shell()])]))])]);
    host.tell([spawn_joining(Join::First(1), [child(below), timer(5)])]).wait(5);
    for id in host.nodes.keys().skip(1) {
        is!(
            (host.all_in(id, "turn-ended", "status"), host.nodes[id].session.state().status().open_work),
            [["stopped"], []]
        );
        assert!(host.ends().contains(&(id.clone(), Scope::Session)));
    }
    assert_eq!(host.nodes.len(), 3);
}

#[test]
fn w4_a_child_starts_nothing_once_its_work_is_sealed() {
    for waits in [background([timer(5)]), spawn([timer(5)])] {
        let mut host = Host::new(&["a"]);
        host.code("a", move |input| match &*input.env.session {
            S => puppet(input),
            own => done([post(own, json!(1)), waits.clone()]),
        });
        host.tell([spawn([child(done([]))])]).control(stop());
        host.wait(5);
        is!(host.all_in(&first_child(&host), "turn-started", "turn"), [1]);
    }
}

#[test]
fn w4_only_the_parents_message_gives_the_childs_answer() {
    let mut host = Host::new(&["a"]);
    let id = first_child(host.tell([spawn([child(done([spawn_then([shell()], done([reply("hi")]))]))])]));
    let session = &mut host.node(&id).session;
    session.handle_message(message("aside", "chat", json!(1)), Origin::default, None).unwrap();
    session.handle_control(&request(Command::Withdraw { id: "aside".into() }));
    is!(host.run().finish(0).all("work-sealed", "seal"), [{ "ok": "hi" }]);
}

#[test]
fn w4_a_childs_grants_are_no_wider_than_its_parents() {
    let mut host = Host::new(&["a", "b"]);
    host.mapper(1, |b| b.allow = names(&["session"]));
    host.send(json!({ "b": done([spawn([child(done([spawn([shell()])]))])]) }));
    is!(host.all_in(&first_child(&host), "work-sealed", "seal/failed/kind"), ["not-allowed"]);
}

#[test]
fn w4_usage_and_questions_reach_the_root() {
    let mut host = Host::new(&["a"]);
    let below = done([spawn([model(), work("ask", json!({ "question": "sure?" }))])]);
    host.tell([spawn([child(done([spawn([child(below)])]))])]).utter("hi", &[]).crash();
    let Status { state, usage, obligations, .. } = host.status();
    is!((state, usage.input_tokens, obligations[0].summary()), ["blocked", 10, "sure?"]);
    let id = Some(obligations[0].id.clone());
    assert_eq!(
        host.control(Command::Settle {
            id,
            restart: "confirm".into(),
            payload: Json::null(),
            secrets: vec![],
            by_end_user: false
        }),
        "settled"
    );
    is!((host.terminals(), host.status().usage.input_tokens), [["done"], 10]);
}

#[test]
fn w4_a_retry_gets_a_child_of_its_own() {
    let mut host = Host::new(&["a"]);
    host.tell([spawn([Work { retries: 1, ..child(abort("no")) }])]).wait(200);
    is!((host.nodes.len(), host.seals()), [3, ["aborted"]]);
}

#[test]
fn w5_posts_arrive_once_and_in_order_across_a_crash_at_any_commit() {
    for death in (0..8).flat_map(|at| [(at, true), (at + 1, false)]) {
        let mut host = Host::new(&["a"]);
        host.configure(|setup| setup.delivery = Delivery::Steer).dies_at = Some(death);
        host.tell([post("t", json!(1)), post("t", json!(2)), spawn_then([], done([post("t", json!(3))]))]);
        is!(
            (host.all_in("t", "message-admitted", "body"), host.all_in("t", "turn-ended", "turn")),
            [[1, 2, 3], [1, 2, 3]]
        );
        assert!(host.session().can_sleep());
    }
}
