//! Commands that share one store.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::{fs, thread};

use rustix::process::Signal;

use super::*;

#[test]
fn commands_that_start_at_one_moment_on_a_new_store_all_work() {
    let project = Project::puppet(TRUSTING);
    let steps = json!([{ "incr": "n" }, spawn_shell("true", json!([{ "reply-get": "n" }]))]);
    let senders: Vec<_> = (0..10).map(|_| begin(&project, "s", steps.clone(), &[])).collect();
    let readers: Vec<_> = (0..4).map(|_| project.start(&["sessions"])).collect();
    let mut counts: Vec<_> = senders.into_iter().map(|it| it.wait().reply().as_u64()).collect();
    readers.into_iter().for_each(|reader| drop(reader.wait().exits(0)));
    counts.sort_unstable();
    assert_eq!(counts, (1..=10).map(Some).collect::<Vec<_>>());
    assert!(project.records("s", "work-sealed").iter().all(|sealed| sealed["seal"]["ok"]["exit"] == 0));
}

#[test]
fn commands_that_must_not_be_done_twice_each_say_what_happened_as_holders_come_and_go() {
    let project = Project::puppet("");
    project.tell("seed", json!([])).exits(0);
    let at_once = |command: &dyn Fn(&str) -> Vec<String>| {
        let start = |number| {
            project.start(&Vec::from_iter(command(&format!("s{number}")).iter().map(String::as_str)))
        };
        let started: Vec<_> = (0..16).map(start).collect();
        Vec::from_iter(started.into_iter().map(|command| command.wait().exits(0)))
    };
    let words =
        |line: &'static str| move |id: &str| line.replace("ID", id).split(' ').map(String::from).collect();
    at_once(&words("fork seed ID"));
    at_once(&words("export ID --output ID.jsonl"));
    for line in ["delete ID", "import ID.jsonl", "delete ID"] {
        assert!(at_once(&words(line)).iter().all(|ran| ran.line() == json!({ "sessions": 1 })), "{line}");
    }
    assert_eq!(project.run(&["sessions"]).exits(0).line()["session"], "seed");
}

#[test]
fn a_holder_that_is_done_first_lets_anothers_work_seal_and_hands_over() {
    let project = Project::puppet(TRUSTING);
    let holder = begin(&project, "first", json!([shell(GATE)]), &[]);
    project.await_file("began");
    let second = json!({ "command": GATE.replace("began", "second").replace("go ", "on ") });
    let client = begin(&project, "second", json!([spawn("shell", second, json!([shell("echo more")]))]), &[]);
    project.await_file("second");

    project.write("go", "");
    holder.await_output("done");
    assert_eq!(project.status("second")["state"], "running");
    project.write("on", "");
    holder.wait().exits(0);
    assert_eq!(seal(&client.wait().exits(0).line())["ok"]["stdout"], "more\n");
    assert_eq!(project.records("second", "work-sealed")[0]["seal"]["ok"]["exit"], 0);
}

#[test]
fn a_sender_and_a_follower_outlive_a_holder_that_is_killed() {
    let (project, host) = Project::puppet(TRUSTING).served();
    let follower = project.start(&["log", "s", "--follow"]);
    let sender = begin(&project, "s", json!([shell(GATE)]), &[]);
    project.await_file("began");
    follower.await_output("work-started");
    drop(host);

    assert_eq!(seal(&sender.wait().exits(0).line()), "abandoned");
    follower.await_output("turn-ended");
    follower.signal(Signal::INT);
    assert_eq!(follower.wait().exits(130).lines(), journal(&project, "s"));
    assert_eq!(project.records("s", "message-admitted").len(), 1);
}

#[test]
fn serve_takes_the_store_from_a_follower_which_goes_on() {
    let project = Project::puppet("");
    project.tell("s", json!([])).exits(0);
    let follower = project.start(&["log", "s", "--follow"]);
    follower.await_output("turn-ended");
    let _host = project.serve(&[]);
    project.tell("s", json!([{ "reply": "served" }])).exits(0);
    follower.await_output("served");
    follower.signal(Signal::INT);
    follower.wait().exits(130);
}

#[test]
fn w6_an_approval_whose_answer_is_lost_does_not_approve_the_next_command() {
    let (project, _host) = Project::puppet("").served();
    project.tell("s", json!([spawn_shell("true", json!([shell("touch unseen")]))])).exits(3);
    let (socket, real) = (project.path(".flatrun/socket"), project.path(".flatrun/real"));
    fs::rename(&socket, &real).unwrap();
    let relay = UnixListener::bind(socket).unwrap();
    thread::spawn(move || {
        for (caller, real) in relay.incoming().flatten().zip(std::iter::repeat(real)) {
            thread::spawn(move || lose_the_first_approval(&caller, real));
        }
    });
    let refused = project.run(&["approve", "s"]).exits(1);
    assert_eq!(refused.line()["outcome"], "unknown-question");
    assert!(refused.stderr.contains("may have carried it out"), "{refused:?}");
    assert_eq!(project.status("s")["approvals"][0]["meta"]["input"]["command"], "touch unseen");
}

/// Relays a connection, but breaks it in place of the answer to an approval, once the next is asked for.
fn lose_the_first_approval(mut caller: &UnixStream, real: PathBuf) -> io::Result<()> {
    let mut host = UnixStream::connect(&real)?;
    let (mut from, mut to) = (caller.try_clone()?, host.try_clone()?);
    thread::spawn(move || io::copy(&mut from, &mut to));
    let (api, mut buffer) = (Client::Socket(real), [0; 4096]);
    loop {
        let length = host.read(&mut buffer)?;
        if String::from_utf8_lossy(&buffer[..length]).contains(r#""outcome":"approved""#) {
            wait_until("the session to rest", || api.get("/v1/sessions/s").1["state"] != "running");
            return caller.shutdown(Shutdown::Both);
        }
        if length == 0 {
            return Ok(());
        }
        caller.write_all(&buffer[..length])?;
    }
}
