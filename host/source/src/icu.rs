//! The data behind JavaScript's `Intl`, taken from the package of ICU's data that Chrome uses.
//!
//! ICU's `ucmndata.h` describes a package: a header, a count, two offsets for each item, the names, the items.

use std::io;

use deno_core_icudata::ICU_DATA;

/// Zones are named after regions, and some calendars spell their numbers by the rules in `rbnf`.
const FOLDERS: [&str; 6] = ["coll", "curr", "rbnf", "region", "unit", "zone"];

/// Stands for the data without reading all of it: the table has every item's name and length.
/// The source of this file says which of them are kept, and how.
pub(crate) fn fingerprint() -> [&'static [u8]; 2] {
    let table = table();
    [&table[..number(table, 8)], include_bytes!("icu.rs")]
}

/// A `.tar.zst` of the items that `Intl` reads. It is the same on every machine.
pub(crate) fn pack() -> io::Result<Vec<u8>> {
    let mut tar = tar::Builder::new(zstd::Encoder::new(Vec::new(), 3)?);
    for (name, bytes) in items().filter(|(name, _)| is_used(name)) {
        let mut header = tar::Header::new_ustar();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o644);
        tar.append_data(&mut header, name, bytes)?;
    }
    tar.into_inner()?.finish()
}

fn is_used(name: &str) -> bool {
    match name.split_once('/') {
        Some((folder, _)) => FOLDERS.contains(&folder),
        None => name.ends_with(".res"),
    }
}

/// All that follows the header. Offsets count from here.
fn table() -> &'static [u8] {
    &ICU_DATA[usize::from(u16::from_le_bytes([ICU_DATA[0], ICU_DATA[1]]))..]
}

fn number(bytes: &[u8], at: usize) -> usize {
    u32::from_le_bytes(std::array::from_fn(|index| bytes[at + index])) as usize
}

fn items() -> impl Iterator<Item = (&'static str, &'static [u8])> {
    let table = table();
    let count = number(table, 0);
    let start = move |index| if index < count { number(table, 8 + 8 * index) } else { table.len() };
    (0..count).filter_map(move |index| {
        let name = table[number(table, 4 + 8 * index)..].split(|byte| *byte == 0).next()?;
        // Each name starts with the package's, as in `icudt78l/zone/de.res`.
        let (_, name) = str::from_utf8(name).ok()?.split_once('/')?;
        Some((name, &table[start(index)..start(index + 1)]))
    })
}
