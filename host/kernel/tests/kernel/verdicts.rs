//! Mappers, the reducer, and what becomes of their outcomes.

use crate::driver::*;

fn reduced(mappers: &[&str]) -> Host {
    let mut host = Host::new(mappers);
    host.configure(|setup| setup.reducer = Some(program("reducer")));
    host
}

#[test]
fn v1_each_mapper_is_disposed_alone_and_only_the_lead_replies() {
    let mut host = Host::new(&["a", "b", "c"]);
    host.send(json!({ "a": done([set("k", 1), reply("a")]), "b": abort("no"), "c": done([set("k", 3), reply("c")]) }));
    is!(host.kv(), { "a": { "k": 1 }, "c": { "k": 3 } });
    is!(host.all("kv-set", "program"), ["a", "c"]);
    let terminal = host.last("turn-ended");
    is!([&terminal["status"], &terminal["reply"], &terminal["aborts"]], ["done", "a", [{ "program": "b", "reason": "no" }]]);
    assert_eq!(host.commits.iter().filter(|commit| commit.contains(&"run".into())).count(), 1);
}

#[test]
fn v1_a_second_mapper_has_its_own_kv_and_grants_and_cannot_spoil_the_turn() {
    let mut host = Host::new(&["a", "b"]);
    host.mapper(1, |b| b.allow.clear());
    let lead = |n| done([set("n", n), reply("lead")]);
    host.send(json!({ "a": lead(1), "b": done([set("n", 1), reply("other"), spawn([child(done([]))])]) }));
    is!((host.all("turn-ended", "reply"), host.seals()), [["lead"], ["not-allowed"]]);

    host.send(json!({ "a": lead(2), "b": abort("no") }));
    is!(host.last("turn-ended")["aborts"], [{ "program": "b", "reason": "no" }]);
    is!((host.answers(), host.kv()), [["m1:Done", "m2:Done"], { "a": { "n": 2 }, "b": { "n": 1 } }]);
}

#[test]
fn v1_a_mapper_cannot_touch_anothers_work() {
    let mut host = Host::new(&["a", "b"]);
    host.send(json!({ "a": done([spawn([shell()])]), "b": done([Effect::Cancel("next".into())]) })).finish(0);
    is!(host.ran(), ["a:m1", "b:m1", "a:next"]);
}

#[test]
fn v1_the_first_mapper_on_the_topic_leads_and_no_other_topic_reaches_one() {
    let mut host = Host::new(&["a", "b"]);
    host.mapper(0, |a| a.topics = Some(names(&["x"]))).mapper(1, |b| b.topics = Some(names(&["chat"])));
    host.send(json!({ "b": done([reply("b")]) })).deliver("queue", "y", json!(1));
    is!(host.ran(), ["b:m1"]);
    is!(host.all("turn-ended", "reply"), ["b"]);
    is!(host.answers(), ["m1:Done", "m2:Rejected"]);
}

#[test]
fn v1_inbox_work_cannot_take_another_mappers_messages() {
    let mut host = Host::new(&["a", "b"]);
    host.mapper(1, |b| b.topics = Some(names(&["audit"])));
    host.deliver("queue", "audit", json!({ "b": done([background([inbox("chat")])]) })).say("for a");
    is!(host.seals(), ["not-allowed"]);
    assert!(host.ran().contains(&"a:m2".into()));
}

#[test]
fn v1_a_mapper_reaches_only_what_it_is_allowed() {
    let mut host = Host::new(&["a"]);
    host.mapper(0, |a| a.allow = names(&["re*", "nothing"]));
    host.tell([spawn([shell(), work("echo", json!(1)), work("read", json!(1)), work("nothing", json!(1))])])
        .finish(1);
    is!(host.seals(), ["not-allowed", "not-allowed", "ok", "ok"]);
    host.tell(append([user("hi")])).aborted("lacks `transcript`");
    host.tell([Effect::NeedContext(ContextNeed::default())]).aborted("lacks `transcript`");
    host.send(json!({ "a": raise(Condition::NeedCompact, json!({})) })).aborted("lacks `transcript`");
    host.tell([post("t", json!(1))]).aborted("lacks `post`");
}

