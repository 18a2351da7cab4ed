//! Reading a session: its row, its state and a page of its events, in one round trip.

use std::sync::LazyLock;

use ctxstore_event::{Dialect, Doc};
use ctxstore_platform::{Error, Read, Result, Scope, check, db::Row, page};
use ctxstore_proto::{
    common::{Encoding, Event},
    session as pb,
};
use prost::Message;

use crate::{
    Sessions,
    position::Cursor,
    row::{self, COLUMNS, LIVE, NOT_FOUND},
};

pub const MAX_PAGE: i64 = 5000;

pub struct Query<'a> {
    pub session: &'a str,
    pub filter: pb::EventFilter,
    pub newest_first: bool,
    pub limit: i64,
    pub page_token: &'a str,
    pub encoding: Encoding,
    /// Fill `Page::session`, state included.
    pub with_session: bool,
}

pub struct Page {
    pub session: Option<pb::Session>,
    pub events: Vec<Event>,
    pub next_page_token: String,
    pub cursor: String,
    pub reset: bool,
    pub needs_window: bool,
}

/// The session's life, the sequence numbers still to read, and the first page's cursor.
type Position = (i64, i64, i64, String);

/// An event as it is stored, decrypted.
pub struct Stored {
    pub sequence: i64,
    pub time: f64,
    pub dialect: Dialect,
    pub json: String,
    pub sealed: bool,
}

impl Stored {
    pub fn doc(&self) -> Result<Doc<'_>> {
        Doc::from_stored(self.dialect, &self.json).map_err(Error::internal)
    }

    /// TypeScript's ADK knows no rewind, and applies only the last summary, as its own include the earlier ones.
    fn misleads_typescript(&self) -> bool {
        let foreign = self.dialect != Dialect::TypeScript;
        (self.json.contains("\"rewind") || (foreign && self.json.contains("ompact")))
            && self.doc().is_ok_and(|doc| doc.rewind_target().is_some() || (foreign && doc.summary().is_some()))
    }

    pub fn into_wire(self, encoding: Encoding) -> Result<Event> {
        ctxstore_event::read(self.dialect, self.json, encoding, self.sequence, self.time).map_err(Error::internal)
    }
}

impl<'a> Query<'a> {
    /// Everything, oldest first.
    pub fn all(session: &'a str, encoding: Encoding) -> Self {
        let filter = pb::EventFilter::default();
        Self { session, filter, newest_first: false, limit: MAX_PAGE, page_token: "", encoding, with_session: false }
    }
}

impl Sessions {
    pub(crate) async fn read(&self, scope: &Scope<Read>, query: Query<'_>) -> Result<Page> {
        let pb::EventFilter { after_cursor, from_time, last } = &query.filter;
        if last.is_some_and(|last| last < 0) {
            return Err(Error::invalid("filter.last", "must not be negative"));
        }
        let from = from_time.map(|time| check::time("filter.from_time", time).map(|_| seconds(time))).transpose()?;
        let identity = (scope.app(), scope.user(), query.session, after_cursor, from, last, query.newest_first);
        let position: Option<Position> = page::position(&identity, query.page_token)?;
        let row = self.fetch(scope, &query, from, position.as_ref().map(|&(_, low, high, _)| (low, high))).await?;

        let now = row::cursor(&row);
        if position.as_ref().is_some_and(|(life, ..)| *life != now.life) {
            return Err(NOT_FOUND);
        }
        let mut session = None;
        if query.with_session {
            let state = Some(self.state(scope, &row, query.encoding)?);
            session = Some(pb::Session { state, ..self.session(scope, &row)? });
        }

        // Translation changes sizes, so the page is cut again here.
        let mut bytes = session.as_ref().map_or(0, Message::encoded_len);
        let (mut events, mut more) = (Vec::new(), row.get::<_, Option<bool>>("more").unwrap_or(false));
        let mut needs_window = false;
        for stored in self.stored_events(scope, &row) {
            let stored = stored?;
            needs_window |= query.encoding == Encoding::AdkTypescript && stored.misleads_typescript();
            let event = stored.into_wire(query.encoding)?;
            bytes += event.encoded_len() + 8;
            if bytes > page::BUDGET_BYTES && (session.is_some() || !events.is_empty()) {
                more = true;
                break;
            }
            events.push(event);
        }

        let cursor = position.map_or_else(|| now.to_string(), |(.., cursor)| cursor);
        let (low, high) = match (row.get("low"), row.get("high"), events.last()) {
            (low, _, Some(last)) if query.newest_first => (low, last.sequence - 1),
            (_, high, Some(last)) => (last.sequence + 1, high),
            (low, high, None) => (low, high),
        };
        let next_page_token =
            if more { page::token(&identity, &(now.life, low, high, &cursor)) } else { String::new() };
        if row.get("idle") {
            let expire_time = self.touch(now.life).await?;
            session.iter_mut().for_each(|session| session.expire_time = expire_time.or(session.expire_time));
        }
        Ok(Page { session, events, next_page_token, cursor, reset: row.get("reset"), needs_window })
    }

