//! Where a specifier leads.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use oxc_resolver::{
    FileSystem, ResolveContext, ResolveError, ResolveOptions, ResolverGeneric, TsConfig, TsconfigDiscovery,
};
use serde::Deserialize;

use crate::disk::{Disk, folder_of, is_in_package, join};

const EXTENSIONS: [&str; 5] = [".tsx", ".ts", ".jsx", ".js", ".json"];
/// TypeScript has an import name the file that `tsc` would write.
const WRITTEN_AS: [(&str, &[&str]); 4] = [
    (".js", &[".js", ".ts", ".tsx"]),
    (".jsx", &[".jsx", ".tsx"]),
    (".mjs", &[".mjs", ".mts"]),
    (".cjs", &[".cjs", ".cts"]),
];

#[derive(Clone)]
pub enum Found {
    File(PathBuf),
    /// The SDK, or a `node:` module. The runtime knows which of those it has.
    Runtime(String),
    /// A package's `browser` field leaves it out.
    Empty,
    Missing(String),
}

/// Which of a package's builds to take.
#[derive(Clone, Copy)]
pub struct Conditions {
    pub is_require: bool,
    pub is_browser: bool,
}

pub struct Resolver {
    pub disk: Disk,
    /// By `is_browser`, and then `is_require`.
    packages: [[ResolverGeneric<Disk>; 2]; 2],
    /// Follows the `paths` of a tsconfig.json, and does not look in node_modules.
    aliases: ResolverGeneric<Disk>,
    /// By the path of a package.json.
    is_type_module: HashMap<PathBuf, bool>,
}

impl Resolver {
    pub fn new(disk: Disk) -> Self {
        let with_paths = ResolveOptions {
            tsconfig: Some(TsconfigDiscovery::Auto),
            modules: Vec::new(),
            ..options(Conditions { is_require: false, is_browser: false })
        };
        let aliases = ResolverGeneric::new_with_file_system(disk.clone(), with_paths);
        let plain = ResolverGeneric::new_with_file_system(disk.clone(), ResolveOptions::default());
        let packages = [false, true].map(|is_browser| {
            [false, true]
                .map(|is_require| plain.clone_with_options(options(Conditions { is_require, is_browser })))
        });
        Self { disk, packages, aliases, is_type_module: HashMap::new() }
    }

    pub fn resolve(&self, importer: &Path, specifier: &str, conditions: Conditions) -> Found {
        if specifier.starts_with("node:") || specifier.split('/').next() == Some("flatrun-guest") {
            return Found::Runtime(specifier.to_owned());
        }
        match self.path(importer, specifier, conditions) {
            Ok(path) => self.disk.real(&path, importer).map_or_else(|_| missing(specifier, ""), Found::File),
            Err(ResolveError::Ignored(_)) => Found::Empty,
            Err(_) if nodejs_built_in_modules::is_nodejs_builtin_module(specifier) => {
                Found::Runtime(format!("node:{specifier}"))
            }
            Err(ResolveError::PackagePathNotExported { .. }) => {
                missing(specifier, ": the `exports` of its package.json do not list it")
            }
            Err(ResolveError::Json(error)) => {
                missing(specifier, &format!(": {} is not valid JSON", self.disk.name(&error.path)))
            }
            Err(_) if is_path(specifier) => missing(specifier, ""),
            Err(_) => missing(specifier, ": is its package in node_modules?"),
        }
    }

