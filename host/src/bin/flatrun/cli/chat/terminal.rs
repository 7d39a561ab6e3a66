//! A terminal in raw mode: output above, and below it the line that is being streamed and the message being typed.

use std::io::{self, Write};
use std::time::Duration;

use crossterm::event::{
    DisableBracketedPaste, EnableBracketedPaste, Event, EventStream, KeyCode, KeyModifiers,
};
use crossterm::{cursor, execute, queue, terminal};
use futures_util::StreamExt;

use super::editor::Editor;

/// Some terminals do not mark a paste. So an Enter counts as pasted if another key follows this soon.
const PASTE_GAP: Duration = Duration::from_millis(10);

pub(super) enum Key {
    Line(String),
    Interrupt,
    End,
}

pub(super) struct Terminal {
    events: EventStream,
    editor: Editor,
    prompt: String,
    unfinished: String,
    /// How many of the rows that get redrawn lie above the cursor.
    above: u16,
    /// Whether the last key was an Enter that is yet to be acted on.
    entered: bool,
}

impl Terminal {
    pub fn open() -> io::Result<Self> {
        terminal::enable_raw_mode()?;
        let (editor, prompt, unfinished) = Default::default();
        let opened =
            Self { events: EventStream::new(), editor, prompt, unfinished, above: 0, entered: false };
        execute!(io::stdout(), EnableBracketedPaste).map(|()| opened)
    }

    /// It may be dropped at any time with no key lost.
    pub async fn next(&mut self) -> io::Result<Key> {
        loop {
            // A burst of keys is drawn once, when it is over.
            let gap = if self.entered { PASTE_GAP } else { Duration::ZERO };
            let event = match tokio::time::timeout(gap, self.events.next()).await {
                Ok(event) => event,
                Err(_) if self.entered => return self.submit(),
                Err(_) => {
                    self.print(&[])?;
                    self.events.next().await
                }
            };
            let key = match event.transpose()? {
                None => return Ok(Key::End),
                Some(Event::Key(key)) if !key.is_release() => Ok(key),
                Some(Event::Paste(text)) => Err(text),
                Some(_) => continue,
            };
            if std::mem::take(&mut self.entered) {
                self.editor.insert("\n");
            }
            match key.map(|key| (key.code, key.modifiers, key)) {
                Err(pasted) => self.editor.insert(&pasted),
                Ok(
                    (KeyCode::Enter, KeyModifiers::NONE, _) | (KeyCode::Char('j'), KeyModifiers::CONTROL, _),
                ) => self.entered = true,
                Ok((KeyCode::Enter, ..)) => self.editor.insert("\n"),
                Ok((KeyCode::Char('c'), KeyModifiers::CONTROL, _)) => {
                    self.editor.take();
                    return Ok(Key::Interrupt);
                }
                Ok((KeyCode::Char('d'), KeyModifiers::CONTROL, _)) if self.editor.text.is_empty() => {
                    return Ok(Key::End);
                }
                Ok((KeyCode::Char('l'), KeyModifiers::CONTROL, _)) => {
                    execute!(io::stdout(), terminal::Clear(terminal::ClearType::All), cursor::MoveTo(0, 0))?;
                }
                Ok((.., key)) => self.editor.edit(key),
            }
        }
    }

    pub fn set_prompt(&mut self, prompt: &str, unfinished: &str) -> io::Result<()> {
        if (prompt, unfinished) == (&self.prompt, &self.unfinished) {
            return Ok(());
        }
        (self.prompt, self.unfinished) = (prompt.to_owned(), unfinished.to_owned());
        self.print(&[])
    }

    /// The lines take the place of the one that was being streamed.
    pub fn print(&mut self, lines: &[String]) -> io::Result<()> {
        let mut out = Vec::new();
        self.erase(&mut out)?;
        if !lines.is_empty() {
            self.unfinished.clear();
            write!(out, "{}\r\n", lines.join("\n").replace('\n', "\r\n"))?;
        }
        let (width, height) = size();
        let (rows, (row, column)) = self.editor.rows(&self.prompt, width);
        // A row that has scrolled off could not be erased.
        let first = (row + 3).saturating_sub(height);
        let streamed = Some(self.unfinished.clone()).filter(|it| !it.is_empty());
        let lead = usize::from(streamed.is_some());
        let rows: Vec<_> =
            streamed.into_iter().chain(rows.into_iter().skip(first).take(height - 2)).collect();
        write!(out, "{}", rows.join("\r\n"))?;
        self.above = (lead + row - first) as u16;
        if let up @ 1.. = rows.len() as u16 - 1 - self.above {
            queue!(out, cursor::MoveUp(up))?;
        }
        queue!(out, cursor::MoveToColumn(column as u16))?;
        io::stdout().write_all(&out).and_then(|()| io::stdout().flush())
    }

    fn erase(&mut self, out: &mut impl Write) -> io::Result<()> {
        if let up @ 1.. = std::mem::take(&mut self.above) {
            queue!(out, cursor::MoveUp(up))?;
        }
        queue!(out, cursor::MoveToColumn(0), terminal::Clear(terminal::ClearType::FromCursorDown))
    }

    /// The message stays on the screen, below what had been streamed.
    fn submit(&mut self) -> io::Result<Key> {
        let streamed = Some(self.unfinished.clone()).filter(|it| !it.is_empty());
        let lines: Vec<_> =
            streamed.into_iter().chain(self.editor.rows(&self.prompt, usize::MAX).0).collect();
        let message = self.editor.take();
        self.editor.remember(&message);
        self.entered = false;
        self.print(&lines).map(|()| Key::Line(message))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _leaving_anyway =
            self.erase(&mut io::stdout()).and_then(|()| execute!(io::stdout(), DisableBracketedPaste));
        let _leaving_anyway = terminal::disable_raw_mode();
    }
}

/// Columns and rows. A terminal that nobody has sized says 0.
pub(super) fn size() -> (usize, usize) {
    let (width, height) = terminal::size().ok().filter(|(width, _)| *width > 0).unwrap_or((80, 24));
    (usize::from(width).max(20), usize::from(height).max(4))
}
