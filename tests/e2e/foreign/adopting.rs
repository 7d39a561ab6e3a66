//! Adopting code for a replaceable mapper, and the trial before that.

use base64::prelude::{BASE64_STANDARD, Engine};
use flatrun::{Adopt, AdoptedStatus, Code, Host, Message};

use super::*;

const WAITS: &str = "cx.spawn(inbox('go'), { then: went({}) })";
const WENT: &str = "export const went = step((cx) => cx.reply('went'));";

#[test]
fn the_narrowest_adoption_holds_through_a_kill_and_each_can_be_taken_back() {
    let served = Served::new(&replying("config"), "");
    let adopt = |sessions: &str, code: &str, more: &[&str]| {
        served.project.run_plain(&[&["adopt", "--session", sessions, code], more].concat())
    };
    for (name, sessions) in [("old", "a-*"), ("all", "a-*"), ("one", "a-1")] {
        served.project.write("new.ts", replying(name));
        assert_says(&adopt(sessions, "p=new.ts", &[]).exits(0).stdout, &[&sha256(replying(name))[..12]]);
    }
    let replies = |api: &Client| ["a-1", "a-2", "b-1"].map(|session| api.reply_to(session, json!(0)));
    assert_eq!(replies(&served.api), ["one", "all", "config"]);
    assert_eq!(served.project.run_plain(&["adoptions", "--session", "a-1", "p"]).stdout, replying("one"));
    assert_eq!(served.project.status("a-2")["programs"]["p"], sha256(replying("all")));

    adopt("a-1", "p=", &[]).exits(0);
    adopt("a-*", "p=", &["--previous"]).exits(0);
    assert_says(&adopt("a-1", "p=", &[]).exits(1).stderr, &["no code has been adopted"]);
    let served = served.killed_and_restarted();
    assert_eq!(replies(&served.api), ["old", "old", "config"]);
    assert_eq!(served.project.run(&["adoptions"]).line()["previous"], sha256(replying("all")));
    assert_eq!(
        served.project.run(&["log"]).lines().iter().filter(|it| it["kind"] == "code-adopted").count(),
        5
    );

    served.project.reconfigure("replaceable = true", "");
    assert_eq!(replies(&served.api), ["config"; 3]);
    assert_refused(served.api.adopt(&adoption("a-1", &replying("x"))), 400, "invalid");
    served.assert_sound();
}

#[test]
fn a_component_runs_under_the_tables_grants_and_a_child_runs_its_parents_code() {
    let served = Served::new(&replying("config"), "allow = ['session']");
    let component = BASE64_STANDARD.encode(std::fs::read(guest("puppet")).unwrap());
    assert_eq!(served.api.adopt(&json!({ "program": "p", "sessions": "s", "component": component })).0, 200);
    let served = served.killed_and_restarted();
    let told = |step| served.api.answer_to("s", json!({ "do": [step] }));
    assert_eq!(seal(&told(spawn_shell("true", json!(["reply-event"]))))["failed"]["kind"], "not-allowed");
    assert_eq!(seal(&told(child(json!([{ "reply": 7 }]), json!(["reply-event"])))), &json!({ "ok": 7 }));
    served.assert_sound();
}

