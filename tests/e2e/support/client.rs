//! A bare HTTP client, which can send what a proper one would not.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

use super::Project;

const PATIENCE: Option<Duration> = Some(Duration::from_secs(120));

pub enum Client {
    Socket(PathBuf),
    Tcp(String),
}

impl Client {
    pub fn local(project: &Project) -> Self {
        Self::Socket(project.path(".flatrun/socket"))
    }

    /// `ready` is the line that `serve` printed.
    pub fn tcp(ready: &Value) -> Self {
        Self::Tcp(ready["url"].as_str().unwrap().trim_start_matches("http://").to_owned())
    }

    pub fn get(&self, path: &str) -> (u16, Value) {
        self.call(&format!("GET {path}"), &[], "")
    }

    pub fn post(&self, path: &str, body: &str) -> (u16, Value) {
        self.call(&format!("POST {path}"), &[&format!("Content-Length: {}", body.len())], body)
    }

    pub fn call(&self, request: &str, headers: &[&str], body: &str) -> (u16, Value) {
        let (status, rest) = self.open(request, headers, body);
        (status, serde_json::Deserializer::from_reader(rest).into_iter().next().unwrap().unwrap())
    }

    /// The status, and the body still to be read. In HTTP/1.0 it comes with no chunks.
    pub fn open(&self, request: &str, headers: &[&str], body: &str) -> (u16, impl BufRead + use<>) {
        let request = [&[&*format!("{request} HTTP/1.0")], headers, &["", body]].concat().join("\r\n");
        let stream: Box<dyn Read> = match self {
            Self::Socket(path) => {
                let mut stream = UnixStream::connect(path).unwrap();
                stream
                    .set_read_timeout(PATIENCE)
                    .and_then(|()| stream.write_all(request.as_bytes()))
                    .unwrap();
                Box::new(stream)
            }
            Self::Tcp(address) => {
                let mut stream = TcpStream::connect(address).unwrap();
                stream
                    .set_read_timeout(PATIENCE)
                    .and_then(|()| stream.write_all(request.as_bytes()))
                    .unwrap();
                Box::new(stream)
            }
        };
        let mut response = BufReader::new(stream);
        let lines = response.by_ref().lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        (head[0].split(' ').nth(1).unwrap().parse().unwrap(), response)
    }
}
