//! Mutated event streams, from a server on loopback.

use std::collections::BTreeSet;

use fastrand::Rng;
use flatrun_kernel::cell::Utterance;

use super::*;
use crate::mutate::{self, fuzz};

const OPENAI: &[&str] = &[
    r#"{"choices":[{"index":0,"delta":{"role":"assistant","content":"Hé","reasoning_content":"hm"}}]}"#,
    r#"{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"read","arguments":"{\"p\""}}]}}]}"#,
    r#"{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":":1}"}},{"index":1,"id":"b","function":{"name":"write"}}]}}]}"#,
    r#"{"choices":[{"delta":{},"finish_reason":"tool_calls"}]}"#,
    r#"{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":3,"prompt_tokens_details":{"cached_tokens":2}}}"#,
    "[DONE]",
];

const ANTHROPIC: &[&str] = &[
    r#"{"type":"message_start","message":{"usage":{"input_tokens":7,"cache_read_input_tokens":2,"cache_creation_input_tokens":1}}}"#,
    r#"{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}"#,
    r#"{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"hm"}}"#,
    r#"{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"s"}}"#,
    r#"{"type":"content_block_start","index":1,"content_block":{"type":"text","text":""}}"#,
    r#"{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"Hé"}}"#,
    r#"{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"a","name":"read","input":{}}}"#,
    r#"{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":"{\"p\":1}"}}"#,
    r#"{"type":"content_block_stop","index":2}"#,
    r#"{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":3}}"#,
    r#"{"type":"message_stop"}"#,
];

const RESPONSES: &[&str] = &[
    r#"{"type":"response.output_item.added","output_index":0,"item":{"type":"reasoning","id":"rs_1","summary":[]}}"#,
    r#"{"type":"response.reasoning_summary_text.delta","output_index":0,"summary_index":0,"delta":"hm"}"#,
    r#"{"type":"response.output_item.done","output_index":0,"item":{"type":"reasoning","id":"rs_1","encrypted_content":"e"}}"#,
    r#"{"type":"response.output_item.added","output_index":1,"item":{"type":"message","id":"msg_1","phase":"commentary"}}"#,
    r#"{"type":"response.output_text.delta","output_index":1,"item_id":"msg_1","delta":"Hé"}"#,
    r#"{"type":"response.output_item.added","output_index":2,"item":{"type":"function_call","call_id":"a","name":"read"}}"#,
    r#"{"type":"response.function_call_arguments.delta","output_index":2,"delta":"{\"p\":1}"}"#,
    r#"{"type":"response.output_item.done","output_index":2,"item":{"type":"function_call","call_id":"a","arguments":"{\"p\":1}"}}"#,
    r#"{"type":"response.completed","response":{"status":"completed","output":[{"type":"message","content":[{"text":"Hé"}]}],"usage":{"input_tokens":9}}}"#,
];

const ERROR: &str = r#"{"error":{"type":"invalid_request_error","code":400,"message":"prompt is too long"}}"#;

fn mutated(rng: &mut Rng, good: &[&str]) -> Answer {
    let mut events: Vec<Vec<u8>> = good.iter().map(|event| event.as_bytes().to_vec()).collect();
    for _ in 0..rng.u8(..4) {
        let (at, other) = (rng.usize(..good.len()), rng.usize(..good.len()));
        match rng.u8(..16) {
            0 => events[at] = mutate::json(rng, ERROR),
            1 | 2 => events.swap(at, other),
            3 | 4 => events[at] = events[other].clone(),
            _ => events[at] = mutate::json(rng, good[at]),
        }
    }
    let stream: Vec<u8> = events.iter().flat_map(|event| [b"data: ", &event[..], b"\n\n"].concat()).collect();
    match rng.u8(..12) {
        0 => Answer::status(mutate::pick(rng, &[400, 429, 500]), mutate::text(rng, ERROR)),
        1..=3 => Answer::raw(mutate::bytes(rng, &stream)),
        _ => Answer::raw(stream),
    }
}

#[test]
fn a_stream_fails_or_gives_a_completion_that_the_kernel_takes() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    for (format, good) in
        [(Format::OpenAi, OPENAI), (Format::Anthropic, ANTHROPIC), (Format::Responses, RESPONSES)]
    {
        let next = Arc::new(Mutex::new(Answer::default()));
        let script = Arc::clone(&next);
        let provider = Provider::start(move |_| script.lock().clone());
        let models = models(config(format, &provider));
        fuzz(300, |rng| {
            *next.lock() = mutated(rng, good);
            let work = Work::hello();
            let Attempt::Ok(seal) = runtime.block_on(work.on(&models)) else { return false };
            let said: Utterance = seal.read().unwrap();
            let ids: BTreeSet<_> = said.calls.iter().map(|call| &call.id).collect();
            assert_eq!(ids.len(), said.calls.len(), "{seal}");
            ids.iter().for_each(|id| flatrun_kernel::names::check_name("a call's id", id).unwrap());
            assert!(said.calls.iter().all(|call| call.arguments.as_str().starts_with('{')), "{seal}");
            true
        });
    }
}
