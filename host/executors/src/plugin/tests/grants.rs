//! Each grant holds, and without it the same call is refused.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::*;

const CHANGES: [&str; 7] =
    ["write a", "write new", "mkdir new", "rename a b", "link a b", "touch a", "unlink a"];

#[tokio::test]
async fn with_no_folder_granted_there_is_none() {
    Rig::new(PROBE, "").refuses("no-device", &["read a"]).await;
}

#[tokio::test]
async fn a_folder_to_read_is_read_and_not_changed() {
    let rig = Rig::new(PROBE, "read = { '/data' = 'notes' }");
    rig.put("notes/a", "note");
    rig.put("notes/deep/b", "deeper");
    assert_eq!(ok(rig.probe("read a").await), "note");
    assert_eq!(ok(rig.probe("read ./deep/../deep//b").await), "deeper");
    rig.refuses("not-permitted", &CHANGES).await;
    rig.refuses("not-permitted", &["write deep/b", "rmdir deep"]).await;
    assert_eq!(rig.text("notes/a"), "note");
}

#[tokio::test]
async fn a_folder_to_write_is_changed() {
    let rig = Rig::new(PROBE, ALL);
    for words in ["mkdir d/", "write d/a", "rename d/a d/b", "link d/b c", "touch c", "unlink d/b", "rmdir d"]
    {
        ok(rig.probe(words).await);
    }
    assert_eq!(rig.text("c"), "written");
    assert!(!rig.path("d").exists());
}

#[tokio::test]
async fn dots_and_links_lead_nowhere_new() {
    let rig = Rig::new(PROBE, "write = { '/' = 'in' }");
    rig.put("in/d/a", "inside");
    rig.put("out", "outside");
    rig.link("in/within", "d/../d/a");
    rig.link("in/up", "..");
    rig.link("in/absolute", rig.path("out"));
    rig.link("in/dangling", "../made");
    rig.link("in/circle", "circle");
    assert_eq!(ok(rig.probe("read within").await), "inside");
    let absolute = format!("read {}", rig.path("out").display());
    let escapes =
        ["read ../out", "read d/../../out", &absolute, "read up/out", "read absolute", "stat absolute"];
    rig.refuses("not-permitted", &escapes).await;
    let changes = ["write dangling", "enter up", "enter up/", "rename d ../d", "link up/out b"];
    rig.refuses("not-permitted", &changes).await;
    rig.refuses("not-permitted", &["symlink d b", "rename up d/up", "link up b"]).await;
    rig.refuses("loop", &["read circle"]).await;
    assert!(!rig.path("made").exists());
}

#[tokio::test]
async fn a_pipe_is_refused_and_not_waited_on() {
    let rig = Rig::new(PROBE, ALL);
    assert!(std::process::Command::new("mkfifo").arg(rig.path("pipe")).status().unwrap().success());
    rig.refuses("not-permitted", &["read pipe", "write pipe"]).await;
}

#[tokio::test]
async fn cwd_is_the_folder_of_the_session() {
    let rig = Rig::new(PROBE, "read = { '/' = '{cwd}/docs' }");
    rig.put("one/docs/a", "of one");
    let from = |cwd| rig.probe_in(rig.path(cwd), "read a");
    assert_eq!(ok(from("one").await), "of one");
    assert_failed(from("two").await, "error", "cannot open the granted folder");
}

#[tokio::test]
async fn the_environment_holds_what_is_granted_and_no_more() {
    let secrets = "[secrets]\napi-key = { file = 'key' }\nother = { file = 'other' }";
    let bare = Rig::new(PROBE, secrets);
    bare.put("key", "sesame");
    assert_eq!(ok(bare.probe("env").await), json!({}));

    let rig = Rig::new(PROBE, &format!("env = {{ MODE = 'fast' }}\nsecrets = ['api-key']\n{secrets}"));
    rig.put("other", "not for it");
    assert_eq!(rig.probe("env").await, Attempt::NeedCredential { secret: "api-key".into() });
    rig.put("key", "sesame");
    assert_eq!(ok(rig.probe("env").await), json!({ "MODE": "fast", "API_KEY": "sesame" }));
}

/// Answers each request with `head` and the request itself. Gives its address, and a count of connections.
async fn mirror(head: String) -> (String, Arc<Mutex<u32>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, count) = (listener.local_addr().unwrap().to_string(), Arc::new(Mutex::new(0)));
    let counted = Arc::clone(&count);
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            *counted.lock() += 1;
            let mut request = Vec::new();
            while !request.ends_with(b"hello") && stream.read_buf(&mut request).await.unwrap() > 0 {}
            let head = format!("HTTP/1.1 {head}\r\nconnection: close\r\n\r\n");
            stream.write_all(&[head.as_bytes(), &request].concat()).await.unwrap();
        }
    });
    (address, count)
}

#[tokio::test]
async fn only_a_granted_host_is_reached_and_no_redirect_is_followed() {
    let (other, other_count) = mirror("200 OK".into()).await;
    let (granted, count) =
        mirror(format!("307 Moved\r\ncontent-encoding: gzip\r\nlocation: http://{other}/")).await;
    let post = format!("post {granted} /a?b hello");
    assert_failed(Rig::new(PROBE, "").probe(&post).await, "error", "HttpRequestDenied");
    assert_eq!(*count.lock(), 0);

    let rig = Rig::new(PROBE, &format!("hosts = ['{granted}']"));
    let response = ok(rig.probe(&post).await);
    let request = response[1].as_str().unwrap();
    assert_eq!(response[0], 307);
    assert!(request.starts_with("POST /a?b ") && request.ends_with("\r\nhello"), "{request}");
    assert!(request.contains(&format!("host: {granted}\r\n")) && !request.contains("encoding"), "{request}");
    assert_failed(rig.probe(&format!("post {other} / hello")).await, "error", "HttpRequestDenied");
    assert_eq!(ok(rig.probe("sockets").await), json!([false, false]));
    assert_eq!(*other_count.lock(), 0);
}
