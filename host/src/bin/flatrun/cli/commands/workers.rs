//! `flatrun workers`.

use anyhow::Result;
use flatrun::WorkerSummary;

use crate::cli::exit::Exit;
use crate::cli::link::{Link, Route};
use crate::cli::output::Output;

pub(in crate::cli) async fn run(link: &Link, out: Output) -> Result<Exit> {
    let workers: Vec<WorkerSummary> = link.get(Route::host("workers")).await?;
    if out.json {
        workers.iter().try_for_each(|worker| out.value(worker))?;
    } else if workers.is_empty() {
        out.line("The config has no [worker.NAME].")?;
    } else {
        out.table(["WORKER", "TASK", "WAITING", "NOTE"], workers.into_iter().flat_map(rows))?;
    }
    Ok(Exit::Done)
}

fn rows(WorkerSummary { worker, tasks, mut waiting, .. }: WorkerSummary) -> Vec<[String; 4]> {
    let row =
        |task: String, count: u64, note: &str| [worker.clone(), task, count.to_string(), note.to_owned()];
    let mut rows = Vec::from_iter(tasks.into_iter().map(|task| {
        let notes = [task.parameters.map(|_| "tool"), task.repeatable.then_some("repeatable")];
        let count = waiting.remove(&task.name).unwrap_or(0);
        row(task.name, count, &Vec::from_iter(notes.into_iter().flatten()).join(", "))
    }));
    rows.extend(waiting.into_iter().map(|(task, count)| row(task, count, "not declared")));
    if rows.is_empty() {
        rows.push(row(String::new(), 0, "it has never connected"));
    }
    rows
}
