//! Large bodies and results stay in the journal until a run needs them.

use crate::driver::*;

fn large(letter: &str) -> Json {
    letter.repeat(100_000).as_str().into()
}

#[track_caller]
fn assert_small(host: &mut Host) -> &mut Host {
    assert!(host.session().state().checkpoint().len() < 10_000);
    host
}

#[test]
fn pending_messages_and_seals_are_not_in_the_state_and_reach_the_program_whole() {
    let mut host = Host::new(&["a"]);
    host.tell([spawn([shell(), shell(), shell()])]).send(json!(large("m")));
    host.end(2, Attempt::Ok(large("c"))).end(0, Attempt::Ok(large("a")));
    assert_small(&mut host).crash().finish(1);
    let [.., Event::Message(message)] = &host.events()[..] else { panic!() };
    assert_eq!(message.body, large("m"));
    assert_eq!(host.joins(), [[(0, Seal::Ok(large("a"))), (1, Seal::Abandoned), (2, Seal::Ok(large("c")))]]);
}

#[test]
fn a_large_message_that_is_waiting_wins_over_a_timer_that_is_due_at_once() {
    let mut host = Host::new(&["a"]);
    host.tell([spawn_then([shell()], done([spawn_joining(Join::First(1), [inbox("paid"), timer(0)])]))]);
    host.deliver("queue", "paid", json!(large("p"))).finish(0);
    let [(0, Seal::Ok(taken)), (1, Seal::Cancelled(_))] = &host.joins()[1][..] else {
        panic!("{:?}", host.seals())
    };
    assert_eq!(taken.read::<Value>().unwrap()["body"], json!(large("p")));
}

#[test]
fn a_join_that_cannot_fit_in_the_program_is_held_without_being_loaded() {
    let mut host = Host::new(&["a"]);
    host.tell([spawn(vec![shell(); 11])]);
    (0..11).for_each(|at| _ = host.end(at, Attempt::Ok(large("x"))));
    assert!(assert_small(&mut host).status().failed.unwrap().reason.contains("`memory_mb` of 1"));
    assert_eq!(host.mapper(0, |a| a.memory_mb = 8).joins()[0].len(), 11);
}

#[test]
fn an_attachment_that_a_result_names_is_the_sessions_to_read() {
    let mut host = Host::new(&["a"]);
    let (named, digest) = (vec![0xff], flatrun_kernel::digest(&[0xff]));
    let attachments = vec![("application/pdf".into(), named.clone()), ("image/png".into(), vec![1])];
    host.tell([spawn([shell()])]).end(0, Attempt::Attached(json!({ "digest": digest }).into(), attachments));
    let tables = &host.nodes[S].store.tables;
    assert_eq!((&tables.attached, &tables.blobs), (&[digest.clone()].into(), &[(digest, named)].into()));
}
