//! What a JavaScript file imports and exports.

use oxc::allocator::Allocator;
use oxc::ast::ast::*;
use oxc::ast_visit::{Visit, walk};
use oxc::parser::{ParseOptions, Parser};
use oxc::span::{GetSpan, SourceType, Span};
use oxc::syntax::module_record::ExportExportName;

use crate::source::first_error;

#[derive(Clone, Copy, PartialEq)]
pub enum How {
    Import,
    /// `export * from`.
    ExportAll,
    /// `import()`.
    Dynamic,
    Require,
}

pub struct Request {
    pub specifier: String,
    pub offset: u32,
    pub how: How,
    pub as_text: bool,
}

/// One name that a file takes from another.
pub struct Binding {
    /// An index in `requests`.
    pub request: usize,
    /// `*` is the namespace.
    pub name: String,
    pub span: Span,
    /// What the file calls it. None for `export { name } from`.
    pub local: Option<String>,
    /// The names that the file exports it by, each with the text that does so.
    pub exports: Vec<(String, Span)>,
}

#[derive(Default)]
pub struct Scan {
    pub has_module_syntax: bool,
    pub declares_require: bool,
    pub requests: Vec<Request>,
    pub bindings: Vec<Binding>,
    pub exports: Vec<String>,
    /// The local name, the exported one and the text, for each part of an `export { ... }`.
    listed: Vec<(String, String, Span)>,
}

/// An error is an offset and a message.
pub fn scan(text: &str, is_module: bool) -> Result<Scan, (u32, String)> {
    let allocator = Allocator::default();
    let language = if is_module { SourceType::mjs() } else { SourceType::unambiguous() };
    let options = ParseOptions {
        allow_return_outside_function: true,
        parse_regular_expression: true,
        ..ParseOptions::default()
    };
    let parsed = Parser::new(&allocator, text, language).with_options(options).parse();
    if let Some(error) = first_error(&parsed.diagnostics) {
        return Err(error);
    }
    let record = &parsed.module_record;
    let exported = record.local_export_entries.iter().chain(&record.indirect_export_entries);
    let exports = exported.map(|entry| match &entry.export_name {
        ExportExportName::Name(name) => name.name.to_string(),
        _ => "default".to_owned(),
    });
    let has_module_syntax = record.has_module_syntax || parsed.program.source_type.is_module();
    let mut scan = Scan { has_module_syntax, exports: exports.collect(), ..Scan::default() };
    scan.visit_program(&parsed.program);
    for (local, exported, span) in std::mem::take(&mut scan.listed) {
        if let Some(binding) = scan.bindings.iter_mut().find(|it| it.local.as_ref() == Some(&local)) {
            binding.exports.push((exported, span));
        }
    }
    Ok(scan)
}

impl Scan {
    fn request(&mut self, source: &StringLiteral, how: How, with: Option<&WithClause>) {
        let as_text = with.is_some_and(|with| with.with_entries.iter().any(|it| it.value.value == "text"));
        self.requests.push(Request {
            specifier: source.value.to_string(),
            offset: source.span.start,
            how,
            as_text,
        });
    }

    /// A specifier that is computed cannot be followed. It throws when it runs.
    fn request_in_call(&mut self, argument: Option<&Expression>, how: How) {
        let Some(argument) = argument else { return };
        let specifier = match argument {
            Expression::StringLiteral(text) => Some(text.value.to_string()),
            Expression::TemplateLiteral(text) => text.single_quasi().map(|it| it.to_string()),
            _ => None,
        };
        let offset = argument.span().start;
        self.requests.extend(specifier.map(|specifier| Request { specifier, offset, how, as_text: false }));
    }

    fn bind(&mut self, name: &str, span: Span, local: Option<&str>, exported: Option<&ModuleExportName>) {
        self.bindings.push(Binding {
            request: self.requests.len() - 1,
            name: name.to_owned(),
            span,
            local: local.map(str::to_owned),
            exports: Vec::from_iter(exported.map(|it| (it.name().to_string(), span))),
        });
    }
}

impl<'a> Visit<'a> for Scan {
    fn visit_import_declaration(&mut self, it: &ImportDeclaration<'a>) {
        self.request(&it.source, How::Import, it.with_clause.as_deref());
        for specifier in it.specifiers.iter().flatten() {
            let name = match specifier {
                ImportDeclarationSpecifier::ImportSpecifier(named) => named.imported.name().to_string(),
                ImportDeclarationSpecifier::ImportDefaultSpecifier(_) => "default".to_owned(),
                ImportDeclarationSpecifier::ImportNamespaceSpecifier(_) => "*".to_owned(),
            };
            self.bind(&name, specifier.span(), Some(&specifier.local().name), None);
            self.visit_binding_identifier(specifier.local());
        }
    }

    fn visit_export_from_declaration(&mut self, it: &ExportFromDeclaration<'a>) {
        self.request(&it.source, How::Import, it.with_clause.as_deref());
        for specifier in &it.specifiers {
            self.bind(&specifier.local.name(), specifier.span, None, Some(&specifier.exported));
        }
    }

    fn visit_export_all_declaration(&mut self, it: &ExportAllDeclaration<'a>) {
        let how = if it.exported.is_some() { How::Import } else { How::ExportAll };
        self.request(&it.source, how, it.with_clause.as_deref());
        if let Some(exported) = &it.exported {
            self.bind("*", Span::new(it.span.start, exported.span().end), None, Some(exported));
        }
    }

    fn visit_export_specifier(&mut self, it: &ExportSpecifier<'a>) {
        self.listed.push((it.local.name().to_string(), it.exported.name().to_string(), it.span));
    }

    fn visit_import_expression(&mut self, it: &ImportExpression<'a>) {
        self.request_in_call(Some(&it.source), How::Dynamic);
        walk::walk_import_expression(self, it);
    }

    fn visit_call_expression(&mut self, it: &CallExpression<'a>) {
        if it.callee.is_specific_id("require") && it.arguments.len() == 1 {
            self.request_in_call(it.arguments[0].as_expression(), How::Require);
        }
        walk::walk_call_expression(self, it);
    }

    fn visit_binding_identifier(&mut self, it: &BindingIdentifier<'a>) {
        self.declares_require |= it.name == "require";
    }
}
