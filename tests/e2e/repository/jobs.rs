use rustix::process::Signal;

use super::*;

const SERVER: &str = "python3 -u -m http.server --bind 127.0.0.1 8000";
const FETCH: &str = "until python3 -c \"import urllib.request as web; print(web.urlopen('http://127.0.0.1:8000/a.txt').read())\" \
                     2>/dev/null; do sleep 0.05; done";

fn jobs(action: &str, job: &Value) -> Value {
    call("shell_jobs", json!({ "action": action, "job": job }))
}

/// Counts the processes whose working folder is the repository.
fn processes(repo: &Repository) -> usize {
    let folder = repo.path(".").canonicalize().unwrap();
    let all = fs::read_dir("/proc").unwrap().flatten();
    all.filter(|process| fs::read_link(process.path().join("cwd")).is_ok_and(|cwd| cwd == folder)).count()
}

#[test]
fn a_later_command_calls_a_dev_server_which_can_be_listed_read_and_ended() {
    let repo = Repository::new();
    let started = repo.value(call("shell", json!({ "command": SERVER, "background": true })));
    assert!(started["exit"].is_null(), "{started}");
    // Each of the calls below runs in a new host.
    assert_eq!(repo.works(FETCH), "b'one\\n'\n");
    let listed = repo.value(jobs("list", &Value::Null));
    assert_eq!(listed["jobs"], json!([{ "job": started["job"], "command": SERVER, "running": true }]));
    wait_until("its log", || repo.one(jobs("read", &started["job"])).contains("GET /a.txt"));
    assert_eq!(repo.value(jobs("end", &started["job"]))["running"], false);
    assert_eq!(processes(&repo), 0);

    repo.works("sleep 300 & echo $! >pid");
    repo.works("kill $(cat pid); while kill -0 $(cat pid) 2>/dev/null; do sleep 0.05; done");
}

#[test]
fn a_job_that_ends_by_itself_has_its_exit_code_and_last_output() {
    let repo = Repository::new();
    let slow =
        json!({ "command": "until [ -e go ]; do sleep 0.02; done; seq 100000; exit 7", "background": true });
    let job = repo.value(call("shell", slow))["job"].take();
    repo.write("go", "");
    let read = repo.value(call("shell_jobs", json!({ "action": "read", "job": job, "wait_ms": 100_000 })));
    assert_eq!((&read["running"], &read["exit"]), (&json!(false), &json!(7)));
    assert!(read["stdout"].as_str().unwrap().ends_with("99999\n100000\n"));
    assert!(repo.value(shell("true"))["job"].is_null());
}

#[test]
fn s1_ctrl_c_ends_all_in_the_sandbox_and_both_the_person_and_the_model_are_told() {
    let repo = Repository::new();
    repo.works(&format!("{SERVER} >log 2>&1 & (setsid env -i sleep 300 >/dev/null 2>&1 &)"));
    repo.script(&[json!({ "calls": [shell("touch started; sleep 300")] })]);
    let sending = Running::start(repo.command(&["send", "s", "wait"]), Stdio::null());
    repo.await_file("started");
    sending.signal(Signal::INT);
    assert_says(&sending.wait().exits(130).stderr, &["The stop also ended", SERVER]);
    assert_eq!(processes(&repo), 0);
    assert_says(
        &repo.run(&["transcript", "s"]).lines().pop().unwrap()["user"],
        &["Note from the host", SERVER],
    );
}
