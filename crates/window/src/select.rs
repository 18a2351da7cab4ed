//! Fills a window: the newest turn, then pending calls, then summaries, then older turns while they fit.

use std::collections::BTreeMap;

use ctxstore_proto::session::{LeftOut, WindowOptions};

use crate::{
    Cover, Digest, Key, Known, Note, Ranges, Wanted,
    note::{path, turns},
};

/// A guess at a turn's events and an event's tokens, so that the first load of notes is usually the only one.
const EVENTS_IN_A_TURN: usize = 6;
const TOKENS_IN_AN_EVENT: usize = 64;

pub struct Plan {
    pub summaries: Vec<Cover>,
    /// Oldest first.
    pub events: Vec<Item>,
    /// The first event of the newest turn. What lies before it will be in the next window too.
    pub newest_turn: i64,
    pub tokens: i64,
    pub over_budget: bool,
    pub left_out: LeftOut,
}

pub struct Item {
    pub sequence: i64,
    pub version: i64,
    pub time: f64,
    pub tokens: i64,
    /// A summary covers it, and it is here for the sake of a call or an overlap.
    pub covered: bool,
    /// Results that have no call, and must be taken out of it.
    pub orphans: Vec<Key>,
}

type Items = BTreeMap<i64, Item>;

fn tokens(items: &Items) -> i64 {
    items.values().map(|item| item.tokens).sum()
}

struct Selection<'a> {
    digest: &'a Digest,
    options: &'a WindowOptions,
    known: &'a Known,
    branch: Vec<Key>,
    chosen: Items,
    /// The tokens that may still be spent.
    room: i64,
    wanted: Wanted,
}

/// The window, or what must be added to `known` before asking again.
pub fn select(digest: &Digest, options: &WindowOptions, known: &Known) -> Result<Plan, Wanted> {
    let room = if options.max_tokens > 0 { options.max_tokens } else { i64::MAX };
    let (branch, chosen, wanted) = (path(&options.branch), Items::new(), Wanted::default());
    let mut selection = Selection { digest, options, known, branch, chosen, room, wanted };
    let plan = selection.plan();
    let wanted = selection.wanted;
    if wanted.sequences.is_empty() && wanted.tools.is_empty() { Ok(plan) } else { Err(wanted) }
}

impl<'a> Selection<'a> {
    fn plan(&mut self) -> Plan {
        let (digest, options) = (self.digest, self.options);
        let candidates = if options.ignore_summaries { &digest.live } else { &digest.open };
        let (tail, whole) = self.known_tail(candidates);
        let turns = turns(&tail);
        // The oldest turn may have begun among the notes that are not loaded.
        let mut older = turns.iter().skip(usize::from(!whole)).rev();

        let newest = older.next().copied().unwrap_or_default();
        let items = self.gather(newest);
        self.take(items);
        let over_budget = self.room < 0;
        let mut left_out = LeftOut { pending_call_sequences: self.take_pending(), ..LeftOut::default() };
        let covers = if options.ignore_summaries { &[][..] } else { &digest.covers };
        let summaries = self.take_summaries(covers);
        left_out.summaries = (covers.len() - summaries.len()) as i64;

        let (mut taken, mut cut) = (Vec::new(), over_budget || (!newest.is_empty() && options.last_turns == 1));
        for turn in older {
            let items = self.gather(turn);
            cut = cut || tokens(&items) > self.room;
            if cut {
                break;
            }
            taken.push(self.take(items));
            cut = taken.len() + 1 == options.last_turns as usize;
        }
        if cut && (!whole || taken.len() + 1 < turns.len()) {
            for sequence in taken.iter().skip(self.in_step(taken.len() as i64 + 1) - 1).flatten() {
                self.chosen.remove(sequence);
            }
        } else if !whole {
            let by_turns = Some(options.last_turns as usize).filter(|n| *n > 0).map(|n| (n + 1) * EVENTS_IN_A_TURN);
            let by_tokens = Some(options.max_tokens as usize).filter(|n| *n > 0).map(|n| n / TOKENS_IN_AN_EVENT + 16);
            self.want_more(candidates, by_turns.into_iter().chain(by_tokens).min().unwrap_or(usize::MAX));
        }

        let spent = tokens(&self.chosen);
        if let Some(last) = summaries.iter().map(|cover| cover.last).max().filter(|_| options.covered_turns > 0) {
            self.take_covered_turns(last);
        }
        let events: Vec<_> = std::mem::take(&mut self.chosen).into_values().collect();
        let covered = events.iter().filter(|item| item.covered).count() as i64;
        left_out.rewound_events = digest.through - digest.live.count();
        if !options.ignore_summaries {
            left_out.summarised_events = digest.events - digest.open.count() - covered;
        }
        left_out.other_events = digest.events - events.len() as i64 - left_out.summarised_events;
        left_out.tokens = digest.tokens - spent;
        let tokens = spent + summaries.iter().map(|cover| cover.tokens).sum::<i64>();
        let newest_turn = newest.first().map_or(i64::MAX, |note| note.sequence);
        Plan { summaries, events, newest_turn, tokens, over_budget, left_out }
    }

