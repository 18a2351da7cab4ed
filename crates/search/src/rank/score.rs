//! Puts the evidence about one index's documents together into scores, and decides which pass the floor.

use super::authors::Side;
use super::lexical::{self, Match, Matches};
use super::request::Request;
use super::weights::*;
use super::{Parts, Query};
use crate::dates::{Mention, Span};
use crate::features::{Features, NONE};
use crate::index::Index;

/// Where a query's similarities lie, so that a document is judged by how far it stands out.
#[derive(Clone, Copy)]
pub(super) struct Spread {
    mean: f32,
    inverse_deviation: f32,
    best: f32,
}

impl Spread {
    /// Usual values are blended in: among three memories, the closest need not be close.
    pub fn of<'a>(lists: impl Iterator<Item = &'a [f32]>) -> Self {
        let (mut count, mut sum, mut squares, mut best) = (0u32, 0f64, 0f64, 0f32);
        for similarity in lists.flatten().filter(|similarity| !similarity.is_nan()) {
            count += 1;
            best = best.max(*similarity);
            sum += f64::from(*similarity);
            squares += f64::from(similarity * similarity);
        }
        let weight = f64::from(count) + f64::from(SMALL_STORE);
        let variance = ((squares - sum * sum / f64::from(count.max(1))) / weight) as f32;
        let deviation = ((variance + USUAL_DEVIATION.powi(2)) / 2.0).sqrt();
        Self { mean: (sum / weight) as f32, inverse_deviation: deviation.recip(), best }
    }

    /// The similarity that a document must reach, in a search of this many.
    fn floor(&self, documents: f32) -> f32 {
        // The best of many unrelated documents is closer by chance than the best of a few.
        let size = documents / (documents + FLOOR_HALFWAY);
        let among_few = FLOOR_SMALL.max(FLOOR_BEHIND_BEST * self.best);
        let among_many = FLOOR - (self.best - ON_TOPIC).clamp(0.0, FLOOR_GIVE);
        among_few + (among_many - among_few) * size
    }
}

pub(super) struct Scorer<'a> {
    request: &'a Request<'a>,
    features: &'a [Features],
    /// Whether the floor may go by similarity.
    trusted: bool,
    floor: f32,
    similarities: &'a [f32],
    /// Similarity in deviations above the mean.
    closeness: Vec<f32>,
    matches: Matches,
    /// What each session adds to its turns.
    sessions: Vec<f32>,
    /// What each author adds.
    authors: Vec<f32>,
    /// What "I" adds to a document that stands alone: whoever wrote it, it is taken to be about the user.
    about_user: f32,
    /// Priors separate many near ties. Among a few documents they would only overrule the query.
    prior_weight: f32,
}

