//! The JavaScript interpreter reads and writes plain JSON itself. It agrees with the SDK's general code.

use super::*;

const MAIN: &str = r#"
import { onMessage, step } from "flatrun-guest";
import { echo } from "flatrun-guest/executor";

const next = step("next", () => {});
/** It shows each type, each sign of zero, and the order of keys. */
const shown = (it) => {
  if (typeof it !== "object" || it === null) return `${typeof it} ${Object.is(it, -0) ? "-0" : escape(it)}`;
  const members = Object.entries(it).map(([key, value]) => `${escape(key)}: ${shown(value)}`);
  return `${it.constructor.name}(${members})`;
};
const tried = (run) => {
  try {
    return shown(run());
  } catch (error) {
    return String(error);
  }
};

onMessage("read", (cx, { value, text }) => cx.reply([shown(value), shown(JSON.parse(text))]));
onMessage("write", (cx, source) => {
  const value = eval(`(${source})`);
  const uses = (holder) => [
    tried(() => (cx.set("k", holder), cx.get("k"))),
    tried(() => echo(holder).input),
    tried(() => next(holder).toJSON().captured),
  ];
  // An accessor leaves the whole value to the general code.
  cx.reply([uses({ value }), uses({ get value() { return value; } })]);
});
onMessage("reads", (cx) => {
  let reads = 0;
  cx.set("k", [{ get n() { return ++reads; } }, new Proxy({ n: 0 }, { ownKeys: () => (reads++, []) }), 1n]);
  cx.reply(reads);
});
"#;

fn served() -> Served {
    let project = Project::new("[[mapper]]\nname = 'p'\ncomponent = 'main.js'\n");
    project.write("main.js", MAIN);
    Served::of(project)
}

#[test]
fn what_is_read_is_what_the_engine_reads() {
    let served = served();
    let deep = "[".repeat(70) + &"]".repeat(70);
    for text in [
        "[0, -0, -0.0, 7, -7, 2147483647, 2147483648, -2147483648, -2147483649, 999999999999999]",
        "[1.0, 0.1, -2.5e-3, 1E+2, 5e-324, 1.7976931348623157e308, 0.30000000000000004, 1e21]",
        "9007199254740991",
        r#"["", "a", "é", "世界 🦀", "\"\\\/\b\f\n\r\t\u0000\u00e9\ud83e\udd80", "ends in \\"]"#,
        r#"{"b": true, "2": false, "1": null, "": {}, "__proto__": [], "\u00c3\u00a9": 1, "é": 2, "\n": 3}"#,
        " {\n\t\"a\" : [ [ ] , { } ] \r} ",
        &deep,
    ] {
        let data = format!(r#"{{"value":{text},"text":{}}}"#, json!(text));
        let both = served.project.run(&["send", "s", "--topic", "read", "--data", &data]).reply();
        assert!(both[0].is_string());
        assert_eq!(both[0], both[1], "{text}");
    }
}

#[test]
fn what_is_written_or_refused_is_the_same_on_both_paths() {
    let served = served();
    for (source, words) in [
        ("[0, -0, -7, 2 ** 31, -(2 ** 53 - 1), 0.1, 1e-7, 5e-324, true, false, null]", "number 5e-324"),
        (r#"["", "é", "世界 🦀", "\"\\/\b\f\n\r\t\0\x1f\x7f\u2028\ud7ff"]"#, "%00%1F%7F%u2028%uD7FF"),
        (r#"["\n".repeat(300), "a".repeat(9000) + "é".repeat(600)]"#, "a%E9"),
        (r#"{ b: 1, 2: 2, 1: undefined, "é\n": {}, [Symbol()]: 3, ["__proto__"]: [] }"#, "__proto__: Array"),
        ("Object.create(null, { shown: { value: 1, enumerable: true }, hidden: { value: 2 } })", "shown"),
        ("((twice) => [twice, twice])({ n: 1 })", "1: Object(n: number 1)"),
        ("Array(70).fill().reduce((inner) => [inner], 1)", "number 1"),
        ("undefined", "Object()"),
        (r#""a\ud83e""#, "a%uFFFD"),
        ("2 ** 53", "would come back as a bigint"),
        ("2n ** 64n - 1n", "bigint 18446744073709551615"),
        ("Object.assign([1], { toJSON: () => 2 })", "number 2"),
        ("new Date(0)", "would come back as a string"),
        ("new Map([['a', new Set([1])]])", "a: Array(0: number 1)"),
        ("new Number(1)", "an instance of Number"),
        ("[1, , 2]", "would become null"),
        ("[NaN]", "only finite numbers"),
        ("{ f() {} }", "it is a function"),
        ("((it) => (it.it = it))({})", "circular"),
    ] {
        let both = served.reply("s", "write", &json!(source));
        assert_eq!(both[0], both[1], "{source}");
        assert_says(&both[0].to_string(), &[words]);
    }
}

#[test]
fn an_accessor_or_a_proxy_is_read_once() {
    assert_eq!(served().reply("s", "reads", &json!(null)), 2);
}

#[test]
fn data_with_a_key_named_to_json_is_plain_data() {
    let reply = served().reply("s", "write", &json!("{ toJSON: 2 }"));
    assert_eq!(reply[0], json!(vec!["Object(value: Object(toJSON: number 2))"; 3]));
}
