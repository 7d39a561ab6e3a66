//! Foreign code that sets more going than one run shows: retries, chains of events, children and reports.

use super::*;

#[test]
fn work_that_fails_at_once_is_not_tried_again_at_once() {
    let served = Served::new(&replying("config"), "");
    let work = "{ executor: 'inbox', input: { topic: 'never' }, timeoutMs: 0, retry: { attempts: 3, initialMs: 0 } }";
    let ended = "export const ended = step(() => {}).failed((cx) => cx.reply(cx.nowMs - cx.get('began')));";
    let spawns = format!("cx.set('began', cx.nowMs); cx.spawn({work}, {{ then: ended({{}}) }})");
    served.api.adopts("s", &with_steps(&spawns, ended));
    let answer = served.api.answer_to("s", json!(0));
    assert!(answer["reply"].as_u64() >= Some(200), "{answer}");
}

#[test]
fn an_endless_chain_is_a_fault_before_it_can_pause_the_session() {
    let served = Served::new(&replying("config"), "[limits]\nlane_depth = 20");
    let again = "cx.spawn(echo(0), { then: again({}) })";
    served.api.adopts("s", &with_steps(again, &format!("export const again = step((cx) => {again});")));
    let answer = served.api.answer_to("s", json!(0));
    assert_eq!(answer["condition"], "need-fix", "{answer}");
    assert_says(&answer["reason"], &["a chain of events has passed 10"]);
    served.assert_sound();
}

#[test]
fn a_child_that_starts_after_its_code_is_taken_back_keeps_that_codes_scope() {
    let served =
        Served::new(&replying("config"), "allow = ['post', 'program']\n[executor.program]\napproval = 'ask'");
    let program = json!({ "source": handling("cx.post('globex-1', 'chat', 0)"), "allow": ["post"] });
    let spawns = format!("cx.spawn({{ executor: 'session', input: {{ body: 0, program: {program} }} }})");
    served.customer("acme").adopts("acme-*", &handling(&spawns));
    assert_eq!(served.api.answer_to("acme-1", json!(0))["condition"], "approval");
    let removal = json!({ "program": "p", "sessions": "acme-*", "remove": true, "force": true });
    assert_eq!(served.api.adopt(&removal).0, 200);
    let answers = served.project.run(&["approve", "acme-1"]).lines();
    assert_says(&answers.last().unwrap()["reason"], &["outside the sessions of the token"]);
    assert_eq!(served.api.get("/v1/sessions/globex-1").0, 404);
}

#[test]
fn a_session_whose_childs_id_would_hide_its_own_opens_no_child_under_other_code() {
    let served = Served::new(&replying("config"), "allow = ['session']");
    let failed = "export const got = step(() => {}).failed((cx, it) => cx.reply(it.message));";
    let id = "s".repeat(256);
    served.api.adopts(&id, &with_steps("cx.spawn(child(0), { then: got({}) })", failed));
    assert_says(&served.api.reply_to(&id, json!(0)), &["id is too long"]);
}

#[test]
fn foreign_code_cannot_use_the_executor_program() {
    let served = Served::new(&replying("config"), "allow = ['program']");
    let failed = "export const got = step(() => {}).failed((cx, it) => cx.reply(it.kind));";
    let lists = "cx.spawn({ executor: 'program', input: { action: 'list' } }, { then: got({}) })";
    served.api.adopts("s", &with_steps(lists, failed));
    assert_eq!(served.api.reply_to("s", json!(0)), "not-allowed");
}

#[test]
fn a_program_whose_reports_would_hold_the_turn_for_ever_fails() {
    let floods = "for (let n = 0; n < 4000; n++) cx.emit('report', n); cx.spawn(echo(0), { then: more({}) })";
    let source = with_steps(floods, &format!("export const more = step((cx) => {{ {floods} }});"));
    let start = json!({ "action": "start", "name": "job", "source": source });
    let served = Served::of(Project::of("puppet", "allow = ['program']"));
    let answer =
        served.api.answer_to("s", json!({ "do": [spawn("program", start, json!(["reply-event"]))] }));
    assert_says(&seal(&answer)["failed"]["message"], &["reports passed the limit of 10000"]);
}
