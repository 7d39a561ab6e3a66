//! Checks a file's structure for what a lenient decoder would ignore, such as animation or a missing end.

use std::io::Cursor;

use image::codecs::gif::GifDecoder;
use image::codecs::webp::WebPDecoder;
use image::{AnimationDecoder, ImageDecoder, ImageFormat, ImageResult};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Structure {
    Plain,
    Animated,
    /// Its end is missing, and so may be some of the picture.
    CutShort,
    /// A strict decoder may refuse it.
    Unusual,
}

pub(super) fn read(bytes: &[u8], format: ImageFormat, limits: image::Limits) -> ImageResult<Structure> {
    Ok(match format {
        ImageFormat::Png => png(bytes).unwrap_or(Structure::Unusual),
        ImageFormat::Jpeg => jpeg(bytes).unwrap_or(Structure::CutShort),
        ImageFormat::Gif => {
            let mut decoder = GifDecoder::new(Cursor::new(bytes))?;
            decoder.set_limits(limits)?;
            match decoder.into_frames().nth(1) {
                None => Structure::Plain,
                Some(Ok(_)) => Structure::Animated,
                Some(Err(_)) => Structure::Unusual,
            }
        }
        ImageFormat::WebP if WebPDecoder::new(Cursor::new(bytes))?.has_animation() => Structure::Animated,
        ImageFormat::WebP => Structure::Plain,
        _ => Structure::Unusual,
    })
}

/// Walks the chunks, and returns `None` unless all are intact.
fn png(bytes: &[u8]) -> Option<Structure> {
    let mut rest = bytes.get(8..)?;
    loop {
        let (length, after) = rest.split_first_chunk()?;
        let (chunk, after) =
            after.split_at_checked((u32::from_be_bytes(*length) as usize).checked_add(4)?)?;
        let (sum, after) = after.split_first_chunk()?;
        let mut crc = flate2::Crc::new();
        crc.update(chunk);
        match &chunk[..4] {
            _ if crc.sum().to_be_bytes() != *sum => return None,
            b"acTL" => return Some(Structure::Animated),
            b"IEND" => return Some(Structure::Plain),
            _ => rest = after,
        }
    }
}

/// Walks the segments, and returns `None` unless it reaches the end marker.
fn jpeg(bytes: &[u8]) -> Option<Structure> {
    let (mut rest, mut is_cmyk) = (bytes, false);
    loop {
        // The other bytes after 0xff are padding or markers with no segment.
        let at = rest.windows(2).position(|pair| matches!(pair, [0xff, 0xc0..=0xcf | 0xd9..=0xfe]))?;
        let (marker, segment) = (rest[at + 1], &rest[at + 2..]);
        match marker {
            0xd9 => return Some(if is_cmyk { Structure::Unusual } else { Structure::Plain }),
            // A frame's header, with its number of color components.
            0xc0..=0xc2 => is_cmyk = *segment.get(7)? > 3,
            _ => {}
        }
        rest = segment.get(usize::from(u16::from_be_bytes(*segment.first_chunk()?))..)?;
    }
}
