//! `[serve]`.

use std::time::Duration;

use reqwest::Url;

use super::error::Mistake;
use super::field::{Field, Table};
use super::parse_age;

const DEFAULT_GRACE: Duration = Duration::from_secs(25);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServeConfig {
    /// How long started work has to seal after a signal.
    pub grace: Duration,
    /// The origins whose pages may call the HTTP API, as a browser writes them.
    pub origins: Vec<String>,
}

impl ServeConfig {
    pub(super) fn read(table: &Table) -> Result<Self, Mistake> {
        table.only(&["grace", "origins"])?;
        let grace = table.optional("grace", |field| match field.text()? {
            "0s" => Ok(Duration::ZERO),
            text => parse_age(text)
                .map_err(|_| field.mistake("must be a whole number and then s, m, h or d, such as \"25s\"")),
        })?;
        Ok(Self { grace: grace.unwrap_or(DEFAULT_GRACE), origins: table.list("origins", origin)? })
    }
}

fn origin(field: &Field) -> Result<String, Mistake> {
    let url = Url::parse(field.text()?).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let origin = url.map(|url| (url.origin().ascii_serialization(), url));
    match origin {
        Some((origin, url)) if url.as_str() == format!("{origin}/") && !origin.contains('*') => Ok(origin),
        _ => {
            Err(field
                .mistake("must be a scheme and one host, with no path, such as \"https://shop.example\""))
        }
    }
}
