use flatrun_guest::testing::Session;
use flatrun_guest::{Seal, Work, json};

use super::program;

fn echo(work: &Work) -> Seal {
    assert_eq!(work.executor, "echo");
    Seal::Ok(work.input.clone())
}

#[test]
fn both_shapes_give_the_sum() {
    for (n, sum) in [(0, 0), (1, 0), (2, 1), (100, 4950)] {
        for (shape, at_once) in [("chain", n.min(1)), ("fanout", n)] {
            let mut session = Session::new(program());
            assert_eq!(session.send(json!({ shape: n })).work().len(), at_once);
            assert_eq!(session.finish(echo).reply::<u64>(), sum);
        }
    }
}

#[test]
fn the_sum_is_of_what_the_executor_gave() {
    let mut session = Session::new(program());
    assert_eq!(session.send(json!({"fanout": 3})).finish(|_| Seal::ok(7)).reply::<u64>(), 21);
}

#[test]
fn bad_requests_and_failed_steps_say_why() {
    let mut session = Session::new(program());
    assert!(session.send(json!({"loop": 1})).fault_reason().contains("expected `chain` or `fanout`"));
    assert!(session.send(json!({"fanout": u64::MAX})).fault_reason().contains("at most 100000"));
    session.send(json!({"chain": 2})).seal(0, Seal::failed("denied", "no"));
    assert_eq!(session.abort_reason(), "the work failed (denied): no");
}
