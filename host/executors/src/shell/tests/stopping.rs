use tokio::runtime::Runtime;

use super::*;

/// Each starts a sleeper, which adds its pid to `pids`.
const ESCAPES: [&str; 7] = [
    "sh sleeper &",
    "setsid sh sleeper &",
    "(sh sleeper &);",
    "env -i /bin/sh sleeper &",
    "(setsid env -i /bin/sh sleeper >/dev/null 2>&1 &);",
    "sh -c 'echo $$ >>pids; kill -STOP $$' &",
    "cp /bin/sh './a) Z 1 (b'; './a) Z 1 (b' -c 'echo $$ >>pids; sleep 300; :' &",
];

fn rig() -> Rig {
    let rig = Rig::new("");
    fs::write(rig.file("sleeper"), "echo $$ >>pids; exec sleep 300").unwrap();
    rig
}

fn is_alive(pid: &String) -> bool {
    let status = fs::read_to_string(format!("/proc/{pid}/status"));
    status.is_ok_and(|status| !status.contains("State:\tZ") && !status.contains("State:\tX"))
}

/// Drops the attempt, as a time-out does, once it has written this many pids.
async fn cancel(rig: &Rig, cx: AttemptContext, pids: usize) -> Vec<String> {
    tokio::select! {
        attempt = rig.shell.run(cx) => panic!("it ended by itself: {attempt:?}"),
        pids = rig.lines("pids", pids) => pids,
    }
}

#[tokio::test]
async fn s1_every_descendant_of_a_cancelled_attempt_dies() {
    let rig = rig();
    let pids =
        cancel(&rig, rig.cx(&format!("{} sleep 300; touch next", ESCAPES.join(" "))), ESCAPES.len()).await;
    assert!(pids.iter().all(is_alive));
    rig.shell.end_attempt("s", 1, 1).await;
    assert!(!pids.iter().any(is_alive));
    assert!(!rig.file("next").exists());
}

#[test]
fn s1_a_later_host_finds_each_kind_of_child_by_itself() {
    for escape in ESCAPES {
        let rig = rig();
        let pids = Runtime::new().unwrap().block_on(async {
            assert_eq!(rig.run(escape).await["exit"], 0);
            rig.lines("pids", 1).await
        });
        assert!(is_alive(&pids[0]), "{escape}");
        assert!(subreaper::started_under(&rig.shell.store).is_empty(), "the first host is forgotten");
        Runtime::new().unwrap().block_on(Shell::end_all(&rig.store_id));
        assert!(!is_alive(&pids[0]), "{escape}");
    }
}

#[test]
fn s1_an_orphan_is_found_though_its_shell_exits_after_the_host() {
    let rig = rig();
    let command = "echo $$ >>pids; until [ -e go ]; do sleep 0.01; done; setsid env -i /bin/sh sleeper &";
    let shell = Runtime::new().unwrap().block_on(cancel(&rig, rig.cx(command), 1)).remove(0);
    fs::write(rig.file("go"), "").unwrap();
    Runtime::new().unwrap().block_on(async {
        let pids = rig.lines("pids", 2).await;
        eventually(async || !is_alive(&shell)).await;
        rig.shell.end_session("s").await;
        assert!(!is_alive(&pids[1]));
    });
}

#[tokio::test]
async fn s1_the_marker_and_session_serve_when_the_subreaper_is_dead() {
    let rig = rig();
    let escapes = "setsid sh sleeper & sh sleeper & env -i /bin/sh sleeper &";
    assert_eq!(rig.run(&format!("{escapes} kill -KILL $PPID")).await["exit"], 137);
    let pids = rig.lines("pids", 3).await;
    rig.shell.end_session("s").await;
    assert!(!pids.iter().any(is_alive));
}

#[test]
fn a_background_job_can_still_write_after_the_seal_and_the_host() {
    let rig = rig();
    let job = "(until [ -e go ]; do sleep 0.01; done; head -c 999999 /dev/zero && echo >&2 && echo >wrote) &";
    let seal = Runtime::new().unwrap().block_on(rig.run(&format!("{job} echo sealed")));
    assert_eq!(seal["stdout"], "sealed\n");
    fs::write(rig.file("go"), "").unwrap();
    Runtime::new().unwrap().block_on(rig.lines("wrote", 1));
}

#[tokio::test]
async fn s1_an_ending_reaches_no_other_attempt_session_or_store() {
    let (rig, other_store) = (rig(), rig());
    other_store.run("sh sleeper &").await;
    let mut pids = Vec::new();
    for (session, work, attempt) in [("s", 1, 1), ("s", 1, 11), ("s", 11, 1), ("s/1", 1, 1), ("s ", 1, 1)] {
        let cx = AttemptContext { session: session.into(), work, attempt, ..rig.cx("sh sleeper &") };
        ok(rig.shell.run(cx).await);
        pids = rig.lines("pids", pids.len() + 1).await;
    }
    pids.extend(other_store.lines("pids", 1).await);
    let alive = || pids.iter().map(|pid| u8::from(is_alive(pid))).collect::<Vec<_>>();
    rig.shell.end_session("unknown").await;
    assert_eq!(alive(), [1, 1, 1, 1, 1, 1]);
    rig.shell.end_attempt("s", 1, 1).await;
    assert_eq!(alive(), [0, 1, 1, 1, 1, 1]);
    rig.shell.end_session("s").await;
    assert_eq!(alive(), [0, 0, 0, 1, 1, 1]);
    Shell::end_all(&rig.store_id).await;
    assert_eq!(alive(), [0, 0, 0, 0, 0, 1]);
}

#[tokio::test]
async fn a_handler_for_sigterm_gets_to_finish() {
    let rig = rig();
    let command = "trap 'echo leaving; sleep 0.05 && echo >>tidied; exit' TERM; sh sleeper & wait";
    cancel(&rig, rig.cx(command), 1).await;
    rig.shell.end_attempt("s", 1, 1).await;
    assert_eq!(fs::read_to_string(rig.file("tidied")).unwrap(), "\n");
}

#[tokio::test]
async fn s1_one_that_ignores_sigterm_and_keeps_forking_dies_with_its_children() {
    let rig = rig();
    let forker = "for n in $(seq 1000); do (setsid env -i /bin/sh sleeper &); sleep 0.01; done";
    cancel(&rig, rig.cx(&format!("trap '' TERM; echo $$ >>pids; {forker}")), 3).await;
    rig.shell.end_session("s").await;
    assert!(!rig.lines("pids", 3).await.iter().any(is_alive));
}

#[tokio::test]
async fn s1_a_command_that_has_only_just_started_is_found() {
    let rig = rig();
    for _ in 0..20 {
        assert!(futures_util::FutureExt::now_or_never(rig.shell.run(rig.cx("sleep 300"))).is_none());
        let subreaper = subreaper::started_under(&rig.shell.store).pop().unwrap().group.to_string();
        rig.shell.end_attempt("s", 1, 1).await;
        assert!(!is_alive(&subreaper));
    }
}

#[tokio::test]
async fn without_proc_the_group_is_ended() {
    let rig = rig();
    let pids = cancel(&rig, rig.cx("trap '' TERM; sh sleeper; :"), 1).await;
    let groups = subreaper::started_under(&rig.shell.store).iter().map(|subreaper| subreaper.group).collect();
    tokio::task::spawn_blocking(|| terminate::end_groups(groups)).await.unwrap();
    assert!(!is_alive(&pids[0]));
}
