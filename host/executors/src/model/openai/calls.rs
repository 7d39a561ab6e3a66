//! Puts streamed tool calls together.
//!
//! Servers leave out `index` and `id`, repeat them across calls, or change them within one. So they only pick
//! the call that a fragment most likely belongs to, and the fragment's name decides whether it starts a new
//! call.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::Value;

use crate::model::Fallible;
use crate::model::answer::{RawCall, check_room};
use crate::model::lenient::{arguments_of, text_of};

#[derive(Default)]
pub(super) struct Calls(Vec<Partial>);

#[derive(Default)]
struct Partial {
    index: Option<u64>,
    call: RawCall,
    extra_content: Value,
    /// Its first fragment only repeated the previous call's name, so it counts as a call only if arguments
    /// follow.
    doubtful: bool,
}

struct Fragment<'a> {
    index: Option<u64>,
    id: &'a str,
    name: &'a str,
    arguments: Cow<'a, str>,
}

enum Relation {
    Continues,
    StartsAnother,
    MayStartAnother,
}

impl Calls {
    pub fn read(&mut self, json: &Value) -> Fallible<()> {
        let fragment = Fragment::read(json);
        let position = match self.nearest(&fragment).map(|at| (at, self.0[at].relation(&fragment))) {
            Some((at, Relation::Continues)) => at,
            None if fragment.is_empty() => return Ok(()),
            other => {
                check_room(&self.0)?;
                let doubtful = matches!(other, Some((_, Relation::MayStartAnother)));
                self.0.push(Partial { index: fragment.index, doubtful, ..Partial::default() });
                self.0.len() - 1
            }
        };
        self.0[position].add(&fragment, &json["extra_content"]);
        Ok(())
    }

    /// Reads a call of a whole message. Each is a separate call, whatever its id.
    pub fn read_whole(&mut self, json: &Value) -> Fallible<()> {
        check_room(&self.0)?;
        let mut whole = Partial::default();
        whole.add(&Fragment::read(json), &json["extra_content"]);
        self.0.push(whole);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The calls, and the `extra_content` of each.
    pub fn finish(self) -> (Vec<RawCall>, Vec<Value>) {
        let real = self.0.into_iter().filter(|each| !each.doubtful || !each.call.arguments.is_empty());
        real.map(|each| (each.call, each.extra_content)).unzip()
    }

    fn nearest(&self, fragment: &Fragment<'_>) -> Option<usize> {
        let likeness = |each: &Partial| {
            let same_id = !fragment.id.is_empty() && each.call.id == fragment.id;
            (same_id, fragment.index.is_some() && each.index == fragment.index)
        };
        // On a tie, `max_by_key` picks the last.
        (0..self.0.len()).max_by_key(|at| likeness(&self.0[*at]))
    }
}

impl Partial {
    fn relation(&self, fragment: &Fragment<'_>) -> Relation {
        let new_index = fragment.index.is_some() && self.index.is_some() && fragment.index != self.index;
        let new_id = !fragment.id.is_empty() && !self.call.id.is_empty() && fragment.id != self.call.id;
        let named = !fragment.name.is_empty();
        if new_index && (named || (new_id && fragment.arguments.is_empty())) {
            return Relation::StartsAnother;
        }
        if !named || self.call.name.is_empty() {
            return Relation::Continues;
        }
        if fragment.name != self.call.name {
            let rest_of_name = fragment.index.is_some()
                && fragment.id.is_empty()
                && !self.call.id.is_empty()
                && self.call.arguments.is_empty();
            return if rest_of_name { Relation::Continues } else { Relation::StartsAnother };
        }
        let between_calls = self.call.arguments.is_empty() || self.has_whole_arguments();
        match (between_calls, new_id) {
            (true, true) => Relation::StartsAnother,
            (true, false) if !self.call.arguments.is_empty() => Relation::MayStartAnother,
            (false, true) if fragment.arguments.is_empty() || fragment.arguments.starts_with('{') => {
                Relation::StartsAnother
            }
            _ => Relation::Continues,
        }
    }

    fn has_whole_arguments(&self) -> bool {
        let arguments = self.call.arguments.trim_end();
        arguments.ends_with('}') && serde_json::from_str::<IgnoredAny>(arguments).is_ok()
    }

    fn add(&mut self, fragment: &Fragment<'_>, extra_content: &Value) {
        if self.call.id.is_empty() {
            self.call.id.push_str(fragment.id);
        }
        if self.call.name != fragment.name {
            self.call.name.push_str(fragment.name);
        }
        self.call.arguments.push_str(&fragment.arguments);
        if !extra_content.is_null() {
            self.extra_content = extra_content.clone();
        }
    }
}

impl<'a> Fragment<'a> {
    fn read(json: &'a Value) -> Self {
        let arguments = arguments_of(&json["function"]["arguments"]);
        let name = text_of(&json["function"]["name"]);
        Self { index: json["index"].as_u64(), id: text_of(&json["id"]), name, arguments }
    }

    fn is_empty(&self) -> bool {
        self.id.is_empty() && self.name.is_empty() && self.arguments.is_empty()
    }
}
