//! One scope's documents in memory. A write costs the size of its document, never of the index.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::features::{Features, NONE};
use crate::lexicon::Lexicon;
use crate::rank::request::MAX_QUERY_BYTES;
use crate::rank::{self, Hit, Query, authors};
use crate::table::Table;
use crate::vectors::Vectors;
use crate::words;

/// One memory, as the ranking sees it. The index does not keep the text.
#[derive(Clone, Copy)]
pub struct Document<'a> {
    /// Names the document within its index. Among equal scores, the greater key comes first.
    pub key: i64,
    pub text: &'a str,
    /// Who said it. May be empty.
    pub author: &'a str,
    /// The session that it came from, if any.
    pub session: Option<&'a str>,
    /// Orders the turns of a session. Gaps do not matter, and the key breaks ties.
    pub position: i64,
    /// When it was said, in seconds since the Unix epoch.
    pub time: i64,
    /// A turn is read together with its neighbours in the session. Anything else stands alone.
    pub turn: bool,
}

impl<'a> Document<'a> {
    /// A document with no author, session or time.
    pub fn fact(key: i64, text: &'a str) -> Self {
        Self { key, text, author: "", session: None, position: 0, time: 0, turn: false }
    }
}

/// What it takes to remove a document.
struct Entry {
    position: i64,
    words: Box<[u32]>,
    rows: Option<Box<[u32]>>,
}

/// The searchable form of one scope. `P` is whatever the caller keeps beside each document, such as what its filters read.
pub struct Index<P = ()> {
    slots: HashMap<i64, u32>,
    free: Vec<u32>,
    entries: Vec<Option<Entry>>,
    /// The slot of each turn, by session, position and key.
    order: BTreeMap<(u32, i64, i64), u32>,
    without_vectors: usize,
    pub(crate) total_length: u64,
    pub(crate) payloads: Vec<Option<(i64, P)>>,
    pub(crate) features: Vec<Features>,
    pub(crate) sessions: Names,
    pub(crate) authors: Names,
    pub(crate) lexicon: Lexicon,
    pub(crate) table: Table,
}

impl<P> Default for Index<P> {
    fn default() -> Self {
        Self::new()
    }
}

impl<P> Index<P> {
    pub fn new() -> Self {
        Self {
            slots: HashMap::new(),
            free: Vec::new(),
            entries: Vec::new(),
            order: BTreeMap::new(),
            without_vectors: 0,
            total_length: 0,
            payloads: Vec::new(),
            features: Vec::new(),
            sessions: Names::default(),
            authors: Names::default(),
            lexicon: Lexicon::default(),
            table: Table::default(),
        }
    }

    /// Adds a document, or replaces the one with its key and gives that one's payload. Either way it has no vectors yet.
    pub fn upsert(&mut self, document: &Document<'_>, payload: P) -> Option<P> {
        let replaced = self.remove(document.key);
        let slot = self.free.pop().unwrap_or(self.entries.len() as u32);
        let folded = words::fold(document.text);
        let added = self.lexicon.add(slot, &folded);
        let session = document.session.filter(|_| document.turn).map_or(NONE, |name| self.sessions.acquire(name));
        let author = self.authors.acquire(authors::short_name(document.author));
        let features = Features::new(document, &folded, &added, session, author);
        self.total_length += u64::from(features.length);
        put(&mut self.features, slot, features);
        put(&mut self.entries, slot, Some(Entry { position: document.position, words: added.words, rows: None }));
        put(&mut self.payloads, slot, Some((document.key, payload)));
        self.slots.insert(document.key, slot);
        self.without_vectors += 1;
        if features.session != NONE {
            let place = (features.session, document.position, document.key);
            let neighbour = |found: Option<(&(u32, i64, i64), &u32)>| {
                found.filter(|(other, _)| other.0 == place.0).map_or(NONE, |(_, &slot)| slot)
            };
            let previous = neighbour(self.order.range(..place).next_back());
            let next = neighbour(self.order.range(place..).next());
            self.link(previous, slot);
            self.link(slot, next);
            self.order.insert(place, slot);
        }
        replaced
    }

    /// Replaces a document's vectors. Gives false if there is no such document, or they differ in size from the rest.
    /// Every vector of an index must come from one model: see [`crate::Embedder::id`].
    pub fn set_vectors(&mut self, key: i64, vectors: &Vectors) -> bool {
        let Some(&slot) = self.slots.get(&key) else { return false };
        let Some(entry) = &mut self.entries[slot as usize] else { return false };
        if let Some(rows) = entry.rows.take() {
            self.table.remove(&rows);
            self.without_vectors += 1;
        }
        entry.rows = self.table.add(slot, vectors);
        self.without_vectors -= usize::from(entry.rows.is_some());
        entry.rows.is_some()
    }

