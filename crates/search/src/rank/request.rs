//! Reads a query: the words that matter and how much, whom it asks about, and when.

use super::Query;
use super::authors::{self, Named, Side};
use super::weights::*;
use crate::dates::{self, Mention};
use crate::index::Index;
use crate::lexicon::Form;
use crate::words::{self, forms};

/// A pasted page is searched by the rarest words of its start and end.
pub(crate) const MAX_QUERY_BYTES: usize = 4000;
const MAX_TERMS: usize = 32;
const MAX_MENTIONS: usize = 4;

/// Stems that frame a question about a conversation, and that its answer has no reason to hold.
const FRAMING: [&str; 16] = [
    "chat", "convers", "describ", "discuss", "happen", "kind", "mention", "rememb", "remind", "recal", "say", "sort",
    "talk", "tell", "topic", "type",
];

/// One word of the query.
pub(super) struct Term<'a> {
    /// Its forms in each index.
    pub forms: Vec<Vec<Form<'a>>>,
    /// Its rarity, scaled so that queries of any length give scores of like size.
    pub weight: f32,
    /// Its part of the whole query, counting the words that no document holds.
    pub share: f32,
    /// It means something alone: it is not two letters of a longer word, and does not only frame the question.
    pub whole: bool,
    /// So few documents hold it that each is worth showing.
    pub rare: bool,
    /// It is an author's name.
    pub name: bool,
}

pub(super) struct Request<'a> {
    pub terms: Vec<Term<'a>>,
    /// The authors that it names in each index.
    pub named: Vec<Vec<Named>>,
    pub side: Option<Side>,
    pub times: Vec<Mention>,
    /// It has no subject beyond an author or a time, as in "What did we discuss yesterday?".
    pub open: bool,
    pub asks_when: bool,
    pub asks_name: bool,
    pub documents: f32,
    pub mean_length: f32,
}

impl<'a> Request<'a> {
    pub fn new<P>(indexes: &[&'a Index<P>], query: &Query<'_>) -> Self {
        let text = words::both_ends(query.text, MAX_QUERY_BYTES);
        let folded = words::fold(&text);
        let words = words::list(&folded);
        let documents = indexes.iter().map(|index| index.len()).sum::<usize>() as f32;
        let length = indexes.iter().map(|index| index.total_length).sum::<u64>() as f32;
        let has = |first: &[&str], second: &[&str]| {
            words.windows(2).any(|pair| first.contains(&pair[0]) && second.contains(&pair[1]))
        };
        let named: Vec<_> = indexes.iter().map(|index| authors::named(&text, &index.authors)).collect();
        let has_sides = named.iter().all(Vec::is_empty) && indexes.iter().any(|index| Side::apply_to(&index.authors));
        let mut request = Self {
            terms: Vec::new(),
            named,
            side: Side::of(&words).filter(|_| has_sides),
            times: dates::mentions(&words, dates::day_of(query.now)).take(MAX_MENTIONS).collect(),
            open: true,
            asks_when: words.first() == Some(&"when")
                || has(&["how"], &["long"])
                || has(&["what", "which"], &["year", "month", "day", "date"]),
            asks_name: matches!(words.first(), Some(&("where" | "which" | "who"))) || words.contains(&"name"),
            documents,
            mean_length: (length / documents).max(1.0),
        };
        request.find_terms(indexes, &words);
        request.scale_terms();
        request
    }

    fn find_terms<P>(&mut self, indexes: &[&'a Index<P>], words: &[&str]) {
        let only_stop_words = words.iter().all(|word| forms::is_stop_word(word));
        let mut stems = std::collections::HashSet::new();
        for (at, word) in words.iter().enumerate() {
            let stem = forms::stem(word);
            if (forms::is_stop_word(word) && !only_stop_words) || !stems.insert(stem.clone()) {
                continue;
            }
            let name = self.named.iter().flatten().any(|named| named.word == *word);
            let aside = name || FRAMING.contains(&&*stem) || self.times.iter().any(|time| time.words.contains(&at));
            let forms: Vec<_> = indexes.iter().map(|index| index.lexicon.forms(word)).collect();
            let holders = |form: &Form| form.documents as f32 * if form.certain { 1.0 } else { SIMILAR_FORM };
            let holders = forms.iter().flatten().map(holders).sum::<f32>().min(self.documents).max(1.0);
            let rarity = ((self.documents + 1.0) / (holders + 0.5)).ln();
            self.open &= aside;
            self.terms.push(Term {
                forms,
                weight: rarity * if aside { ASIDE } else { 1.0 },
                share: 0.0,
                whole: !aside && words::is_whole(word),
                rare: holders <= RARE_HOLDERS,
                name,
            });
        }
    }

    fn scale_terms(&mut self) {
        let total: f32 = self.terms.iter().map(|term| term.weight).sum();
        self.terms.retain(|term| term.forms.iter().any(|forms| !forms.is_empty()));
        self.terms.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        self.terms.truncate(MAX_TERMS);
        // A query of common words stays weak, so that meaning decides it.
        let least = LEAST_QUERY_WEIGHT * ((self.documents + 1.0) / 1.5).ln();
        let norm = self.terms.iter().map(|term| term.weight.powi(2)).sum::<f32>().sqrt().max(least);
        for term in &mut self.terms {
            term.share = term.weight / total;
            term.weight /= norm;
        }
    }
}
