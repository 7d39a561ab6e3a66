//! Open work that one language spawned, and another takes up.

use super::*;

fn post(client: &Client, session: &str, topic: &str) -> Value {
    let message = json!({ "topic": topic, "body": session, "wait": true });
    let (status, answer) = client.send(session, &message);
    assert_eq!(status, 200, "{answer}");
    answer
}

#[track_caller]
fn wait(client: &Client, session: &str) {
    assert_eq!(post(client, session, "wait")["status"], "waiting");
}

#[track_caller]
fn finish(client: &Client, session: &str, language: &str) {
    let answer = post(client, session, "go");
    let reply = &answer["reply"];
    assert_eq!((&answer["status"], &reply["language"]), (&json!("done"), &json!(language)), "{answer}");
    assert_eq!(reply["after"], json!({ "Resume": captured() }));
    assert_eq!(reply["seals"][0]["seal"]["ok"]["body"], session);
}

fn swap(served: &Served, language: &str) {
    served.project.configure(&mapper(language, ""));
    // A command makes the host look at its config at once.
    served.reply("probe", "echo", &json!(null));
}

#[test]
fn a_thousand_waiting_sessions_finish_on_a_program_in_another_language() {
    let served = Served::new(&mapper("rust", ""));
    let sessions: Vec<String> = (0..1000).map(|number| format!("s{number}")).collect();
    let in_each = |act: fn(&Client, &str)| {
        std::thread::scope(|scope| {
            for share in sessions.chunks(125) {
                scope.spawn(|| share.iter().for_each(|session| act(&served.client, session)));
            }
        });
    };
    in_each(wait);
    swap(&served, "python");
    in_each(|client, session| finish(client, session, "python"));
}

#[test]
fn each_language_takes_up_the_work_of_each_other() {
    let served = Served::new(&mapper("rust", ""));
    for from in LANGUAGES {
        swap(&served, from);
        LANGUAGES.iter().for_each(|to| wait(&served.client, &format!("{from}-{to}")));
    }
    for to in LANGUAGES {
        swap(&served, to);
        LANGUAGES.iter().for_each(|from| finish(&served.client, &format!("{from}-{to}"), to));
    }
}
