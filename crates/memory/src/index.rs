//! One scope's memories in searchable form, and how far into the scope's history that form has come.

use ctxstore_platform::{Result, db::Row};
use ctxstore_search::{Document, Index, Vectors};

use crate::memory::{Kind, Memory};

#[derive(Default)]
pub struct State {
    pub index: Index<Held>,
    /// The rows up to this key have the vectors that they will ever get.
    pub embedded: i64,
    pub version: i64,
    pub last_key: i64,
    /// It shows one moment of the scope. It does not after a search gave up while loading it.
    pub whole: bool,
    held_bytes: usize,
}

pub struct Held {
    /// In microseconds. It is beside the memory, so that a search with no filter follows no pointer.
    pub expiry: i64,
    pub memory: Box<Memory>,
}

/// Where a scope stands in the database.
#[derive(Clone, Copy)]
pub struct Head {
    pub version: i64,
    pub last_key: i64,
    pub embedded: i64,
}

impl State {
    pub fn bytes(&self) -> usize {
        self.index.bytes() + self.held_bytes
    }

    pub fn is_at(&self, head: Option<Head>) -> bool {
        let reached = |head: Head| {
            (self.version, self.last_key) == (head.version, head.last_key) && self.embedded >= head.embedded
        };
        self.whole && head.is_some_and(reached)
    }

    /// One row of the SQL function `catch_up`.
    pub fn apply(&mut self, row: &Row) -> Result<()> {
        let key = row.get(0);
        let gone = match row.get(3) {
            0 => {
                *self = Self::default();
                None
            }
            1 if row.get::<_, Option<&str>>(1).is_none() => self.index.remove(key),
            1 => {
                let held = Held::new(Memory::from_row(row)?);
                self.index.get_mut(key).map(|old| {
                    self.held_bytes += held.memory.bytes();
                    std::mem::replace(old, held)
                })
            }
            2 => self.insert(Memory::from_row(row)?),
            part => {
                match part {
                    3 => _ = Vectors::from_bytes(row.get(4)).map(|vectors| self.index.set_vectors(key, &vectors)),
                    4 => self.version = key,
                    5 => self.last_key = key,
                    6 => self.embedded = key,
                    _ => self.whole = self.last_key == key,
                }
                None
            }
        };
        self.held_bytes -= gone.map_or(0, |held| held.memory.bytes());
        Ok(())
    }

    fn insert(&mut self, mut memory: Memory) -> Option<Held> {
        memory.sources.shrink_to_fit();
        let text = memory.text().into_owned();
        let document = Document {
            key: memory.key,
            text: &text,
            author: &memory.author,
            session: memory.sources.first().map(|source| source.session.as_str()),
            position: memory.position,
            time: memory.time.timestamp(),
            turn: memory.kind == Kind::Turn,
        };
        // The index reads the memory that it is to own.
        let replaced = self.index.upsert(&document, Held::new(Memory::default()));
        self.held_bytes += memory.bytes();
        if let Some(held) = self.index.get_mut(memory.key) {
            held.expiry = Held::expiry_of(&memory);
            *held.memory = memory;
        }
        replaced
    }
}

impl Held {
    fn new(memory: Memory) -> Self {
        Self { expiry: Self::expiry_of(&memory), memory: Box::new(memory) }
    }

    fn expiry_of(memory: &Memory) -> i64 {
        memory.expire_time.map_or(i64::MAX, |time| time.timestamp_micros())
    }
}
