//! Groups what a replay finds, in bounded memory.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use flatrun_kernel::json::Json;
use flatrun_kernel::program::{Event, Outcome};

use super::changes::spelled;
use super::{Example, Finding, FindingKind};

/// Groups of one kind, among recorded runs and again among open continuations. The rest share one more.
const GROUPS: usize = 100;
const SESSIONS: usize = 1000;
/// What the examples may take in all. After that, only small values are kept.
const EXAMPLE_BYTES: usize = 16 << 20;
const SMALL_BYTES: usize = 4096;

/// A recorded run, or an open continuation.
pub(super) struct Place<'a> {
    pub session: &'a str,
    pub seq: u64,
    pub is_open: bool,
    pub program: &'a str,
    pub on: &'static str,
    pub label: &'a str,
}

/// What an example is made of, if one is needed.
pub(super) struct Case<'a> {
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
    /// The kind of event, and the patterns of its label and of what was found. None for all the rest.
    detail: Option<(&'static str, String, String)>,
}

struct Group {
    finding: Finding,
    /// The session and `seq` of its newest member.
    newest: (String, u64),
}

#[derive(Default)]
pub(super) struct Findings {
    groups: BTreeMap<Key, Group>,
    counts: HashMap<(FindingKind, bool), usize>,
    example_bytes: usize,
}

impl Findings {
    /// One place counts once in a group, in however many ways it was tried.
    pub fn add(&mut self, place: &Place, (kind, what): (FindingKind, String), case: Option<&Case>) {
        let detail = Some((place.on, pattern(place.label), pattern(&what)));
        let mut key = Key { kind, is_recorded: !place.is_open, program: place.program.to_owned(), detail };
        let count = self.counts.entry((kind, place.is_open)).or_default();
        if !self.groups.contains_key(&key) {
            *count += 1;
            key.detail.take_if(|_| *count > GROUPS);
        }
        if !self.groups.contains_key(&key) {
            let finding = self.first(place, (kind, &what), case);
            self.groups.insert(key.clone(), Group { finding, newest: Default::default() });
        }
        let Some(Group { finding, newest }) = self.groups.get_mut(&key) else { return };
        if (newest.0.as_str(), newest.1) == (place.session, place.seq) {
            return;
        }
        finding.count += 1;
        if newest.0 != place.session {
            finding.session_count += 1;
            finding.sessions.extend((finding.sessions.len() < SESSIONS).then(|| place.session.to_owned()));
        }
        *newest = (place.session.to_owned(), place.seq);
        match key.detail {
            Some((_, label, words)) => {
                if finding.label != place.label {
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

    fn first(&mut self, place: &Place, (kind, what): (FindingKind, &str), case: Option<&Case>) -> Finding {
        let example = case.map(|case| Example {
            session: place.session.to_owned(),
            seq: place.seq,
            turn: case.turn,
            way: case.way.map(str::to_owned),
            after: self.fit(spelled(case.after)),
            before: self.fit(case.before.map(spelled).unwrap_or_default()),
            event: self.fit(Json::of(&case.event)),
        });
        Finding {
            kind,
            open: place.is_open,
            program: place.program.to_owned(),
            on: place.on.to_owned(),
            label: place.label.to_owned(),
            what: what.to_owned(),
            count: 0,
            session_count: 0,
            sessions: Vec::new(),
            example,
        }
    }

    fn fit(&mut self, value: Json) -> Json {
        let bytes = value.as_str().len();
        if bytes > SMALL_BYTES && self.example_bytes + bytes > EXAMPLE_BYTES {
            return format!("{bytes} bytes are left out").as_str().into();
        }
        self.example_bytes += bytes;
        value
    }

    /// The worst kind first. Within it, what is open, and then the larger groups.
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
        let place = Place { session, seq, is_open: true, program: "p", on: "join", label };
        findings.add(&place, (kind, what.to_owned()), None);
    }

    #[test]
    fn numbers_and_ids_do_not_split_a_group_and_a_place_counts_once() {
        assert_eq!(pattern("é order-17 step2 u64 9f3a-x100 face"), "é order-# step2 u64 #-# face");
        let mut findings = Findings::default();
        add(&mut findings, ("a", 1), "step1", FindingKind::Changed, "reply differs");
        for (place, label) in
            [(("a", 2), "due-1"), (("a", 2), "due-1"), (("a", 3), "due-2"), (("b", 3), "due-3")]
        {
            add(&mut findings, place, label, FindingKind::Fault, "no item 7");
        }
        let found = findings.finish();
        let told: Vec<_> =
            found.iter().map(|it| (&*it.label, &*it.what, it.count, it.session_count)).collect();
        assert_eq!(told, [("due-#", "no item 7", 3, 2), ("step1", "reply differs", 1, 1)]);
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
