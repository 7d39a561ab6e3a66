//! A step: all the runs that one event needs.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Next, Session};
use crate::condition::Condition;
use crate::foreign::SPENT_ITS_FUEL;
use crate::json::Json;
use crate::program::{Call, Env, Event, Outcome, Proposal, Views, is_default};
use crate::record::Holder;
use crate::setup::{Program, REDUCER, Setup};
use crate::state::{Queued, State};

/// Runs are pure, so a driver may give a step up and run it again.
#[derive(Debug)]
pub struct Step {
    pub(super) ticket: u64,
    pub(super) event: u64,
    pub(super) inputs: Vec<RunInput>,
    /// The reducer's run. `Step::run` fills in the proposals.
    pub(super) reducer: Option<RunInput>,
    /// What the host itself proposes to the reducer, in a program's name.
    pub(super) proposed: Option<(Arc<Program>, Outcome)>,
    /// For a run on a draft, how many bytes of the streamed text that is.
    pub(super) draft: Option<usize>,
    /// Mappers that also take the event, but cannot run because their earlier events are held.
    pub(super) waiting: Vec<String>,
    /// Whether a fault holds the event for everyone, since it has one verdict.
    pub(super) is_held_whole: bool,
    pub(super) setup: Arc<Setup>,
}

/// One run of one program: its input, and what it may use.
#[derive(Clone, Debug)]
pub struct RunInput {
    pub program: Arc<Program>,
    pub env: Env,
    pub fuel: u64,
    pub reads_transcript: bool,
    /// Why it faults with no run, as when its owner may store no more.
    pub refusal: Option<String>,
}

/// How one run ended. With no outcome, it spent its fuel.
#[derive(Clone, Debug)]
pub struct Ran {
    pub outcome: Option<Outcome>,
    pub fuel: u64,
    pub log: String,
}

#[derive(Serialize)]
struct Extra<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    cost: Option<Value>,
    program: &'a str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unscreened: bool,
    #[serde(skip_serializing_if = "is_default")]
    open_programs: u32,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    more_reports: bool,
}

impl Ran {
    /// The fault of a program that could not be run at all.
    pub fn refused(why: &str) -> Self {
        Self { outcome: Some(Outcome::Fault(why.to_owned())), fuel: 0, log: String::new() }
    }
}

/// What a run counts as. `ran` is `None` if it spent its fuel.
pub fn outcome_of(ran: Option<Outcome>, is_foreign: bool) -> Option<Outcome> {
    ran.or_else(|| is_foreign.then(|| Outcome::Fault(SPENT_ITS_FUEL.to_owned())))
}

impl Step {
    /// Calls `run` for each mapper and then the reducer. It stops early at a run that spends its fuel, or
    /// whose fault holds the whole event.
    pub fn run<E>(&self, mut run: impl FnMut(&RunInput) -> Result<Ran, E>) -> Result<Vec<Ran>, E> {
        let mut runs = Vec::with_capacity(self.inputs.len());
        for input in &self.inputs {
            let mut ran = match &input.refusal {
                Some(why) => Ran::refused(why),
                None => run(input)?,
            };
            ran.outcome = outcome_of(ran.outcome, input.program.foreign.is_some());
            runs.push(ran);
            match runs.last().and_then(|ran| ran.outcome.as_ref()) {
                None => return Ok(runs),
                Some(Outcome::Fault(_)) if self.is_held_whole => return Ok(runs),
                Some(_) => {}
            }
        }
        if let Some(mut input) = self.reducer.clone() {
            if let Call::Reducer { proposals, .. } = &mut input.env.call {
                *proposals = self.proposals(&runs);
            }
            runs.push(run(&input)?);
        }
        Ok(runs)
    }

    pub fn programs(&self) -> impl Iterator<Item = &Program> {
        self.inputs.iter().chain(&self.reducer).map(|input| &*input.program)
    }

    pub(super) fn proposals(&self, runs: &[Ran]) -> Vec<Proposal> {
        let proposal = |(input, ran): (&RunInput, &Ran)| {
            Some(Proposal { program: input.program.name.clone(), outcome: ran.outcome.clone()? })
        };
        let proposed = self
            .proposed
            .iter()
            .map(|(it, outcome)| Proposal { program: it.name.clone(), outcome: outcome.clone() });
        self.inputs.iter().zip(runs).filter_map(proposal).chain(proposed).collect()
    }
}

