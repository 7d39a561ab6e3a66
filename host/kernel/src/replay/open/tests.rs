//! Journals are written out here, so that each test has just the open work that it is about.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use serde_json::{Value, json};

use super::*;
use crate::json::Json;
use crate::line;
use crate::program::{Effect, Outcome};

const NOW: u64 = 1000;
const TERMS: Terms = Terms { now: NOW, window: None };

struct Journal {
    rewind: Rewind,
    collector: SampleCollector,
}

impl Journal {
    fn new(session: &str) -> Self {
        Self { rewind: Rewind::new(session, Vec::new()), collector: SampleCollector::new(session) }
    }

    fn add(&mut self, kind: &str, mut record: Value) -> u64 {
        let seq = self.rewind.state.seq() + 1;
        (record["seq"], record["at"], record["kind"]) = (seq.into(), 0.into(), kind.into());
        let line = line::read(&record.to_string()).unwrap();
        self.collector.read(&line);
        self.rewind.apply(line).unwrap();
        seq
    }

    /// Each item is an executor, its input and more fields of its record. It gives the batch's id.
    fn spawn(&mut self, join: Value, items: &[(&str, Value, Value)]) -> u64 {
        let after = json!({ "label": "next", "captured": null });
        let terms = json!({ "program": "p", "size": items.len(), "join": join, "after": after, "depth": 0 });
        let batch = self.add("batch-opened", terms);
        for ((executor, input, mut more), work) in items.iter().cloned().zip(batch + 1..) {
            (more["work"], more["batch"]) = (work.into(), batch.into());
            (more["executor"], more["input"]) = (executor.into(), input);
            self.add("work-minted", more);
        }
        batch
    }

    fn seal(&mut self, work: u64, seal: Value) {
        self.add("work-sealed", json!({ "work": work, "executor": "any", "seal": seal }));
    }

    /// The ways of its last continuation.
    fn ways(self, others: Option<Self>) -> Ways {
        let (own, others) =
            (self.collector.finish(), others.map(|it| it.collector.finish()).unwrap_or_default());
        self.rewind.ways(
            &self.rewind.open().pop().unwrap(),
            &SampleSources { own: &own, others: &others },
            &TERMS,
        )
    }
}

fn work(executor: &str) -> (&str, Value, Value) {
    (executor, json!({}), json!({}))
}

fn timer(at: u64) -> (&'static str, Value, Value) {
    ("timer", json!({ "at": at }), json!({}))
}

fn inbox(topic: &str) -> (&'static str, Value, Value) {
    ("inbox", json!({ "topic": topic }), json!({}))
}

/// A session in which these items sealed so.
fn lender(items: &[(&str, Value, Value)], seals: &[Value]) -> Journal {
    let mut journal = Journal::new("lender");
    let batch = journal.spawn(json!("all"), items);
    seals.iter().zip(batch + 1..).for_each(|(seal, work)| journal.seal(work, seal.clone()));
    journal
}

/// Each way's events, as their seals' results or kinds.
fn seals(ways: &Ways) -> Value {
    let short = |seal: Value| match (seal.get("ok"), seal.get("failed")) {
        (Some(result), _) => result.clone(),
        (_, Some(failure)) => failure["kind"].clone(),
        _ => "lost".into(),
    };
    let event = |arrival: &Arrival| {
        let Event::Joined(joined) = &arrival.event else { panic!("{arrival:?}") };
        Value::from_iter(joined.seals.iter().map(|it| short(Json::of(&it.seal).read().unwrap())))
    };
    ways.ways.iter().map(|way| Value::from_iter(way.iter().map(event))).collect()
}

