//! Builds the mock result that a `seal` step gives to an attempt.

use std::fs;
use std::path::Path;

use flatrun_config::{Field, Mistake, Table};
use flatrun_executors::model::output;
use flatrun_kernel::attempt::{Attempt, kind};
use flatrun_kernel::json::Json;
use flatrun_kernel::setup::executor::{HTTP, MODEL};
use serde_json::{Value, json};

use super::case::value;
use super::normal::normalized;

/// `dir` is the project's folder.
pub(super) fn attempt(seal: &Field, step: &Table, dir: &Path) -> Result<Attempt, Mistake> {
    if let Some(attachment) = step.get("attachment") {
        return match (step.get("ok"), step.get("failed")) {
            (Some(ok), None) if seal.text()? == HTTP => response(ok, &attachment.table()?, dir),
            _ => Err(attachment.mistake("goes only with the `ok` of `http` work")),
        };
    }
    match (step.get("ok"), step.get("failed")) {
        (Some(ok), None) if seal.text()? == MODEL => completion(ok).map(Attempt::Ok),
        (Some(ok), None) => value(ok).map(Attempt::Ok),
        (None, Some(failed)) => {
            let failed = failed.table()?;
            failed.only(&["kind", "message"])?;
            let kind = failed.optional("kind", Field::text)?.unwrap_or(kind::ERROR);
            Ok(Attempt::failed(kind, failed.optional("message", Field::text)?.unwrap_or_default()))
        }
        _ => Err(seal.mistake("needs either `ok` or `failed` beside it")),
    }
}

/// A model's seal, with defaults for the fields that the case leaves out.
fn completion(ok: &Field) -> Result<Json, Mistake> {
    let given = ok.table()?;
    given.only(&["text", "calls", "opaque", "finish", "refusal", "model", "usage", "cost_usd"])?;
    let finish = if given.get("calls").is_some() { "tool-calls" } else { "stop" };
    let usage = json!({ "input_tokens": 0, "output_tokens": 0, "cached_tokens": 0 });
    let mut whole = json!({ "text": "", "calls": [], "finish": finish, "usage": usage });
    for field in &given.fields {
        match (field.key, normalized(&value(field)?)) {
            ("usage", Value::Object(counts)) => {
                counts.into_iter().for_each(|(key, count)| whole["usage"][key] = count)
            }
            (key, value) => whole[key] = value,
        }
    }
    Ok(whole.into())
}

/// If the work's `input` has an `output_schema`, checks `attempt` against it as the `model` executor would.
pub(super) fn with_output(attempt: Attempt, input: &Json) -> Attempt {
    let Attempt::Ok(seal) = &attempt else { return attempt };
    let Some(schema) = normalized(input).get("output_schema").filter(|schema| !schema.is_null()).cloned()
    else {
        return attempt;
    };
    let mut seal = normalized(seal);
    let checked = match output::check_text(&schema.into(), seal["text"].as_str().unwrap_or_default()) {
        Ok(checked) => normalized(&Json::of(&checked)),
        Err(why) => return Attempt::failed(kind::INVALID_INPUT, why),
    };
    match seal["finish"].as_str().unwrap_or_default() {
        "tool-calls" => {}
        "stop" => {
            checked.as_object().into_iter().flatten().for_each(|(key, value)| seal[key] = value.clone())
        }
        finish => seal["invalid_output"] = format!("the model did not finish it (finish: {finish})").into(),
    }
    Attempt::Ok(seal.into())
}

/// An `http` seal whose body is a file of the project.
fn response(ok: &Field, attachment: &Table, dir: &Path) -> Result<Attempt, Mistake> {
    attachment.only(&["media_type", "file"])?;
    let (media_type, file) = (attachment.required("media_type")?.text()?, attachment.required("file")?);
    let bytes =
        fs::read(file.path(dir)?).map_err(|why| file.mistake(format_args!("cannot be read: {why}")))?;
    let digest = flatrun_kernel::digest(&bytes);
    let mut whole = json!({
        "status": 200, "headers": { "content-type": media_type }, "body": "",
        "attachment": { "media_type": media_type, "digest": digest, "bytes": bytes.len() },
    });
    for field in &ok.table()?.fields {
        whole[field.key] = normalized(&value(field)?);
    }
    Ok(Attempt::Attached(whole.into(), vec![(media_type.to_owned(), bytes)]))
}