impl Session {
    /// Whether a step's result is still wanted. If not, its run can be ended.
    pub fn is_running(&self) -> bool {
        self.volatile.running.is_some()
    }

    /// Takes back a step that has not run. The next advance makes it anew, under the setup then in force.
    pub fn put_back(&mut self, step: &Step) {
        self.volatile.running.take_if(|ticket| *ticket == step.ticket);
    }

    pub(super) fn event_step(&mut self) -> Next {
        if self.awaits_reducer() || self.skips_screening() {
            return Next::Rest;
        }
        self.ensure_key();
        let setup = Arc::clone(&self.setup);
        let Some(head) = self.state.lane.front() else { return Next::Rest };
        let takers = || setup.mappers.iter().filter(|mapper| self.is_for(head, mapper));
        let has_one_verdict = head.program.is_some() || setup.reducer.is_some();
        let names = head.program.iter().chain(takers().filter(|_| head.program.is_none()).map(|it| &it.name));
        let waiting: Vec<String> = names.filter(|name| self.state.held.has(name)).cloned().collect();
        if let Some(program) = waiting.first().filter(|_| has_one_verdict) {
            self.hold_head(program);
            return Next::Rest;
        }
        if head.depth > setup.lane_depth {
            let reason = format!("a chain of events passed the `lane_depth` of {}", setup.lane_depth);
            self.pause(&reason);
            return Next::Rest;
        }
        if let Some((program, why)) = cannot_run(head, &setup) {
            self.fault_on_head(&program, why, &setup);
            return Next::Rest;
        }
        if !head.stored.is_empty() && !self.load(&head.stored.clone()) {
            return self.next_load().unwrap_or(Next::Rest);
        }
        let Some(head) = self.state.lane.front() else { return Next::Rest };
        let event = head.filled(&std::mem::take(&mut self.volatile.loaded)).expect("its values are loaded");
        let input_for =
            |program: &Arc<Program>, call| self.run_input(program, call, head.id, head.at, head.fuel);
        let mappers = setup.mappers.iter().filter(|it| self.is_for(head, it) && !waiting.contains(&it.name));
        let inputs = mappers.map(|mapper| input_for(mapper, Call::Mapper(event.clone()))).collect();
        let is_held_whole = has_one_verdict && self.is_kept_on_fault(&event);
        let reducer =
            setup.reducer.as_ref().map(|it| input_for(it, Call::Reducer { event, proposals: Vec::new() }));
        let proposed = head.proposal();
        let mut step = self.new_step(head.id, inputs);
        step.proposed = proposed;
        (step.reducer, step.waiting, step.is_held_whole) = (reducer, waiting, is_held_whole);
        Next::Run(step)
    }

    fn is_for(&self, queued: &Queued, mapper: &Program) -> bool {
        let given_up =
            self.state.turn.as_ref().is_some_and(|turn| turn.lead_gave_up && turn.lead == mapper.name);
        !given_up
            && match (&queued.program, &queued.event) {
                (Some(name), _) => *name == mapper.name && name != REDUCER,
                (None, Event::Message(message)) => mapper.takes(&message.topic),
                (None, Event::Signal(signal)) => mapper.hears(&signal.source, &signal.name),
                (None, _) => false,
            }
    }

    pub(super) fn new_step(&mut self, event: u64, inputs: Vec<RunInput>) -> Box<Step> {
        self.volatile.tickets += 1;
        self.volatile.running = Some(self.volatile.tickets);
        let (ticket, waiting, setup) = (self.volatile.tickets, Vec::new(), Arc::clone(&self.setup));
        let (reducer, proposed, draft, is_held_whole) = Default::default();
        Box::new(Step { ticket, event, inputs, reducer, proposed, draft, waiting, is_held_whole, setup })
    }

    pub(super) fn run_input(
        &self,
        program: &Arc<Program>,
        call: Call,
        event: u64,
        at: u64,
        fuel: Option<u64>,
    ) -> RunInput {
        let window = match call {
            // A strategy sizes its own calls by it, and those go to the default model if there is one.
            Call::Compact(_) => self.setup.window(None).or(self.window()),
            _ => self.window(),
        };
        let unscreened = matches!(call, Call::Reducer { .. }) && !self.setup.screen;
        let views = Views { unscreened, ..self.state.views(&program.name, window) };
        let reads_transcript = matches!(call, Call::Compact(_)) || self.may(program, "transcript");
        let env = self.state.env(&program.name, program.settings.clone(), views, call, (event, at));
        let (fuel, refusal) = (fuel.unwrap_or(program.fuel), self.why_it_cannot_store(program));
        RunInput { program: Arc::clone(program), env, fuel, reads_transcript, refusal }
    }

