//! gRPC health. The empty name says that the process is alive; a service's name says that it can serve.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use tokio_util::sync::CancellationToken;
use tonic_health::{ServingStatus, server::HealthReporter};

use crate::{Db, Home, Platform};

const INTERVAL: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(3);
/// One failure may be a connection that was dropped, and the next probe makes a new one.
const FAILURES: u32 = 2;

/// Reports on `db`'s service until `shutdown`, and from then on says that it does not serve.
pub(super) async fn follow(platform: &Platform, reporter: HealthReporter, db: &Db, shutdown: CancellationToken) {
    // Busy is not broken: waiting behind calls for the pool would take a loaded replica out, and overload the rest.
    let (name, db) = (db.home().service(), db.with_own_connection());
    reporter.set_service_status(name, ServingStatus::Serving).await;
    let object_store_down = platform.object_store_down.clone();
    tokio::spawn(async move {
        let probe = async {
            let mut failures = 0;
            loop {
                let answered = matches!(tokio::time::timeout(PATIENCE, db.query("SELECT 1", &[])).await, Ok(Ok(_)));
                let answered = answered && !(db.home() == Home::Artifact && object_store_down.load(Relaxed));
                let was_ready = failures < FAILURES;
                failures = if answered { 0 } else { FAILURES.min(failures + 1) };
                if was_ready != (failures < FAILURES) {
                    tracing::warn!(service = name, ready = answered, "readiness changed");
                    let status = if answered { ServingStatus::Serving } else { ServingStatus::NotServing };
                    reporter.set_service_status(name, status).await;
                }
                tokio::time::sleep(INTERVAL).await;
            }
        };
        shutdown.run_until_cancelled(probe).await;
        reporter.set_service_status(name, ServingStatus::NotServing).await;
    });
}
