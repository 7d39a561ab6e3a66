use flatrun_guest::executor::Echo;
use flatrun_guest::testing::Session;
use flatrun_guest::{Batch, Effect, Event, Json, Message, Outcome, Proposal, json};

use super::program;

fn spawning(n: u32) -> Outcome {
    Outcome::Done(vec![Effect::Spawn(Batch::all((0..n).map(Echo)))])
}

fn propose(session: &mut Session, outcomes: impl IntoIterator<Item = Outcome>) -> &Session {
    let proposals = outcomes.into_iter().map(|outcome| Proposal::new("mapper", outcome));
    session.propose(Event::Message(Message::new("chat", "go")), proposals)
}

#[test]
fn work_is_counted_across_proposals_and_runs() {
    let mut session = Session::new(program()).with_settings(json!({"work": 5}));
    let effects = propose(&mut session, [spawning(1), spawning(2)]).effects();
    assert!(effects.ends_with(&[Effect::Accept(0), Effect::Accept(1)]));
    let reason = propose(&mut session, [spawning(3)]).abort_reason();
    assert_eq!(reason, "the work budget is spent: 3 of 5, and 3 more wanted");
    assert_eq!(propose(&mut session, [spawning(2)]).get::<u64>("work"), 5);
}

#[test]
fn spent_tokens_stop_new_work_but_not_the_answer() {
    let mut session = Session::new(program()).with_settings(json!({"tokens": 100}));
    session.views.input_tokens = 99;
    assert!(propose(&mut session, [spawning(1)]).effects().contains(&Effect::Accept(0)));
    session.views.output_tokens = 1;
    assert_eq!(propose(&mut session, [spawning(1)]).abort_reason(), "the token budget is spent: 100 of 100");
    let answer = Outcome::Done(vec![Effect::Reply(Json::new("done"))]);
    assert_eq!(propose(&mut session, [answer]).effects(), [Effect::Accept(0)]);
}

#[test]
fn a_misspelt_quota_is_not_taken_for_none() {
    let mut session = Session::new(program()).with_settings(json!({"token": 1}));
    assert!(propose(&mut session, [spawning(1)]).fault_reason().contains("unknown field `token`"));
}
