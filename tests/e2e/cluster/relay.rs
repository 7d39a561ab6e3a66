//! The network between one host and the test's database, which can fail.

use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use super::Postgres;

/// The first byte of a NotificationResponse, in PostgreSQL's protocol.
const NOTIFICATION: u8 = b'A';

/// Dropping it closes its connections, and loses what it was holding back.
pub struct Relay {
    /// Reaches the database through the relay.
    pub url: String,
    port: u16,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    /// How many more bytes the host may send before all falls silent.
    allowance: AtomicI64,
    loses_notifications: AtomicBool,
    lost: AtomicUsize,
    is_closed: AtomicBool,
}

impl Relay {
    pub fn to(database: &Postgres) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, target) = (listener.local_addr().unwrap().port(), database.port());
        let url = database.url().replace(&format!(":{target}/"), &format!(":{port}/")) + "?sslmode=disable";
        let state = Arc::new(State { allowance: i64::MAX.into(), ..State::default() });
        let shared = state.clone();
        thread::spawn(move || {
            for host in listener.incoming().flatten().take_while(|_| !shared.is_closed.load(SeqCst)) {
                let Ok(database) = TcpStream::connect(("127.0.0.1", target)) else { continue };
                pump(&shared, &host, &database, State::pass_request);
                pump(&shared, &database, &host, State::pass_response);
            }
        });
        Self { url, port, state }
    }

    /// After so many more bytes from the host nothing gets through either way, and no connection closes.
    pub fn cut_after(&self, bytes: i64) {
        self.state.allowance.store(bytes, SeqCst);
    }

    pub fn is_cut(&self) -> bool {
        self.state.is_cut()
    }

    pub fn mend(&self) {
        self.cut_after(i64::MAX);
    }

    pub fn lose_notifications(&self) {
        self.state.loses_notifications.store(true, SeqCst);
    }

    pub fn lost_notifications(&self) -> usize {
        self.state.lost.load(SeqCst)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.state.is_closed.store(true, SeqCst);
        let _wakes_the_listener = TcpStream::connect(("127.0.0.1", self.port));
    }
}

type Pass = fn(&State, &mut dyn Read) -> io::Result<Vec<u8>>;

/// `next` reads a piece, and returns the part of it that is to be forwarded.
fn pump(state: &Arc<State>, from: &TcpStream, to: &TcpStream, next: Pass) {
    let (state, mut from, mut to) =
        (state.clone(), BufReader::new(from.try_clone().unwrap()), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    thread::spawn(move || {
        loop {
            let piece = next(&state, &mut from);
            while state.is_cut() && !state.is_closed.load(SeqCst) {
                thread::sleep(Duration::from_millis(20));
            }
            if state.is_closed.load(SeqCst) || piece.and_then(|piece| to.write_all(&piece)).is_err() {
                break;
            }
        }
        let _may_be_closed = to.shutdown(Shutdown::Both);
    });
}

impl State {
    fn is_cut(&self) -> bool {
        self.allowance.load(SeqCst) <= 0
    }

    fn pass_request(&self, from: &mut dyn Read) -> io::Result<Vec<u8>> {
        let mut piece = [0; 16 << 10];
        let length = from.read(&mut piece)?;
        self.allowance.fetch_sub(length as i64, SeqCst);
        if length == 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(piece[..length].to_vec()) }
    }

    /// One message: its kind, then a length that counts itself.
    fn pass_response(&self, from: &mut dyn Read) -> io::Result<Vec<u8>> {
        let mut message = vec![0; 5];
        from.read_exact(&mut message)?;
        message.resize(1 + u32::from_be_bytes(message[1..].try_into().unwrap()) as usize, 0);
        from.read_exact(&mut message[5..])?;
        if message[0] == NOTIFICATION && self.loses_notifications.load(SeqCst) {
            self.lost.fetch_add(1, SeqCst);
            message.clear();
        }
        Ok(message)
    }
}
