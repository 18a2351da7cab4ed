//! gRPC health. The empty name says that the process is alive; a service's name says that it can serve.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use tonic_health::{ServingStatus, server::HealthReporter};

use crate::{Db, Home, Platform};

const INTERVAL: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(6);

pub(super) async fn follow(platform: &Platform, reporter: HealthReporter, db: Db) {
    let name = db.home().service();
    reporter.set_service_status(name, ServingStatus::Serving).await;
    let stopping = platform.stopping.clone();
    let object_store_down = platform.object_store_down.clone();
    tokio::spawn(async move {
        let probe = async {
            loop {
                tokio::time::sleep(INTERVAL).await;
                let answered = matches!(tokio::time::timeout(PATIENCE, db.query("SELECT 1", &[])).await, Ok(Ok(_)));
                let answered = answered && !(db.home() == Home::Artifact && object_store_down.load(Relaxed));
                let status = if answered { ServingStatus::Serving } else { ServingStatus::NotServing };
                reporter.set_service_status(name, status).await;
            }
        };
        stopping.run_until_cancelled(probe).await;
        reporter.set_service_status(name, ServingStatus::NotServing).await;
    });
}
