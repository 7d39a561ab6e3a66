//! Typed reads of a TOML document that remember where each value stood.
//!
//! Serde is not used because its messages quote the value that they refuse.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use flatrun_kernel::json::Json;
use flatrun_kernel::limits;
use toml::de::DeValue;

use super::error::{Mistake, line_at};
use super::spelling::{advice, mention};

/// One value, under its dotted name.
#[derive(Clone)]
pub struct Field<'a> {
    /// The last part of the name.
    pub key: &'a str,
    name: String,
    at: Option<usize>,
    value: &'a DeValue<'a>,
}

/// A table's fields, in the file's order.
#[derive(Default)]
pub struct Table<'a> {
    pub fields: Vec<Field<'a>>,
    pub name: String,
    at: Option<usize>,
}

impl<'a> Field<'a> {
    pub fn root(value: &'a DeValue<'a>) -> Self {
        Self { key: "", name: String::new(), at: None, value }
    }

    /// `complaint` is worded to follow the field's name, as in "must not be empty".
    pub fn mistake(&self, complaint: impl Display) -> Mistake {
        Mistake { at: self.at, cause: format!("`{}` {complaint}", self.name) }
    }

    pub fn is_table(&self) -> bool {
        self.value.is_table()
    }

    pub fn is_list(&self) -> bool {
        self.value.is_array()
    }

    /// The field's line number in `text`, the document that it was read from.
    pub fn line(&self, text: &str) -> usize {
        line_at(text, self.at.unwrap_or_default())
    }

    pub fn text(&self) -> Result<&'a str, Mistake> {
        let text = self.value.as_str().ok_or_else(|| self.wrong_type("a string"))?;
        if text.contains('\0') {
            return Err(self.mistake("must not hold a NUL character"));
        }
        Ok(text)
    }

    pub fn boolean(&self) -> Result<bool, Mistake> {
        self.value.as_bool().ok_or_else(|| self.wrong_type("true or false"))
    }

    /// A topic, signal, executor or other short name.
    pub fn short_name(&self) -> Result<String, Mistake> {
        match self.text()? {
            name if (1..=limits::NAME).contains(&name.len()) => Ok(name.to_owned()),
            _ => Err(self.mistake(format_args!("takes names of 1 to {} bytes", limits::NAME))),
        }
    }

    /// Its own key, if that may name a table such as a queue's.
    pub(super) fn identifier(&self) -> Result<String, Mistake> {
        let wrong = || self.mistake(format_args!("needs a name of {IDENTIFIER}"));
        is_identifier(self.key).then(|| self.key.to_owned()).ok_or_else(wrong)
    }

    pub fn path(&self, dir: &Path) -> Result<PathBuf, Mistake> {
        match self.text()? {
            "" => Err(self.mistake("must not be empty")),
            path => Ok(dir.join(path).components().collect()),
        }
    }

    pub fn integer<T>(&self, range: RangeInclusive<T>) -> Result<T, Mistake>
    where
        T: TryFrom<i128> + PartialOrd + Display,
    {
        let digits = self.value.as_integer().ok_or_else(|| self.wrong_type("a whole number"))?;
        i128::from_str_radix(digits.as_str(), digits.radix())
            .ok()
            .and_then(|number| T::try_from(number).ok())
            .filter(|number| range.contains(number))
            .ok_or_else(|| self.mistake(format_args!("must be from {} to {}", range.start(), range.end())))
    }

    pub fn number(&self) -> Result<f64, Mistake> {
        match self.value {
            DeValue::Integer(_) => Ok(self.integer(i64::MIN..=i64::MAX)? as f64),
            DeValue::Float(digits) => {
                let number = digits.as_str().parse().ok().filter(|number: &f64| number.is_finite());
                number.ok_or_else(|| self.mistake("must be a finite number"))
            }
            _ => Err(self.wrong_type("a number")),
        }
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, Mistake> {
        let text = self.text()?;
        choices.iter().find(|(name, _)| *name == text).map(|&(_, choice)| choice).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
            self.mistake(format_args!("cannot be {}; {}", mention(text), advice(text, &names)))
        })
    }

    /// Refuses a `name` in this field's value unless it is `known`. `place` says where such names are declared.
    pub(super) fn known(&self, name: &'a str, known: &[&str], place: &str) -> Result<&'a str, Mistake> {
        if known.contains(&name) {
            return Ok(name);
        }
        let (name, advice) = (mention(name), advice(name, known));
        Err(self.mistake(format_args!("names {name}, which is not {place}; {advice}")))
    }

    pub fn list<T>(&self, mut read: impl FnMut(&Self) -> Result<T, Mistake>) -> Result<Vec<T>, Mistake> {
        let items = self.value.as_array().ok_or_else(|| self.wrong_type("an array"))?;
        let read_item = |item: &'a toml::Spanned<DeValue<'a>>| {
            read(&Self { at: Some(item.span().start), value: item.get_ref(), ..self.clone() })
        };
        items.iter().map(read_item).collect()
    }

    pub fn table(&self) -> Result<Table<'a>, Mistake> {
        let entries = self.value.as_table().ok_or_else(|| self.wrong_type("a table"))?;
        let dot = if self.name.is_empty() { "" } else { "." };
        let mut fields: Vec<_> = entries
            .iter()
            .map(|(key, value)| Self {
                key: key.get_ref(),
                name: format!("{}{dot}{}", self.name, key.get_ref().escape_debug()),
                at: Some(key.span().start),
                value: value.get_ref(),
            })
            .collect();
        fields.sort_by_key(|field| field.at);
        Ok(Table { fields, name: self.name.clone(), at: self.at })
    }

    /// The value as JSON text. A date becomes a string.
    pub fn json(&self) -> Result<String, Mistake> {
        Ok(match self.value {
            DeValue::String(text) => Json::from(text.as_ref()).to_string(),
            DeValue::Datetime(time) => Json::from(time.to_string().as_str()).to_string(),
            DeValue::Boolean(truth) => truth.to_string(),
            DeValue::Integer(_) => self.integer(i128::from(i64::MIN)..=u64::MAX.into())?.to_string(),
            DeValue::Float(_) => Json::of(&self.number()?).to_string(),
            DeValue::Array(_) => format!("[{}]", self.list(Self::json)?.join(",")),
            DeValue::Table(_) => self.table()?.json()?.to_string(),
        })
    }

    fn wrong_type(&self, wanted: &str) -> Mistake {
        self.mistake(format_args!("must be {wanted} (found: {})", self.value.type_str()))
    }
}

