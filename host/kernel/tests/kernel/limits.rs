//! Each limit takes what is at it, and names itself to what is past it.

use flatrun_kernel::limits::*;

use crate::driver::*;

/// A limit, and how to make a thing of a given size.
type Case<T> = (usize, fn(usize) -> T);

/// A JSON string of exactly so many bytes.
fn sized(bytes: usize) -> Json {
    "x".repeat(bytes - 2).as_str().into()
}

fn nested(levels: usize) -> Json {
    serde_json::from_str(&format!("{}{}", "[".repeat(levels), "]".repeat(levels))).unwrap()
}

fn good() -> Incoming {
    message("m", "chat", json!(1))
}

/// Why the series aborts, if it does. Nothing is committed, which spares reading it back.
fn refusal_of(effects: Vec<Effect>) -> Option<String> {
    let mut host = Host::new(&["a"]);
    let session = host.session();
    session.handle_message(good(), Origin::default, None).unwrap();
    let Next::Run(step) = session.advance() else { panic!() };
    session.handle_step(&step, vec![Ran { outcome: Some(done(effects)), fuel: 1, log: String::new() }]);
    serde_json::from_slice::<Value>(&session.state().checkpoint()).unwrap()["turn"]["aborted"]
        .as_str()
        .map(Into::into)
}

#[test]
fn a_message_past_a_limit_is_refused() {
    let cases: [Case<Incoming>; 6] = [
        (NAME, |n| Incoming { id: "x".repeat(n), ..good() }),
        (NAME, |n| Incoming { topic: "x".repeat(n), ..good() }),
        (VALUE, |n| Incoming { body: sized(n), ..good() }),
        (JSON_DEPTH, |n| Incoming { body: nested(n), ..good() }),
        (VALUE, |n| Incoming { attachments: vec![("image/png".into(), vec![0; n])], ..good() }),
        (ATTACHMENTS, |n| Incoming { attachments: vec![("image/png".into(), vec![]); n], ..good() }),
    ];
    for (limit, make) in cases {
        let mut host = Host::new(&["a"]);
        assert!(host.admit(make(limit + 1)).unwrap_err().to_string().contains(&format!("limit of {limit}")));
        assert_eq!((host.seq(), make(limit).check(S)), (0, Ok(())));
    }
}

#[test]
fn a_bad_session_id_is_refused() {
    for id in ["", "..", "a\nb", "a~1", &"x".repeat(SESSION_ID + 1)] {
        let mut host = Host::new(&["a"]);
        let session = &mut host.node(id).session;
        assert!(
            matches!(session.handle_message(good(), Origin::default, None), Err(Refusal::Invalid(_))),
            "{id}"
        );
        assert_eq!(session.state().seq(), 0);
    }
}

#[test]
fn an_effect_past_a_limit_is_bad() {
    let cases: [Case<Effect>; 4] = [
        (KV_KEY, |n| set(&"k".repeat(n), 1)),
        (NAME, |n| emit(&"x".repeat(n))),
        (SESSION_ID, |n| post(&"x".repeat(n), json!(1))),
        (TOOL_CALLS, |n| {
            let calls = (0..n).map(|at| call(&at.to_string(), "shell")).collect();
            Effect::Append(Cell::Assistant(Utterance { calls, ..Utterance::default() }))
        }),
    ];
    for (limit, make) in cases {
        assert_eq!(refusal_of(vec![make(limit)]), None);
        assert!(refusal_of(vec![make(limit + 1)]).unwrap().contains(&format!("limit of {limit}")));
    }
}

#[test]
fn a_value_past_the_limit_is_bad_wherever_it_stands() {
    let value = sized(VALUE + 1);
    let after = Some(Continuation { label: "l".into(), captured: value.clone() });
    for effect in [
        Effect::KvSet { key: "k".into(), value: value.clone() },
        Effect::Reply(value.clone()),
        Effect::Emit { name: "n".into(), payload: value.clone() },
        Effect::Post { session: "t".into(), topic: "t".into(), body: value.clone() },
        spawn([Work { input: value.clone(), ..shell() }]),
        Effect::Spawn(Batch { after, ..batch([]) }),
        Effect::Append(user(value.as_str())),
    ] {
        assert!(refusal_of(vec![effect]).unwrap().contains(&format!("limit of {VALUE}")));
    }
    let mut host = Host::new(&["a"]);
    is!(host.tell([spawn([shell()])]).end(0, Attempt::Ok(value.clone())).seals(), ["too-large"]);
    host.send(json!({ "a": raise(Condition::NeedElicit, json!({})) }));
    for payload in [value, nested(JSON_DEPTH + 1)] {
        host.rejects(
            Command::Settle {
                id: None,
                restart: "answer".into(),
                payload,
                secrets: vec![],
                by_end_user: false,
            },
            "invalid",
        );
    }
}

