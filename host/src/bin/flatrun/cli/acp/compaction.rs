//! Reports folds to the client.

use flatrun::journal::Record;
use serde_json::{Value, json};

/// The update for a record that starts or ends a fold. The schema crate has no type for it.
pub(super) fn update(record: Record) -> Option<Value> {
    let (job, mut update) = match record {
        Record::CompactionStarted { job, .. } => (job, json!({ "status": "in_progress" })),
        Record::CompactionCommitted { job, cutoff, .. } => {
            (job, json!({ "status": "completed", "summary": [{ "type": "text", "text": cutoff.card }] }))
        }
        Record::CompactionFailed { job, reason, .. } if reason == "interrupted" => {
            (job, json!({ "status": "cancelled" }))
        }
        Record::CompactionFailed { job, reason, detail, .. } => {
            (job, json!({ "status": "failed", "error": format!("{reason}: {detail}") }))
        }
        _ => return None,
    };
    update["compactionId"] = job.to_string().into();
    update["sessionUpdate"] = "compaction_update".into();
    Some(update)
}
