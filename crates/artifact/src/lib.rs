//! The artifact service: named, versioned files.
//!
//! A save becomes a `Draft`, its content passes an `Intake` into a blob, and one statement then publishes it. Small
//! content lives in PostgreSQL and the rest in the object store. Until that statement commits no call can see the
//! version, and whatever a failed save wrote is swept.

mod address;
mod blobs;
mod bucket;
mod config;
mod draft;
mod grpc;
mod history;
mod holdings;
mod intake;
mod list;
mod objects;
mod portable;
mod store;
mod version;

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

pub use bucket::object_store;
pub use config::Config;
use ctxstore_platform::{Db, Holdings, Platform, db::Schema, sized};
use ctxstore_proto::artifact::artifact_service_server::ArtifactServiceServer;
use tonic::service::RoutesBuilder;

use crate::{blobs::Blobs, objects::Objects, store::Store};

pub const SCHEMA: Schema = Schema(&[include_str!("../migrations/1.sql")]);

const HEALTH_INTERVAL: Duration = Duration::from_secs(3);

/// Adds the service to `routes` and starts its background work.
pub async fn start(
    platform: &Arc<Platform>,
    db: Db,
    config: Config,
    routes: &mut RoutesBuilder,
) -> anyhow::Result<Arc<dyn Holdings>> {
    let objects = Objects::open(config.location, config.limits.idle).await?;
    let blobs = Arc::new(Blobs::new(db.clone(), objects.clone(), config.limits));
    let store = Store { platform: platform.clone(), db, blobs: blobs.clone() };
    routes.add_service(sized!(ArtifactServiceServer::new(store.clone())));

    let swept = store.clone();
    platform.sweep("artifact versions", move |sweep| swept.clone().sweep(sweep));
    platform.sweep("artifact content", move |sweep| blobs.clone().sweep(sweep));
    let down = platform.object_store_down.clone();
    platform.spawn(async move {
        loop {
            tokio::time::sleep(HEALTH_INTERVAL).await;
            down.store(!objects.answers().await, Relaxed);
        }
    });
    Ok(Arc::new(store))
}
