//! A group of writes, as the arrays that one call of `flatrun.commit` or `flatrun.upgrade` takes.

use std::collections::BTreeMap;
use std::sync::Arc;

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::Json;
use serde::Serialize;

use super::{Params, Postgres, bigint, column, only};
use crate::keys::Table;
use crate::rows::{each_row, journal_rows, refers_to, start_rows};
use crate::search::Indexes;
use crate::upgrade::Upgrade;
use crate::{DEPLOYED, HOST, Store, Write};

const COMMIT: &str =
    "SELECT flatrun.commit($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16,
    $17, $18, $19, $20, $21, $22, $23, $24, $25) AS done";
const UPGRADE: &str = "SELECT flatrun.upgrade($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)";

/// The columns of the heads that are not plain numbers.
#[derive(Default)]
struct Heads<'a> {
    sessions: Vec<&'a str>,
    states: Vec<String>,
    last_turns: Vec<Option<String>>,
    failures: Vec<Option<String>>,
    failed_ats: Vec<Option<i64>>,
    helds: Vec<bool>,
}

#[derive(Default)]
struct Lines<'a> {
    sessions: Vec<&'a str>,
    seqs: Vec<i64>,
    texts: Vec<&'a str>,
}

#[derive(Default)]
struct Entries<'a> {
    sessions: Vec<&'a str>,
    kinds: Vec<i8>,
    keys: Vec<Vec<u8>>,
    values: Vec<Option<Vec<u8>>>,
}

impl<'a> Entries<'a> {
    fn push(&mut self, session: &'a str, table: Table, key: &[u8], value: Option<&[u8]>) {
        self.sessions.push(session);
        self.kinds.push(table as i8);
        self.keys.push(key.to_vec());
        self.values.push(value.map(<[u8]>::to_vec));
    }
}

fn columns<'a>(
    writes: impl Iterator<Item = &'a Write>,
    indexes: &Indexes,
) -> Result<(Heads<'a>, Lines<'a>, Entries<'a>)> {
    let (mut heads, mut lines, mut entries) = (Heads::default(), Lines::default(), Entries::default());
    for write in writes {
        heads.sessions.push(&write.session);
        heads.states.push(text(&write.head.state).trim_matches('"').to_owned());
        heads.last_turns.push(write.head.last_turn.as_ref().map(text));
        heads.failures.push(write.head.failed.as_ref().map(text));
        heads.failed_ats.push(write.head.failed_at().map(bigint));
        heads.helds.push(write.head.is_held());
        for (seq, row) in journal_rows(write) {
            lines.sessions.push(&write.session);
            lines.seqs.push(bigint(seq));
            lines.texts.push(str::from_utf8(row).map_err(Error::damaged)?);
        }
        each_row(write, indexes, |table, key, value| entries.push(&write.session, table, key, value));
    }
    Ok((heads, lines, entries))
}

fn text(value: &impl Serialize) -> String {
    Json::of(value).as_str().to_owned()
}

impl Postgres {
    pub(super) fn commit_group(&self, writes: &[&Write]) -> Result<()> {
        // Every try has the same mark, since one that seemed to fail may have been stored.
        let mark = flatrun_system::random::number().cast_signed();
        loop {
            let indexes = Arc::clone(&self.indexes.read());
            if self.try_commit(writes, mark, &indexes)? {
                return Ok(());
            }
            let stored = (self as &dyn Store).indexes()?;
            if stored.version == indexes.version {
                return Err(Error::damaged("the list of search indexes does not have its version"));
            }
            *self.indexes.write() = Arc::new(stored);
        }
    }

    /// Gives false if the store has other indexes by now.
    fn try_commit(&self, writes: &[&Write], mark: i64, indexes: &Indexes) -> Result<bool> {
        let (heads, lines, mut entries) = columns(writes.iter().copied(), indexes)?;
        // All hosts write these rows. They come last and in order, so that two commits cannot deadlock.
        start_rows(writes).into_iter().for_each(|(key, value)| entries.push(HOST, Table::Queued, key, value));
        // Sorted, so that two hosts which store the same blobs cannot deadlock.
        let blobs: BTreeMap<_, _> = writes.iter().flat_map(|write| &write.tables.blobs).collect();
        let loose = blobs.keys().filter(|digest| !writes.iter().any(|write| refers_to(write, digest)));
        let loose = Vec::from_iter(loose.map(|&digest| digest.as_bytes()));
        let (digests, contents): (Vec<_>, Vec<_>) =
            blobs.into_iter().map(|(digest, bytes)| (digest.as_bytes(), bytes)).unzip();
        let is_new_edition =
            writes.iter().any(|write| write.session == HOST && write.tables.kv.contains_key(DEPLOYED));
        let each =
            |number: fn(&Write) -> u64| Vec::from_iter(writes.iter().map(|write| bigint(number(write))));
        let params: Params = &[
            &mark,
            &is_new_edition,
            &heads.sessions,
            &each(|write| write.after),
            &each(|write| write.head.seq),
            &each(|write| write.head.at),
            &heads.states,
            &each(|write| write.head.turn),
            &Vec::from_iter(writes.iter().map(|write| write.head.due.map(bigint))),
            &heads.last_turns,
            &heads.failures,
            &heads.failed_ats,
            &heads.helds,
            &lines.sessions,
            &lines.seqs,
            &lines.texts,
            &entries.sessions,
            &entries.kinds,
            &entries.keys,
            &entries.values,
            &digests,
            &contents,
            &loose,
            &i64::from(indexes.version),
        ];
        let bytes = writes.iter().map(|write| write.size()).sum();
        column(&only(self.call_as_host(&self.current_lease(), COMMIT, params, bytes)?)?, "done")
    }
}

impl Upgrade for Postgres {
    fn progress(&self) -> Result<Option<String>> {
        column(&only(self.query("SELECT upgraded FROM flatrun.meta", &[])?)?, "upgraded")
    }

    fn advance(&self, from: &str, to: Option<&str>, writes: &[Write]) -> Result<()> {
        let (heads, _, entries) = columns(writes.iter(), &Indexes::default())?;
        let params: Params = &[
            &from,
            &to,
            &heads.sessions,
            &heads.states,
            &heads.last_turns,
            &heads.failures,
            &heads.failed_ats,
            &heads.helds,
            &entries.sessions,
            &entries.kinds,
            &entries.keys,
            &entries.values,
        ];
        self.query_as_host(UPGRADE, params).map(drop)
    }
}
