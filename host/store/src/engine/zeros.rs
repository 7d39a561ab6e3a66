//! Writes zeros ahead of the log's end.
//!
//! A new log is a sparse file, so a commit that reaches a new block must also sync the file system's own
//! record of that block. Zeros that were written before spare it that. They go only into holes, which
//! already read as zeros, so they can change no data.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::{SeekFrom, seek};

use super::log;

/// A store that takes fewer commits than this, as most commands' do, gets no zeros.
pub(super) const EVERY: u64 = 256;
/// Enough for [`EVERY`] small commits. A large commit gains nothing, since its own bytes cost far more.
const AHEAD: u64 = 256 << 10;
/// One large write would be cached as one large page, all of which each later sync would have to go through.
const BLOCK: usize = 4096;

/// Nothing else may write to the log meanwhile.
pub(super) fn write_ahead(data: &Path) -> io::Result<()> {
    let Some(newest) = log::list(data)?.pop() else { return Ok(()) };
    let log = File::options().read(true).write(true).open(newest)?;
    // A file with no holes, as on a file system that does not report them, gives its length.
    let hole = seek(&log, SeekFrom::Hole(0))?;
    let hole_end = seek(&log, SeekFrom::Data(hole)).or_else(|_| seek(&log, SeekFrom::End(0)))?;
    let end = hole_end.min(end_of_commits(&log, hole)? + AHEAD);
    for block in 0..end.saturating_sub(hole) / BLOCK as u64 {
        log.write_all_at(&[0; BLOCK], hole + block * BLOCK as u64)?;
    }
    Ok(())
}

/// About where the commits end, which is at most [`AHEAD`] before the first hole.
fn end_of_commits(log: &File, hole: u64) -> io::Result<u64> {
    let (mut low, mut high, mut block) = (hole.saturating_sub(AHEAD), hole, [0; BLOCK]);
    while high - low >= 2 * BLOCK as u64 {
        let middle = low.midpoint(high);
        log.read_exact_at(&mut block, middle)?;
        *(if block == [0; BLOCK] { &mut high } else { &mut low }) = middle;
    }
    Ok(high)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::MetadataExt;

    use super::*;

    #[test]
    fn zeros_change_no_byte_and_stay_a_fixed_way_ahead() {
        let data = tempfile::tempdir().unwrap();
        let path = data.path().join("3.jnl");
        let (log, mut rng) = (File::create(&path).unwrap(), fastrand::Rng::with_seed(1));
        let (mut expected, mut end) = (vec![0; 4 << 20], 0);
        log.set_len(expected.len() as u64).unwrap();
        for length in [0, 1, 5_000, 0, 0, 100_000, 4_096, 1_000_000, 3, 2_900_000] {
            let commit = &mut expected[end..end + length];
            rng.fill(commit);
            log.write_all_at(commit, end as u64).unwrap();
            end += length;
            write_ahead(data.path()).unwrap();
            assert!(fs::read(&path).unwrap() == expected);
            let (used, wanted) =
                (log.metadata().unwrap().blocks() * 512, expected.len().min(end + AHEAD as usize));
            assert!(used.abs_diff(wanted as u64) <= 4 * BLOCK as u64, "{used} bytes for {end}");
        }
    }

    #[test]
    fn a_log_that_is_appended_to_gets_none() {
        let data = tempfile::tempdir().unwrap();
        fs::write(data.path().join("0.jnl"), [7; 10_000]).unwrap();
        write_ahead(data.path()).unwrap();
        assert_eq!(fs::read(data.path().join("0.jnl")).unwrap(), [7; 10_000]);
    }
}
