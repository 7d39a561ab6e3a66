//! Puts streamed tool calls together.
//!
//! Servers leave out `index` and `id`, repeat them across calls, or change them within one. So they only pick
//! the call that a fragment most likely belongs to, and the fragment's name decides whether it starts a new
//! call.

use serde::de::IgnoredAny;
use serde_json::Value;

use crate::model::Fallible;
use crate::model::answer::{RawCall, check_room};
use crate::model::lenient::{arguments_of, text_of};

#[derive(Default)]
pub(super) struct Calls(Vec<Partial>);

/// One fragment of a call, or the fragments so far.
#[derive(Default)]
struct Partial {
    index: Option<u64>,
    call: RawCall,
    extra_content: Value,
    /// Its first fragment only repeated the previous call's name, so it counts as a call only if arguments
    /// follow.
    doubtful: bool,
}

enum Relation {
    Continues,
    StartsAnother,
    MayStartAnother,
}

impl Calls {
    pub fn read(&mut self, json: &Value) -> Fallible<()> {
        let fragment = Partial::read(json);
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
        self.0[position].add(fragment);
        Ok(())
    }

    /// Reads a call of a whole message. Each is a separate call, whatever its id.
    pub fn read_whole(&mut self, json: &Value) -> Fallible<()> {
        check_room(&self.0)?;
        self.0.push(Partial { index: None, ..Partial::read(json) });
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

    fn nearest(&self, fragment: &Partial) -> Option<usize> {
        let likeness = |each: &Partial| {
            let same_id = !fragment.call.id.is_empty() && each.call.id == fragment.call.id;
            (same_id, fragment.index.is_some() && each.index == fragment.index)
        };
        // On a tie, `max_by_key` picks the last.
        (0..self.0.len()).max_by_key(|at| likeness(&self.0[*at]))
    }
}

impl Partial {
    fn read(json: &Value) -> Self {
        let (id, name) = (text_of(&json["id"]).to_owned(), text_of(&json["function"]["name"]).to_owned());
        let call = RawCall { id, name, arguments: arguments_of(&json["function"]["arguments"]).into_owned() };
        Self {
            index: json["index"].as_u64(),
            call,
            extra_content: json["extra_content"].clone(),
            doubtful: false,
        }
    }

    fn is_empty(&self) -> bool {
        self.call.id.is_empty() && self.call.name.is_empty() && self.call.arguments.is_empty()
    }

    fn relation(&self, Self { index, call: fragment, .. }: &Self) -> Relation {
        let new_index = index.is_some() && self.index.is_some() && *index != self.index;
        let new_id = !fragment.id.is_empty() && !self.call.id.is_empty() && fragment.id != self.call.id;
        let named = !fragment.name.is_empty();
        if new_index && (named || (new_id && fragment.arguments.is_empty())) {
            return Relation::StartsAnother;
        }
        if !named || self.call.name.is_empty() {
            return Relation::Continues;
        }
        if fragment.name != self.call.name {
            let rest_of_name = index.is_some()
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

    fn add(&mut self, Self { call: fragment, extra_content, .. }: Self) {
        if self.call.id.is_empty() {
            self.call.id = fragment.id;
        }
        if self.call.name != fragment.name {
            self.call.name.push_str(&fragment.name);
        }
        self.call.arguments.push_str(&fragment.arguments);
        if !extra_content.is_null() {
            self.extra_content = extra_content;
        }
    }
}