impl<'a> Scorer<'a> {
    pub fn new<P>(
        (number, index): (usize, &'a Index<P>),
        query: &Query,
        request: &'a Request,
        wanted: &[bool],
        similarities: &'a [f32],
        spread: Spread,
    ) -> Self {
        let matches = lexical::matches(request, number, &index.features, &index.sessions, wanted);
        let mut best = vec![0f32; index.sessions.bound()];
        let mut closeness = vec![0.0; wanted.len()];
        for slot in (0..wanted.len()).filter(|slot| wanted[*slot]) {
            let (similarity, found) = (similarities[slot], &matches.documents[slot]);
            // Words stand in for a vector that is not there yet, so that a new memory is not buried.
            closeness[slot] = if similarity.is_nan() {
                CLOSENESS_FROM_WORDS * found.own
            } else {
                (similarity - spread.mean) * spread.inverse_deviation
            };
            if let Some(best) = best.get_mut(index.features[slot].session as usize) {
                *best = best.max(for_session(closeness[slot], found));
            }
        }
        let sessions = best.iter().zip(&matches.sessions).map(|(best, words)| best + SESSION_WORDS * words).collect();

        let mut authors = vec![0.0; index.authors.bound()];
        for (bonus, member) in authors.iter_mut().zip(request.side.iter().flat_map(|side| side.members(&index.authors)))
        {
            *bonus = SIDE * f32::from(member);
        }
        for named in &request.named[number] {
            authors[named.author as usize] = AUTHOR;
        }
        Self {
            request,
            features: &index.features,
            trusted: query.vector.is_some_and(|vector| vector.trusted),
            floor: spread.floor(request.documents),
            similarities,
            closeness,
            matches,
            sessions,
            about_user: SIDE * f32::from(request.side == Some(Side::User)),
            authors,
            prior_weight: request.documents / (request.documents + SMALL_STORE),
        }
    }

    #[inline]
    pub fn parts(&self, slot: usize) -> Parts {
        let (features, found, closeness) = (&self.features[slot], &self.matches.documents[slot], self.closeness[slot]);
        let mut parts = Parts {
            words: WORDS * found.own,
            meaning: MEANING * closeness,
            author: self.authors[features.author as usize],
            time: self.time(features),
            ..Parts::default()
        };
        if features.session == NONE {
            // It is its own context, and is taken to say as much as a good turn, so that the two compete fairly.
            parts.context =
                ALONE_MEANING * closeness + ALONE_WORDS * found.own + for_session(closeness, found).max(0.0);
            parts.author = parts.author.max(if found.names_author { AUTHOR } else { self.about_user });
            parts.prior = ALONE_PRIOR;
        } else {
            parts.context = WORDS * (found.with_neighbours - found.own)
                + self.neighbours(features, closeness)
                + self.sessions[features.session as usize];
            let opens = f32::from(features.previous == NONE) * (features.length as f32 / OPENING_LENGTH).min(1.0);
            parts.prior = features.prior + PRIOR_OPENING * opens;
        }
        parts.prior =
            (parts.prior + ASKED_NAME * f32::from(self.request.asks_name & features.names)) * self.prior_weight;
        if self.similarities[slot].is_nan() {
            parts.words += std::mem::take(&mut parts.meaning);
        }
        parts
    }

    /// An answer often lacks its subject, which the question before it or the reaction after it supplies.
    #[inline]
    fn neighbours(&self, features: &Features, own: f32) -> f32 {
        let closeness = |slot: u32| self.closeness.get(slot as usize).copied().unwrap_or_default();
        let (previous, next) = (closeness(features.previous), closeness(features.next));
        let (asked, second) = self
            .features
            .get(features.previous as usize)
            .map_or((false, 0.0), |before| (before.asks, closeness(before.previous)));
        let best = own.max(NEAR_DISCOUNT * previous.max(next).max(second));
        NEAR_BEST * best + NEAR_QUESTION * f32::from(asked) * previous + NEAR_NEXT * next
    }

    #[inline]
    fn time(&self, features: &Features) -> f32 {
        let fits = self.request.times.iter().map(|time| {
            let said = fit(time, Span { first: features.day, last: features.day }, DAYS_TOLD_AFTER);
            let mentioned = features.mentioned.map_or(0.0, |span| fit(time, span, DAYS_SLACK));
            DATE * said.max(mentioned) + DATE_MENTIONED * mentioned
        });
        fits.fold(0.0, f32::max) + ASKED_WHEN * f32::from(self.request.asks_when & features.tells_time)
    }

    /// The floor is absolute: a document does not pass just because the others match worse.
    pub fn passes_floor(&self, slot: usize, parts: &Parts) -> bool {
        let (features, found) = (&self.features[slot], &self.matches.documents[slot]);
        let dated = !self.request.times.is_empty() && parts.time >= DATE;
        if found.rare_word || (self.request.open && (dated || found.own > 0.0 || parts.author >= AUTHOR)) {
            return true;
        }
        // An answer takes its question's subject. Other neighbours count once there is enough talk to have subjects.
        let answers = self.features.get(features.previous as usize).is_some_and(|before| before.asks);
        let from_neighbours = if answers { 1.0 } else { self.prior_weight };
        let coverage = found.coverage + from_neighbours * found.lent_coverage;
        if !self.trusted || self.similarities[slot].is_nan() {
            return found.whole_word || coverage >= FLOOR_COVERAGE_ALONE;
        }
        let similarity = |slot: u32| self.similarities.get(slot as usize).copied().unwrap_or(f32::NAN);
        let near = from_neighbours * NEAR_DISCOUNT * similarity(features.previous).max(similarity(features.next));
        let hints = FLOOR_HINT * (f32::from(dated) + f32::from(parts.author >= AUTHOR));
        self.similarities[slot].max(near) + FLOOR_COVERAGE * coverage + hints >= self.floor || found.coverage > 0.99
    }
}

/// What a turn gives every turn of its session if it is the best one there.
#[inline]
fn for_session(closeness: f32, found: &Match) -> f32 {
    SESSION_BEST_MEANING * closeness + SESSION_BEST_WORDS * found.with_neighbours
}

/// 1 where `span` overlaps the time asked for, falling to 0 over `days_after` it and over a few days before it.
#[inline]
fn fit(asked: &Mention, span: Span, days_after: f32) -> f32 {
    const YEAR: f32 = 365.25;
    let (mut after, mut before) = ((span.first - asked.span.last) as f32, (asked.span.first - span.last) as f32);
    if asked.yearly {
        let shift = ((after - before) / (2.0 * YEAR)).round() * YEAR;
        (after, before) = (after - shift, before + shift);
    }
    // "Last year" says little about one day of it.
    let precision = ((asked.span.last - asked.span.first + 14) as f32 / (span.last - span.first + 1) as f32).min(1.0);
    precision * (1.0 - (after / days_after).max(before / DAYS_SLACK)).clamp(0.0, 1.0)
}
