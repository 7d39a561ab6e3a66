//! Grants and approvals, judged from the config and from people's answers alone.

use flatrun_kernel::line::Line;

use super::Audit;
use crate::driver::*;
use crate::sim::swaps::allow_of;

impl Audit {
    /// `setup` is the config that the session had as it wrote the record.
    pub(super) fn grants(&mut self, Line { record, .. }: &Line, setup: &Setup) {
        match record {
            Record::ApprovalDecided { id, approved: true, remember, .. } => {
                let work = self.work.get_mut(&self.approvals[id]).unwrap();
                work.approved = true;
                self.remembered.extend(remember.then(|| work.minted.executor.clone()));
            }
            Record::WorkStarted { work, executor, .. } => {
                let work = self.work.get(work).expect("sealed work does not start");
                let program = &self.batches[&work.minted.batch].program;
                let allows =
                    |program: &String| allow_of(program).iter().any(|it| it == "*" || it == executor);
                let is_free = ["echo", "timer", "inbox"].contains(&&**executor) || program == STRATEGY;
                assert!(is_free || self.above.iter().chain([program]).all(allows), "work needs its grant");
                match setup.executors.get(executor).expect("only an executor that exists starts").approval {
                    Approval::Allow => {}
                    Approval::Ask => {
                        assert!(
                            work.approved || self.remembered.contains(executor),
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
