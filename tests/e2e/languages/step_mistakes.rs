//! Steps beside the single functions, and the mistakes that Python and JavaScript find as they load or run.

use super::*;

/// A project whose mapper is `text`, below three lines that import the SDK.
fn project(language: &str, text: &str, more: &str) -> Project {
    let imports = match language {
        "python" => "from flatrun_guest import *\nfrom flatrun_guest.executor import *\n\n",
        _ => {
            "import { onMessage, step } from 'flatrun-guest';\n\
             import { echo } from 'flatrun-guest/executor';\n\n"
        }
    };
    let project = Project::new(&format!("[[mapper]]\nname = 'p'\ncomponent = '{}'\n{more}", entry(language)));
    project.write(entry(language), format!("{imports}{text}"));
    project
}

#[track_caller]
fn assert_refused(language: &str, text: &str, line: usize, words: &str) {
    let ran = project(language, text, "").run(&["send", "s", "hi"]);
    assert_ne!(ran.code, Some(0));
    assert_says(&format!("{}{}", ran.stdout, ran.stderr), &[words, &format!("{}:{line}", entry(language))]);
}

#[test]
fn python_refuses_a_mistake_as_it_loads() {
    for (text, line, words) in [
        ("@step\ndef a(cx, _): ...\n@step(label='a')\ndef b(cx, _): ...", 4, "already has the label `a`"),
        (
            "@on_message('t')\ndef a(cx, _): ...\n@on_message('t')\ndef b(cx, _): ...",
            4,
            "takes the topic `t`",
        ),
        ("@step\ndef a(cx, _, due): ...", 4, "needs an annotation to read `due`"),
        ("@step\ndef a(cx, _, n: int): ...\n@a.failed\ndef b(cx, _): ...", 6, "the captured values of `a`"),
        ("@step\nasync def a(cx, _): ...", 4, "cannot be async"),
    ] {
        assert_refused("python", text, line, words);
    }
}

#[test]
fn javascript_refuses_a_mistake_as_it_loads() {
    for (text, line, words) in [
        ("export const a = step(() => {});\nstep('a', () => {});", 5, "already has the label `a`"),
        ("onMessage('t', () => {});\nonMessage('t', () => {});", 5, "already takes the topic `t`"),
        ("const a = step(() => {});", 4, "must be exported from the entry file, or be given a label"),
        ("export const a = step(async () => {});", 4, "cannot be async"),
        ("export const a = step(function* () {});", 4, "or yield"),
    ] {
        assert_refused("js", text, line, words);
    }
    let tools = "onMessage(() => {});\n\
                 export const tools = { t: { description: '', parameters: {}, regenerable: true, call() {} } };";
    let ran = project("js", tools, "[plugin.x]\ncomponent = 'main.ts'").run(&["check", "main.ts"]);
    assert_says(&format!("{}{}", ran.stdout, ran.stderr), &["`tools.t` has no `regenerable`"]);
}

const PYTHON: &str = r#"
@step
def one(cx, result):
    cx.reply(["step", result])

@step.all
def many(cx, results): ...

@on_message("misuse")
def misuse(cx, what):
    match what:
        case "list": cx.spawn([echo(1)], then=one())
        case "single": cx.spawn(echo(1), then=many())
        case "first": cx.spawn([echo(1), echo(2)], join=First(2), then=many())
        case "uncalled": cx.spawn(echo(1), then=one)
        case "captured": one(1)
        case "closure": step(label="late")(lambda cx, _: cx.reply(what))

@on_message("own")
def own(cx, label):
    cx.spawn(echo(1), then=Continuation(label))

@mapper
def run(cx, event):
    cx.reply(["mapper", type(event).__name__.lower()])

@reducer
def reduce(cx, event, proposals):
    if isinstance(event, Message) and event.topic == "reducer":
        cx.spawn(echo(2), then=kept())
    else:
        for index in range(len(proposals)): cx.accept(index)

@step
def kept(cx, result):
    cx.set("kept", result)
"#;

