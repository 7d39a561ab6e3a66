//! Code that takes seconds to compile holds up only the sessions that need it.

use wit_component::ComponentEncoder;

use super::*;

const CONFIG: &str = "[[mapper]]\nname = 'quick'\ncomponent = '$GUESTS/steps.wasm'\ntopics = ['quick']\n\
                      [[mapper]]\nname = 'p'\ncomponent = 'p.wasm'\ntopics = ['chat']\nallow = ['big_*']\n";

/// The component with one more module, which is never used and must still be compiled.
fn weighed_down(mut component: Vec<u8>) -> Vec<u8> {
    let step = "(if (i32.load (local.get 0)) (then (local.set 0 (i32.div_u (local.get 0) (i32.const 3)))))";
    let function = format!("(func (param i32) {})", step.repeat(40));
    let module = wat::parse_str(format!("(module (memory 1) {})", function.repeat(1000))).unwrap();
    let size = (0..4).map(|at| (module.len() >> (7 * at)) as u8 & 0x7f | if at < 3 { 0x80 } else { 0 });
    component.extend([1].into_iter().chain(size).chain(module.iter().copied()));
    component
}

pub(crate) fn slow(name: &str) -> Vec<u8> {
    let module = fs::read(guest(name)).unwrap();
    weighed_down(ComponentEncoder::default().module(&module).unwrap().encode().unwrap())
}

/// Only once it is compiled does its `run` turn out to have the wrong type.
fn slow_and_wrong() -> Vec<u8> {
    let text = r#"(component (core module $m (func (export "run"))) (core instance $i (instantiate $m))
                    (func (export "run") (canon lift (core func $i "run"))))"#;
    weighed_down(wat::parse_str(text).unwrap())
}

/// With a cache of its own, which starts empty.
pub(crate) fn serve(project: &Project) -> Running {
    let mut command = project.command(&["serve", "--json"]);
    command.env_remove("FLATRUN_CACHE");
    let host = Running::start(command, Stdio::null());
    host.ready();
    host
}

/// Another session is served, and after that the host is compiling still.
#[track_caller]
fn others_go_on(project: &Project, compiling: Value) {
    let sum = project.run(&["send", "other", "--topic", "quick", "--data", r#"{"chain": 3}"#]);
    assert_eq!(sum.reply(), 3);
    assert_eq!(project.status("other")["compiling"], compiling);
}

#[test]
fn a_first_start_serves_others_while_it_compiles_and_the_next_has_the_cache() {
    let project = Project::new(CONFIG);
    project.write("p.wasm", slow("steps"));
    let host = serve(&project);
    let waiting = project.start(&["send", "s", "--data", r#"{"chain": 4}"#]);
    others_go_on(&project, json!(["p"]));
    assert_eq!(waiting.wait().reply(), 6);
    host.signal(rustix::process::Signal::TERM);
    assert_says(&host.wait().stderr, &["compiling `p`"]);

    let _host = serve(&project);
    others_go_on(&project, json!([]));
}

#[test]
fn a_swap_waits_for_the_new_code_or_falls_back_on_the_old_and_can_be_stopped() {
    let project = Project::new(CONFIG);
    project.write("p.wasm", fs::read(guest("puppet")).unwrap());
    let _host = serve(&project);

    project.write("p.wasm", slow_and_wrong());
    project.run(&["send", "stopped", "hello", "--no-wait"]).exits(0);
    project.run(&["stop", "stopped"]).exits(0);
    others_go_on(&project, json!(["p"]));
    assert_eq!(project.tell("s", json!([{ "reply": "old" }])).reply(), "old");
    assert_says(
        &project.status("s")["problems"].to_string(),
        &["its `run` is not", "the one before it goes on"],
    );
    assert_eq!(project.records("stopped", "run"), [] as [Value; 0]);

    let new = slow("steps");
    project.write("p.wasm", &new);
    assert_eq!(project.run(&["send", "s", "--data", r#"{"chain": 4}"#]).reply(), 6);
    let adopted = project.run(&["log"]).lines().into_iter().filter(|record| record["program"] == "p");
    let digests = [&fs::read(guest("puppet")).unwrap(), &new].map(sha256);
    assert_eq!(adopted.map(|record| record["digest"].clone()).collect::<Vec<_>>(), digests);
}

#[test]
fn with_no_code_to_fall_back_on_a_message_waits_for_the_mend() {
    let project = Project::new(CONFIG);
    project.write("p.wasm", slow_and_wrong());
    let _host = serve(&project);
    let send = || project.run(&["send", "s", "--id", "one", "--data", r#"{"chain": 4}"#]);
    assert_says(&send().exits(2).stderr, &["its `run` is not", "until that is mended"]);
    others_go_on(&project, json!([]));
    project.write("p.wasm", fs::read(guest("steps")).unwrap());
    assert_eq!(project.await_record("s", "turn-ended", 1)["reply"], 6);
}

#[cfg(feature = "plugins")]
#[test]
fn a_new_plugin_holds_only_the_programs_that_may_use_it() {
    let project = Project::new(CONFIG);
    project.write("p.wasm", fs::read(guest("puppet")).unwrap());
    project.write("big.wasm", slow("probe"));
    let _host = serve(&project);
    project.configure(&format!("{CONFIG}[plugin.big]\ncomponent = 'big.wasm'\nread = {{ '/' = '.' }}"));
    others_go_on(&project, json!(["big"]));
    project.tell("s", json!([spawn("big_try", json!({ "do": ["count"] }), json!([]))])).exits(0);
    assert_eq!(project.records("s", "work-sealed")[0]["seal"]["ok"], 1);
}
