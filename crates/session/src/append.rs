//! Appending: the one statement that does it, and the careful path for an append that needs more than that.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use ctxstore_event::Doc;
use ctxstore_platform::{
    Error, Result, Scope, Write,
    db::{Conn, Tx},
};

use crate::{
    Sessions,
    position::Revision,
    row::{self, LIVE, NAMED, NOT_FOUND},
    screen::{Change, NewEvent},
};

/// How long a write keeps trying for a lock that someone else holds.
const PATIENCE: Duration = Duration::from_secs(30);

const CONFLICT: Error = Error::Exists {
    reason: "EVENT_CONFLICT",
    message: "the session has another event with this id; use a new id, or set `replace`",
};

pub struct Append {
    pub scope: Scope<Write>,
    pub session: String,
    /// No two have the same id.
    pub events: Vec<NewEvent>,
    pub expected: Option<Revision>,
    pub replace: bool,
}

pub struct Applied {
    pub revision: Revision,
    /// One for each event.
    pub sequences: Vec<i64>,
    /// How many appends shared the commit.
    pub batch_size: usize,
    /// The session has compaction settings of its own.
    pub own_settings: bool,
}

/// What `apply` writes to one session.
pub struct Entry<'a> {
    pub append: &'a Append,
    pub events: Vec<&'a NewEvent>,
    pub changes: Vec<&'a Change>,
}

impl Append {
    pub fn entry(&self) -> Entry<'_> {
        Entry { append: self, events: self.events.iter().collect(), changes: self.changes().collect() }
    }

    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.events.iter().flat_map(|event| &event.changes)
    }

    pub fn bytes(&self) -> usize {
        self.events.iter().map(|event| event.body.len()).sum()
    }
}

