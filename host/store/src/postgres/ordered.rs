//! The statements for queued work and search. Each serves many ranges or sessions with one round trip.

use std::ops::Range;

use flatrun_kernel::error::Result;
use flatrun_kernel::json::mend_text;

use super::{Params, Postgres, bigint, column, count, head, only};
use crate::keys::Table;
use crate::search::{Fill, Indexes, LookedUp, VALUE_START};

impl Postgres {
    pub(super) fn read_ordered(
        &self,
        table: Table,
        ranges: &[Range<Vec<u8>>],
        reverse: bool,
        limit: usize,
    ) -> Result<Vec<Vec<Vec<u8>>>> {
        // The kind is in the statement's text, so that the planner can use that kind's index.
        let (kind, order) = (char::from(table as u8), if reverse { "DESC" } else { "" });
        let sql = format!(
            "SELECT ARRAY(
                SELECT key || value FROM flatrun.entries WHERE kind = '{kind}' AND key || value >= first AND key || value < past
                ORDER BY 1 {order} LIMIT $3
            ) AS found FROM unnest($1::bytea[], $2::bytea[]) WITH ORDINALITY AS _ (first, past, place) ORDER BY place"
        );
        let (starts, ends): (Vec<_>, Vec<_>) = ranges.iter().map(|range| (&range.start, &range.end)).unzip();
        self.query(&sql, &[&starts, &ends, &bigint(limit)])?.iter().map(|row| column(row, "found")).collect()
    }

    pub(super) fn look_up_each(
        &self,
        sessions: &[String],
        keys: &[Vec<u8>],
    ) -> Result<Vec<Option<LookedUp>>> {
        let sql = "SELECT place, stored.*, ARRAY(
                SELECT (SELECT substring(value FOR $3) FROM flatrun.entries WHERE session = wanted AND kind = 'k' AND key = name)
                FROM unnest($2::bytea[]) WITH ORDINALITY AS _ (name, number) ORDER BY number
            ) AS starts
            FROM unnest($1::text[]) WITH ORDINALITY AS _ (wanted, place),
                LATERAL (SELECT * FROM flatrun.sessions WHERE id = wanted AND seq > 0 LIMIT 1) AS stored";
        let mut found = vec![None; sessions.len()];
        for row in self.query(sql, &[&sessions, &keys, &(VALUE_START as i32)])? {
            found[count(&row, "place")? as usize - 1] = Some((head(&row)?, column(&row, "starts")?));
        }
        Ok(found)
    }

    pub(super) fn read_first_lines(&self, sessions: &[String]) -> Result<Vec<Option<String>>> {
        let sql = "SELECT (SELECT split_part(lines, E'\\n', 1) FROM flatrun.journal WHERE session = wanted ORDER BY seq LIMIT 1) AS line
            FROM unnest($1::text[]) WITH ORDINALITY AS _ (wanted, place) ORDER BY place";
        let line = |row| Ok(column::<Option<&str>>(row, "line")?.map(|line| mend_text(line).into_owned()));
        self.query(sql, &[&sessions])?.iter().map(line).collect()
    }

    pub(super) fn write_indexes(&self, from: &Indexes, to: &Indexes, fills: &[Fill]) -> Result<bool> {
        let sql = "SELECT flatrun.change_indexes($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) AS done";
        let params: Params = &[
            &Indexes::row_key(),
            &from.to_row(),
            &to.to_row(),
            &i64::from(to.version),
            &(VALUE_START as i32),
            &Vec::from_iter(fills.iter().map(|fill| &fill.session)),
            &Vec::from_iter(fills.iter().map(|fill| &fill.key)),
            &Vec::from_iter(fills.iter().map(|fill| &fill.value)),
            &Vec::from_iter(fills.iter().map(|fill| &fill.source.0)),
            &Vec::from_iter(fills.iter().map(|fill| &fill.source.1)),
        ];
        column(&only(self.query_as_host(sql, params)?)?, "done")
    }
}
