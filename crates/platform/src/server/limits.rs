//! What one process lets its callers take.

use std::{sync::Arc, time::Duration};

use tokio::sync::Semaphore;

use super::{budget::Budget, public::MAX_REFLECTIONS, slots::Slots};
use crate::{
    Home, Settings,
    auth::quota::{Quotas, size},
};

pub(super) struct Limits {
    pub quotas: Arc<Quotas>,
    pub budget: Arc<Budget>,
    /// Indexed by `Home`, so that slow searches do not keep appends waiting.
    pub slots: [Arc<Slots>; 3],
    pub reflections: Arc<Semaphore>,
    pub max_connections: usize,
    pub max_connection_age: Duration,
    /// How long a handshake, a request or a reply may stand still.
    pub stall_timeout: Duration,
}

impl Limits {
    pub fn read(settings: &mut Settings) -> Option<Self> {
        const BUFFERS: &str = "CTXSTORE_BUFFER_LIMIT";
        let buffers = size(&settings.or(BUFFERS, "1GiB".to_owned()));
        // With less, the largest message could never be taken.
        let buffers =
            buffers.and_then(|bytes| if bytes < 320 << 20 { Err("must be at least 320MiB") } else { Ok(bytes) });
        let buffers = buffers.map_err(|problem| settings.problem(BUFFERS, problem));
        let max_calls = count(settings, "CTXSTORE_MAX_CALLS", 256);
        Some(Self {
            slots: Home::ALL.map(|_| Slots::new(max_calls)),
            reflections: Arc::new(Semaphore::new(MAX_REFLECTIONS)),
            max_connections: count(settings, "CTXSTORE_MAX_CONNECTIONS", 10_000),
            max_connection_age: time(settings, "CTXSTORE_MAX_CONNECTION_AGE", Duration::from_secs(300)),
            stall_timeout: time(settings, "CTXSTORE_STALL_TIMEOUT", Duration::from_secs(30)),
            quotas: Arc::new(Quotas::read(settings)?),
            budget: Budget::new(buffers.ok()?.try_into().unwrap_or(usize::MAX)),
        })
    }
}

fn count(settings: &mut Settings, name: &str, default: u32) -> usize {
    let count = settings.or(name, default);
    if count == 0 {
        settings.problem(name, "must be at least 1");
    }
    count as usize
}

fn time(settings: &mut Settings, name: &str, default: Duration) -> Duration {
    let time = settings.duration(name, default);
    if !(Duration::from_millis(100)..=Duration::from_secs(366 * 86_400)).contains(&time) {
        settings.problem(name, "must be between 100ms and a year");
    }
    time
}
