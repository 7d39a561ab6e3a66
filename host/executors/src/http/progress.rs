//! Shows a response's text as progress while it arrives.

use encoding_rs::Decoder;
use flatrun_config::secrets::Redactor;

use super::media::{Media, is_plain};
use crate::backend::AttemptContext;
use crate::capture::{Capture, MAX_KEPT_BYTES};

/// Stops at the first sign that the body is not text, since a secret in binary data might not be recognized.
pub(super) struct BodyProgress {
    capture: Option<Capture>,
    decoder: Option<Decoder>,
}

impl BodyProgress {
    pub fn new(cx: &AttemptContext, redactor: &Redactor) -> Self {
        Self { capture: Some(Capture::of(cx, MAX_KEPT_BYTES, redactor)), decoder: None }
    }

    pub fn push(&mut self, media: &Media, bytes: &[u8]) {
        let Some(capture) = &mut self.capture else { return };
        if self.decoder.is_none() {
            self.decoder = media.reader(bytes).map(|(encoding, _)| encoding.new_decoder_with_bom_removal());
        }
        let text = self.decoder.as_mut().and_then(|decoder| {
            let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len())?);
            let (.., is_malformed) = decoder.decode_to_string(bytes, &mut text, false);
            (!is_malformed && is_plain(&text)).then_some(text)
        });
        match text {
            Some(text) => capture.push(text.as_bytes()),
            None => self.capture = None,
        }
    }

    pub fn finish(self) {
        self.capture.map(Capture::finish);
    }
}
