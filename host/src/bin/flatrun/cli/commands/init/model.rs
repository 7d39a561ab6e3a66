//! The `[model]` table that `init` writes.

use anyhow::{Context, Result, bail};
use flatrun::limits;
use flatrun::project::Vendor;

use crate::cli::args::Provider;

pub(super) struct Choice {
    pub table: String,
    /// Where the key is read from. A script needs none.
    pub key_variable: Option<&'static str>,
    pub warnings: Vec<String>,
}

pub(super) fn choose(provider: Option<Provider>, name: Option<&str>) -> Result<Choice> {
    let provider = match (provider, name) {
        (Some(provider), _) => provider,
        (None, Some(name)) => vendor_of(name).with_context(|| {
            format!("cannot tell who serves {name:?}: add --provider openai or --provider anthropic")
        })?,
        (None, None) => Provider::Script,
    };
    let (vendor, key_variable, template) = match provider {
        Provider::Openai => (Vendor::openai(), "OPENAI_API_KEY", include_str!("openai.toml")),
        Provider::Anthropic => (Vendor::anthropic(), "ANTHROPIC_API_KEY", include_str!("anthropic.toml")),
        Provider::Script if name.is_some() => bail!("a script has no model, so --model does not go with it"),
        Provider::Script => {
            let table = include_str!("script.toml").to_owned();
            return Ok(Choice { table, key_variable: None, warnings: Vec::new() });
        }
    };
    let name = name.unwrap_or(&vendor.default);
    if !(1..=limits::NAME).contains(&name.len()) || name.contains(char::is_control) {
        bail!("--model takes a name of 1 to {} bytes, with no control characters", limits::NAME);
    }
    let mut warnings = Vec::new();
    if let Some(day) = vendor.shutdown(name) {
        // Days in this form sort as text.
        if day <= jiff::Timestamp::now().to_string().as_str() {
            bail!("{name} was shut down on {day}; name another with --model, such as {}", vendor.default);
        }
        warnings.push(format!("{name} will be shut down on {day}"));
    }
    let figures = match vendor.model(name) {
        Some(model) => format!(
            "# These are this model's figures. The price is in US dollars for a million tokens.\n\
             context_window = {}\nprice = {}",
            model.window,
            model.price()
        ),
        None => {
            warnings.push(format!(
                "{name} is not among the models that this version knows: check the name, and set `context_window` \
                 and `price` in [model], and `base_url` if another server has it"
            ));
            "# Set the most tokens of input that this model takes, and its price in US dollars for a million tokens.\n\
             # context_window = 128_000\n# price = { input = 2, output = 10, cached = 0.2 }"
                .to_owned()
        }
    };
    let table = template.replace("{model}", &format!("name = {}\n{figures}", toml::Value::from(name)));
    Ok(Choice { table, key_variable: Some(key_variable), warnings })
}

fn vendor_of(name: &str) -> Option<Provider> {
    if name.starts_with("claude-") {
        return Some(Provider::Anthropic);
    }
    // Not `gpt-oss`, which other servers run.
    let is_numbered = |family| {
        name.strip_prefix(family).is_some_and(|rest: &str| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    (is_numbered("gpt-") || is_numbered("o")).then_some(Provider::Openai)
}
