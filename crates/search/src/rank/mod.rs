//! Scores every document for a query.

pub(crate) mod authors;
mod lexical;
pub(crate) mod request;
mod score;
pub(crate) mod weights;

use self::request::Request;
use self::score::{Scorer, Spread};
use crate::index::Index;
use crate::vectors::QueryVector;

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
    if query.limit == 0 || query.text.trim().is_empty() {
        return Vec::new();
    }
    let request = Request::new(indexes, query);
    let scan = |index: &&Index<P>| {
        let accepted = |held: &Option<(i64, P)>| held.as_ref().is_some_and(|(key, payload)| filter(*key, payload));
        let wanted: Vec<bool> = index.payloads.iter().map(accepted).collect();
        (index.table.similarities(query.vector, &wanted), wanted)
    };
    let scans: Vec<_> = indexes.iter().map(scan).collect();
    let spread = Spread::of(scans.iter().map(|(similarities, _)| &similarities[..]));

    let mut hits = Vec::new();
    let mut least = f32::MIN;
    for (number, (&index, (similarities, wanted))) in indexes.iter().zip(&scans).enumerate() {
        let scorer = Scorer::new((number, index), query, &request, wanted, similarities, spread);
        for slot in (0..wanted.len()).filter(|slot| wanted[*slot]) {
            let parts = scorer.parts(slot);
            let score = parts.sum();
            if score >= least
                && scorer.passes_floor(slot, &parts)
                && let Some((key, payload)) = &index.payloads[slot]
            {
                hits.push(Hit { index: number, key: *key, payload, score, parts });
                if hits.len() / 2 >= query.limit {
                    keep_best(&mut hits, query.limit);
                    least = hits[query.limit - 1].score;
                }
            }
        }
    }
    keep_best(&mut hits, query.limit);
    hits
}

fn keep_best<P>(hits: &mut Vec<Hit<'_, P>>, limit: usize) {
    hits.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.index.cmp(&b.index)).then(b.key.cmp(&a.key)));
    hits.truncate(limit);
}