#[test]
fn v1_a_signal_reaches_its_source_and_those_that_listen() {
    let mut host = Host::new(&["a", "b", "c"]);
    host.mapper(2, |c| c.signals = names(&["ping"])).tell([emit("ping")]);
    is!(host.ran()[3..], ["a:ping", "c:ping"]);
}

#[test]
fn v2_the_reducer_accepts_drops_reorders_and_rewrites() {
    let verdict = done([
        Effect::Accept(2),
        Effect::Accept(0),
        set("own", 4),
        Effect::OnBehalfOf("b".into()),
        set("k", 5),
    ]);
    let mut host = reduced(&["a", "b", "c"]);
    host.send(json!({ "a": done([set("k", 1)]), "b": done([set("x", 2)]), "c": done([set("k", 3)]), "reducer": verdict }));
    is!(host.all("kv-set", "program"), ["c", "a", "reducer", "b"]);
    is!(host.kv()["b"], { "k": 5 });
    let run = host.last("run");
    is!([&run["proposals"][1], &run["outcome"]], [{ "program": "b", "outcome": done([set("x", 2)]) }, verdict]);
}

#[test]
fn v2_a_bad_verdict_applies_nothing() {
    let mut host = reduced(&["a"]);
    host.mapper(0, |a| a.allow.clear());
    for (bad, why) in [
        (vec![Effect::Accept(0)], "accepted already"),
        (vec![Effect::Accept(1)], "no proposal 1"),
        (vec![Effect::OnBehalfOf("z".into())], "no program `z`"),
        (vec![Effect::OnBehalfOf("a".into()), post("t", json!(1))], "`a` lacks `post`"),
    ] {
        host.send(
            json!({ "a": done([set("k", 1)]), "reducer": done([Effect::Accept(0)].into_iter().chain(bad)) }),
        );
        is!(host.aborted(why).kv(), {});
    }
}

#[test]
fn v2_events_wait_for_a_first_reducer_and_no_policy_confirms_it() {
    let mut host = Host::new(&["a"]);
    host.configure(|setup| {
        setup.unconfirmed_reducer = Some("reducer".into());
        setup.restarts.insert(Condition::NeedElicit, Restart::Confirm);
    });
    is!(host.say("hi").crash().state(), "blocked");
    host.rejects(settle("answer"), "unknown-restart").control(settle("confirm"));
    let decided = Action::DecideReducer { digest: "reducer".into(), confirmed: true, actor: "person".into() };
    assert_eq!((&host.actions.last().unwrap().1, host.runs.len()), (&decided, 0));
    host.configure(|setup| (setup.reducer, setup.unconfirmed_reducer) = (Some(program("reducer")), None));
    is!(host.ran(), ["a:m1", "reducer:m1"]);
}

#[test]
fn v2_rejecting_a_first_reducer_runs_nothing() {
    let mut host = Host::new(&["a"]);
    host.configure(|setup| setup.unconfirmed_reducer = Some("new".into()))
        .say("hi")
        .control(settle("reject"));
    assert!(host.aborted("reducer was rejected").runs.is_empty());
}

#[test]
fn v2_the_old_reducer_goes_on_and_its_removal_is_journaled() {
    let mut host = reduced(&["a"]);
    host.configure(|setup| setup.unconfirmed_reducer = Some("new".into())).say("hi");
    is!(host.ran(), ["a:m1", "reducer:m1"]);
    is!(host.status().obligations[0].meta.read::<Value>().unwrap()["reducer"], "new");
    host.configure(|setup| (setup.reducer, setup.unconfirmed_reducer) = (None, None)).say("again");
    is!(host.all("program-adopted", "digest"), ["a", "reducer", null]);
    assert!(host.status().obligations.is_empty());
}

