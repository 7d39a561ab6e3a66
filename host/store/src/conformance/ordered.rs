//! The tables that are read across sessions.

use std::cmp::Ordering;

use flatrun_kernel::queues::starting_with;

use super::*;
use crate::search::{Condition, Query};

/// Enough that an index is built in several pages, and that both ways to search are taken.
const SESSIONS: usize = 1300;
const KEYS: [&str; 3] = ["kind", "due", "rare"];

type Values = [Option<i64>; 3];

pub(crate) fn a_search_finds_what_a_plain_scan_does(store: &Subject) {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut all = BTreeMap::<String, (u64, Values)>::new();
    let mut change = |all: &mut BTreeMap<_, _>, one_in: usize| {
        let mut writes = Vec::new();
        for id in (0..SESSIONS).map(|n| format!("s{n}")) {
            if rng.usize(..one_in) == 0 {
                let (seq, values): &mut (u64, Values) = all.entry(id.clone()).or_default();
                *values = [(3, 9), (400, 9), (3, 1)]
                    .map(|(most, tenths)| (rng.u8(..10) < tenths).then(|| rng.i64(-1..most)));
                let kv = KEYS
                    .iter()
                    .zip(*values)
                    .map(|(key, value)| ((*key).to_owned(), value.as_ref().map(Json::of)));
                let tables =
                    Arc::new(Tables { kv: [("p".to_owned(), kv.collect())].into(), ..Tables::default() });
                writes.push(Write { tables, ..write(&id, *seq, &["x".into()], &[]) });
                *seq += 1;
            }
        }
        store.write(&Vec::from_iter(&writes)).unwrap();
    };
    change(&mut all, 1);
    let wanted = KEYS.map(|key| ("p".to_owned(), key.to_owned()));
    for wanted in [&wanted[..], &wanted[1..], &wanted] {
        while store.work_on_indexes(wanted).unwrap() {
            change(&mut all, 50);
        }
    }
    let erased = ["s7".to_owned()];
    store.holding(&erased, || store.erase(&erased)).unwrap();
    all.remove("s7");
    assert_eq!(store.wrongly_listed().unwrap(), []);
    let listed =
        store.ordered(Table::Indexed, &[Vec::new()..vec![0xff]], false, usize::MAX).unwrap().concat();
    assert_eq!(listed.len(), all.values().flat_map(|(_, values)| values).flatten().count());

    let (stored, mut rng) = (store.indexes().unwrap(), fastrand::Rng::with_seed(2));
    let indexes = KEYS.map(|key| stored.of("p", key).unwrap().clone());
    for _ in 0..40 {
        let conditions = Vec::from_iter((0..rng.u8(..3)).map(|_| {
            let key = rng.usize(..3);
            (
                key,
                rng.choice(["=", "=", "!=", "<", "<=", ">", ">="]).unwrap(),
                rng.i64(0..if key == 1 { 400 } else { 3 }),
            )
        }));
        let asked = rng.choice([None, Some(0), Some(1), Some(2)]).unwrap();
        let (descending, limit) = (asked.is_some() && rng.bool(), rng.usize(100..400));
        let holds = |values: &Values, &(key, operator, operand): &(usize, &str, i64)| match values[key]
            .map(|it| it.cmp(&operand))
        {
            Some(Ordering::Equal) => ["=", "<=", ">="].contains(&operator),
            Some(Ordering::Less) => ["!=", "<", "<="].contains(&operator),
            Some(Ordering::Greater) => ["!=", ">", ">="].contains(&operator),
            None => false,
        };
        let is_wanted = |id: &str| !id.ends_with('3');
        let sort = asked.or(conditions.iter().find(|it| it.1 != "=").map(|it| it.0));
        let met = all
            .iter()
            .filter(|(id, (_, values))| is_wanted(id) && conditions.iter().all(|it| holds(values, it)));
        let (mut right, missing): (Vec<_>, Vec<_>) = met
            .map(|(id, (_, values))| (sort.and_then(|key| values[key]), id))
            .partition(|it| it.0.is_some());
        right.sort_by(|one, other| if descending { other.cmp(one) } else { one.cmp(other) });

        let (mut found, mut after) = (Vec::new(), None);
        loop {
            let parsed = conditions.iter().map(|(key, operator, operand)| {
                (*key, Condition::parse(&format!("k{operator}{operand}")).unwrap())
            });
            let (conditions, wanted) = (parsed.collect(), &|id: &str, _: &Head| is_wanted(id));
            let page = store
                .search(Query {
                    indexes: &indexes,
                    conditions,
                    sort: asked,
                    descending,
                    after,
                    limit,
                    among: None,
                    wanted,
                })
                .unwrap();
            let Some(last) = page.last() else { break };
            after = Some(last.place.clone());
            found.extend(page.into_iter().map(|it| it.session));
        }
        assert!(
            found.iter().eq(right.iter().chain(&missing).map(|it| it.1)),
            "{conditions:?} by {asked:?} {descending}"
        );
    }
}

pub(crate) fn queued_rows_read_in_order_across_sessions(store: &Subject) {
    let rows = |rows: &[(&str, Option<&str>)]| {
        rows.iter().map(|(key, value)| ((*key).into(), value.map(Into::into))).collect()
    };
    let of = |session, after, queued: &[_], starts: &[_]| Write {
        tables: Arc::new(Tables { queued: rows(queued), starts: rows(starts), ..Tables::default() }),
        ..write(session, after, &["x".into()], &[])
    };
    let read = |limit| {
        let found = store.queued(&["w", "s", "z"].map(starting_with), limit).unwrap();
        Vec::from_iter(found.iter().map(|rows| String::from_utf8(rows.join(&b' ')).unwrap()))
    };
    let a = of("a", 0, &[("wx:", Some("2a")), ("wy:", Some("1a")), ("wz:", None)], &[("s:", Some("7"))]);
    store.write(&[&a, &of("b", 0, &[("wx:", Some("1b"))], &[("s:", Some("5"))])]).unwrap();
    assert_eq!([read(9), read(1)], [["wx:1b wx:2a wy:1a", "s:7", ""], ["wx:1b", "s:7", ""]]);
    store
        .write(&[
            &of("b", 1, &[("wx:", Some("3b"))], &[("s:", Some("8"))]),
            &of("a", 1, &[("wy:", None)], &[]),
        ])
        .unwrap();
    assert_eq!(read(9), ["wx:2a wx:3b", "s:8", ""]);
    let erased = ["b".to_owned()];
    store.holding(&erased, || store.erase(&erased)).unwrap();
    assert_eq!(
        (read(9), store.wrongly_listed().unwrap()),
        (["wx:2a", "s:8", ""].map(String::from).into(), Vec::new())
    );
}
