//! The order of work on files, executors that ask for themselves, and grants for commands.

use flatrun_kernel::setup::FileUse;

use crate::driver::*;

/// `http` stands for a tool that changes files.
fn with_files() -> Host {
    let mut host = Host::new(&["a"]);
    host.executor("read", |rules| rules.files = Some(FileUse::Reads));
    host.executor("http", |rules| rules.files = Some(FileUse::Changes));
    host.executor("shell", |rules| rules.files = Some(FileUse::Commands));
    host
}

fn each(executors: &[&str]) -> Effect {
    spawn(executors.iter().map(|executor| work(executor, json!({}))))
}

#[test]
fn a_change_waits_for_all_before_it_and_reads_run_together_also_after_a_crash() {
    let mut host = with_files();
    host.tell([each(&["read", "read", "http", "http", "read", "read", "shell"])]);
    is!(host.started(), ["read", "read", "shell"]);
    is!(host.finish(0).started().len(), 3);
    is!(host.finish(1).started()[3..], ["http"]);
    // The work that had started is repeated.
    is!(host.crash().started()[4..], ["http"]);
    is!(host.finish(4).started()[5..], ["http"]);
    is!(host.finish(5).started()[6..], ["read", "read"]);
}

#[test]
fn one_batch_does_not_wait_for_another() {
    let mut host = with_files();
    is!(host.tell([each(&["http"]), each(&["http"])]).started().len(), 2);
}

#[test]
fn work_that_asks_for_itself_starts_unapproved_only_to_ask() {
    let mut host = with_files();
    host.executor("http", |rules| (rules.approval, rules.asks_itself) = (Approval::Ask, true));
    let change = Some(("/a".to_owned(), "+b".to_owned()));
    host.tell([each(&["http", "http"])]).end(0, Attempt::NeedApproval { change });
    is!(
        host.status().approvals[0].meta,
        json!({ "executor": "http", "input": {}, "always": ["http"], "path": "/a", "diff": "+b" })
    );
    host.control(approve(None, false));
    host.finish(1);
    is!(Vec::from_iter(host.dispatches().iter().map(|(_, it)| it.must_ask)), [true, false, true]);
}

#[test]
fn a_revoke_reaches_work_that_waits_for_its_turn() {
    let mut host = Host::new(&["a"]);
    host.executor("shell", |rules| (rules.approval, rules.limit) = (Approval::Ask, Some(1)));
    let id = host.tell([spawn([shell(), shell()])]).status().approvals[0].id.clone();
    host.control(approve(Some(&id), true));
    is!(host.tell([spawn([shell()])]).status().approved, ["shell: ls"]);
    host.rejects(Command::Revoke { grant: Some("rm".into()) }, "no-grant");
    host.control(Command::Revoke { grant: Some("ls".into()) });
    is!((host.finish(0).finish(1).state(), host.started().len()), ("blocked", 2));
}
