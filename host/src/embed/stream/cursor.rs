//! A reader's place in the stream for end users. It is the id of each event.

use std::fmt;
use std::str::FromStr;

use flatrun_kernel::error::Error;

/// The last record that the reader has had all of, and the draft that it holds.
#[derive(Clone, Copy, Default)]
pub(super) struct Cursor {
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
        match self.draft {
            Fingerprint { bytes: 0, .. } => write!(out, "{}", self.seq),
            Fingerprint { bytes, hash } => write!(out, "{}.{bytes}.{hash:x}", self.seq),
        }
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let read = || match text.splitn(3, '.').collect::<Vec<_>>()[..] {
            [seq] => Some(Self { seq: seq.parse().ok()?, draft: Fingerprint::default() }),
            [seq, bytes, hash] => {
                let draft =
                    Fingerprint { bytes: bytes.parse().ok()?, hash: u64::from_str_radix(hash, 16).ok()? };
                Some(Self { seq: seq.parse().ok()?, draft })
            }
            _ => None,
        };
        read().ok_or_else(|| {
            Error::Invalid("a stream resumes only after the id of one of its events".to_owned())
        })
    }
}
