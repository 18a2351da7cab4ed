//! Stores one service's rows in batches.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use ctxstore_platform::{Db, Error, Platform, Result, record::Record};
use parking_lot::Mutex;

use super::{
    NOTICE, WRITE_INTERVAL,
    backlog::{Backlog, Rows},
    erasures::Erasures,
    row,
};

pub struct Writer {
    pub db: Db,
    platform: Arc<Platform>,
    backlog: Mutex<Backlog>,
    sending: tokio::sync::Mutex<Sending>,
    /// How many records `sending` holds.
    unsent: AtomicUsize,
}

struct Sending {
    /// A batch stays here until the database has it.
    rows: Rows,
    erasures: Erasures,
}

/// Writers share this lock from their look at the fences until their commit.
fn lock(db: &Db, mode: &str) -> String {
    format!("SELECT pg_advisory_xact_lock{mode}(hashtext('ctxstore audit'), {})", db.home() as i32)
}

/// Returns once every batch that was screened before this call has been stored or has failed.
pub async fn wait_for_others(db: &Db) -> Result<()> {
    db.execute(&lock(db, ""), &[]).await.map(drop)
}

fn count(rows: &Rows) -> usize {
    rows.values().map(|row| row.count).sum()
}

impl Writer {
    pub fn new(platform: &Arc<Platform>, db: &Db) -> Self {
        let sending = Sending { rows: Rows::new(), erasures: Erasures::new() }.into();
        Self { db: db.clone(), platform: platform.clone(), backlog: Mutex::default(), sending, unsent: 0.into() }
    }

    pub fn push(&self, record: Record) {
        if !self.backlog.lock().push(record) {
            self.platform.recorder.count_dropped(1);
        }
    }

    pub async fn run(&self) {
        let mut failing = false;
        loop {
            tokio::time::sleep(WRITE_INTERVAL).await;
            let outcome = self.write(false).await;
            if let (Err(error), false) = (&outcome, failing) {
                tracing::warn!(service = self.db.home().name(), %error, "audit records cannot be stored for now");
            }
            failing = outcome.is_err();
        }
    }

    /// Stores all that was pushed before the call. With `all` false, a count of strangers may wait.
    pub async fn write(&self, all: bool) -> Result<()> {
        let sending = &mut *self.sending.lock().await;
        if !sending.rows.is_empty() {
            self.send(sending).await?;
        }
        sending.rows = self.backlog.lock().take(all);
        if !sending.rows.is_empty() {
            self.send(sending).await?;
        } else if all || sending.erasures.since_last_look() >= NOTICE / 3 {
            sending.erasures.look(&self.db.conn().await?, self.db.home()).await?;
        }
        sending.erasures.forget_old();
        Ok(())
    }

    /// Gives up on what is not stored yet, and returns how many records that is.
    pub fn abandon(&self) -> usize {
        let lost = self.unsent.swap(0, Relaxed) + count(&self.backlog.lock().take(true));
        self.platform.recorder.count_dropped(lost);
        lost
    }

    async fn send(&self, Sending { rows, erasures }: &mut Sending) -> Result<()> {
        self.unsent.store(count(rows), Relaxed);
        let store = async {
            let tx = self.db.begin().await?;
            tx.execute(&lock(&self.db, "_shared"), &[]).await?;
            erasures.look(&tx, self.db.home()).await?;
            self.platform.recorder.count_dropped(erasures.screen(rows)?);
            row::insert(&tx, self.db.home(), rows.iter()).await?;
            tx.commit().await
        };
        match store.await {
            Ok(()) => {}
            Err(error @ Error::Unavailable { .. }) => return Err(error),
            // Another try would fail in the same way, and hold up all later records.
            Err(error) => {
                tracing::error!(records = count(rows), %error, "audit records were dropped");
                self.platform.recorder.count_dropped(count(rows));
            }
        }
        rows.clear();
        self.unsent.store(0, Relaxed);
        Ok(())
    }
}
