//! `flatrun send`.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use flatrun::limits::VALUE;
use flatrun::{Answer, Error, Json, Receipt};

use super::answer;
use super::notices::Notices;
use crate::cli::args::{Body, Send};
use crate::cli::exit::Exit;
use crate::cli::lines;
use crate::cli::link::{Link, Route};
use crate::cli::output::{Output, one_line, waiting};
use crate::cli::progress::awaiting;
use flatrun::http::wire;

/// Messages of one file that are sent ahead of their answers.
const WINDOW: usize = 1000;

pub(in crate::cli) fn prepare(args: &Send) -> Result<Vec<wire::Send>> {
    let Body { text, data, file } = &args.body;
    let bodies = match file.as_deref() {
        Some(path) if path == Path::new("-") => lines::read("stdin", io::stdin().lock())?,
        Some(path) => lines::read(
            &path.display().to_string(),
            BufReader::new(File::open(path).map_err(|why| unreadable(path, &why))?),
        )?,
        None => Vec::from_iter(data.clone().or_else(|| text.as_deref().map(Json::from))),
    };
    let attachments = attachments(&args.attach)?;
    let cwd = std::env::current_dir()?.display().to_string();
    // Every message has an id, so that it can be sent again when the store changes hands.
    let id = args.id.clone().unwrap_or_else(flatrun::text::random_id);
    let messages = (1..).zip(bodies).map(|(number, body)| wire::Send {
        body,
        topic: args.topic.clone(),
        delivery: args.delivery.clone(),
        id: Some(if file.is_some() { format!("{id}-{number}") } else { id.clone() }),
        wait: false,
        attachments: attachments.clone(),
        cwd: Some(cwd.clone()),
    });
    Ok(messages.collect())
}

fn attachments(paths: &[std::path::PathBuf]) -> Result<Vec<wire::Attachment>, Error> {
    let mut room = VALUE;
    let read = |path: &std::path::PathBuf| {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(room as u64 + 1).read_to_end(&mut bytes))
            .map_err(|why| unreadable(path, &why))?;
        let too_large = || {
            let path = path.display();
            Error::TooLarge(format!("with {path}, the attachments are over the limit of {VALUE} bytes"))
        };
        room = room.checked_sub(bytes.len()).ok_or_else(too_large)?;
        let media_type = mime_guess::from_path(path).first_or_octet_stream().to_string();
        Ok(wire::Attachment { media_type, data: BASE64_STANDARD.encode(bytes) })
    };
    paths.iter().map(read).collect()
}

fn unreadable(path: &Path, why: &io::Error) -> Error {
    Error::Invalid(format!("cannot read {}: {why}", path.display()))
}

pub(in crate::cli) async fn run(
    link: &Link,
    session: &str,
    messages: Vec<wire::Send>,
    wait: bool,
    out: Output,
) -> Result<Exit> {
    let route = || Route::session(session).map(|route| route.then("messages"));
    let (total, mut exit) = (messages.len(), Exit::Done);
    if total == 0 {
        out.complain("warning", "the file holds no message");
    }
    let mut notices = None;
    if wait && total > 0 && !out.json {
        notices = Some(waiting(session, Notices::from_now(link, session)).await?);
    }
    if wait {
        link.set_running(session);
        *link.awaited.lock() = messages.first().and_then(|message| message.id.clone());
    }
    let (mut open, mut warned) = (VecDeque::new(), None);
    for (sent, message) in messages.into_iter().enumerate() {
        if wait && total == 1 {
            let answer: Answer =
                awaiting(link, session, link.post(route()?, &wire::Send { wait, ..message })).await?;
            if let Some(notices) = notices {
                notices.print(out).await;
            }
            let exit = answer::print(&answer, out)?;
            let needs_fix = answer.condition.as_deref() == Some(answer::NEED_FIX);
            if let Some(id) = link.awaited.lock().as_ref().filter(|_| needs_fix && !out.json) {
                out.note(&format!("The message is stored as `{id}`, so do not send it again."));
            }
            return Ok(exit);
        }
        let receipt: Receipt =
            waiting(session, link.post(route()?, &message)).await.map_err(|error| match sent {
                0 => error,
                _ => error.context(format!("only the first {sent} of {total} messages were sent")),
            })?;
        if let Some(warning) =
            receipt.warning.as_ref().filter(|_| !wait && !out.json && warned != receipt.warning)
        {
            out.complain("warning", warning);
            warned.clone_from(&receipt.warning);
        }
        match (wait, out.json) {
            (true, _) => open.push_back(receipt.id),
            (false, true) => out.value(&receipt)?,
            (false, false) => out.line(one_line(&receipt.id))?,
        }
        let keep = if sent + 1 == total { 0 } else { WINDOW };
        while open.len() > keep {
            let id = open.pop_front();
            link.awaited.lock().clone_from(&id);
            let route = Route::session(session)?.then("answer").with("message", id);
            exit = exit.max(answer::print(&awaiting(link, session, link.get(route)).await?, out)?);
        }
    }
    if let Some(notices) = notices {
        notices.print(out).await;
    }
    Ok(exit)
}
