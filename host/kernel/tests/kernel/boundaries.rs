//! The fold as a job: when it is queued, when it starts, and who waits on it.

use flatrun_kernel::limits::{FOLD_WAITERS, PRIORITY_CONTROLS};

use crate::driver::*;
use crate::folds::{talked, too_long};

/// A fold that waits for its model call.
fn folding() -> Host {
    let mut host = talked("a", 6);
    host.strategy("summarize").control(compact("c0"));
    host
}

#[test]
fn f1_the_reason_is_stamped_when_it_is_queued() {
    let mut host = talked("a", 6);
    host.tell([Effect::NeedContext(ContextNeed::default()), spawn([shell()])]).control(compact("joins"));
    host.finish(0).control(compact("own"));
    host.window(200).tell([spawn([model()])]);
    is!(host.all("compaction-queued", "trigger"), ["need", "user", "overflow"]);
    is!(host.fold().reason, "need");
}

#[test]
fn f2_it_waits_for_the_model_and_for_every_result() {
    let mut host = talked("agent", 6);
    host.say("go").control(compact("c"));
    is!(host.utter("", &["x", "y"]).finish(7).folds(), []);
    is!(host.finish(8).folds(), ["committed"]);
    assert_eq!(host.contexts[7][0], Cell::Card("card".into()));
}

#[test]
fn f2_input_is_held_during_a_fold_and_then_delivered_in_order() {
    let mut host = talked("agent", 6);
    host.strategy("summarize").say("go").utter("", &["x"]).control(compact("c"));
    host.finish(7).steer("one").interrupt("two").say("three");
    is!((host.pending().len(), host.seals().contains(&json!("cancelled"))), [3, false]);
    is!((host.utter("card", &[]).folds(), host.pending()), [["committed"], ["m10"]]);
    assert!(host.contexts.last().unwrap().ends_with(&[user("one"), user("two")]));
}

#[test]
fn f2_inbox_work_takes_nothing_during_a_fold() {
    let mut host = talked("a", 6);
    host.strategy("summarize").tell([background([inbox("chat")])]).control(compact("c"));
    is!(host.say("held").pending(), ["m8"]);
    is!(host.utter("card", &[]).last("work-sealed")["seal"]["ok"]["body"], "held");
}

#[test]
fn f3_one_slot_has_64_waiters_and_each_gets_one_answer() {
    let mut host = folding();
    for waiter in 1..FOLD_WAITERS {
        assert_eq!(host.control(compact(&format!("c{waiter}"))), "joined");
    }
    host.rejects(compact("c3"), "duplicate").rejects(compact("c64"), "lane-full").utter("card", &[]);
    host.rejects(compact("c3"), "duplicate");
    let seq = host.last("compaction-committed")["seq"].as_u64().unwrap();
    let answers: Vec<_> =
        host.actions.iter().filter(|(_, each)| matches!(each, Action::Folded { .. })).collect();
    assert_eq!(
        answers,
        [&(S.into(), Action::Folded { ids: (0..64).map(|at| format!("c{at}")).collect(), seq })]
    );
}

#[test]
fn f4_shutdown_outranks_a_stop_and_both_outrank_the_fold() {
    let stopping = || Priority::Stop(request(stop()));
    let late = Priority::Stop(request(Command::Stop { turn: Some(1), reason: None, hold: false }));
    for (priority, fold, controls) in [
        (vec![stopping()], "interrupted", 1),
        (vec![stopping(), Priority::Shutdown], "shutting-down", 1),
        ([vec![late; PRIORITY_CONTROLS], vec![stopping()]].concat(), "committed", PRIORITY_CONTROLS),
    ] {
        let mut host = talked("a", 6);
        let Node { session, store } = host.node(S);
        session.handle_control(&request(compact("c")));
        assert!(matches!(session.advance(), Next::Boundary));
        session.handle_boundary(&priority, store.tables.cells.clone());
        host.run();
        is!((host.folds(), host.all("control-outcome", "").len() - 1), [[fold], controls]);
        assert_eq!(host.all("compaction-started", "").len(), usize::from(fold == "committed"));
    }
}

#[test]
fn f4_a_boundary_drains_no_input_and_starts_no_second_attempt() {
    let mut host = talked("a", 6);
    host.strategy("summarize").tell([spawn([shell()])]).say("queued").control(compact("c"));
    host.finish(0).control(compact("again"));
    is!((host.pending(), host.all("compaction-started", "").len()), [["m8"], 1]);
}

