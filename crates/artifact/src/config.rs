//! The service's settings.

use std::time::Duration;

use ctxstore_platform::Settings;

use crate::bucket::Location;

pub struct Config {
    pub(crate) location: Location,
    pub(crate) limits: Limits,
}

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub max_bytes: u64,
    /// How many large uploads and downloads may run at once.
    pub max_streams: usize,
    /// How long a client or the object store may keep a transfer waiting.
    pub idle: Duration,
    /// How long the objects of a removed version stay, so that a backup of the database still finds them.
    pub delete_delay: Duration,
}

impl Config {
    /// `None` means that `settings` has noted a problem.
    pub fn read(settings: &mut Settings) -> Option<Self> {
        let mut positive = |name, default: u32| {
            settings.optional::<std::num::NonZeroU32>(name).map_or(default, std::num::NonZeroU32::get)
        };
        let limits = Limits {
            max_bytes: u64::from(positive("CTXSTORE_ARTIFACT_MAX_MIB", 64 << 10)) << 20,
            max_streams: positive("CTXSTORE_ARTIFACT_MAX_STREAMS", 64) as usize,
            idle: settings.duration("CTXSTORE_ARTIFACT_IDLE_TIMEOUT", Duration::from_secs(60)),
            delete_delay: settings.duration("CTXSTORE_ARTIFACT_DELETE_DELAY", Duration::ZERO),
        };
        if !(1..=3600).contains(&limits.idle.as_secs()) {
            settings.problem("CTXSTORE_ARTIFACT_IDLE_TIMEOUT", "must be from 1s to 1h");
        }
        Some(Self { location: Location::read(settings)?, limits })
    }
}
