//! The session service: each conversation's events in order, and the state that they change.
//!
//! An append goes `grpc` -> `screen` (policy, redaction, encryption) -> `batch` (a shared commit). One that a shared
//! commit cannot take is settled by `append::alone`. Windows, rewinds, forks and summaries all start from `history`.

mod append;
mod batch;
mod carry;
mod compact;
mod fork;
mod grpc;
mod handles;
mod history;
mod holdings;
mod lifecycle;
mod list;
mod past;
mod pick;
mod position;
mod read;
mod release;
mod remember;
mod rewind;
mod row;
mod screen;
mod settings;
mod state;
mod summary;
mod transfer;
mod triggers;
mod watch;
mod window;

use std::sync::Arc;

use ctxstore_platform::{Db, Holdings, Platform, Settings, db::Schema, jobs::Queue, sized};
use ctxstore_proto::session::session_service_server::SessionServiceServer;
use tokio::sync::Semaphore;
use tonic::service::RoutesBuilder;

pub const SCHEMA: Schema =
    Schema(&[concat!(include_str!("../migrations/1.sql"), include_str!("../migrations/1-window.sql"))]);

pub struct Config {
    /// How many shared commits may be in flight.
    lanes: usize,
}

impl Config {
    /// `None` means that `settings` has noted a problem.
    pub fn read(_settings: &mut Settings) -> Option<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Some(Self { lanes: (cores / 2).clamp(2, 4) })
    }
}

#[derive(Clone)]
struct Sessions(Arc<Shared>);

struct Shared {
    platform: Arc<Platform>,
    db: Db,
    batches: batch::Batches,
    /// Writes that may wait for a lock take one, so that they never hold the whole pool.
    lock_waiters: Semaphore,
    releases: Queue,
    carries: Queue,
    compactions: Queue,
    /// Summaries on their way to memory.
    memories: Queue,
    nudges: triggers::Nudges,
    watchers: watch::Watchers,
}

impl std::ops::Deref for Sessions {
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
    let sessions = Sessions(Arc::new(Shared {
        platform: platform.clone(),
        batches: batch::Batches::new(config.lanes),
        lock_waiters: Semaphore::new(db.size() / 2),
        releases: Queue::new(&db, "session.release"),
        carries: Queue::new(&db, carry::KIND),
        compactions: Queue::new(&db, triggers::KIND),
        memories: Queue::new(&db, "session.remember_summary"),
        nudges: triggers::Nudges::default(),
        watchers: watch::Watchers::default(),
        db,
    }));
    sessions.start_releases();
    sessions.start_carries();
    sessions.start_compaction();
    sessions.start_watch_poll();
    sessions.start_sweeps();
    routes.add_service(sized!(SessionServiceServer::new(sessions.clone())));
    Ok(Arc::new(sessions))
}
