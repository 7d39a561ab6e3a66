//! `session/list`.

use std::path::Path;

use agent_client_protocol_schema::{ListSessionsRequest, ListSessionsResponse, SessionInfo};
use anyhow::Result;
use flatrun::Summary;
use flatrun::journal::{self, Record};
use flatrun::text::CHILD_MARK;

use crate::cli::link::{Link, Route};
use crate::cli::output::{brief, text_of, time};

const PAGE: usize = 50;
const TITLE: usize = 80;

pub(super) async fn page(link: &Link, request: ListSessionsRequest) -> Result<ListSessionsResponse> {
    let ListSessionsRequest { cwd, mut cursor, .. } = request;
    let mut sessions = Vec::new();
    loop {
        let summaries: Vec<Summary> =
            link.get(Route::host("sessions").with("after", cursor.as_ref())).await?;
        if summaries.is_empty() {
            return Ok(ListSessionsResponse::new(sessions));
        }
        for Summary { session, cwd: folder, at, .. } in summaries {
            if !session.contains(CHILD_MARK) && cwd.as_deref().is_none_or(|cwd| cwd == Path::new(&folder)) {
                if sessions.len() == PAGE {
                    return Ok(ListSessionsResponse::new(sessions).next_cursor(cursor));
                }
                let title = title(link, &session).await?;
                sessions.push(SessionInfo::new(session.clone(), folder).title(title).updated_at(time(at)));
            }
            cursor = Some(session);
        }
    }
}

/// The start of the session's first message.
async fn title(link: &Link, session: &str) -> Result<Option<String>> {
    let records = link.log(session, 0).await?;
    Ok(records.iter().find_map(|record| match journal::read(record.as_str()).ok()?.record {
        Record::MessageAdmitted(message) => Some(brief(text_of(&message.body).trim().lines().next()?, TITLE)),
        _ => None,
    }))
}
