//! Loads a component as a host would, to learn what it is or why it is refused.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use flatrun_config::{BuildConfig, Source};
use flatrun_kernel::error::{Error, Result};
use flatrun_runtime::deploy::{check_no_secret, read_component};
use flatrun_sandbox::Sandbox;
use flatrun_source::is_source;

use super::Project;
use crate::embed::{Builder, sandbox};

const BUILTIN_PROGRAMS: [&str; 3] = ["agent", "keep-first", "summarize"];

/// What a host makes of a component.
pub enum Checked {
    /// It is a flat program.
    Program {
        /// The WIT world that it targets.
        world: String,
        /// The digest of the file.
        sha256: String,
        /// Whether the file is a core module, which the host wraps as a component.
        wrapped: bool,
        /// The interfaces that it imports.
        imports: Vec<String>,
        /// If it is a source file, all the files that it holds but for those of installed packages.
        sources: Vec<PathBuf>,
    },
    /// It is a plugin.
    #[cfg(feature = "plugins")]
    Plugin {
        /// The name of the `[plugin.NAME]` table that it was loaded with, if any names the file.
        table: Option<String>,
        /// What it asks for, and what that table grants.
        report: super::PluginReport,
    },
    /// The host would refuse it, for this reason.
    Refused(String),
}

/// The bytes of a program, named as a config names it: by its path, or as `builtin:NAME`.
///
/// A source file gives a component that loads on any host.
pub fn read_program(name: &str) -> Result<Cow<'static, [u8]>> {
    let builtin = BUILTIN_PROGRAMS.into_iter().find(|builtin| name.strip_prefix("builtin:") == Some(builtin));
    let read = if is_source(name.as_ref()) {
        let scratch =
            tempfile::tempdir().map_err(|error| Error::Store(format!("cannot make a folder: {error}")))?;
        let made = flatrun_source::make(&sandbox(scratch.path())?.interpreters, name.as_ref(), None);
        made.script.map(|script| script.standing_alone().into())
    } else {
        read_component(&builtin.map_or_else(|| Source::File(name.into()), Source::Builtin))
    };
    read.map_err(|why| Error::Invalid(format!("cannot read {name}: {why}")))
}

/// The bytes that a host would load for this file, and the author's files that they were made from.
fn read_code(sandbox: &Sandbox, file: &Path) -> (Result<Cow<'static, [u8]>, String>, Vec<PathBuf>) {
    if !is_source(file) {
        return (read_component(&Source::File(file.to_owned())), Vec::new());
    }
    let made = flatrun_source::make(&sandbox.interpreters, file, None);
    (made.script.map(|script| script.bytes.into()), made.sources.own_files().map(Path::to_owned).collect())
}

impl Builder {
    /// Loads the program or plugin in `file`. Compiled code goes under `scratch`, unless `FLATRUN_CACHE` is set.
    ///
    /// A plugin is loaded once for each table of the config that names the file, up to the first
    /// refusal, or else once with nothing granted. A program needs no config.
    pub fn check_component(&self, file: &Path, scratch: &Path) -> Result<Vec<Checked>> {
        let sandbox = sandbox(scratch)?;
        #[cfg(feature = "plugins")]
        if file.as_os_str() == Source::FILES.to_string().as_str() {
            return plugins::check(self, &Source::FILES, &[], &sandbox);
        }
        let (bytes, sources) = read_code(&sandbox, file);
        #[cfg(feature = "plugins")]
        if let Some(bytes) = bytes.as_ref().ok().filter(|bytes| plugins::is_plugin(bytes, &sandbox)) {
            return plugins::check(self, &Source::File(file.to_owned()), bytes, &sandbox);
        }
        let loaded = bytes.and_then(|bytes| sandbox.load(&bytes).map_err(|why| why.to_string()));
        Ok(vec![loaded.map_or_else(Checked::Refused, |program| Checked::Program {
            world: program.world,
            sha256: program.digest,
            wrapped: program.wrapped,
            imports: program.imports,
            sources,
        })])
    }
}

