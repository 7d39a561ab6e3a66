//! Loads a component as a host would, to learn what it is or why it is refused.

use std::borrow::Cow;
use std::path::Path;

use flatrun_config::{BuildConfig, Source};
use flatrun_kernel::error::{Error, Result};
use flatrun_runtime::deploy::read_component;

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
pub fn read_program(name: &str) -> Result<Cow<'static, [u8]>> {
    let builtin = BUILTIN_PROGRAMS.into_iter().find(|builtin| name.strip_prefix("builtin:") == Some(builtin));
    read_component(&builtin.map_or_else(|| Source::File(name.into()), Source::Builtin))
        .map_err(|why| Error::Invalid(format!("cannot read {name}: {why}")))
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
            return plugins::check(self, &Source::FILES, &[], &sandbox.cache_dir);
        }
        let source = Source::File(file.to_owned());
        let bytes = read_component(&source);
        #[cfg(feature = "plugins")]
        if let Some(bytes) = bytes.as_ref().ok().filter(|bytes| flatrun_executors::plugin::is_plugin(bytes)) {
            return plugins::check(self, &source, bytes, &sandbox.cache_dir);
        }
        let loaded = bytes.and_then(|bytes| sandbox.load(&bytes).map_err(|why| why.to_string()));
        Ok(vec![loaded.map_or_else(Checked::Refused, |program| Checked::Program {
            world: program.world,
            sha256: program.digest,
            wrapped: program.wrapped,
            imports: program.imports,
        })])
    }
}

impl Project {
    /// Compiles what `build` has made into the host's cache, so that the host need not wait for it later.
    /// Returns the reason if the host would refuse it.
    #[cfg_attr(not(feature = "plugins"), expect(unused_variables))]
    pub fn precompile(&self, build: &BuildConfig, bytes: &[u8]) -> Result<Option<String>> {
        let sandbox = self.sandbox()?;
        #[cfg(feature = "plugins")]
        if build.kind == super::Kind::Plugin {
            return Ok(plugins::precompile(&self.config, build, bytes, &sandbox.cache_dir).err());
        }
        Ok(sandbox.load(bytes).err().map(|why| why.to_string()))
    }
}

#[cfg(feature = "plugins")]
mod plugins {
    use flatrun_config::secrets::Secrets;
    use flatrun_config::{Config, PluginConfig};
    use flatrun_executors::plugin::{Plugins, Report};

    use super::{BuildConfig, Builder, Checked, Path, Result, Source};

    /// Stands for a plugin's name where no table gives it one.
    const UNNAMED: &str = "NAME";

    pub fn check(builder: &Builder, source: &Source, bytes: &[u8], cache: &Path) -> Result<Vec<Checked>> {
        let has_config = builder.config_file().is_some() || Config::find(None).is_ok();
        let config = has_config.then(|| builder.read_config()).transpose()?;
        let mut tables: Vec<_> = (config.iter().flat_map(|(config, _)| &config.plugins))
            .filter(|(_, table)| is_same(&table.component, source))
            .map(|(name, table)| (Some(name), table))
            .collect();
        let bare = PluginConfig::granted_nothing(source.clone());
        tables.extend(tables.is_empty().then_some((None, &bare)));
        let (plugins, mut checked) = (Plugins::new(cache.to_owned()), Vec::new());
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
        cache: &Path,
    ) -> Result<(), String> {
        let source = Source::File(build.component.clone());
        let bare = PluginConfig::granted_nothing(source.clone());
        let named = config.plugins.iter().find(|(_, table)| table.component == source);
        let (name, table) = named.map_or((UNNAMED, &bare), |(name, table)| (name, table));
        Plugins::new(cache.to_owned()).load(name, bytes, table, &Secrets::default()).map(drop)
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
