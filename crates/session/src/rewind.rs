//! RewindSession: appends a marker whose state changes undo those of the events that it rewinds.

use ctxstore_json::value;
use ctxstore_platform::{
    Call, Error, Result, Scope, Write, check,
    db::{Conn, Tx},
};
use ctxstore_proto::{
    common::{Encoding, Event},
    session as pb,
};

use crate::{
    Sessions,
    append::Append,
    carry::Carry,
    history::History,
    past::{Past, Values},
    position::Revision,
    row::NOT_FOUND,
    screen::{Screen, now},
};

const REQUEST_REUSED: Error =
    Error::Exists { reason: "REQUEST_CONFLICT", message: "this request_id was used for a different call" };

/// The id of an event that the server writes for a request. A repeat of the request finds the event by it.
pub fn event_id(kind: &str, request_id: &str) -> Result<String> {
    Ok(match check::name("request_id", request_id, check::MAX_ID_BYTES)? {
        "" => format!("{kind}-{}", uuid::Uuid::new_v4()),
        given => format!("{kind}-{:016x}", ctxstore_window::key(given)),
    })
}

pub async fn sequence_of(conn: &Conn, life: i64, id: &str) -> Result<Option<i64>> {
    let sql = "SELECT seq FROM ctx_session.events WHERE key = int8send($1) || $2";
    Ok(conn.query_opt(sql, &[&life, &id.as_bytes()]).await?.map(|row| row.get(0)))
}

impl Sessions {
    pub(crate) async fn rewind(
        &self,
        call: &Call,
        scope: &Scope<Write>,
        request: &pb::RewindSessionRequest,
    ) -> Result<pb::RewindSessionResponse> {
        let (session, target) = (&request.session, check::id("before_invocation", &request.before_invocation)?);
        let (encoding, expected) = (check::encoding(request.encoding)?, Revision::parse(&request.expected_revision)?);
        let (id, read) = (event_id("rewind", &request.request_id)?, scope.as_read());
        let with_artifacts = self.may_carry(call, scope, request.skip_artifacts)?;
        let History { at, digest, .. } = self.history(&read, session, false).await?;
        let Past { state, point, notes } = self.past(&read, at, target).await?;
        let undoes_summary = digest.covers.last().is_some_and(|cover| !notes.contains_key(&cover.sequence));

        let sequence = self
            .patiently(|| async {
                let tx = self.begin(scope).await?;
                if self.lock(&tx, scope, session).await?.life != at.life {
                    return Err(NOT_FOUND);
                }
                if let Some(earlier) = sequence_of(&tx, at.life, &id).await? {
                    return tx.commit().await.map(|()| earlier);
                }
                let marker = Event {
                    id: id.clone(),
                    invocation: id.clone(),
                    author: "user".into(),
                    time: ctxstore_event::timestamp(now()),
                    rewind_before_invocation: target.into(),
                    ..self.undoing(&tx, scope, at.life, &state).await?
                };
                let screened = Screen::new(self, scope, Some(call)).event("marker", &marker, Encoding::Unspecified)?;
                let events = Vec::from_iter(screened);
                let append =
                    Append { scope: scope.clone(), session: session.clone(), events, expected, replace: false };
                let marker = self.append_in(&tx, &append).await?.sequences[0];
                if with_artifacts {
                    let carry = Carry {
                        life: at.life,
                        marker,
                        source: session.clone(),
                        target: session.clone(),
                        point: Some(point.clone()),
                    };
                    self.queue_carry(&tx, call, scope, &carry).await?;
                }
                if undoes_summary {
                    self.queue_remember(&tx, call, scope, session, at.life).await?;
                }
                tx.commit().await.map(|()| marker)
            })
            .await?;
        self.watchers.wake(at.life);
        call.step().number("sequence", sequence);

        let artifacts_pending = !self.carry_now(call, scope, at.life, sequence).await?;
        // The digest is rebuilt here, so that the next window does not pay for it.
        let row = self.history(&read, session, true).await?.row;
        let marker = self.pick(&read, at.life, &[sequence]).await?.remove(0);
        if marker.doc()?.rewind_target().as_deref() != Some(target) {
            return Err(REQUEST_REUSED);
        }
        let session = pb::Session { state: Some(self.state(scope, &row, encoding)?), ..self.session(scope, &row)? };
        Ok(pb::RewindSessionResponse {
            session: Some(session),
            event: Some(marker.into_wire(encoding)?),
            artifacts_pending,
        })
    }

    /// An event that changes the locked session's own state to `wanted`.
    async fn undoing(&self, tx: &Tx, scope: &Scope<Write>, life: i64, wanted: &Values) -> Result<Event> {
        const SQL: &str = "SELECT key, value FROM ctx_session.state WHERE (tenant, app, user_id, life) = ($1, $2, $3, $4) ORDER BY key";
        let (mut differing, mut state_deletes) = (wanted.clone(), Vec::new());
        for row in tx.query(SQL, &[&scope.tenant(), &scope.app(), &scope.user(), &life]).await? {
            let key: String = row.get(0);
            match wanted.get(&key) {
                None => state_deletes.push(key),
                Some(value) if *value == self.platform.load(scope, row.get(1))? => drop(differing.remove(&key)),
                Some(_) => {}
            }
        }
        let state_delta = differing.into_iter().map(|(key, json)| (key, value::from_json(&json))).collect();
        Ok(Event { state_delta, state_deletes, ..Event::default() })
    }
}
