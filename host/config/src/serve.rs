//! `[serve]`.

use std::time::Duration;

use super::error::Mistake;
use super::field::Table;
use super::parse_age;

const DEFAULT_GRACE: Duration = Duration::from_secs(25);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServeConfig {
    /// How long started work has to seal after a signal.
    pub grace: Duration,
}

impl ServeConfig {
    pub(super) fn read(table: &Table) -> Result<Self, Mistake> {
        table.only(&["grace"])?;
        let grace = table.optional("grace", |field| match field.text()? {
            "0s" => Ok(Duration::ZERO),
            text => parse_age(text)
                .map_err(|_| field.mistake("must be a whole number and then s, m, h or d, such as \"25s\"")),
        })?;
        Ok(Self { grace: grace.unwrap_or(DEFAULT_GRACE) })
    }
}
