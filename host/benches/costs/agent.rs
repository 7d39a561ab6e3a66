//! Whether a round of the agent costs more late in a run than early, at a fixed window.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use flatrun::{AnswerStatus, Executor, ExecutorOptions, Failure, Host, Message, Work};
use serde_json::{Value, json};

use crate::provider::{Answer, Provider};
use crate::scratch;

const WINDOW: u64 = 8000;

/// A tool that takes no time, so that what is measured is the host's.
struct Lookup;

impl Executor for Lookup {
    type Input = Value;
    type Output = String;

    async fn run(&self, input: Value, _: &Work) -> Result<String, Failure> {
        Ok(format!("{input} {}", "a line of a result. ".repeat(50)))
    }

    fn options(&self) -> ExecutorOptions {
        ExecutorOptions::default().tool("Looks something up.", json!({ "type": "object" }))
    }
}

pub async fn measure() {
    for rounds in [200, 2000] {
        let called = AtomicU32::new(0);
        let provider = Provider::builder().window(WINDOW).counts_only().start(move |request| {
            if request.tools.is_empty() {
                return Answer::text("Many things were looked up.");
            }
            // Each turn makes its calls and then answers. The first one is the warm-up.
            match called.fetch_add(1, Ordering::Relaxed) {
                round if round == 40 || round == 41 + rounds => Answer::text("Done."),
                round => Answer::call("lookup", json!({ "round": round })),
            }
        });
        let config = format!(
            "model = {{ provider = 'openai', name = 'm', base_url = '{}', context_window = {WINDOW} }}\n\
             compact.component = 'builtin:summarize'\n\
             [[mapper]]\nname = 'agent'\ncomponent = 'builtin:agent'\nallow = ['model', 'lookup']\n\
             settings.max_rounds = 0",
            provider.base_url()
        );
        let dir = scratch();
        let host =
            Host::builder().config_text(config, dir.path()).executor("lookup", Lookup).open().await.unwrap();
        host.session("warm-up").send(Message::new("Look things up.")).await.unwrap();
        let (session, began) = (host.session("measured"), Instant::now());
        let answer = session.send(Message::new("Look things up.")).await.unwrap();
        let each = began.elapsed() / rounds;
        assert_eq!((answer.status, provider.refusals().len()), (AnswerStatus::Done, 0), "{answer:?}");

        let mut bytes: usize =
            session.transcript().await.unwrap().iter().map(|cell| cell.as_str().len()).sum();
        let (mut after, mut folds) = (0, 0);
        loop {
            let page = session.log(after).await.unwrap();
            let Some(last) = page.last() else { break };
            after = last.seq;
            bytes += page.iter().map(|record| record.json.len()).sum::<usize>();
            folds += page.iter().filter(|record| record.kind == "compaction-committed").count();
        }
        println!(
            "{rounds:>4} rounds    {each:.2?} and {} bytes of records and cells a round, {folds} folds",
            bytes / rounds as usize
        );
        host.close().await.unwrap();
    }
}
