//! The program that `tests/conformance/README.md` describes under "Steps", in Rust.

use flatrun_guest::executor::{Answer, Completion, Echo, Inbox, Model, Received, Timer};
use flatrun_guest::{
    Condition, Context, Control, Failed, Fold, Item, Json, Message, Result, Winner, Work, all, each, json,
    on_message, on_signal, race, step,
};

const LANGUAGE: &str = "rust";
const NOTE: &str = "żółć 世界 🦀";
const COUNT: u64 = u64::MAX;

#[on_message("chain")]
fn chain(cx: &mut Context, start: i64) {
    cx.spawn(Echo(start).then(added { amount: 10 }));
}

#[step]
fn added(cx: &mut Context, result: i64, amount: i64) {
    cx.spawn(Echo(result + amount).then(finished {}));
}

#[step]
fn finished(cx: &mut Context, result: i64) {
    cx.reply(result);
}

#[on_message("fan")]
fn fan(cx: &mut Context, numbers: Vec<i64>) {
    cx.spawn(all(numbers.iter().map(Echo)).then(gathered { note: NOTE.into() }));
}

#[on_message("fan-fails")]
fn fan_fails(cx: &mut Context, _: Json) {
    cx.spawn(all([Echo(1).into(), Work::new("unknown", ())]).then(gathered { note: NOTE.into() }));
}

#[step]
fn gathered(cx: &mut Context, results: Vec<i64>, note: String) {
    cx.reply(json!({ "results": results, "note": note }));
}

#[on_message("each")]
fn count(cx: &mut Context, numbers: Vec<i64>) {
    cx.spawn(each(numbers.iter().map(Echo)).then(counted {}));
}

#[step]
fn counted(cx: &mut Context, item: Item<i64>) {
    cx.set(format!("each/{}", item.index), (item.value, item.remaining));
}

#[on_message("wait")]
fn wait(cx: &mut Context, ms: u64) {
    cx.spawn(race(Inbox::new("go"), Timer::Ms(ms)).then(woken { note: NOTE.into(), count: COUNT }));
}

#[step]
fn woken(cx: &mut Context, winner: Winner<Received<String>>, note: String, count: u64) {
    let (index, body) = match winner {
        Winner::First(message) => (0, Some(message.body)),
        Winner::Second(_) => (1, None),
    };
    cx.reply(json!({ "language": LANGUAGE, "index": index, "body": body, "note": note, "count": count }));
}

#[on_message("cancel")]
fn cancel(cx: &mut Context, _: Json) {
    cx.cancel(woken::LABEL);
    cx.reply("cancelled");
}

#[on_message("quorum")]
fn quorum(cx: &mut Context, _: Json) {
    let work: [Work; 3] = [Echo(1).into(), Timer::Ms(3_600_000).into(), Echo(2).into()];
    cx.spawn(all(work).first::<2>().then(agreed {}));
}

#[step]
fn agreed(cx: &mut Context, results: [i64; 2]) {
    cx.reply(results);
}

#[on_message("try")]
fn attempt(cx: &mut Context, executor: String) {
    cx.spawn(Work::new(executor, 1).then(tried { note: NOTE.into() }));
}

#[step(failed = not_tried)]
fn tried(cx: &mut Context, result: i64, note: String) {
    cx.reply(json!({ "result": result, "note": note }));
}

fn not_tried(cx: &mut Context, failed: Failed, note: String) {
    cx.reply(json!({ "kind": failed.kind, "index": failed.index, "note": note }));
}

#[on_message("renamed")]
fn renamed(cx: &mut Context, _: Json) {
    cx.spawn(Inbox::new("go").then(resumed { note: NOTE.into(), count: COUNT }));
}

#[step(label = "Resume")]
fn resumed(cx: &mut Context, message: Received<String>, note: String, count: u64) {
    cx.reply(json!({ "language": LANGUAGE, "body": message.body, "note": note, "count": count }));
}

#[on_message("raise")]
fn question(cx: &mut Context, meta: Json) -> Result {
    cx.raise(Control::new(Condition::NeedElicit, meta).then(answered { note: NOTE.into() }))
}

#[step]
fn answered(cx: &mut Context, answer: Answer, note: String) {
    cx.reply(json!({ "restart": answer.restart, "payload": answer.payload, "note": note }));
}

#[on_message("whole")]
fn whole(cx: &mut Context, message: Message<i64>) {
    cx.reply(json!({ "topic": message.topic, "body": message.body }));
}

#[on_message("emit")]
fn emit(cx: &mut Context, body: i64) {
    cx.emit("unheard", ());
    cx.emit("ping", body);
}

#[on_signal("ping")]
fn ping(cx: &mut Context, payload: i64) {
    cx.reply(json!({ "ping": payload }));
}

fn compact(cx: &mut Context, fold: Fold) -> Result {
    cx.spawn(Model::new().cells(fold.cells).then(summarised { count: COUNT }));
    Ok(())
}

#[step]
fn summarised(cx: &mut Context, completion: Completion, count: u64) -> Result {
    let reason = format!("{:?}", cx.fold()?.reason).to_lowercase();
    cx.card(format!("{LANGUAGE} {count} {reason} {}", completion.text));
    Ok(())
}

pub mod seats;
