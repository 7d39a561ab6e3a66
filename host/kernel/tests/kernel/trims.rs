//! Law F13: no one cell can end a session.

use fastrand::Rng;
use flatrun_kernel::context::unpaired;
use flatrun_kernel::limits::{OVERFLOWS, TOOL_RESULT};

use crate::driver::*;
use crate::folds::{talked, too_long};

fn text_of(cell: &Cell) -> &str {
    match cell {
        Cell::User(content) => &content.text,
        Cell::Assistant(said) => &said.text,
        Cell::ToolResult(result) => &result.content.text,
        Cell::Card(text) | Cell::Notice(text) => text,
    }
}

fn long(bytes: usize) -> String {
    format!("start {} end", "é".repeat(bytes / 2))
}

#[test]
fn f13_a_message_larger_than_the_window_is_cut_for_the_model_and_stored_whole() {
    let mut host = talked("agent", 1);
    host.window(1000).say(&long(100_000)).utter("read", &[]).say("and now?").utter("fine", &[]);
    is!((host.terminals(), host.folds()), [["done", "done", "done"], []]);
    let shown = text_of(&host.context()[2]).to_owned();
    assert!(shown.starts_with("start é") && shown.ends_with("é end") && shown.len() <= 2000);
    assert!(shown.contains("cut from 100010 bytes; `recall`, if you have it, reads it all with cell 2"));
    assert_eq!(host.cells()[2], user(&long(100_000)));
    assert_eq!(host.crash().status().context_tokens, tokens(&host.context()));
}

#[test]
fn f13_cells_that_a_program_appends_are_capped_like_the_hosts_own() {
    let mut calls = vec![call("x", "read"), call("y", "write")];
    calls[1].arguments = json!({ "text": long(900_000) }).into();
    let wordy = Utterance { text: long(900_000), calls, opaque: Some(long(9000).as_str().into()) };
    let cells = [Cell::Assistant(wordy), result("x", &long(100_000), false), result("y", "short", false)];
    let mut host = Host::new(&["a"]);
    let context = host.window(200_000).tell(append(cells.clone())).context();
    assert!(context[0].tokens() <= 100_000 && text_of(&context[1]).len() <= TOOL_RESULT);
    let Cell::Assistant(said) = &context[0] else { panic!() };
    assert!(said.opaque.is_none() && said.calls[1].arguments.as_str().contains("with cell 0"));
    assert_eq!((&context[2], unpaired(&context), &host.cells()[..]), (&cells[2], None, &cells[..]));
}

#[test]
fn f13_a_cell_is_capped_for_the_widest_window() {
    let mut host = Host::new(&["a"]);
    host.configure(|setup| setup.windows = [(String::new(), 1000), ("wide".into(), 100_000)].into());
    assert_eq!(host.tell(append([user(&long(100_000))])).context(), [user(&long(100_000))]);
}

#[test]
fn f13_the_floors_give_way_before_the_newest_message_is_cut() {
    let mut host = Host::new(&["agent"]);
    host.window(1000);
    for turn in 0..4 {
        let message = format!("{turn}{}", long(1900));
        host.say(&message).utter("read", &[]);
        assert_eq!(host.contexts[turn].last(), Some(&user(&message)));
    }
    is!(host.terminals(), ["done", "done", "done", "done"]);
    is!(host.all("compaction-started", "floors")[0], [1, 0]);
}

#[test]
fn f13_messages_that_never_had_an_answer_are_folded_too() {
    let mut host = Host::new(&["agent"]);
    host.window(1000);
    for _ in 0..9 {
        host.say(&long(800)).end_last(Attempt::failed("denied", "no key"));
    }
    is!(host.say("hello").utter("hi", &[]).terminals()[9], "done");
}

#[test]
fn f13_a_context_from_a_wider_window_is_made_to_fit() {
    let mut host = Host::new(&["agent"]);
    host.window(100_000).say(&long(100_000)).utter("", &["c"]).window(1000);
    host.end_last(Attempt::Ok(long(400).as_str().into())).utter("done", &[]);
    is!((host.terminals(), host.folds()), [["done"], ["keep-all"]]);
    assert!(tokens(&host.contexts[1]) < 900 && text_of(&host.contexts[1][2]) == long(400));
}

