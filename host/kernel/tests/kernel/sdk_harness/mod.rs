//! The Rust SDK's test harness has its own copy of the kernel's rules, since it is carried into projects that
//! have no kernel. Each case here runs on both, and [`Pair`] fails at the first input after which they differ.

mod pair;
mod seeded;

use self::pair::Pair;
use crate::driver::*;

fn question(after: Option<Continuation>) -> Outcome {
    Outcome::Control(Control { condition: Condition::NeedElicit, meta: "Sure?".into(), after })
}

fn barrier(after: Option<Continuation>) -> Outcome {
    Outcome::Control(Control { condition: Condition::NeedInterruptSettle, meta: Json::null(), after })
}

fn failure() -> Attempt {
    Attempt::failed("error", "it broke")
}

fn calls(ids: &[&str]) -> Effect {
    Effect::Append(said("", ids))
}

#[test]
fn each_join_rule_with_and_without_a_limit() {
    for join in [Join::All, Join::Each, Join::First(2)] {
        for limit in [None, Some(2)] {
            let batch = Effect::Spawn(Batch { join, limit, ..batch(vec![shell(); 3]) });
            Pair::new().tell([batch]).finish(1).end(0, failure()).finish(0);
        }
    }
    Pair::new().tell([spawn_joining(Join::First(1), [shell(), shell()])]).finish(1);
    Pair::new().tell([spawn_joining(Join::First(2), [shell(), shell()])]).end(0, failure());
    Pair::new().tell([spawn([]), spawn_joining(Join::Each, [])]);
}

#[test]
fn a_background_join_waits_for_the_open_turn_and_opens_its_own() {
    Pair::new().tell([background([shell()]), spawn([shell()]), reply("first")]).finish(0).finish(0);
}

#[test]
fn a_cancel_and_a_barrier_drop_the_joins_that_are_queued() {
    Pair::new().tell([spawn([]), background([]), spawn([shell()]), Effect::Cancel("next".into())]);
    let queued = done([emit("first"), spawn([]), background([]), emit("kept"), background([shell()])]);
    Pair::new().will([queued, barrier(then("drained", done([])))]).send("chat");
}

#[test]
fn a_wait_ends_with_its_message_its_timer_or_its_time_out() {
    let race = || [spawn_joining(Join::First(1), [inbox("paid"), timer(5)])];
    Pair::new().tell(race()).send("paid").tell(race()).ring();
    Pair::new().tell([spawn([Work { timeout_ms: Some(5), ..inbox("paid") }])]).ring().send("paid");
}

#[test]
fn a_message_waits_for_the_results_of_a_round_and_later_work_may_take_it() {
    let round = || [calls(&["x"]), spawn([answering("x", shell())])];
    Pair::new().tell(round()).send("chat").finish(0);
    Pair::new().tell(round()).send("paid").will([done([spawn([inbox("paid")])])]).finish(0);
}

#[test]
fn every_tool_call_gets_a_result() {
    let round = || [calls(&["x", "y"]), spawn([answering("x", shell())])];
    Pair::new().tell(round()).end(0, failure()).tell(round()).abandon();
    Pair::new().tell(round()).will([abort("no")]).finish(0);
    Pair::new().tell([calls(&["x"]), spawn([model()])]).finish(0);
}

#[test]
fn an_abort_takes_the_reply_and_the_questions_and_leaves_background_work() {
    let work = done([reply("early"), emit("ask"), spawn([shell()]), spawn([shell()]), background([shell()])]);
    Pair::new()
        .will([work, question(None)])
        .send("chat")
        .will([abort("no")])
        .finish(0)
        .send("chat")
        .finish(0);
}

#[test]
fn two_conditions_are_open_at_once() {
    let [first, second] = ["first", "second"].map(|label| question(then(label, done([]))));
    Pair::new()
        .will([done([emit("a"), emit("b")]), first, second])
        .send("chat")
        .settle("answer")
        .settle("reject");
}

#[test]
fn held_joins_run_before_the_messages_that_came_meanwhile() {
    let held = || {
        let mut pair = Pair::new();
        pair.tell([spawn_joining(Join::Each, vec![shell(); 3])]);
        pair.will([fault("a bug")]).finish(0).send("chat").finish(0);
        pair
    };
    held().deploy();
    held().will([fault("again")]).settle("retry").settle("abort-turn");
}

#[test]
fn a_bad_effect_spoils_its_series() {
    for bad in [
        vec![Effect::Card("card".into())],
        vec![Effect::Accept(0)],
        vec![Effect::OnBehalfOf("other".into())],
        vec![spawn_joining(Join::First(0), [shell()])],
        vec![spawn_joining(Join::First(2), [shell()])],
        vec![Effect::Spawn(Batch { limit: Some(0), ..batch([shell()]) })],
        append([Cell::Card("card".into())]),
        append([result("x", "", false)]),
        vec![calls(&[])],
        vec![calls(&["x", "x"])],
        vec![calls(&["x"]), Effect::Append(user("hi"))],
        vec![calls(&["x"]), spawn([answering("x", shell()), answering("x", shell())])],
        vec![calls(&["x"]), background([answering("x", shell())])],
        vec![calls(&["x"]), spawn([answering("x", model())])],
    ] {
        is!(Pair::new().tell([set("k", 1)].into_iter().chain(bad)).host().terminals(), ["aborted"]);
    }
}
