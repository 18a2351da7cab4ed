//! Creating, changing and ending sessions, by request or by expiry.

use std::time::{SystemTime, UNIX_EPOCH};

use ctxstore_platform::{
    Call, Error, Result, Scope, Sweep, Write, check,
    db::{Conn, Tx},
};
use ctxstore_policy::Ttl;
use ctxstore_proto::session as pb;

use crate::{
    Sessions,
    row::{COLUMNS, LIVE, NAMED},
    screen::{Change, MAX_LABELS},
    state,
    triggers::BACKLOG,
};

pub const EXISTS: Error = Error::Exists { reason: "SESSION_EXISTS", message: "this user has a session with that id" };

pub struct NewSession {
    pub id: String,
    pub request_id: String,
    pub title: Vec<u8>,
    /// A JSON object.
    pub labels: String,
    pub ttl: Option<Ttl>,
    pub state: Vec<Change>,
}

pub struct Update<'a> {
    pub title: Option<Vec<u8>>,
    /// A JSON object.
    pub labels: String,
    pub remove_labels: &'a [String],
    /// `Some(None)` removes the expiry.
    pub ttl: Option<Option<Ttl>>,
}

/// The id for a new session, which the request's `field` may give.
pub fn new_id(field: &str, given: &str, request_id: &str) -> Result<String> {
    match (given, check::name("request_id", request_id, check::MAX_ID_BYTES)?) {
        ("", "") => Ok(uuid::Uuid::new_v4().to_string()),
        ("", _) => Err(Error::invalid("request_id", format_args!("needs `{field}` to be set too"))),
        _ => check::id(field, given).map(Into::into),
    }
}

/// Returns the new session's life, or `None` if it could not be inserted.
pub async fn insert(conn: &Conn, scope: &Scope<Write>, new: &NewSession) -> Result<Option<i64>> {
    const SQL: &str = "SELECT ctx_session.create($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)";
    // By time, so that recent sessions lie together in the indexes and no life returns after a restore from backup.
    let millis = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
    let life = millis << 20 | rand::random_range(1..1 << 20);
    let (keys, values) = state::columns(&new.state);
    let (ttl, idle) = ttl_columns(new.ttl);
    let (tenant, app, user) = (scope.tenant(), scope.app(), scope.user());
    let row = conn
        .query_one(
            SQL,
            &[
                &tenant,
                &app,
                &user,
                &new.id,
                &life,
                &new.request_id,
                &new.title,
                &new.labels,
                &ttl,
                &idle,
                &keys,
                &values,
            ],
        )
        .await?;
    Ok(row.get::<_, bool>(0).then_some(life))
}

fn ttl_columns(ttl: Option<Ttl>) -> (Option<f64>, bool) {
    (ttl.map(|ttl| ttl.duration.as_secs_f64()), ttl.is_some_and(|ttl| ttl.since_last_use))
}

/// Removes sessions with all their rows, and returns how many events went. The caller has locked them.
pub async fn remove(tx: &Tx, scope: &Scope<Write>, lives: &[i64]) -> Result<i64> {
    const SQL: &str = "WITH
        s AS (DELETE FROM ctx_session.sessions WHERE life = ANY($4)),
        e AS (DELETE FROM ctx_session.events WHERE life = ANY($4) RETURNING 1),
        i AS (DELETE FROM ctx_session.initial_state WHERE life = ANY($4)),
        d AS (DELETE FROM ctx_session.digests WHERE life = ANY($4)),
        n AS (DELETE FROM ctx_session.notes WHERE life = ANY($4)),
        t AS (DELETE FROM ctx_session.tool_uses WHERE life = ANY($4)),
        k AS (DELETE FROM ctx_session.state WHERE (tenant, app, user_id) = ($1, $2, $3) AND life = ANY($4)),
        o AS (DELETE FROM ctx_session.state_owners WHERE (tenant, app, user_id) = ($1, $2, $3) AND life = ANY($4))
        SELECT count(*) FROM e";
    Ok(tx.query_one(SQL, &[&scope.tenant(), &scope.app(), &scope.user(), &lives]).await?.get(0))
}

impl Sessions {
    pub(crate) async fn create(&self, scope: &Scope<Write>, new: &NewSession) -> Result<()> {
        while self.patiently(|| async { insert(&self.db.conn().await?, scope, new).await }).await?.is_none() {
            if self.created_before(scope, new).await? {
                break;
            }
        }
        Ok(())
    }

    /// After a failed insert: true if this same request made the session, false if the way is clear to try again.
    pub(crate) async fn created_before(&self, scope: &Scope<Write>, new: &NewSession) -> Result<bool> {
        let sql = format!("SELECT request_id, {LIVE} FROM ctx_session.sessions s WHERE {NAMED}");
        match self.db.query_opt(&sql, &[&scope.tenant(), &scope.app(), &scope.user(), &new.id]).await? {
            None => Ok(false),
            Some(row) if !row.get::<_, bool>(1) => self.expire(scope, &new.id).await.map(|()| false),
            Some(row) if !new.request_id.is_empty() && row.get::<_, &str>(0) == new.request_id => {
                self.db.confirm_earlier_commits().await.map(|()| true)
            }
            Some(_) => Err(EXISTS),
        }
    }

