//! Background jobs, kept in the service's schema so that they survive restarts.
//!
//! A job is queued in the transaction that causes it. A worker on any replica leases it. Its effect is applied once
//! if the handler calls `Job::finish` in the transaction that writes that effect.

use std::{sync::Arc, time::Duration};

use tokio::sync::Notify;
use tonic::Status;
use uuid::Uuid;

use crate::{
    Call, Db, Error, Platform, Result, Scope, Write, Writes,
    auth::{Caller, Right},
    db::Conn,
    record::Record,
};

const POLL: Duration = Duration::from_secs(1);
/// Renewed while the handler runs, so it only decides how soon a dead replica's job is taken over.
const LEASE: Duration = Duration::from_secs(15);
const TIME_LIMIT: Duration = Duration::from_secs(15 * 60);

/// The jobs of one kind.
#[derive(Clone)]
pub struct Queue {
    db: Db,
    kind: &'static str,
    wake: Arc<Notify>,
}

#[derive(Default)]
pub struct NewJob<'a> {
    /// If not empty, a job of this kind, user and subject that has not started is replaced instead of joined.
    pub subject: &'a str,
    pub input: &'a [u8],
    pub delay: Duration,
    pub cause: Option<&'a Call>,
}

pub struct Job {
    pub id: Uuid,
    pub scope: Scope<Write>,
    pub subject: String,
    pub input: Vec<u8>,
    /// The job's own record.
    pub call: Call,
    attempt: i32,
    schema: &'static str,
}

impl Queue {
    /// `kind` is also the operation in the job's record, such as `memory.extract`.
    pub fn new(db: &Db, kind: &'static str) -> Self {
        Self { db: db.clone(), kind, wake: Arc::default() }
    }

    pub async fn push(&self, conn: &Conn, scope: &Scope<impl Writes>, job: NewJob<'_>) -> Result<Uuid> {
        let sql = format!(
            "INSERT INTO {}.jobs (id, tenant, app, user_id, kind, subject, input, cause, run_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, now() + make_interval(secs => $9))
             ON CONFLICT (tenant, app, user_id, kind, subject) WHERE attempts = 0 AND subject <> ''
             DO UPDATE SET input = excluded.input, cause = excluded.cause, run_at = excluded.run_at RETURNING id",
            self.db.home().schema()
        );
        let (cause, delay) = (job.cause.map(Call::traceparent).unwrap_or_default(), job.delay.as_secs_f64());
        let (id, tenant, app, user) = (Uuid::now_v7(), scope.tenant(), scope.app(), scope.user());
        let params: &[&dyn crate::db::Param] =
            &[&id, &tenant, &app, &user, &self.kind, &job.subject, &job.input, &cause, &delay];
        Ok(conn.query_one(&sql, params).await?.get(0))
    }

    /// Call it after the commit, to start the job here without waiting for the next poll.
    pub fn wake(&self) {
        self.wake.notify_one();
    }

    /// Starts workers. A handler that fails is tried again after a growing pause, `max_attempts` times in all.
    pub fn work<F>(
        &self,
        platform: &Arc<Platform>,
        workers: usize,
        max_attempts: i32,
        handler: impl Fn(Arc<Job>) -> F + Send + Sync + Clone + 'static,
    ) where
        F: Future<Output = Result<()>> + Send,
    {
        for _ in 0..workers {
            let (queue, handler, owner) = (self.clone(), handler.clone(), platform.clone());
            platform.spawn(async move {
                loop {
                    let ran = match queue.lease(&owner).await {
                        Ok(Some(job)) => queue.run(&job, handler(job.clone()), max_attempts).await.map(|()| true),
                        other => other.map(|_| false),
                    };
                    if !ran.inspect_err(|error| tracing::warn!(kind = queue.kind, %error, "job queue")).unwrap_or(false)
                    {
                        let _ = tokio::time::timeout(POLL, queue.wake.notified()).await;
                    }
                }
            });
        }
    }

