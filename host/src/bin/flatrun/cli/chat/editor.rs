//! The message that is being typed. It may have several lines.

use console::measure_text_width;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::cli::output::is_control;

#[derive(Default)]
pub(super) struct Editor {
    pub text: String,
    cursor: usize,
    /// Earlier messages, oldest first, and how far back the one in `text` is.
    history: Vec<String>,
    back: usize,
    /// What was typed before going back.
    set_aside: String,
}

impl Editor {
    pub fn insert(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        self.text.insert_str(self.cursor, &text);
        self.cursor += text.len();
    }

    pub fn take(&mut self) -> String {
        (self.cursor, self.back) = (0, 0);
        std::mem::take(&mut self.text)
    }

    pub fn remember(&mut self, message: &str) {
        if !message.trim().is_empty() && self.history.last().is_none_or(|last| last != message) {
            self.history.push(message.to_owned());
        }
    }

    /// With the keys of a shell.
    pub fn edit(&mut self, key: KeyEvent) {
        let (before, after) = self.text.split_at(self.cursor);
        let left = before.char_indices().next_back().map_or(0, |(at, _)| at);
        let right = self.cursor + after.chars().next().map_or(0, char::len_utf8);
        let word_left = before.trim_end().trim_end_matches(|each: char| !each.is_whitespace()).len();
        let word_right =
            self.text.len() - after.trim_start().trim_start_matches(|each: char| !each.is_whitespace()).len();
        let start = before.rfind('\n').map_or(0, |at| at + 1);
        let end = self.cursor + after.find('\n').unwrap_or(after.len());
        let (control, alt) =
            (key.modifiers.contains(KeyModifiers::CONTROL), key.modifiers.contains(KeyModifiers::ALT));
        match (key.code, control, alt) {
            (KeyCode::Left, false, false) | (KeyCode::Char('b'), true, _) => self.cursor = left,
            (KeyCode::Right, false, false) | (KeyCode::Char('f'), true, _) => self.cursor = right,
            (KeyCode::Left, ..) | (KeyCode::Char('b'), _, true) => self.cursor = word_left,
            (KeyCode::Right, ..) | (KeyCode::Char('f'), _, true) => self.cursor = word_right,
            (KeyCode::Home, ..) | (KeyCode::Char('a'), true, _) => self.cursor = start,
            (KeyCode::End, ..) | (KeyCode::Char('e'), true, _) => self.cursor = end,
            (KeyCode::Backspace, _, true) | (KeyCode::Char('w'), true, _) => {
                self.remove(word_left..self.cursor)
            }
            (KeyCode::Backspace, ..) | (KeyCode::Char('h'), true, _) => self.remove(left..self.cursor),
            (KeyCode::Delete, ..) | (KeyCode::Char('d'), true, _) => self.remove(self.cursor..right),
            (KeyCode::Char('u'), true, _) => self.remove(start..self.cursor),
            (KeyCode::Char('k'), true, _) => self.remove(self.cursor..end),
            (KeyCode::Up, ..) if start > 0 => self.cursor = start - 1,
            (KeyCode::Down, ..) if end < self.text.len() => self.cursor = end + 1,
            (KeyCode::Up, ..) if self.back < self.history.len() => self.recall(self.back + 1),
            (KeyCode::Down, ..) if self.back > 0 => self.recall(self.back - 1),
            (KeyCode::Tab, ..) => self.insert("\t"),
            (KeyCode::Char(typed), false, false) => self.insert(typed.encode_utf8(&mut [0; 4])),
            _ => {}
        }
    }

    /// The rows that it takes after `prompt`, and the cursor's row and column.
    pub fn rows(&self, prompt: &str, width: usize) -> (Vec<String>, (usize, usize)) {
        let (mut rows, mut used, mut cursor) = (vec![String::new()], 0, None);
        let typed = self.text.char_indices().map(|(at, each)| (Some(at), each));
        for (at, each) in prompt.chars().map(|each| (None, each)).chain(typed) {
            let shown = match each {
                '\n' => String::new(),
                '\t' => "    ".to_owned(),
                _ if is_control(each) => each.escape_default().collect(),
                _ => each.into(),
            };
            let size = measure_text_width(&shown);
            if used + size >= width {
                rows.push(String::new());
                used = 0;
            }
            cursor = cursor.or((at == Some(self.cursor)).then_some((rows.len() - 1, used)));
            rows.last_mut().into_iter().for_each(|row| row.push_str(&shown));
            used += size;
            if each == '\n' {
                rows.push(String::new());
                used = 0;
            }
        }
        let end = (rows.len() - 1, used);
        (rows, cursor.unwrap_or(end))
    }

    fn remove(&mut self, range: std::ops::Range<usize>) {
        self.cursor = range.start;
        self.text.replace_range(range, "");
    }

    fn recall(&mut self, back: usize) {
        if self.back == 0 {
            self.set_aside = std::mem::take(&mut self.text);
        }
        self.text = self.history.get(self.history.len() - back).unwrap_or(&self.set_aside).clone();
        (self.back, self.cursor) = (back, self.text.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_edit_a_draft_of_several_lines() {
        let mut editor = Editor::default();
        editor.remember("earlier");
        editor.insert("one\r\ntwo 漢字");
        let control = |letter| KeyEvent::new(KeyCode::Char(letter), KeyModifiers::CONTROL);
        for key in [KeyCode::Left.into(), KeyCode::Backspace.into(), control('w'), KeyCode::Char('é').into()]
        {
            editor.edit(key);
        }
        assert_eq!(editor.rows("> ", 5), (["> on", "e", "é字"].map(String::from).into(), (2, 1)));
        for (key, text) in [(KeyCode::Up, "one\né字"), (KeyCode::Up, "earlier"), (KeyCode::Down, "one\né字")]
        {
            editor.edit(key.into());
            assert_eq!(editor.text, text);
        }
    }
}
