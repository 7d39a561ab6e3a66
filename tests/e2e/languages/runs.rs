//! What a language's own output, clocks and randomness become in a run.

use super::*;

in_every_language!(output_is_logged, clocks_and_randomness_differ_between_runs_and_repeat_on_replay);

fn output_is_logged(language: &str) {
    let served = Served::new(&mapper(language, ""));
    served.reply("s", "print", &json!(null));
    let log = served.project.records("s", "run")[0]["log"].take();
    assert_eq!(log.as_str().unwrap().trim_end(), format!("out {TEXT}\nerr {TEXT}\nlast"));
}

fn clocks_and_randomness_differ_between_runs_and_repeat_on_replay(language: &str) {
    let served = Served::new(&mapper(language, ""));
    let runs = ["s", "s", "t"].map(|session| served.reply(session, "chance", &json!(null)));
    let admitted = served.project.records("s", "message-admitted");
    assert_eq!([&runs[0]["now"], &runs[1]["now"]], [&admitted[0]["at"], &admitted[1]["at"]]);
    assert_ne!(runs[0]["now"], runs[1]["now"]);
    let drawn: Vec<&Value> = runs.iter().flat_map(|run| run["random"].as_array().unwrap()).collect();
    assert!(drawn.iter().enumerate().all(|(at, one)| !drawn[..at].contains(one)), "{drawn:?}");

    let replayed = served.project.run(&["replay", "s"]).exits(0).line();
    assert_eq!((&replayed["runs"], &replayed["changed"]), (&json!(2), &json!(0)));
}
