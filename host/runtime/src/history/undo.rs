//! Takes back the file changes of one turn, with those of the child sessions that it opened.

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
    /// The turn whose changes they are.
    pub turn: u64,
    /// The files that have their earlier content again.
    pub restored: Vec<String>,
    /// The files that the turn had made.
    pub removed: Vec<String>,
    /// How often the turn used each executor, such as `shell`, whose changes no undo takes back.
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

/// With no `turn`, the newest whose changes stand. With no `actor`, it only says what it would do.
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
    let place = (&deployment.config, &runtime.deployer.toolboxes.off_limits, cwd.as_path());
    let refused = |why| Error::Conflict(format!("turn {number} is not undone: {why}"));
    let plan = Reversals::plan(place, &changes, |digest| task.store().blob(digest).ok().flatten())
        .map_err(refused)?;
    let paths = |exists: bool| {
        plan.files.iter().filter(|it| it.then.is_some() == exists).map(|it| it.path.clone()).collect()
    };
    let undone = Undone { turn: number, restored: paths(true), removed: paths(false), not_covered: others };
    if let Some(actor) = actor {
        plan.carry_out().map_err(refused)?;
        // Those that an earlier try had put back are told of too.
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
            // One that was cancelled at once was never opened.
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

/// Background work counts for the turn that began last. A fork's count from the fork on.
fn turns(task: &Task, session: &str, setup: &Setup) -> Result<BTreeMap<u64, Turn>> {
    let (mut turns, mut number) = (BTreeMap::<u64, Turn>::new(), 0);
    // For each attempt that is under way, the turn that has its change.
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
            // Whether it was made is not known, and the file's digest will tell.
            Record::WorkDeferred { work, cause: Deferral::Failure | Deferral::Crash, .. } => {
                _ = changing.remove(&work)
            }
            _ => {}
        }
        Ok(())
    })?;
    Ok(turns)
}

/// In some way that the store does not keep.
fn may_change_files(executor: &str, setup: &Setup) -> bool {
    let is_kept = setup.rules(executor).is_some_and(|rules| {
        rules.regeneratable || rules.files == Some(flatrun_kernel::setup::FileUse::Changes)
    });
    !is_kept && !IN_KERNEL.contains(&executor) && ![ECHO, HTTP, MODEL, SHELL_JOBS].contains(&executor)
}
