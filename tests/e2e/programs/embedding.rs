//! The library, with an executor of the embedder's own.

use std::time::Duration;

use flatrun::{AnswerStatus, Error, Event, Executor, Failure, Host, Message, Work};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

use super::*;

/// An attempt, handed to the test to finish. Dropping `finish` makes the executor panic.
struct Attempt {
    number: u32,
    key: String,
    finish: oneshot::Sender<Result<u64, Failure>>,
}

struct Remote(UnboundedSender<Attempt>);

impl Executor for Remote {
    type Input = String;
    type Output = u64;

    async fn run(&self, progress: String, work: &Work) -> Result<u64, Failure> {
        work.progress(&progress);
        let (finish, finished) = oneshot::channel();
        let attempt = Attempt { number: work.attempt(), key: work.idempotency_key().to_owned(), finish };
        assert!(self.0.send(attempt).is_ok());
        finished.await.unwrap()
    }
}

fn project() -> Project {
    let project = Project::puppet("");
    project.tell("warm", json!([])).exits(0);
    project.link_cache();
    project
}

async fn open(project: &Project) -> (Host, UnboundedReceiver<Attempt>) {
    let (attempts, handed) = unbounded_channel();
    let builder = Host::builder().config(project.path("flatrun.toml")).executor("remote", Remote(attempts));
    loop {
        match builder.clone().open().await {
            // A host that was dropped lets go once its threads have ended.
            Err(Error::StoreBusy(_)) => tokio::time::sleep(Duration::from_millis(10)).await,
            opened => return (opened.unwrap(), handed),
        }
    }
}

fn job(id: &str, input: Value, retries: u32) -> Message {
    let mut step = spawn("remote", input, json!(["reply-event"]));
    step["spawn"]["work"][0]["retries"] = retries.into();
    Message::new(json!({ "do": [step] })).id(id)
}

async fn seal(host: &Host, session: &str, message: &str) -> Value {
    let answer = host.session(session).answer(message).await.unwrap();
    answer.reply.unwrap().read::<Value>().unwrap()["joined"]["seals"][0]["seal"].take()
}

fn within_patience(test: impl Future<Output = ()>) {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(async { tokio::time::timeout(Duration::from_secs(120), test).await.expect("it hung") });
}

#[test]
fn w3_an_executor_is_tried_again_with_one_key_and_its_panic_is_a_failure() {
    within_patience(async {
        let project = project();
        let (host, mut attempts) = open(&project).await;
        host.session("s").submit(job("flaky", json!(""), 1)).await.unwrap();
        let first = attempts.recv().await.unwrap();
        first.finish.send(Err(Failure::new("busy", "later"))).unwrap();
        let second = attempts.recv().await.unwrap();
        second.finish.send(Ok(7)).unwrap();
        assert_eq!((first.number, second.number, &first.key), (1, 2, &second.key));
        assert_eq!(seal(&host, "s", "flaky").await, json!({ "ok": 7 }));

        host.session("s").submit(job("panics", json!(""), 0)).await.unwrap();
        assert_ne!(attempts.recv().await.unwrap().key, first.key);
        assert_says(&seal(&host, "s", "panics").await["failed"], &["panicked"]);
        host.session("s").submit(job("misfit", json!(5), 0)).await.unwrap();
        assert_eq!(seal(&host, "s", "misfit").await["failed"]["kind"], "invalid-input");
        host.close().await.unwrap();
    });
}

#[test]
fn w2_events_hold_each_record_once_with_progress_between_and_a_stop_drops_the_attempt() {
    within_patience(async {
        let project = project();
        let (host, mut attempts) = open(&project).await;
        let session = host.session("s");
        let (mut events, mut records) = (session.events(0).unwrap(), Vec::new());
        session.submit(job("m", json!("half way"), 0)).await.unwrap();
        let progress = loop {
            match events.next().await.unwrap() {
                Event::Record(record) => records.push(record),
                Event::Progress { text, .. } => break text,
                other => panic!("{other:?}"),
            }
        };
        assert_eq!((&*progress, &*records.last().unwrap().kind), ("half way", "work-started"));

        let mut attempt = attempts.recv().await.unwrap();
        session.stop(None).await.unwrap();
        attempt.finish.closed().await;
        assert_eq!(session.answer("m").await.unwrap().status, AnswerStatus::Stopped);
        let journal = session.log(0).await.unwrap();
        while records.len() < journal.len() {
            let Event::Record(record) = events.next().await.unwrap() else { panic!("more progress") };
            records.push(record);
        }
        assert_eq!(records, journal);
        host.close().await.unwrap();
        while events.next().await.is_ok() {}
    });
}

#[test]
fn w3_work_that_a_dropped_host_had_started_is_tried_again_or_abandoned() {
    within_patience(async {
        let project = project();
        let (host, mut attempts) = open(&project).await;
        host.session("again").submit(job("m", json!(""), 1)).await.unwrap();
        let first = attempts.recv().await.unwrap();
        host.session("once").submit(job("m", json!(""), 0)).await.unwrap();
        let _started = attempts.recv().await.unwrap();
        drop(host);

        let (host, mut attempts) = open(&project).await;
        let second = attempts.recv().await.unwrap();
        assert_eq!((second.number, second.key), (2, first.key));
        second.finish.send(Ok(7)).unwrap();
        assert_eq!(seal(&host, "again", "m").await, json!({ "ok": 7 }));
        assert_eq!(seal(&host, "once", "m").await, "abandoned");
        host.close().await.unwrap();
    });
}

#[test]
fn close_lets_started_work_seal_and_frees_the_store() {
    within_patience(async {
        let project = project();
        let (host, mut attempts) = open(&project).await;
        let rival = Host::builder().config(project.path("flatrun.toml"));
        assert!(matches!(rival.clone().open().await, Err(Error::StoreBusy(_))));
        host.session("s").submit(job("m", json!(""), 0)).await.unwrap();
        let attempt = attempts.recv().await.unwrap();
        let (closed, ()) = tokio::join!(host.close(), async {
            tokio::time::sleep(Duration::from_millis(100)).await;
            attempt.finish.send(Ok(7)).unwrap();
        });
        closed.unwrap();
        assert!(matches!(host.session("s").send(Message::new("late")).await, Err(Error::Closing)));

        let host = rival.open().await.unwrap();
        assert_eq!(seal(&host, "s", "m").await, json!({ "ok": 7 }));
        host.close().await.unwrap();
    });
}
