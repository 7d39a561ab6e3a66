//! Gives the built-in agent a tool and a model of our own, so this needs no key and no wasm toolchain.
//!
//! `cargo run --example embed`

use flatrun::config::{Config, Mapper, Model};
use flatrun::records::Cell;
use flatrun::{
    Executor, ExecutorOptions, Failure, Host, Message, ModelAnswer, ModelProvider, ModelRequest, Work,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

struct Stock;

/// Counts an item in the warehouse.
#[derive(Deserialize, JsonSchema)]
struct Query {
    /// Such as `tea`.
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
        ExecutorOptions::default().repeatable().tool_for::<Query>()
    }
}

/// It stands in for a real model: it looks the tea up, and then says what it found.
struct Clerk;

impl ModelProvider for Clerk {
    async fn complete(&self, request: ModelRequest<'_>) -> Result<ModelAnswer, Failure> {
        Ok(match request.cells().last() {
            Some(Cell::ToolResult(found)) => {
                ModelAnswer::new(format!("We have {} tins of tea.", found.content.text))
            }
            _ => ModelAnswer::new("").call("", "stock", json!({ "item": "tea" })),
        })
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The store is made in this folder. Use a lasting one, and sessions outlive the process.
    let folder = tempfile::tempdir()?;
    let agent = Mapper::agent("agent").allow(["stock"]);
    let config = Config::new(folder.path()).model(Model::custom("clerk")).mapper(agent);
    let host = Host::builder()
        .with_config(config)
        .model_provider("clerk", Clerk)
        .executor("stock", Stock)
        .open()
        .await?;

    let answer = host.session("shop").send(Message::new("How much tea is left?")).await?;
    host.close().await?;
    let reply = answer.reply.ok_or_else(|| format!("no reply: {}", answer.reason.unwrap_or_default()))?;
    println!("{}", reply.read::<String>()?);
    Ok(())
}
