//! The rules of a run, tried on real components.

mod caching;
mod exceptions;
mod faults;
mod fuzz;
mod gc;
mod guests;
mod inert;
mod loading;
mod running;
mod spares;
mod stopping;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use flatrun_kernel::program::{Call, Delivery, Event, Message, Views};
use wit_component::StringEncoding;
use wit_parser::Resolve;

use super::*;

const WORLD: &str = include_str!("../../wit/program.wit");
const BOUNDS: Bounds = Bounds { fuel: 2_000_000_000, memory_mb: 256, slice: false, cancel: None };
const SPIN: &str = "(loop $again (br $again))";

/// Its cache can never be written, so each test compiles what it loads and leaves nothing behind.
static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| Sandbox::new("/dev/null/cache".into(), 8).unwrap());

/// A core module that carries `world` as wit-bindgen would leave it. The last package has the world.
fn module_of(wat: &str, packages: &[&str], world: &str) -> Vec<u8> {
    let mut resolve = Resolve::default();
    let packages: Vec<_> = packages.iter().map(|wit| resolve.push_str("test.wit", wit).unwrap()).collect();
    let world = resolve.select_world(&packages[packages.len() - 1..], Some(world)).unwrap();
    let mut module = wat::parse_str(wat).unwrap();
    wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8).unwrap();
    module
}

/// `program.wat`, filled in.
fn module(items: &str, body: &str) -> Vec<u8> {
    let wat = include_str!("program.wat").replace("(;ITEMS;)", items).replace("(;BODY;)", body);
    module_of(&wat, &[WORLD, include_str!("wasi.wit")], "with-wasi")
}

fn program(items: &str, body: &str) -> Loaded {
    SANDBOX.load(&module(items, body)).unwrap()
}

/// The program on the pooled engine, and on the engine that has no pool.
fn on_both_engines(items: &str, body: &str) -> [Loaded; 2] {
    let bytes = wrap::into_component(&module(items, body)).unwrap();
    [0, 1].map(|tier| {
        let component = Component::from_binary(&SANDBOX.tiers[tier].engine, &bytes).unwrap();
        Loaded::new(&component, String::new(), true, OUTCOME).unwrap()
    })
}

/// A run, which must be the same on both engines to the last unit of fuel.
#[track_caller]
fn run_on_both(items: &str, body: &str, bounds: &Bounds) -> Ran {
    let [pooled, on_demand] = on_both_engines(items, body).map(|program| run_within(&program, bounds));
    assert_eq!(pooled, on_demand);
    pooled
}

fn json(text: &str) -> Json {
    Json::parse(text).unwrap()
}

fn message(body: &str) -> Event {
    Event::Message(Message {
        id: "m1".into(),
        sender: "user".into(),
        topic: "chat".into(),
        body: json(body),
        attachments: Vec::new(),
        delivery: Delivery::Queue,
        opens_turn: true,
    })
}

fn env() -> Env {
    Env {
        session: "s".into(),
        now_ms: 1_700_000_000_123,
        seed: 0,
        random_key: None,
        settings: json("{}"),
        views: Views::default(),
        call: Call::Mapper(message("null")),
        extra: json(r#"{"program":"test"}"#),
    }
}

fn run_within(program: &Loaded, bounds: &Bounds) -> Ran {
    SANDBOX.run(program, &env(), Arc::new(Session::default()), bounds)
}

fn run(items: &str, body: &str) -> Ran {
    run_within(&program(items, body), &BOUNDS)
}

#[track_caller]
fn outcome(ran: Ran) -> Outcome {
    match ran {
        Ran::Finished { outcome, .. } => outcome,
        other => panic!("not finished: {other:?}"),
    }
}

/// The log of a run that was Done.
#[track_caller]
fn printed(ran: Ran) -> String {
    match ran {
        Ran::Finished { outcome: Outcome::Done(_), log, .. } => log,
        other => panic!("not done: {other:?}"),
    }
}

/// The numbers that a run gave to `$say`.
#[track_caller]
fn said(ran: Ran) -> Vec<u64> {
    printed(ran).lines().map(|line| line.parse().unwrap()).collect()
}

#[track_caller]
fn assert_faults(ran: Ran, words: &[&str]) {
    match outcome(ran) {
        Outcome::Fault(reason) => assert_says(&reason, words),
        other => panic!("not a fault: {other:?}"),
    }
}

#[track_caller]
fn assert_says(text: &str, words: &[&str]) {
    assert!(words.iter().all(|word| text.contains(word)), "{words:?} are not all in: {text}");
}

#[derive(Default)]
struct Session {
    kv: BTreeMap<String, Json>,
    cells: Vec<Cell>,
    /// Found under any digest.
    blob: Vec<u8>,
    broken: bool,
}

impl Session {
    fn answer<T>(&self, answer: T) -> Result<T, String> {
        if self.broken { Err("the disk is gone".into()) } else { Ok(answer) }
    }
}

impl Snapshot for Session {
    fn get(&self, key: &str) -> Result<Option<Json>, String> {
        self.answer(self.kv.get(key).cloned())
    }

    fn scan(&self, prefix: &str, after: Option<&str>, limit: u32) -> Result<Vec<(String, Json)>, String> {
        let found = self.kv.iter().filter(|(key, _)| key.starts_with(prefix) && Some(key.as_str()) > after);
        self.answer(found.take(limit as usize).map(|(key, value)| (key.clone(), value.clone())).collect())
    }

    fn cells(&self, start: u64, limit: u32) -> Result<Vec<Cell>, String> {
        self.answer(self.cells.iter().skip(start as usize).take(limit as usize).cloned().collect())
    }

    fn blob(&self, _: &str, offset: u64, length: u32) -> Result<Option<Vec<u8>>, String> {
        self.answer(Some(self.blob.iter().skip(offset as usize).take(length as usize).copied().collect()))
    }
}
