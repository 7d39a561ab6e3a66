//! When JavaScript takes the values of work, and what a function returns or throws from a promise.

use super::*;

const MAIN: &str = r#"
import { Abort, Control, onMessage, step } from "flatrun-guest";
import { echo, http, race } from "flatrun-guest/executor";

export const all = step.all((cx, results, captured) => cx.reply([results, captured]));
export const again = step(() => echo(1));
onMessage("pages", (cx) => {
  const [query, work] = [{ page: 0 }, []];
  const then = all({ query });
  for (; query.page < 3; query.page++) work.push(echo(query));
  work[1].input.seen = work[1].input.page;
  work[2].input = "replaced";
  cx.spawn([...work, { ...work[0], retries: 1 }], { then });
});
onMessage("inputs", (cx) => {
  const [body, headers, retry] = [{ n: 1 }, { a: "1" }, { statuses: [500] }];
  const work = http("POST", "u", { body, headers, retry });
  const control = new Control("need-elicit", body, { then: { label: "l", captured: body } });
  [body.n, headers.a, retry.statuses[0]] = [2, "2", 502];
  cx.reply([work, control.meta, control.after.captured]);
});
onMessage("form", (cx, headers) => {
  cx.reply(http("POST", "u", { headers, body: new URLSearchParams({ q: "a b&é" }) }).input);
});
onMessage("returns", (cx, what) => ({
  work: echo({}),
  literal: { executor: "echo", input: 1 },
  list: [echo(1)],
  race: race(echo(1), echo(2)),
  call: all(),
  abort: new Abort("no"),
})[what]);
onMessage("step", (cx) => cx.spawn(echo(1), { then: again() }));
onMessage("spawned", (cx) => {
  const [work, then] = [[echo(1)], all()];
  cx.spawn(work, { then });
  return [work, then, { executor: "a person" }, null];
});
onMessage("abort", () => void Promise.resolve().then(() => { throw new Abort("meant"); }));
onMessage("control", () => void Promise.reject(new Control("need-elicit", { n: 1 })));
onMessage("twice", (cx) => {
  cx.reply("first");
  cx.reply(String(cx.scan()));
});
"#;

fn served() -> Served {
    let project = Project::new("[[mapper]]\nname = 'p'\ncomponent = 'main.ts'\n");
    project.write("main.ts", MAIN);
    Served::of(project)
}

/// The outcome of the last of a new session's `runs` runs.
fn outcome(served: &Served, topic: &str, runs: usize) -> Value {
    served.send(topic, topic, &json!(null));
    served.project.await_record(topic, "run", runs)["outcome"].clone()
}

#[test]
fn a_value_is_taken_when_it_is_given() {
    let served = served();
    let results = json!([{ "page": 0 }, { "page": 1, "seen": 1 }, "replaced", { "page": 0 }]);
    assert_eq!(served.reply("s", "pages", &json!(null)), json!([results, { "query": { "page": 0 } }]));
    let input = json!({ "method": "POST", "url": "u", "headers": { "a": "1" }, "body": { "n": 1 } });
    let work = json!({ "executor": "http", "input": input, "retry": { "statuses": [500] } });
    assert_eq!(served.reply("s", "inputs", &json!(null)), json!([work, { "n": 1 }, { "n": 1 }]));
}

#[test]
fn search_parameters_are_sent_as_a_form() {
    let served = served();
    let form = json!({ "content-type": "application/x-www-form-urlencoded;charset=UTF-8" });
    let own = json!({ "Content-Type": "text/plain" });
    for (given, headers) in [(&json!({}), &form), (&own, &own)] {
        let input = json!({ "method": "POST", "url": "u", "headers": headers, "body": "q=a+b%26%C3%A9" });
        assert_eq!(served.reply("s", "form", given), input);
    }
}

#[test]
fn to_return_work_that_was_not_spawned_is_a_fault() {
    let served = served();
    for what in ["work", "literal", "list", "race", "call"] {
        assert_says(&served.fault("returns", &json!(what)), &["`returns` returned", "pass it to `cx.spawn`"]);
    }
    assert_says(&served.fault("returns", &json!("abort")), &["throw it"]);
    assert_says(&outcome(&served, "step", 2)["fault"].to_string(), &["`again` returned work"]);
    assert_eq!(served.reply("s", "spawned", &json!(null)), json!([[1], {}]));
}

#[test]
fn an_abort_or_a_control_from_a_promise_is_the_outcome() {
    let served = served();
    assert_eq!(outcome(&served, "abort", 1), json!({ "abort": "meant" }));
    assert_eq!(outcome(&served, "control", 1)["control"]["meta"], json!({ "n": 1 }));
}

#[test]
fn a_second_reply_replaces_the_first_and_a_scan_is_a_generator() {
    assert_eq!(served().reply("s", "twice", &json!(null)), "[object Generator]");
}
