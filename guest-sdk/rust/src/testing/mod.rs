//! Runs one program natively, with the test in the place of the executors.
//!
//! A [`Session`] keeps KV, cells and open work, follows the join rules, and refuses a series that would
//! break a batch or the pairing of tool calls. It knows nothing of grants, limits, queues or capping.
//! A panic in the program fails the test.

mod state;
mod store;

use serde::Serialize;
use serde::de::DeserializeOwned;
use state::State;
pub(crate) use store::Store;

use crate::context::{Env, REDUCER};
use crate::executor::{Inbox, Received};
use crate::program::Call;
use crate::{
    Cell, Condition, Context, Control, Effect, Event, Fold, Json, Message, Outcome, Program, Proposal, Seal,
    Settlement, Views, Work, json,
};

/// One session of one program. Each method that drives it returns once no event is waiting.
pub struct Session {
    /// What the program reads as the time.
    pub now_ms: u64,
    /// What it reads as its seed.
    pub seed: u64,
    /// What it reads as its views. The session itself keeps `turn`, `open_work` and `cells`.
    pub views: Views,
    program: Program,
    seat: Seat,
    settings: Json,
    state: State,
    raised: Option<Control>,
    outcome: Outcome,
}

enum Seat {
    Mapper,
    Reducer,
    Compact(Fold),
}

/// Setting up.
impl Session {
    /// An empty session.
    pub fn new(program: Program) -> Self {
        Self {
            now_ms: 0,
            seed: 0,
            views: Views::default(),
            program,
            seat: Seat::Mapper,
            settings: Json::new(json!({})),
            state: State::default(),
            raised: None,
            outcome: Outcome::Done(Vec::new()),
        }
    }

    /// Gives the program its `settings` table.
    pub fn with_settings(self, settings: impl Serialize) -> Self {
        Self { settings: Json::new(settings), ..self }
    }

    /// Adds cells to the transcript.
    pub fn with_cells(mut self, cells: impl IntoIterator<Item = Cell>) -> Self {
        self.state.store.cells.extend(cells);
        self
    }

    /// Stores an attachment's bytes.
    pub fn with_blob(mut self, digest: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        self.state.store.blobs.insert(digest.into(), bytes.into());
        self
    }
}

/// Driving.
impl Session {
    /// Sends a message on the topic `chat`.
    pub fn send(&mut self, body: impl Serialize) -> &mut Self {
        self.deliver(Message::new("chat", body))
    }

    /// Hands a message to `inbox` work that waits on its topic, or else to the program. While a turn is
    /// open it joins that turn, as a steer does.
    pub fn deliver(&mut self, message: Message) -> &mut Self {
        let waiting = Work::from(Inbox::new(&message.topic));
        let same = |work: &&Work| work.executor == waiting.executor && work.input == waiting.input;
        if let Some(index) = self.work().iter().position(same) {
            let Message { id, sender, topic, body, attachments, .. } = message;
            return self.seal(index, Seal::ok(Received { id, sender, topic, body, attachments }));
        }
        let opens_turn = self.raised.is_none() && self.state.batches.iter().all(|open| open.batch.background);
        if opens_turn {
            self.views.turn += 1;
            self.state.reply = None;
        }
        self.state.events.push_back(Event::Message(Message { opens_turn, ..message }));
        self.run_events()
    }

    /// Ends the item at `index` of [`Session::work`].
    #[track_caller]
    pub fn seal(&mut self, index: usize, seal: Seal) -> &mut Self {
        let Some((batch, item, _)) = self.state.open().nth(index) else {
            panic!("no work is open at {index}; the last run ended with {:?}", self.outcome);
        };
        self.state.seal(batch, item, seal);
        self.run_events()
    }

    /// Seals the oldest open work with what `execute` returns, again and again until none is open.
    pub fn finish(&mut self, mut execute: impl FnMut(&Work) -> Seal) -> &mut Self {
        while let Some(seal) = self.work().first().map(|work| execute(work)) {
            self.seal(0, seal);
        }
        self
    }

    /// Settles the condition that the program raised.
    #[track_caller]
    pub fn settle(&mut self, restart: &str, payload: impl Serialize) -> &mut Self {
        let Some(control) = self.raised.take() else {
            panic!("no condition is raised; the last run ended with {:?}", self.outcome);
        };
        self.state.events.push_back(settled(control, restart, Json::new(payload)));
        self.run_events()
    }

