//! A reader's place in the stream for end users. It is the id of each event.

use std::fmt;
use std::str::FromStr;

use flatrun_kernel::error::Error;

/// The last record that the reader has had all of, and the draft that it holds.
#[derive(Clone, Copy, Default)]
pub(super) struct Cursor {
    /// The time of the session's first record, which tells it from a deleted one with the same id.
    pub opened_at: u64,
    pub seq: u64,
    pub draft: Fingerprint,
}

/// Enough of a text to tell whether another begins with it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Fingerprint {
    bytes: usize,
    hash: u64,
}

impl Fingerprint {
    pub fn is_empty(self) -> bool {
        self.bytes == 0
    }

    /// The hash is FNV-1a, which can go on from where it was.
    pub fn extend(mut self, text: &str) -> Self {
        self.hash =
            text.bytes().fold(self.hash, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        self.bytes = self.bytes.saturating_add(text.len());
        self
    }

    /// The rest of `text`, if it begins with this one.
    pub fn rest_of(self, text: &str) -> Option<&str> {
        let (start, rest) = text.split_at_checked(self.bytes)?;
        (Self::default().extend(start) == self).then_some(rest)
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { opened_at, seq, draft: Fingerprint { bytes, hash } } = self;
        write!(out, "{opened_at:x}.{seq:x}.{bytes:x}.{hash:x}")
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let read = || {
            let numbers = text.splitn(4, '.').map(|number| u64::from_str_radix(number, 16).ok());
            let [opened_at, seq, bytes, hash] = numbers.collect::<Option<Vec<_>>>()?.try_into().ok()?;
            Some(Self { opened_at, seq, draft: Fingerprint { bytes: bytes.try_into().ok()?, hash } })
        };
        read().ok_or_else(|| {
            Error::Invalid("a stream resumes only after the id of one of its events".to_owned())
        })
    }
}
