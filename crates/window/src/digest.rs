//! What a session's history comes to, up to one event.

use std::collections::HashMap;

use crate::{Key, Note, Notes, Ranges, note::Claim};

/// Calls that nobody answers must not pile up in every window, so only the newest count.
const MAX_PENDING: usize = 256;
const MAX_HELD: usize = 64;

#[derive(Clone, PartialEq, prost::Message)]
pub struct Digest {
    /// The last event that it takes in.
    #[prost(int64, tag = "1")]
    pub through: i64,
    /// The events that were not rewound. Rewind markers are not among them.
    #[prost(message, required, tag = "2")]
    pub live: Ranges,
    /// The live events that are no summary and that no summary covers.
    #[prost(message, required, tag = "3")]
    pub open: Ranges,
    /// The live summaries that no other one contains, oldest first.
    #[prost(message, repeated, tag = "4")]
    pub covers: Vec<Cover>,
    #[prost(message, repeated, tag = "5")]
    pub(crate) pending: Vec<Pending>,
    /// The most recently used last.
    #[prost(message, repeated, tag = "6")]
    pub held: Vec<Held>,
    /// These three count the live events that are no summary.
    #[prost(int64, tag = "7")]
    pub events: i64,
    #[prost(int64, tag = "8")]
    pub tokens: i64,
    #[prost(int64, tag = "9")]
    pub turns: i64,
    #[prost(double, optional, tag = "10")]
    pub earliest: Option<f64>,
    #[prost(double, tag = "11")]
    latest: f64,
    #[prost(sfixed64, optional, tag = "12")]
    last_invocation: Option<Key>,
    /// The invocation of the last message before the last summary.
    #[prost(sfixed64, optional, tag = "14")]
    summarised_invocation: Option<Key>,
    /// The rewinds in force, newest first.
    #[prost(message, repeated, tag = "13")]
    rewinds: Vec<Rewind>,
}

#[derive(Clone, PartialEq, prost::Message)]
struct Rewind {
    #[prost(int64, tag = "1")]
    first_undone: i64,
    #[prost(int64, tag = "2")]
    marker: i64,
}

/// A summary that is in force.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Cover {
    #[prost(int64, tag = "1")]
    pub sequence: i64,
    #[prost(int64, tag = "2")]
    pub version: i64,
    #[prost(int64, tag = "3")]
    pub tokens: i64,
    #[prost(message, required, tag = "4")]
    pub(crate) claim: Claim,
    #[prost(sfixed64, tag = "5")]
    isolation: Key,
    /// The events that are hidden on its account lie within these numbers and times.
    #[prost(int64, tag = "6")]
    first: i64,
    #[prost(int64, tag = "7")]
    pub last: i64,
    #[prost(double, tag = "8")]
    earliest: f64,
    #[prost(double, tag = "9")]
    latest: f64,
}

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Pending {
    #[prost(int64, tag = "1")]
    pub sequence: i64,
    #[prost(sfixed64, tag = "2")]
    call: Key,
    /// The turn in which a long-running call may still get a placeholder, such as "pending".
    #[prost(int64, optional, tag = "3")]
    placeholder_turn: Option<i64>,
}

/// The newest events in which one agent, on one branch, has a provider's handles. 0 stands for none.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Held {
    #[prost(sfixed64, tag = "1")]
    pub(crate) author: Key,
    #[prost(sfixed64, repeated, tag = "2")]
    pub(crate) branch: Vec<Key>,
    #[prost(int64, tag = "3")]
    pub continuation: i64,
    #[prost(int64, tag = "4")]
    pub cache: i64,
    #[prost(sfixed64, tag = "5")]
    cache_name: Key,
    /// The turn that first recorded that cache.
    #[prost(int64, tag = "6")]
    pub(crate) cache_turn: i64,
}

impl Digest {
    /// From all of a session's notes.
    ///
    /// A marker undoes everything from its target's first event on, other markers included. So a rewind into a range
    /// that was itself rewound brings the start of that range back.
    pub fn of(notes: &Notes) -> Self {
        let firsts: HashMap<_, _> = notes.values().rev().map(|note| (note.invocation, note.sequence)).collect();
        let (mut digest, mut live, mut undone_from) = (Self::default(), Vec::new(), i64::MAX);
        for note in notes.values().rev() {
            match note.rewinds {
                _ if note.sequence >= undone_from => {}
                0 => live.push(note),
                target => {
                    undone_from = firsts.get(&target).map_or(note.sequence, |first| note.sequence.min(*first));
                    digest.rewinds.push(Rewind { first_undone: undone_from, marker: note.sequence });
                }
            }
        }
        live.into_iter().rev().for_each(|note| digest.add(note, notes));
        digest.through = notes.keys().next_back().copied().unwrap_or_default();
        digest
    }

    /// The newest marker, or 0.
    pub fn last_rewind(&self) -> i64 {
        self.rewinds.first().map_or(0, |rewind| rewind.marker)
    }

    /// The last event that a summary covers, or 0.
    pub fn last_covered(&self) -> i64 {
        self.covers.iter().map(|cover| cover.last).max().unwrap_or_default()
    }

    /// Whether a later marker undid this event.
    pub fn is_undone(&self, sequence: i64) -> bool {
        self.rewinds.iter().any(|rewind| (rewind.first_undone..rewind.marker).contains(&sequence))
    }

