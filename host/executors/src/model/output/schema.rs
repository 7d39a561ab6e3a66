//! Validates against a program's schema, with bounds so that no schema can exhaust the host's stack or
//! memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use flatrun_kernel::json::Json;
use jsonschema::{Keyword, ValidationError, ValidationOptions};
use serde_json::{Value, json};

const SCHEMA_BYTES: usize = 256 << 10;
/// Errors that are listed for one reply, and the bytes kept of each one's place and message.
const MAX_ERRORS: usize = 10;
const ERROR_BYTES: usize = 300;
/// The stack for one schema object at one level of the value. Through references, the validator may visit
/// every object at each level.
const STACK_PER_OBJECT: usize = 8 << 10;
const MIN_STACK: usize = 2 << 20;
/// A stack costs only address space until it is used.
const MAX_STACK: usize = 1 << 30;
/// The most references to follow while listing errors. Under a recursive `anyOf` they double with each level.
const MAX_REFERENCES: usize = 20_000;
const MAY_FOLLOW: &str = "x-flatrun-may-follow";

/// A schema that compiles.
pub(super) struct Schema(Value);

impl Schema {
    pub fn new(json: &Json) -> Result<Self, String> {
        let bad = |why: String| format!("`output_schema` is not a usable JSON Schema: {why}");
        if json.as_str().len() > SCHEMA_BYTES {
            return Err(bad(format!("it is over the limit of {} KiB", SCHEMA_BYTES >> 10)));
        }
        let schema = Self(json.read().map_err(|error| bad(error.to_string()))?);
        let compile = || options().build(&schema.0).map(drop).map_err(|error| describe(&error));
        schema.with_stack(1, compile).map_err(bad)?;
        Ok(schema)
    }

    /// The error says why `value` does not fit.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        self.with_stack(levels_in(value), || match options().build(&self.0) {
            Ok(validator) if validator.is_valid(value) => Ok(()),
            _ => Err(self.errors(value).unwrap_or_else(|| "some part of it breaks a rule".to_owned())),
        })
    }

    /// Lists the errors, or returns `None` if that would take too long.
    fn errors(&self, value: &Value) -> Option<String> {
        let (mut schema, followed) = (self.0.clone(), Arc::new(AtomicUsize::new(0)));
        count_references(&mut schema);
        let counter = Arc::clone(&followed);
        let options =
            options().with_keyword(MAY_FOLLOW, move |_, _, _| Ok(Box::new(MayFollow(counter.clone()))));
        let validator = options.build(&schema).ok()?;
        let errors: Vec<_> = validator.iter_errors(value).take(MAX_ERRORS).map(|it| describe(&it)).collect();
        (!errors.is_empty() && followed.load(Ordering::Relaxed) <= MAX_REFERENCES).then(|| errors.join("; "))
    }

    /// Runs `task` on a stack that is deep enough for a value of so many levels.
    fn with_stack(
        &self,
        levels: usize,
        task: impl FnOnce() -> Result<(), String> + Send,
    ) -> Result<(), String> {
        let bytes = (objects_in(&self.0) * levels).saturating_mul(STACK_PER_OBJECT);
        if bytes > MAX_STACK {
            return Err("it is nested too deep to be checked against so large a schema".to_owned());
        }
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(MIN_STACK + bytes).spawn_scoped(scope, task);
            let thread = thread.map_err(|error| format!("the check could not start: {error}"))?;
            thread.join().map_err(|_| "the check failed".to_owned())?
        })
    }
}

fn options() -> ValidationOptions<'static> {
    jsonschema::options().offline().should_validate_formats(true)
}

/// Makes each reference depend on [`MayFollow`].
fn count_references(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(count_references),
        Value::Object(members) => {
            members.values_mut().for_each(count_references);
            for keyword in ["$ref", "$dynamicRef", "$recursiveRef"] {
                if members.get(keyword).is_some_and(Value::is_string)
                    && let Some(target) = members.remove(keyword)
                    && let Value::Array(all) = members.entry("allOf").or_insert_with(|| json!([]))
                {
                    all.push(json!({ "if": { MAY_FOLLOW: true }, "then": { keyword: target } }));
                }
            }
        }
        _ => {}
    }
}

/// A keyword that passes until it has been evaluated `MAX_REFERENCES` times.
struct MayFollow(Arc<AtomicUsize>);

impl<'i> Keyword<'i> for MayFollow {
    fn validate(&self, instance: &'i Value) -> Result<(), ValidationError<'i>> {
        if self.is_valid(instance) { Ok(()) } else { Err(ValidationError::custom("too many references")) }
    }

    fn is_valid(&self, _: &'i Value) -> bool {
        self.0.fetch_add(1, Ordering::Relaxed) < MAX_REFERENCES
    }
}

fn objects_in(value: &Value) -> usize {
    match value {
        Value::Object(members) => 1 + members.values().map(objects_in).sum::<usize>(),
        Value::Array(items) => items.iter().map(objects_in).sum(),
        _ => 0,
    }
}

fn levels_in(value: &Value) -> usize {
    let inner = match value {
        Value::Object(members) => members.values().map(levels_in).max(),
        Value::Array(items) => items.iter().map(levels_in).max(),
        _ => None,
    };
    1 + inner.unwrap_or(0)
}

fn describe(error: &ValidationError<'_>) -> String {
    let whole = error.to_string();
    // The message starts with the value at fault, which may be so long that a cut would lose the rule.
    let message = if whole.len() > ERROR_BYTES { error.masked_with("the value").to_string() } else { whole };
    let start_of = |text: &str| text[..text.floor_char_boundary(ERROR_BYTES)].to_owned();
    match error.instance_path().as_str() {
        "" => start_of(&message),
        path => format!("at {}: {}", start_of(path), start_of(&message)),
    }
}
