//! An OTLP receiver on loopback, for either protocol.

use std::sync::{Arc, Mutex};

use http_body_util::{BodyExt, Empty};
use hyper::{
    body::{Bytes, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use opentelemetry_proto::tonic::{
    collector::{
        metrics::v1::{metrics_service_server::*, *},
        trace::v1::{trace_service_server::*, *},
    },
    common::v1::{AnyValue, KeyValue, any_value::Value},
    trace::v1::Span,
};
use prost::Message;
use tokio::{net::TcpListener, sync::watch};
use tonic::{Request, Response, Status, transport::Server};

use crate::support::eventually;

#[derive(Clone)]
pub struct Collector {
    pub url: String,
    protocol: &'static str,
    received: Arc<Mutex<Received>>,
    hung: watch::Sender<bool>,
}

#[derive(Default, Clone)]
pub struct Received {
    pub traces: Vec<ExportTraceServiceRequest>,
    pub metrics: Vec<ExportMetricsServiceRequest>,
    pub headers: Vec<http::HeaderMap>,
}

impl Collector {
    /// `protocol` is `grpc` or `http/protobuf`.
    pub async fn start(protocol: &'static str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let collector = Self { url, protocol, received: Arc::default(), hung: watch::Sender::new(false) };
        let this = collector.clone();
        if protocol == "grpc" {
            let routes = Server::builder()
                .add_service(TraceServiceServer::new(this.clone()))
                .add_service(MetricsServiceServer::new(this));
            tokio::spawn(routes.serve_with_incoming(tokio_stream::wrappers::TcpListenerStream::new(listener)));
        } else {
            tokio::spawn(async move {
                while let Ok((socket, _)) = listener.accept().await {
                    let this = this.clone();
                    let service = service_fn(move |request| this.clone().post(request));
                    tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
                }
            });
        }
        collector
    }

    /// Settings that make a store export here without delay, followed by `more`.
    pub fn settings<'a>(&'a self, more: &[(&'a str, &'a str)]) -> Vec<(&'a str, &'a str)> {
        let own = [
            ("OTEL_EXPORTER_OTLP_ENDPOINT", &*self.url),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", self.protocol),
            ("OTEL_BSP_SCHEDULE_DELAY", "50"),
        ];
        [&own, more].concat()
    }

    /// While it hangs, requests are noted but not answered.
    pub fn hang(&self, hung: bool) {
        self.hung.send_replace(hung);
    }

    pub fn received(&self) -> Received {
        self.received.lock().unwrap().clone()
    }

    /// Each span has its resource's attributes too.
    pub fn spans(&self) -> Vec<Span> {
        let mut all = Vec::new();
        for group in self.received().traces.into_iter().flat_map(|request| request.resource_spans) {
            for mut span in group.scope_spans.into_iter().flat_map(|scope| scope.spans) {
                span.attributes.extend(group.resource.clone().unwrap().attributes);
                all.push(span);
            }
        }
        all
    }

    /// Waits for a span of that name.
    pub async fn span(&self, name: &str) -> Span {
        eventually(&format!("{name} is exported"), || async { self.spans().into_iter().find(|s| s.name == name) }).await
    }

    async fn take(&self, headers: http::HeaderMap, keep: impl FnOnce(&mut Received)) {
        keep(&mut self.received.lock().unwrap());
        self.received.lock().unwrap().headers.push(headers);
        self.hung.subscribe().wait_for(|hung| !hung).await.map(drop).unwrap();
    }

    async fn post(self, request: http::Request<Incoming>) -> hyper::Result<http::Response<Empty<Bytes>>> {
        let (parts, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        self.take(parts.headers, |received| match parts.uri.path() {
            "/v1/traces" => received.traces.push(Message::decode(body).unwrap()),
            "/v1/metrics" => received.metrics.push(Message::decode(body).unwrap()),
            _ => {}
        })
        .await;
        Ok(http::Response::default())
    }
}

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        let (metadata, _, message) = request.into_parts();
        self.take(metadata.into_headers(), |received| received.traces.push(message)).await;
        Ok(Response::new(Default::default()))
    }
}

#[tonic::async_trait]
impl MetricsService for Collector {
    async fn export(
        &self,
        request: Request<ExportMetricsServiceRequest>,
    ) -> Result<Response<ExportMetricsServiceResponse>, Status> {
        let (metadata, _, message) = request.into_parts();
        self.take(metadata.into_headers(), |received| received.metrics.push(message)).await;
        Ok(Response::new(Default::default()))
    }
}

/// An attribute as text, a list's items joined by commas, or nothing if it is absent.
pub fn attribute(span: &Span, key: &str) -> String {
    fn show(value: &AnyValue) -> String {
        match value.value.as_ref().unwrap() {
            Value::StringValue(text) => text.clone(),
            Value::IntValue(number) => number.to_string(),
            Value::ArrayValue(list) => list.values.iter().map(show).collect::<Vec<_>>().join(","),
            other => format!("{other:?}"),
        }
    }
    let found: Vec<&KeyValue> = span.attributes.iter().filter(|pair| pair.key == key).collect();
    assert!(found.len() < 2, "{} has {key} twice", span.name);
    found.first().and_then(|pair| pair.value.as_ref()).map(show).unwrap_or_default()
}
