//! What the clients did and were told, and the promises that were broken.

use std::{
    collections::BTreeMap,
    fmt::Display,
    sync::{
        Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
};

use tonic::Code;

use crate::write::Write;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Broken {
    Lost,
    Doubled,
    OutOfOrder,
    /// State differs from its deltas.
    State,
    /// A version lacks its bytes, or has others.
    Bytes,
    /// Something that was forgotten or deleted is there.
    Returned,
    Orphans,
    /// A call failed with an error that says not to retry.
    Refused,
    NoRecovery,
}

/// An acknowledged write.
#[derive(Debug)]
pub struct Record {
    pub write: Write,
    /// How its earlier tries ended.
    pub failures: Vec<Code>,
    pub reply: i64,
    /// Ticks of the history's clock.
    pub sent: u64,
    pub acknowledged: u64,
}

#[derive(Default)]
pub struct History {
    pub records: Mutex<Vec<Record>>,
    /// Failed tries by their reason.
    pub failures: Mutex<BTreeMap<String, u64>>,
    pub broken: Mutex<BTreeMap<Broken, Vec<String>>>,
    /// While it is set, clients cancel most of their calls.
    pub impatient: AtomicBool,
    pub over: AtomicBool,
    clock: AtomicU64,
}

impl History {
    pub fn tick(&self) -> u64 {
        self.clock.fetch_add(1, SeqCst)
    }

    pub fn writes(&self) -> usize {
        self.records.lock().unwrap().len()
    }

    pub fn failed(&self, reason: &str) -> u64 {
        self.failures.lock().unwrap().get(reason).copied().unwrap_or_default()
    }

    pub fn note(&self, broken: Broken, what: impl Display) {
        self.broken.lock().unwrap().entry(broken).or_default().push(what.to_string());
    }
}
