//! Reads fjall's write-ahead log, the `.jnl` files of its format 3, without changing it.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::{LINK_KEY, Link};

const START: u8 = 1;
const ITEM: u8 = 2;
const END: u8 = 3;
const TRAILER: &[u8] = b"FJL\x03";
/// Between a commit's numbering and its write, only flushes and compactions move fjall's counter.
const MOST_DRIFT: u64 = 1 << 16;

pub(super) struct Log {
    pub path: PathBuf,
    /// Those of the sound batches at its start.
    pub links: Vec<Link>,
    /// Where those batches end.
    pub whole: u64,
    /// Whether something other than its end, or the zeros that pad it, comes next.
    pub is_torn: bool,
}

impl Log {
    pub fn read(path: PathBuf) -> io::Result<Self> {
        let mut reader =
            Reader { file: BufReader::with_capacity(1 << 16, File::open(&path)?), at: 0, seqno: None };
        let mut log = Self { path, links: Vec::new(), whole: 0, is_torn: false };
        while reader.file.fill_buf()?.iter().any(|&byte| byte != 0) {
            match reader.batch() {
                Ok(link) => log.links.extend(link),
                Err(error) if matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::InvalidData) => {
                    return Ok(Self { is_torn: true, ..log });
                }
                Err(error) => return Err(error),
            }
            log.whole = reader.at;
        }
        Ok(log)
    }

    /// Drops what follows the sound batches. fjall would too, unless it is a batch with a hole in it, as
    /// a power cut can leave. If any batch ends there, the bytes are first kept in `folder`.
    pub fn cut(&self, folder: &Path) -> io::Result<()> {
        let (mut file, mut rest) = (File::options().read(true).write(true).open(&self.path)?, Vec::new());
        file.seek(SeekFrom::Start(self.whole))?;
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
        file.set_len(self.whole)?;
        file.sync_all()
    }
}

struct Reader {
    file: BufReader<File>,
    at: u64,
    /// That of the batch before.
    seqno: Option<u64>,
}

impl Reader {
    fn batch(&mut self) -> io::Result<Option<Link>> {
        let start: [u8; 13] = self.bytes()?;
        let (items, seqno) = (number(&start[1..5]), number(&start[5..]));
        expect(start[0] == START && Some(seqno) > self.seqno.replace(seqno))?;
        let (mut sum, mut link) = (Xxh3Default::new(), None);
        for _ in 0..items {
            let item: [u8; 21] = self.bytes()?;
            expect(item[0] == ITEM)?;
            sum.update(&item);
            match (number(&item[11..13]), number(&item[17..])) {
                (1, 16) => {
                    let row: [u8; 17] = self.bytes()?;
                    sum.update(&row);
                    link = row.strip_prefix(LINK_KEY).and_then(Link::from_bytes).or(link);
                }
                (key, value) => self.add_to(&mut sum, key + value)?,
            }
        }
        let end: [u8; 13] = self.bytes()?;
        expect(end[0] == END && number(&end[1..9]) == sum.digest() && &end[9..] == TRAILER)?;
        // The checksum leaves out `seqno`, by which fjall decides whether to apply the batch at all.
        expect(link.is_none_or(|link| seqno.checked_sub(link.number).is_some_and(|by| by < MOST_DRIFT)))?;
        Ok(link)
    }

    fn bytes<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.at += N as u64;
        self.file.read_exact(&mut bytes).map(|()| bytes)
    }

    fn add_to(&mut self, sum: &mut Xxh3Default, mut count: u64) -> io::Result<()> {
        self.at += count;
        while count > 0 {
            let buffer = self.file.fill_buf()?;
            let taken = count.min(buffer.len() as u64) as usize;
            expect(taken > 0)?;
            sum.update(&buffer[..taken]);
            self.file.consume(taken);
            count -= taken as u64;
        }
        Ok(())
    }
}

fn number(little_endian: &[u8]) -> u64 {
    little_endian.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

fn expect(sound: bool) -> io::Result<()> {
    sound.then_some(()).ok_or(ErrorKind::InvalidData.into())
}
