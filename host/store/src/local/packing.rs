//! The bytes of a journal row and of a head in a folder.
//!
//! A commit's records repeat each other: a run's outcome holds every value that its effects then record.
//! So a journal row is compressed, which stores each repeat as a reference. Format 1 stored rows and heads
//! as JSON, and those are read as they are.

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::LazyLock;

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::report::{Failed, LastTurn, SessionState};
use zstd::bulk::{Compressor, Decompressor};
use zstd::dict::{DecoderDictionary, EncoderDictionary};
use zstd::zstd_safe::{CParameter, get_frame_content_size};

use crate::Head;
use crate::rows::decode;

/// An outline of each usual record, and the code tables that zstd's `ZDICT_finalizeDictionary` made from real
/// journals. Without those, building tables would take half of each row's time. Stored rows need it, so it
/// never changes.
const DICTIONARY: &[u8] = include_bytes!("dictionary.bin");
const LEVEL: i32 = 1;
/// In a row over this size, a repeat can be too far back for the usual search.
const LONG_ROW: usize = 128 << 10;
/// Reaches across any row that has several long lines.
const LONG_WINDOW_LOG: u32 = 20;

/// The first byte of a head that is not JSON.
const PACKED_HEAD: u8 = 1;
/// A head stores its state as a position in this list.
const STATES: [SessionState; 5] = [
    SessionState::Idle,
    SessionState::Running,
    SessionState::Waiting,
    SessionState::Blocked,
    SessionState::Paused,
];

/// The state, `seq`, `at`, `turn` and `due`.
type HeadNumbers = (usize, u64, u64, u64, Option<u64>);

static FOR_WRITING: LazyLock<EncoderDictionary> =
    LazyLock::new(|| EncoderDictionary::copy(DICTIONARY, LEVEL));
static FOR_READING: LazyLock<DecoderDictionary> = LazyLock::new(|| DecoderDictionary::copy(DICTIONARY));

thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> =
        RefCell::new(Compressor::with_prepared_dictionary(&FOR_WRITING).expect("the dictionary is valid"));
    static DECOMPRESSOR: RefCell<Decompressor<'static>> =
        RefCell::new(Decompressor::with_prepared_dictionary(&FOR_READING).expect("the dictionary is valid"));
}

pub(super) fn pack_lines(lines: &[u8]) -> Vec<u8> {
    let packed = if lines.len() > LONG_ROW {
        // A compressor of its own, since one keeps the large tables that it has used.
        Compressor::new(LEVEL).and_then(|mut compressor| {
            compressor.set_parameter(CParameter::EnableLongDistanceMatching(true))?;
            compressor.set_parameter(CParameter::WindowLog(LONG_WINDOW_LOG))?;
            compressor.compress(lines)
        })
    } else {
        COMPRESSOR.with_borrow_mut(|compressor| compressor.compress(lines))
    };
    packed.expect("any bytes can be compressed")
}

pub fn unpack_lines(row: &[u8]) -> Result<Cow<'_, [u8]>> {
    if row.starts_with(b"{") {
        return Ok(Cow::Borrowed(row));
    }
    let mut lines = Vec::new();
    let size = get_frame_content_size(row).ok().flatten().and_then(|size| usize::try_from(size).ok());
    size.and_then(|size| lines.try_reserve_exact(size).ok())
        .and_then(|()| DECOMPRESSOR.with_borrow_mut(|it| it.decompress_to_buffer(row, &mut lines)).ok())
        .ok_or_else(|| Error::damaged("a row of the journal cannot be unpacked"))?;
    Ok(Cow::Owned(lines))
}

/// The numbers in postcard's form, and then the rest as JSON if there is any.
pub(super) fn pack_head(Head { seq, at, state, turn, due, last_turn, failed }: &Head) -> Vec<u8> {
    let state = STATES.iter().position(|known| known == state).expect("every state is listed");
    let numbers: HeadNumbers = (state, *seq, *at, *turn, *due);
    let mut row = Vec::with_capacity(64);
    row.push(PACKED_HEAD);
    let mut row = postcard::to_extend(&numbers, row).expect("a Vec takes any write");
    if last_turn.is_some() || failed.is_some() {
        serde_json::to_writer(&mut row, &(last_turn, failed)).expect("a head is JSON");
    }
    row
}

pub fn unpack_head(row: &[u8]) -> Result<Head> {
    let [PACKED_HEAD, packed @ ..] = row else { return decode(row) };
    let ((state, seq, at, turn, due), rest) =
        postcard::take_from_bytes::<HeadNumbers>(packed).map_err(Error::damaged)?;
    let state = *STATES.get(state).ok_or_else(|| Error::damaged("a head has no known state"))?;
    let (last_turn, failed): (Option<LastTurn>, Option<Failed>) =
        if rest.is_empty() { (None, None) } else { decode(rest)? };
    Ok(Head { seq, at, state, turn, due, last_turn, failed })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_dictionary_is_the_one_that_stores_refer_to() {
        assert_eq!(
            flatrun_kernel::digest(DICTIONARY),
            "28c532cd0a746652cb838a8eed76708e8ddad9e0301ade9721dbb7bb97339feb"
        );
    }

    #[test]
    fn a_head_has_the_bytes_that_stores_hold() {
        let head =
            Head { seq: 300, at: 5, state: SessionState::Blocked, turn: 2, due: Some(0), ..Head::default() };
        assert_eq!(pack_head(&head), [1, 3, 172, 2, 5, 2, 1, 0]);
        for state in STATES {
            let head = Head { state, seq: u64::MAX, due: None, ..head.clone() };
            assert_eq!(unpack_head(&pack_head(&head)).unwrap(), head);
            assert_eq!(unpack_head(&serde_json::to_vec(&head).unwrap()).unwrap(), head);
        }
    }

    #[test]
    fn a_value_that_a_row_has_three_times_is_stored_once_at_any_size() {
        let mut rng = fastrand::Rng::with_seed(1);
        for size in [2_000, 40_000, 100_000, 330_000] {
            let value = String::from_iter((0..size).map(|_| rng.alphanumeric()));
            let lines =
                ["run", "replied", "turn-ended"].map(|it| format!("{{\"{it}\":\"{value}\"}}\n")).concat();
            let row = pack_lines(lines.as_bytes());
            assert!(row.len() < size, "{size} became {}", row.len());
            assert!(unpack_lines(&row).unwrap() == lines.as_bytes());
        }
    }

    #[test]
    fn a_row_or_a_head_that_is_cut_short_is_damage() {
        let (row, head) = (pack_lines(DICTIONARY), pack_head(&Head::default()));
        assert!((0..row.len()).all(|length| unpack_lines(&row[..length]).is_err()));
        assert!((0..head.len()).all(|length| unpack_head(&head[..length]).is_err()));
    }
}
