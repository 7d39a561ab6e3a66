//! Law F13 as a property: after any history, a plain message gets its answer.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use flatrun::{Host, Json, Message, Session};
use image::ImageFormat;

use super::*;
use crate::provider::picture;

const STEPS: usize = 14;
const PLAIN: &str = "Are you there?";
const HERE: &str = "I am here.";

/// One server of each kind, whose windows and tokens differ, and who answer from one list.
struct World {
    providers: Vec<(Provider, &'static str)>,
    planned: Arc<Mutex<Vec<Answer>>>,
}

impl World {
    fn new(rng: &mut Rng) -> Self {
        let planned = Arc::<Mutex<Vec<Answer>>>::default();
        let kinds = FORMATS.map(|format| (format, false)).into_iter().chain([("openai", true)]);
        let providers = kinds.map(|(format, is_blind)| {
            let builder = Provider::builder().window(rng.u64(4000..12_000)).bytes_per_token(rng.usize(2..=4));
            let builder = if is_blind { builder.no_vision() } else { builder };
            let planned = Arc::clone(&planned);
            let script = move |request: &Request| match &request.last().text {
                _ if is_summary(request) => Answer::text("A summary."),
                text if text.ends_with(PLAIN) => Answer::default().and_reasoning("Am I?").and_text(HERE),
                // The host's own questions of whether a request is taken use up no answer.
                text if text.ends_with("refused it.]") && request.last().role == Role::User => {
                    Answer::text("No.")
                }
                _ => planned.lock().unwrap().pop().unwrap_or_else(|| Answer::text("Fine.")),
            };
            (builder.refuses(|request| request.body.to_string().contains("poison")).start(script), format)
        });
        Self { providers: providers.collect(), planned }
    }

