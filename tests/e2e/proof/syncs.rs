//! The order of the host's system calls, as strace saw them.

use std::collections::BTreeMap;
use std::{fs, thread};

use super::*;

const SENDERS: usize = 4;
const EACH: usize = 10;

/// Has messages acknowledged, several at a time. Gives their ids, and the calls that the host made.
fn trace(durability: &str) -> (Vec<String>, String) {
    let project = Project::new(&format!(
        "durability = '{durability}'\n[[mapper]]\nname = 'p'\ncomponent = '$GUESTS/puppet.wasm'"
    ));
    let calls = "trace=write,writev,sendto,sendmsg,fsync,fdatasync";
    let _host = serve_under(&project, &strace(&["-y", "-s", "65536", "-e", calls, "-o", "trace"]));
    let ids: Vec<String> = (0..SENDERS * EACH).map(|number| format!("message-{number:03}")).collect();
    let store = &project.path(".flatrun");
    thread::scope(|scope| {
        for (sender, ids) in ids.chunks(EACH).enumerate() {
            scope.spawn(move || {
                for id in ids {
                    let body = json!({ "do": [{ "reply": id }] });
                    let message = json!({ "id": id, "body": body, "wait": sender % 2 == 0 });
                    assert!(try_send(store, &format!("s{sender}"), &message));
                }
            });
        }
    });
    let is_whole = |trace: &String| trace.matches("HTTP/1.0 20").count() == ids.len();
    let trace = until("the whole trace", || fs::read_to_string(project.path("trace")).ok().filter(is_whole));
    (ids, trace)
}

/// How many of the messages were on disk before the host began to acknowledge them.
fn synced_first((ids, trace): (Vec<String>, String)) -> usize {
    // All that was written to the log, how much of that is synced, and each thread's call under way.
    let (mut log, mut synced, mut begun) = (String::new(), 0, BTreeMap::new());
    let mut count = 0;
    for line in trace.lines() {
        let (thread, call) = line.split_once(' ').map(|(thread, call)| (thread, call.trim())).unwrap();
        if call.contains("HTTP/1.0 20") {
            let id = ids.iter().find(|id| call.contains(*id)).unwrap();
            // Records are compressed, but the same batch has a key with the id: `m` as the message is answered,
            // and `f` as it is admitted.
            let kind = if call.contains("HTTP/1.0 200") { 'm' } else { 'f' };
            count += usize::from(log[..synced].contains(&format!("\\0{kind}{id}")));
        }
        if !call.starts_with("<...") {
            begun.insert(thread, (call, log.len()));
        }
        let Some((began, written)) = begun.remove(thread).filter(|(began, _)| began.contains(".jnl>")) else {
            continue;
        };
        if call.ends_with("<unfinished ...>") {
            begun.insert(thread, (began, written));
        } else if began.starts_with("write(") {
            log += &began[began.find('"').unwrap() + 1..began.rfind('"').unwrap()];
        } else if call.ends_with("= 0") {
            synced = synced.max(written);
        }
    }
    count
}

#[test]
fn each_acknowledgement_follows_the_sync_of_its_record() {
    assert_eq!(synced_first(trace("sync")), SENDERS * EACH);
}

#[test]
fn the_trace_shows_when_it_does_not() {
    assert_eq!(synced_first(trace("process")), 0);
}
