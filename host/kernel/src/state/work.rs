//! Open batches and their unsealed work, indexed so that no step costs more in a wider batch.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::queued::QueuedWork;
use super::{Activity, Counts, Item, Phase};
use crate::json::Json;
use crate::program::{Seal, Sealed};
use crate::record::{BatchTerms, Minted, RestoredBatch, StoredValue};
use crate::setup::executor::{IN_KERNEL, SESSION};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct WorkTable {
    batches: BTreeMap<u64, OpenBatch>,
    items: BTreeMap<u64, Item>,
    #[serde(skip)]
    index: Index,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OpenBatch {
    pub terms: BatchTerms,
    pub open: u32,
    pub ok: u32,
    pub started: u32,
    /// The seals since the last join.
    pub seals: Vec<Sealed>,
    /// The large results that `seals` lacks.
    pub stored: Vec<StoredValue>,
    /// In a restored batch, the index that each item had at first.
    indexes: Vec<u32>,
    /// The next join's depth, if an input from outside the session has set it.
    pub cause: Option<u32>,
    /// Messages that its `inbox` work took in the background.
    pub answers: Vec<String>,
    /// Who sent the message that led to it. Its work is on their behalf.
    pub sender: Arc<str>,
    /// Who sent the last message that its `inbox` work took. Its next join is on their behalf.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_heard: Option<Arc<str>>,
}

impl OpenBatch {
    /// The index that the program knows `work` by. `id` is the batch's own.
    pub fn index_of(&self, id: u64, work: u64) -> u32 {
        let position = work - id - 1;
        self.indexes.get(position as usize).copied().unwrap_or(position as u32)
    }

    /// Its seals in order of index. There are none if `values` lacks one of their large results.
    pub fn filled_seals(&self, values: &BTreeMap<u64, Json>) -> Option<Vec<Sealed>> {
        let mut seals = self.seals.clone();
        seals.sort_by_key(|sealed| sealed.index);
        super::values::fill_seals(&mut seals, &self.stored, values).map(|()| seals)
    }
}

#[derive(Clone, Debug, Default)]
struct Index {
    alarms: BTreeSet<(u64, u64)>,
    /// The alarms that end a back-off.
    backoffs: BTreeSet<(u64, u64)>,
    /// Attempts that an executor outside the kernel has.
    dispatched: usize,
    /// Started `inbox` work, by topic.
    listeners: BTreeSet<(String, u64)>,
    children: BTreeSet<u64>,
    /// The work that carries a program, by that program's name.
    programs: BTreeSet<(String, u64)>,
    /// How much of that each mapper has.
    open_programs: Counts,
    /// How many of those are busy in the background. Each may wait for months, and its own session knows for what.
    standing: usize,
    /// Each such work that `program` work waits for, with the work that waits.
    awaited: BTreeSet<(u64, u64)>,
    /// The children that have a question open.
    asking: BTreeSet<u64>,
    /// Unsealed model calls on the transcript.
    transcript_calls: BTreeSet<u64>,
    /// The call in `transcript_calls` that has started.
    running_call: BTreeSet<u64>,
    /// How much work is open in the foreground, other than `transcript_calls`.
    tasks: usize,
    /// Tools in the foreground that have never started.
    unstarted: BTreeSet<u64>,
    /// The work that answers each tool call.
    answering: HashMap<String, u64>,
    started: Counts,
    open: Counts,
    /// By activity: in the foreground, then in the background.
    activity: [[usize; 7]; 2],
    foreground: BTreeSet<u64>,
    /// Batches by the label of their continuation.
    labelled: BTreeSet<(String, u64)>,
    queued: QueuedWork,
}

fn set<T: Ord>(set: &mut BTreeSet<T>, value: Option<T>, enter: bool) {
    match value {
        Some(value) if enter => drop(set.insert(value)),
        Some(value) => drop(set.remove(&value)),
        None => {}
    }
}

fn count(count: &mut usize, enter: bool) {
    *count = if enter { *count + 1 } else { *count - 1 };
}

impl Index {
    fn track_batch(&mut self, id: u64, terms: &BatchTerms, enter: bool) {
        set(&mut self.foreground, (!terms.background).then_some(id), enter);
        set(&mut self.labelled, terms.after.as_ref().map(|after| (after.label.clone(), id)), enter);
    }

    /// Adds `item` to the indexes if `enter` is true, and otherwise removes it.
    fn track(&mut self, item: &Item, terms: &BatchTerms, enter: bool) {
        let Minted { work, executor, call_id, transcript, .. } = &item.minted;
        let started = item.phase == Phase::Started;
        set(&mut self.alarms, item.alarm.map(|alarm| (alarm.at(), *work)), enter);
        let backoff = item.alarm.filter(|_| item.phase == Phase::Backoff);
        set(&mut self.backoffs, backoff.map(|alarm| (alarm.at(), *work)), enter);
        if started && !IN_KERNEL.contains(&executor.as_str()) {
            count(&mut self.dispatched, enter);
        }
        set(&mut self.listeners, item.topic().map(|topic| (topic, *work)), enter);
        set(&mut self.children, (started && executor == SESSION).then_some(*work), enter);
        if let Some(program) = &item.minted.program {
            set(&mut self.programs, Some((program.name.clone(), *work)), enter);
            self.open_programs.adjust(&terms.program, enter);
            if terms.background && started && item.activity() == Activity::Busy {
                count(&mut self.standing, enter);
            }
        }
        set(&mut self.awaited, item.awaits.map(|child| (child, *work)), enter);
        set(&mut self.transcript_calls, transcript.then_some(*work), enter);
        set(&mut self.running_call, (started && *transcript).then_some(*work), enter);
        let asks = item.child.as_ref().is_some_and(|child| !child.questions.is_empty());
        set(&mut self.asking, asks.then_some(*work), enter);
        if !terms.background && !transcript {
            // A managed program can answer no call. The `program` work that awaits it can, and counts.
            if !item.minted.is_managed() {
                count(&mut self.tasks, enter);
            }
            let tool = call_id.is_some() || !IN_KERNEL.contains(&executor.as_str());
            set(&mut self.unstarted, (tool && item.is_unstarted()).then_some(*work), enter);
        }
        match call_id {
            Some(call) if enter => drop(self.answering.insert(call.clone(), *work)),
            Some(call) => drop(self.answering.remove(call)),
            None => {}
        }
        if started && !item.minted.is_managed() {
            self.started.adjust(executor, enter);
        }
        if item.is_queued {
            self.queued.track(&item.minted, enter);
        }
        self.open.adjust(&terms.program, enter);
        count(&mut self.activity[usize::from(terms.background)][item.activity() as usize], enter);
    }
}

impl WorkTable {
    pub fn reindex(&mut self) {
        for (&id, batch) in &self.batches {
            self.index.track_batch(id, &batch.terms, true);
        }
        for item in self.items.values() {
            self.index.track(item, &self.batches[&item.minted.batch].terms, true);
        }
    }

    pub fn open_batch(&mut self, id: u64, terms: BatchTerms, sender: Arc<str>) {
        self.index.track_batch(id, &terms, true);
        let ((seals, stored, indexes, answers), open) = (Default::default(), terms.size);
        let batch = OpenBatch {
            open,
            terms,
            ok: 0,
            started: 0,
            seals,
            stored,
            indexes,
            cause: None,
            answers,
            sender,
            last_heard: None,
        };
        self.batches.insert(id, batch);
    }

    pub fn restore_batch(&mut self, id: u64, restored: RestoredBatch) -> Option<()> {
        let RestoredBatch { terms, indexes, ok, seals, stored, sender, last_heard } = restored;
        ok.checked_add(terms.size)?;
        self.open_batch(id, terms, sender.unwrap_or_default());
        let batch = self.batches.get_mut(&id)?;
        (batch.indexes, batch.ok, batch.seals, batch.stored) = (indexes, ok, seals, stored);
        batch.last_heard = last_heard;
        Some(())
    }

    pub fn remove_batch(&mut self, id: u64) -> Option<OpenBatch> {
        self.batches.get(&id).filter(|batch| batch.open == 0)?;
        let batch = self.batches.remove(&id)?;
        self.index.track_batch(id, &batch.terms, false);
        Some(batch)
    }

    /// Work is named by its record, `seq`, which is one of those right after its batch's.
    pub fn mint(&mut self, seq: u64, minted_at: u64, minted: Minted) -> Option<()> {
        let size = self.batches.get(&minted.batch)?.terms.size;
        (minted.work == seq && seq - minted.batch <= u64::from(size)).then_some(())?;
        let item = Item { minted, minted_at, ..Item::default() };
        self.index.track(&item, &self.batches.get(&item.minted.batch)?.terms, true);
        self.items.insert(item.minted.work, item);
        Some(())
    }

    pub fn update(&mut self, work: u64, change: impl FnOnce(&mut Item)) -> Option<&mut OpenBatch> {
        let item = self.items.get_mut(&work)?;
        let batch = self.batches.get_mut(&item.minted.batch)?;
        self.index.track(item, &batch.terms, false);
        batch.started -= u32::from(item.phase == Phase::Started);
        change(item);
        batch.started += u32::from(item.phase == Phase::Started);
        self.index.track(item, &batch.terms, true);
        Some(batch)
    }

    pub fn seal(
        &mut self,
        work: u64,
        seal: Seal,
        stored: Option<StoredValue>,
        cause: Option<u32>,
    ) -> Option<Item> {
        let item = self.items.remove(&work)?;
        let batch = self.batches.get_mut(&item.minted.batch)?;
        self.index.track(&item, &batch.terms, false);
        batch.started -= u32::from(item.phase == Phase::Started);
        batch.open -= 1;
        batch.ok += u32::from(matches!(seal, Seal::Ok(_)));
        batch.cause = cause.or(batch.cause);
        if batch.terms.after.is_some() {
            let index = batch.index_of(item.minted.batch, work);
            batch.seals.push(Sealed { index, seal });
            batch.stored.extend(stored.map(|stored| StoredValue { index, ..stored }));
        }
        Some(item)
    }

    pub fn item(&self, work: u64) -> Option<&Item> {
        self.items.get(&work)
    }

    pub fn batch(&self, id: u64) -> Option<&OpenBatch> {
        self.batches.get(&id)
    }

    pub fn batch_mut(&mut self, id: u64) -> Option<&mut OpenBatch> {
        self.batches.get_mut(&id)
    }

    pub fn terms_of(&self, item: &Item) -> &BatchTerms {
        &self.batches[&item.minted.batch].terms
    }

    pub fn sender_of(&self, item: &Item) -> &Arc<str> {
        &self.batches[&item.minted.batch].sender
    }

    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.items.values()
    }

    /// A batch's work is minted in the records right after its own.
    pub fn open_in(&self, batch: u64) -> Vec<u64> {
        let size = self.batch(batch).map_or(0, |batch| u64::from(batch.terms.size));
        self.items.range(batch..=batch + size).map(|(&work, _)| work).collect()
    }

    pub fn batches_where(&self, background_too: bool, wanted: impl Fn(&BatchTerms) -> bool) -> Vec<u64> {
        let wanted = |id: &&u64| wanted(&self.batches[id].terms);
        if background_too {
            self.batches.keys().filter(wanted).copied().collect()
        } else {
            self.index.foreground.iter().filter(wanted).copied().collect()
        }
    }

    pub fn batches_labelled(&self, program: &str, label: &str) -> Vec<u64> {
        let labelled = self.index.labelled.range((label.to_owned(), 0)..=(label.to_owned(), u64::MAX));
        labelled.map(|(_, id)| *id).filter(|id| self.batches[id].terms.program == program).collect()
    }

    /// The earliest alarm's time, and its work.
    pub fn next_alarm(&self) -> Option<(u64, u64)> {
        self.index.alarms.first().copied()
    }

    /// The work whose alarm is due by `now`.
    pub fn alarms_due(&self, now: u64) -> impl Iterator<Item = &Item> {
        self.index.alarms.range(..=(now, u64::MAX)).map(|(_, work)| &self.items[work])
    }

    pub fn queued(&self) -> &QueuedWork {
        &self.index.queued
    }

    pub fn has_dispatched(&self) -> bool {
        self.index.dispatched > 0
    }

    /// How much work is under way or in a back-off, but for standing programs.
    pub fn busy(&self) -> usize {
        self.index.activity.iter().map(|counts| counts[Activity::Busy as usize]).sum::<usize>()
            - self.index.standing
    }

    /// Whether work is under way, or will be again by the time `soon`.
    pub fn is_busy_by(&self, soon: u64) -> bool {
        self.busy() > self.index.backoffs.len()
            || self.index.backoffs.first().is_some_and(|(at, _)| *at <= soon)
    }

    pub fn oldest_listener(&self, topic: &str) -> Option<u64> {
        let (found, work) = self.index.listeners.range((topic.to_owned(), 0)..).next()?;
        (found == topic).then_some(*work)
    }

    pub fn topics(&self) -> impl Iterator<Item = &String> {
        self.index.listeners.iter().map(|(topic, _)| topic)
    }

    pub fn children(&self) -> impl Iterator<Item = &Item> {
        self.index.children.iter().map(|work| &self.items[work])
    }

    pub fn programs(&self) -> impl Iterator<Item = &Item> {
        self.index.programs.iter().map(|(_, work)| &self.items[work])
    }

    pub fn program_named(&self, name: &str) -> Option<&Item> {
        let (found, work) = self.index.programs.range((name.to_owned(), 0)..).next()?;
        (found == name).then(|| &self.items[work])
    }

    pub fn open_programs_of(&self, program: &str) -> u32 {
        self.index.open_programs.get(program)
    }

    /// The `program` work that waits for the child of `work`.
    pub fn awaiting(&self, work: u64) -> Vec<u64> {
        self.index.awaited.range((work, 0)..=(work, u64::MAX)).map(|(_, waiter)| *waiter).collect()
    }

    /// The work whose children `program` work in the foreground waits for.
    pub fn awaited_in_turn(&self) -> impl Iterator<Item = &Item> {
        let in_turn =
            self.index.awaited.iter().filter(|(_, waiter)| !self.terms_of(&self.items[waiter]).background);
        in_turn.filter_map(|(child, _)| self.items.get(child))
    }

    /// Some `program` work whose child's work has been sealed.
    pub fn awaiting_in_vain(&self) -> Option<u64> {
        self.index
            .awaited
            .iter()
            .find(|(child, _)| !self.items.contains_key(child))
            .map(|(_, waiter)| *waiter)
    }

    pub fn asking_children(&self) -> impl Iterator<Item = &Item> {
        self.index.asking.iter().map(|work| &self.items[work])
    }

    /// The model call on the transcript that has started. There is at most one.
    pub fn running_call(&self) -> Option<&Item> {
        self.item(*self.index.running_call.first()?)
    }

    pub fn transcript_calls(&self) -> impl Iterator<Item = &Item> {
        self.index.transcript_calls.iter().map(|work| &self.items[work])
    }

    pub fn unstarted_tools(&self) -> impl Iterator<Item = u64> {
        self.index.unstarted.iter().copied()
    }

    pub fn answering(&self, call: &str) -> Option<&Item> {
        self.item(*self.index.answering.get(call)?)
    }

    pub fn answers_any_call(&self) -> bool {
        !self.index.answering.is_empty()
    }

    pub fn started_by(&self, executor: &str) -> u32 {
        self.index.started.get(executor)
    }

    pub fn open_of(&self, program: &str) -> u32 {
        self.index.open.get(program)
    }

    /// The batches that hold the turn open.
    pub fn foreground(&self) -> impl Iterator<Item = u64> {
        self.index.foreground.iter().copied()
    }

    pub fn has_foreground(&self) -> bool {
        !self.index.foreground.is_empty()
    }

    /// Whether the turn waits for anything but model calls on the transcript.
    pub fn has_tasks(&self) -> bool {
        self.index.tasks > 0
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn any(&self, activity: Activity, background: bool) -> bool {
        self.index.activity[usize::from(background)][activity as usize] > 0
    }
}