    /// Whether the package.json that is nearest to `file` has `"type": "module"`.
    pub fn is_type_module(&mut self, file: &Path) -> bool {
        #[derive(Deserialize)]
        struct Package {
            r#type: String,
        }
        let mut manifests = file.ancestors().skip(1).map(|folder| folder.join("package.json"));
        let Some(nearest) = manifests.find(|it| self.disk.is_file(it)) else { return false };
        *self.is_type_module.entry(nearest).or_insert_with_key(|path| {
            let text = self.disk.read(path).unwrap_or_default();
            serde_json::from_slice::<Package>(&text).is_ok_and(|package| package.r#type == "module")
        })
    }

    pub fn has_experimental_decorators(&self, file: &Path) -> bool {
        self.tsconfig_of(file).is_some_and(|it| it.compiler_options.experimental_decorators == Some(true))
    }

    /// oxc_resolver's own search finds nothing, since no path counts as absolute on this target.
    fn tsconfig_of(&self, file: &Path) -> Option<Arc<TsConfig>> {
        let names = ["tsconfig.json", "jsconfig.json"];
        let mut paths = file.ancestors().skip(1).flat_map(|folder| names.map(|name| folder.join(name)));
        self.aliases.resolve_tsconfig(paths.find(|it| self.disk.is_file(it))?).ok()
    }

    fn path(
        &self,
        importer: &Path,
        specifier: &str,
        conditions: Conditions,
    ) -> Result<PathBuf, ResolveError> {
        let folder = folder_of(importer);
        if !is_in_package(importer) && !conditions.is_browser && is_path(specifier) {
            // oxc_resolver would look for a package.json in every folder above.
            let path = join(folder, specifier);
            let found = candidates(&path, specifier).find(|it| self.disk.is_file(it));
            if found.is_some() || !self.disk.is_file(&path.join("package.json")) {
                return found.ok_or_else(|| ResolveError::NotFound(specifier.to_owned()));
            }
        } else if !is_in_package(importer)
            && !is_path(specifier)
            && let Some(tsconfig) = self.tsconfig_of(importer)
            && let context = &mut ResolveContext::default()
            && let Ok(found) = self.aliases.resolve_with_context(folder, specifier, Some(&tsconfig), context)
        {
            return Ok(found.into_path_buf());
        }
        let resolver = &self.packages[usize::from(conditions.is_browser)][usize::from(conditions.is_require)];
        Ok(resolver.resolve(folder, specifier)?.into_path_buf())
    }
}

pub fn is_path(specifier: &str) -> bool {
    matches!(specifier.split('/').next(), Some("" | "." | ".."))
}

fn missing(specifier: &str, advice: &str) -> Found {
    Found::Missing(format!("cannot find \"{specifier}\"{advice}"))
}

/// The files that a path in an import can mean, in order.
fn candidates(path: &Path, specifier: &str) -> impl Iterator<Item = PathBuf> {
    let path = path.to_string_lossy();
    let mut files = Vec::new();
    if !matches!(specifier.rsplit('/').next(), Some("" | "." | "..")) {
        files.push(path.to_string());
        for (written, sources) in WRITTEN_AS {
            let Some(stem) = path.strip_suffix(written) else { continue };
            files.extend(sources[1..].iter().map(|extension| format!("{stem}{extension}")));
        }
        files.extend(EXTENSIONS.map(|extension| format!("{path}{extension}")));
    }
    files.extend(EXTENSIONS.map(|extension| format!("{path}/index{extension}")));
    files.into_iter().map(PathBuf::from)
}

fn options(Conditions { is_require, is_browser }: Conditions) -> ResolveOptions {
    let owned = |names: &[&str]| Vec::from_iter(names.iter().map(|&name| name.to_owned()));
    let for_browser = |names| if is_browser { owned(names) } else { Vec::new() };
    let (condition, fields) =
        if is_require { ("require", ["main", "module"]) } else { ("import", ["module", "main"]) };
    ResolveOptions {
        alias_fields: if is_browser { vec![owned(&["browser"])] } else { Vec::new() },
        condition_names: [owned(&[condition]), for_browser(&["worker", "browser"])].concat(),
        extension_alias: WRITTEN_AS.map(|(written, sources)| (written.to_owned(), owned(sources))).into(),
        // A package that ships its TypeScript too means the JavaScript.
        extensions: owned(&[".js", ".jsx", ".ts", ".tsx", ".json"]),
        main_fields: [for_browser(&["browser"]), owned(&fields)].concat(),
        node_path: false,
        symlinks: false,
        ..ResolveOptions::default()
    }
}
