//! Scoped tokens.

use std::collections::BTreeSet;
use std::io::{Read, Write};

use super::*;

const PERMISSIONS: [&str; 9] =
    ["send", "read", "stop", "answer", "approve", "inspect", "deploy", "metrics", "work:w"];

/// Every route that a scoped token can call, with the permission that opens it. All others must be closed.
const OPEN: [(&str, &str); 34] = [
    ("GET /v1/openapi.json", "any"),
    ("POST S/messages", "send"),
    ("POST /v1/ag-ui", "send"),
    ("GET /v1/sessions", "read"),
    ("GET S", "read"),
    ("GET S/answer", "read"),
    ("GET S/stream", "read"),
    ("POST S/stop", "stop"),
    ("POST S/withdraw", "stop"),
    ("POST S/settle", "answer"),
    ("POST S/approve", "approve"),
    ("POST S/deny", "approve"),
    ("POST S/revoke", "approve"),
    ("GET S/grants", "approve"),
    ("GET S/log", "inspect"),
    ("GET S/events", "inspect"),
    ("GET S/kv", "inspect"),
    ("GET S/transcript", "inspect"),
    ("GET S/children", "inspect"),
    ("GET S/verify", "inspect"),
    ("GET /v1/turns", "inspect"),
    ("POST /v1/adopt", "deploy"),
    ("POST /v1/adoptions", "deploy"),
    ("GET /v1/adoptions", "deploy"),
    ("GET /v1/adoptions/code", "deploy"),
    ("GET S/programs", "read"),
    ("GET S/programs/{name}", "read"),
    ("POST S/end-program", "stop"),
    ("GET /metrics", "metrics"),
    ("PUT /v1/workers/{worker}", "work"),
    ("POST /v1/workers/{worker}/poll", "work"),
    ("POST /v1/workers/{worker}/start", "work"),
    ("POST /v1/workers/{worker}/heartbeat", "work"),
    ("POST /v1/workers/{worker}/result", "work"),
];

#[test]
fn every_route_in_the_description_is_closed_unless_it_says_otherwise() {
    let project = Project::puppet("[worker.w]");
    let (_host, api) = listening(&project);
    for session in ["mine", "theirs"] {
        api.send(session, &waiting_for(json!([])));
    }
    let with_each = PERMISSIONS.map(|can| (can, api.scoped("ada", &["*"], &[can]).0));
    let (with_all, _) = api.scoped("ada", &["mine"], &PERMISSIONS);
    let (mut open, mut closed) = (BTreeSet::new(), 0);
    let document = api.get("/v1/openapi.json").1;
    // A hook takes a signature in place of a token.
    let takes_no_token = ["/healthz", "/hooks/{name}"];
    for (path, methods) in document["paths"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(path, _)| !takes_no_token.contains(&path.as_str()))
    {
        for (method, operation) in methods.as_object().unwrap().iter().filter(|(key, _)| *key != "parameters")
        {
            let (route, needs) =
                (format!("{} {path}", method.to_uppercase()), operation["x-permission"].as_str());
            let request = |session| {
                route
                    .replace("{id}", session)
                    .replace("{worker}", "w")
                    .replace("{token}", "0")
                    .replace("{name}", "0")
            };
            let status = |client: &Client, session| client.open(&request(session), &[], "").0;
            assert_eq!(status(&api.with_token("frt_0_wrong"), "mine"), 401, "{route}");
            // Only the socket has these.
            if path.ends_with("/mcp") {
                assert_eq!((status(&with_all, "mine"), needs), (404, None));
                continue;
            }
            for (can, client) in &with_each {
                let opens = needs.is_some_and(|it| {
                    it == "any" || can.starts_with(it) || (it, *can) == ("read", "inspect")
                });
                assert_eq!(status(client, "mine") != 403, opens, "{route} with {can}");
            }
            if path.contains("{id}") {
                let [taken, free] =
                    ["theirs", "nobodys"].map(|session| with_all.call(&request(session), &[], ""));
                assert_eq!((taken.0, &taken), (403, &free), "{route}");
            }
            match needs {
                Some(needs) => drop(open.insert((route.replace("/v1/sessions/{id}", "S"), needs.to_owned()))),
                None => {
                    assert_eq!(status(&with_all, "mine"), 403, "{route}");
                    closed += 1;
                }
            }
        }
    }
    assert_eq!(open, OPEN.map(|(route, needs)| (route.to_owned(), needs.to_owned())).into());
    assert!(closed >= 20);
    assert_eq!(api.records("theirs", "control-outcome"), Vec::<Value>::new());
}

