//! How soon a stop takes hold, with a guest spinning on each core.

use std::path::Path;
use std::time::{Duration, Instant};

use flatrun::{Host, Message, Session};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{guest, percentile, scratch};

const STOPS: usize = 500;
const CHILDREN: usize = 50;

pub async fn measure() {
    let dir = scratch();
    let config = format!(
        "limits.fuel = 9_000_000_000_000_000\nshell.approval = 'allow'\n\
         [[mapper]]\nname = 'p'\ncomponent = '{}'\nallow = ['shell']",
        guest("puppet").display()
    );
    let host = Host::builder().config_text(config, dir.path()).open().await.unwrap();
    for core in 0..std::thread::available_parallelism().unwrap().get() {
        start(&host, &format!("core-{core}"), json!("spin")).await;
    }

    let mut terminals = Vec::new();
    for _ in 0..STOPS {
        let session = start(&host, "spinner", json!("spin")).await;
        sleep(Duration::from_millis(5)).await;
        let began = Instant::now();
        // It returns once the terminal, which is in the same commit, is on disk.
        let outcome = session.stop(None).await.unwrap();
        terminals.push(began.elapsed());
        assert_eq!(outcome.outcome, "stopped");
    }
    println!(
        "stop           p50 {:.1?}, p99 {:.1?} to the terminal record",
        percentile(&mut terminals, 50),
        percentile(&mut terminals, 99)
    );

    let mut deaths = Vec::new();
    for child in 0..CHILDREN {
        let command = format!("sleep 300 & echo $! > pid.new; mv pid.new pid{child}; wait");
        let work = json!({ "spawn": { "work": [{ "executor": "shell", "input": { "command": command } }], "join": "all" } });
        let session = start(&host, "parent", work).await;
        let pid = loop {
            match std::fs::read_to_string(dir.path().join(format!("pid{child}"))) {
                Ok(pid) => break pid,
                Err(_) => sleep(Duration::from_millis(5)).await,
            }
        };
        let began = Instant::now();
        session.stop(None).await.unwrap();
        while is_alive(pid.trim()) {
            sleep(Duration::from_millis(1)).await;
        }
        deaths.push(began.elapsed());
    }
    println!(
        "children gone  p50 {:.1?}, worst {:.1?}",
        percentile(&mut deaths, 50),
        percentile(&mut deaths, 100)
    );
    host.close().await.unwrap();
}

async fn start(host: &Host, id: &str, step: Value) -> Session {
    let session = host.session(id);
    session.submit(Message::new(json!({ "do": [step] }))).await.unwrap();
    session
}

/// A zombie is dead, whenever its new parent comes to reap it.
fn is_alive(pid: &str) -> bool {
    std::fs::read_to_string(Path::new("/proc").join(pid).join("stat"))
        .is_ok_and(|stat| !stat.contains(") Z "))
}
