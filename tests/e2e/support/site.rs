//! A web server on loopback that answers with any bytes.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::wait_until;

pub struct Site {
    address: SocketAddr,
    requests: Arc<Mutex<Vec<Request>>>,
}

#[derive(Clone)]
pub struct Request {
    pub head: String,
    pub body: Vec<u8>,
}

impl Site {
    /// Takes one request for each reply, in turn. An empty reply leaves its request unanswered.
    pub fn start(replies: Vec<Vec<u8>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { address: listener.local_addr().unwrap(), requests: Arc::default() };
        let requests = Arc::clone(&site.requests);
        std::thread::spawn(move || {
            for reply in replies {
                let (mut stream, mut head) = (BufReader::new(listener.accept().unwrap().0), String::new());
                while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).unwrap() > 0 {}
                let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
                let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
                stream.read_exact(&mut body).unwrap();
                requests.lock().unwrap().push(Request { head, body });
                stream.get_mut().write_all(&reply).unwrap();
                std::thread::spawn(move || stream.read_to_end(&mut Vec::new()));
            }
        });
        site
    }

    /// The table that grants it.
    pub fn grant(&self) -> String {
        format!("[http]\nhosts = ['{}']\n", self.address)
    }

    pub fn host(&self) -> String {
        self.address.to_string()
    }

    pub fn url(&self) -> String {
        format!("http://{}/", self.address)
    }

    /// An item of work that asks it.
    pub fn item(&self, method: &str) -> Value {
        json!({ "executor": "http", "input": { "url": self.url(), "method": method } })
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn await_requests(&self, count: usize) {
        wait_until("a request", || self.requests().len() >= count);
    }
}

/// Each line of `headers` ends in CRLF.
pub fn response(status: u16, headers: &str, body: &[u8]) -> Vec<u8> {
    let length = body.len();
    let head =
        format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n");
    [head.as_bytes(), body].concat()
}
