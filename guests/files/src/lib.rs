//! `builtin:files`: the tools that let an agent work in the granted folders.

// Natively there is no export, and only the tests of `text` run.
#![cfg_attr(not(target_family = "wasm"), allow(dead_code))]

mod browse;
mod disk;
mod text;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::bindings::{Failure, Guest, Output, Request, Tool};
use self::disk::Place;

#[allow(missing_docs, unsafe_code, clippy::all)]
mod bindings {
    wit_bindgen::generate!({ path: "../../wit/plugin", world: "plugin" });
    #[cfg(target_family = "wasm")]
    use super::Files;
    #[cfg(target_family = "wasm")]
    export!(Files);
}

/// The message is for the model, which can mend most of its mistakes.
type Result<T> = std::result::Result<T, String>;

struct Files;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Read {
    path: String,
    line: Option<usize>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Write {
    path: String,
    content: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Edit {
    path: String,
    old: String,
    new: String,
    all: Option<bool>,
}

impl Guest for Files {
    fn tools() -> Vec<Tool> {
        let typed = |kind: &str, description: &str| json!({"type": kind, "description": description});
        let path = typed("string", "Relative to the working folder, or absolute.");
        let read = json!({
            "path": path,
            "line": typed("integer", "The first line to give, counting from 1."),
            "limit": typed("integer", "How many lines to give."),
        });
        let write = json!({"path": path, "content": {"type": "string"}});
        let edit = json!({
            "path": path,
            "old": typed("string", "The exact text to replace. It must occur once, unless `all` is set."),
            "new": {"type": "string"},
            "all": typed("boolean", "Replace every occurrence."),
        });
        let list =
            json!({"path": path, "depth": typed("integer", "How many levels to list. 1 if left out.")});
        let search = json!({
            "text": typed("string", "Plain text within one line, not a pattern."),
            "path": path,
            "suffix": typed("string", "Search only files whose names end in this, such as `.rs`."),
            "ignore_case": {"type": "boolean"},
        });
        vec![
            tool("read", "Reads a text file.", read, &["path"]),
            tool(
                "write",
                "Creates or replaces a file, and any folders above it.",
                write,
                &["path", "content"],
            ),
            tool("edit", "Replaces text in a file.", edit, &["path", "old", "new"]),
            tool("list", "Lists a folder. The names of folders end in `/`.", list, &[]),
            tool(
                "search",
                "Finds text in a file, or under a folder. Gives `path:line:text`.",
                search,
                &["text"],
            ),
        ]
    }

    fn call(request: Request) -> std::result::Result<Output, Failure> {
        let text = match request.tool.as_str() {
            "read" => read(input(&request)?),
            "write" => write(input(&request)?),
            "edit" => edit(input(&request)?),
            "list" => browse::list(input(&request)?),
            "search" => browse::search(input(&request)?),
            other => Err(format!("there is no tool `{other}`")),
        };
        Ok(Output {
            value: Value::String(text.map_err(Failure::Error)?).to_string(),
            attachments: Vec::new(),
        })
    }
}

fn tool(name: &str, description: &str, properties: Value, required: &[&str]) -> Tool {
    let schema = json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    Tool {
        name: name.to_owned(),
        description: description.to_owned(),
        parameters: schema.to_string(),
        regeneratable: !matches!(name, "write" | "edit"),
        extra: "{}".to_owned(),
    }
}

fn input<T: DeserializeOwned>(request: &Request) -> std::result::Result<T, Failure> {
    serde_json::from_str(&request.input).map_err(|error| Failure::InvalidInput(error.to_string()))
}

fn read(Read { path, line, limit }: Read) -> Result<String> {
    text::page(&Place::find(&path)?.read_text()?, line.unwrap_or(1), limit)
}

fn write(Write { path, content }: Write) -> Result<String> {
    Place::find(&path)?.write(content.as_bytes())?;
    Ok(format!("Wrote {} bytes to {path}.", content.len()))
}

fn edit(Edit { path, old, new, all }: Edit) -> Result<String> {
    let place = Place::find(&path)?;
    let edited = text::replace(&place.read_text()?, &old, &new, all.unwrap_or_default());
    let (text, count) = edited.map_err(|why| format!("{path}: {why}"))?;
    place.write(text.as_bytes())?;
    Ok(format!("Replaced {count} occurrence{} in {path}.", if count == 1 { "" } else { "s" }))
}
