//! The totals, read back.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use flatrun_guest::{Context, Result};
use serde::Serialize;

use crate::totals::{AREA, AUTHOR, LANGUAGE, TOTAL, Total};

/// Rows shown in each part of the table.
const TOP: usize = 10;

#[derive(Serialize)]
pub struct Report {
    total: Total,
    authors: BTreeMap<String, Total>,
    areas: BTreeMap<String, Total>,
    languages: BTreeMap<String, Total>,
}

impl Report {
    pub fn read(cx: &Context) -> Result<Self> {
        let group = |prefix: &str| -> Result<BTreeMap<String, Total>> {
            let named = |(key, total): (String, Total)| (key[prefix.len()..].to_owned(), total);
            cx.scan(prefix, None).map(|entry| entry.map(named)).collect()
        };
        let total = cx.get(TOTAL)?.unwrap_or_default();
        Ok(Self { total, authors: group(AUTHOR)?, areas: group(AREA)?, languages: group(LANGUAGE)? })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>8} {:>8} {:>9} {:>9}", "commits", "files", "added", "removed")?;
        row(f, "total", &self.total)?;
        for (title, group) in
            [("Authors", &self.authors), ("Areas", &self.areas), ("Languages", &self.languages)]
        {
            write!(f, "\n\n{title}")?;
            let mut rows: Vec<_> = group.iter().collect();
            rows.sort_by_key(|(_, total)| Reverse(total.change.added.saturating_add(total.change.removed)));
            for (name, total) in rows.iter().take(TOP) {
                row(f, name, total)?;
            }
            if rows.len() > TOP {
                write!(f, "\n{:39}and {} more", "", rows.len() - TOP)?;
            }
        }
        Ok(())
    }
}

fn row(f: &mut fmt::Formatter<'_>, name: &str, Total { commits, change }: &Total) -> fmt::Result {
    // A name comes from the repository, and must not drive the terminal.
    let name = name.replace(char::is_control, "\u{fffd}");
    write!(f, "\n{commits:>8} {:>8} {:>9} {:>9}  {name}", change.files, change.added, change.removed)
}
