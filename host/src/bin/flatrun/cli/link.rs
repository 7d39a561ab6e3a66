//! The client of the store's holder, which is the process that has locked the store and serves its socket.
//! If there is no holder, or it exits, this process becomes the holder.

use std::convert::Infallible;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use flatrun::{Builder, ControlOutcome, Error, Json, Receipt, Status};
use reqwest::{Method, Response, StatusCode, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;

use super::exit::error_name;
use super::payload::Payload;
use super::store_request::StoreRequest;
use flatrun::http::wire::{self, Fault};
use flatrun::http::{FRONT_HEADER, Server, SocketPath, as_owner};

const RETRY: Duration = Duration::from_millis(10);
const CLAIM_POLL: Duration = Duration::from_millis(100);
/// How long a holder may go without serving its socket, as one does while it opens the store.
const SILENT_HOLDER: Duration = Duration::from_secs(30);

pub(super) struct Link {
    /// With none, this process never becomes the holder.
    builder: Option<Builder>,
    store: PathBuf,
    client: Mutex<Option<(reqwest::Client, SocketPath)>>,
    server: Mutex<Option<Server>>,
    /// The session that the command waits on. A signal stops it.
    running: parking_lot::Mutex<Option<String>>,
    /// The message whose answer it waits for. While that is pending, the open turn is someone else's.
    pub awaited: parking_lot::Mutex<Option<String>>,
    /// How the journal names this front.
    front: parking_lot::Mutex<String>,
}

/// A path under `/v1`, with its query.
pub(super) struct Route(Url);

impl Route {
    pub fn host(name: &str) -> Self {
        Self(Url::parse("http://flatrun/v1").expect("the URL is valid")).then(name)
    }

    pub fn session(id: &str) -> Result<Self> {
        flatrun::text::check_session_id(id).map_err(Error::Invalid)?;
        Ok(Self::host("sessions").then(id))
    }

    /// The route `name` of one session, or else of the whole host.
    pub fn of(session: Option<&str>, name: &str) -> Result<Self> {
        session.map_or_else(|| Ok(Self::host(name)), |id| Ok(Self::session(id)?.then(name)))
    }

    pub fn then(mut self, segment: &str) -> Self {
        self.0.path_segments_mut().expect("the URL has a path").push(segment);
        self
    }

    pub fn with(mut self, key: &str, value: Option<impl ToString>) -> Self {
        if let Some(value) = value {
            self.0.query_pairs_mut().append_pair(key, &value.to_string());
        }
        self
    }
}

impl Link {
    pub fn new(builder: Builder) -> Result<Self> {
        let builder = builder.for_one_command();
        let store = builder.find_folder(|folder| {
            SocketPath::of(folder).and_then(|socket| UnixStream::connect(&socket.path)).is_ok()
        })?;
        Ok(Self { builder: Some(builder), ..Self::to_running(store) })
    }

    /// A client of whichever host holds the folder `store`.
    pub fn to_running(store: PathBuf) -> Self {
        let (builder, client, server, running, awaited) = Default::default();
        Self { builder, store, client, server, running, awaited, front: "cli".to_owned().into() }
    }

    pub fn set_front(&self, front: String) {
        *self.front.lock() = front;
    }

    fn front(&self) -> String {
        self.front.lock().clone()
    }

    pub fn set_running(&self, session: &str) {
        *self.running.lock() = Some(session.to_owned());
    }

    pub fn running(&self) -> Option<String> {
        self.running.lock().clone()
    }

    pub async fn get<T: DeserializeOwned>(&self, route: Route) -> Result<T> {
        self.call(Method::GET, &route, Payload::None).await
    }

    /// The request may be sent more than once, if the holder changes.
    pub async fn post<T: DeserializeOwned>(&self, route: Route, body: &impl Serialize) -> Result<T> {
        self.call(Method::POST, &route, Payload::Json(&Json::of(body))).await
    }

    pub async fn upload<T: DeserializeOwned>(&self, route: Route, file: &std::fs::File) -> Result<T> {
        self.call(Method::POST, &route, Payload::File(file)).await
    }

    pub async fn delete<T: DeserializeOwned>(&self, route: Route) -> Result<T> {
        self.call(Method::DELETE, &route, Payload::None).await
    }

    pub async fn put(&self, route: Route, body: &impl Serialize) -> Result<()> {
        let response = self.request(Method::PUT, &route, Payload::Json(&Json::of(body)), &mut false).await?;
        successful(response).await.map(drop)
    }

    pub async fn control(
        &self,
        session: &str,
        method: &str,
        body: &impl Serialize,
    ) -> Result<ControlOutcome> {
        self.post(Route::session(session)?.then(method), body).await
    }

    pub async fn status(&self, session: &str) -> Result<Status> {
        self.get(Route::session(session)?).await
    }

    /// There is none for a session that has had no message.
    pub async fn status_if_any(&self, session: &str) -> Result<Option<Status>> {
        match self.status(session).await {
            Err(error) if error_name(&error) == "unknown-session" => Ok(None),
            status => status.map(Some),
        }
    }

    /// A page of the session's journal.
    pub async fn log(&self, session: &str, after: u64) -> Result<Vec<Json>> {
        self.get(Route::session(session)?.then("log").with("after", Some(after))).await
    }

    /// Returns once the message is stored.
    pub async fn submit(&self, session: &str, message: &wire::Send) -> Result<Receipt> {
        self.post(Route::session(session)?.then("messages"), message).await
    }

    /// A response whose body is still to be read.
    pub async fn open(&self, route: &Route) -> Result<Response> {
        successful(self.request(Method::GET, route, Payload::None, &mut false).await?).await
    }

    async fn call<T: DeserializeOwned>(&self, method: Method, route: &Route, body: Payload<'_>) -> Result<T> {
        let mut lost = false;
        loop {
            let response = self.request(method.clone(), route, body, &mut lost).await?;
            let failed = !response.status().is_success();
            let Ok(bytes) = response.bytes().await.inspect_err(|_| lost = true) else { continue };
            if failed && lost && method != Method::GET {
                tracing::warn!(
                    "the host ended before it answered, and the next has refused the request. The first may \
                     have carried it out; `flatrun status` and `flatrun log` tell"
                );
            }
            // A rejected control has a failing status too, with its outcome as the body.
            if let Some(fault) = failed.then(|| serde_json::from_slice::<Fault>(&bytes).ok()).flatten() {
                bail!(fault);
            }
            return serde_json::from_slice(&bytes)
                .context("cannot read the host's answer; it may be another version of flatrun");
        }
    }

    /// Whether a holder answers right now, and takes work.
    pub async fn has_healthy_holder(&self) -> bool {
        let Ok(Some(client)) = self.client().await else { return false };
        client.get("http://flatrun/healthz").send().await.is_ok_and(|answer| answer.status().is_success())
    }

    /// `lost` is set if a holder may have had the request, and gave no answer.
    async fn request(
        &self,
        method: Method,
        route: &Route,
        body: Payload<'_>,
        lost: &mut bool,
    ) -> Result<Response> {
        let mut silent_since = None;
        loop {
            if let Some(client) = self.client().await? {
                let request =
                    client.request(method.clone(), route.0.clone()).header(FRONT_HEADER, self.front());
                match request.body(body.open()?).send().await {
                    Ok(overloaded) if overloaded.headers().contains_key(reqwest::header::RETRY_AFTER) => {
                        tokio::time::sleep(Duration::from_secs(1)).await;
                        continue;
                    }
                    Ok(response) if response.status() != StatusCode::SERVICE_UNAVAILABLE => {
                        return Ok(response);
                    }
                    Ok(refusal) => match refusal.json::<Fault>().await {
                        Ok(fault) if fault.error != "closing" => bail!(fault),
                        _ => silent_since = None,
                    },
                    Err(gone) => *lost |= !gone.is_connect(),
                }
            }
            silent_since.take_if(|_| flatrun::is_upgrading(&self.store));
            let waited = silent_since.get_or_insert_with(Instant::now).elapsed();
            match self.take_store().await {
                Ok(true) => (silent_since, *self.client.lock().await) = (None, None),
                Ok(false) | Err(Error::StoreBusy(_)) if waited < SILENT_HOLDER => {
                    tokio::time::sleep(RETRY).await
                }
                Ok(false) | Err(Error::StoreBusy(_)) => bail!(
                    "the process that holds the store in {} does not answer on its socket",
                    self.store.display()
                ),
                Err(error) => bail!(error),
            }
        }
    }

    /// A client for the holder's socket. There is none before the store's folder exists.
    async fn client(&self) -> Result<Option<reqwest::Client>> {
        let mut client = self.client.lock().await;
        // On a shared store, this process's own host may have taken another folder than `self.store`.
        let own = async || self.host().await.map(|host| host.folder().to_owned());
        if client.is_none()
            && let Ok(socket) = SocketPath::of(&own().await.unwrap_or_else(|| self.store.clone()))
        {
            *client = Some((socket.client()?, socket));
        }
        Ok(client.as_ref().map(|(client, _)| client.clone()))
    }

    /// Tries to become the holder. Returns true only if this call made it so.
    async fn take_store(&self) -> Result<bool, Error> {
        let mut server = self.server.lock().await;
        if let Some(server) = &*server {
            return server.host().health().map(|()| false);
        }
        let Some(builder) = &self.builder else {
            return Err(Error::Unavailable(format!("no host serves the store in {}", self.store.display())));
        };
        if StoreRequest::exists(&self.store) {
            return Ok(false);
        }
        let host = builder.clone().open_store().await?;
        flatrun::process::raise_open_file_limit();
        *server = Some(Server::start(host)?);
        Ok(true)
    }

    /// Gives the store to a `serve` that asks for it, at a moment when no work is under way. The
    /// command goes on as its client. Ends only if the store fails.
    pub async fn yield_to_serve(&self) -> Result<Infallible> {
        loop {
            tokio::time::sleep(CLAIM_POLL).await;
            let mut server = self.server.lock().await;
            let Some(host) = server.as_ref().map(Server::host) else { continue };
            if StoreRequest::exists(&self.store) && !host.has_started_work() {
                host.drain().await;
                if let Some(server) = server.take() {
                    server.close_now().await?;
                }
            }
        }
    }

    async fn host(&self) -> Option<flatrun::Host> {
        self.server.lock().await.as_ref().map(|server| server.host().clone())
    }

    /// As the holder: finishes what the command set going, then lets all started work seal.
    pub async fn drain(&self) {
        let Some(host) = self.host().await else { return };
        super::output::waiting("letting started work finish", async {
            if let Some(session) = self.running() {
                let _told_at_the_close = host.session(session).quiesce().await;
            }
            host.drain().await;
        })
        .await;
    }

    /// As the holder: gives started work until `deadline`, and records the signal in what is left.
    pub async fn cut_short(&self, signal: &str, deadline: impl Future<Output = ()>) {
        if let Some(host) = self.host().await {
            as_owner(&host, &self.front()).cut_short(signal, deadline).await;
        }
    }

    pub async fn close(self) -> Result<()> {
        drop(self.client);
        match self.server.into_inner() {
            Some(server) => Ok(server.close_now().await?),
            None => Ok(()),
        }
    }
}

async fn successful(response: Response) -> Result<Response> {
    if !response.status().is_success() {
        bail!(response.json::<Fault>().await?);
    }
    Ok(response)
}
