//! A session's questions as requests to the client, and its responses as controls.

use flatrun_kernel::json::mend_text;
use flatrun_kernel::shapes::ApprovalMeta;
use serde_json::{Value, json};

use super::tools;
use crate::Question;
use crate::cli::approval::{Approval, asker};

/// The one field of a form that stands for the whole answer.
const FIELD: &str = "answer";
/// An option that is no restart.
const STOP: &str = "stop";

pub(super) enum Verdict {
    /// A control's method and body.
    Control(&'static str, Value),
    Stop,
}

/// Whether it wants words or data, and not just a choice of restart.
pub(super) fn is_open_ended(question: &Question) -> bool {
    offers(question, "answer") && meta(question)["reducer"].is_null()
}

pub(super) fn wording(question: &Question, session: &str) -> String {
    let condition = question.condition.as_deref().unwrap_or_default();
    asker(question, session)
        + &question.summary().unwrap_or_else(|| format!("{condition}: {}", question.meta))
}

/// The call that a permission request is about.
pub(super) fn subject(question: &Question, session: &str, id: &str) -> Value {
    if question.condition.is_some() {
        return json!({ "toolCallId": id, "title": wording(question, session), "kind": "other", "status": "pending" });
    }
    let ApprovalMeta { executor, input, outside, diff, path, .. } = question.meta.read().unwrap_or_default();
    // A title may be cut, and a person who approves answers for the whole input.
    let mut call = tools::describe(id, &executor, &input);
    let place = if outside { "Outside the sandbox: " } else { "" };
    call["title"] =
        format!("{}{place}{}", asker(question, session), call["title"].as_str().unwrap_or_default()).into();
    call["content"] = match diff.zip(path) {
        Some((diff, path)) => tools::diff(&path, &diff),
        None => tools::content(&crate::cli::output::one_line(input.as_str())),
    };
    call
}

pub(super) fn options(question: &Question) -> Vec<Value> {
    let option = |id: &str, name: &str, kind: &str| json!({ "optionId": id, "name": name, "kind": kind });
    if question.condition.is_none() {
        let always = Approval::of(question, "").always;
        let always =
            always.map(|grants| option("always", &format!("Allow {grants} for the session"), "allow_always"));
        let once = option("allow", "Allow", "allow_once");
        return [once].into_iter().chain(always).chain([option("deny", "Deny", "reject_once")]).collect();
    }
    let restarts = question.restarts.iter().filter(|restart| *restart != "answer").map(|restart| {
        let refuses = restart == "reject" || restart.starts_with("abort");
        option(restart, restart, if refuses { "reject_once" } else { "allow_once" })
    });
    restarts.chain([option(STOP, "stop the turn", "reject_once")]).collect()
}

/// A form holds only flat fields, so any other answer is typed as JSON.
pub(super) fn form(question: &Question) -> Value {
    let schema = schema(question);
    if is_form(&schema) {
        return schema;
    }
    let field = match schema {
        Value::Null => json!({ "type": "string" }),
        schema if is_field(&schema) => schema,
        schema => json!({ "type": "string", "description": format!("JSON that fits {schema}") }),
    };
    json!({ "type": "object", "properties": { FIELD: field }, "required": [FIELD] })
}

/// There is none for a response that the request did not offer.
pub(super) fn verdict(question: &Question, response: &Value) -> Option<Verdict> {
    let id = &question.id;
    if is_open_ended(question) {
        let content = &response["content"];
        return Some(match response["action"].as_str()? {
            "accept" if is_form(&schema(question)) => answer(question, content.clone()),
            "accept" => match &content[FIELD] {
                Value::String(text) => typed(question, text),
                value => answer(question, value.clone()),
            },
            "decline" | "cancel" if offers(question, "reject") => {
                Verdict::Control("settle", json!({ "id": id, "restart": "reject" }))
            }
            "decline" | "cancel" => Verdict::Stop,
            _ => return None,
        });
    }
    let outcome = &response["outcome"];
    if outcome["outcome"] == "cancelled" {
        return Some(Verdict::Stop);
    }
    Some(match (outcome["optionId"].as_str()?, &question.condition) {
        ("allow", None) => Verdict::Control("approve", json!({ "id": id })),
        ("always", None) => Verdict::Control("approve", json!({ "id": id, "always": true })),
        ("deny", None) => Verdict::Control("deny", json!({ "id": id })),
        (STOP, Some(_)) => Verdict::Stop,
        (restart, _) if offers(question, restart) => {
            Verdict::Control("settle", json!({ "id": id, "restart": restart }))
        }
        _ => return None,
    })
}

/// An answer in a person's typing, which is JSON where the schema wants something other than text.
pub(super) fn typed(question: &Question, text: &str) -> Verdict {
    let schema = schema(question);
    let data = (!schema.is_null() && schema["type"] != "string")
        .then(|| serde_json::from_str(&mend_text(text)).ok());
    answer(question, data.flatten().unwrap_or_else(|| text.into()))
}

fn answer(question: &Question, payload: Value) -> Verdict {
    Verdict::Control("settle", json!({ "id": question.id, "restart": "answer", "payload": payload }))
}

fn offers(question: &Question, restart: &str) -> bool {
    question.restarts.iter().any(|offered| offered == restart)
}

fn meta(question: &Question) -> Value {
    question.meta.read().unwrap_or_default()
}

fn schema(question: &Question) -> Value {
    meta(question)["schema"].clone()
}

fn is_form(schema: &Value) -> bool {
    schema["type"] == "object"
        && schema["properties"].as_object().is_some_and(|all| all.values().all(is_field))
}

fn is_field(schema: &Value) -> bool {
    match schema["type"].as_str() {
        Some("string") => {
            matches!(schema["format"].as_str(), None | Some("email" | "uri" | "date" | "date-time"))
        }
        Some("number" | "integer" | "boolean") => true,
        Some("array") => schema["items"]["type"] == "string" && schema["items"]["enum"].is_array(),
        _ => false,
    }
}