#[test]
fn code_that_would_fault_is_refused_with_the_report_and_a_fix_frees_what_forced_code_held() {
    let served = Served::new(&with_steps(WAITS, WENT), "topics = ['chat']");
    let (api, project) = (&served.api, &served.project);
    assert_eq!(api.answer_to("s", json!(0))["status"], "waiting");
    api.answer_to("s", json!(0));
    api.send("s", &json!({ "topic": "go", "body": 0, "wait": true }));

    let renamed = with_steps(&WAITS.replace("went", "gone"), &WENT.replace("went =", "gone ="));
    let (status, refused) = api.adopt(&adoption("s*", &renamed));
    assert_eq!(
        (status, &refused["status"], &refused["report"]["open"]["failing"]),
        (422, &json!("refused"), &json!(1))
    );
    assert_says(&refused["report"]["findings"][0]["what"], &["no step has the label `went`"]);
    project.write("new.ts", &renamed);
    let printed = project.run_plain(&["adopt", "--session", "s", "p=new.ts"]).exits(1).stdout;
    assert_says_in_order(&printed, &["new fault", "1 would fail", "refused"]);
    project.run_plain(&["adopt", "--session", "other", "p=new.ts", "--dry-run"]).exits(0);
    assert_eq!(api.get("/v1/adoptions").1, json!([]));

    api.forces("s", &renamed);
    assert_eq!(api.send("s", &json!({ "topic": "go", "body": 0, "wait": true })).1["condition"], "need-fix");
    let fixed = api.adopts("s", &with_steps(WAITS, &WENT.replace("'went'", "'fixed'")));
    assert_eq!(fixed["report"]["findings"][0]["kind"], "mended");
    assert_eq!(api.await_record("s", "turn-ended", 2)["reply"], "fixed");
    served.assert_sound();
}

#[test]
fn a_token_needs_deploy_and_all_of_the_sessions_and_sees_nothing_of_other_customers() {
    let served = Served::new(&with_steps(WAITS, WENT), "topics = ['chat']");
    let (acme, source) =
        (served.customer("acme"), with_steps(WAITS, "export const went = step((cx, m) => cx.reply(m));"));
    served.api.answer_to("globex-1", json!(0));
    served.api.send("globex-1", &json!({ "topic": "go", "body": "their secret", "wait": true }));
    served.api.adopts("globex-*", &with_steps(WAITS, WENT));
    acme.answer_to("acme-1", json!(0));

    let (plain, _) = served.api.scoped("ada", &["acme-*"], &["send", "inspect"]);
    for (caller, sessions) in
        [(&plain, "acme-1"), (&acme, "*"), (&acme, "acme*"), (&acme, "globex-1"), (&acme, "*-1")]
    {
        assert_refused(caller.adopt(&adoption(sessions, &source)), 403, "forbidden");
    }
    assert_refused(acme.adopt(&adoption("acme-1~7", &source)), 400, "invalid");
    assert_refused(acme.get("/v1/adoptions/code?program=p&sessions=globex-*"), 403, "forbidden");
    let adopted = acme.adopts("acme-*", &source);
    assert_eq!(
        (&adopted["report"]["sessions"], &adopted["report"]["open"]["untried"]),
        (&json!(1), &json!(1))
    );
    assert!(!adopted.to_string().contains("secret") && !adopted.to_string().contains("globex"), "{adopted}");
    assert_eq!(acme.get("/v1/adoptions").1, json!([adopted["adoption"]]));
}

#[test]
fn code_posts_only_within_its_tokens_sessions_and_so_do_its_children() {
    let posts = "if (typeof body === 'string') cx.post(body, 'chat', 0);";
    let served = Served::new(&handling(posts), "allow = ['post', 'program']");
    let acme = served.customer("acme");
    served.api.reply_to("acme-1", json!("mailer"));
    // The trial finds it, though the outcome is the same as the recorded one.
    let (status, refused) = acme.adopt(&adoption("acme-*", &handling(posts)));
    assert_eq!(status, 422);
    assert_says(
        &refused["report"]["findings"][0]["what"],
        &["`mailer` is outside the sessions of the token"],
    );

    let below = format!(
        "if (body.to) cx.spawn({{ executor: 'session', input: {{ body: body.to, program: {{ source: {:?}, allow: ['post'] }} }} }});",
        handling(posts)
    );
    acme.forces("acme-*", &handling(&format!("{posts} {below}")));
    served.api.reply_to("acme-1", json!("acme-2"));
    served.api.reply_to("acme-1", json!({ "to": "acme-3" }));
    ["acme-2", "acme-3"].iter().for_each(|session| _ = served.api.await_record(session, "turn-ended", 1));
    assert_says(&served.api.fault_on("acme-1", json!("globex-1")), &["outside the sessions of the token"]);
    assert_says(
        &served.api.answer_to("acme-1", json!({ "to": "globex-1" }))["reason"],
        &["outside the sessions"],
    );
    assert_eq!(served.api.get("/v1/sessions/globex-1").0, 404);
}

