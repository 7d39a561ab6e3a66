//! Detects a file's format from its bytes, and converts it to an image within a server's limits.

use std::io::Cursor;
use std::sync::Arc;

use image::codecs::jpeg::JpegEncoder;
use image::error::{LimitError, LimitErrorKind};
use image::imageops::FilterType;
use image::metadata::Orientation;
use image::{
    DynamicImage, GenericImageView, ImageDecoder, ImageError, ImageFormat, ImageReader, ImageResult, Rgb,
    RgbImage,
};

use super::limits::Limits;
use super::structure::{self, Structure};

/// A small file can claim any size, so these two are checked before any pixel is decoded.
const MAX_PIXELS: u64 = 8192 * 8192;
const MAX_DECODED_BYTES: u64 = 4 * MAX_PIXELS;
/// Smooth scaling needs 16 bytes for each pixel of the old width and the new height.
const MAX_SMOOTHED_PIXELS: u64 = 8 << 20;
const JPEG_QUALITY: u8 = 85;

/// The image as it is sent, or why there is none.
pub(super) type Verdict = Result<Fitted, String>;

#[derive(Clone, Debug)]
pub(super) struct Fitted {
    pub media_type: &'static str,
    /// The size of the file that is sent.
    pub size: usize,
    pub is_converted: bool,
    /// How it differs from the original, where the model should know.
    pub remarks: Vec<String>,
}

pub(super) const DAMAGED: &str = "it is damaged or cut short";

/// Also returns the converted file, if the original cannot be sent as it is. The same bytes always give the
/// same file.
pub(super) fn convert(bytes: &[u8], limits: &Limits) -> (Verdict, Option<Arc<[u8]>>) {
    let format = match image::guess_format(bytes) {
        Ok(format) if format.reading_enabled() => format,
        _ if bytes.is_empty() => return (Err("it is empty".to_owned()), None),
        _ => return (Err("it is not a PNG, JPEG, GIF, WebP or BMP image".to_owned()), None),
    };
    let why = match decode(bytes, format).and_then(|picture| picture.fit(bytes.len(), limits)) {
        Ok((fitted, converted)) => return (Ok(fitted), converted),
        Err(ImageError::Limits(_)) => "it has too many pixels to decode".to_owned(),
        Err(ImageError::Unsupported(_)) => format!("it is a rare kind of {}", format.to_mime_type()),
        Err(_) => DAMAGED.to_owned(),
    };
    (Err(why), None)
}

struct Picture {
    pixels: DynamicImage,
    format: ImageFormat,
    structure: Structure,
    orientation: Orientation,
}

fn decode(bytes: &[u8], format: ImageFormat) -> ImageResult<Picture> {
    let mut memory = image::Limits::default();
    memory.max_alloc = Some(2 * MAX_DECODED_BYTES);
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(memory.clone());
    let mut decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    if width == 0 || height == 0 {
        return Err(std::io::Error::from(std::io::ErrorKind::InvalidData).into());
    } else if u64::from(width) * u64::from(height) > MAX_PIXELS || decoder.total_bytes() > MAX_DECODED_BYTES {
        return Err(ImageError::Limits(LimitError::from_kind(LimitErrorKind::DimensionError)));
    }
    let structure = structure::read(bytes, format, memory)?;
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    Ok(Picture { pixels: DynamicImage::from_decoder(decoder)?, format, structure, orientation })
}

