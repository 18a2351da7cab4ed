//! Storing a summary, unless what it covers has changed.

use ctxstore_platform::{Call, Error, Result, Scope, Write};
use ctxstore_proto::common::{Encoding, Event, Summary};
use ctxstore_window::{Notes, compaction};

use crate::{
    Sessions,
    history::History,
    row::NOT_FOUND,
    screen::{NewEvent, Screen, now},
};

/// Of the events that came after a history was read, so much is looked at while the session is locked.
const LATE_BYTES: usize = 1 << 20;

/// A summary of all the events up to `end`.
pub struct Draft {
    pub id: String,
    pub text: String,
    pub end: i64,
    /// It was made from something that is encrypted.
    pub seal: bool,
}

pub fn outdated() -> Error {
    Error::refused("SUMMARY_OUTDATED", "what the summary covers was rewound or replaced; read the session again")
}

impl Sessions {
    /// `basis` is what the draft was made from. `None` means that another summary came first.
    pub(crate) async fn store_summary(
        &self,
        call: &Call,
        scope: &Scope<Write>,
        basis: &History,
        draft: &Draft,
    ) -> Result<Option<i64>> {
        const REPLACED: &str =
            "SELECT FROM ctx_session.events WHERE life = $1 AND replaced > $2 AND seq + 0 <= $3 LIMIT 1";
        let (life, read_up_to) = (basis.at.life, draft.end.max(basis.digest.last_covered()));
        loop {
            let history = self.history(&scope.as_read(), basis.row.get("id"), false).await?;
            if history.at.life != life {
                return Err(NOT_FOUND);
            }
            if history.digest.live.up_to(read_up_to) != basis.digest.live.up_to(read_up_to)
                || self.db.query_opt(REPLACED, &[&life, &basis.at.replacements, &read_up_to]).await?.is_some()
            {
                return Err(outdated());
            }
            let open = self.notes(life, &history.digest.open).await?;
            if open.range(..=draft.end).next().is_none() {
                return Ok(None);
            }
            if let Some(sequence) = self.patiently(|| self.insert_summary(call, scope, &history, &open, draft)).await? {
                self.watchers.wake(life);
                self.memories.wake();
                call.step().number("sequence", sequence).number("end_sequence", draft.end);
                return Ok(Some(sequence));
            }
        }
    }

    /// Leaves the revision and the session's times as they are. `None` if more than plain appends came after `history`.
    async fn insert_summary(
        &self,
        call: &Call,
        scope: &Scope<Write>,
        history: &History,
        open: &Notes,
        draft: &Draft,
    ) -> Result<Option<i64>> {
        const INSERT: &str = "WITH s AS (
              UPDATE ctx_session.sessions SET last_seq = last_seq + 1, event_bytes = event_bytes + octet_length($5)
              WHERE life = $1 RETURNING last_seq, revision)
            INSERT INTO ctx_session.events (life, seq, revision, time, dialect, key, body)
            SELECT $1, last_seq, revision, $2, $3, int8send($1) || $4, $5 FROM s RETURNING seq";
        let (life, session) = (history.at.life, history.row.get("id"));
        let tx = self.begin(scope).await?;
        if self.lock(&tx, scope, session).await?.life != life {
            return Err(NOT_FOUND);
        }
        let late = self.changes(&tx, &scope.as_read(), history.at, None, LATE_BYTES).await?;
        for event in &late.events {
            let doc = event.doc()?;
            let in_range = event.sequence <= draft.end.max(history.digest.last_covered());
            if late.more || in_range || doc.rewind_target().is_some() || doc.summary().is_some() {
                return Ok(None);
            }
        }
        let times =
            compaction::times(&history.digest, open, draft.end, late.events.iter().map(|event| event.time), now());
        let NewEvent { id, time, dialect, body, .. } = self.screen_summary(call, scope, draft, times)?;
        let sequence: i64 =
            tx.query_one(INSERT, &[&life, &time, &i16::from(dialect), &id.as_bytes(), &body]).await?.get(0);
        self.queue_remember(&tx, call, scope, session, life).await?;
        tx.commit().await.map(|()| Some(sequence))
    }

    fn screen_summary(
        &self,
        call: &Call,
        scope: &Scope<Write>,
        draft: &Draft,
        (start, end): (f64, f64),
    ) -> Result<NewEvent> {
        let [start_time, end_time, time] = [start, end, now()].map(ctxstore_event::timestamp);
        let summary =
            Summary { text: draft.text.clone(), start_time, end_time, start_sequence: 1, end_sequence: draft.end };
        let (id, invocation) = (draft.id.clone(), draft.id.clone());
        let event = Event { id, invocation, author: "user".into(), time, summary: Some(summary), ..Event::default() };
        let mut event = Screen::new(self, scope, Some(call))
            .event("summary", &event, Encoding::Unspecified)?
            .expect("it is not partial");
        if draft.seal {
            event.body = self.platform.store(scope, self.platform.load(scope, event.body)?, true);
        }
        Ok(event)
    }
}
