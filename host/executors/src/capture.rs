//! Captures output of any length in bounded memory. It is decoded, redacted and shown as progress, and its
//! head and tail are kept.

use std::sync::Arc;

use encoding_rs::{Decoder, UTF_8};
use flatrun_config::secrets::{RedactStream, Redactor};

use super::backend::AttemptContext;
use super::head_and_tail::HeadAndTail;
use super::printed::Printed;

/// Bytes of text that one seal keeps. Even if JSON escapes every byte as six, that fits `limits::VALUE`.
pub const MAX_KEPT_BYTES: usize = 1 << 20;

const NO_MORE_PROGRESS: &str = "\n[… further output is not shown live …]\n";

pub struct Capture {
    decoder: Decoder,
    /// Text is redacted before it is cut, since half of a secret would not be recognized.
    redact: RedactStream,
    kept: HeadAndTail,
    limit: usize,
    progress: Arc<dyn Fn(&str) + Send + Sync>,
    printed: Option<Printed>,
}

pub struct Captured {
    pub text: String,
    pub truncated: bool,
}

impl Capture {
    /// Keeps `limit` bytes of text, and shows at most as many as progress.
    pub fn new(limit: usize, redactor: &Redactor, progress: Arc<dyn Fn(&str) + Send + Sync>) -> Self {
        Self {
            decoder: UTF_8.new_decoder_without_bom_handling(),
            redact: redactor.stream(),
            kept: HeadAndTail::new(limit / 2, limit - limit / 2),
            limit,
            progress,
            printed: None,
        }
    }

    /// Captures an attempt's output, which also goes to the attempt's progress and to its [`Printed`].
    pub fn of(cx: &AttemptContext, limit: usize, redactor: &Redactor) -> Self {
        Self { printed: Some(cx.printed.clone()), ..Self::new(limit, redactor, Arc::clone(&cx.progress)) }
    }

    /// Turns progress off.
    #[cfg(feature = "plugins")]
    pub fn unshown(self) -> Self {
        Self { progress: Arc::new(|_| {}), ..self }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.decode(bytes, false);
    }

    pub fn finish(mut self) -> Captured {
        self.decode(&[], true);
        let held = std::mem::replace(&mut self.redact, Redactor::default().stream()).finish();
        self.keep(&held);
        Captured { text: self.kept.text(), truncated: self.kept.is_cut() }
    }

    fn decode(&mut self, bytes: &[u8], last: bool) {
        let room = self.decoder.max_utf8_buffer_length(bytes.len()).expect("a chunk is small");
        let mut text = String::with_capacity(room);
        let _ = self.decoder.decode_to_string(bytes, &mut text, last);
        let clean = self.redact.push(&text);
        self.keep(&clean);
    }

    fn keep(&mut self, text: &str) {
        self.show(text);
        self.kept.push(text);
        self.printed.iter().for_each(|printed| printed.push(text));
    }

    fn show(&self, text: &str) {
        let Some(room) = (self.limit as u64).checked_sub(self.kept.total()) else { return };
        let (shown, unshown) = text.split_at(text.floor_char_boundary(room as usize));
        if !shown.is_empty() {
            (self.progress)(shown);
        }
        if !unshown.is_empty() {
            (self.progress)(NO_MORE_PROGRESS);
        }
    }
}

#[cfg(test)]
mod tests {
    use flatrun_config::secrets::Secrets;
    use parking_lot::Mutex;

    use super::*;

    /// What is kept, and what was shown.
    fn capture(limit: usize, bytes: &[u8], chunk: usize) -> (Captured, String) {
        let secrets = Secrets::default();
        secrets.hide("TOP-SECRET-WORD");
        let shown = Arc::new(Mutex::new(String::new()));
        let sink = shown.clone();
        let mut capture =
            Capture::new(limit, &secrets.redactor(), Arc::new(move |text| sink.lock().push_str(text)));
        bytes.chunks(chunk).for_each(|chunk| capture.push(chunk));
        (capture.finish(), shown.lock().clone())
    }

    #[test]
    fn what_fits_is_kept_whole_however_it_arrives() {
        for chunk in 1..20 {
            let (kept, shown) = capture(14, b"ab\xe2\x82\xac\xffcde\xe2\x82", chunk);
            assert_eq!((kept.text.as_str(), kept.truncated), ("ab€\u{fffd}cde\u{fffd}", false));
            assert_eq!(shown, kept.text);
        }
    }

    #[test]
    fn the_middle_is_cut_between_characters() {
        for chunk in 1..20 {
            let (kept, shown) = capture(10, format!("a{}z", "€".repeat(100)).as_bytes(), chunk);
            assert_eq!((kept.text.as_str(), kept.truncated), ("a€\n[… 294 bytes left out …]\n€z", true));
            assert_eq!(shown, format!("a€€€{NO_MORE_PROGRESS}"));
        }
    }

    #[test]
    fn c3_no_cut_leaves_part_of_a_secret() {
        for padding in 0..40 {
            let padding = ".".repeat(padding);
            let output = format!("{padding}TOP-SECRET-WORD{}TOP-SECRET-WORD{padding}", ".".repeat(99));
            let (kept, shown) = capture(40, output.as_bytes(), 3);
            assert!(kept.truncated && !(kept.text + &shown).contains(char::is_uppercase));
        }
    }
}
