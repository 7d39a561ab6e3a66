//! Streams a running attempt's progress and a model's reasoning. Each stream is redacted separately.

use flatrun_config::secrets::{RedactStream, Redactor};
use parking_lot::Mutex;

pub(super) struct Streams {
    redactor: Redactor,
    /// `None` once the attempt is over.
    open: Mutex<Option<Open>>,
    show: Box<dyn Fn(String, bool) + Send + Sync>,
}

struct Open {
    progress: RedactStream,
    /// `None` while the model is not reasoning.
    reasoning: Option<RedactStream>,
}

impl Streams {
    /// `show` is given each piece of redacted text, which is never empty, and whether that is reasoning.
    pub fn new(redactor: Redactor, show: impl Fn(String, bool) + Send + Sync + 'static) -> Self {
        let open = Mutex::new(Some(Open { progress: redactor.stream(), reasoning: None }));
        Self { redactor, open, show: Box::new(show) }
    }

    pub fn progress(&self, text: &str) {
        if let Some(open) = &mut *self.open.lock() {
            // Flush the reasoning first. Its end is held back in case it begins a secret, and would otherwise
            // appear after the reply.
            self.end_reasoning(open);
            self.show(open.progress.push(text), false);
        }
    }

    pub fn reasoning(&self, text: &str) {
        if let Some(open) = &mut *self.open.lock() {
            self.show(open.reasoning.get_or_insert_with(|| self.redactor.stream()).push(text), true);
        }
    }

    /// Shows the text that redaction held back. Later text is ignored.
    pub fn finish(&self) {
        let Some(mut open) = self.open.lock().take() else { return };
        self.end_reasoning(&mut open);
        self.show(open.progress.finish(), false);
    }

    fn end_reasoning(&self, open: &mut Open) {
        if let Some(reasoning) = open.reasoning.take() {
            self.show(reasoning.finish(), true);
        }
    }

    fn show(&self, text: String, is_reasoning: bool) {
        if !text.is_empty() {
            (self.show)(text, is_reasoning);
        }
    }
}
