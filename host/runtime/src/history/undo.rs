//! Undoes the file changes of one turn, including those of the child sessions that the turn opened.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use flatrun_executors::files::Reversals;
use flatrun_kernel::attempt::kind::TIMEOUT;
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::names::child_id;
use flatrun_kernel::program::Seal;
use flatrun_kernel::record::{Deferral, FileChange, Record};
use flatrun_kernel::session::{Command, Request};
use flatrun_kernel::setup::Setup;
use flatrun_kernel::setup::executor::{ECHO, HTTP, IN_KERNEL, MODEL, SESSION, SHELL_JOBS};
use serde::{Deserialize, Serialize};

use super::Task;
use crate::runtime::Mail;

/// What an undo has done, or would do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Undone {
    /// The turn that made the changes.
    pub turn: u64,
    /// The files that have their earlier content again.
    pub restored: Vec<String>,
    /// The files that the turn had created.
    pub removed: Vec<String>,
    /// How often the turn used each executor, such as `shell`, whose changes cannot be undone.
    pub not_covered: BTreeMap<String, u64>,
}

#[derive(Default)]
struct Turn {
    /// Oldest first, each with its time.
    changes: Vec<(u64, FileChange)>,
    children: Vec<String>,
    others: BTreeMap<String, u64>,
    is_undone: bool,
}

/// Without a `turn`, undoes the newest turn that has changes left to undo. Without an `actor`, only reports
/// what would be undone.
pub fn undo(task: &Task, session: &str, turn: Option<u64>, actor: Option<String>) -> Result<Undone> {
    task.head(session)?;
    task.refuse_child(session, "undo")?;
    let (runtime, state) = (&task.runtime, task.store().load(session)?.0);
    if let Some(open) = state.open_turn() {
        return Err(Error::Conflict(format!(
            "turn {open} is still open; stop it or let it end, and then undo"
        )));
    }
    let deployment = runtime.deployer.current()?;
    let (number, Turn { mut changes, others, .. }) = find(task, session, turn, &deployment.setup)?;
    changes.sort_by_key(|(at, _)| *at);
    let changes: Vec<_> = changes.into_iter().rev().map(|(_, change)| change).collect();
    let cwd = runtime.deployer.session_folder(&state.origin().cwd);
    let scope = (&deployment.config, &runtime.deployer.toolboxes.off_limits, cwd.as_path());
    let refused = |why| Error::Conflict(format!("turn {number} is not undone: {why}"));
    let plan = Reversals::plan(scope, &changes, |digest| task.store().blob(digest).ok().flatten())
        .map_err(refused)?;
    let paths = |exists: bool| {
        plan.files.iter().filter(|it| it.then.is_some() == exists).map(|it| it.path.clone()).collect()
    };
    let undone = Undone { turn: number, restored: paths(true), removed: paths(false), not_covered: others };
    if let Some(actor) = actor {
        plan.carry_out().map_err(refused)?;
        // The record also lists the files that an earlier try at this undo had restored.
        let paths =
            changes.into_iter().map(|change| change.path).collect::<BTreeSet<_>>().into_iter().collect();
        let request = Request { actor, command: Command::Undone { turn: number, paths } };
        runtime.wait_for(runtime.ask(session, |reply| Mail::Control { request, reply }))?;
    }
    Ok(undone)
}

fn find(task: &Task, session: &str, wanted: Option<u64>, setup: &Setup) -> Result<(u64, Turn)> {
    let mut uncovered = false;
    for (number, mut turn) in turns(task, session, setup)?.into_iter().rev() {
        if wanted.is_some_and(|wanted| wanted != number) || (turn.is_undone && wanted.is_none()) {
            continue;
        }
        if turn.is_undone {
            return Err(Error::Conflict(format!("turn {number} is undone already")));
        }
        while let Some(child) = turn.children.pop() {
            // A child that was cancelled at once was never opened, and has no journal.
            let below = task.store().head(&child)?.map(|_| turns(task, &child, setup)).transpose()?;
            for Turn { changes, children, others, .. } in below.unwrap_or_default().into_values() {
                turn.changes.extend(changes);
                turn.children.extend(children);
                others
                    .into_iter()
                    .for_each(|(executor, count)| *turn.others.entry(executor).or_default() += count);
            }
        }
        if !turn.changes.is_empty() {
            return Ok((number, turn));
        }
        uncovered |= !turn.others.is_empty();
    }
    let which = wanted.map_or_else(|| "no turn has".to_owned(), |turn| format!("turn {turn} has no"));
    let but = if uncovered { "; what commands and other tools change is not kept" } else { "" };
    Err(Error::NotFound(format!("{which} changes by the file tools to take back{but}")))
}

/// Collects the changes of each turn. Background work counts for the turn that began last. In a fork, only
/// changes after the fork point count.
fn turns(task: &Task, session: &str, setup: &Setup) -> Result<BTreeMap<u64, Turn>> {
    let (mut turns, mut number) = (BTreeMap::<u64, Turn>::new(), 0);
    // For each work item with a running attempt, the turn under which its change is listed.
    let mut changing = HashMap::new();
    task.each_line(session, task.head(session)?.seq, |_, line| {
        match line.record {
            Record::SessionForked { .. } => turns.clear(),
            Record::TurnStarted { turn, .. } => number = turn,
            Record::FilesUndone { turn, .. } => turns.entry(turn).or_default().is_undone = true,
            Record::FileChanging(change) => {
                changing.insert(change.work, number);
                let turn = turns.entry(number).or_default();
                turn.is_undone = false;
                turn.changes.push((line.at, change));
            }
            Record::WorkStarted { work, executor, attempt, .. } if executor == SESSION => {
                turns.entry(number).or_default().children.push(child_id(session, work, attempt));
            }
            Record::WorkStarted { executor, .. } if may_change_files(&executor, setup) => {
                *turns.entry(number).or_default().others.entry(executor).or_default() += 1;
            }
            Record::WorkSealed { work, seal, .. } => {
                let was_refused = matches!(seal, Seal::Failed(failure) if failure.kind != TIMEOUT);
                let turn = changing.remove(&work).filter(|_| was_refused).and_then(|it| turns.get_mut(&it));
                if let Some(turn) = turn {
                    let last = turn.changes.iter().rposition(|(_, change)| change.work == work);
                    last.map(|at| turn.changes.remove(at));
                }
            }
            // The change may or may not have been made. Keep it listed; the file's digest will tell.
            Record::WorkDeferred { work, cause: Deferral::Failure | Deferral::Crash, .. } => {
                _ = changing.remove(&work)
            }
            _ => {}
        }
        Ok(())
    })?;
    Ok(turns)
}

/// Whether the executor may change files without recording the change in the store.
fn may_change_files(executor: &str, setup: &Setup) -> bool {
    let is_kept = setup.rules(executor).is_some_and(|rules| {
        rules.regeneratable || rules.files == Some(flatrun_kernel::setup::FileUse::Changes)
    });
    !is_kept && !IN_KERNEL.contains(&executor) && ![ECHO, HTTP, MODEL, SHELL_JOBS].contains(&executor)
}