#[test]
fn too_much_at_once_is_bad() {
    let one = Work { executor: "e".into(), ..shell() };
    for (limit, effects) in [
        (BATCH_ITEMS, vec![spawn(vec![one.clone(); BATCH_ITEMS + 1])]),
        (PENDING_POSTS, vec![post("t", json!(1)); PENDING_POSTS + 1]),
        (BACKLOG, [vec![spawn(vec![one; BATCH_ITEMS]); BACKLOG / BATCH_ITEMS], vec![emit("e")]].concat()),
    ] {
        assert!(refusal_of(effects).unwrap().contains(&format!("limit of {limit}")));
    }
}

#[test]
fn a_full_inbox_refuses_a_message_and_makes_a_post_wait() {
    let mut host = Host::new(&["a"]);
    host.tell([spawn([shell()])]);
    for at in 0..PENDING_MESSAGES {
        host.session()
            .handle_message(message(&at.to_string(), "chat", json!(1)), Origin::default, None)
            .unwrap();
    }
    assert_eq!(host.admit(good()), Err(Refusal::InboxFull));
    let posts = message("m", "chat", json!({ "a": done([post(S, json!(1)), post(S, json!(2))]) }));
    host.node("t").session.handle_message(posts, Origin::default, None).unwrap();
    for (withdrawn, taken) in [("0", json!([1])), ("1", json!([1, 1]))] {
        host.run().control(Command::Withdraw { id: withdrawn.into() });
        is!(host.all_in("t", "posts-taken", "count"), taken);
    }
    assert!(host.pending().len() == PENDING_MESSAGES && host.node("t").session.can_sleep());
}

#[test]
fn children_go_16_deep_and_their_ids_stay_within_the_limit() {
    let (mut host, root) = (Host::new(&["a"]), "x".repeat(SESSION_ID));
    host.code("a", |input| match input.env.call {
        Call::Mapper(Event::Message(_)) => done([spawn([child(done([]))])]),
        _ => done([]),
    });
    host.node(&root).session.handle_message(good(), Origin::default, None).unwrap();
    is!(host.run().all_in(&root, "turn-ended", "status"), ["done"]);
    assert!(host.nodes.len() == CHILD_DEPTH + 2 && host.nodes.keys().all(|id| id.len() <= SESSION_ID));
    assert!(json!(host.joins()[0]).to_string().contains(&format!("limit of {CHILD_DEPTH}")));
}

#[test]
fn a_parent_shows_a_childs_questions_a_page_at_a_time() {
    let mut host = Host::new(&["a"]);
    host.executor("shell", |rules| rules.approval = Approval::Ask);
    host.tell([spawn([child(done([spawn(vec![shell(); CHILD_QUESTIONS + 1])]))])]);
    let page = host.status().approvals;
    host.control(approve(Some(&page[0].id), false));
    assert_eq!((page.len(), host.status().approvals.len()), (CHILD_QUESTIONS, CHILD_QUESTIONS));
}

#[test]
fn a_long_reason_is_cut() {
    let long = "é".repeat(REASON);
    let mut host = Host::new(&["a"]);
    host.send(json!({ "a": abort(&long) }))
        .tell([spawn([shell(), shell()])])
        .end(0, Attempt::failed("error", &*long));
    host.control(Command::Withdraw { id: long.clone() });
    host.control(Command::Stop { turn: None, reason: Some(long), hold: false });
    let mut reasons = [host.all("turn-ended", "reason"), host.all("control-outcome", "reason")].concat();
    reasons.push(host.all("work-sealed", "seal/failed/message").remove(0));
    assert!(reasons.iter().all(|reason| (REASON - 1..=REASON).contains(&reason.as_str().unwrap().len())));
}