#[test]
fn f5_started_is_committed_before_the_strategy_runs() {
    let mut host = talked("a", 6);
    let session = host.session();
    session.handle_control(&request(compact("c")));
    assert!(matches!(session.advance(), Next::Boundary));
    let Node { session, store } = host.node(S);
    session.handle_boundary(&[], store.tables.cells.clone());
    assert!(matches!(session.advance(), Next::Commit));
    session.take_commit();
    // A stream of input cannot put the strategy off.
    session.handle_message(message("m", "chat", json!(1)), Origin::default, None).unwrap();
    assert!(matches!(session.advance(), Next::Run(_)));
}

#[test]
fn f5_a_failed_write_of_started_runs_nothing_and_makes_up_no_rejection() {
    let mut host = talked("a", 6);
    host.dies_at = Some((host.commits.len(), false));
    host.control(compact("c"));
    is!((host.runs.len(), host.folds()), [6, []]);
}

#[test]
fn f5_a_crash_at_any_commit_leaves_one_terminal_and_an_unfrozen_inbox() {
    let mut endings = BTreeSet::new();
    for (at, written) in (0..12).flat_map(|at| [(at, true), (at, false)]) {
        let mut host = talked("agent", 6);
        host.strategy("summarize")
            .say("go")
            .utter("", &["x"])
            .steer("held")
            .say("queued")
            .control(compact("c"));
        host.dies_at = Some((host.commits.len() + at, written));
        host.finish(7);
        for _ in 0..6 {
            host.utter("card", &[]);
        }
        is!((host.folds().len(), host.all("compaction-started", "").len()), [1, 1]);
        is!((host.state(), host.terminals().len()), ["idle", 8]);
        endings.insert(host.folds().remove(0));
    }
    is!(endings, ["committed", "host-died"]);
}

#[test]
fn f5_a_call_whose_fold_died_with_the_host_gets_another() {
    let mut host = talked("agent", 6);
    host.strategy("summarize")
        .say("go")
        .end_last(too_long())
        .crash()
        .end_last(too_long())
        .utter("card", &[])
        .utter("hi", &[]);
    is!((host.folds(), &host.last("turn-ended")["reply"]), [["host-died", "committed"], "hi"]);
}

#[test]
fn f9_a_fold_that_waits_for_a_person_keeps_its_session_awake() {
    let mut host = talked("a", 6);
    host.strategy("summarize")
        .executor("model", |rules| rules.approval = Approval::Ask)
        .control(compact("c"));
    is!((host.state(), host.session().can_sleep()), ["blocked", false]);
}

#[test]
fn f9_a_stop_or_a_shutdown_fails_a_fold_under_way() {
    let mut host = folding();
    host.control(stop());
    is!(
        (host.utter("late", &[]).all("compaction-failed", "reason"), host.seals()),
        [["interrupted"], ["cancelled"]]
    );
    let mut host = folding();
    host.session().handle_shutdown(false);
    is!(host.run().all("compaction-failed", "reason"), ["shutting-down"]);
}

/// The mapper at `at` raises `need-compact` while its context is over `tokens`.
fn faulting(at: &str, tokens: u64) -> Host {
    let mut host = talked("a", 6);
    host.configure(|setup| setup.mappers.push(program("b"))).runs.clear();
    host.code(at, move |input| match input.env.views.context_tokens > tokens {
        true => raise(Condition::NeedCompact, json!({})),
        false => done([reply("fits")]),
    });
    host
}

#[test]
fn need_compact_folds_and_runs_that_program_on_the_same_event() {
    let mut host = faulting("a", 300);
    is!(host.say("go").ran(), ["a:m7", "b:m7", "compact:fold", "a:m7"]);
    is!((host.fold().reason, &host.last("turn-ended")["reply"]), ["need", "fits"]);
}

#[test]
fn need_compact_aborts_on_a_second_fault_or_a_fold_that_changes_nothing() {
    let mut host = faulting("a", 0);
    host.configure(|setup| setup.restarts = [(Condition::NeedCompact, Restart::CompactThenReenter)].into());
    host.say("go").aborted("faulted again").say("go").aborted("already-compacted");
    host.configure(|setup| setup.restarts = [(Condition::NeedCompact, Restart::AbortTurn)].into());
    is!(host.say("go").aborted("policy").folds(), ["committed", "already-compacted"]);
    is!(
        host.all("condition-settled", "restart"),
        ["compact-then-reenter", "abort-turn", "compact-then-reenter", "abort-turn"]
    );
}

#[test]
fn v1_a_fault_of_another_mapper_does_not_end_the_leads_turn() {
    let mut host = faulting("b", 0);
    host.say("faults again").say("the fold changes nothing");
    is!(
        (&host.terminals()[6..], &host.all("turn-ended", "aborts/0/program")[6..]),
        [["done", "done"], ["b", "b"]]
    );
}
