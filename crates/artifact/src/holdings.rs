//! What the service does with all that it holds on a user or a session.

use std::time::SystemTime;

use async_trait::async_trait;
use ctxstore_platform::{
    Admin, Holdings, Read, Result, Scope, Sweep, Write,
    db::{Param, Tx},
    home::{Counts, Exported, Usage},
};
use ctxstore_proto::artifact::Retention;
use futures::stream::BoxStream;

use crate::store::{BATCH, Store, owner};

impl Store {
    /// Removes a batch of the versions that meet `condition`, in which $1 is the owner.
    async fn remove(tx: &Tx, condition: &str, params: &[&dyn Param]) -> Result<[(&'static str, i64); 2]> {
        const REMAINING: &str = "SELECT count(*) FROM ctx_artifact.artifacts WHERE id = ANY($1)";
        let sql = format!(
            "DELETE FROM ctx_artifact.versions WHERE (artifact, version) IN (
               SELECT artifact, version FROM ctx_artifact.artifacts JOIN ctx_artifact.versions ON artifact = id
               WHERE owner = $1 AND {condition} LIMIT {BATCH})
             RETURNING artifact"
        );
        let mut touched: Vec<i64> = tx.query(&sql, params).await?.iter().map(|row| row.get(0)).collect();
        let versions = touched.len() as i64;
        touched.sort_unstable();
        touched.dedup();
        let artifacts = touched.len() as i64 - tx.query_one(REMAINING, &[&touched]).await?.get::<_, i64>(0);
        Ok([("artifacts", artifacts), ("artifact_versions", versions)])
    }
}

#[async_trait]
impl Holdings for Store {
    fn export(&self, scope: Scope<Admin>) -> BoxStream<'static, Result<Exported>> {
        self.clone().export_all(scope.as_read())
    }

    async fn import(&self, scope: &Scope<Admin>, items: BoxStream<'_, Result<Exported>>) -> Result<Counts> {
        Ok([("artifact_versions", self.import_all(&scope.as_write(), items).await?)].into())
    }

    async fn erase(&self, scope: &Scope<Admin>) -> Result<()> {
        const FORGET: &str = "DELETE FROM ctx_artifact.requests
            WHERE owner = $1 AND id = ANY(ARRAY(SELECT id FROM ctx_artifact.requests WHERE owner = $1 LIMIT $2))";
        let owner = owner(scope);
        loop {
            let tx = self.lock(scope).await?;
            let removed = Self::remove(&tx, "true", &[&owner]).await?;
            self.db.count_erased(&tx, scope, &removed).await?;
            tx.commit().await?;
            if removed.iter().all(|&(_, count)| count == 0) {
                break;
            }
        }
        while self.db.execute(FORGET, &[&owner, &BATCH]).await? > 0 {}
        self.blobs.erase(scope).await
    }

    async fn release_session(
        &self,
        scope: &Scope<Write>,
        session: &str,
        ended: SystemTime,
        cascade: bool,
    ) -> Result<Counts> {
        const CONDITION: &str = "session = $2 AND session <> '' AND write_time <= $3 AND ($4 OR retention = $5)";
        let (owner, retention, mut counts) = (owner(scope), i32::from(Retention::Session), Counts::new());
        loop {
            let tx = self.lock(scope).await?;
            let removed = Self::remove(&tx, CONDITION, &[&owner, &session, &ended, &cascade, &retention]).await?;
            tx.commit().await?;
            removed.into_iter().for_each(|(kind, count)| *counts.entry(kind).or_default() += count);
            if removed.iter().all(|&(_, count)| count == 0) {
                return Ok(counts);
            }
        }
    }

    async fn usage(&self, scope: &Scope<Read>) -> Result<Vec<Usage>> {
        const SQL: &str = "SELECT session = '', count(*), sum(size + octet_length(details))::bigint,
              count(expire_time), min(expire_time), max(expire_time)
            FROM ctx_artifact.artifacts JOIN ctx_artifact.live ON artifact = id WHERE owner = $1 GROUP BY 1 ORDER BY 1";
        let rows = self.db.query(SQL, &[&owner(scope)]).await?;
        let usage = rows.iter().map(|row| Usage {
            kind: if row.get(0) { "user_artifact_versions" } else { "session_artifact_versions" },
            count: row.get(1),
            bytes: row.get(2),
            expiring: row.get(3),
            first_expiry: row.get(4),
            last_expiry: row.get(5),
        });
        Ok(usage.collect())
    }

    async fn stored_bytes(&self, _: &Sweep, tenant: &str) -> Result<i64> {
        const SQL: &str = "SELECT (
            (SELECT coalesce(sum(size), 0) FROM ctx_artifact.blobs WHERE tenant = $1 AND refs > 0) +
            (SELECT coalesce(sum(octet_length(name) + octet_length(details)), 0)
             FROM ctx_artifact.artifacts JOIN ctx_artifact.versions ON artifact = id WHERE tenant = $1))::bigint";
        Ok(self.db.query_one(SQL, &[&tenant]).await?.get(0))
    }

    async fn reseal(&self, sweep: &Sweep) -> Result<i64> {
        const OWNER: &str = "SELECT tenant, app FROM ctx_artifact.artifacts WHERE id = t.artifact";
        let details = self.platform.reseal(sweep, &self.db, "ctx_artifact.versions", "details", OWNER).await?;
        let keys = self.platform.reseal(sweep, &self.db, "ctx_artifact.blobs", "key", "SELECT t.tenant, t.app").await?;
        Ok(details + keys)
    }
}
