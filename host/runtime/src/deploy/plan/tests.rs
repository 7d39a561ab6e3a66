use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use flatrun_config::Config;
use flatrun_executors::model::Models;
use flatrun_kernel::setup::REDUCER;
use flatrun_store::DEPLOYED;

use super::*;
use crate::deploy::agreement::HostState;
use crate::deploy::writers::Writers;

/// Files with one mapper, `a`. A test's digests are words: the code `bad` is refused, `slow` is
/// still being compiled, `lost` is missing, and any other loads.
fn files(mapper: &str, reducer: Option<&str>) -> Files {
    let mut config =
        Config::parse("[[mapper]]\nname = 'a'\ncomponent = 'builtin:agent'", Path::new("/")).unwrap();
    let sandbox = flatrun_sandbox::Sandbox::new("/dev/null/cache".into(), 1).unwrap();
    let mut files = Files::read(None, &mut config, &Writers::new(), &sandbox.interpreters);
    let template = files.programs.strategy.program.clone();
    let mut source = |name: &str, digest: &str| {
        files.code.insert(digest.to_owned(), Cow::Owned(digest.into()));
        let program = Program { name: name.to_owned(), digest: digest.to_owned(), ..template.clone() };
        ProgramSource { program, location: "a file".to_owned(), lasting_name: None, read_error: None }
    };
    files.programs.mappers = vec![source("a", mapper)];
    files.programs.reducer = reducer.map(|digest| source(REDUCER, digest));
    files
}

/// These files, on a local store that has adopted the programs of the files `before`.
fn inputs(files: Files, before: Option<Files>) -> Inputs {
    let sources = before.iter().flat_map(|files| files.programs.iter());
    let programs = sources.map(|source| (source.program.name.clone(), source.program.clone())).collect();
    let adopted = Adopted { programs, ..Adopted::default() };
    Inputs { files, adopted, published: None, edition: 0, prepared: Prepared::default() }
}

/// Gives `plan` each input that it asks for.
fn run(old: &Snapshot, mut inputs: Inputs) -> Result<Plan, Error> {
    loop {
        let planned = plan(old, &inputs);
        let Inputs { files, prepared, .. } = &mut inputs;
        match planned {
            Ok(plan) => return Ok(plan),
            Err(NoPlan::StoreDamaged(error)) => return Err(error),
            Err(NoPlan::NeedsPeers) => prepared.has_peers = Some(true),
            Err(NoPlan::NeedsCode { digest, .. }) => {
                let code = match digest.as_str() {
                    "bad" => Code::Refused("no".to_owned()),
                    "slow" => Code::Compiling,
                    "lost" => Code::Missing,
                    _ => Code::Loaded(Arc::new(Component::builtin(&[]))),
                };
                prepared.code.insert(digest, code);
            }
            Err(NoPlan::NeedsExecutors) => {
                prepared.executors = Some(Executors {
                    entries: BTreeMap::new(),
                    models: Arc::new(Models::new(files.config.models.clone(), files.config.secrets.clone())),
                    compiling_plugins: Vec::new(),
                    plugin_problems: Vec::new(),
                    sandbox_problem: None,
                    unknown_names: Vec::new(),
                });
            }
        }
    }
}

fn mapper_in_force(snapshot: &Snapshot) -> Option<&str> {
    snapshot.deployment.as_ref().map(|deployment| &*deployment.setup.mappers[0].digest)
}

#[test]
fn a_program_gets_its_new_code_if_that_loads_and_otherwise_its_adopted_code() {
    let refused = "cannot load `a` from a file: no";
    for (before, wanted, in_force, records) in [
        (Some("v1"), "v1", Some("v1"), vec![]),
        (Some("v1"), "v2", Some("v2"), vec!["a: v2".to_owned()]),
        (Some("v1"), "slow", Some("slow"), vec![]),
        (Some("v1"), "bad", Some("v1"), vec![format!("{refused}; the one before it goes on")]),
        (None, "bad", None, vec![refused.to_owned()]),
    ] {
        let before = before.map(|digest| files(digest, None));
        let plan = run(&Snapshot::default(), inputs(files(wanted, None), before)).unwrap();
        let written = plan.adoption.records.iter().map(|record| match record {
            Record::ProgramAdopted { program, digest: Some(digest), .. } => format!("{program}: {digest}"),
            Record::LoadFailed { reason } => reason.clone(),
            other => panic!("{other:?}"),
        });
        assert_eq!((mapper_in_force(&plan.snapshot), Vec::from_iter(written)), (in_force, records));
        assert_eq!(plan.adoption.tables.blobs.contains_key(wanted), wanted == "v2");
    }
    let error = run(&Snapshot::default(), inputs(files("bad", None), Some(files("lost", None))));
    assert!(error.is_err_and(|error| error.to_string().contains("it lacks the code of `a`")));
}

