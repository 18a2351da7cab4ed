//! Spans, metrics and logs. Spans and metrics are built from the records of calls that have ended, so they add nothing
//! to a call's latency and can show nothing that a record has no room for.

pub mod logs;
mod metrics;
mod otlp;
mod spans;
mod status;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context;
use ctxstore_platform::{Db, Home, Platform, Settings, record::Record};
use opentelemetry::KeyValue;
use opentelemetry_sdk::Resource;

use crate::{metrics::Metrics, otlp::Transport, spans::Spans};

/// How long an exit waits for a collector.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Config {
    traces: Option<Transport>,
    metrics: Option<Transport>,
    prometheus: Option<SocketAddr>,
    /// The user chose the size of the span queue.
    queue_is_set: bool,
    name_is_set: bool,
}

impl Config {
    pub fn read(settings: &mut Settings) -> Self {
        let attributes = settings.text("OTEL_RESOURCE_ATTRIBUTES").unwrap_or_default();
        Self {
            traces: Transport::read(settings, "TRACES"),
            metrics: Transport::read(settings, "METRICS"),
            prometheus: settings.optional("CTXSTORE_METRICS_LISTEN"),
            queue_is_set: settings.is_set("OTEL_BSP_MAX_QUEUE_SIZE"),
            name_is_set: settings.is_set("OTEL_SERVICE_NAME")
                || attributes.split(',').any(|pair| pair.trim().starts_with("service.name=")),
        }
    }

    fn resource(&self, homes: &[Home]) -> Resource {
        let builder = Resource::builder().with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
        match homes {
            _ if self.name_is_set => builder,
            [home] => builder.with_service_name(format!("ctxstore-{}", home.name())),
            _ => builder.with_service_name("ctxstore"),
        }
        .build()
    }
}

pub struct Telemetry {
    spans: Option<Spans>,
    metrics: Option<Metrics>,
}

impl Telemetry {
    pub async fn start(config: Config, platform: &Arc<Platform>, dbs: &[Db]) -> anyhow::Result<Arc<Self>> {
        let resource = config.resource(&dbs.iter().map(Db::home).collect::<Vec<_>>());
        let spans = config.traces.map(Transport::spans).transpose().context("the OTLP settings for traces")?;
        let push = config.metrics.map(Transport::metrics).transpose().context("the OTLP settings for metrics")?;
        Ok(Arc::new(Self {
            spans: spans.map(|exporter| Spans::start(platform, exporter, &resource, config.queue_is_set)),
            metrics: Metrics::start(platform, dbs, resource, push, config.prometheus).await?,
        }))
    }

    /// Never waits for a collector.
    pub fn observe(&self, record: &Record) {
        logs::call(record);
        if let Some(spans) = &self.spans {
            spans.observe(record);
        }
        if let Some(metrics) = &self.metrics {
            metrics.observe(record);
        }
    }

    /// Exports what is left, or gives up after a few seconds.
    pub async fn flush(self: Arc<Self>) {
        // Threads of their own, since the runtime would wait at exit for one of its blocking tasks.
        let (working, mut ended) = tokio::sync::mpsc::channel::<()>(1);
        let jobs: [fn(&Self); 2] =
            [|this| this.spans.iter().for_each(Spans::close), |this| this.metrics.iter().for_each(Metrics::close)];
        for job in jobs {
            let (this, working) = (self.clone(), working.clone());
            std::thread::spawn(move || {
                job(&this);
                drop(working);
            });
        }
        drop(working);
        if tokio::time::timeout(FLUSH_TIMEOUT, ended.recv()).await.is_err() {
            tracing::warn!("the collector did not take the last telemetry in time");
        }
    }
}
