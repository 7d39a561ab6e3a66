//! Webhooks, signed by each vendor's own library or as in its published example.

use std::io::Write;
use std::process::{Command, Stdio};

use hmac::{Hmac, Mac};

use super::*;

pub const SECRET: &str = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
const OTHER: &str = "whsec_b3RoZXIgb3RoZXIgb3RoZXIgb3RoZXI=";
const VENDORS: [&str; 3] = ["github", "stripe", "standard-webhooks"];
/// With white space, an escape and a long number, none of which survives being parsed and written again.
const ORDER: &str = "{ \"id\": \"evt_1\",\r\n  \"order\": {\"id\": 123456789012345678901234567890}, \"note\": \"\\u00e9 é\" }\n";
const SESSION: &str = "order-123456789012345678901234567890";

pub fn hook(vendor: &str, more: &str) -> String {
    format!(
        "[secrets]\nnew.file = 'new'\nold.file = 'old'\n[hook.h]\nverify = '{vendor}'\nsecret = ['new', 'old']\n{more}\n"
    )
}

fn served(vendor: &str, more: &str) -> (Project, Running, Client) {
    let project = Project::puppet(&format!("topics = ['chat', 'push']\n{}", hook(vendor, more)));
    project.write("new", SECRET);
    let (host, ready) = project.serve(&["--listen", "127.0.0.1:0"]);
    (project, host, Client::tcp(&ready))
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

pub fn signed(vendor: &str, id: &str, age: i64, secrets: &[&str], body: &str) -> Vec<String> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/hooks/sign.js");
    let mut node = Command::new("node");
    node.args([script, vendor, id, &(now() - age).to_string()]).args(secrets);
    let mut node = node.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    node.stdin.take().unwrap().write_all(body.as_bytes()).unwrap();
    let output = node.wait_with_output().unwrap();
    assert!(output.status.success(), "run `make test-deps-hooks` first");
    str::from_utf8(&output.stdout).unwrap().lines().map(str::to_owned).collect()
}

fn signed_by_slack(age: i64, body: &str) -> Vec<String> {
    let (mac, time) = (Hmac::<sha2::Sha256>::new_from_slice(SECRET.as_bytes()).unwrap(), now() - age);
    let mac = mac.chain_update(format!("v0:{time}:{body}")).finalize().into_bytes();
    vec![format!("X-Slack-Request-Timestamp: {time}"), format!("X-Slack-Signature: v0={mac:x}")]
}

/// The body of the answer is `null` if there is none.
pub fn deliver(api: &Client, headers: &[String], body: &str) -> (u16, Value) {
    let length = format!("Content-Length: {}", body.len());
    let headers = Vec::from_iter(headers.iter().chain([&length]).map(String::as_str));
    let (status, answer) = api.open("POST /hooks/h", &headers, body);
    let answer = std::io::read_to_string(answer).unwrap();
    (status, if answer.is_empty() { Value::Null } else { answer.parse().unwrap() })
}

fn as_form(headers: Vec<String>) -> Vec<String> {
    [headers, vec!["Content-Type: application/x-www-form-urlencoded; charset=utf-8".to_owned()]].concat()
}

#[track_caller]
fn assert_no_session(project: &Project) {
    assert_eq!(project.run(&["sessions"]).exits(0).stdout, "");
}

