//! Rewrites the root of a schema into what servers insist on: one object with its properties listed.

use super::node::{Node, Object};

const NOT_AT_THE_TOP: [&str; 7] = ["$ref", "allOf", "anyOf", "oneOf", "enum", "const", "not"];
/// These two bound the work on references that branch or form a cycle.
const MAX_PARTS: usize = 256;
const MAX_NAMES: usize = 4096;

/// Call this after the keywords have been repaired. Returns `None` if the schema is not that of an object.
pub(super) fn flatten(mut root: Object) -> Option<Object> {
    let document = Node::Object(root.clone());
    // Replace a `$ref` at the root with its target.
    for _ in 0..MAX_PARTS {
        let Some(reference) = root.remove("$ref") else { break };
        let target = document.at(reference.text()?)?.object()?;
        if target.0.iter().any(|(name, _)| is_constraint(name) && root.get(name).is_some()) {
            root.set("$ref", reference);
            break;
        }
        target.0.iter().for_each(|(name, value)| root.set_if_missing(name, value.clone()));
    }
    let Shape { properties, required } = ShapeReader { document: &document, parts: 0, names: 0 }.shape(&root);
    if properties.0.is_empty() && !may_be_an_object(&root) {
        return None;
    }
    let removed =
        Object(root.0.extract_if(.., |(name, _)| NOT_AT_THE_TOP.contains(&name.as_str())).collect());
    root.set("type", "object".into());
    root.set("properties", Node::Object(properties));
    if !required.is_empty() {
        root.set("required", Node::List(required));
    }
    root.describe_removed(&removed);
    Some(root)
}

fn is_constraint(keyword: &str) -> bool {
    keyword == "properties" || keyword == "required" || NOT_AT_THE_TOP.contains(&keyword)
}

fn may_be_an_object(schema: &Object) -> bool {
    let object = Node::from("object");
    schema.get("type").is_none_or(|name| *name == object || schema.list("type").contains(&object))
}

/// Moves root properties with names that Anthropic refuses into the description, so that the model can still
/// give them.
pub(super) fn describe_odd_names(root: &mut Object) {
    let is_plain = |name: &str| {
        (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
    };
    let Some(Node::Object(properties)) = root.get_mut("properties") else { return };
    let odd = Object(properties.0.extract_if(.., |(name, _)| !is_plain(name)).collect());
    if odd.0.is_empty() {
        return;
    }
    let mut removed = Object(vec![("properties".to_owned(), Node::Object(odd))]);
    if let Some(Node::List(required)) = root.get_mut("required") {
        let odd: Vec<_> = required.extract_if(.., |name| !name.text().is_some_and(is_plain)).collect();
        removed.0.extend((!odd.is_empty()).then(|| ("required".to_owned(), Node::List(odd))));
    }
    root.remove("unevaluatedProperties");
    root.set("additionalProperties", Node::Bool(true));
    root.describe_removed(&removed);
}

/// Every property that a value may have, and those that it must have whichever branch it matches.
#[derive(Default)]
struct Shape {
    properties: Object,
    required: Vec<Node>,
}

struct ShapeReader<'a> {
    document: &'a Node,
    parts: usize,
    names: usize,
}

impl ShapeReader<'_> {
    fn shape(&mut self, schema: &Object) -> Shape {
        self.parts += 1;
        if self.parts > MAX_PARTS || self.names > MAX_NAMES {
            return Shape::default();
        }
        self.names += schema.members("properties").len() + schema.list("required").len();
        let mut shape = Shape {
            properties: Object(schema.members("properties").to_vec()),
            required: schema.list("required").to_vec(),
        };
        let referred = schema.get("$ref").and_then(|reference| self.document.at(reference.text()?));
        for part in referred.into_iter().chain(schema.list("allOf")).filter_map(Node::object) {
            shape.add(self.shape(part));
        }
        for keyword in ["anyOf", "oneOf"] {
            let branches =
                schema.list(keyword).iter().filter_map(Node::object).filter(|it| may_be_an_object(it));
            shape.add(branches.map(|branch| self.shape(branch)).reduce(Shape::or).unwrap_or_default());
        }
        shape
    }
}

impl Shape {
    /// If both have a schema for a property, the first is kept, since the value must match both anyway.
    fn add(&mut self, other: Self) {
        for (name, schema) in other.properties.0 {
            self.properties.set_if_missing(&name, schema);
        }
        for name in other.required {
            if !self.required.contains(&name) {
                self.required.push(name);
            }
        }
    }

    fn or(mut self, other: Self) -> Self {
        self.required.retain(|name| other.required.contains(name));
        for (name, schema) in other.properties.0 {
            let Some(known) = self.properties.get_mut(&name) else {
                self.properties.0.push((name, schema));
                continue;
            };
            let mut choices = match known.object() {
                Some(only) if only.0.len() == 1 && only.get("anyOf").is_some() => only.list("anyOf").to_vec(),
                _ => vec![known.clone()],
            };
            if *known != schema && !choices.contains(&schema) {
                choices.push(schema);
                *known = Node::of("anyOf", Node::List(choices));
            }
        }
        self
    }
}
