//! What a test sees of the host.

use super::*;

impl Host {
    pub fn seq(&self) -> u64 {
        self.nodes[S].session.state().seq()
    }

    pub fn status(&self) -> Status {
        self.nodes[S].session.state().status()
    }

    pub fn state(&self) -> SessionState {
        self.status().state
    }

    /// One part of each stored record of a kind. `field` is a JSON pointer without its first slash.
    pub fn all_in(&self, id: &str, kind: &str, field: &str) -> Vec<Value> {
        let pointer = if field.is_empty() { String::new() } else { format!("/{field}") };
        let lines = self.nodes[id].store.text.lines().filter(|line| line.split('"').nth(7) == Some(kind));
        let records = lines.map(|line| serde_json::from_str::<Value>(line).unwrap());
        records.map(|record| record.pointer(&pointer).cloned().unwrap_or_default()).collect()
    }

    pub fn all(&self, kind: &str, field: &str) -> Vec<Value> {
        self.all_in(S, kind, field)
    }

    #[track_caller]
    pub fn last(&self, kind: &str) -> Value {
        self.all(kind, "").pop().unwrap()
    }

    pub fn terminals(&self) -> Vec<Value> {
        self.all("turn-ended", "status")
    }

    /// How each piece of work ended, in that order: `ok`, `cancelled`, `abandoned` or a failure's kind.
    pub fn seals(&self) -> Vec<Value> {
        let name = |seal: Value| match seal.as_object().and_then(|seal| seal.iter().next()) {
            Some((name, failure)) if name == "failed" => failure["kind"].clone(),
            Some((name, _)) => json!(name),
            None => seal,
        };
        self.all("work-sealed", "seal").into_iter().map(name).collect()
    }

    /// How each fold ended: `committed`, or the reason why not.
    pub fn folds(&self) -> Vec<String> {
        let ends = self.nodes[S].store.lines.iter().filter_map(|line| match &line.record {
            Record::CompactionCommitted { .. } => Some("committed"),
            Record::CompactionRejected { reason, .. } | Record::CompactionFailed { reason, .. } => {
                Some(&**reason)
            }
            _ => None,
        });
        ends.map(str::to_owned).collect()
    }

    /// Whether one commit holds records of all these kinds.
    pub fn together(&self, kinds: &[&str]) -> bool {
        self.commits.iter().any(|commit| kinds.iter().all(|kind| commit.iter().any(|each| each == kind)))
    }

    pub fn kv(&self) -> Value {
        json!(self.nodes[S].store.tables.kv)
    }

    pub fn cells(&self) -> Vec<Cell> {
        self.nodes[S].store.tables.cells.iter().map(|each| each.cell.clone()).collect()
    }

    pub fn context(&self) -> Vec<Cell> {
        let Node { session, store } = &self.nodes[S];
        store.context(session.state(), session.state().cells())
    }

    pub fn dispatches(&self) -> Vec<(String, Dispatch)> {
        let starts = self.actions.iter().filter_map(|(id, action)| match action {
            Action::Start(dispatch) => Some((id.clone(), dispatch.clone())),
            _ => None,
        });
        starts.collect()
    }

    /// The executor of each dispatch.
    pub fn started(&self) -> Vec<String> {
        self.dispatches().into_iter().map(|(_, dispatch)| dispatch.executor).collect()
    }

    pub fn ends(&self) -> Vec<(String, Scope)> {
        let ends = self.actions.iter().filter_map(|(id, action)| match action {
            Action::End(scope) => Some((id.clone(), *scope)),
            _ => None,
        });
        ends.collect()
    }

    /// Each message that has had its answer, as `id:status`.
    pub fn answers(&self) -> Vec<String> {
        let answers = self.actions.iter().filter_map(|(id, action)| match action {
            Action::Answer { ids, answer } if id == S => Some((ids, format!("{:?}", answer.status))),
            _ => None,
        });
        answers.flat_map(|(ids, status)| ids.iter().map(move |id| format!("{id}:{status}"))).collect()
    }

    /// The kind of its failure and how many it has, or null.
    pub fn failed(&self) -> Value {
        json!(self.status().failed.map(|failed| (failed.kind, failed.count)))
    }

    pub fn pending(&self) -> Vec<String> {
        self.status().pending.into_iter().map(|message| message.id).collect()
    }

    /// Each run, as its program's digest and what it was run on.
    pub fn ran(&self) -> Vec<String> {
        let on = |call: &Call| match call {
            Call::Mapper(event) | Call::Reducer { event, .. } => match event {
                Event::Message(message) => message.id.clone(),
                Event::Joined(joined) => joined.after.label.clone(),
                Event::Settled(settled) => settled.restart.clone(),
                Event::Signal(signal) => signal.name.clone(),
            },
            Call::Compact(_) => "fold".into(),
        };
        self.runs.iter().map(|input| format!("{}:{}", input.program.digest, on(&input.env.call))).collect()
    }

    pub fn events(&self) -> Vec<Event> {
        let events = self.runs.iter().filter_map(|input| match &input.env.call {
            Call::Mapper(event) => Some(event.clone()),
            _ => None,
        });
        events.collect()
    }

    /// For each join that a mapper ran on, its seals by index.
    pub fn joins(&self) -> Vec<Vec<(u32, Seal)>> {
        let joins = self.events().into_iter().filter_map(|event| match event {
            Event::Joined(joined) => {
                Some(joined.seals.into_iter().map(|each| (each.index, each.seal)).collect())
            }
            _ => None,
        });
        joins.collect()
    }

    /// What the strategy was last given.
    pub fn fold(&self) -> &Fold {
        let mut folds = self.runs.iter().filter_map(|input| match &input.env.call {
            Call::Compact(fold) => Some(fold),
            _ => None,
        });
        folds.next_back().unwrap()
    }

    /// Asserts that the newest turn aborted, for a reason that holds `why`.
    #[track_caller]
    pub fn aborted(&mut self, why: &str) -> &mut Self {
        let terminal = self.last("turn-ended");
        assert!(
            terminal["status"] == "aborted" && terminal["reason"].to_string().contains(why),
            "{terminal}"
        );
        self
    }
}
