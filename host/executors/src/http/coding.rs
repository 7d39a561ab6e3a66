//! Decompresses a response. reqwest's own support stops after one gzip member, and knows few of the codings'
//! names.

use std::io::{self, Read};

use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use flatrun_kernel::limits::VALUE;
use reqwest::header::{CONTENT_ENCODING, HeaderMap, TRANSFER_ENCODING};

/// Each one may cost a pass over a whole body.
const MAX_CODINGS: usize = 4;

#[derive(Clone, Copy)]
pub(super) enum Coding {
    Gzip,
    Deflate,
    Brotli,
    Zstd,
}

/// The response's codings, in the order in which the server applied them. Returns `None` if they cannot all
/// be undone.
pub(super) fn applied(headers: &HeaderMap) -> Option<Vec<Coding>> {
    let mut codings = Vec::new();
    for list in headers.get_all(CONTENT_ENCODING).iter().chain(headers.get_all(TRANSFER_ENCODING)) {
        for name in list.to_str().ok()?.to_ascii_lowercase().split(',') {
            codings.push(match name.trim() {
                "" | "identity" | "chunked" => continue,
                "gzip" | "x-gzip" => Coding::Gzip,
                "deflate" => Coding::Deflate,
                "br" => Coding::Brotli,
                "zstd" => Coding::Zstd,
                _ => return None,
            });
        }
    }
    (codings.len() <= MAX_CODINGS).then_some(codings)
}

impl Coding {
    /// Stops one byte past `limits::VALUE`, so that the caller can tell that the body is too large.
    pub fn undo(self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        let reader: Box<dyn Read> = match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(bytes)),
            Self::Deflate if has_zlib_header(bytes) => Box::new(ZlibDecoder::new(bytes)),
            // The standard wants the header, and some servers leave it out.
            Self::Deflate => Box::new(DeflateDecoder::new(bytes)),
            Self::Brotli => Box::new(brotli_decompressor::Decompressor::new(bytes, 1 << 16)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(bytes)?),
        };
        let mut plain = Vec::new();
        reader.take(VALUE as u64 + 1).read_to_end(&mut plain).map(|_| plain)
    }
}

fn has_zlib_header(bytes: &[u8]) -> bool {
    matches!(*bytes, [method, flags, ..] if method & 0x8f == 8 && u16::from_be_bytes([method, flags]) % 31 == 0)
}
