//! Parses an export's lines into journals, records and blobs.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{BufRead, Read};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flatrun_kernel::adoptions::Adoption;
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::{mend_text, unpadded};
use flatrun_kernel::limits::COMPONENT;
use flatrun_kernel::line::{self, Line};
use serde::Deserialize;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::host_part::HostPart;
use super::spool_error;
use crate::history::transfer::Frame;

const LONGEST_LINE: u64 = 1 << 30;

pub(super) enum Part {
    /// The start of the host's journal.
    Host(HostPart),
    Adoption(Adoption),
    Session(String),
    Record(String, Box<Line>),
    Blob(String, Vec<u8>),
}

pub(super) struct Reader<R> {
    input: R,
    number: u64,
    hash: Sha256,
    /// Whether any journal, the host's or a session's, has begun.
    has_journal: bool,
}

#[derive(Deserialize)]
struct Kind<'a> {
    #[serde(borrow)]
    kind: Cow<'a, str>,
}

impl<R: BufRead> Reader<R> {
    pub fn new(input: R) -> Self {
        Self { input, number: 0, hash: Sha256::new(), has_journal: false }
    }

    /// Returns `None` only after an `end` line whose checksum matches all earlier lines.
    pub fn next(&mut self) -> Result<Option<Part>> {
        let mut blob = Vec::new();
        loop {
            let before = self.hash.clone();
            let json = self.line()?.ok_or_else(|| self.cut_short())?;
            let text = json.as_str();
            let Kind { kind } =
                serde_json::from_str(text).map_err(|_| self.damaged("the line has no `kind`"))?;
            if !Frame::KINDS.contains(&&*kind) && self.has_journal && blob.is_empty() {
                let line = line::read(text).map_err(|why| self.unreadable(&why))?;
                return Ok(Some(Part::Record(json, Box::new(line))));
            }
            let frame = serde_json::from_str(text);
            match frame.map_err(|_| self.damaged("the line is malformed or out of place"))? {
                Frame::Blob { digest, data, last } => {
                    BASE64_STANDARD.decode_vec(data, &mut blob).map_err(|why| self.damaged(why))?;
                    if blob.len() > COMPONENT {
                        return Err(self.damaged(format!("a blob is over the limit of {COMPONENT} bytes")));
                    } else if last && flatrun_kernel::digest(&blob) != digest {
                        return Err(self.damaged("a blob's bytes do not match its digest"));
                    } else if last {
                        return Ok(Some(Part::Blob(digest, blob)));
                    }
                }
                _ if !blob.is_empty() => return Err(self.damaged("a blob lacks its last part")),
                Frame::FlatrunExport { .. } if before.clone().finalize() == Sha256::digest([]) => {}
                Frame::FlatrunExport { .. } => return Err(self.damaged("another export starts here")),
                Frame::Host { .. } if self.has_journal => {
                    return Err(self.damaged("the host's own journal is out of place"));
                }
                Frame::Host { reducer, schedules } => {
                    self.has_journal = true;
                    return Ok(Some(Part::Host(HostPart { reducer, schedules, lines: Vec::new() })));
                }
                Frame::Adoption(adoption) => return Ok(Some(Part::Adoption(adoption))),
                Frame::Session { session } => {
                    self.has_journal = true;
                    return Ok(Some(Part::Session(session)));
                }
                Frame::End { sha256 } if sha256 != format!("{:x}", before.finalize()) => {
                    return Err(
                        self.damaged("its checksum is wrong, so some line was changed, added or lost")
                    );
                }
                Frame::End { .. } => {
                    let more = "it goes on after its end; import one export at a time";
                    return self.line()?.map_or(Ok(None), |_| Err(self.refusal(more)));
                }
            }
        }
    }

    pub fn damaged(&self, why: impl Display) -> Error {
        self.refusal(format_args!(
            "it is damaged: {why}; make it again with `flatrun export`, and do not edit it"
        ))
    }

    fn unreadable(&self, why: &serde_json::Error) -> Error {
        if why.to_string().starts_with("unknown variant") {
            return self.refusal(
                "it has a record that this flatrun does not know; use the one that made it, or a newer",
            );
        }
        self.damaged(why)
    }

    fn cut_short(&self) -> Error {
        self.refusal("it is cut short; copy it again, or make it again with `flatrun export`")
    }

    fn refusal(&self, why: impl Display) -> Error {
        Error::Invalid(format!("nothing was imported; at line {} of the export, {why}", self.number))
    }

    /// The next line that is not blank. Padding, a byte order mark and a CR are removed, and invalid text is
    /// repaired.
    fn line(&mut self) -> Result<Option<String>> {
        loop {
            let mut bytes = Vec::new();
            let read =
                self.input.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes).map_err(spool_error)?;
            if read == 0 {
                return Ok(None);
            }
            self.number += 1;
            if read as u64 == LONGEST_LINE {
                return Err(self.damaged(format_args!("the line is over the limit of {LONGEST_LINE} bytes")));
            }
            let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
            match serde_json::from_slice::<&RawValue>(text) {
                _ if text.is_empty() => {}
                Ok(json) => {
                    // Hash the line before its text is repaired, since the checksum covers the line as it was
                    // exported.
                    let json = unpadded(json.get());
                    self.hash.update(&*json);
                    self.hash.update("\n");
                    return Ok(Some(mend_text(&json).into_owned()));
                }
                Err(_) if !bytes.ends_with(b"\n") => return Err(self.cut_short()),
                Err(_) => return Err(self.damaged("the line is not JSON")),
            }
        }
    }
}