    async fn lease(&self, platform: &Arc<Platform>) -> Result<Option<Arc<Job>>> {
        let schema = self.db.home().schema();
        let sql = format!(
            "UPDATE {schema}.jobs
             SET state = 'running', attempts = attempts + 1, run_at = now() + make_interval(secs => $2)
             WHERE id = (SELECT id FROM {schema}.jobs
                         WHERE kind = $1 AND state IN ('queued', 'running') AND run_at <= now()
                         ORDER BY run_at LIMIT 1 FOR UPDATE SKIP LOCKED)
             RETURNING id, tenant, app, user_id, subject, input, cause, attempts"
        );
        let Some(row) = self.db.query_opt(&sql, &[&self.kind, &LEASE.as_secs_f64()]).await? else { return Ok(None) };
        let scope = Scope::new(row.get("tenant"), row.get("app"), row.get("user_id"));

        let mut record = Record::new(self.db.home(), "", self.kind);
        (record.app, record.user, record.traceparent) = (row.get("app"), row.get("user_id"), row.get("cause"));
        // It names the job in the record and grants nothing; the scope is the job's authority.
        let (name, tenant, rights) = ("job".into(), row.get("tenant"), [Right::None; 3]);
        record.caller = Some(Arc::new(Caller { name, tenant, apps: Some(Vec::new()), user: None, rights }));
        Ok(Some(Arc::new(Job {
            id: row.get("id"),
            scope,
            subject: row.get("subject"),
            input: row.get("input"),
            call: Call::new(platform.clone(), record, None),
            attempt: row.get("attempts"),
            schema,
        })))
    }

    async fn run(&self, job: &Job, work: impl Future<Output = Result<()>>, max_attempts: i32) -> Result<()> {
        let renew = async {
            loop {
                tokio::time::sleep(LEASE / 3).await;
                if let Ok(conn) = self.db.conn().await {
                    let _ = job.settle(&conn, "running", LEASE, "").await;
                }
            }
        };
        let outcome = tokio::select! {
            outcome = tokio::time::timeout(TIME_LIMIT, job.call.trace().scope(work)) => outcome.unwrap_or(Err(Error::DeadlineExceeded)),
            () = renew => unreachable!("it loops for ever"),
        };
        job.call.step().number("attempt", job.attempt);
        job.call.end(job.call.trace().enter(|| outcome.clone().err().map(Status::from)).as_ref());

        let conn = self.db.conn().await?;
        match outcome {
            Ok(()) => job.finish(&conn).await,
            Err(error) if job.attempt >= max_attempts => {
                job.settle(&conn, "failed", Duration::ZERO, &error.reason()).await
            }
            Err(error) => {
                let pause = Duration::from_millis(250 << job.attempt.min(8));
                job.settle(&conn, "queued", pause, &error.reason()).await
            }
        }
        .map(drop)
    }

    /// Removes finished jobs after a day, which leaves time to inspect them.
    pub(crate) async fn sweep(db: &Db) -> Result<bool> {
        let sql = format!(
            "DELETE FROM {0}.jobs WHERE id = ANY(ARRAY(SELECT id FROM {0}.jobs
             WHERE state IN ('done', 'failed') AND run_at < now() - interval '1 day' LIMIT 1000))",
            db.home().schema()
        );
        Ok(db.execute(&sql, &[]).await? > 0)
    }
}

impl Job {
    /// Marks the job done. False means that it was removed or taken over, so the transaction must not commit.
    pub async fn finish(&self, conn: &Conn) -> Result<bool> {
        self.settle(conn, "done", Duration::ZERO, "").await
    }

    async fn settle(&self, conn: &Conn, state: &str, after: Duration, error: &str) -> Result<bool> {
        let sql = format!(
            "UPDATE {}.jobs SET state = $3, run_at = now() + make_interval(secs => $4), error = $5,
               input = CASE WHEN $3 IN ('done', 'failed') THEN '' ELSE input END
             WHERE id = $1 AND attempts = $2 AND state = 'running'",
            self.schema
        );
        Ok(conn.execute(&sql, &[&self.id, &self.attempt, &state, &after.as_secs_f64(), &error]).await? == 1)
    }
}
