//! One file, read and made into JavaScript.

use std::path::Path;

use oxc::diagnostics::Diagnostics;
use oxc_resolver::FileSystem;
use serde::Serialize;

use crate::resolve::Resolver;
use crate::scan::{Scan, scan};
use crate::strip::{Mapping, strip};

/// The most of a line that an error quotes on each side of its place.
const QUOTED: usize = 100;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Module,
    CommonJs,
    Json,
    Text,
}

/// A file as its author wrote it.
pub struct Original {
    pub name: String,
    pub text: String,
}

pub struct Source {
    pub original: Original,
    pub kind: Kind,
    pub is_typescript: bool,
    pub text: String,
    /// Empty if `text` has the original's lines.
    pub mappings: Vec<Mapping>,
    pub scan: Scan,
}

pub fn extension(path: &Path) -> &str {
    path.extension().and_then(|it| it.to_str()).unwrap_or("js")
}

pub fn is_importable(path: &Path) -> bool {
    matches!(extension(path), "js" | "mjs" | "cjs" | "jsx" | "ts" | "mts" | "cts" | "tsx" | "json" | "txt")
}

impl Source {
    pub fn read(path: &Path, as_text: bool, resolver: &Resolver) -> Result<Self, String> {
        let name = resolver.disk.name(path);
        let text =
            resolver.disk.read_to_string(path).map_err(|error| format!("cannot read {name}: {error}"))?;
        let text = text.strip_prefix('\u{feff}').unwrap_or(&text).to_owned();
        let original = Original { name, text: text.clone() };
        let mut source = Self {
            original,
            kind: Kind::Text,
            is_typescript: false,
            text,
            mappings: vec![],
            scan: Scan::default(),
        };
        match extension(path) {
            _ if as_text => {}
            "txt" => {}
            "json" => source.check_json()?,
            extension => source.compile(path, extension, resolver)?,
        }
        Ok(source)
    }

    fn check_json(&mut self) -> Result<(), String> {
        self.kind = Kind::Json;
        let Err(error) = serde_json::from_str::<serde::de::IgnoredAny>(&self.text) else { return Ok(()) };
        let message = error.to_string();
        let message = message.split(" at line ").next().unwrap_or_default();
        Err(self.original.error((error.line().saturating_sub(1), error.column().saturating_sub(1)), message))
    }

    fn compile(&mut self, path: &Path, extension: &str, resolver: &Resolver) -> Result<(), String> {
        self.is_typescript = extension.contains("ts");
        if self.is_typescript || extension == "jsx" {
            (self.text, self.mappings) = strip(&self.original, path, resolver)?;
        }
        // A CommonJS file is put inside a function, where this line would not parse.
        if self.text.starts_with("#!") {
            self.text.replace_range(..2, "//");
        }
        let is_module = extension.starts_with('m');
        self.scan = scan(&self.text, is_module).map_err(|(offset, message)| self.error(offset, &message))?;
        self.kind = if is_module || self.scan.has_module_syntax { Kind::Module } else { Kind::CommonJs };
        Ok(())
    }

    /// The original's line and column for an offset in `text`.
    pub fn place(&self, offset: u32) -> (usize, usize) {
        let place = place(&self.text, offset);
        let before = self.mappings.partition_point(|mapping| mapping.generated <= place);
        self.mappings[..before].last().map_or(place, |mapping| mapping.original)
    }

    pub fn error(&self, offset: u32, message: &str) -> String {
        self.original.error(self.place(offset), message)
    }
}

impl Original {
    fn error(&self, (line, column): (usize, usize), message: &str) -> String {
        let text = self.text.lines().nth(line).unwrap_or_default();
        let quoted = String::from_iter(text.chars().skip(column.saturating_sub(QUOTED)).take(2 * QUOTED));
        format!("{}:{}:{}: {message}\n  {}", self.name, line + 1, column + 1, quoted.trim())
    }

    pub fn error_at(&self, offset: u32, message: &str) -> String {
        self.error(place(&self.text, offset), message)
    }

    pub fn check(&self, diagnostics: &Diagnostics) -> Result<(), String> {
        first_error(diagnostics).map_or(Ok(()), |(offset, message)| Err(self.error_at(offset, &message)))
    }
}

pub fn first_error(diagnostics: &Diagnostics) -> Option<(u32, String)> {
    let error = diagnostics.errors().next()?;
    // An earlier label shows what the fault clashes with, such as a first declaration.
    let offset = error.labels.iter().map(|label| label.offset()).max();
    Some((offset.unwrap_or(0), error.message.to_string()))
}

/// Both count from 0.
fn place(text: &str, offset: u32) -> (usize, usize) {
    let before = text.get(..offset as usize).unwrap_or(text);
    let line = before.rsplit('\n').next().unwrap_or_default();
    (before.bytes().filter(|&byte| byte == b'\n').count(), line.encode_utf16().count())
}
