//! From minting to starting: grants, the approval gate and the limits.

use serde::de::DeserializeOwned;

use super::drafts::Draft;
use super::own_program::guardrails_reason;
use super::{Action, Dispatch, Session};
use crate::attempt::kind::{DENIED, INVALID_INPUT, NOT_ALLOWED};
use crate::condition::Condition;
use crate::context::result_cap;
use crate::json::Json;
use crate::names::check_name;
use crate::program::{Batch, Failure, Seal};
use crate::record::{Alarm, BatchTerms, Holder, Minted, ProgramTerms, Record};
use crate::setup::executor::{ASK, IN_KERNEL, INBOX, PROGRAM, SESSION, SHELL, TIMER};
use crate::setup::{Foreign, Program, REDUCER, STRATEGY};
use crate::shapes::{AskInput, InboxInput, TimerInput};
use crate::state::{Item, Phase};
use crate::work_options::WorkOptions;

impl Session {
    pub(super) fn spawn(&mut self, program: &Program, batch: Batch, depth: u32) {
        let Batch { work, join, after, limit, background } = batch;
        // A child ends all that it has open as its turn ends, which background work would let happen at once.
        let (size, background) = (work.len() as u32, background && !self.is_own_program(&program.name));
        let foreign = program.foreign.as_ref().filter(|_| work.iter().any(|it| it.executor == SESSION));
        let foreign = foreign.map(|it| Box::new(Foreign { source: None, ..it.clone() }));
        let terms = BatchTerms {
            foreign,
            program: program.name.clone(),
            size,
            join,
            after,
            limit,
            background,
            depth,
            sender: None,
        };
        let batch = self.record(Record::BatchOpened(terms));
        let mut refused = Vec::new();
        for each in work {
            // `check_batch` has already refused a bad policy.
            let WorkOptions { retries, retry, queue } = each.options().unwrap_or_default();
            let (work, transcript) = (self.next_seq(), each.is_on_transcript());
            let carried = each.carries_program().then(|| ProgramTerms {
                name: work.to_string(),
                is_managed: false,
                is_standing: false,
            });
            let crate::program::Work { executor, input, call_id, timeout_ms, .. } = each;
            let minted = Minted {
                work,
                batch,
                executor,
                input,
                call_id,
                timeout_ms,
                retries,
                retry,
                queue,
                restores: None,
                transcript,
                program: carried.map(Box::new),
            };
            refused.extend(self.mint(program, minted).map(|seal| (work, seal)));
        }
        if size == 0 {
            self.join_if_due(batch);
        }
        refused.into_iter().for_each(|(work, seal)| self.seal(work, seal, None));
    }

    /// Records new work. If `program` may not spawn it, returns a seal, which the caller must apply after the
    /// whole batch is minted.
    pub(super) fn mint(&mut self, program: &Program, minted: Minted) -> Option<Seal> {
        let (name, executor) = (&program.name, minted.grant());
        let refusal = (name != STRATEGY && !self.may(program, executor))
            .then(|| Seal::failed(NOT_ALLOWED, format!("`{name}` lacks `{executor}` in its `allow`")));
        // It starts work with no run, and so past the checks on what a run of foreign code hands over.
        let is_barred = minted.executor == PROGRAM && program.foreign.is_some();
        let barred = || {
            Seal::failed(
                NOT_ALLOWED,
                "foreign code cannot use `program` work; give `session` work a `program`",
            )
        };
        let refusal = refusal.or_else(|| is_barred.then(barred));
        let refusal = guardrails_reason(&minted)
            .filter(|_| self.is_own_program(name))
            .map(|why| Seal::failed(DENIED, why))
            .or(refusal);
        self.volatile.ready.push_back(minted.work);
        let work = self.record(Record::WorkMinted(minted));
        self.enter_order(work);
        refusal
    }

    /// Starts all that can start, but for model calls on the transcript, which wait for a boundary.
    pub(super) fn dispatch(&mut self) {
        self.fill_places();
        for batch in std::mem::take(&mut self.volatile.freed) {
            self.unpark(batch);
        }
        for (executor, mut parked) in std::mem::take(&mut self.volatile.parked_on_executor) {
            while self.executor_has_room(&executor)
                && let Some(work) = parked.pop_front()
            {
                self.try_start(work);
            }
            if !parked.is_empty() {
                requeue(self.volatile.parked_on_executor.entry(executor).or_default(), parked);
            }
        }
        while let Some(work) = self.volatile.ready.pop_front() {
            self.try_start(work);
        }
        self.serve_takes();
    }

