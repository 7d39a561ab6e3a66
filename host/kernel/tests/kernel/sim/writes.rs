//! The laws that each commit is held to as it lands on the disk.

use flatrun_kernel::line::Line;
use flatrun_kernel::names::child_id;
use flatrun_kernel::stored::Write;

use super::environment::Actor;
use super::world::World;
use crate::driver::*;

impl World {
    pub fn write(&mut self, actor: &Actor, commit: &Write) {
        self.tally.count("commit");
        let (id, session) = (&*commit.session, &actor.session);
        if let Some((shared, (_, lease))) =
            self.disk.shared.as_ref().zip(self.hosts[self.current].shared.as_ref())
        {
            assert_eq!(shared.lock().owner(id), Some(lease.id()), "a host commits only what it has claimed");
            shared.lock().heads.insert(id.into(), commit.head.clone());
        }
        let member = self.disk.members.get_mut(id).unwrap();
        member.store.write(commit);
        for &(first, written) in &actor.local {
            let Record::ControlOutcome(outcome) = &member.store.lines[first as usize - 1].record else {
                panic!("a control writes its outcome first")
            };
            assert!(
                written == 1 || (written > 1 && outcome.status == ControlStatus::Accepted),
                "{outcome:?}"
            );
        }
        let lines = &member.store.lines[commit.after as usize..];
        let (mut tables, mut reloaded) = (Tables::default(), false);
        for line in lines {
            let child_of = |work| child_id(id, work, member.audit.work[&work].attempts);
            self.reports.check(id, line.seq, &line.record, child_of);
            member.audit.record(line, commit.after, session.setup());
            member.applied.apply(line.clone(), &mut tables).unwrap();
            if self.rng.u8(..64) == 0 {
                self.tally.count("checkpoint");
                let checkpoint = member.store.checkpoint.insert(member.applied.checkpoint());
                (member.applied, reloaded) = (State::from_checkpoint(checkpoint).unwrap(), true);
            }
            match &line.record {
                Record::ControlOutcome(outcome)
                    if outcome.status == ControlStatus::Accepted && outcome.actor.starts_with("person") =>
                {
                    assert!(
                        member.audit.controls.insert(outcome.actor.clone()),
                        "a control is accepted once"
                    );
                }
                Record::MessagePosted { target, body, .. } => {
                    self.posts.entry((id.into(), target.clone())).or_default().push_back(body.clone());
                }
                Record::MessageAdmitted(message)
                    if line.seq > 2 || member.applied.origin().parent.is_none() =>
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
        let (state, applied) = (session.state(), &member.applied);
        member.audit.committed(state, &member.store);

        let outline = |state: &State| (state.seq(), state.open_turn(), state.cells(), state.session_state());
        assert_eq!(outline(state), outline(applied), "the state follows from the journal");
        // Writing both out costs as much as all else in a commit.
        if reloaded || self.rng.u8(..self.scrutiny) == 0 {
            self.tally.count("whole comparison");
            assert!(state.checkpoint() == applied.checkpoint(), "the state follows from the journal");
            assert_eq!(state.status(), applied.status());
        }
        tables.blobs.clone_from(&commit.tables.blobs);
        tables.starts.clone_from(&commit.tables.starts);
        assert_eq!(tables, *commit.tables, "the tables follow from the journal");
        assert!(tables.attached.iter().all(|digest| member.store.tables.blobs.contains_key(digest)));
        check_rows(lines, &tables);
        self.check_queues(commit);
    }
}

/// The kernel made the tables both times, so a fault in `apply` would be in both. This knows
/// only what the records say.
fn check_rows(lines: &[Line], tables: &Tables) {
    let (mut kv, mut cells) = (BTreeMap::new(), Vec::new());
    for Line { record, .. } in lines {
        match record {
            Record::KvSet { program, key, value } => drop(kv.insert((program, key), Some(value))),
            Record::KvDeleted { program, key } => drop(kv.insert((program, key), None)),
            Record::CellAppended { index, cell, .. } => cells.push((*index, cell)),
            _ => {}
        }
    }
    let rows = tables.kv.iter().flat_map(|(program, entries)| {
        entries.iter().map(move |(key, value)| ((program, key), value.as_ref()))
    });
    assert!(rows.eq(kv), "the tables follow from the journal");
    let stored = tables.cells.iter().map(|stored| (stored.index, &stored.cell));
    assert!(stored.eq(cells), "the tables follow from the journal");
}