const JS: &str = r#"
export const one = step((cx, result) => cx.reply(["step", result]));
export const many = step.all(() => {});
onMessage("misuse", (cx, what) => {
  if (what === "list") cx.spawn([echo(1)], { then: one() });
  if (what === "single") cx.spawn(echo(1), { then: many() });
  if (what === "first") cx.spawn([echo(1), echo(2)], { join: { first: 2 }, then: many() });
  if (what === "uncalled") cx.spawn(echo(1), { then: one });
  if (what === "captured") one(1);
  if (what === "closure") step("late", (cx) => cx.reply(what));
});
onMessage("own", (cx, label) => cx.spawn(echo(1), { then: { label } }));
export const mapper = (cx, event) => cx.reply(["mapper", event.type]);
export function reducer(cx, event, proposals) {
  if (event.topic === "reducer") cx.spawn(echo(2), { then: kept() });
  else for (const index of proposals.keys()) cx.accept(index);
}
export const kept = step((cx, result) => cx.set("kept", result));
"#;

#[test]
fn a_step_that_does_not_fit_its_batch_is_a_fault_where_it_is_spawned() {
    for (language, text) in [("python", PYTHON), ("js", JS)] {
        let served = Served::of(project(language, text, ""));
        for (misuse, words) in [
            ("list", &["`one` would be given a list of results", "step.all"][..]),
            ("single", &["`many` would be given one result"]),
            ("first", &["`many`", "step.first(2"]),
            ("uncalled", &["`then` must be a call of the step `one`"]),
            ("captured", &["captured"]),
            ("closure", &["must be defined as the program loads"]),
        ] {
            let reason = served.fault("misuse", &json!(misuse));
            assert_says(&reason, words);
            assert_says(&reason, &[&format!("{}:", entry(language))]);
        }
    }
}

const RETURNING: &str = r#"
@on_message("value")
def value(cx, _): return {"total": 5}
@on_message("work")
def work(cx, _): return echo(1)
@on_message("abort")
def abort(cx, _): return Abort("no")
@on_message("start")
def start(cx, executor): cx.spawn(Work(executor, 0), then=ended())
@step
def ended(cx, result): return result
@ended.failed
def failed(cx, failure): return False
"#;

#[test]
fn a_python_handler_or_step_that_returns_a_result_is_a_fault() {
    let served = Served::of(project("python", RETURNING, ""));
    let said = |topic| served.fault(topic, &json!(null));
    assert_says(&said("value"), &["`value` (main.py:5) returned dict", "`cx.reply`"]);
    assert_says(&said("work"), &["returned Work", "`cx.spawn`"]);
    assert_says(&said("abort"), &["returned Abort", "raise it"]);
    for (executor, words) in [("echo", "returned int"), ("unknown", "returned bool")] {
        let project = project("python", RETURNING, "");
        project.run(&["send", "s", executor, "--topic", "start"]);
        assert_says(&json!(project.records("s", "run")).to_string(), &[words]);
    }
}

#[test]
fn a_single_function_gets_what_no_handler_or_step_takes() {
    for (language, text) in [("python", PYTHON), ("js", JS)] {
        let served = Served::of(project(language, text, ""));
        assert_eq!(served.reply("s", "own", &json!("one")), json!(["step", 1]));
        assert_eq!(served.reply("s", "own", &json!("other")), json!(["mapper", "joined"]));
        assert_eq!(served.reply("s", "other", &json!(null)), json!(["mapper", "message"]));
    }
}

#[test]
fn a_reducer_runs_a_step_for_its_own_work_alone() {
    for (language, text) in [("python", PYTHON), ("js", JS)] {
        let (project, entry) = (project(language, text, ""), entry(language));
        let digest = project.run(&["check", entry]).exits(0).line()["sha256"].take();
        let reducer = format!("[reducer]\ncomponent = '{entry}'\nsha256 = {digest}");
        project.configure(&(project.read("flatrun.toml") + &reducer));
        let served = Served::of(project);
        served.reply("s", "reducer", &json!(null));
        // The mapper's join has the same label, and is only put to the reducer.
        served.reply("s", "own", &json!("kept"));
        let sets = served.project.records("s", "kv-set");
        let sets: Vec<_> = sets.iter().map(|set| json!([set["program"], set["value"]])).collect();
        assert_eq!(sets, [json!(["reducer", 2]), json!(["p", 1])]);
    }
}
