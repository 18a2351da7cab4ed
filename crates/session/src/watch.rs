//! WatchSession. A watcher pulls from the database at its own pace, so nothing piles up for a slow one.
//!
//! An append wakes the watchers on its replica. For other replicas' appends, one query polls all watched sessions.
//! NOTIFY would make every commit take a global lock, and LISTEN does not pass a pooler in transaction mode.

use std::{collections::HashMap, time::Duration};

use ctxstore_platform::{Error, Read, Result, Scope, check};
use ctxstore_proto::session as pb;
use futures::Stream;
use parking_lot::RwLock;
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until},
};

use crate::{
    Sessions,
    position::Cursor,
    row::{self, LIVE, NAMED, NOT_FOUND},
};

const POLL: Duration = Duration::from_millis(100);
const HEARTBEAT: Duration = Duration::from_secs(10);
/// Of stored events in one message. It leaves room for translation under gRPC's default limit.
const MESSAGE_BYTES: usize = 512 << 10;

/// By life. Each holds the cursor that the poll saw last.
#[derive(Default)]
pub struct Watchers(RwLock<HashMap<i64, watch::Sender<Option<Cursor>>>>);

impl Watchers {
    pub fn wake(&self, life: i64) {
        if let Some(watched) = self.0.read().get(&life) {
            watched.send_modify(|_| {});
        }
    }
}

impl Sessions {
    pub(crate) async fn watch(
        self,
        scope: Scope<Read>,
        request: pb::WatchSessionRequest,
    ) -> Result<impl Stream<Item = Result<pb::WatchSessionResponse>>> {
        let encoding = check::encoding(request.encoding)?;
        let mut at = self.watch_start(&scope, &request).await?;
        let mut woken = self.watchers.0.write().entry(at.life).or_insert_with(|| watch::Sender::new(None)).subscribe();
        Ok(async_stream::try_stream! {
            let mut beat = Instant::now();
            while !self.platform.stopping.is_cancelled() {
                woken.mark_unchanged();
                let changes = async { self.changes(&self.db.conn().await?, &scope, at, None, MESSAGE_BYTES).await }.await?;
                at = changes.next;
                if !changes.events.is_empty() || beat <= Instant::now() {
                    let events = changes.events.into_iter().map(|event| event.into_wire(encoding));
                    yield pb::WatchSessionResponse { events: events.collect::<Result<_>>()?, cursor: at.to_string() };
                    beat = Instant::now() + HEARTBEAT;
                }
                if !changes.more {
                    tokio::select! {
                        _ = woken.changed() => {}
                        () = sleep_until(beat) => {}
                        () = self.platform.stopping.cancelled() => {}
                    }
                }
            }
            Err(Error::unavailable("SERVER_STOPPING", "a watch ends with its server"))?;
        })
    }

    async fn watch_start(&self, scope: &Scope<Read>, request: &pb::WatchSessionRequest) -> Result<Cursor> {
        let given = Cursor::parse("after_cursor", &request.after_cursor)?;
        if given.is_some() && request.after_sequence != 0 {
            return Err(Error::invalid("after_sequence", "cannot be set with `after_cursor`"));
        }
        let sql = format!("SELECT life, last_seq, replacements FROM ctx_session.sessions s WHERE {NAMED} AND {LIVE}");
        let found = self.db.query_opt(&sql, &[&scope.tenant(), &scope.app(), &scope.user(), &request.session]).await?;
        let now = row::cursor(&found.ok_or(NOT_FOUND)?);
        let start = given.unwrap_or(Cursor { sequence: request.after_sequence, ..now });
        if start.life != now.life {
            return Err(NOT_FOUND);
        }
        if !(0..=now.sequence).contains(&start.sequence) || start.replacements > now.replacements {
            let field = if given.is_some() { "after_cursor" } else { "after_sequence" };
            return Err(Error::invalid(
                field,
                format_args!("lies outside the session, which has {} events", now.sequence),
            ));
        }
        Ok(start)
    }

    pub(crate) fn start_watch_poll(&self) {
        let sessions = self.clone();
        self.platform.spawn(async move {
            loop {
                sleep(POLL).await;
                // Each watcher meets a lasting failure itself, at its next heartbeat.
                let _ = sessions.poll_watched().await;
            }
        });
    }

    async fn poll_watched(&self) -> Result<()> {
        let lives: Vec<i64> = {
            let mut watched = self.watchers.0.write();
            watched.retain(|_, sender| !sender.is_closed());
            watched.keys().copied().collect()
        };
        if lives.is_empty() {
            return Ok(());
        }
        let sql =
            format!("SELECT life, last_seq, replacements FROM ctx_session.sessions s WHERE life = ANY($1) AND {LIVE}");
        let rows = self.db.query(&sql, &[&lives]).await?;
        let cursors: HashMap<_, _> = rows.iter().map(row::cursor).map(|cursor| (cursor.life, cursor)).collect();
        let watched = self.watchers.0.read();
        for (life, sender) in lives.iter().filter_map(|life| watched.get_key_value(life)) {
            let now = cursors.get(life).copied();
            sender.send_if_modified(|seen| std::mem::replace(seen, now) != now || now.is_none());
        }
        Ok(())
    }
}
