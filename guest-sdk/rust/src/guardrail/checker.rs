//! Calls a guardrail's functions.

use std::collections::BTreeMap;

use super::{Guardrail, NamedResult, json_text, view};
use crate::{Content, Context, Error, Json, Result, ToolCall, Work, fault};

type Members = BTreeMap<String, Json>;

/// The functions in one run. Each method gives what is let through, or changes work to that.
pub(super) struct Checker<'a> {
    pub cx: &'a mut Context,
    guardrail: &'a Guardrail<'a>,
    /// A reply usually repeats its assistant cell, and a function that counts must count it once.
    texts: BTreeMap<String, String>,
}

impl<'a> Checker<'a> {
    pub fn new(guardrail: &'a Guardrail<'a>, cx: &'a mut Context) -> Self {
        Self { cx, guardrail, texts: BTreeMap::new() }
    }

    pub fn user_message(&mut self, message: &Content) -> Result<String> {
        let Some(check) = &self.guardrail.user_message else { return Ok(message.text.clone()) };
        check(self.cx, message)
    }

    pub fn tool_result(&mut self, result: NamedResult) -> Result<String> {
        let Some(check) = &self.guardrail.tool_result else { return Ok(result.text) };
        check(self.cx, &result)
    }

    pub fn text(&mut self, text: &str) -> Result<String> {
        let Some(check) = self.guardrail.text.as_ref().filter(|_| !text.is_empty()) else {
            return Ok(text.to_owned());
        };
        if let Some(known) = self.texts.get(text) {
            return Ok(known.clone());
        }
        let checked = check(self.cx, text).or_else(Error::into_refusal)?;
        self.texts.insert(text.to_owned(), checked.clone());
        Ok(checked)
    }

    pub fn value(&mut self, value: &Json) -> Result<Json> {
        match self.guardrail.text {
            Some(_) => json_text::rewrite(value, |text| self.text(text)),
            None => Ok(value.clone()),
        }
    }

    /// `call` is the work as a tool call, if it is one.
    pub fn work(&mut self, work: &mut Work, call: Option<ToolCall>) -> Result {
        self.tool_call(work, call)?;
        match work.executor.as_str() {
            "model" => self.model_call(work),
            "ask" => self.question(work),
            _ => Ok(()),
        }
    }

    fn tool_call(&mut self, work: &mut Work, call: Option<ToolCall>) -> Result {
        let (Some(check), Some(mut call)) = (&self.guardrail.tool_call, call) else { return Ok(()) };
        check(self.cx, &mut call)?;
        if call.id != work.call_id.as_deref().unwrap_or_default() || call.name != work.executor {
            fault!("`on_tool_call` may change a call's arguments, but not its id or name");
        }
        work.input = call.arguments;
        Ok(())
    }

    fn model_call(&mut self, work: &mut Work) -> Result {
        let Some(check) = &self.guardrail.model_call else { return Ok(()) };
        let before = view::model_call(work)?;
        let mut after = before.clone();
        check(self.cx, &mut after)?;
        if after != before {
            // The input keeps any member that `Model` has no field for.
            let (mut input, known): (Members, Members) = (work.input.parse()?, Json::new(before).parse()?);
            input.retain(|name, _| !known.contains_key(name));
            input.extend(Json::new(after).parse::<Members>()?);
            work.input = Json::new(input);
        }
        Ok(())
    }

    /// An input with no question is left for the host to refuse.
    fn question(&mut self, work: &mut Work) -> Result {
        let mut input: Members = work.input.parse().unwrap_or_default();
        let Some(Ok(question)) = input.get("question").map(Json::parse::<String>) else { return Ok(()) };
        let checked = self.text(&question)?;
        if checked != question {
            input.insert("question".to_owned(), Json::new(checked));
            work.input = Json::new(input);
        }
        Ok(())
    }
}
