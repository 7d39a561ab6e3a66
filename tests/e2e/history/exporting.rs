//! Exports that go on while sessions are deleted, and while holders come and go.

use std::fs;
use std::io::Read;
use std::process::Stdio;

use rustix::process::Signal;

use super::*;

/// Its export is far more than a socket holds, and `z` and its attachment come last.
pub fn fill(project: &Project) -> String {
    project.write("large.bin", noise(1, 4 << 20));
    project.run(&["send", "a", "see", "--attach", "large.bin"]).exits(0);
    project.write("large.bin", noise(2, 1 << 20));
    project.run(&["send", "z", "see", "--attach", "large.bin"]).exits(0);
    project.run(&["export"]).exits(0).stdout
}

/// The export is read through `api`, and the sessions are deleted through `project`.
pub fn check_an_export_outlasts_deletions(api: &Client, project: &Project) {
    let whole = fill(project);
    let (status, export) = api.open("GET /v1/export", &[], "");
    // A second export may have to wait for the first, and must hold up no deletion meanwhile.
    let second = api.clone();
    let second = std::thread::spawn(move || second.text("/v1/export"));
    project.run(&["delete", "z"]).exits(0);
    project.tell("z", json!([])).exits(0);
    wait_until("a prune to take the rest", || {
        project.run(&["prune", "--older-than", "1s"]).exits(0);
        sessions(project).is_empty()
    });
    assert!(status == 200 && std::io::read_to_string(export).unwrap() == whole);
    assert!(second.join().unwrap().lines().last().unwrap().contains(r#""kind":"end""#));
}

#[test]
fn an_export_outlasts_deletions_and_their_disk_comes_back_after_it() {
    let (project, _host) = Project::puppet("").served();
    check_an_export_outlasts_deletions(&Client::local(&project), &project);
    wait_until("the disk to be freed", || disk::size(&project) < 1 << 20);
}

/// A command that holds the store until it is ended.
fn follower(project: &Project) -> Running {
    let follower = project.start(&["log", "z", "--follow"]);
    follower.await_output("turn-ended");
    follower
}

#[test]
fn an_export_finishes_when_its_holder_exits() {
    let project = Project::puppet("");
    let whole = fill(&project);

    let holder = follower(&project);
    let mut export = project.command(&["export"]).stdout(Stdio::piped()).spawn().unwrap();
    let (mut pipe, mut first) = (export.stdout.take().unwrap(), [0]);
    pipe.read_exact(&mut first).unwrap();
    holder.signal(Signal::INT);
    holder.wait().exits(130);
    assert!(std::io::read_to_string(first.chain(pipe)).unwrap() == whole && export.wait().unwrap().success());

    fs::create_dir(project.path("out")).unwrap();
    let written = || {
        let draft = fs::read_dir(project.path("out")).unwrap().next()?;
        draft.ok()?.metadata().ok().map(|found| found.len() as usize).filter(|&bytes| bytes > 0)
    };
    for signal in [Signal::INT, Signal::KILL] {
        let holder = follower(&project);
        let export = until("an export that is caught early", || {
            let _none_at_first = fs::remove_file(project.path("out/all.jsonl"));
            let export = project.start(&["export", "--output", "out/all.jsonl"]);
            until("its first bytes", written);
            export.signal(Signal::STOP);
            if written().is_some_and(|bytes| bytes < whole.len() / 2) {
                return Some(export);
            }
            export.signal(Signal::CONT);
            export.wait().exits(0);
            None
        });
        holder.signal(signal);
        holder.wait();
        export.signal(Signal::CONT);
        export.wait().exits(0);
        assert!(project.read("out/all.jsonl") == whole);
    }
}
