//! `new`, `build` and `test`.
