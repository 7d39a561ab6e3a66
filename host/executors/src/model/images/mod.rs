//! Converts or leaves out a context's images, so that the provider accepts them.

mod cache;
mod convert;
mod limits;
mod structure;

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

use flatrun_config::ModelConfig;
use flatrun_kernel::cell::{Attachment, Cell, Content, ToolResult};

use self::cache::Attachments;
use self::convert::Verdict;
use self::limits::Limits;
use super::ModelContext;
use super::prompt::add_line;
use super::server::Server;

const MISSING: &str = "its bytes cannot be read from the store";
const TOO_MANY: &str = "one request cannot hold it and the newer images";

/// Afterwards, each attachment that `is_image` can be sent under its media type, and `context.blob` returns
/// its bytes without blocking. Every other image has become a line of text. The cells keep their number and
/// order.
pub(super) async fn fit(context: &mut ModelContext, config: &ModelConfig) {
    let Some(server) = Server::of(config) else { return };
    let store = Attachments { blob: Arc::clone(&context.blob), limits: Limits::of(server) };
    let (verdicts, left_out) = verdicts_on(&context.cells, &store).await;
    let mut writer = Writer { store, left_out, shown: HashMap::new(), notices: &mut context.notices };
    let mut verdicts = verdicts.into_iter();
    for cell in &mut context.cells {
        if let Cell::User(content) | Cell::ToolResult(ToolResult { content, .. }) = cell {
            for (attachment, verdict) in mem::take(&mut content.attachments).into_iter().zip(&mut verdicts) {
                writer.write(content, attachment, verdict).await;
            }
        }
    }
    let shown = writer.shown;
    context.blob = Arc::new(move |digest| shown.get(digest).map(|file| file.to_vec()));
}

/// A verdict on each attachment in turn, and how many of the oldest images there is no room for.
async fn verdicts_on(cells: &[Cell], store: &Attachments) -> (Vec<Verdict>, usize) {
    let (mut verdicts, mut groups, mut group) = (Vec::new(), Vec::new(), Vec::new());
    for cell in cells {
        if matches!(cell, Cell::Assistant(_)) {
            groups.push(mem::take(&mut group));
        }
        for attachment in cell.attachments() {
            // A tool result that was cut has its full text attached by the host. That is never an image, so
            // it is not read.
            let is_text = matches!(cell, Cell::ToolResult(_)) && attachment.media_type == "text/plain";
            let verdict = if is_text { None } else { store.verdict(&attachment.digest).await };
            let verdict = verdict.unwrap_or_else(|| Err(MISSING.to_owned()));
            group.extend(verdict.as_ref().map(|image| image.size));
            verdicts.push(verdict);
        }
    }
    groups.push(group);
    (verdicts, store.limits.left_out(&groups))
}

struct Writer<'a> {
    store: Attachments,
    /// How many more images are left out.
    left_out: usize,
    /// What is sent, by the digest of the original.
    shown: HashMap<String, Arc<[u8]>>,
    notices: &'a mut Vec<String>,
}

impl Writer<'_> {
    /// Puts `attachment` back into `content`, or a line in its place.
    async fn write(&mut self, content: &mut Content, mut attachment: Attachment, verdict: Verdict) {
        let image = match verdict {
            Ok(image) => image,
            Err(why) if attachment.is_image() => return self.refuse(content, &attachment, &why),
            Err(_) => return content.attachments.push(attachment),
        };
        if self.left_out > 0 {
            self.left_out -= 1;
            add_remark(content, &attachment, &format!("not shown: {TOO_MANY}"));
            let Limits { count, total_bytes, .. } = self.store.limits;
            return self.notify(format!(
                "The oldest images are not shown to the model: one request holds at most {count} images, of {} MB together.",
                total_bytes / 1_000_000
            ));
        }
        let file = match self.shown.get(&attachment.digest) {
            Some(file) => Some(Arc::clone(file)),
            None if image.is_converted => self.store.converted(&attachment.digest).await,
            None => self.store.original(&attachment.digest).await,
        };
        let Some(file) = file else { return self.refuse(content, &attachment, MISSING) };
        if !image.remarks.is_empty() {
            add_remark(content, &attachment, &image.remarks.join("; "));
        }
        self.shown.insert(attachment.digest.clone(), file);
        image.media_type.clone_into(&mut attachment.media_type);
        content.attachments.push(attachment);
    }

    fn refuse(&mut self, content: &mut Content, attachment: &Attachment, why: &str) {
        add_remark(content, attachment, &format!("not shown: {why}"));
        let Attachment { media_type, digest, .. } = attachment;
        self.notify(format!("The attachment {digest:.12} ({media_type}) is not shown to the model: {why}."));
    }

    fn notify(&mut self, notice: String) {
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }
}

/// The line has the whole digest, so that the model can still pass the file to a tool.
fn add_remark(content: &mut Content, attachment: &Attachment, remark: &str) {
    let Attachment { media_type, digest, .. } = attachment;
    add_line(&mut content.text, &format!("[attachment: {media_type}, digest {digest}; {remark}]"));
}
