//! Answers `{"chain": n}` and `{"fanout": n}` with the sum of `0..n`, each number having been through the
//! `echo` executor: one after another, or all at once.

use flatrun_guest::executor::Echo;
use flatrun_guest::{Batch, Context, Event, Result, fault};
use serde::{Deserialize, Serialize};

/// The host's limit on a batch.
const MAX_FANOUT: u64 = 100_000;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Chain(u64),
    Fanout(u64),
}

#[derive(Serialize, Deserialize)]
enum Next {
    Step { n: u64, sum: u64 },
    Sum,
}

fn run(cx: &mut Context, event: Event<Request, Next>) -> Result {
    match event {
        Event::Message(message) => match message.body {
            Request::Chain(n) => step(cx, 0, n, 0),
            Request::Fanout(n) if n > MAX_FANOUT => {
                fault!("a batch holds at most {MAX_FANOUT} items, not {n}")
            }
            Request::Fanout(n) => cx.spawn(Batch::all((0..n).map(Echo)).then(Next::Sum)),
        },
        Event::Joined(joined) => match joined.after {
            Next::Step { n, sum } => {
                let i: u64 = joined.value()?;
                step(cx, i + 1, n, sum + i);
            }
            Next::Sum => cx.reply(joined.values::<u64>()?.iter().sum::<u64>()),
        },
        _ => {}
    }
    Ok(())
}

fn step(cx: &mut Context, i: u64, n: u64, sum: u64) {
    if i < n {
        cx.spawn(Batch::one(Echo(i)).then(Next::Step { n, sum }));
    } else {
        cx.reply(sum);
    }
}

flatrun_guest::mapper!(run);

#[cfg(test)]
mod tests;
