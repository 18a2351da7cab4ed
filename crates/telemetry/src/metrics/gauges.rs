//! Metrics that are read off the pools and tables, not counted from records.

use std::sync::Arc;

use ctxstore_platform::{Db, Platform, Result};
use opentelemetry::{
    KeyValue,
    metrics::{AsyncInstrument, Meter},
};
use parking_lot::Mutex;

struct Service {
    db: Db,
    /// As of the last sweep: a scrape must not wait for the database.
    backlog: Mutex<Backlog>,
}

#[derive(Default)]
struct Backlog {
    jobs: i64,
    oldest_seconds: f64,
    erasures: i64,
}

pub fn register(meter: &Meter, platform: &Arc<Platform>, dbs: &[Db]) {
    let watch = |db: &Db| {
        let service = Arc::new(Service { db: db.clone(), backlog: Mutex::default() });
        let watched = service.clone();
        platform.sweep("backlog", move |_| watched.clone().measure());
        service
    };
    let services: Vec<_> = dbs.iter().map(watch).collect();
    let each = |read: fn(&Service) -> f64| {
        let services = services.clone();
        move |instrument: &dyn AsyncInstrument<f64>| {
            for service in &services {
                instrument.observe(read(service), &[KeyValue::new("ctxstore.service", service.db.home().name())]);
            }
        }
    };
    let gauge = |name: &'static str, help: &'static str, read| {
        meter.f64_observable_gauge(name).with_description(help).with_callback(each(read))
    };

    gauge("ctxstore.pool.limit", "Connections that the pool may open", |s| s.db.pool_load().limit as f64).build();
    gauge("ctxstore.pool.in_use", "Connections that are in use", |s| s.db.pool_load().in_use as f64).build();
    gauge("ctxstore.pool.waiting", "Callers that wait for a connection", |s| s.db.pool_load().waiting as f64).build();
    gauge("ctxstore.jobs.backlog", "Jobs that are due and not running", |s| s.backlog.lock().jobs as f64).build();
    gauge("ctxstore.jobs.delay", "How long the oldest due job has waited", |s| s.backlog.lock().oldest_seconds)
        .with_unit("s")
        .build();
    gauge("ctxstore.erasures.unfinished", "Users who are being erased", |s| s.backlog.lock().erasures as f64).build();
    meter
        .f64_observable_counter("ctxstore.pool.wait")
        .with_description("Time spent waiting for a connection")
        .with_unit("s")
        .with_callback(each(|s| s.db.pool_load().waited.as_secs_f64()))
        .build();

    let platform = platform.clone();
    meter
        .u64_observable_counter("ctxstore.audit.dropped")
        .with_description("Records that the audit trail lost, or kept without their user")
        .with_callback(move |instrument| instrument.observe(platform.recorder.dropped(), &[]))
        .build();
}

impl Service {
    async fn measure(self: Arc<Self>) -> Result<bool> {
        let sql = format!(
            "SELECT count(*), coalesce(extract(epoch FROM now() - min(run_at)), 0)::float8,
                    (SELECT count(*) FROM {0}.erasing)
             FROM {0}.jobs WHERE state IN ('queued', 'running') AND run_at <= now()",
            self.db.home().schema()
        );
        let row = self.db.query_one(&sql, &[]).await?;
        *self.backlog.lock() = Backlog { jobs: row.get(0), oldest_seconds: row.get(1), erasures: row.get(2) };
        Ok(false)
    }
}
