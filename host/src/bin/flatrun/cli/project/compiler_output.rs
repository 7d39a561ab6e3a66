//! Shows what a compiler prints. It quotes source and dependencies, which must not drive the terminal.

use std::io::{self, BufRead, BufReader, Read, Write};

use crate::cli::output::harmless;

const CSI: &str = "\u{1b}[";

/// To stderr, a line at a time, until `printed` ends.
pub(super) fn relay(printed: impl Read) {
    for line in BufReader::new(printed).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(line.strip_suffix(b"\r").unwrap_or(&line));
        let _nowhere_to_tell = writeln!(io::stderr().lock(), "{}", only_colours(&line));
    }
}

/// Escapes every other control. No colour outlasts the line.
fn only_colours(line: &str) -> String {
    let mut pieces = line.split(CSI);
    let (mut shown, mut is_coloured) = (harmless(pieces.next().unwrap_or_default()), false);
    for piece in pieces {
        match piece.split_once('m').filter(|(codes, _)| is_colour(codes)) {
            Some((codes, text)) => {
                shown.extend([CSI, codes, "m", &harmless(text)]);
                is_coloured = !matches!(codes, "" | "0");
            }
            None => shown += &harmless(&format!("{CSI}{piece}")),
        }
    }
    if is_coloured {
        shown.extend([CSI, "0m"]);
    }
    shown
}

/// The colour and weight of text, but not such codes as hide it or make it blink.
fn is_colour(codes: &str) -> bool {
    let mut codes = codes.split(';').map(|code| match code {
        "" => Some(0),
        _ if code.starts_with('+') => None,
        _ => code.parse::<u8>().ok(),
    });
    while let Some(code) = codes.next() {
        match code {
            Some(0..=4 | 22..=24 | 30..=37 | 39 | 90..=97) => {}
            Some(38) if codes.next() == Some(Some(5)) && codes.next().flatten().is_some() => {}
            _ => return false,
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::only_colours;

    #[test]
    fn colours_stay_and_nothing_else_does() {
        let coloured = "\x1b[1m\x1b[38;5;9merror\x1b[0;1;31m:\té\x1b[m";
        assert_eq!(only_colours(coloured), coloured);
        assert_eq!(only_colours("\x1b[31mred"), "\x1b[31mred\x1b[0m");
        for control in
            ["\x1b[2Jm", "\x1b[1;8m", "\x1b[38;8m", "\x1b[>4;2m", "\x1b]0;m\x07", "\u{9b}1m", "\r", "\x1b["]
        {
            assert_eq!(only_colours(control), control.escape_default().to_string());
        }
    }
}
