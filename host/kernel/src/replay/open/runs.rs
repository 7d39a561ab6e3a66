//! The runs that an event would lead to, and what the host would make of their outcomes.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Arrival, Open, Source};
use crate::cell::Cell;
use crate::context::StoredCell;
use crate::program::{Call, Effect, Event, Fold, Outcome, Proposal, Views};
use crate::replay::Rewind;
use crate::session::RunInput;
use crate::setup::{self, CompactRules, Program, REDUCER, STRATEGY, Setup, unconfigured};
use crate::state::Tables;

/// The inputs of a future run that are not in the journal.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    pub now: u64,
    pub window: Option<u64>,
}

/// How one program's run ended.
#[derive(Clone, Debug)]
pub struct Judged {
    pub program: String,
    /// None if it spent its fuel. A series that the host would refuse is a fault.
    pub outcome: Option<Outcome>,
}

/// A setup with these programs, by name. It is only good for runs, since it has no executors.
pub fn setup_of(mut programs: BTreeMap<String, Program>) -> Arc<Setup> {
    let reducer = programs.remove(REDUCER).map(Arc::new);
    let strategy = Arc::new(programs.remove(STRATEGY).unwrap_or_else(|| unconfigured(STRATEGY)));
    Arc::new(Setup {
        mappers: programs.into_values().map(Arc::new).collect(),
        reducer,
        unconfirmed_reducer: None,
        screen: false,
        strategy,
        compact: CompactRules { trigger: 1.0, keep_turns: 0, keep_rounds: 0 },
        delivery: Default::default(),
        lane_depth: u32::MAX,
        restarts: BTreeMap::new(),
        rates: Default::default(),
        queues: Default::default(),
        executors: BTreeMap::new(),
        windows: BTreeMap::new(),
    })
}

impl Open {
    /// The programs that would be run on it, the reducer last. None, if the one that it is for is gone.
    pub fn programs<'a>(&self, setup: &'a Setup) -> Vec<&'a Arc<Program>> {
        let takes = |mapper: &&Arc<Program>| match (&self.program, &self.source) {
            (Some(name), _) => *name == mapper.name,
            (None, Source::Queued { queued, .. }) => match &queued.event {
                Event::Message(message) => mapper.takes(&message.topic),
                Event::Signal(signal) => mapper.hears(&signal.source, &signal.name),
                _ => false,
            },
            (None, _) => false,
        };
        match self.program.as_deref() {
            Some(STRATEGY) => vec![&setup.strategy],
            Some(name) if setup.program(name).is_none() => Vec::new(),
            _ => setup.mappers.iter().filter(takes).chain(&setup.reducer).collect(),
        }
    }
}

impl Rewind {
    /// KV, cells and attachments, as the records so far leave them.
    pub fn tables(&self) -> Arc<Tables> {
        Arc::clone(&self.tables)
    }

    /// Calls `run` for each program that `arrival` is for, with the tables that it may read.
    ///
    /// `tables` gains the results of the tool calls that are answered. With `is_followed` it gains what
    /// the programs write too, for the event that comes next.
    pub fn run_open<E>(
        &mut self,
        (setup, terms): (&Arc<Setup>, &Terms),
        (open, arrival): (&Open, &Arrival),
        (tables, is_followed): (&mut Arc<Tables>, bool),
        mut run: impl FnMut(&RunInput, &Arc<Tables>) -> Result<Option<Outcome>, E>,
    ) -> Result<Vec<Judged>, E> {
        arrival.results.iter().for_each(|cell| self.append(tables, cell.clone()));
        let mut runs = Vec::<Judged>::new();
        for program in open.programs(setup) {
            let Some(call) = self.call(program, arrival, &runs) else { break };
            let views = self.views(program, (open, arrival), tables, terms);
            let outcome = run(&self.run_input(program, (open, arrival), call, views), tables)?;
            runs.push(Judged { program: program.name.clone(), outcome });
        }
        // The check of a series must not find a tool call open that has its result by then.
        let still_open = self.unanswered(open, tables);
        let unanswered = std::mem::replace(&mut self.state.transcript.unanswered, still_open);
        let deeds = self.judge(setup, &mut runs);
        self.state.transcript.unanswered = unanswered;
        for (program, outcome) in deeds.into_iter().filter(|_| is_followed) {
            let Outcome::Done(effects) = outcome else { continue };
            effects.into_iter().for_each(|effect| self.write(tables, &program.name, effect));
        }
        Ok(runs)
    }

