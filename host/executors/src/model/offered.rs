//! Suggests model names when the server does not know the configured one.

use flatrun_kernel::json::mend_text;
use serde_json::Value;

use super::error_body::quote;
use super::lenient::text_of;

const MAX_NAMED: usize = 12;
const MAX_NAME_BYTES: usize = 100;

/// `list` is the response of the server's `/models` route. The names most like `wanted` come first, and
/// deprecated models come last.
pub(super) fn advice(list: &str, wanted: &str) -> Option<String> {
    let list: Value = serde_json::from_str(&mend_text(list)).ok()?;
    let models = list.get("data").unwrap_or(&list).as_array()?.iter();
    let mut models: Vec<_> = models
        .map(|model| (text_of(&model["id"]), model))
        .filter(|(id, model)| {
            (1..=MAX_NAME_BYTES).contains(&id.len()) && *id != wanted && model["lifecycle"] != "retired"
        })
        .map(|(id, model)| {
            let is_ending = model["lifecycle"] == "deprecated" || !model["shutdown_date"].is_null();
            (is_ending, strsim::jaro_winkler(wanted, id), id)
        })
        .collect();
    models.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
    let names: Vec<_> = models.iter().take(MAX_NAMED).map(|(.., id)| quote(id)).collect();
    let rest = match models.len() - names.len() {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    (!names.is_empty()).then(|| format!("the server offers {}{rest}", names.join(", ")))
}
