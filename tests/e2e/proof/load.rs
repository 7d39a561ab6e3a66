//! Messages that count themselves, and the checks that each of them did so once.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;

pub const SESSIONS: [&str; 4] = ["a", "b", "c", "d"];

/// For each of `SESSIONS`, the ids that were acknowledged.
pub type Acknowledged = [BTreeSet<String>; SESSIONS.len()];

/// It counts itself, then the join of its work, and then by a post in the session `sum`.
pub fn message(rng: &mut Rng, session: &str, id: &str) -> Value {
    let (executor, input) = match rng.u8(..5) {
        0 => ("session", json!({ "body": { "do": [{ "incr": "n" }] } })),
        1 | 2 => ("timer", json!({ "ms": 2 })),
        _ => ("echo", json!(1)),
    };
    let report = post("sum", json!([{ "incr": "n" }, { "reply": [session, id] }]));
    let steps = json!([{ "incr": "n" }, spawn(executor, input, json!([{ "incr": "joins" }, report]))]);
    // A large one takes several writes, so that a kill can fall between them.
    let size = if rng.u8(..16) == 0 { 200_000 } else { 10 };
    json!({ "id": id, "wait": rng.u8(..4) == 0, "body": { "do": steps, "noise": noise(rng.u64(..), size) } })
}

/// Gives the ids that each session took, in order.
pub fn check_messages(client: &Client, acknowledged: &Acknowledged) -> Vec<Vec<String>> {
    let check = |(session, acknowledged): (&str, &BTreeSet<String>)| {
        let admitted = client.records(session, "message-admitted");
        let ids: Vec<_> = admitted.iter().map(|each| each["id"].as_str().unwrap().to_owned()).collect();
        let distinct = BTreeSet::from_iter(ids.clone());
        assert_eq!(distinct.len(), ids.len(), "`{session}` took a message twice");
        assert!(acknowledged.is_subset(&distinct), "`{session}` lost {:?}", acknowledged - &distinct);
        ids
    };
    SESSIONS.into_iter().zip(acknowledged).map(check).collect()
}

/// Waits until all that the messages set going is over.
pub fn check_that_each_counts_once(project: &Project, client: &Client, acknowledged: &Acknowledged) {
    let taken = check_messages(client, acknowledged);
    let total = taken.iter().map(Vec::len).sum::<usize>() as u64;
    wait_until("every post to arrive", || counter(project, "sum", "n") >= total);
    let reports = client.records("sum", "turn-ended");
    for (session, ids) in SESSIONS.into_iter().zip(taken) {
        assert_eq!(["n", "joins"].map(|key| counter(project, session, key)), [ids.len() as u64; 2]);
        let from_it = reports.iter().map(|each| &each["reply"]).filter(|report| report[0] == session);
        assert_eq!(
            Vec::from_iter(from_it.map(|report| &report[1])),
            Vec::from_iter(&ids),
            "from `{session}`"
        );
        check_children(client, session);
    }
    assert_eq!(counter(project, "sum", "n"), total);
}

fn check_children(client: &Client, session: &str) {
    for sealed in client.records(session, "work-sealed") {
        assert!(sealed["seal"].get("ok").is_some(), "in `{session}`: {sealed}");
        if sealed["executor"] == "session" {
            let child = format!("{session}~{}", sealed["work"]);
            assert_eq!(client.records(&child, "turn-started").len(), 1, "the turns of `{child}`");
        }
    }
}
