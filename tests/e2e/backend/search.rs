//! Search from the command line and the API. The store's tests compare it with a plain scan.

use super::*;
use crate::history::tamper;

const INDEX: &str = "index = ['status', 'due']";

pub fn set(api: &Client, session: &str, values: Value) {
    let steps = values
        .as_object()
        .unwrap()
        .iter()
        .map(|(key, value)| json!({ "kv-set": { "key": key, "value": value } }));
    let (status, answer) =
        api.send(session, &json!({ "body": { "do": Value::from_iter(steps) }, "wait": true }));
    assert_eq!(status, 200, "{answer}");
}

fn customers(more: &str) -> (Project, Running) {
    let (project, host) = Project::puppet(more).served();
    for (id, values) in [
        ("ada", json!({ "status": "overdue", "due": 30 })),
        ("bo", json!({ "status": "paid", "due": 200 })),
        ("cy", json!({ "status": "overdue", "due": 4 })),
        ("di", json!({ "status": "overdue" })),
        ("ed", json!({ "other": 1 })),
    ] {
        set(&Client::local(&project), id, values);
    }
    (project, host)
}

/// The ids that a command prints. `args` are apart by spaces.
#[track_caller]
pub fn ids(project: &Project, args: &str) -> String {
    let lines = project.run(&Vec::from_iter(args.split(' '))).exits(0).lines();
    Vec::from_iter(lines.iter().map(|line| line["session"].as_str().unwrap())).join(" ")
}

#[test]
fn conditions_states_and_outcomes_combine_and_results_are_sorted_and_paged() {
    let (project, _host) = customers(INDEX);
    project.tell("cy", json!([{ "abort": "no" }])).exits(1);
    project.tell("di", json!([spawn_ask("?", json!([]))])).exits(3);
    for (args, found) in [
        ("--where status=overdue", "ada cy di"),
        ("--where status!=overdue", "bo"),
        ("--where due>=4 --where due<200", "cy ada"),
        ("--where p.status=overdue --sort due --descending", "ada cy di"),
        ("--sort due", "cy ada bo di ed"),
        ("--where status=overdue --state blocked,paused", "di"),
        ("--where status=overdue --failed", "cy"),
        ("--last-turn aborted", "cy"),
        ("--state idle --limit 2", "ada bo"),
    ] {
        assert_eq!(ids(&project, &format!("sessions {args}")), found, "{args}");
    }
    let first = project.run(&["sessions", "--sort", "due", "--limit", "1"]).line();
    assert_eq!(first["keys"], json!({ "status": "overdue", "due": 4 }));
    assert_eq!(
        ids(
            &project,
            &format!("sessions --sort due --limit 2 --cursor {}", first["cursor"].as_str().unwrap())
        ),
        "ada bo"
    );
    assert_says_in_order(
        &project.run_plain(&["sessions", "--where", "due=4"]).stdout,
        &["due", "status", "cy", "4", "overdue"],
    );
}

#[test]
fn a_wrong_search_is_refused_and_a_token_finds_only_its_own() {
    let project = customers(INDEX).0;
    let (_host, ready) = project.serve(&["--listen", "127.0.0.1:0"]);
    for (condition, why) in [
        ("other=1", "`other` is not indexed"),
        ("status", "must be a key"),
        ("status==paid", "must be a key"),
        ("due<true", "can compare only"),
        ("status!='paid'", "in double quotes"),
        ("status!=paid,overdue", "one condition at a time"),
        ("status=paid and due>5", "one condition at a time"),
        ("status!=True", "in lower case"),
    ] {
        assert_says(&project.run(&["sessions", "--where", condition]).exits(2).stderr, &[why]);
    }
    let api = Client::authorized(&ready);
    assert_refused(api.get("/v1/sessions?sort=due&cursor=%00"), 400, "invalid");
    let cursor = api.get("/v1/sessions?sort=due&limit=1").1[0]["cursor"].as_str().unwrap().to_owned();
    for order in ["sort=status", "sort=due&descending=true", "where=status%3Dpaid"] {
        assert_refused(api.get(&format!("/v1/sessions?{order}&cursor={cursor}")), 400, "invalid");
    }
    for filter in [json!({ "where": [] }), json!({ "failed_since": 3600 })] {
        assert_refused(api.post("/v1/delete-all", &json!({ "filter": filter }).to_string()), 400, "invalid");
    }
    assert_refused(
        api.scoped("ada", &["a*"], &["read"]).0.get("/v1/sessions?where=due%3E0"),
        403,
        "forbidden",
    );
    let (_, found) =
        api.scoped("ada", &["a*"], &["inspect"]).0.get("/v1/sessions?where=due%3E0&where=status%3Doverdue");
    assert_eq!((found.as_array().unwrap().len(), &found[0]["session"]), (1, &json!("ada")));
}

