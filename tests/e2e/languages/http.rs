//! Fetching under a retry policy, reading the body, and sending it on.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};

use super::*;

in_every_language!(a_response_is_read_and_sent_on_whole);

/// The content type and the body of a request.
type Sent = (Option<String>, Vec<u8>);

fn read_request(stream: &TcpStream) -> Sent {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> =
        (&mut reader).lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
    let header = |name| head.iter().find_map(|line| line.strip_prefix(name)).map(str::to_owned);
    let mut body = vec![0; header("content-length: ").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).unwrap();
    (header("content-type: "), body)
}

/// Answers 418, then with the body, and then takes two requests.
fn serve(content_type: &'static str, body: Vec<u8>) -> (String, Receiver<Sent>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let (sender, requests) = mpsc::channel();
    std::thread::spawn(move || {
        for (status, body) in [(418, &[][..]), (200, &body), (200, &[]), (200, &[])] {
            let mut stream = listener.accept().unwrap().0;
            sender.send(read_request(&stream)).unwrap();
            let headers = format!("content-type: {content_type}\r\ncontent-length: {}", body.len());
            write!(stream, "HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}\r\n\r\n").unwrap();
            stream.write_all(body).unwrap();
        }
    });
    (url, requests)
}

fn a_response_is_read_and_sent_on_whole(language: &str) {
    let pdf: Vec<u8> = (0..=255).cycle().take(20_000).collect();
    let (binary, text) =
        (serve("application/pdf", pdf.clone()), serve("text/csv; charset=latin1", b"\"caf\xe9\"\n".into()));
    let hosts = [&binary.0, &text.0].map(|url| url.trim_start_matches("http://").trim_end_matches('/'));
    let served = Served::new(&mapper(language, &format!("allow = ['http']\n[http]\nhosts = {hosts:?}")));

    for (session, (url, requests), content_type, body, stored) in [
        ("binary", &binary, "application/pdf", pdf, json!(["application/pdf", 20_000])),
        ("text", &text, "text/csv; charset=utf-8", "\"café\"\n".into(), json!(null)),
    ] {
        served.send(session, "relay", &json!(url));
        assert_eq!(served.project.await_record(session, "turn-ended", 1)["status"], "done");
        assert_eq!(served.project.records(session, "kv-set")[0]["value"], stored);
        let sent: Vec<Sent> = requests.try_iter().skip(2).collect();
        assert_eq!(sent[0], (Some(content_type.to_owned()), body.clone()));
        assert_eq!(sent[1].1, body);
    }
}

#[test]
fn a_case_makes_up_a_response_with_an_attachment() {
    let project = Project::new(&mapper("rust", "allow = ['http']"));
    project.write("a.pdf", b"\xff\0\xfe");
    let digest = flatrun_kernel::digest(b"\xff\0\xfe");
    let case = format!(
        r#"
        [[step]]
        send = "u"
        topic = "relay"
        [[step]]
        seal = "http"
        ok.status = 200
        attachment = {{ media_type = "application/pdf", file = "a.pdf" }}
        expect.kv.stored = ["application/pdf", 3]
        expect.work = [{{ executor = "http", input = {{ method = "PUT", url = "u", attachment = {{ media_type = "application/pdf", digest = "{digest}" }} }} }}]
        [[step]]
        seal = "http"
        ok = 1
        expect.work = [{{ executor = "http", input = {{ method = "PUT", url = "u", body_base64 = "/wD+" }} }}]
        "#
    );
    project.write("case.toml", case);
    project.run(&["test", "--case", "case.toml"]).exits(0);
}
