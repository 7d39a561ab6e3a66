//! A model's reasoning, as lines that are marked and dim.

use console::style;

use super::text::full_line;
use crate::cli::output::harmless;

/// It tells reasoning from the reply where there is no colour.
const MARK: &str = "  ~ ";

#[derive(Default)]
pub(super) struct Reasoning {
    /// What has yet to fill a line.
    unfinished: String,
}

impl Reasoning {
    /// The lines that `text` completes.
    pub fn push(&mut self, text: &str, width: usize) -> Vec<String> {
        self.unfinished.push_str(&harmless(text).replace('\t', "    "));
        let lines = std::iter::from_fn(|| full_line(&mut self.unfinished, width - MARK.len()));
        lines.filter_map(|line| marked(&line)).collect()
    }

    pub fn unfinished(&self) -> Option<String> {
        marked(&self.unfinished)
    }

    /// The last line, however short.
    pub fn end(&mut self) -> Vec<String> {
        Vec::from_iter(marked(&std::mem::take(&mut self.unfinished)))
    }
}

fn marked(line: &str) -> Option<String> {
    (!line.trim().is_empty()).then(|| style(format!("{MARK}{line}")).dim().to_string())
}
