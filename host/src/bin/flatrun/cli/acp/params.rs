//! The params of a client's requests, and their conversion to the host's terms.
//!
//! The schema crate's types are not used for these requests. They lack `delivery` and the session
//! capabilities, require lists that we let clients omit, and report a wrong MCP server or resource only as
//! "did not match any variant".

use agent_client_protocol_schema::{EnvVariable, HttpHeader, ImageContent, ResourceLink, TextContent};
use flatrun::Delivery;
use serde::Deserialize;
use serde_json::{Value, json};

use super::rpc::Failure;
use flatrun::http::wire;

/// How many characters of a client's name go into the actor that the journal records.
const MAX_CLIENT_NAME: usize = 64;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Initialize {
    #[serde(rename = "protocolVersion")]
    _client_version: u16,
    #[serde(default)]
    client_capabilities: Value,
    client_info: Option<Named>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

/// The optional parts of the protocol that the client has said it supports.
#[derive(Clone, Copy)]
pub(super) struct ClientSupport {
    pub forms: bool,
    pub compaction: bool,
    pub notices: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Load {
    pub session_id: String,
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
    env: Vec<EnvVariable>,
    #[serde(default)]
    headers: Vec<HttpHeader>,
}

/// The folder and the MCP servers that a client gives to a session.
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
#[serde(tag = "type", rename_all = "snake_case")]
enum Block {
    Text(TextContent),
    Image(ImageContent),
    ResourceLink(ResourceLink),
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
    pub fn support(&self) -> ClientSupport {
        let has = |path| self.client_capabilities.pointer(path).is_some_and(Value::is_object);
        ClientSupport {
            forms: has("/elicitation/form"),
            compaction: has("/session/compaction"),
            notices: has("/session/notices"),
        }
    }

    pub fn front(&self) -> String {
        let name = self.client_info.as_ref().map(|client| one_word(&client.name));
        name.map_or_else(|| "acp".to_owned(), |name| format!("acp/{name:.MAX_CLIENT_NAME$}"))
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
        let name = one_word(&self.name);
        match (self.transport.as_deref(), self.command, self.url) {
            (None | Some("stdio"), Some(command), _) => {
                let command = [vec![command], self.args].concat();
                let env = Value::from_iter(self.env.into_iter().map(|it| (it.name, it.value)));
                Ok(json!({ "name": name, "command": command, "env": env }))
            }
            (Some("http"), _, Some(url)) => {
                let headers = Value::from_iter(self.headers.into_iter().map(|it| (it.name, it.value)));
                Ok(json!({ "name": name, "url": url, "headers": headers }))
            }
            _ => Err(Failure::invalid_params(format!(
                "the MCP server `{name}` needs a `command`, or the type `http` and a `url`"
            ))),
        }
    }
}

impl Prompt {
    /// Whether the client wants a steer to be refused rather than start a turn.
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
            // Let the host refuse an unknown value, since its error can name the mode in force.
            given => Some(given.as_str().map_or_else(|| given.to_string(), str::to_owned)),
        };
        let (mut parts, mut attachments) = (Vec::new(), Vec::new());
        for block in self.prompt {
            match block {
                Block::Text(TextContent { text, .. }) => parts.push(text),
                Block::Image(ImageContent { data, mime_type, .. }) => {
                    attachments.push(wire::Attachment { media_type: mime_type, data })
                }
                Block::ResourceLink(ResourceLink { name, uri, .. }) => parts.push(format!("[{name}]({uri})")),
                Block::Resource { resource: Resource { uri, text, blob, mime_type } } => {
                    let block = text.map(|text| format!("\n{}", code_block(&text))).unwrap_or_default();
                    parts.push(uri + &block);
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
pub(super) fn code_block(text: &str) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let ticks = "`".repeat(longest.max(2) + 1);
    format!("{ticks}\n{}\n{ticks}", text.strip_suffix('\n').unwrap_or(text))
}

/// Makes a name safe for an HTTP header, and for a tool's name, in which `_` ends the server's part.
fn one_word(name: &str) -> String {
    name.replace(|character: char| !character.is_ascii_alphanumeric(), "-")
}