#[test]
fn the_identity_is_the_sender_and_the_actor_and_cannot_pass_for_the_host() {
    let project = Project::puppet("");
    let made = project.run(&[
        "token",
        "--as",
        "ada",
        "--session",
        "ada-*",
        "--can",
        "send,read,stop",
        "--expires",
        "1h",
    ]);
    let token = made.exits(0).line()["token"].as_str().unwrap().to_owned();
    let (_host, api) = listening(&project);
    let ada = api.with_token(&token);
    assert_eq!(
        ada.send("ada-1", &waiting_for(json!(["reply-event"]))).1["reply"]["message"]["sender"],
        "ada"
    );
    assert_eq!(ada.post("/v1/sessions/ada-1/stop", "").1["actor"], "ada");
    assert!(!project.run(&["export"]).exits(0).stdout.contains(&token[..30]));

    let wrong = [
        json!({ "identity": "host" }),
        json!({ "identity": "session:x" }),
        json!({ "identity": "" }),
        json!({ "can": ["write"] }),
        json!({ "can": [] }),
        json!({ "sessions": [] }),
        json!({ "can": ["work:w"] }),
        json!({ "expires": "soon" }),
    ];
    for change in wrong {
        let mut terms = json!({ "identity": "ada", "sessions": ["a"], "can": ["read"] });
        terms.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        assert_refused(api.post("/v1/tokens", &terms.to_string()), 400, "invalid");
    }
    assert_eq!(project.run(&["token", "--list"]).exits(0).line()["identity"], "ada");
}

#[test]
fn a_token_learns_nothing_of_other_sessions_or_of_the_host() {
    let project = Project::puppet("");
    let (_host, api) = listening(&project);
    for session in ["a", "ada", "ada-", "ada.", "ada-2", "b", "z1"] {
        api.send(session, &waiting_for(json!([])));
    }
    let (ada, _) = api.scoped("ada", &["z*", "ada-*"], &["send", "read"]);
    ada.send("ada-1", &waiting_for(json!([child(json!([]), json!([]))])));
    let ids = |client: &Client, query| {
        Vec::from_iter(
            client
                .get(&format!("/v1/sessions{query}"))
                .1
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["session"].clone()),
        )
    };
    assert_eq!(ids(&ada, ""), ["ada-", "ada-1", "ada-2", "z1"]);
    assert_eq!(ids(&ada, "?after=ada-1&limit=2"), ["ada-2", "z1"]);
    assert_eq!(ada.get("/v1/sessions").1[0]["cwd"], "");

    let child = format!("/v1/sessions/{}", ids(&api, "?contains=~")[0].as_str().unwrap());
    let (inspector, _) = api.scoped("ops", &["ada-1"], &["inspect", "send", "deploy"]);
    assert_eq!(
        [
            ada.get(&child).0,
            inspector.get(&child).0,
            inspector.post(&(child + "/messages"), r#"{"body":1}"#).0
        ],
        [403, 200, 403]
    );
    assert_refused(inspector.post("/v1/adopt", ""), 403, "forbidden");
    assert_refused(ada.send("ada-3", &json!({ "body": 1, "cwd": "/" })), 403, "forbidden");
    assert_refused(
        api.scoped("hook", &["b"], &["send"]).0.send("b", &waiting_for(json!([]))),
        403,
        "forbidden",
    );
    assert_refused(api.get("/v1/sessions/ada-3"), 404, "unknown-session");

    project.reconfigure("allow", "alow");
    assert_eq!(api.get("/v1/sessions/ada-1").1["problems"].as_array().unwrap().len(), 1);
    let status = ada.get("/v1/sessions/ada-1").1;
    assert_eq!(
        [&status["state"], &status["problems"], &status["programs"]],
        [&json!("idle"), &json!([]), &json!({})]
    );
}

#[test]
fn answer_settles_a_programs_question_and_nothing_that_is_the_operators() {
    let project = Project::puppet("");
    let (_host, api) = listening(&project);
    let (ada, _) = api.scoped("ada", &["*"], &["send", "read", "answer"]);
    let settle = |session, restart| {
        ada.post(&format!("/v1/sessions/{session}/settle"), &json!({ "restart": restart }).to_string())
    };

    ada.send("asks", &waiting_for(json!([child(json!([spawn_ask("Sure?", json!([]))]), json!([]))])));
    assert_eq!(ada.get("/v1/sessions/asks").1["obligations"][0]["meta"]["question"], "Sure?");
    assert_eq!(settle("asks", "confirm").1["outcome"], "settled");

    let (_, answer) = ada.send("command", &waiting_for(json!([spawn_shell("cat private", json!([]))])));
    assert_eq!(answer["condition"], "approval");
    assert!(!format!("{answer}{}", ada.get("/v1/sessions/command").1).contains("private"));
    let shown = ada.follow("/v1/sessions/command/stream").find(|event| event.name == "questions").unwrap();
    assert_eq!(shown.data, json!({ "questions": [], "awaits_operator": true }));

    let budget = json!({ "control": { "condition": "need-elicit", "meta": { "for_operator": true } } });
    assert_eq!(ada.send("budget", &waiting_for(json!([budget]))).1["condition"], "need-elicit");
    assert_eq!(settle("budget", "confirm").1["outcome"], "nothing-open");

    let (_, answer) = ada.send("aborts", &waiting_for(json!([{ "abort": "private" }])));
    let shown = ada.follow("/v1/sessions/aborts/stream").find(|event| event.name == "answer").unwrap().data;
    let [status, list] = ["/aborts", ""].map(|path| ada.get(&format!("/v1/sessions{path}")).1);
    assert_eq!([&answer["status"], &shown["status"], &status["last_turn"]["status"]], ["aborted"; 3]);
    assert!(!format!("{answer}{shown}{status}{list}").contains("private"));

    project.configure(&(project.read("flatrun.toml") + "\n[reducer]\ncomponent = '$GUESTS/puppet.wasm'"));
    assert_eq!(ada.send("reducer", &waiting_for(json!([]))).1["condition"], "need-elicit");
    assert_eq!(ada.get("/v1/sessions/reducer").1["obligations"], json!([]));
    assert_eq!(settle("reducer", "confirm").1["outcome"], "nothing-open");
    let id = &api.get("/v1/sessions/reducer").1["obligations"][0]["id"];
    let named =
        ada.post("/v1/sessions/reducer/settle", &json!({ "restart": "confirm", "id": id }).to_string());
    assert_eq!(named.1["outcome"], "unknown-question");
}

