//! The page that `serve` carries.
