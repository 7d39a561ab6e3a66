//! Makes programs from source files.
