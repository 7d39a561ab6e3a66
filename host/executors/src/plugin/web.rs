//! `wasi:http`, for granted hosts only. Redirects are not followed: the plugin sends a new request, which is
//! checked again.

use std::sync::Arc;
use std::time::Duration;

use flatrun_config::HostPattern;
use flatrun_kernel::limits::VALUE;
use http::{Method, Request, Response};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use reqwest::Url;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use crate::web::{LazyClient, explain};

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

/// The default grants no host.
#[derive(Default)]
pub(super) struct HttpAccess {
    pub hosts: Vec<HostPattern>,
    pub client: Arc<LazyClient>,
}

impl WasiHttpHooks for HttpAccess {
    /// The `Host` header must come from the URL, since that is what the grant is checked against.
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Pending<()>,
    ) -> Pending<(Response<WasiBody>, Pending<()>)> {
        let url = Url::parse(&request.uri().to_string()).ok().filter(|_| request.method() != Method::CONNECT);
        let granted = url.filter(|url| self.hosts.iter().any(|pattern| pattern.covers(url)));
        let client = Arc::clone(&self.client);
        let max_wait = options.and_then(|options| {
            Some(options.first_byte_timeout?.saturating_add(options.connect_timeout.unwrap_or_default()))
        });
        Box::new(async move {
            let sending = send(&client, granted.ok_or(Error::HttpRequestDenied)?, request);
            let response = tokio::time::timeout(max_wait.unwrap_or(Duration::MAX), sending).await;
            let nothing_more: Pending<()> = Box::new(async { Ok(()) });
            Ok((response.map_err(|_| Error::HttpResponseTimeout)??, nothing_more))
        })
    }
}

async fn send(
    client: &LazyClient,
    url: Url,
    request: Request<WasiBody>,
) -> Result<Response<WasiBody>, Error> {
    let (head, body) = request.into_parts();
    // Collect the body so that it has a length, since many servers refuse a chunked one.
    let body =
        Limited::new(body, VALUE).collect().await.map_err(|error| match error.is::<LengthLimitError>() {
            true => Error::HttpRequestBodySize(Some(VALUE as u64)),
            false => Error::InternalError(Some(error.to_string())),
        })?;
    let client = client.for_url(&url).await.map_err(|why| Error::InternalError(Some(why)))?;
    let response = client.request(head.method, url).headers(head.headers).body(body.to_bytes()).send().await;
    Ok(Response::from(response.map_err(connection_failed)?)
        .map(|body| body.map_err(connection_failed).boxed_unsync()))
}

fn connection_failed(error: reqwest::Error) -> Error {
    Error::InternalError(Some(explain(error)))
}
