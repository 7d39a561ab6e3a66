//! Grants and approvals, judged from the config and from people's answers alone.

use flatrun_kernel::line::Line;
use flatrun_kernel::record::Minted;

use super::Audit;
use crate::driver::*;
use crate::sim::swaps::allow_of;

fn grant_of(minted: &Minted) -> &str {
    let carries_program =
        minted.executor == "session" && minted.input.read::<Value>().is_ok_and(|it| !it["program"].is_null());
    if carries_program { "program" } else { &minted.executor }
}

impl Audit {
    /// `setup` is the config that the session had as it wrote the record.
    pub(super) fn grants(&mut self, Line { record, .. }: &Line, setup: &Setup) {
        match record {
            Record::ApprovalDecided { id, approved: true, remember, .. } => {
                let work = self.work.get_mut(&self.approvals[id]).unwrap();
                work.approved = true;
                self.remembered.extend(remember.then(|| grant_of(&work.minted).to_owned()));
            }
            Record::WorkStarted { work, .. } => {
                let work = self.work.get(work).expect("sealed work does not start");
                let (executor, input) =
                    (grant_of(&work.minted), work.minted.input.read::<Value>().unwrap_or_default());
                let is_harmless = work.minted.program.as_ref().is_some_and(|it| it.is_managed)
                    || (executor == "program"
                        && ["end", "read", "list"].iter().any(|it| input["action"] == *it));
                let program = &self.batches[&work.minted.batch].program;
                let allows =
                    |program: &String| allow_of(program).iter().any(|it| it == "*" || it == executor);
                let is_free = ["echo", "timer", "inbox"].contains(&executor) || program == STRATEGY;
                assert!(is_free || self.above.iter().chain([program]).all(allows), "work needs its grant");
                match setup.executors.get(executor).expect("only an executor that exists starts").approval {
                    Approval::Allow => {}
                    Approval::Ask => {
                        assert!(
                            work.approved || is_harmless || self.remembered.contains(executor),
                            "work waits for its approval"
                        )
                    }
                    Approval::Deny => panic!("what the config denies never starts"),
                }
            }
            _ => {}
        }
    }

    /// What the child that `work` opens inherits: the programs above it, and the approvals so far.
    pub fn child(&self, work: u64) -> Self {
        let program = self.batches[&self.work[&work].minted.batch].program.clone();
        let above = self.above.iter().cloned().chain([program]).collect();
        Self { above, remembered: self.remembered.clone(), ..Self::default() }
    }
}
