//! What runs next, as a value.

use std::fmt;

use serde::de::{self, DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, Json, Result};

/// What the host stores of a step, or of a value of some enum.
///
/// Its serde form is that of an enum value, so it can stand wherever one can.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Continuation {
    /// The step's label or the variant's name, which [`Context::cancel`](crate::Context::cancel) takes.
    pub label: String,
    /// The step's captured values or the variant's fields; `null` if there are none.
    pub captured: Json,
}

impl Continuation {
    /// Takes an enum value apart.
    ///
    /// # Panics
    /// If `next` is not a value of an enum in serde's default, externally tagged form.
    #[track_caller]
    pub fn new(next: impl Serialize) -> Self {
        match Json::new(next).parse() {
            Ok(continuation) => continuation,
            Err(_) => panic!("a continuation must be a value of an enum with serde's default tagging"),
        }
    }

    /// Puts the enum value back together.
    pub fn parse<K: DeserializeOwned>(&self) -> Result<K> {
        let label = &self.label;
        serde_json::from_str(&format!("{{{}:{}}}", Json::new(label), self.captured))
            .map_err(|why| Error::fault(format!("cannot read the continuation `{label}`: {why}")))
    }
}

impl Serialize for Continuation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([(&self.label, &self.captured)])
    }
}

impl<'de> Deserialize<'de> for Continuation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Variant)
    }
}

struct Variant;

impl<'de> Visitor<'de> for Variant {
    type Value = Continuation;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an enum value")
    }

    fn visit_str<E: de::Error>(self, label: &str) -> Result<Continuation, E> {
        Ok(Continuation { label: label.to_owned(), captured: Json::default() })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Continuation, A::Error> {
        let (label, captured) = map.next_entry()?.ok_or_else(|| de::Error::invalid_length(0, &self))?;
        Ok(Continuation { label, captured })
    }
}
