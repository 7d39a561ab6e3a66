//! The totals in KV. Each has a key of its own, so a commit costs the same however long the history is.

use flatrun_guest::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::measure::{Change, Measures};

pub const TOTAL: &str = "total";
pub const AUTHOR: &str = "author/";
pub const AREA: &str = "area/";
pub const LANGUAGE: &str = "language/";
const COMMIT: &str = "commit/";

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Total {
    pub commits: u64,
    #[serde(flatten)]
    pub change: Change,
}

/// Whether the commit is counted already, so that sending a history again adds only what is new.
pub fn has(cx: &Context, commit: &str) -> Result<bool> {
    Ok(cx.get::<Change>(&format!("{COMMIT}{commit}"))?.is_some())
}

pub fn add(
    cx: &mut Context,
    commit: &str,
    author: &str,
    areas: impl Iterator<Item = (String, Measures)>,
) -> Result {
    let (mut whole, mut languages) = (Change::default(), Measures::new());
    for (area, measures) in areas {
        let mut in_area = Change::default();
        for (language, change) in measures {
            in_area += change;
            *languages.entry(language).or_default() += change;
        }
        whole += in_area;
        count(cx, &format!("{AREA}{area}"), in_area)?;
    }
    for (language, change) in languages {
        count(cx, &format!("{LANGUAGE}{language}"), change)?;
    }
    cx.set(format!("{COMMIT}{commit}"), whole);
    count(cx, &format!("{AUTHOR}{author}"), whole)?;
    count(cx, TOTAL, whole)
}

fn count(cx: &mut Context, key: &str, change: Change) -> Result {
    let mut total: Total = cx.get(key)?.unwrap_or_default();
    total.commits += 1;
    total.change += change;
    cx.set(key, total);
    Ok(())
}
