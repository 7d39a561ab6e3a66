//! The environment variable that says which store, session and attempt a process belongs to. Children inherit
//! it, and it outlives the host.

use std::env;

pub(super) const VARIABLE: &str = "FLATRUN_MARK";

/// `store/session/work/attempt/`, or a prefix of that, which stands for everything below it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Marker(String);

impl Marker {
    pub fn store(id: &str) -> Self {
        Self(format!("{}/", part(id)))
    }

    pub fn session(&self, id: &str) -> Self {
        Self(format!("{}{}/", self.0, part(id)))
    }

    pub fn work(&self, work: u64) -> Self {
        Self(format!("{}{work}/", self.0))
    }

    pub fn attempt(&self, work: u64, attempt: u32) -> Self {
        Self(format!("{}{work}/{attempt}/", self.0))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn covers(&self, other: &Self) -> bool {
        other.0.starts_with(&self.0)
    }

    /// The variable's value for a command of this store.
    ///
    /// It keeps the markers of other stores, since this host may itself be another store's command, and
    /// stopping that command must end ours too.
    pub fn with_outer(&self, own: &Self) -> String {
        let inherited = env::var(VARIABLE).unwrap_or_default();
        let outer = inherited.split_whitespace().filter(|marker| !marker.starts_with(&self.0));
        outer.chain([own.as_str()]).collect::<Vec<_>>().join(" ")
    }

    /// Whether this NUL-separated environment has a marker under this one.
    pub fn is_in(&self, environment: &[u8]) -> bool {
        environment
            .split(|&byte| byte == 0)
            .filter_map(|entry| entry.strip_prefix(VARIABLE.as_bytes())?.strip_prefix(b"="))
            .flat_map(|value| value.split(|&byte| byte == b' '))
            .any(|marker| marker.starts_with(self.0.as_bytes()))
    }
}

/// Uses a digest, since an id may hold any character and may be a prefix of another id.
fn part(id: &str) -> String {
    flatrun_kernel::digest(id.as_bytes())[..32].to_owned()
}