#[test]
fn a_revocation_or_an_expiry_ends_open_streams_and_waits_and_outlasts_the_host() {
    let project = Project::puppet("");
    let (host, api) = listening(&project);
    let ((ada, id), (bob, _)) =
        (api.scoped("ada", &["s"], &["send", "read"]), api.scoped("bob", &["s"], &["read"]));
    let (stream, waiter) = (ada.follow("/v1/sessions/s/stream"), ada.clone());
    let waiting = std::thread::spawn(move || {
        waiter.send("s", &waiting_for(json!([spawn_timer(3_600_000, json!([]))])))
    });
    api.await_record("s", "work-started", 1);
    project.run(&["token", "--revoke", &id]).exits(0);
    assert!(stream.count() >= 1);
    assert_refused(waiting.join().unwrap(), 401, "unauthorized");
    assert_says(&project.run(&["token", "--revoke", &id]).exits(1).stderr, &["no token has that id"]);

    let brief = api
        .post("/v1/tokens", r#"{"identity": "cy", "sessions": ["s"], "can": ["read"], "expires": "5s"}"#)
        .1;
    let cy = api.with_token(brief["token"].as_str().unwrap());
    assert!(cy.follow("/v1/sessions/s/stream").count() >= 1);
    drop(host);
    let (_host, api) = listening(&project);
    assert_eq!([&ada, &bob, &cy].map(|client| client.at(&api).get("/v1/sessions/s").0), [401, 200, 401]);
    assert_eq!(api.get("/v1/tokens").1.as_array().unwrap().len(), 1);
    project.run(&["verify"]).exits(0);
}

#[test]
fn one_identity_cannot_take_every_connection() {
    let project = Project::puppet("");
    let (_host, api) = listening(&project);
    let [ada, bob] = ["ada", "bob"].map(|who| api.scoped(who, &["*"], &["read"]).0);
    let streams = Vec::from_iter((0..256).map(|_| ada.follow("/v1/sessions/s/stream")));
    assert_refused(ada.get("/v1/sessions"), 429, "too-many-requests");
    assert_eq!(bob.get("/v1/sessions").0, 200);
    drop(streams);
    wait_until("the streams to close", || ada.get("/v1/sessions").0 == 200);
}

#[test]
fn only_the_pages_of_allowed_origins_may_read_an_answer() {
    let project = Project::puppet("[serve]\norigins = ['https://Shop.example:443/']");
    let (_host, api) = listening(&project);
    let Client::Tcp { address, .. } = &api else { panic!() };
    let head = |method, origin| {
        let (mut stream, mut response) = (std::net::TcpStream::connect(address).unwrap(), String::new());
        let asks = "Access-Control-Request-Method: POST\r\nAccess-Control-Request-Headers: authorization";
        write!(stream, "{method} /v1/sessions/s/messages HTTP/1.0\r\nOrigin: {origin}\r\n{asks}\r\n\r\n")
            .unwrap();
        stream.read_to_string(&mut response).unwrap();
        response
    };
    let allowed = "access-control-allow-origin: https://shop.example";
    assert_says(&head("OPTIONS", "https://shop.example"), &["200", allowed, "allow-headers: authorization"]);
    assert_says(&head("POST", "https://shop.example"), &["401", allowed]);
    for origin in ["https://shop.example.org", "http://shop.example", "null"] {
        assert!(!head("OPTIONS", origin).contains("allow-origin"));
    }
    for origin in ["*", "shop.example", "https://*.example", "https://shop.example/chat"] {
        let wrong = Project::puppet(&format!("[serve]\norigins = ['{origin}']"));
        assert_says(&wrong.run(&["sessions"]).exits(2).stderr, &["serve.origins", "with no path"]);
    }
}
