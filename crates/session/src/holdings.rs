//! All that the service holds on a user, taken as a whole.

use std::{collections::BTreeSet, time::SystemTime};

use ctxstore_event::Doc;
use ctxstore_platform::{
    Admin, Error, Holdings, Read, Result, Scope, Sweep, Write,
    home::{Counts, Exported, Usage},
};
use futures::stream::BoxStream;

use crate::{Sessions, lifecycle::remove, row::LIVE};

const OWNED: &str = "(s.tenant, s.app, s.user_id) = ($1, $2, $3)";

#[async_trait::async_trait]
impl Holdings for Sessions {
    fn export(&self, scope: Scope<Admin>) -> BoxStream<'static, Result<Exported>> {
        Box::pin(self.clone().export_user(scope.as_read()))
    }

    async fn import(&self, scope: &Scope<Admin>, items: BoxStream<'_, Result<Exported>>) -> Result<Counts> {
        self.import_user(&scope.as_write(), items).await
    }

    async fn provider_handles(&self, scope: &Scope<Admin>) -> Result<Vec<String>> {
        // Expired sessions count too. Only events that are encrypted, or that name a handle's field, are parsed.
        // The locks wait for the appends of a shared commit, which do not hold the user's lock.
        let lives = format!("SELECT life, last_seq FROM ctx_session.sessions s WHERE {OWNED} ORDER BY id FOR SHARE");
        const EVENTS: &str =
            "SELECT dialect, body FROM ctx_session.events WHERE life = $1 AND seq BETWEEN $2 AND $2 + 199
            AND (get_byte(body, 0) = 0 OR position('\"interaction' IN body) + position('\"environment' IN body)
                 + position('\"cache' IN body) > 0)";
        let mut handles = BTreeSet::new();
        for session in self.db.query(&lives, &[&scope.tenant(), &scope.app(), &scope.user()]).await? {
            for first in (1..=session.get::<_, i64>("last_seq")).step_by(200) {
                for row in self.db.query(EVENTS, &[&session.get::<_, i64>("life"), &first]).await? {
                    let json = self.platform.load(scope, row.get("body"))?;
                    let dialect = row.get::<_, i16>("dialect").try_into().map_err(Error::internal)?;
                    let Some(held) = Doc::from_stored(dialect, &json).map_err(Error::internal)?.provider() else {
                        continue;
                    };
                    let cache = held.cache.map(|cache| cache.name).unwrap_or_default();
                    handles.extend([held.interaction_id, held.environment_id, cache]);
                }
            }
        }
        Ok(handles.into_iter().filter(|handle| !handle.is_empty()).collect())
    }

    async fn erase(&self, scope: &Scope<Admin>) -> Result<()> {
        let owner: &[&dyn ctxstore_platform::db::Param] = &[&scope.tenant(), &scope.app(), &scope.user()];
        let some =
            format!("SELECT life, last_seq FROM ctx_session.sessions s WHERE {OWNED} ORDER BY id LIMIT 200 FOR UPDATE");
        // Sessions go first: an append in flight holds its session's lock, and may still write `user:` keys.
        loop {
            let tx = self.db.begin().await?;
            let (mut lives, mut weight) = (Vec::new(), 0);
            for row in tx.query(&some, owner).await? {
                lives.push(row.get("life"));
                weight += row.get::<_, i64>("last_seq");
                if weight > 50_000 {
                    break;
                }
            }
            if lives.is_empty() {
                let keys = tx.execute(&format!("DELETE FROM ctx_session.state s WHERE {OWNED}"), owner).await?;
                tx.execute(&format!("DELETE FROM ctx_session.state_owners s WHERE {OWNED}"), owner).await?;
                self.db
                    .count_erased(&tx, scope, &[("sessions", 0), ("events", 0), ("user_state", keys as i64)])
                    .await?;
                return tx.commit().await;
            }
            let events = remove(&tx, &scope.as_write(), &lives).await?;
            self.db.count_erased(&tx, scope, &[("sessions", lives.len() as i64), ("events", events)]).await?;
            tx.commit().await?;
        }
    }

    /// Nothing here outlives its session.
    async fn release_session(&self, _: &Scope<Write>, _: &str, _: SystemTime, _: bool) -> Result<Counts> {
        Ok(Counts::new())
    }

    async fn usage(&self, scope: &Scope<Read>) -> Result<Vec<Usage>> {
        const KINDS: [&str; 4] = ["sessions", "events", "session_state", "user_state"];
        let sql = format!(
            "WITH s AS (SELECT * FROM ctx_session.sessions s WHERE {OWNED} AND {LIVE}),
             keys AS (SELECT life, octet_length(key) + octet_length(value) AS bytes FROM ctx_session.state s WHERE {OWNED}),
             items(kind, bytes, expiry) AS (
               SELECT 0, octet_length(title) + octet_length(labels::text), expire_time FROM s
               UNION ALL SELECT 1, e.bytes, expire_time FROM s,
                 LATERAL (SELECT octet_length(body) AS bytes FROM ctx_session.events WHERE life = s.life OFFSET 0) e
               UNION ALL SELECT 2, bytes, expire_time FROM s JOIN keys USING (life)
               UNION ALL SELECT 3, bytes, NULL FROM keys WHERE life = 0)
             SELECT kind, count(bytes), coalesce(sum(bytes), 0), count(expiry), min(expiry), max(expiry)
             FROM generate_series(0, 3) kind LEFT JOIN items USING (kind) GROUP BY kind ORDER BY kind"
        );
        let rows = self.db.query(&sql, &[&scope.tenant(), &scope.app(), &scope.user()]).await?;
        let usage = KINDS.into_iter().zip(rows).map(|(kind, row)| Usage {
            kind,
            count: row.get(1),
            bytes: row.get(2),
            expiring: row.get(3),
            first_expiry: row.get(4),
            last_expiry: row.get(5),
        });
        Ok(usage.collect())
    }

    async fn stored_bytes(&self, _: &Sweep, tenant: &str) -> Result<i64> {
        const SQL: &str = "SELECT
            (SELECT coalesce(sum(event_bytes + octet_length(title) + coalesce(octet_length(compaction), 0)
                                 + octet_length(labels::text) + 256), 0)
             FROM ctx_session.sessions WHERE tenant = $1)::bigint
          + (SELECT coalesce(sum(octet_length(key) + octet_length(value)), 0)
             FROM ctx_session.sessions JOIN ctx_session.initial_state USING (life) WHERE tenant = $1)
          + (SELECT coalesce(sum(octet_length(key) + octet_length(value)), 0) FROM ctx_session.state WHERE tenant = $1)";
        Ok(self.db.query_one(SQL, &[&tenant]).await?.get(0))
    }

    async fn reseal(&self, sweep: &Sweep) -> Result<i64> {
        const OWN: &str = "SELECT t.tenant, t.app";
        const SESSION: &str = "SELECT tenant, app FROM ctx_session.sessions WHERE life = t.life";
        let mut moved = 0;
        for (table, column, owner) in [
            ("ctx_session.sessions", "title", OWN),
            ("ctx_session.sessions", "compaction", OWN),
            ("ctx_session.events", "body", SESSION),
            ("ctx_session.state", "value", OWN),
            ("ctx_session.initial_state", "value", SESSION),
        ] {
            moved += self.platform.reseal(sweep, &self.db, table, column, owner).await?;
        }
        Ok(moved)
    }
}
