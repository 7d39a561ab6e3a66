//! A run of a script. The env, the outcome and the reads of the session cross as JSON, in the journal's forms.

use std::sync::Arc;

use flatrun_kernel::cell::Cell;
use flatrun_kernel::condition::Condition;
use flatrun_kernel::json::{Json, mend_text};
use flatrun_kernel::program::{Call, CompactReason, Env, Event, Joined, Outcome, Proposal, Views};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wasmtime::component::{Component, ComponentExportIndex, Instance, InstancePre};
use wasmtime::{Engine, Module, Result, Store, Trap, format_err};

use super::runtime::NO_TIME_MS;
use super::{Files, Prepared};
use crate::guest::{Context, Guest, charge_fuel};
use crate::halt::fault;
use crate::{link, reads, wasi};

/// The fuel for each question, beside 1 for each byte of its answer.
const ASK_FUEL: u64 = 100;

/// A script that is ready to run.
#[derive(Clone)]
pub(crate) struct Linked {
    pub pre: InstancePre<Guest>,
    pub entry: Entry,
}

/// What a run calls.
#[derive(Clone)]
pub(crate) struct Entry {
    call: ComponentExportIndex,
    /// Present if the image is only the booted runtime's.
    top_level: Option<TopLevel>,
}

#[derive(Clone)]
struct TopLevel {
    files: Arc<Files>,
    /// The argument of `load`.
    argument: Arc<str>,
    ends_the_run: bool,
}

#[derive(Deserialize)]
struct Loading {
    error: Option<String>,
}

#[derive(Serialize)]
struct WireEnv<'a> {
    session: &'a str,
    now_ms: u64,
    /// As text, since JavaScript would round a number.
    seed: String,
    settings: &'a Json,
    views: &'a Views,
    extra: &'a Json,
    call: WireCall<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
enum WireCall<'a> {
    Mapper(&'a Event),
    Reducer {
        event: &'a Event,
        proposals: Vec<Proposal>,
    },
    Compact {
        reason: CompactReason,
        cells: &'a [Cell],
        full: &'a [Cell],
        focus: Option<&'a str>,
        tokens: u64,
        target_tokens: u64,
        joined: Option<&'a Joined>,
    },
}

impl Linked {
    pub fn new(script: &Prepared, engine: &Engine) -> Result<Self> {
        Self::of_image(script.for_engine(engine)?, Arc::clone(&script.files))
    }

    /// A script on this one's image, which must be that of a booted runtime.
    pub(super) fn with_script(&self, files: Arc<Files>, entry: &str) -> Self {
        let argument = serde_json::json!({ "entry": entry, "in_run": true }).to_string().into();
        let top_level = Some(TopLevel { files, argument, ends_the_run: false });
        Self { pre: self.pre.clone(), entry: Entry { call: self.entry.call, top_level } }
    }

    pub fn top_level_alone(&self) -> Option<Self> {
        let mut alone = self.clone();
        alone.entry.top_level.as_mut()?.ends_the_run = true;
        Some(alone)
    }

    pub(super) fn of_image((code, image): (Component, Module), files: Arc<Files>) -> Result<Self> {
        let pre =
            super::link(link::linker_for(&code)?, (&code, &image), move |mut context, name, argument| {
                let own = context.data().script.clone();
                let files = own.as_ref().and_then(|own| own.downcast_ref()).unwrap_or(&*files);
                let answer = answer(&mut context, files, name, argument)?;
                charge_fuel(&mut context, ASK_FUEL).map(|()| answer)
            })?;
        // Otherwise the first run would spend its slice on this.
        image.initialize_copy_on_write_image()?;
        let call = code.get_export_index(None, "call").ok_or_else(|| format_err!("it has no `call`"))?;
        Ok(Self { pre, entry: Entry { call, top_level: None } })
    }
}

