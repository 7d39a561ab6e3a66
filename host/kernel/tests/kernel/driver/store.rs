//! Sessions' journals and tables, in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut, Range};

use flatrun_kernel::cell::Cell;
use flatrun_kernel::context::{Cutoff, StoredCell};
use flatrun_kernel::driver::Storage;
use flatrun_kernel::error::Result;
use flatrun_kernel::line::{self, Line};
use flatrun_kernel::session::{AbortFinder, Command};
use flatrun_kernel::state::{Id, State, Tables};
use flatrun_kernel::stored::{Checkpoints, Due, Head, Write};

#[derive(Default)]
pub struct Store {
    pub text: String,
    pub lines: Vec<Line>,
    pub tables: Tables,
    pub head: Option<Head>,
    pub checkpoint: Option<Vec<u8>>,
}

impl Store {
    pub fn write(&mut self, write: &Write) {
        assert_eq!(write.after, self.lines.len() as u64, "a commit follows the newest record");
        let text = str::from_utf8(&write.journal).unwrap();
        self.text.push_str(text);
        self.lines.extend(text.lines().map(|text| line::read(text).unwrap()));
        merge(&mut self.tables, &write.tables);
        self.head = Some(write.head.clone());
        self.checkpoint = write.checkpoint.clone().or(self.checkpoint.take());
    }

    /// What a retry would bring back.
    pub fn find(&self, mut finder: AbortFinder) -> Command {
        self.lines.iter().for_each(|line| finder.read(line.clone()).unwrap());
        Command::Retry(Box::new(finder.found()))
    }

    pub fn ended(&self, id: Id) -> Option<u64> {
        self.tables.ended.get(&id).copied()
    }

    /// What a model would see of the first `cells` cells.
    pub fn context(&self, state: &State, cells: u64) -> Vec<Cell> {
        state.context(self.tables.cells[..cells as usize].to_vec())
    }
}

fn merge(tables: &mut Tables, more: &Tables) {
    for (program, entries) in &more.kv {
        tables.kv.entry(program.clone()).or_default().extend(entries.clone());
    }
    tables.cells.extend(more.cells.clone());
    tables.ended.extend(more.ended.clone());
    tables.attached.extend(more.attached.clone());
    tables.components.extend(more.components.clone());
    tables.blobs.extend(more.blobs.clone());
    tables.queued.extend(more.queued.clone());
    tables.starts.extend(more.starts.clone());
}

/// By session. Each `T` holds a store.
pub struct Stores<T>(BTreeMap<String, T>);

impl<T> Default for Stores<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Deref for Stores<T> {
    type Target = BTreeMap<String, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> DerefMut for Stores<T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl<T: AsRef<Store>> Storage for Stores<T> {
    fn head(&self, session: &str) -> Result<Option<Head>> {
        Ok(self.get(session).and_then(|it| it.as_ref().head.clone()))
    }

    fn load(&self, session: &str) -> Result<(State, Checkpoints)> {
        let Store { checkpoint, lines, .. } = self[session].as_ref();
        let mut state =
            checkpoint.as_ref().map_or_else(|| State::new(session), |it| State::from_checkpoint(it).unwrap());
        for line in &lines[state.seq() as usize..] {
            state.apply(line.clone(), &mut Tables::default()).unwrap();
        }
        Ok((state, Checkpoints::default()))
    }

    fn journal(&self, session: &str, after: u64, bytes: usize) -> Result<Vec<String>> {
        let lines = self.get(session).into_iter().flat_map(|it| it.as_ref().text.lines());
        Ok(lines.skip(after as usize).take(if bytes == 0 { 1 } else { 16 }).map(str::to_owned).collect())
    }

    fn ended(&self, session: &str, id: &Id) -> Result<Option<u64>> {
        Ok(self[session].as_ref().ended(id.clone()))
    }

    fn live_cells(&self, session: &str, cutoff: Option<&Cutoff>, end: u64) -> Result<Vec<StoredCell>> {
        let is_live = |index| cutoff.is_none_or(|cut| index >= cut.squeeze || cut.pinned.contains(&index));
        let cells = &self[session].as_ref().tables.cells[..end as usize];
        Ok(cells.iter().filter(|each| is_live(each.index)).cloned().collect())
    }

    fn due(&self, after: &Due, until: u64, limit: usize) -> Result<Vec<Due>> {
        let all = self.iter().filter_map(|(id, it)| Some((it.as_ref().head.as_ref()?.due?, id.clone())));
        let mut due = Vec::from_iter(all.filter(|due| due > after && due.0 <= until));
        due.sort();
        due.truncate(limit);
        Ok(due)
    }

    fn queued(&self, ranges: &[Range<Vec<u8>>], limit: usize) -> Result<Vec<Vec<Vec<u8>>>> {
        let tables = || self.values().map(|it| &it.as_ref().tables);
        // Sessions share a start row, so only the latest counts.
        let starts = BTreeSet::from_iter(tables().flat_map(|it| &it.starts));
        let all = tables().flat_map(|it| &it.queued).chain(BTreeMap::from_iter(starts));
        let rows = BTreeSet::from_iter(
            all.filter_map(|(key, value)| Some([&**key, value.as_ref()?].concat().into_bytes())),
        );
        Ok(ranges.iter().map(|range| rows.range(range.clone()).take(limit).cloned().collect()).collect())
    }
}
