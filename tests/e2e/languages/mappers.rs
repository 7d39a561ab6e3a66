//! Every event, effect, outcome and read of a mapper.

use super::*;

in_every_language!(
    a_message_and_the_env_arrive_whole,
    every_effect_is_asked_for_and_can_be_read_back,
    every_seal_reaches_its_continuation,
    every_condition_is_raised_and_settled,
);

fn a_message_and_the_env_arrive_whole(language: &str) {
    let served =
        Served::new(&mapper(language, &format!("settings = {{ text = '{TEXT}', least = {} }}", i64::MIN)));
    let told = served.send_file(TEXT, "echo", &awkward());
    let (id, sender) = (told["id"].as_str().unwrap(), told["sender"].as_str().unwrap());
    assert_says(&served.project.records(TEXT, "message-admitted")[0].to_string(), &[id, sender]);
    let message = json!({
        "id": id, "sender": sender, "topic": "echo", "body": awkward(), "attachments": [file()],
        "delivery": "queue", "opens_turn": true,
    });
    assert_eq!(told, message);
    for delivery in ["steer", "interrupt_immediate"] {
        let sent = served.project.run(&["send", "s", "hi", "--topic", "echo", "--delivery", delivery]);
        assert_eq!(sent.reply()["delivery"], delivery);
    }

    let env = served.reply(TEXT, "env", &json!(null));
    assert_eq!((&env["session"], &env["name"]), (&json!(TEXT), &json!("p")));
    assert_eq!(env["settings"], json!({ "text": TEXT, "least": i64::MIN }));
    assert_eq!(env["now_ms"], served.project.records(TEXT, "message-admitted")[1]["at"]);
    assert!(env["seed"].is_u64(), "{env}");
    let views = json!({
        "turn": 2, "last_terminal": "done", "open_work": 0, "cells": 0, "context_tokens": 0,
        "context_window": null, "input_tokens": 0, "output_tokens": 0,
    });
    assert_eq!(env["views"], views);

    for n in [0, (1 << 53) - 1, 1 << 53, i64::MAX.into(), i128::from(u64::MAX) - 1, i64::MIN.into()] {
        let body = json!({ "skip": { "n": ["}", "\\"] }, "n": n });
        assert_eq!(served.reply("s", "next", &body), json!(n + 1));
    }
}

fn every_effect_is_asked_for_and_can_be_read_back(language: &str) {
    let served = Served::new(&mapper(language, "allow = ['post', 'transcript']"));
    served.send_file("s", "effects", &awkward());
    assert_eq!(served.project.records("s", "run")[0]["outcome"], json!({ "done": every_effect() }));
    assert_eq!(served.replies("s"), [json!({ "source": "p", "name": "ping", "payload": awkward() })]);
    assert_eq!(served.project.await_record("other", "replied", 1)["reply"]["body"], awkward());

    served.reply("s", "fill", &json!(null));
    let read = json!({
        "got": 7, "missing": null, "sum": (10..300).sum::<u64>(), "texts": ["calling", TEXT, TEXT],
        "blob": [1, 2, 3], "no_blob": true,
    });
    assert_eq!(served.send_file("s", "read", &json!(null)), read);

    // C reads the snapshot as it is. In UTF-16 the last two keys would change places.
    if language != "c" {
        let own = |key| json!([key, key]);
        let scanned = json!([["k/297", 297], own("k/298"), own("k/2985"), own("k/\u{ff01}"), own("k/🦀")]);
        assert_eq!(served.reply("s", "overlay", &json!(null)), json!([scanned, "k/298", null]));
    }
}

fn every_seal_reaches_its_continuation(language: &str) {
    let mut served = Served::new(&mapper(language, "allow = ['shell']\n[shell]\napproval = 'allow'"));
    served.reply("s", "joins", &awkward());
    let sealed = served.project.records("s", "work-sealed");
    let seal = |kind| &sealed.iter().find(|it| it["seal"].get(kind).is_some()).unwrap()["seal"];
    let ok = json!({ "ok": awkward() });
    let (races, each): (Vec<_>, Vec<_>) =
        served.replies("s").into_iter().partition(|it| it["after"]["Resume"] == captured());
    let seals = json!([{ "index": 0, "seal": seal("cancelled") }, { "index": 1, "seal": ok }]);
    let after = json!({ "Resume": captured() });
    assert_eq!(races, [json!({ "language": language, "after": after, "seals": seals, "remaining": 0 })]);
    assert_eq!(Vec::from_iter(each.iter().map(|it| &it["remaining"])), [1, 0]);
    for seals in [json!([{ "index": 0, "seal": ok }]), json!([{ "index": 1, "seal": seal("failed") }])] {
        assert!(
            each.iter().any(|it| it["seals"] == seals && it["after"] == json!({ "Bare": null })),
            "{each:#?}"
        );
    }

    let command = "touch started; sleep 600";
    served.project.run(&["send", "crash", command, "--topic", "shell", "--no-wait"]).exits(0);
    served.project.await_file("started");
    drop(served.host);
    served.host = served.project.serve(&[]).0;
    let joined = served.project.await_record("crash", "replied", 1);
    assert_eq!(joined["reply"]["seals"], json!([{ "index": 0, "seal": "abandoned" }]));
}

fn every_condition_is_raised_and_settled(language: &str) {
    let served = Served::new(&mapper(language, "[secrets]\nkey = { env = 'UNSET' }"));
    let raised = [
        ("need-compact", json!({}), None),
        ("need-credential", json!({ "secret": "key" }), Some("abort")),
        ("need-attach", json!({}), Some("abort")),
        ("need-elicit", awkward(), Some("answer")),
        ("need-interrupt-settle", json!({}), Some("drained")),
    ];
    for (number, (condition, meta, restart)) in raised.into_iter().enumerate() {
        served.send(condition, "raise", &json!({ "condition": number, "meta": meta }));
        let after = json!({ "label": "Resume", "captured": captured() });
        let control = json!({ "control": { "condition": condition, "meta": meta, "after": after } });
        assert_eq!(served.project.records(condition, "run")[0]["outcome"], control);

        let Some(restart) = restart else { continue };
        let payload = if restart == "answer" { awkward() } else { json!(null) };
        if restart != "drained" {
            served.project.run(&["settle", condition, restart, "--payload", &payload.to_string()]).exits(0);
        }
        let after = json!({ "Resume": captured() });
        let settled = json!({ "condition": condition, "meta": meta, "after": after, "restart": restart, "payload": payload });
        assert_eq!(served.replies(condition), [settled]);
    }
}
