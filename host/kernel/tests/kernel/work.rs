//! Batches, joins, retries, recovery, approvals and the executors that only wait.

use crate::driver::*;

fn ok(value: u64) -> Seal {
    Seal::Ok(Json::of(&value))
}

fn asking() -> Host {
    let mut host = Host::new(&["a"]);
    host.executor("shell", |rules| rules.approval = Approval::Ask);
    host
}

#[test]
fn w1_all_joins_once_with_its_seals_in_item_order() {
    let mut host = Host::new(&["a"]);
    assert_eq!(host.tell([spawn(vec![shell(); 3])]).started().len(), 3);
    assert_eq!(host.finish(2).finish(0).finish(1).joins(), [[(0, ok(0)), (1, ok(1)), (2, ok(2))]]);
}

#[test]
fn w1_each_joins_for_every_seal() {
    let mut host = Host::new(&["a"]);
    host.tell([spawn_joining(Join::Each, [shell(), shell()])]).finish(1).finish(0);
    assert_eq!(host.joins(), [[(1, ok(1))], [(0, ok(0))]]);
    is!(json!(host.events())[1]["joined"]["remaining"], 1);
}

#[test]
fn w1_first_joins_once_enough_are_ok_or_cannot_be() {
    for (second, seals) in [(Attempt::Ok(Json::null()), "ok"), (Attempt::failed("error", ""), "error")] {
        let mut host = Host::new(&["a"]);
        host.tell([spawn_joining(Join::First(3), vec![shell(); 4])]).finish(0);
        host.end(1, second.clone()).end(2, second);
        is!(host.seals(), ["ok", seals, seals, "cancelled"]);
        assert_eq!((host.joins().len(), host.joins()[0].len(), host.ends().len()), (1, 4, 1));
    }
}

#[test]
fn w1_each_rule_joins_echoes_and_timers_with_their_own_results() {
    let joins = |join, items: &[Work]| {
        let mut host = Host::new(&["a"]);
        is!(host.tell([spawn_joining(join, items.to_vec())]).wait(100).answers(), ["m1:Done"]);
        let joins = host.events().into_iter().skip(1).map(|event| json!(event)["joined"].take());
        Vec::from_iter(joins.map(|joined| json!([joined["seals"], joined["remaining"]])))
    };
    let [a, b, c] = ["a", "b", "c"].map(|text| work("echo", json!(text)));
    let ok = |index: u32, value: Value| json!({ "index": index, "seal": { "ok": value } });
    is!(joins(Join::All, &[timer(100), b.clone()]), [[[ok(0, json!(1100)), ok(1, json!("b"))], 0]]);
    is!(
        joins(Join::Each, &[a.clone(), b, c.clone()]),
        [[[ok(0, json!("a"))], 2], [[ok(1, json!("b"))], 1], [[ok(2, json!("c"))], 0]]
    );
    let cancelled = json!({ "index": 1, "seal": { "cancelled": "its batch has joined" } });
    is!(
        joins(Join::First(2), &[a, timer(3_600_000), c]),
        [[[ok(0, json!("a")), cancelled, ok(2, json!("c"))], 0]]
    );
}

#[test]
fn w1_an_empty_batch_joins_at_once_and_one_with_no_continuation_never() {
    let mut host = Host::new(&["a"]);
    host.tell([spawn([]), Effect::Spawn(Batch { after: None, ..batch([shell()]) })]);
    is!((host.joins(), host.terminals()), [[[]], []]);
    is!((host.finish(0).joins(), host.terminals()), [[[]], ["done"]]);
}

#[test]
fn w1_the_batchs_limit_and_the_executors_both_hold() {
    let limited = || Effect::Spawn(Batch { limit: Some(2), ..batch(vec![shell(); 4]) });
    for (executor_limit, at_once) in [(None, 4), (Some(3), 3), (Some(1), 1)] {
        let mut host = Host::new(&["a"]);
        host.executor("shell", |rules| rules.limit = executor_limit).tell([limited(), limited()]);
        for sealed in 0..8 {
            let open = host.started().len() - sealed;
            assert!(
                open == at_once || (sealed >= 2 && (1..at_once).contains(&open)),
                "{open} after {sealed}"
            );
            host.finish(sealed);
        }
        is!(host.terminals(), ["done"]);
    }
}

