//! A guest that does what a test's script says. It uses the raw bindings, so it can return what the SDK
//! never would.
//!
//! A script is a JSON array of steps. `step.rs` lists them. It comes from:
//!
//! | Run | Script |
//! |---|---|
//! | message | The body's field named as the program is, or else `do`. A reducer does not take `do`. |
//! | join, settlement | The continuation's `captured`. |
//! | signal | The payload. |
//! | strategy | `settings.do`; on a join, its `captured`. |
//! | reducer | `settings.do`, if there is one, except on its own joins and settlements. With no steps it accepts every proposal. |
#![cfg(target_family = "wasm")]

mod event;
mod shapes;
mod step;

use std::collections::BTreeMap;

use bindings::flatrun::program::types::{Call, Effect, Env, Event, Outcome, Reduction};
use serde_json::value::RawValue;

#[allow(missing_docs, unsafe_code, clippy::all)]
mod bindings {
    wit_bindgen::generate!({ path: "../../../wit/program.wit", world: "program" });

    pub struct Puppet;
    export!(Puppet);
}

#[allow(unsafe_code, clippy::all)]
mod log {
    wit_bindgen::generate!({ path: "../../../guest-sdk/rust/wit/stderr.wit", world: "log", generate_all });
}

impl bindings::Guest for bindings::Puppet {
    fn run(env: Env) -> Outcome {
        std::panic::set_hook(Box::new(|panic| print(&format!("{panic}\n"))));
        let script = script(&env).filter(|script| !steps(script).is_empty());
        match (script, &env.call) {
            (Some(script), _) => step::play(&env, script),
            (None, Call::Reducer(it)) => {
                Outcome::Done((0..it.proposals.len() as u32).map(Effect::Accept).collect())
            }
            (None, _) => Outcome::Done(Vec::new()),
        }
    }
}

fn script(env: &Env) -> Option<&str> {
    let name: String = serde_json::from_str(field(&env.extra, "program")?).ok()?;
    let configured = field(&env.settings, "do");
    match &env.call {
        Call::Mapper(Event::Message(it)) => field(&it.body, &name).or_else(|| field(&it.body, "do")),
        Call::Mapper(event) => carried(event),
        Call::Reducer(Reduction { event, proposals }) => match event {
            Event::Message(it) => configured.or_else(|| field(&it.body, &name)),
            Event::Signal(it) => configured.or_else(|| carried(event).filter(|_| it.source == name)),
            // With proposals, the continuation is a mapper's, and so is the script in it.
            _ if proposals.is_empty() => carried(event),
            _ => configured,
        },
        Call::Compact(fold) => fold.joined.as_ref().map(|it| &*it.after.captured).or(configured),
    }
}

fn carried(event: &Event) -> Option<&str> {
    match event {
        Event::Message(_) => None,
        Event::Joined(it) => Some(&it.after.captured),
        Event::Settled(it) => Some(&it.control.after.as_ref()?.captured),
        Event::Signal(it) => Some(&it.payload),
    }
}

fn field<'a>(object: &'a str, name: &str) -> Option<&'a str> {
    serde_json::from_str::<BTreeMap<String, &RawValue>>(object).ok()?.get(name).map(|value| value.get())
}

/// The items of a script; none if it is not an array.
fn steps(script: &str) -> Vec<&RawValue> {
    serde_json::from_str(script).unwrap_or_default()
}

fn print(text: &str) {
    let stderr = log::wasi::cli::stderr::get_stderr();
    for part in text.as_bytes().chunks(4096) {
        // A full log is no reason to fail.
        let _ = stderr.blocking_write_and_flush(part);
    }
}
