//! Checks a series of effects whole, before any of it is applied.

use std::collections::BTreeSet;

use super::Session;
use super::own_program::REPORT;
use crate::cell::Cell;
use crate::condition::Condition;
use crate::json::Json;
use crate::limits::{BACKLOG, BATCH_ITEMS, JSON_DEPTH, KV_KEY, PENDING_POSTS, SESSION_ID, TOOL_CALLS, VALUE};
use crate::names::{CHILD_MARK, check_name, check_session, root_of};
use crate::program::{Batch, Continuation, Control, Effect, Join, Work};
use crate::setup::{self, Program};

/// The few parts of the state that an effect can change for the effects after it, as they would be by then.
#[derive(Clone)]
pub(super) struct CheckState {
    calls: Vec<OpenCall>,
    posts: usize,
    backlog: usize,
}

#[derive(Clone)]
struct OpenCall {
    id: String,
    /// The program and label of the batch that answers it.
    answered_by: Option<(String, Option<String>)>,
}

type Checked = Result<(), String>;

impl Session {
    pub(super) fn check_state(&self) -> CheckState {
        let work = &self.state.work;
        let calls = self.state.transcript.unanswered.iter().map(|id| {
            let terms = work.answering(id).map(|item| work.terms_of(item));
            let answered_by = terms.map(|terms| (terms.program.clone(), label(terms.after.as_ref())));
            OpenCall { id: id.clone(), answered_by }
        });
        let backlog = work.len() + self.state.lane.len() + self.state.later.len() + self.state.held.len();
        CheckState { calls: calls.collect(), posts: self.state.outgoing, backlog }
    }

    /// Whether `program`, in this session, reaches an executor, `post` or `transcript`.
    pub fn may(&self, program: &Program, what: &str) -> bool {
        let above = self.state.origin.parent.iter().flat_map(|parent| &parent.allow);
        // A program may stand for months, so it loses what the config takes from the mapper that started it.
        let table = self
            .state
            .own_program()
            .map(|own| self.host_setup.program(&own.limits_of).map_or(&[][..], |it| &it.allow));
        above.chain([&program.allow]).map(Vec::as_slice).chain(table).all(|allow| setup::grants(allow, what))
    }

    pub(super) fn check_series(
        &self,
        so_far: &mut CheckState,
        program: &Program,
        effects: &[Effect],
    ) -> Checked {
        effects.iter().enumerate().try_for_each(|(at, effect)| self.check_effect(so_far, program, at, effect))
    }

    pub(super) fn check_effect(
        &self,
        so_far: &mut CheckState,
        program: &Program,
        at: usize,
        effect: &Effect,
    ) -> Checked {
        let needs = |grant: &str| {
            ensure(self.may(program, grant), || format!("`{}` lacks `{grant}` in its `allow`", program.name))
        };
        let has_room = || self.why_it_cannot_spawn(program).map_or_else(|| self.check_depth(program), Err);
        let (name, checked) = match effect {
            Effect::Spawn(batch) => {
                let fits = check_batch(batch)
                    .and_then(|()| has_room())
                    .and_then(|()| so_far.grow(batch.work.len().max(1)));
                ("spawn", fits.and_then(|()| so_far.claim(program, batch, needs)))
            }
            Effect::Cancel(cancelled) => {
                let batch = Some((program.name.clone(), Some(cancelled.clone())));
                so_far.calls.retain(|call| call.answered_by != batch);
                ("cancel", Ok(()))
            }
            Effect::KvSet { key, value } => {
                ("kv-set", check_key(key).and_then(|()| check_value("the value", value)))
            }
            Effect::KvDelete(key) => ("kv-delete", check_key(key)),
            Effect::Post { session, topic, body } => {
                so_far.posts += 1;
                let may =
                    needs("post").and_then(|()| has_room()).and_then(|()| self.check_scope(program, session));
                ("post", may.and_then(|()| self.check_post(so_far, session, topic, body)))
            }
            Effect::Emit { name, payload } => {
                let sound =
                    check_name("a signal's name", name).and_then(|()| check_value("the payload", payload));
                let is_sent = name == REPORT && self.is_own_program(&program.name);
                (
                    "emit",
                    sound.and_then(|()| {
                        if is_sent {
                            has_room()
                        } else {
                            self.check_depth(program).and_then(|()| so_far.grow(1))
                        }
                    }),
                )
            }
            Effect::Append(cell) => ("append", needs("transcript").and_then(|()| so_far.append(cell))),
            Effect::NeedContext(need) => {
                let focus = need.focus.as_ref().map_or(0, String::len);
                ("need-context", needs("transcript").and_then(|()| check_size("the focus", focus)))
            }
            Effect::Reply(reply) => ("reply", check_value("the reply", reply)),
            Effect::Card(_) => ("card", Err("only a compact strategy returns a card".into())),
            Effect::Accept(_) => ("accept", Err("only the reducer accepts proposals".into())),
            Effect::OnBehalfOf(_) => {
                ("on-behalf-of", Err("only the reducer acts for another program".into()))
            }
        };
        checked.map_err(|why| format!("bad effect {at} ({name}): {why}"))
    }

    /// Foreign code posts only where the token that brought it could send, and so does all that is below it.
    fn check_scope(&self, program: &Program, session: &str) -> Checked {
        let above = self.state.origin.parent.iter().flat_map(|parent| &parent.posts_to);
        let mut scopes = above.chain(program.foreign.as_ref().and_then(|it| it.posts_to.as_ref()));
        ensure(scopes.all(|scope| setup::any_matches(scope, root_of(session))), || {
            format!("`{session:.SESSION_ID$}` is outside the sessions of the token that brought the code")
        })
    }

