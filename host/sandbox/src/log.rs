//! What a run writes to stdout and stderr, in bounded space.

use std::collections::VecDeque;

use flatrun_kernel::limits::RUN_LOG;

const HALF: usize = RUN_LOG / 2;
/// Room for the line that says that the log was cut.
const GAP_ROOM: usize = 64;

/// Bytes of stderr that go into a fault: enough for a traceback.
const STDERR_TAIL: usize = 4096;

#[derive(Default)]
pub(super) struct Log {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    written: u64,
    stderr: VecDeque<u8>,
}

impl Log {
    pub fn write(&mut self, bytes: &[u8], is_stderr: bool) {
        self.written += bytes.len() as u64;
        let (head, rest) = bytes.split_at(bytes.len().min(HALF - self.head.len()));
        self.head.extend(head);
        keep_last(&mut self.tail, rest, HALF);
        if is_stderr {
            keep_last(&mut self.stderr, bytes, STDERR_TAIL);
        }
    }

    /// The end of stderr, where a runtime says why it is about to trap.
    pub fn stderr_tail(&mut self) -> String {
        String::from_utf8_lossy(self.stderr.make_contiguous()).trim().to_owned()
    }

    /// At most [`RUN_LOG`] bytes: all of it, or its two ends.
    pub fn into_text(mut self) -> String {
        self.head.extend(self.tail);
        let text = String::from_utf8_lossy(&self.head);
        if self.written.max(text.len() as u64) <= RUN_LOG as u64 {
            return text.into_owned();
        }
        let head = &text[..text.floor_char_boundary(HALF - GAP_ROOM)];
        let tail = &text[text.ceil_char_boundary(text.len() - (HALF - GAP_ROOM))..];
        format!("{head}\n[... cut from {} bytes ...]\n{tail}", self.written)
    }
}

fn keep_last(kept: &mut VecDeque<u8>, bytes: &[u8], most: usize) {
    kept.extend(&bytes[bytes.len().saturating_sub(most)..]);
    kept.drain(..kept.len().saturating_sub(most));
}
