//! What a machine does only once.

use super::*;

#[test]
fn projects_share_one_compiled_interpreter_for_programs_and_plugins() {
    let home = tempfile::tempdir().unwrap();
    let run = |project: &Project, args: &[&str]| {
        let ran =
            project.command(args).env_remove("FLATRUN_CACHE").env("HOME", home.path()).output().unwrap();
        assert!(ran.status.success(), "{ran:?}");
        String::from_utf8(ran.stderr).unwrap()
    };
    let compiled = || {
        let engines = fs::read_dir(home.path().join(".cache/flatrun/interpreters")).unwrap();
        let files =
            engines.flat_map(|engine| fs::read_dir(engine.unwrap().path()).unwrap()).map(Result::unwrap);
        Vec::from_iter(files.map(|file| (file.path(), file.metadata().unwrap().modified().unwrap())))
    };
    assert_says(&run(&TYPESCRIPT.project(), &["send", "s", "hi"]), &["compiling the interpreter"]);
    let before = compiled();

    let other = TYPESCRIPT.project();
    other.write("word.ts", TYPESCRIPT.saying("two"));
    other.write("tools.ts", TYPESCRIPT.plugin);
    assert_eq!(run(&other, &["send", "s", "hi"]) + &run(&other, &["check", "tools.ts"]), "");
    assert_eq!(compiled(), before);
}

#[test]
fn a_python_runtime_that_is_missing_or_altered_is_refused() {
    let project = PYTHON.project();
    project.write("altered.crate", "not the crate");
    for (copy, why) in [("missing.crate", "No such file"), ("altered.crate", "SHA-256")] {
        let env = [("FLATRUN_CACHE", "empty"), ("FLATRUN_PYTHON_RUNTIME", copy)];
        let refused = project.start_with(&["send", "s", "hi"], &env).wait().exits(2);
        assert_says(&refused.stderr, &["cannot get Python's runtime", copy, why]);
    }
}
