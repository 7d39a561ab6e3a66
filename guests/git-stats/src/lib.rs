//! Totals a repository's history. `scripts/git-log-lines` prints the messages, one for each commit.
//!
//! A commit's files are grouped by top-level folder, and each group goes to a child session, which runs
//! this same program on the topic `measure`. The join adds their answers to the totals in KV. The text
//! `report` is answered with a table, and `totals` with the same figures as JSON.

mod measure;
mod report;
mod totals;

use std::collections::BTreeMap;

use flatrun_guest::executor::Child;
use flatrun_guest::{Context, Json, Result, all, fault, json, on_message, step};
use measure::{File, Measures};
use report::Report;
use serde::Deserialize;

const MEASURE: &str = "measure";
/// Child sessions that run at once for one commit.
const CHILDREN: u32 = 8;

#[derive(Deserialize)]
struct Commit {
    commit: String,
    author: String,
    files: Vec<File>,
}

#[on_message]
fn receive(cx: &mut Context, body: Json) -> Result {
    match body.parse::<String>().as_deref() {
        Ok("report") => cx.reply(Report::read(cx)?.to_string()),
        Ok("totals") => cx.reply(Report::read(cx)?),
        Ok(other) => fault!("expected a commit, `report` or `totals`, not {other:?}"),
        Err(_) => match body.parse() {
            Ok(commit) => fan_out(cx, commit)?,
            Err(why) => fault!("not a commit as git-log-lines prints it: {why}"),
        },
    }
    Ok(())
}

fn fan_out(cx: &mut Context, Commit { commit, author, files }: Commit) -> Result {
    if totals::has(cx, &commit)? {
        cx.reply(json!({"commit": commit, "counted": false}));
        return Ok(());
    }
    let mut areas: BTreeMap<String, Vec<File>> = BTreeMap::new();
    for file in files {
        areas.entry(file.area().to_owned()).or_default().push(file);
    }
    let children = all(areas.values().map(|files| Child::new(files).topic(MEASURE))).limit(CHILDREN);
    cx.spawn(children.then(tally { commit, author, areas: areas.into_keys().collect() }));
    Ok(())
}

/// This runs in a child session.
#[on_message(MEASURE)]
fn measure_area(cx: &mut Context, files: Vec<File>) {
    cx.reply(measure::by_language(&files));
}

#[step(label = "Tally")]
fn tally(
    cx: &mut Context,
    measures: Vec<Measures>,
    commit: String,
    author: String,
    areas: Vec<String>,
) -> Result {
    // A steer can start the same commit twice.
    let counted = !totals::has(cx, &commit)?;
    if counted {
        totals::add(cx, &commit, &author, areas.into_iter().zip(measures))?;
    }
    cx.reply(json!({"commit": commit, "counted": counted}));
    Ok(())
}

flatrun_guest::mapper!([receive, measure_area, tally]);

#[cfg(test)]
mod tests;
