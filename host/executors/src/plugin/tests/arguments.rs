//! A command's arguments, made from each call's input.

use super::commands::C;
use super::*;

const GREP: &str = "{ input = 'fold', flag = '-i' }, { input = 'most', option = '-m', optional = true }, \
                    { input = 'glob', prefix = '--glob=', optional = true }, \
                    { input = 'text' }, { input = 'files', many = true }";

/// A command that prints each of its arguments between `<` and `>`.
fn echo(args: &str, more: &str) -> Rig {
    Rig::new(C, &format!("args = ['echo', {args}]\n{more}"))
}

#[tokio::test]
async fn each_value_is_one_argument() {
    let rig = echo(GREP, "");
    let text = "a b\n'c' $HOME {cwd} * --x é";
    let least = json!({ "text": text, "files": ["f"], "fold": false, "most": null, "other": "-x" });
    assert_eq!(ok(rig.call("p", least).await), format!("<{text}><f>"));
    let all = json!({ "text": "", "files": ["f", 2.5], "fold": true, "most": u64::MAX, "glob": "-*" });
    assert_eq!(ok(rig.call("p", all).await), "<-i><-m><18446744073709551615><--glob=-*><><f><2.5>");
}

#[tokio::test]
async fn a_string_in_args_is_never_filled_in() {
    let rig = echo("'{text}', '{{text}}', '$text'", "schema = { type = 'number' }");
    assert_eq!(ok(rig.call("p", json!({ "text": "a" })).await), "<{text}><{{text}}><$text>");
}

#[tokio::test]
async fn a_value_cannot_become_an_option_or_move_another_argument() {
    let rig = echo(&format!("{{ input = 'e', prefix = '-e', optional = true }}, {GREP}"), "");
    for (field, value, said) in [
        ("text", json!("--delete"), "`text` must not start with `-`"),
        ("text", json!("@options"), "must not start with"),
        ("most", json!(-1), "must not start with"),
        ("files", json!(["a", "-r"]), "`files` must not start with"),
        ("text", json!("a\0-r"), "U+0000"),
        ("text", json!(["a", "b"]), "only a string or a number"),
        ("most", json!(true), "only a string or a number"),
        ("text", Value::Null, "`text` is missing"),
        ("files", json!([]), "empty list"),
        ("files", json!("a"), "must be a list"),
        ("fold", json!("-r"), "true or false"),
        ("e", json!(""), "`e` must not be empty"),
    ] {
        let mut input = json!({ "text": "a", "files": ["f"] });
        input[field] = value;
        assert_failed(rig.call("p", input).await, "invalid-input", said);
    }
    assert_failed(rig.call("p", json!(["a"])).await, "invalid-input", "JSON object");
}

#[tokio::test]
async fn the_config_can_hand_over_the_whole_command_line_up_to_the_limits() {
    let rig = echo("{ input = 'args', many = true, allow_options = true }", "");
    let call = |args: Vec<String>| rig.call("p", json!({ "args": args }));
    assert_eq!(ok(call(vec!["-n".into(), "@a".into()]).await), "<-n><@a>");
    for (count, bytes) in [(1023, 32), (1, 32_764)] {
        let word = "x".repeat(bytes);
        assert_eq!(ok(call(vec![word.clone(); count]).await), format!("<{word}>").repeat(count));
        assert_failed(call(vec![word + "x"; count]).await, "invalid-input", "32 KiB");
    }
    assert_failed(call(vec![String::new(); 1024]).await, "invalid-input", "1024 arguments");
}

#[tokio::test]
async fn a_path_in_an_argument_grants_nothing() {
    let rig = Rig::new(C, "args = ['cat', { input = 'path' }]\nread = { '/in' = 'in' }");
    rig.put("in/a", "granted");
    rig.put("b", "private");
    assert_eq!(ok(rig.call("p", json!({ "path": "/in/a" })).await), "granted");
    for path in ["/in/../b", rig.path("b").to_str().unwrap()] {
        assert_failed(rig.call("p", json!({ "path": path })).await, "error", path);
    }
}

#[test]
fn without_a_schema_a_model_is_told_of_each_field() {
    let text = json!({ "type": "string" });
    let properties = json!({
        "fold": { "type": "boolean" }, "most": text, "glob": text, "text": text,
        "files": { "type": "array", "items": text },
    });
    assert_eq!(
        echo(GREP, "").plugin.tools[0].spec.parameters.read::<Value>().unwrap(),
        json!({ "type": "object", "properties": properties, "required": ["text", "files"] })
    );
}

#[tokio::test]
async fn the_input_must_fit_the_schema() {
    let rig = echo("{ input = 'verb' }", "schema.properties.verb.enum = ['list', 'show']");
    assert_eq!(ok(rig.call("p", json!({ "verb": "show" })).await), "<show>");
    assert_failed(rig.call("p", json!({ "verb": "drop" })).await, "invalid-input", "does not fit the schema");
}

#[test]
fn a_plugin_that_could_not_use_its_args_does_not_load() {
    for (file, more, said) in [(PROBE, "", "only strings"), (C, "schema.type = 5", "its `schema` is not")] {
        let (_dir, config) =
            project(&format!("[plugin.p]\ncomponent = 'p'\nargs = [{{ input = 'a' }}]\n{more}"));
        let loaded =
            COMPILED.load("p", &fs::read(made(file)).unwrap(), &config.plugins["p"], &config.secrets);
        assert!(loaded.err().unwrap().contains(said));
    }
}
