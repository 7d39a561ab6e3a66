//! Runs, verdicts, work, swaps and durability.
