//! Where the conversation is shown and typed: a terminal, or plain lines in and out.

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use console::style;
use tokio::io::{AsyncBufReadExt, BufReader, Split, Stdin};

use super::terminal::{self, Key, Terminal};
use crate::cli::output::harmless;

pub(super) enum Screen {
    Terminal(Terminal),
    Piped { lines: Split<BufReader<Stdin>>, silent: bool },
}

impl Screen {
    /// With `json`, stdout carries only records, so the conversation is not printed.
    pub fn open(json: bool) -> Result<Self> {
        if json || !io::stdin().is_terminal() || !io::stdout().is_terminal() {
            return Ok(Self::Piped { lines: BufReader::new(tokio::io::stdin()).split(b'\n'), silent: json });
        }
        Ok(Self::Terminal(Terminal::open()?))
    }

    pub fn is_terminal(&self) -> bool {
        matches!(self, Self::Terminal(_))
    }

    pub fn width(&self) -> usize {
        if self.is_terminal() { terminal::size().0 - 2 } else { usize::MAX }
    }

    pub async fn next(&mut self) -> Result<Key> {
        Ok(match self {
            Self::Piped { lines, .. } => match lines.next_segment().await? {
                Some(line) => Key::Line(String::from_utf8_lossy(&line).into_owned()),
                None => Key::End,
            },
            Self::Terminal(terminal) => terminal.next().await?,
        })
    }

    pub fn print(&mut self, lines: &[String]) -> Result<()> {
        match self {
            Self::Piped { silent: true, .. } => {}
            Self::Piped { .. } => lines.iter().try_for_each(|line| writeln!(io::stdout(), "{line}"))?,
            Self::Terminal(_) if lines.is_empty() => {}
            Self::Terminal(terminal) => terminal.print(lines)?,
        }
        Ok(())
    }

    /// Without a terminal it goes to stderr, so that whatever reads stdout cannot take it for the reply.
    pub fn print_reasoning(&mut self, lines: &[String]) -> Result<()> {
        match self {
            Self::Piped { silent: false, .. } => lines
                .iter()
                .try_for_each(|line| Ok(writeln!(io::stderr(), "{}", console::strip_ansi_codes(line))?)),
            _ => self.print(lines),
        }
    }

    pub fn note(&mut self, text: &str) -> Result<()> {
        match self {
            Self::Piped { .. } => Ok(writeln!(io::stderr(), "{}", harmless(text))?),
            Self::Terminal(_) => self.print(&[style(harmless(text)).dim().to_string()]),
        }
    }

    /// `unfinished` is the line that is being streamed. It is drawn above the prompt, and drawn again as it grows.
    pub fn set_prompt(&mut self, prompt: &str, unfinished: &str) -> Result<()> {
        if let Self::Terminal(terminal) = self {
            terminal.set_prompt(prompt, unfinished)?;
        }
        Ok(())
    }
}
