//! The conformance program in Rust.

use std::time::{Duration, SystemTime};

use flatrun_guest::executor::{
    Ask, Child, Completion, Cron, Echo, Http, HttpResponse, Inbox, Model, Shell, Timer, Tool,
};
use flatrun_guest::*;
use serde::{Deserialize, Serialize};

const LANGUAGE: &str = "rust";
const TEXT: &str = "żółć 世界 🦀";
const CONDITIONS: [Condition; 5] = [
    Condition::NeedCompact,
    Condition::NeedCredential,
    Condition::NeedAttach,
    Condition::NeedElicit,
    Condition::NeedInterruptSettle,
];

#[derive(Serialize, Deserialize)]
enum Next {
    Bare,
    Resume { note: String, count: u64 },
    Value,
    Fetched { url: String },
}

fn resume() -> Next {
    Next::Resume { note: TEXT.to_owned(), count: u64::MAX }
}

fn run(cx: &mut Context, event: Event<Json, Next>) -> Result {
    match event {
        Event::Message(message) => act(cx, &message)?,
        Event::Joined(_) if cx.settings::<Json>()?.as_str().contains("broken") => panic!("{TEXT}"),
        Event::Joined(joined @ Joined { after: Next::Value, .. }) => cx.reply(joined.value::<u8>()?),
        Event::Joined(ref joined @ Joined { after: Next::Fetched { ref url }, .. }) => {
            let response: HttpResponse = joined.value()?;
            let put = || Http::new("PUT", url);
            let requests = [put().body_of(&response), put().bytes(response.bytes(cx)?)];
            cx.set("stored", response.attachment.map(|it| (it.media_type, it.bytes)));
            cx.spawn(Batch::all(requests).limit(1).then(Next::Bare));
        }
        Event::Joined(Joined { after, seals, remaining, .. }) => {
            let after = Continuation::new(after);
            cx.reply(json!({ "language": LANGUAGE, "after": after, "seals": seals, "remaining": remaining }));
        }
        Event::Settled(settlement) => cx.reply(settlement),
        Event::Signal(signal) => cx.reply(signal),
        _ => abort!("an unknown event"),
    }
    Ok(())
}

fn act(cx: &mut Context, message: &Message) -> Result {
    #[derive(Deserialize)]
    struct Number {
        n: i128,
    }
    #[derive(Deserialize)]
    struct Raise {
        condition: usize,
        meta: Json,
    }
    let body = &message.body;
    match message.topic.as_str() {
        "echo" => cx.reply(message),
        "env" => env(cx)?,
        "next" => cx.reply(body.parse::<Number>()?.n + 1),
        "effects" => effects(cx, message)?,
        "joins" => {
            cx.spawn(Batch::first(1, [Work::from(Timer::Ms(3_600_000)), Echo(body).into()]).then(resume()));
            cx.spawn(Batch::each([Echo(body).into(), Work::new("unknown", ())]).then(Next::Bare));
        }
        "shell" => cx.spawn(Batch::one(Shell::new(body.parse::<String>()?)).then(Next::Bare)),
        "wait" => cx.spawn(Batch::one(Inbox::new("go")).then(resume())),
        "raise" => {
            let Raise { condition, meta } = body.parse()?;
            return cx.raise(Control::new(CONDITIONS[condition], meta).then(resume()));
        }
        "fill" => (0..300).for_each(|number| cx.set(format!("k/{number:03}"), number)),
        "read" => read(cx, message)?,
        "overlay" => {
            for key in ["k/🦀", "k/\u{ff01}", "k/298", "k/2985", "k/100", "l"] {
                cx.set(key, key);
            }
            cx.delete("k/299");
            let found: Vec<(String, Json)> = cx.scan("k/", Some("k/296")).collect::<Result<_>>()?;
            cx.reply((found, cx.get::<Json>("k/298")?, cx.get::<Json>("k/299")?));
        }
        "abort" => {
            cx.set("dropped", true);
            abort!("{TEXT}");
        }
        "abort-with" => abort!("{}", body.parse::<String>()?),
        "value" => cx.spawn(Batch::one(Work::new(body.parse::<String>()?, TEXT)).then(Next::Value)),
        "times" => times(cx),
        "not-finite" => cx.spawn(Batch::one(Work::from(Echo(0)).retry(Retry::new().factor(f64::NAN)))),
        "queues" => queues(cx),
        "priority" => cx.spawn(Batch::one(Echo(0).queue(Queue::new("api").priority(body.parse()?)))),
        "relay" => {
            let url: String = body.parse()?;
            let get = Work::from(Http::new("GET", &url)).retry(Retry::new().statuses([418]));
            cx.spawn(Batch::one(get).then(Next::Fetched { url }));
        }
        "tokens" => {
            let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
            let mut odd = [0; 19];
            cx.fill_random(&mut odd);
            cx.reply(json!({ "seed": cx.seed(), "bytes": [hex(&odd), hex(&cx.random_bytes::<16>())] }));
        }
        "throw" => panic!("{TEXT}"),
        "print" => log!("out {TEXT}\nerr {TEXT}\nlast"),
        "chance" => cx.reply(json!({ "now": cx.now_ms(), "random": [cx.seed()] })),
        "sleep" => std::thread::sleep(std::time::Duration::from_secs(1)),
        _ => {}
    }
    Ok(())
}

