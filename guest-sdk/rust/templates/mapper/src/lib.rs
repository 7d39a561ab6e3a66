//! A mapper. It runs once for each event, and keeps its state in the session's KV.

use flatrun_guest::{Context, Event, Result};

#[derive(serde::Deserialize)]
struct Add {
    add: i64,
}

fn run(cx: &mut Context, event: Event<Add>) -> Result {
    if let Event::Message(message) = event {
        let total = cx.get("total")?.unwrap_or(0) + message.body.add;
        cx.set("total", total);
        cx.reply(total);
    }
    Ok(())
}

flatrun_guest::mapper!(run);
