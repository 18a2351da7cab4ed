//! Scores the query's words: BM25, with each turn's neighbours as further fields. Words are lent at query time, so a
//! removed or filtered turn leaves nothing behind.

use super::request::{Request, Term};
use super::weights::*;
use crate::features::{Features, NONE};
use crate::index::Names;
use crate::lexicon::Form;

/// How the query's words match one document.
#[derive(Clone, Copy, Default)]
pub(super) struct Match {
    /// BM25 of its own words, and of those together with its neighbours'.
    pub own: f32,
    pub with_neighbours: f32,
    /// The part of the query that it holds, and the further part that its neighbours lend it.
    pub coverage: f32,
    pub lent_coverage: f32,
    pub whole_word: bool,
    pub rare_word: bool,
    pub names_author: bool,
}

pub(super) struct Matches {
    pub documents: Vec<Match>,
    /// How much of the query each session holds, anywhere.
    pub sessions: Vec<f32>,
}

/// Occurrences of one term, with the places that have any, so that the work follows the postings and not the index.
struct Counts {
    values: Vec<[f32; 2]>,
    touched: Vec<u32>,
}

impl Counts {
    fn new(places: usize) -> Self {
        Self { values: vec![[0.0; 2]; places], touched: Vec::new() }
    }

    /// Does nothing for [`NONE`].
    fn add(&mut self, place: u32, own: f32, lent: f32) {
        if let Some(value) = self.values.get_mut(place as usize) {
            if *value == [0.0; 2] {
                self.touched.push(place);
            }
            *value = [value[0] + own, value[1] + lent];
        }
    }

    fn drain(&mut self) -> impl Iterator<Item = (usize, [f32; 2])> {
        self.touched.drain(..).map(|place| (place as usize, std::mem::take(&mut self.values[place as usize])))
    }
}

/// Matches the request against the index that has this `number` in the search.
pub(super) fn matches(
    request: &Request,
    number: usize,
    features: &[Features],
    session_names: &Names,
    wanted: &[bool],
) -> Matches {
    let sessions = session_names.bound();
    let mut matches = Matches { documents: vec![Match::default(); features.len()], sessions: vec![0.0; sessions] };
    let (mut in_documents, mut in_sessions) = (Counts::new(features.len()), Counts::new(sessions));
    for term in &request.terms {
        for form in &term.forms[number] {
            count(form, request.mean_length, features, wanted, &mut in_documents, &mut in_sessions);
        }
        for (slot, [own, lent]) in in_documents.drain() {
            matches.documents[slot].add(term, own, lent);
        }
        // A word that runs through most sessions does not tell them apart.
        let spread = in_sessions.touched.len() as f32 / (session_names.count() + 1) as f32;
        for (session, [count, _]) in in_sessions.drain() {
            matches.sessions[session] += term.weight * (1.0 - spread) * count / (count + 1.0);
        }
    }
    matches
}

fn count(
    form: &Form,
    mean_length: f32,
    features: &[Features],
    wanted: &[bool],
    documents: &mut Counts,
    sessions: &mut Counts,
) {
    let weight = if form.certain { 1.0 } else { SIMILAR_FORM };
    for posting in form.postings.iter().filter(|posting| posting.is_live() && wanted[posting.slot as usize]) {
        let source = &features[posting.slot as usize];
        let unit = weight / (1.0 - BM25_B + BM25_B * source.length as f32 / mean_length);
        let (stated, asked) = (unit * f32::from(posting.stated), unit * f32::from(posting.asked));
        let own = stated + asked * if source.session == NONE { 1.0 } else { OWN_ASKED };
        documents.add(posting.slot, own, 0.0);
        sessions.add(source.session, own, 0.0);
        if let Some(next) = features.get(source.next as usize) {
            documents.add(source.next, 0.0, LEND_NEXT * stated + LEND_ANSWER * asked);
            documents.add(next.next, 0.0, LEND_SECOND_NEXT * own);
        }
        if let Some(previous) = features.get(source.previous as usize) {
            documents.add(source.previous, 0.0, LEND_PREVIOUS * own);
            documents.add(previous.previous, 0.0, LEND_SECOND_PREVIOUS * own);
        }
    }
}

impl Match {
    fn add(&mut self, term: &Term, own: f32, lent: f32) {
        let saturate = |count: f32| count * (BM25_K1 + 1.0) / (count + BM25_K1);
        self.own += term.weight * saturate(own);
        self.with_neighbours += term.weight * saturate(own + lent);
        if own > 0.0 {
            self.coverage += term.share;
            self.whole_word |= term.whole;
            self.rare_word |= term.whole && term.rare;
            self.names_author |= term.name;
        } else {
            self.lent_coverage += term.share * lent.min(LENT_COVERAGE);
        }
    }
}
