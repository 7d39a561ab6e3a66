//! A group of writes, as the arrays that one call of `flatrun.commit` takes.

use std::collections::BTreeMap;

use flatrun_kernel::json::Json;

use super::{Postgres, bigint};
use crate::error::{Error, Result};
use crate::store::{DEPLOYED, HOST, Write};

const COMMIT: &str = "SELECT flatrun.commit($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19)";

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

impl Postgres {
    pub(super) fn commit_group(&self, writes: &[&Write]) -> Result<()> {
        let (mut lines, mut entries) = (Lines::default(), Entries::default());
        for write in writes {
            for (seq, row) in write.journal_rows() {
                lines.sessions.push(&write.session);
                lines.seqs.push(bigint(seq));
                lines.texts.push(str::from_utf8(row).map_err(Error::damaged)?);
            }
            write.each_row(|table, key, value| {
                entries.sessions.push(&write.session);
                entries.kinds.push(table as i8);
                entries.keys.push(key.to_vec());
                entries.values.push(value.map(<[u8]>::to_vec));
            });
        }
        // In order, so that two hosts which bring the same ones cannot deadlock.
        let blobs: BTreeMap<_, _> = writes.iter().flat_map(|write| &write.tables.blobs).collect();
        let (digests, contents): (Vec<_>, Vec<_>) =
            blobs.into_iter().map(|(digest, bytes)| (digest.as_bytes(), bytes)).unzip();
        let is_new_edition =
            writes.iter().any(|write| write.session == HOST && write.tables.kv.contains_key(DEPLOYED));
        let each =
            |number: fn(&Write) -> u64| Vec::from_iter(writes.iter().map(|write| bigint(number(write))));
        let state = |write: &&Write| Json::of(&write.head.state).as_str().trim_matches('"').to_owned();
        self.call_as(
            &self.term(),
            COMMIT,
            &[
                &crate::random::number().cast_signed(),
                &is_new_edition,
                &Vec::from_iter(writes.iter().map(|write| &write.session)),
                &each(|write| write.after),
                &each(|write| write.head.seq),
                &each(|write| write.head.at),
                &Vec::from_iter(writes.iter().map(state)),
                &each(|write| write.head.turn),
                &Vec::from_iter(writes.iter().map(|write| write.head.due.map(bigint))),
                &lines.sessions,
                &lines.seqs,
                &lines.texts,
                &entries.sessions,
                &entries.kinds,
                &entries.keys,
                &entries.values,
                &digests,
                &contents,
            ],
            writes.iter().map(|write| write.size()).sum(),
        )
        .map(drop)
    }
}
