//! What a Python program can import and read, and what its top level cannot have.

use super::*;

const PACKAGES: &str = ".venv/lib/python3.11/site-packages";

/// The reply of a program whose `word.py` is `source`.
#[track_caller]
fn word(source: &str, files: &[(&str, &str)]) -> Value {
    let project = PYTHON.project();
    write_all(&project, &[&[("word.py", source)], files].concat());
    ask(&project)
}

#[track_caller]
fn refusal(source: &str, files: &[(&str, &str)]) -> String {
    let project = PYTHON.project();
    write_all(&project, &[&[("word.py", source)], files].concat());
    project.run(&["send", "s", "what?"]).exits(2).stderr
}

#[test]
fn modules_packages_and_data_beside_the_program_are_found() {
    let files = [
        ("shop/__init__.py", "from .rates import rate"),
        (
            "shop/rates.py",
            "from importlib.resources import files\nrate = (files('shop') / 'rate.txt').read_text()",
        ),
        ("shop/rate.txt", "19"),
        ("plain/inner.py", "import secrets\nname = secrets.name"),
        ("secrets.py", "name = 'mine'"),
        ("letters/hello.txt", "Dear"),
    ];
    let source = "import shop, plain.inner\nfrom pathlib import Path\nHERE = Path(__file__).parent\n\
                  word = [shop.rate, plain.inner.name, (HERE / 'letters' / 'hello.txt').read_text()]";
    assert_eq!(word(source, &files), json!(["19", "mine", "Dear"]));
}

#[test]
fn only_the_data_that_is_named_comes_with_the_program() {
    let project = PYTHON.project();
    let source = "import shop\nfrom pathlib import Path\nHERE = Path(__file__).parent\n\
                  word = [(HERE / 'config' / 'a.json').exists(), (HERE / 'gone').exists(), HERE / 'shop', shop.inner]";
    let data = ["config/a.json", "config/b.json", "shop/prod.env", "shop/inner.txt"].map(|file| (file, ""));
    write_all(&project, &data);
    write_all(
        &project,
        &[("word.py", source), ("shop/__init__.py", "from inner import inner"), ("inner.py", "inner = 1")],
    );
    assert_eq!(ask(&project), json!([true, false, "/program/shop", 1]));
    let held = project.run(&["check", "main.py"]).line()["sources"].to_string();
    assert_says(&held, &["config/a.json", "shop/inner.txt"]);
    assert!(!held.contains("b.json") && !held.contains("prod.env"), "{held}");
}

#[test]
fn a_file_that_the_program_lacks_is_never_said_to_be_missing() {
    for look in [
        "(HERE / f'{\"de\"}.json').exists()",
        "list(HERE.glob('*.json'))",
        "os.listdir(HERE)",
        "os.path.exists('de.json')",
        "(HERE.parent / 'de.json').is_file()",
    ] {
        let source =
            format!("import os\nfrom pathlib import Path\nHERE = Path(__file__).parent\nword = {look}");
        assert_says(&refusal(&source, &[("de.json", "19")]), &["RuntimeError", "__file__", "word.py:4"]);
    }
}

#[test]
fn a_generator_from_the_top_level_draws_anew_in_each_run_unless_it_has_a_seed() {
    let project = PYTHON.project();
    let source = "import random\nfrom flatrun_guest import mapper\nown, fixed = random.Random(), random.Random(1)\n\
                  @mapper\ndef run(cx, event): cx.reply([own.random(), fixed.random()])";
    project.write("main.py", source);
    let (first, second) = (ask(&project), ask(&project));
    assert!(first[0] != second[0] && first[1] == second[1], "{first} {second}");
    assert_eq!(project.run(&["replay", "s"]).exits(0).line()["changed"], 0);
}

#[test]
fn an_import_inside_a_function_works_and_replays() {
    let project = PYTHON.project();
    let source = "from flatrun_guest import mapper\n@mapper\ndef run(cx, event):\n  import difflib, word\n  \
                  cx.reply([difflib.get_close_matches('on', [word.word]), hash(object())])";
    project.write("main.py", source);
    // The first run has the modules compiled, and the later ones find them in the cache.
    let replies = [ask(&project), ask(&project), ask(&project)];
    assert_eq!(replies[0][0], json!(["one"]));
    assert_eq!(project.run(&["replay", "s"]).exits(0).line()["changed"], 0);
}

#[test]
fn a_native_package_is_named_with_what_to_use() {
    let [pydantic, core, native] = [
        "pydantic/__init__.py",
        "pydantic_core/__init__.py",
        "pydantic_core/_pydantic_core.cpython-311-x86_64-linux-gnu.so",
    ]
    .map(|file| format!("{PACKAGES}/{file}"));
    let files = [
        (&*pydantic, "import pydantic_core"),
        (&core, "from ._pydantic_core import *"),
        (&native, "\x7fELF"),
    ];
    assert_says(
        &refusal("import pydantic", &files),
        &["`pydantic_core` has native code", "pydantic<2", "word.py:1"],
    );
    assert_eq!(word("try: import pydantic\nexcept ImportError: word = 'without'", &files), "without");
}

#[test]
fn the_top_level_has_no_time_and_no_secret() {
    for (source, why) in [
        ("import time\nword = time.time()", "no time"),
        ("from datetime import datetime\nclass A: at = datetime.now()", "no time"),
        ("import secrets\nword = secrets.token_hex()", "would share"),
        ("import uuid\nword = uuid.uuid4()", "would share"),
    ] {
        assert_says(&refusal(source, &[]), &[why, "in a function", "word.py:2"]);
    }
    assert_eq!(word("import logging, multiprocessing.process\nword = 'packages may'", &[]), "packages may");
}

#[cfg(feature = "plugins")]
#[test]
fn a_plugin_has_what_its_table_grants() {
    let project = PYTHON.project();
    let body = "import os, sys; print('hi'); given.kept = open('/out/y', 'w'); given.kept.write('z'); return [os.environ['A'], sys.argv, open('/in/x').read()]";
    write_all(&project, &[("main.py", &PYTHON.plugin.replace("return given.word", body)), ("data/x", "y")]);
    project.configure(
        "[plugin.my]\ncomponent = 'main.py'\nenv.A = 'b'\nargs = ['c']\nread = { '/in' = 'data' }\nwrite = { '/out' = 'data' }\n\
         [[mapper]]\nname = 'p'\ncomponent = '$GUESTS/puppet.wasm'\nallow = ['*']",
    );
    let answer = project.tell("s", json!([spawn("my_word", json!({}), json!(["reply-event"]))])).line();
    assert_eq!(*seal(&answer), json!({ "ok": ["b", ["my", "c"], "y"] }));
    assert_eq!(project.read("data/y"), "z");

    for (early, why) in
        [("os.environ.get('A')", "only in a call"), ("os.path.exists('/in')", "only in a call")]
    {
        project.write("word.py", format!("import os\nword = {early}"));
        assert_says(&project.run(&["check", "main.py"]).exits(1).stdout, &[why, "word.py:2"]);
    }
}