impl<'a> Table<'a> {
    /// Refuses the first key that is not `known`.
    pub fn only(&self, known: &[&str]) -> Result<(), Mistake> {
        let Some(field) = self.fields.iter().find(|field| !known.contains(&field.key)) else { return Ok(()) };
        Err(field.mistake(format_args!("is an unknown key; {}", advice(field.key, known))))
    }

    pub fn get(&self, key: &str) -> Option<&Field<'a>> {
        self.fields.iter().find(|field| field.key == key)
    }

    pub fn required(&self, key: &str) -> Result<&Field<'a>, Mistake> {
        self.get(key).ok_or_else(|| Mistake { at: self.at, cause: format!("`{}` needs `{key}`", self.name) })
    }

    pub fn optional<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Field<'a>) -> Result<T, Mistake>,
    ) -> Result<Option<T>, Mistake> {
        self.get(key).map(read).transpose()
    }

    pub fn integer<T>(&self, key: &str, range: RangeInclusive<T>) -> Result<Option<T>, Mistake>
    where
        T: TryFrom<i128> + PartialOrd + Display,
    {
        self.optional(key, |field| field.integer(range))
    }

    /// The array under `key`, which is empty if left out.
    pub fn list<T>(
        &self,
        key: &str,
        read: impl FnMut(&Field<'a>) -> Result<T, Mistake>,
    ) -> Result<Vec<T>, Mistake> {
        Ok(self.optional(key, |field| field.list(read))?.unwrap_or_default())
    }

    /// The table under `key`, which is empty if left out.
    pub fn table(&self, key: &str) -> Result<Self, Mistake> {
        Ok(self.optional(key, Field::table)?.unwrap_or_default())
    }

    /// The table as a JSON object.
    pub fn json(&self) -> Result<Json, Mistake> {
        let member = |field: &Field| Ok(format!("{}:{}", Json::from(field.key), field.json()?));
        let members = self.fields.iter().map(member).collect::<Result<Vec<_>, Mistake>>()?;
        Json::parse(&format!("{{{}}}", members.join(",")))
            .map_err(|error| Mistake { at: self.at, cause: error.to_string() })
    }
}

/// What [`is_identifier`] accepts, in words.
pub(super) const IDENTIFIER: &str = "1 to 64 letters, digits, `_` or `-`";

/// Whether a mapper, model or secret may have this name.
pub(super) fn is_identifier(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

/// Whether `sh` takes this as a variable's name.
pub(super) fn is_variable(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