    /// The earlier notes that `advance` needs in order to take in `new`.
    pub fn needs(&self, new: &Notes) -> Ranges {
        if new.values().any(|note| note.rewinds != 0) {
            Ranges::run(1, self.through)
        } else if new.values().any(|note| note.claim.as_ref().is_some_and(|claim| claim.end_sequence == 0)) {
            self.open.clone()
        } else {
            Ranges::default()
        }
    }

    /// `notes` has the next events, and the earlier ones that `needs` named.
    pub fn advance(&mut self, notes: &Notes) {
        let new = notes.range(self.through + 1..).map(|(_, note)| note);
        if new.clone().any(|note| note.rewinds != 0) {
            *self = Self::of(notes);
        } else {
            new.for_each(|note| self.add(note, notes));
        }
    }

    /// Takes in that an event was replaced. False if more than its size changed, so that `of` must start afresh.
    pub fn mend(&mut self, old: &Note, new: &Note) -> bool {
        let Note { version, tokens, saves_artifacts, .. } = *new;
        let resized = Note { version, tokens, saves_artifacts, state_keys: new.state_keys.clone(), ..old.clone() };
        let mended = resized == *new && new.claim.is_none();
        if mended && self.live.contains(new.sequence) {
            self.tokens += new.tokens - old.tokens;
        }
        mended
    }

    /// Whether the first open message belongs to a turn that was under way when the last summary came.
    pub(crate) fn continues_turn(&self, opener: &Note) -> bool {
        let came_later = self.covers.last().is_some_and(|cover| cover.sequence < opener.sequence);
        came_later && !opener.opens_turn(self.summarised_invocation)
    }

    fn add(&mut self, note: &Note, notes: &Notes) {
        self.through = note.sequence;
        self.live.push(note.sequence);
        if let Some(claim) = &note.claim {
            return self.cover(note, **claim, notes);
        }
        self.open.push(note.sequence);
        self.events += 1;
        self.tokens += note.tokens;
        self.earliest = Some(self.earliest.map_or(note.time, |earliest| earliest.min(note.time)));
        self.latest = self.latest.max(note.time);
        if note.pieces > 0 {
            self.turns += i64::from(note.opens_turn(self.last_invocation));
            self.last_invocation = Some(note.invocation);
        }
        self.track_calls(note);
        if note.continues || note.cache != 0 {
            self.hold(note);
        }
    }

    fn track_calls(&mut self, note: &Note) {
        self.pending.retain(|pending| !note.calls.contains(&pending.call));
        self.pending.extend(note.calls.iter().map(|&call| Pending {
            sequence: note.sequence,
            call,
            placeholder_turn: note.long_running.contains(&call).then_some(self.turns),
        }));
        self.pending.drain(..self.pending.len().saturating_sub(MAX_PENDING));
        self.pending.retain_mut(|pending| {
            !note.results.contains(&pending.call)
                || (pending.placeholder_turn.take() == Some(self.turns) && !note.from_user)
        });
    }

    fn hold(&mut self, note: &Note) {
        let mut held = match self.held.iter().position(|held| held.author == note.author && held.branch == note.branch)
        {
            Some(i) => self.held.remove(i),
            None => Held { author: note.author, branch: note.branch.clone(), ..Held::default() },
        };
        if note.continues {
            held.continuation = note.sequence;
        }
        if note.cache != 0 && note.cache != held.cache_name {
            (held.cache, held.cache_name, held.cache_turn) = (note.sequence, note.cache, self.turns);
        }
        self.held.push(held);
        self.held.drain(..self.held.len().saturating_sub(MAX_HELD));
    }

    /// Whatever its times say, a summary covers only events that were stored before it.
    fn cover(&mut self, note: &Note, claim: Claim, notes: &Notes) {
        let mut new = Cover {
            sequence: note.sequence,
            version: note.version,
            tokens: note.tokens,
            claim,
            isolation: note.isolation,
            first: note.sequence,
            last: 0,
            // TypeScript's ADK hides all that is not later than the end.
            earliest: if claim.typescript { f64::MIN } else { claim.start_time },
            latest: claim.end_time,
        };
        let open_before = self.open.count();
        if claim.end_sequence > 0 {
            (new.first, new.last) = (claim.start_sequence.max(1), claim.end_sequence.min(note.sequence - 1));
            (new.earliest, new.latest) = (self.earliest.unwrap_or_default(), self.latest);
            self.open = self.open.without(new.first, new.last);
        } else {
            let stays_open = |sequence: &i64| {
                let event = &notes[sequence];
                let covered = event.isolation == note.isolation && (new.earliest..=new.latest).contains(&event.time);
                if covered {
                    (new.first, new.last) = (new.first.min(*sequence), *sequence);
                }
                !covered
            };
            self.open = self.open.iter().filter(stays_open).collect();
        }

        let redundant = |old: &Cover| old.contains(&new) && !new.contains(old);
        if self.open.count() == open_before && self.covers.iter().any(redundant) {
            return;
        }
        let (mut first, mut last) = (new.first, new.last);
        self.covers.retain(|old| {
            let contained = new.contains(old);
            if contained {
                (first, last) = (first.min(old.first), last.max(old.last));
            }
            !contained
        });
        self.summarised_invocation = self.last_invocation;
        self.covers.push(Cover { first, last, ..new });
    }
}

impl Cover {
    fn contains(&self, other: &Self) -> bool {
        if self.claim.end_sequence > 0 {
            return self.first <= other.first && other.last <= self.last;
        }
        self.isolation == other.isolation && self.earliest <= other.earliest && other.latest <= self.latest
    }
}
