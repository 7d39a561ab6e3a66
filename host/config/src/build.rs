//! `[build]`: how `flatrun build` makes the folder's own component. The host does not read it.

use std::path::{Path, PathBuf};

use super::error::Mistake;
use super::field::Field;

#[derive(Clone, Debug)]
pub struct BuildConfig {
    pub language: Language,
    pub kind: Kind,
    pub component: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Language {
    Rust,
    Python,
    Js,
    C,
    Go,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Kind {
    /// Takes messages and spawns work
    #[default]
    Mapper,
    /// Decides on what the mappers propose
    Reducer,
    /// Writes the card of a fold
    Compact,
    /// Offers tools, which may touch the world
    Plugin,
}

impl Language {
    const ALL: [Self; 5] = [Self::Rust, Self::Python, Self::Js, Self::C, Self::Go];

    pub fn name(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Python => "python",
            Self::Js => "js",
            Self::C => "c",
            Self::Go => "go",
        }
    }
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Mapper, Self::Reducer, Self::Compact, Self::Plugin];

    pub fn name(self) -> &'static str {
        match self {
            Self::Mapper => "mapper",
            Self::Reducer => "reducer",
            Self::Compact => "compact",
            Self::Plugin => "plugin",
        }
    }
}

impl BuildConfig {
    pub(super) fn read(field: &Field, dir: &Path) -> Result<Self, Mistake> {
        let table = field.table()?;
        table.only(&["language", "kind", "component"])?;
        let kinds = Kind::ALL.map(|kind| (kind.name(), kind));
        let component = table.required("component")?;
        // A build replaces this file, so a typing mistake must not name a source file.
        if !component.text()?.ends_with(".wasm") {
            return Err(component.mistake("must end in `.wasm`"));
        }
        Ok(Self {
            language: table.required("language")?.choice(&Language::ALL.map(|each| (each.name(), each)))?,
            kind: table.optional("kind", |field| field.choice(&kinds))?.unwrap_or_default(),
            component: component.path(dir)?,
        })
    }
}