#[test]
fn each_item_of_a_race_wins_once_but_for_a_timer_that_cannot() {
    let mut journal = Journal::new("s");
    journal.spawn(json!({ "first": 1 }), &[timer(9000), inbox("pay-2"), timer(5000)]);
    let paid = json!({ "ok": { "topic": "pay-1", "attachments": [{ "media_type": "a/b", "digest": "d" }] } });
    let ways = journal.ways(Some(lender(&[timer(1), inbox("pay-1")], &[json!({ "ok": 1 }), paid])));
    let message = json!({ "topic": "pay-2", "attachments": [{ "media_type": "a/b", "digest": "d" }] });
    assert_eq!(seals(&ways), json!([[["lost", message, "lost"]], [["lost", "lost", 5000]]]));
    let told: Vec<_> =
        ways.ways.iter().map(|way| (way[0].at, way[0].is_known, way[0].attached.len())).collect();
    assert_eq!((told, ways.lacking), (vec![(NOW, false, 1), (5000, true, 0)], None));
}

#[test]
fn a_race_for_two_keeps_the_seal_that_it_has_and_can_be_lost() {
    let mut journal = Journal::new("s");
    let batch = journal.spawn(json!({ "first": 2 }), &[work("a"), work("b"), work("c")]);
    journal.seal(batch + 2, json!({ "ok": "own" }));
    let down = json!({ "failed": { "kind": "down", "message": "" } });
    let mut other =
        lender(&[work("a"), work("b"), work("c")], &[json!({ "ok": "a" }), down.clone(), down.clone()]);
    let again = other.spawn(json!("all"), &[work("a")]);
    other.seal(again + 1, down);
    let ways = journal.ways(Some(other));
    assert_eq!(
        seals(&ways),
        json!([[["a", "own", "lost"]], [["down", "own", "down"]], [["a", "own", "down"]]])
    );
    assert_eq!(ways.lacking.as_deref(), Some("no result of `c` was found to borrow"));
}

#[test]
fn work_with_nothing_to_borrow_is_still_tried_on_its_time_out() {
    let mut journal = Journal::new("s");
    journal.spawn(
        json!("all"),
        &[("echo", json!(7), json!({})), ("http", json!({}), json!({ "timeout_ms": 50 }))],
    );
    let ways = journal.ways(None);
    assert_eq!((seals(&ways), ways.ways[0][0].at), (json!([[[7, "timeout"]]]), NOW + 50));
    assert_eq!(ways.lacking.as_deref(), Some("no result of `http` was found to borrow"));
}

#[test]
fn an_each_batch_joins_in_order_down_to_its_last() {
    let mut journal = Journal::new("s");
    journal.spawn(json!("each"), &[timer(3000), timer(2000), ("echo", json!("e"), json!({}))]);
    let ways = journal.ways(None);
    assert_eq!(seals(&ways), json!([[["e"], [2000], [3000]]]));
    let remaining = ways.ways[0]
        .iter()
        .map(|it| Json::of(&it.event).read::<Value>().unwrap()["joined"]["remaining"].take());
    assert_eq!(Value::from_iter(remaining), json!([2, 1, 0]));
}

#[test]
fn the_same_position_is_borrowed_before_the_same_session_and_that_before_another() {
    let both = [work("http"), work("http")];
    let other = || lender(&both, &[json!({ "ok": "their user" }), json!({ "ok": "their cart" })]);
    let mut journal = lender(&both, &[json!({ "ok": "my user" })]);
    journal.spawn(json!("all"), &both);
    assert_eq!(seals(&journal.ways(Some(other()))), json!([[["my user", "their cart"]]]));
}

#[test]
fn a_wide_batch_has_few_ways_and_none_that_is_too_large() {
    let wide = |join, seal: Value| {
        let mut journal = Journal::new("s");
        journal.spawn(join, &[vec![work("http"); 200], vec![timer(5000)]].concat());
        journal.ways(Some(lender(&[work("http")], &[json!({ "ok": seal })])))
    };
    let race = wide(json!({ "first": 1 }), json!(1));
    assert!(race.ways.len() == 2 && race.lacking.unwrap().contains("one of each kind"));
    let all = wide(json!("all"), json!(1));
    assert_eq!((all.ways.len(), all.lacking), (1, None));
    let heavy = wide(json!("all"), json!("x".repeat(1 << 20)));
    assert!(heavy.ways.is_empty() && heavy.lacking.unwrap().contains("64 MiB"));
}

