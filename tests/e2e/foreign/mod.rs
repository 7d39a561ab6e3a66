//! Code that callers bring and that sessions write. What several hosts share is in `cluster`.

mod adopting;
mod agent;
mod bounds;
mod chains;
mod children;
mod examples;
mod hostile;
mod moving;

use serde_json::{Value, json};

use crate::support::*;

const IMPORTS: &str = r#"import { onMessage, step } from "flatrun-guest";
import { ask, child, echo, inbox, timer } from "flatrun-guest/executor";
"#;

/// A source whose handler has this body, with `cx` and `body`.
pub fn handling(body: &str) -> String {
    with_steps(body, "")
}

pub fn with_steps(body: &str, steps: &str) -> String {
    format!("{IMPORTS}export const handler = onMessage((cx, body) => {{ {body} }});\n{steps}")
}

pub fn replying(text: &str) -> String {
    handling(&format!("cx.reply({text:?})"))
}

pub fn adoption(sessions: &str, source: &str) -> Value {
    json!({ "program": "p", "sessions": sessions, "source": source })
}

/// A host whose one mapper, `p`, is replaceable.
struct Served {
    project: Project,
    host: Running,
    api: Client,
}

impl Served {
    /// `more` follows the mapper's table.
    fn new(source: &str, more: &str) -> Self {
        let project =
            Project::new(&format!("[[mapper]]\nname = 'p'\ncomponent = 'p.ts'\nreplaceable = true\n{more}"));
        project.write("p.ts", source);
        Self::of(project)
    }

    fn of(project: Project) -> Self {
        let (host, ready) = project.serve(&["--listen", "127.0.0.1:0"]);
        Self { api: Client::authorized(&ready), project, host }
    }

    fn killed_and_restarted(self) -> Self {
        drop(self.host);
        Self::of(self.project)
    }

    /// The client of a customer whose sessions start with its name.
    fn customer(&self, name: &str) -> Client {
        self.api.scoped(name, &[&format!("{name}-*")], &["deploy", "send", "read"]).0
    }

    #[track_caller]
    fn assert_sound(&self) {
        self.project.run(&["verify"]).exits(0);
        self.project.run(&["replay"]).exits(0);
    }
}

impl Client {
    pub fn adopt(&self, adoption: &Value) -> (u16, Value) {
        self.post("/v1/adoptions", &adoption.to_string())
    }

    #[track_caller]
    pub fn adopts(&self, sessions: &str, source: &str) -> Value {
        let (status, adopted) = self.adopt(&adoption(sessions, source));
        assert_eq!((status, &adopted["status"]), (200, &json!("adopted")), "{adopted}");
        adopted
    }

    #[track_caller]
    fn forces(&self, sessions: &str, source: &str) {
        let (status, adopted) =
            self.adopt(&json!({ "program": "p", "sessions": sessions, "source": source, "force": true }));
        assert_eq!(status, 200, "{adopted}");
    }

    #[track_caller]
    pub fn answer_to(&self, session: &str, body: Value) -> Value {
        let (status, answer) = self.send(session, &json!({ "body": body, "wait": true }));
        assert_eq!(status, 200, "{answer}");
        answer
    }

    #[track_caller]
    pub fn reply_to(&self, session: &str, body: Value) -> Value {
        let answer = self.answer_to(session, body);
        assert_eq!(answer["status"], "done", "{answer}");
        answer["reply"].clone()
    }

    /// Why the message failed.
    #[track_caller]
    fn fault_on(&self, session: &str, body: Value) -> Value {
        let answer = self.answer_to(session, body);
        assert_eq!(answer["status"], "aborted", "{answer}");
        answer["reason"].clone()
    }
}
