//! Log lines for sessions that fail. A bad deploy fails many at once, so only the first failure of each
//! kind and program is logged at once. The rest are counted, and logged as one line.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use flatrun_kernel::report::FailedKind;
use parking_lot::Mutex;

const REPORT_EVERY: Duration = Duration::from_secs(10);

/// The failures not yet logged, by kind and program. An entry is removed when a report finds it empty.
#[derive(Clone, Default)]
pub struct Failures(Arc<Mutex<BTreeMap<Key, Unreported>>>);

type Key = (&'static str, Option<String>);

struct Unreported {
    kind: FailedKind,
    count: u64,
    /// The session that failed last.
    session: String,
}

impl Failures {
    pub(super) fn note(&self, kind: FailedKind, program: Option<&str>, session: &str) {
        match self.0.lock().entry((kind.name(), program.map(str::to_owned))) {
            Entry::Occupied(mut listed) => {
                listed.get_mut().count += 1;
                session.clone_into(&mut listed.get_mut().session);
            }
            Entry::Vacant(unlisted) => {
                unlisted.insert(Unreported { kind, count: 0, session: String::new() });
                log(kind, program, 1, session);
            }
        }
    }

    /// Logs the failures that have only been counted.
    pub fn report(&self) {
        self.0.lock().retain(|(_, program), unreported| {
            let count = std::mem::take(&mut unreported.count);
            if count > 0 {
                log(unreported.kind, program.as_deref(), count, &unreported.session);
            }
            count > 0
        });
    }

    pub async fn report_regularly(self) {
        loop {
            tokio::time::sleep(REPORT_EVERY).await;
            self.report();
        }
    }
}

fn log(kind: FailedKind, program: Option<&str>, count: u64, session: &str) {
    let what = match kind {
        FailedKind::NeedFix => "a program faulted, and its work is held until you fix it or roll back",
        FailedKind::Rejected => "no program took a message",
        _ => "a program aborted, or faulted on a message",
    };
    tracing::warn!(kind = kind.name(), program, count, session, "{what}; run `flatrun sessions --failed`");
}
