//! Makes each part of a schema valid JSON Schema 2020-12, in a form that servers take.

use std::collections::HashSet;
use std::mem;

use flatrun_kernel::json::Json;

use super::node::{Node, Object};
use super::pattern;

/// How many places a schema may refer to besides its definitions. Each is copied.
const MAX_COPIES: usize = 64;
const MAX_REFERENCE_CHAIN: usize = 16;

/// The keywords whose value is one schema, a list of schemas, and a map from names to schemas.
#[rustfmt::skip]
const HOLD_A_SCHEMA: &[&str] = &[
    "items", "contains", "not", "if", "then", "else", "propertyNames", "contentSchema", "additionalProperties",
    "unevaluatedProperties", "unevaluatedItems",
];
const HOLD_A_LIST: &[&str] = &["allOf", "anyOf", "oneOf", "prefixItems"];
const HOLD_A_MAP: &[&str] = &["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];

/// `for_grammar` says that the server may turn the schema into a grammar, which takes fewer forms.
pub(super) fn repair(document: &Node, for_grammar: bool) -> Object {
    let mut repairer = Repairer { document, for_grammar, copies: Vec::new() };
    let mut root = repairer.schema(document.clone());
    let (mut definitions, mut done) = (root.members("$defs").to_vec(), 0);
    // Repairing one copy may add more.
    while let Some((name, target)) = repairer.copies.get(done).cloned() {
        definitions.push((name, Node::Object(repairer.schema(target.clone()))));
        done += 1;
    }
    if done > 0 {
        root.set("$defs", Node::Object(Object(definitions)));
    }
    root
}

struct Repairer<'a> {
    document: &'a Node,
    for_grammar: bool,
    /// The targets of references outside the definitions, each with the name that its copy gets in `$defs`.
    copies: Vec<(String, &'a Node)>,
}

impl Repairer<'_> {
    fn schema(&mut self, node: Node) -> Object {
        let mut schema = match node {
            Node::Object(schema) => schema,
            Node::Text(_) => Object(vec![("type".to_owned(), node)]),
            Node::Bool(false) => Object(vec![("not".to_owned(), Node::empty())]),
            _ => Object::default(),
        };
        update_old_forms(&mut schema);
        let (mut kept, mut removed) = (Object::default(), Object::default());
        for (name, mut value) in schema.0 {
            if self.keyword(&name, &mut value) {
                kept.0.push((name, value));
            } else if !name.starts_with('$') && !is_blank(&value) || name == "$ref" {
                removed.0.push((name, value));
            }
        }
        if removed.get("patternProperties").is_some() {
            kept.remove("additionalProperties");
        }
        if kept.get("type") == Some(&"array".into()) || kept.list("type").contains(&"array".into()) {
            kept.set_if_missing("items", Node::empty());
        }
        kept.describe_removed(&removed);
        kept
    }

    fn repair_in_place(&mut self, node: &mut Node) {
        *node = Node::Object(self.schema(mem::replace(node, Node::Null)));
    }

    /// Repairs a keyword's value, and says whether the keyword can stay.
    fn keyword(&mut self, name: &str, value: &mut Node) -> bool {
        match (name, &mut *value) {
            ("type", _) => return repair_type(value),
            ("$ref", Node::Text(reference)) => return self.reference(reference),
            ("additionalProperties" | "unevaluatedProperties" | "unevaluatedItems", Node::Bool(_)) => {}
            (_, Node::Object(_) | Node::Bool(_) | Node::Text(_)) if HOLD_A_SCHEMA.contains(&name) => {
                self.repair_in_place(value)
            }
            (_, Node::List(schemas)) if HOLD_A_LIST.contains(&name) && !schemas.is_empty() => {
                schemas.iter_mut().for_each(|schema| self.repair_in_place(schema));
            }
            ("patternProperties", Node::Object(map))
                if !map.0.iter().all(|it| pattern::is_portable(&it.0)) =>
            {
                return false;
            }
            (_, Node::Object(map)) if HOLD_A_MAP.contains(&name) => {
                map.0.iter_mut().for_each(|(_, schema)| self.repair_in_place(schema));
            }
            ("required", Node::List(names)) => {
                let mut seen = HashSet::new();
                names.retain(|name| name.text().is_some_and(|name| seen.insert(name.to_owned())));
            }
            (_, value) => return self.is_valid(name, value),
        }
        true
    }

    /// Whether a keyword can stay that holds no schema, or that should hold one but does not.
    fn is_valid(&self, name: &str, value: &Node) -> bool {
        // llama.cpp refuses the extremes of 64 bits, and hangs on a lower bound of 16 digits.
        let is_lower_bound = |bound: f64| !self.for_grammar || (-9e18..=1e12).contains(&bound);
        match name {
            "title" | "description" | "format" | "contentEncoding" | "contentMediaType" | "$comment" => {
                value.text().is_some()
            }
            "minimum" | "exclusiveMinimum" => value.number().is_some_and(is_lower_bound),
            "maximum" | "exclusiveMaximum" => value.number().is_some_and(|bound| is_lower_bound(-bound)),
            "multipleOf" => value.number().is_some_and(|number| number > 0.0),
            "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties"
            | "minContains" | "maxContains" => value.number().is_some_and(|count| {
                count >= 0.0
                    && count.fract() == 0.0
                    && !(self.for_grammar && pattern::is_too_many_for_a_grammar(count))
            }),
            "uniqueItems" | "deprecated" | "readOnly" | "writeOnly" => matches!(value, Node::Bool(_)),
            "enum" => matches!(value, Node::List(values) if !values.is_empty()),
            "examples" => matches!(value, Node::List(_)),
            "pattern" => value.text().is_some_and(|text| {
                pattern::is_portable(text) && (!self.for_grammar || pattern::fits_a_grammar(text))
            }),
            "dependentRequired" => {
                value.object().is_some_and(|map| map.0.iter().all(|it| is_set_of_names(&it.1)))
            }
            // A repaired schema may no longer conform to an older draft, but these three values are widely
            // sent and ignored.
            "$schema" => value
                .text()
                .is_some_and(|url| ["draft-07", "2019-09", "2020-12"].iter().any(|it| url.contains(it))),
            // These would change what a `$ref` means.
            "$id" | "$anchor" | "$dynamicAnchor" | "$dynamicRef" | "$recursiveAnchor" | "$recursiveRef"
            | "$vocabulary" => false,
            "$ref" | "required" | "dependencies" => false,
            _ => ![HOLD_A_SCHEMA, HOLD_A_LIST, HOLD_A_MAP].iter().any(|keywords| keywords.contains(&name)),
        }
    }

    /// Redirects a reference if necessary, and says whether it can stay. Repairs move parts of a schema, so
    /// any target but the root or a definition is copied into `$defs`.
    fn reference(&mut self, reference: &mut String) -> bool {
        let follow = |node: &&Node| self.document.at(node.object()?.get("$ref")?.text()?);
        let mut chain = std::iter::successors(self.document.at(reference), follow);
        let Some(target) = chain.next().filter(|_| chain.nth(MAX_REFERENCE_CHAIN).is_none()) else {
            return false;
        };
        let is_definition = reference.rsplit_once('/').is_some_and(|(parent, _)| {
            matches!(parent, "#/$defs" | "#/definitions")
                && self.document.at(parent).and_then(Node::object).is_some()
        });
        // llama.cpp follows no reference to the root, and undoes no escapes.
        let is_plain = reference != "#" && !reference.contains(['%', '~']);
        if (is_definition || reference == "#") && (is_plain || !self.for_grammar) {
            return true;
        }
        let name = format!("ref_{:.8}", flatrun_kernel::digest(reference.as_bytes()));
        if self.copies.iter().all(|(known, _)| *known != name) {
            if self.copies.len() == MAX_COPIES {
                return false;
            }
            self.copies.push((name.clone(), target));
        }
        *reference = format!("#/$defs/{name}");
        true
    }
}

