//! Compares what a component imports with what its table in the config grants.

use flatrun_config::PluginConfig;
use serde::Serialize;
use wasmparser::{Import, Parser, Payload};

use super::Plugin;
use super::code::{PLUGIN_WORLD, World, own_sections};

/// Each kind of access, with the prefixes of the imports that ask for it in WASI 0.2 and in preview 1.
const NEEDS: [(&str, &[&str]); 4] = [
    ("folders", &["wasi:filesystem/", "wasi_snapshot_preview1::path_"]),
    ("hosts", &["wasi:http/outgoing-handler"]),
    ("environment", &["wasi:cli/environment", "wasi_snapshot_preview1::environ_"]),
    ("sockets", &["wasi:sockets/", "wasi_snapshot_preview1::sock_"]),
];

#[derive(Serialize)]
pub struct Report {
    pub world: &'static str,
    pub sha256: Option<String>,
    /// Whether the file is a core module.
    pub wrapped: bool,
    pub imports: Vec<String>,
    pub tools: Vec<String>,
    pub needs: Vec<Need>,
}

#[derive(Serialize)]
pub struct Need {
    pub what: &'static str,
    pub asked: bool,
    /// The names of what is granted. A variable's or secret's value is never included.
    pub granted: Vec<String>,
}

impl Report {
    /// `bytes` are those that `plugin` was loaded from.
    pub fn new(plugin: &Plugin, bytes: &[u8]) -> Self {
        let code = &plugin.setup.code;
        let imports = if let World::Script(script) = &code.world { script.imports() } else { imports(bytes) };
        Self {
            world: if matches!(code.world, World::Command(_)) { "wasi:cli/command" } else { PLUGIN_WORLD },
            sha256: Some(code.digest.clone()),
            wrapped: Parser::is_core_wasm(bytes),
            tools: plugin.tools.iter().map(|tool| tool.spec.name.clone()).collect(),
            needs: needs(&plugin.setup.config, &imports),
            imports,
        }
    }

    /// The report for `builtin:files`, which has no component file and needs only folders.
    pub fn of_files(name: &str, config: &PluginConfig) -> Self {
        let tools = crate::files::TOOLS.map(|tool| tool.spec(name).name).into();
        let needs = needs(config, &[NEEDS[0].1[0].to_owned()]);
        Self { world: PLUGIN_WORLD, sha256: None, wrapped: false, imports: Vec::new(), tools, needs }
    }
}

fn needs(config: &PluginConfig, imports: &[String]) -> Vec<Need> {
    let folders = config.folders.iter().map(|grant| {
        format!("{} {} as {}", if grant.writable { "write" } else { "read" }, grant.host, grant.guest)
    });
    let secrets = config.secrets.iter().map(|name| format!("the secret {name}"));
    let granted = [
        folders.collect(),
        config.hosts.iter().map(ToString::to_string).collect(),
        config.env.keys().cloned().chain(secrets).collect(),
        Vec::new(),
    ];
    let asks = |start: &&str| imports.iter().any(|import| import.starts_with(start));
    let need =
        |((what, starts), granted): ((_, &[&str]), _)| Need { what, asked: starts.iter().any(asks), granted };
    NEEDS.into_iter().zip(granted).map(need).collect()
}

/// The imported interfaces. Preview 1 has no interfaces, so its functions are listed.
fn imports(bytes: &[u8]) -> Vec<String> {
    let name_of = |import: Import| match import.module {
        interface if interface.contains(':') => interface.to_owned(),
        module => format!("{module}::{}", import.name),
    };
    let mut names = Vec::new();
    for payload in own_sections(bytes) {
        match payload {
            Payload::ImportSection(section) => {
                names.extend(section.into_imports().map_while(Result::ok).map(name_of));
            }
            Payload::ComponentImportSection(section) => {
                let imports = section.into_iter().map_while(Result::ok).map(|import| import.name.name);
                names.extend(imports.filter(|name| name.contains(':')).map(str::to_owned));
            }
            _ => {}
        }
    }
    names.sort();
    names.dedup();
    names
}
