//! Turning a session's events into turns, each event once.

mod rewind;
mod turn;

use std::{collections::HashSet, time::SystemTime};

use chrono::TimeDelta;
use ctxstore_event::Doc;
use ctxstore_platform::{Call, Error, Home, Read, Result, Scope, Write, check, jobs::NewJob, sized};
use ctxstore_proto::{
    common::{Encoding, Event},
    memory as pb,
    session::{EventFilter, ListEventsRequest, session_service_client::SessionServiceClient},
};
use serde::{Deserialize, Serialize};
pub use turn::Options;

use crate::{
    Memories, compute,
    edit::Edit,
    memory::{Memory, Source, Time, to_json},
    screen,
};

const MAX_EVENTS: usize = 100_000;
/// A turn that no job has taken by then is dropped from extraction.
const LONGEST_WAIT: TimeDelta = TimeDelta::days(7);

/// A turn whose facts have yet to be extracted.
#[derive(Serialize, Deserialize)]
pub struct Waiting {
    pub turn: Memory,
    /// The lifetime that the caller gave: milliseconds, and whether they count from the last use.
    pub ttl: Option<(u64, bool)>,
}

/// The record that an event was ingested.
#[derive(Serialize, Deserialize)]
pub struct Ingested {
    pub session: String,
    pub event: String,
    pub invocation: String,
    pub position: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting: Option<Waiting>,
}

/// Events to ingest in one transaction.
pub struct Batch<'a> {
    pub session: &'a str,
    pub events: &'a [Event],
    pub encoding: Encoding,
    /// If they were read from the session service: when the reading began, and the cursor if this is its last page.
    pub read: Option<(Time, Option<&'a str>)>,
}

impl Memories {
    /// Adds its counts to `reply`.
    pub(crate) async fn ingest(
        &self,
        call: &Call,
        scope: &Scope<Write>,
        batch: Batch<'_>,
        options: &Options,
        reply: &mut pb::IngestResponse,
    ) -> Result<()> {
        const FEED: &str = "SELECT f.last_position, f.end_time, ARRAY(
              SELECT i.event FROM unnest($3) u, LATERAL (SELECT event FROM ctx_memory.ingested
                WHERE scope = $1 AND session = $2 AND event = u OFFSET 0) i),
              EXISTS (SELECT FROM ctx_memory.ingested WHERE scope = $1 AND session = $2 AND waiting IS NOT NULL)
            FROM ctx_memory.feeds f WHERE scope = $1 AND session = $2";
        const READ_TO: &str =
            "UPDATE ctx_memory.feeds SET read_to = $3 WHERE scope = $1 AND session = $2 AND read_to <> $3";
        let (session, policy, long) = (batch.session, self.platform.policy(scope), batch.events.len() > 200);
        let docs = compute(long, || batch.docs())?;
        let ids: Vec<_> = docs.iter().map(|(_, doc)| doc.id().into_owned()).collect();

        let mut edit = self.edit(scope).await?;
        let feed = edit.tx.query_opt(FEED, &[&edit.scope, &session, &ids]).await?;
        let (mut position, ended, known): (i64, Option<SystemTime>, Vec<&str>) =
            feed.as_ref().map(|row| (row.get(0), row.get(1), row.get(2))).unwrap_or_default();
        // Since the events were read, the user may have been erased or the session deleted.
        if batch.read.is_some_and(|(began, _)| feed.is_none() || ended.is_some_and(|end| began <= Time::from(end))) {
            return Err(Error::NotFound("session"));
        }
        let mut seen: HashSet<&str> = known.into_iter().collect();
        let is_new: Vec<bool> = ids.iter().map(|id| seen.insert(id)).collect();
        reply.known += is_new.iter().filter(|new| !**new).count() as i64;

        let undone = edit.rewind(session, &docs, &is_new).await?;
        reply.retired += undone.retired;
        let taken = batch.read.map_or(edit.now, |(began, _)| began);
        let (mut records, mut turns) = (Vec::new(), Vec::new());
        compute(long, || {
            for (at, (number, doc)) in docs.iter().enumerate().filter(|(at, _)| is_new[*at]) {
                position += 1;
                let source = Source { session: session.into(), event: ids[at].clone(), taken };
                let said = match undone.in_request[at] {
                    true => Vec::new(),
                    false => options
                        .turns(doc, source, position, policy, &mut call.step(), &mut reply.redacted)
                        .map_err(screen::within(format_args!("events[{number}]")))?,
                };
                let (event, invocation) = (ids[at].clone(), doc.invocation().into_owned());
                let waiting = said.first().and_then(|turn| options.waiting(turn));
                records.push(Ingested { session: session.into(), event, invocation, position, waiting });
                reply.added += said.len() as i64;
                turns.extend(said.into_iter().filter(|_| options.keep_turns));
            }
            Ok::<_, Error>(())
        })?;

