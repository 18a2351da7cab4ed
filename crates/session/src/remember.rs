//! Passes summaries on to memory. A session has one such memory, which follows the summary that is in force.

use std::{sync::Arc, time::Duration};

use ctxstore_platform::{
    Call, Error, Home, Result, Scope, Write,
    db::Tx,
    jobs::{Job, NewJob},
    sized,
};
use ctxstore_proto::{
    common::Encoding,
    memory::{AddMemoriesRequest, DeleteMemoryRequest, NewMemory, Source, memory_service_client::MemoryServiceClient},
};

use crate::{Sessions, history::History};

/// The longest that the memory service can hold up a deletion or an erasure.
const PATIENCE: Duration = Duration::from_secs(10);

impl Sessions {
    /// For the transaction that stores or undoes a summary.
    pub(crate) async fn queue_remember(
        &self,
        tx: &Tx,
        call: &Call,
        scope: &Scope<Write>,
        session: &str,
        life: i64,
    ) -> Result<()> {
        if self.platform.policy(scope).compaction.to_memory {
            let job = NewJob { subject: session, input: &life.to_le_bytes(), cause: Some(call), ..NewJob::default() };
            self.memories.push(tx, scope, job).await?;
        }
        Ok(())
    }

    pub(crate) async fn remember_summary(self, job: Arc<Job>) -> Result<()> {
        let (scope, session) = (&job.scope, job.call.session(&job.subject)?);
        let History { at, digest, .. } = match self.history(&scope.as_read(), session, false).await {
            Ok(history) if history.at.life.to_le_bytes()[..] == job.input => history,
            Ok(_) | Err(Error::NotFound(_)) => return Ok(()),
            Err(error) => return Err(error),
        };
        let mut memories = sized!(MemoryServiceClient::new(self.platform.peers.to(Home::Memory, scope, &job.call)?));
        let (app, user, id) = (scope.app().into(), scope.user().into(), format!("summary-{:x}", at.life));
        let Some(cover) = digest.covers.last() else {
            memories.delete_memory(DeleteMemoryRequest { app, user, id, app_wide: false }).await?;
            return Ok(());
        };
        let stored = self.pick(&scope.as_read(), at.life, &[cover.sequence]).await?.remove(0);
        let event = stored.into_wire(Encoding::Unspecified)?;
        let (text, sources) =
            (event.summary.unwrap_or_default().text, vec![Source { session: session.into(), event: event.id }]);
        let memory = NewMemory { id, text, sources, time: event.time, ..NewMemory::default() };
        let request = AddMemoriesRequest { app, user, memories: vec![memory], app_wide: false };
        // A deletion or an erasure that passed now would miss this memory. The lock makes them wait, and no append.
        const HOLD: &str = "SELECT FROM ctx_session.sessions WHERE life = $1 FOR KEY SHARE";
        let tx = self.db.write(scope).await?;
        if tx.query_opt(HOLD, &[&at.life]).await?.is_some() {
            let added = tokio::time::timeout(PATIENCE, memories.add_memories(request));
            added.await.map_err(|_| Error::DeadlineExceeded)??;
        }
        tx.commit().await
    }
}
