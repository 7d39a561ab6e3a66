//! Programs that return anything, sound or not.

use fastrand::Rng;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::programs::any_program_work;
use super::queues::{CHANGING, FIXED};
use super::workers::EXECUTOR;
use crate::driver::*;
use crate::mutate::{self, pick};

pub const ROOTS: [&str; 3] = ["r", "s", "t"];
pub const TOPICS: [&str; 6] = ["chat", "chat", "chat", "chat", "side", "paid"];
/// The version of a program that faults on every event but a message.
pub const BROKEN: u8 = 9;
pub const CALLS: [&str; 3] = ["x", "y", "z"];

/// A bag of the numbers below `weights.len()`. Each seed leaves some out and favours others, since
/// a fault that needs much of one thing is drowned out by all the rest.
pub fn bag(rng: &mut Rng, weights: &[usize]) -> Vec<usize> {
    let each = weights.iter().enumerate();
    each.flat_map(|(at, weight)| vec![at; weight * pick(rng, &[usize::from(at == 0), 1, 1, 3])]).collect()
}

pub struct Whims {
    rng: Rng,
    /// From now on programs start nothing.
    pub calm: bool,
    /// Every run, those that no journal has included.
    pub runs: Vec<(RunInput, Option<Outcome>)>,
    /// What each run's key was given for.
    keys: BTreeMap<[u8; 32], (String, u64)>,
    /// Whether outcomes and models' answers are mutated, to extremes that no sound program would give.
    pub wild: bool,
    /// In ten runs, how many follow the agent's loop.
    agentic: u8,
    outcomes: Vec<usize>,
    effects: Vec<usize>,
    executors: Vec<usize>,
}

impl Whims {
    pub fn new(mut rng: Rng) -> Self {
        let (outcomes, effects) =
            (bag(&mut rng, &[24, 3, 3, 1, 2]), bag(&mut rng, &[8, 2, 1, 2, 2, 4, 3, 1, 1, 1]));
        let (executors, agentic) =
            (bag(&mut rng, &[3, 3, 2, 2, 1, 2, 3, 1, 1, 2, 4]), pick(&mut rng, &[0, 3, 7, 9]));
        Self {
            rng,
            calm: false,
            runs: Vec::new(),
            keys: BTreeMap::new(),
            wild: false,
            agentic,
            outcomes,
            effects,
            executors,
        }
    }

    /// `open` is the tool calls that were unanswered at the last commit.
    pub fn run(&mut self, input: &RunInput, open: &[String]) -> Ran {
        let run = (input.env.session.clone(), input.env.seed);
        let first = self
            .keys
            .entry(input.env.random_key.expect("each run has a key of its own"))
            .or_insert(run.clone());
        assert_eq!(*first, run, "each run has a key of its own");
        let outcome = match &input.env.call {
            _ if self.calm => Some(puppet(input)),
            Call::Mapper(event) | Call::Reducer { event, .. }
                if input.program.digest == format!("{}{BROKEN}", input.program.name)
                    && !matches!(event, Event::Message(_)) =>
            {
                Some(fault("a bad deploy"))
            }
            Call::Compact(_) => self.strategy(),
            Call::Reducer { .. } if self.rng.u8(..4) > 0 => Some(puppet(input)),
            Call::Reducer { proposals, .. } if self.rng.bool() => {
                Some(self.verdict(input, proposals.len(), open))
            }
            Call::Mapper(_) if input.program.name == "a" && self.rng.u8(..10) < self.agentic => {
                Some(agent(input))
            }
            _ => self.outcome(input, open),
        };
        let outcome = outcome.map(|outcome| self.bend(outcome));
        self.runs.push((input.clone(), outcome_of(outcome.clone(), input.program.foreign.is_some())));
        Ran { outcome, fuel: 1, log: String::new() }
    }

    /// A mutation that the type cannot hold is one that the sandbox would not let through either.
    pub fn bend<T: Serialize + DeserializeOwned>(&mut self, mut sound: T) -> T {
        while self.wild && !self.calm && self.rng.u8(..5) < 2 {
            let Ok(mut value) = serde_json::to_value(&sound) else { break };
            mutate::value(&mut self.rng, &mut value);
            sound = serde_json::from_str(&value.to_string()).unwrap_or(sound);
        }
        sound
    }

    fn strategy(&mut self) -> Option<Outcome> {
        Some(match self.rng.u8(..12) {
            0 => return None,
            1 => abort("no"),
            2 => done([Effect::Card("long ".repeat(self.rng.usize(..200)))]),
            3 => done([spawn([shell()])]),
            4..=7 => {
                let work = vec![work("model", json!({ "cells": [] })); self.rng.usize(..3)];
                done([spawn_joining(pick(&mut self.rng, &[Join::All, Join::All, Join::First(1)]), work)])
            }
            _ => done([Effect::Card("card".into())]),
        })
    }

    fn verdict(&mut self, input: &RunInput, proposals: usize, open: &[String]) -> Outcome {
        let mut effects: Vec<_> =
            (0..proposals as u32).filter(|_| self.rng.u8(..4) > 0).map(Effect::Accept).collect();
        effects.push(Effect::OnBehalfOf(pick(&mut self.rng, &["a", "b", "weak", REDUCER]).into()));
        effects.extend(self.effects(input, open));
        self.rng.shuffle(&mut effects);
        done(effects)
    }

