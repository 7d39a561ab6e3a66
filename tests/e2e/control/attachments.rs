//! Responses that are not text, as programs and models get them.

use super::*;
use crate::provider::{Answer, Provider, picture};

#[test]
fn a_pdf_is_fetched_read_and_sent_on_whole_by_its_own_session_alone() {
    let pdf = Vec::from_iter(b"%PDF-1.7\n".iter().copied().chain(0..=255));
    let site =
        Site::start(vec![response(200, "content-type: application/pdf\r\n", &pdf), response(201, "", b"")]);
    let project = Project::puppet(&site.grant());
    let attachment = sealed(&project, "s", site.item("GET"))["ok"]["attachment"].take();
    let digest = sha256(&pdf);
    assert_eq!(attachment, json!({ "media_type": "application/pdf", "digest": digest, "bytes": pdf.len() }));
    assert_eq!(project.tell("s", json!([{ "reply-blob": digest }])).reply(), json!(pdf));

    let mut upload = site.item("PUT");
    upload["input"]["attachment"] = attachment;
    assert_eq!(sealed(&project, "stranger", upload.clone())["failed"]["kind"], "invalid-input");
    assert_eq!(sealed(&project, "s", upload)["ok"]["status"], 201);
    let sent = site.requests().remove(1);
    assert!(sent.body == pdf && sent.head.contains("content-type: application/pdf\r\n"), "{}", sent.head);
    project.run(&["verify"]).exits(0);
}

#[test]
fn c3_the_digest_is_that_of_the_redacted_bytes() {
    let site = Site::start(vec![response(200, "", b"\xff\0open-sesame\0")]);
    let project = Project::puppet(&(site.grant() + "[secrets]\nkey = { file = 'key' }"));
    project.write("key", "open-sesame");
    let digest = sealed(&project, "s", site.item("GET"))["ok"]["attachment"]["digest"].take();
    let stored = project.tell("s", json!([{ "reply-blob": digest }])).reply();
    assert_eq!(stored, json!(b"\xff\0[redacted]\0"));
}

#[test]
fn a_model_is_shown_a_fetched_image_and_told_of_any_other_file() {
    let image = picture(32, 32, image::ImageFormat::Png);
    let files = [("image/png", &image[..]), ("application/pdf", b"%PDF\xff")];
    let site = Site::start(
        files.map(|(kind, bytes)| response(200, &format!("content-type: {kind}\r\n"), bytes)).into(),
    );
    let url = site.url();
    let provider = Provider::start(move |request| match request.number {
        0 | 1 => Answer::call("http", json!({ "url": url })),
        _ => Answer::text("done"),
    });
    let project = Project::new(&format!(
        "[[mapper]]\nname = 'a'\ncomponent = 'builtin:agent'\nallow = ['model', 'http']\n{}\
         [model]\nprovider = 'openai'\nname = 'm'\nbase_url = '{}'",
        site.grant(),
        provider.base_url()
    ));
    assert_eq!(project.run(&["send", "s", "fetch both"]).reply(), "done");
    let last = provider.requests().remove(2);
    assert_eq!(last.messages.iter().map(|message| message.images.len()).sum::<usize>(), 1);
    assert_says(&last.last().text, &["application/pdf", &sha256(files[1].1)]);
}
