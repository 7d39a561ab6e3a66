mod faults;
mod guardrail;
mod steps;
mod work;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::executor::*;
use crate::testing::Session;
use crate::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Next {
    Unit,
    Newtype(Json),
    Tuple(u8, String),
    Struct { kept: Vec<Proposal> },
}

fn mapper(run: impl Fn(&mut Context, Event<Json, Next>) -> Result + 'static) -> Session {
    Session::new(Program::mapper(run))
}

#[test]
fn a_continuation_is_a_variant_and_its_fields() {
    let batch = Batch::first(1, [Work::from(Timer::Ms(1)).retries(2)]).then(Next::Unit).limit(3).background();
    let done = Outcome::Done(vec![Effect::Spawn(batch), Effect::Append(Cell::user("hi"))]);
    let control = Outcome::Control(Control::new(Condition::NeedElicit, ()).then(Next::Tuple(1, "\"".into())));
    let cases = [
        (Next::Unit, "Unit"),
        (Next::Newtype(Json(r#"{"z":1.50,"a":18446744073709551616}"#.into())), "Newtype"),
        (Next::Tuple(1, "x".into()), "Tuple"),
        (Next::Struct { kept: vec![Proposal::new("a", done), Proposal::new("b", control)] }, "Struct"),
    ];
    for (next, label) in cases {
        let continuation = Continuation::new(&next);
        assert_eq!(continuation.label, label);
        assert_eq!(continuation.parse::<Next>().unwrap(), next);
        assert_eq!(Continuation::new(&continuation), continuation);
    }
    assert_eq!(Continuation::new(Next::Tuple(1, "x".into())).captured.as_str(), r#"[1,"x"]"#);
    let gone = Continuation::new("Gone").parse::<Next>().unwrap_err().to_string();
    assert!(gone.starts_with("cannot read the continuation `Gone`: unknown variant"), "{gone}");
}

#[test]
#[should_panic = "must be a value of an enum"]
fn a_struct_is_no_continuation() {
    Continuation::new(json!({"a": 1, "b": 2}));
}

#[test]
fn reads_see_the_runs_own_writes_across_pages() {
    let mut session = mapper(|cx, _| {
        let mut expected: BTreeMap<String, u64> = cx.scan("", None).collect::<Result<_>>()?;
        let mut random = cx.seed();
        for _ in 0..400 {
            random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let key = format!("{}/{}", ["a", "b", "c"][(random >> 20) as usize % 3], (random >> 40) % 400);
            if random >> 62 == 0 {
                cx.delete(&key);
                expected.remove(&key);
            } else {
                cx.set(&key, random);
                expected.insert(key.clone(), random);
            }
            assert_eq!(cx.get(&key)?, expected.get(&key).copied());
        }
        for (prefix, after) in
            [("", None), ("b/", None), ("b/", Some("a")), ("b/", Some("b/2")), ("b/", Some("c"))]
        {
            let wanted = expected
                .clone()
                .into_iter()
                .filter(|(key, _)| key.starts_with(prefix) && Some(&**key) > after);
            assert_eq!(cx.scan(prefix, after).collect::<Result<Vec<_>>>()?, wanted.collect::<Vec<_>>());
        }
        cx.reply(expected.keys().collect::<Vec<_>>());
        Ok(())
    });
    for seed in 0..5 {
        session.seed = seed;
        assert_eq!(session.send(()).reply::<Vec<String>>(), session.keys());
    }
    assert!(session.keys().len() > 500);
}

#[test]
fn an_error_faults_with_its_message_and_applies_nothing() {
    let mut session = mapper(|cx, _| {
        cx.set("a", 1);
        "x".parse::<u8>()?;
        Ok(())
    });
    assert_eq!(session.send(()).fault_reason(), "invalid digit found in string");
    assert!(session.keys().is_empty());
}

#[test]
fn a_raised_condition_comes_back_settled() {
    let mut session = mapper(|cx, event| {
        let Event::Settled(settled) = event else {
            return cx.raise(Control::new(Condition::NeedElicit, "Sure?").then(Next::Unit));
        };
        cx.reply((settled.meta, settled.after, settled.restart, settled.payload));
        Ok(())
    });
    assert_eq!(
        session.send(()).settle("answer", 7).reply::<Json>().as_str(),
        r#"["Sure?","Unit","answer",7]"#
    );
}

/// Each join that `batch` gives when its open work is sealed at these places, as `indexes/remaining`.
fn joins(batch: Batch, seals: &[(usize, Seal)]) -> Vec<String> {
    let mut session = mapper(move |cx, event| {
        let mut seen: Vec<String> = cx.get("seen")?.unwrap_or_default();
        match event {
            Event::Joined(Joined { seals, remaining, .. }) => {
                seen.push(format!("{:?}/{remaining}", seals.iter().map(|it| it.index).collect::<Vec<_>>()));
            }
            _ => cx.spawn(batch.clone().then(Next::Unit)),
        }
        cx.set("seen", seen);
        Ok(())
    });
    session.send(());
    for (index, seal) in seals {
        session.seal(*index, seal.clone());
    }
    assert!(session.work().is_empty());
    session.get("seen")
}

#[test]
fn the_harness_follows_the_join_rules() {
    let (ok, lost, three) = (Seal::ok(1), Seal::Abandoned, [1, 2, 3].map(Echo));
    let backwards = [(2, ok.clone()), (1, lost.clone()), (0, ok.clone())];
    assert_eq!(joins(Batch::all(three.clone()), &backwards), ["[0, 1, 2]/0"]);
    assert_eq!(joins(Batch::each(three.clone()), &backwards), ["[2]/2", "[1]/1", "[0]/0"]);
    assert_eq!(joins(Batch::first(1, three.clone()), &[(0, lost.clone()), (0, ok)]), ["[0, 1, 2]/0"]);
    assert_eq!(joins(Batch::first(3, three), &[(1, lost)]), ["[0, 1, 2]/0"]);
    assert_eq!(joins(Batch::all(Vec::<Work>::new()), &[]), ["[]/0"]);
}

#[test]
fn a_signal_can_cancel_a_batch_by_its_label() {
    let mut session = mapper(|cx, event| {
        match event {
            Event::Message(_) => {
                cx.spawn(Batch::one(Timer::Ms(1)).then(Next::Unit));
                cx.spawn(Batch::one(Timer::Ms(2)).then(Next::Tuple(0, String::new())));
                cx.emit("drop", "Unit");
            }
            Event::Signal(signal) if signal.source == cx.name() => {
                cx.cancel(signal.payload.parse::<String>()?)
            }
            other => abort!("unexpected {other:?}"),
        }
        Ok(())
    });
    assert_eq!(session.send(()).work(), [&Work::from(Timer::Ms(2))]);
}

#[test]
fn the_harness_refuses_what_would_break_pairing() {
    let calling = Cell::assistant("", [ToolCall::new("a", "shell", ())]);
    for bad in [Cell::user("hi"), Cell::tool_result("b", ""), Cell::Card("x".into())] {
        let mut session = mapper(move |cx, _| {
            cx.append(bad.clone());
            Ok(())
        })
        .with_cells([calling.clone()]);
        assert!(session.send(()).fault_reason().starts_with("bad effect"));
        assert_eq!(session.cells().len(), 1);
    }
}

#[test]
fn a_reducer_keeps_proposals_and_applies_them_later() {
    let mut session = Session::new(Program::reducer(|cx, event, proposals| {
        let Event::Settled(Settlement { after: Some(Next::Struct { kept }), .. }) =
            event.parse::<Json, _>()?
        else {
            return cx.raise(Control::new(Condition::NeedElicit, ()).then(Next::Struct { kept: proposals }));
        };
        cx.on_behalf_of(&kept[0].program, kept[0].effects().to_vec());
        cx.set("mine", cx.get::<u8>("theirs")?);
        Ok(())
    }));
    let theirs = Effect::Set { key: "theirs".into(), value: Json::new(1) };
    let proposal = Proposal::new("a", Outcome::Done(vec![theirs.clone()]));
    session.propose(Event::Message(Message::new("chat", ())), [proposal]).settle("confirm", ());
    let mine = Effect::Set { key: "mine".into(), value: Json::default() };
    assert_eq!(
        session.effects(),
        [Effect::OnBehalfOf("a".into()), theirs, Effect::OnBehalfOf("reducer".into()), mine]
    );
    assert_eq!(session.keys(), ["mine"]);
}

#[test]
fn a_persons_fold_goes_to_forced_compact() {
    let card = |text: &'static str| {
        move |cx: &mut Context, _: Fold| {
            cx.card(text);
            Ok(())
        }
    };
    let program = || Program::strategy(card("usual"), card("forced"));
    for (reason, text) in
        [(CompactReason::Overflow, "usual"), (CompactReason::Need, "usual"), (CompactReason::User, "forced")]
    {
        assert_eq!(Session::new(program()).fold(Fold { reason, ..Fold::new([]) }).card(), text);
    }
    let misplaced = "this program is a compact strategy, but the config runs it as a mapper";
    assert_eq!(Session::new(program()).send(()).fault_reason(), misplaced);
}

#[test]
fn the_estimator_counts_bytes_cells_and_images() {
    let files = [Attachment::new("image/png", "a"), Attachment::new("text/plain", "b")];
    let calls = vec![ToolCall::new("not counted", "ls", json!({}))];
    assert_eq!(Cell::user("€€").tokens(), 2 + 4);
    assert_eq!(Cell::User(Content::new("", files)).tokens(), 4 + 1000);
    assert_eq!(
        Cell::Assistant(Utterance { text: "a".into(), calls, opaque: Some(Json::new(1234)) }).tokens(),
        3 + 4
    );
    assert_eq!(Cell::Notice("long enough".into()).tokens(), 0);
}

#[test]
fn inputs_have_the_executors_shapes() {
    let model = Model::new().system("s").model("m").options(json!({})).cells([Cell::user("hi")]);
    let cases: [(Work, &str); 12] = [
        (Echo([1]).into(), "echo [1]"),
        (Timer::At(5).into(), r#"timer {"at":5}"#),
        (Inbox::new("t").into(), r#"inbox {"topic":"t"}"#),
        (Child::new(1).topic("t").into(), r#"session {"body":1,"topic":"t"}"#),
        (Child::new(1).program("s", &[]).into(), r#"session {"body":1,"program":{"source":"s"}}"#),
        (
            Child::new(1).program("s", &["http"]).into(),
            r#"session {"body":1,"program":{"source":"s","allow":["http"]}}"#,
        ),
        (Ask::new("q").schema(true).into(), r#"ask {"question":"q","schema":true}"#),
        (Shell::new("ls").cwd("d").into(), r#"shell {"command":"ls","cwd":"d"}"#),
        (
            Http::new("PUT", "u").header("a", "b").body("c").into(),
            r#"http {"method":"PUT","url":"u","headers":{"a":"b"},"body":"c"}"#,
        ),
        (model.into(), r#"model {"system":"s","cells":[{"user":{"text":"hi"}}],"model":"m","options":{}}"#),
        (Model::new().allow(["a_*"]).into(), r#"model {"allow":["a_*"]}"#),
        (
            Model::new().tools([Tool::new("n", "d", true).needs("ask")]).into(),
            r#"model {"tools":[{"name":"n","description":"d","parameters":true,"needs":"ask"}]}"#,
        ),
    ];
    for (work, expected) in cases {
        assert_eq!(format!("{} {}", work.executor, work.input), expected);
    }
}

#[test]
fn the_cost_is_read_once_there_is_one() {
    let mut session = Session::new(Program::mapper(|cx, _: Event| {
        cx.reply(cx.cost().map(|cost| cost.usd));
        Ok(())
    }));
    assert_eq!(session.send("hi").reply::<Option<f64>>(), None);
    session.cost = Some(crate::Cost { usd: 0.25, unpriced_tokens: 7 });
    assert_eq!(session.send("hi").reply::<Option<f64>>(), Some(0.25));
}
