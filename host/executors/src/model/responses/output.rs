//! Puts an answer's output items together.
//!
//! An item comes up to three times: in deltas, whole when it is done, and in the last event's list. Servers
//! leave out any of these, and leave out or change ids and indexes. So those only pick the item that an event
//! most likely belongs to.

use serde_json::Value;

use super::item::{Item, Kind};
use super::{BLANK_LINE, Slot, Text};
use crate::model::Fallible;
use crate::model::answer::{RawCall, check_room};
use crate::model::call::Call;
use crate::model::lenient::{items, text_of};

#[derive(Default)]
pub(super) struct Output {
    items: Vec<Item>,
}

#[derive(Default)]
pub(super) struct Answer {
    pub text: String,
    pub calls: Vec<RawCall>,
    pub slots: Vec<Slot>,
    pub refusal: Option<String>,
}

impl Output {
    /// `name` is the event's type, without `response.`.
    pub fn read(&mut self, name: &str, event: &Value, call: &Call<'_>) -> Fallible<()> {
        let (index, delta) = (event["output_index"].as_u64(), text_of(&event["delta"]));
        match name {
            "output_item.added" => {
                let Some(kind) = Kind::of(&event["item"]) else { return Ok(()) };
                let at = self.insert(self.items.len(), kind, index)?;
                self.items[at].update(&event["item"]);
            }
            "output_item.done" => self.read_done(&event["item"], index, call)?,
            "output_text.delta" => {
                let at = self.target(Kind::Message, event)?;
                self.append(at, delta, call);
            }
            "refusal.delta" => {
                let at = self.target(Kind::Message, event)?;
                self.items[at].refusal.get_or_insert_default().push_str(delta);
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" | "reasoning.delta" => {
                let at = self.target(Kind::Reasoning, event)?;
                let (item, part) = (&mut self.items[at], event["summary_index"].as_u64());
                if std::mem::replace(&mut item.part, part) != part && !item.text.is_empty() {
                    self.append(at, BLANK_LINE, call);
                }
                self.append(at, delta, call);
            }
            "function_call_arguments.delta" => {
                if let Some(at) = self.nearest(Kind::Call, event) {
                    self.append(at, delta, call);
                }
            }
            "function_call_arguments.done" => {
                // Without an id or index this could belong to any open call, so it never replaces the deltas.
                if let Some(at) = self.nearest(Kind::Call, event).filter(|at| self.items[*at].text.is_empty())
                {
                    self.append(at, text_of(&event["arguments"]), call);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Reads the final list of all items. It may be empty even though items were streamed.
    pub fn read_list(&mut self, list: &Value, call: &Call<'_>) -> Fallible<()> {
        let mut next = 0;
        for (json, kind) in items(list).filter_map(|json| Some((json, Kind::of(json)?))) {
            let unlisted = self.positions(|item| item.kind == kind && !item.listed);
            // On a tie, `min_by_key` picks the first.
            let at = match unlisted.min_by_key(|at| !self.items[*at].has_id_of(json)) {
                Some(at) => at,
                None => self.insert(next, kind, None)?,
            };
            // Keep encrypted reasoning as its `done` event gave it, since that is the version to send back.
            if kind != Kind::Reasoning || !self.items[at].done || !self.items[at].is_encrypted() {
                self.complete(at, json, call);
            }
            self.items[at].listed = true;
            next = at + 1;
        }
        Ok(())
    }

    pub fn finish(self, final_answer_only: bool) -> Answer {
        let is_remark = |item: &Item| item.phase().is_some_and(|phase| phase != "final_answer");
        let is_final = |item: &Item| item.kind == Kind::Message && !is_remark(item) && !item.text.is_empty();
        let omit_remarks = final_answer_only && self.items.iter().any(is_final);
        let (mut answer, mut last_phase) = (Answer::default(), None);
        for item in &self.items {
            let id = item.id().to_owned();
            if let Some(words) = &item.refusal {
                answer.refusal.get_or_insert_default().push_str(words);
            }
            match item.kind {
                Kind::Reasoning => answer.slots.extend(item.reasoning().map(Slot::Reasoning)),
                Kind::Call => {
                    answer.calls.push(item.call());
                    answer.slots.push(Slot::Call { id });
                }
                Kind::Message if item.text.is_empty() => {}
                Kind::Message => {
                    let text = if omit_remarks && is_remark(item) {
                        Text::Omitted(item.text.clone())
                    } else if changes(std::mem::replace(&mut last_phase, item.phase()), item.phase()) {
                        answer.text.extend([BLANK_LINE, &item.text]);
                        Text::BytesAfterBlankLine(item.text.len())
                    } else {
                        answer.text.push_str(&item.text);
                        Text::Bytes(item.text.len())
                    };
                    answer.slots.push(Slot::Message { id, phase: item.phase().map(str::to_owned), text });
                }
            }
        }
        answer
    }

    fn read_done(&mut self, json: &Value, index: Option<u64>, call: &Call<'_>) -> Fallible<()> {
        let Some(kind) = Kind::of(json) else { return Ok(()) };
        let open = self.positions(|item| item.kind == kind && !item.done);
        let open = open.min_by_key(|at| (!self.items[*at].has_id_of(json), !self.items[*at].is_at(index)));
        let at = match open {
            Some(at) => at,
            None if self.items.iter().any(|item| item.is_repeated_by(json, index)) => return Ok(()),
            None => self.insert(self.items.len(), kind, index)?,
        };
        self.complete(at, json, call);
        Ok(())
    }

    /// The whole item overrides its deltas. Any text that they lacked is shown now.
    fn complete(&mut self, at: usize, json: &Value, call: &Call<'_>) {
        let item = &mut self.items[at];
        item.update(json);
        item.done = true;
        let refusals: Vec<_> = items(&json["content"]).filter(|part| part["type"] == "refusal").collect();
        if !refusals.is_empty() {
            item.refusal = Some(refusals.iter().map(|part| text_of(&part["refusal"])).collect());
        }
        let whole = item.kind.text_in(json);
        match whole.strip_prefix(&item.text) {
            Some(rest) => self.append(at, rest, call),
            None if whole.is_empty() => {}
            None => item.text = whole,
        }
    }

    fn append(&mut self, at: usize, text: &str, call: &Call<'_>) {
        let item = &self.items[at];
        let mut earlier = self.items[..at].iter().rev().filter(|each| each.kind == item.kind);
        // If this is the item's first text: the previous item of its kind that has text.
        let before = earlier.find(|each| !each.text.is_empty()).filter(|_| item.text.is_empty());
        match item.kind {
            _ if text.is_empty() => {}
            Kind::Message => {
                if changes(before.and_then(Item::phase), item.phase()) {
                    call.show(BLANK_LINE);
                }
                call.show(text);
            }
            Kind::Reasoning => {
                if before.is_some() {
                    call.show_reasoning(BLANK_LINE);
                }
                call.show_reasoning(text);
            }
            Kind::Call => {}
        }
        self.items[at].text.push_str(text);
    }

    /// The item that a delta adds to. It is created if the server did not announce it.
    fn target(&mut self, kind: Kind, event: &Value) -> Fallible<usize> {
        match self.nearest(kind, event) {
            Some(at) => Ok(at),
            None => self.insert(self.items.len(), kind, event["output_index"].as_u64()),
        }
    }

    fn nearest(&self, kind: Kind, event: &Value) -> Option<usize> {
        let (id, index) = (text_of(&event["item_id"]), event["output_index"].as_u64());
        let open = self.positions(|item| item.kind == kind && !item.done);
        // On a tie, `max_by_key` picks the last.
        open.max_by_key(|at| (self.items[*at].has_id(id), self.items[*at].is_at(index)))
    }

    fn positions(&self, wanted: impl Fn(&Item) -> bool) -> impl Iterator<Item = usize> {
        (0..self.items.len()).filter(move |at| wanted(&self.items[*at]))
    }

    fn insert(&mut self, at: usize, kind: Kind, index: Option<u64>) -> Fallible<usize> {
        check_room(&self.items)?;
        self.items.insert(at, Item::new(kind, index));
        Ok(at)
    }
}

fn changes(earlier_phase: Option<&str>, phase: Option<&str>) -> bool {
    earlier_phase.zip(phase).is_some_and(|(earlier, phase)| earlier != phase)
}
