//! Reducers and compact strategies.

use super::*;

in_every_language!(a_reducer_accepts_and_rewrites, a_strategy_takes_over_from_the_builtin_in_a_live_session);

/// The Rust program is the mapper.
fn reduced_by(language: &str, settings: &str) -> String {
    let path = component(language);
    let digest = sha256(std::fs::read(&path).unwrap());
    let reducer = format!("[reducer]\ncomponent = '{path}'\nsha256 = '{digest}'\nsettings = {settings}");
    mapper("rust", &format!("allow = ['post', 'transcript']\n{reducer}"))
}

fn verdict(served: &Served, session: &str) -> Vec<Value> {
    let runs = served.project.records(session, "run");
    let run = runs.iter().find(|run| run["program"] == "reducer").unwrap();
    run["outcome"]["done"].as_array().unwrap_or_else(|| panic!("{run}")).clone()
}

fn a_reducer_accepts_and_rewrites(language: &str) {
    let saw = |kind| json!({ "kv-set": { "key": "saw", "value": [["p", kind]] } });
    let served = Served::new(&reduced_by(language, "{}"));
    let raise = json!({ "condition": 3, "meta": awkward() });
    for (topic, body, kind, code) in
        [("echo", awkward(), "done", 0), ("raise", raise, "control", 3), ("abort", json!(null), "abort", 1)]
    {
        served.send(topic, topic, &body).exits(code);
        assert_eq!(verdict(&served, topic), [json!({ "accept": 0 }), saw(kind)]);
    }

    served.project.configure(&reduced_by(language, "{ rewrite = true }"));
    served.send_file("s", "effects", &awkward());
    let mut effects = verdict(&served, "s");
    effects.retain(|effect| effect["kv-set"]["key"] != "kept");
    let (mappers, own) = effects.split_at(effects.len() - 2);
    assert_eq!(mappers[0], json!({ "on-behalf-of": "p" }));
    assert_eq!(json!(mappers[1..]), every_effect());
    assert_eq!(own, [json!({ "on-behalf-of": "reducer" }), saw("done")]);
}

#[test]
fn rust_python_and_go_keep_proposals_in_the_same_form() {
    let [rust, python, go] = ["rust", "python", "go"].map(|language| {
        let served = Served::new(&reduced_by(language, "{ rewrite = true }"));
        served.send_file("s", "effects", &awkward());
        served.send("t", "raise", &json!({ "condition": 3, "meta": awkward() })).exits(0);
        served.send("u", "joins", &awkward()).exits(0);
        ["s", "t", "u"].map(|session| verdict(&served, session)[0]["kv-set"]["value"].take())
    });
    assert_eq!(rust[0][0]["outcome"]["done"][0], json!({ "set": { "key": TEXT, "value": awkward() } }));
    assert_eq!(python, rust);
    assert_eq!(go, rust);
}

fn a_strategy_takes_over_from_the_builtin_in_a_live_session(language: &str) {
    let config = "[[mapper]]\nname = 'agent'\ncomponent = 'builtin:agent'\nallow = ['model']\n\
                  [model]\nprovider = 'script'\nfile = 'script.jsonl'\n";
    let script = [
        json!({ "when": "@call", "calls": [{ "name": "unknown", "arguments": awkward() }] }),
        json!({ "text": "Fine." }),
        json!({ "summary": true, "text": "résumé" }),
    ];
    let project = Project::new(config);
    project.write("script.jsonl", script.map(|line| line.to_string()).join("\n"));
    let served = Served::of(project);
    // Each turn has an image, a call and its result, for the SDK's estimator to size.
    let fold = |focus| {
        for _ in 0..4 {
            served.send_file("s", "chat", &json!(format!("{TEXT} @call")));
        }
        let before = served.project.run(&["transcript", "s"]).exits(0).lines().len();
        served.project.run(&["compact", "s", "--focus", focus]).exits(0);
        let card = served.project.run(&["transcript", "s"]).exits(0).lines()[0]["card"].take();
        (card.as_str().unwrap().to_owned(), before)
    };
    assert!(fold("any").0.starts_with(TEXT));

    served.project.configure(&format!("{config}[compact]\ncomponent = '{}'", component(language)));
    let (card, before) = fold(TEXT);
    let [name, reason, sizes, tokens_off, target, focus] = card.splitn(6, ' ').collect::<Vec<_>>()[..] else {
        panic!("{card}")
    };
    assert_eq!([name, reason, tokens_off, focus], [language, "user", "0", TEXT]);
    let (cells, full) = sizes.split_once('/').unwrap();
    let [cells, full, target] = [cells, full, target].map(|number| number.parse::<usize>().unwrap());
    assert!(0 < cells && cells < full && full <= before && target > 0, "{card}");

    assert_eq!(fold("model").0, format!("{language} {} résumé", u64::MAX));
}
