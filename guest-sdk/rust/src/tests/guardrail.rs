use crate::executor::{Ask, Echo, Model};
use crate::guardrail::{Guardrail, HostSignal, View};
use crate::testing::Session;
use crate::*;

fn hide(_: &mut Context, text: &str) -> Result<String> {
    Ok(text.replace("secret", "x").replace("private", "x").replace("4242", "n"))
}

fn message() -> Event {
    Event::Message(Message::new("chat", "go"))
}

fn signal(source: &str, name: &str, payload: serde_json::Value) -> Event {
    Event::Signal(Signal { source: source.into(), name: name.into(), payload: Json::new(payload) })
}

fn ended(guardrail: fn() -> Guardrail<'static>, event: Event, outcome: Outcome) -> Outcome {
    let program = Program::reducer(move |cx, event, proposals| guardrail().reduce(cx, &event, &proposals));
    Session::new(program).propose(event, [Proposal::new("p", outcome)]).outcome().clone()
}

/// What is applied on the mapper's behalf.
#[track_caller]
fn rewritten(guardrail: fn() -> Guardrail<'static>, effects: Vec<Effect>) -> Vec<Effect> {
    match ended(guardrail, message(), Outcome::Done(effects)) {
        Outcome::Done(effects) if effects[0] == Effect::OnBehalfOf("p".into()) => effects[1..].to_vec(),
        other => panic!("it was not rewritten: {other:?}"),
    }
}

fn hiding() -> Guardrail<'static> {
    Guardrail::new().on_text(hide)
}

fn reasoned(text: &str, calls: Vec<ToolCall>) -> Effect {
    Effect::Append(Cell::Assistant(Utterance { text: text.into(), calls, opaque: Some(Json::new("why")) }))
}

fn raw(text: &str) -> Json {
    text.parse().expect("it is JSON")
}

