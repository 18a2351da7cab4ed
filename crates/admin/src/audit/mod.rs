//! The audit trail: every record, kept in its service's schema.
//!
//! One task turns waiting records into rows, and a writer for each service stores them in batches. A row holds many
//! records of one user, so that a busy session costs the database five rows a second.

mod backlog;
mod erasures;
mod form;
mod query;
mod row;
mod writer;

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use ctxstore_platform::{Admin, Call, Db, Error, Home, Platform, Result, Scope, db::Tx, record::Record};
use ctxstore_proto::admin as pb;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

pub use self::{form::to_json, query::list};
use self::{
    row::{Key, Link, Row},
    writer::Writer,
};

/// Short, so that the work comes in slices too small to delay a call.
const GATHER_INTERVAL: Duration = Duration::from_millis(50);
const WRITE_INTERVAL: Duration = Duration::from_millis(200);
/// How long an erasure lasts at least, so that every writer sees whose it is.
pub const NOTICE: Duration = Duration::from_secs(1);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Trail {
    platform: Arc<Platform>,
    writers: BTreeMap<Home, Writer>,
    retention: Duration,
    observe: Box<dyn Fn(&Record) + Send + Sync>,
    /// Held while records are on their way from the recorder to the writers, so that a flush misses none.
    gathering: Mutex<()>,
    closed: CancellationToken,
}

impl Trail {
    pub(crate) fn start(
        platform: &Arc<Platform>,
        dbs: &[Db],
        retention: Duration,
        observe: impl Fn(&Record) + Send + Sync + 'static,
    ) -> Arc<Self> {
        let writers = dbs.iter().map(|db| (db.home(), Writer::new(platform, db))).collect();
        let (observe, gathering, closed) = (Box::new(observe), Mutex::default(), CancellationToken::new());
        let trail = Arc::new(Self { platform: platform.clone(), writers, retention, observe, gathering, closed });

        // These go on while the process drains, since calls are still ending.
        let this = trail.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(GATHER_INTERVAL).await;
                if !this.platform.recorder.is_empty() {
                    this.gather().await;
                }
            }
        });
        for home in dbs.iter().map(Db::home) {
            let this = trail.clone();
            tokio::spawn(async move { this.closed.run_until_cancelled(this.writers[&home].run()).await });
            let this = trail.clone();
            platform.sweep("audit", move |_| this.clone().sweep(home));
        }
        trail
    }

    /// Stores the last records. Call it once calls have drained.
    pub async fn close(self: Arc<Self>) {
        self.gather().await;
        let flushes = futures::future::join_all(self.writers.values().map(|writer| writer.write(true)));
        let stored = tokio::time::timeout(CLOSE_TIMEOUT, flushes).await;
        self.closed.cancel();
        if !stored.is_ok_and(|outcomes| outcomes.iter().all(Result::is_ok)) {
            let records: usize = self.writers.values().map(Writer::abandon).sum();
            tracing::error!(records, "the last audit records could not be stored");
        }
    }

    async fn gather(self: &Arc<Self>) {
        let this = self.clone();
        let gathered = tokio::task::spawn_blocking(move || {
            let _gathering = this.gathering.lock();
            for record in this.platform.take_records() {
                (this.observe)(&record);
                this.writers[&record.home].push(record);
            }
        });
        if gathered.await.is_err_and(|error| error.is_panic()) {
            tracing::error!("some records were lost to a panic");
        }
    }

    /// Stores the records of all the calls to one service that have ended in this process.
    async fn flush(self: &Arc<Self>, home: Home) -> Result<()> {
        self.gather().await;
        // In a task of its own: a caller that goes away must not leave a batch half sent.
        let this = self.clone();
        tokio::spawn(async move { this.writers[&home].write(true).await }).await.map_err(Error::internal)?
    }

    /// Removes a user's records. The fence must be up, so that the writers add no more.
    pub(crate) async fn erase(self: &Arc<Self>, home: Home, scope: &Scope<Admin>) -> Result<()> {
        self.flush(home).await?;
        let (db, schema) = (&self.writers[&home].db, home.schema());
        writer::wait_for_others(db).await?;

        let (tenant, app, user) = (scope.tenant(), scope.app(), scope.user());
        let own = "tenant = $1 AND app = $2 AND user_id = $3";
        let sql = |found: &str| {
            format!(
                "DELETE FROM {schema}.audit
                 WHERE ctid = ANY(ARRAY(SELECT * FROM (SELECT ctid FROM {schema}.audit WHERE {found} OFFSET 0) a LIMIT 1000))"
            )
        };
        while db.execute(&sql(own), &[&tenant, &app, &user]).await? > 0 {}
        let credential = [app, ""].map(|app| Link::Credential.of(tenant, app, user)).to_vec();
        while db.execute(&sql("tenant = $1 AND links && $2"), &[&tenant, &credential]).await? > 0 {}
        Ok(())
    }

    async fn sweep(self: Arc<Self>, home: Home) -> Result<bool> {
        let sql = format!(
            "WITH receipts AS (DELETE FROM {0}.erased WHERE end_time < now() - interval '30 days')
             DELETE FROM {0}.audit
             WHERE ctid = ANY(ARRAY(SELECT ctid FROM {0}.audit WHERE second < $1 ORDER BY second LIMIT 1000))",
            home.schema()
        );
        Ok(self.writers[&home].db.execute(&sql, &[&self.oldest_second()]).await? == 1000)
    }

    /// Whatever ended before it has expired.
    fn oldest_second(&self) -> i64 {
        let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        now.saturating_sub(self.retention).as_secs() as i64
    }
}

/// Records an erasure in the transaction that ends it. Nothing in the record says whose it was.
pub async fn write_receipt(
    tx: &Tx,
    home: Home,
    call: &Call,
    scope: &Scope<Admin>,
    receipt: Uuid,
    counts: BTreeMap<String, i64>,
) -> Result<()> {
    let step =
        pb::Step { operation: "user.erased".into(), numbers: counts.into_iter().collect(), ..Default::default() };
    let record = pb::AuditRecord {
        id: format!("{:016x}", Uuid::new_v4().as_u64_pair().1),
        service: crate::wire(home),
        caller: call.anonymize(),
        start_time: Some(SystemTime::now().into()),
        trace_id: format!("{:032x}", call.trace().trace_id),
        parent_id: format!("{:016x}", call.trace().span_id),
        step: Some(step),
        receipt_id: receipt.to_string(),
        ..Default::default()
    };
    let key = Key { tenant: scope.tenant().into(), app: scope.app().into(), ..Key::at(&record) };
    let mut row = Row::default();
    row.push(&key, &record);
    row::insert(tx, home, [(&key, &row)].into_iter()).await
}
