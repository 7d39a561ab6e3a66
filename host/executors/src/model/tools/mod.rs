//! Repairs or leaves out a context's tools, so that the provider accepts them.

mod keywords;
mod node;
mod pattern;
mod root;

use std::collections::{BTreeMap, HashSet};
use std::mem;

use flatrun_config::ModelConfig;
use flatrun_kernel::cell::bytes_for;
use flatrun_kernel::json::Json;

use self::node::Node;
use super::ModelContext;
use super::prompt::plain_name;
use super::server::Server;
use crate::backend::ToolSpec;

const MAX_TOOLS_AT_OPENAI: usize = 128;
const DESCRIPTION_BYTES: usize = 16 << 10;
const DESCRIPTION_BYTES_AT_AZURE: usize = 1024;
const TOOL_BYTES: usize = 128 << 10;
/// Tools get at least this many bytes, so that the host's own are offered however small the window is.
const MIN_ROOM: usize = 8 << 10;
const SCHEMA_DEPTH: usize = 64;
/// How many of the tools that are left out are named to the model, and to people for each reason.
const NAMES_FOR_THE_MODEL: usize = 32;
const NAMES_FOR_PEOPLE: usize = 256;

/// Why a tool is left out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exclusion {
    NotAnObject,
    Invalid,
    TooLarge,
    NameTaken,
    TooMany,
    NoRoom,
}

/// Afterwards no two tools have the same name, and each schema can be sent as it is.
///
/// If not all tools can be offered, the earlier ones stay. MCP servers' tools come last.
pub(super) fn fit(context: &mut ModelContext, config: &ModelConfig) {
    // Of two tools with one name, the later stays.
    let mut names = HashSet::new();
    context.tools.reverse();
    context.tools.retain(|tool| names.insert(tool.name.clone()));
    context.tools.reverse();
    let Some(server) = Server::of(config) else { return };

    let mut budget = ToolBudget::new(server, config);
    let mut left_out: BTreeMap<Exclusion, Vec<String>> = BTreeMap::new();
    for mut tool in mem::take(&mut context.tools) {
        match budget.admit(&mut tool) {
            Ok(()) => context.tools.push(tool),
            Err(exclusion) => left_out.entry(exclusion).or_default().push(tool.name),
        }
    }
    for (exclusion, names) in &left_out {
        let (names, why) = (list(names, NAMES_FOR_PEOPLE), exclusion.words());
        context.notices.push(format!("Tools that are not offered to the model, because {why}: {names}."));
    }
    if !left_out.is_empty() {
        let names = list(&Vec::from_iter(left_out.into_values().flatten()), NAMES_FOR_THE_MODEL);
        let line = format!("These tools could not be offered to you, so you cannot call them: {names}.");
        context.instructions.push(line);
    }
}

/// Admits tools one at a time, within a server's limits on their number and size.
struct ToolBudget {
    server: Server,
    /// Whether Anthropic's rules apply. They do behind a gateway too, which passes its refusals on.
    is_claude: bool,
    most_tools: usize,
    tool_bytes: usize,
    /// Bytes that are left for more tools.
    room: usize,
    wire_names: HashSet<String>,
}

impl ToolBudget {
    fn new(server: Server, config: &ModelConfig) -> Self {
        let window = bytes_for(config.context_window);
        Self {
            server,
            is_claude: server == Server::Anthropic
                || config.name.as_ref().is_some_and(|it| it.contains("claude")),
            most_tools: if server == Server::Anthropic { usize::MAX } else { MAX_TOOLS_AT_OPENAI },
            tool_bytes: (window / 4).clamp(MIN_ROOM, TOOL_BYTES),
            room: (window / 2).max(MIN_ROOM),
            wire_names: HashSet::new(),
        }
    }

    fn admit(&mut self, tool: &mut ToolSpec) -> Result<(), Exclusion> {
        let wire_name = plain_name(&tool.name).into_owned();
        if self.wire_names.len() == self.most_tools {
            return Err(Exclusion::TooMany);
        } else if self.wire_names.contains(&wire_name) {
            return Err(Exclusion::NameTaken);
        }
        cut(&mut tool.description, DESCRIPTION_BYTES.min(self.tool_bytes / 2));
        // Check the size before the repair too, so that many or large tools cannot make the repairs costly.
        self.check_size(tool)?;
        self.repair(tool)?;
        self.room -= self.check_size(tool)?;
        self.wire_names.insert(wire_name);
        Ok(())
    }

    fn check_size(&self, tool: &ToolSpec) -> Result<usize, Exclusion> {
        match tool.bytes() {
            size if size > self.tool_bytes => Err(Exclusion::TooLarge),
            size if size > self.room => Err(Exclusion::NoRoom),
            size => Ok(size),
        }
    }

    /// A schema that needs no repair keeps its exact text.
    fn repair(&self, tool: &mut ToolSpec) -> Result<(), Exclusion> {
        let given = Node::read(&tool.parameters, SCHEMA_DEPTH).ok_or(Exclusion::TooLarge)?;
        if !matches!(given, Node::Object(_) | Node::Null | Node::Bool(true)) {
            return Err(Exclusion::NotAnObject);
        }
        let schema = keywords::repair(&given, self.server == Server::Other);
        let mut schema = root::flatten(schema).ok_or(Exclusion::NotAnObject)?;
        if self.is_claude {
            root::describe_odd_names(&mut schema);
        }
        if self.server == Server::Azure && tool.description.len() > DESCRIPTION_BYTES_AT_AZURE {
            schema.describe(&tool.description);
            cut(&mut tool.description, DESCRIPTION_BYTES_AT_AZURE);
        }
        if given.object() != Some(&schema) {
            tool.parameters = Json::of(&schema);
        }
        let is_valid = tool.parameters.read().is_ok_and(|it| jsonschema::draft202012::meta::is_valid(&it));
        if is_valid { Ok(()) } else { Err(Exclusion::Invalid) }
    }
}

impl Exclusion {
    fn words(self) -> String {
        match self {
            Self::NotAnObject => "their arguments are not an object".into(),
            Self::Invalid => "their schemas are not valid JSON Schema".into(),
            Self::TooLarge => "their schemas are too large".into(),
            Self::NameTaken => "another tool is sent under the same name".into(),
            Self::TooMany => {
                format!("one request holds at most {MAX_TOOLS_AT_OPENAI} (`allow` chooses which)")
            }
            Self::NoRoom => "tools may fill only half of its window (`allow` chooses which)".into(),
        }
    }
}

fn cut(text: &mut String, bytes: usize) {
    const MARK: &str = " [cut]";
    if text.len() > bytes {
        text.truncate(text.floor_char_boundary(bytes - MARK.len()));
        text.push_str(MARK);
    }
}

/// A name may be any text, so each is quoted and kept short.
fn list(names: &[String], most: usize) -> String {
    let quoted = names.iter().take(most).map(|name| format!("{:?}", &name[..name.floor_char_boundary(128)]));
    let more = (names.len() > most).then(|| format!("and {} more", names.len() - most));
    Vec::from_iter(quoted.chain(more)).join(", ")
}
