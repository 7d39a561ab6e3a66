//! Random numbers that follow from the run's key, so that a replay repeats them.

use flatrun_kernel::program::Env;
use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

/// Recorded runs depend on these exact sequences, so they never change.
#[expect(clippy::large_enum_variant, reason = "there is one for a run, and nearly always the large one")]
pub(super) enum Generator {
    Keyed(ChaCha20Rng),
    /// Only for the replay of a run that was recorded with no key. Its output predicts the rest.
    SplitMix64(u64),
}

impl Generator {
    pub fn new(env: &Env) -> Self {
        match env.random_key {
            Some(key) => Self::Keyed(ChaCha20Rng::from_seed(key)),
            None => Self::SplitMix64(env.seed),
        }
    }

    /// For what runs outside any session. Its numbers are no secret.
    pub fn fixed() -> Self {
        Self::Keyed(ChaCha20Rng::from_seed([0; 32]))
    }

    pub fn next(&mut self) -> u64 {
        match self {
            Self::Keyed(generator) => generator.next_u64(),
            Self::SplitMix64(state) => {
                *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
                let mixed = (*state ^ (*state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
                let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
                mixed ^ (mixed >> 31)
            }
        }
    }
}
