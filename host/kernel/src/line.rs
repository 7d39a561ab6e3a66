//! A record as one line of JSON: `{"seq", "at", "kind", ...}`.
//!
//! Serde's own internal tagging buffers values, which would reorder keys and round numbers in the
//! JSON that programs gave us. So records are tagged externally, and the tag is moved here.

use serde::Deserialize;

use crate::record::Record;

#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub seq: u64,
    /// Unix milliseconds.
    pub at: u64,
    pub record: Record,
}

#[derive(Deserialize)]
pub struct Header<'a> {
    pub seq: u64,
    pub at: u64,
    pub kind: &'a str,
}

/// Appends the record and a newline to `out`.
pub fn write(out: &mut Vec<u8>, seq: u64, at: u64, record: &Record) {
    for (name, number) in [(r#"{"seq":"#, seq), (r#","at":"#, at)] {
        out.extend(name.as_bytes());
        serde_json::to_writer(&mut *out, &number).expect("a Vec takes any write");
    }
    out.extend(br#","kind""#);
    let tagged = out.len();
    serde_json::to_writer(&mut *out, record).expect("records are JSON");
    // `{"name":{fields}}` becomes `:"name",fields}`.
    out[tagged] = b':';
    out.pop();
    let fields = tagged + out[tagged..].iter().take_while(|&&byte| byte != b'{').count();
    if out[fields + 1] == b'}' {
        out.drain(fields - 1..=fields);
    } else {
        out[fields - 1] = b',';
        out.remove(fields);
    }
    out.push(b'\n');
}

pub fn read(line: &str) -> Result<Line, serde_json::Error> {
    let Header { seq, at, kind } = serde_json::from_str(line)?;
    let record = serde_json::from_str(&format!(r#"{{"{kind}":{line}}}"#))?;
    Ok(Line { seq, at, record })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::Json;
    use crate::program::ContextNeed;

    fn round_trip(record: Record) -> String {
        let mut out = Vec::new();
        write(&mut out, 7, 9, &record);
        let text = String::from_utf8(out).unwrap();
        assert_eq!(read(&text).unwrap(), Line { seq: 7, at: 9, record });
        text
    }

    #[test]
    fn a_line_is_flat_and_keeps_a_value_as_written() {
        let reply = Json::parse(r#"{"z":1.10,"a":18446744073709551616}"#).unwrap();
        assert_eq!(
            round_trip(Record::Replied { program: "p".into(), reply }),
            "{\"seq\":7,\"at\":9,\"kind\":\"replied\",\"program\":\"p\",\"reply\":{\"z\":1.10,\"a\":18446744073709551616}}\n"
        );
    }

    #[test]
    fn a_record_may_have_no_fields() {
        let text = round_trip(Record::ContextNeeded(ContextNeed::default()));
        assert_eq!(text, "{\"seq\":7,\"at\":9,\"kind\":\"context-needed\"}\n");
    }
}
