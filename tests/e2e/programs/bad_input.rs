//! Bad input gets an error that names the cause, and changes nothing.

use super::*;

fn component(items: &str) -> Vec<u8> {
    let run = r#"(core module $m (func (export "run"))) (core instance $i (instantiate $m))
                 (func (export "run") (canon lift (core func $i "run")))"#;
    wat::parse_str(format!("(component {items} {run})")).unwrap()
}

#[test]
fn r3_a_file_that_is_no_flat_program_is_refused_by_check_and_by_the_host() {
    let importing = |name| component(&format!(r#"(import "{name}" (instance (export "f" (func))))"#));
    let another_world = r#"(component (instance $i) (export "acme:shop/till" (instance $i)))"#;
    let project = Project::new("[[mapper]]\nname = 'p'\ncomponent = 'p.wasm'");
    assert_says(&project.tell("s", json!([])).exits(2).stderr, &["p.wasm", "No such file"]);
    for (bytes, words) in [
        (b"#!/bin/sh\n".to_vec(), &["not a WebAssembly file"][..]),
        (wat::parse_str(another_world).unwrap(), &["another world", "acme:shop/till"]),
        (importing("flatrun:program/snapshot@0.9.0"), &["0.9.0", "newer"]),
        (importing("acme:shop/stock"), &["acme:shop/stock", "spawn work"]),
        (component(r#"(import "fetch" (func async))"#), &["async", "`fetch`", "spawn work"]),
    ] {
        project.write("p.wasm", bytes);
        assert_says(&project.run(&["check", "p.wasm"]).exits(1).line()["reason"], words);
        assert_says(&project.tell("s", json!([])).exits(2).stderr, words);
    }
    assert!(project.run(&["sessions"]).exits(0).lines().is_empty());
}

#[test]
fn a_wrong_config_is_refused_with_its_line_and_makes_no_store() {
    for (more, words) in [
        ("\n[limits]\nfule = 5", &["line 6", "did you mean `fuel`"][..]),
        ("allow = 'shell'", &["line 4", "allow"]),
        ("settings = {", &["line 4"]),
    ] {
        let project = Project::of("steps", more);
        assert_says(&project.run(&["send", "s", "hi"]).exits(2).stderr, words);
        assert!(!project.path(".flatrun").exists());
    }
}

#[test]
fn a_broken_line_is_named_and_no_line_is_sent() {
    let project = Project::of("steps", "");
    project.write("in.jsonl", "{\"chain\":1}\n\n{\"chain\":\n{\"chain\":2}\n");
    assert_says(&project.run(&["send", "s", "--file", "in.jsonl"]).exits(2).stderr, &["in.jsonl, line 3"]);
    assert!(project.run(&["sessions"]).exits(0).lines().is_empty());
}

#[test]
fn a_bom_crlf_and_blank_lines_read_as_a_clean_file_does() {
    let project =
        Project::new("\u{feff}\r\n[[mapper]]\r\n\r\nname = 'p'\r\ncomponent = '$GUESTS/steps.wasm'\r\n");
    project.write("in.jsonl", "\u{feff}{\"chain\":3}\r\n\r\n  \r\n{\"fanout\":4}");
    assert_eq!(
        column(&project.run(&["send", "s", "--file", "in.jsonl"]).exits(0).lines(), "/reply"),
        json!([3, 6])
    );
}
