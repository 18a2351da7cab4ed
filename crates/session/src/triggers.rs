//! Decides when to compact. An append only names its session here, in memory; a task then looks at it, and queues a
//! job if a summary is due. A sweep names each session again once it is quiet, which makes up for a crash in between.

use std::{collections::HashMap, sync::Arc, time::Duration};

use ctxstore_platform::{
    Call, Error, Result, Scope, Write,
    jobs::{Job, NewJob},
};
use ctxstore_window::compaction::{self, Cause};
use futures::StreamExt;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{Sessions, history::History};

pub const KIND: &str = "session.compact";
/// With more events than this to take in, a job does it, whether or not the session has triggers. So a first window
/// has little to catch up with.
pub const BACKLOG: i64 = 512;
/// A busy session is looked at no more often.
const PAUSE: Duration = Duration::from_millis(100);
/// The pauses between them add up to about five minutes. The next append starts afresh.
const ATTEMPTS: i32 = 12;

/// The sessions to look at, by life.
#[derive(Default)]
pub struct Nudges {
    sessions: Mutex<HashMap<i64, (Scope<Write>, String)>>,
    added: Notify,
}

impl Nudges {
    pub fn add(&self, life: i64, scope: Scope<Write>, session: &str) {
        self.sessions.lock().entry(life).or_insert_with(|| (scope, session.into()));
        self.added.notify_one();
    }
}

/// A job's subject. A new job takes the place of one that has the same and has not started.
fn subject(life: i64, cause: Cause) -> String {
    let cause = match cause {
        Cause::Growth => "growth",
        Cause::Lull => "lull",
        Cause::Request(_) => "request",
    };
    format!("{life:x}/{cause}")
}

impl Sessions {
    /// `own_settings` says that the session has some.
    pub(crate) fn may_trigger(&self, scope: &Scope<Write>, own_settings: bool) -> bool {
        let app = &self.platform.policy(scope).compaction;
        self.platform.chat.is_some()
            && (own_settings || app.interval.or(app.token_threshold).is_some() || app.lull.is_some())
    }

    pub(crate) fn start_compaction(&self) {
        let sessions = self.clone();
        self.compactions.work(&self.platform, 4, ATTEMPTS, move |job| sessions.clone().compaction_job(job));
        let sessions = self.clone();
        self.memories.work(&self.platform, 1, ATTEMPTS, move |job| sessions.clone().remember_summary(job));
        let sessions = self.clone();
        self.platform.spawn(async move {
            loop {
                sessions.nudges.added.notified().await;
                let nudged = std::mem::take(&mut *sessions.nudges.sessions.lock());
                let look = |(scope, session)| sessions.clone().look_at(scope, session);
                futures::stream::iter(nudged.into_values()).for_each_concurrent(2, look).await;
                tokio::time::sleep(PAUSE).await;
            }
        });
    }

    async fn look_at(self, scope: Scope<Write>, session: String) {
        match self.queue_what_is_due(&scope, &session).await {
            // The session has ended, or its user is being erased.
            Ok(()) | Err(Error::NotFound(_) | Error::Refused { .. }) => {}
            Err(error) => tracing::warn!(%error, "a session's triggers were not checked"),
        }
    }

    async fn queue_what_is_due(&self, scope: &Scope<Write>, session: &str) -> Result<()> {
        let mut history = self.head(&scope.as_read(), session, false).await?;
        let settings =
            if self.platform.chat.is_some() { self.compaction(scope, &history.row)? } else { Default::default() };
        if settings.lull.is_some() {
            self.queue_compaction(scope, &history, Cause::Lull, None).await?;
        }
        let mut due = history.row.get::<_, i64>("last_seq") - history.at.sequence > BACKLOG;
        if !due && compaction::watches_growth(&settings) {
            history = self.catch_up(&scope.as_read(), history).await?;
            let open = self.notes(history.at.life, &history.digest.open).await?;
            due = compaction::due(&history.digest, &open, &settings, Cause::Growth).is_some();
        }
        // A job that is waiting to try a failing model again will see these events too.
        if due && self.jobs(scope, &subject(history.at.life, Cause::Growth), "queued").await? == 0 {
            self.queue_compaction(scope, &history, Cause::Growth, None).await?;
        }
        Ok(())
    }

    /// How many of the user's jobs are in this state, with a subject that starts so. A lease that ran out is no job.
    async fn jobs(&self, scope: &Scope<Write>, subject: &str, state: &str) -> Result<i64> {
        const SQL: &str = "SELECT count(*) FROM ctx_session.jobs WHERE (tenant, app, user_id, kind) = ($1, $2, $3, $4)
            AND starts_with(subject, $5) AND state = $6 AND (state = 'queued' OR run_at > now())";
        Ok(self
            .db
            .query_one(SQL, &[&scope.tenant(), &scope.app(), &scope.user(), &KIND, &subject, &state])
            .await?
            .get(0))
    }

    pub(crate) async fn queue_compaction(
        &self,
        scope: &Scope<Write>,
        history: &History,
        cause: Cause,
        call: Option<&Call>,
    ) -> Result<()> {
        let delay = match cause {
            Cause::Lull => {
                compaction::until_lull(&self.compaction(scope, &history.row)?, history.row.get("quiet_seconds"))
            }
            _ => None,
        };
        self.push_compaction(scope, history.at.life, history.row.get("id"), cause, delay.unwrap_or_default(), call)
            .await
    }

    async fn push_compaction(
        &self,
        scope: &Scope<Write>,
        life: i64,
        session: &str,
        cause: Cause,
        delay: Duration,
        call: Option<&Call>,
    ) -> Result<()> {
        let input = serde_json::to_vec(&(life, session, cause)).expect("it is plain data");
        let tx = self.db.write(scope).await?;
        // No job may name a user whose erasure has just ended.
        if tx.query_opt("SELECT FROM ctx_session.sessions WHERE life = $1", &[&life]).await?.is_some() {
            self.compactions
                .push(&tx, scope, NewJob { subject: &subject(life, cause), input: &input, delay, cause: call })
                .await?;
        }
        tx.commit().await?;
        if delay.is_zero() {
            self.compactions.wake();
        }
        Ok(())
    }

    async fn compaction_job(self, job: Arc<Job>) -> Result<()> {
        let (life, session, cause): (i64, String, Cause) =
            serde_json::from_slice(&job.input).map_err(Error::internal)?;
        job.call.session(&session)?;
        // Two at once would pay the model twice for the same summary.
        if self.jobs(&job.scope, &format!("{life:x}/"), "running").await? > 1 {
            let pause = Duration::from_millis(rand::random_range(200..1000));
            return self.push_compaction(&job.scope, life, &session, cause, pause, Some(&job.call)).await;
        }
        match self.compact(&job.call, &job.scope, &session, life, cause).await {
            Ok(_) | Err(Error::NotFound(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }
}
