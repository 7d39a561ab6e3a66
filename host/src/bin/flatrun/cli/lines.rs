//! Reads a JSON Lines file whole, so that a broken line is found before any message is sent.

use std::io::{BufRead, Read};

use flatrun::limits::VALUE;

use flatrun::{Error, Json};

/// The limit on a message, with room for a line's padding and end.
const LONGEST_LINE: u64 = VALUE as u64 + 1024;

pub(super) fn read(name: &str, mut input: impl BufRead) -> Result<Vec<Json>, Error> {
    let (mut values, mut line) = (Vec::new(), Vec::new());
    for number in 1.. {
        let at = |why: &dyn std::fmt::Display| format!("{name}, line {number}: {why}");
        let too_large =
            || Error::TooLarge(at(&format_args!("the message is over the limit of {VALUE} bytes")));
        line.clear();
        match input.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line) {
            Ok(0) => break,
            Ok(read) if read as u64 == LONGEST_LINE => return Err(too_large()),
            Ok(_) => {}
            Err(why) => return Err(Error::Invalid(at(&why))),
        }
        let text = str::from_utf8(&line)
            .map_err(|_| Error::Invalid(at(&"this is not UTF-8 text; save the file as UTF-8")))?;
        let text = text.trim_start_matches('\u{feff}').trim_end();
        if text.is_empty() {
            continue;
        }
        let value =
            Json::parse(text).map_err(|why| Error::Invalid(at(&why.to_string().replace("line 1 ", ""))))?;
        if value.as_str().len() > VALUE {
            return Err(too_large());
        }
        values.push(value);
    }
    Ok(values)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_as_people_save_it_reads_as_a_clean_one() {
        let clean = read("f", &b"{\"a\":1}\n\"b\"\n"[..]).unwrap();
        assert_eq!(read("f", "\u{feff}\r\n{\"a\": 1} \r\n\r\n \t\r\n\"b\"".as_bytes()).unwrap(), clean);
    }

    #[test]
    fn a_bad_line_is_named() {
        let refusal = |bytes: &[u8]| read("f", bytes).unwrap_err().to_string();
        assert_eq!(
            refusal(b"1\n\n{\"a\":\n"),
            "f, line 3: not valid JSON: EOF while parsing a value at column 5"
        );
        assert!(refusal(b"\xff\xfe1\0\n\0").contains("line 1: this is not UTF-8"));
        let endless = read("f", std::io::BufReader::new(std::io::repeat(b'1')));
        assert!(matches!(endless, Err(Error::TooLarge(why)) if why.contains("8388608")));
    }
}
