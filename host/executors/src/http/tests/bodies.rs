//! No byte and no character is lost, in either direction.

use std::io::Read;

use flate2::Compression;
use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};
use flatrun_kernel::limits::VALUE;

use super::*;

const TEXT: &str = "naïve text, naïve text, naïve text";
const SECRET: &str = "t0ps3crét";

fn all(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    all(GzEncoder::new(bytes, Compression::fast()))
}

fn brotli(bytes: &[u8]) -> Vec<u8> {
    all(brotli::CompressorReader::new(bytes, 4096, 1, 20))
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// Each `Content-Encoding`, with `TEXT` in it.
fn compressed() -> Vec<(&'static str, Vec<u8>)> {
    let text = TEXT.as_bytes();
    vec![
        ("gzip", gzip(text)),
        ("X-GZip", [gzip(&text[..3]), gzip(&text[3..])].concat()),
        ("deflate", all(ZlibEncoder::new(text, Compression::fast()))),
        ("deflate", all(DeflateEncoder::new(text, Compression::fast()))),
        ("br", brotli(text)),
        ("zstd", zstd::encode_all(text, 1).unwrap()),
        ("gzip, identity, br", brotli(&gzip(text))),
    ]
}

/// How the work ends, and what it showed live.
async fn fetch(reply: Vec<u8>, headers: Value) -> (Attempt, String) {
    let server = Server::start(vec![reply]).await;
    let rig = Rig::granting(&[&server]);
    fs::write(rig.dir.path().join("api"), SECRET).unwrap();
    let mut cx = cx(&rig.dir, json!({ "url": server.url(), "headers": headers }));
    let shown = record(&mut cx);
    (rig.http.run(cx).await, shown.lock().clone())
}

async fn given(status: u16, header: &str, body: &[u8]) -> Attempt {
    fetch(reply(status, &format!("{header}\r\n"), body), json!({})).await.0
}

/// The seal, and the media type and bytes of the attachment that it names.
#[track_caller]
fn attached(attempt: Attempt) -> (Value, String, Vec<u8>) {
    let Attempt::Attached(seal, mut files) = attempt else { panic!("{attempt:?}") };
    let (seal, (media_type, bytes)): (Value, _) = (seal.read().unwrap(), files.remove(0));
    let named =
        json!({ "media_type": media_type, "digest": flatrun_kernel::digest(&bytes), "bytes": bytes.len() });
    assert_eq!(seal["attachment"], named);
    (seal, media_type, bytes)
}

#[tokio::test]
async fn compression_is_undone_and_a_damaged_stream_is_an_error() {
    for (coding, bytes) in compressed() {
        let header = format!("content-encoding: {coding}");
        let (attempt, shown) =
            fetch(reply(200, &format!("{header}\r\n"), &bytes), json!({ "Accept-Encoding": coding })).await;
        assert_eq!(ok(attempt), json!({ "status": 200, "headers": { "connection": "close" }, "body": TEXT }));
        assert_eq!(shown, TEXT);
        assert_failed(given(200, &header, &bytes[..bytes.len() - 3]).await, "error", "does not decompress");
        assert_eq!(ok(given(304, &header, b"").await)["headers"]["content-encoding"], coding);
    }
}

#[tokio::test]
async fn compression_that_cannot_be_undone_is_kept_with_its_header() {
    let part = &gzip(TEXT.as_bytes())[..20];
    for (status, coding) in [(206, "gzip"), (200, "compress")] {
        let header = format!("content-type: text/plain; charset=latin1\r\ncontent-encoding: {coding}");
        let (seal, media_type, bytes) = attached(given(status, &header, part).await);
        assert_eq!((&seal["body"], &seal["headers"]["content-encoding"]), (&json!(""), &json!(coding)));
        assert_eq!((&*media_type, &*bytes), ("application/octet-stream", part));
        let with_secret =
            fetch(reply(status, &format!("{header}\r\n"), part), json!({ "key": "{{secret:api}}" }));
        assert_failed(with_secret.await.0, "not-allowed", "Accept-Encoding: identity");
    }
    assert_eq!(ok(given(200, "content-encoding: UTF-8", TEXT.as_bytes()).await)["body"], TEXT);
}

#[tokio::test]
async fn text_is_read_in_the_charset_that_it_declares() {
    for (media_type, bytes, text) in [
        ("text/plain; charset=ISO-8859-1", &b"caf\xe9 \x80"[..], "café €"),
        ("Text/CSV;header=present; Charset = \"Shift_JIS\";", b"\x93\xfa\x96\x7b", "日本"),
        ("text/plain; charset=utf-16be", b"\0a\0\xe9", "aé"),
        ("text/plain; charset=latin1", b"\xff\xfea\0\xe9\0", "aé"),
        ("application/json", b"\xef\xbb\xbf[]", "[]"),
        ("text/plain; charset=us-ascii", "é".as_bytes(), "é"),
        ("text/plain; charset=unheard-of", b"plain", "plain"),
        ("text/plain", b"a\0b", "a\0b"),
        ("application/octet-stream; charset=latin1", "\u{feff}é".as_bytes(), "\u{feff}é"),
        ("text/html", b"<meta charset='koi8-r'>\xc4\xc1", "<meta charset='koi8-r'>да"),
        ("application/rss+xml", b"<?xml encoding=\"latin1\"?>\xe9", "<?xml encoding=\"latin1\"?>é"),
        ("application/pdf", b"", ""),
    ] {
        assert_eq!(ok(given(200, &format!("content-type: {media_type}"), bytes).await)["body"], text);
    }
}

#[tokio::test]
async fn what_is_not_text_is_kept_as_bytes() {
    for (status, declared, body, stored) in [
        (200, "application/pdf; charset=latin1", &b"%PDF-1.4"[..], "application/pdf"),
        (200, "text/plain; charset=UTF-8", b"caf\xe9", "text/plain; charset=utf-8"),
        (200, "text/plain; charset=cp437", b"caf\x82", "text/plain; charset=cp437"),
        (200, "text/plain", b"\xff\xfe\0\0a\0\0\0", "text/plain"),
        (206, "text/plain; charset=shift_jis", b"\x7b\x93\xfa", "text/plain; charset=shift_jis"),
        (200, "multipart/mixed; boundary=Ab", b"--Ab\0", "multipart/mixed; boundary=Ab"),
        (200, "", b"a\0b", "application/octet-stream"),
        (200, "image/png", b"\xff\xd8\xff\xe0", "image/jpeg"),
        (200, "image/png", b"<html>not found", "application/octet-stream"),
    ] {
        let (seal, media_type, bytes) =
            attached(given(status, &format!("content-type: {declared}"), body).await);
        assert_eq!((&seal["body"], &seal["truncated"]), (&json!(""), &Value::Null));
        assert_eq!((&*media_type, &*bytes), (stored, body));
    }
}

#[tokio::test]
async fn long_text_keeps_its_ends_and_is_attached_whole() {
    let body = [b"head", &vec![0xe9; MAX_KEPT_BYTES][..], b"tail"].concat();
    let (attempt, shown) =
        fetch(reply(200, "content-type: text/plain;charset=latin1\r\n", &body), json!({})).await;
    let (seal, media_type, bytes) = attached(attempt);
    let kept = seal["body"].as_str().unwrap();
    assert!(kept.starts_with("headé") && kept.ends_with("étail") && seal["truncated"] == true);
    assert!(bytes == body && media_type == "text/plain; charset=latin1");
    assert!(shown.starts_with("headé") && shown.len() < MAX_KEPT_BYTES + 100);
}

#[tokio::test]
async fn a_body_past_the_limit_fails_however_it_comes() {
    let body = vec![0; VALUE + 1];
    for response in [
        format!("HTTP/1.1 201 X\r\ncontent-length: {}\r\n\r\n", body.len()).into_bytes(),
        [b"HTTP/1.1 201 X\r\n\r\n", &body[..]].concat(),
        reply(201, "content-encoding: zstd\r\n", &zstd::encode_all(&body[..], 1).unwrap().repeat(1000)),
    ] {
        let attempt = fetch(response, json!({})).await.0;
        assert_failed(attempt, "too-large", "(status 201) is over the limit of 8 MiB");
    }
}

#[tokio::test]
async fn c3_a_secret_comes_back_in_no_form() {
    let echo = async |header: &str, body: &[u8]| {
        let (attempt, shown) = fetch(reply(200, header, body), json!({ "key": "{{secret:api}}" })).await;
        assert!(!shown.replace('\0', "").contains("t0ps"), "{shown}");
        attempt
    };
    assert_eq!(ok(echo("content-encoding: gzip\r\n", &gzip(SECRET.as_bytes())).await)["body"], "[redacted]");
    let latin = "content-type: text/plain; charset=latin1\r\n";
    assert_eq!(ok(echo(latin, b"t0ps3cr\xe9t").await)["body"], "[redacted]");
    assert_eq!(attached(echo("", &[b"\xff", SECRET.as_bytes()].concat()).await).2, b"\xff[redacted]");
    assert_eq!(attached(echo("", &utf16(SECRET)).await).2, utf16("[redacted]"));

    // Only the document says that it is in this charset.
    let page = [&b"<meta charset=macintosh>t0ps3cr\x8et"[..], &[b'.'; MAX_KEPT_BYTES]].concat();
    let (_, media_type, bytes) = attached(echo("content-type: text/html\r\n", &page).await);
    assert!(
        media_type == "text/html; charset=utf-8" && bytes.starts_with(b"<meta charset=macintosh>[redacted].")
    );
}

#[tokio::test]
async fn headers_keep_their_bytes_past_ascii() {
    let redirect = b"HTTP/1.1 302 X\r\nconnection: close\r\nlocation: /caf\xe9\r\n\r\n".to_vec();
    let answer = b"HTTP/1.1 200 X\r\nx-old: caf\xe9\r\nx-new: caf\xc3\xa9\r\n\r\n".to_vec();
    let server = Server::start(vec![redirect, answer]).await;
    let input = json!({ "url": server.url(), "headers": { "x-name": "日本" } });
    let seal = ok(Rig::granting(&[&server]).run(input).await);
    assert_eq!(seal["headers"], json!({ "x-old": "café", "x-new": "café" }));
    assert!(server.request(1).starts_with("GET /caf%E9 ") && server.request(1).contains("x-name: 日本\r\n"));
}

#[tokio::test]
async fn text_is_sent_in_the_charset_that_it_declares_or_not_at_all() {
    let server = Server::start(vec![reply(200, "", b""); 9]).await;
    let rig = Rig::granting(&[&server]);
    for (charset, body, expected) in [
        ("UTF-8", json!("é"), Ok("\u{c3}\u{a9}")),
        ("ISO-8859-1", json!(["é"]), Ok("[\"\u{e9}\"]")),
        ("windows-1252", json!("€"), Ok("\u{80}")),
        ("shift_jis", json!("日"), Ok("\u{93}\u{fa}")),
        ("utf-16", json!("a"), Ok("\u{fe}\u{ff}\0a")),
        ("utf-16le", json!("a"), Ok("a\0")),
        ("ISO-8859-1", json!("é€"), Err("cannot hold '€'")),
        ("us-ascii", json!("é"), Err("cannot hold 'é'")),
        ("shift_jis", json!("¥"), Err("cannot hold '¥'")),
        ("ebcdic", json!("a"), Err("`ebcdic` is unknown")),
    ] {
        let headers = json!({ "Content-Type": format!("text/plain; charset={charset}") });
        let attempt =
            rig.run(json!({ "url": server.url(), "method": "PUT", "headers": headers, "body": body })).await;
        let sent = server.requests.lock().pop();
        assert_eq!(sent.as_ref().map(|sent| sent.split_once("\r\n\r\n").unwrap().1), expected.ok());
        expected.err().into_iter().for_each(|words| assert_failed(attempt.clone(), "invalid-input", words));
    }
}

#[tokio::test]
async fn bytes_are_sent_as_they_are_and_keep_their_headers_through_a_redirect() {
    let other = Server::start(vec![reply(200, "", b"")]).await;
    let server = Server::start(vec![moved(307, &other.url()), reply(200, "", b"")]).await;
    let (rig, url) = (Rig::granting(&[&server, &other]), server.url());
    let headers = json!({ "Content-Encoding": "gzip" });
    ok(rig.run(json!({ "url": url, "method": "PUT", "headers": headers, "body_base64": "AP\n8" })).await);
    let sent = other.request(0);
    assert!(sent.ends_with("\r\n\r\n\0\u{ff}") && sent.contains("content-encoding: gzip\r\n"), "{sent}");

    let attachment = json!({ "media_type": "application/pdf", "digest": "d", "bytes": 2 });
    let mut cx = cx(&rig.dir, json!({ "url": url, "method": "PUT", "attachment": attachment }));
    cx.attachments = Arc::new(|digest| Ok(Some([b"\xfe", digest.as_bytes()].concat())));
    ok(rig.http.run(cx).await);
    let sent = server.request(1);
    assert!(sent.ends_with("\r\n\r\n\u{fe}d"), "{sent}");
    assert!(sent.contains("content-type: application/pdf\r\n"), "{sent}");
}
