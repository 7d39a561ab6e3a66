//! Randomness that follows from the run's key, so that a replay repeats it.

use flatrun_kernel::program::Env;
use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};
use wasmtime::Result;

use super::{Interface, func};
use crate::guest::{Context, burn};

/// Bytes made between checks of whether to give up. A whole number of words.
const STRIDE: usize = 1 << 16;

/// Recorded runs depend on these exact sequences, so they never change.
#[expect(clippy::large_enum_variant, reason = "there is one for a run, and nearly always the large one")]
pub(super) enum Generator {
    Keyed(ChaCha20Rng),
    /// Only for the replay of a run that was recorded with no key. Its output predicts the rest.
    Seeded(SplitMix64),
}

impl Generator {
    pub fn new(env: &Env) -> Self {
        match env.random_key {
            Some(key) => Self::Keyed(ChaCha20Rng::from_seed(key)),
            None => Self::Seeded(SplitMix64(env.seed)),
        }
    }

    fn next(&mut self) -> u64 {
        match self {
            Self::Keyed(generator) => generator.next_u64(),
            Self::Seeded(generator) => generator.next(),
        }
    }
}

pub(super) struct SplitMix64(u64);

impl SplitMix64 {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }
}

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

fn bytes(context: &mut Context<'_>, length: u64) -> Result<Vec<u8>> {
    context.data().memory.check_fits(length)?;
    burn(context, length)?;
    let mut bytes = vec![0; usize::try_from(length)?];
    for stride in bytes.chunks_mut(STRIDE) {
        context.data().patience.check()?;
        for chunk in stride.chunks_mut(size_of::<u64>()) {
            chunk.copy_from_slice(&word(context).to_le_bytes()[..chunk.len()]);
        }
    }
    Ok(bytes)
}