#[test]
fn v3_one_bad_effect_spoils_the_series() {
    let open = || Effect::Append(said("", &["c"]));
    let with = |change: fn(&mut Batch)| {
        let mut batch = batch([shell()]);
        change(&mut batch);
        vec![Effect::Spawn(batch)]
    };
    for (bad, why) in [
        (vec![Effect::Card("c".into())], "only a compact strategy"),
        (vec![Effect::Accept(0)], "only the reducer"),
        (vec![Effect::OnBehalfOf("a".into())], "only the reducer"),
        (with(|batch| batch.join = Join::First(0)), "its first 0"),
        (with(|batch| batch.join = Join::First(2)), "its first 2"),
        (with(|batch| batch.limit = Some(0)), "`limit` of 0"),
        (with(|batch| batch.work[0].extra = Some(json!({ "x": 1 }).into())), "no work option `x`"),
        (with(|batch| batch.work[0].extra = Some(Json::null())), "must be an object"),
        (vec![post("s~1", json!(1))], "names a child"),
        (vec![post("", json!(1))], "cannot be empty"),
        (append([Cell::Card("c".into())]), "only a fold"),
        (append([said("", &[])]), "needs text"),
        (append([said("", &["c", "c"])]), "two tool calls"),
        (append([result("c", "", false)]), "no tool call `c`"),
        (vec![open(), Effect::Append(user("hi"))], "no result yet"),
        (vec![open(), spawn([answering("c", shell()), answering("c", shell())])], "other work answers"),
        (vec![open(), background([answering("c", shell())])], "background work"),
        (vec![open(), spawn([answering("c", model())])], "needs `cells`"),
    ] {
        let mut host = Host::new(&["a"]);
        host.tell([set("k", 1), spawn([shell()])].into_iter().chain(bad)).aborted(why);
        is!((host.kv(), host.cells(), host.all("work-minted", "")), [{}, [], []]);
    }
}

#[test]
fn v3_a_post_that_its_target_would_refuse_faults_its_sender() {
    let body = (0..200).fold(json!(1), |inner, _| json!([inner]));
    let mut host = Host::new(&["a"]);
    host.code("a", move |_| done([post("t", body.clone())])).say("hi").aborted("nested deeper");
    is!(host.all("message-posted", ""), []);
}

#[test]
fn v3_a_post_without_its_grant_undoes_the_whole_series_and_reaches_nobody() {
    let mut host = Host::new(&["a"]);
    host.mapper(0, |a| a.allow.clear()).tell([set("n", 1), spawn([echo()]), post("other", json!(1))]);
    is!((host.aborted("post").answers(), host.kv()), [["m1:Aborted"], {}]);
    is!((host.all("work-minted", ""), host.all("message-posted", "")), [[], []]);
}

#[test]
fn v4_the_leads_abort_cancels_its_work() {
    let mut host = Host::new(&["a"]);
    host.tell([spawn([timer(3_600_000)]), spawn_then([echo()], abort("enough"))]);
    is!((host.answers(), &host.last("turn-ended")["reason"]), [["m1:Aborted"], "enough"]);
    is!((host.state(), host.status().open_work), ["idle", []]);
}

#[test]
fn v3_effects_apply_in_order() {
    let mut host = Host::new(&["a"]);
    let mut effects = append([said("", &["x", "y"]), result("x", "mine", false)]);
    effects.extend([
        spawn([answering("y", work("echo", json!("host's")))]),
        set("k", 1),
        Effect::KvDelete("k".into()),
    ]);
    host.tell(effects);
    assert_eq!(host.cells()[1..], [result("x", "mine", false), result("y", "host's", false)]);
    is!(host.kv(), { "a": { "k": null } });
}

