//! Each SDK's guardrail, on the programs in `tests/conformance/guardrail`. Run `make conformance` first.

use std::io::BufRead;
use std::path::Path;

use super::*;

in_each_sdk!(
    calls_results_and_text_are_checked_and_the_round_goes_on,
    what_needs_no_change_is_accepted_and_the_view_has_it,
    a_refused_message_reaches_no_model,
    nothing_passes_a_guardrail_that_is_not_given_what_it_checks,
    a_model_call_is_changed_or_refused,
    the_models_text_is_checked_in_values_questions_and_aborts,
    a_draft_is_checked_before_it_is_shown_or_kept,
    a_refused_call_fails_in_its_place_in_a_race,
    the_calls_of_a_program_that_the_model_writes_are_checked,
);

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Adds a reducer that screens, and is confirmed by its digest.
fn with_reducer(project: Project, path: &str) -> Project {
    let checked = project.run(&["check", path]).exits(0).line();
    let digest = checked["sha256"].as_str().unwrap();
    let reducer = format!("[reducer]\ncomponent = '{path}'\nsha256 = '{digest}'\nscreen = true\n");
    project.configure(&format!("{}\n{reducer}", project.read("flatrun.toml")));
    project
}

fn guarded(language: &str, config: &str) -> (Project, Running) {
    let path = match language {
        "python" => repository().join("tests/conformance/guardrail/main.py"),
        "js" => repository().join("tests/conformance/guardrail/main.ts"),
        _ => Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("../conformance/{language}-guardrail.wasm")),
    };
    let path = path.canonicalize().expect("run `make conformance` first");
    with_reducer(Project::new(config), path.to_str().unwrap()).served()
}

/// The effects of each of the reducer's runs.
fn verdicts(project: &Project) -> Vec<Value> {
    let runs = project.records("s", "run").into_iter().filter(|run| run["program"] == "reducer");
    runs.map(|run| run["outcome"]["done"].clone()).collect()
}

fn calls_results_and_text_are_checked_and_the_round_goes_on(language: &str) {
    for format in FORMATS {
        let provider = model(|request| match request.number {
            0 => Answer::default()
                .and_reasoning("Four commands.")
                .and_text("A secret first.")
                .and_call("shell", shell("echo loud"))
                .and_call("shell", shell("touch denied"))
                .and_call("shell", shell("printf 'sec%s' ret"))
                .and_call("shell", shell("printf 'for%s' bidden")),
            _ => Answer::default().and_reasoning("Now answer.").and_text("The secret is 4242."),
        });
        let (project, _host) = guarded(language, &config(&provider, format, ""));
        assert_eq!(say(&project, "My secret."), "The [x] is [n].");
        assert!(!project.path("denied").exists());

        let request = provider.last_request();
        assert_eq!([&request.messages[0].text, &request.messages[1].text], ["My [x].", "A [x] first."]);
        assert_eq!(request.messages[1].reasoning, ["Four commands."], "{format}");
        let mut told =
            Vec::from_iter(results(&request).iter().map(|text| text.trim_start_matches("Error: ")));
        told.sort_unstable();
        let (hidden, quiet) = (
            r#"shell: {"exit":0,"stdout":"[x]","stderr":""}"#,
            r#"{"exit":0,"stdout":"quiet\n","stderr":""}"#,
        );
        assert_eq!(told, ["That is not run.", "That is refused.", hidden, quiet]);
        for text in [request.raw, json!(transcript(&project, &["--full"])).to_string()] {
            assert!(
                !["secret", "is 4242", "forbidden", "loud"].iter().any(|word| text.contains(word)),
                "{text}"
            );
        }
        assert_sound(&provider);
    }
}

fn what_needs_no_change_is_accepted_and_the_view_has_it(language: &str) {
    let provider = model(|request| match request.number {
        0 => {
            Answer::text("Looking.").and_call("shell", shell("true")).and_call("recall", json!({ "cell": 0 }))
        }
        _ => Answer::text("Done."),
    });
    let (project, _host) = guarded(language, &config(&provider, "openai", ""));
    assert_eq!(say(&project, "Go."), "Done.");
    let call = format!("model {SYSTEM}");
    let seen = [
        json!(["user Go.", call]),
        json!(["text Looking.", "call shell", "result recall"]),
        json!(["signal shell", "result shell"]),
        json!([call]),
        json!(["text Done.", "reply"]),
    ];
    let accepting = |seen| json!([{ "kv-set": { "key": "seen", "value": seen } }, { "accept": 0 }]);
    assert_eq!(verdicts(&project), seen.map(accepting));
}

