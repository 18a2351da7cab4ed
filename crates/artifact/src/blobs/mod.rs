//! Content: written, read and swept, in memory that depends on neither its size nor the number of callers.
//!
//! A large transfer holds a slot, which entitles it to one segment in memory, so it never waits for another transfer.
//! While the process has lanes to spare, it borrows some to move several segments at once.

mod cipher;
mod lease;
mod reader;
mod writer;

use std::{sync::Arc, time::Duration};

pub use cipher::Cipher;
use ctxstore_platform::{Admin, Db, Error, Result, Scope, Sweep, db::Row};
pub use reader::Content;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
pub use writer::{Writer, Written};

use crate::{config::Limits, objects::Objects};

/// Content up to this size is kept in PostgreSQL, where saving it takes one round trip and one commit.
pub const INLINE_BYTES: usize = 64 << 10;
const LANES: usize = 16;
const LANES_PER_TRANSFER: usize = 4;
const SLOT_PATIENCE: Duration = Duration::from_secs(2);
const PURGE_BATCH: i64 = 200;

pub struct Blobs {
    pub limits: Limits,
    db: Db,
    objects: Objects,
    slots: Arc<Semaphore>,
    lanes: Arc<Semaphore>,
}

/// The upload lost its blob, to an erasure or because the database was out of reach for too long.
pub fn interrupted() -> Error {
    Error::unavailable("UPLOAD_INTERRUPTED", "an upload's lease ended")
}

impl Blobs {
    pub fn new(db: Db, objects: Objects, limits: Limits) -> Self {
        let [slots, lanes] = [limits.max_streams, LANES].map(|permits| Arc::new(Semaphore::new(permits)));
        Self { limits, db, objects, slots, lanes }
    }

    pub async fn slot(&self) -> Result<OwnedSemaphorePermit> {
        let slot = tokio::time::timeout(SLOT_PATIENCE, self.slots.clone().acquire_owned()).await;
        slot.ok().and_then(Result::ok).ok_or(Error::Exhausted {
            reason: "SERVER_BUSY",
            message: "too many large transfers are under way; try again",
            retry_after: Some(Duration::from_millis(500)),
        })
    }

    /// A spare lane for a transfer that has `busy` segments under way.
    fn lane(&self, busy: usize) -> Option<OwnedSemaphorePermit> {
        self.lanes.clone().try_acquire_owned().ok().filter(|_| busy < LANES_PER_TRANSFER)
    }

    /// Removes a batch of the blobs that nothing uses. Dooming them first shuts out an upload that wakes up late.
    pub async fn sweep(self: Arc<Self>, _: Sweep) -> Result<bool> {
        const SQL: &str = "UPDATE ctx_artifact.blobs SET state = 'doomed' WHERE id = ANY(ARRAY(
              SELECT id FROM ctx_artifact.blobs
              WHERE held_until <= now() AND (state IN ('writing', 'doomed') AND unused_time IS NOT NULL
                OR state = 'stored' AND unused_time <= now() - make_interval(secs => $1))
              LIMIT $2 FOR UPDATE SKIP LOCKED))
            RETURNING id, size";
        let doomed = self.db.query(SQL, &[&self.limits.delete_delay.as_secs_f64(), &PURGE_BATCH]).await?;
        self.purge(&doomed).await?;
        Ok(doomed.len() as i64 == PURGE_BATCH)
    }

    /// Removes all of a user's blobs, once their versions are gone. It stops their uploads, and waits until none of
    /// those can write another object. Downloads and the delete delay do not hold it up.
    pub async fn erase(&self, scope: &Scope<Admin>) -> Result<()> {
        const MINE: &str = "ctx_artifact.blobs WHERE tenant = $1 AND app = $2 AND user_id = $3";
        let doom = format!(
            "UPDATE ctx_artifact.blobs
             SET state = 'doomed', held_until = CASE WHEN state = 'stored' THEN '-infinity' ELSE held_until END
             WHERE id = ANY(ARRAY(
               SELECT id FROM {MINE} AND refs = 0 AND (state <> 'doomed' OR held_until <= now()) LIMIT {PURGE_BATCH}))
             RETURNING id, size, held_until <= now() AS quiet"
        );
        let (tenant, app, user) = (scope.tenant(), scope.app(), scope.user());
        while self.db.query_opt(&format!("SELECT FROM {MINE} LIMIT 1"), &[&tenant, &app, &user]).await?.is_some() {
            let mut doomed = self.db.query(&doom, &[&tenant, &app, &user]).await?;
            if doomed.is_empty() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            doomed.retain(|row| row.get("quiet"));
            self.purge(&doomed).await?;
        }
        Ok(())
    }

    /// The rows go last, so that a failure leaves no object that nothing knows of.
    async fn purge(&self, doomed: &[Row]) -> Result<()> {
        if doomed.is_empty() {
            return Ok(());
        }
        let size = |row: &Row| row.get::<_, Option<i64>>("size").map(|size| size as u64);
        let blobs: Vec<_> = doomed.iter().map(|row| (row.get("id"), size(row))).collect();
        self.objects.remove(&blobs).await?;
        let ids: Vec<_> = blobs.iter().map(|&(id, _)| id).collect();
        self.db.execute("DELETE FROM ctx_artifact.blobs WHERE id = ANY($1)", &[&ids]).await.map(drop)
    }
}
