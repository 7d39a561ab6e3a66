//! Follows the imports from the entry to every file of the program.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::disk::{Disk, is_in_package};
use crate::resolve::{Conditions, Found, Resolver, is_path};
use crate::scan::{How, Request};
use crate::source::{Source, extension, is_importable};

pub enum Target {
    /// An index among the modules.
    Module(usize),
    Runtime(String),
    Empty,
    /// Why a `require` or an `import()` will throw, if it runs.
    Missing(String),
}

pub struct Module {
    pub source: Rc<Source>,
    /// One for each of the source's requests.
    pub targets: Vec<Target>,
    /// As in Node.js, its default import of a CommonJS file is always all of `module.exports`.
    pub imports_as_node: bool,
}

/// A path, and whether it is imported as text.
type Key = (PathBuf, bool);

struct Files {
    resolver: Resolver,
    sources: HashMap<Key, Rc<Source>>,
    needs_node: HashMap<PathBuf, bool>,
}

/// The entry comes first.
pub fn modules(entry: &Path, root: &Path) -> Result<Vec<Module>, String> {
    let disk = Disk::under(root);
    let entry = disk.real(entry, root).map_err(|_| format!("cannot find {}", disk.name(entry)))?;
    let mut files =
        Files { resolver: Resolver::new(disk), sources: HashMap::new(), needs_node: HashMap::new() };
    let mut indexes = HashMap::from([((entry.clone(), false), 0)]);
    let mut queue = vec![((entry, false), false)];
    let mut modules = Vec::new();
    while let Some((key, is_browser)) = queue.get(modules.len()).cloned() {
        let (source, path) = (files.source(&key)?, &key.0);
        let mut targets = Vec::new();
        for request in &source.scan.requests {
            targets.push(match files.follow(path, request, is_browser) {
                (Found::File(file), is_browser) => {
                    Target::Module(*indexes.entry((file, request.as_text)).or_insert_with_key(|key| {
                        queue.push((key.clone(), is_browser));
                        queue.len() - 1
                    }))
                }
                (Found::Runtime(name), _) => Target::Runtime(name),
                (Found::Empty, _) => Target::Empty,
                (Found::Missing(why), _) if matches!(request.how, How::Require | How::Dynamic) => {
                    Target::Missing(why)
                }
                (Found::Missing(why), _) => return Err(source.error(request.offset, &why)),
            });
        }
        let imports_package = source.scan.requests.iter().zip(&targets).any(|(request, target)| {
            matches!(target, Target::Module(_)) && (is_in_package(path) || !is_path(&request.specifier))
        });
        let imports_as_node = extension(path).starts_with('m')
            || (source.scan.has_module_syntax && imports_package && files.resolver.is_type_module(path));
        modules.push(Module { source, targets, imports_as_node });
    }
    Ok(modules)
}

impl Files {
    fn source(&mut self, key: &Key) -> Result<Rc<Source>, String> {
        if !self.sources.contains_key(key) {
            self.sources.insert(key.clone(), Rc::new(Source::read(&key.0, key.1, &self.resolver)?));
        }
        Ok(self.sources[key].clone())
    }

    /// Where a request leads, and whether that is a package's browser build.
    ///
    /// A browser build may need a DOM, so it is taken only where the default build needs Node.js.
    fn follow(&mut self, importer: &Path, request: &Request, is_browser: bool) -> (Found, bool) {
        let found = self.resolve(importer, request, is_browser);
        if is_inside(request) || request.as_text {
            return (found, is_browser);
        }
        // The importer's own `browser` field can replace a package.
        if is_browser && !matches!(found, Found::File(_)) {
            return (found, true);
        }
        let default = self.resolve(importer, request, false);
        let fits = match &default {
            Found::File(file) => !is_in_package(file) || !self.needs_node(file),
            Found::Missing(_) => false,
            Found::Runtime(_) => !is_browser,
            Found::Empty => true,
        };
        if fits { (default, false) } else { (self.resolve(importer, request, true), true) }
    }

    fn resolve(&self, importer: &Path, request: &Request, is_browser: bool) -> Found {
        let conditions = Conditions { is_require: request.how == How::Require, is_browser };
        match self.resolver.resolve(importer, &request.specifier, conditions) {
            Found::File(file) if !request.as_text && !is_importable(&file) => Found::Missing(format!(
                "\"{}\" is not code or JSON: for its text, import it `with {{ type: \"text\" }}`",
                request.specifier
            )),
            found => found,
        }
    }

    /// Whether `entry`, or a file of the same package that it leads to, asks for a module of Node.js.
    fn needs_node(&mut self, entry: &Path) -> bool {
        if let Some(&known) = self.needs_node.get(entry) {
            return known;
        }
        let (mut waiting, mut reached, mut needs) = (vec![entry.to_owned()], HashSet::new(), false);
        while !needs && let Some(path) = waiting.pop() {
            let Ok(source) = self.source(&(path.clone(), false)) else { continue };
            for request in source.scan.requests.iter().filter(|request| !request.as_text) {
                match self.resolve(&path, request, false) {
                    Found::Runtime(name) => needs |= name.starts_with("node:"),
                    Found::File(file) if is_inside(request) && reached.insert(file.clone()) => {
                        waiting.push(file)
                    }
                    _ => {}
                }
            }
        }
        self.needs_node.insert(entry.to_owned(), needs);
        needs
    }
}

/// Whether it names a file of the importer's own package.
fn is_inside(request: &Request) -> bool {
    is_path(&request.specifier) || request.specifier.starts_with('#')
}
