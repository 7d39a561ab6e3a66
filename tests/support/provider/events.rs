//! Writes an answer as the server-sent events of each wire format.

use serde_json::{Value, json};

use super::answer::{Answer, Ending, Piece, Usage};
use super::request::{Format, Request};

pub(super) enum Step {
    Send(Vec<u8>),
    Hold,
    HangUp,
}

struct Writer<'a> {
    request: &'a Request,
    steps: Vec<Step>,
    calls: usize,
    /// How many of Anthropic's blocks have stopped, and the type of the one that is open.
    blocks: usize,
    open: Option<Value>,
}

pub(super) fn steps(pieces: &[Piece], answer: &Answer, request: &Request) -> Vec<Step> {
    let written = pieces.iter().map(|piece| match piece {
        Piece::Text(text) | Piece::Thinking { text, .. } | Piece::Call { arguments: text, .. } => text.len(),
        _ => 0,
    });
    let usage = match answer.usage {
        Usage::Counted => Some((request.tokens, written.sum::<usize>().div_ceil(4) as u64, 0)),
        Usage::Given { input, output, cached } => Some((input, output, cached)),
        Usage::None => None,
    };
    let mut writer = Writer { request, steps: Vec::new(), calls: 0, blocks: 0, open: None };
    if !matches!(pieces.first(), Some(Piece::Raw(_))) {
        writer.start(usage);
    }
    for piece in pieces {
        match (piece, request.format) {
            (Piece::Raw(bytes), _) => writer.steps.push(Step::Send(bytes.clone())),
            (Piece::Hold, _) => writer.steps.push(Step::Hold),
            (Piece::HangUp, _) => writer.steps.push(Step::HangUp),
            (_, Format::OpenAi) => writer.openai(piece),
            (_, Format::Anthropic) => writer.anthropic(piece),
        }
    }
    if answer.ending != Ending::None {
        writer.finish(answer.ending, usage);
    }
    writer.steps
}

impl Writer<'_> {
    fn start(&mut self, usage: Option<(u64, u64, u64)>) {
        let usage = usage.map(|(input, _, cached)| {
            json!({"input_tokens": input - cached, "cache_read_input_tokens": cached, "output_tokens": 1})
        });
        match self.request.format {
            Format::OpenAi => self.delta(json!({"role": "assistant", "content": ""})),
            Format::Anthropic => {
                self.event(
                    json!({"type": "message_start", "message": {"role": "assistant", "usage": usage}}),
                );
                self.event(json!({"type": "ping"}));
            }
        }
    }

    fn openai(&mut self, piece: &Piece) {
        match piece {
            Piece::Text(text) => self.delta(json!({"content": text})),
            Piece::Thinking { text, .. } => {
                for half in halves(text) {
                    self.delta(json!({"content": null, "reasoning_content": half}));
                }
            }
            Piece::Call { id, name, arguments } => {
                let (index, id) = (self.calls, self.call_id(id));
                let function = json!({"name": name, "arguments": ""});
                self.delta(json!({"tool_calls": [{"index": index, "id": id, "type": "function", "function": function}]}));
                for half in halves(arguments) {
                    self.delta(json!({"tool_calls": [{"index": index, "function": {"arguments": half}}]}));
                }
            }
            Piece::Error { kind, message } => {
                self.event(json!({"error": {"type": kind, "message": message}}))
            }
            Piece::Raw(_) | Piece::Hold | Piece::HangUp => {}
        }
    }

    fn anthropic(&mut self, piece: &Piece) {
        match piece {
            Piece::Text(text) => {
                if self.open.as_ref().is_none_or(|open| open != "text") {
                    self.start_block(json!({"type": "text", "text": ""}));
                }
                self.block_delta(json!({"type": "text_delta", "text": text}));
            }
            Piece::Thinking { text, signature } => {
                self.start_block(json!({"type": "thinking", "thinking": "", "signature": ""}));
                for half in halves(text) {
                    self.block_delta(json!({"type": "thinking_delta", "thinking": half}));
                }
                self.block_delta(json!({"type": "signature_delta", "signature": signature}));
            }
            Piece::Call { id, name, arguments } => {
                let id = self.call_id(id);
                self.start_block(json!({"type": "tool_use", "id": id, "name": name, "input": {}}));
                for half in halves(arguments) {
                    self.block_delta(json!({"type": "input_json_delta", "partial_json": half}));
                }
            }
            Piece::Error { kind, message } => {
                self.event(json!({"type": "error", "error": {"type": kind, "message": message}}));
            }
            Piece::Raw(_) | Piece::Hold | Piece::HangUp => {}
        }
    }

    fn finish(&mut self, ending: Ending, usage: Option<(u64, u64, u64)>) {
        let (finish_reason, stop_reason) = match ending {
            Ending::Length => ("length", "max_tokens"),
            _ if self.calls > 0 => ("tool_calls", "tool_use"),
            _ => ("stop", "end_turn"),
        };
        if self.request.format == Format::Anthropic {
            self.stop_block();
            let usage = usage.map(|(_, output, _)| json!({"output_tokens": output}));
            self.event(
                json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}),
            );
            return self.event(json!({"type": "message_stop"}));
        }
        self.event(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}]}));
        if let Some((input, output, cached)) = usage
            && self.request.body["stream_options"]["include_usage"] == true
        {
            let details = json!({"cached_tokens": cached});
            let usage = json!({"prompt_tokens": input, "completion_tokens": output, "prompt_tokens_details": details});
            self.event(json!({"choices": [], "usage": usage}));
        }
        self.steps.push(Step::Send("data: [DONE]\n\n".into()));
    }

    fn call_id(&mut self, given: &Option<String>) -> String {
        self.calls += 1;
        given.clone().unwrap_or_else(|| format!("call_{:06}_{:03}", self.request.number, self.calls))
    }

    fn delta(&mut self, delta: Value) {
        self.event(json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]}));
    }

    fn start_block(&mut self, block: Value) {
        self.stop_block();
        self.open = Some(block["type"].clone());
        self.event(json!({"type": "content_block_start", "index": self.blocks, "content_block": block}));
    }

    fn block_delta(&mut self, delta: Value) {
        self.event(json!({"type": "content_block_delta", "index": self.blocks, "delta": delta}));
    }

    fn stop_block(&mut self) {
        if self.open.take().is_some() {
            self.event(json!({"type": "content_block_stop", "index": self.blocks}));
            self.blocks += 1;
        }
    }

    fn event(&mut self, data: Value) {
        let name = data["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
        self.steps.push(Step::Send(format!("{name}data: {data}\n\n").into()));
    }
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}
