//! Describes the state for people: the status, the open questions, and what a session waits for.

use serde::Deserialize;

use super::{Activity, Asked, Item, Phase, State};
use crate::condition::Condition;
use crate::queues::InQueue;
use crate::record::{Alarm, Holder};
use crate::report::{Answer, AnswerStatus, OpenWork, PendingMessage, Question, SessionState, Status};
use crate::setup::{Setup, entry_for};
use crate::shapes::ApprovalMeta;
use crate::tasks::task_of;

impl State {
    pub fn session_state(&self) -> SessionState {
        if self.questions.holding(Condition::NeedFuelPause).is_some() {
            return SessionState::Paused;
        }
        if self.questions.hold_lane_for_reducer() {
            return SessionState::Blocked;
        }
        let folding = self.fold.as_ref().is_some_and(|job| job.started);
        let between_turns = self.turn.is_none() && !folding;
        let has_next = if between_turns {
            self.inbox.len() > 0 || !self.later.is_empty() || self.fold.is_some()
        } else {
            let has_event = !self.lane.is_empty() || self.fixed_program().is_some();
            has_event && !folding && !self.waits_for_fold() && !self.questions.hold_events()
        };
        // Foreground work that is parked behind background work takes the state of that background work.
        let behind = self.work.any(Activity::Parked, false)
            && !self.work.any(Activity::Passive, false)
            && !self.work.any(Activity::Busy, true);
        // So does work that waits for a program to end, or for a standing one whose runs are held to start.
        let is_held = |item: &&Item| {
            let mut questions = item.child.iter().flat_map(|child| &child.questions);
            item.minted.program.as_ref().is_some_and(|program| !program.is_standing)
                || questions.any(|question| question.condition.is_some() && !question.is_for_end_user())
        };
        let awaits =
            |activity| self.work.awaited_in_turn().filter(is_held).any(|item| item.activity() == activity);
        let any = |activity| {
            self.work.any(activity, between_turns)
                || (behind && self.work.any(activity, true))
                || awaits(activity)
        };
        if has_next || self.questions.hold_lane() {
            SessionState::Running
        } else if self.needs_fix() {
            SessionState::Blocked
        } else if self.work.any(Activity::Busy, false) {
            SessionState::Running
        } else if any(Activity::Paused) {
            SessionState::Paused
        } else if any(Activity::Blocked) || self.questions.hold_turn() {
            SessionState::Blocked
        } else if between_turns {
            SessionState::Idle
        } else if any(Activity::Waiting) {
            SessionState::Waiting
        } else {
            SessionState::Running
        }
    }

    /// Whether the event at the head of the lane has asked for a fold that is still to end.
    pub(crate) fn waits_for_fold(&self) -> bool {
        self.fold.as_ref().is_some_and(|job| job.requests.contains(&crate::record::FoldRequest::Fault))
    }

    /// The questions that stop the lane, then the session's other questions, then those of its children.
    pub(crate) fn open_questions(&self) -> impl Iterator<Item = Question> {
        let own =
            self.questions.blockers().chain(self.questions.iter().filter(|(_, asked)| !asked.is_blocker()));
        own.map(|(id, asked)| self.shown(id, asked)).chain(self.work.asking_children().flat_map(asked_below))
    }

    pub(crate) fn question(&self, id: &str) -> Option<Question> {
        let found = match id.split_once('.') {
            Some((work, _)) => asked_below(self.work.item(work.parse().ok()?)?).find(|each| each.id == id),
            None => id.parse().ok().and_then(|id| Some(self.shown(id, self.questions.get(id)?))),
        };
        found.filter(|question| question.id == id)
    }

    fn shown(&self, id: u64, asked: &Asked) -> Question {
        Question {
            id: id.to_string(),
            session: self.id.clone(),
            condition: asked.condition.map(|condition| condition.name().to_owned()),
            restarts: asked.restarts().iter().map(ToString::to_string).collect(),
            meta: asked.meta.clone(),
        }
    }

    /// The answer for any message that is still open, while the session cannot go on by itself.
    pub fn standstill(&self) -> Option<Answer> {
        let status = match self.session_state() {
            SessionState::Running => return None,
            SessionState::Idle | SessionState::Waiting => AnswerStatus::Waiting,
            SessionState::Blocked => AnswerStatus::Blocked,
            SessionState::Paused => AnswerStatus::Paused,
        };
        let mut answer = Answer::new(&self.id, Some(self.turns), status);
        answer.reply = self.turn.as_ref().and_then(|turn| turn.reply.clone());
        if status == AnswerStatus::Waiting {
            return Some(answer);
        }
        let pause = Some(Condition::NeedFuelPause.name());
        let aside = |id: &str| {
            let asked = id.parse().ok().and_then(|id| self.questions.get(id));
            asked.is_some_and(|asked| matches!(asked.holder, Holder::Reducer { blocks: false, .. }))
        };
        let holding = self
            .open_questions()
            .filter(|question| !aside(&question.id))
            .find(|question| (question.condition.as_deref() == pause) == (status == AnswerStatus::Paused));
        if let Some(question) = holding {
            let asker =
                (question.session != self.id).then(|| format!("the child `{}` asks: ", question.session));
            answer.reason = question.summary().map(|about| asker.unwrap_or_default() + &about);
            answer.condition = Some(question.condition.unwrap_or_else(|| "approval".into()));
        }
        Some(answer)
    }

