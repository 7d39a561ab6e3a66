//! What a test does to the host. Each input is followed by all that it causes.

use super::*;

impl Host {
    pub fn admit(&mut self, message: Incoming) -> Result<Admission, Refusal> {
        let Node { session, store } = self.node(S);
        let stored = store.ended(Id::Message(message.id.clone()));
        session.check_repeat(&message, store.ended(Id::Content(message.id.clone())))?;
        let admission = session.handle_message(message, Origin::default, stored);
        self.run();
        admission
    }

    /// Messages are named `m1`, `m2` and so on.
    pub fn deliver(&mut self, delivery: &str, topic: &str, body: Value) -> &mut Self {
        self.sent += 1;
        let message = message(&format!("m{}", self.sent), topic, body);
        self.admit(Incoming { delivery: Some(delivery.into()), ..message }).unwrap();
        self
    }

    pub fn send(&mut self, body: Value) -> &mut Self {
        self.deliver("queue", "chat", body)
    }

    pub fn say(&mut self, text: &str) -> &mut Self {
        self.send(json!(text))
    }

    pub fn steer(&mut self, text: &str) -> &mut Self {
        self.deliver("steer", "chat", json!(text))
    }

    pub fn interrupt(&mut self, text: &str) -> &mut Self {
        self.deliver("interrupt_immediate", "chat", json!(text))
    }

    /// Has the puppet `a` return these effects.
    pub fn tell(&mut self, effects: impl IntoIterator<Item = Effect>) -> &mut Self {
        self.send(json!({ "a": done(effects) }))
    }

    /// Gives the outcome's name.
    pub fn control(&mut self, command: Command) -> String {
        if let Command::Settle { secrets, .. } = &command {
            self.secrets.clone_from(secrets);
        }
        let (tell, told) = std::sync::mpsc::channel();
        let reply = Reply::new(move |outcome| drop(tell.send(outcome)));
        self.post(S, Mail::Control { request: request(command), reply });
        told.try_recv().unwrap().map_or_else(|| "no reply".into(), |outcome| outcome.unwrap().outcome)
    }

    /// Asserts that the control is rejected as `outcome`, and leaves nothing but its record.
    #[track_caller]
    pub fn rejects(&mut self, command: Command, outcome: &str) -> &mut Self {
        let before = (self.seq(), self.actions.len());
        assert_eq!(self.control(command), outcome);
        assert_eq!((self.seq(), self.actions.len()), (before.0 + 1, before.1));
        is!(self.last("control-outcome")["status"], "rejected");
        self
    }

    /// Gives the outcome's name.
    pub fn retry(&mut self, turn: Option<u64>) -> String {
        self.control(self.nodes[S].store.find(AbortFinder::new(turn)))
    }

    pub fn wait(&mut self, ms: u64) -> &mut Self {
        self.now += ms;
        self.run()
    }

    /// Ends the dispatch with this number, counted over all sessions.
    pub fn end(&mut self, dispatch: usize, result: Attempt) -> &mut Self {
        let (id, Dispatch { work, attempt, .. }) = self.dispatches().swap_remove(dispatch);
        self.post(&id, Mail::Attempted { work, attempt, result, seen: None })
    }

    pub fn finish(&mut self, dispatch: usize) -> &mut Self {
        self.end(dispatch, Attempt::Ok(Json::of(&dispatch)))
    }

    pub fn end_last(&mut self, result: Attempt) -> &mut Self {
        self.end(self.dispatches().len() - 1, result)
    }

    /// The newest model call completes, calling `shell` under each id.
    pub fn utter(&mut self, text: &str, calls: &[&str]) -> &mut Self {
        let calls: Vec<_> = calls.iter().map(|id| call(id, "shell")).collect();
        let usage = json!({ "input_tokens": 10, "output_tokens": 1 });
        let newest = self.started().iter().rposition(|executor| executor == "model").unwrap();
        self.end(newest, Attempt::Ok(json!({ "text": text, "calls": calls, "usage": usage }).into()))
    }

    pub fn stream(&mut self, text: &str) -> &mut Self {
        let (_, Dispatch { work, attempt, .. }) = self.dispatches().pop().unwrap();
        self.session().handle_speech(work, attempt, text);
        self
    }

    /// All that was told to end is now gone.
    pub fn drain(&mut self) -> &mut Self {
        self.drive(|host| host.lingering.drain(..).for_each(|then| then()))
    }
}
