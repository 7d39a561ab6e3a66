//! Spans for an OpenTelemetry collector, set up by the standard `OTEL_*` variables.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use flatrun::process::{TraceIds, install_tls};
use opentelemetry::trace::TracerProvider;
use opentelemetry::{Key, KeyValue};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SdkTracerProvider, SpanData, SpanExporter};
use tracing::Subscriber;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::{LevelFilter, filter_fn};
use tracing_subscriber::registry::LookupSpan;

/// How long an exit waits for the last spans to be taken.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);
const PROTOCOL: &str = "http/protobuf";

pub(super) struct Collector {
    provider: SdkTracerProvider,
    outage: Arc<Outage>,
}

/// The SDK drops spans in silence. This says so, once for each outage.
#[derive(Debug)]
struct Watched(opentelemetry_otlp::SpanExporter, Arc<Outage>);

#[derive(Debug, Default)]
struct Outage(AtomicBool);

impl Collector {
    /// There is none unless an endpoint is named.
    pub fn from_env() -> Result<Option<Self>> {
        let is = |name, value: &str| variable(name).is_some_and(|given| given.eq_ignore_ascii_case(value));
        if setting("ENDPOINT").is_none()
            || is("OTEL_SDK_DISABLED", "true")
            || is("OTEL_TRACES_EXPORTER", "none")
        {
            return Ok(None);
        }
        let protocol = setting("PROTOCOL").unwrap_or_else(|| PROTOCOL.to_owned());
        ensure!(
            protocol.eq_ignore_ascii_case(PROTOCOL),
            "the OTLP protocol must be `{PROTOCOL}`, not `{protocol}`"
        );
        install_tls();
        let outage = Arc::<Outage>::default();
        let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().build()?;
        let provider = SdkTracerProvider::builder()
            .with_batch_exporter(Watched(exporter, Arc::clone(&outage)))
            .with_id_generator(TraceIds::default())
            .with_resource(resource())
            .build();
        Ok(Some(Self { provider, outage }))
    }

    /// Log lines are left out, since a warning may quote a tool.
    pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(&self) -> impl Layer<S> + use<S> {
        let wanted = filter_fn(|meta| !meta.is_event() && super::is_ours(meta));
        tracing_opentelemetry::layer()
            .with_tracer(self.provider.tracer("flatrun"))
            .with_location(false)
            .with_threads(false)
            .with_target(false)
            .with_tracked_inactivity(false)
            .with_context_activation(false)
            .with_filter(wanted.with_max_level_hint(LevelFilter::INFO))
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        if self.provider.shutdown_with_timeout(FLUSH_TIMEOUT).is_err() {
            self.outage.note(Some(format!("it did not take them within {FLUSH_TIMEOUT:?} of the exit")));
        }
    }
}

impl Outage {
    fn note(&self, failure: Option<String>) {
        match (self.0.swap(failure.is_some(), Ordering::Relaxed), failure) {
            (false, Some(why)) => tracing::warn!("spans do not reach the collector: {why}"),
            (true, None) => tracing::info!("spans reach the collector again"),
            _ => {}
        }
    }
}

impl SpanExporter for Watched {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let sent = self.0.export(batch).await;
        self.1.note(sent.as_ref().err().map(ToString::to_string));
        sent
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.0.set_resource(resource);
    }
}

fn resource() -> Resource {
    let given = Resource::builder().build();
    let named = given
        .get(&Key::new("service.name"))
        .is_some_and(|name| !name.as_str().starts_with("unknown_service"));
    let mut resource = Resource::builder();
    if !named {
        resource = resource.with_service_name("flatrun");
    }
    if given.get(&Key::new("service.version")).is_none() {
        resource = resource.with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
    }
    resource.build()
}

/// The exporter's setting for traces, or else for every signal.
fn setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
