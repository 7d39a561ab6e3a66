//! Describes how two outcomes differ. An outcome of `None` stands for a run that spent its fuel.

use std::collections::{BTreeMap, BTreeSet};

use flatrun_kernel::json::Json;
use flatrun_kernel::program::{Effect, Outcome};

use super::FindingKind;
use super::findings::pattern;
use crate::history::outline;

/// What comes before each frame of a backtrace.
const FRAME: &str = "\n  at ";
const SUMMARY_BYTES: usize = 300;
/// The most changes that the description of one run lists.
const MOST_CHANGES: usize = 4;

pub(super) fn outcome_json(outcome: &Option<Outcome>) -> Json {
    outcome.as_ref().map_or_else(|| "out-of-fuel".into(), Json::of)
}

fn without_frames(reason: &str) -> &str {
    reason.split(FRAME).next().unwrap_or_default()
}

/// Whether the outcomes are equal apart from backtraces and JSON formatting.
///
/// A 0.1 SDK reports an exception as an Abort, so a change from Abort to Fault is no difference. The reverse
/// is a difference, since an Abort cancels work.
pub(super) fn means_the_same(before: &Option<Outcome>, after: &Option<Outcome>) -> bool {
    use Outcome::{Abort, Fault};
    match (before, after) {
        (Some(Abort(then)), Some(Abort(now) | Fault(now))) | (Some(Fault(then)), Some(Fault(now))) => {
            without_frames(then) == without_frames(now)
        }
        _ => before == after || outline(&outcome_json(before)) == outline(&outcome_json(after)),
    }
}

/// An Abort has a backtrace only if a 0.1 SDK used it to report a bug.
fn is_bug(outcome: &Outcome) -> bool {
    match outcome {
        Outcome::Fault(_) => true,
        Outcome::Abort(reason) => reason.contains(FRAME),
        Outcome::Done(_) | Outcome::Control(_) => false,
    }
}

/// Whether both runs met a bug, and the second does no more harm than the first.
pub(super) fn fails_as_before(before: &Option<Outcome>, after: &Option<Outcome>) -> bool {
    match (before, after) {
        (None, None) => true,
        (Some(then), Some(Outcome::Fault(_))) => is_bug(then) || means_the_same(before, after),
        (Some(then @ Outcome::Abort(_)), Some(now)) => is_bug(then) && is_bug(now),
        _ => false,
    }
}

/// Why a run failed, on one line.
pub(super) fn failure_summary(outcome: &Option<Outcome>) -> String {
    let Some(Outcome::Abort(reason) | Outcome::Fault(reason)) = outcome else {
        return "it spends its fuel".to_owned();
    };
    let reason = without_frames(reason).trim_end();
    let cut = reason.floor_char_boundary(SUMMARY_BYTES);
    reason[..cut].replace('\n', " ") + if cut < reason.len() { "…" } else { "" }
}

/// The kind of a difference, and its description. `before` is `None` if no code in force takes the event.
pub(super) fn change(before: Option<&Option<Outcome>>, after: &Option<Outcome>) -> (FindingKind, String) {
    use FindingKind::{Abort, Changed, Fault, Mended, OutOfFuel};
    match (before, after) {
        (Some(before), _) if fails_as_before(before, after) => {
            (Changed, format!("it fails in other words: {}", failure_summary(after)))
        }
        (_, None) => (OutOfFuel, failure_summary(after)),
        (_, Some(Outcome::Fault(_))) => (Fault, failure_summary(after)),
        (Some(Some(Outcome::Abort(_))), Some(now @ Outcome::Abort(_))) if !is_bug(now) => {
            (Changed, format!("it aborts in other words: {}", failure_summary(after)))
        }
        (_, Some(Outcome::Abort(_))) => (Abort, failure_summary(after)),
        (None, _) => (Mended, "no code in force takes it".to_owned()),
        (Some(Some(then)), Some(now)) if !is_bug(then) => (Changed, changed_parts(then, now)),
        (Some(before), _) => (Mended, failure_summary(before)),
    }
}

fn changed_parts(before: &Outcome, after: &Outcome) -> String {
    let ((order_before, before), (order_after, after)) = (parts(before), parts(after));
    let names = BTreeSet::from_iter(before.keys().chain(after.keys()));
    let changes = names.into_iter().filter_map(|name| match (before.get(name), after.get(name)) {
        (None, _) => Some(format!("{name} is new")),
        (_, None) => Some(format!("{name} is gone")),
        (before, after) => (before != after).then(|| format!("{name} differs")),
    });
    let mut changes: Vec<String> = changes.collect();
    if changes.len() > MOST_CHANGES {
        changes.truncate(MOST_CHANGES);
        changes.push("and more".to_owned());
    }
    match (changes.is_empty(), order_before == order_after) {
        (false, _) => changes.join(", "),
        (true, false) => "the order of the effects differs".to_owned(),
        (true, true) => "the spelling of the JSON differs".to_owned(),
    }
}

