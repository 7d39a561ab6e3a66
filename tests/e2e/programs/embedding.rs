//! The library, with an executor of the embedder's own.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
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

/// Answers at once, but for the inputs that are multiples of 100, which each do something else.
struct MostlyQuick {
    on_pass_threads: Arc<AtomicU32>,
    gate: Arc<std::sync::Mutex<()>>,
}

impl Executor for MostlyQuick {
    type Input = u32;
    type Output = Value;

    async fn run(&self, input: u32, _: &Work) -> Result<Value, Failure> {
        let is_on_a_pass_thread = std::thread::current().name() == Some("flatrun-pass");
        self.on_pass_threads.fetch_add(is_on_a_pass_thread.into(), Ordering::Relaxed);
        match input {
            100 => tokio::time::sleep(Duration::from_millis(5)).await,
            200 => tokio::spawn(async {}).await.unwrap(),
            300 => tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(async {})),
            400 => tokio::task::yield_now().await,
            700 => loop {
                tokio::task::coop::consume_budget().await;
            },
            800 => tokio::task::block_in_place(|| drop(self.gate.lock())),
            500 => panic!("as the test asks"),
            600 => return Ok(json!("the key is s3cret-value")),
            _ => {}
        }
        Ok(json!(input))
    }
}

#[test]
fn a_quick_executor_begins_on_the_pass_thread_and_may_still_wait_panic_or_meet_a_secret() {
    within_patience(async {
        let project = Project::puppet("[secrets]\nkey = { file = 'key' }");
        project.write("key", "s3cret-value");
        let on_pass_threads = Arc::<AtomicU32>::default();
        let builder = Host::builder().config(project.path("flatrun.toml"));
        let host = builder
            .executor(
                "remote",
                MostlyQuick { on_pass_threads: on_pass_threads.clone(), gate: Arc::default() },
            )
            .open()
            .await
            .unwrap();
        for input in (1..=600).filter(|input| input % 100 == 0 || input % 100 > 80) {
            let id = input.to_string();
            host.session("s").send(job(&id, json!(input), 0)).await.unwrap();
            let seal = seal(&host, "s", &id).await;
            match input {
                500 => assert_eq!(seal["failed"]["message"], "the executor panicked"),
                600 => assert_eq!(seal["ok"], "the key is [redacted]"),
                _ => assert_eq!(seal["ok"], input),
            }
        }
        assert!(on_pass_threads.load(Ordering::Relaxed) > 0);
        host.close().await.unwrap();
    });
}

#[test]
fn a_quick_executor_that_spins_or_blocks_after_all_holds_up_neither_its_session_nor_others() {
    let (project, gate) = (project(), Arc::<std::sync::Mutex<()>>::default());
    let closed = gate.lock().unwrap();
    within_patience(async {
        let executor = MostlyQuick { on_pass_threads: Arc::default(), gate: gate.clone() };
        let builder = Host::builder().config(project.path("flatrun.toml"));
        let host = builder.executor("remote", executor).open().await.unwrap();
        let stuck = ["spins", "blocks-1", "blocks-2", "blocks-3", "blocks-4"];
        for name in stuck {
            for number in 0..20 {
                host.session(name).send(job(&number.to_string(), json!(1), 0)).await.unwrap();
            }
            host.session(name)
                .submit(job("stuck", json!(if name == "spins" { 700 } else { 800 }), 0))
                .await
                .unwrap();
        }
        for name in stuck {
            host.session(name).submit(job("next", json!(1), 0)).await.unwrap();
        }
        host.session("spins").stop(None).await.unwrap();
        drop(closed);
        assert_eq!(seal(&host, "blocks-1", "next").await["ok"], 1);
        host.close().await.unwrap();
    });
}

struct Blocking;

impl Executor for Blocking {
    type Input = u32;
    type Output = Option<String>;

    async fn run(&self, _: u32, _: &Work) -> Result<Option<String>, Failure> {
        std::thread::sleep(Duration::from_millis(1));
        Ok(std::thread::current().name().map(str::to_owned))
    }
}

#[test]
fn an_executor_that_blocks_never_runs_on_a_pass_thread() {
    within_patience(async {
        let project = project();
        let builder = Host::builder().config(project.path("flatrun.toml"));
        let host = builder.executor("remote", Blocking).open().await.unwrap();
        for id in (0..20).map(|number| number.to_string()) {
            host.session("s").send(job(&id, json!(0), 0)).await.unwrap();
            assert!(seal(&host, "s", &id).await["ok"].as_str().unwrap().starts_with("tokio"));
        }
        host.close().await.unwrap();
    });
}
