//! Images are judged by their bytes, and fitted to the server.

use std::io::Cursor;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use flatrun_kernel::cell::{Attachment, Cell, Content};
use image::codecs::gif::GifEncoder;
use image::codecs::jpeg::JpegEncoder;
use image::{
    DynamicImage, Frame, GenericImageView, ImageEncoder, ImageFormat, Rgb, RgbImage, Rgba, RgbaImage,
};

use super::*;
use crate::model::images::fit;

const RED: [u8; 3] = [255, 0, 0];
const BLUE: [u8; 3] = [0, 0, 255];

/// Red on the left, and blue on the right.
fn flag(width: u32, height: u32) -> DynamicImage {
    RgbImage::from_fn(width, height, |x, _| Rgb(if x * 2 < width { RED } else { BLUE })).into()
}

fn file(pixels: &DynamicImage, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Vec::new();
    pixels.write_to(Cursor::new(&mut bytes), format).unwrap();
    bytes
}

fn png(width: u32, height: u32) -> Vec<u8> {
    file(&flag(width, height), ImageFormat::Png)
}

/// A small PNG with a chunk of `padding` that decoders skip.
fn padded_png(padding: &[u8]) -> Vec<u8> {
    let (mut bytes, chunk, mut crc) = (png(32, 32), [b"paDd", padding].concat(), flate2::Crc::new());
    crc.update(&chunk);
    let length = u32::try_from(padding.len()).unwrap().to_be_bytes();
    bytes.splice(33..33, [&length[..], &chunk, &crc.sum().to_be_bytes()].concat());
    bytes
}

fn animation() -> Vec<u8> {
    let frames = [RED, BLUE].map(|color| DynamicImage::from(RgbImage::from_pixel(40, 40, Rgb(color))));
    let mut bytes = Vec::new();
    GifEncoder::new(&mut bytes).encode_frames(frames.map(|it| Frame::new(it.into_rgba8()))).unwrap();
    bytes
}

/// Stored as `flag(64, 32)`, and to be shown a quarter turn clockwise.
fn turned_jpeg() -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = JpegEncoder::new(&mut bytes);
    let exif = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    encoder.set_exif_metadata(exif.into()).unwrap();
    flag(64, 32).write_with_encoder(encoder).unwrap();
    bytes
}

/// 32 pixels a side, of one color. Each table has one code, so each block is two zero bits.
fn cmyk_jpeg() -> Vec<u8> {
    let segment =
        |marker, body: &[u8]| [&[0xff, marker, 0, u8::try_from(body.len() + 2).unwrap()], body].concat();
    let table = |class| segment(0xc4, &[&[class, 1][..], &[0; 16]].concat());
    [
        vec![0xff, 0xd8],
        segment(0xee, b"Adobe\0d\0\0\0\0\0"),
        segment(0xdb, &[&[0][..], &[1; 64]].concat()),
        segment(0xc0, b"\x08\0\x20\0\x20\x04C\x11\0M\x11\0Y\x11\0K\x11\0"),
        table(0x00),
        table(0x10),
        segment(0xda, b"\x04C\0M\0Y\0K\0\0\x3f\0"),
        vec![0; 16],
        vec![0xff, 0xd9],
    ]
    .concat()
}

/// Each list of files is one message, and each but the last has had its answer.
fn context(media_type: &str, messages: &[&[Vec<u8>]]) -> ModelContext {
    let (mut cells, mut blobs) = (Vec::new(), BTreeMap::new());
    for files in messages {
        let mut content = Content::text("See.");
        for bytes in *files {
            let digest = flatrun_kernel::digest(bytes);
            content.attachments.push(Attachment::new(media_type, &digest));
            blobs.insert(digest, bytes.clone());
        }
        cells.extend([Cell::User(content), Json::from(said("Seen.")).read().unwrap()]);
    }
    cells.pop();
    let blob = Arc::new(move |digest: &str| blobs.get(digest).cloned());
    ModelContext { cells, blob, ..ModelContext::default() }
}

/// What becomes of one attachment.
struct Sent {
    text: String,
    image: Option<(String, Vec<u8>)>,
    notices: Vec<String>,
}