/// The names of an outcome's parts in order, and the outlines of those parts grouped by name.
fn parts(outcome: &Outcome) -> (Vec<String>, BTreeMap<String, Vec<String>>) {
    let named = match outcome {
        Outcome::Done(effects) => effects.iter().map(|effect| (name(effect), Json::of(effect))).collect(),
        Outcome::Control(control) => vec![(format!("raising `{}`", control.condition), Json::of(control))],
        Outcome::Abort(_) | Outcome::Fault(_) => vec![("the Abort".to_owned(), Json::null())],
    };
    let (mut order, mut by_name) = (Vec::new(), BTreeMap::<String, Vec<String>>::new());
    for (name, part) in named {
        by_name.entry(name.clone()).or_default().push(outline(&part));
        order.push(name);
    }
    (order, by_name)
}

fn name(effect: &Effect) -> String {
    let (kind, which) = match effect {
        Effect::Spawn(batch) => ("spawn", batch.after.as_ref().map(|after| &after.label)),
        Effect::Cancel(label) => ("cancel", Some(label)),
        Effect::KvSet { key, .. } => ("kv-set", Some(key)),
        Effect::KvDelete(key) => ("kv-delete", Some(key)),
        Effect::Post { topic, .. } => ("post", Some(topic)),
        Effect::Emit { name, .. } => ("emit", Some(name)),
        Effect::OnBehalfOf(program) => ("on-behalf-of", Some(program)),
        Effect::Append(_) => ("append", None),
        Effect::NeedContext(_) => ("need-context", None),
        Effect::Reply(_) => ("reply", None),
        Effect::Card(_) => ("card", None),
        Effect::Accept(_) => ("accept", None),
    };
    which.map_or_else(|| kind.to_owned(), |which| format!("{kind} `{}`", pattern(which)))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn outcome(value: Value) -> Option<Outcome> {
        Json::from(value).read().unwrap()
    }

    fn change_of(before: Value, after: Value) -> (FindingKind, String) {
        change(Some(&outcome(before)), &outcome(after))
    }

    #[test]
    fn a_change_is_named_by_its_effects_and_their_keys() {
        let set = |key, value| json!({ "kv-set": { "key": key, "value": value } });
        let (reply, cancel) = (json!({ "reply": 1 }), json!({ "cancel": "late" }));
        let words = |before, after| change_of(json!({ "done": before }), json!({ "done": after })).1;
        assert_eq!(
            words(
                json!([set("item:17", 1), set("n", 1), reply]),
                json!([set("item:17", 2), set("n", 1), cancel])
            ),
            "cancel `late` is new, kv-set `item:#` differs, reply is gone"
        );
        assert_eq!(words(json!([reply, cancel]), json!([cancel, reply])), "the order of the effects differs");
        let many: Vec<_> = ["a", "b", "c", "d", "e"].map(|key| set(key, 1)).into();
        assert!(words(json!([]), json!(many)).ends_with("kv-set `d` is new, and more"));
    }

    #[test]
    fn a_failure_is_new_only_if_it_is_worse_than_before() {
        use FindingKind::{Abort, Changed, Fault, Mended, OutOfFuel};
        let (done, meant, spent) = (json!({ "done": [] }), json!({ "abort": "no" }), json!(null));
        let (thrown, fault) = (json!({ "abort": "boom\n  at f" }), json!({ "fault": "bang\n  at g" }));
        for (before, after, kind) in [
            (&done, &fault, Fault),
            (&meant, &fault, Fault),
            (&thrown, &fault, Changed),
            (&done, &meant, Abort),
            (&meant, &thrown, Abort),
            (&fault, &thrown, Abort),
            (&done, &spent, OutOfFuel),
            (&fault, &done, Mended),
            (&thrown, &done, Mended),
            (&spent, &done, Mended),
            (&meant, &done, Changed),
        ] {
            assert_eq!(change_of(before.clone(), after.clone()).0, kind, "{before} to {after}");
        }
        let (old_sdk, new_sdk) = (outcome(thrown), outcome(json!({ "fault": "boom\n  at other" })));
        assert!(means_the_same(&old_sdk, &new_sdk) && !means_the_same(&new_sdk, &old_sdk));
    }
}
