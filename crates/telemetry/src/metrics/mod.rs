//! Metrics. No label holds anything that a caller or a policy file chose, so the number of series is fixed.

mod endpoint;
mod gauges;

use std::{net::SocketAddr, sync::Arc};

use ctxstore_platform::{Db, Platform, record::Record};
use opentelemetry::{
    KeyValue,
    metrics::{Counter, Histogram, MeterProvider},
};
use opentelemetry_otlp::MetricExporter;
use opentelemetry_sdk::{Resource, metrics::SdkMeterProvider};

use crate::status;

const SECONDS: [f64; 17] =
    [0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 120.0];

pub struct Metrics {
    provider: SdkMeterProvider,
    calls: Histogram<f64>,
    jobs: Histogram<f64>,
    batch_sizes: Histogram<u64>,
    cache_lookups: Counter<u64>,
    redactions: Counter<u64>,
    violations: Counter<u64>,
    refusals: Counter<u64>,
}

impl Metrics {
    /// `None` if there is nobody to read them.
    pub async fn start(
        platform: &Arc<Platform>,
        dbs: &[Db],
        resource: Resource,
        push: Option<MetricExporter>,
        listen: Option<SocketAddr>,
    ) -> anyhow::Result<Option<Self>> {
        if push.is_none() && listen.is_none() {
            return Ok(None);
        }
        let mut builder = SdkMeterProvider::builder().with_resource(resource);
        if let Some(exporter) = push {
            builder = builder.with_periodic_exporter(exporter);
        }
        if let Some(address) = listen {
            builder = builder.with_reader(endpoint::serve(address).await?);
        }
        let provider = builder.build();
        let meter = provider.meter("ctxstore");
        gauges::register(&meter, platform, dbs);

        let counter = |name: &'static str, help: &'static str| meter.u64_counter(name).with_description(help).build();
        let timer = |name: &'static str, help: &'static str| {
            meter.f64_histogram(name).with_description(help).with_unit("s").with_boundaries(SECONDS.into()).build()
        };
        let batch_sizes = meter
            .u64_histogram("ctxstore.commit.batch_size")
            .with_description("For each append, how many appends shared its commit")
            .with_boundaries(vec![1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0]);
        Ok(Some(Self {
            calls: timer("rpc.server.call.duration", "How long calls took"),
            jobs: timer("ctxstore.job.duration", "How long attempts at background jobs took"),
            batch_sizes: batch_sizes.build(),
            cache_lookups: counter("ctxstore.cache.lookups", "Uses of a cache, by result"),
            redactions: counter("ctxstore.redactions", "Calls in which sensitive text was redacted"),
            violations: counter("ctxstore.policy.violations", "Steps that broke a rule of the placement policy"),
            refusals: counter("ctxstore.refusals", "Calls that did not succeed, by reason"),
            provider,
        }))
    }

    pub fn observe(&self, record: &Record) {
        let service = || KeyValue::new("ctxstore.service", record.home.name());
        let mut labels = Vec::with_capacity(6);
        labels.push(KeyValue::new("ctxstore.operation", record.main.operation));
        status::describe(record, &mut labels);
        if record.is_job() { &self.jobs } else { &self.calls }.record(record.duration.as_secs_f64(), &labels);

        if !record.is_job() && !record.reason.is_empty() {
            self.refusals.add(1, &[service(), KeyValue::new("ctxstore.reason", record.reason.clone())]);
        }
        if record.steps().any(|step| !step.redacted.is_empty()) {
            self.redactions.add(1, &[service()]);
        }
        for step in record.steps() {
            for rule in &step.violations {
                let enforced = KeyValue::new("ctxstore.enforced", record.reason == "POLICY_VIOLATION");
                self.violations.add(1, &[service(), KeyValue::new("ctxstore.rule", rule.clone()), enforced]);
            }
            if let Some(&(_, size)) = step.numbers.iter().find(|(name, _)| *name == "batch_size") {
                self.batch_sizes.record(size as u64, &[service()]);
            }
            if let Some(&(_, result)) = step.labels.iter().find(|(name, _)| *name == "cache") {
                self.cache_lookups.add(1, &[service(), KeyValue::new("ctxstore.result", result)]);
            }
        }
    }

    pub fn close(&self) {
        if let Err(error) = self.provider.shutdown() {
            tracing::warn!(%error, "the last metrics were not exported");
        }
    }
}