fn queues(cx: &mut Context) {
    let work = [
        Work::from(Echo(0)).queue("api"),
        Echo(0).retry(Retry::new().attempts(3)).queue(Queue::new("api").key(TEXT).priority(-100)).into(),
        Echo(0).queue(Queue::new("api").key(0).priority(100)).into(),
        Cron::new("* * * * * *").into(),
        Cron::new("*/2 * * * * *").zone("Europe/Berlin").into(),
    ];
    cx.spawn(Batch::all(work).then(Next::Bare));
}

fn times(cx: &mut Context) {
    let policy =
        Retry::new().attempts(3).initial(Duration::from_secs_f64(0.25)).max(Duration::from_secs(86_400));
    let work = [
        Timer::after(Duration::from_secs(3) / 2).into(),
        Timer::after(Duration::from_micros(200)).into(),
        Timer::after(SystemTime::UNIX_EPOCH.duration_since(cx.now()).unwrap_or_default()).into(),
        Timer::until(cx.now() + Duration::from_secs(3600)).into(),
        Timer::until(SystemTime::UNIX_EPOCH).into(),
        Work::from(Echo(0)).timeout(Duration::from_micros(2_500_500)).retries(2),
        Work::from(Echo(0)).retry(policy.factor(1.5).statuses([418, 503]).exits([75])),
        Work::from(Echo(0)).retry(Retry::new()),
    ];
    cx.spawn(Batch::all(work).limit(2).then(Next::Bare));
    cx.cancel("Bare");
}

fn env(cx: &mut Context) -> Result {
    let it = cx.views();
    let views = json!({
        "turn": it.turn, "last_terminal": it.last_terminal, "open_work": it.open_work, "cells": it.cells,
        "context_tokens": it.context_tokens, "context_window": it.context_window,
        "input_tokens": it.input_tokens, "output_tokens": it.output_tokens,
    });
    cx.reply(json!({
        "session": cx.session(), "name": cx.name(), "now_ms": cx.now_ms(), "seed": cx.seed(),
        "settings": cx.settings::<Json>()?, "views": views,
    }));
    Ok(())
}

