//! Which code each program gets: the wanted code if it loads, and otherwise what the store last adopted.

use std::sync::Arc;

use flatrun_kernel::error::Error;
use flatrun_kernel::json::Json;
use flatrun_kernel::record::Record;
use flatrun_kernel::setup::{Program, REDUCER, Setup};
use flatrun_kernel::state::Tables;

use super::{Code, Commit, Inputs, NoPlan};
use crate::deploy::program_set::{ProgramSet, ProgramSource};

/// The setup that goes into force, with no executors yet. The code of each program is loaded or being compiled.
///
/// `None` if some program has neither code that loads nor any adopted code to fall back on.
pub(super) fn select(
    inputs: &Inputs,
    wanted: &ProgramSet<ProgramSource>,
    problems: &mut Vec<String>,
) -> Result<Option<Setup>, NoPlan> {
    let mut pick = |source: &ProgramSource| {
        let Some(problem) = inputs.problem(source)? else {
            return Ok(Some(Arc::new(source.program.clone())));
        };
        let earlier = last_adopted(inputs, &source.program.name)?;
        let then = if earlier.is_some() { "; the one before it goes on" } else { "" };
        problems.push(format!("{problem}{then}"));
        Ok(earlier)
    };
    let mappers = wanted.mappers.iter().map(&mut pick).collect::<Result<Vec<_>, _>>()?;
    let strategy = pick(&wanted.strategy)?;
    let reducer = wanted.reducer.as_ref().map(pick).transpose()?;
    let (Some(mappers), Some(strategy), None | Some(Some(_))) =
        (mappers.into_iter().collect(), strategy, &reducer)
    else {
        return Ok(None);
    };
    let config = &inputs.files.config;
    let mut selected = Setup {
        mappers,
        reducer: reducer.flatten(),
        unconfirmed_reducer: None,
        screen: wanted.reducer_screens,
        strategy,
        compact: config.compact.rules,
        delivery: config.delivery,
        lane_depth: config.lane_depth,
        restarts: config.restarts.clone(),
        executors: Default::default(),
        rates: config.rates.clone(),
        queues: config.queues.clone(),
        windows: config.models.iter().map(|(name, model)| (name.clone(), model.context_window)).collect(),
    };

    let (adopted, pinned) = (&inputs.adopted, wanted.reducer_sha256.as_ref());
    let is_confirmed = |digest: &String| {
        pinned == Some(digest)
            || adopted.programs.get(REDUCER).is_some_and(|reducer| reducer.digest == *digest)
            || adopted.decided == Some((digest.clone(), true))
    };
    if let Some(candidate) = selected.reducer.take_if(|reducer| !is_confirmed(&reducer.digest)) {
        let digest = &candidate.digest;
        if pinned.is_some() {
            problems.push(format!("the reducer's SHA-256 is {digest}, not the `sha256` in the config"));
        }
        selected.reducer = last_adopted(inputs, REDUCER)?;
        let is_rejected = adopted.decided == Some((digest.clone(), false)) && selected.reducer.is_some();
        selected.unconfirmed_reducer = (!is_rejected).then(|| digest.clone());
    }
    Ok(Some(selected))
}

fn last_adopted(inputs: &Inputs, name: &str) -> Result<Option<Arc<Program>>, NoPlan> {
    let Some(program) = inputs.adopted.programs.get(name) else { return Ok(None) };
    let error = match inputs.code(program)? {
        Code::Loaded(_) | Code::Compiling => return Ok(Some(Arc::new(program.clone()))),
        Code::Refused(why) => Error::Store(format!("the stored code of `{name}` does not load: {why}")),
        Code::Missing => Error::damaged(format_args!("it lacks the code of `{name}`")),
    };
    Err(NoPlan::StoreDamaged(error))
}

/// The records and rows that tell the store of new problems, and of programs that have changed.
pub(super) fn adoption(inputs: &Inputs, selected: Option<&Setup>, problems: &[String]) -> Commit {
    let before = &inputs.adopted;
    let mut after = before.clone();
    // Hosts that share a store each have their own problems. If each wrote them at every load, each
    // write would cause a load on the others, for ever.
    let own_before = inputs.published.as_ref().and_then(|it| it.host.stored_problems.as_deref());
    if own_before != Some(problems) {
        after.problems = problems.to_vec();
    }
    if let Some(selected) = selected {
        // Code is adopted only once it is known to load.
        let adopted = selected.programs().filter_map(|program| {
            if inputs.is_loaded(program) { Some(program) } else { before.programs.get(&program.name) }
        });
        after.programs = adopted.map(|program| (program.name.clone(), program.clone())).collect();
        // A confirmation serves once: a reducer that is removed and comes back is asked about again.
        let is_compiling = selected.reducer.as_ref().is_some_and(|reducer| !inputs.is_loaded(reducer));
        after.decided.take_if(|(_, confirmed)| *confirmed && !is_compiling);
    }
    let mut tables = if after == *before { Tables::default() } else { after.tables() };

    let is_stored =
        |problem| before.problems.contains(problem) || own_before.is_some_and(|own| own.contains(problem));
    let new_problems = problems.iter().filter(|problem| !is_stored(problem));
    let mut records =
        Vec::from_iter(new_problems.map(|reason| Record::LoadFailed { reason: reason.clone() }));
    for program @ Program { name, digest, settings, .. } in after.programs.values() {
        if before.programs.get(name).is_none_or(|old| (&old.digest, &old.settings) != (digest, settings)) {
            records.push(Record::ProgramAdopted {
                program: name.clone(),
                digest: Some(digest.clone()),
                settings: settings.clone(),
            });
            inputs.store_code(program, &mut tables);
        }
    }
    for name in before.programs.keys().filter(|name| !after.programs.contains_key(*name)) {
        records.push(Record::ProgramAdopted { program: name.clone(), digest: None, settings: Json::null() });
    }
    Commit { records, tables }
}
