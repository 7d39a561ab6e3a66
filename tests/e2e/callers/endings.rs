//! The stream of all sessions' turn endings.

use std::collections::BTreeSet;

use super::*;

fn key(event: &Event) -> String {
    format!("{} {}", event.data["session"].as_str().unwrap(), event.data["turn"])
}

#[test]
fn it_has_every_ending_in_scope_and_resumes_over_a_restart() {
    let project = Project::puppet("");
    let (host, api) = listening(&project);
    api.send("a", &waiting_for(json!([])));
    let (operator, _) = api.scoped("ops", &["b*"], &["inspect"]);
    let (mut all, mut scoped) = (api.follow("/v1/turns"), operator.follow("/v1/turns"));
    assert_eq!([all.next().unwrap().name, scoped.next().unwrap().name], ["ready"; 2]);
    api.send("a", &waiting_for(json!([{ "reply": 7 }])));
    api.send("b", &waiting_for(json!([{ "abort": "no" }])));
    let [first, second] = [all.next().unwrap(), all.next().unwrap()];
    assert_eq!((key(&first), &first.data["reply"]), ("a 2".to_owned(), &json!(7)));
    assert_eq!((&second.data["status"], &second.data["reason"]), (&json!("aborted"), &json!("no")));
    assert_eq!(scoped.next().unwrap().data, second.data);

    drop(host);
    for session in ["b", "c", "c"] {
        project.tell(session, json!([])).exits(0);
    }
    let (_host, api) = listening(&project);
    let resumed = api.follow(&format!("/v1/turns?after={}", second.id)).skip(1).map(|event| key(&event));
    let unseen = resumed.filter(|key| !["a 2", "b 1"].contains(&&**key)).take(3);
    assert_eq!(BTreeSet::from_iter(unseen), ["b 2", "c 1", "c 2"].map(str::to_owned).into());
    let mut past = operator.at(&api).follow("/v1/turns?since=1h").skip(1).map(|event| key(&event));
    assert_eq!([past.next().unwrap(), past.next().unwrap()], ["b 1", "b 2"]);
    api.send("b", &waiting_for(json!([])));
    assert_eq!(past.next().unwrap(), "b 3");
}

#[test]
fn a_reader_that_falls_far_behind_gets_each_ending_once() {
    let project = Project::puppet("");
    project.tell("warm", json!([])).exits(0);
    project.link_cache();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let host = flatrun::Host::builder().config(project.path("flatrun.toml")).open().await.unwrap();
        let (mut endings, mut seen) = (host.turn_endings(None).unwrap(), BTreeSet::new());
        let send = async |number: u32| {
            host.session(format!("s{}", number % 50))
                .send(flatrun::Message::new(json!({ "do": [] })))
                .await
                .unwrap()
        };
        for (sent, unread) in [(0..1, 1), (1..1500, 1499), (1500..1501, 1)] {
            futures_util::future::join_all(sent.map(send)).await;
            for _ in 0..unread {
                let ending = endings.next().await.unwrap();
                assert!(seen.insert((ending.session, ending.turn)));
            }
        }
        host.close().await.unwrap();
    });
}