#[test]
fn what_no_function_changes_is_accepted_as_it_stands() {
    let effects =
        vec![reasoned("fine", vec![]), Effect::Reply(raw(r#"{ "b": [1.50, "\u0041"], "a": true }"#))];
    let question = Control::new(Condition::NeedElicit, json!({"question": "Go on?"}));
    for outcome in [Outcome::Done(effects), Outcome::Control(question), Outcome::Abort("no".into())] {
        assert_eq!(ended(hiding, message(), outcome), Outcome::Done(vec![Effect::Accept(0)]));
    }
}

#[test]
fn each_string_key_and_number_of_a_reply_is_checked() {
    let reply = r#"{"z":"a \"secret\" \\","secret":{"x":-4242e1},"private" :["\u0073ecret",1.50,false]}"#;
    let checked = r#"{"z":"a \"x\" \\","x":{"x":"-ne1"},"x (2)" :["x",1.50,false]}"#;
    assert_eq!(rewritten(hiding, vec![Effect::Reply(raw(reply))]), [Effect::Reply(raw(checked))]);
}

#[test]
fn a_changed_cell_keeps_its_reasoning_and_an_empty_one_is_dropped() {
    let checked = rewritten(hiding, vec![reasoned("a secret", vec![])]);
    assert_eq!(checked, [reasoned("a x", vec![])]);

    let call = ToolCall::new("c", "t", ());
    let cells = vec![
        reasoned("a", vec![]),
        Effect::Append(Cell::Notice("b".into())),
        reasoned("c", vec![call.clone()]),
    ];
    let erased = rewritten(|| Guardrail::new().on_text(|_, _| Ok(String::new())), cells);
    assert_eq!(erased, [reasoned("", vec![call])]);
}

#[test]
fn text_in_a_question_or_an_abort_does_not_get_through() {
    let asking = |question| vec![Effect::Spawn(Batch::one(Ask::new(question)))];
    assert_eq!(rewritten(hiding, asking("The secret?")), asking("The x?"));
    assert_eq!(ended(hiding, message(), Outcome::Abort("a secret".into())), Outcome::Abort("a x".into()));
    let question = Control::new(Condition::NeedElicit, json!({"question": "secret"}));
    let stopped = r#"the guardrail stopped a question: {"question":"x"}"#;
    assert_eq!(ended(hiding, message(), Outcome::Control(question)), Outcome::Abort(stopped.into()));
}

#[test]
fn a_refused_call_keeps_its_place_in_the_batch() {
    let work = || [Work::new("a", 1).answers("c1"), Work::new("b", 2).answers("c2"), Echo(3).into()];
    let guardrail =
        || Guardrail::new().on_tool_call(|_, call| if call.name == "a" { refuse!("no") } else { Ok(()) });
    let mut kept = work();
    kept[0] = Work::new("refused-by-guardrail", json!({"executor": "a", "reason": "no"}));
    assert_eq!(
        rewritten(guardrail, vec![Effect::Spawn(Batch::first(3, work()))]),
        [Effect::Append(Cell::tool_error("c1", "no")), Effect::Spawn(Batch::first(3, kept))]
    );
}

#[test]
fn only_a_child_programs_work_for_a_tool_is_a_call_with_no_id() -> Result {
    let executors = ["echo", "timer", "inbox", "ask", "model", "http", "session"];
    let spawn = Effect::Spawn(Batch::all(executors.map(|executor| Work::new(executor, 1))));
    let calls = ["http", "session"].map(|name| ToolCall::new("", name, 1));
    for (program, wanted) in [("program", &calls[..]), ("p", &[])] {
        let proposal = Proposal::new(program, Outcome::Done(vec![spawn.clone()]));
        assert_eq!(Vec::from_iter(View::new(&message(), &proposal)?.tool_calls()), wanted);
    }
    Ok(())
}

#[test]
fn a_changed_model_call_keeps_the_members_that_the_sdk_does_not_know() {
    let calling = |input| vec![Effect::Spawn(Batch::one(Work::new("model", input)))];
    let guardrail = || {
        Guardrail::new().on_model_call(|_, call| {
            (call.system, call.model) = (None, Some("small".into()));
            Ok(())
        })
    };
    let checked = rewritten(guardrail, calling(json!({"later": 1, "system": "s"})));
    assert_eq!(checked, calling(json!({"later": 1, "model": "small"})));
}

#[test]
fn an_error_is_no_refusal_and_a_call_cannot_be_renamed() {
    let proposed = || Outcome::Done(vec![Effect::Spawn(Batch::one(Work::new("a", 1).answers("c")))]);
    let broken = || Guardrail::new().on_tool_call(|_, _| fault!("a bug"));
    assert_eq!(ended(broken, message(), proposed()), Outcome::Fault("a bug".into()));
    let renaming = || {
        Guardrail::new().on_tool_call(|_, call| {
            call.name = "b".into();
            Ok(())
        })
    };
    assert!(
        matches!(ended(renaming, message(), proposed()), Outcome::Fault(why) if why.contains("id or name"))
    );
}

#[test]
fn a_view_names_a_result_by_the_signal_or_by_its_call() -> Result {
    let payload = json!({"work": 7, "executor": "shell", "call_id": "c"});
    let ended = signal("host", "tool-result", payload.clone());
    let typed = HostSignal::ToolResult { work: 7, executor: "shell".into(), call_id: "c".into() };
    assert_eq!(HostSignal::of(&ended)?, Some(typed));
    assert_eq!(
        HostSignal::of(&signal("host", "draft", json!({"work": 7})))?,
        Some(HostSignal::Draft { work: 7 })
    );
    assert_eq!(HostSignal::of(&signal("p", "tool-result", payload))?, None);

    let result = Effect::Append(Cell::tool_result("c", "out"));
    let own = vec![reasoned("", vec![ToolCall::new("c", "recall", ())]), result.clone()];
    let cases = [(ended, vec![result.clone()], Some("shell")), (message(), own, Some("recall"))];
    for (event, effects, tool) in cases.into_iter().chain([(message(), vec![result], None)]) {
        let proposal = Proposal::new("p", Outcome::Done(effects));
        let tools: Vec<_> = View::new(&event, &proposal)?.tool_results().map(|it| it.tool).collect();
        assert_eq!(tools, [tool.map(String::from)]);
    }

    let call = Model::new().system("s");
    let proposal = Proposal::new("p", Outcome::Done(vec![Effect::Spawn(Batch::one(call.clone()))]));
    assert_eq!(View::new(&message(), &proposal)?.model_calls()?, [call]);
    Ok(())
}
