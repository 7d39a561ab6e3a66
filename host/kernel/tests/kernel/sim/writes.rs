//! The disk, and the laws that each commit is held to as it lands there.

use flatrun_kernel::line::Line;

use super::host::World;
use crate::driver::*;

impl World {
    pub fn write(&mut self, id: &str, commit: &Commit) {
        self.tally.count("commit");
        let member = self.members.get_mut(id).unwrap();
        member.store.write(commit);
        let lines = &member.store.lines[commit.after as usize..];
        let (mut tables, mut reloaded) = (Tables::default(), false);
        for line in lines {
            member.audit.record(line, commit.after, &Arc::clone(member.setup_at(line.seq)));
            member.folded.apply(line.clone(), &mut tables).unwrap();
            if self.rng.u8(..64) == 0 {
                self.tally.count("checkpoint");
                member.checkpoint = member.folded.checkpoint();
                (member.folded, reloaded) = (State::from_checkpoint(&member.checkpoint).unwrap(), true);
            }
            match &line.record {
                Record::MessagePosted { target, body, .. } => {
                    self.posts.entry((id.into(), target.clone())).or_default().push_back(body.clone());
                }
                Record::MessageAdmitted(message)
                    if line.seq > 2 || member.folded.origin().parent.is_none() =>
                {
                    if let Some(sender) = message.sender.strip_prefix("session:") {
                        let next =
                            self.posts.get_mut(&(sender.into(), id.into())).and_then(VecDeque::pop_front);
                        assert_eq!(next.as_ref(), Some(&message.body), "posts arrive once, and in order");
                    }
                }
                _ => {}
            }
        }
        let session = member.session.as_ref().unwrap();
        let (state, folded) = (session.state(), &member.folded);
        member.due = session.due();
        member.audit.committed(state, &member.store);

        let outline = |state: &State| (state.seq(), state.open_turn(), state.cells(), state.session_state());
        assert_eq!(outline(state), outline(folded), "the state is the journal's fold");
        // Writing both out costs as much as all else in a commit.
        if reloaded || self.rng.u8(..self.scrutiny) == 0 {
            self.tally.count("whole comparison");
            assert!(state.checkpoint() == folded.checkpoint(), "the state is the journal's fold");
            assert_eq!(state.status(), folded.status());
        }
        tables.blobs.clone_from(&commit.tables.blobs);
        assert_eq!(tables, *commit.tables, "the tables are the journal's fold");
        assert!(tables.attached.iter().all(|digest| member.store.tables.blobs.contains_key(digest)));
        check_rows(lines, &tables);
    }
}

/// The kernel made both the tables and their fold, so a fault in `apply` would be in both. This knows
/// only what the records say.
fn check_rows(lines: &[Line], tables: &Tables) {
    let (mut kv, mut cells) = (BTreeMap::new(), Vec::new());
    for Line { record, .. } in lines {
        match record {
            Record::KvSet { program, key, value } => drop(kv.insert((program, key), Some(value))),
            Record::KvDeleted { program, key } => drop(kv.insert((program, key), None)),
            Record::CellAppended { index, cell } => cells.push((*index, cell)),
            _ => {}
        }
    }
    let rows = tables.kv.iter().flat_map(|(program, entries)| {
        entries.iter().map(move |(key, value)| ((program, key), value.as_ref()))
    });
    assert!(rows.eq(kv), "the tables are the journal's fold");
    let stored = tables.cells.iter().map(|stored| (stored.index, &stored.cell));
    assert!(stored.eq(cells), "the tables are the journal's fold");
}
