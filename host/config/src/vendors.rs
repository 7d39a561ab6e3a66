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

    /// The model, or else the last version before it of the same line, whose limits it is taken to share.
    /// The names of a line differ only in their numbers.
    pub(super) fn model_or_forerunner(&self, name: &str) -> Option<&KnownModel> {
        let line = |name: &str| name.replace(|c: char| !c.is_alphabetic(), "");
        let is_forerunner = |other: &str| other < name && line(other) == line(name);
        let forerunner = || self.models.iter().rfind(|(other, _)| is_forerunner(other));
        self.model(name).or_else(|| forerunner().map(|(_, model)| model))
    }

    /// One of the model's figures. A model of an unknown line gets the least that any has.
    pub(super) fn figure(&self, name: &str, figure: fn(&KnownModel) -> u64) -> Option<u64> {
        self.model_or_forerunner(name).map(figure).or_else(|| self.models.values().map(figure).min())
    }
}

impl KnownModel {
    /// As a config writes it.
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