#[test]
fn f13_each_refusal_as_too_long_halves_the_context_until_the_tries_are_spent() {
    let mut host = Host::new(&["agent"]);
    host.window(1_000_000).say(&long(400_000)).end_last(too_long()).end_last(too_long()).utter("read", &[]);
    let sizes: Vec<u64> = host.contexts.iter().map(|context| tokens(context)).collect();
    assert!(sizes.is_sorted_by(|a, b| *b <= a / 2 && *b > a / 3), "{sizes:?}");

    host.say(&long(400_000));
    for _ in 0..=OVERFLOWS {
        host.end_last(too_long());
    }
    host.aborted("context-overflow");
}

#[test]
fn f13_what_a_seal_says_was_refused_is_left_out_from_then_on() {
    let mut host = talked("agent", 1);
    let for_all = json!({"cells": [{"cell": 2, "refused": true}, {"cell": 99, "refused": true}]});
    let for_one = json!({"model": "m", "cells": [{"cell": 0, "refused": true}], "tools": ["t"]});
    let seal = json!({"text": "no", "calls": [], "trimmed": [for_all, for_one], "notices": ["And why."]});
    let before = host.context();
    host.say("poison").end_last(Attempt::Ok(seal.into())).crash();
    assert!(host.context().starts_with(&before) && text_of(&host.context()[2]).contains("left out"));
    assert!(host.cells()[2] == user("poison") && host.cells()[4] == Cell::Notice("And why.".into()));
    is!(host.all("context-trimmed", "cells")[0], [{"cell": 2, "refused": true}]);
    assert_eq!(json!(host.session().state().refusals()), json!([for_one]));

    // A strategy is not given the refused cell either, since it would send it to the same provider.
    for _ in 0..5 {
        host.say("more").utter("yes", &[]);
    }
    host.control(compact("c"));
    assert!(host.fold().cells.len() > 2 && !host.fold().cells.contains(&user("poison")));
    is!(host.session().state().refusals(), [{"model": "m", "tools": ["t"]}]);
}

fn random_text(rng: &mut Rng) -> String {
    let longest = [40, 400, 4000, 40_000][rng.usize(..4)];
    long(rng.usize(..longest))
}

fn random_cells(rng: &mut Rng) -> Vec<Cell> {
    let mut cells = Vec::new();
    for _ in 0..rng.usize(..5) {
        if rng.bool() {
            let mut content = Content::text(random_text(rng));
            content.attachments =
                vec![Attachment::new("image/png", "a".repeat(64)); [0, 0, 1, 40][rng.usize(..4)]];
            cells.push(Cell::User(content));
            continue;
        }
        let ids: Vec<String> = (0..[0, 1, 3, 200][rng.usize(..4)]).map(|id| format!("c{id}")).collect();
        let mut calls: Vec<_> = ids.iter().map(|id| call(id, "read")).collect();
        calls.iter_mut().take(2).for_each(|call| call.arguments = json!({ "a": random_text(rng) }).into());
        cells.push(Cell::Assistant(Utterance { text: random_text(rng), calls, opaque: None }));
        let text = random_text(rng);
        cells.extend(
            ids.iter().map(|id| result(id, &text[..text.floor_char_boundary(90_000 / ids.len())], false)),
        );
    }
    cells
}

#[test]
fn f13_after_any_cells_and_windows_a_plain_message_is_sent_whole_in_a_context_that_fits() {
    crate::sim::each_seed(0..40, |seed| {
        let (mut host, mut rng) = (Host::new(&["a"]), Rng::with_seed(seed));
        for _ in 0..4 {
            host.window(rng.u64(1000..30_000)).tell(append(random_cells(&mut rng)));
            // The provider's real window may be smaller than the config says.
            let window = rng.u64(1000..30_000);
            let real = window / rng.u64(1..3);
            host.window(window).tell([Effect::Append(user("hello")), spawn([model()])]);
            while tokens(host.contexts.last().unwrap()) > real {
                host.end_last(too_long());
            }
            let sent = host.contexts.last().unwrap().clone();
            assert_eq!((sent.last(), unpaired(&sent)), (Some(&user("hello")), None));
            host.utter("hi", &[]);
            assert!(!host.terminals().contains(&json!("aborted")));
        }
    });
}