#[test]
fn each_vendors_request_is_stored_before_its_answer_and_taken_once() {
    for vendor in VENDORS {
        let (project, host, api) = served(vendor, "session = 'order-{/order/id}'");
        let (status, receipt) = deliver(&api, &signed(vendor, "evt_1", 0, &[SECRET], ORDER), ORDER);
        drop(host);
        assert_eq!(
            (status, receipt),
            (200, json!({ "session": SESSION, "id": "hook:h:evt_1", "duplicate": false }))
        );

        let (_host, ready) = project.serve(&["--listen", "127.0.0.1:0"]);
        let rewritten = ORDER.replace("note", "pending_webhooks");
        for body in [ORDER, &rewritten] {
            let (status, receipt) =
                deliver(&Client::tcp(&ready), &signed(vendor, "evt_1", 200, &[SECRET], body), body);
            assert_eq!((status, &receipt["duplicate"]), (200, &json!(true)), "{vendor}");
        }
        let [message] = &project.records(SESSION, "message-admitted")[..] else { panic!("{vendor}") };
        assert_eq!(
            [&message["sender"], &message["topic"], &message["body"]["note"]],
            ["hook:h", "chat", "é é"]
        );
    }
}

#[test]
fn a_request_that_is_forged_stale_too_large_or_unroutable_makes_no_session() {
    for vendor in VENDORS {
        let (project, host, api) =
            served(vendor, "session = '{/order/id}'\ntopic = '{/id}'\nmax_bytes = 500");
        let sign = |age, body: &str| signed(vendor, "d", age, &[SECRET], body);
        let good = r#"{"id":"chat","order":{"id":7}}"#;
        assert_refused(deliver(&api, &[], good), 403, "bad-signature");
        assert_refused(deliver(&api, &signed(vendor, "d", 0, &[OTHER], good), good), 403, "bad-signature");
        assert_refused(deliver(&api, &sign(0, good), &good.replace('7', "8")), 403, "bad-signature");
        for age in [400, -400].into_iter().filter(|_| vendor != "github") {
            assert_refused(deliver(&api, &sign(age, good), good), 403, "bad-signature");
        }
        let (large, odd_id) = (good.replace('7', &"7".repeat(500)), good.replace('7', r#""parent~5""#));
        for (body, status, error) in [
            (&*large, 413, "too-large"),
            ("{\"id\": ", 400, "invalid"),
            (r#"{"id":"chat","order":{"id":{}}}"#, 422, "unroutable"),
            (&odd_id, 422, "unroutable"),
            (&good.replace("chat", "unheard-of"), 422, "unroutable"),
        ] {
            assert_refused(deliver(&api, &sign(0, body), body), status, error);
        }
        assert_refused(api.post("/hooks/other", good), 404, "not-found");
        assert_no_session(&project);
        assert_says(&host.stderr(), &["has refused a request", "is missing"]);
    }
}

#[test]
fn a_key_is_changed_on_either_side_with_no_restart_and_no_key_lets_nothing_in() {
    for vendor in ["stripe", "standard-webhooks"] {
        let (project, _host, api) = served(vendor, "session = 's'");
        let status = |secrets: &[&str]| deliver(&api, &signed(vendor, "d", 0, secrets, ORDER), ORDER).0;
        assert_eq!([status(&[OTHER]), status(&[OTHER, SECRET])], [403, 200]);
        project.write("old", format!("{OTHER}\r\n"));
        assert_eq!([status(&[OTHER]), status(&[SECRET])], [200, 200]);
        ["old", "new"].into_iter().for_each(|name| project.write(name, ""));
        let (status, refusal) = deliver(&api, &signed(vendor, "d", 0, &[SECRET], ORDER), ORDER);
        assert_eq!((status, &refusal["message"]), (500, &json!("the host cannot do this now")));
    }
}

#[test]
fn githubs_form_its_event_header_and_its_ping_are_understood() {
    let (project, _host, api) =
        served("github", "session = '{/repository/name}'\ntopic = '{header:X-GitHub-Event}'");
    let send = |event: &str, body: &str| {
        let headers = [signed("github", event, 0, &[SECRET], body), vec![format!("X-GitHub-Event: {event}")]];
        deliver(&api, &as_form(headers.concat()), body)
    };
    assert_eq!(send("ping", r#"{"zen":"Keep it simple."}"#), (200, Value::Null));
    assert_no_session(&project);
    assert_eq!(
        send("push", "payload=%7B%22repository%22%3A%7B%22name%22%3A%22a+b%22%7D%7D").1["session"],
        "a b"
    );
    assert_eq!(project.records("a b", "message-admitted")[0]["topic"], "push");
}

#[test]
fn slack_gets_its_challenge_and_an_empty_answer_and_its_published_example_holds() {
    let (project, _host, api) = served("slack", "session = 'team-{/team_id}'");
    let send = |body: &str| deliver(&api, &as_form(signed_by_slack(0, body)), body);
    let challenge = r#"{"type":"url_verification","challenge":"<b>3eZ"}"#;
    assert_eq!(send(challenge), (200, json!({ "challenge": "<b>3eZ" })));
    assert_refused(deliver(&api, &signed_by_slack(400, challenge), challenge), 403, "bad-signature");
    assert_eq!(send("ssl_check=1&token=x"), (200, Value::Null));
    assert_no_session(&project);
    let event = r#"{"type":"event_callback","team_id":"T1","event_id":"Ev1"}"#;
    for body in [event, event, "team_id=T1&text=a+%26+b&tag=x&tag=y"] {
        assert_eq!(send(body), (200, Value::Null));
    }
    let messages = project.records("team-T1", "message-admitted");
    assert_eq!(
        (messages.len(), &messages[1]["body"]),
        (2, &json!({ "team_id": "T1", "text": "a & b", "tag": ["x", "y"] }))
    );

    project.write("old", "8f742231b10e8888abcd99yyyzzz85a5");
    project.reconfigure("session =", "tolerance = '36500d'\nsession =");
    let headers = [
        "X-Slack-Request-Timestamp: 1531420618",
        "X-Slack-Signature: v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503",
    ];
    let published = "token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V\
        &channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=\
        &response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN\
        &trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c";
    assert_eq!(deliver(&api, &as_form(headers.map(str::to_owned).into()), published).0, 200);
    assert_eq!(
        project.records("team-T1DC2JH3J", "message-admitted")[0]["body"]["command"],
        "/webhook-collect"
    );
}

#[test]
fn a_hook_reaches_work_that_waits_on_its_topic() {
    let (project, _host, api) = served("stripe", "session = 's'\ntopic = 'payment'");
    project
        .tell("s", json!([spawn("inbox", json!({ "topic": "payment" }), json!(["reply-event"]))]))
        .exits(3);
    let (status, receipt) = deliver(&api, &signed("stripe", "d", 0, &[SECRET], ORDER), ORDER);
    assert_eq!((status, &receipt["warning"]), (200, &Value::Null));
    assert_eq!(seal(&project.await_record("s", "turn-ended", 1))["ok"]["sender"], "hook:h");
}

#[test]
fn a_token_cannot_take_the_id_of_a_delivery_or_a_firing() {
    let project = Project::puppet("");
    let (_host, ready) = project.serve(&["--listen", "127.0.0.1:0"]);
    let (user, _) = Client::authorized(&ready).scoped("ada", &["s"], &["send"]);
    for id in ["hook:h:evt_1", "schedule:nightly:2027-03-28T01:00:00Z"] {
        assert_refused(user.send("s", &json!({ "id": id, "body": {} })), 403, "forbidden");
    }
    assert_no_session(&project);
}

#[test]
fn a_case_takes_a_redelivery_once_as_the_host_does() {
    let project = Project::puppet(&hook("stripe", "session = 's'"));
    let step = |id, try_, n| {
        format!(
            "[[step]]\nhook = 'h'\nsend = {{ id = '{id}', try = {try_}, do = [{{ incr = 'n' }}] }}\nexpect.kv.n = {n}\n"
        )
    };
    std::fs::create_dir(project.path("cases")).unwrap();
    project.write(
        "cases/twice.toml",
        [step("a", 1, 1), step("a", 1, 1), step("a", 2, 1), step("b", 1, 2)].concat(),
    );
    project.run(&["test"]).exits(0);
}
