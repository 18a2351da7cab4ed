//! Export and import. A `session` item is followed by its `event` items; one `user_state` item comes last.

use std::{
    collections::{BTreeMap, HashMap},
    time::{Duration, SystemTime},
};

use ctxstore_event::{Dialect, Doc};
use ctxstore_platform::{
    Error, Read, Result, Scope, Write, check,
    db::Row,
    home::{Counts, Exported},
};
use ctxstore_proto::common::Encoding;
use futures::{Stream, StreamExt, stream::BoxStream};
use prost_types::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{
    Sessions,
    append::Append,
    lifecycle::{NewSession, insert},
    read::Query,
    row::{COLUMNS, LIVE, NAMED},
    screen::{NewEvent, Screen},
    settings::Own,
    state,
};

const ENCODINGS: [(&str, Dialect); 3] =
    [("ctxstore", Dialect::Typed), ("adk_python", Dialect::Python), ("adk_typescript", Dialect::TypeScript)];

type Values = BTreeMap<String, Box<RawValue>>;

#[derive(Serialize, Deserialize)]
struct SessionItem {
    id: String,
    title: String,
    labels: HashMap<String, String>,
    create_time: String,
    expire_time: Option<String>,
    idle_ttl_seconds: Option<f64>,
    initial_state: Values,
    state: Values,
    compaction: Option<Own>,
    /// In a fork, the last event that was copied.
    #[serde(default)]
    inherited: i64,
}

#[derive(Serialize, Deserialize)]
struct EventItem {
    session: String,
    sequence: i64,
    /// Seconds since 1970.
    time: f64,
    /// A rewind finds the artifacts' versions by it.
    store_time: Option<String>,
    encoding: String,
    event: Box<RawValue>,
}

fn item(kind: &str, value: &impl Serialize) -> Result<Exported> {
    Ok(Exported { kind: kind.into(), json: serde_json::to_string(value).map_err(damaged)?, data: Default::default() })
}

/// serde's own message may quote a value.
fn damaged(_: serde_json::Error) -> Error {
    Error::internal("stored JSON is damaged")
}

fn parse<'a, T: Deserialize<'a>>(item: &'a Exported) -> Result<T> {
    let problem = |e: serde_json::Error| format!("a session service item is malformed at column {}", e.column());
    serde_json::from_str(&item.json).map_err(|e| Error::invalid("item", problem(e)))
}

fn time(text: &str) -> Result<SystemTime> {
    check::time("item", text.parse().map_err(|_| Error::invalid("item", "a time is not in RFC 3339 form"))?)
}

fn pairs(values: Values) -> Vec<(String, Option<String>)> {
    values.into_iter().map(|(key, value)| (key, Some(value.get().to_owned()))).collect()
}

impl Sessions {
    pub(crate) fn export_user(self, scope: Scope<Read>) -> impl Stream<Item = Result<Exported>> {
        let next = format!(
            "SELECT {COLUMNS}, compaction, inherited, extract(epoch FROM idle_ttl)::float8 AS idle_seconds,
               ARRAY(SELECT key FROM ctx_session.initial_state WHERE life = s.life ORDER BY key) AS initial_keys,
               ARRAY(SELECT value FROM ctx_session.initial_state WHERE life = s.life ORDER BY key) AS initial_values, own.*
             FROM (SELECT * FROM ctx_session.sessions s WHERE (tenant, app, user_id) = ($1, $2, $3) AND id > $4 AND {LIVE}
                   ORDER BY id LIMIT 1) s,
               LATERAL (SELECT array_agg(key) AS keys, array_agg(value) AS values FROM ctx_session.state
                        WHERE (tenant, app, user_id, life) = ($1, $2, $3, s.life)) own"
        );
        const USER_STATE: &str = "SELECT array_agg(key) AS keys, array_agg(value) AS values FROM ctx_session.state
            WHERE (tenant, app, user_id, life) = ($1, $2, $3, 0)";
        const STORE_TIMES: &str = "SELECT ARRAY(SELECT store_time FROM ctx_session.events WHERE life = $1 AND seq >= $2 ORDER BY seq LIMIT $3)";
        async_stream::try_stream! {
            let (tenant, app, user, mut id) = (scope.tenant(), scope.app(), scope.user(), String::new());
            while let Some(row) = self.db.query_opt(&next, &[&tenant, &app, &user, &id]).await? {
                id = row.get("id");
                yield self.export_session(&scope, &row)?;
                let (mut from, last) = (1, row.get("last_seq"));
                while from <= last {
                    let page = self.fetch(&scope, &Query::all(&id, Encoding::Unspecified), None, Some((from, last))).await;
                    let page = page.and_then(|page| same_life(page, &row))?;
                    let (life, count) = (row.get::<_, i64>("life"), page.get::<_, Vec<i64>>("seqs").len() as i64);
                    let times: Vec<SystemTime> = self.db.query_one(STORE_TIMES, &[&life, &from, &count]).await?.get(0);
                    for (stored, store_time) in self.stored_events(&scope, &page).zip(times) {
                        let stored = stored?;
                        from = stored.sequence + 1;
                        let (encoding, _) = ENCODINGS[i16::from(stored.dialect) as usize];
                        let event = RawValue::from_string(stored.json).map_err(damaged)?;
                        let (session, sequence, time) = (id.clone(), stored.sequence, stored.time);
                        let (store_time, encoding) = (Some(Timestamp::from(store_time).to_string()), encoding.into());
                        yield item("event", &EventItem { session, sequence, time, store_time, encoding, event })?;
                    }
                }
            }
            let row = self.db.query_one(USER_STATE, &[&tenant, &app, &user]).await?;
            let values = self.values(&scope, &row, "keys", "values")?;
            if !values.is_empty() {
                yield item("user_state", &values)?;
            }
        }
    }

