//! Servers that die, hang or never start, and how healthy servers are ended.

use super::*;

#[tokio::test]
async fn one_that_dies_fails_its_call_and_is_started_again() {
    let rig = Rig::own("", "");
    let first = ok(rig.call("m_pid").await);
    assert_failed(rig.call("m_die").await, "error", "it ended (exit status: 7)\nout of luck");
    assert_ne!(ok(rig.call("m_pid").await), first);
    rig.servers.close().await;
}

#[tokio::test]
async fn s1_a_cancelled_call_is_cancelled_at_the_server_which_goes_on() {
    let rig = Rig::own("", "");
    let first = ok(rig.call("m_pid").await);
    rig.abandon("m_wait").await;
    eventually(async || events(&rig.dir).contains("notifications/cancelled")).await;
    assert_eq!(ok(rig.call("m_pid").await), first);
    rig.servers.close().await;
}

#[tokio::test]
async fn one_that_hangs_is_ended_and_started_again() {
    let rig = Rig::own("", "");
    let first = ok(rig.call("m_pid").await);
    rig.abandon("m_hang").await;
    eventually(async || !is_running(&first)).await;
    assert_ne!(ok(rig.call("m_pid").await), first);
    rig.servers.close().await;
}

#[tokio::test]
async fn one_that_cannot_start_offers_no_tools_and_says_why() {
    for (keys, why) in [
        ("command = ['./absent']", "cannot run `./absent`"),
        ("command = ['sh', '-c', 'echo no licence >&2; exit 3']", "no licence"),
        ("command = ['sleep', '600']\nstartup_ms = 50", "no answer within 50 ms"),
    ] {
        let rig = Rig::new(keys);
        assert!(rig.tools().await.is_empty());
        assert!(rig.servers.problems("s")[0].contains(why), "{:?}", rig.servers.problems("s"));
        assert_failed(rig.call("m_pid").await, "error", why);
        rig.servers.close().await;
    }
}

#[tokio::test]
async fn a_reload_keeps_an_unchanged_server_and_closing_ends_all_that_it_started() {
    let mut rig = Rig::own("", "");
    let pids = [ok(rig.call("m_pid").await), ok(rig.call("m_spawn").await)];
    rig.server = rig.servers.configure(&rig.config).remove("m").unwrap();
    assert_eq!(ok(rig.call("m_pid").await), pids[0]);
    assert!(pids.iter().all(is_running));
    rig.servers.close().await;
    assert!(!pids.iter().any(is_running));
}
