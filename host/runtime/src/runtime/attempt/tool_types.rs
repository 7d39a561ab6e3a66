//! Tells a model how to write a program, and gives it the tools of its call as TypeScript.

use std::fmt::Write;

use flatrun_executors::backend::ToolSpec;
use flatrun_kernel::setup::executor::{HTTP, SHELL};
use serde_json::Value;

/// A schema that is nested deeper is `unknown` from there on. That also ends one which refers to itself.
const DEPTH: usize = 6;
/// Once a tool's type is this long, the rest of it is `unknown`.
const TYPE_BYTES: usize = 4096;

const GUIDE: &str = include_str!("writing_programs.txt");

pub(super) fn instructions<'a>(tools: impl Iterator<Item = &'a ToolSpec>) -> String {
    let mut lines = String::new();
    for ToolSpec { name, parameters, .. } in tools {
        let (schema, mut input) = (parameters.read::<Value>().unwrap_or_default(), String::new());
        write_type(&mut input, &schema, &schema, DEPTH);
        let result = match name.as_str() {
            HTTP => "{ status: number; headers: Record<string, string>; body: string }",
            SHELL => "{ exit: number; stdout: string; stderr: string }",
            _ => "unknown",
        };
        let _ = writeln!(lines, "  {}: {{ input: {input}; result: {result} }};", Value::from(name.as_str()));
    }
    let note = "These tools can be work in a program, as `{ executor: NAME, input }`. \
                An `unknown` result is the JSON or the text that a call of the tool gives you.";
    format!("{GUIDE}\n{note}\n```ts\ninterface Tools {{\n{lines}}}\n```")
}

fn write_type(out: &mut String, schema: &Value, root: &Value, depth: usize) {
    let Some(depth) = depth.checked_sub(1).filter(|_| out.len() < TYPE_BYTES) else {
        return out.push_str("unknown");
    };
    let list = |key: &str| schema[key].as_array().filter(|items| !items.is_empty());
    if let Some(target) = schema["$ref"].as_str().and_then(|it| root.pointer(it.strip_prefix('#')?)) {
        write_type(out, target, root, depth);
    } else if let Some(value) = schema.get("const") {
        let _ = write!(out, "{value}");
    } else if let Some(values) = list("enum") {
        write_joined(out, values, " | ", |out, value| out.push_str(&value.to_string()));
    } else if let Some(choices) = list("anyOf").or(list("oneOf")).filter(|_| schema["properties"].is_null()) {
        write_joined(out, choices, " | ", |out, choice| write_type(out, choice, root, depth));
    } else {
        let kinds = list("type").map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
        write_joined(out, kinds, " | ", |out, kind| write_kind(out, kind.as_str(), schema, root, depth));
    }
}

fn write_kind(out: &mut String, kind: Option<&str>, schema: &Value, root: &Value, depth: usize) {
    match (kind, schema["properties"].as_object()) {
        (Some(plain @ ("string" | "number" | "boolean" | "null")), _) => out.push_str(plain),
        (Some("integer"), _) => out.push_str("number"),
        (Some("array"), _) => {
            out.push_str("Array<");
            write_type(out, &schema["items"], root, depth);
            out.push('>');
        }
        (Some("object") | None, Some(members)) => {
            out.push_str("{ ");
            write_joined(out, members, "; ", |out, (name, member)| {
                let is_required =
                    schema["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name));
                let _ = write!(out, "{}{}: ", Value::from(name.as_str()), if is_required { "" } else { "?" });
                write_type(out, member, root, depth);
            });
            out.push_str(" }");
        }
        (Some("object"), None) => {
            out.push_str("Record<string, ");
            write_type(out, &schema["additionalProperties"], root, depth);
            out.push('>');
        }
        _ => out.push_str("unknown"),
    }
}

fn write_joined<T>(
    out: &mut String,
    items: impl IntoIterator<Item = T>,
    between: &str,
    write: impl Fn(&mut String, T),
) {
    for (at, item) in items.into_iter().enumerate() {
        out.push_str(if at > 0 { between } else { "" });
        write(out, item);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn type_of(schema: &Value) -> String {
        let mut out = String::new();
        write_type(&mut out, schema, schema, DEPTH);
        out
    }

    #[test]
    fn a_schema_becomes_its_type() {
        let schema = json!({"type": "object", "required": ["id"], "$defs": {"tag": {"enum": ["a", 1]}}, "properties": {
            "id": {"type": ["integer", "null"]},
            "more": {"type": "object", "additionalProperties": {"anyOf": [{"type": "string"}, {"const": true}]}},
            "tags": {"type": "array", "items": {"$ref": "#/$defs/tag"}},
            "x y": true,
        }});
        let expected = r#"{ "id": number | null; "more"?: Record<string, string | true>; "tags"?: Array<"a" | 1>; "x y"?: unknown }"#;
        assert_eq!(type_of(&schema), expected);
    }

    #[test]
    fn a_schema_that_refers_to_itself_many_times_gives_a_short_type() {
        let schema = json!({"anyOf": vec![json!({"$ref": "#"}); 200]});
        assert!(type_of(&schema).len() < 4 * TYPE_BYTES);
    }
}