    /// Removes a document, its vectors and all that it lent to its neighbours.
    pub fn remove(&mut self, key: i64) -> Option<P> {
        let slot = self.slots.remove(&key)?;
        let entry = self.entries[slot as usize].take()?;
        let features = self.features[slot as usize];
        self.lexicon.remove(slot, &entry.words);
        match entry.rows {
            Some(rows) => self.table.remove(&rows),
            None => self.without_vectors -= 1,
        }
        self.total_length -= u64::from(features.length);
        self.authors.release(features.author);
        if features.session != NONE {
            self.order.remove(&(features.session, entry.position, key));
            self.sessions.release(features.session);
            self.link(features.previous, features.next);
        }
        self.free.push(slot);
        self.payloads[slot as usize].take().map(|(_, payload)| payload)
    }

    fn link(&mut self, first: u32, second: u32) {
        if let Some(features) = self.features.get_mut(first as usize) {
            features.next = second;
        }
        if let Some(features) = self.features.get_mut(second as usize) {
            features.previous = first;
        }
    }

    pub fn get(&self, key: i64) -> Option<&P> {
        self.payloads[*self.slots.get(&key)? as usize].as_ref().map(|(_, payload)| payload)
    }

    pub fn get_mut(&mut self, key: i64) -> Option<&mut P> {
        self.payloads[*self.slots.get(&key)? as usize].as_mut().map(|(_, payload)| payload)
    }

    /// Every key and payload, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (i64, &P)> {
        self.payloads.iter().flatten().map(|(key, payload)| (*key, payload))
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// How many documents still rank by words alone.
    pub fn without_vectors(&self) -> usize {
        self.without_vectors
    }

    /// The memory held, estimated in constant time. It counts each `P` itself, but not what a `P` points to.
    pub fn bytes(&self) -> usize {
        let per_slot = size_of::<Option<Entry>>() + size_of::<Option<(i64, P)>>() + size_of::<Features>();
        // A B-tree filled in order leaves its nodes half empty.
        let maps = self.slots.capacity() * 20 + self.order.len() * 56;
        let names = self.sessions.bytes + self.authors.bytes;
        size_of::<Self>()
            + self.entries.capacity() * per_slot
            + maps
            + names
            + self.lexicon.bytes()
            + self.table.bytes()
    }

    /// The text to give [`crate::Embedder::embed_query`] for a search of this index.
    pub fn query_text(&self, query: &str) -> String {
        authors::in_first_person(&words::both_ends(query, MAX_QUERY_BYTES), &self.authors)
    }

    /// The best documents among those that `filter` accepts by key and payload. See [`crate::search`].
    pub fn search(&self, query: &Query<'_>, filter: impl Fn(i64, &P) -> bool) -> Vec<Hit<'_, P>> {
        rank::search(&[self], query, filter)
    }
}

fn put<T>(column: &mut Vec<T>, slot: u32, value: T) {
    match column.get_mut(slot as usize) {
        Some(place) => *place = value,
        None => column.push(value),
    }
}

/// Small numbers for the names in use.
#[derive(Default)]
pub(crate) struct Names {
    ids: HashMap<Arc<str>, u32>,
    uses: Vec<(Arc<str>, u32)>,
    free: Vec<u32>,
    bytes: usize,
}

impl Names {
    const OVERHEAD: usize = 96;

    fn acquire(&mut self, name: &str) -> u32 {
        if let Some(&id) = self.ids.get(name) {
            self.uses[id as usize].1 += 1;
            return id;
        }
        let id = self.free.pop().unwrap_or(self.uses.len() as u32);
        let name: Arc<str> = name.into();
        self.bytes += Self::OVERHEAD + name.len();
        self.ids.insert(name.clone(), id);
        put(&mut self.uses, id, (name, 1));
        id
    }

    fn release(&mut self, id: u32) {
        let (name, uses) = &mut self.uses[id as usize];
        *uses -= 1;
        if *uses == 0 {
            self.bytes -= Self::OVERHEAD + name.len();
            self.ids.remove(&std::mem::take(name));
            self.free.push(id);
        }
    }

    pub fn id(&self, name: &str) -> Option<u32> {
        self.ids.get(name).copied()
    }

    pub fn count(&self) -> usize {
        self.ids.len()
    }

    /// Every number in use is below this.
    pub fn bound(&self) -> usize {
        self.uses.len()
    }
}
