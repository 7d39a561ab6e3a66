//! What `flatrun init`, `new`, `build`, `check` and `test` need from the host. None of it opens a
//! store, so it works beside a running host.
//!
//! **This module is not stable.** It follows the needs of those commands.

mod cases;
mod check;

use std::path::{Path, PathBuf};

use flatrun_config::Config;
pub use flatrun_config::{BuildConfig, FILE_NAME as CONFIG_FILE, Kind, Language, Vendor};
#[cfg(feature = "plugins")]
pub use flatrun_executors::plugin::Report as PluginReport;
use flatrun_kernel::error::{Error, Result};
pub use flatrun_runtime::cases::{FOLDER as CASES_FOLDER, Failure as CaseFailure};
use flatrun_sandbox::Sandbox;
use flatrun_store::Folder;

pub use self::cases::{Case, CaseRunner};
pub use self::check::{Checked, read_program};

/// A folder with a config, and perhaps the source of a program and its test cases.
#[derive(Clone)]
pub struct Project {
    config: Config,
}

impl Project {
    /// The config file: `named`, else the one in `FLATRUN_CONFIG`, else the nearest one upward.
    pub fn find(named: Option<&Path>) -> Result<PathBuf> {
        Config::find(named).map_err(Error::config)
    }

    /// Reads and checks the config in `file`.
    pub fn read(file: &Path) -> Result<Self> {
        Config::read(file).map(|config| Self { config }).map_err(Error::config)
    }

    /// Checks `toml` as if it were the config in `dir`.
    pub fn parse(toml: &str, dir: &Path) -> Result<Self> {
        Config::parse(toml, dir).map(|config| Self { config }).map_err(Error::config)
    }

    /// The folder that holds the config.
    pub fn dir(&self) -> &Path {
        &self.config.dir
    }

    /// The config's `[build]` table.
    pub fn build(&self) -> Option<&BuildConfig> {
        self.config.build.as_ref()
    }

    /// The digest of the reducer that the config confirms.
    pub fn reducer_sha256(&self) -> Option<&str> {
        self.config.reducer_sha256.as_deref()
    }

    /// Whether some `component` in the config is this file, or a copy of it.
    pub fn uses(&self, component: &Path) -> bool {
        let bytes = std::fs::read(component).ok();
        let is_copy = |file| bytes.is_some() && std::fs::read(file).ok() == bytes;
        self.config.component_files().any(|file| file == component || is_copy(file))
    }

    /// A sandbox with the code cache that this config's host uses.
    fn sandbox(&self) -> Result<Sandbox> {
        // Mark the folder as a store first. A host refuses one that holds only a cache.
        Folder::prepare(&self.config.store)?;
        crate::embed::sandbox(&self.config.store)
    }
}