    /// The status, with the fields that come from the config left empty.
    pub fn status(&self) -> Status {
        self.status_under(None)
    }

    /// With a setup, it also says which worker, rate or queue each piece of work waits for.
    pub fn status_under(&self, setup: Option<&Setup>) -> Status {
        let open_work = self.work.items().map(|item| {
            let terms = self.work.terms_of(item);
            let phase = match item.phase {
                Phase::Ready => "ready",
                Phase::Held => "held",
                Phase::Backoff => "backoff",
                Phase::Started => "started",
            };
            OpenWork {
                work: item.minted.work,
                program: terms.program.clone(),
                executor: item.minted.executor.clone(),
                phase: phase.to_owned(),
                attempts: item.attempts,
                background: terms.background,
                due: item.alarm.map(Alarm::at),
                waits_for: setup.and_then(|setup| waits_for(item, setup)),
            }
        });
        let pending = self.inbox.iter().map(|(_, message)| PendingMessage {
            id: message.id.clone(),
            sender: message.sender.clone(),
            topic: message.topic.clone(),
            delivery: message.delivery,
        });
        let (obligations, approvals) =
            self.open_questions().partition(|question| question.condition.is_some());
        Status {
            session: self.id.clone(),
            state: self.session_state(),
            seq: self.seq,
            turn: self.turns,
            last_turn: self.last_turn.clone(),
            failed: self.failed(),
            parent: self.origin.parent.as_ref().map(|parent| parent.session.clone()),
            open_work: open_work.collect(),
            obligations,
            approvals,
            approved: self.approved.iter().cloned().collect(),
            pending: pending.collect(),
            programs: self.adopted.iter().map(|(name, (digest, _))| (name.clone(), digest.clone())).collect(),
            usage: self.usage,
            usage_by_model: self.by_model.by_model(self.usage),
            cost: self.cost(),
            context_tokens: self.transcript.tokens(),
            context_window: None,
            model: self.transcript.model.clone(),
            problems: Vec::new(),
            compiling: Vec::new(),
        }
    }
}

fn waits_for(Item { minted, phase, is_queued, .. }: &Item, setup: &Setup) -> Option<String> {
    let mut awaited = Vec::new();
    if *is_queued {
        awaited.extend(minted.queue.as_deref().map(|InQueue { name, key, .. }| match key.as_str() {
            _ if setup.lacks_queue(name) => format!("queue {name}, which the config lacks"),
            "" => format!("queue {name}"),
            _ => format!("queue {name} (key {key})"),
        }));
        let rates = setup.rates_of(&minted.executor);
        awaited.extend(rates.map(|(name, _)| format!("the rate of {}", name.trim_end_matches("_*"))));
    }
    if *phase == Phase::Ready
        && entry_for(&setup.executors, &minted.executor).is_some_and(|it| it.1.worker.is_some())
    {
        let families = setup.executors.iter().filter(|(_, rules)| rules.worker.is_some());
        let mut workers = families.filter_map(|(family, _)| family.strip_suffix("_*"));
        awaited.extend(
            workers.find(|it| task_of(it, &minted.executor).is_some()).map(|it| format!("worker {it}")),
        );
    }
    Some(awaited.join(" and ")).filter(|text| !text.is_empty())
}

/// A child's questions, whose ids start with the work that leads to them.
fn asked_below(item: &Item) -> impl Iterator<Item = Question> {
    let questions = item.child.iter().flat_map(|child| &child.questions);
    questions.map(|asked| Question { id: format!("{}.{}", item.minted.work, asked.id), ..asked.clone() })
}

impl Question {
    /// What it asks, in a line, where its `meta` says.
    pub fn summary(&self) -> Option<String> {
        #[derive(Deserialize)]
        struct Worded {
            question: Option<String>,
            reason: Option<String>,
        }
        if self.condition.is_none() {
            let ApprovalMeta { executor, input, outside, .. } = self.meta.read().ok()?;
            let place = if outside { ", outside the sandbox:" } else { "" };
            return Some(format!("{executor}{place} {input}"));
        }
        let worded = self.meta.read::<Worded>().ok().and_then(|worded| worded.question.or(worded.reason));
        worded.or_else(|| self.meta.read().ok())
    }
}