    pub(crate) async fn update(&self, scope: &Scope<Write>, session: &str, update: Update<'_>) -> Result<pb::Session> {
        let sql = format!(
            "UPDATE ctx_session.sessions s SET title = coalesce($2, title), labels = (labels - $4) || $3::jsonb,
               idle_ttl = CASE WHEN NOT $5 THEN idle_ttl WHEN $7 THEN ttl END,
               expire_time = CASE WHEN $5 THEN now() + ttl ELSE coalesce(now() + idle_ttl, expire_time) END,
               sweep_time = CASE WHEN $5 THEN now() + ttl ELSE sweep_time END
             FROM make_interval(secs => $6) ttl WHERE life = $1 RETURNING {COLUMNS}"
        );
        let (ttl, idle) = ttl_columns(update.ttl.flatten());
        let Update { title, labels, remove_labels, .. } = &update;
        self.patiently(|| async {
            let tx = self.begin(scope).await?;
            let life = self.lock(&tx, scope, session).await?.life;
            let row =
                tx.query_one(&sql, &[&life, title, labels, remove_labels, &update.ttl.is_some(), &ttl, &idle]).await?;
            let updated = self.session(scope, &row)?;
            if updated.labels.len() > MAX_LABELS {
                return Err(Error::too_large("labels", format_args!("{MAX_LABELS} labels")));
            }
            tx.commit().await?;
            Ok(updated)
        })
        .await
    }

    /// Returns whether there was such a session.
    pub(crate) async fn delete(&self, call: &Call, scope: &Scope<Write>, session: &str, cascade: bool) -> Result<bool> {
        // The clock is read once the lock is held, so that the release covers a write that the lock waited for.
        let sql = format!(
            "SELECT found.*, clock_timestamp() AS now FROM (SELECT) one LEFT JOIN (
               SELECT life, {LIVE} AS live, expire_time FROM ctx_session.sessions s WHERE {NAMED} FOR UPDATE) found ON true"
        );
        let deleted = self
            .patiently(|| async {
                let tx = self.begin(scope).await?;
                let row = tx.query_one(&sql, &[&scope.tenant(), &scope.app(), &scope.user(), &session]).await?;
                let (life, live): (Option<i64>, Option<bool>) = (row.get("life"), row.get("live"));
                let events = remove(&tx, scope, life.as_slice()).await?;
                // Files and memories can be kept under an id that no session has.
                if life.is_some() || cascade {
                    self.queue_release(&tx, scope, session, row.get("now"), cascade, Some(call)).await?;
                }
                tx.commit().await?;
                call.step().number("events", events);
                Ok(live == Some(true))
            })
            .await?;
        self.releases.wake();
        Ok(deleted)
    }

    async fn expire(&self, scope: &Scope<Write>, session: &str) -> Result<()> {
        let sql =
            format!("SELECT life, expire_time FROM ctx_session.sessions s WHERE {NAMED} AND NOT {LIVE} FOR UPDATE");
        let tx = self.db.write(scope).await?;
        if let Some(row) = tx.query_opt(&sql, &[&scope.tenant(), &scope.app(), &scope.user(), &session]).await? {
            remove(&tx, scope, &[row.get("life")]).await?;
            self.queue_release(&tx, scope, session, row.get("expire_time"), false, None).await?;
        }
        tx.commit().await?;
        self.releases.wake();
        Ok(())
    }

    pub(crate) fn start_sweeps(&self) {
        let sessions = self.clone();
        self.platform.sweep("expired sessions", move |sweep| sessions.clone().sweep_expired(sweep));
        let sessions = self.clone();
        self.platform.sweep("quiet sessions", move |sweep| sessions.clone().list_quiet(sweep));
    }

    async fn sweep_expired(self, sweep: Sweep) -> Result<bool> {
        // Moving `sweep_time` on also claims an expired session for a minute, so replicas share the work.
        const DUE: &str = "UPDATE ctx_session.sessions
            SET sweep_time = CASE WHEN expire_time <= now() THEN now() + interval '1 minute' ELSE expire_time END
            WHERE life = ANY(ARRAY(SELECT life FROM ctx_session.sessions WHERE sweep_time <= now()
                                   ORDER BY sweep_time LIMIT 100 FOR NO KEY UPDATE SKIP LOCKED))
            RETURNING tenant, app, user_id, id, expire_time <= now()";
        let due = self.db.query(DUE, &[]).await?;
        for row in due.iter().filter(|row| row.get(4)) {
            match self.expire(&sweep.scope(row.get(0), row.get(1), row.get(2)), row.get(3)).await {
                // The user is being erased, and the session with them.
                Ok(()) | Err(Error::Refused { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(!due.is_empty())
    }

    /// Puts sessions that have gone quiet back into the listing indexes, and has their triggers looked at.
    async fn list_quiet(self, sweep: Sweep) -> Result<bool> {
        const SQL: &str = "UPDATE ctx_session.sessions s SET listed_time = update_time
            WHERE life = ANY(ARRAY(SELECT life FROM ctx_session.sessions
                                   WHERE listed_time IS NULL AND append_time < now() - interval '5 seconds'
                                   LIMIT 200 FOR NO KEY UPDATE SKIP LOCKED))
            RETURNING tenant, app, user_id, id, life, compaction IS NOT NULL AS own_settings,
              last_seq - coalesce((SELECT through FROM ctx_session.digests WHERE life = s.life), 0) AS backlog";
        let quiet = self.db.query(SQL, &[]).await?;
        for row in &quiet {
            let scope = sweep.scope(row.get("tenant"), row.get("app"), row.get("user_id"));
            if self.may_trigger(&scope, row.get("own_settings")) || row.get::<_, i64>("backlog") > BACKLOG {
                self.nudges.add(row.get("life"), scope, row.get("id"));
            }
        }
        Ok(quiet.len() == 200)
    }
}