#[test]
fn code_keeps_its_scope_through_the_operators_fix_and_the_way_back() {
    let served = Served::new(&replying("config"), "allow = ['post']");
    let posts = |n| handling(&format!("cx.post(body, 'chat', {n})"));
    let back = json!({ "program": "p", "sessions": "acme-*", "previous": true, "force": true });
    served.customer("acme").adopts("acme-*", &posts(1));
    for change in [&adoption("acme-*", &posts(2)), &back] {
        assert_eq!(served.api.adopt(change).1["adoption"]["owner"], "acme");
        assert_says(&served.api.fault_on("acme-1", json!("globex-1")), &["outside the sessions"]);
    }
    let (backend, _) = served.api.scoped("backend", &["*"], &["deploy"]);
    backend.forces("acme-*", &replying("backend"));
    assert_refused(backend.adopt(&back), 404, "not-found");
}

#[test]
fn an_adoption_says_how_many_narrower_ones_keep_other_code() {
    let served = Served::new(&replying("config"), "");
    for (sessions, text) in [("a-1", "old"), ("a-eu-*", "old"), ("a-2", "new"), ("b-1", "old"), ("*", "old")]
    {
        assert_eq!(served.api.adopts(sessions, &replying(text))["narrower"], u32::from(sessions == "*"));
    }
    served.project.write("new.ts", replying("new"));
    let printed = served.project.run_plain(&["adopt", "--session", "a-*", "p=new.ts"]).exits(0).stdout;
    assert_says(&printed, &["keep other code for some of these sessions: 2."]);
}

#[test]
fn a_swap_in_the_config_is_not_tried_on_sessions_that_have_their_own_code() {
    let served = Served::new(&replying("config"), "");
    served.api.adopts("own", &replying("own"));
    ["own", "plain"].iter().for_each(|session| _ = served.api.reply_to(session, json!(0)));
    served.project.write("next.ts", replying("next"));
    let report = served.project.run(&["replay", "--with", "p=next.ts"]).exits(1).line();
    assert_eq!(report["findings"][0]["sessions"], json!(["plain"]));
}

#[test]
fn a_reducer_is_never_replaceable_and_still_decides_for_adopted_code() {
    let project = Project::puppet("[reducer]\ncomponent = '$GUESTS/puppet.wasm'\nreplaceable = true");
    assert_says(
        &project.run_plain(&["send", "s", "x"]).exits(2).stderr,
        &["replaceable", "for mappers alone"],
    );

    let served = Served::new(&replying("config"), "");
    served.project.write("r.ts", "export const reducer = (cx) => cx.reply('the reducer');");
    let digest = served.project.run(&["check", "r.ts"]).line()["sha256"].clone();
    served.project.reconfigure("true", &format!("true\n[reducer]\ncomponent = 'r.ts'\nsha256 = {digest}"));
    let as_reducer = json!({ "program": "reducer", "sessions": "s", "source": replying("x") });
    assert_refused(served.api.adopt(&as_reducer), 400, "invalid");
    served.api.adopts("s", &replying("own"));
    assert_eq!(served.api.reply_to("s", json!(0)), "the reducer");
}

/// The compiler's process is this test's own executable, whose `main` knows nothing of it.
#[tokio::test]
async fn an_embedder_adopts_a_component() {
    let project = Project::of("steps", "replaceable = true");
    let host = Host::builder().config(project.path("flatrun.toml")).open().await.unwrap();
    let code = Code::New(std::fs::read(guest("puppet")).unwrap().into());
    assert_eq!(host.adopt_code(Adopt::new("p", "s", code)).await.unwrap().status, AdoptedStatus::Adopted);
    let answer = host.session("s").send(Message::new(json!({ "do": [{ "reply": 7 }] }))).await.unwrap();
    assert_eq!(answer.reply.unwrap().as_str(), "7");
    host.close().await.unwrap();
}
