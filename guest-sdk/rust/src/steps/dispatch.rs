//! Finds the handler or step that takes an event.

use crate::context::REDUCER;
use crate::{
    Context, Continuation, Effect, Event, Joined, Message, Outcome, Result, Seal, Sealed, Seals, Signal,
    fault,
};

/// A function that an attribute has marked.
pub struct Handler {
    /// What it takes.
    pub route: Route,
    /// The compiler's error if an earlier one takes the same.
    pub clash: &'static str,
}

/// What a function takes, and how to call it.
pub enum Route {
    /// The messages on a topic, or else those that no other handler takes.
    Message(Option<&'static str>, fn(&mut Context, Message) -> Result),
    /// The signals of a name, or else those that no other handler takes.
    Signal(Option<&'static str>, fn(&mut Context, Signal) -> Result),
    /// The joins and settlements with a label.
    Step(&'static str, fn(&mut Context, &Continuation, Seals) -> Result),
}

/// A program's functions, no two of which take the same event.
#[derive(Clone, Copy)]
pub struct Handlers(&'static [Handler]);

impl Handlers {
    /// The export macros call this in a constant, so that a clash does not compile.
    pub const fn new(handlers: &'static [Handler]) -> Self {
        let mut later = 0;
        while later < handlers.len() {
            let mut earlier = 0;
            while earlier < later {
                if handlers[earlier].route.clashes(&handlers[later].route) {
                    panic!("{}", handlers[later].clash);
                }
                earlier += 1;
            }
            later += 1;
        }
        Self(handlers)
    }

    /// As [`Handlers::new`], for a seat whose own function takes all other events.
    pub const fn steps(handlers: &'static [Handler]) -> Self {
        let mut at = 0;
        while at < handlers.len() {
            let is_step = matches!(handlers[at].route, Route::Step(..));
            assert!(
                is_step,
                "a reducer or strategy lists only steps, and no handlers of messages or signals"
            );
            at += 1;
        }
        Self::new(handlers)
    }

    pub(crate) fn run(self, cx: &mut Context, event: Event) -> Result {
        match event {
            Event::Message(message) => self.message(cx, message),
            Event::Signal(signal) => self.signal(cx, signal),
            Event::Joined(Joined { after, seals, remaining }) => {
                self.step(cx, &after, Seals { items: seals, remaining: remaining as usize })
            }
            Event::Settled(settlement) => {
                let Some(after) = &settlement.after else { return Ok(()) };
                // Both `Answer` and `Settlement` can be read from this.
                let items = vec![Sealed { index: 0, seal: Seal::ok(&settlement) }];
                self.step(cx, after, Seals { items, remaining: 0 })
            }
        }
    }

    fn message(self, cx: &mut Context, message: Message) -> Result {
        let handlers = self.routes().filter_map(|route| match route {
            Route::Message(topic, run) => Some((*topic, run)),
            _ => None,
        });
        let Some(run) = pick(handlers.clone(), &message.topic) else {
            let topics = listed(handlers.filter_map(|(topic, _)| topic));
            fault!("no handler takes the topic `{}`: this program takes {topics}", message.topic);
        };
        run(cx, message)
    }

    /// A program hears every signal that it emits for others, so those need no handler.
    fn signal(self, cx: &mut Context, signal: Signal) -> Result {
        let handlers = self.routes().filter_map(|route| match route {
            Route::Signal(name, run) => Some((*name, run)),
            _ => None,
        });
        match pick(handlers.clone(), &signal.name) {
            Some(run) => run(cx, signal),
            None if signal.source == cx.name() => Ok(()),
            None => {
                let names = listed(handlers.filter_map(|(name, _)| name));
                fault!("no handler takes the signal `{}`: this program takes {names}", signal.name)
            }
        }
    }

    fn step(self, cx: &mut Context, after: &Continuation, seals: Seals) -> Result {
        let run = self.routes().find_map(|route| match route {
            Route::Step(label, run) if *label == after.label => Some(run),
            _ => None,
        });
        let Some(run) = run else {
            fault!("no step has the label `{}`: this program has {}", after.label, listed(self.labels()));
        };
        run(cx, after, seals)
    }

    /// Faults a run that names a step which is not listed, before its work starts and long before its join.
    pub(crate) fn check(self, outcome: Outcome) -> Outcome {
        let unlisted = |after: &Option<Continuation>| {
            let label = &after.as_ref()?.label;
            self.labels().all(|known| known != label).then(|| label.clone())
        };
        let mut is_own = true;
        let label = match &outcome {
            Outcome::Control(control) => unlisted(&control.after),
            Outcome::Done(effects) => effects.iter().find_map(|effect| match effect {
                Effect::Spawn(batch) if is_own => unlisted(&batch.after),
                Effect::OnBehalfOf(program) => {
                    is_own = program == REDUCER;
                    None
                }
                _ => None,
            }),
            Outcome::Abort(_) | Outcome::Fault(_) => None,
        };
        label.map_or(outcome, |label| {
            Outcome::Fault(format!("the step `{label}` is not in the list that the program exports"))
        })
    }

    fn routes(self) -> impl Iterator<Item = &'static Route> + Clone {
        self.0.iter().map(|handler| &handler.route)
    }

    fn labels(self) -> impl Iterator<Item = &'static str> {
        self.routes().filter_map(|route| if let Route::Step(label, _) = route { Some(*label) } else { None })
    }
}

impl Route {
    const fn clashes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Message(a, _), Self::Message(b, _)) | (Self::Signal(a, _), Self::Signal(b, _)) => {
                match (a, b) {
                    (Some(a), Some(b)) => is_same(a.as_bytes(), b.as_bytes()),
                    _ => a.is_none() && b.is_none(),
                }
            }
            (Self::Step(a, _), Self::Step(b, _)) => is_same(a.as_bytes(), b.as_bytes()),
            _ => false,
        }
    }
}

/// `==` cannot be used on slices in a constant.
const fn is_same(mut a: &[u8], mut b: &[u8]) -> bool {
    while let ([x, rest_a @ ..], [y, rest_b @ ..]) = (a, b) {
        if *x != *y {
            return false;
        }
        (a, b) = (rest_a, rest_b);
    }
    a.is_empty() && b.is_empty()
}

/// The handler for `key`, or else the one for any.
fn pick<F>(handlers: impl Iterator<Item = (Option<&'static str>, F)> + Clone, key: &str) -> Option<F> {
    let find = |wanted| handlers.clone().find(|(key, _)| *key == wanted);
    find(Some(key)).or_else(|| find(None)).map(|(_, run)| run)
}

fn listed(names: impl Iterator<Item = &'static str>) -> String {
    let names: Vec<String> = names.map(|name| format!("`{name}`")).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}
