//! Answers `{"chain": n}` and `{"fanout": n}` with the sum of `0..n`, each number having been through the
//! `echo` executor: one after another, or all at once. The setting `executor` names another for the chain.
//!
//! `main.ts` and `main.py` are the same program in TypeScript and Python.

use flatrun_guest::executor::Echo;
use flatrun_guest::{Context, Result, Work, all, fault, on_message, step};
use serde::Deserialize;

/// The host's limit on a batch.
const MAX_FANOUT: u64 = 100_000;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Chain(u64),
    Fanout(u64),
}

#[derive(Deserialize)]
struct Settings {
    executor: Option<String>,
}

#[on_message]
fn start(cx: &mut Context, request: Request) -> Result {
    match request {
        Request::Chain(n) => chain(cx, 0, n, 0)?,
        Request::Fanout(n) if n > MAX_FANOUT => fault!("a batch holds at most {MAX_FANOUT} items, not {n}"),
        Request::Fanout(n) => cx.spawn(all((0..n).map(Echo)).then(add_all {})),
    }
    Ok(())
}

fn chain(cx: &mut Context, i: u64, n: u64, sum: u64) -> Result {
    if i < n {
        let Settings { executor } = cx.settings()?;
        cx.spawn(Work::new(executor.as_deref().unwrap_or("echo"), i).then(add_one { n, sum }));
    } else {
        cx.reply(sum);
    }
    Ok(())
}

#[step(label = "Step")]
fn add_one(cx: &mut Context, i: u64, n: u64, sum: u64) -> Result {
    chain(cx, i + 1, n, sum + i)
}

#[step(label = "Sum")]
fn add_all(cx: &mut Context, numbers: Vec<u64>) {
    cx.reply(numbers.iter().sum::<u64>());
}

flatrun_guest::mapper!([start, add_one, add_all]);

#[cfg(test)]
mod tests;
