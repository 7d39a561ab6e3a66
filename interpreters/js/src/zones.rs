extern crate alloc;

use alloc::boxed::Box;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::Bytes;

/// The rules in a TZif file, or null if it is not one. They are never freed.
#[unsafe(no_mangle)]
pub extern "C" fn flatrun_zone_rules(file: &Bytes) -> Option<Box<TimeZone>> {
    TimeZone::tzif("", file.get()).ok().map(Box::new)
}

/// Writes the offset from UTC at a Unix time, both in milliseconds. Returns false after the year 9999.
#[unsafe(no_mangle)]
pub extern "C" fn flatrun_zone_offset(rules: &TimeZone, at: f64, offset: &mut i32) -> bool {
    Timestamp::from_millisecond(at as i64).map(|at| *offset = rules.to_offset(at).seconds() * 1000).is_ok()
}