fn argument(env: &Env) -> String {
    let call = match &env.call {
        Call::Mapper(event) => WireCall::Mapper(event),
        Call::Reducer { event, proposals } => {
            WireCall::Reducer { event, proposals: proposals.iter().map(as_in_the_world).collect() }
        }
        Call::Compact(fold) => WireCall::Compact {
            reason: fold.reason,
            cells: &fold.cells,
            full: &fold.full,
            focus: fold.focus.as_deref(),
            tokens: fold.tokens,
            target_tokens: fold.target_tokens,
            joined: fold.joined.as_ref(),
        },
    };
    let Env { session, now_ms, seed, settings, views, extra, .. } = env;
    let env = WireEnv { session, now_ms: *now_ms, seed: seed.to_string(), settings, views, extra, call };
    serde_json::to_string(&env).expect("the host's types are JSON")
}

pub(crate) fn run(
    store: &mut Store<Guest>,
    instance: Instance,
    Entry { call, top_level }: &Entry,
    env: &Env,
) -> Result<Outcome> {
    let call = instance.get_typed_func::<(&str, &str), (String,)>(&mut *store, call)?;
    if let Some(TopLevel { files, argument, ends_the_run }) = top_level {
        // The top level sees what it would see as an image is made, so a source means the same either way.
        store.data_mut().script = Some(files.clone());
        store.data_mut().wasi.now_ms = NO_TIME_MS;
        let (said,) = call.call(&mut *store, ("load", argument))?;
        store.data_mut().wasi.now_ms = env.now_ms;
        match serde_json::from_str::<Loading>(&mend_text(&said))?.error {
            Some(why) => return Ok(Outcome::Fault(why)),
            None if *ends_the_run => return Ok(Outcome::Done(Vec::new())),
            None => {}
        }
    }
    let (said,) = call.call(store, ("run", &argument(env)))?;
    Ok(match serde_json::from_str(&mend_text(&said)) {
        Ok(Outcome::Control(control))
            if matches!(control.condition, Condition::NeedFuelPause | Condition::NeedFix) =>
        {
            Outcome::Fault(format!("only the host raises `{}`", control.condition))
        }
        Ok(outcome) => outcome,
        Err(error) => Outcome::Fault(format!("the program's outcome cannot be read: {error}")),
    })
}

/// The world `program` has no case for a fault, so every reducer sees one as an Abort.
fn as_in_the_world(proposal: &Proposal) -> Proposal {
    match &proposal.outcome {
        Outcome::Fault(why) => {
            Proposal { program: proposal.program.clone(), outcome: Outcome::Abort(why.clone()) }
        }
        _ => proposal.clone(),
    }
}

fn answer(context: &mut Context<'_>, files: &Files, name: &str, argument: &str) -> Result<Option<Vec<u8>>> {
    Ok(match name {
        "get" => reads::get(context, argument)?.map(String::into_bytes),
        "scan" => {
            let (prefix, after, limit): (String, Option<String>, u32) = parse(argument)?;
            let entries = reads::scan(context, &prefix, after.as_deref(), limit)?;
            Some(serde_json::to_vec(&Vec::from_iter(entries.iter().map(|it| (&it.key, &it.value))))?)
        }
        "cells" => {
            let (start, limit) = parse(argument)?;
            Some(serde_json::to_vec(&reads::cells(context, start, limit)?)?)
        }
        "blob" => {
            let (digest, offset, length): (String, u64, u32) = parse(argument)?;
            reads::blob(context, &digest, offset, length)?
        }
        "log" => {
            charge_fuel(context, argument.len() as u64)?;
            context.data_mut().log.write(argument.as_bytes(), true);
            None
        }
        "now" => Some(context.data().wasi.now_ms.to_string().into_bytes()),
        "random" => Some(wasi::random_bytes(context, parse(argument)?)?),
        // Compiling takes longer than a slice, and nothing can interrupt it.
        "bytecode" if context.data().deadline.has_slice() && !files.has_bytecode(argument) => {
            return Err(Trap::Interrupt.into());
        }
        _ => {
            let found = files.answer(name, argument)?;
            charge_fuel(context, (argument.len() + found.as_ref().map_or(0, Vec::len)) as u64)?;
            found
        }
    })
}

fn parse<T: DeserializeOwned>(argument: &str) -> Result<T> {
    serde_json::from_str(&mend_text(argument)).map_err(|error| fault(format!("a bad read: {error}")))
}
