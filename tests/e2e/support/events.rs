//! Reads server-sent events.

use std::io::BufRead;
use std::time::Instant;

use serde_json::Value;

use super::{Client, PATIENCE};

#[derive(Debug, Default)]
pub struct Event {
    pub name: String,
    pub id: String,
    pub data: Value,
}

impl Client {
    #[track_caller]
    pub fn follow(&self, path: &str) -> impl Iterator<Item = Event> + use<> {
        let (status, stream) = self.open(&format!("GET {path}"), &[], "");
        assert_eq!(status, 200);
        // Keep-alives would hold a test that has hung for ever.
        let began = Instant::now();
        let mut lines =
            stream.lines().map_while(Result::ok).inspect(move |_| assert!(began.elapsed() < PATIENCE));
        std::iter::from_fn(move || {
            let mut event = Event::default();
            loop {
                match lines.next()?.split_once(": ") {
                    Some(("event", name)) => event.name = name.to_owned(),
                    Some(("id", id)) => event.id = id.to_owned(),
                    Some(("data", data)) => event.data = serde_json::from_str(data).unwrap(),
                    _ if event.name.is_empty() => {}
                    _ => return Some(event),
                }
            }
        })
    }
}

/// What a page shows of the stream for end users.
#[derive(Debug, Default)]
pub struct Page {
    /// The drafts that are whole.
    pub texts: Vec<String>,
    pub draft: String,
    pub discarded: Vec<String>,
    pub last_id: String,
}

impl Page {
    /// Takes events until `is_enough` holds, and gives the last.
    #[track_caller]
    pub fn read(
        &mut self,
        events: &mut impl Iterator<Item = Event>,
        is_enough: impl Fn(&Self, &Event) -> bool,
    ) -> Event {
        loop {
            let event = events.next().expect("the stream ended");
            match &*event.name {
                "text" => self.draft += event.data["text"].as_str().unwrap(),
                "text-end" => self.texts.push(std::mem::take(&mut self.draft)),
                "text-discard" => self.discarded.push(std::mem::take(&mut self.draft)),
                _ => {}
            }
            self.last_id.clone_from(&event.id);
            if is_enough(self, &event) {
                return event;
            }
        }
    }

    #[track_caller]
    pub fn read_to_answer(&mut self, events: &mut impl Iterator<Item = Event>) -> Value {
        self.read(events, |_, event| event.name == "answer").data
    }
}