#[test]
fn a_new_reducer_runs_only_once_it_is_confirmed_or_pinned() {
    for (before, decided, pinned, in_force, asks) in [
        (None, None, None, None, true),
        (None, Some(false), None, None, true),
        (Some("old"), None, None, Some("old"), true),
        (Some("old"), Some(false), None, Some("old"), false),
        (Some("old"), Some(true), None, Some("new"), false),
        (Some("old"), None, Some("new"), Some("new"), false),
        (Some("old"), None, Some("other"), Some("old"), true),
    ] {
        let mut inputs = inputs(files("v1", Some("new")), Some(files("v1", before)));
        inputs.files.programs.reducer_sha256 = pinned.map(str::to_owned);
        inputs.adopted.decided = decided.map(|confirmed| ("new".to_owned(), confirmed));
        let deployment = run(&Snapshot::default(), inputs).unwrap().snapshot.deployment.unwrap();
        let Setup { reducer, unconfirmed_reducer, .. } = &*deployment.setup;
        let found = (reducer.as_ref().map(|reducer| &*reducer.digest), unconfirmed_reducer.is_some());
        assert_eq!(found, (in_force, asks), "{before:?} {decided:?} {pinned:?}");
    }
}

#[test]
fn a_failed_compile_brings_back_the_last_complete_deployment_or_says_why_there_is_none() {
    for (loads, in_force, failure) in [
        (&["v1", "slow", "slow", "bad"][..], "v1", None),
        (&["slow", "bad"], "slow", Some("cannot load `a` from a file: no")),
        (&["slow", "bad", "v1"], "v1", None),
    ] {
        let load = |old, digest: &&str| run(&old, inputs(files(digest, None), None)).unwrap().snapshot;
        let last = loads.iter().fold(Snapshot::default(), load);
        assert_eq!(mapper_in_force(&last), Some(in_force));
        assert_eq!(last.deployment.unwrap().load_failure().as_deref(), failure);
    }
}

/// The published rows of a shared store, and what each of its hosts has seen.
#[derive(Default)]
struct SharedStore {
    rows: Tables,
    seen: HashMap<&'static str, String>,
}

impl SharedStore {
    /// Whether the host publishes, with this mapper in its files and this build's built-in strategy.
    fn publishes(&mut self, name: &'static str, host: HostState, mapper: &str, build: &str) -> bool {
        let mut files = files(mapper, None);
        files.programs.strategy.program.digest = build.to_owned();
        let rows = self.rows.kv.entry(DEPLOYED.to_owned()).or_default();
        let host = HostState { seen: self.seen.get(name).cloned(), ..host };
        let published = Published::read(&files.programs, host, |key| Ok(rows.get(key).cloned().flatten()));
        let inputs = Inputs { published: Some(published.unwrap()), ..inputs(files, None) };
        let plan = run(&Snapshot::default(), inputs).unwrap();
        self.seen.extend(plan.seen.map(|digest| (name, digest)));
        plan.publication.map(|commit| rows.extend(commit.tables.kv[DEPLOYED].clone())).is_some()
    }
}

#[test]
fn a_new_build_publishes_its_built_ins_only_with_the_latest_files() {
    let mut store = SharedStore::default();
    let mut starts = |name, files, build| store.publishes(name, HostState::default(), files, build);
    assert!(starts("stale", "v1", "old") && starts("fresh", "v2", "old"));
    assert!(!starts("stale", "v1", "new") && !starts("stale-and-new-here", "v1", "new"));
    assert!(starts("fresh", "v2", "new"));
    assert!(!starts("laggard", "v2", "old") && !starts("fresh", "v2", "old"));
}

#[test]
fn a_host_publishes_changed_files_that_load_and_a_command_does_so_only_when_told() {
    let mut store = SharedStore::default();
    for (name, must_publish, mapper, publishes) in [
        ("server", false, "v1", true),
        ("server", false, "bad", false),
        ("command", false, "v2", false),
        ("command", true, "v2", true),
        ("server", false, "v1", false),
        ("server", true, "v1", true),
    ] {
        let host = HostState { is_for_one_command: name == "command", must_publish, ..HostState::default() };
        assert_eq!(store.publishes(name, host, mapper, "build"), publishes, "{name} {must_publish} {mapper}");
    }
}
