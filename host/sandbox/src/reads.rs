//! The `snapshot` interface, through which a program reads its session.

use wasmtime::Result;
use wasmtime::component::LinkerInstance;

use super::guest::{Context, Guest, charge_fuel};
use super::halt::Halt;
use super::{Snapshot, lower, wit};

/// The fuel for each read of the store, and for each item found. Each byte of an argument or result costs 1.
const READ_FUEL: u64 = 1000;
const ITEM_FUEL: u64 = 100;

/// Items fetched between checks of fuel, memory and time.
const PAGE: u32 = 64;

pub(super) fn define(snapshot: &mut LinkerInstance<'_, Guest>) -> Result<()> {
    snapshot.func_wrap("get", |mut context, (key,): (String,)| {
        let value =
            read(&mut context, key.len(), |snapshot| snapshot.get(&key))?.map(|json| lower::json(&json));
        charge_fuel(&mut context, value.as_ref().map_or(0, String::len) as u64)?;
        Ok((value,))
    })?;
    snapshot.func_wrap("scan", |mut context, (prefix, after, limit): (String, Option<String>, u32)| {
        charge_fuel(&mut context, (prefix.len() + after.as_ref().map_or(0, String::len)) as u64)?;
        let size = |entry: &wit::Entry| entry.key.len() + entry.value.len();
        let entries = read_pages(&mut context, limit, size, |snapshot, found, most| {
            let after = found.last().map(|entry| entry.key.as_str()).or(after.as_deref());
            let page = snapshot.scan(&prefix, after, most)?.into_iter();
            Ok(page.map(|(key, value)| wit::Entry { key, value: lower::json(&value) }).collect())
        })?;
        Ok((entries,))
    })?;
    snapshot.func_wrap("cells", |mut context, (start, limit): (u64, u32)| {
        let size = |cell: &flatrun_kernel::cell::Cell| cell.bytes();
        let cells = read_pages(&mut context, limit, size, |snapshot, found, most| {
            snapshot.cells(start.saturating_add(found.len() as u64), most)
        })?;
        Ok((lower::cells(&cells),))
    })?;
    snapshot.func_wrap("blob", |mut context, (digest, offset, length): (String, u64, u32)| {
        let part = read(&mut context, digest.len(), |snapshot| snapshot.blob(&digest, offset, length))?;
        charge_fuel(&mut context, part.as_ref().map_or(0, Vec::len) as u64)?;
        Ok((part,))
    })
}

fn read<T>(
    context: &mut Context<'_>,
    argument_bytes: usize,
    fetch: impl FnOnce(&dyn Snapshot) -> Result<T, String>,
) -> Result<T> {
    charge_fuel(context, READ_FUEL + argument_bytes as u64)?;
    Ok(fetch(&*context.data().snapshot).map_err(Halt::StoreFailed)?)
}

/// Reads in pages, since the guest picks `limit` and the host must be able to stop part of the way.
fn read_pages<T>(
    context: &mut Context<'_>,
    limit: u32,
    size: impl Fn(&T) -> usize,
    next_page: impl Fn(&dyn Snapshot, &[T], u32) -> Result<Vec<T>, String>,
) -> Result<Vec<T>> {
    let (mut found, mut bytes, mut wanted) = (Vec::new(), 0, limit);
    while wanted > 0 {
        let most = wanted.min(PAGE);
        let page = read(context, 0, |snapshot| next_page(snapshot, &found, most))?;
        let page_bytes: u64 = page.iter().map(|item| size(item) as u64).sum();
        charge_fuel(context, page_bytes + ITEM_FUEL * page.len() as u64)?;
        bytes += page_bytes;
        context.data().memory.check_fits(bytes)?;
        context.data().deadline.check()?;
        wanted = if page.len() < most as usize { 0 } else { wanted - most };
        found.extend(page);
    }
    Ok(found)
}
