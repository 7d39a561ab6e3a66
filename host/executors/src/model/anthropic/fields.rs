//! The top-level fields of a request: its limit, cache marks, system prompt and thinking.

use flatrun_kernel::json::Json;
use serde_json::{Value, json};

use super::family::{Family, thinks_unasked};
use crate::model::call::{Call, Fields};

const MIN_BUDGET: u64 = 1024;

/// `may_budget` says whether the messages allow thinking of the type `enabled`.
pub(super) fn fields(call: &Call<'_>, family: Family, may_budget: bool) -> Fields {
    let mut defaults = Fields::from([("max_tokens".to_owned(), Json::of(&call.max_tokens()))]);
    // Do not cache a call with its own cells. No later call extends it, and writing to the cache costs extra.
    if !call.context.own_cells {
        // At the top level the mark follows the newest block, and no message has to change for it.
        defaults.insert("cache_control".to_owned(), json!({"type": "ephemeral"}).into());
    }
    // The model thinks adaptively by default. Saying so lets the request set `display`.
    if family == Family::Claude && call.config.name.as_deref().is_some_and(thinks_unasked) {
        defaults.insert("thinking".to_owned(), json!({"type": "adaptive"}).into());
    }
    let mut fields = call.fields_over(defaults);
    if let Some(text) = call.system.as_deref() {
        let mut block = Fields::from([("type".to_owned(), "text".into()), ("text".to_owned(), text.into())]);
        // A second mark keeps the tools and the system prompt cached across a fold.
        block.extend(fields.get_key_value("cache_control").map(|(name, mark)| (name.clone(), mark.clone())));
        fields.entry("system".to_owned()).or_insert_with(|| Json::of(&[block]));
    }
    if let Some(thinking) = fields.get_mut("thinking")
        && let Ok(asked) = thinking.read()
    {
        *thinking = fit_thinking(asked, call, family, may_budget).into();
    }
    if call.tools.is_empty() {
        fields.remove("tool_choice");
    }
    fields
}

fn fit_thinking(mut thinking: Value, call: &Call<'_>, family: Family, may_budget: bool) -> Value {
    let off = json!({"type": "disabled"});
    // Newer models send their thinking with no text, unless they are asked for it.
    if thinking["type"] == "adaptive" && family == Family::Claude && thinking.get("display").is_none() {
        thinking["display"] = "summarized".into();
    }
    if thinking["type"] != "enabled" {
        return thinking;
    }
    // The budget must stay under the limit.
    if let Some(limit) = call.max_tokens().filter(|_| call.was_max_tokens_lowered())
        && thinking["budget_tokens"].as_u64().is_some_and(|budget| budget >= limit)
    {
        if limit / 2 < MIN_BUDGET {
            return off;
        }
        thinking["budget_tokens"] = (limit / 2).into();
    }
    if may_budget { thinking } else { off }
}
