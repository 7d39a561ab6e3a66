//! `flatrun serve`.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use flatrun::{Builder, Error, Host};
use futures_util::future::OptionFuture;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::time::sleep;

use crate::cli::exit::Exit;
use crate::cli::output::{Output, one_line, waiting};
use crate::cli::signals::Signals;
use crate::cli::store_request::StoreRequest;
use flatrun::http::{Server, as_owner, refuse_all};

/// How long another command may keep the store from a host that is starting.
const TAKE_OVER: Duration = Duration::from_secs(5);
const AWAIT_DATABASE: Duration = Duration::from_millis(200);

pub(in crate::cli) async fn run(builder: Builder, listen: Option<String>, out: Output) -> Result<Exit> {
    let listener = match &listen {
        Some(address) => Some(bind(address).await.with_context(|| format!("cannot listen on {address}"))?),
        None => None,
    };
    let host = waiting("waiting for the store", wait_for_store(builder, listener.as_ref())).await?;
    flatrun::process::raise_open_file_limit();
    let mut server = Server::start(host)?;
    let result = serve(&mut server, listener, out).await;
    let closed = server.close_now().await;
    result.and_then(|exit| Ok(closed.map(|()| exit)?))
}

/// A host that was just killed may hold the address for a moment longer.
async fn bind(address: &str) -> std::io::Result<TcpListener> {
    let began = Instant::now();
    loop {
        match TcpListener::bind(address).await {
            Err(error) if error.kind() == std::io::ErrorKind::AddrInUse && began.elapsed() < TAKE_OVER => {
                sleep(Duration::from_millis(20)).await;
            }
            bound => return bound,
        }
    }
}

async fn wait_for_store(builder: Builder, listener: Option<&TcpListener>) -> Result<Host> {
    let away = match take_store(&builder).await {
        Err(away @ Error::Unavailable(_)) => away,
        held => return Ok(held?),
    };
    tracing::warn!("{away}; waiting for it");
    let refusing =
        listener.map(|it| refuse_all(it, Error::Unavailable("the host waits for its database".into())));
    let back = async {
        loop {
            sleep(AWAIT_DATABASE).await;
            match take_store(&builder).await {
                Err(Error::Unavailable(_)) => {}
                held => return held,
            }
        }
    };
    tokio::select! {
        held = back => Ok(held?),
        Some(Err(error)) = OptionFuture::from(refusing) => Err(error.into()),
    }
}

async fn take_store(builder: &Builder) -> Result<Host, Error> {
    let began = Instant::now();
    let mut request = None;
    loop {
        match builder.clone().open_store().await {
            Err(Error::StoreBusy(store)) if began.elapsed() < TAKE_OVER => {
                request = request.or_else(|| StoreRequest::make(&store));
                sleep(Duration::from_millis(20)).await;
            }
            held => return held,
        }
    }
}

async fn serve(server: &mut Server, listener: Option<TcpListener>, out: Output) -> Result<Exit> {
    let host = server.host().clone();
    host.start_metrics();
    waiting("loading the programs", host.load_programs()).await?;
    let mut signals = Signals::listen()?;
    let (mut address, mut made_token) = (None, None);
    if let Some(listener) = listener {
        address = Some(listener.local_addr()?);
        let mut token = std::env::var("FLATRUN_TOKEN").unwrap_or_default().trim().to_owned();
        if token.is_empty() {
            token = made_token.insert(flatrun::text::random_id()).clone();
        }
        server.listen(listener, &token)?;
    }
    host.drive_all().await?;
    let store = if host.is_shared() { "postgres".to_owned() } else { host.folder().display().to_string() };
    let url = address.map(|address| format!("http://{address}"));
    let inspector = address.map(|address| inspector_link(address, made_token.as_deref()));
    if out.json {
        out.value(&json!({ "store": store, "url": url, "token": made_token, "inspector": inspector }))?;
    } else {
        let at = url.map(|url| format!(" at {url}")).unwrap_or_default();
        out.line(one_line(&format!("Serving {store}{at}")))?;
        made_token.iter().try_for_each(|token| out.line(format_args!("Token: {token}")))?;
        let hint = "add `--listen 127.0.0.1:7070` to serve it";
        out.line(format_args!("Inspector: {}", inspector.as_deref().unwrap_or(hint)))?;
    }

    tracing::info!(store, version = env!("CARGO_PKG_VERSION"), "serving");
    let signal = tokio::select! {
        signal = signals.next() => signal,
        why = host.ended() => return Err(why.into()),
    };
    let grace = host.shutdown_grace()?;
    tracing::info!(signal = signal.name, grace_s = grace.as_secs(), "stopping");
    as_owner(&host, "serve").cut_short(signal.name, signals.wait(grace)).await;
    host.end_processes().await;
    Ok(signal.exit)
}

/// The token goes in the URL's fragment, which a browser never sends. One that the operator chose is left out.
fn inspector_link(mut address: SocketAddr, made_token: Option<&str>) -> String {
    if address.ip().is_unspecified() {
        let local = if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() };
        address.set_ip(local);
    }
    format!("http://{address}/{}", made_token.map(|token| format!("#token={token}")).unwrap_or_default())
}
