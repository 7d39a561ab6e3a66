//! The flags that choose sessions.

use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use flatrun::{AnswerStatus, Filter, SessionState};
use serde::de::{DeserializeOwned, IntoDeserializer, value};

#[derive(Args, Default)]
#[group(id = "filter")]
pub(in crate::cli) struct FilterArgs {
    /// A condition on an indexed KV key, such as status=overdue or 'due<1800000000000'; may be repeated
    #[arg(long = "where", value_name = "CONDITION")]
    conditions: Vec<String>,
    /// Only sessions in one of these states: idle, running, waiting, blocked, paused
    #[arg(long, value_name = "STATES", value_delimiter = ',', value_parser = named::<SessionState>)]
    state: Vec<SessionState>,
    /// Only sessions whose last turn ended in one of these ways: done, aborted, stopped
    #[arg(long, value_name = "OUTCOMES", value_delimiter = ',', value_parser = PossibleValuesParser::new(["done", "aborted", "stopped"]).try_map(|it| named::<AnswerStatus>(&it)), hide_possible_values = true)]
    last_turn: Vec<AnswerStatus>,
}

#[derive(Args)]
pub(in crate::cli) struct SessionsArgs {
    #[command(flatten)]
    pub filter: FilterArgs,
    /// Only those with a need-fix, or an aborted turn or rejected message that is not retried; newest first
    #[arg(long)]
    pub failed: bool,
    /// Only failures that are no older than this, such as 90m, 12h or 30d
    #[arg(long, value_name = "AGE", requires = "failed", value_parser = super::age)]
    pub since: Option<Duration>,
    /// Sort by this indexed KV key
    #[arg(long, value_name = "KEY")]
    pub sort: Option<String>,
    /// Put the largest value first
    #[arg(long, requires = "sort")]
    pub descending: bool,
    /// List no more than this many
    #[arg(long, value_name = "N")]
    pub limit: Option<std::num::NonZeroUsize>,
    /// Go on after the session that had this cursor, with the same other flags
    #[arg(long)]
    pub cursor: Option<String>,
}

/// One session, or all that a filter means.
#[derive(Args)]
pub(in crate::cli) struct Chosen {
    #[arg(required_unless_present = "filter", conflicts_with = "filter")]
    pub session: Option<String>,
    #[command(flatten)]
    pub filter: FilterArgs,
    /// Only list the sessions that the filter means
    #[arg(long, conflicts_with = "session")]
    pub dry_run: bool,
}

impl From<FilterArgs> for Filter {
    fn from(FilterArgs { conditions, state, last_turn }: FilterArgs) -> Self {
        let mut filter = Self::new();
        (filter.conditions, filter.state, filter.last_turn) = (conditions, state, last_turn);
        filter
    }
}

fn named<T: DeserializeOwned>(name: &str) -> Result<T, value::Error> {
    T::deserialize(name.into_deserializer())
}
