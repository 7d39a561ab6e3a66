//! The `write` and `edit` tools. The file is locked from the read to the write, and the old bytes are stored
//! before they are replaced.

use std::sync::Arc;

use flatrun_kernel::attempt::Attempt;
use flatrun_kernel::digest;
use flatrun_kernel::record::{FileChange, FileSeen, Replaced};
use tokio::sync::RwLock;

use super::disk::{self, Lock, MAX_FILE_BYTES};
use super::grants::{path_failure, refused};
use super::text::{self, FileEncoding, Text};
use super::{Call, Fallible, Tool, blocking, diff, input};
use crate::input::{failed, object};
use crate::resolve::{Purpose, Resolved};

/// The most bytes of diff in the record of a change, and in a request for approval.
const MAX_STORED_DIFF: usize = 16 << 10;
const MAX_APPROVAL_DIFF: usize = 1 << 20;

/// A change that is ready to be made.
struct Plan {
    /// The path as the caller wrote it.
    shown: String,
    found: Resolved,
    before: Option<Vec<u8>>,
    after: Vec<u8>,
    record: FileChange,
    replaced: Vec<u8>,
    result: String,
    _lock: Option<Lock>,
}

enum Request {
    Write(input::Write),
    Edit(input::Edit),
}

pub(super) async fn change(call: Arc<Call>, tool: Tool, writing: &Arc<RwLock<()>>) -> Fallible<String> {
    let request = match tool {
        Tool::Write => Request::Write(object(&call.cx.input)?),
        _ => Request::Edit(object(&call.cx.input)?),
    };
    let own = Arc::clone(&call);
    let mut plan = blocking(move || plan(&own, &request)).await?;
    let FileChange { path, before, after, .. } = plan.record.clone();
    let is_call = call.cx.is_tool_call();
    let is_known = match &before {
        Some(before) if is_call => call.cx.files.was_seen(&path, before).await.map_err(failed)?,
        _ => true,
    };
    if before.as_ref() == Some(&after) {
        return Ok(plan.result);
    }
    if tool == Tool::Write && !is_known {
        let why =
            "the file exists, and you have not read it as it now is. Read it, and write it in a later answer";
        return Err(path_failure(&plan.shown, why));
    }
    if before.is_some() && plan.record.replaced.is_none() && is_call {
        let why = "this would replace a secret, which you are shown as [redacted]; edit the text on either side of it";
        return Err(path_failure(&plan.shown, why));
    }
    if call.cx.must_ask {
        return Err(Attempt::NeedApproval { change: Some((path, plan.record.diff)) });
    }
    let kept = call.cx.files.keep(plan.record.clone(), std::mem::take(&mut plan.replaced)).await;
    kept.map_err(|why| path_failure(&plan.shown, format_args!("it is left as it is, since {why}")))?;
    let write_guard = Arc::clone(writing).read_owned().await;
    let result = blocking(move || {
        // Move both values in whole, so that their locks are held until the write is over.
        let (plan, _write_guard) = (plan, write_guard);
        disk::replace(&plan.found, plan.before.as_deref(), Some(&plan.after))
            .map_err(|it| refused(&plan.shown, it))?;
        Ok(plan.result)
    });
    let result = result.await?;
    if is_call && is_known {
        call.cx.files.note_seen(FileSeen { path, sha256: after, written: true });
    }
    Ok(result)
}

fn plan(call: &Call, request: &Request) -> Fallible<Plan> {
    let (shown, purpose) = match request {
        Request::Write(write) => (&write.path, Purpose::Create),
        Request::Edit(edit) => (&edit.path, Purpose::Write),
    };
    if shown.ends_with('/') {
        return Err(path_failure(shown, "it names a folder"));
    }
    let system = |error| refused(shown, error);
    let mut found = call.grants.find(shown, purpose)?;
    let (mut new_folders, mut lock) = (Vec::new(), None);
    if !call.cx.must_ask {
        new_folders = disk::make_folders(&mut found).map_err(system)?;
        lock = Some(Lock::take(&found, || call.cancel.is_cancelled()).map_err(system)?);
    }
    let before = disk::read_any(&found).map_err(system)?;
    let (after, result) = match request {
        Request::Write(write) => written(write, before.as_deref().and_then(Text::of), call.cx.is_tool_call())
            .map_err(|why| path_failure(shown, why))?,
        Request::Edit(edit) => edited(edit, before.as_deref()).map_err(|why| path_failure(shown, why))?,
    };
    if after.len() as u64 > MAX_FILE_BYTES {
        let why = format!("it would be over the limit of {} MiB", MAX_FILE_BYTES >> 20);
        return Err(path_failure(shown, why));
    }
    let old = before.as_deref().unwrap_or_default();
    let part = diff::replaced(old, &after);
    let is_kept = before.is_some() && !diff::touches_secret(old, &part, &call.redactor);
    let replaced = if is_kept { old[part.clone()].to_vec() } else { Vec::new() };
    let (head, tail) = (part.start, old.len() - part.end);
    let max_diff = if call.cx.must_ask { MAX_APPROVAL_DIFF } else { MAX_STORED_DIFF };
    let record = FileChange {
        work: call.cx.work,
        path: found.path().to_string_lossy().into_owned(),
        before: before.as_deref().map(digest),
        after: digest(&after),
        replaced: is_kept.then(|| Replaced { head, blob: digest(&replaced), tail }),
        new_folders: new_folders.iter().map(|path| path.to_string_lossy().into_owned()).collect(),
        diff: diff::shown(old, &after, &call.redactor, max_diff),
    };
    Ok(Plan { shown: shown.clone(), found, before, after, record, replaced, result, _lock: lock })
}

/// The new bytes and the tool's result. A model cannot see a file's encoding and line ends, so they are
/// preserved for it. A program's `content` is written as it is.
fn written(
    input::Write { path, content }: &input::Write,
    old: Option<Text>,
    is_from_model: bool,
) -> Result<(Vec<u8>, String), &'static str> {
    let (form, content) = match old {
        Some(old) if is_from_model && old.is_damaged && content.contains(char::REPLACEMENT_CHARACTER) => {
            return Err("the bytes that are shown as \u{fffd} would be lost; edit the file instead");
        }
        Some(old) if is_from_model => (old.form, old.with_file_line_ends(content)),
        _ => (FileEncoding::PLAIN, content.clone()),
    };
    let converted = " It is now UTF-8, since its old encoding lacks some of the characters.";
    let (bytes, how) = form.encode(&content).map_or_else(|| (content.into_bytes(), converted), |it| (it, ""));
    let result = format!("Wrote {} bytes to {path}.{how}", bytes.len());
    Ok((bytes, result))
}

fn edited(edit: &input::Edit, before: Option<&[u8]>) -> Result<(Vec<u8>, String), String> {
    let (after, count) =
        text::replace(before.ok_or("there is no such file or folder")?, &edit.old, &edit.new, edit.all)?;
    let result =
        format!("Replaced {count} occurrence{} in {}.", if count == 1 { "" } else { "s" }, edit.path);
    Ok((after, result))
}
