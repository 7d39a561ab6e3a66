//! What a step receives for each kind of join, and where a failure goes.

use super::*;

#[on_message]
fn start(cx: &mut Context, (kind, n): (String, u8)) -> Result {
    let items = || (1..=n).map(Echo);
    cx.spawn(match kind.as_str() {
        "one" => Echo(n).timeout_ms(5).retries(1).then(single { note: "kept".into() }),
        "first" => first(items()).then(placed {}),
        "each" => each(items()).then(placed {}),
        "all" => all(items()).limit(2).then(list {}),
        "tolerant" => all(items()).then(tolerant {}),
        "list" => Echo(vec![n]).then(one_list {}),
        "quorum" => all(items()).first::<2>().then(quorum {}),
        "both" => both(Echo(n), Echo("text")).then(pair {}),
        "race" => race(Inbox::new("go"), Timer::Ms(5)).then(raced {}),
        "raw" => Batch::each(items()).then(raw {}),
        other => fault!("{other}"),
    });
    Ok(())
}

#[step(failed = single_failed)]
fn single(cx: &mut Context, result: u8, note: String) {
    cx.reply((result, note));
}

fn single_failed(cx: &mut Context, failed: Failed, note: String) -> Result {
    if failed.kind == "timeout" {
        return Err(failed.into());
    }
    cx.reply([failed.kind, failed.message, note]);
    Ok(())
}

#[step(failed = note_failure)]
fn placed(cx: &mut Context, item: Item<u8>) {
    cx.set(item.index.to_string(), (item.value, item.remaining));
}

fn note_failure(cx: &mut Context, failed: Failed) {
    cx.set(failed.index.to_string(), (failed.kind, failed.remaining));
}

#[step]
fn list(cx: &mut Context, results: Vec<u8>) {
    cx.reply(results);
}

#[step]
fn tolerant(cx: &mut Context, results: Vec<Result<u8, Failed>>) {
    cx.reply(Vec::from_iter(results.into_iter().map(|result| result.map_err(|failed| failed.index))));
}

#[step(one)]
fn one_list(cx: &mut Context, result: Vec<u8>) {
    cx.reply(result);
}

#[step(failed = note_failure)]
fn quorum(cx: &mut Context, results: [u8; 2]) {
    cx.reply(results);
}

#[step]
fn pair(cx: &mut Context, (number, text): (u8, String)) {
    cx.reply(format!("{number} {text}"));
}

#[step]
fn raced(cx: &mut Context, winner: Winner<Received<String>>) {
    match winner {
        Winner::First(message) => cx.reply(message.body),
        Winner::Second(fired_at) => cx.reply(fired_at),
    }
}

#[step]
fn raw(cx: &mut Context, seals: Seals) {
    cx.set("raw", (seals.items, seals.remaining));
}

mapper!([start, single, placed, list, tolerant, one_list, quorum, pair, raced, raw]);

fn started(kind: &str, n: u8) -> Session {
    let mut session = Session::new(program());
    session.send((kind, n));
    session
}

/// As JSON text.
fn reply(session: &Session) -> String {
    session.reply::<Json>().to_string()
}

fn kv(session: &Session) -> Vec<String> {
    session.keys().into_iter().map(|key| format!("{key}={}", session.get::<Json>(key))).collect()
}

