//! What only Python and JavaScript can get wrong.

use super::*;

#[test]
fn python_reads_values_by_their_annotations() {
    let served = Served::new(&mapper("python", ""));
    let order = json!({
        "size": "big", "colour": "red", "price": 2.5, "pair": [1, "a"], "tags": ["a", "b"], "stock": { "-7": true },
        "boxed": { "item": 1 }, "parts": [], "note": null, "rush": true,
    });
    let with = |key: &str, value: Value| {
        let mut order = order.clone();
        order[key] = value;
        order
    };
    let nested = with("parts", json!([order]));
    assert_eq!(served.reply("s", "typed", &nested), nested);
    assert_eq!(served.reply("s", "typed", &with("pair", json!([1.0, "a"]))), order);
    let mut sparse = with("unknown", json!(1));
    sparse.as_object_mut().unwrap().retain(|key, _| key != "note" && key != "rush");
    assert_eq!(served.reply("s", "typed", &sparse), with("rush", json!(false)));

    for (body, reason) in [
        (json!("tea"), "expected an object, found \"tea\""),
        (json!({}), "missing field `size`"),
        (with("size", json!("huge")), "expected one of [\"small\",\"big\"] at `size`, found \"huge\""),
        (with("colour", json!(1)), "expected one of [\"red\"] at `colour`, found 1"),
        (with("pair", json!([true, "a"])), "expected an integer at `pair[0]`, found true"),
        (with("pair", json!([1.5, "a"])), "expected an integer at `pair[0]`, found 1.5"),
        (with("pair", json!([1])), "expected an array of 2 at `pair`, found [1]"),
        (with("stock", json!({ "x": true })), "expected an integer at `stock`, found \"x\""),
        (with("boxed", json!({ "item": "1" })), "expected an integer at `boxed.item`, found \"1\""),
        (with("parts", json!([{}])), "missing field `size` at `parts[0]`"),
        (with("note", json!(1)), "expected a string at `note`, found 1; or expected null at `note`, found 1"),
    ] {
        assert_eq!(served.fault("typed", &body), reason);
    }
}

#[test]
fn a_continuation_that_the_program_no_longer_has_is_held_by_name() {
    let served = Served::new(&mapper("python", "").replace(&component("python"), "$GUESTS/order.wasm"));
    served.send("s", "chat", &json!({ "item": "tea", "price": 5 })).exits(3);
    served.project.configure(&mapper("python", ""));
    assert_eq!(served.send("s", "payment", &json!({ "amount": 5 })).exits(3).line()["status"], "blocked");
    assert_eq!(
        served.project.records("s", "condition-raised")[0]["meta"]["reason"],
        "cannot read the continuation `PaidOrExpired`: expected one of `Bare`, `Resume`, `Value`, `Fetched`"
    );
}

#[test]
fn a_wrong_argument_faults_with_its_name_and_line() {
    for (language, place, too_deep) in
        [("python", "src/main.py:", "RecursionError"), ("js", "src/main.ts:", "overflowed its stack")]
    {
        let served = Served::new(&mapper(language, ""));
        for (misuse, words) in [
            ("key", "`key` must be a string, not 7"),
            ("limit", "`limit` must be an integer from 0 to 2**32 - 1, not -1"),
            ("fraction", "`limit` must be an integer from 0 to 2**32 - 1, not 2.5"),
            ("naive", "`at` must"),
            ("infinite", "`ms` must be a finite number"),
            ("then", "`then` must be"),
            ("join", "`join` must be"),
            ("condition", "`condition` must be one of"),
            ("cycle", "ircular"),
        ] {
            assert_says(&served.fault("misuse", &json!(misuse)), &[words, place]);
        }
        assert_says(&served.fault("misuse", &json!("recursion")), &[too_deep]);
    }
}

#[test]
fn javascript_refuses_a_promise_and_mends_half_a_character() {
    let served = Served::new(&mapper("js", ""));
    assert_says(&served.fault("promise", &json!(null)), &["`mapper`", "cannot be async"]);
    assert_eq!(served.reply("s", "misuse", &json!("half")), "\u{fffd}");
}

#[test]
fn javascript_names_a_misspelt_policy_key_and_draws_no_token_in_the_build() {
    let served = Served::new(&mapper("js", ""));
    assert_says(&served.fault("misuse", &json!("retry")), &["`retry` has no `initial_ms`", "src/main.ts:"]);
    assert_says(&served.reply("s", "misuse", &json!("top")), &["every run would share"]);
}

#[test]
fn half_of_a_surrogate_pair_becomes_the_replacement_character() {
    let mended = "a\u{fffd}b\u{fffd}\u{fffd}";
    for language in ["python", "js"] {
        let served = Served::new(&mapper(language, "allow = ['transcript']"));
        served.reply("s", "broken-text", &json!(null));
        assert_eq!(
            served.reply("s", "broken-text", &json!(null)),
            json!({ mended: mended, "stored": mended })
        );
        assert_eq!(served.project.records("s", "cell-appended")[0]["cell"]["user"]["text"], mended);
    }
}