#[test]
fn v4_an_abort_cancels_its_own_foreground_work_alone() {
    let mut host = Host::new(&["a", "b"]);
    let doomed = done([spawn([shell()]), background([shell()]), spawn_then([timer(5)], abort("gave up"))]);
    host.send(json!({ "a": doomed, "b": done([spawn([shell()])]) })).wait(5);
    is!((host.seals(), host.terminals()), [["ok", "cancelled"], []]);
    host.finish(2).aborted("gave up");
    is!(host.ran()[2..], ["a:next", "b:next"]);
    assert_eq!(host.status().open_work.len(), 1);
}

#[test]
fn v4_the_reducers_abort_cancels_everyones() {
    let mut host = reduced(&["a", "b"]);
    host.send(json!({ "a": done([spawn([shell()]), spawn([timer(5)])]), "b": done([spawn([shell()])]) }));
    host.code("reducer", |_| abort("over budget")).wait(5).aborted("over budget");
    is!(host.seals(), ["ok", "cancelled", "cancelled"]);
}

#[test]
fn v5_usage_is_folded_into_views_and_stops_nothing() {
    let mut host = Host::new(&["agent"]);
    host.say("one").utter("a", &[]).say("two").utter("b", &[]);
    let views = &host.runs[3].env.views;
    is!((views.turn, views.last_terminal, views.input_tokens, views.output_tokens), [2, "done", 20, 2]);
    is!(host.terminals(), ["done", "done"]);
}

#[test]
fn v6_a_join_goes_to_the_new_code() {
    let mut host = Host::new(&["a"]);
    host.tell([spawn([shell()])]).mapper(0, |a| a.digest = "new".into()).finish(0);
    is!(host.ran(), ["a:m1", "new:next"]);
    is!(host.all("program-adopted", "digest"), ["a", "new"]);
}

#[test]
fn v6_a_join_for_a_program_that_is_gone_waits_for_it() {
    let mut host = Host::new(&["a", "b"]);
    host.tell([spawn([shell()])]).configure(|setup| drop(setup.mappers.remove(0))).finish(0);
    is!(host.status().failed.unwrap().reason, "the config no longer has the program `a`");
    host.configure(|setup| setup.mappers.push(program("a")));
    is!((host.ran().last(), host.terminals()), ["a:next", ["done"]]);
}

#[test]
fn r5_a_run_that_is_done_again_is_told_the_same() {
    let mut host = Host::new(&["a", "b"]);
    host.session().handle_message(message("m", "chat", json!(1)), Origin::default, None).unwrap();
    host.session().advance();
    host.run().dies_at = Some((1, false));
    host.wait(50).crash();
    assert_eq!(host.runs[0].env, host.runs[2].env);
    assert_eq!(host.runs[0].env.now_ms, 1000);
    assert_ne!(host.runs[0].env.seed, host.runs[1].env.seed);
}

#[test]
fn r7_neither_the_env_nor_the_state_grows_with_the_session() {
    let mut host = Host::new(&["a"]);
    let mut sizes = Vec::new();
    for turn in 0..300 {
        host.tell([
            set(&format!("{turn:03}"), 1),
            Effect::Append(user("hello")),
            spawn([work("echo", json!(1))]),
        ]);
        sizes.push((
            format!("{:?}", host.runs.last().unwrap().env).len(),
            host.session().state().checkpoint().len(),
        ));
    }
    let (early, late) = (sizes[2], sizes[299]);
    assert!(late.0 < early.0 + 20 && late.1 < early.1 + 20, "{early:?} {late:?}");
}

#[test]
fn d1_a_dispose_is_one_commit_and_nothing_starts_without_it() {
    let effects = || [set("k", 1), Effect::Append(user("hi")), spawn([shell()]), post("t", json!(1))];
    let kinds = [
        "message-delivered",
        "run",
        "event-disposed",
        "kv-set",
        "cell-appended",
        "work-minted",
        "message-posted",
    ];
    assert!(Host::new(&["a"]).tell(effects()).together(&kinds));
    let mut host = Host::new(&["a"]);
    host.dies_at = Some((0, false));
    host.tell(effects());
    is!((host.seq(), host.kv(), host.actions.len()), [0, {}, 0]);
}
