//! An OTLP collector on loopback, which decodes what it is sent.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1 as wire;
use parking_lot::Mutex;
use prost::Message;
use serde_json::{Value, json};

use super::PRIVATE;
use crate::support::until;

pub struct Collector {
    url: String,
    taken: Arc<Mutex<Vec<(HeaderMap, Bytes)>>>,
    _server: tokio::runtime::Runtime,
}

#[derive(Clone, Debug)]
pub struct Span {
    pub wire: wire::Span,
    pub fields: Value,
    pub resource: Value,
}

impl Collector {
    pub fn start() -> Self {
        let server =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = server.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let taken = Arc::<Mutex<Vec<_>>>::default();
        let inbox = Arc::clone(&taken);
        let take = move |headers: HeaderMap, body: Bytes| {
            inbox.lock().push((headers, body));
            std::future::ready(StatusCode::OK)
        };
        let routes = axum::Router::new().route("/v1/traces", axum::routing::post(take));
        server.spawn(axum::serve(listener, routes).into_future());
        Self { url, taken, _server: server }
    }

    /// The variables that make a host send its spans here without delay.
    pub fn env(&self) -> [(&str, &str); 2] {
        [("OTEL_EXPORTER_OTLP_ENDPOINT", &self.url), ("OTEL_BSP_SCHEDULE_DELAY", "20")]
    }

    pub fn headers(&self) -> Vec<HeaderMap> {
        self.taken.lock().iter().map(|(headers, _)| headers.clone()).collect()
    }

    /// The spans with this name, in the order in which they began.
    pub fn spans(&self, name: &str) -> Vec<Span> {
        let mut spans = Vec::new();
        for (_, body) in self.taken.lock().iter() {
            assert!(!String::from_utf8_lossy(body).contains(PRIVATE), "{body:?}");
            for batch in ExportTraceServiceRequest::decode(&body[..]).unwrap().resource_spans {
                let resource = object(&batch.resource.unwrap().attributes);
                let all = batch.scope_spans.into_iter().flat_map(|scope| scope.spans);
                spans.extend(all.filter(|span| span.name == name).map(|wire| Span {
                    fields: object(&wire.attributes),
                    resource: resource.clone(),
                    wire,
                }));
            }
        }
        spans.sort_by_key(|span| span.wire.start_time_unix_nano);
        spans
    }

    /// Waits for `N` spans with this name, and fails on more.
    #[track_caller]
    pub fn expect<const N: usize>(&self, name: &str) -> [Span; N] {
        until(name, || Some(self.spans(name)).filter(|spans| spans.len() >= N)).try_into().unwrap()
    }
}

impl Span {
    #[track_caller]
    pub fn assert_in(&self, outer: &Self) {
        let (inner, outer) = (&self.wire, &outer.wire);
        assert_eq!((&inner.trace_id, &inner.parent_span_id), (&outer.trace_id, &outer.span_id));
        assert!(outer.start_time_unix_nano <= inner.start_time_unix_nano, "{inner:?} {outer:?}");
        assert!(inner.end_time_unix_nano <= outer.end_time_unix_nano, "{inner:?} {outer:?}");
    }

    #[track_caller]
    pub fn assert_has(&self, wanted: Value) {
        for (key, value) in wanted.as_object().unwrap() {
            assert_eq!(&self.fields[key], value, "`{key}` in {}", self.fields);
        }
    }

    pub fn is_root(&self) -> bool {
        self.wire.parent_span_id.is_empty()
    }

    pub fn failed(&self) -> bool {
        self.wire.status.as_ref().is_some_and(|status| status.code() == wire::status::StatusCode::Error)
    }
}

fn object(attributes: &[KeyValue]) -> Value {
    let value = |pair: &KeyValue| match pair.value.clone().unwrap().value.unwrap() {
        any_value::Value::StringValue(text) => json!(text),
        any_value::Value::IntValue(number) => json!(number),
        any_value::Value::BoolValue(flag) => json!(flag),
        other => panic!("{other:?}"),
    };
    json!(attributes.iter().map(|pair| (&pair.key, value(pair))).collect::<BTreeMap<_, _>>())
}
