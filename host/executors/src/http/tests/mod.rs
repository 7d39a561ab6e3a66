mod bodies;

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::*;
use crate::capture::MAX_KEPT_BYTES;
use crate::fixture::{assert_failed, cx, ok, project, record};

/// Gives its replies in turn, and keeps each request as it came over the wire, with its body read as Latin-1.
struct Server {
    address: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    async fn start(replies: Vec<Vec<u8>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { address: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
        let requests = server.requests.clone();
        tokio::spawn(async move {
            for reply in replies {
                let mut stream = BufReader::new(listener.accept().await.unwrap().0);
                let mut request = String::new();
                while !request.ends_with("\r\n\r\n") {
                    assert_ne!(stream.read_line(&mut request).await.unwrap(), 0);
                }
                let length = request.lines().find_map(|line| line.strip_prefix("content-length: "));
                let length = length.map_or(0, |length| length.parse().unwrap());
                let mut body = Vec::new();
                (&mut stream).take(length).read_to_end(&mut body).await.unwrap();
                request.extend(body.into_iter().map(char::from));
                requests.lock().push(request);
                let _may_be_refused = stream.write_all(&reply).await;
            }
        });
        server
    }

    fn url(&self) -> String {
        format!("http://{}/", self.address)
    }

    fn request(&self, index: usize) -> String {
        self.requests.lock()[index].clone()
    }
}

fn reply(status: u16, headers: &str, body: &[u8]) -> Vec<u8> {
    let length = body.len();
    let head =
        format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n");
    [head.as_bytes(), body].concat()
}

fn moved(status: u16, to: &str) -> Vec<u8> {
    reply(status, &format!("location: {to}\r\n"), b"")
}

struct Rig {
    dir: TempDir,
    http: Http,
}

impl Rig {
    fn granting(servers: &[&Server]) -> Self {
        let hosts: Vec<_> = servers.iter().map(|server| &server.address).collect();
        let first = hosts[0];
        let (dir, config) = project(&format!(
            "[http]\nhosts = {hosts:?}\nsecrets = ['api']\n\
             [secrets]\napi = {{ file = 'api', hosts = ['{first}'] }}\nother = {{ file = 'other' }}"
        ));
        Self { dir, http: Http::new(config.http, config.secrets) }
    }

