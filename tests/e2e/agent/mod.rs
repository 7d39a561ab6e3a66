//! The agent, its models and its folds, against a server that refuses what real providers refuse.

mod agents;
mod broken_text;
mod changes;
mod fallbacks;
mod folds;
mod guardrail_sdks;
mod histories;
mod images;
mod init;
mod interrupted_folds;
mod long_turns;
mod output;
mod providers;
mod reasoning;
mod refusals;
mod retries;
mod steering;
mod streams;
mod summaries;
mod tools;
mod usage;

use serde_json::{Value, json};

use crate::provider::{Answer, Provider, Refusal, Request, Role};
use crate::support::*;

const FORMATS: [&str; 3] = ["openai", "anthropic", "responses"];
const SYSTEM: &str = "You are under test.";
const WINDOW: u64 = 4000;
const SUMMARIZE: &str = "[compact]\ncomponent = 'builtin:summarize'\n";

/// The config of an agent on `provider`. `more` follows the `[model]` table.
fn config(provider: &Provider, format: &str, more: &str) -> String {
    let (url, port) = (provider.base_url(), provider.port());
    let (format, api) = if format == "responses" { ("openai", "api = 'responses'\n") } else { (format, "") };
    format!(
        "[[mapper]]\nname = 'agent'\ncomponent = 'builtin:agent'\n\
         allow = ['model', 'shell', 'http', 'ask', 'session']\nsettings = {{ system = '{SYSTEM}', workspace = false, max_repeats = 0, max_rounds = 0 }}\n\
         [shell]\napproval = 'allow'\n[http]\nhosts = ['127.0.0.1:{port}']\n\
         [model]\nprovider = '{format}'\n{api}name = 'mock'\nbase_url = '{url}'\ncontext_window = {WINDOW}\n{more}"
    )
}

fn agent(provider: &Provider, format: &str, more: &str) -> Project {
    Project::new(&config(provider, format, more))
}

fn model(script: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Provider {
    Provider::builder().window(WINDOW).start(script)
}

/// A strategy's call is the one that offers no tools.
fn is_summary(request: &Request) -> bool {
    request.tools.is_empty()
}

fn shell(command: &str) -> Value {
    json!({ "command": command })
}

/// The text of each tool result.
fn results(request: &Request) -> Vec<&str> {
    request.messages.iter().filter(|message| message.role == Role::Tool).map(|it| it.text.as_str()).collect()
}

/// Sends to the session `s`, and gives the reply of a turn that is done.
#[track_caller]
fn say(project: &Project, text: &str) -> Value {
    project.run(&["send", "s", text]).reply()
}

#[track_caller]
fn transcript(project: &Project, flags: &[&str]) -> Vec<Value> {
    project.run(&[&["transcript", "s"], flags].concat()).exits(0).lines()
}

/// A request may be too long. Nothing else may be wrong with it.
#[track_caller]
fn assert_sound(provider: &Provider) {
    let refusals = provider.refusals();
    assert!(refusals.keys().all(|kind| *kind == Refusal::Overflow), "{:?}", provider.complaints());
}
