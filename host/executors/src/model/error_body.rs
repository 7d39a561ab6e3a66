//! Parses a provider's error in any of its usual shapes, and lists the phrases that signal each cause.

use flatrun_kernel::json::mend_text;
use serde_json::Value;

const QUOTED_CHARS: usize = 1000;

/// An error matches if it contains all the words of any one phrase.
type Phrases = &'static [&'static [&'static str]];

pub(super) const OVERFLOW: Phrases = &[
    &["context_length_exceeded"],
    &["context_window_exceeded"],
    &["contextwindowexceeded"],
    &["context_overflow"],
    &["context overflow"],
    &["exceed_context_size"],
    &["request_too_large"],
    &["request_json_values_limit_exceeded"],
    &["prompt is too long"],
    &["prompt too long"],
    &["prompt exceeds max length"],
    &["input is too long"],
    &["input too long"],
    &["maximum context length"],
    &["maximum context limit"],
    &["maximum prompt length"],
    &["maximum model length"],
    &["maximum input length", "tokens"],
    &["reduce the length of the messages"],
    &["range of input length"],
    &["exceed", "context length"],
    &["exceed", "context window"],
    &["exceed", "context size"],
    &["exceed", "context limit"],
    &["exceed", "token limit"],
    &["exceed", "input length"],
    &["exceed", "input token"],
    &["exceed", "prompt token"],
    &["greater than", "context length"],
    &["longer than", "context length"],
    &["current length is", "while limit is"],
    &["prompt has", "configured context size"],
    &["context the overflows"],
    &["input (", "tokens) is too large"],
    &["too many tokens"],
    &["`inputs` tokens", "must be"],
];

/// One image is at fault, so a fold would not help.
pub(super) const LARGE_IMAGE: Phrases = &[
    &["image_too_large"],
    &["image_file_too_large"],
    &["image_dimensions_too_large"],
    &["image exceeds"],
    &["image too large"],
    &["image is too large"],
    &["image size"],
    &["image dimensions"],
    &["image file"],
];

/// The request's content is at fault, though the status may blame the server, the route or the key.
pub(super) const BAD_CONTENT: Phrases = &[
    &["invalid_prompt"],
    &["invalid_encrypted_content"],
    &["invalid_image"],
    &["invalid_base64_image"],
    &["image_too_small"],
    &["image_parse_error"],
    &["image_file_not_found"],
    &["empty_image_file"],
    &["unsupported_image"],
    &["failed_to_download_image"],
    &["media_processing_failed"],
    &["image input"],
    &["invalid image"],
    &["image: unknown format"],
    &["cannot identify image"],
    &["failed to", " image"],
    &["unable to", " image"],
    &["invalid base64"],
    &["invalid utf-8"],
    &["jinja"],
    &["chat template"],
    &["roles must alternate"],
    &["failed to tokenize"],
    &["failed to parse messages"],
    &["failed to parse tool"],
    &["failed to parse grammar"],
    &["json schema conversion failed"],
    &["json.exception"],
    &["no endpoints found that support"],
    &["item with id", "not found"],
];

/// Like `BAD_CONTENT`, but only with status 500, since a missing route or a barred region is "not supported"
/// too.
pub(super) const UNSUPPORTED: Phrases = &[&["not supported"], &["does not support"], &["invalid_request"]];

pub(super) const POLICY: Phrases = &[
    &["content_filter"],
    &["content_policy_violation"],
    &["bio_policy"],
    &["cyber_policy"],
    &["misalignment_policy_violation"],
    &["data_inspection_failed"],
    &["content filtering policy"],
    &["invalid_prompt", "flagged"],
    &["invalid_prompt", "safety reasons"],
    &["input was flagged"],
];

/// This omits "exceeded your current quota", which some servers say of a limit that lifts within a minute.
pub(super) const OUT_OF_QUOTA: Phrases = &[
    &["insufficient_quota"],
    &["exceeded_current_quota_error"],
    &["spend_limit_reached"],
    &["spend_limit_exceeded"],
    &["usage_limit_reached"],
    &["usage_limit_exceeded"],
    &["budget_exceeded"],
    &["billing_error"],
    &["billing_hard_limit"],
    &["billing_not_active"],
    &["credit_balance_exhausted"],
    &["credit balance is too low"],
    &["insufficient balance"],
    &["insufficient credits"],
    &["reached your specified", "usage limits"],
    &["reached", "spending limit"],
    &["exceeded", "spending cap"],
];

/// The key or the account is at fault, though the status may blame the request.
pub(super) const BARRED: Phrases = &[
    &["api key not valid"],
    &["incorrect api key"],
    &["organization_on_hold"],
    &["organization has been disabled"],
    &["organization must be verified"],
    &["data_residency_mismatch"],
    &["cmek_key_disabled"],
];

/// With status 404 or 410, any mention of the model counts too.
pub(super) const UNKNOWN_MODEL: Phrases = &[
    &["model_not_found"],
    &["deploymentnotfound"],
    &["model not found"],
    &["model not exist"],
    &["unknown model"],
    &["invalid model"],
    &["not a valid model"],
    &["model identifier is invalid"],
    &["no endpoints found for"],
    &["the model `", "does not exist"],
    &["the model", "does not exist or you"],
    &["model", "decommissioned"],
];

/// A Chat Completions request was sent to a model that needs the Responses API.
pub(super) const USE_RESPONSES: Phrases = &[&["v1/responses"], &["responses api"]];

/// A Responses request was sent to a model that needs Chat Completions.
pub(super) const USE_CHAT: Phrases =
    &[&["not supported with the responses api"], &["not support", "model", "responses api"]];

/// The status that an error event stands for, by its `type` or `code`.
const EVENT_STATUS: &[(&str, u16)] = &[
    ("authentication_error", 401),
    ("invalid_api_key", 401),
    ("permission_error", 403),
    ("not_found_error", 404),
    ("request_too_large", 413),
    ("rate_limit", 429),
    ("invalid_request", 400),
];

pub(super) struct ErrorBody {
    pub message: String,
    /// The message, type and code, in lower case. The rest of the body may echo the prompt.
    words: String,
    status: Option<u16>,
}

impl ErrorBody {
    pub fn read(body: &str) -> Self {
        let json: Value = serde_json::from_str(&mend_text(body)).unwrap_or_default();
        let outer = json.get(0).unwrap_or(&json);
        let error = nested_error(outer).unwrap_or(outer);
        let places = [
            &error["misalignment"]["detailed_explanation"],
            &error["message"],
            &outer["message"],
            error,
            &error["detail"],
            &error["detail"][0]["msg"],
            // A failed response repeats the request, and must not be quoted whole.
            &outer["response"]["status"],
            &outer["status"],
        ];
        let said = places.into_iter().find_map(Value::as_str).unwrap_or(body);
        // A gateway keeps the words of the provider behind it apart from its own.
        let upstream = error["metadata"]["raw"].as_str().unwrap_or_default();
        let message = quote(&format!("{said} {upstream}"));
        let labels = format!("{} {} {}", error["type"], error["code"], error["details"]["error_code"]);
        let status = error["code"].as_u64().or_else(|| error["code"].as_str()?.parse().ok());
        Self {
            words: format!("{message} {labels}").to_lowercase(),
            message: if message.is_empty() { "no reason given".to_owned() } else { message },
            status: status.and_then(|code| u16::try_from(code).ok()).filter(|code| (400..600).contains(code)),
        }
    }

    pub fn says(&self, phrases: &[&[&str]]) -> bool {
        phrases.iter().any(|phrase| phrase.iter().all(|word| self.words.contains(word)))
    }

    /// The HTTP status that the error stands for, when it came after status 200.
    pub fn implied_status(&self) -> u16 {
        let by_label = EVENT_STATUS.iter().find(|(label, _)| self.words.contains(label));
        self.status.or(by_label.map(|(_, status)| *status)).unwrap_or(500)
    }
}

/// Whether an event or a whole answer reports an error.
pub(super) fn is_error(json: &Value) -> bool {
    let json = json.get(0).unwrap_or(json);
    nested_error(json).is_some()
        || json["object"] == "error"
        || json["type"] == "error"
        || json["type"] == "response.failed"
        || (json["object"] == "response" && json["status"] == "failed")
}

fn nested_error(json: &Value) -> Option<&Value> {
    [&json["error"], &json["response"]["error"], &json["choices"][0]["error"]]
        .into_iter()
        .find(|error| !error.is_null())
}

/// The start of a server's text, on one line and with no control characters.
pub(super) fn quote(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").chars().take(QUOTED_CHARS).collect()
}
