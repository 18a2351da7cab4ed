//! Each scope's search index, built on demand and kept while it fits.
//!
//! An index is never trusted: every search first reads its scope's head, and an index that is behind fetches only the
//! rows that were added, changed or removed since.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use ctxstore_platform::{Db, Result};
use ctxstore_search::Vectors;
use parking_lot::Mutex;
use tokio::sync::{Notify, RwLock, RwLockReadGuard};

use crate::{
    Memories, compute,
    index::{Head, State},
};

/// What an entry takes beside its index.
const ENTRY_BYTES: usize = 512;

pub struct Cache {
    limit: usize,
    inner: Mutex<Inner>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    /// The tenant, app and user.
    owner: [String; 3],
    /// Vectors of two models never share an index.
    model: String,
    /// It has every revision, for searches as of a time.
    history: bool,
}

#[derive(Default)]
struct Inner {
    slots: HashMap<Arc<Key>, Slot>,
    by_use: BTreeMap<u64, Arc<Key>>,
    uses: u64,
    bytes: usize,
}

struct Slot {
    entry: Arc<Entry>,
    used: u64,
    bytes: usize,
}

pub struct Entry {
    /// The scope's id.
    pub scope: i64,
    /// Told when there are new vectors for the scope.
    pub embedded: Notify,
    key: Arc<Key>,
    state: RwLock<State>,
    bytes: AtomicUsize,
}

impl Key {
    pub fn new(owner: [&str; 3], model: &str, history: bool) -> Self {
        Self { owner: owner.map(Into::into), model: model.into(), history }
    }
}

impl Cache {
    pub fn new(limit: usize) -> Self {
        Self { limit, inner: Mutex::default() }
    }

    /// The index of a scope's live memories, if it is here.
    pub fn peek(&self, owner: [&str; 3], model: &str) -> Option<Arc<Entry>> {
        self.inner.lock().slots.get(&Key::new(owner, model, false)).map(|slot| slot.entry.clone())
    }

    /// The entry for a scope, empty if there was none.
    pub fn entry(&self, key: Key, scope: i64) -> Arc<Entry> {
        let inner = &mut *self.inner.lock();
        let old = inner.remove(&key);
        let (entry, bytes) = match &old {
            Some(slot) if slot.entry.scope == scope => (slot.entry.clone(), slot.bytes),
            _ => {
                let (embedded, state, bytes) = Default::default();
                (Arc::new(Entry { scope, key: Arc::new(key), embedded, state, bytes }), 0)
            }
        };
        inner.uses += 1;
        inner.bytes += bytes;
        inner.by_use.insert(inner.uses, entry.key.clone());
        inner.slots.insert(entry.key.clone(), Slot { entry: entry.clone(), used: inner.uses, bytes });
        entry
    }

    /// Counts an entry's present size, and drops the entries used longest ago until all fit.
    fn weigh(&self, entry: &Arc<Entry>) {
        // They are freed after the lock is.
        let mut dropped = Vec::new();
        let inner = &mut *self.inner.lock();
        let Some(slot) = inner.slots.get_mut(&entry.key).filter(|slot| Arc::ptr_eq(&slot.entry, entry)) else { return };
        let bytes = entry.bytes.load(Relaxed) + ENTRY_BYTES;
        inner.bytes = inner.bytes + bytes - std::mem::replace(&mut slot.bytes, bytes);
        if bytes > self.limit {
            tracing::warn!(
                bytes,
                "one index is larger than CTXSTORE_MEMORY_CACHE_BYTES, so each search builds it again"
            );
            dropped.push(inner.remove(&entry.key));
        }
        while inner.bytes > self.limit
            && let Some(oldest) = inner.by_use.values().next().cloned()
        {
            dropped.push(inner.remove(&oldest));
        }
    }

    pub fn evict(&self, scope: i64) {
        for entry in self.entries().iter().filter(|entry| entry.scope == scope) {
            self.inner.lock().remove(&entry.key);
        }
    }

