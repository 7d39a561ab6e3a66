//! Clocks that stand still at the run's `now-ms`, in UTC.

use wasmtime::Result;
use wasmtime::component::{ComponentType, Lift, Lower};

use super::io::{NEVER, READY};
use super::{Interface, func, open};
use crate::guest::Context;

const NANOS_PER_MS: u64 = 1_000_000;

#[derive(ComponentType, Lift, Lower)]
#[component(record)]
struct Datetime {
    seconds: u64,
    nanoseconds: u32,
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct TimezoneDisplay {
    #[component(name = "utc-offset")]
    utc_offset: i32,
    name: String,
    #[component(name = "in-daylight-saving-time")]
    in_daylight_saving_time: bool,
}

pub(super) fn monotonic(clock: &mut Interface<'_>) -> Result<()> {
    func(clock, "now", |context, ()| Ok((now_ns(context),)))?;
    func(clock, "resolution", |_, ()| Ok((NANOS_PER_MS,)))?;
    func(clock, "subscribe-instant", |context, (when,): (u64,)| {
        let pollable = if when <= now_ns(context) { READY } else { NEVER };
        open(context, pollable)
    })?;
    func(clock, "subscribe-duration", |context, (nanos,): (u64,)| {
        open(context, if nanos == 0 { READY } else { NEVER })
    })
}

pub(super) fn wall(clock: &mut Interface<'_>) -> Result<()> {
    func(clock, "now", |context, ()| Ok((datetime(context.data().wasi.now_ms),)))?;
    func(clock, "resolution", |_, ()| Ok((datetime(1),)))
}

pub(super) fn timezone(zone: &mut Interface<'_>) -> Result<()> {
    func(zone, "utc-offset", |_, _: (Datetime,)| Ok((0_i32,)))?;
    func(zone, "display", |_, _: (Datetime,)| {
        Ok((TimezoneDisplay { utc_offset: 0, name: "UTC".to_owned(), in_daylight_saving_time: false },))
    })
}

fn now_ns(context: &Context<'_>) -> u64 {
    // Go does not start if this clock reads 0.
    context.data().wasi.now_ms.saturating_mul(NANOS_PER_MS).max(1)
}

fn datetime(ms: u64) -> Datetime {
    Datetime { seconds: ms / 1000, nanoseconds: (ms % 1000 * NANOS_PER_MS) as u32 }
}
