//! What the tests of the executors share.

use std::sync::Arc;

use flatrun_config::Config;
use flatrun_kernel::attempt::Attempt;
use parking_lot::Mutex;
use serde_json::Value;
use tempfile::TempDir;

use super::backend::AttemptContext;

/// A config of one mapper and `tables`, in a folder of its own.
pub(super) fn project(tables: &str) -> (TempDir, Config) {
    let dir = tempfile::tempdir().unwrap();
    let text = format!("[[mapper]]\nname = 'a'\ncomponent = 'a.wasm'\n{tables}");
    let config = Config::parse(&text, dir.path()).unwrap();
    (dir, config)
}

pub(super) fn cx(dir: &TempDir, input: Value) -> AttemptContext {
    AttemptContext {
        key: "0123456789abcdef".repeat(2),
        ..AttemptContext::unwatched("s", "", input.into(), dir.path().to_owned())
    }
}

#[track_caller]
pub(super) fn ok(attempt: Attempt) -> Value {
    let Attempt::Ok(seal) = attempt else { panic!("{attempt:?}") };
    assert!(seal.as_str().len() < flatrun_kernel::limits::VALUE);
    seal.read().unwrap()
}

#[track_caller]
pub(super) fn assert_failed(attempt: Attempt, kind: &str, words: &str) {
    let Attempt::Failed(failure) = attempt else { panic!("expected {kind} ({words}), got {attempt:?}") };
    assert!(failure.kind == kind && failure.message.contains(words), "{failure:?}");
}

pub(super) async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..6000 {
        if holds().await {
            return;
        }
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    panic!("it never came to hold");
}

/// Gathers the attempt's progress in one text.
pub(super) fn record(cx: &mut AttemptContext) -> Arc<Mutex<String>> {
    let shown = Arc::new(Mutex::new(String::new()));
    let sink = Arc::clone(&shown);
    cx.progress = Arc::new(move |text| sink.lock().push_str(text));
    shown
}

/// Sends the attempt's progress to the returned channel, piece by piece.
#[cfg(any(feature = "mcp", feature = "plugins"))]
pub(super) fn watch(cx: &mut AttemptContext) -> tokio::sync::mpsc::UnboundedReceiver<String> {
    let (sender, shown) = tokio::sync::mpsc::unbounded_channel();
    cx.progress = Arc::new(move |text| _ = sender.send(text.to_owned()));
    shown
}

/// A file that `make test` builds or installs, by its path in the repository.
#[cfg(any(feature = "mcp", feature = "plugins"))]
pub(super) fn made(path: &str) -> String {
    let path = format!("{}/../../{path}", env!("CARGO_MANIFEST_DIR"));
    assert!(std::fs::exists(&path).unwrap(), "{path} is missing; run `make guests test-tools`");
    path
}
