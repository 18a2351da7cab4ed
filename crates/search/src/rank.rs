//! Scores every document for a query.

use crate::index::{Index, NONE};
use crate::vectors::QueryVector;
use crate::words::{self, forms};

/// What to look for. Start from [`Query::new`].
#[derive(Clone, Copy)]
pub struct Query<'a> {
    /// Only ever text: it has no operators.
    pub text: &'a str,
    /// The embedding of [`Index::query_text`]. Without it, words alone decide.
    pub vector: Option<&'a QueryVector>,
    /// The most hits to give.
    pub limit: usize,
    /// What "yesterday" is counted from, in seconds since the Unix epoch.
    pub now: i64,
}

impl<'a> Query<'a> {
    /// A query by words alone, asked now.
    pub fn new(text: &'a str, limit: usize) -> Self {
        Self { text, vector: None, limit, now: chrono::Utc::now().timestamp() }
    }
}

/// One result.
pub struct Hit<'a, P> {
    /// Which of the indexes given to [`search`] holds it.
    pub index: usize,
    pub key: i64,
    pub payload: &'a P,
    /// The sum of the parts. Scores compare within one search.
    pub score: f32,
    pub parts: Parts,
}

/// Why a hit scored as it did.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Parts {
    /// The query's words in the document.
    pub words: f32,
    /// Closeness in meaning.
    pub meaning: f32,
    /// How well the neighbouring turns and the session match.
    pub context: f32,
    /// The query names the author.
    pub author: f32,
    /// The document fits a time that the query names or asks for.
    pub time: f32,
    /// How much the document says, whatever the query.
    pub prior: f32,
}

impl Parts {
    fn sum(&self) -> f32 {
        self.words + self.meaning + self.context + self.author + self.time + self.prior
    }
}

/// Searches several indexes as if they were one, best hit first.
///
/// A document that `filter` refuses is not returned and lends nothing to its neighbours. Documents that share no word
/// with the query and are far from it in meaning are left out, so there may be fewer hits than the limit.
pub fn search<'a, P>(indexes: &[&'a Index<P>], query: &Query<'_>, filter: impl Fn(i64, &P) -> bool) -> Vec<Hit<'a, P>> {
    let folded = words::fold(query.text);
    let mut terms = Vec::new();
    words::split(&folded, |word| terms.push(word));
    if !terms.iter().all(|word| forms::is_stop_word(word)) {
        terms.retain(|word| !forms::is_stop_word(word) || words::is_piece(word));
    }
    let total = indexes.iter().map(|index| index.len()).sum::<usize>() as f32;
    let rarity = |term: &str| {
        let found = indexes.iter().flat_map(|index| index.lexicon.forms(term)).map(|form| form.0.len()).sum::<usize>();
        ((total + 1.0) / (total.min(found as f32) + 0.5)).ln()
    };
    let mut hits = Vec::new();
    for (number, index) in indexes.iter().enumerate() {
        let wanted: Vec<bool> =
            index.payloads.iter().map(|held| held.as_ref().is_some_and(|(key, held)| filter(*key, held))).collect();
        let similarities = index.table.similarities(query.vector, &wanted);
        let mut parts = vec![Parts::default(); wanted.len()];
        for term in &terms {
            let rarity = rarity(term);
            for (postings, weight) in index.lexicon.forms(term) {
                for posting in postings.iter().filter(|posting| wanted[posting.slot as usize]) {
                    let count = weight * posting.count as f32;
                    parts[posting.slot as usize].words += 0.3 * rarity * 2.2 * count / (count + 1.2);
                }
            }
        }
        let mut best = vec![0f32; index.sessions.bound()];
        for ((parts, similarity), features) in parts.iter_mut().zip(&similarities).zip(&index.features) {
            parts.meaning = 6.0 * similarity.max(0.0);
            if let Some(best) = best.get_mut(features.session as usize) {
                *best = best.max(parts.sum());
            }
        }
        for (slot, held) in index.payloads.iter().enumerate() {
            let (mut own, features) = (parts[slot], index.features[slot]);
            let Some((key, payload)) = held.as_ref().filter(|_| own.words > 0.0 || similarities[slot] > 0.2) else {
                continue;
            };
            own.context = 0.5 * if features.session == NONE { own.sum() } else { best[features.session as usize] };
            own.prior = 0.3 * features.length.ln_1p();
            hits.push(Hit { index: number, key: *key, payload, score: own.sum(), parts: own });
        }
    }
    hits.sort_by(|a, b| b.score.total_cmp(&a.score).then(b.key.cmp(&a.key)));
    hits.truncate(query.limit);
    hits
}
