//! Stops to ask the person when the model repeats itself, or passes `max_rounds` or `budget_usd`.

use std::hash::{DefaultHasher, Hash, Hasher};

use flatrun_guest::executor::{Answer, Call};
use flatrun_guest::{
    Cell, Condition, Context, Control, Result, Seal, Sealed, Seals, Work, abort, all, json, step,
};
use serde::{Deserialize, Serialize};

use crate::answer::Tries;
use crate::settings::Settings;
use crate::{text_of, think};

/// The most rounds in a loop that is noticed, such as an edit, a test and the edit's reverse.
const LONGEST_LOOP: usize = 3;
/// A round that succeeds after this long is a wait, and waiting again is no fault.
const WAIT_MS: u64 = 5000;
/// Of each call and each result, so that a large one costs little fuel. Its length counts too.
const HASHED_BYTES: usize = 4096;
/// KV: the turn in which a question is open.
const ASKING: &str = "asking";
/// KV: what had been spent when the person last let it go on.
const ALLOWED: &str = "allowed";

/// What the turn has done since it began, or since the person last answered.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Watch {
    rounds: u32,
    /// A mark of each of the last rounds, newest first.
    recent: [u32; LONGEST_LOOP],
    /// For each length of loop, how many rounds in a row were the same as the one that many before.
    same: [u32; LONGEST_LOOP],
    /// The mark of the calls that are out, and when they were made.
    open: Option<(u32, u64)>,
    /// The place, among the work that is out, of a question for the person.
    question: Option<u32>,
    /// The rounds that handed over, or were refused that by `max_hand_overs`.
    #[serde(skip_serializing_if = "is_zero")]
    pub hand_overs: u32,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Allowed {
    usd: f64,
    unpriced: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Doubt {
    reason: String,
    /// What the person allows by a yes, if it is about money.
    allows: Option<Allowed>,
}

impl Watch {
    pub fn calling(self, cx: &Context, calls: &[Call], work: &[Work]) -> Self {
        let question = work.iter().position(|work| work.executor == "ask").map(|index| index as u32);
        let mut hasher = DefaultHasher::new();
        calls
            .iter()
            .flat_map(|call| [&call.name, call.arguments.as_str()])
            .for_each(|text| hash(text, &mut hasher));
        Self { rounds: self.rounds + 1, open: Some((hasher.finish() as u32, cx.now_ms())), question, ..self }
    }

    pub fn answered(mut self, cx: &Context, seals: &[Sealed]) -> Self {
        let Some((calls, began)) = self.open.take() else { return self };
        if seals.iter().any(|it| Some(it.index) == self.question && matches!(it.seal, Seal::Ok(_))) {
            return Self::default();
        }
        // A command's seal starts with its exit code.
        let has_failed = |seal: &Seal| match seal {
            Seal::Ok(value) => {
                value.as_str().starts_with(r#"{"exit":"#) && !value.as_str().starts_with(r#"{"exit":0,"#)
            }
            _ => true,
        };
        let mut hasher = DefaultHasher::new();
        calls.hash(&mut hasher);
        // A failure counts as the same whatever it says, since that often holds a time.
        for Sealed { seal, .. } in seals {
            match seal {
                Seal::Ok(value) if !has_failed(seal) => hash(value.as_str(), &mut hasher),
                _ => hash("", &mut hasher),
            }
        }
        let has_waited =
            cx.now_ms().saturating_sub(began) >= WAIT_MS && !seals.iter().any(|it| has_failed(&it.seal));
        let mark = hasher.finish() as u32 | 1;
        for (same, earlier) in self.same.iter_mut().zip(self.recent) {
            *same = if earlier == mark && !has_waited { *same + 1 } else { 0 };
        }
        self.recent.rotate_right(1);
        self.recent[0] = mark;
        self
    }

    /// Why the model should not be called again unasked.
    pub fn doubt(&self, cx: &Context, settings: &Settings) -> Result<Option<Doubt>> {
        let most = settings.max_repeats;
        let repeats = (1..).zip(self.same).any(|(length, same)| most > 0 && same / length + 1 >= most.max(2));
        let (reason, allows) = match over_budget(cx, settings)? {
            Some((reason, allows)) => (reason, Some(allows)),
            None if repeats => (
                format!(
                    "The agent has made the same tool calls {} times in a row, to no effect (max_repeats)",
                    most.max(2)
                ),
                None,
            ),
            None if settings.max_rounds > 0 && self.rounds >= settings.max_rounds => (
                format!(
                    "The agent has made {} rounds of tool calls with no question (max_rounds)",
                    self.rounds
                ),
                None,
            ),
            None => return Ok(None),
        };
        Ok(Some(Doubt { reason, allows }))
    }
}

fn hash(text: &str, hasher: &mut DefaultHasher) {
    let bytes = text.as_bytes();
    let part = bytes.len().min(HASHED_BYTES / 2);
    (bytes.len(), &bytes[..part], &bytes[bytes.len() - part..]).hash(hasher);
}

fn over_budget(cx: &Context, settings: &Settings) -> Result<Option<(String, Allowed)>> {
    let Some(budget) = settings.budget_usd else { return Ok(None) };
    let allowed: Allowed = cx.get(ALLOWED)?.unwrap_or_default();
    let tokens = cx.views().input_tokens + cx.views().output_tokens;
    let (usd, unpriced) = cx.cost().map_or((0.0, tokens), |cost| (cost.usd, cost.unpriced_tokens));
    Ok(if tokens > 0 && usd - allowed.usd >= budget {
        let reason =
            format!("The session has spent ${usd:.2}, and asks again at each ${budget:.2} (budget_usd)");
        Some((reason, Allowed { usd, ..allowed }))
    } else if unpriced > 0 && !allowed.unpriced {
        let reason = "A model has no `price`, so its calls do not count toward budget_usd".to_owned();
        Some((reason, Allowed { unpriced: true, ..allowed }))
    } else {
        None
    })
}

/// A Control has no effects, so this run's are stored first, and the question follows from a join of nothing.
pub fn pause(cx: &mut Context, doubt: Doubt) {
    cx.set(ASKING, cx.views().turn);
    cx.spawn(all(Vec::<Work>::new()).then(ask { doubt }));
}

pub fn is_asking(cx: &Context) -> Result<bool> {
    Ok(cx.get(ASKING)? == Some(cx.views().turn))
}

#[step(transparent)]
pub fn ask(cx: &mut Context, _: Seals, doubt: Doubt) -> Result {
    let question = format!("{}. Should it go on?", doubt.reason);
    let mut meta = json!({ "question": question });
    // The budget is the operator's money.
    if doubt.allows.is_some() {
        meta["for_operator"] = true.into();
    }
    let control = Control::new(Condition::NeedElicit, meta);
    cx.raise(control.then(settled { asked: (doubt, cx.views().turn) }))
}

/// A retry brings back a refusal in a new turn, and is itself the person's word to go on.
#[step(label = "asked", transparent)]
pub fn settled(cx: &mut Context, Answer { restart, payload, .. }: Answer, asked: (Doubt, u64)) -> Result {
    let (doubt, turn) = asked;
    if restart == "reject" && turn == cx.views().turn {
        abort!("{}, and was told not to go on", doubt.reason);
    }
    cx.delete(ASKING);
    if let Some(allowed) = doubt.allows {
        cx.set(ALLOWED, allowed);
    }
    if restart == "answer" && !text_of(&payload).trim().is_empty() {
        cx.append(Cell::user(text_of(&payload)));
    }
    think(cx, Tries::default())
}
