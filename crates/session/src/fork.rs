//! ForkSession: copies the start of a session inside the database, in one commit.

use ctxstore_platform::{Call, Error, Result, Scope, Write, check, db::Tx};
use ctxstore_proto::session as pb;
use ctxstore_window::Digest;
use prost::Message;

use crate::{
    Sessions,
    carry::Carry,
    lifecycle::{NewSession, insert, new_id},
    position::Cursor,
    row::NOT_FOUND,
    screen::Screen,
    state,
};

/// Copies the events up to $3 from the life $1 to the life $2. Its digest is $4, as of $5 replacements.
const COPY: &str = "WITH
    events AS (
      INSERT INTO ctx_session.events (life, seq, revision, time, store_time, dialect, key, body, replaced)
      SELECT $2, seq, 0, time, store_time, dialect, int8send($2) || substring(key FROM 9), body, replaced
      FROM ctx_session.events WHERE life = $1 AND seq <= $3 RETURNING octet_length(body) AS bytes),
    initial AS (INSERT INTO ctx_session.initial_state SELECT $2, key, value FROM ctx_session.initial_state WHERE life = $1),
    notes AS (INSERT INTO ctx_session.notes SELECT $2, seq, version, note FROM ctx_session.notes WHERE life = $1 AND seq <= $3),
    tools AS (INSERT INTO ctx_session.tool_uses SELECT $2, tool, is_call, seq, version FROM ctx_session.tool_uses
              WHERE life = $1 AND seq <= $3),
    digest AS (INSERT INTO ctx_session.digests VALUES ($2, $3, $5, $4))
    UPDATE ctx_session.sessions fork
    SET last_seq = $3, inherited = $3, replacements = s.replacements, event_bytes = (SELECT coalesce(sum(bytes), 0) FROM events),
      title = s.title, labels = s.labels, compaction = s.compaction, idle_ttl = s.idle_ttl, listed_time = NULL,
      expire_time = coalesce(now() + s.idle_ttl, s.expire_time), sweep_time = s.sweep_time,
      update_time = coalesce((SELECT time FROM ctx_session.events WHERE life = $1 AND seq = $3), fork.update_time)
    FROM ctx_session.sessions s WHERE s.life = $1 AND fork.life = $2";

impl Sessions {
    pub(crate) async fn fork(
        &self,
        call: &Call,
        scope: &Scope<Write>,
        request: &pb::ForkSessionRequest,
    ) -> Result<pb::ForkSessionResponse> {
        let encoding = check::encoding(request.encoding)?;
        let new = NewSession {
            id: new_id("new_session", &request.new_session, &request.request_id)?,
            request_id: request.request_id.clone(),
            title: Vec::new(),
            labels: "{}".into(),
            ttl: None,
            state: Vec::new(),
        };
        let with_artifacts = self.may_carry(call, scope, request.skip_artifacts)?;
        while !self.created_before(scope, &new).await?
            && !self.try_fork(call, scope, request, &new, with_artifacts).await?
        {}

        let row = self.head(&scope.as_read(), &new.id, true).await?.row;
        let artifacts_pending = !self.carry_now(call, scope, row.get("life"), 0).await?;
        let session = pb::Session { state: Some(self.state(scope, &row, encoding)?), ..self.session(scope, &row)? };
        call.step().number("events", session.last_sequence);
        Ok(pb::ForkSessionResponse { session: Some(session), artifacts_pending })
    }

    /// False if the new id was taken meanwhile.
    async fn try_fork(
        &self,
        call: &Call,
        scope: &Scope<Write>,
        request: &pb::ForkSessionRequest,
        new: &NewSession,
        with_artifacts: bool,
    ) -> Result<bool> {
        let (read, invocation) =
            (scope.as_read(), check::name("before_invocation", &request.before_invocation, check::MAX_ID_BYTES)?);
        let history = self.history(&read, &request.session, invocation.is_empty()).await?;
        let (digest, changes, point) = if invocation.is_empty() {
            (history.digest, state::own(&history.row), None)
        } else {
            let past = self.past(&read, history.at, invocation).await?;
            let values = past.state.into_iter().map(|(key, json)| (key, Some(json))).collect();
            (Digest::of(&past.notes), Screen::new(self, scope, None).state(values)?.0, Some(past.point))
        };

        let tx = self.db.write(scope).await?;
        let Some(life) = insert(&tx, scope, new).await? else { return Ok(false) };
        copy(&tx, history.at, life, &digest).await?;
        state::change(&tx, scope, life, &changes).await?;
        if with_artifacts {
            // A time keeps a delayed copy from taking what the source saved after the fork.
            let now: std::time::SystemTime = tx.query_one("SELECT now()", &[]).await?.get(0);
            let point =
                point.or(Some(ctxstore_proto::artifact::Point { time: Some(now.into()), ..Default::default() }));
            let carry = Carry { life, marker: 0, source: request.session.clone(), target: new.id.clone(), point };
            self.queue_carry(&tx, call, scope, &carry).await?;
        }
        tx.commit().await.map(|()| true)
    }
}

async fn copy(tx: &Tx, from: Cursor, life: i64, digest: &Digest) -> Result<(), Error> {
    let copied =
        tx.execute(COPY, &[&from.life, &life, &digest.through, &digest.encode_to_vec(), &from.replacements]).await?;
    if copied == 1 { Ok(()) } else { Err(NOT_FOUND) }
}
