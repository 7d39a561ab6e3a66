//! An embedder's own subscriber.

use flatrun::{Executor, Failure, Host, Message, Work};
use parking_lot::Mutex;
use tracing::{Id, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::Context;
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use super::*;

/// The names of each `lookup` span and those around it.
/// Under `cargo test`, other tests' hosts share the subscriber.
static NESTS: Mutex<Vec<Vec<&str>>> = Mutex::new(Vec::new());

struct Nests;

impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Nests {
    fn on_close(&self, id: Id, context: Context<'_, S>) {
        let span = context.span(&id).unwrap();
        if span.name() == "lookup" {
            NESTS.lock().push(span.scope().from_root().map(|span| span.name()).collect());
        }
    }
}

struct Lookup;

impl Executor for Lookup {
    type Input = ();
    type Output = ();

    async fn run(&self, (): (), _: &Work) -> Result<(), Failure> {
        tokio::task::yield_now().await;
        tracing::info_span!("lookup").in_scope(|| Ok(()))
    }
}

#[tokio::test]
async fn an_executors_own_span_lies_in_its_work_and_turn() {
    let wanted = Targets::new().with_targets(["flatrun", "e2e"].map(|target| (target, tracing::Level::INFO)));
    tracing_subscriber::registry().with(Nests).with(wanted).init();
    let project = Project::puppet("");
    let host =
        Host::builder().config(project.path("flatrun.toml")).executor("lookup", Lookup).open().await.unwrap();
    let body = json!({ "do": [spawn("lookup", Value::Null, json!([]))] });
    host.session("s").send(Message::new(body)).await.unwrap();
    host.close().await.unwrap();
    assert_eq!(*NESTS.lock(), [["turn", "work", "lookup"]]);
}