impl Picture {
    fn fit(self, size: usize, limits: &Limits) -> ImageResult<(Fitted, Option<Arc<[u8]>>)> {
        let is_accepted = match self.format {
            ImageFormat::Png | ImageFormat::Jpeg => true,
            ImageFormat::Gif | ImageFormat::WebP => limits.takes_gif_and_webp,
            _ => false,
        };
        let (color, old) = (self.pixels.color(), self.pixels.dimensions());
        let is_plain = self.structure == Structure::Plain
            && self.orientation == Orientation::NoTransforms
            && color.bytes_per_pixel() == color.channel_count();
        if is_accepted && is_plain && size <= limits.image_bytes && sides(old, limits) == old {
            let media_type = self.format.to_mime_type();
            return Ok((Fitted { media_type, size, is_converted: false, remarks: Vec::new() }, None));
        }

        let (mut limits, mut remarks) = (*limits, Vec::new());
        match self.structure {
            Structure::Animated => remarks.push("this is the first frame of an animation".to_owned()),
            Structure::CutShort => remarks.push("the file is cut short, so part may be missing".to_owned()),
            Structure::Plain | Structure::Unusual => {}
        }
        loop {
            let new = sides(old, &limits);
            let mut pixels = scaled(&self.pixels, new);
            pixels.apply_orientation(self.orientation);
            if let Some((format, file)) = encode(&pixels, self.format, limits.image_bytes)? {
                if new != old {
                    let (width, height) = if pixels.dimensions() == new { old } else { (old.1, old.0) };
                    let (new_width, new_height) = pixels.dimensions();
                    remarks.push(format!("scaled from {width}x{height} to {new_width}x{new_height}"));
                }
                let media_type = format.to_mime_type();
                let fitted = Fitted { media_type, size: file.len(), is_converted: true, remarks };
                return Ok((fitted, Some(file.into())));
            }
            limits.longest_side = new.0.max(new.1) * 3 / 4;
        }
    }
}

/// The nearest size that is within the limits. Only a very thin image loses its shape.
fn sides((width, height): (u32, u32), limits: &Limits) -> (u32, u32) {
    let enlarged = f64::from(limits.shortest_side.div_ceil(width.min(height)));
    let factor = enlarged.min(f64::from(limits.longest_side) / f64::from(width.max(height)));
    let side = |old: u32| ((f64::from(old) * factor).round() as u32).max(limits.shortest_side);
    (side(width), side(height))
}

fn scaled(pixels: &DynamicImage, (width, height): (u32, u32)) -> DynamicImage {
    if pixels.dimensions() == (width, height) {
        pixels.clone()
    } else if u64::from(pixels.width()) * u64::from(height) <= MAX_SMOOTHED_PIXELS {
        pixels.resize_exact(width, height, FilterType::Triangle)
    } else {
        pixels.thumbnail_exact(width, height)
    }
}

/// Encodes as PNG, which keeps text sharp, or as JPEG if the original was one or the PNG is too large.
/// Returns `None` if neither fits.
fn encode(
    pixels: &DynamicImage,
    was: ImageFormat,
    room: usize,
) -> ImageResult<Option<(ImageFormat, Vec<u8>)>> {
    let mut file = Vec::new();
    if was != ImageFormat::Jpeg {
        let eight_bits: DynamicImage =
            if pixels.has_alpha() { pixels.to_rgba8().into() } else { pixels.to_rgb8().into() };
        eight_bits.write_to(Cursor::new(&mut file), ImageFormat::Png)?;
        if file.len() <= room {
            return Ok(Some((ImageFormat::Png, file)));
        }
        file.clear();
    }
    on_white(pixels).write_with_encoder(JpegEncoder::new_with_quality(&mut file, JPEG_QUALITY))?;
    Ok((file.len() <= room).then_some((ImageFormat::Jpeg, file)))
}

/// Blends onto white for JPEG, which has no transparency. Transparent pixels are usually stored as black,
/// which would hide black text.
fn on_white(pixels: &DynamicImage) -> RgbImage {
    if !pixels.has_alpha() {
        return pixels.to_rgb8();
    }
    let pixels = pixels.to_rgba8();
    RgbImage::from_fn(pixels.width(), pixels.height(), |x, y| {
        let [color @ .., alpha] = pixels.get_pixel(x, y).0;
        Rgb(color.map(|value| 255 - (u16::from(255 - value) * u16::from(alpha) / 255) as u8))
    })
}
