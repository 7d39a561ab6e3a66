//! A command's output as the lines that a terminal would be left showing. Only colours get through.

use console::{Color, Style};
use vte::{Params, Parser, Perform};

use crate::cli::output::is_control;

/// Characters that are kept of a line.
const WIDEST: usize = 500;
const TAB: usize = 8;

#[derive(Default)]
pub(super) struct Printed {
    parser: Parser,
    line: Line,
}

#[derive(Default)]
struct Line {
    cells: Vec<(char, Look)>,
    column: usize,
    look: Look,
    ended: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Look {
    colour: Option<u8>,
    bold: bool,
}

impl Printed {
    /// The lines that `text` ends.
    pub fn push(&mut self, text: &str) -> Vec<String> {
        self.parser.advance(&mut self.line, text.as_bytes());
        std::mem::take(&mut self.line.ended)
    }

    pub fn finish(&mut self) -> Vec<String> {
        if !self.line.cells.is_empty() {
            self.line.execute(b'\n');
        }
        std::mem::take(&mut self.line.ended)
    }
}

impl Perform for Line {
    fn print(&mut self, character: char) {
        if is_control(character) || self.column > WIDEST {
            return;
        }
        self.cells.resize(self.cells.len().max(self.column + 1), (' ', Look::default()));
        self.cells[self.column] = (if self.column == WIDEST { '…' } else { character }, self.look);
        self.column += 1;
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\r' => self.column = 0,
            b'\t' => self.column += TAB - self.column % TAB,
            0x08 => self.column = self.column.saturating_sub(1),
            b'\n' => {
                let runs = self.cells.chunk_by(|one, other| one.1 == other.1).map(|run| {
                    let Look { colour, bold } = run[0].1;
                    let style =
                        colour.map_or_else(Style::new, |colour| Style::new().fg(Color::Color256(colour)));
                    let text: String = run.iter().map(|(character, _)| character).collect();
                    if bold { style.bold() } else { style }.apply_to(text).to_string()
                });
                self.ended.push(runs.collect::<String>().trim_end().to_owned());
                (self.cells, self.column) = Default::default();
            }
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, private: &[u8], _: bool, action: char) {
        let mut numbers = params.iter().flatten().copied();
        match action {
            _ if !private.is_empty() => {}
            'm' => {
                while let Some(number) = numbers.next() {
                    match number {
                        0 => self.look = Look::default(),
                        1 | 22 => self.look.bold = number == 1,
                        30..=37 => self.look.colour = Some(number as u8 - 30),
                        90..=97 => self.look.colour = Some(number as u8 - 82),
                        39 => self.look.colour = None,
                        38 | 48 => {
                            // One number from a palette, or three for red, green and blue.
                            let is_from_palette = numbers.next() == Some(5);
                            let colour =
                                if is_from_palette { numbers.next() } else { numbers.nth(2).and(None) };
                            self.look.colour =
                                if number == 38 { colour.map(|it| it as u8) } else { self.look.colour };
                        }
                        _ => {}
                    }
                }
            }
            'K' if numbers.next().unwrap_or(0) == 0 => self.cells.truncate(self.column),
            'K' => self.cells.clear(),
            'G' => self.column = usize::from(numbers.next().unwrap_or(1).max(1)) - 1,
            'C' => self.column += usize::from(numbers.next().unwrap_or(1).max(1)),
            'D' => self.column = self.column.saturating_sub(numbers.next().unwrap_or(1).max(1).into()),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_line_is_what_was_written_last_however_it_arrives() {
        let text =
            "10%\r100%\r\n\x1b[31mred\x1b[0m\ta\x08b\nold line\r\x1b[Kné\x1b]0;title\x07\x1b[2J\u{202e}w";
        let mut printed = super::Printed::default();
        let mut lines: Vec<_> = text.chars().flat_map(|each| printed.push(&each.to_string())).collect();
        lines.extend(printed.finish());
        let lines: Vec<_> = lines.iter().map(|line| console::strip_ansi_codes(line)).collect();
        assert_eq!(lines, ["100%", "red     b", "néw"]);
    }
}
