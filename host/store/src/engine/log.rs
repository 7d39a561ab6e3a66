//! Reads fjall's write-ahead logs, the `.jnl` files of its format 3, without changing them.
//!
//! A log is a series of batches, and then perhaps zeros. Numbers are little-endian. The bytes of a batch are:
//!
//! - `START` (1), the count of items (4), the sequence number (8);
//! - for each item: `ITEM` (1), its kind (1), its compression (1), its keyspace (8), the lengths of its
//!   key (2), of its value (4) and of its value as stored (4), the key, the stored value;
//! - `END` (1), the XXH3 checksum of the items (8), `TRAILER` (4).

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use byteorder_lite::{ByteOrder, LE};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::chain::{LINK_KEY, Link};

const START: u8 = 1;
const ITEM: u8 = 2;
const END: u8 = 3;
const TRAILER: &[u8] = b"FJL\x03";
/// How far a batch's sequence number may be past its link's number. Only flushes and compactions take
/// numbers between the two.
pub(super) const MAX_DRIFT: u64 = 1 << 16;

/// The logs in fjall's folder, oldest first.
pub(super) fn list(data: &Path) -> io::Result<Vec<PathBuf>> {
    let mut logs = Vec::new();
    for entry in fs::read_dir(data)? {
        let path = entry?.path();
        let number =
            path.file_name().and_then(|name| name.to_str()?.strip_suffix(".jnl")?.parse::<u64>().ok());
        logs.extend(number.map(|number| (number, path)));
    }
    logs.sort();
    Ok(logs.into_iter().map(|(_, path)| path).collect())
}

pub(super) struct Log {
    pub path: PathBuf,
    /// The links in the intact batches at the start of the log.
    pub links: Vec<Link>,
    /// The length of those batches.
    pub intact_bytes: u64,
    /// Whether anything but zeros follows those batches.
    pub is_torn: bool,
}

impl Log {
    pub fn read(path: PathBuf) -> io::Result<Self> {
        let mut reader =
            Reader { file: BufReader::with_capacity(1 << 16, File::open(&path)?), at: 0, seqno: None };
        let mut log = Self { path, links: Vec::new(), intact_bytes: 0, is_torn: false };
        while reader.file.fill_buf()?.iter().any(|&byte| byte != 0) {
            match reader.batch() {
                Ok(link) => log.links.extend(link),
                Err(error) if matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::InvalidData) => {
                    return Ok(Self { is_torn: true, ..log });
                }
                Err(error) => return Err(error),
            }
            log.intact_bytes = reader.at;
        }
        Ok(log)
    }

    /// Truncates the log to its intact batches. fjall would too, but it refuses a batch with a hole in it,
    /// which a power cut can leave. If the rest holds the end of any batch, it is first saved in `folder`.
    pub fn cut(&self, folder: &Path) -> io::Result<()> {
        let (mut file, mut rest) = (File::options().read(true).write(true).open(&self.path)?, Vec::new());
        file.seek(SeekFrom::Start(self.intact_bytes))?;
        file.read_to_end(&mut rest)?;
        let rest = &rest[..rest.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
        if rest.windows(TRAILER.len()).any(|bytes| bytes == TRAILER) {
            let kept = folder.join(format!("cut-{:016x}", xxh3_64(rest)));
            fs::write(&kept, rest)?;
            File::open(&kept)?.sync_all()?;
            tracing::warn!(
                "the store's last writes were unreadable, and are set aside in {}",
                kept.display()
            );
        }
        file.set_len(self.intact_bytes)?;
        file.sync_all()
    }
}

struct Reader {
    file: BufReader<File>,
    at: u64,
    /// The sequence number of the previous batch.
    seqno: Option<u64>,
}

impl Reader {
    fn batch(&mut self) -> io::Result<Option<Link>> {
        let start: [u8; 13] = self.bytes()?;
        let (items, seqno) = (LE::read_u32(&start[1..]), LE::read_u64(&start[5..]));
        expect(start[0] == START && Some(seqno) > self.seqno.replace(seqno))?;
        let (mut sum, mut link) = (Xxh3Default::new(), None);
        for _ in 0..items {
            let item: [u8; 21] = self.bytes()?;
            expect(item[0] == ITEM)?;
            sum.update(&item);
            match (LE::read_u16(&item[11..]), LE::read_u32(&item[17..])) {
                // The sizes of a link's key and value.
                (1, 16) => {
                    let row: [u8; 17] = self.bytes()?;
                    sum.update(&row);
                    link = row.strip_prefix(LINK_KEY).and_then(Link::from_bytes).or(link);
                }
                (key, value) => {
                    let length = u64::from(key) + u64::from(value);
                    expect(io::copy(&mut self.file.by_ref().take(length), &mut sum)? == length)?;
                    self.at += length;
                }
            }
        }
        let end: [u8; 13] = self.bytes()?;
        expect(end[0] == END && LE::read_u64(&end[1..]) == sum.digest() && &end[9..] == TRAILER)?;
        // The checksum does not cover `seqno`, and fjall skips a batch whose `seqno` is too low.
        expect(link.is_none_or(|link| seqno.checked_sub(link.number).is_some_and(|by| by < MAX_DRIFT)))?;
        Ok(link)
    }

    fn bytes<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.at += N as u64;
        self.file.read_exact(&mut bytes).map(|()| bytes)
    }
}

fn expect(is_valid: bool) -> io::Result<()> {
    is_valid.then_some(()).ok_or(ErrorKind::InvalidData.into())
}