/// One round trip. An entry gets `None` if it was not applied; see `ctx_session.append`.
pub async fn apply(conn: &Conn, entries: &[Entry<'_>]) -> Result<Vec<Option<Applied>>> {
    if let [entry] = entries
        && let [event] = entry.events[..]
        && entry.append.events.len() == 1
    {
        return Ok(vec![apply_one(conn, entry, event).await?]);
    }
    const SQL: &str = "SELECT * FROM ctx_session.append($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19)";
    fn column<T, U>(items: &[T], field: impl Fn(&T) -> U) -> Vec<U> {
        items.iter().map(field).collect()
    }
    let numbered = || (1i32..).zip(entries);
    // Each event with its entry's number, and how far it lies before the entry's last event.
    let events: Vec<_> = numbered()
        .flat_map(|(n, e)| {
            e.events.iter().zip((0..e.events.len() as i32).rev()).map(move |(event, back)| (n, back, *event))
        })
        .collect();
    let changes: Vec<_> = numbered().flat_map(|(n, e)| e.changes.iter().map(move |change| (n, *change))).collect();

    let row = conn
        .query_one(
            SQL,
            &[
                &column(entries, |e| e.append.scope.tenant()),
                &column(entries, |e| e.append.scope.app()),
                &column(entries, |e| e.append.scope.user()),
                &column(entries, |e| e.append.session.as_str()),
                &column(entries, |e| e.append.expected.map(|revision| revision.life)),
                &column(entries, |e| e.append.expected.map(|revision| revision.number)),
                &column(entries, |e| e.events.len() as i32),
                &column(entries, |e| e.events.iter().map(|event| event.body.len() as i64).sum::<i64>()),
                &column(entries, |e| e.append.events.last().map(|event| event.time)),
                &column(entries, |e| e.events.first().map(|event| event.id.as_bytes())),
                &column(&events, |e| e.0),
                &column(&events, |e| e.1),
                &column(&events, |e| e.2.id.as_bytes()),
                &column(&events, |e| e.2.time),
                &column(&events, |e| i16::from(e.2.dialect)),
                &column(&events, |e| e.2.body.as_slice()),
                &column(&changes, |c| c.0),
                &column(&changes, |c| c.1.key.as_str()),
                &column(&changes, |c| c.1.value.as_deref()),
            ],
        )
        .await?;

    let numbers: Vec<i32> = row.get::<_, Option<_>>(0).unwrap_or_default();
    let [lives, last_seqs, revisions] = [1, 2, 3].map(|i| row.get::<_, Option<Vec<i64>>>(i).unwrap_or_default());
    let own_settings: Vec<bool> = row.get::<_, Option<_>>(4).unwrap_or_default();
    let mut results: Vec<_> = entries.iter().map(|_| None).collect();
    for (i, n) in numbers.iter().map(|n| *n as usize - 1).enumerate() {
        results[n] = Some(Applied {
            revision: Revision { life: lives[i], number: revisions[i] },
            sequences: (last_seqs[i] - entries[n].events.len() as i64 + 1..=last_seqs[i]).collect(),
            batch_size: numbers.len(),
            own_settings: own_settings[i],
        });
    }
    Ok(results)
}

async fn apply_one(conn: &Conn, entry: &Entry<'_>, event: &NewEvent) -> Result<Option<Applied>> {
    const SQL: &str = "SELECT ctx_session.append_one($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)";
    let Append { scope, session, expected, .. } = entry.append;
    let (keys, values): (Vec<_>, Vec<_>) = entry.changes.iter().map(|c| (c.key.as_str(), c.value.as_deref())).unzip();
    let row = conn
        .query_one(
            SQL,
            &[
                &scope.tenant(),
                &scope.app(),
                &scope.user(),
                session,
                &expected.map(|revision| revision.life),
                &expected.map(|revision| revision.number),
                &event.id.as_bytes(),
                &event.time,
                &i16::from(event.dialect),
                &event.body.as_slice(),
                &keys,
                &values,
            ],
        )
        .await?;
    Ok(row.get::<_, Option<Vec<i64>>>(0).map(|made| Applied {
        revision: Revision { life: made[0], number: made[2] },
        sequences: vec![made[1]],
        batch_size: 1,
        own_settings: made[3] != 0,
    }))
}

impl Sessions {
    /// Runs a write again while it fails for a lock that is held. Between tries it holds no connection.
    pub(crate) async fn patiently<T, F: Future<Output = Result<T>>>(&self, write: impl Fn() -> F) -> Result<T> {
        let start = Instant::now();
        loop {
            let _permit = self.lock_waiters.acquire().await;
            match write().await {
                Err(Error::Unavailable { reason: "DATABASE_BUSY", .. }) if start.elapsed() < PATIENCE => {}
                outcome => return outcome,
            }
        }
    }

    /// A write transaction for `patiently`: it gives up on a lock soon.
    pub(crate) async fn begin(&self, scope: &Scope<Write>) -> Result<Tx> {
        let tx = self.db.write(scope).await?;
        tx.script("SET LOCAL lock_timeout = '50ms'").await?;
        Ok(tx)
    }

    /// Locks a live session until `tx` ends, and returns its revision.
    pub(crate) async fn lock(&self, tx: &Tx, scope: &Scope<Write>, session: &str) -> Result<Revision> {
        let sql =
            format!("SELECT life, revision FROM ctx_session.sessions s WHERE {NAMED} AND {LIVE} FOR NO KEY UPDATE");
        let found = tx.query_opt(&sql, &[&scope.tenant(), &scope.app(), &scope.user(), &session]).await?;
        Ok(row::revision(&found.ok_or(NOT_FOUND)?))
    }

    /// An append in a transaction of its own, which can wait for a lock, tell a repeat from a conflict, and replace.
    pub(crate) async fn alone(&self, append: &Append) -> Result<Applied> {
        self.patiently(|| async {
            let tx = self.begin(&append.scope).await?;
            let applied = self.append_in(&tx, append).await?;
            // Even a repeat commits: its lock is a write, so the reply waits for a synchronous standby.
            tx.commit().await?;
            Ok(applied)
        })
        .await
    }

    pub(crate) async fn append_in(&self, tx: &Tx, append: &Append) -> Result<Applied> {
        const STORED: &str = "SELECT n, seq, revision, dialect, body FROM unnest($2) WITH ORDINALITY wanted(id, n),
            LATERAL (SELECT * FROM ctx_session.events WHERE key = int8send($1) || wanted.id LIMIT 1) e";
        let current = self.lock(tx, &append.scope, &append.session).await?;
        let ids: Vec<_> = append.events.iter().map(|event| event.id.as_bytes()).collect();
        let stored = tx.query(STORED, &[&current.life, &ids]).await?;
        let stored: HashMap<_, _> = stored.iter().map(|row| (row.get::<_, i64>("n") as usize - 1, row)).collect();

        let mut entry = Entry { append, events: Vec::new(), changes: Vec::new() };
        let (mut replaced, mut first_reply) = (Vec::new(), None);
        for (i, event) in append.events.iter().enumerate() {
            match stored.get(&i) {
                None => entry.events.push(event),
                Some(old) if self.same(&append.scope, event, old.get("dialect"), old.get("body"))? => {
                    first_reply = first_reply.max(Some(old.get("revision")));
                    continue;
                }
                Some(old) if append.replace => replaced.push((old.get::<_, i64>("seq"), event)),
                Some(_) => return Err(CONFLICT),
            }
            entry.changes.extend(&event.changes);
        }

        let up_to_date = append.expected == Some(current);
        let (revision, added, own_settings) = if entry.events.is_empty() && replaced.is_empty() {
            // A writer that missed other appends must not be handed the current revision.
            let number = first_reply.filter(|_| !up_to_date).unwrap_or(current.number);
            let unchanged = append.expected.filter(|_| first_reply.is_none());
            (unchanged.unwrap_or(Revision { number, ..current }), Vec::new(), false)
        } else if append.expected.is_some() && !up_to_date {
            return Err(Error::Stale { current: current.to_string() });
        } else {
            // With the session locked, only its expiry can have come between.
            let applied = apply(tx, &[entry]).await?.pop().flatten().ok_or(NOT_FOUND)?;
            replace(tx, applied.revision, &replaced).await?;
            (applied.revision, applied.sequences, applied.own_settings)
        };

        let mut added = added.into_iter();
        let sequence = |i| stored.get(&i).map(|old| old.get("seq")).or_else(|| added.next());
        Ok(Applied { revision, sequences: (0..ids.len()).filter_map(sequence).collect(), batch_size: 1, own_settings })
    }

    /// Drops the repeats within one request. Returns the events, and where each of the given ones is among them.
    pub(crate) fn distinct(&self, scope: &Scope<Write>, given: Vec<NewEvent>) -> Result<(Vec<NewEvent>, Vec<usize>)> {
        if given.len() == 1 {
            return Ok((given, vec![0]));
        }
        let (mut events, mut places, mut seen) = (Vec::<NewEvent>::new(), Vec::new(), HashMap::new());
        for event in given {
            let place = *seen.entry(event.id.clone()).or_insert(events.len());
            match events.get(place) {
                None => events.push(event),
                Some(first) if self.same(scope, first, event.dialect.into(), event.body)? => {}
                Some(_) => return Err(Error::invalid("events", "two different events have the same id")),
            }
            places.push(place);
        }
        Ok((events, places))
    }

    fn same(&self, scope: &Scope<Write>, event: &NewEvent, dialect: i16, body: Vec<u8>) -> Result<bool> {
        if i16::from(event.dialect) != dialect {
            return Ok(false);
        }
        if event.body == body {
            return Ok(true);
        }
        let (ours, theirs) = (self.platform.load(scope, event.body.clone())?, self.platform.load(scope, body)?);
        let parse = |text| Doc::from_stored(event.dialect, text).map_err(Error::internal);
        Ok(parse(&ours)?.same_as(&parse(&theirs)?))
    }
}

pub async fn replace(tx: &Tx, revision: Revision, events: &[(i64, &NewEvent)]) -> Result<()> {
    const SQL: &str = "WITH s AS (
            UPDATE ctx_session.sessions SET replacements = replacements + 1, event_bytes = event_bytes
              + octet_length($6) - (SELECT octet_length(body) FROM ctx_session.events WHERE life = $1 AND seq = $3)
            WHERE life = $1 RETURNING replacements)
        UPDATE ctx_session.events SET revision = $2, time = $4, dialect = $5, body = $6, replaced = (TABLE s)
        WHERE life = $1 AND seq = $3";
    for (sequence, event) in events {
        let dialect = i16::from(event.dialect);
        tx.execute(SQL, &[&revision.life, &revision.number, sequence, &event.time, &dialect, &event.body]).await?;
    }
    Ok(())
}
