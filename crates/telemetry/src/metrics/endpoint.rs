//! `GET /metrics`, for Prometheus.

use std::{net::SocketAddr, time::Duration};

use anyhow::Context;
use bytes::Bytes;
use http::{Response, StatusCode, header::CONTENT_TYPE};
use http_body_util::Full;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use opentelemetry_prometheus::PrometheusExporter;
use prometheus::{Registry, TEXT_FORMAT, TextEncoder};
use tokio::net::TcpListener;

/// Returns the reader that feeds the endpoint.
pub async fn serve(address: SocketAddr) -> anyhow::Result<PrometheusExporter> {
    let listener = TcpListener::bind(address).await.with_context(|| format!("cannot serve metrics on {address}"))?;
    tracing::info!(url = format!("http://{}/metrics", listener.local_addr()?), "serving metrics");
    let registry = Registry::new();
    let reader =
        opentelemetry_prometheus::exporter().with_registry(registry.clone()).scope_info_enabled(false).build()?;
    tokio::spawn(async move {
        loop {
            let Ok((socket, _)) = listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let registry = registry.clone();
            let service = service_fn(move |request| std::future::ready(answer(&registry, request.uri().path())));
            tokio::spawn(
                http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(socket), service),
            );
        }
    });
    Ok(reader)
}

fn answer(registry: &Registry, path: &str) -> anyhow::Result<Response<Full<Bytes>>> {
    let (status, text) = match path {
        "/metrics" => (StatusCode::OK, TextEncoder::new().encode_to_string(&registry.gather())?),
        _ => (StatusCode::NOT_FOUND, "the metrics are at /metrics\n".into()),
    };
    Ok(Response::builder().status(status).header(CONTENT_TYPE, TEXT_FORMAT).body(text.into())?)
}
