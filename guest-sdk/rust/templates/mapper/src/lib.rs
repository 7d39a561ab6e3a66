//! A mapper. Its handler runs once for each message, and keeps its state in the session's KV.

use flatrun_guest::{Context, Message, Result, on_message};

#[derive(serde::Deserialize)]
struct Add {
    add: i64,
}

#[on_message]
fn add(cx: &mut Context, message: Message<Add>) -> Result {
    let total = cx.get("total")?.unwrap_or(0) + message.body.add;
    cx.set("total", total);
    cx.reply(total);
    Ok(())
}

// Every handler and step is listed here.
flatrun_guest::mapper!([add]);