    /// Tries to start as much parked work as the batch has room for, oldest first. Work that then waits for
    /// its executor counts against that room, for that executor only. Otherwise every seal would unpark the
    /// whole batch and park it again.
    fn unpark(&mut self, id: u64) {
        let Some(parked) = self.volatile.parked_in_batch.remove(&id) else { return };
        let mut queues: Vec<_> = parked.into_iter().map(|(executor, queue)| (executor, queue, 0)).collect();
        loop {
            let Some(batch) = self.state.work.batch(id) else { return };
            let taken = batch.started + self.waiting_in_batch(id);
            let room = batch.terms.limit.unwrap_or(u32::MAX).saturating_sub(taken);
            let open = queues.iter_mut().filter(|(_, queue, waiting)| *waiting < room && !queue.is_empty());
            let Some((_, queue, waiting)) = open.min_by_key(|(_, queue, _)| queue[0]) else { break };
            let Some(work) = queue.pop_front() else { break };
            let counted = self.waiting_in_batch(id);
            self.try_start(work);
            let is_ready = self.state.work.item(work).is_some_and(|item| item.phase == Phase::Ready);
            *waiting += u32::from(is_ready && self.waiting_in_batch(id) == counted);
        }
        for (executor, queue, _) in queues.into_iter().filter(|(_, queue, _)| !queue.is_empty()) {
            requeue(self.volatile.parked_in_batch.entry(id).or_default().entry(executor).or_default(), queue);
        }
    }

    /// Sends all waiting work through the approval gate again, since a new config may deny it or ask about
    /// it.
    pub(super) fn unpark_all(&mut self) {
        let in_batches = std::mem::take(&mut self.volatile.parked_in_batch).into_values();
        let in_batches = in_batches.flat_map(std::collections::BTreeMap::into_values);
        let on_executors = std::mem::take(&mut self.volatile.parked_on_executor).into_values();
        self.volatile.ready.extend(in_batches.chain(on_executors).flatten());
        self.volatile.ready.extend(std::mem::take(&mut self.volatile.unplaced).into_work());
        self.volatile.ready.make_contiguous().sort_unstable();
    }

    fn try_start(&mut self, work: u64) {
        let Some(item) = self.state.work.item(work) else { return };
        let lacks_permit = item.is_queued && !self.volatile.permits.has(work);
        if item.phase != Phase::Ready || item.minted.transcript || lacks_permit {
            return;
        }
        // Work that is queued has taken its room already.
        // A managed program has a limit of its own.
        let has_room = item.is_queued || item.minted.is_managed();
        let (batch, executor) = (item.minted.batch, item.minted.executor.clone());
        if !self.passes_gate(work) || self.waits_in_order(work) {
        } else if !has_room && !self.batch_has_room(batch) {
            let parked = self.volatile.parked_in_batch.entry(batch).or_default();
            parked.entry(executor).or_default().push_back(work);
        } else if !has_room && !self.executor_has_room(&executor) {
            self.volatile.parked_on_executor.entry(executor).or_default().push_back(work);
        } else if self.awaits_permit(work) {
        } else if self.has_place(&executor) {
            self.start(work);
        } else if let Some(item) = self.state.work.item(work) {
            self.volatile.unplaced.insert(item);
        }
    }

    pub(super) fn has_room(&self, item: &Item) -> bool {
        item.is_queued
            || (self.batch_has_room(item.minted.batch) && self.executor_has_room(&item.minted.executor))
    }

    /// Its work that lacks only a permit, a place or a worker.
    fn waiting_in_batch(&self, batch: u64) -> u32 {
        self.volatile.unplaced.in_batch(batch) + self.state.work.queued().in_batch(batch)
    }

    fn batch_has_room(&self, batch: u64) -> bool {
        let (waiting, batch) = (self.waiting_in_batch(batch), self.state.work.batch(batch));
        batch.is_some_and(|it| it.terms.limit.is_none_or(|limit| it.started + waiting < limit))
    }

    fn executor_has_room(&self, executor: &str) -> bool {
        let limit = self.setup.rules(executor).and_then(|rules| rules.limit);
        limit.is_none_or(|limit| {
            // The kernel's own executors take no place, so their queued work must have room before it has a permit.
            let queued = if IN_KERNEL.contains(&executor) {
                self.state.work.queued().on_executor(executor)
            } else {
                0
            };
            self.state.work.started_by(executor) + self.volatile.unplaced.on_executor(executor) + queued
                < limit
        })
    }

    pub(super) fn start(&mut self, work: u64) {
        if let Err(failure) = self.begin(work) {
            self.seal(work, Seal::Failed(failure), None);
        }
    }