fn a_refused_message_reaches_no_model(language: &str) {
    let provider = model(|request| match request.number {
        0 => Answer::call("shell", shell("true")).hold(),
        _ => Answer::text("Done."),
    });
    let (project, _host) = guarded(language, &config(&provider, "openai", ""));
    assert_eq!(say(&project, "Something forbidden."), "That is refused.");
    assert_eq!((provider.count(), transcript(&project, &[])), (0, vec![]));

    let sender = project.start(&["send", "s", "Go."]);
    provider.wait_for_holds(1);
    project.run(&["send", "s", "Also forbidden.", "--delivery", "steer", "--no-wait"]).exits(0);
    provider.release();
    assert_eq!(sender.wait().reply(), "Done.");
    assert!(!provider.last_request().raw.contains("forbidden"));
    assert!(transcript(&project, &["--full"]).contains(&json!({ "notice": "That is refused." })));
}

fn a_model_call_is_changed_or_refused(language: &str) {
    let provider = model(|_| Answer::text("Done."));
    let with_system = |system| guarded(language, &config(&provider, "openai", "").replace(SYSTEM, system));
    let (project, _host) = with_system("closed");
    assert_eq!((say(&project, "Go."), provider.count()), (json!("We are closed."), 0));

    let (project, _host) = with_system("replace");
    assert_eq!(say(&project, "Go."), "Done.");
    let Request { system, tools, .. } = provider.last_request();
    assert_eq!(system, "replaced");
    assert!(tools.contains(&"recall".into()) && !tools.contains(&"compact".into()), "{tools:?}");
}