impl Sent {
    async fn to(config: &ModelConfig, media_type: &str, bytes: &[u8]) -> Self {
        let mut context = context(media_type, &[&[bytes.to_vec()]]);
        fit(&mut context, config).await;
        let [Cell::User(content)] = &context.cells[..] else { panic!("{:?}", context.cells) };
        let image = content.attachments.iter().find(|it| it.is_image());
        let image = image.map(|it| (it.media_type.clone(), (context.blob)(&it.digest).unwrap()));
        Self { text: content.text.clone(), image, notices: context.notices }
    }

    #[track_caller]
    fn pixels(&self, media_type: &str) -> DynamicImage {
        let (sent_as, bytes) = self.image.as_ref().unwrap_or_else(|| panic!("not shown: {}", self.text));
        assert_eq!((sent_as.as_str(), self.notices.len()), (media_type, 0));
        image::load_from_memory_with_format(bytes, ImageFormat::from_mime_type(media_type).unwrap()).unwrap()
    }
}

#[track_caller]
fn assert_color(pixels: &DynamicImage, x: u32, y: u32, color: [u8; 3]) {
    let found = pixels.get_pixel(x, y).0;
    assert!(found.iter().zip(color).all(|(found, wanted)| found.abs_diff(wanted) < 32), "{found:?}");
}

#[tokio::test]
async fn an_image_that_fits_goes_as_it_is_under_its_true_type() {
    for format in [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Gif, ImageFormat::WebP] {
        for claimed in ["image/png", "image/jpg", "application/octet-stream", "text/plain"] {
            let bytes = file(&flag(1, 1), format);
            let sent = Sent::to(&anthropic(), claimed, &bytes).await;
            assert_eq!((sent.image, &*sent.text), (Some((format.to_mime_type().to_owned(), bytes)), "See."));
        }
    }
    let wide = png(4000, 32);
    let sent = Sent::to(&model_at(config::Provider::Responses, None), "image/png", &wide).await;
    assert_eq!(sent.image.unwrap().1, wide);
}

#[tokio::test]
async fn a_size_that_a_server_refuses_is_scaled_and_the_model_is_told() {
    for (config, old, new) in [
        (anthropic(), (80, 8001), (20, 2000)),
        (anthropic(), (1, 9000), (1, 2000)),
        (llama(), (1, 9000), (32, 2000)),
        (llama(), (1, 1), (32, 32)),
        (llama(), (300, 20), (600, 40)),
        (llama(), (300_000, 2), (2000, 32)),
    ] {
        let sent = Sent::to(&config, "image/png", &png(old.0, old.1)).await;
        let pixels = sent.pixels("image/png");
        assert_eq!(pixels.dimensions(), new);
        assert_color(&pixels, 0, new.1 - 1, RED);
        let remark = format!("; scaled from {}x{} to {}x{}]", old.0, old.1, new.0, new.1);
        assert!(sent.text.ends_with(&remark), "{}", sent.text);
    }
}