    /// Runs a reducer on an event and what mappers proposed for it. Effects that the reducer accepts, or
    /// makes on a mapper's behalf, show in [`Session::effects`] and are not applied.
    pub fn propose(&mut self, event: Event, proposals: impl IntoIterator<Item = Proposal>) -> &mut Self {
        self.seat = Seat::Reducer;
        self.run(Call::Reducer(event, proposals.into_iter().collect()));
        self.run_events()
    }

    /// Runs a strategy.
    pub fn fold(&mut self, fold: Fold) -> &mut Self {
        self.seat = Seat::Compact(fold.clone());
        self.state.card = None;
        self.run(Call::Compact(fold));
        self.run_events()
    }

    fn run_events(&mut self) -> &mut Self {
        while let Some(event) = self.state.events.pop_front() {
            self.run(match (&self.seat, event) {
                (Seat::Compact(fold), Event::Joined(joined)) => {
                    Call::Compact(Fold { joined: Some(joined), ..fold.clone() })
                }
                (Seat::Reducer, event) => Call::Reducer(event, Vec::new()),
                (_, event) => Call::Mapper(event),
            });
        }
        self
    }

    fn run(&mut self, call: Call) {
        let name = match self.seat {
            Seat::Mapper => "test",
            Seat::Reducer => REDUCER,
            Seat::Compact(_) => "compact",
        };
        self.views.open_work = self.state.open().count() as u32;
        self.views.cells = self.state.store.cells.len() as u64;
        let env = Env {
            session: "test".to_owned(),
            now_ms: self.now_ms,
            seed: self.seed,
            settings: self.settings.clone(),
            views: self.views.clone(),
            extra: Json::new(json!({ "program": name })),
        };
        self.outcome = self.program.run(Context::new(env, self.state.store.clone()), call);
        let mut next = self.state.clone();
        match next.apply(name, self.effects()) {
            Ok(()) => self.state = next,
            Err(why) => self.outcome = Outcome::Abort(format!("bad effect: {why}")),
        }
        match self.outcome.clone() {
            Outcome::Done(_) => {}
            Outcome::Abort(_) => self.state.cancel(|batch| !batch.background),
            Outcome::Control(control) if control.condition == Condition::NeedInterruptSettle => {
                self.state.cancel(|_| true);
                if control.after.is_some() {
                    self.state.events.push_back(settled(control, "drained", Json::default()));
                }
            }
            Outcome::Control(control) => self.raised = Some(control),
        }
    }
}

/// Looking. Each method panics, with the last outcome, if what it reads is not there or not a `T`.
impl Session {
    /// The unsealed work, oldest first.
    pub fn work(&self) -> Vec<&Work> {
        self.state.open().map(|(.., work)| work).collect()
    }

    /// How the last run ended.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    /// The last run's effects: none, unless it was Done.
    pub fn effects(&self) -> &[Effect] {
        match &self.outcome {
            Outcome::Done(effects) => effects,
            _ => &[],
        }
    }

    /// The reason why the last run aborted.
    #[track_caller]
    pub fn abort_reason(&self) -> &str {
        match &self.outcome {
            Outcome::Abort(reason) => reason,
            other => panic!("no abort; the last run ended with {other:?}"),
        }
    }

    /// The turn's reply.
    #[track_caller]
    pub fn reply<T: DeserializeOwned>(&self) -> T {
        self.read("reply", self.state.reply.as_ref())
    }

    /// The value under `key` in the program's KV.
    #[track_caller]
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> T {
        self.read(&format!("value under `{key}`"), self.state.store.kv.get(key))
    }

    /// The keys in the program's KV, in order.
    pub fn keys(&self) -> Vec<&str> {
        self.state.store.kv.keys().map(String::as_str).collect()
    }

    /// The transcript.
    pub fn cells(&self) -> &[Cell] {
        &self.state.store.cells
    }

    /// The strategy's answer.
    #[track_caller]
    pub fn card(&self) -> &str {
        match &self.state.card {
            Some(card) => card,
            None => panic!("no card; the last run ended with {:?}", self.outcome),
        }
    }

    #[track_caller]
    fn read<T: DeserializeOwned>(&self, what: &str, value: Option<&Json>) -> T {
        let Some(value) = value else { panic!("no {what}; the last run ended with {:?}", self.outcome) };
        match value.parse() {
            Ok(value) => value,
            Err(why) => panic!("the {what} is {value}: {why}"),
        }
    }
}

fn settled(Control { condition, meta, after }: Control, restart: &str, payload: Json) -> Event {
    Event::Settled(Settlement { condition, meta, after, restart: restart.to_owned(), payload })
}
