//! The laws of a run, tried on real components.
