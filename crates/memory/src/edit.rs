//! One write to one scope: a transaction that holds the scope's lock, and the rows that it has read or changed.
//!
//! Changes gather here and reach the database as sets, so a write of ten thousand memories takes as few statements as
//! a write of one. Everything that a cached index must hear of is noted when the transaction commits.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    time::SystemTime,
};

use ctxstore_platform::{
    Error, Result, Scope, Write,
    db::{Param, Tx},
};
use tokio::sync::SemaphorePermit;

use crate::{
    Memories, compute,
    memory::{Cause, Memory, Time, to_json},
};

const ROWS_AT_ONCE: usize = 2000;
/// What a row, its index entries and its vectors take beside its body.
const ROW_BYTES: i64 = 700;

pub struct Edit<'a> {
    pub tx: Tx,
    /// The scope's id.
    pub scope: i64,
    pub now: Time,
    service: &'a Memories,
    rows: HashMap<i64, Memory>,
    /// The key of the last revision of each id in `rows`.
    latest: HashMap<String, i64>,
    by_digest: HashMap<i64, Vec<i64>>,
    unsaved: BTreeSet<i64>,
    /// The last key when the write began, in the database, and handed out.
    first_key: i64,
    saved_key: i64,
    last_key: i64,
    /// `None` stands for every row.
    changed: Option<Vec<i64>>,
    bytes: i64,
    _turn: SemaphorePermit<'a>,
}

impl Memories {
    pub(crate) async fn edit(&self, scope: &Scope<Write>) -> Result<Edit<'_>> {
        self.open(scope, true).await?.ok_or_else(|| Error::internal("a scope was not made"))
    }

    /// `None` if nothing was ever stored in the scope.
    pub(crate) async fn edit_existing(&self, scope: &Scope<Write>) -> Result<Option<Edit<'_>>> {
        self.open(scope, false).await
    }

    async fn open(&self, scope: &Scope<Write>, make: bool) -> Result<Option<Edit<'_>>> {
        const SQL: &str = "SELECT * FROM ctx_memory.open($1, $2, $3, $4)";
        let turn = self.writers.acquire().await.map_err(Error::internal)?;
        let tx = self.db.begin().await?;
        let Some(row) = tx.query_opt(SQL, &[&scope.tenant(), &scope.app(), &scope.user(), &make]).await? else {
            return tx.commit().await.map(|()| None);
        };
        Ok(Some(Edit {
            tx,
            scope: row.get("scope"),
            now: row.get::<_, SystemTime>("clock").into(),
            service: self,
            rows: HashMap::new(),
            latest: HashMap::new(),
            by_digest: HashMap::new(),
            unsaved: BTreeSet::new(),
            first_key: row.get("last_key"),
            saved_key: row.get("last_key"),
            last_key: row.get("last_key"),
            changed: Some(Vec::new()),
            bytes: 0,
            _turn: turn,
        }))
    }
}

