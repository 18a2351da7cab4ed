//! The notes that have been loaded for one window, and how calls and results pair up among them.

use std::collections::{BTreeSet, HashSet};

use crate::{Digest, Key, Note, Notes};

#[derive(Default)]
pub struct Known {
    pub(crate) notes: Notes,
    /// Each call and result, by its key and sequence number.
    tools: BTreeSet<(Key, i64)>,
    looked_up: HashSet<(Key, i64)>,
}

/// What must be loaded before a window can be chosen.
#[derive(Default)]
pub struct Wanted {
    pub sequences: BTreeSet<i64>,
    /// For each key, the live calls on both sides of the sequence number, and the last result before the later call.
    pub tools: BTreeSet<(Key, i64)>,
}

impl Known {
    /// `looked_up` is the `tools` of the request that these notes answer.
    pub fn add(&mut self, notes: Notes, looked_up: BTreeSet<(Key, i64)>) {
        for note in notes.values() {
            self.tools.extend(note.calls.iter().chain(&note.results).map(|key| (*key, note.sequence)));
        }
        self.notes.extend(notes);
        self.looked_up.extend(looked_up);
    }

    pub fn count(&self) -> usize {
        self.notes.len()
    }

    fn uses(&self, key: Key, low: i64, high: i64) -> impl DoubleEndedIterator<Item = &Note> {
        self.tools.range((key, low)..=(key, high)).map(|(_, sequence)| &self.notes[sequence])
    }

    /// Ids are reused, so a pairing is only certain if no event between `low` and `high` is still unknown.
    fn make_sure(&self, key: Key, at: i64, (low, high): (i64, i64), wanted: &mut Wanted) {
        const NEAR: i64 = 256;
        let all_known = || high - low < NEAR && self.notes.range(low..=high).count() as i64 == high - low + 1;
        if !self.looked_up.contains(&(key, at)) && !all_known() {
            wanted.tools.insert((key, at));
        }
    }

    /// The call that a result in the event `at` answers: the latest live one with its key.
    pub(crate) fn call(&self, digest: &Digest, key: Key, at: i64, wanted: &mut Wanted) -> Option<&Note> {
        let call = self.uses(key, 0, at).rfind(|note| note.calls.contains(&key) && digest.live.contains(note.sequence));
        self.make_sure(key, at, (call.map_or(1, |call| call.sequence), at), wanted);
        call
    }

    /// The last live result for the call in the event `at`.
    pub(crate) fn result(&self, digest: &Digest, key: Key, at: i64, wanted: &mut Wanted) -> Option<&Note> {
        self.make_sure(key, at, (at, digest.through), wanted);
        let later = self.uses(key, at + 1, i64::MAX).filter(|note| digest.live.contains(note.sequence));
        later.take_while(|note| !note.calls.contains(&key)).last()
    }
}
