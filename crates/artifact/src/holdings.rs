//! What the service does with all that it holds on a user or a session.

use std::time::SystemTime;

use async_trait::async_trait;
use ctxstore_platform::{
    Admin, Holdings, Read, Result, Scope, Sweep, Write, Writes,
    db::Param,
    home::{Counts, Exported, Usage},
};
use ctxstore_proto::artifact::Retention;
use futures::stream::BoxStream;

use crate::store::{BATCH, Store, owner};

impl Store {
    /// Removes, in batches, the versions that meet `condition`, in which $1 is the owner.
    async fn remove(&self, scope: &Scope<impl Writes>, condition: &str, params: &[&dyn Param]) -> Result<Counts> {
        const REMAINING: &str = "SELECT count(*) FROM ctx_artifact.artifacts WHERE id = ANY($1)";
        let sql = format!(
            "DELETE FROM ctx_artifact.versions WHERE (artifact, version) IN (
               SELECT artifact, version FROM ctx_artifact.artifacts JOIN ctx_artifact.versions ON artifact = id
               WHERE owner = $1 AND {condition} LIMIT {BATCH})
             RETURNING artifact"
        );
        let (mut artifacts, mut versions) = (0, 0);
        loop {
            let tx = self.lock(scope).await?;
            let mut touched: Vec<i64> = tx.query(&sql, params).await?.iter().map(|row| row.get(0)).collect();
            versions += touched.len() as i64;
            touched.sort_unstable();
            touched.dedup();
            artifacts += touched.len() as i64 - tx.query_one(REMAINING, &[&touched]).await?.get::<_, i64>(0);
            tx.commit().await?;
            if touched.is_empty() {
                return Ok([("artifacts", artifacts), ("artifact_versions", versions)].into());
            }
        }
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

    async fn erase(&self, scope: &Scope<Admin>) -> Result<Counts> {
        const FORGET: &str = "DELETE FROM ctx_artifact.requests
            WHERE owner = $1 AND id = ANY(ARRAY(SELECT id FROM ctx_artifact.requests WHERE owner = $1 LIMIT $2))";
        let owner = owner(scope);
        let counts = self.remove(scope, "true", &[&owner]).await?;
        while self.db.execute(FORGET, &[&owner, &BATCH]).await? > 0 {}
        self.blobs.erase(scope).await?;
        Ok(counts)
    }

    async fn release_session(
        &self,
        scope: &Scope<Write>,
        session: &str,
        ended: SystemTime,
        cascade: bool,
    ) -> Result<Counts> {
        const CONDITION: &str = "session = $2 AND session <> '' AND write_time <= $3 AND ($4 OR retention = $5)";
        self.remove(scope, CONDITION, &[&owner(scope), &session, &ended, &cascade, &i32::from(Retention::Session)])
            .await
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