impl Edit<'_> {
    /// Reads the memories with these ids, and the live ones with these digests. Expired ones are removed instead.
    pub async fn load(&mut self, ids: &[&str], digests: &[i64]) -> Result<()> {
        const SQL: &str = "SELECT * FROM ctx_memory.latest($1, $2, $3)";
        let mut expired = Vec::new();
        for row in self.tx.query(SQL, &[&self.scope, &ids, &digests]).await? {
            let memory = Memory::from_row(&row)?;
            if memory.is_expired(self.now) {
                expired.push(memory.id);
            } else if !self.rows.contains_key(&memory.key) {
                self.hold(memory);
            }
        }
        self.remove(&expired, &[]).await.map(drop)
    }

    fn hold(&mut self, memory: Memory) {
        if !self.rows.contains_key(&memory.key) {
            self.latest.insert(memory.id.clone(), memory.key);
            if let Some(digest) = memory.digest() {
                self.by_digest.entry(digest).or_default().push(memory.key);
            }
        }
        self.rows.insert(memory.key, memory);
    }

    /// The last revision of a memory that was loaded or written.
    pub fn get(&self, id: &str) -> Option<&Memory> {
        self.rows.get(self.latest.get(id)?)
    }

    /// The live facts and procedures, loaded or written, that have this one's digest.
    pub fn alike(&self, memory: &Memory) -> impl Iterator<Item = &Memory> {
        let keys = memory.digest().and_then(|digest| self.by_digest.get(&digest));
        keys.into_iter().flatten().map(|key| &self.rows[key]).filter(|memory| memory.is_live())
    }

    /// Adds a row as it is.
    pub fn insert(&mut self, memory: Memory) {
        self.last_key += 1;
        self.update(Memory { key: self.last_key, ..memory });
    }

    /// Adds a memory's first revision, under its id if that is free. Returns the id.
    pub fn create(&mut self, mut memory: Memory) -> String {
        if memory.id.is_empty() || self.latest.contains_key(&memory.id) {
            memory.id = uuid::Uuid::now_v7().to_string();
        }
        let id = memory.id.clone();
        self.insert(Memory { revision: 1, update_time: self.now, ..memory });
        id
    }

    /// Changes a row in place. Its text and author must stay, and a retired row must stay retired.
    pub fn update(&mut self, memory: Memory) {
        self.unsaved.insert(memory.key);
        self.hold(memory);
    }

    /// Puts `new` after `old`, from `since` or as soon after it as their order allows.
    pub fn revise(&mut self, mut old: Memory, new: Memory, since: Time) -> Memory {
        let since = since.max(old.since.unwrap_or(old.time)).max(old.retirement.as_ref().map_or(since, |end| end.time));
        let (id, revision) = (old.id.clone(), old.revision + 1);
        let new = Memory { id, revision, outdated: false, since: Some(since), update_time: self.now, ..new };
        if old.retirement.is_none() {
            old.retire(Cause::Corrected, "", since);
        }
        self.update(Memory { outdated: true, ..old });
        self.insert(new.clone());
        new
    }

    /// Writes what has gathered, and lets go of every row.
    pub async fn flush(&mut self) -> Result<()> {
        let (mut rows, keys) = (std::mem::take(&mut self.rows), std::mem::take(&mut self.unsaved));
        (self.latest, self.by_digest) = Default::default();
        let mut old: Vec<_> = keys.iter().filter_map(|key| rows.remove(key)).collect();
        let revised = old.iter().filter(|memory| memory.revision > 1 && !memory.outdated);
        let (ids, expiries): (Vec<_>, Vec<_>) =
            revised.map(|memory| (memory.id.clone(), memory.expire_time.map(SystemTime::from))).unzip();
        let mut new = old.split_off(old.partition_point(|memory| memory.key <= self.saved_key));
        self.saved_key = self.last_key;

        const GIVEN: &str = "unnest($2, $3, $4, $5, $6, $7, $8, $9, $10)
            u(key, revision, digest, expire_time, live, session_bound, id, sessions, body)";
        for chunk in old.chunks_mut(ROWS_AT_ONCE) {
            let sql = format!(
                "UPDATE ctx_memory.memories m SET expire_time = u.expire_time, live = u.live,
                   session_bound = u.session_bound, sessions = u.sessions::jsonb, body = u.body
                 FROM {GIVEN}, LATERAL (SELECT ctid FROM ctx_memory.memories WHERE scope = $1 AND key = u.key OFFSET 0) f
                 WHERE m.ctid = f.ctid"
            );
            self.write(&sql, chunk).await?;
            self.note(chunk.iter().map(|memory| memory.key));
        }
        for chunk in new.chunks_mut(ROWS_AT_ONCE) {
            let sql = format!(
                "INSERT INTO ctx_memory.memories
                 SELECT $1, key, revision, digest, expire_time, live, session_bound, id, sessions::jsonb, body FROM {GIVEN}"
            );
            self.bytes += self.write(&sql, chunk).await?;
        }
        if !ids.is_empty() {
            const SHARE_EXPIRY: &str = "UPDATE ctx_memory.memories m SET expire_time = u.expiry
                FROM unnest($2, $3) u(id, expiry) WHERE m.id = ANY($2) AND m.scope + 0 = $1 AND m.id = u.id
                  AND m.expire_time IS DISTINCT FROM u.expiry RETURNING m.key";
            let shared = self.tx.query(SHARE_EXPIRY, &[&self.scope, &ids, &expiries]).await?;
            self.note(shared.iter().map(|row| row.get(0)));
        }
        Ok(())
    }

    /// Runs `sql` on the memories' columns, and returns what they weigh.
    async fn write(&self, sql: &str, memories: &mut [Memory]) -> Result<i64> {
        fn column<'m, T>(memories: &'m [Memory], get: impl Fn(&'m Memory) -> T) -> Vec<T> {
            memories.iter().map(get).collect()
        }
        let expiries: Vec<_> = memories.iter_mut().map(|m| m.expire_time.take().map(SystemTime::from)).collect();
        let sessions = |memory: &Memory| to_json(&memory.sources.iter().map(|s| &s.session).collect::<BTreeSet<_>>());
        let (digests, sessions, bodies) = compute(memories.len() > 200, || {
            (column(memories, Memory::digest), column(memories, sessions), column(memories, to_json))
        });
        let params: &[&dyn Param] = &[
            &self.scope,
            &column(memories, |memory| memory.key),
            &column(memories, |memory| memory.revision),
            &digests,
            &expiries,
            &column(memories, Memory::is_live),
            &column(memories, |memory| memory.session_bound),
            &column(memories, |memory| memory.id.as_str()),
            &sessions,
            &bodies,
        ];
        self.tx.execute(sql, params).await?;
        Ok(bodies.iter().map(|body| body.len() as i64 + ROW_BYTES).sum())
    }

    fn note(&mut self, keys: impl Iterator<Item = i64>) {
        if let Some(changed) = &mut self.changed {
            changed.extend(keys);
        }
    }

    /// Removes whole memories, and single rows, with their vectors. Flush any change to them first. Returns how many
    /// of the memories had not expired.
    pub async fn remove(&mut self, ids: &[String], keys: &[i64]) -> Result<i64> {
        const SQL: &str = "WITH gone AS (
              DELETE FROM ctx_memory.memories WHERE ctid = ANY(ARRAY(
                SELECT f.ctid FROM unnest($2) i,
                  LATERAL (SELECT ctid FROM ctx_memory.memories WHERE id = i AND scope + 0 = $1 OFFSET 0) f
                UNION ALL SELECT f.ctid FROM unnest($3) k,
                  LATERAL (SELECT ctid FROM ctx_memory.memories WHERE scope = $1 AND key = k OFFSET 0) f))
              RETURNING key, id, octet_length(body) AS bytes, coalesce(expire_time > $4, true) AS counts),
            vectors AS (DELETE FROM ctx_memory.vectors WHERE ctid = ANY(ARRAY(
              SELECT f.ctid FROM gone,
                LATERAL (SELECT ctid FROM ctx_memory.vectors WHERE scope = $1 AND key = gone.key OFFSET 0) f)))
            SELECT * FROM gone";
        if ids.is_empty() && keys.is_empty() {
            return Ok(0);
        }
        let gone = self.tx.query(SQL, &[&self.scope, &ids, &keys, &SystemTime::from(self.now)]).await?;
        self.note(gone.iter().map(|row| row.get("key")));
        self.bytes -= gone.iter().map(|row| i64::from(row.get::<_, i32>("bytes")) + ROW_BYTES).sum::<i64>();
        let counted: HashSet<&str> = gone.iter().filter(|row| row.get("counts")).map(|row| row.get("id")).collect();
        Ok(ids.iter().map(String::as_str).collect::<HashSet<_>>().intersection(&counted).count() as i64)
    }

    /// Like `remove`, for every memory.
    pub async fn remove_all(&mut self) -> Result<i64> {
        const SQL: &str = "WITH gone AS (DELETE FROM ctx_memory.memories WHERE scope = $1 RETURNING id, expire_time),
            vectors AS (DELETE FROM ctx_memory.vectors WHERE scope = $1),
            emptied AS (UPDATE ctx_memory.scopes SET bytes = 0 WHERE id = $1)
            SELECT count(DISTINCT id) FROM gone WHERE coalesce(expire_time > $2, true)";
        self.changed = None;
        Ok(self.tx.query_one(SQL, &[&self.scope, &SystemTime::from(self.now)]).await?.get(0))
    }

    pub async fn commit(mut self) -> Result<()> {
        const SQL: &str = "SELECT ctx_memory.close($1, $2, $3, CASE WHEN $4 THEN $5 END, $6)";
        self.flush().await?;
        let embedder = self.service.model.get().ok().filter(|_| self.last_key > self.first_key);
        if self.last_key > self.first_key || self.changed != Some(Vec::new()) {
            let model = embedder.as_ref().map_or("", |embedder| embedder.id());
            let (listed, keys) = (self.changed.is_some(), self.changed.unwrap_or_default());
            self.tx.execute(SQL, &[&self.scope, &self.last_key, &self.bytes, &listed, &keys, &model]).await?;
        }
        self.tx.commit().await?;
        if embedder.is_some() {
            self.service.vectors_wanted.notify_one();
        }
        Ok(())
    }
}
