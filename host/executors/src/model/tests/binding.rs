//! Anthropic's signed thinking goes back while all that precedes it is unchanged, and only then.

use super::*;

/// A conversation with a server that signs its thinking. It calls a tool until a result says `enough`.
struct Talk {
    provider: Provider,
    work: Work,
    name: &'static str,
}

impl Talk {
    fn new(name: &'static str) -> Self {
        Self::with(name, |request| {
            let thought = Answer::default().and_reasoning(&format!("t{}", request.number));
            match request.last().text.ends_with("enough") {
                true => thought.and_text("Done."),
                false => thought.and_text("Looking.").and_call("read", r#"{"n":1}"#),
            }
        })
    }

    fn with(name: &'static str, script: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        let work = Work::with(json!({"system": "Be brief."}));
        Self { provider: Provider::start(script), work, name }
    }

    /// Takes one round, and gives its request, which the server must accept.
    async fn round(&mut self) -> Request {
        let name = Some(self.name.to_owned());
        let models = models(ModelConfig { name, ..config(Format::Anthropic, &self.provider) });
        self.work.round(&models).await;
        self.provider.requests().pop().unwrap()
    }

    async fn after(mut self, rounds: usize) -> Self {
        for _ in 0..rounds {
            self.round().await;
        }
        self
    }
}

/// The text of each thinking block that a request sends back, or `redacted`.
fn thoughts(request: &Request) -> Vec<&str> {
    let messages = request.body["messages"].as_array().unwrap();
    let blocks = messages.iter().flat_map(|message| message["content"].as_array().unwrap());
    let redacted = |block: &Value| (block["type"] == "redacted_thinking").then_some("redacted");
    blocks.filter_map(|block| block["thinking"].as_str().or(redacted(block))).collect()
}

/// Replaces text anywhere in a cell.
fn replace(cell: &mut Value, old: &str, new: &str) {
    assert!(cell.to_string().contains(old), "{cell}");
    *cell = serde_json::from_str(&cell.to_string().replace(old, new)).unwrap();
}

#[tokio::test]
async fn a_change_costs_the_blocks_that_follow_it_and_the_next_request_extends_the_last() {
    // The cells are a message and then three rounds of two.
    type Change = fn(&mut Work);
    let changes: [(&str, Change, &[&str]); 12] = [
        ("nothing", |_| {}, &["t0", "t1", "t2"]),
        (
            "options",
            |work| work.input["options"] = json!({"cache_control": null, "max_tokens": 99}),
            &["t0", "t1", "t2"],
        ),
        ("a steer", |work| work.cells.push(user("Also this.")), &["t0", "t1", "t2"]),
        ("the system prompt", |work| work.input["system"] = json!("Be kind."), &[]),
        ("`system` in the options", |work| work.input["options"] = json!({"system": "Be kind."}), &[]),
        ("the tools", |work| work.tools.push("list"), &[]),
        ("a fold", |work| drop(work.cells.splice(..3, [json!({"card": "Earlier"})])), &[]),
        ("a cut result", |work| replace(&mut work.cells[4], "done", "do…"), &["t0", "t1"]),
        ("an utterance", |work| replace(&mut work.cells[3], "Looking", "Seeing"), &["t0", "t1"]),
        ("arguments", |work| replace(&mut work.cells[1], r#""n":1"#, r#""n":2"#), &["t0"]),
        ("a secret in a block", |work| replace(&mut work.cells[3], r#""t1""#, r#""[redacted]""#), &["t0"]),
        ("lost opaque data", |work| work.cells[3]["assistant"]["opaque"] = json!(null), &["t0"]),
    ];
    for name in ["claude-opus-5-5", "a-gateway-s-name"] {
        for (what, change, kept) in changes {
            let mut talk = Talk::new(name).after(3).await;
            change(&mut talk.work);
            let (first, second) = (talk.round().await, talk.round().await);
            assert_eq!(thoughts(&first), kept, "{what}");
            assert_eq!(thoughts(&second), [kept, &["t3"]].concat(), "{what}");
            assert!(second.extends(&first), "{what}");
        }
    }
}

#[tokio::test]
async fn a_change_that_is_undone_brings_back_only_the_blocks_from_before_it() {
    let mut talk = Talk::new("claude-opus-5-5").after(2).await;
    talk.work.tools.push("list");
    talk = talk.after(2).await;
    talk.work.tools.pop();
    talk.round().await;
    assert_eq!(thoughts(&talk.round().await), ["t0", "t1", "t4"]);
}

#[tokio::test]
async fn claude_s_models_are_sent_each_other_s_blocks_and_no_others() {
    let mut talk = Talk::new("claude-opus-5-5").after(1).await;
    for (name, expected) in [
        ("claude-haiku-5-5", &["t0"][..]),
        ("kimi-k3", &[]),
        ("some-model", &[]),
        ("claude-opus-5-5", &["t0", "t1"]),
        ("kimi-k3", &["t2"]),
    ] {
        talk.name = name;
        assert_eq!(thoughts(&talk.round().await), expected, "{name}");
    }
}

#[tokio::test]
async fn a_message_keeps_all_of_its_blocks_or_none() {
    let interleaved = |id: &'static str, arguments: &'static str| {
        let start = Answer::default().and_redacted_reasoning().and_text("Looking.");
        start.and_call_with_id(id, "read", arguments).and_reasoning("next").and_call("write", "{}")
    };
    let block = json!({"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}});
    let unknown = events([json!({"type": "content_block_start", "index": 9, "content_block": block})]);
    for (answer, kept) in [
        (interleaved("a", r#"{"a": 1, "b": "é"}"#), &["redacted", "next"][..]),
        (interleaved("a", ""), &["redacted", "next"]),
        // Each of these goes back in another form than it came in.
        (interleaved("not plain", "{}"), &[]),
        (interleaved("a", "[1]"), &[]),
        (unknown.and_thinking("later", "sig").and_text("Found."), &[]),
    ] {
        let mut talk = Talk::with("claude-opus-5-5", move |request| match request.number {
            0 => answer.clone(),
            _ => Answer::text("Fine."),
        });
        talk.round().await;
        assert_eq!(thoughts(&talk.round().await), kept);
    }
}

#[tokio::test]
async fn with_a_budget_thinking_is_off_for_the_rest_of_a_loop_that_lost_its_first_block() {
    for (thinking, in_loop) in [
        (json!({"type": "enabled", "budget_tokens": 2000}), "disabled"),
        (json!({"type": "adaptive"}), "adaptive"),
    ] {
        let mut talk = Talk::new("claude-sonnet-4-6");
        talk.work.input["options"] = json!({"thinking": thinking});
        talk.round().await;
        assert_eq!(talk.round().await.body["thinking"]["type"], thinking["type"]);

        talk.work.input["system"] = json!("Be kind.");
        assert_eq!(talk.round().await.body["thinking"]["type"], in_loop);
        talk.work.cells.push(user("That is enough"));
        assert_eq!(talk.round().await.body["thinking"]["type"], in_loop);
        talk.work.cells.push(user("Something else."));
        assert_eq!(talk.round().await.body["thinking"]["type"], thinking["type"]);
    }
}

/// An utterance as 0.1.0 stored it, with no digest.
fn stored_by_0_1(signature: &str) -> Value {
    let block = json!({"type": "thinking", "thinking": "old", "signature": signature});
    let opaque = json!({"source": "anthropic 127.0.0.1", "data": [{"thinking": block}, {"text": 3}]});
    json!({"assistant": {"text": "Hi.", "opaque": opaque}})
}

#[tokio::test]
async fn a_block_with_no_digest_is_left_out_where_it_may_be_bound() {
    for (name, kept) in [("claude-opus-5-5", &[][..]), ("some-model", &[]), ("deepseek-v4-pro", &["old"])] {
        let mut talk = Talk::new(name);
        talk.work.cells.extend([stored_by_0_1("sig"), user("Go on.")]);
        let request = talk.round().await;
        assert_eq!((thoughts(&request), request.messages[1].text.as_str()), (kept.to_vec(), "Hi."), "{name}");
    }
}

#[tokio::test]
async fn other_makers_get_their_blocks_back_after_a_change() {
    let answer = |_: &Request| Answer::default().and_thinking("mine", "sig").and_call("read", "{}");
    let mut talk = Talk::with("deepseek-v4-pro", answer).after(1).await;
    talk.work.cells[0] = json!({"card": "Earlier"});
    assert_eq!(thoughts(&talk.round().await), ["mine"]);
}

#[tokio::test]
async fn a_block_with_no_signature_goes_back_to_any_model_but_claude() {
    let answer = |_: &Request| Answer::default().and_thinking("unsigned", "").and_text("Hi.");
    let mut talk = Talk::with("claude-opus-5-5", answer).after(1).await;
    assert!(thoughts(&talk.round().await).is_empty());

    // The test server is Claude's, so it shows the block's arrival by refusing it.
    let talk = Talk::with("test-model", answer).after(1).await;
    let attempt = talk.work.on(&models(config(Format::Anthropic, &talk.provider))).await;
    assert_failed(attempt, "invalid-input", "Invalid `signature`");
}

#[tokio::test]
async fn any_history_of_changes_is_accepted() {
    for seed in 0..8 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut talk = Talk::new("claude-opus-5-5");
        for _ in 0..16 {
            let work = &mut talk.work;
            let at = rng.usize(..work.cells.len());
            match rng.u8(..12) {
                0 => work.input["system"] = json!(rng.choice(["Be brief.", "Be kind."])),
                1 => work.tools = ["read", "write"][..rng.usize(..3)].to_vec(),
                2 => talk.name = rng.choice(["claude-opus-5-5", "claude-fable-5-2", "alias"]).unwrap(),
                3 => work.cells.push(user("That is enough")),
                4 if work.cells[at].get("assistant").is_some() => {
                    work.cells.splice(..at, [json!({"card": "Earlier"})]);
                }
                5 if work.cells[at].get("assistant").is_some() => {
                    work.cells[at]["assistant"]["text"] = json!(rng.choice(["", "Looking.", "Other ✓"]));
                }
                _ => {}
            }
            talk.round().await;
        }
        assert!(talk.provider.requests().iter().any(|request| thoughts(request).len() > 1), "seed {seed}");
    }
}
