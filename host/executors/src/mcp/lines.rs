//! Splits a server's output into lines, in bounded memory.

use std::mem;

/// The most bytes in one message. A result may hold its data twice, and images in Base64.
pub(super) const MAX_MESSAGE_BYTES: usize = 32 << 20;

#[derive(Default)]
pub(super) struct Lines {
    line: Vec<u8>,
    /// Set while the rest of an overlong line is discarded. Its start has been returned already.
    is_skipping: bool,
}

impl Lines {
    /// Returns the lines that `chunk` completes. A line that passes [`MAX_MESSAGE_BYTES`] is returned at
    /// once, and its rest is discarded.
    pub fn push(&mut self, chunk: &[u8]) -> Vec<Vec<u8>> {
        let mut lines = Vec::new();
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            let is_end = piece.ends_with(b"\n");
            if !self.is_skipping {
                self.line.extend_from_slice(piece);
                if is_end || self.line.len() > MAX_MESSAGE_BYTES {
                    lines.push(mem::take(&mut self.line));
                    self.is_skipping = true;
                }
            }
            self.is_skipping &= !is_end;
        }
        lines
    }
}
