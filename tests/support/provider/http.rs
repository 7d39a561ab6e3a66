//! Just enough HTTP/1.1, by hand, so that a test can stall or break a response at any byte.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

pub struct Incoming {
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

pub struct Connection(BufReader<TcpStream>);

impl Connection {
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self(BufReader::new(stream)))
    }

    pub fn read(&mut self) -> io::Result<Incoming> {
        let mut lines = self.0.by_ref().lines();
        let first = lines.next().ok_or(ErrorKind::UnexpectedEof)??;
        let path = first.split([' ', '?']).nth(1).unwrap_or_default().to_owned();
        let mut headers = BTreeMap::new();
        while let Some((name, value)) = lines.next().ok_or(ErrorKind::UnexpectedEof)??.split_once(':') {
            headers.insert(name.to_lowercase(), value.trim().to_owned());
        }
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        self.0.read_exact(&mut body)?;
        Ok(Incoming { path, headers, body: String::from_utf8(body).unwrap() })
    }

    pub fn respond(&mut self, status: u16, headers: &[(String, String)], body: &str) -> io::Result<()> {
        let framing = format!("content-type: application/json\r\ncontent-length: {}", body.len());
        self.0.get_mut().write_all((head(status, headers, &framing) + body).as_bytes())
    }

    pub fn start_stream(&mut self, headers: &[(String, String)]) -> io::Result<()> {
        let framing = "content-type: text/event-stream\r\ntransfer-encoding: chunked";
        self.0.get_mut().write_all(head(200, headers, framing).as_bytes())
    }

    pub fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.0.get_mut().write_all(&[format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat())
    }

    pub fn end_stream(&mut self) -> io::Result<()> {
        self.0.get_mut().write_all(b"0\r\n\r\n")
    }

    pub fn closes_within(&self, time: Duration) -> io::Result<bool> {
        let stream = self.0.get_ref();
        stream.set_read_timeout(Some(time))?;
        let peeked = stream.peek(&mut [0]).map_err(|error| error.kind());
        let _ = stream.set_read_timeout(None);
        Ok(!matches!(
            peeked,
            Ok(1) | Err(ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
        ))
    }
}

fn head(status: u16, headers: &[(String, String)], framing: &str) -> String {
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    format!("HTTP/1.1 {status} Status\r\n{headers}{framing}\r\n\r\n")
}