fn effects(cx: &mut Context, Message { body, attachments, .. }: &Message) -> Result {
    cx.set(TEXT, body);
    cx.delete("gone");
    cx.post("other", "echo", body);
    cx.emit("ping", body);
    cx.append(Cell::User(Content::new(TEXT, attachments.clone())));
    let calls = [ToolCall::new("c1", "look", body)];
    let said = json!({ "text": "calling", "calls": calls, "opaque": { "signed": true } });
    cx.append(Cell::Assistant(Json::new(said).parse()?));
    cx.append(Cell::tool_error("c1", TEXT));
    cx.append(Cell::Notice(TEXT.to_owned()));
    cx.need_context(ContextNeed::default().keep_turns(2).focus(TEXT));
    let call = Model::new().system("s").tools([Tool::new("t", "d", json!({}))]).cells([Cell::user(TEXT)]);
    let call = call.allow(Vec::<String>::new());
    let work = [
        Work::from(Echo(body)).timeout_ms((1 << 53) + 1).retries(2),
        Timer::At(5).into(),
        Inbox::new("never").into(),
        Child::new(1).topic("t").into(),
        Child::new(2).program("export {};", &["http"]).into(),
        Ask::new("Why?").schema(true).into(),
        Shell::new("true").cwd("sub").into(),
        Http::new("PUT", "http://flatrun.invalid/").header("a", "b").body([1]).into(),
        call.model("m").options(json!({ "o": 1 })).output_schema(json!({ "type": "null" })).into(),
    ];
    cx.spawn(Batch::each(work).limit(2).background().then(Next::Bare));
    cx.cancel("Bare");
    cx.reply(body);
    Ok(())
}

fn read(cx: &mut Context, message: &Message) -> Result {
    let sum: Result<u64> = cx.scan::<u64>("k/", Some("k/009")).map(|entry| Ok(entry?.1)).sum();
    let text = |cell| match cell {
        Cell::Assistant(said) => said.text,
        other => other.to_string(),
    };
    cx.reply(json!({
        "got": cx.get::<u64>("k/007")?,
        "missing": cx.get::<Json>("missing")?,
        "sum": sum?,
        "texts": cx.cells(1..cx.views().cells).map(text).collect::<Vec<_>>(),
        "blob": cx.blob(&message.attachments[0].digest, 1, 3),
        "no_blob": cx.blob(&"0".repeat(64), 0, 1).is_none(),
    }));
    Ok(())
}

fn reduce(cx: &mut Context, _: Event, proposals: Vec<Proposal>) -> Result {
    #[derive(Deserialize)]
    struct Settings {
        rewrite: Option<bool>,
    }
    if cx.settings::<Settings>()?.rewrite.is_some() {
        cx.set("kept", &proposals);
        for proposal in cx.get::<Vec<Proposal>>("kept")?.unwrap_or_default() {
            cx.on_behalf_of(&proposal.program, proposal.effects().to_vec());
        }
    } else {
        (0..proposals.len()).for_each(|index| cx.accept(index));
    }
    let kind = |outcome: &Outcome| match outcome {
        Outcome::Done(_) => "done",
        Outcome::Control(_) => "control",
        _ => "abort",
    };
    cx.set("saw", proposals.iter().map(|it| (&it.program, kind(&it.outcome))).collect::<Vec<_>>());
    Ok(())
}

fn compact(cx: &mut Context, fold: Fold<Next>) -> Result {
    if let Some(joined @ Joined { after: Next::Resume { count, .. }, .. }) = &fold.joined {
        cx.card(format!("{LANGUAGE} {count} {}", joined.value::<Completion>()?.text));
    } else if fold.focus.as_deref() == Some("model") {
        cx.spawn(Batch::one(Model::new().cells(fold.cells)).then(resume()));
    } else {
        let off = fold.cells.iter().map(Cell::tokens).sum::<u64>().abs_diff(fold.tokens);
        let sizes = format!("{}/{} {off} {}", fold.cells.len(), fold.full.len(), fold.target_tokens);
        let reason = format!("{:?}", fold.reason).to_lowercase();
        cx.card(format!("{LANGUAGE} {reason} {sizes} {}", fold.focus.unwrap_or_default()));
    }
    Ok(())
}

/// The SDK's macros export one seat. This is what they expand to, for all three.
mod export {
    use flatrun_guest::__private::{bindings, run};
    use flatrun_guest::Program;

    use self::bindings::flatrun::program::types::Call;

    struct Exported;

    impl bindings::Guest for Exported {
        fn run(env: bindings::Env) -> bindings::Outcome {
            let program = match env.call {
                Call::Mapper(_) => Program::mapper(super::run),
                Call::Reducer(_) => Program::reducer(super::reduce),
                Call::Compact(_) => Program::strategy(super::compact, super::compact),
            };
            run(&program, env)
        }
    }

    bindings::export!(Exported with_types_in bindings);
}
