//! Large bodies and results stay in the journal until a run needs them, so that what waits costs little memory.

use std::collections::BTreeMap;

use super::Tables;
use crate::json::Json;
use crate::limits::VALUE_IN_MEMORY;
use crate::program::{Event, Seal, Sealed};
use crate::record::StoredValue;

/// Moves `value` to `tables` if it is large. `record` is the one that it came in.
pub(super) fn leave_in_journal(value: &mut Json, record: u64, tables: &mut Tables) -> Option<StoredValue> {
    let bytes = value.as_str().len();
    (bytes > VALUE_IN_MEMORY).then(|| {
        tables.values.insert(record, std::mem::take(value));
        StoredValue { record, index: 0, bytes }
    })
}

/// `event` with its large values put back. There is none if `values` lacks one.
pub(super) fn fill(event: &Event, stored: &[StoredValue], values: &BTreeMap<u64, Json>) -> Option<Event> {
    let mut event = event.clone();
    match (&mut event, stored.first()) {
        (Event::Message(message), Some(body)) => message.body = values.get(&body.record)?.clone(),
        (Event::Joined(joined), _) => fill_seals(&mut joined.seals, stored, values)?,
        _ => {}
    }
    Some(event)
}

/// `seals` is in order of index.
pub(super) fn fill_seals(
    seals: &mut [Sealed],
    stored: &[StoredValue],
    values: &BTreeMap<u64, Json>,
) -> Option<()> {
    for each in stored {
        let at = seals.binary_search_by_key(&each.index, |sealed| sealed.index).ok()?;
        seals[at].seal = Seal::Ok(values.get(&each.record)?.clone());
    }
    Some(())
}
