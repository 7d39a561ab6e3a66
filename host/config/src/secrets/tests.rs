use std::borrow::Cow;

use flatrun_kernel::json::Json;

use super::*;

fn hiding(values: &[&str]) -> Redactor {
    let mut redactor = Redactor::default();
    values.iter().for_each(|value| redactor.learn(value));
    redactor
}

fn in_file(dir: &tempfile::TempDir) -> (PathBuf, Secrets) {
    let path = dir.path().join("key");
    (path.clone(), Secrets::new([("key".to_owned(), SecretRef::File(path))].into()))
}

#[test]
fn a_file_is_read_at_each_call_without_its_bom_and_newline() {
    let dir = tempfile::tempdir().unwrap();
    let (path, secrets) = in_file(&dir);
    assert_eq!(secrets.get("key"), None);
    fs::write(&path, "\u{feff}\r\n").unwrap();
    assert_eq!(secrets.get("key"), None);
    fs::write(&path, "\u{feff}two\nlines\r\n").unwrap();
    assert_eq!(secrets.get("key").as_deref(), Some("two\nlines"));
    assert_eq!(secrets.get("other"), None);
    assert!(!format!("{secrets:?}").contains("lines"));
}

#[test]
fn a_variable_is_read_from_the_environment() {
    assert_eq!(SecretRef::Env("PATH".into()).read(), Some(env::var("PATH").unwrap()));
    assert_eq!(SecretRef::Env("FLATRUN_NEVER_SET".into()).read(), None);
}

#[test]
fn c3_a_value_stays_hidden_after_rotation_and_reload() {
    let dir = tempfile::tempdir().unwrap();
    let (path, secrets) = in_file(&dir);
    fs::write(&path, "first-value").unwrap();
    secrets.clone().get("key").unwrap();
    fs::write(&path, "second-value").unwrap();
    let reloaded = Secrets::default();
    reloaded.inherit(&secrets);
    for secrets in [secrets, reloaded] {
        assert_eq!(secrets.redactor().text("first-value, second-value"), "[redacted], [redacted]");
    }
}

#[test]
fn c3_the_credential_inside_a_value_is_hidden_alone_too() {
    let secrets = Secrets::default();
    secrets.hide("Bearer sk-one");
    secrets.hide("https://0123456789abcdef@example.com");
    secrets.hide("postgres://ada:sesame@db");
    secrets.hide("postgres://postgres:postgres@db");
    assert_eq!(
        secrets.redactor().text("Bearer: sk-one, 0123456789abcdef, sesame, postgres"),
        "Bearer: [redacted], [redacted], [redacted], postgres"
    );
}

#[test]
fn overlapping_values_leave_no_part_behind() {
    let redactor = hiding(&["abcdef", "defghi", "bcde", "xyxy"]);
    assert_eq!(redactor.text("<abcdefghi> <xyxyxy>"), "<[redacted]> <[redacted]>");
    assert!(matches!(redactor.text("abc"), Cow::Borrowed("abc")));
}

#[test]
fn a_stand_in_key_is_left_alone() {
    assert!(hiding(&["x", "", " \n  "]).is_empty());
}

#[test]
fn c3_json_is_redacted_however_it_is_escaped() {
    let redactor = hiding(&["to/k\"en"]);
    let redact = |text| redactor.json(Json::parse(text).unwrap()).to_string();
    assert_eq!(
        redact(r#"{"z":["a \u0074o\/k\"en"],"to/k\"en":1.10,"a":"\u00e9\\"}"#),
        r#"{"z":["a [redacted]"],"[redacted]":1.10,"a":"\u00e9\\"}"#
    );
    assert_eq!(redact(r#""{\"inner\":\"to/k\\\"en\"}""#), r#""{\"inner\":\"[redacted]\"}""#);
    assert!(redact(r#""\ud800 to/k\"en""#).ends_with(r#" [redacted]""#));
    assert_eq!(redact(r#"["\ud800","\u0041"]"#), r#"["\ufffd","\u0041"]"#);
}

#[test]
fn a_value_that_looks_like_syntax_does_not_break_json() {
    let json = Json::parse(r#"{"a":true,"b":"true"}"#).unwrap();
    assert_eq!(hiding(&["true", r#"","b"#]).json(json).as_str(), r#"{"a":true,"b":"[redacted]"}"#);
}

#[test]
fn a_stream_gives_what_the_whole_text_gives_wherever_it_is_split() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut word = |lengths| -> String {
        (0..random.usize(lengths)).map(|_| ['a', 'b', 'é'][random.usize(..3)]).collect()
    };
    for _ in 0..2000 {
        let values = [word(4..6), word(4..9)];
        let redactor = hiding(&[&values[0], &values[1]]);
        let chunks: Vec<_> = (0..30).map(|_| word(0..5)).collect();
        let mut stream = redactor.stream();
        let shown = chunks.iter().map(|chunk| stream.push(chunk)).collect::<String>() + &stream.finish();
        assert_eq!(shown, redactor.text(&chunks.concat()));
        assert!(!values.iter().any(|value| shown.replace("[redacted]", "|").contains(value)));
    }
}

#[test]
fn a_stream_holds_back_only_what_may_become_a_value() {
    let mut stream = hiding(&["secret"]).stream();
    assert_eq!(stream.push("plain, "), "plain, ");
    assert_eq!(stream.push("a sec"), "a ");
    assert_eq!(stream.push("ond sec"), "second ");
    assert_eq!(stream.finish(), "sec");
}

#[cfg(feature = "mcp")]
#[test]
fn c3_what_a_session_brings_is_hidden_in_it_and_its_children_alone_across_a_reload() {
    let (secrets, reloaded) = (Secrets::default(), Secrets::default());
    secrets.hide_in("a", "first-value");
    reloaded.inherit(&secrets);
    secrets.hide_in("a~1", "second-value");
    let seen_in = |session| reloaded.redactor_in(session).text("first-value second-value").into_owned();
    assert_eq!(seen_in("a"), "[redacted] second-value");
    assert_eq!(seen_in("a~1~2"), "[redacted] [redacted]");
    assert_eq!(seen_in("ab"), "first-value second-value");
    reloaded.forget("a");
    assert_eq!(seen_in("a"), "first-value second-value");
}
