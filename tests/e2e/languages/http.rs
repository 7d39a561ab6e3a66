//! Fetching under a retry policy, reading the body, and sending it on.

use super::*;

in_every_language!(a_response_is_read_and_sent_on_whole);

/// Answers 418, then with the body, and then takes two requests.
fn serve(content_type: &str, body: &[u8]) -> Site {
    let answer = |(status, body)| response(status, &format!("content-type: {content_type}\r\n"), body);
    Site::start([(418, &[][..]), (200, body), (200, &[]), (200, &[])].map(answer).into())
}

fn a_response_is_read_and_sent_on_whole(language: &str) {
    let pdf: Vec<u8> = (0..=255).cycle().take(20_000).collect();
    let (binary, text) =
        (serve("application/pdf", &pdf), serve("text/csv; charset=latin1", b"\"caf\xe9\"\n"));
    let hosts = [binary.host(), text.host()];
    let served = Served::new(&mapper(language, &format!("allow = ['http']\n[http]\nhosts = {hosts:?}")));

    for (session, site, content_type, body, stored) in [
        ("binary", &binary, "application/pdf", pdf, json!(["application/pdf", 20_000])),
        ("text", &text, "text/csv; charset=utf-8", "\"café\"\n".into(), json!(null)),
    ] {
        served.send(session, "relay", &json!(site.url()));
        assert_eq!(served.project.await_record(session, "turn-ended", 1)["status"], "done");
        assert_eq!(served.project.records(session, "kv-set")[0]["value"], stored);
        let sent = site.requests().split_off(2);
        assert_says(&sent[0].head, &[&format!("\r\ncontent-type: {content_type}\r\n")]);
        assert_eq!([&sent[0].body, &sent[1].body], [&body; 2]);
    }
}

#[test]
fn a_case_makes_up_a_response_with_an_attachment() {
    let project = Project::new(&mapper("rust", "allow = ['http']"));
    project.write("a.pdf", b"\xff\0\xfe");
    let digest = sha256(b"\xff\0\xfe");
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
