//! Keeps the sweep away from a blob for as long as a transfer lives, and no longer than a term after it dies.

use std::{sync::Arc, time::Duration};

use ctxstore_platform::{Db, Result};
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use uuid::Uuid;

/// Also how soon a transfer learns of an erasure.
const MAX_PAUSE: Duration = Duration::from_secs(2);

pub struct Lease {
    /// Cancelled once the blob has left the state that it was leased in.
    pub lost: CancellationToken,
    renewed: Arc<Mutex<Instant>>,
    _renewal: AbortOnDropHandle<()>,
}

/// False if the blob is not in that state.
pub async fn hold(db: &Db, blob: Uuid, state: &str, term: Duration) -> Result<bool> {
    const SQL: &str =
        "UPDATE ctx_artifact.blobs SET held_until = now() + make_interval(secs => $3) WHERE id = $1 AND state = $2";
    Ok(db.execute(SQL, &[&blob, &state, &term.as_secs_f64()]).await? == 1)
}

impl Lease {
    /// Renews a hold that was asked for at `taken`.
    pub fn keep(db: Db, blob: Uuid, state: &'static str, term: Duration, taken: Instant) -> Self {
        let (lost, renewed) = (CancellationToken::new(), Arc::new(Mutex::new(taken)));
        let (signal, latest) = (lost.clone(), renewed.clone());
        let renewal = tokio::spawn(async move {
            loop {
                tokio::time::sleep(MAX_PAUSE.min(term / 8)).await;
                let asked = Instant::now();
                match hold(&db, blob, state, term).await {
                    Ok(true) => *latest.lock() = asked,
                    Ok(false) => return signal.cancel(),
                    Err(error) => tracing::warn!(%error, "cannot renew the lease of a transfer"),
                }
            }
        });
        Self { lost, renewed, _renewal: AbortOnDropHandle::new(renewal) }
    }

    pub fn renewed_within(&self, time: Duration) -> bool {
        !self.lost.is_cancelled() && self.renewed.lock().elapsed() < time
    }
}
