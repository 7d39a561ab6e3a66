//! The parts of the OpenAPI document that many routes share.

#![expect(dead_code, reason = "these types only describe what the handlers read and write")]

use crate::ControlOutcome;
use crate::limits::SESSION_ID;
use serde_json::{Value, json};
use utoipa::{IntoParams, IntoResponses, OpenApi, ToSchema};

use super::wire::Fault;

#[derive(OpenApi)]
#[openapi(
    info(
        title = "flatrun",
        version = "1",
        description = "Later versions add routes, fields and record kinds. Ignore those that you do not know.",
    ),
    security(("token" = [])),
    components(schemas(ControlOutcome, Fault, crate::TurnEnding)),
)]
struct Base;

#[derive(IntoResponses)]
pub(super) enum ControlResponses {
    /// The control took effect.
    #[response(status = 200)]
    Accepted(ControlOutcome),
    /// The control was rejected and recorded, or the request is at fault.
    #[response(status = "4XX")]
    Rejected(#[to_schema] Rejection),
}

#[derive(ToSchema)]
#[serde(untagged)]
pub(super) enum Rejection {
    Recorded(ControlOutcome),
    Fault(Fault),
}

/// `record` events, whose id is the record's `seq` and whose data is a Record, and `progress` and
/// `reasoning` events, whose data is {work, text}.
#[derive(IntoResponses)]
#[response(status = 200, content_type = "text/event-stream")]
pub(super) struct EventsResponse(String);

/// JSON Lines. A whole export ends with a line whose `kind` is `end`.
#[derive(IntoResponses)]
#[response(status = 200, content_type = "application/jsonl")]
pub(super) struct ExportResponse(String);

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
pub(super) struct LastEventId {
    /// As `after`, and ahead of it.
    #[param(rename = "Last-Event-ID", nullable = false)]
    seq: Option<u64>,
}

/// One record of a journal.
#[derive(ToSchema)]
pub(super) struct Record {
    seq: u64,
    /// Unix milliseconds.
    at: u64,
    /// Decides the other fields.
    kind: String,
}

/// One entry of a transcript.
#[derive(ToSchema)]
#[schema(rename_all = "kebab-case")]
pub(super) enum Cell {
    User(Value),
    Assistant(Value),
    ToolResult(Value),
    Card(String),
    Notice(String),
}

/// Completes what the handlers declare with what holds for all of them, and writes it as JSON.
pub(super) fn document(declared: utoipa::openapi::OpenApi) -> String {
    let mut document = json!(Base::openapi().merge_from(declared));
    document["components"]["securitySchemes"]["token"] = json!({ "type": "http", "scheme": "bearer", "description": "Over TCP. The private socket needs none. A scoped token may call only a route that has `x-permission`." });
    let mut paths = document["paths"].take();
    for (path, methods) in paths.as_object_mut().into_iter().flatten() {
        for operation in methods.as_object_mut().into_iter().flat_map(|methods| methods.values_mut()) {
            operation["responses"]["default"] = json!({
                "description": "An error. Nothing has changed.",
                "content": { "application/json": { "schema": { "$ref": "#/components/schemas/Fault" } } },
            });
            // A missing body is read as `{}`, so a body is required only if one of its fields is.
            let body = operation.pointer("/requestBody/content/application~1json/schema/$ref");
            if let Some(schema) =
                body.and_then(|reference| document.pointer(reference.as_str()?.strip_prefix('#')?))
            {
                operation["requestBody"]["required"] = schema.get("required").is_some().into();
            }
        }
        if path.contains("{id}") {
            let schema = json!({ "type": "string", "minLength": 1, "maxLength": SESSION_ID });
            methods["parameters"] =
                json!([{ "name": "id", "in": "path", "required": true, "schema": schema }]);
        }
    }
    document["paths"] = paths;
    document.to_string()
}