    fn outcome(&mut self, input: &RunInput, open: &[String]) -> Option<Outcome> {
        use Condition::*;
        Some(match pick(&mut self.rng, &self.outcomes) {
            0 => done((0..self.rng.u8(..4)).flat_map(|_| self.effects(input, open))),
            1 => Outcome::Control(Control {
                condition: pick(
                    &mut self.rng,
                    &[NeedCompact, NeedCompact, NeedCredential, NeedAttach, NeedElicit, NeedInterruptSettle],
                ),
                meta: json!({ "secret": "key" }).into(),
                after: self.after(),
            }),
            2 => abort("no"),
            3 => return None,
            _ => fault("a bug"),
        })
    }

    fn after(&mut self) -> Option<Continuation> {
        then(pick(&mut self.rng, &["p", "q"]), done([])).filter(|_| self.rng.u8(..6) > 0)
    }

    fn text(&mut self) -> String {
        "word ".repeat(self.rng.usize(1..40))
    }

    fn effects(&mut self, input: &RunInput, open: &[String]) -> Vec<Effect> {
        let own = &*input.env.session;
        vec![match pick(&mut self.rng, &self.effects) {
            0 => {
                let work: Vec<_> = (0..self.rng.u8(..4)).map(|_| self.work()).collect();
                Effect::Spawn(Batch { background: self.rng.u8(..4) == 0, ..self.batch(work) })
            }
            1 => Effect::Cancel(pick(&mut self.rng, &["p", "q", "next", "model"]).into()),
            2 if self.rng.bool() => set("k", self.rng.u32(..)),
            2 => Effect::KvDelete("k".into()),
            3 => {
                let parent = own.rsplit_once('~').map_or(own, |(parent, _)| parent);
                let session = pick(&mut self.rng, &[own, parent, ROOTS[0], ROOTS[1]]).into();
                Effect::Post {
                    session,
                    topic: pick(&mut self.rng, &TOPICS).into(),
                    body: Json::of(&self.rng.u64(..)),
                }
            }
            4 if input.program.name == "program" => {
                Effect::Emit { name: "report".into(), payload: Json::of(&self.rng.u64(..)) }
            }
            4 => emit("ping"),
            5 if open.is_empty() => return append([user(&self.text()), said(&self.text(), &[])]),
            5 => Effect::Append(result(&pick(&mut self.rng, open), "mine", false)),
            6 => {
                let calls = &CALLS[..self.rng.usize(1..=3)];
                let mut answers: Vec<_> = calls.iter().map(|call| answering(call, self.work())).collect();
                answers.retain(|_| self.rng.u8(..6) > 0);
                return vec![Effect::Append(said(&self.text(), calls)), Effect::Spawn(self.batch(answers))];
            }
            7 => Effect::NeedContext(ContextNeed {
                keep_turns: self.rng.bool().then(|| self.rng.u32(..3)),
                focus: None,
            }),
            8 => Effect::Reply(pick(&mut self.rng, &[Json::null(), "reply".into()])),
            _ => pick(
                &mut self.rng,
                &[Effect::Card("c".into()), Effect::Accept(0), spawn([answering("x", shell())])],
            ),
        }]
    }

    fn batch(&mut self, work: Vec<Work>) -> Batch {
        let first = Join::First(self.rng.u32(1..=work.len().max(1) as u32));
        let join = pick(&mut self.rng, &[Join::All, Join::Each, first]);
        Batch {
            work,
            join,
            after: self.after(),
            limit: pick(&mut self.rng, &[None, None, Some(1), Some(2)]),
            background: false,
        }
    }

    fn work(&mut self) -> Work {
        let rng = &mut self.rng;
        let work = match pick(rng, &self.executors) {
            0 => shell(),
            1 => work(pick(rng, &["echo", "read", EXECUTOR]), json!(1)),
            2 if rng.u8(..8) == 0 => work("timer", json!({ "at": pick(rng, &[0, 1_000_100]) })),
            2 => timer(pick(rng, &[0, 10, 2000])),
            3 => inbox(pick(rng, &TOPICS)),
            4 => work("ask", json!({ "question": "?" })),
            5 => work("session", json!({ "body": "task", "topic": pick(rng, &TOPICS) })),
            6 => model(),
            7 => work("model", json!({ "cells": [] })),
            10 => any_program_work(rng),
            9 => work("http", json!({ "method": pick(rng, &["GET", "POST"]) })),
            _ => work(pick(rng, &["unknown", "timer", "inbox", "ask", "session"]), Value::Null),
        };
        let mut extra = json!({});
        if rng.u8(..5) == 0 {
            extra["retry"] =
                json!({ "attempts": 3, "initial_ms": pick(rng, &[0, 40, 86_400_000]), "exits": [1] });
        }
        // A parent that holds the last room in a queue would wait for ever for a child that needs it.
        if rng.u8(..4) == 0 && !["session", "program"].contains(&&*work.executor) {
            (extra["queue"], extra["key"]) = (
                json!(pick(rng, &[FIXED, FIXED, CHANGING])),
                json!(pick(rng, &[None, Some("x"), Some("y")])),
            );
            extra["priority"] = json!(pick(rng, &[0, 0, 5]));
        }
        Work {
            timeout_ms: pick(rng, &[None, None, None, None, Some(0), Some(50)]),
            retries: pick(rng, &[0, 0, 2]),
            extra: (extra != json!({})).then(|| extra.into()),
            ..work
        }
    }
}
