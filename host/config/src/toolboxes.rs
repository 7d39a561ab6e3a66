//! The names of plugins, MCP servers and workers. Each owns the executors whose names start with its own and `_`.

use flatrun_kernel::setup::executor::is_reserved;

use super::error::Mistake;
use super::field::{Table, is_identifier};

/// Half of the length that model providers allow for a tool's name.
const LONGEST: usize = 32;

/// Why `name` cannot be used along with the names in `taken`, worded to follow the name.
pub fn toolbox_name_problem(name: &str, taken: &[&str]) -> Option<String> {
    let owns = |owner: &str, other: &str| format!("{other}_").starts_with(&format!("{owner}_"));
    if !is_identifier(name) || name.len() > LONGEST {
        return Some(format!("needs a name of 1 to {LONGEST} letters, digits, `_` or `-`"));
    }
    let other = taken.iter().find(|other| owns(name, other) || owns(other, name))?;
    Some(format!("needs another name: its tools could be taken for those of `{other}`"))
}

pub(super) fn check(root: &Table) -> Result<(), Mistake> {
    let mut taken = Vec::new();
    for (key, is_built) in
        [("plugin", cfg!(feature = "plugins")), ("mcp", cfg!(feature = "mcp")), ("worker", true)]
    {
        for field in &root.table(key)?.fields {
            let name = field.key;
            if !is_built {
                return Err(field.mistake("needs a cargo feature that this build of flatrun lacks"));
            }
            // `mcp` starts the names of the tools that a session's own servers have.
            if is_reserved(name) || name == "mcp" || name.starts_with("mcp_") {
                return Err(field.mistake("has a name that is reserved"));
            }
            if let Some(problem) = toolbox_name_problem(name, &taken) {
                return Err(field.mistake(problem));
            }
            taken.push(name);
        }
    }
    Ok(())
}