#[test]
fn an_index_that_is_added_later_is_built_and_one_that_comes_back_is_not_stale() {
    let (project, host) = customers("#");
    drop(host);
    project.reconfigure("#", INDEX);
    assert_eq!(ids(&project, "sessions --where status=overdue"), "ada cy di");
    project.reconfigure("'status', ", "'other', ");
    assert_eq!(ids(&project, "sessions --where other=1"), "ed");
    project.tell("ada", json!([{ "kv-delete": "status" }])).exits(0);
    project.run(&["fork", "cy", "cy2"]).exits(0);
    project.reconfigure("'other', ", "'status', ");
    assert_eq!(
        [ids(&project, "sessions --where status=overdue"), ids(&project, "sessions --where due=4")],
        ["cy cy2 di", "cy cy2"]
    );
    assert_sound(&project);
}

#[test]
fn verify_finds_each_kind_of_damage_to_an_index() {
    let project = customers("index = ['status']").0;
    assert_eq!(ids(&project, "sessions --where status=paid"), "bo");
    tamper(&project, "tables", |tables| {
        let listed = |id: &[u8]| {
            tables.prefix(b"I").map(|row| row.key().unwrap()).find(|key| key.ends_with(id)).unwrap()
        };
        tables.remove(listed(b"ada")).unwrap();
        tables.remove(tables.prefix(b"ibo\0").next().unwrap().key().unwrap()).unwrap();
    });
    let found = project.run(&["verify"]).exits(1).line();
    let damage = Value::from_iter(
        found["damage"].as_array().unwrap().iter().map(|it| json!([it["session"], it["table"]])),
    );
    assert_eq!(damage, json!([["bo", "search"], ["ada", "search"], ["bo", "search"]]));
    for (old, new) in [("'status'", "'due'"), ("'due'", "'status'")] {
        project.reconfigure(old, new);
        let (_host, _) = project.serve(&[]);
        wait_until("the old index to go", || project.run(&["verify"]).code == Some(0));
    }
    assert_eq!(ids(&project, "sessions --where status=overdue"), "ada cy di");
}

#[test]
fn stop_retry_and_delete_take_a_filter_and_a_dry_run_changes_nothing() {
    let (project, _host) = customers(&format!("{INDEX}\nsettings.broken = true"));
    for id in ["ada", "bo"] {
        project.tell(id, json!([spawn_ask("?", json!([]))])).exits(3);
    }
    for id in ["cy", "ed"] {
        project.tell(id, json!([{ "fault-if-broken": "a bug" }])).exits(1);
    }
    project.reconfigure("broken = true", "broken = false");
    let before = project.run(&["sessions"]).stdout;
    assert_eq!(ids(&project, "stop --where status=overdue --state blocked --dry-run"), "ada");
    assert_eq!(ids(&project, "retry --where status=overdue --dry-run"), "cy");
    assert_eq!(ids(&project, "retry --all --dry-run"), "cy ed");
    assert_eq!(ids(&project, "delete --where status=overdue --dry-run"), "ada cy di");
    for unsure in [
        &["delete"][..],
        &["delete", "ada", "--dry-run"],
        &["stop", "ada", "--where", "due=4"],
        &["delete", "--where", "status="],
    ] {
        project.run(unsure).exits(2);
    }
    assert_eq!(project.run(&["sessions"]).stdout, before);

    assert_eq!(ids(&project, "stop --where status=overdue"), "ada cy di");
    assert_eq!(
        [ids(&project, "sessions --last-turn stopped"), ids(&project, "sessions --state blocked")],
        ["ada", "bo"]
    );
    assert_eq!(
        [ids(&project, "retry --where status=overdue"), ids(&project, "sessions --failed")],
        ["cy", "ed"]
    );
    let deleted = project.run_plain(&["delete", "--where", "due<100"]).exits(0);
    assert_eq!(
        (&*deleted.stdout, ids(&project, "sessions")),
        ("cy: deleted\nada: deleted\n", "bo di ed".to_owned())
    );
    assert_sound(&project);
}

#[test]
fn a_parent_is_deleted_before_a_child_that_sorts_ahead_of_it() {
    let (project, _host) = Project::puppet(INDEX).served();
    let due = |value| json!({ "kv-set": { "key": "due", "value": value } });
    let asks = child(json!([due(1), spawn_ask("?", json!([]))]), json!([]));
    project.tell("parent", json!([due(9), asks])).exits(3);
    assert!(ids(&project, "sessions --where due>0").ends_with(" parent"));
    let lines = project.run(&["delete", "--where", "due>0"]).exits(0).lines();
    assert_eq!(
        [&lines[0]["session"], &lines[0]["status"], &lines[1]["status"]],
        ["parent", "done", "skipped"]
    );
    assert_eq!(ids(&project, "sessions"), "");
}
