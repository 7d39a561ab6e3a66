//! Sessions that move between hosts, in orders that random seeds reach only rarely.

use std::sync::mpsc::{Receiver, channel};

use flatrun_kernel::driver::{Peers, Report};
use flatrun_kernel::error::Result;

use super::disk::Disk;
use super::hosts::SimHost;
use super::world::World;
use crate::driver::*;

/// Three hosts with no faults. The first is sent a message on which the puppet returns `outcome`.
fn started(outcome: Outcome) -> World {
    let mut world = World::new(0);
    (world.disk, world.setup) = (Disk::new(true), Arc::new(setup(&["a"])));
    (world.whims.calm, world.faults, world.fixed_limit) = (true, 0, None);
    world.hosts = (0..3).map(|_| SimHost::start(&world.clock, &world.disk)).collect();
    let mail = world.callers.message(S, message("m", "chat", json!({ "a": outcome })), false);
    world.hosts[0].driver.post(S, mail);
    world
}

impl World {
    fn peers(&self, host: usize) -> Arc<Peers> {
        Arc::clone(&self.hosts[host].shared.as_ref().unwrap().0)
    }

    /// Takes the host's messages, does its tasks, and sends what they wrote.
    fn run_host(&mut self, host: usize) {
        let peers = self.peers(host);
        while let Some((from, message)) = peers.receive().unwrap().pop() {
            peers.take(&self.hosts[host].driver, from, message);
        }
        while self.work(host) || self.finish_long_step() {}
        peers.send().unwrap();
    }

    fn evict(&mut self, host: usize) {
        (0..2).for_each(|_| self.hosts[host].driver.evict_idle());
        self.peers(host).release_claims(&self.hosts[host].driver);
    }

    fn first_work(&self) -> Option<u64> {
        self.members().get(S)?.applied.status().open_work.first().map(|open| open.work)
    }
}

#[test]
fn a_control_is_applied_once_when_its_session_moves_and_the_old_host_dies() {
    let mut world = started(done([]));
    world.run_host(0);
    let stop = world.callers.control(S, stop());
    world.hosts[1].driver.post(S, stop);
    world.run_host(1);
    world.evict(0);
    world.hosts[2].driver.post(S, Mail::Wake);
    world.run_host(2);
    world.run_host(0);
    world.crash(0);
    world.peers(1).take_census(&world.hosts[1].driver, &world.disk).unwrap();
    world.settle_down();
    assert_eq!(world.members()[S].store.text.matches(r#""method":"stop""#).count(), 1);
}

/// The parent is on the first host, and has sent its child's opening to the second, which has yet to take it.
fn with_an_opening_under_way() -> (World, String) {
    let mut world = started(done([spawn([child(done([]))])]));
    (0..3)
        .for_each(|host| _ = world.peers(host).take_census(&world.hosts[host].driver, &world.disk).unwrap());
    while !world.members().get(S).is_some_and(|it| it.store.text.contains("work-started")) {
        assert!(world.work(0) || world.finish_long_step());
    }
    let child = format!("{S}~{}", world.first_work().unwrap());
    world.hosts[1].driver.post(&child, Mail::Wake);
    world.run_host(1);
    world.run_host(0);
    (world, child)
}

#[test]
fn a_child_that_is_given_up_on_another_host_is_opened_again() {
    let (mut world, child) = with_an_opening_under_way();
    world.faults = 1000;
    world.run_host(1);
    world.faults = 0;
    assert!(world.last_back_off > 0 && world.members()[&child].store.lines.is_empty());
    world.settle_down();
    assert_eq!(world.members()[S].applied.session_state(), SessionState::Idle);
}

#[test]
fn a_session_that_is_given_up_keeps_its_next_try_if_the_clock_goes_back_as_that_rings() {
    let mut world = started(done([]));
    world.faults = 1000;
    world.run_host(0);
    world.faults = 0;
    world.settle_down();
    let driver = Arc::clone(&world.hosts[0].driver);
    driver.post(&driver.alarms.pop_due(world.last_back_off).unwrap(), Mail::Wake);
    world.run_host(0);
    assert_eq!(driver.alarms.next(), Some(world.last_back_off));
}

#[test]
fn a_child_whose_opening_is_lost_with_a_host_is_opened_again() {
    let (mut world, _) = with_an_opening_under_way();
    world.crash(1);
    world.settle_down();
    assert_eq!(world.members()[S].applied.session_state(), SessionState::Idle);
}

#[test]
fn a_childs_old_report_does_not_hide_its_question() {
    for is_parent_evicted in [false, true] {
        let ask = work("ask", json!({ "question": "sure?" }));
        let mut world = started(done([spawn([child(done([spawn([ask])]))])]));
        world.run_host(0);
        if is_parent_evicted {
            world.evict(0);
            assert!(world.look_at(S, |_| ()).is_none());
        }
        let work = world.first_work().unwrap();
        let running = ChildReport { state: SessionState::Running, ..ChildReport::default() };
        let report = Report { child: format!("{S}~{work}"), work, seq: 1, report: running, result: None };
        world.post(S, Mail::Report { report, stored: Reply::new(drop) });
        world.settle_down();
        assert_eq!(world.members()[S].applied.status().obligations.len(), 1);
    }
}

/// A stopped session with its child, and a grandchild that the second host has and is yet to hear of the stop.
/// The receiver gets the reply to the stop, which was sent to the third host.
fn stopped_above_a_grandchild() -> (World, String, Receiver<Option<Result<ControlOutcome>>>) {
    let ask = work("ask", json!({ "question": "sure?" }));
    let mut world = started(done([spawn([child(done([spawn([child(done([spawn([ask])]))])]))])]));
    world.run_host(0);
    let grandchild = world.members().keys().max_by_key(|id| id.len()).unwrap().clone();
    assert_eq!(grandchild.matches('~').count(), 2);
    world.evict(0);
    world.hosts[1].driver.post(&grandchild, Mail::Wake);
    world.run_host(1);
    world.hosts[0].driver.post(S, Mail::Wake);
    world.run_host(0);
    let (tell, told) = channel();
    let reply = Reply::new(move |it| _ = tell.send(it));
    world.hosts[2].driver.post(S, Mail::Control { request: request(stop()), reply });
    [2, 0, 2].into_iter().for_each(|host| world.run_host(host));
    assert!(told.try_recv().is_err());
    (world, grandchild, told)
}

#[test]
fn a_stop_is_confirmed_once_a_grandchild_has_it_whichever_host_dies() {
    for dead in [None, Some(0), Some(1)] {
        let (mut world, grandchild, told) = stopped_above_a_grandchild();
        dead.into_iter().for_each(|host| world.crash(host));
        world.peers(2).take_census(&world.hosts[2].driver, &world.disk).unwrap();
        assert!(told.try_recv().is_err());
        world.settle_down();
        assert_eq!(told.try_recv().unwrap().unwrap().unwrap().outcome, "stopped");
        assert!(world.members()[&grandchild].store.text.contains(r#""method":"stop""#));
    }
}

#[test]
fn a_stop_that_a_grandchild_cannot_take_fails_its_caller_and_is_sent_again() {
    let (mut world, grandchild, told) = stopped_above_a_grandchild();
    world.evict(1);
    world.faults = 1000;
    world.run_host(1);
    world.faults = 0;
    world.settle_down();
    let error = told.try_recv().unwrap().unwrap().unwrap_err();
    assert!(error.to_string().contains("has not confirmed it"), "{error}");
    assert!(world.members()[&grandchild].store.text.contains(r#""method":"stop""#));
}
