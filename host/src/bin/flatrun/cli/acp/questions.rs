//! Turns a session's questions into requests to the client, and the client's responses into controls.

use agent_client_protocol_schema::{
    PermissionOption, PermissionOptionKind, RequestPermissionOutcome, RequestPermissionResponse, ToolCall,
};
use flatrun::journal::ApprovalMeta;
use flatrun::text::mend_json;
use flatrun::{Json, Question};
use serde_json::{Value, json};

use super::tools;
use crate::cli::approval::{Approval, asker};

/// The name of a form's only field, when that field holds the whole answer.
const FIELD: &str = "answer";
/// The id of the option that stops the turn. Every other option of a condition is a restart.
const STOP: &str = "stop";

pub(super) enum Verdict {
    /// A control's method and body.
    Control(&'static str, Value),
    Stop,
}

/// Whether the question wants text or data, and not just a choice of restart.
pub(super) fn is_open_ended(question: &Question) -> bool {
    offers(question, "answer") && meta(question)["reducer"].is_null()
}

pub(super) fn wording(question: &Question, session: &str) -> String {
    let condition = question.condition.as_deref().unwrap_or_default();
    asker(question, session)
        + &question.summary().unwrap_or_else(|| format!("{condition}: {}", question.meta))
}

/// The call that a permission request is about.
pub(super) fn subject(question: &Question, session: &str, id: &str) -> ToolCall {
    if question.condition.is_some() {
        return ToolCall::new(id.to_owned(), wording(question, session));
    }
    let ApprovalMeta { executor, input, outside, diff, path, .. } = question.meta.read().unwrap_or_default();
    // The content shows the diff or the whole input, since the title may be cut and an approval covers all of
    // it.
    let mut call = tools::describe(id, &executor, &input);
    let prefix = if outside { "Outside the sandbox: " } else { "" };
    call.title = format!("{}{prefix}{}", asker(question, session), call.title);
    call.content = match diff.zip(path) {
        Some((diff, path)) => tools::diff(&path, &diff),
        None => vec![tools::content(&crate::cli::output::one_line(input.as_str()))],
    };
    call
}

pub(super) fn options(question: &Question) -> Vec<PermissionOption> {
    use PermissionOptionKind::{AllowAlways, AllowOnce, RejectOnce};

    let option = |id: &str, name: &str, kind| PermissionOption::new(id.to_owned(), name, kind);
    if question.condition.is_none() {
        let always = Approval::of(question, "").always;
        let always =
            always.map(|grants| option("always", &format!("Allow {grants} for the session"), AllowAlways));
        let once = option("allow", "Allow", AllowOnce);
        return [once].into_iter().chain(always).chain([option("deny", "Deny", RejectOnce)]).collect();
    }
    let restarts = question.restarts.iter().filter(|restart| *restart != "answer").map(|restart| {
        let refuses = restart == "reject" || restart.starts_with("abort");
        option(restart, restart, if refuses { RejectOnce } else { AllowOnce })
    });
    restarts.chain([option(STOP, "stop the turn", RejectOnce)]).collect()
}

/// The form's schema. A form can have only flat fields, so any other answer is typed as JSON in one field.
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

/// Returns `None` for a response that the request did not offer.
pub(super) fn verdict(question: &Question, response: &Json) -> Option<Verdict> {
    let id = &question.id;
    if is_open_ended(question) {
        // The fields may hold any JSON, since the host checks them against the question's schema.
        let response: Value = response.read().ok()?;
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
    let option = match response.read::<RequestPermissionResponse>().ok()?.outcome {
        RequestPermissionOutcome::Selected(selected) => selected.option_id.0,
        RequestPermissionOutcome::Cancelled => return Some(Verdict::Stop),
        _ => return None,
    };
    Some(match (&*option, &question.condition) {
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

/// An answer that a person typed. It is parsed as JSON if the schema wants something other than text.
pub(super) fn typed(question: &Question, text: &str) -> Verdict {
    let schema = schema(question);
    let data = (!schema.is_null() && schema["type"] != "string")
        .then(|| serde_json::from_str(&mend_json(text)).ok());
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