    /// Makes a fault of each outcome that the host would refuse now, and gives the verdict.
    pub fn judge(&mut self, setup: &Arc<Setup>, runs: &mut [Judged]) -> Vec<(Arc<Program>, Outcome)> {
        let with_program =
            |run: &Judged| Some((Arc::clone(setup.program(&run.program)?), run.outcome.clone()?));
        let Some(mut proposals) = runs.iter().map(with_program).collect::<Option<Vec<_>>>() else {
            return Vec::new();
        };
        let reduction = proposals.pop_if(|(program, _)| program.name == REDUCER);
        if proposals.is_empty() {
            proposals.extend(self.state.lane.front().and_then(|head| head.proposal()));
        }
        let deeds = self.state.judge(setup, proposals, reduction);
        for (program, outcome) in &deeds {
            let is_refused = |run: &&mut Judged| {
                run.program == program.name
                    && matches!(run.outcome, Some(Outcome::Done(_) | Outcome::Control(_)))
            };
            if let Outcome::Fault(_) = outcome
                && let Some(run) = runs.iter_mut().find(is_refused)
            {
                run.outcome = Some(outcome.clone());
            }
        }
        deeds
    }

    /// None if the step ends before this program's run.
    fn call(&self, program: &Program, arrival: &Arrival, before: &[Judged]) -> Option<Call> {
        let event = arrival.event.clone();
        match (program.name.as_str(), event) {
            (STRATEGY, Event::Joined(joined)) => {
                let (call, _) = self.plan.as_ref()?.next_run(self.state.fold.as_ref()?, self.state.cutoff());
                let Call::Compact(fold) = call else { return None };
                Some(Call::Compact(Fold { joined: Some(joined), ..fold }))
            }
            (REDUCER, event) => {
                let proposed = |run: &Judged| match run.outcome.clone()? {
                    Outcome::Fault(_) if self.holds_on_fault(&event) => None,
                    outcome => Some(Proposal { program: run.program.clone(), outcome }),
                };
                let proposals = before.iter().map(proposed).collect::<Option<_>>()?;
                Some(Call::Reducer { event, proposals })
            }
            (_, event) => Some(Call::Mapper(event)),
        }
    }

    fn views(
        &self,
        program: &Program,
        (open, arrival): (&Open, &Arrival),
        tables: &Tables,
        terms: &Terms,
    ) -> Views {
        let views = self.state.views(&program.name, terms.window);
        let sealed = if open.program.as_ref() == Some(&program.name) { arrival.sealed } else { 0 };
        Views {
            turn: views.turn + u64::from(opens_turn(open)),
            open_work: views.open_work.saturating_sub(sealed),
            cells: tables.cells.len() as u64,
            ..views
        }
    }

    fn run_input(
        &self,
        program: &Arc<Program>,
        (open, arrival): (&Open, &Arrival),
        call: Call,
        views: Views,
    ) -> RunInput {
        let state = &self.state;
        let (event, fuel) = match &open.source {
            Source::Queued { queued, .. } => (queued.id, queued.fuel),
            _ => (state.seq + u64::from(arrival.sealed) + 1, None),
        };
        let above = state.origin.parent.iter().flat_map(|parent| &parent.allow);
        let reads_transcript = program.name == STRATEGY
            || above.chain([&program.allow]).all(|allow| setup::grants(allow, "transcript"));
        // A config's settings are an object. A program that the config has lost keeps its last ones.
        let last = state.adopted.get(&program.name).filter(|_| program.settings.as_str() == "null");
        let settings = last.map_or(&program.settings, |(_, settings)| settings).clone();
        let env = state.env(&program.name, settings, views, call, (event, arrival.at));
        let fuel = fuel.unwrap_or(program.fuel);
        RunInput { program: Arc::clone(program), env, fuel, reads_transcript, refusal: None }
    }

    /// The tool calls that are still open when it runs.
    fn unanswered(&self, open: &Open, tables: &Tables) -> Vec<String> {
        let since = || tables.cells.iter().skip(self.tables.cells.len());
        let is_answered = |call: &String| {
            since().any(|it| matches!(&it.cell, Cell::ToolResult(result) if result.call_id == *call))
        };
        let calls = self.state.transcript.unanswered.iter();
        calls.filter(|call| !opens_turn(open) && !is_answered(call)).cloned().collect()
    }

    fn append(&self, tables: &mut Arc<Tables>, cell: Cell) {
        let cells = &mut Arc::make_mut(tables).cells;
        cells.push(StoredCell { index: cells.len() as u64, turn: self.state.turns, cell });
    }

    fn write(&self, tables: &mut Arc<Tables>, program: &str, effect: Effect) {
        let (key, value) = match effect {
            Effect::KvSet { key, value } => (key, Some(value)),
            Effect::KvDelete(key) => (key, None),
            Effect::Append(cell) => return self.append(tables, cell),
            _ => return,
        };
        Arc::make_mut(tables).kv.entry(program.to_owned()).or_default().insert(key, value);
    }
}

/// Whether it runs only once the open turn has ended.
fn opens_turn(open: &Open) -> bool {
    matches!(open.source, Source::Queued { opens_turn: true, .. } | Source::Batch { background: true })
}
