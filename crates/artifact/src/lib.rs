use std::sync::Arc;

use ctxstore_platform::{Db, Holdings, Platform, Settings, db::Schema};
use tonic::service::RoutesBuilder;

pub const SCHEMA: Schema = Schema(&[include_str!("../migrations/1.sql")]);

pub struct Config {}

impl Config {
    /// `None` means that `settings` has noted a problem.
    pub fn read(_settings: &mut Settings) -> Option<Self> {
        Some(Self {})
    }
}

/// Adds the service to `routes` and starts its background work.
pub async fn start(
    _platform: &Arc<Platform>,
    _db: Db,
    _config: Config,
    _routes: &mut RoutesBuilder,
) -> anyhow::Result<Option<Arc<dyn Holdings>>> {
    Ok(None)
}
