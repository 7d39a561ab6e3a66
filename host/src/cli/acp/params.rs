//! What a client sends, and the same in the host's terms.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::rpc::Failure;
use crate::Delivery;
use crate::api::wire;

/// Characters of a client's name that go into its actor.
const CLIENT_NAME: usize = 64;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Initialize {
    #[serde(rename = "protocolVersion")]
    _any_gets_ours: u16,
    #[serde(default)]
    client_capabilities: Value,
    client_info: Option<Named>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

/// What the client has said that it can show.
#[derive(Clone, Copy)]
pub(super) struct Abilities {
    pub forms: bool,
    pub compaction: bool,
    pub notices: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct OfSession {
    pub session_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct OfRequest {
    pub request_id: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Open {
    cwd: String,
    #[serde(default)]
    mcp_servers: Vec<McpServer>,
}

#[derive(Deserialize)]
struct McpServer {
    #[serde(rename = "type")]
    transport: Option<String>,
    name: String,
    command: Option<String>,
    url: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: Vec<Pair>,
    #[serde(default)]
    headers: Vec<Pair>,
}

#[derive(Deserialize)]
struct Pair {
    name: String,
    value: String,
}

/// What a client brings to a session.
#[derive(Default)]
pub(super) struct Workspace {
    pub cwd: String,
    pub servers: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Prompt {
    pub session_id: String,
    prompt: Vec<Block>,
    #[serde(default)]
    delivery: Value,
    #[serde(default, rename = "_meta")]
    meta: Value,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
enum Block {
    Text { text: String },
    Image { data: String, mime_type: String },
    ResourceLink { name: String, uri: String },
    Resource { resource: Resource },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resource {
    uri: String,
    text: Option<String>,
    blob: Option<String>,
    mime_type: Option<String>,
}

impl Initialize {
    pub fn abilities(&self) -> Abilities {
        let has = |path| self.client_capabilities.pointer(path).is_some_and(Value::is_object);
        Abilities {
            forms: has("/elicitation/form"),
            compaction: has("/session/compaction"),
            notices: has("/session/notices"),
        }
    }

    pub fn front(&self) -> String {
        let name = self.client_info.as_ref().map(|client| one_word(&client.name));
        name.map_or_else(|| "acp".to_owned(), |name| format!("acp/{name:.CLIENT_NAME$}"))
    }
}

impl Open {
    pub fn workspace(self) -> Result<Workspace, Failure> {
        if !std::path::Path::new(&self.cwd).is_absolute() {
            return Err(Failure::invalid_params("`cwd` must be an absolute path"));
        }
        let servers = self.mcp_servers.into_iter().map(McpServer::for_host).collect::<Result<_, _>>()?;
        Ok(Workspace { cwd: self.cwd, servers })
    }
}

impl McpServer {
    fn for_host(self) -> Result<Value, Failure> {
        let table =
            |pairs: Vec<Pair>| BTreeMap::from_iter(pairs.into_iter().map(|pair| (pair.name, pair.value)));
        let name = one_word(&self.name);
        match (self.transport.as_deref(), self.command, self.url) {
            (None | Some("stdio"), Some(command), _) => {
                let command = [vec![command], self.args].concat();
                Ok(json!({ "name": name, "command": command, "env": table(self.env) }))
            }
            (Some("http"), _, Some(url)) => {
                Ok(json!({ "name": name, "url": url, "headers": table(self.headers) }))
            }
            _ => Err(Failure::invalid_params(format!(
                "the MCP server `{name}` needs a `command`, or the type `http` and a `url`"
            ))),
        }
    }
}

impl Prompt {
    /// Whether a steer is to be turned down where it would have to open a turn.
    pub fn needs_running_turn(&self) -> bool {
        self.meta["steering"]["idleBehavior"] == "promptRequired"
    }

    pub fn message(self) -> Result<wire::Send, Failure> {
        let delivery = match self.meta.get("delivery").unwrap_or(&self.delivery) {
            Value::Null => None,
            Value::String(given) if given == Delivery::InterruptImmediate.name() => {
                let why = format!("`{given}` is not offered over ACP; use `steer` or `queue`");
                return Err(Failure::invalid_params(why));
            }
            // The host refuses a wrong one, and knows the mode in force.
            given => Some(given.as_str().map_or_else(|| given.to_string(), str::to_owned)),
        };
        let (mut parts, mut attachments) = (Vec::new(), Vec::new());
        for block in self.prompt {
            match block {
                Block::Text { text } => parts.push(text),
                Block::Image { data, mime_type } => {
                    attachments.push(wire::Attachment { media_type: mime_type, data })
                }
                Block::ResourceLink { name, uri } => parts.push(format!("[{name}]({uri})")),
                Block::Resource { resource: Resource { uri, text, blob, mime_type } } => {
                    parts.push(text.map_or_else(|| uri.clone(), |text| format!("{uri}\n{}", fenced(&text))));
                    let media_type = mime_type.unwrap_or_else(|| "application/octet-stream".to_owned());
                    attachments.extend(blob.map(|data| wire::Attachment { media_type, data }));
                }
            }
        }
        let body = parts.join("\n").as_str().into();
        Ok(wire::Send { body, delivery, attachments, ..Default::default() })
    }
}

/// A Markdown code block that nothing in `text` can close.
pub(super) fn fenced(text: &str) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.strip_suffix('\n').unwrap_or(text))
}

/// Fit for a header, and for a tool's name, in which `_` ends the server's part.
fn one_word(name: &str) -> String {
    name.replace(|character: char| !character.is_ascii_alphanumeric(), "-")
}
