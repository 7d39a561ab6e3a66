//! Saving a file, with and without a mistake in it.

use std::io::Write;

use super::*;

in_both_languages!(
    the_next_run_uses_what_was_saved,
    a_mistake_names_its_line_and_the_old_code_goes_on,
    a_file_that_is_half_written_is_not_used,
    a_top_level_that_never_ends_holds_up_no_other_program,
    a_file_as_people_save_it_runs_the_same,
    a_plugin_is_saved_in_the_same_way,
);

fn problems(project: &Project) -> Value {
    project.status("s")["problems"].take()
}

fn the_next_run_uses_what_was_saved(language: &Language) {
    let project = language.project();
    let mut bare = project.command(&["send", "s", "what?"]);
    assert_eq!(bare.env("PATH", "/nonexistent").output().unwrap().stdout, b"one\n");
    project.write(language.imported, language.saying("two"));
    assert_eq!(ask(&project), "two");

    let _host = project.serve(&[]);
    for word in ["six", "ten", "one"] {
        fs::write(project.path(language.imported), language.saying(word)).unwrap();
        assert_eq!(ask(&project), word);
    }
}

fn a_mistake_names_its_line_and_the_old_code_goes_on(language: &Language) {
    for is_served in [false, true] {
        let project = language.project();
        let _host = is_served.then(|| project.serve(&[]));
        assert_eq!(ask(&project), "one");
        for mistake in [") (\n", language.throws] {
            project.write(language.imported, language.saying("two") + mistake);
            assert_eq!(ask(&project), "one");
            assert_says(
                &problems(&project),
                &[&format!("{}:3", language.imported), "the one before it goes on"],
            );
        }
        fs::remove_file(project.path(language.imported)).unwrap();
        assert_eq!(ask(&project), "one");
        assert_says(&problems(&project), &[&format!("{}:2", language.main), "word"]);
        project.write(language.imported, language.saying("two"));
        assert_eq!(ask(&project), "two");
    }
}

fn a_file_that_is_half_written_is_not_used(language: &Language) {
    let project = language.project();
    let _host = project.serve(&[]);
    assert_eq!(ask(&project), "one");
    let mut writer = fs::File::create(project.path(language.imported)).unwrap();
    writer.write_all(language.saying("two").as_bytes()).unwrap();
    assert_eq!(ask(&project), "one");
    drop(writer);
    wait_until("the closed file to be used", || ask(&project) == "two");
}

fn a_top_level_that_never_ends_holds_up_no_other_program(language: &Language) {
    let project = language.project();
    let other = "[[mapper]]\nname = 'q'\ncomponent = '$GUESTS/steps.wasm'\ntopics = ['quick']\n";
    project.configure(&format!("{other}{}topics = ['chat']", language.table()));
    let _host = project.serve(&[]);
    assert_eq!(ask(&project), "one");
    project.write(language.imported, language.saying("two") + language.spins);
    assert_eq!(project.run(&["send", "t", "--topic", "quick", "--data", r#"{"chain": 3}"#]).reply(), 3);
    assert_eq!(project.status("t")["compiling"], json!(["p"]));
    assert_eq!(ask(&project), "one");
    assert_says(&problems(&project), &["top level", "fuel"]);
}

fn a_file_as_people_save_it_runs_the_same(language: &Language) {
    let project = language.project();
    let saved = |text: &str| format!("\u{feff}{}\r\n\r\n", text.replace('\n', "\r\n"));
    project.write(language.main, saved(language.source));
    project.write(language.imported, saved(&language.saying("żółć")));
    assert_eq!(ask(&project), "żółć");

    let utf16 =
        format!("\u{feff}{}", language.source).encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    project.write(language.main, utf16);
    let refused = project.run(&["check", language.main]).exits(1);
    assert_says(&(refused.stdout + &refused.stderr), &[language.main, "UTF-8"]);
}

fn a_plugin_is_saved_in_the_same_way(language: &Language) {
    let project = language.project();
    project.write(language.main, language.plugin);
    let mapper = "[[mapper]]\nname = 'p'\ncomponent = '$GUESTS/puppet.wasm'\nallow = ['*']";
    project.configure(&format!("[plugin.my]\ncomponent = '{}'\n{mapper}", language.main));
    let _host = project.serve(&[]);
    let call = || {
        seal(&project.tell("s", json!([spawn("my_word", json!({}), json!(["reply-event"]))])).line())["ok"]
            .clone()
    };
    assert_eq!(call(), "one");
    project.write(language.imported, language.saying("two"));
    assert_eq!(call(), "two");
    project.write(language.imported, language.saying("six") + language.throws);
    assert_eq!(call(), "two");
    assert_says(&problems(&project), &[&format!("{}:3", language.imported)]);
}

#[test]
fn swapping_a_strategy_is_editing_a_script() {
    let project = TYPESCRIPT.project();
    project
        .write("script.jsonl", r#"{"text": "A long answer, so that any card is the smaller of the two."}"#);
    project.configure(
        "[[mapper]]\nname = 'agent'\ncomponent = 'builtin:agent'\nallow = ['model']\n\
         [model]\nprovider = 'script'\nfile = 'script.jsonl'\n\
         [compact]\ncomponent = 'fold.js'\nkeep_turns = 1\nkeep_rounds = 0",
    );
    for card in ["first", "second"] {
        project.write("fold.js", format!("export const strategy = (cx) => cx.card('{card}');"));
        (0..2).for_each(|_| drop(ask(&project)));
        project.run(&["compact", "s"]).exits(0);
        assert_eq!(project.run(&["transcript", "s"]).lines()[0]["card"], card);
    }
}

#[test]
fn a_package_that_is_installed_later_or_again_is_used() {
    let project = TYPESCRIPT.project();
    let _host = project.serve(&[]);
    assert_eq!(ask(&project), "one");
    project.write("word.ts", "export { word } from 'words';");
    assert_eq!(ask(&project), "one");
    for word in ["two", "six"] {
        let index = format!("exports.word = '{word}';");
        write_all(
            &project,
            &[("node_modules/words/index.js", &index), ("node_modules/words/package.json", "{}")],
        );
        assert_eq!(ask(&project), word);
    }
}

#[test]
fn text_that_is_nested_without_end_is_refused() {
    let project = TYPESCRIPT.project();
    project.write("word.ts", format!("export const word = {};", "[".repeat(1 << 20)));
    assert_says(&project.run(&["send", "s", "what?"]).exits(2).stderr, &["main.ts", "nested too deep"]);
}

#[test]
fn a_link_that_is_pointed_elsewhere_is_followed() {
    let project = TYPESCRIPT.project();
    let _host = project.serve(&[]);
    for word in ["two", "six"] {
        project.write(&format!("{word}.ts"), TYPESCRIPT.saying(word));
        fs::remove_file(project.path("word.ts")).unwrap();
        std::os::unix::fs::symlink(format!("{word}.ts"), project.path("word.ts")).unwrap();
        assert_eq!(ask(&project), word);
    }
}

#[test]
fn a_file_that_a_require_lacked_is_used_once_it_exists() {
    let project = TYPESCRIPT.project();
    project.write("main.ts", "export const mapper = (cx) => cx.reply(require('./late').word);");
    let _host = project.serve(&[]);
    project.run(&["send", "s", "what?"]).exits(1);
    project.write("late.js", "exports.word = 'late';");
    assert_eq!(ask(&project), "late");
}
