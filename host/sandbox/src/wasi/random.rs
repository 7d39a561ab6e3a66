//! WASI's random numbers, from the run's own generator.

use wasmtime::Result;

use super::{Interface, func};
use crate::guest::{Context, charge_fuel};

/// How many bytes are made between checks of the deadline. It must be a multiple of 8.
const STRIDE: usize = 1 << 16;

/// All three interfaces draw on the one sequence.
pub(super) fn define(random: &mut Interface<'_>) -> Result<()> {
    for kind in ["random", "insecure-random"] {
        func(random, &format!("get-{kind}-u64"), |context, ()| Ok((word(context),)))?;
        func(random, &format!("get-{kind}-bytes"), |context, (length,): (u64,)| {
            Ok((bytes(context, length)?,))
        })?;
    }
    func(random, "insecure-seed", |context, ()| Ok(((word(context), word(context)),)))
}

fn word(context: &mut Context<'_>) -> u64 {
    context.data_mut().wasi.random.next()
}

pub(crate) fn bytes(context: &mut Context<'_>, length: u64) -> Result<Vec<u8>> {
    context.data().memory.check_fits(length)?;
    charge_fuel(context, length)?;
    let mut bytes = vec![0; usize::try_from(length)?];
    for stride in bytes.chunks_mut(STRIDE) {
        context.data().deadline.check()?;
        for chunk in stride.chunks_mut(size_of::<u64>()) {
            chunk.copy_from_slice(&word(context).to_le_bytes()[..chunk.len()]);
        }
    }
    Ok(bytes)
}
