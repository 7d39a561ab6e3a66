//! The same through the Rust API.

use std::collections::BTreeMap;
use std::time::Duration;

use flatrun::{AnswerStatus, Error, Host, Message, RetriedStatus};

use super::*;

#[tokio::test]
async fn an_embedder_has_all_of_it() {
    let project = Project::puppet("");
    project.tell("s", json!([{ "incr": "n" }])).exits(0);
    project.link_cache();
    let host = Host::builder().config(project.path("flatrun.toml")).open().await.unwrap();

    let fork = host.session("s").fork("f", Some(1)).await.unwrap();
    assert!(matches!(fork.fork("s", None).await, Err(Error::Conflict(_))));
    fork.send(Message::new(json!({ "do": [{ "abort": "no" }] }))).await.unwrap();
    let turn = fork.retry(None).await.unwrap().turn.unwrap();
    assert_eq!((turn, fork.turn(turn).await.unwrap().status), (3, AnswerStatus::Aborted));
    let failed = host.failed(Some(Duration::from_secs(3600)), None).await.unwrap();
    assert_eq!((failed.len(), host.failed(None, failed.last()).await.unwrap()), (1, vec![]));
    let with = BTreeMap::from([("p".to_owned(), std::fs::read(guest("steps")).unwrap())]);
    assert_eq!(fork.replay(with).await.unwrap().changed, 3);

    let (mut export, mut events) = (Vec::new(), fork.events(u64::MAX).unwrap());
    fork.export(&mut export).await.unwrap();
    assert_eq!(fork.delete().await.unwrap(), 1);
    assert!(matches!(events.next().await, Err(Error::UnknownSession(_))));
    assert!(matches!(host.import(&export[..export.len() / 2]).await, Err(Error::Invalid(_))));
    assert_eq!(host.import(&export[..]).await.unwrap(), 1);
    assert_eq!(host.replay(BTreeMap::new()).await.unwrap().runs, 4);
    let retried = host.retry_all(None).await.unwrap().remove(0);
    assert_eq!((&*retried.session, retried.status, retried.retries), ("f", RetriedStatus::Failed, 1));
    assert_eq!(host.verify().await.unwrap().damage, []);

    while !host.sessions(None).await.unwrap().is_empty() {
        host.prune(Duration::ZERO).await.unwrap();
    }
    host.close().await.unwrap();
}