    /// Any provider, model, prompt, tools and strategy. The window may be wider than the provider's own.
    fn config(&self, rng: &mut Rng) -> String {
        let (provider, format) = &self.providers[rng.usize(..self.providers.len())];
        config(provider, format, if rng.bool() { SUMMARIZE } else { "" })
            .replace("context_window = 4000", &format!("context_window = {}", rng.u64(4000..30_000)))
            .replace("name = 'mock'", ["name = 'mock'", "name = 'other'"][rng.usize(..2)])
            .replace("under test", ["under test", "on trial"][rng.usize(..2)])
            .replace("'http', ", ["'http', ", ""][rng.usize(..2)])
    }
}

fn text(rng: &mut Rng) -> String {
    let word = ["word ", "漢字", "\u{0}\u{1b}\"\\", "🦀", " \n"][rng.usize(..5)];
    let longest = [10, 10, 1000, 100_000][rng.usize(..4)];
    format!("{}{}.", if rng.u8(..12) == 0 { "poison" } else { "" }, word.repeat(rng.usize(..longest)))
}

fn image(rng: &mut Rng) -> Vec<u8> {
    let png = picture(16, 16, ImageFormat::Png);
    match rng.u8(..6) {
        0 => picture(16, 16, ImageFormat::Jpeg),
        1 => picture(2, 8001, ImageFormat::Png),
        2 => png[..png.len() / 2].to_vec(),
        3 => b"no image".to_vec(),
        _ => png,
    }
}

fn message(rng: &mut Rng) -> Message {
    let body = match rng.u8(..8) {
        0 => Json::parse(r#""half of a pair: \ud83d""#).unwrap(),
        _ => json!(text(rng)).into(),
    };
    let images = [0, 0, 0, 1, 2, 30][rng.usize(..6)];
    (0..images).fold(Message::new(body), |message, _| message.attach("image/png", image(rng)))
}

fn answer(rng: &mut Rng) -> Answer {
    let mut answer = if rng.bool() { Answer::default().and_reasoning(&text(rng)) } else { Answer::default() };
    if rng.bool() {
        answer = answer.and_text(text(rng));
    }
    for _ in 0..[0, 1, 1, 3, 40][rng.usize(..5)] {
        answer = match rng.u8(..12) {
            0 => answer.and_call("shell", json!({"command": "yes | head -c 300000"})),
            1 => answer.and_call("shell", json!({"command": r"printf '\377\000poi%s' son"})),
            2 => answer.and_call("no such tool", json!({ "text": text(rng) })),
            3 => answer.and_call_with_id("odd id!", "recall", r#"{"query": "\ud83d"}"#),
            4 => answer.and_call("compact", json!({})),
            _ => answer.and_call("recall", json!({ "cell": rng.u8(..20) })),
        };
    }
    match rng.u8(..16) {
        0 => answer.refusal(None),
        1 => answer.window_full(),
        2 => answer.finish("schema_enforcement_failed"),
        _ => answer,
    }
}

/// Sends a message, and stops the turn while an answer streams, if it comes to one.
async fn stop_midway(world: &World, session: &Session, rng: &mut Rng) {
    let held = Answer::default().and_reasoning("Hm.").and_text("So far").hold();
    *world.planned.lock().unwrap() = vec![held, answer(rng)];
    let is_streaming = async {
        while !world.planned.lock().unwrap().is_empty() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::select! {
        ended = session.send(message(rng)) => drop(ended.unwrap()),
        () = is_streaming => drop(session.stop(None).await.unwrap()),
    }
}

async fn converse(project: &Project, host: &Host, seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let world = World::new(&mut rng);
    let mut session = host.session(format!("s{seed}"));
    project.configure(&world.config(&mut rng));
    host.adopt().await.unwrap();
    session.send(Message::new("The first words.")).await.unwrap();
    for step in 0..STEPS {
        match rng.u8(..12) {
            0..3 => {
                project.configure(&world.config(&mut rng));
                host.adopt().await.unwrap();
            }
            3 => {
                session.compact(Some(&step.to_string()), None).await.unwrap();
                session.folded(&step.to_string()).await.unwrap();
            }
            4 => session = session.fork(&format!("s{seed}-{step}"), None).await.unwrap(),
            5 => stop_midway(&world, &session, &mut rng).await,
            _ => {
                *world.planned.lock().unwrap() = (0..rng.usize(..4)).map(|_| answer(&mut rng)).collect();
                session.send(message(&mut rng)).await.unwrap();
            }
        }
    }
    world.planned.lock().unwrap().clear();
    let ended = session.send(Message::new(PLAIN)).await.unwrap();
    if ended.reply != Some(HERE.into()) {
        let (mut journal, mut page) = (Vec::new(), session.log(0).await.unwrap());
        while let Some(seq) = page.last().map(|record| record.seq) {
            journal.extend(page.iter().map(|record| format!("{:.400}", record.json)));
            page = session.log(seq).await.unwrap();
        }
        panic!("seed {seed}: {ended:?}\n{}", journal[journal.len().saturating_sub(60)..].join("\n"));
    }

    // The search for a refused cell must not hide a fault that could have been known ahead.
    let unforeseeable = [
        "maximum context",
        "too long",
        "context window",
        "Invalid request data",
        "image_url is only",
        "`reasoning_content`",
    ];
    let complaints = world.providers.iter().flat_map(|(provider, _)| provider.complaints());
    let faults: Vec<_> =
        complaints.filter(|it| !unforeseeable.iter().any(|words| it.contains(words))).collect();
    assert_eq!(faults, [""; 0], "seed {seed}");
}

#[test]
fn f13_a_plain_message_gets_its_answer_after_any_history() {
    let project = agent(&Provider::start(|_| Answer::text("Fine.")), "openai", SUMMARIZE);
    project.run(&["sessions"]).exits(0);
    std::fs::create_dir_all(project.path(".flatrun")).unwrap();
    project.link_cache();

    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let host = Host::builder().config(project.path("flatrun.toml")).open().await.unwrap();
        for seed in crate::mutate::seeds("FLATRUN_HISTORIES", 0..10) {
            let done = tokio::time::timeout(Duration::from_secs(300), converse(&project, &host, seed)).await;
            done.unwrap_or_else(|_| panic!("seed {seed} hung"));
        }
        assert_eq!(host.verify().await.unwrap().damage, []);
        assert_eq!(host.replay(Default::default()).await.unwrap().differences, []);
    });
}
