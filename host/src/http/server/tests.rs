//! Connections on loopback, with shorter time-outs than a host has.

use std::net::SocketAddr;

use axum::body::{Body, Bytes};
use axum::routing::{get, post};
use futures_util::stream;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{sleep, timeout};

use super::*;

const IDLE_TIMEOUT: Duration = Duration::from_millis(300);
/// Only a test that has hung waits this long.
const HUNG: Duration = Duration::from_secs(60);

/// With room for 4 connections, of which 3 may follow.
async fn serve(idle_timeout: Duration) -> (SocketAddr, Arc<Capacity>) {
    static NOISE: [u8; 1 << 16] = [b'x'; 1 << 16];
    let endless = || Body::from_stream(stream::repeat(Ok::<_, std::convert::Infallible>(&NOISE[..])));
    let router = Router::new()
        .route("/healthz", get(async || "healthy"))
        .route("/echo", post(async |body: Bytes| body))
        .route("/slow", get(async || (sleep(IDLE_TIMEOUT * 3).await, "worth the wait").1))
        .route("/never", get(std::future::pending::<()>))
        .route("/events", get(async move || ([(header::CONTENT_TYPE, "text/event-stream")], endless())));
    let (listener, capacity) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(Capacity::new(0)));
    let (address, acceptor) = (
        listener.local_addr().unwrap(),
        Acceptor { idle_timeout, ..Acceptor::new(router, capacity.clone()) },
    );
    tokio::spawn(acceptor.accept_all(move |context| poll_tcp(&listener, context)));
    (address, capacity)
}

async fn send(address: SocketAddr, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(text.as_bytes()).await.unwrap();
    stream
}

/// All that the host sends before it closes the connection.
async fn until_closed(mut stream: TcpStream) -> String {
    let mut text = String::new();
    timeout(HUNG, stream.read_to_string(&mut text)).await.unwrap().unwrap();
    text
}

async fn until(done: impl Fn() -> bool) {
    let polling = async {
        while !done() {
            sleep(Duration::from_millis(5)).await;
        }
    };
    timeout(HUNG, polling).await.unwrap();
}

#[tokio::test]
async fn a_silent_client_is_cut_off_and_one_that_waits_for_its_answer_is_not() {
    let cases = [
        ("", ""),
        ("GET /healthz HTTP/1.1\r\nHost", ""),
        ("GET /healthz HTTP/1.1\r\n\r\n", "healthy"),
        ("POST /echo HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf", "the client sent nothing for 300ms"),
        ("GET /slow HTTP/1.1\r\n\r\n", "worth the wait"),
    ];
    let check = async |(request, last_words): (&str, &str)| {
        let answer = until_closed(send(serve(IDLE_TIMEOUT).await.0, request).await).await;
        assert!(
            answer.ends_with(last_words) && answer.is_empty() == last_words.is_empty(),
            "{request}: {answer}"
        );
    };
    futures_util::future::join_all(cases.map(check)).await;
}

#[tokio::test]
async fn a_follower_that_stops_reading_loses_its_place() {
    let (address, capacity) = serve(IDLE_TIMEOUT).await;
    let _others = [capacity.followers.take(false).unwrap(), capacity.followers.take(false).unwrap()];
    let mut follower = send(address, "GET /events HTTP/1.1\r\n\r\n").await;
    let mut status = [0; 12];
    follower.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 200");
    until(|| capacity.followers.take(false).is_some()).await;
}

#[tokio::test]
async fn a_full_host_says_so_stays_healthy_and_makes_room_from_idle_connections() {
    let (address, capacity) = serve(HUNG * 2).await;
    let mut held = Vec::new();
    for request in ["GET /never HTTP/1.1\r\n\r\n"; 3].into_iter().chain([""]) {
        held.push(send(address, request).await);
    }
    let ask = async |path| until_closed(send(address, &format!("GET {path} HTTP/1.0\r\n\r\n")).await).await;
    let refusal = ask("/slow").await;
    assert!(refusal.contains(" 503 ") && refusal.contains("limit of 4 connections"), "{refusal}");
    assert!(ask("/healthz").await.ends_with("healthy"));
    assert!(capacity.connections.take(true).is_some());

    let served = async {
        while !ask("/slow").await.ends_with("worth the wait") {
            sleep(Duration::from_millis(50)).await;
        }
    };
    timeout(HUNG, served).await.unwrap();
    assert_eq!(until_closed(held.pop().unwrap()).await, "");
    assert!(held.iter().all(|waiting| waiting.try_read(&mut [0]).is_err()));
}
