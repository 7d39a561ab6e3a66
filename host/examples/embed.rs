//! Gives the built-in agent a tool of our own. The model is a script, so this needs no key and no wasm toolchain.
//!
//! `cargo run --example embed`

use flatrun::{Executor, ExecutorOptions, Failure, Host, Message, Work};
use serde::Deserialize;
use serde_json::json;

const CONFIG: &str = r#"
    model = { provider = "script", file = "script.jsonl" }
    mapper = [{ name = "agent", component = "builtin:agent", allow = ["model", "stock"] }]
"#;

const SCRIPT: &str = r#"
    {"calls": [{"name": "stock", "arguments": {"item": "tea"}}]}
    {"text": "We have {{last}} tins of tea."}
"#;

struct Stock;

#[derive(Deserialize)]
struct Query {
    item: String,
}

impl Executor for Stock {
    type Input = Query;
    type Output = u32;

    async fn run(&self, Query { item }: Query, _: &Work) -> Result<u32, Failure> {
        match item.as_str() {
            "tea" => Ok(12),
            _ => Err(Failure::new("not-found", format!("we do not sell {item}"))),
        }
    }

    fn options(&self) -> ExecutorOptions {
        let parameters =
            json!({ "type": "object", "properties": { "item": { "type": "string" } }, "required": ["item"] });
        ExecutorOptions::default().repeatable().tool("Counts an item in the warehouse.", parameters)
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The store is made in this folder. Use a lasting one, and sessions outlive the process.
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("script.jsonl"), SCRIPT)?;
    let host = Host::builder().config_text(CONFIG, folder.path()).executor("stock", Stock).open().await?;

    let answer = host.session("shop").send(Message::new("How much tea is left?")).await?;
    host.close().await?;
    let reply = answer.reply.ok_or_else(|| format!("no reply: {}", answer.reason.unwrap_or_default()))?;
    println!("{}", reply.read::<String>()?);
    Ok(())
}
