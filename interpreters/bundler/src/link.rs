//! Checks the names that a module imports, and writes its entry in the manifest.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use oxc::span::Span;
use serde::Serialize;

use crate::graph::{Module, Target};
use crate::scan::{Binding, How};
use crate::source::{Kind, Source};
use crate::to_json;

/// boot.js gives an ES module a `require` of its own under this specifier.
const IMPORT_REQUIRE: &str = "\nimport require from \"flatrun:require\";";

/// guest-sdk/js/runtime/boot.js describes the fields.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed<'a> {
    name: &'a str,
    kind: Kind,
    imports_as_node: bool,
    imports: BTreeMap<&'a str, Link<'a>>,
    requires: BTreeMap<&'a str, Link<'a>>,
    #[serde(skip_serializing_if = "String::is_empty")]
    lines: String,
}

#[derive(Default, Serialize)]
struct Link<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    module: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    runtime: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    missing: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
    /// Whether each name must exist.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    names: BTreeMap<&'a str, bool>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    all: bool,
}

/// The module's final text, and its entry.
pub fn link<'a>(module: &'a Module, modules: &[Module]) -> Result<(String, Listed<'a>), String> {
    let source = &*module.source;
    let (mut imports, mut requires) = (BTreeMap::new(), BTreeMap::new());
    for (request, target) in source.scan.requests.iter().zip(&module.targets) {
        let links = if request.how == How::Require { &mut requires } else { &mut imports };
        let link: &mut Link = links.entry(&*request.specifier).or_default();
        match target {
            Target::Module(index) => link.module = Some(*index),
            Target::Runtime(name) => link.runtime = Some(name),
            Target::Missing(why) => link.missing = Some(why),
            Target::Empty => {}
        }
        if request.how != How::Require && es_module(target, modules).is_none() {
            link.line.get_or_insert_with(|| source.place(request.offset).0 + 1);
            link.all |= request.how != How::Import;
        }
    }

    let mut edits = BTreeMap::new();
    for binding in &source.scan.bindings {
        let specifier = &*source.scan.requests[binding.request].specifier;
        // Without types, nothing shows whether a name that TypeScript passes on is a type's.
        let may_be_type = source.is_typescript && !binding.exports.is_empty();
        let target = &module.targets[binding.request];
        if es_module(target, modules).is_none() {
            *imports.entry(specifier).or_default().names.entry(&binding.name).or_default() |= !may_be_type;
            edits.extend(namespace_as_name(binding).map(|text| (binding.span, text)));
        } else if !has_export(target, &binding.name, modules, &mut BTreeSet::new()) {
            if !may_be_type {
                let message = format!("\"{specifier}\" has no export named `{}`", binding.name);
                return Err(source.error(binding.span.start, &message));
            }
            let spans = binding.exports.iter().map(|(_, span)| *span).chain([binding.span]);
            edits.extend(spans.map(|span| (with_comma(span, &source.text), String::new())));
        }
    }

    let mut text = source.text.clone();
    for (span, new) in edits.into_iter().rev() {
        let line_ends = "\n".repeat(span.source_text(&text).matches('\n').count());
        text.replace_range(span.start as usize..span.end as usize, &(new + &line_ends));
    }
    if source.kind == Kind::Module && !requires.is_empty() && !source.scan.declares_require {
        text += IMPORT_REQUIRE;
    }
    let (name, kind, imports_as_node) = (&*source.original.name, source.kind, module.imports_as_node);
    Ok((text, Listed { name, kind, imports_as_node, imports, requires, lines: lines(source) }))
}

fn es_module(target: &Target, modules: &[Module]) -> Option<usize> {
    let Target::Module(index) = *target else { return None };
    (modules[index].source.kind == Kind::Module).then_some(index)
}

/// True also where only running the target can tell.
fn has_export(target: &Target, name: &str, modules: &[Module], seen: &mut BTreeSet<(usize, String)>) -> bool {
    let Some(index) = es_module(target, modules).filter(|_| name != "*") else { return true };
    if !seen.insert((index, name.to_owned())) {
        return false;
    }
    let Module { source, targets, .. } = &modules[index];
    let scan = &source.scan;
    if let Some(passed) = scan.bindings.iter().find(|it| it.exports.iter().any(|(named, _)| named == name)) {
        // A JavaScript file that passes on a missing name gets the error itself.
        return !source.is_typescript || has_export(&targets[passed.request], &passed.name, modules, seen);
    }
    let mut all = scan.requests.iter().zip(targets).filter(|(request, _)| request.how == How::ExportAll);
    scan.exports.iter().any(|it| it == name)
        || (name != "default" && all.any(|(_, target)| has_export(target, name, modules, seen)))
}

/// A CommonJS file's names are not known until it has run, so its namespace is imported as one value.
fn namespace_as_name(binding: &Binding) -> Option<String> {
    match (&*binding.name, &binding.local, binding.exports.first()) {
        ("*", Some(local), _) => Some(format!("{{ \"(all)\" as {local} }}")),
        ("*", None, Some((exported, _))) => Some(format!("export {{ \"(all)\" as {} }}", to_json(exported))),
        _ => None,
    }
}

fn with_comma(span: Span, text: &str) -> Span {
    span.expand_right(text[span.end as usize..].starts_with(',').into())
}

/// `line:column:original` wherever the original line changes, with a space between them. All count from 1.
fn lines(source: &Source) -> String {
    let mut lines = String::new();
    for run in source.mappings.chunk_by(|a, b| a.original.0 == b.original.0) {
        let ((line, column), original) = (run[0].generated, run[0].original.0);
        let _ = write!(lines, "{}:{}:{} ", line + 1, column + 1, original + 1);
    }
    lines.pop();
    lines
}
