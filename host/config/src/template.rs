//! Text with parts that a request fills in, as in `order-{/order/id}`.

use std::collections::BTreeMap;

use flatrun_kernel::json::Json;
use serde_json::value::RawValue;

#[derive(Clone, Debug)]
pub struct Template(Vec<Part>);

#[derive(Clone, Debug)]
enum Part {
    Text(String),
    /// A JSON Pointer into the body.
    Pointer(String),
    /// In lower case.
    Header(String),
}

impl Template {
    pub(super) fn fixed(text: &str) -> Self {
        Self(vec![Part::Text(text.to_owned())])
    }

    /// The error is worded to follow the name of the key.
    pub(super) fn parse(text: &str) -> Result<Self, &'static str> {
        const FORM: &str =
            "takes in braces a JSON Pointer, as in {/order/id}, or a header, as in {header:x-github-event}";
        if text.is_empty() || text.contains(char::is_control) {
            return Err("must not be empty, or hold a control character");
        }
        let mut pieces = text.split('{');
        let mut parts = Vec::from_iter(pieces.next().map(|text| Part::Text(text.to_owned())));
        for piece in pieces {
            let (inner, text) = piece.split_once('}').ok_or(FORM)?;
            parts.push(match inner.strip_prefix("header:") {
                Some(name) if !name.is_empty() => Part::Header(name.to_lowercase()),
                None if inner.starts_with('/') => Part::Pointer(inner.to_owned()),
                _ => return Err(FORM),
            });
            parts.push(Part::Text(text.to_owned()));
        }
        Some(Self(parts)).filter(|template| !template.fixed_text().contains('}')).ok_or(FORM)
    }

    pub(super) fn is_fixed(&self) -> bool {
        self.0.len() == 1
    }

    pub(super) fn fixed_text(&self) -> String {
        self.0
            .iter()
            .filter_map(|part| if let Part::Text(text) = part { Some(&**text) } else { None })
            .collect()
    }

    /// The error says what the request lacks.
    pub fn fill(&self, body: &Json, header: &dyn Fn(&str) -> Option<String>) -> Result<String, String> {
        let part = |part: &Part| match part {
            Part::Text(text) => Ok(text.clone()),
            Part::Pointer(pointer) => {
                text_at(body, pointer).ok_or_else(|| format!("the body has no text or number at `{pointer}`"))
            }
            Part::Header(name) => header(name)
                .filter(|it| !it.is_empty())
                .ok_or_else(|| format!("the header `{name}` is missing")),
        };
        self.0.iter().map(part).collect()
    }
}

/// A string that is not empty, or a number as it was written, so that a long id keeps every digit.
pub fn text_at(body: &Json, pointer: &str) -> Option<String> {
    let found = pointer.split('/').skip(1).try_fold(body.as_str(), |json, token| {
        let inner = match json.starts_with('[') {
            true => *serde_json::from_str::<Vec<&RawValue>>(json).ok()?.get(token.parse::<usize>().ok()?)?,
            false => {
                let members = serde_json::from_str::<BTreeMap<String, &RawValue>>(json).ok()?;
                *members.get(&token.replace("~1", "/").replace("~0", "~"))?
            }
        };
        Some(inner.get())
    })?;
    let is_number = found.starts_with(|first: char| first == '-' || first.is_ascii_digit());
    if is_number {
        Some(found.to_owned())
    } else {
        serde_json::from_str(found).ok().filter(|it: &String| !it.is_empty())
    }
}
