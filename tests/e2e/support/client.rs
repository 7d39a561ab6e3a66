//! A bare HTTP client, which can send what a proper one would not.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use super::{PATIENCE, Project, until};

#[derive(Clone, PartialEq)]
pub enum Client {
    Socket(PathBuf),
    Tcp { address: String, token: Option<String> },
}

trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

impl Client {
    pub fn local(project: &Project) -> Self {
        Self::Socket(project.path(".flatrun/socket"))
    }

    /// `ready` is the line that `serve` printed. This client does not send the token.
    pub fn tcp(ready: &Value) -> Self {
        Self::Tcp { address: address(ready), token: None }
    }

    pub fn authorized(ready: &Value) -> Self {
        Self::Tcp { address: address(ready), token: Some(ready["token"].as_str().unwrap().to_owned()) }
    }

    pub fn get(&self, path: &str) -> (u16, Value) {
        self.call(&format!("GET {path}"), &[], "")
    }

    pub fn post(&self, path: &str, body: &str) -> (u16, Value) {
        self.call(&format!("POST {path}"), &[&format!("Content-Length: {}", body.len())], body)
    }

    pub fn text(&self, path: &str) -> String {
        io::read_to_string(self.open(&format!("GET {path}"), &[], "").1).unwrap()
    }

    pub fn send(&self, session: &str, message: &Value) -> (u16, Value) {
        self.post(&format!("/v1/sessions/{session}/messages"), &message.to_string())
    }

    /// Has the puppet start on `steps`, and returns once the message is stored.
    #[track_caller]
    pub fn submit(&self, session: &str, steps: Value) {
        let (status, answer) = self.send(session, &json!({ "body": { "do": steps } }));
        assert_eq!(status, 202, "{answer}");
    }

    pub fn call(&self, request: &str, headers: &[&str], body: &str) -> (u16, Value) {
        let (status, rest) = self.open(request, headers, body);
        (status, serde_json::Deserializer::from_reader(rest).into_iter().next().unwrap().unwrap())
    }

    /// The status, and the body still to be read. In HTTP/1.0 it comes with no chunks.
    pub fn open(&self, request: &str, headers: &[&str], body: &str) -> (u16, impl BufRead + use<>) {
        let mut stream = self.connect(PATIENCE).unwrap();
        stream.write_all((self.head(request, headers) + body).as_bytes()).unwrap();
        let mut response = BufReader::new(stream);
        let lines = response.by_ref().lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        (head[0].split(' ').nth(1).unwrap().parse().unwrap(), response)
    }

    /// The status and the body, unless the host goes away or `patience` runs out first.
    pub fn try_post(&self, path: &str, body: &[u8], patience: Duration) -> Option<(u16, Value)> {
        let mut stream = self.connect(patience).ok()?;
        let head = self.head(&format!("POST {path}"), &[&format!("Content-Length: {}", body.len())]);
        // A host may refuse before it has read all, and then its answer is there all the same.
        let (_sent, mut response) = (stream.write_all(&[head.as_bytes(), body].concat()), Vec::new());
        let _read = stream.read_to_end(&mut response);
        let (head, body) = str::from_utf8(&response).ok()?.split_once("\r\n\r\n")?;
        Some((head.split(' ').nth(1)?.parse().ok()?, serde_json::from_str(body).ok()?))
    }

    /// All of the session's records. A session that does not exist has none.
    #[track_caller]
    pub fn journal(&self, session: &str) -> Vec<Value> {
        let mut records = Vec::new();
        loop {
            match self.get(&format!("/v1/sessions/{session}/log?after={}", records.len())) {
                (200, Value::Array(page)) if !page.is_empty() => records.extend(page),
                (200 | 404, _) => return records,
                refusal => panic!("cannot read the journal of `{session}`: {refusal:?}"),
            }
        }
    }

    /// The session's records of one kind.
    #[track_caller]
    pub fn records(&self, session: &str, kind: &str) -> Vec<Value> {
        self.journal(session).into_iter().filter(|record| record["kind"] == kind).collect()
    }

    /// Waits until the session has `count` records of a kind, and gives the last of them.
    #[track_caller]
    pub fn await_record(&self, session: &str, kind: &str, count: usize) -> Value {
        until(kind, || self.records(session, kind).into_iter().nth(count - 1))
    }

    fn head(&self, request: &str, headers: &[&str]) -> String {
        let mut head = format!("{request} HTTP/1.0\r\n");
        if let Self::Tcp { token: Some(token), .. } = self {
            head += &format!("Authorization: Bearer {token}\r\n");
        }
        headers.iter().fold(head, |head, header| head + header + "\r\n") + "\r\n"
    }

    fn connect(&self, patience: Duration) -> io::Result<Box<dyn Stream>> {
        let patience = Some(patience);
        Ok(match self {
            Self::Socket(path) => {
                let stream = UnixStream::connect(path)?;
                stream.set_read_timeout(patience).and(stream.set_write_timeout(patience))?;
                Box::new(stream)
            }
            Self::Tcp { address, .. } => {
                let stream = TcpStream::connect(address)?;
                stream.set_read_timeout(patience).and(stream.set_write_timeout(patience))?;
                Box::new(stream)
            }
        })
    }
}

fn address(ready: &Value) -> String {
    ready["url"].as_str().unwrap().trim_start_matches("http://").to_owned()
}
