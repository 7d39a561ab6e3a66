//! Reducers that check what models and people are given.
//!
//! A [`Guardrail`] is one that is made from a few plain functions. [`View`] and [`HostSignal`] are for
//! writing one by hand.

mod checker;
mod json_text;
mod rewrite;
mod view;

pub use view::{HostSignal, NamedResult, View};

use self::checker::Checker;
use self::rewrite::Rewrite;
use crate::executor::Model;
use crate::{Cell, Condition, Content, Context, Effect, Event, Outcome, Proposal, Result, ToolCall, abort};

type TextCheck<'a, T> = Option<Box<dyn Fn(&mut Context, &T) -> Result<String> + 'a>>;
type CallCheck<'a, T> = Option<Box<dyn Fn(&mut Context, &mut T) -> Result + 'a>>;

/// A reducer's functions, of which each is optional and may [`refuse!`](crate::refuse).
///
/// One that checks text gives the text to let through. One that checks a call may change it.
#[derive(Default)]
#[must_use = "a guardrail does nothing until `reduce` is called"]
pub struct Guardrail<'a> {
    user_message: TextCheck<'a, Content>,
    model_call: CallCheck<'a, Model>,
    tool_call: CallCheck<'a, ToolCall>,
    tool_result: TextCheck<'a, NamedResult>,
    text: TextCheck<'a, str>,
}

impl<'a> Guardrail<'a> {
    /// One that accepts everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// Checks each user cell. A refusal drops the whole proposal, and its reason is the reply.
    pub fn on_user_message(self, check: impl Fn(&mut Context, &Content) -> Result<String> + 'a) -> Self {
        Self { user_message: Some(Box::new(check)), ..self }
    }

    /// Checks each model call. A refusal drops the call's batch, and its reason is the reply.
    pub fn on_model_call(self, check: impl Fn(&mut Context, &mut Model) -> Result + 'a) -> Self {
        Self { model_call: Some(Box::new(check)), ..self }
    }

    /// Checks each piece of work that answers a tool call, and may change its arguments. A refusal's reason
    /// is the call's failed result. It also checks a child program's work for a tool, whose `id` is empty.
    pub fn on_tool_call(self, check: impl Fn(&mut Context, &mut ToolCall) -> Result + 'a) -> Self {
        Self { tool_call: Some(Box::new(check)), ..self }
    }

    /// Checks each tool's result. A refusal's reason is the call's failed result.
    pub fn on_tool_result(self, check: impl Fn(&mut Context, &NamedResult) -> Result<String> + 'a) -> Self {
        Self { tool_result: Some(Box::new(check)), ..self }
    }

    /// Checks the model's text wherever a person could get it, and so also the start of an answer. A
    /// refusal's reason stands in place of the text.
    pub fn on_text(self, check: impl Fn(&mut Context, &str) -> Result<String> + 'a) -> Self {
        Self { text: Some(Box::new(check)), ..self }
    }

    /// Accepts each proposal that no function changes, and rewrites the others.
    pub fn reduce(&self, cx: &mut Context, event: &Event, proposals: &[Proposal]) -> Result {
        if cx.is_unscreened() && (self.tool_result.is_some() || self.text.is_some()) {
            return Err(crate::Error::fault(
                "this guardrail checks results or text, so it needs `screen = true` in [reducer]",
            ));
        }
        let (mut check, mut refusal) = (Checker::new(self, cx), None);
        for (index, proposal) in proposals.iter().enumerate() {
            check_ending(&mut check, &proposal.outcome)?;
            let mut rewrite = Rewrite::new(&mut check, View::new(event, proposal)?);
            let rewritten = rewrite.effects(proposal.effects());
            refusal = rewrite.refusal.or(refusal);
            match rewritten {
                Ok(effects) if effects == proposal.effects() => check.cx.accept(index),
                Ok(effects) => check.cx.on_behalf_of(&proposal.program, effects),
                Err(error) => {
                    let reason = error.into_refusal()?;
                    // The turn goes on after a steer, and its later reply replaces this one.
                    if matches!(event, Event::Message(message) if !message.opens_turn) {
                        let notice = Effect::Append(Cell::Notice(reason.clone()));
                        check.cx.on_behalf_of(&proposal.program, [notice]);
                    }
                    refusal = Some(reason);
                }
            }
        }
        if let Some(reason) = refusal {
            cx.reply(reason);
        }
        Ok(())
    }
}

/// A reducer cannot abort or ask in a mapper's name, so text that must change here ends the turn.
fn check_ending(check: &mut Checker, outcome: &Outcome) -> Result {
    match outcome {
        Outcome::Abort(reason) => {
            let checked = check.text(reason)?;
            if checked != *reason {
                abort!("{checked}");
            }
        }
        Outcome::Control(control) if control.condition == Condition::NeedElicit => {
            let checked = check.value(&control.meta)?;
            if checked != control.meta {
                abort!("the guardrail stopped a question: {checked}");
            }
        }
        _ => {}
    }
    Ok(())
}
