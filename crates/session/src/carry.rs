//! Carries a session's artifacts along on a rewind or a fork. A job commits with either, and the call tries it at
//! once. If the artifact service does not answer, the job is tried until it does.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use ctxstore_platform::{
    Call, Error, Home, Result, Scope, Write,
    db::Tx,
    jobs::{Job, NewJob},
    sized,
};
use ctxstore_proto::{
    artifact::{CopyArtifactsRequest, Point, RestoreArtifactsRequest, artifact_service_client::ArtifactServiceClient},
    common::{Encoding, Event},
};
use prost::Message;

use crate::{Sessions, append, screen::Screen};

pub const KIND: &str = "session.carry_artifacts";
/// How long the call waits for the artifact service, and the job for the call.
const HEAD_START: Duration = Duration::from_secs(5);

#[derive(Clone, PartialEq, Message)]
pub struct Carry {
    /// Of `target`.
    #[prost(int64, tag = "1")]
    pub life: i64,
    /// The sequence number of a rewind's marker. 0 for a fork.
    #[prost(int64, tag = "2")]
    pub marker: i64,
    #[prost(string, tag = "3")]
    pub source: String,
    #[prost(string, tag = "4")]
    pub target: String,
    #[prost(message, optional, tag = "5")]
    pub point: Option<Point>,
}

fn subject(life: i64, marker: i64) -> String {
    format!("session-{life:x}-{marker:x}")
}

impl Sessions {
    /// Whether artifacts are to be carried. If so, the caller needs the right to write them.
    pub(crate) fn may_carry(&self, call: &Call, scope: &Scope<Write>, skip: bool) -> Result<bool> {
        if skip || !self.platform.peers.has(Home::Artifact) {
            return Ok(false);
        }
        call.user_in::<Write>(Home::Artifact, scope.app(), scope.user()).map(|_| true)
    }

    pub(crate) async fn queue_carry(&self, tx: &Tx, call: &Call, scope: &Scope<Write>, carry: &Carry) -> Result<()> {
        let (subject, input) = (subject(carry.life, carry.marker), carry.encode_to_vec());
        self.carries
            .push(tx, scope, NewJob { subject: &subject, input: &input, delay: HEAD_START, cause: Some(call) })
            .await
            .map(drop)
    }

    /// Does the job if it is still to be done. Returns whether nothing is left to do.
    pub(crate) async fn carry_now(&self, call: &Call, scope: &Scope<Write>, life: i64, marker: i64) -> Result<bool> {
        const OPEN: &str = "SELECT id, input FROM ctx_session.jobs
            WHERE (tenant, app, user_id, kind, subject) = ($1, $2, $3, $4, $5) AND state <> 'done'";
        let subject = subject(life, marker);
        let Some(job) =
            self.db.query_opt(OPEN, &[&scope.tenant(), &scope.app(), &scope.user(), &KIND, &subject]).await?
        else {
            return Ok(true);
        };
        let done =
            matches!(tokio::time::timeout(HEAD_START, self.carry(call, scope, job.get("input"))).await, Ok(Ok(())));
        if done {
            self.db.execute("DELETE FROM ctx_session.jobs WHERE id = $1", &[&job.get::<_, uuid::Uuid>("id")]).await?;
        }
        Ok(done)
    }

    pub(crate) fn start_carries(&self) {
        let sessions = self.clone();
        self.carries.work(&self.platform, 1, i32::MAX, move |job: Arc<Job>| {
            let sessions = sessions.clone();
            async move { sessions.carry(&job.call, &job.scope, &job.input).await }
        });
    }

    async fn carry(&self, call: &Call, scope: &Scope<Write>, input: &[u8]) -> Result<()> {
        let Carry { life, marker, source: session, target, point } = Carry::decode(input).map_err(Error::internal)?;
        call.session(&session)?;
        if self.db.query_opt("SELECT FROM ctx_session.sessions WHERE life = $1", &[&life]).await?.is_none() {
            return Ok(());
        }
        let mut artifacts = sized!(ArtifactServiceClient::new(self.platform.peers.to(Home::Artifact, scope, call)?));
        let (app, user) = (scope.app().into(), scope.user().into());
        if marker == 0 {
            artifacts
                .copy_artifacts(CopyArtifactsRequest { app, user, session, target_session: target, point })
                .await?;
            return Ok(());
        }
        const STORED: &str = "SELECT store_time FROM ctx_session.events WHERE life = $1 AND seq = $2";
        let Some(stored) = self.db.query_opt(STORED, &[&life, &marker]).await? else { return Ok(()) };
        let (request_id, rewind_time) = (subject(life, marker), Some(stored.get::<_, SystemTime>(0).into()));
        let request = RestoreArtifactsRequest { app, user, session, point, request_id, rewind_time };
        let artifact_delta = artifacts.restore_artifacts(request).await?.into_inner().artifact_delta;
        let event = self.pick(&scope.as_read(), life, &[marker]).await?.remove(0).into_wire(Encoding::Unspecified)?;
        if event.artifact_delta == artifact_delta {
            return Ok(());
        }
        self.record_versions(scope, &target, life, Event { artifact_delta, ..event }).await
    }

    /// Replaces a marker with one that names the restored versions. No writer becomes stale.
    async fn record_versions(&self, scope: &Scope<Write>, session: &str, life: i64, marker: Event) -> Result<()> {
        let screened = Screen::new(self, scope, None).event("marker", &marker, Encoding::Unspecified)?;
        let replaced = Vec::from_iter(screened.as_ref().map(|event| (marker.sequence, event)));
        self.patiently(|| async {
            let tx = self.begin(scope).await?;
            let revision = self.lock(&tx, scope, session).await?;
            if revision.life == life {
                append::replace(&tx, revision, &replaced).await?;
            }
            tx.commit().await
        })
        .await?;
        self.watchers.wake(life);
        Ok(())
    }
}
