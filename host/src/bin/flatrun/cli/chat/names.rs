//! The ids of conversations that nobody has named.

use anyhow::Result;
use flatrun::Summary;

use crate::cli::link::{Link, Route};

/// 0.1 gave every such conversation this id.
const STEM: &str = "chat";

pub(super) fn fresh() -> String {
    format!("{STEM}-{}-{:.4}", jiff::ZonedDateTime::now().strftime("%Y%m%d"), flatrun::text::random_id())
}

/// The unnamed conversation that was used last.
pub(super) async fn last(link: &Link) -> Result<Option<String>> {
    let is_unnamed = |id: &str| {
        let rest = id.strip_prefix(STEM).filter(|rest| rest.is_empty() || rest.starts_with("-2"));
        rest.is_some_and(|rest| rest.chars().all(|each| each == '-' || each.is_ascii_hexdigit()))
    };
    // Ids are listed in order, so those that start with the stem come right after this one.
    let (mut after, mut newest) = ("chas\u{10ffff}".to_owned(), None);
    while after.as_str() < "chat-3" {
        let page: Vec<Summary> = link.get(Route::host("sessions").with("after", Some(&after))).await?;
        let Some(last) = page.last() else { break };
        after.clone_from(&last.session);
        newest = newest
            .max(page.into_iter().filter(|it| is_unnamed(&it.session)).map(|it| (it.at, it.session)).max());
    }
    Ok(newest.map(|(_, session)| session))
}