    async fn run(&self, input: Value) -> Attempt {
        self.http.run(cx(&self.dir, input)).await
    }
}

#[tokio::test]
async fn any_status_seals_with_the_response() {
    let headers = "Vary: a\r\nVary: b\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\n";
    let server = Server::start(vec![reply(404, headers, b"none")]).await;
    let seal = ok(Rig::granting(&[&server]).run(json!({ "url": server.url() + "a b?q=1" })).await);
    let headers =
        json!({ "connection": "close", "content-length": "4", "vary": "a, b", "set-cookie": "a=1\nb=2" });
    assert_eq!(seal, json!({ "status": 404, "headers": headers, "body": "none" }));
    assert!(server.request(0).starts_with("GET /a%20b?q=1 HTTP/1.1\r\n"));
    assert!(server.request(0).contains("idempotency-key: 0123456789abcdef0123456789abcdef\r\n"));
}

#[tokio::test]
async fn a_string_is_sent_as_it_is_and_other_json_as_json() {
    let server = Server::start(vec![reply(200, "", b""); 3]).await;
    let (rig, url) = (Rig::granting(&[&server]), server.url());
    let own_key = json!({ "Idempotency-Key": "mine" });
    ok(rig.run(json!({ "url": url, "method": "put", "body": "a\"b", "headers": own_key })).await);
    ok(rig.run(json!({ "url": url, "method": "POST", "body": { "a": [1] } })).await);
    ok(rig.run(json!({ "url": url, "method": "POST" })).await);
    let (text, json) = (server.request(0), server.request(1));
    assert!(text.starts_with("PUT ") && text.ends_with("\r\n\r\na\"b") && !text.contains("content-type"));
    assert!(text.contains("idempotency-key: mine\r\n") && !text.contains("0123456789"));
    assert!(json.contains("content-type: application/json\r\n") && json.ends_with(r#"{"a":[1]}"#));
    assert!(server.request(2).contains("content-length: 0\r\n"));
}

#[tokio::test]
async fn a_host_with_no_grant_is_not_reached_even_by_a_redirect() {
    let other = Server::start(vec![reply(200, "", b"")]).await;
    let granted = Server::start(vec![moved(302, &other.url())]).await;
    let rig = Rig::granting(&[&granted]);
    assert_failed(rig.run(json!({ "url": other.url() })).await, "not-allowed", &other.address);
    assert_failed(rig.run(json!({ "url": granted.url() })).await, "not-allowed", "after a redirect");
    let ftp = format!("ftp://{}/", granted.address);
    assert_failed(rig.run(json!({ "url": ftp })).await, "not-allowed", "only http and https");
    assert!(other.requests.lock().is_empty());
}

#[tokio::test]
async fn c3_credentials_follow_a_redirect_only_within_their_origin() {
    let other = Server::start(vec![reply(200, "", b"there")]).await;
    let first = Server::start(vec![moved(307, "/next"), moved(303, &other.url())]).await;
    let rig = Rig::granting(&[&first, &other]);
    fs::write(rig.dir.path().join("api"), "t0ps3cret\n").unwrap();
    let headers = json!({
        "Authorization": "Bearer {{secret:api}}!", "User-Agent": "{{secret:api}}", "X-Key": "literal", "Accept": "a/b",
    });
    let input = json!({ "url": first.url(), "method": "POST", "body": "hello", "headers": headers });
    assert_eq!(ok(rig.run(input).await)["body"], "there");
    let (same, across) = (first.request(1), other.request(0));
    assert!(
        same.starts_with("POST /next ") && same.contains("Bearer t0ps3cret!\r\n") && same.ends_with("hello")
    );
    assert!(across.starts_with("GET / ") && across.contains("accept: a/b") && across.ends_with("\r\n\r\n"));
    assert!(!across.contains("t0ps3cret") && !across.contains("literal"), "{across}");
}

#[tokio::test]
async fn c3_a_secret_goes_to_no_granted_host_but_its_own() {
    let other = Server::start(vec![reply(200, "", b"")]).await;
    let own = Server::start(vec![moved(302, &(other.url() + "?key=t0ps3cre%74"))]).await;
    let rig = Rig::granting(&[&own, &other]);
    let to = |server: &Server| json!({ "url": server.url(), "headers": { "x-key": "{{secret:api}}" } });
    assert_failed(rig.run(to(&other)).await, "not-allowed", "`api` is not bound to that host");
    fs::write(rig.dir.path().join("api"), "t0ps3cret").unwrap();
    assert_failed(rig.run(to(&own)).await, "not-allowed", "after a redirect");
    assert_eq!((own.requests.lock().len(), other.requests.lock().len()), (1, 0));
}

#[tokio::test]
async fn a_redirect_loop_ends() {
    let server = Server::start(vec![moved(301, "/"); 20]).await;
    let attempt = Rig::granting(&[&server]).run(json!({ "url": server.url() })).await;
    assert_failed(attempt, "error", "10 redirects");
    assert_eq!(server.requests.lock().len(), 11);
}

#[tokio::test]
async fn c3_a_secret_needs_a_grant_and_a_value_and_does_not_come_back() {
    let server = Server::start(vec![reply(200, "x-echo: t0ps3cret\r\n", b"got t0ps3cret")]).await;
    let rig = Rig::granting(&[&server]);
    let using = |value| json!({ "url": server.url(), "headers": { "x-key": value } });
    fs::write(rig.dir.path().join("other"), "ungranted").unwrap();
    assert_failed(rig.run(using("{{secret:other}}")).await, "not-allowed", "`other`");
    assert_eq!(rig.run(using("{{secret:api}}")).await, Attempt::NeedCredential { secret: "api".into() });
    fs::write(rig.dir.path().join("api"), "t0ps3cret").unwrap();
    let seal = ok(rig.run(using("{{secret:api}}")).await);
    assert_eq!((&seal["body"], &seal["headers"]["x-echo"]), (&json!("got [redacted]"), &json!("[redacted]")));
    assert_eq!(server.requests.lock().len(), 1);
}

#[tokio::test]
async fn a_broken_connection_is_an_error_that_hides_the_query() {
    let cut_short = b"HTTP/1.1 200 X\r\ncontent-length: 9\r\n\r\npart".to_vec();
    let server = Server::start(vec![Vec::new(), cut_short]).await;
    let rig = Rig::granting(&[&server]);
    for _ in 0..2 {
        let attempt = rig.run(json!({ "url": server.url() + "?key=private" })).await;
        assert!(!format!("{attempt:?}").contains("private"));
        assert_failed(attempt, "error", &server.address);
    }
}

#[tokio::test]
async fn https_speaks_tls() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = Server { address: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
    let first_byte = tokio::spawn(async move { listener.accept().await.unwrap().0.read_u8().await.unwrap() });
    let attempt =
        Rig::granting(&[&server]).run(json!({ "url": format!("https://{}/", server.address) })).await;
    assert_failed(attempt, "error", &server.address);
    assert_eq!(first_byte.await.unwrap(), 22, "a TLS handshake record");
}

#[tokio::test]
async fn wrong_input_sends_nothing() {
    let server = Server::start(vec![reply(200, "", b"")]).await;
    let (rig, url) = (Rig::granting(&[&server]), server.url());
    let many: BTreeMap<_, _> = (0..300).map(|n| (format!("x-{n}"), "")).collect();
    for (input, words) in [
        (json!([url]), "JSON object"),
        (json!({}), "missing field `url`"),
        (json!({ "url": "/path" }), "not a URL"),
        (json!({ "url": url.clone() + &"a".repeat(70_000) }), "limit"),
        (json!({ "url": url, "data": 1 }), "unknown field `data`"),
        (json!({ "url": url, "method": "GET /" }), "`method`"),
        (json!({ "url": url, "headers": { "a b": "c" } }), "no header is named"),
        (json!({ "url": url, "headers": { "a": "b\r\nc: d" } }), "line break"),
        (json!({ "url": url, "headers": { "a": "{{secret:api" } }), "lacks"),
        (json!({ "url": url, "headers": { "Host": "other.example" } }), "leave out"),
        (json!({ "url": url, "headers": many }), "limit"),
        (json!({ "url": url, "body": "a", "body_base64": "YQ==" }), "at most one"),
        (json!({ "url": url, "body_base64": "a!" }), "not Base64"),
        (json!({ "url": url, "attachment": { "media_type": "a/b", "digest": "00" } }), "no attachment"),
    ] {
        assert_failed(rig.run(input).await, "invalid-input", words);
    }
    assert!(server.requests.lock().is_empty());
}
