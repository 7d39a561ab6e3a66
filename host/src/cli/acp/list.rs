//! `session/list`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use flatrun_kernel::line;
use flatrun_kernel::names::CHILD_MARK;
use flatrun_kernel::record::Record;
use serde::Deserialize;
use serde_json::{Value, json};

use super::updates::text_of;
use crate::cli::link::{Link, Route};
use crate::cli::output::{brief, time};
use crate::{Json, Summary};

const PAGE: usize = 50;
const TITLE: usize = 80;

#[derive(Deserialize)]
pub(super) struct Query {
    cwd: Option<PathBuf>,
    cursor: Option<String>,
}

pub(super) async fn page(link: &Link, Query { cwd, mut cursor }: Query) -> Result<Value> {
    let mut sessions = Vec::new();
    loop {
        let summaries: Vec<Summary> =
            link.get(Route::host("sessions").with("after", cursor.as_ref())).await?;
        if summaries.is_empty() {
            return Ok(json!({ "sessions": sessions }));
        }
        for Summary { session, cwd: folder, at, .. } in summaries {
            if !session.contains(CHILD_MARK) && cwd.as_deref().is_none_or(|cwd| cwd == Path::new(&folder)) {
                if sessions.len() == PAGE {
                    return Ok(json!({ "sessions": sessions, "nextCursor": cursor }));
                }
                let title = title(link, &session).await?;
                sessions.push(
                    json!({ "sessionId": session, "cwd": folder, "title": title, "updatedAt": time(at) }),
                );
            }
            cursor = Some(session);
        }
    }
}

/// The start of its first message.
async fn title(link: &Link, session: &str) -> Result<Option<String>> {
    let records: Vec<Json> = link.get(Route::session(session)?.then("log")).await?;
    Ok(records.iter().find_map(|record| match line::read(record.as_str()).ok()?.record {
        Record::MessageAdmitted(message) => Some(brief(text_of(&message.body).trim().lines().next()?, TITLE)),
        _ => None,
    }))
}
