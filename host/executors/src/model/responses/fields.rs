//! The top-level fields of a Responses request: the host's defaults, overridden by the options.

use flatrun_config::CHAT_ONLY_OPTIONS;
use flatrun_kernel::json::Json;
use serde_json::json;

use super::extras::Extras;
use crate::model::call::{Call, Fields, LIMIT_FIELDS};
use crate::model::openai::dialect::is_openai;
use crate::model::{Fallible, invalid};

/// OpenAI refuses a lower limit.
const MIN_LIMIT: u64 = 16;

/// Refuses an option that would take the context out of the host's hands, or that OpenAI does not know.
pub(super) fn check(options: &Fields, host: &str) -> Fallible<()> {
    for (name, value) in options.iter().filter(|(_, value)| value.as_str() != "null") {
        let why = match name.as_str() {
            "input" | "instructions" => "the host writes that field",
            "store" | "background" if value.as_str() == "false" => continue,
            "store" | "background" | "previous_response_id" | "conversation" => {
                "the host keeps the conversation, and the server stores none of it"
            }
            _ if is_openai(host) && CHAT_ONLY_OPTIONS.contains(&name.as_str()) => {
                "the Responses API has no such field; take it out, or give the model `api = \"chat\"`"
            }
            _ => continue,
        };
        return Err(invalid(format!("`options` cannot set `{name}`: {why}")));
    }
    Ok(())
}

pub(super) fn fields(call: &Call<'_>, extras: Extras, cache_key: &str) -> Fields {
    let mut defaults = Fields::from([("prompt_cache_key".to_owned(), cache_key.into())]);
    if extras.encrypted_reasoning {
        defaults.insert("include".to_owned(), json!(["reasoning.encrypted_content"]).into());
    }
    let mut fields = call.fields_over(defaults);
    translate(&mut fields);
    if extras.summaries && call.options.get("reasoning").is_none_or(|option| option.as_str() != "null") {
        nest(&mut fields, "reasoning", "summary", "auto".into());
    }
    fields.retain(|name, _| !LIMIT_FIELDS.contains(&name.as_str()));
    fields.extend(limit(call).map(|limit| ("max_output_tokens".to_owned(), limit)));
    fields.extend(call.system.as_deref().map(|text| ("instructions".to_owned(), text.into())));
    fields.insert("store".to_owned(), Json::of(&false));
    if call.tools.is_empty() {
        fields.retain(|name, _| name != "tool_choice" && name != "parallel_tool_calls");
    }
    fields
}

pub(super) fn output_limit(call: &Call<'_>) -> Option<u64> {
    limit(call)?.read().ok()
}

fn limit(call: &Call<'_>) -> Option<Json> {
    let mut given = LIMIT_FIELDS.iter().filter_map(|name| call.options.get(*name)).peekable();
    let limit = match given.peek() {
        Some(_) => given.find(|limit| limit.as_str() != "null")?.clone(),
        None => Json::of(&call.max_tokens()?),
    };
    Some(limit.read::<u64>().map_or(limit, |tokens| Json::of(&tokens.max(MIN_LIMIT))))
}

/// Rewrites the Chat Completions options that have an equivalent here.
fn translate(fields: &mut Fields) {
    if let Some(effort) = fields.remove("reasoning_effort") {
        nest(fields, "reasoning", "effort", effort);
    }
    if let Some(verbosity) = fields.remove("verbosity") {
        nest(fields, "text", "verbosity", verbosity);
    }
    if let Some(format) = fields.remove("response_format") {
        nest(fields, "text", "format", flatten(&format));
    }
    if let Some(choice) = fields.get_mut("tool_choice") {
        *choice = flatten(choice);
    }
    if let Some(Ok(mut options)) = fields.remove("stream_options").map(|options| options.read::<Fields>()) {
        options.remove("include_usage");
        fields.extend((!options.is_empty()).then(|| ("stream_options".to_owned(), Json::of(&options))));
    }
}

/// Sets `outer.inner`, unless the options have set it.
fn nest(fields: &mut Fields, outer: &str, inner: &str, value: Json) {
    if let Ok(mut object) = fields.get(outer).map_or(Ok(Fields::new()), Json::read::<Fields>) {
        object.entry(inner.to_owned()).or_insert(value);
        fields.insert(outer.to_owned(), Json::of(&object));
    }
}

/// Chat completions write `{"type": "x", "x": {…}}` where this format writes `{"type": "x", …}`.
fn flatten(json: &Json) -> Json {
    let Ok(mut object) = json.read::<Fields>() else { return json.clone() };
    let kind: String = object.get("type").and_then(|kind| kind.read().ok()).unwrap_or_default();
    object.extend(object.get(&kind).and_then(|inner| inner.read::<Fields>().ok()).unwrap_or_default());
    object.remove(&kind);
    if let Some(Ok(tools)) = object.get("tools").map(Json::read::<Vec<Json>>) {
        object.insert("tools".to_owned(), Json::of(&tools.iter().map(flatten).collect::<Vec<_>>()));
    }
    Json::of(&object)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_that_only_chat_has_is_refused_where_openai_would_refuse_it() {
        let options = Fields::from([("seed".to_owned(), Json::of(&7))]);
        for host in ["api.openai.com", "shop.openai.azure.com"] {
            let refusal = format!("{:?}", check(&options, host).unwrap_err());
            assert!(refusal.contains("`seed`") && refusal.contains("api = "), "{refusal}");
        }
        assert!(check(&options, "127.0.0.1").is_ok() && check(&options, "notopenai.com").is_ok());
    }
}
