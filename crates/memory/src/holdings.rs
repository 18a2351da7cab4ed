//! All that the service holds on a user, taken as a whole.

use std::time::SystemTime;

use ctxstore_platform::{
    Admin, Holdings, Read, Result, Scope, Sweep, Write,
    home::{Counts, Exported, Usage},
};
use futures::stream::BoxStream;

use crate::Memories;

#[async_trait::async_trait]
impl Holdings for Memories {
    fn export(&self, scope: Scope<Admin>) -> BoxStream<'static, Result<Exported>> {
        Box::pin(self.clone().export_user(scope.as_read()))
    }

    async fn import(&self, scope: &Scope<Admin>, items: BoxStream<'_, Result<Exported>>) -> Result<Counts> {
        self.import_user(&scope.as_write(), items).await
    }

    async fn erase(&self, scope: &Scope<Admin>) -> Result<()> {
        // It keeps out the workers that save vectors, which no erasure refuses.
        const LOCK: &str = "SELECT id FROM ctx_memory.scopes WHERE (tenant, app, user_id) = ($1, $2, $3) FOR UPDATE";
        const MEMORIES: &str = "WITH gone AS (
              DELETE FROM ctx_memory.memories WHERE ctid = ANY(ARRAY(SELECT ctid FROM ctx_memory.memories WHERE scope = $1 ORDER BY key LIMIT 5000))
              RETURNING id, revision)
            SELECT count(*), count(*) FILTER (WHERE NOT EXISTS (
              SELECT FROM ctx_memory.memories m WHERE m.id = gone.id AND m.scope + 0 = $1 AND m.revision > gone.revision)) FROM gone";
        loop {
            let tx = self.db.begin().await?;
            let Some(row) = tx.query_opt(LOCK, &[&scope.tenant(), &scope.app(), &scope.user()]).await? else {
                self.db.count_erased(&tx, scope, &[("memories", 0), ("memory_revisions", 0)]).await?;
                return tx.commit().await;
            };
            let id: i64 = row.get(0);
            let gone = tx.query_one(MEMORIES, &[&id]).await?;
            let mut removed = gone.get::<_, i64>(0);
            self.db.count_erased(&tx, scope, &[("memories", gone.get(1)), ("memory_revisions", removed)]).await?;
            for table in ["vectors", "ingested", "feeds"] {
                let sql = format!(
                    "DELETE FROM ctx_memory.{table} WHERE ctid = ANY(ARRAY(SELECT ctid FROM ctx_memory.{table} WHERE scope = $1 LIMIT 5000))"
                );
                removed += tx.execute(&sql, &[&id]).await? as i64;
            }
            tx.execute("SELECT ctx_memory.note_changes($1, NULL)", &[&id]).await?;
            if removed == 0 {
                tx.execute("DELETE FROM ctx_memory.scopes WHERE id = $1", &[&id]).await?;
            }
            tx.commit().await?;
            self.cache.evict(id);
        }
    }

    async fn release_session(
        &self,
        scope: &Scope<Write>,
        session: &str,
        ended: SystemTime,
        cascade: bool,
    ) -> Result<Counts> {
        Ok(Counts::from([("memories", self.release(scope, session, ended.into(), cascade).await?)]))
    }

    async fn usage(&self, scope: &Scope<Read>) -> Result<Vec<Usage>> {
        const SQL: &str =
            "SELECT count(*), coalesce(sum(bytes), 0)::bigint, count(expiry), min(expiry), max(expiry) FROM (
            SELECT sum(octet_length(body)) AS bytes, max(expire_time) AS expiry FROM ctx_memory.memories
            WHERE scope = (SELECT id FROM ctx_memory.scopes WHERE (tenant, app, user_id) = ($1, $2, $3))
              AND coalesce(expire_time > now(), true) GROUP BY id) m";
        let row = self.db.query_one(SQL, &[&scope.tenant(), &scope.app(), &scope.user()]).await?;
        Ok(vec![Usage {
            kind: "memories",
            count: row.get(0),
            bytes: row.get(1),
            expiring: row.get(2),
            first_expiry: row.get(3),
            last_expiry: row.get(4),
        }])
    }

    async fn stored_bytes(&self, _: &Sweep, tenant: &str) -> Result<i64> {
        // The record of an ingested event counts a flat 128 bytes, so that measuring need not read them all.
        const SQL: &str = "SELECT coalesce(sum(s.bytes
              + (SELECT 128 * coalesce(sum(least(last_position, 1e9)), 0) FROM ctx_memory.feeds WHERE scope = s.id)
              + (SELECT coalesce(sum(octet_length(waiting)), 0) FROM ctx_memory.ingested
                 WHERE scope = s.id AND waiting IS NOT NULL)), 0)::bigint
            FROM ctx_memory.scopes s WHERE tenant = $1";
        Ok(self.db.query_one(SQL, &[&tenant]).await?.get(0))
    }

    /// Nothing here is encrypted: what would have to be is redacted.
    async fn reseal(&self, _: &Sweep) -> Result<i64> {
        Ok(0)
    }
}
