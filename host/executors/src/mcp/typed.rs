//! Gets a result past the SDK's strict types, which reject all of it if one field is malformed.
//!
//! The SDK is given only the fields that it acts on. The result's original text travels with them in `_meta`.

use rmcp::model::ServerResult;
use serde_json::{Value, json};

use super::fields::RawObject;

const ORIGINAL: &str = "flatrun/original";

pub(super) fn result(json: &str) -> serde_json::Result<Box<ServerResult>> {
    let fields = RawObject::of(json).unwrap_or_default();
    let mut typed = match (handshake(&fields), fields.items("tools")) {
        (Some(handshake), _) if !fields.has("content") => handshake,
        (_, Some(tools)) => json!({ "tools": Vec::from_iter(tools.into_iter().filter_map(tool)) }),
        _ => json!({ "content": [] }),
    };
    typed["_meta"] = json!({ ORIGINAL: json });
    serde_json::from_value(typed)
}

/// The text of a page of tools or of a call's result, as the server sent it.
pub(super) fn original(result: &ServerResult) -> Option<&str> {
    let meta = match result {
        ServerResult::ListToolsResult(page) => page.meta.as_ref(),
        ServerResult::CallToolResult(called) => called.meta.as_ref(),
        _ => None,
    };
    meta?.get(ORIGINAL)?.as_str()
}

/// Whether the SDK kept this tool of a page. It drops one that asks for headers which the protocol forbids.
pub(super) fn has_tool(result: &ServerResult, name: &str) -> bool {
    matches!(result, ServerResult::ListToolsResult(page) if page.tools.iter().any(|tool| tool.name == name))
}

fn handshake(fields: &RawObject) -> Option<Value> {
    let mut typed = match fields.get::<String>("protocolVersion") {
        Some(version) => json!({ "protocolVersion": version, "serverInfo": { "name": "", "version": "" } }),
        None => json!({
            "supportedVersions": fields.get::<Vec<String>>("supportedVersions")?,
            "resultType": "complete",
            "ttlMs": 0,
            "cacheScope": "private",
        }),
    };
    let announces = fields.inner("capabilities").inner("tools").get("listChanged") == Some(true);
    typed["capabilities"] = json!({ "tools": { "listChanged": announces } });
    typed["instructions"] = json!(fields.get::<String>("instructions"));
    Some(typed)
}

/// The SDK needs a schema only to copy arguments into HTTP headers.
fn tool(json: &str) -> Option<Value> {
    let fields = RawObject::of(json)?;
    let schema = fields.raw("inputSchema").filter(|raw| raw.starts_with('{') && raw.contains("x-mcp-header"));
    // The JSON parser limits depth, so parse the schema at the depth that it has inside a message.
    let mut nested: Value = serde_json::from_str(&format!("[[[[{}]]]]", schema.unwrap_or("{}"))).ok()?;
    Some(json!({ "name": fields.get::<String>("name")?, "inputSchema": nested[0][0][0][0].take() }))
}
