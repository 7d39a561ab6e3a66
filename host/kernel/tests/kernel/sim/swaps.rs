//! Changes of code and config under work in flight.

use flatrun_kernel::foreign::Foreign;
use flatrun_kernel::setup::FileUse;

use super::outcomes::BROKEN;
use super::programs::any_bounds;
use super::queues::{CHANGING, any_rules};
use super::workers::EXECUTOR;
use super::world::World;
use crate::driver::*;
use crate::mutate::pick;

/// The config gives a name the same grants in every version.
pub fn allow_of(program: &str) -> Vec<String> {
    names(if program == "weak" { &["session", "read"] } else { &["*"] })
}

impl World {
    pub fn swap_setup(&mut self) {
        let rng = &mut self.rng.fork();
        let version = |name: &str, number: u8| Program {
            digest: format!("{name}{number}"),
            allow: allow_of(name),
            ..Program::clone(&program(name))
        };
        if rng.u8(..6) == 0 {
            self.reached = any_bounds(rng);
        }
        self.configure(|setup| match rng.u8(..11) {
            0 | 1 => {
                let a = Program {
                    topics: Some(names(&["chat"])),
                    ..version("a", pick(rng, &[0, 0, 1, 1, BROKEN]))
                };
                let b = Program {
                    topics: Some(names(&["chat", "side"])),
                    signals: names(&["*"]),
                    foreign: rng.bool().then(|| Foreign { owner: Some("acme".into()), ..Foreign::default() }),
                    ..version("b", 0)
                };
                let weak = version("weak", 0);
                let kept =
                    [(a, 9), (b, 4), (weak, 2)].into_iter().filter(|(_, tenths)| rng.u8(..10) < *tenths);
                setup.mappers = kept.map(|(program, _)| Arc::new(program)).collect();
            }
            2 if rng.bool() => setup.unconfirmed_reducer = Some(format!("new{}", rng.u64(..))),
            2 => {
                (setup.unconfirmed_reducer, setup.screen) = (None, rng.u8(..4) > 0);
                setup.reducer =
                    rng.bool().then(|| Arc::new(version(REDUCER, pick(rng, &[0, 0, 1, 1, BROKEN]))));
            }
            3 => {
                setup.strategy = Arc::new(version(STRATEGY, rng.u8(..2)));
                setup.compact =
                    CompactRules { trigger: 0.7, keep_turns: rng.u32(..3), keep_rounds: rng.u32(..3) }
            }
            4 => setup.windows = rng.bool().then(|| (String::new(), rng.u64(100..900))).into_iter().collect(),
            5 => {
                (setup.lane_depth, setup.delivery) =
                    (pick(rng, &[2, 6, 100]), pick(rng, &[Delivery::Queue, Delivery::Steer]))
            }
            6 => {
                let conditions = [
                    Condition::NeedCompact,
                    Condition::NeedElicit,
                    Condition::NeedCredential,
                    Condition::NeedFix,
                ];
                let chosen = conditions.map(|each| rng.bool().then(|| (each, pick(rng, each.restarts()))));
                setup.restarts = chosen.into_iter().flatten().collect();
            }
            7 => {
                let rates = ["http", "model", "session", EXECUTOR]
                    .map(|name| Some((name.to_owned(), any_rules(rng).all.rate?)));
                setup.rates = rates.into_iter().flatten().filter(|_| rng.bool()).collect();
                setup.queues.insert(CHANGING.to_owned(), any_rules(rng));
            }
            _ => {
                let name = pick(
                    rng,
                    &["shell", "shell", "read", "http", "model", "ask", "session", "program", EXECUTOR],
                );
                let rules = setup.executors.get_mut(name).unwrap();
                rules.approval = pick(
                    rng,
                    &[
                        Approval::Allow,
                        Approval::Allow,
                        Approval::Allow,
                        Approval::Ask,
                        Approval::Ask,
                        Approval::Deny,
                    ],
                );
                rules.limit = pick(rng, &[None, Some(1), Some(2)]);
                (rules.transient_retries, rules.regeneratable) = (rng.u32(..3), rng.bool());
                if ["shell", "read", "http"].contains(&name) {
                    rules.files = pick(
                        rng,
                        &[None, Some(FileUse::Reads), Some(FileUse::Changes), Some(FileUse::Commands)],
                    );
                }
            }
        });
        if let limit @ Some(_) = self.fixed_limit {
            let limited = ["shell", "read", "http", "model"];
            self.configure(|setup| {
                limited.iter().for_each(|name| setup.executors.get_mut(*name).unwrap().limit = limit)
            });
        }
    }

    pub fn configure(&mut self, change: impl FnOnce(&mut Setup)) {
        let mut setup = Setup::clone(&self.setup);
        change(&mut setup);
        self.setup = Arc::new(setup);
        self.hosts.iter().for_each(|host| host.driver.setup_changed());
    }
}