    fn export_session(&self, scope: &Scope<Read>, row: &Row) -> Result<Exported> {
        let session = self.session(scope, row)?;
        let exported = SessionItem {
            id: session.id,
            title: session.title,
            labels: session.labels,
            create_time: session.create_time.unwrap_or_default().to_string(),
            expire_time: session.expire_time.map(|time| time.to_string()),
            idle_ttl_seconds: row.get("idle_seconds"),
            initial_state: self.values(scope, row, "initial_keys", "initial_values")?,
            state: self.values(scope, row, "keys", "values")?,
            compaction: self.own_compaction(scope, row)?,
            inherited: row.get("inherited"),
        };
        item("session", &exported)
    }

    fn values(&self, scope: &Scope<Read>, row: &Row, keys: &str, values: &str) -> Result<Values> {
        let keys: Vec<String> = row.get::<_, Option<_>>(keys).unwrap_or_default();
        let values: Vec<Vec<u8>> = row.get::<_, Option<_>>(values).unwrap_or_default();
        let raw = |stored| RawValue::from_string(self.platform.load(scope, stored)?).map_err(damaged);
        keys.into_iter().zip(values).map(|(key, stored)| Ok((key, raw(stored)?))).collect()
    }

    pub(crate) async fn import_user(
        &self,
        scope: &Scope<Write>,
        mut items: BoxStream<'_, Result<Exported>>,
    ) -> Result<Counts> {
        const STORE_TIMES: &str = "UPDATE ctx_session.events SET store_time = given.time
            FROM unnest($2, $3) given(id, time) WHERE key = int8send($1) || given.id AND store_time <> given.time";
        let mut counts = Counts::new();
        // The events waiting for the session last seen, if they are wanted.
        let (mut batch, mut bytes): (Option<Append>, usize) = (None, 0);
        let mut store_times = Vec::new();
        loop {
            let item = items.next().await.transpose()?;
            let ends_batch = item.as_ref().is_none_or(|item| item.kind != "event") || bytes > 2 << 20;
            if let Some(batch) = batch.as_mut().filter(|batch| ends_batch && !batch.events.is_empty()) {
                batch.events = self.distinct(scope, std::mem::take(&mut batch.events))?.0;
                let life = self.alone(batch).await?.revision.life;
                let (ids, times): (Vec<Vec<u8>>, Vec<SystemTime>) = store_times.drain(..).unzip();
                self.db.execute(STORE_TIMES, &[&life, &ids, &times]).await?;
                *counts.entry("events").or_default() += batch.events.drain(..).len() as i64;
                bytes = 0;
            }
            let Some(item) = item else { return Ok(counts) };
            match item.kind.as_str() {
                "session" => {
                    let session = self.import_session(scope, parse(&item)?).await?;
                    *counts.entry(if session.is_some() { "sessions" } else { "sessions_skipped" }).or_default() += 1;
                    let (scope, events) = (scope.clone(), Vec::new());
                    batch = session.map(|session| Append { scope, session, events, expected: None, replace: false });
                }
                "event" => {
                    let event: EventItem = parse(&item)?;
                    match &mut batch {
                        Some(batch) if batch.session == event.session => {
                            let new = self.import_event(scope, &event)?;
                            let stored = event.store_time.as_deref().map(time).transpose()?;
                            store_times.extend(stored.map(|time| (new.id.clone().into_bytes(), time)));
                            batch.events.push(new);
                        }
                        None if counts.contains_key("sessions_skipped") => continue,
                        _ => return Err(Error::invalid("item", "an event does not follow its session")),
                    }
                    bytes += item.json.len();
                }
                "user_state" => {
                    *counts.entry("user_state").or_default() += self.import_user_state(scope, parse(&item)?).await?
                }
                _ => return Err(Error::invalid("item", "the session service does not know this kind of item")),
            }
        }
    }