    /// The newest of `events` as far back as they are known, without summaries, and whether that is all of them.
    fn known_tail(&self, events: &Ranges) -> (Vec<&'a Note>, bool) {
        let mut tail: Vec<_> = events.iter().rev().map_while(|sequence| self.known.notes.get(&sequence)).collect();
        let whole = tail.len() as i64 == events.count();
        tail.retain(|note| note.claim.is_none());
        tail.reverse();
        (tail, whole)
    }

    /// At least doubles what is known, so that few rounds are needed.
    fn want_more(&mut self, events: &Ranges, guess: usize) {
        let notes = &self.known.notes;
        let unknown = events.iter().rev().filter(|sequence| !notes.contains_key(sequence));
        self.wanted.sequences.extend(unknown.take(guess.max(notes.len())));
    }

    /// How many of the `fitting` newest turns to keep, so that the first is a multiple of the step.
    fn in_step(&self, fitting: i64) -> usize {
        let keep = |step: i64| fitting - (fitting - self.digest.turns).rem_euclid(step);
        let half = 1 << (fitting / 2).max(1).ilog2();
        let step = match i64::from(self.options.step_turns) {
            0 if self.options.cache.is_none() => 1,
            step if (1..=fitting).contains(&step) => step,
            _ => half,
        };
        keep(step) as usize
    }

    fn take(&mut self, items: Items) -> Vec<i64> {
        self.room -= tokens(&items);
        let sequences = items.keys().copied().collect();
        self.chosen.extend(items);
        sequences
    }

    /// Returns the events that do not fit.
    fn take_pending(&mut self) -> Vec<i64> {
        let mut sequences: Vec<_> = self.digest.pending.iter().rev().map(|pending| pending.sequence).collect();
        sequences.dedup();
        sequences.retain(|sequence| {
            let Some(call) = self.known.notes.get(sequence) else { return !self.wanted.sequences.insert(*sequence) };
            let mut events = vec![call];
            events.extend(self.results_for(call));
            let items = self.gather(&events);
            let fits = items.is_empty() || tokens(&items) <= self.room;
            if fits {
                self.take(items);
            }
            !fits
        });
        sequences
    }

    fn take_summaries(&mut self, covers: &[Cover]) -> Vec<Cover> {
        let mut first = covers.len();
        while first > 0 && covers[first - 1].tokens <= self.room {
            first -= 1;
            self.room -= covers[first].tokens;
        }
        covers[first..].to_vec()
    }

    fn take_covered_turns(&mut self, last: i64) {
        let (events, count) = (self.digest.live.up_to(last), self.options.covered_turns as usize);
        let (tail, whole) = self.known_tail(&events);
        let turns = turns(&tail);
        if !whole && turns.len() <= count {
            return self.want_more(&events, (count + 1) * EVENTS_IN_A_TURN);
        }
        let items = self.gather(&turns[turns.len().saturating_sub(count)..].concat());
        self.chosen.extend(items);
    }

    fn visible(&self, note: &Note) -> bool {
        let output = note.is_final && note.pieces > 0 && note.calls.is_empty() && note.results.is_empty();
        !self.options.branch_only || self.branch.starts_with(&note.branch) || output
    }

    fn results_for(&mut self, call: &Note) -> Vec<&'a Note> {
        let (known, digest) = (self.known, self.digest);
        call.calls.iter().filter_map(|key| known.result(digest, *key, call.sequence, &mut self.wanted)).collect()
    }

    /// What must be added to show `events`: they, the calls that they answer, and the last results of those calls.
    fn gather(&mut self, events: &[&'a Note]) -> Items {
        let (known, digest) = (self.known, self.digest);
        // Oldest first, so that a call among `events` is in before its result asks for it.
        let (mut items, mut queue) = (Items::new(), events.iter().rev().copied().collect::<Vec<_>>());
        let mut seen = std::collections::HashSet::new();
        while let Some(note) = queue.pop() {
            if self.chosen.contains_key(&note.sequence) || !self.visible(note) || !seen.insert(note.sequence) {
                continue;
            }
            let mut orphans = Vec::new();
            for key in note.results.iter().chain(&note.suspended) {
                match known.call(digest, *key, note.sequence, &mut self.wanted).filter(|call| self.visible(call)) {
                    Some(call) if self.chosen.contains_key(&call.sequence) || seen.contains(&call.sequence) => {}
                    Some(call) => {
                        queue.extend(self.results_for(call));
                        queue.push(call);
                    }
                    None => orphans.extend(note.results.contains(key).then_some(*key)),
                }
            }
            if orphans.is_empty() || (orphans.len() as u64) < note.pieces {
                let Note { sequence, version, time, tokens, .. } = *note;
                let covered = !self.options.ignore_summaries && !digest.open.contains(sequence);
                items.insert(sequence, Item { sequence, version, time, tokens, covered, orphans });
            }
        }
        items
    }
}
