//! The memory service: what users and their agents said, and facts about them, searchable across sessions.
//!
//! A write goes `grpc` -> `screen` (limits, redaction, policy) -> `edit` (one transaction under the scope's lock), and
//! `vectors` embeds it afterwards. A search checks its scopes in one round trip, and ranks from `cache`.

mod add;
mod cache;
mod edit;
mod extract;
mod filter;
mod forget;
mod grpc;
mod holdings;
mod index;
mod ingest;
mod memory;
mod model;
mod read;
mod revise;
mod screen;
mod search;
mod transfer;
mod vectors;

use std::sync::Arc;

use ctxstore_platform::{Db, Holdings, Platform, Settings, db::Schema, jobs::Queue, sized};
use ctxstore_proto::memory::memory_service_server::MemoryServiceServer;
use tokio::sync::{Notify, Semaphore};
use tonic::service::RoutesBuilder;

pub const SCHEMA: Schema = Schema(&[include_str!("../migrations/1.sql")]);

pub struct Config {
    model: model::Source,
    cache_bytes: usize,
}

impl Config {
    /// `None` means that `settings` has noted a problem.
    pub fn read(settings: &mut Settings) -> Option<Self> {
        let cache_bytes = settings.or("CTXSTORE_MEMORY_CACHE_BYTES", 256 << 20);
        Some(Self { model: model::Source::read(settings)?, cache_bytes })
    }
}

#[derive(Clone)]
struct Memories(Arc<Shared>);

struct Shared {
    platform: Arc<Platform>,
    db: Db,
    cache: cache::Cache,
    model: model::Model,
    /// Wakes a worker that makes vectors.
    vectors_wanted: Notify,
    /// A write may wait for its scope's lock, so writes get only half of the pool.
    writers: Semaphore,
    extractions: Queue,
}

impl std::ops::Deref for Memories {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

/// Adds the service to `routes` and starts its background work.
pub async fn start(
    platform: &Arc<Platform>,
    db: Db,
    config: Config,
    routes: &mut RoutesBuilder,
) -> anyhow::Result<Arc<dyn Holdings>> {
    let memories = Memories(Arc::new(Shared {
        platform: platform.clone(),
        cache: cache::Cache::new(config.cache_bytes),
        model: model::Model::load(config.model).await,
        vectors_wanted: Notify::new(),
        writers: Semaphore::new(db.size() / 2),
        extractions: Queue::new(&db, "memory.extract"),
        db,
    }));
    memories.start_vectors();
    memories.start_extraction();
    memories.start_sweeps();
    routes.add_service(sized!(MemoryServiceServer::new(memories.clone())));
    Ok(Arc::new(memories))
}

/// Runs `work`, first handing this thread's other tasks on if it is `long`.
fn compute<T>(long: bool, work: impl FnOnce() -> T) -> T {
    if long { tokio::task::block_in_place(work) } else { work() }
}
