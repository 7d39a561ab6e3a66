//! `retry`.

use super::*;

fn mapper(name: &str, more: &str) -> String {
    format!("[[mapper]]\nname = '{name}'\ncomponent = '$GUESTS/puppet.wasm'\n{more}\n")
}

fn rejection(project: &Project, args: &[&str]) -> Value {
    project.run(&[&["retry"], args].concat()).exits(1).line()["outcome"].take()
}

#[test]
fn a_message_that_the_old_code_aborted_on_is_taken_by_the_new() {
    let project = Project::of("steps", "");
    project.tell("s", json!([{ "incr": "n" }, { "reply": "fixed" }])).exits(1);
    assert_eq!(project.run(&["retry", "s"]).exits(1).line()["status"], "aborted");
    project.configure(&mapper("p", ""));
    let answer = project.run(&["retry", "s"]).exits(0).line();
    assert_eq!(answer, json!({ "session": "s", "turn": 3, "status": "done", "reply": "fixed" }));

    assert_eq!(rejection(&project, &["s"]), "nothing-aborted");
    assert_eq!(rejection(&project, &["s", "--turn", "1"]), "duplicate");
    assert_eq!(rejection(&project, &["s", "--turn", "9"]), "unknown-turn");
    assert_eq!(rejection(&project, &["absent"]), "unknown-session");
    assert_eq!(kv(&project, "s", "n"), json!([1]));
    assert_sound(&project);
}

#[test]
fn only_the_mapper_that_aborted_runs_again_unless_the_reducer_overruled_them_all() {
    let steps = json!([{ "incr": "n" }, post("other", json!([]))]);
    let project = Project::new(&(mapper("p", "allow = ['post']") + &mapper("q", "")));
    assert_eq!(project.tell("s", steps).exits(0).line()["aborts"][0]["program"], "q");
    let both = mapper("p", "allow = ['post']") + &mapper("q", "allow = ['post']");
    project.configure(&both);
    project.run(&["retry", "s"]).exits(0);
    assert_eq!(kv(&project, "s", "n"), json!([1, 1]));

    let digest = sha256(std::fs::read(guest("puppet")).unwrap());
    let reducer = format!("{both}[reducer]\ncomponent = '$GUESTS/puppet.wasm'\nsha256 = '{digest}'\n");
    project.configure(&format!("{reducer}settings = {{ do = [{{ abort = 'closed' }}] }}"));
    project.tell("s", json!([{ "incr": "n" }])).exits(1);
    project.configure(&reducer);
    project.run(&["retry", "s"]).exits(0);
    assert_eq!(kv(&project, "s", "n"), json!([2, 2]));
    assert_sound(&project);
}