        if !turns.is_empty() {
            edit.load(&turns.iter().map(|turn| turn.id.as_str()).collect::<Vec<_>>(), &[]).await?;
            compute(long, || turns.into_iter().for_each(|turn| _ = edit.create(turn)));
        }
        edit.record(&records).await?;
        if let Some((_, Some(cursor))) = batch.read {
            edit.tx.execute(READ_TO, &[&edit.scope, &session, &cursor]).await?;
        }
        // Sending a session again also takes up the turns that a failed job has left.
        let left = options.extract && feed.as_ref().is_some_and(|row| row.get(3));
        let extract = left || records.iter().any(|record| record.waiting.is_some());
        if extract {
            let job = NewJob { subject: session, cause: Some(call), ..NewJob::default() };
            reply.job = self.extractions.push(&edit.tx, scope, job).await?.to_string();
        }
        edit.commit().await?;
        if extract {
            self.extractions.wake();
        }
        Ok(())
    }

    /// Ingests the events that a stored session has gained since the last call.
    pub(crate) async fn ingest_stored(
        &self,
        call: &Call,
        scope: &Scope<Write>,
        session: &str,
        options: &Options,
    ) -> Result<pb::IngestResponse> {
        // The row is there before the reading begins, so that a deletion of the session meanwhile is noted on it.
        const BEGIN: &str =
            "WITH made AS (INSERT INTO ctx_memory.feeds (scope, session) VALUES ($1, $2) ON CONFLICT DO NOTHING)
            SELECT coalesce((SELECT read_to FROM ctx_memory.feeds WHERE scope = $1 AND session = $2), '')";
        let reader = call.user_in::<Read>(Home::Session, scope.app(), scope.user())?;
        let mut sessions = sized!(SessionServiceClient::new(self.platform.peers.to(Home::Session, &reader, call)?));
        let encoding = Encoding::AdkPython;
        let mut request = ListEventsRequest {
            app: scope.app().into(),
            user: scope.user().into(),
            session: session.into(),
            filter: Some(EventFilter { last: Some(0), ..EventFilter::default() }),
            encoding: encoding.into(),
            ..ListEventsRequest::default()
        };
        // Nothing is stored for a session that is not there.
        sessions.list_events(request.clone()).await?;

        let edit = self.edit(scope).await?;
        let (after_cursor, began) = (edit.tx.query_one(BEGIN, &[&edit.scope, &session]).await?.get(0), edit.now);
        edit.commit().await?;
        request.filter = Some(EventFilter { after_cursor, ..EventFilter::default() });
        let mut reply = pb::IngestResponse::default();
        loop {
            let page = sessions.list_events(request.clone()).await?.into_inner();
            let last = page.next_page_token.is_empty();
            let read = Some((began, last.then_some(page.cursor.as_str())));
            self.ingest(call, scope, Batch { session, events: &page.events, encoding, read }, options, &mut reply)
                .await?;
            if last {
                return Ok(reply);
            }
            request.page_token = page.next_page_token;
        }
    }
}

impl<'a> Batch<'a> {
    /// The whole events, each with an id, and with its number in the request.
    fn docs(&self) -> Result<Vec<(usize, Doc<'a>)>> {
        if self.events.len() > MAX_EVENTS {
            return Err(Error::too_large("events", "100,000 items"));
        }
        let read = |event| {
            let mut doc =
                Doc::from_wire(event, self.encoding).map_err(|error| Error::invalid(error.field, error.reason))?;
            if doc.id().is_empty() {
                doc.set_id(&uuid::Uuid::now_v7().to_string());
            }
            check::name("id", &doc.id(), check::MAX_ID_BYTES)?;
            check::name("invocation", &doc.invocation(), 2 * check::MAX_ID_BYTES)?;
            Ok(doc)
        };
        let mut docs = Vec::new();
        for (number, event) in self.events.iter().enumerate() {
            let doc = read(event).map_err(screen::within(format_args!("events[{number}]")))?;
            docs.extend((!doc.partial()).then_some((number, doc)));
        }
        Ok(docs)
    }
}

impl Edit<'_> {
    /// Notes that events were ingested. Returns how many of them are new.
    pub async fn record(&self, records: &[Ingested]) -> Result<i64> {
        const SQL: &str = "WITH made AS (
              INSERT INTO ctx_memory.ingested SELECT $1, * FROM unnest($2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING
              RETURNING session, position),
            feeds AS (
              INSERT INTO ctx_memory.feeds AS f SELECT $1, session, max(position) FROM made GROUP BY session
              ON CONFLICT (scope, session) DO UPDATE SET last_position = greatest(f.last_position, excluded.last_position))
            SELECT count(*) FROM made";
        let latest = self.now + LONGEST_WAIT;
        let until =
            |waiting: &Waiting| SystemTime::from(waiting.turn.expire_time.map_or(latest, |end| end.min(latest)));
        let mut made = 0;
        for chunk in records.chunks(2000) {
            let (positions, sessions, events, invocations, waiting, until): (
                Vec<_>,
                Vec<_>,
                Vec<_>,
                Vec<_>,
                Vec<_>,
                Vec<_>,
            ) = chunk
                .iter()
                .map(|Ingested { session, event, invocation, position, waiting }| {
                    let (json, until) = (waiting.as_ref().map(to_json), waiting.as_ref().map(until));
                    (*position, session.as_str(), event.as_str(), invocation.as_str(), json, until)
                })
                .collect();
            let row = self
                .tx
                .query_one(SQL, &[&self.scope, &positions, &sessions, &events, &invocations, &waiting, &until])
                .await?;
            made += row.get::<_, i64>(0);
        }
        Ok(made)
    }
}
