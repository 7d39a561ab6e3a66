//! The `read` tool, which gives a page of text or an image.

use std::sync::Arc;

use flatrun_kernel::attempt::Attempt;
use flatrun_kernel::digest;
use flatrun_kernel::limits::VALUE;
use flatrun_kernel::record::FileSeen;

use super::grants::{path_failure, refused};
use super::text::Text;
use super::{Call, Fallible, blocking, disk, input};
use crate::input::{failed, object};
use crate::resolve::Purpose;

const PAGE_LINES: usize = 2000;
/// The size of a page for a program. A model's page is sized by `AttemptContext::room`.
const PAGE_BYTES: usize = 256 << 10;
/// The part of a model's page that is reserved for the line that says where to continue.
const FOOTER_BYTES: usize = 120;

pub(super) async fn read(call: Arc<Call>) -> Fallible<Attempt> {
    let (input, own) = (object::<input::Read>(&call.cx.input)?, Arc::clone(&call));
    let (result, path, sha256) = blocking(move || {
        let found = own.grants.find(&input.path, Purpose::Read)?;
        let bytes = disk::read(&found.folder, &found.name).map_err(|error| refused(&input.path, error))?;
        let sha256 = digest(&bytes);
        let result = show(&own, &input, bytes).map_err(|why| path_failure(&input.path, why))?;
        Ok((result, found.path().to_string_lossy().into_owned(), sha256))
    })
    .await?;
    if call.cx.is_tool_call() && !call.cx.files.was_seen(&path, &sha256).await.map_err(failed)? {
        call.cx.files.note_seen(FileSeen { path, sha256, written: false });
    }
    Ok(result)
}

fn show(call: &Call, input: &input::Read, bytes: Vec<u8>) -> Result<Attempt, String> {
    if let Some(text) = Text::of(&bytes) {
        let caveat =
            text.caveat().filter(|_| call.cx.is_tool_call()).map(|it| format!("{it}\n")).unwrap_or_default();
        let room = call.cx.room.map(|room| room - caveat.len());
        // Redact before cutting, since a part of a secret would not be recognized.
        let page = caveat + &page(&call.redactor.text(&text.content), input, room)?;
        return Ok(Attempt::Ok(page.as_str().into()));
    }
    let format =
        image::guess_format(&bytes).ok().filter(|format| call.cx.is_tool_call() && format.reading_enabled());
    let media_type =
        format.ok_or_else(|| format!("it is not text, and has {} bytes", bytes.len()))?.to_mime_type();
    if bytes.len() > VALUE {
        return Err(format!("the image is over the limit of {} MiB", VALUE >> 20));
    }
    let words = format!("An image of type {media_type}, with {} bytes.", bytes.len());
    Ok(Attempt::Attached(words.as_str().into(), vec![(media_type.to_owned(), bytes)]))
}

/// With `room`, the page is for a model: its lines are numbered, and it fits in that many bytes.
fn page(text: &str, input: &input::Read, room: Option<usize>) -> Result<String, String> {
    let first = input.line.unwrap_or(1).max(1) as usize;
    let to_end_line = input.end_line.map(|last| (last as usize).saturating_sub(first - 1));
    let limit = input.limit.map(|limit| limit as usize).or(to_end_line).unwrap_or(PAGE_LINES).max(1);
    let total = text.split_inclusive('\n').count();
    if first > total.max(1) {
        return Err(format!("there is no line {first}: the file has {total}"));
    }
    if total == 0 && room.is_some() {
        return Ok("[The file is empty.]".to_owned());
    }
    let most = room.map_or(PAGE_BYTES, |room| room - FOOTER_BYTES);
    let (mut page, mut next) = (String::new(), first);
    for whole in text.split_inclusive('\n').skip(first - 1).take(limit) {
        let skipped =
            if next == first { whole.floor_char_boundary(input.column.unwrap_or(0) as usize) } else { 0 };
        let (number, line, end) = match room {
            Some(_) => (format!("{next}\t"), whole[skipped..].trim_end_matches(['\r', '\n']), "\n"),
            None => (String::new(), &whole[skipped..], ""),
        };
        if page.len() + number.len() + line.len() + end.len() <= most {
            page.extend([&number, line, end]);
        } else if !page.is_empty() {
            break;
        } else {
            let start = &line[..line.floor_char_boundary(most - number.len())];
            if room.is_some() {
                let column = skipped + start.len();
                return Ok(format!(
                    "{number}{start}\n[… line {next} of {total} is cut; go on at line {next}, column {column} …]"
                ));
            }
            page = format!("{start}\n[… line {next} is cut from {} bytes …]\n", whole.len());
        }
        next += 1;
    }
    if next <= total {
        page += &format!("[… the file has {total} lines; go on at line {next} …]");
    }
    Ok(page)
}
