//! Secrets by reference: where each value lives, and keeping the values out of all that is stored.

mod bytes;
#[cfg(test)]
mod fuzz;
mod login;
pub mod proxy;
pub mod recognize;
mod redact;
mod settled;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::{env, fmt, fs, iter};

use flatrun_kernel::names::CHILD_MARK;
use parking_lot::Mutex;

use self::login::Login;
pub use self::redact::{RedactStream, Redactor};
use self::settled::Settled;

/// Holds the API's bearer token, which is a secret whatever the config says.
const TOKEN_VARIABLE: &str = "FLATRUN_TOKEN";

/// Where a secret's value is kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SecretRef {
    Env(String),
    File(PathBuf),
}

impl SecretRef {
    /// The value as it is now. One that is empty or cannot be read is missing.
    pub fn read(&self) -> Option<String> {
        let value = match self {
            Self::Env(name) => env::var(name).ok()?,
            Self::File(path) => {
                let text = fs::read_to_string(path).ok()?;
                text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned()
            }
        };
        (!value.is_empty()).then_some(value)
    }
}

/// The named secrets of one config. Clones share the values that they have seen.
#[derive(Clone)]
pub struct Secrets(Arc<Shared>);

struct Shared {
    references: BTreeMap<String, SecretRef>,
    /// Only grows: a value that was rotated out may still work, and still turn up in output.
    seen: Mutex<Redactor>,
    /// After a reload this points to the earlier config's table, so that work under both configs shares it.
    by_session: Mutex<BySession>,
    settled: Settled,
}

/// The values that clients gave to single sessions, by session.
type BySession = Arc<Mutex<HashMap<String, Redactor>>>;

impl Secrets {
    pub fn new(references: BTreeMap<String, SecretRef>) -> Self {
        let mut seen = Redactor::default();
        env::var(TOKEN_VARIABLE).into_iter().chain(proxy::secrets()).for_each(|secret| seen.learn(&secret));
        let (by_session, settled) = Default::default();
        Self(Arc::new(Shared { references, seen: Mutex::new(seen), by_session, settled }))
    }

    /// Where the secret with this name is kept.
    pub fn reference(&self, name: &str) -> Option<&SecretRef> {
        self.0.references.get(name)
    }

    /// Every name, with where its value is kept.
    pub fn references(&self) -> impl Iterator<Item = (&str, &SecretRef)> {
        self.0.references.iter().map(|(name, reference)| (name.as_str(), reference))
    }

    /// The files that hold values.
    pub fn files(&self) -> impl Iterator<Item = &std::path::Path> {
        self.references().filter_map(|(_, reference)| match reference {
            SecretRef::File(path) => Some(path.as_path()),
            SecretRef::Env(_) => None,
        })
    }

    /// Reads the value now, so that a secret can appear or change while the host runs.
    pub fn get(&self, name: &str) -> Option<String> {
        let value = self.reference(name)?.read()?;
        self.hide(&value);
        Some(value)
    }

    /// Redacts `value` from now on, though no reference names it.
    pub fn hide(&self, value: &str) {
        learn(&mut self.0.seen.lock(), value);
    }

    /// Redacts `value` from now on in this session and its children, and in no other.
    pub fn hide_in(&self, session: &str, value: &str) {
        self.by_session().lock().entry(session.to_owned()).or_default().learn(value);
    }

    /// Drops what was hidden in a session that has been deleted.
    pub fn forget(&self, session: &str) {
        self.by_session().lock().remove(session);
    }

    /// Goes on redacting all that the config before a reload knew.
    pub fn inherit(&self, earlier: &Self) {
        let known = earlier.redactor();
        self.0.seen.lock().merge(&known);
        let by_session = earlier.by_session();
        *self.0.by_session.lock() = by_session;
    }

    /// Hides each value that exists now or was seen before.
    pub fn redactor(&self) -> Redactor {
        for reference in self.0.references.values() {
            let read = || reference.read().into_iter().for_each(|value| self.hide(&value));
            match reference {
                SecretRef::File(path) => self.0.settled.read_if_changed(path, read),
                SecretRef::Env(_) => read(),
            }
        }
        self.0.seen.lock().clone()
    }

    /// As `redactor`, with the values that clients gave to this session or to its ancestors.
    pub fn redactor_in(&self, session: &str) -> Redactor {
        let (mut redactor, by_session) = (self.redactor(), self.by_session());
        let by_session = by_session.lock();
        lineage(session).filter_map(|id| by_session.get(id)).for_each(|own| redactor.merge(own));
        redactor
    }

    fn by_session(&self) -> BySession {
        Arc::clone(&self.0.by_session.lock())
    }
}

/// A session's id, then its parent's, and so on up.
pub fn lineage(session: &str) -> impl Iterator<Item = &str> {
    iter::successors(Some(session), |id| Some(id.rsplit_once(CHILD_MARK)?.0))
}

fn learn(redactor: &mut Redactor, value: &str) {
    redactor.learn(value);
    // The token after a scheme such as `Bearer` is a secret by itself, and so is the password in a URL.
    if let Some(credential) = login::after_scheme(value) {
        redactor.learn(credential);
    }
    let Ok(url) = reqwest::Url::parse(value) else { return };
    let pairs = url.query().unwrap_or_default().split('&');
    let in_query = pairs.filter_map(|pair| pair.strip_prefix("password=")).flat_map(login::forms);
    in_query.chain(Login::of(&url).secrets(|_| false)).for_each(|password| redactor.learn(&password));
}

impl Default for Secrets {
    fn default() -> Self {
        Self::new(BTreeMap::new())
    }
}

/// Shows the references, never a value.
impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.references.fmt(f)
    }
}