impl Project {
    /// The component that `entry`, a source file of this project, gives. It loads on any host.
    pub fn bundle(&self, entry: &Path) -> Result<Result<Vec<u8>, String>> {
        let made = flatrun_source::make(&self.sandbox()?.interpreters, entry, Some(self.dir()));
        Ok(check_no_secret(&made.sources, &self.config)
            .and(made.script)
            .map(|script| script.standing_alone()))
    }

    /// The digest of the config's reducer, if its file can be read.
    pub fn reducer_digest(&self) -> Option<String> {
        let Source::File(file) = &self.config.reducer.as_ref()?.component else { return None };
        read_code(&self.sandbox().ok()?, file).0.ok().map(|bytes| flatrun_kernel::digest(&bytes))
    }

    /// Compiles what `build` has made into the host's cache, so that the host need not wait for it later.
    /// Returns the reason if the host would refuse it.
    #[cfg_attr(not(feature = "plugins"), expect(unused_variables))]
    pub fn precompile(&self, build: &BuildConfig, bytes: &[u8]) -> Result<Option<String>> {
        let sandbox = self.sandbox()?;
        #[cfg(feature = "plugins")]
        if build.kind == super::Kind::Plugin {
            return Ok(plugins::precompile(&self.config, build, bytes, &sandbox).err());
        }
        Ok(sandbox.load(bytes).err().map(|why| why.to_string()))
    }
}

#[cfg(feature = "plugins")]
mod plugins {
    use flatrun_config::secrets::Secrets;
    use flatrun_config::{Config, PluginConfig};
    use flatrun_executors::plugin::{Plugins, Report};

    use super::{BuildConfig, Builder, Checked, Result, Sandbox, Source};

    /// Stands for a plugin's name where no table gives it one.
    const UNNAMED: &str = "NAME";

    /// A script that is a program too is checked as a program.
    pub fn is_plugin(bytes: &[u8], sandbox: &Sandbox) -> bool {
        flatrun_executors::plugin::is_plugin(bytes)
            || sandbox.interpreters.prepare(bytes).is_ok_and(|script| !script.is_program())
    }

    pub fn check(
        builder: &Builder,
        source: &Source,
        bytes: &[u8],
        sandbox: &Sandbox,
    ) -> Result<Vec<Checked>> {
        let has_config = builder.config_file().is_some() || Config::find(None).is_ok();
        let config = has_config.then(|| builder.read_config()).transpose()?;
        let mut tables: Vec<_> = (config.iter().flat_map(|(config, _)| &config.plugins))
            .filter(|(_, table)| is_same(&table.component, source))
            .map(|(name, table)| (Some(name), table))
            .collect();
        let bare = PluginConfig::granted_nothing(source.clone());
        tables.extend(tables.is_empty().then_some((None, &bare)));
        let (plugins, mut checked) = (Plugins::beside(sandbox), Vec::new());
        for (name, table) in tables {
            let own_name = name.map_or(UNNAMED, String::as_str);
            let report = match *source == Source::FILES {
                true => Ok(Report::of_files(own_name, table)),
                false => (plugins.load(own_name, bytes, table, &Secrets::default()))
                    .map(|plugin| Report::new(&plugin, bytes)),
            };
            checked.push(
                report
                    .map_or_else(Checked::Refused, |report| Checked::Plugin { table: name.cloned(), report }),
            );
            if let Some(Checked::Refused(_)) = checked.last() {
                break;
            }
        }
        Ok(checked)
    }

    pub fn precompile(
        config: &Config,
        build: &BuildConfig,
        bytes: &[u8],
        sandbox: &Sandbox,
    ) -> Result<(), String> {
        let source = Source::File(build.component.clone());
        let bare = PluginConfig::granted_nothing(source.clone());
        let named = config.plugins.iter().find(|(_, table)| table.component == source);
        let (name, table) = named.map_or((UNNAMED, &bare), |(name, table)| (name, table));
        Plugins::beside(sandbox).load(name, bytes, table, &Secrets::default()).map(drop)
    }

    fn is_same(one: &Source, other: &Source) -> bool {
        match (one, other) {
            (Source::File(one), Source::File(other)) => {
                one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
            }
            _ => one == other,
        }
    }
}
