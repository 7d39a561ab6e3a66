//! The three standard streams, and polling.

use wasmtime::component::{ComponentType, Lower};
use wasmtime::{Error, Result};

use super::{Handle, Interface, func, open};
use crate::guest::{Context, charge_fuel};
use crate::halt::fault;

/// A pollable's handle has one of these numbers. Time stands still, so one that is not ready never will be.
pub(super) const READY: u32 = 0;
pub(super) const NEVER: u32 = 1;

const STDERR: u32 = 2;

/// What `check-write` always permits.
const PERMIT: u64 = 1 << 16;

#[derive(ComponentType, Lower)]
#[component(variant)]
enum StreamError {
    #[component(name = "last-operation-failed")]
    #[expect(dead_code, reason = "a case of WASI's type")]
    LastOperationFailed(Handle),
    #[component(name = "closed")]
    Closed,
}

type Answer<T> = Result<(Result<T, StreamError>,)>;

pub(super) fn stdio(cli: &mut Interface<'_>) -> Result<()> {
    for (name, number) in [("get-stdin", 0), ("get-stdout", 1), ("get-stderr", STDERR)] {
        func(cli, name, move |context, ()| open(context, number))?;
    }
    Ok(())
}

pub(super) fn streams(io: &mut Interface<'_>) -> Result<()> {
    let input = |method: &str| format!("[method]input-stream.{method}");
    let output = |method: &str| format!("[method]output-stream.{method}");
    for name in [input("subscribe"), output("subscribe")] {
        func(io, &name, |context, _: (Handle,)| open(context, READY))?;
    }
    for mode in ["", "blocking-"] {
        func(io, &input(&format!("{mode}read")), |_, _: (Handle, u64)| closed::<Vec<u8>>())?;
        func(io, &input(&format!("{mode}skip")), |_, _: (Handle, u64)| closed::<u64>())?;
        func(io, &output(&format!("{mode}splice")), |_, _: (Handle, Handle, u64)| closed::<u64>())?;
        func(io, &output(&format!("{mode}flush")), |_, _: (Handle,)| -> Answer<()> { Ok((Ok(()),)) })?;
    }
    func(io, &output("check-write"), |_, _: (Handle,)| -> Answer<u64> { Ok((Ok(PERMIT),)) })?;
    for method in ["write", "blocking-write-and-flush"] {
        func(io, &output(method), |context, (stream, bytes): (Handle, Vec<u8>)| {
            write(context, &stream, &bytes)
        })?;
    }
    for method in ["write-zeroes", "blocking-write-zeroes-and-flush"] {
        func(io, &output(method), |context, (stream, length): (Handle, u64)| {
            if length > PERMIT {
                return Err(fault("the program wrote more than `check-write` permits"));
            }
            write(context, &stream, &vec![0; length as usize])
        })?;
    }
    Ok(())
}

pub(super) fn poll(io: &mut Interface<'_>) -> Result<()> {
    func(io, "[method]pollable.ready", |_, (pollable,): (Handle,)| Ok((pollable.rep() == READY,)))?;
    let block = |pollable: Handle| if pollable.rep() == READY { Ok(()) } else { Err(would_wait()) };
    func(io, "[method]pollable.block", move |_, (pollable,)| block(pollable))?;
    func(io, "poll", |context, (pollables,): (Vec<Handle>,)| {
        charge_fuel(context, super::CALL_FUEL * pollables.len() as u64)?;
        let ready = (0_u32..).zip(&pollables).filter(|(_, pollable)| pollable.rep() == READY);
        let ready: Vec<u32> = ready.map(|(index, _)| index).collect();
        if ready.is_empty() { Err(would_wait()) } else { Ok((ready,)) }
    })
}

fn closed<T>() -> Answer<T> {
    Ok((Err(StreamError::Closed),))
}

fn write(context: &mut Context<'_>, stream: &Handle, bytes: &[u8]) -> Answer<()> {
    charge_fuel(context, bytes.len() as u64)?;
    context.data_mut().log.write(bytes, stream.rep() == STDERR);
    Ok((Ok(()),))
}

fn would_wait() -> Error {
    fault("the program tried to sleep or block, but a run never waits: spawn work for the `timer` executor")
}