    /// Stops the lane, with the event still at its head.
    pub(super) fn pause(&mut self, reason: &str) {
        self.raise(Condition::NeedFuelPause, Json::from(json!({ "reason": reason })), Holder::Lane);
    }
}

/// The program that an event is for, and why it is sure to fault.
fn cannot_run(queued: &Queued, setup: &Setup) -> Option<(String, String)> {
    let name = queued.program.as_ref()?;
    let bytes: u64 = queued.stored.iter().map(|value| value.bytes as u64).sum();
    let why = match setup.program(name) {
        None => format!("the config no longer has the program `{name}`"),
        // Checked before the results are loaded, since loading them would take that much of the host's
        // memory.
        Some(program) if bytes >> 20 >= program.memory_mb && queued.label().is_some() => format!(
            "the join has {bytes} bytes of results, which do not fit the `memory_mb` of {}",
            program.memory_mb
        ),
        Some(_) => return None,
    };
    Some((name.clone(), why))
}

impl State {
    pub(crate) fn views(&self, program: &str, context_window: Option<u64>) -> Views {
        Views {
            turn: self.turns,
            last_terminal: self.last_terminal,
            open_work: self.work.open_of(program),
            cells: self.transcript.cells,
            context_tokens: self.transcript.tokens(),
            context_window,
            input_tokens: self.usage.input_tokens,
            output_tokens: self.usage.output_tokens,
            cost: self.cost(),
            unscreened: false,
            open_programs: self.work.open_programs_of(program),
            more_reports: self.is_report_next(program),
        }
    }

    /// The input of a run on the event with this id and time.
    pub(crate) fn env(
        &self,
        program: &str,
        settings: Json,
        views: Views,
        call: Call,
        (event, now_ms): (u64, u64),
    ) -> Env {
        let seed = seed(self.origin.salt, event, program);
        let cost = views.cost.map(|cost| json!(cost));
        let extra = Json::of(&Extra {
            cost,
            program,
            unscreened: views.unscreened,
            open_programs: views.open_programs,
            more_reports: views.more_reports,
        });
        // Run keys are not stored, so this is part of the journal's format. The time is in it so that a
        // session which is restored from a backup does not hand out the same tokens again.
        let random_key = self.origin.key.as_ref().map(|key| {
            let numbers = [event.to_be_bytes(), now_ms.to_be_bytes()];
            let hash = Sha256::new_with_prefix(key).chain_update(numbers.as_flattened());
            hash.chain_update(program).finalize().into()
        });
        Env { session: self.id.clone(), now_ms, seed, random_key, settings, views, call, extra }
    }

    /// A number that tells what this session made at the time `at` from what a deleted session with the same
    /// id made under the same `seq`. The salt alone would not do, since an import of an older export has the
    /// same salt.
    pub(crate) fn mark(&self, at: u64) -> u64 {
        seed(self.origin.salt, at, "") >> 16
    }

    /// A name for open work that, with the session's id, stays the same if the session moves to another
    /// store.
    pub fn work_name(&self, work: u64) -> String {
        let item = self.work.item(work);
        let own = || format!("{work}.{:x}", self.mark(item.map_or(0, |item| item.minted_at)));
        item.and_then(|item| item.minted.restores.clone()).unwrap_or_else(own)
    }

    /// 32 hex digits that are the same for every attempt at open work, and for no other work.
    pub fn idempotency_key(&self, work: u64) -> String {
        crate::digest(format!("{}\0{}", self.id, self.work_name(work)).as_bytes())[..32].to_owned()
    }

    /// A number from 0 to 1 that differs by session and by record.
    pub(super) fn random_fraction(&self) -> f64 {
        (seed(self.origin.salt, self.seq, &self.id) >> 11) as f64 / (1_u64 << 53) as f64
    }
}

/// Seeds are not stored, so this is part of the journal's format.
fn seed(salt: u64, event: u64, program: &str) -> u64 {
    let mix = |state: u64, word: u64| {
        let mixed = (state ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        mixed ^ (mixed >> 31)
    };
    program.bytes().map(u64::from).chain([event, 0]).fold(salt, mix)
}
