//! Foreign code: children with programs of their own, and owners that reach their bounds.

use fastrand::Rng;
use flatrun_kernel::foreign::Reached;
use flatrun_kernel::record::ProgramNews;

use crate::driver::*;
use crate::mutate::pick;

pub const NAMES: [&str; 2] = ["one", "two"];

pub fn any_program_work(rng: &mut Rng) -> Work {
    let (name, source) = (pick(rng, &NAMES), pick(rng, &["old", "new"]));
    match rng.u8(..10) {
        0 => work("session", json!({ "body": "task", "program": { "source": source, "allow": ["*"] } })),
        1 => work("program", json!({ "action": pick(rng, &["end", "read", "list"]), "name": name })),
        2..=4 => work("program", json!({ "action": "replace", "name": name, "source": source })),
        _ => work(
            "program",
            json!({ "action": "start", "name": name, "source": source, "allow": ["*"], "standing": rng.bool() }),
        ),
    }
}

pub fn any_bounds(rng: &mut Rng) -> Reached {
    Reached { stored_mb: (rng.u8(..4) == 0).then_some(1), open_work: (rng.u8(..4) == 0).then_some(1) }
}

/// By child, the reports that it has sent and that its parent has not taken, by their records.
#[derive(Default)]
pub struct Reports(BTreeMap<String, VecDeque<u64>>);

impl Reports {
    /// `child_of` names the child that some open work of the session has opened.
    pub fn check(&mut self, session: &str, seq: u64, record: &Record, child_of: impl Fn(u64) -> String) {
        match record {
            Record::ParentTold { news: ProgramNews::Report(_), .. } => {
                self.0.entry(session.to_owned()).or_default().push_back(seq);
            }
            Record::ProgramHeard { work, told, .. } => {
                let waiting = self.0.entry(child_of(*work)).or_default();
                assert!(waiting.front().is_none_or(|oldest| oldest >= told), "reports arrive in order");
                waiting.pop_front_if(|oldest| oldest == told);
            }
            Record::WorkSealed { work, executor, seal: Seal::Ok(_), .. } if executor == "session" => {
                let waiting = self.0.get(&child_of(*work));
                assert!(
                    waiting.is_none_or(VecDeque::is_empty),
                    "a program's reports arrive before its answer"
                );
            }
            _ => {}
        }
    }
}