/// Rewrites what earlier drafts, and generators for other languages, spell another way.
fn update_old_forms(schema: &mut Object) {
    for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if let Some(&Node::Bool(is_exclusive)) = schema.get(flag) {
            let bound = if is_exclusive { schema.remove(bound) } else { None };
            schema.set(flag, bound.unwrap_or(Node::Null));
        }
    }
    if let Some(tuple @ Node::List(_)) = schema.get("items").cloned() {
        let rest = schema.remove("additionalItems").unwrap_or_else(Node::empty);
        schema.set("prefixItems", tuple);
        schema.set("items", rest);
    }
    if schema.get("items") == Some(&Node::Bool(false)) {
        schema.set_if_missing("maxItems", Node::Number(Json::of(&schema.list("prefixItems").len())));
        schema.set("items", Node::empty());
    }
    if let Some(Node::Bool(_)) = schema.get("required") {
        schema.remove("required");
    }
    let is_required =
        |schema: &Node| schema.object().and_then(|it| it.get("required")) == Some(&Node::Bool(true));
    let marked = schema.members("properties").iter().filter(|(_, property)| is_required(property));
    let mut required = Vec::from_iter(marked.map(|(name, _)| Node::Text(name.clone())));
    if let Some(name @ Node::Text(_)) = schema.get("required") {
        required.push(name.clone());
    }
    if !required.is_empty() {
        schema.set("required", Node::List([schema.list("required"), &required].concat()));
    }
}

fn repair_type(value: &mut Node) -> bool {
    let known = |name: &Node| {
        Some(Node::from(match name.text().map_or("null".into(), str::to_ascii_lowercase).as_str() {
            "string" | "str" | "text" => "string",
            "integer" | "int" | "long" => "integer",
            "number" | "float" | "double" => "number",
            "boolean" | "bool" => "boolean",
            "array" | "list" => "array",
            "object" | "dict" | "map" => "object",
            "null" | "none" => "null",
            _ => return None,
        }))
    };
    let repaired = match &*value {
        Node::Text(_) => known(value),
        Node::List(names) if !names.is_empty() => {
            names.iter().map(known).collect::<Option<Vec<_>>>().map(|mut names| {
                let mut seen = HashSet::new();
                names.retain(|name| seen.insert(name.text().map(str::to_owned)));
                Node::List(names)
            })
        }
        _ => None,
    };
    repaired.map(|repaired| *value = repaired).is_some()
}

fn is_set_of_names(value: &Node) -> bool {
    let mut seen = HashSet::new();
    matches!(value, Node::List(names) if names.iter().all(|name| name.text().is_some_and(|name| seen.insert(name))))
}

/// Go writes an empty list as `null`, and PHP an empty object as `[]`. Neither tells the model anything.
fn is_blank(value: &Node) -> bool {
    *value == Node::Null || *value == Node::List(Vec::new())
}
