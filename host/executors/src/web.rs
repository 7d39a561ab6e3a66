//! The HTTP client that executors share.

use std::error::Error;
use std::iter;

use reqwest::{Client, ClientBuilder, Url, redirect};
use tokio::sync::OnceCell;

/// A client that follows no redirect, since each hop must be checked against the grants.
///
/// It neither asks for compression nor decompresses, so bytes and headers pass unchanged. Building it is
/// slow, because it reads the system's TLS roots, so [`LazyClient`] waits for the first request.
pub fn client() -> ClientBuilder {
    flatrun_system::install_tls();
    Client::builder()
        .redirect(redirect::Policy::none())
        .no_gzip()
        .no_deflate()
        .no_brotli()
        .no_zstd()
        .user_agent(concat!("flatrun/", env!("CARGO_PKG_VERSION")))
}

/// Builds a [`client`] at first use. Plain HTTP reads no TLS roots, and works where there are none.
#[derive(Default)]
pub struct LazyClient {
    plain: OnceCell<Client>,
    tls: OnceCell<Client>,
    local: OnceCell<Client>,
}

impl LazyClient {
    pub async fn for_url(&self, url: &Url) -> Result<&Client, String> {
        let (cell, build): (_, fn() -> _) = match url.scheme() {
            "https" => (&self.tls, || client().build()),
            // Bypass any proxy, which would see secrets that are meant only for this machine.
            _ if flatrun_config::is_local(url) => {
                (&self.local, || client().tls_certs_only([]).no_proxy().build())
            }
            _ => (&self.plain, || client().tls_certs_only([]).build()),
        };
        cell.get_or_try_init(|| async {
            tokio::task::spawn_blocking(build).await.map_err(|error| error.to_string())?.map_err(explain)
        })
        .await
    }
}

/// The error with its causes, and without its URL, which may hold a credential.
pub fn explain(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = iter::successors(Some(&error as &dyn Error), |&error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