#[tokio::test]
async fn a_kind_that_a_server_may_refuse_is_converted() {
    let mut bad_checksum = padded_png(b"text");
    bad_checksum[41] ^= 1;
    for (config, bytes) in [
        (anthropic(), file(&flag(32, 32), ImageFormat::Bmp)),
        (anthropic(), file(&flag(32, 32).into_rgb16().into(), ImageFormat::Png)),
        (anthropic(), padded_png(&vec![0; 4_000_000])),
        (anthropic(), bad_checksum),
        (llama(), file(&flag(32, 32), ImageFormat::WebP)),
        (llama(), file(&flag(32, 32), ImageFormat::Gif)),
    ] {
        let sent = Sent::to(&config, "image/png", &bytes).await;
        assert_eq!(sent.text, "See.");
        assert_eq!(sent.pixels("image/png").to_rgb8(), flag(32, 32).into_rgb8());
        assert!(sent.pixels("image/png").color().bytes_per_pixel() <= 4 && sent.image.unwrap().1 != bytes);
    }

    let sent = Sent::to(&anthropic(), "image/gif", &animation()).await;
    assert_color(&sent.pixels("image/png"), 0, 0, RED);
    assert!(sent.text.contains("first frame"), "{}", sent.text);

    let pixels = Sent::to(&anthropic(), "image/jpeg", &turned_jpeg()).await.pixels("image/jpeg");
    assert_eq!(pixels.dimensions(), (32, 64));
    assert_color(&pixels, 31, 0, RED);
    assert_color(&pixels, 0, 63, BLUE);

    let sent = Sent::to(&anthropic(), "image/jpeg", &cmyk_jpeg()).await;
    assert_eq!(sent.pixels("image/jpeg").dimensions(), (32, 32));
    let bytes = sent.image.unwrap().1;
    let header = bytes.windows(2).position(|pair| pair == [0xff, 0xc0]).unwrap();
    assert_eq!(bytes[header + 9], 3);

    let whole = file(&flag(256, 256), ImageFormat::Jpeg);
    let sent = Sent::to(&anthropic(), "image/jpeg", &whole[..whole.len() - 200]).await;
    assert_color(&sent.pixels("image/jpeg"), 0, 0, RED);
    assert!(sent.text.contains("cut short") && sent.image.unwrap().1.ends_with(&[0xff, 0xd9]));
}

#[tokio::test]
async fn too_many_bytes_for_a_png_go_as_a_jpeg_on_white() {
    let mut noise = vec![0; 1024 * 800 * 4];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    let mut pixels = RgbaImage::from_raw(1024, 800, noise).unwrap();
    image::imageops::replace(&mut pixels, &RgbaImage::from_pixel(16, 16, Rgba([0; 4])), 0, 0);
    let groq = model_at(config::Provider::OpenAi, Some("https://api.groq.com/openai/v1"));
    let sent = Sent::to(&groq, "image/png", &file(&pixels.into(), ImageFormat::Png)).await;
    let pixels = sent.pixels("image/jpeg");
    assert_color(&pixels, 4, 4, [255; 3]);
    assert!(pixels.dimensions() == (1024, 800) && sent.image.unwrap().1.len() < 3_000_000);
}

#[tokio::test]
async fn what_cannot_be_shown_is_a_line_that_says_why() {
    let (whole, mut corrupt, mut png_bomb) = (png(64, 64), png(64, 64), png(1, 1));
    corrupt[whole.len() / 2] ^= 0xff;
    png_bomb[16..24].copy_from_slice(&[0, 0, 0xc0, 0, 0, 0, 0xc0, 0]);
    let mut crc = flate2::Crc::new();
    crc.update(&png_bomb[12..29]);
    png_bomb[29..33].copy_from_slice(&crc.sum().to_be_bytes());
    let (mut gif_bomb, mut jpeg_bomb) = (animation(), cmyk_jpeg());
    gif_bomb[6..10].fill(0xff);
    jpeg_bomb[92..96].fill(0xf0);
    for (bytes, why) in [
        (&b""[..], "it is empty"),
        (b"<html>Not found", "it is not a PNG, JPEG, GIF, WebP or BMP image"),
        (b"II*\0\x08\0\0\0", "it is not a PNG, JPEG, GIF, WebP or BMP image"),
        (&whole[..whole.len() / 2], "it is damaged or cut short"),
        (&corrupt, "it is damaged or cut short"),
        (&png_bomb, "it has too many pixels to decode"),
        (&gif_bomb, "it has too many pixels to decode"),
        (&jpeg_bomb, "it has too many pixels to decode"),
    ] {
        let (sent, digest) =
            (Sent::to(&anthropic(), "image/png", bytes).await, flatrun_kernel::digest(bytes));
        assert_eq!(sent.text, format!("See.\n[attachment: image/png, digest {digest}; not shown: {why}]"));
        assert!(sent.image.is_none() && sent.notices.len() == 1 && sent.notices[0].contains(why));
    }
    let other = Sent::to(&anthropic(), "text/csv", b"BMW,1916").await;
    assert_eq!((&*other.text, other.notices.len()), ("See.", 0));
}

