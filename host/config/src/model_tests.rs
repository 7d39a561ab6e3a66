//! The defaults that a model gets, and its `api`, `headers` and `fallback`.

use super::*;
use crate::secrets::SecretRef;

/// `keys` start on line 3.
fn parse(keys: &str) -> Result<Config, ConfigError> {
    let text =
        format!("mapper = [{{ name = 'a', component = 'a.wasm' }}]\n[model]\n{}", keys.replace("; ", "\n"));
    Config::parse(&text, Path::new("/project"))
}

fn model(keys: &str) -> ModelConfig {
    parse(keys).unwrap().models[""].clone()
}

#[test]
fn a_model_at_its_vendor_gets_its_own_limits() {
    let gateway = "base_url = 'https://gateway.example'";
    for (provider, name, more, window, output) in [
        ("openai", "gpt-6-sol", "", 922_000, None),
        ("openai", "gpt-5.2-2025-12-11", "base_url = 'https://api.openai.com/v1'", 272_000, None),
        ("openai", "gpt-6-sol", gateway, 128_000, None),
        ("anthropic", "claude-sonnet-5-5", "", 1_000_000, Some(128_000)),
        ("anthropic", "claude-haiku-4-5-20251001", "", 200_000, Some(64_000)),
        ("anthropic", "claude-sonnet-5-6", "", 1_000_000, Some(128_000)),
        ("anthropic", "claude-opus-5-6", "", 1_000_000, Some(128_000)),
        ("anthropic", "claude-opus-4-1", "", 200_000, Some(64_000)),
        ("openai", "gpt-7-luna", "", 922_000, None),
        ("anthropic", "claude-newer-é0000000", "", 200_000, Some(64_000)),
        ("anthropic", "claude-sonnet-5-5", gateway, 128_000, Some(128_000)),
        ("anthropic", "local", gateway, 128_000, None),
        ("anthropic", "claude-sonnet-5-5", "context_window = 9; max_tokens = 8", 9, Some(8)),
    ] {
        let model = model(&format!("provider = '{provider}'; name = '{name}'; {more}"));
        assert_eq!((model.context_window, model.max_tokens), (window, output), "{name} {more}");
    }
}

#[test]
fn a_config_takes_each_price_in_the_table_and_no_default_is_ending() {
    for vendor in [Vendor::openai(), Vendor::anthropic()] {
        assert!(vendor.model(&vendor.default).is_some() && vendor.shutdown(&vendor.default).is_none());
        for known in vendor.models.values() {
            assert!(
                model(&format!("provider = 'openai'; name = 'm'; price = {}", known.price())).price.is_some()
            );
        }
    }
}

#[test]
fn responses_is_the_default_at_openai_alone() {
    for (more, api) in [
        ("", Provider::Responses),
        ("base_url = 'https://api.openai.com/v1'", Provider::Responses),
        ("base_url = 'https://EU.api.openai.com/v1/'", Provider::Responses),
        ("options = { reasoning_effort = 'low', store = false }", Provider::Responses),
        ("base_url = 'http://localhost/v1'; api = 'responses'", Provider::Responses),
        ("base_url = 'https://myapi.openai.com.example/v1'", Provider::OpenAi),
        ("api = 'chat'", Provider::OpenAi),
        ("options = { seed = 1 }", Provider::OpenAi),
        ("options = { store = true }", Provider::OpenAi),
    ] {
        assert_eq!(model(&format!("provider = 'openai'; name = 'm'; {more}")).provider, api, "{more}");
    }
}

#[test]
fn a_header_that_holds_the_key_takes_the_usual_keys_place() {
    let config =
        parse("provider = 'anthropic'; name = 'm'; headers = { X-Api-Key = { env = 'MINE' } }").unwrap();
    assert_eq!(config.models[""].api_key, None);
    let secrets: Vec<_> = config.secrets.references().collect();
    assert_eq!(secrets, [("model.headers.x-api-key", &SecretRef::Env("MINE".into()))]);
}

#[test]
fn a_wrong_api_header_or_fallback_is_refused_with_its_line() {
    let spare = "[models.spare]; provider = 'openai'; name = 'm'";
    let bound = "[secrets]; key = { env = 'KEY', hosts = ['gateway.example'] }";
    for (keys, line, words) in [
        ("api = 'response'".to_owned(), 5, "did you mean `responses`?"),
        ("[models.a]; provider = 'anthropic'; name = 'm'; api = 'chat'".to_owned(), 8, "does not go with"),
        ("[models.a]; provider = 'script'; file = 'f'; headers = {}".to_owned(), 8, "does not go with"),
        ("headers = { 'a b' = 'c' }".to_owned(), 5, "not a name"),
        (r#"headers = { a = "b\nc: t0psecret" }"#.to_owned(), 5, "line break"),
        ("headers = { a = 1 }".to_owned(), 5, "must be a string"),
        ("headers = { a = 'b', A = 'c' }".to_owned(), 5, "given twice"),
        ("headers = { Host = 'b' }".to_owned(), 5, "the host writes"),
        ("headers = { Authorization = 'Bearer t0psecret' }".to_owned(), 5, "where the secret is kept"),
        ("headers = { authorization = { env = 'A' } }; api_key = { env = 'B' }".to_owned(), 6, "sets too"),
        ("headers = { a = '{{secret:key' }".to_owned(), 5, "with no `}}`"),
        ("headers = { a = '{{secret:model}}' }".to_owned(), 5, "not in [secrets]"),
        (format!("headers = {{ a = '{{{{secret:key}}}}' }}; {bound}"), 5, "would go to api.openai.com:443"),
        (format!("fallback = ['spar']; {spare}"), 5, "did you mean `spare`?"),
        (format!("fallback = ['spare', 'spare']; {spare}"), 5, "twice"),
        (format!("{spare}; fallback = ['spare']"), 8, "itself"),
    ] {
        let error = parse(&format!("provider = 'openai'; name = 'm'; {keys}")).unwrap_err();
        assert!(error.line == Some(line) && error.cause.contains(words), "{keys}: {error}");
        assert!(!error.cause.contains("t0psecret"));
    }
}
