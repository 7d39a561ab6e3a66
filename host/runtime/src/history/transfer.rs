//! The lines of an export that are not records.

use std::collections::BTreeMap;

use flatrun_kernel::adoptions::Adoption;
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::schedule::Progress;
use serde::{Deserialize, Serialize};

/// The format version that this build writes, and the newest that it reads.
pub(super) const FORMAT: u32 = 2;
/// How much of a file's start is enough to tell whether it is an export.
pub const HEADER_BYTES: usize = 4096;
/// The most bytes of a blob that one line holds.
pub(super) const BLOB_PART: usize = 768 * 1024;

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(super) enum Frame {
    FlatrunExport {
        format: u32,
    },
    /// The records of the host's own journal follow. `reducer` is the digest of the confirmed reducer.
    Host {
        reducer: Option<String>,
        /// How far each schedule has come.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        schedules: BTreeMap<String, Progress>,
    },
    /// Code that sessions run in place of a mapper. These come before all journals, and their code after.
    Adoption(Adoption),
    /// The session's records follow.
    Session {
        session: String,
    },
    /// A part of a component or an attachment, in base64. The parts of a blob are on adjacent lines.
    Blob {
        digest: String,
        data: String,
        last: bool,
    },
    /// `sha256` is the checksum of all earlier lines.
    End {
        sha256: String,
    },
}

impl Frame {
    pub const KINDS: [&str; 6] = ["flatrun-export", "adoption", "host", "session", "blob", "end"];
}

pub fn check_header(start: &[u8]) -> Result<()> {
    let text = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start).trim_ascii_start();
    let why = match serde_json::from_slice(text.split(|&byte| byte == b'\n').next().unwrap_or_default()) {
        Ok(Frame::FlatrunExport { format: 1..=FORMAT }) => return Ok(()),
        Ok(Frame::FlatrunExport { format }) if format > FORMAT => {
            format!("the export has format {format}, and this flatrun reads up to {FORMAT}; use a newer flatrun")
        }
        _ if text.is_empty() => "the export is empty; make it again with `flatrun export`".to_owned(),
        _ => "this is not a flatrun export; import a file that `flatrun export` wrote, uncompressed and in UTF-8"
            .to_owned(),
    };
    Err(Error::Invalid(why))
}
