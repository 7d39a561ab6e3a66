//! `[worker.NAME]`.

use std::collections::BTreeMap;

use flatrun_kernel::setup::WorkerRules;

use super::error::Mistake;
use super::executors::{EXECUTOR_KEYS, ExecutorConfig};
use super::field::{Field, Table};

const DAY_MS: u64 = 86_400_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorkerConfig {
    pub executor: ExecutorConfig,
    pub lease_ms: u64,
}

pub(super) fn read(root: &Table) -> Result<BTreeMap<String, WorkerConfig>, Mistake> {
    let worker = |field: &Field| {
        let table = field.table()?;
        table.only(&[&["lease_ms"], EXECUTOR_KEYS].concat())?;
        let lease_ms = table.integer("lease_ms", 300..=DAY_MS)?.unwrap_or(WorkerRules::default().lease_ms);
        Ok((field.key.to_owned(), WorkerConfig { executor: ExecutorConfig::read(&table)?, lease_ms }))
    };
    root.table("worker")?.fields.iter().map(worker).collect()
}