    /// A row of `COLUMNS` and of what `ctx_session.read` returns. `range` bounds the sequence numbers.
    pub(crate) async fn fetch(
        &self,
        scope: &Scope<Read>,
        query: &Query<'_>,
        from: Option<f64>,
        range: Option<(i64, i64)>,
    ) -> Result<Row> {
        static SQL: LazyLock<String> = LazyLock::new(|| {
            format!(
                "SELECT {COLUMNS}, keys, \"values\", reset, low, high, more, seqs, times, dialects, bodies
                 FROM ctx_session.read($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15) r(s)"
            )
        });
        let cursor = Cursor::parse("filter.after_cursor", &query.filter.after_cursor)?;
        let found = self
            .db
            .query_opt(
                &SQL,
                &[
                    &scope.tenant(),
                    &scope.app(),
                    &scope.user(),
                    &query.session,
                    &query.with_session,
                    &cursor.map(|cursor| cursor.life),
                    &cursor.map(|cursor| cursor.sequence),
                    &cursor.map(|cursor| cursor.replacements),
                    &from,
                    &query.filter.last,
                    &range.map(|(low, _)| low),
                    &range.map(|(_, high)| high),
                    &query.newest_first,
                    &query.limit,
                    &(page::BUDGET_BYTES as i64),
                ],
            )
            .await?;
        found.ok_or(NOT_FOUND)
    }

    /// The events in a row from `fetch`.
    pub(crate) fn stored_events<'a>(
        &'a self,
        scope: &'a Scope<Read>,
        row: &Row,
    ) -> impl Iterator<Item = Result<Stored>> + use<'a> {
        let sequences: Vec<i64> = row.get::<_, Option<_>>("seqs").unwrap_or_default();
        let times: Vec<f64> = row.get::<_, Option<_>>("times").unwrap_or_default();
        let dialects: Vec<i16> = row.get::<_, Option<_>>("dialects").unwrap_or_default();
        let bodies: Vec<Vec<u8>> = row.get::<_, Option<_>>("bodies").unwrap_or_default();
        bodies.into_iter().enumerate().map(move |(i, body)| {
            let dialect = dialects[i].try_into().map_err(Error::internal)?;
            let sealed = ctxstore_redact::is_sealed(&body);
            Ok(Stored {
                sequence: sequences[i],
                time: times[i],
                dialect,
                sealed,
                json: self.platform.load(scope, body)?,
            })
        })
    }

    /// Restarts a lifetime that counts from the last use. A session that is locked is being used anyway.
    pub(crate) async fn touch(&self, life: i64) -> Result<Option<prost_types::Timestamp>> {
        let sql = format!(
            "UPDATE ctx_session.sessions SET expire_time = now() + idle_ttl WHERE life = (
               SELECT life FROM ctx_session.sessions s WHERE life = $1 AND idle_ttl IS NOT NULL AND {LIVE}
               FOR NO KEY UPDATE SKIP LOCKED) RETURNING expire_time"
        );
        Ok(self.db.query_opt(&sql, &[&life]).await?.map(|row| row.get::<_, std::time::SystemTime>(0).into()))
    }
}

/// Through decimal text, as an event's own time goes, so that the two compare equal.
fn seconds(time: prost_types::Timestamp) -> f64 {
    let nanos = i128::from(time.seconds) * 1_000_000_000 + i128::from(time.nanos);
    format!("{nanos}e-9").parse().expect("it is a number")
}
