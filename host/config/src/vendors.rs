//! What is known of the vendors' models. The figures are in `vendors.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use toml::Spanned;

#[derive(Deserialize)]
struct Vendors {
    openai: Vendor,
    anthropic: Vendor,
}

#[derive(Deserialize)]
pub struct Vendor {
    /// The model that `init` writes.
    pub default: String,
    pub models: BTreeMap<String, KnownModel>,
    shutdown: BTreeMap<String, String>,
}

#[derive(Deserialize)]
pub struct KnownModel {
    /// The most tokens of input.
    pub window: u64,
    /// The longest answer, in tokens.
    pub output: u64,
    price: Spanned<toml::Table>,
}

const TEXT: &str = include_str!("vendors.toml");

static VENDORS: LazyLock<Vendors> =
    LazyLock::new(|| toml::from_str(TEXT).expect("the tests read vendors.toml"));

impl Vendor {
    pub fn openai() -> &'static Self {
        &VENDORS.openai
    }

    pub fn anthropic() -> &'static Self {
        &VENDORS.anthropic
    }

    pub fn model(&self, name: &str) -> Option<&KnownModel> {
        find(&self.models, name)
    }

    /// The day on which the model ends or ended, as `2026-12-11`.
    pub fn shutdown(&self, name: &str) -> Option<&str> {
        find(&self.shutdown, name).map(String::as_str)
    }

    /// The model, or else the previous version in its family, whose limits it is taken to share.
    /// The names in a family differ only in their numbers.
    pub(super) fn model_or_predecessor(&self, name: &str) -> Option<&KnownModel> {
        let family = |name: &str| name.replace(|c: char| !c.is_alphabetic(), "");
        let is_predecessor = |other: &str| other < name && family(other) == family(name);
        let predecessor = || self.models.iter().rfind(|(other, _)| is_predecessor(other));
        self.model(name).or_else(|| predecessor().map(|(_, model)| model))
    }

    /// One of the model's figures. A model of an unknown family gets the lowest of any model.
    pub(super) fn figure(&self, name: &str, figure: fn(&KnownModel) -> u64) -> Option<u64> {
        self.model_or_predecessor(name).map(figure).or_else(|| self.models.values().map(figure).min())
    }
}

impl KnownModel {
    /// The price as TOML text, ready to go into a config.
    pub fn price(&self) -> &'static str {
        &TEXT[self.price.span()]
    }
}

/// Looks up `name`, and then the name of which it is a dated snapshot.
fn find<'a, T>(table: &'a BTreeMap<String, T>, name: &str) -> Option<&'a T> {
    let undated = ["-0000-00-00", "-00000000"].into_iter().find_map(|form| {
        let (model, date) = name.split_at_checked(name.len().checked_sub(form.len())?)?;
        (date.replace(|c: char| c.is_ascii_digit(), "0") == form).then_some(model)
    });
    table.get(name).or_else(|| table.get(undated?))
}
