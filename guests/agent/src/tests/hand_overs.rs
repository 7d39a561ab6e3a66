use super::*;

fn notices(session: &Session) -> Vec<String> {
    session.cells().iter().filter(|cell| matches!(cell, Cell::Notice(_))).map(Cell::to_string).collect()
}

/// `main` and `billing` hand over to each other, each time for a new reason, which `max_repeats` misses.
fn bounce(session: &mut Session, round: usize) -> Result<String, String> {
    let to = if system(session) == "Triage." { "billing" } else { "main" };
    session.seal(0, calls([call("a", "hand_over", json!({"agent": to, "reason": round.to_string()}))]));
    result(session, "a")
}

#[test]
fn the_next_agent_goes_on_keeps_later_turns_and_can_hand_back() {
    let mut session = agent().with_settings(shop());
    let first = request(session.send("hi"));
    assert!(first.tools[5].description.ends_with("\n- billing: Refunds.\n- tech: Faults."));
    let second = request(session.seal(0, calls([hand_over("a", "billing")])));
    assert_eq!((second.system.as_deref(), second.model.as_deref()), (Some("Bill."), Some("big")));
    assert_eq!(second.allow, Some(vec!["billing_*".to_owned()]));
    assert!(result(&session, "a").unwrap().contains("now the agent `billing`"));
    assert_eq!(notices(&session), ["The agent `main` handed over to `billing`."]);
    assert_eq!(session.seal(0, says("Refunded.", "stop")).reply::<String>(), "Refunded.");
    assert_eq!(request(session.send("more")), second);
    assert_eq!(session.get::<String>("agent"), "billing");
    assert_eq!(request(session.seal(0, calls([hand_over("b", "main")]))), first);
}

#[test]
fn an_agent_hands_over_only_to_those_in_its_list() {
    let mut settings = shop();
    let mut session = handed_to("billing", settings.clone());
    assert_eq!(choices(&session, "hand_over"), json!(["main"]));
    session.seal(
        0,
        calls([hand_over("a", "tech"), hand_over("b", "nobody"), call("c", "hand_over", json!({}))]),
    );
    assert!(["a", "b"].iter().all(|id| result(&session, id).unwrap_err().contains("only to `main`")));
    assert!(result(&session, "c").unwrap_err().contains("missing field `agent`"));
    assert_eq!(system(&session), "Bill.");

    settings["agents"]["billing"]["hand_over_to"] = json!(["tech"]);
    settings["agents"]["tech"]["hand_over_to"] = json!([]);
    settings["hand_over_to"] = json!(["billing"]);
    assert_eq!(system(&handed_to("tech", settings.clone())), "Triage.");
    let mut session = handed_to("billing", settings);
    assert_eq!(choices(session.seal(0, calls([hand_over("a", "tech")])), "hand_over"), Value::Null);
    assert_eq!(system(session.seal(0, calls([hand_over("b", "main")]))), "Mend.");
}

#[test]
fn the_first_valid_hand_over_of_a_round_counts_and_the_other_calls_are_the_old_agents() {
    let round = [
        hand_over("a", "nobody"),
        hand_over("b", "billing"),
        hand_over("c", "tech"),
        call("d", "billing_refund", json!({})),
        call("e", "faq", json!({})),
    ];
    let mut session = agent().with_settings(shop());
    assert_eq!(executors(session.send("hi").seal(0, calls(round))), ["faq"]);
    assert!(result(&session, "c").unwrap_err().contains("has handed over to `billing`"));
    assert!(result(&session, "d").unwrap_err().contains("the agent `main`"));
    assert_eq!(system(session.seal(0, Seal::ok(""))), "Bill.");
}

#[test]
fn a_loop_is_refused_then_aborted_and_the_next_turn_counts_afresh() {
    let mut session = agent().with_settings(shop());
    session.send("hi");
    let made: Vec<_> = (0..7).map(|round| bounce(&mut session, round).is_ok()).collect();
    assert_eq!(made, [true, true, true, true, true, false, false]);
    assert!(result(&session, "a").unwrap_err().contains("Answer the person yourself"));
    assert!(session.seal(0, calls([hand_over("b", "main")])).abort_reason().contains("max_hand_overs"));
    assert!(bounce(session.send("again"), 0).is_ok());
}

#[test]
fn the_limit_can_be_set_or_lifted_and_leaves_other_tools_alone() {
    let mut settings = shop();
    settings["max_hand_overs"] = json!(1);
    let mut session = handed_to("billing", settings.clone());
    assert!((0..2).all(|round| bounce(&mut session, round).is_err()));
    assert_eq!(
        executors(session.seal(0, calls([call("b", "billing_refund", json!({}))]))),
        ["billing_refund"]
    );

    settings["max_hand_overs"] = json!(0);
    let mut session = handed_to("billing", settings);
    assert!((0..20).all(|round| bounce(&mut session, round).is_ok()));
}

#[test]
fn a_dropped_agent_gives_way_to_main_for_good() {
    let mut session = handed_to("billing", shop());
    session.seal(0, says("Refunded.", "stop"));
    let mut session = session.with_settings(json!({"system": "Alone."}));
    assert_eq!(system(session.send("more")), "Alone.");
    assert!(notices(&session)[1].contains("`billing` is no longer in the settings"));
    session.seal(0, says("Yes.", "stop"));
    let mut session = session.with_settings(shop());
    assert_eq!((system(session.send("more")).as_str(), notices(&session).len()), ("Triage.", 2));
}

#[test]
fn the_calls_of_an_agent_that_was_dropped_as_it_answered_are_not_run() {
    let mut session = handed_to("billing", shop()).with_settings(json!({"system": "Alone."}));
    assert_eq!(system(session.seal(0, calls([call("a", "billing_refund", json!({}))]))), "Alone.");
    assert!(result(&session, "a").unwrap_err().contains("`billing`, which made it"));
}

#[test]
fn a_reply_is_held_to_the_schema_of_the_agent_that_gives_it() {
    let mut settings = shop();
    settings["agents"]["billing"]["output_schema"] = json!({"type": "integer"});
    let seal = Seal::ok(json!({"text": "7", "finish": "stop", "output": 7}));
    assert_eq!(handed_to("billing", settings.clone()).seal(0, seal).reply::<Value>(), 7);
    assert_eq!(handed_to("tech", settings).seal(0, says("7", "stop")).reply::<Value>(), "7");
}
