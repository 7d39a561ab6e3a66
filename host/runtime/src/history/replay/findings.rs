//! Groups what a replay finds, in bounded memory.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use flatrun_kernel::json::Json;
use flatrun_kernel::program::{Event, Outcome};

use super::changes::outcome_json;
use super::{Example, Finding, FindingKind};

/// The most groups for each kind of finding, counted separately for recorded runs and for open continuations.
/// Further findings share one overflow group.
const GROUPS: usize = 100;
const SESSIONS: usize = 1000;
/// The total size of all examples. Past this size, only small values are kept.
const EXAMPLE_BYTES: usize = 16 << 20;
const SMALL_BYTES: usize = 4096;

/// Where something was found: a recorded run, or an open continuation.
pub(super) struct Location<'a> {
    pub session: &'a str,
    pub seq: u64,
    pub is_open: bool,
    pub program: &'a str,
    pub on: &'static str,
    pub label: &'a str,
}

/// The data for a finding's example. It is used only for the first member of a group.
pub(super) struct ExampleSource<'a> {
    pub turn: u64,
    pub event: Option<&'a Event>,
    pub way: Option<&'a str>,
    pub before: Option<&'a Option<Outcome>>,
    pub after: &'a Option<Outcome>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    kind: FindingKind,
    is_recorded: bool,
    program: String,
    /// The kind of event, and the patterns of the label and of the description. `None` for the overflow
    /// group.
    detail: Option<(&'static str, String, String)>,
}

struct Group {
    finding: Finding,
    /// The session and `seq` of the group's newest member.
    newest: (String, u64),
}

#[derive(Default)]
pub(super) struct Findings {
    groups: BTreeMap<Key, Group>,
    counts: HashMap<(FindingKind, bool), usize>,
    example_bytes: usize,
}

impl Findings {
    /// A location counts once in a group, even if it was tried in several ways.
    pub fn add(
        &mut self,
        location: &Location,
        (kind, what): (FindingKind, String),
        source: Option<&ExampleSource>,
    ) {
        let detail = Some((location.on, pattern(location.label), pattern(&what)));
        let mut key =
            Key { kind, is_recorded: !location.is_open, program: location.program.to_owned(), detail };
        let count = self.counts.entry((kind, location.is_open)).or_default();
        if !self.groups.contains_key(&key) {
            *count += 1;
            key.detail.take_if(|_| *count > GROUPS);
        }
        if !self.groups.contains_key(&key) {
            let finding = self.new_finding(location, (kind, &what), source);
            self.groups.insert(key.clone(), Group { finding, newest: Default::default() });
        }
        let Some(Group { finding, newest }) = self.groups.get_mut(&key) else { return };
        if (newest.0.as_str(), newest.1) == (location.session, location.seq) {
            return;
        }
        finding.count += 1;
        if newest.0 != location.session {
            finding.session_count += 1;
            finding.sessions.extend((finding.sessions.len() < SESSIONS).then(|| location.session.to_owned()));
        }
        *newest = (location.session.to_owned(), location.seq);
        match key.detail {
            Some((_, label, words)) => {
                if finding.label != location.label {
                    finding.label = label;
                }
                if finding.what != what {
                    finding.what = words;
                }
            }
            None => {
                (finding.on, finding.label) = Default::default();
                finding.what = format!("all that fit none of the first {GROUPS} groups");
            }
        }
    }

    fn new_finding(
        &mut self,
        location: &Location,
        (kind, what): (FindingKind, &str),
        source: Option<&ExampleSource>,
    ) -> Finding {
        let example = source.map(|source| Example {
            session: location.session.to_owned(),
            seq: location.seq,
            turn: source.turn,
            way: source.way.map(str::to_owned),
            after: self.within_budget(outcome_json(source.after)),
            before: self.within_budget(source.before.map(outcome_json).unwrap_or_default()),
            event: self.within_budget(Json::of(&source.event)),
        });
        Finding {
            kind,
            open: location.is_open,
            program: location.program.to_owned(),
            on: location.on.to_owned(),
            label: location.label.to_owned(),
            what: what.to_owned(),
            count: 0,
            session_count: 0,
            sessions: Vec::new(),
            example,
        }
    }

    pub fn has_fault(&self) -> bool {
        self.groups.keys().any(|key| key.kind.is_fault())
    }

    fn within_budget(&mut self, value: Json) -> Json {
        let bytes = value.as_str().len();
        if bytes > SMALL_BYTES && self.example_bytes + bytes > EXAMPLE_BYTES {
            return format!("{bytes} bytes are left out").as_str().into();
        }
        self.example_bytes += bytes;
        value
    }

    /// Sorts the worst kind first. Within a kind, open continuations come first, and then larger groups.
    pub fn finish(self) -> Vec<Finding> {
        let mut groups = Vec::from_iter(self.groups);
        groups.sort_by_key(|(key, it)| {
            (key.kind, key.is_recorded, key.detail.is_none(), Reverse(it.finding.count))
        });
        groups.into_iter().map(|(_, group)| group.finding).collect()
    }
}

/// `text` with `#` for each word that looks like a number or an id, so that `order-17` and `order-18`
/// are one group. A word such as `step2` or `u64` stays.
pub(super) fn pattern(text: &str) -> String {
    let mut pattern = String::with_capacity(text.len());
    for piece in text.split_inclusive(|it: char| !it.is_alphanumeric()) {
        let word = piece.trim_end_matches(|it: char| !it.is_alphanumeric());
        let digits = word.bytes().filter(u8::is_ascii_digit).count();
        let is_hex = word.len() >= 4 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_id = digits > 0 && (digits == word.len() || digits > 2 || is_hex);
        pattern.extend([if is_id { "#" } else { word }, &piece[word.len()..]]);
    }
    pattern
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(findings: &mut Findings, (session, seq): (&str, u64), label: &str, kind: FindingKind, what: &str) {
        let location = Location { session, seq, is_open: true, program: "p", on: "join", label };
        findings.add(&location, (kind, what.to_owned()), None);
    }

    #[test]
    fn numbers_and_ids_do_not_split_a_group_and_a_location_counts_once() {
        assert_eq!(pattern("é order-17 step2 u64 9f3a-x100 face"), "é order-# step2 u64 #-# face");
        let mut findings = Findings::default();
        add(&mut findings, ("a", 1), "step1", FindingKind::Changed, "reply differs");
        for (location, label) in
            [(("a", 2), "due-1"), (("a", 2), "due-1"), (("a", 3), "due-2"), (("b", 3), "due-3")]
        {
            add(&mut findings, location, label, FindingKind::Fault, "no item 7");
        }
        let found = findings.finish();
        let groups: Vec<_> =
            found.iter().map(|it| (&*it.label, &*it.what, it.count, it.session_count)).collect();
        assert_eq!(groups, [("due-#", "no item 7", 3, 2), ("step1", "reply differs", 1, 1)]);
    }

    #[test]
    fn groups_and_their_sessions_are_bounded_and_all_is_counted() {
        let mut findings = Findings::default();
        for n in 1..=2000 {
            add(&mut findings, (&format!("s{n}"), 1), &"x".repeat(n), FindingKind::Fault, "boom");
        }
        let found = findings.finish();
        let rest = &found[GROUPS];
        assert_eq!((found.len(), rest.count, rest.session_count), (GROUPS + 1, 1900, 1900));
        assert_eq!((rest.sessions.len(), &*rest.label), (SESSIONS, ""));
    }
}