#[test]
fn w1_work_behind_a_background_question_is_blocked_too() {
    let ask = || work("ask", json!({ "question": "?" }));
    let mut host = Host::new(&["a"]);
    is!(
        host.executor("ask", |rules| rules.limit = Some(1))
            .tell([background([ask()]), spawn([ask()])])
            .state(),
        "blocked"
    );
}

#[test]
fn a_model_call_behind_a_tool_that_has_no_room_does_not_hide_what_blocks_them() {
    let (mut host, ask) = (Host::new(&["a"]), || work("ask", json!({ "question": "?" })));
    host.executor("ask", |rules| rules.limit = Some(1));
    host.tell([
        background([ask()]),
        Effect::Append(said("", &["x"])),
        spawn([answering("x", ask()), model()]),
    ]);
    is!(host.state(), "blocked");
}

#[test]
fn work_that_waits_for_its_executor_does_not_hold_back_the_rest_of_its_batch() {
    let (mut host, read) = (Host::new(&["a"]), || work("read", json!({})));
    host.executor("read", |rules| rules.limit = Some(1));
    let limited = Batch { limit: Some(1), ..batch([shell(), read(), shell()]) };
    host.tell([background([read()]), Effect::Spawn(limited)]).finish(0);
    is!(host.started(), ["shell", "read", "shell"]);
}

#[test]
fn w1_a_background_join_opens_a_turn_of_its_own() {
    let mut host = Host::new(&["a"]);
    is!(host.tell([background([shell()])]).terminals(), ["done"]);
    host.tell([spawn([shell()])]).finish(0).finish(1);
    is!(host.all("run", "views/turn"), [1, 2, 2, 3]);
}

#[test]
fn w1_a_cancel_seals_its_batches_and_beats_a_join_that_is_queued() {
    let mut host = Host::new(&["a"]);
    host.tell([background([shell()])]).tell([spawn([]), Effect::Cancel("next".into())]);
    is!((host.seals(), host.joins(), host.terminals()), [["cancelled"], [], ["done", "done"]]);
}

#[test]
fn w2_the_first_seal_wins() {
    let mut host = Host::new(&["a"]);
    host.tell([spawn([shell(), Work { timeout_ms: Some(10), ..shell() }, shell()])]).finish(0).wait(10);
    let seq = host.seq();
    host.end(0, Attempt::failed("error", "again")).finish(1);
    is!((host.seals(), host.seq(), host.ends().len()), [["ok", "timeout"], seq, 1]);
}

#[test]
fn w2_a_long_result_is_capped_and_the_whole_is_kept() {
    let whole = format!("head{}tail", "é".repeat(5000));
    let mut host = Host::new(&["agent"]);
    host.window(4000).say("go").utter("", &["c"]).end_last(Attempt::Ok(whole.as_str().into()));
    let Cell::ToolResult(ToolResult { content, failed: false, .. }) = &host.cells()[2] else { panic!() };
    let (digest, store) = (&content.attachments[0].digest, &host.nodes[S].store);
    assert!(content.text.len() <= 2000 && content.text.contains(digest));
    assert!(content.text.starts_with("head") && content.text.ends_with("tail"));
    assert_eq!(store.tables.blobs[digest], whole.as_bytes());
    let (mut state, mut rebuilt) = (State::new(S), Tables::default());
    store.lines.iter().for_each(|line| state.apply(line.clone(), &mut rebuilt).unwrap());
    assert!(store.tables.attached.contains(digest) && rebuilt.attached.contains(digest));
}