    fn begin(&mut self, work: u64) -> Result<(), Failure> {
        let Some(item) = self.state.work.item(work) else { return Ok(()) };
        let Minted { executor, input, transcript, call_id, .. } = item.minted.clone();
        let attempt = item.attempts + 1;
        let timeout = self.timeout_of(&item.minted);
        let started =
            |alarm| Record::WorkStarted { work, executor: executor.clone(), attempt, alarm, lease: None };
        match executor.as_str() {
            TIMER => {
                let fire = read_input::<TimerInput>(TIMER, &input)?.fires_at(self.now);
                let fire = fire.map_err(|why| Failure::new(INVALID_INPUT, why))?;
                let earlier = timeout.filter(|timeout| timeout.at() < fire);
                self.record(started(earlier.or(Some(Alarm::Fire(fire)))));
            }
            INBOX => {
                let InboxInput { topic } = read_input(INBOX, &input)?;
                check_name("a topic", &topic).map_err(|why| Failure::new(INVALID_INPUT, why))?;
                self.check_listener(item, &topic)?;
                self.record(started(timeout));
                if self.is_folding() {
                    self.volatile.topics.insert(topic);
                } else {
                    self.hand_to_listener(&topic);
                }
            }
            ASK => {
                let question: AskInput = read_input(ASK, &input)?;
                self.record(started(timeout));
                self.raise(Condition::NeedElicit, Json::of(&question), Holder::Work(work));
            }
            PROGRAM => return self.begin_program_work(work, started(timeout)),
            SESSION => {
                let open = self.child_opening(item, attempt)?;
                self.record(started(timeout));
                self.actions.push(open);
                self.volatile.unreported.insert(work);
                self.volatile.undispatched.push(work);
            }
            _ => {
                let program = self.state.work.terms_of(item).program.clone();
                let asks_itself = self.setup.rules(&executor).is_some_and(|rules| rules.asks_itself);
                let must_ask = asks_itself && self.needs_approval(item);
                let sender = self.state.work.sender_of(item).clone();
                if transcript {
                    self.volatile.draft = Draft::new(self.next_seq());
                }
                self.record_start(work, None);
                let cells = transcript.then_some(self.state.transcript.cells);
                let room = call_id.map(|_| result_cap(self.window(), self.state.transcript.round_width));
                let dispatch =
                    Dispatch { work, attempt, executor, input, program, sender, cells, room, must_ask };
                self.actions.push(Action::Start(dispatch));
            }
        }
        Ok(())
    }

    fn timeout_of(&self, minted @ Minted { executor, input, timeout_ms, .. }: &Minted) -> Option<Alarm> {
        // A time-out for delegates must not end a program that is meant to stand for months.
        let timeout =
            timeout_ms.or_else(|| self.setup.rules(executor).filter(|_| !minted.is_managed())?.timeout_ms);
        let asked = (executor == SHELL).then(|| crate::shell::Input::read(input).ok()?.timeout_ms());
        let timeout = timeout.into_iter().chain(asked.flatten()).min();
        timeout.map(|ms| Alarm::Timeout(self.now.saturating_add(ms)))
    }

    /// Records the next attempt at work that is done outside the kernel, and gives its number.
    pub(super) fn record_start(&mut self, work: u64, lease: Option<String>) -> u32 {
        let Some(item) = self.state.work.item(work) else { return 0 };
        let (executor, attempt, alarm) =
            (item.minted.executor.clone(), item.attempts + 1, self.timeout_of(&item.minted));
        self.use_place(&executor);
        self.volatile.undispatched.push(work);
        self.record(Record::WorkStarted { work, executor, attempt, alarm, lease });
        attempt
    }

    /// A mapper may wait on a topic of its own or of nobody's, but cannot take another's messages.
    fn check_listener(&self, item: &Item, topic: &str) -> Result<(), Failure> {
        let program = &self.state.work.terms_of(item).program;
        let own =
            program == REDUCER || self.setup.program(program).is_some_and(|program| program.takes(topic));
        if own || self.setup.lead_for(topic).is_none() {
            return Ok(());
        }
        let why = format!("`{program}` lacks `{topic}` in its `topics`, and another mapper takes it");
        Err(Failure::new(NOT_ALLOWED, why))
    }
}

impl Minted {
    /// The name in `allow` that it needs, and whose approval it needs.
    pub(super) fn grant(&self) -> &str {
        if self.program.is_some() { PROGRAM } else { &self.executor }
    }
}

pub(super) fn read_input<T: DeserializeOwned>(executor: &str, input: &Json) -> Result<T, Failure> {
    input.read().map_err(|why| Failure::new(INVALID_INPUT, format!("wrong input for `{executor}`: {why}")))
}

/// Puts `older` back ahead of whatever was parked meanwhile, without moving its entries.
fn requeue(parked: &mut std::collections::VecDeque<u64>, mut older: std::collections::VecDeque<u64>) {
    older.append(parked);
    *parked = older;
}
