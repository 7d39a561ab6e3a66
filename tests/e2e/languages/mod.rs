//! Programs in each language.