#[test]
fn one_result_comes_with_the_captured_values() {
    let mut session = started("one", 7);
    assert_eq!(*session.work()[0], Work::from(Echo(7)).timeout_ms(5).retries(1));
    assert_eq!(reply(session.finish(echo)), r#"[7,"kept"]"#);
}

#[test]
fn each_way_to_fail_reaches_the_second_function() {
    let ended = |seal| reply(started("one", 7).seal(0, seal));
    assert_eq!(ended(denied()), r#"["denied","no","kept"]"#);
    assert_eq!(ended(Seal::Cancelled("why".into())), r#"["cancelled","why","kept"]"#);
    assert_eq!(ended(Seal::Abandoned), r#"["abandoned","the host died while it ran","kept"]"#);
    let aborted = Outcome::Abort("the work failed (timeout): slow".into());
    assert_eq!(*started("one", 7).seal(0, Seal::failed("timeout", "slow")).outcome(), aborted);
}

#[test]
fn a_result_of_another_type_is_held_and_is_no_failure() {
    let mut session = started("one", 7);
    assert!(session.seal(0, Seal::ok("x")).fault_reason().starts_with("cannot read the work's result"));
    assert!(session.held().is_some());
}

#[test]
fn a_list_of_work_gives_a_list_of_any_length() {
    for (n, expected) in [(0, "[]"), (1, "[1]"), (3, "[1,2,3]")] {
        assert_eq!(reply(started("all", n).finish(echo)), expected);
    }
    assert_eq!(reply(started("list", 4).finish(echo)), "[4]");
    assert_eq!(reply(started("both", 4).finish(echo)), r#""4 text""#);
}

#[test]
fn one_failure_in_a_list_aborts_unless_the_step_takes_it() {
    let aborted = Outcome::Abort("the work failed (denied): no".into());
    assert_eq!(*started("all", 2).seal(1, denied()).finish(echo).outcome(), aborted);
    assert_eq!(reply(started("tolerant", 2).seal(1, denied()).finish(echo)), r#"[{"Ok":1},{"Err":1}]"#);
}

#[test]
fn each_calls_a_function_for_every_item_and_for_no_other() {
    assert_eq!(kv(started("each", 2).seal(1, denied()).finish(echo)), ["0=[1,0]", r#"1=["denied",1]"#]);
    assert_eq!(*started("each", 0).outcome(), Outcome::Done(Vec::new()));
    assert_eq!(
        kv(started("raw", 2).seal(1, Seal::Abandoned)),
        [r#"raw=[[{"index":1,"seal":"abandoned"}],1]"#]
    );
}

#[test]
fn first_gives_the_winner_and_fails_only_with_none() {
    assert_eq!(kv(started("first", 3).seal(0, denied()).seal(1, Seal::ok(9))), ["2=[9,0]"]);
    assert_eq!(kv(started("first", 2).finish(|_| denied())), [r#"0=["denied",0]"#]);
}

#[test]
fn a_quorum_gives_its_results_or_the_item_that_ended_it() {
    assert_eq!(reply(started("quorum", 3).seal(2, Seal::ok(9)).finish(echo)), "[1,9]");
    assert_eq!(kv(started("quorum", 3).seal(2, denied()).seal(1, denied())), [r#"1=["denied",0]"#]);
    assert_eq!(kv(started("quorum", 2).seal(0, Seal::ok(1)).seal(0, denied())), [r#"1=["denied",0]"#]);
}

#[test]
fn a_race_says_which_won() {
    assert_eq!(reply(on(&mut started("race", 0), "go", "now")), r#""now""#);
    assert_eq!(reply(started("race", 0).seal(1, Seal::ok(5))), "5");
}

#[test]
fn a_join_of_another_shape_is_held_and_loses_no_result() {
    let fault = |next: Continuation| {
        let mut session = swapped(Batch::all([1, 2, 3].map(Echo)).then(next), program());
        session.finish(echo).fault_reason().to_owned()
    };
    assert_eq!(fault(Continuation::new("placed")), "the step takes one result, and the join has 3");
    assert_eq!(fault(Continuation::new("pair")), "the step follows two items, and the join has 3");
    assert!(fault(Continuation::new("quorum")).starts_with("the step takes 2 results"));
}

#[test]
fn a_race_takes_over_a_wait_that_had_no_timer_but_no_third_item() {
    let mut session = swapped(Batch::one(Inbox::new("go")).then("raced"), program());
    assert_eq!(reply(on(&mut session, "go", "now")), r#""now""#);
    let mut session = swapped(Batch::first(1, [1, 2, 3].map(Echo)).then("raced"), program());
    let reason = "the step follows two items, and the join has one at 2";
    assert_eq!(session.seal(2, Seal::ok(3)).fault_reason(), reason);
}
