//! Times as programs and clocks really give them.

use crate::driver::*;

const NOW: u64 = 1_800_000_000_000;

fn fires(input: Value) -> Value {
    let mut host = Host::new(&["a"]);
    host.wait(NOW - 1000).tell([spawn([work("timer", input)])]);
    match host.all("work-started", "alarm/fire").pop() {
        Some(at) => json!(at.as_u64().unwrap().saturating_sub(NOW)),
        None => host.last("work-sealed")["seal"]["failed"]["message"].take(),
    }
}

#[test]
fn a_timer_takes_any_number_for_what_it_plainly_means() {
    let ms = [json!(1000.0), json!(1000.0 / 3.0), json!(1.1 * 1000.0), json!(-5), json!(-0.5), json!(1e300)];
    is!(ms.map(|ms| fires(json!({ "ms": ms }))), [1000, 334, 1100, 0, 0, u64::MAX - NOW]);
    is!([NOW as f64 + 0.25, 1.8e12 + 60e3, -1.0].map(|at| fires(json!({ "at": at }))), [1, 60_000, 0]);
    is!(
        fires(json!({ "at": NOW / 1000 + 60 })),
        "`at` is in Unix milliseconds, and 1800000060 looks like seconds"
    );
}

#[test]
fn a_clock_that_was_a_day_ahead_for_one_message_delays_no_later_timer() {
    for reloads in [false, true] {
        let mut host = Host::new(&["a"]);
        host.wait(86_400_000).say("from the future").now = 2000;
        if reloads {
            host.crash();
        }
        host.tell([spawn([timer(1000)])]);
        is!((host.runs[1].env.now_ms, host.wait(1000).terminals()), [2000, ["done", "done"]]);
    }
}

#[test]
fn a_small_step_back_reorders_no_times() {
    let mut host = Host::new(&["a"]);
    host.wait(5000).say("one").now -= 1500;
    is!(host.say("two").all("message-admitted", "at"), [6000, 6000]);
}