    fn entries(&self) -> Vec<Arc<Entry>> {
        self.inner.lock().slots.values().map(|slot| slot.entry.clone()).collect()
    }

    pub fn bytes(&self) -> usize {
        self.inner.lock().bytes
    }
}

impl Inner {
    fn remove(&mut self, key: &Key) -> Option<Slot> {
        let slot = self.slots.remove(key)?;
        self.by_use.remove(&slot.used);
        self.bytes -= slot.bytes;
        Some(slot)
    }
}

impl Memories {
    /// Brings an index to `head` or beyond, or with no head to the present. Says what that took.
    pub(crate) async fn refresh(&self, entry: &Arc<Entry>, head: Option<Head>) -> Result<&'static str> {
        if entry.state.read().await.is_at(head) {
            return Ok("hit");
        }
        let mut state = entry.state.write().await;
        if state.is_at(head) {
            return Ok("hit");
        }
        let took = if state.last_key == 0 { "miss" } else { "update" };
        while !entry.step(&self.db, &mut state).await? {
            self.cache.weigh(entry);
        }
        self.cache.weigh(entry);
        Ok(took)
    }

    /// An index that has been refreshed.
    pub(crate) async fn view<'e>(&self, entry: &'e Arc<Entry>) -> Result<RwLockReadGuard<'e, State>> {
        loop {
            if let Some(state) = Some(entry.state.read().await).filter(|state| state.whole) {
                return Ok(state);
            }
            self.refresh(entry, None).await?;
        }
    }

    /// Takes what was forgotten or erased through other replicas out of this one's memory, even if nobody searches.
    pub(crate) async fn sweep_cache(self) -> Result<bool> {
        const SQL: &str = "SELECT id, version FROM ctx_memory.scopes WHERE id = ANY($1)";
        for entries in self.cache.entries().chunks(1000) {
            let rows = self.db.query(SQL, &[&entries.iter().map(|entry| entry.scope).collect::<Vec<_>>()]).await?;
            let versions: HashMap<i64, i64> = rows.iter().map(|row| (row.get(0), row.get(1))).collect();
            for entry in entries {
                let held = entry.state.read().await.version;
                match versions.get(&entry.scope) {
                    None => self.cache.evict(entry.scope),
                    Some(&version) if version != held => _ = self.refresh(entry, None).await?,
                    Some(_) => {}
                }
            }
        }
        Ok(false)
    }
}

impl Entry {
    /// What to embed for a query, if that can be told without waiting.
    pub fn query_text(&self, query: &str) -> Option<String> {
        Some(self.state.try_read().ok()?.index.query_text(query))
    }

    /// Takes the vectors of the rows after `keys.start` and up to `keys.end`, ahead of their commit.
    pub async fn offer(&self, scope: i64, keys: Range<i64>, vectors: impl Iterator<Item = (i64, &Vectors)>) {
        let mut state = self.state.write().await;
        if scope == self.scope && keys.contains(&state.embedded) && keys.end <= state.last_key {
            vectors.for_each(|(key, vectors)| _ = state.index.set_vectors(key, vectors));
            state.embedded = keys.end;
            self.embedded.notify_waiters();
        }
    }

    /// Fetches and applies one batch. Returns whether it was the last.
    async fn step(&self, db: &Db, state: &mut State) -> Result<bool> {
        const SQL: &str = "SELECT * FROM ctx_memory.catch_up($1, $2, $3, $4, $5, $6)";
        let Key { model, history, .. } = &*self.key;
        let rows =
            db.query(SQL, &[&self.scope, &state.version, &state.last_key, &state.embedded, model, history]).await?;
        state.whole = false;
        compute(rows.len() > 500, || rows.iter().try_for_each(|row| state.apply(row)))?;
        self.bytes.store(state.bytes(), Relaxed);
        Ok(state.whole)
    }
}
