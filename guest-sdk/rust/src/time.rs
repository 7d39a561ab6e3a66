//! The standard library's times, as the milliseconds that the host takes.

use std::time::{Duration, SystemTime};

/// Rounds up, so that nothing happens early.
pub(crate) fn ms(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos().div_ceil(1_000_000)).unwrap_or(u64::MAX)
}

/// A time before 1970 is as long past as 1970 is.
pub(crate) fn unix_ms(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, ms)
}
