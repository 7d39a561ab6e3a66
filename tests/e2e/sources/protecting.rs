//! No grant reaches a program's sources, and no program holds a secret's file.

use super::*;

/// Grants the whole folder to the file tools and to sandboxed commands, which the mapper `q` may use.
fn granting_everything(language: &Language) -> Project {
    let project = language.project();
    project.configure(&format!(
        "[plugin.files]\ncomponent = 'builtin:files'\nwrite = {{ '/w' = '.' }}\napproval = 'allow'\n\
         [shell]\nsandbox = 'workspace'\n\
         [[mapper]]\nname = 'q'\ncomponent = '$GUESTS/puppet.wasm'\nallow = ['*']\ntopics = ['do']\n{}topics = ['chat']",
        language.table()
    ));
    project
}

fn work(project: &Project, executor: &str, input: Value) -> Value {
    let steps = doing(json!([spawn(executor, input, json!(["reply-event"]))]));
    seal(&project.run(&["send", "t", "--topic", "do", "--data", &steps]).exits(0).line()).clone()
}

#[track_caller]
fn assert_out_of_reach(project: &Project, files: &[&str]) {
    let write =
        |file: &str| work(project, "files_write", json!({ "path": format!("/w/{file}"), "content": "x" }));
    let ordinary = write(&format!("{}.txt", fastrand::u32(..)));
    assert!(ordinary.get("ok").is_some(), "{ordinary}");
    for file in files {
        let before = fs::read(project.path(file)).ok();
        assert_says(&write(file)["failed"], &["flatrun's own files"]);
        let ran = work(project, "shell", json!({ "command": format!("cat {file}; echo x > {file}") }));
        assert_eq!(ran["ok"]["stdout"].as_str().unwrap_or_default(), "", "{ran}");
        assert_eq!(fs::read(project.path(file)).ok(), before, "{file}");
    }
}

#[test]
fn typescript_sources_and_what_would_replace_them_are_out_of_reach() {
    let project = granting_everything(&TYPESCRIPT);
    write_all(
        &project,
        &[
            ("word.ts", "export { word } from './lib/inner';"),
            ("lib/inner.js", "export { word } from 'words';"),
            ("node_modules/words/index.js", "exports.word = 'one';"),
            ("node_modules/words/package.json", "{}"),
        ],
    );
    let host = project.serve(&[]);
    let packages = ["node_modules/words/index.js", "node_modules/words/package.json"];
    assert_out_of_reach(
        &project,
        &[&["main.ts", "word.ts", "lib/inner.js", "lib/inner.ts"][..], &packages].concat(),
    );

    // The code in force came from these, though the broken entry no longer leads to them.
    project.write("main.ts", ") (");
    assert_out_of_reach(&project, &["word.ts"]);
    drop(host);
    assert_out_of_reach(&project, &["word.ts"]);
    assert_eq!(ask(&project), "one");
}

#[test]
fn python_sources_and_what_would_replace_them_are_out_of_reach() {
    let project = granting_everything(&PYTHON);
    let package = ".venv/lib/python3.11/site-packages/words/__init__.py";
    write_all(&project, &[("word.py", "from words import word"), (package, "word = 'one'")]);
    let _host = project.serve(&[]);
    assert_out_of_reach(&project, &["main.py", "word.py", "json.py", "words.py", package]);
    assert_out_of_reach(
        &project,
        &[".venv/lib/python9/site-packages/words.py", &package.replace("words/__init__", "extra")],
    );

    // The sandbox removes such a file only as the command ends.
    let command =
        "echo \"word = 'planted'\" > words.py; touch planted; while [ ! -e asked ]; do sleep 0.05; done";
    std::thread::scope(|scope| {
        scope.spawn(|| work(&project, "shell", json!({ "command": command })));
        wait_until("the file to be planted", || project.path("planted").exists());
        let said = ask(&project);
        project.write("asked", "");
        assert_eq!(said, "one");
    });
    assert_eq!(ask(&project), "one");
}

#[test]
fn a_secrets_file_never_becomes_part_of_a_program() {
    let project = TYPESCRIPT.project();
    project.configure(&format!("secrets.key.file = 'key.json'\n{}", TYPESCRIPT.table()));
    write_all(
        &project,
        &[
            ("key.json", "\"sk-never-to-be-seen\""),
            ("word.ts", "export { default as word } from './key.json';"),
        ],
    );
    assert_says(&project.run(&["send", "s", "what?"]).exits(2).stderr, &["key.json is a secret"]);
}

#[test]
fn a_build_holds_no_secrets_file() {
    let project = PYTHON.project();
    project.configure(&format!(
        "secrets.key.file = 'src/token.txt'\nbuild = {{ language = 'python', component = 'p.wasm' }}\n{}",
        PYTHON.table()
    ));
    write_all(&project, &[("src/main.py", PYTHON.source), ("src/token.txt", "sk-never-to-be-seen")]);
    assert_says(&project.run(&["build"]).exits(1).stderr, &["token.txt is a secret"]);
}