    fn check_post(&self, so_far: &CheckState, session: &str, topic: &str, body: &Json) -> Checked {
        check_session(session)?;
        check_name("a topic", topic)?;
        // A child may write to itself and to its parent, which surely exist.
        let known = session == self.state.id
            || self.state.origin.parent.as_ref().is_some_and(|up| up.session == session);
        ensure(known || !session.contains(CHILD_MARK), || {
            format!("`{session}` names a child session, which takes no posts but its own children's")
        })?;
        ensure(so_far.posts <= PENDING_POSTS, || {
            format!("more than the limit of {PENDING_POSTS} posts wait to be taken")
        })?;
        // The target would refuse it, with nobody to tell.
        ensure(!crate::json::too_deep(body), || {
            format!("the body is nested deeper than the limit of {JSON_DEPTH}")
        })?;
        check_value("the body", body)
    }
}

impl CheckState {
    /// Counts new work or events against `BACKLOG`. `lane_depth` limits only the length of a chain, so
    /// nothing else stops a program that doubles its events until memory runs out.
    fn grow(&mut self, more: usize) -> Checked {
        self.backlog += more;
        ensure(self.backlog <= BACKLOG, || {
            format!("open work and waiting events would pass the limit of {BACKLOG}")
        })
    }

    fn claim(&mut self, program: &Program, batch: &Batch, needs: impl Fn(&str) -> Checked) -> Checked {
        for (id, work) in batch.work.iter().filter_map(|work| Some((work.call_id.as_ref()?, work))) {
            needs("transcript")?;
            if work.is_on_transcript() {
                // Such a call would wait for the very tool call that it must answer.
                return Err("a model call that answers a tool call needs `cells` of its own".into());
            }
            ensure(!batch.background, || "background work cannot answer a tool call".into())?;
            let at = self.unclaimed(id)?;
            self.calls[at].answered_by = Some((program.name.clone(), label(batch.after.as_ref())));
        }
        Ok(())
    }

    fn unclaimed(&self, id: &str) -> Result<usize, String> {
        match self.calls.iter().position(|call| call.id == id) {
            None => Err(format!("no tool call `{id}` is open")),
            Some(at) if self.calls[at].answered_by.is_some() => {
                Err(format!("other work answers the tool call `{id}`"))
            }
            Some(at) => Ok(at),
        }
    }

    fn append(&mut self, cell: &Cell) -> Checked {
        check_size("the cell", cell.bytes())?;
        match (cell, self.calls.first()) {
            (Cell::Notice(_), _) => {}
            (Cell::Card(_), _) => return Err("only a fold makes a card".into()),
            (Cell::ToolResult(result), _) => drop(self.calls.remove(self.unclaimed(&result.call_id)?)),
            (_, Some(open)) => return Err(format!("the tool call `{}` has no result yet", open.id)),
            (Cell::User(_), None) => {}
            (Cell::Assistant(said), None) => {
                if said.text.is_empty() && said.calls.is_empty() {
                    return Err("an assistant cell needs text or a tool call".into());
                }
                if said.calls.len() > TOOL_CALLS {
                    return Err(format!("a cell has more than the limit of {TOOL_CALLS} tool calls"));
                }
                let mut ids = BTreeSet::new();
                for call in &said.calls {
                    check_name("a tool call's id", &call.id)?;
                    ensure(ids.insert(&call.id), || format!("two tool calls have the id `{}`", call.id))?;
                    self.calls.push(OpenCall { id: call.id.clone(), answered_by: None });
                }
            }
        }
        Ok(())
    }
}

pub(super) fn check_batch(batch: &Batch) -> Checked {
    let size = batch.work.len();
    ensure(size <= BATCH_ITEMS, || format!("a batch of {size} items is over the limit of {BATCH_ITEMS}"))?;
    if let Join::First(wanted) = batch.join
        && !(1..=size).contains(&(wanted as usize))
    {
        return Err(format!("a batch of {size} items cannot join on its first {wanted}"));
    }
    ensure(batch.limit != Some(0), || "a `limit` of 0 would start nothing".into())?;
    check_continuation(batch.after.as_ref())?;
    batch.work.iter().try_for_each(check_work)
}

pub(super) fn check_control(control: &Control) -> Checked {
    if matches!(control.condition, Condition::NeedFuelPause | Condition::NeedFix) {
        return Err(format!("bad control: only the host raises `{}`", control.condition));
    }
    let checked =
        check_value("its meta", &control.meta).and_then(|()| check_continuation(control.after.as_ref()));
    checked.map_err(|why| format!("bad control: {why}"))
}

fn check_work(work: &Work) -> Checked {
    check_name("an executor's name", &work.executor)?;
    check_value("an input", &work.input)?;
    work.options().map(drop)
}

fn check_continuation(after: Option<&Continuation>) -> Checked {
    after.map_or(Ok(()), |after| {
        check_name("a label", &after.label)?;
        check_value("a continuation", &after.captured)
    })
}

fn check_key(key: &str) -> Checked {
    ensure(key.len() <= KV_KEY, || format!("a key of {} bytes is over the limit of {KV_KEY}", key.len()))
}

fn check_value(what: &str, value: &Json) -> Checked {
    check_size(what, value.as_str().len())
}

pub(super) fn check_size(what: &str, bytes: usize) -> Checked {
    ensure(bytes <= VALUE, || format!("{what} has {bytes} bytes, over the limit of {VALUE}"))
}

fn ensure(holds: bool, complaint: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(complaint()) }
}

fn label(after: Option<&Continuation>) -> Option<String> {
    after.map(|after| after.label.clone())
}
