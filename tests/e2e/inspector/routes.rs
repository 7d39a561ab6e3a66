//! What the page asks of the host.

use super::*;

#[test]
fn the_pages_files_need_no_token_and_nothing_else_is_open() {
    let project = Project::puppet("");
    let (_host, ready) = project.serve(&["--listen", "127.0.0.1:0"]);
    let (url, token) = (ready["url"].as_str().unwrap(), ready["token"].as_str().unwrap());
    assert_eq!(ready["inspector"], format!("{url}/#token={token}"));
    let status = |request: &str| Client::tcp(&ready).open(request, &[], "").0;
    assert_eq!(["GET /", "GET /inspector/main.js"].map(status), [200; 2]);
    assert_eq!(["GET /inspector/lib", "GET /inspector/../Cargo.toml"].map(status), [404; 2]);
    assert_eq!(["GET /v1/sessions", "GET /v1/sessions/s/children?work=1"].map(status), [401; 2]);
}

#[test]
fn sessions_are_found_by_state_and_id_past_any_number_of_others() {
    let (project, _host) = Project::puppet("").served();
    let post = |number| json!({ "post": { "session": format!("a{number}"), "topic": "chat", "body": {} } });
    project.tell("poster", (0..1100).map(post).collect()).exits(0);
    project.tell("y", json!([spawn_ask("Well?", json!([]))])).exits(3);
    project.tell("z", json!([spawn("inbox", json!({ "topic": "t" }), json!([]))])).exits(3);
    let client = Client::local(&project);
    let ids = |query: &str| -> Vec<Value> {
        let (_, page) = client.get(&format!("/v1/sessions?{query}"));
        page.as_array().unwrap().iter().map(|each| each["session"].clone()).collect()
    };
    wait_until("the posts", || ids("contains=a1").len() == 211);
    assert_eq!(ids("state=waiting,blocked"), ["y", "z"]);
    assert_eq!(ids("state=waiting,blocked&limit=1"), ["y"]);
    assert_eq!(ids("state=waiting,blocked&after=y"), ["z"]);
    assert_eq!(ids("contains=ost&state=idle"), ["poster"]);
    assert_eq!(ids("limit=5000").len(), 1000);
    for query in ["state=asleep", "state=", "limit=0"] {
        let (status, fault) = client.get(&format!("/v1/sessions?{query}"));
        assert_eq!((status, &fault["error"]), (400, &json!("malformed")), "{query}");
    }
}

#[test]
fn the_child_of_each_attempt_is_named_even_where_its_id_was_shortened() {
    let (project, parent) = (Project::puppet(""), "p".repeat(256));
    let (_host, _) = project.serve(&[]);
    let work =
        json!({ "executor": "session", "input": { "body": { "do": [{ "abort": "no" }] } }, "retries": 1 });
    project.tell(&parent, json!([{ "spawn": { "work": [work], "join": "all" } }])).exits(0);
    let work = &project.records(&parent, "work-minted")[0]["work"];
    let children =
        |work| Client::local(&project).get(&format!("/v1/sessions/{parent}/children?work={work}")).1;
    let opened = children(work.clone());
    let parent_of = |child: &Value| project.status(child.as_str().unwrap())["parent"].take();
    assert_eq!(opened.as_array().unwrap().iter().map(parent_of).collect::<Vec<_>>(), [parent.as_str(); 2]);
    assert_eq!(children(json!(1)), json!([]));
}