    /// Returns the id, or `None` if the session has expired or another has taken its id.
    async fn import_session(&self, scope: &Scope<Write>, item: SessionItem) -> Result<Option<String>> {
        const TIMES: &str = "UPDATE ctx_session.sessions SET create_time = $2, update_time = extract(epoch FROM $2),
            listed_time = extract(epoch FROM $2), expire_time = coalesce($3, expire_time), sweep_time = coalesce($3, sweep_time),
            idle_ttl = CASE WHEN $3 IS NULL THEN idle_ttl ELSE make_interval(secs => $4) END,
            compaction = $5, inherited = $6 WHERE life = $1";
        const INITIAL: &str = "INSERT INTO ctx_session.initial_state SELECT $1, * FROM unnest($2, $3)";
        let (created, expires) = (time(&item.create_time)?, item.expire_time.as_deref().map(time).transpose()?);
        if expires.is_some_and(|expires| expires <= SystemTime::now() + Duration::from_secs(1)) {
            return Ok(None);
        }
        if item.idle_ttl_seconds.is_some_and(|seconds| !(0.0..4e9).contains(&seconds)) {
            return Err(Error::invalid("item", "idle_ttl_seconds is out of range"));
        }
        if item.state.keys().chain(item.initial_state.keys()).any(|key| state::is_shared(key)) {
            return Err(Error::invalid("item", "a session's own state has an `app:` or `user:` key"));
        }
        let compaction = item.compaction.map(|own| self.screen_compaction(scope, own.into())).transpose()?;
        let (new, initial, current) = {
            let mut screen = Screen::new(self, scope, None);
            let new = NewSession {
                id: check::id("session", &item.id)?.into(),
                request_id: String::new(),
                title: screen.title(&item.title)?,
                labels: screen.labels(&item.labels)?,
                ttl: self.platform.policy(scope).sessions.ttl,
                state: Vec::new(),
            };
            (new, screen.state(pairs(item.initial_state))?.0, screen.state(pairs(item.state))?.0)
        };
        loop {
            let tx = self.db.write(scope).await?;
            if let Some(life) = insert(&tx, scope, &new).await? {
                let (keys, values) = state::columns(&initial);
                tx.execute(TIMES, &[&life, &created, &expires, &item.idle_ttl_seconds, &compaction, &item.inherited])
                    .await?;
                tx.execute(INITIAL, &[&life, &keys, &values]).await?;
                state::change(&tx, scope, life, &current).await?;
                return tx.commit().await.map(|()| Some(new.id));
            }
            // The same creation time means the same session, whose import may have been interrupted.
            let sql = format!("SELECT create_time = $5 FROM ctx_session.sessions s WHERE {NAMED} AND {LIVE}");
            if let Some(row) =
                tx.query_opt(&sql, &[&scope.tenant(), &scope.app(), &scope.user(), &new.id, &created]).await?
            {
                return Ok(row.get::<_, bool>(0).then_some(new.id));
            }
            drop(tx);
            self.created_before(scope, &new).await?;
        }
    }

    /// The event's state changes are not applied: the session's item has their outcome.
    fn import_event(&self, scope: &Scope<Write>, item: &EventItem) -> Result<NewEvent> {
        let dialect = ENCODINGS.iter().find(|(name, _)| *name == item.encoding);
        let (_, dialect) = dialect.ok_or_else(|| Error::invalid("item", "an event has an unknown encoding"))?;
        let doc = Doc::from_export(*dialect, item.event.get())
            .map_err(|e| Error::invalid(format!("event.{}", e.field), e.reason))?;
        let time = doc.time().or(ctxstore_event::timestamp(item.time).map(|_| item.time));
        let time = time.ok_or_else(|| Error::invalid("item", "an event's time is out of range"))?;
        Ok(NewEvent { time, changes: Vec::new(), ..Screen::new(self, scope, None).doc(doc)? })
    }

    async fn import_user_state(&self, scope: &Scope<Write>, mut values: Values) -> Result<i64> {
        if values.keys().any(|key| !key.starts_with("user:")) {
            return Err(Error::invalid("item", "user state has a key without `user:`"));
        }
        let total = values.len() as i64;
        let (present, _) = self.shared_state(&scope.as_read(), Encoding::Unspecified).await?;
        values.retain(|key, _| !present.values.contains_key(key));
        let (changes, _) = Screen::new(self, scope, None).state(pairs(values))?;
        self.change_shared_state(scope, &changes).await.map(|()| total)
    }
}

fn same_life(page: Row, session: &Row) -> Result<Row> {
    let same = page.get::<_, i64>("life") == session.get::<_, i64>("life");
    same.then_some(page).ok_or(crate::row::NOT_FOUND)
}
