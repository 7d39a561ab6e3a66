//! JSON as a tree that keeps the order of keys and the digits of numbers.

use flatrun_kernel::json::Json;
use hashlink::LinkedHashMap;
use serde::{Serialize, Serializer};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub(super) enum Node {
    Object(Object),
    List(Vec<Node>),
    Text(String),
    Bool(bool),
    Number(Json),
    Null,
}

/// No two members have the same name.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Object(pub Vec<(String, Node)>);

impl Node {
    /// None if it nests more than `depth` deep.
    pub fn read(json: &Json, depth: usize) -> Option<Self> {
        let inner = |json: &Json| Self::read(json, depth.checked_sub(1)?);
        Some(match json.as_str().as_bytes().first()? {
            b'{' => {
                // As with any parser, the last member with a given name counts.
                let members: LinkedHashMap<String, Json> = json.read().ok()?;
                let members = members.into_iter().map(|(name, value)| Some((name, inner(&value)?)));
                Self::Object(Object(members.collect::<Option<_>>()?))
            }
            b'[' => Self::List(json.read::<Vec<Json>>().ok()?.iter().map(inner).collect::<Option<_>>()?),
            b'"' => Self::Text(json.read().ok()?),
            b't' => Self::Bool(true),
            b'f' => Self::Bool(false),
            b'n' => Self::Null,
            _ => Self::Number(json.clone()),
        })
    }

    /// The schema that anything matches.
    pub fn empty() -> Self {
        Self::Object(Object::default())
    }

    pub fn of(name: &str, value: Self) -> Self {
        Self::Object(Object(vec![(name.to_owned(), value)]))
    }

    pub fn object(&self) -> Option<&Object> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn number(&self) -> Option<f64> {
        if let Self::Number(number) = self { number.read().ok() } else { None }
    }

    /// What a `$ref` such as `#/$defs/a` names in this document.
    pub fn at(&self, reference: &str) -> Option<&Self> {
        let pointer =
            percent_encoding::percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?;
        let mut steps = pointer.split('/');
        steps.next().filter(|first| first.is_empty())?;
        steps.try_fold(self, |node, step| match node {
            Self::Object(object) => object.get(&step.replace("~1", "/").replace("~0", "~")),
            Self::List(list) => list.get(step.parse::<usize>().ok()?),
            _ => None,
        })
    }
}

impl From<&str> for Node {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl Object {
    pub fn get(&self, name: &str) -> Option<&Node> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut Node> {
        self.0.iter_mut().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    /// The items of the member `name`, if it is a list.
    pub fn list(&self, name: &str) -> &[Node] {
        if let Some(Node::List(list)) = self.get(name) { list } else { &[] }
    }

    /// The members of the member `name`, if it is an object.
    pub fn members(&self, name: &str) -> &[(String, Node)] {
        self.get(name).and_then(Node::object).map_or(&[], |object| &object.0)
    }

    /// An existing member keeps its position.
    pub fn set(&mut self, name: &str, value: Node) {
        match self.get_mut(name) {
            Some(old) => *old = value,
            None => self.0.push((name.to_owned(), value)),
        }
    }

    pub fn set_if_missing(&mut self, name: &str, value: Node) {
        if self.get(name).is_none() {
            self.0.push((name.to_owned(), value));
        }
    }

    pub fn remove(&mut self, name: &str) -> Option<Node> {
        let at = self.0.iter().position(|(key, _)| key == name)?;
        Some(self.0.remove(at).1)
    }

    /// Adds a line to this schema's description.
    pub fn describe(&mut self, line: &str) {
        let old = self.get("description").and_then(Node::text).filter(|old| !old.is_empty());
        let text = old.map_or_else(|| line.to_owned(), |old| format!("{old}\n{line}"));
        self.set("description", Node::Text(text));
    }

    /// Tells the model of keywords that were taken out of this schema, since the tool may still check them.
    pub fn describe_removed(&mut self, keywords: &Self) {
        if !keywords.0.is_empty() {
            self.describe(&format!("It must also match this schema: {}", Json::of(keywords)));
        }
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}
