//! The processor time and memory of a host whose agents all stream an answer at once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use eventsource_stream::Eventsource;
use futures_util::StreamExt;
use futures_util::future::{OptionFuture, join_all};
use reqwest::Response;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Barrier;

use crate::scratch;
use crate::served::{Served, flatrun};

const AGENTS: usize = 1000;
/// Each answer has 400 pieces, at 20 a second.
const PIECES: usize = 400;
const BETWEEN_PIECES: Duration = Duration::from_millis(50);
const PIECE: &str = "word ";

pub async fn measure() {
    flatrun_system::open_files::raise_limit();
    for is_followed in [false, true] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let config = format!(
            "[model]\nprovider = 'openai'\nname = 'm'\nbase_url = 'http://{}/v1'\ncontext_window = 100000\n\
             limit = {AGENTS}\n\
             [[mapper]]\nname = 'agent'\ncomponent = 'builtin:agent'\nallow = ['model']",
            listener.local_addr().unwrap()
        );
        let dir = scratch();
        std::fs::write(dir.path().join("flatrun.toml"), config).unwrap();
        let (model, host) = (tokio::spawn(serve_model(listener)), Served::start_as(&mut flatrun(dir.path())));
        assert_eq!(ask(&host, "first").await, PIECE);

        let (idle_mb, time_before, began) = (host.resident_mb(), host.processor_time(), Instant::now());
        let agent = async |number: usize| {
            let session = format!("s{number}");
            let events = if is_followed { Some(host.follow(&session).await) } else { None };
            let follower = OptionFuture::from(events.map(read_to_the_end_of_the_turn));
            assert_eq!(tokio::join!(ask(&host, &session), follower).0, PIECE.repeat(PIECES));
        };
        join_all((0..AGENTS).map(agent)).await;
        let (time, took) = (host.processor_time() - time_before, began.elapsed());
        println!(
            "{AGENTS} agents, {}: {took:.1?} with {:.2} cores busy, {:.1?} a piece; {idle_mb:.0} MB before, {:.0} MB at most",
            if is_followed { "each followed" } else { "not followed" },
            time.div_duration_f64(took),
            time / (AGENTS * PIECES) as u32,
            host.peak_mb()
        );
        model.abort();
    }
}

async fn ask(host: &Served, session: &str) -> Value {
    let (_, mut answer) = host.post(session, &json!({ "body": "Tell a story.", "wait": true })).await;
    assert_eq!(answer["status"], "done", "{answer}");
    answer["reply"].take()
}

async fn read_to_the_end_of_the_turn(response: Response) {
    let mut events = response.bytes_stream().eventsource();
    while !events.next().await.unwrap().unwrap().data.contains(r#""kind":"turn-ended""#) {}
}

/// The first answer has one piece. The others begin only once every agent has asked.
async fn serve_model(listener: TcpListener) {
    let everyone = Arc::new(Barrier::new(AGENTS));
    stream_answer(listener.accept().await.unwrap().0, 1, Arc::new(Barrier::new(1))).await;
    loop {
        tokio::spawn(stream_answer(listener.accept().await.unwrap().0, PIECES, Arc::clone(&everyone)));
    }
}

async fn stream_answer(connection: TcpStream, pieces: usize, everyone: Arc<Barrier>) {
    connection.set_nodelay(true).unwrap();
    let (mut connection, mut line) = (BufReader::new(connection), String::new());
    while !line.ends_with("\r\n\r\n") {
        assert!(connection.read_line(&mut line).await.unwrap() > 0);
    }
    everyone.wait().await;
    let event = |choice: Value| format!("data: {}\n\n", json!({ "choices": [choice] }));
    let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";
    connection.write_all(head.as_bytes()).await.unwrap();
    // Real streams do not keep time with each other.
    tokio::time::sleep(BETWEEN_PIECES.mul_f64(fastrand::f64())).await;
    let piece = event(json!({ "index": 0, "delta": { "content": PIECE } }));
    let mut ticks = tokio::time::interval(BETWEEN_PIECES);
    for _ in 0..pieces {
        ticks.tick().await;
        connection.write_all(piece.as_bytes()).await.unwrap();
    }
    let end = event(json!({ "index": 0, "delta": {}, "finish_reason": "stop" })) + "data: [DONE]\n\n";
    connection.write_all(end.as_bytes()).await.unwrap();
    connection.shutdown().await.unwrap();
    // To close with the request's body unread would reset the connection.
    let _host_may_reset_it = tokio::io::copy(&mut connection, &mut tokio::io::sink()).await;
}
