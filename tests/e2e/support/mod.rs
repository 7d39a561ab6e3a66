//! A folder with a config, and the binary run in it.

mod client;
mod events;
mod node;
mod process;
mod project;
mod puppet;
mod scoped;
mod site;

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};

pub use client::Client;
pub use events::{Event, Page};
pub use node::drive;
pub(crate) use node::scenarios;
pub use process::{Ran, Running};
pub use project::Project;
pub use puppet::{child, doing, in_background, post, seal, spawn, spawn_ask, spawn_shell, spawn_timer};
pub use scoped::assert_refused;
pub use site::{Site, response};

/// Only a test that has hung waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// A guest that `make guests` has built.
pub fn guest(name: &str) -> PathBuf {
    let built = Path::new(env!("CARGO_MANIFEST_DIR")).join("../guests/target/wasm32-unknown-unknown/release");
    built.join(format!("{name}.wasm")).canonicalize().expect("run `make guests` first")
}

/// Waits until no other test holds the lock of this name, in any process. It is held until the file is dropped.
pub fn lock(name: &str) -> File {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.lock"));
    let file = File::options().create(true).read(true).append(true).open(path).unwrap();
    file.lock().unwrap();
    file
}

/// Has the first test of a run that gets here do `task`, while the others wait.
pub fn once_per_run(name: &str, task: impl FnOnce()) {
    // Under `cargo test`, a run is one process.
    let run = std::env::var("NEXTEST_RUN_ID").unwrap_or_else(|_| std::process::id().to_string());
    let mut done_in = lock(name);
    if io::read_to_string(&done_in).unwrap() != run {
        task();
        done_in.set_len(0).and_then(|()| done_in.write_all(run.as_bytes())).unwrap();
    }
}

/// A wrapper for [`Project::command_under`]. With -D flatrun is our own child, and the tracer ends when it does.
pub fn strace<'a>(flags: &[&'a str]) -> Vec<&'a str> {
    let found = Command::new("strace").arg("-V").output();
    found.expect("this test needs strace, such as Debian's package of that name");
    [&["strace", "-Df"], flags].concat()
}

/// Polls until `look` finds something.
#[track_caller]
pub fn until<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    until(what, || holds().then_some(()));
}

#[track_caller]
pub fn assert_says(text: &impl ToString, words: &[&str]) {
    let text = text.to_string();
    assert!(words.iter().all(|word| text.contains(word)), "not all of {words:?} are in: {text}");
}

#[track_caller]
pub fn assert_says_in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        (_, rest) = rest.split_once(part).unwrap_or_else(|| panic!("no {part} in {text}"));
    }
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// Letters that do not compress.
pub fn noise(seed: u64, bytes: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..bytes).map(|_| rng.alphanumeric()).collect()
}