#[test]
fn w2_naming_a_digest_does_not_attach_it() {
    let content =
        Content { text: "look".into(), attachments: vec![Attachment::new("image/png", "0".repeat(64))] };
    let mut host = Host::new(&["a"]);
    host.tell(append([Cell::User(content)]));
    assert!(host.cells().len() == 1 && host.nodes[S].store.tables.attached.is_empty());
}

#[test]
fn w2_a_model_call_waits_for_a_result_that_the_program_will_give() {
    let mut host = Host::new(&["a"]);
    let later = spawn_then([timer(5)], done(append([result("c", "mine", false)])));
    host.tell([Effect::Append(said("", &["c"])), later, spawn([model()])]).wait(5);
    assert_eq!(host.contexts, [[said("", &["c"]), result("c", "mine", false)]]);
}

#[test]
fn w2_a_call_that_nobody_answers_is_closed() {
    let mut host = Host::new(&["a"]);
    host.tell([Effect::Append(said("", &["c"])), spawn([model()])]);
    assert_eq!(host.contexts[0][1], result("c", "no program answered this call", true));
}

#[test]
fn w3_after_a_crash_only_what_is_safe_or_has_retries_runs_again() {
    let mut host = Host::new(&["a"]);
    host.tell([spawn([shell(), shell(), Work { retries: 1, ..shell() }, work("read", json!(1)), timer(50)])]);
    host.finish(0).crash().crash().wait(50);
    is!(host.seals(), ["ok", "abandoned", "abandoned", "ok"]);
    let first = host.dispatches()[0].1.work;
    let attempts: Vec<_> =
        host.dispatches().iter().map(|(_, each)| (each.work - first, each.attempt)).collect();
    is!(attempts[4..], [[2, 2], [3, 2], [3, 3]]);
}

#[test]
fn w3_retries_back_off_and_their_count_survives_a_crash() {
    let fault = || Attempt::failed("error", "boom");
    let mut host = Host::new(&["a"]);
    host.tell([spawn([Work { retries: 2, ..shell() }])]).end(0, fault()).crash().wait(199);
    assert_eq!(host.started().len(), 1);
    host.wait(1).finish(0).end(1, fault()).crash().wait(400).end(2, fault());
    is!((host.all("work-started", "attempt"), host.seals()), [[1, 2, 3], ["error"]]);
}

#[test]
fn w3_a_passing_fault_waits_as_asked_and_a_final_one_is_not_retried() {
    let mut host = Host::new(&["a"]);
    host.executor("shell", |rules| rules.transient_retries = 5).tell([spawn([shell()])]);
    host.end(0, Attempt::Transient { failure: Failure::new("error", "429"), wait_ms: Some(60_000) });
    assert_eq!(host.session().alarm(), Some(61_000));
    host.wait(60_000)
        .end(1, Attempt::Transient { failure: Failure::new("invalid-input", ""), wait_ms: None });
    is!(host.seals(), ["invalid-input"]);
}

#[test]
fn w6_a_question_survives_a_restart_and_is_answered_once() {
    let mut host = asking();
    let [first, second] = &host.tell([spawn([shell(), shell()])]).crash().status().approvals[..] else {
        panic!()
    };
    is!((host.state(), host.started(), host.status().obligations), ["blocked", [], []]);
    host.rejects(approve(None, false), "ambiguous").rejects(settle("confirm"), "nothing-open");
    host.control(approve(Some(&first.id), false));
    host.rejects(approve(Some(&first.id), false), "unknown-question");
    host.control(Command::Deny { id: Some(second.id.clone()), reason: None });
    is!(host.finish(0).seals(), ["denied", "ok"]);
}

#[test]
fn w6_a_remembered_grant_covers_what_waits_and_what_comes() {
    let mut host = asking();
    let id = host.tell([spawn(vec![shell(); 3])]).status().approvals[1].id.clone();
    host.control(approve(Some(&id), true));
    host.finish(0).finish(1).finish(2).crash().tell([spawn([shell()])]);
    is!((host.started().len(), host.all("approval-requested", "").len()), [4, 3]);
}