#[tokio::test]
async fn any_damage_to_any_kind_leaves_a_request_that_is_taken() {
    let formats =
        [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Gif, ImageFormat::WebP, ImageFormat::Bmp];
    let mut good = formats.map(|format| file(&flag(40, 33), format)).to_vec();
    good.extend([animation(), turned_jpeg(), cmyk_jpeg()]);
    let mut rng = fastrand::Rng::with_seed(1);
    for format in FORMATS {
        let mut damaged = |mut bytes: Vec<u8>| {
            let at = rng.usize(..bytes.len());
            match rng.u8(..3) {
                0 => bytes.truncate(at),
                _ => bytes[at] ^= 1 << rng.u8(..3),
            }
            bytes
        };
        let files = Vec::from_iter(good.iter().cycle().take(48).cloned().map(&mut damaged));
        let request = accepted(format, model_cx(json!({}), context("image/png", &[&files]))).await;
        let message = &request.messages[0];
        assert_eq!(message.images.len() + message.text.matches("not shown").count(), files.len());
        assert!((5..44).contains(&message.images.len()), "{}", message.text);
    }
}

#[tokio::test]
async fn the_oldest_images_go_in_large_steps_and_nothing_else_ever_changes() {
    let files = Vec::from_iter((0..160_u8).map(|number| [padded_png(&[number])]));
    let messages = Vec::from_iter(files.iter().map(|files| &files[..]));
    let (mut before, mut steps) = (Vec::new(), Vec::new());
    for count in 1..=messages.len() {
        let mut context = context("image/png", &messages[..count]);
        fit(&mut context, &anthropic()).await;
        let shown = context.cells.iter().flat_map(Cell::attachments).count();
        assert!(shown <= 100 && context.cells[count * 2 - 2].attachments().len() == 1);
        assert_eq!(context.notices.len(), usize::from(shown < count));
        steps.extend((!context.cells.starts_with(&before)).then_some((count, shown)));
        before = context.cells;
    }
    assert_eq!(steps, [(101, 50), (152, 50)]);
    assert!(matches!(&before[0], Cell::User(content) if content.text.contains("not shown")));
}

#[tokio::test]
async fn the_newest_message_keeps_all_the_images_that_there_is_room_for() {
    let small = Vec::from_iter((0..12).map(|number| padded_png(&[number])));
    let large = vec![padded_png(&vec![0; 3_700_000]); 5];
    let mistral = model_at(config::Provider::OpenAi, Some("https://api.mistral.ai/v1"));
    for (config, newest, shown) in
        [(&mistral, &small[..8], 8), (&mistral, &small, 8), (&anthropic(), &large, 4)]
    {
        let mut context = context("image/png", &[&[png(33, 33)], newest]);
        fit(&mut context, config).await;
        assert_eq!(Vec::from_iter(context.cells.iter().map(|it| it.attachments().len())), [0, 0, shown]);
    }
}

#[tokio::test]
async fn a_file_is_judged_once_and_no_other_session_gets_it_from_the_cache() {
    let files = [png(2345, 7), b"%PDF, which is judged once".to_vec()];
    let (mut results, reads) = (Vec::new(), Arc::new(AtomicUsize::new(0)));
    for _ in 0..2 {
        let mut context = context("application/octet-stream", &[&files]);
        let (blob, counter) = (context.blob, Arc::clone(&reads));
        context.blob = Arc::new(move |digest| blob(digest).inspect(|_| _ = counter.fetch_add(1, Relaxed)));
        fit(&mut context, &anthropic()).await;
        results.push(((context.blob)(&flatrun_kernel::digest(&files[0])).unwrap(), reads.swap(0, Relaxed)));
    }
    // The one read that is left shows that the session holds the image.
    assert_eq!((&results[0].0, results[0].1, results[1].1), (&results[1].0, 3, 1));

    let mut stranger = ModelContext { blob: Arc::new(|_| None), ..context("image/png", &[&files[..1]]) };
    fit(&mut stranger, &anthropic()).await;
    assert!(stranger.cells[0].attachments().is_empty() && stranger.notices[0].contains("cannot be read"));
}
