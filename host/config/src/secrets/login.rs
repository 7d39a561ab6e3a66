//! Finds what to hide in the login of an address, and in a header's value.
//!
//! A value is masked wherever it stands, even in a model's calls. So a password such as `postgres` is
//! hidden only together with its user's name.

use percent_encoding::percent_decode_str;

const SCHEMES: [&str; 5] = ["ApiKey", "Basic", "Bearer", "Bot", "Token"];
const LONGEST_WORD: usize = 11;
/// A user's name of this length, with no password, is taken for a key.
pub(super) const SHORTEST_KEY: usize = 16;

/// The parts of an address up to its host, as they are written. One that is missing is empty.
pub(super) struct Login<'a> {
    pub scheme: &'a str,
    pub user: &'a str,
    pub password: &'a str,
    pub host: &'a str,
}

impl<'a> Login<'a> {
    pub fn of(url: &'a reqwest::Url) -> Self {
        let (password, host) = (url.password().unwrap_or_default(), url.host_str().unwrap_or_default());
        Self { scheme: url.scheme(), user: url.username(), password, host }
    }

    /// `is_ordinary` says whether a password is likely to stand in other text too.
    pub fn secrets(&self, is_ordinary: impl Fn(&str) -> bool) -> Vec<String> {
        let Self { scheme, user, password, host } = *self;
        if password.is_empty() {
            return if user.len() >= SHORTEST_KEY { forms(user) } else { Vec::new() };
        }
        let is_repeat = [scheme, user, host].iter().any(|part| part.eq_ignore_ascii_case(password));
        match is_repeat || is_ordinary(password) {
            true => forms(&format!("{user}:{password}@")),
            false => forms(password),
        }
    }
}

/// A part of a URL as it is written, and without its escapes.
pub(super) fn forms(part: &str) -> Vec<String> {
    let mut forms = vec![part.to_owned(), percent_decode_str(part).decode_utf8_lossy().into_owned()];
    forms.dedup();
    forms
}

/// Whether a value is short and spelt as an ordinary word: `root`, `Admin` or `SHOP`.
pub(super) fn is_plain_word(value: &str) -> bool {
    let is_lower = |(at, c): (usize, char)| c.is_ascii_lowercase() || (at == 0 && c.is_ascii_uppercase());
    value.len() <= LONGEST_WORD
        && (value.char_indices().all(is_lower) || value.chars().all(|c| c.is_ascii_uppercase()))
}

/// The credential in a value such as `Bearer X`.
pub(super) fn after_scheme(value: &str) -> Option<&str> {
    let (word, rest) = value.trim().split_once(' ')?;
    SCHEMES.iter().any(|scheme| scheme.eq_ignore_ascii_case(word)).then(|| rest.trim_start())
}
