//! From TypeScript or JSX to JavaScript.

use std::path::Path;

use oxc::allocator::Allocator;
use oxc::ast::ast::Decorator;
use oxc::ast_visit::Visit;
use oxc::codegen::{Codegen, CodegenOptions, CommentOptions};
use oxc::parser::Parser;
use oxc::semantic::SemanticBuilder;
use oxc::span::SourceType;
use oxc::transformer::{JsxRuntime, TransformOptions, Transformer};

use crate::resolve::Resolver;
use crate::source::Original;

/// Two places, each a line and a column that count from 0.
pub struct Mapping {
    pub generated: (usize, usize),
    pub original: (usize, usize),
}

struct FirstDecorator(Option<u32>);

impl Visit<'_> for FirstDecorator {
    fn visit_decorator(&mut self, decorator: &Decorator) {
        self.0.get_or_insert(decorator.span.start);
    }
}

pub fn strip(
    original: &Original,
    path: &Path,
    resolver: &Resolver,
) -> Result<(String, Vec<Mapping>), String> {
    let allocator = Allocator::default();
    let language = SourceType::from_path(path).map_err(|error| error.to_string())?.with_unambiguous(true);
    let parsed = Parser::new(&allocator, &original.text, language).parse();
    original.check(&parsed.diagnostics)?;
    let mut program = parsed.program;
    let analysed = SemanticBuilder::new().with_check_syntax_error(true).with_enum_eval(true).build(&program);
    original.check(&analysed.diagnostics)?;
    let scoping = analysed.semantic.into_scoping();

    let mut options = TransformOptions::default();
    options.jsx.runtime = JsxRuntime::Classic;
    options.helper_loader.module_name = "flatrun-guest".into();
    let mut decorator = FirstDecorator(None);
    decorator.visit_program(&program);
    if let Some(offset) = decorator.0 {
        if !resolver.has_experimental_decorators(path) {
            let message = "decorators are supported only with `experimentalDecorators` in tsconfig.json";
            return Err(original.error_at(offset, message));
        }
        options.decorator.legacy = true;
    }
    let name = Path::new(&original.name);
    let transformed = Transformer::new(&allocator, name, &options).build_with_scoping(scoping, &mut program);
    original.check(&transformed.diagnostics)?;

    let options = CodegenOptions {
        comments: CommentOptions::disabled(),
        source_map_path: Some(name.to_owned()),
        ..CodegenOptions::default()
    };
    let printed = Codegen::new().with_options(options).build(&program);
    let mappings = printed.map.iter().flat_map(|map| map.get_tokens()).map(|token| Mapping {
        generated: (token.get_dst_line() as usize, token.get_dst_col() as usize),
        original: (token.get_src_line() as usize, token.get_src_col() as usize),
    });
    let mappings = mappings.collect();
    Ok((printed.code, mappings))
}
