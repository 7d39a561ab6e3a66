//! Splits a server's output into lines, in bounded memory.

use std::mem;

/// The most bytes in one message. A result may hold its data twice, and images in Base64.
pub(super) const MAX_MESSAGE_BYTES: usize = 32 << 20;

#[derive(Default)]
pub(super) struct Lines {
    line: Vec<u8>,
    /// The line was too long, and its start has been given out.
    is_skipping: bool,
}

impl Lines {
    /// The lines that `chunk` completes. One that passes [`MAX_MESSAGE_BYTES`] is given out at once, without its rest.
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