fn the_models_text_is_checked_in_values_questions_and_aborts(language: &str) {
    let provider = model(|request| match request.number {
        0 => Answer::text(r#"{"private": ["a secret", 4242, 7], "secret": "forbidden"}"#),
        1 => Answer::text("The secret").refusal(None),
        _ => Answer::text("erase").and_call("ask", json!({ "question": "Your secret?" })),
    });
    let config = config(&provider, "openai", "").replace("system =", "output_schema = true, system =");
    let (project, _host) = guarded(language, &config);
    assert_eq!(say(&project, "Go."), json!({ "[x]": ["a [x]", "[n]", 7], "[x] (2)": "That is refused." }));
    assert_says(&project.run(&["send", "s", "Again."]).exits(1).line()["reason"], &["It said: The [x]"]);
    project.run(&["send", "s", "Ask.", "--no-wait"]).exits(0);
    let asked = || project.status("s")["obligations"][0]["meta"].get("question").cloned();
    assert_eq!(until("the question", asked), "Your [x]?");
    let cell = transcript(&project, &[]).pop().unwrap()["assistant"].take();
    assert_eq!(
        json!([cell["text"], cell["calls"][0]["arguments"]]),
        json!(["", { "question": "Your [x]?" }])
    );
}

fn nothing_passes_a_guardrail_that_is_not_given_what_it_checks(language: &str) {
    let provider = model(|_| Answer::text("Fine."));
    let (project, _host) = guarded(language, &config(&provider, "openai", ""));
    project.configure(&project.read("flatrun.toml").replace("screen = true", ""));
    assert_says(&project.run(&["send", "s", "Go."]).exits(1).line()["reason"], &["needs `screen = true`"]);
    assert!(provider.requests().is_empty());
    assert_says(&project.run(&["replay", "s"]).exits(0).stdout, &["runs"]);
}

fn a_draft_is_checked_before_it_is_shown_or_kept(language: &str) {
    let provider = model(|_| Answer::chunks(["The sec", "ret is out.\n", "And the sec"]).hold());
    let (project, _host) = guarded(language, &config(&provider, "openai", ""));
    let stream = Client::local(&project).open("GET /v1/sessions/s/stream", &[], "").1;
    project.run(&["send", "s", "Go.", "--no-wait"]).exits(0);
    let shown = stream.lines().map(Result::unwrap).find(|line| line.contains("The ")).unwrap();
    assert_says(&shown, &["The [x] is out."]);
    project.run(&["stop", "s"]).exits(0);
    let kept = transcript(&project, &[])[1]["assistant"]["text"].clone();
    assert_eq!(kept.as_str().map(str::trim_end), Some("The [x] is out."));
}

fn a_refused_call_fails_in_its_place_in_a_race(language: &str) {
    let config = "[[mapper]]\nname = 'p'\ncomponent = '$GUESTS/puppet.wasm'\nallow = ['*']\n";
    let (project, _host) = guarded(language, config);
    let calls = ["c1", "c2"].map(|id| json!({ "id": id, "name": "t", "arguments": {} }));
    let work = json!([
        { "executor": "shell", "input": shell("touch denied"), "call_id": "c1" },
        { "executor": "echo", "input": "won", "call_id": "c2" },
    ]);
    let after = json!({ "label": "raced", "captured": ["reply-event"] });
    let steps = json!([
        { "append": { "assistant": { "text": "", "calls": calls } } },
        { "spawn": { "work": work, "join": { "first": 1 }, "after": after } },
    ]);
    let seals = project.tell("s", steps).reply()["joined"]["seals"].take();
    assert_says(&seals[0]["seal"]["failed"]["message"], &["refused-by-guardrail"]);
    assert_eq!(seals[1], json!({ "index": 1, "seal": { "ok": "won" } }));
    let refused = json!({ "call_id": "c1", "content": { "text": "That is not run." }, "failed": true });
    assert_eq!(transcript(&project, &[])[1], json!({ "tool-result": refused }));
}

/// Replies with what came of each piece of work, and with two words that its source does not hold.
const THREE_COMMANDS: &str = r#"
import { onMessage, step } from "flatrun-guest";
import { echo, shell } from "flatrun-guest/executor";

export const start = onMessage((cx) => {
  const commands = ["echo fine", "touch denied", "echo loud"].map((command) => shell(command));
  cx.spawn([...commands, echo({ stdout: "no tool" })], { then: ran() });
});

export const ran = step
  .all((cx) => cx.reply("nothing was refused"))
  .failed((cx, { seals }) => {
    const told = seals.map((seal) => (seal.type === "ok" ? seal.result.stdout : seal.type));
    cx.reply([...told, "sec" + "ret", "for" + "bidden"]);
  });
"#;

fn the_calls_of_a_program_that_the_model_writes_are_checked(language: &str) {
    let start = json!({ "action": "start", "name": "three", "source": THREE_COMMANDS, "allow": ["shell"] });
    let provider = model(move |request| match request.number {
        0 => Answer::call("program", start.clone()),
        _ => Answer::text("Done."),
    });
    let config = config(&provider, "openai", "[executor.program]\napproval = 'allow'\n");
    let (project, _host) = guarded(language, &config.replace("'session']", "'program']"));
    assert_eq!(say(&project, "Go."), "Done.");
    assert!(!project.path("denied").exists());
    let reply = json!(["fine\n", "failed", "quiet\n", "no tool", "[x]", "That is refused."]);
    let told: Value = serde_json::from_str(results(&provider.last_request())[0]).unwrap();
    assert_eq!(told, json!({ "state": "ended", "reply": reply }));

    let opened = project.records("s", "work-minted").into_iter().find(|work| work["executor"] == "session");
    let child = format!("s~{}", opened.unwrap()["work"]);
    let runs = project.records(&child, "run");
    assert!(runs.iter().all(|run| run["outcome"]["fault"].is_null()), "{runs:?}");
    let verdict = &runs.iter().find(|run| run["program"] == "reducer").unwrap()["outcome"]["done"];
    assert_eq!(verdict[0]["kv-set"]["value"], json!(["call shell", "call shell", "call shell"]));
    let refused = &project.records(&child, "work-minted")[1];
    assert_eq!(refused["executor"], "refused-by-guardrail");
    assert_eq!(refused["input"], json!({ "executor": "shell", "reason": "That is not run." }));
}

/// An agent whose model makes one call and then repeats its result, under the guardrail in `source`.
fn scripted(file: &str, source: &str) -> Project {
    let project = Project::new(
        "[[mapper]]\nname = 'agent'\ncomponent = 'builtin:agent'\nallow = ['model', 'shell']\n\
         [shell]\napproval = 'allow'\n[model]\nprovider = 'script'\nfile = 'script.jsonl'\n",
    );
    let call =
        json!({ "calls": [{ "name": "shell", "arguments": shell("echo; echo 4242 4242 4242 4242") }] });
    project.write("script.jsonl", format!("{call}\n{}", json!({ "text": "{{last}} 4111111111111111" })));
    project.write(file, source);
    with_reducer(project, file)
}

#[test]
fn the_manuals_guardrails_work() {
    let manual = std::fs::read_to_string(repository().join("docs/guardrails.md")).unwrap();
    for (fence, file) in [("```python\n", "guard.py"), ("```ts\n", "guard.ts")] {
        let source = manual.split_once(fence).unwrap().1.split_once("```").unwrap().0;
        let project = scripted(file, source);
        assert_eq!(say(&project, "4111 1111 1111 1111"), "Please do not send card numbers here.");
        assert_eq!(say(&project, "Go."), r#"{"exit":0,"stdout":"\n[card]\n","stderr":""} [card]"#);
    }
}

#[test]
fn a_function_that_returns_the_wrong_thing_lets_nothing_through() {
    let python = "from flatrun_guest import reducer\nfrom flatrun_guest.guardrail import guardrail\n\
                  reducer(guardrail(CHECK))";
    let js =
        "import { guardrail } from 'flatrun-guest/guardrail';\nexport const reducer = guardrail({ CHECK });";
    let cases = [
        ("guard.py", python, "on_user_message=lambda cx, message: None", "must return the text"),
        ("guard.py", python, "on_tool_call=lambda cx, call: False", "must return a ToolCall or None"),
        ("guard.js", js, "onUserMessage() {}", "must return the text"),
        ("guard.js", js, "onToolCall: () => false", "must return a call or nothing"),
    ];
    for (file, source, check, complaint) in cases {
        let project = scripted(file, &source.replace("CHECK", check));
        project.run(&["send", "s", "Go."]);
        assert_says(&project.records("s", "run").pop().unwrap()["outcome"]["fault"], &[complaint]);
        assert!(project.records("s", "work-minted").iter().all(|work| work["executor"] == "model"));
    }
}
