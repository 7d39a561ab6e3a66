//! The head and tail of what an attempt has printed. A failure such as a time-out has no result, so its
//! message quotes this.

use std::sync::Arc;

use flatrun_config::secrets::{RedactStream, Redactor};
use parking_lot::Mutex;

use super::head_and_tail::HeadAndTail;

const HEAD: usize = 2 << 10;
const TAIL: usize = 12 << 10;

/// Clones share the text.
#[derive(Clone)]
pub struct Printed(Arc<Mutex<(RedactStream, HeadAndTail)>>);

impl Printed {
    pub fn new(redactor: &Redactor) -> Self {
        Self(Arc::new(Mutex::new((redactor.stream(), HeadAndTail::new(HEAD, TAIL)))))
    }

    pub fn push(&self, text: &str) {
        let (redact, kept) = &mut *self.0.lock();
        kept.push(&redact.push(text));
    }

    /// The last few bytes are held back if they may be the start of a secret.
    pub fn text(&self) -> String {
        self.0.lock().1.text()
    }

    /// Adds the text, if there is any, to the message of a failure.
    pub fn after(&self, message: &str) -> String {
        match self.text() {
            nothing if nothing.is_empty() => message.to_owned(),
            text => format!("{message}\nIt had printed:\n{text}"),
        }
    }
}
