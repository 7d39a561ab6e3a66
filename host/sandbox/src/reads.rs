//! The `snapshot` interface, through which a program reads its session.

use flatrun_kernel::cell::Cell;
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
    snapshot.func_wrap("get", |mut context, (key,): (String,)| Ok((get(&mut context, &key)?,)))?;
    snapshot.func_wrap("scan", |mut context, (prefix, after, limit): (String, Option<String>, u32)| {
        Ok((scan(&mut context, &prefix, after.as_deref(), limit)?,))
    })?;
    snapshot.func_wrap("cells", |mut context, (start, limit): (u64, u32)| {
        Ok((lower::cells(&cells(&mut context, start, limit)?),))
    })?;
    snapshot.func_wrap("blob", |mut context, (digest, offset, length): (String, u64, u32)| {
        Ok((blob(&mut context, &digest, offset, length)?,))
    })
}

pub(super) fn get(context: &mut Context<'_>, key: &str) -> Result<Option<String>> {
    let value = read(context, key.len(), |snapshot| snapshot.get(key))?.map(|json| lower::json(&json));
    charge_fuel(context, value.as_ref().map_or(0, String::len) as u64)?;
    Ok(value)
}

pub(super) fn scan(
    context: &mut Context<'_>,
    prefix: &str,
    after: Option<&str>,
    limit: u32,
) -> Result<Vec<wit::Entry>> {
    charge_fuel(context, (prefix.len() + after.map_or(0, str::len)) as u64)?;
    let size = |entry: &wit::Entry| entry.key.len() + entry.value.len();
    read_pages(context, limit, size, |snapshot, found, most| {
        let after = found.last().map(|entry| entry.key.as_str()).or(after);
        let page = snapshot.scan(prefix, after, most)?.into_iter();
        Ok(page.map(|(key, value)| wit::Entry { key, value: lower::json(&value) }).collect())
    })
}

pub(super) fn cells(context: &mut Context<'_>, start: u64, limit: u32) -> Result<Vec<Cell>> {
    read_pages(context, limit, Cell::bytes, |snapshot, found, most| {
        snapshot.cells(start.saturating_add(found.len() as u64), most)
    })
}

pub(super) fn blob(
    context: &mut Context<'_>,
    digest: &str,
    offset: u64,
    length: u32,
) -> Result<Option<Vec<u8>>> {
    let part = read(context, digest.len(), |snapshot| snapshot.blob(digest, offset, length))?;
    charge_fuel(context, part.as_ref().map_or(0, Vec::len) as u64)?;
    Ok(part)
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
