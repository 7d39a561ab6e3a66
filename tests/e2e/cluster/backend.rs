//! Hooks, schedules, rates, queues and search, when each may be any host's to do.

use super::*;
use crate::backend::search::{ids, set};
use crate::backend::{assert_at_most, assert_every_second, firings, hooks, in_queue, spawn_all, times};

fn hosts<const N: usize>(cluster: &Cluster, more: &str) -> [Host; N] {
    [(); N].map(|()| Host::start(Project::new(&(cluster.config("any", &cluster.store()) + more))))
}

/// Waits until the host that has the role is the first that joined.
fn await_role(cluster: &Cluster, role: &str) {
    let query =
        format!("select count(*) from flatrun.sessions where id = chr(1) || '{role}' and owner is not null");
    wait_until("the role to be taken", || cluster.database.sql(&query) == "1");
}

#[test]
fn a_rate_holds_over_all_hosts_and_when_the_one_that_gives_permits_dies() {
    let (cluster, more) = (Cluster::new(SHORT_LEASE), "[executor.echo]\nrate = '5/s'");
    let [a] = hosts(&cluster, more);
    await_role(&cluster, "permits");
    let [b, c] = hosts(&cluster, more);
    let sessions = Vec::from_iter((0..6).map(|n| format!("s{n}")));
    for (id, host) in sessions.iter().zip([&a, &b, &c].iter().cycle()) {
        host.api.submit(id, json!([spawn_all(vec![in_queue("echo", json!(1), json!({})); 4])]));
    }
    wait_until("some starts", || times(&b.api, &sessions, "work-started").len() >= 8);
    drop(a.kill());
    sessions.iter().for_each(|id| _ = b.api.await_record(id, "turn-ended", 1));
    assert_at_most(5, 1000, &times(&c.api, &sessions, "work-started"));
    assert_sound(&b.project);
}

#[test]
fn a_limit_holds_over_all_hosts_through_a_hand_over_and_for_a_command() {
    let (cluster, more) = (Cluster::new(LONG_LEASE), "[queue.q]\nlimit = 2\nper_key.limit = 1");
    let [a] = hosts(&cluster, more);
    await_role(&cluster, "permits");
    let [b] = hosts(&cluster, more);
    let nap = |key: usize| in_queue("timer", json!({ "ms": 150 }), json!({ "queue": "q", "key": key }));
    let sessions = Vec::from_iter((0..6).map(|n| format!("s{n}")));
    for (n, (id, host)) in sessions.iter().zip([&a, &b].iter().cycle()).enumerate() {
        host.api.submit(id, json!([spawn_all(vec![nap(n % 3); 3])]));
    }
    b.api.await_record("s1", "work-sealed", 1);
    let folder = a.shut_down();
    folder.tell("own", json!([spawn_all([nap(9)])])).exits(0);
    sessions.iter().for_each(|id| _ = b.api.await_record(id, "turn-ended", 1));
    let most_at_once = |sessions: &[String]| {
        let (starts, ends) =
            (times(&b.api, sessions, "work-started"), times(&b.api, sessions, "work-sealed"));
        (1..).zip(&starts).map(|(count, at)| count - ends.partition_point(|end| end <= at)).max().unwrap()
    };
    assert!(most_at_once(&[sessions, vec!["own".to_owned()]].concat()) <= 2);
    assert_eq!(most_at_once(&["s0".to_owned(), "s3".to_owned()]), 1);
}

#[test]
fn each_firing_happens_once_when_the_host_that_sends_them_dies_or_leaves() {
    let (cluster, more) =
        (Cluster::new(SHORT_LEASE), "[schedule.tick]\ncron = '* * * * * *'\nsession = 's'\nmissed = 'all'");
    let [a] = hosts(&cluster, more);
    await_role(&cluster, "schedules");
    let [b, c] = hosts(&cluster, more);
    let await_more = |host: &Host| {
        let before = firings(&host.api).len();
        wait_until("more firings", || firings(&host.api).len() > before + 1);
    };
    await_more(&c);
    drop(a.kill());
    await_more(&c);
    b.shut_down();
    await_more(&c);
    assert_every_second(&firings(&c.api));
}

#[test]
fn a_redelivery_to_another_host_is_taken_once() {
    let cluster = Cluster::new(LONG_LEASE);
    let both: [Host; 2] = hosts(&cluster, &hooks::hook("stripe", "session = 's'"));
    let duplicates = both.iter().zip([r#"{"id":"e","n":1}"#, r#"{"id":"e","n":2}"#]).map(|(host, body)| {
        host.project.write("new", hooks::SECRET);
        hooks::deliver(&host.api, &hooks::signed("stripe", "d", 0, &[hooks::SECRET], body), body).1["duplicate"].take()
    });
    assert_eq!(Value::from_iter(duplicates), json!([false, true]));
}

#[test]
fn an_index_that_one_host_adds_is_whole_though_another_goes_on_writing() {
    let (_cluster, [a, b]) = Cluster::with_hosts(["a", "b"]);
    let write = |api: &Client, n| (0..30).for_each(|id| set(api, &format!("s{id:02}"), json!({ "n": n })));
    write(&b.api, 0);
    let api = b.api.clone();
    let writer = std::thread::spawn(move || (1..=5).for_each(|n| write(&api, n)));
    a.project.write("flatrun.toml", a.project.read("flatrun.toml") + "index = ['n']");
    assert_ne!(ids(&a.project, "sessions --where n>=0"), "");
    writer.join().unwrap();
    assert_eq!(
        [ids(&b.project, "sessions --where n<5"), ids(&b.project, "delete --where n=5 --dry-run")]
            .map(|it| it.len()),
        [0, 119]
    );
    assert_sound(&a.project);
}