#[test]
fn w6_the_config_denies_even_what_a_person_approved() {
    let mut host = asking();
    host.tell([spawn([shell()])]).executor("shell", |rules| rules.approval = Approval::Deny);
    host.control(approve(None, true));
    is!((host.seals(), host.started()), [["denied"], []]);
}

#[test]
fn w6_a_new_config_reaches_work_that_waits_for_room() {
    let mut host = Host::new(&["a"]);
    host.tell([Effect::Spawn(Batch { limit: Some(1), ..batch([timer(5), shell()]) })]);
    is!(host.executor("shell", |rules| rules.approval = Approval::Deny).seals(), ["denied"]);
}

#[test]
fn w7_inbox_work_takes_the_oldest_message_whatever_its_delivery() {
    let mut host = Host::new(&["a"]);
    host.tell([spawn_then([shell()], done([spawn(vec![inbox("chat"); 3])]))])
        .say("queued")
        .say("too")
        .finish(0);
    is!(host.state(), "waiting");
    host.interrupt("new");
    is!(host.all("work-sealed", "seal/ok/body")[1..], ["queued", "too", "new"]);
    is!(host.answers(), ["m1:Done", "m2:Done", "m3:Done", "m4:Done"]);
}

#[test]
fn w7_first_over_an_inbox_and_a_timer_is_a_wait_with_a_time_out() {
    for (after, executors) in [(99, ["inbox", "timer"]), (100, ["timer", "inbox"])] {
        let mut host = Host::new(&["a"]);
        host.tell([spawn_joining(Join::First(1), [inbox("paid"), timer(100)])]).crash().now += after;
        host.deliver("queue", "paid", json!(1));
        is!((host.all("work-sealed", "executor"), host.seals()), [executors, ["ok", "cancelled"]]);
        assert_eq!(host.commits.iter().filter(|commit| commit.contains(&"work-sealed".into())).count(), 1);
    }
}

#[test]
fn w7_a_message_taken_in_the_background_is_answered_though_no_join_runs() {
    let mut host = Host::new(&["a"]);
    host.tell([Effect::Spawn(Batch { after: None, background: true, ..batch([inbox("chat")]) })])
        .say("taken");
    host.tell([background([inbox("chat"), shell()])]).say("taken, then stopped").control(stop());
    is!(host.answers(), ["m1:Done", "m2:Done", "m3:Done", "m4:Stopped"]);
}

#[test]
fn a_timer_seals_with_its_time_and_lets_the_session_sleep() {
    let mut host = Host::new(&["a"]);
    host.tell([spawn([timer(500), work("timer", json!({ "at": 1200 }))])]);
    assert_eq!((host.session().can_sleep(), host.session().due()), (true, Some(1200)));
    assert_eq!(host.wait(200).crash().wait(400).joins(), [[(0, ok(1600)), (1, ok(1200))]]);
    assert_eq!(host.session().due(), None);
    host.session().handle_message(message("new", "chat", json!(1)), Origin::default, None).unwrap();
    assert_eq!(host.session().due(), Some(0));
}

#[test]
fn a_wrong_input_seals_its_work() {
    let mut host = Host::new(&["a"]);
    let wrong = ["timer", "inbox", "ask", "session"].map(|executor| work(executor, json!({ "what": 1 })));
    host.tell([spawn(wrong), spawn([work("timer", json!({ "ms": 1, "at": 1 })), inbox("")])]);
    assert_eq!(host.seals(), ["invalid-input"; 6]);
}

#[test]
fn a_message_id_is_taken_once() {
    let mut host = Host::new(&["a"]);
    let same = || message("same", "chat", json!({ "a": done([spawn([shell()])]) }));
    assert_eq!((host.admit(same()), host.admit(same())), (Ok(Admission::New), Ok(Admission::Open)));
    let terminal = host.finish(0).seq();
    assert_eq!((host.crash().admit(same()), host.seq()), (Ok(Admission::Ended(terminal)), terminal));
}