#[test]
fn a_question_is_settled_with_a_borrowed_answer_and_a_yes_and_a_no() {
    let raise = |journal: &mut Journal| {
        let holder =
            json!({ "program": { "name": "p", "after": { "label": "sure", "captured": 1 }, "depth": 0 } });
        let raised = json!({
            "id": "1", "condition": "need-elicit", "class": "SYSCALL_BLOCK", "restarts": [], "meta": null, "holder": holder,
        });
        journal.add("condition-raised", raised);
    };
    let (mut journal, mut other) = (Journal::new("s"), Journal::new("lender"));
    raise(&mut journal);
    raise(&mut other);
    let settled = json!({ "id": "1", "condition": "need-elicit", "restart": "answer", "payload": 5, "actor": "a", "depth": 0 });
    other.add("condition-settled", settled);
    let told = journal.ways(Some(other)).ways.into_iter().map(|way| match &way[0].event {
        Event::Settled(it) => format!("{} {}", it.restart, it.payload),
        event => panic!("{event:?}"),
    });
    assert_eq!(Vec::from_iter(told), ["answer 5", "confirm null", "reject null"]);
}

#[test]
fn a_join_sees_its_tool_results_and_may_append_after_them() {
    let mut journal = Journal::new("s");
    let calls = json!([{ "id": "c", "name": "echo", "arguments": {} }]);
    journal
        .add("cell-appended", json!({ "index": 0, "cell": { "assistant": { "text": "", "calls": calls } } }));
    journal.spawn(json!("all"), &[("echo", json!("found"), json!({ "call_id": "c" }))]);
    let (mut rewind, none) = (journal.rewind, Samples::default());
    let open = rewind.open().remove(0);
    let way = rewind.ways(&open, &SampleSources { own: &none, others: &none }, &TERMS).ways.remove(0);
    let setup = setup_of(BTreeMap::from([("p".to_owned(), crate::setup::unconfigured("p"))]));
    let append: Effect = Json::from(json!({ "append": { "user": { "text": "go on" } } })).read().unwrap();
    let outcome = Some(Outcome::Done(vec![append]));
    let run = |input: &crate::session::RunInput, tables: &Arc<crate::state::Tables>| {
        assert!(Json::of(&tables.cells[1].cell).as_str().contains("found"));
        assert_eq!((input.env.views.cells, input.env.views.open_work), (2, 0));
        Ok::<_, Infallible>(outcome.clone())
    };
    let mut tables = rewind.tables();
    let Ok(runs) = rewind.run_open((&setup, &TERMS), (&open, &way[0]), (&mut tables, false), run);
    assert_eq!((&runs[0].outcome, rewind.tables().cells.len()), (&outcome, 1));
}

#[test]
fn topics_with_ids_in_them_do_not_crowd_out_other_samples() {
    let mut pool = Samples::default();
    let mut journal = Journal::new("s");
    journal.spawn(json!("all"), &[inbox("wanted"), work("http")]);
    let wanted = journal.rewind.wants(&journal.rewind.open()[0]);
    for n in 0..3000 {
        let topic = format!("pay-{n}");
        pool.absorb(lender(&[inbox(&topic)], &[json!({ "ok": n })]).collector.finish(), &wanted);
    }
    let last = lender(&[inbox("wanted"), work("http")], &[json!({ "ok": "a" }), json!({ "ok": "b" })]);
    pool.absorb(last.collector.finish(), &wanted);
    let sources = SampleSources { own: &Samples::default(), others: &pool };
    let ways = journal.rewind.ways(&journal.rewind.open()[0], &sources, &TERMS);
    assert_eq!(seals(&ways), json!([[["a", "b"]]]));
    assert!(pool.len() < 5000, "{}", pool.len());
}
