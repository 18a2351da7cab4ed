//! The words of one index, and the documents that hold each.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::dates;
use crate::words::{self, forms};

/// How often a document uses a word. Two zeros mark a removed document: closing the gap at once would make bulk
/// removal quadratic.
#[derive(Clone, Copy)]
pub(crate) struct Posting {
    pub slot: u32,
    pub stated: u16,
    /// Uses in questions, whose answer is more likely in the next turn than in this one.
    pub asked: u16,
}

impl Posting {
    pub fn is_live(&self) -> bool {
        self.stated > 0 || self.asked > 0
    }
}

#[derive(Default)]
struct Word {
    text: Arc<str>,
    stop: bool,
    time: bool,
    documents: u32,
    /// Ordered by slot.
    postings: Vec<Posting>,
}

/// What adding a text found out about it.
#[derive(Default)]
pub(crate) struct Added {
    /// Its distinct words, for [`Lexicon::remove`].
    pub words: Box<[u32]>,
    /// Its words other than stop words, and how many of them are in questions.
    pub length: usize,
    pub asked: usize,
    pub tells_time: bool,
}

/// One spelling that a query's word stands for.
pub(crate) struct Form<'a> {
    pub postings: &'a [Posting],
    pub documents: u32,
    /// It has the same stem. Otherwise it only looks like the word with an ending or a particle.
    pub certain: bool,
}

#[derive(Default)]
pub(crate) struct Lexicon {
    ids: HashMap<Arc<str>, u32>,
    /// Each word under its stem, and under what is left of it without leading particles.
    keys: BTreeSet<(Arc<str>, u32)>,
    words: Vec<Word>,
    free: Vec<u32>,
    heap_bytes: usize,
}

/// The share of the maps, the counters and the allocator in what one word costs.
const WORD_OVERHEAD: usize = 144;
/// Bounds the work for one word of a query, whatever the index holds.
const MAX_SIMILAR_KEYS: usize = 2000;

impl Lexicon {
    /// Adds a text that [`words::fold`] gave.
    pub fn add(&mut self, slot: u32, folded: &str) -> Added {
        let mut uses = Vec::with_capacity(folded.len() / 4);
        for sentence in folded.split_inclusive(['.', '!', '?', '\n', '。', '؟']) {
            let asked = sentence.ends_with(['?', '؟']);
            words::split(sentence, |word| uses.push((self.intern(word), asked)));
        }
        uses.sort_unstable_by_key(|(id, _)| *id);
        let mut added = Added::default();
        for same in uses.chunk_by(|a, b| a.0 == b.0) {
            let asked = same.iter().filter(|(_, asked)| *asked).count();
            let count = |count: usize| u16::try_from(count).unwrap_or(u16::MAX);
            let word = &mut self.words[same[0].0 as usize];
            self.heap_bytes += word.insert(Posting { slot, stated: count(same.len() - asked), asked: count(asked) });
            added.tells_time |= word.time;
            if !word.stop {
                added.length += same.len();
                added.asked += asked;
            }
        }
        uses.dedup_by_key(|(id, _)| *id);
        added.words = uses.iter().map(|(id, _)| *id).collect();
        self.heap_bytes += size_of_val(&*added.words);
        added
    }

    fn intern(&mut self, text: &str) -> u32 {
        if let Some(&id) = self.ids.get(text) {
            return id;
        }
        let id = self.free.pop().unwrap_or_else(|| {
            self.words.push(Word::default());
            self.words.len() as u32 - 1
        });
        let text: Arc<str> = text.into();
        self.heap_bytes += WORD_OVERHEAD + text.len();
        self.keys.extend(keys(&text).map(|key| (key, id)));
        self.ids.insert(text.clone(), id);
        let (stop, time) = (forms::is_stop_word(&text), dates::is_time_word(&text));
        self.words[id as usize] = Word { text, stop, time, documents: 0, postings: Vec::new() };
        id
    }

    pub fn remove(&mut self, slot: u32, ids: &[u32]) {
        self.heap_bytes -= size_of_val(ids);
        for &id in ids {
            let word = &mut self.words[id as usize];
            word.remove(slot);
            if word.documents == 0 {
                let word = std::mem::take(word);
                self.heap_bytes -= WORD_OVERHEAD + word.text.len() + word.postings.capacity() * size_of::<Posting>();
                for key in keys(&word.text) {
                    self.keys.remove(&(key, id));
                }
                self.ids.remove(&word.text);
                self.free.push(id);
            }
        }
    }

    /// The spellings that a query's word stands for, in alphabetical order.
    pub fn forms(&self, text: &str) -> Vec<Form<'_>> {
        let mut found: Vec<(&Word, bool)> = Vec::new();
        found.extend(self.ids.get(text).map(|&id| (&self.words[id as usize], true)));
        if !forms::is_stop_word(text) {
            let stem = forms::stem(text);
            found.extend(self.starting_with(&stem).take_while(|(key, _)| *key == stem).map(|(_, word)| (word, true)));
            for text in std::iter::once(text).chain(forms::without_particles(text)) {
                found.extend(self.similar(text).into_iter().map(|word| (word, false)));
            }
        }
        found.sort_by(|a, b| a.0.text.cmp(&b.0.text).then(b.1.cmp(&a.1)));
        found.dedup_by(|a, b| a.0.text == b.0.text);
        found
            .into_iter()
            .map(|(word, certain)| Form { postings: &word.postings, documents: word.documents, certain })
            .collect()
    }

    fn similar(&self, text: &str) -> Vec<&Word> {
        let start = |letters: usize| text.char_indices().nth(letters).map_or(text, |(at, _)| &text[..at]);
        if words::is_piece(text) {
            // Pairs need no endings. A lone letter is not kept as a word, but begins the pairs that hold it.
            let lone = start(1) == text && !text.starts_with(words::is_han);
            return if lone { self.starting_with(text).map(|(_, word)| word).collect() } else { Vec::new() };
        }
        if start(1) == text || text.contains(|c: char| c.is_numeric()) {
            return Vec::new();
        }
        let two_letters = self.starting_with(start(2)).take_while(|(key, _)| *key == start(2));
        let candidates = two_letters.chain(self.starting_with(start(3)));
        // A stem may have lost a part of the ending, so the word itself is compared, unless a particle leads it.
        let similar = candidates.filter(|(key, word)| {
            forms::differ_by_ending(text, if word.text.starts_with(start(2)) { &word.text } else { key })
        });
        similar.map(|(_, word)| word).collect()
    }

    fn starting_with<'a>(&'a self, start: &str) -> impl Iterator<Item = (&'a str, &'a Word)> {
        let keys = self.keys.range((start.into(), 0)..).take_while(move |(key, _)| key.starts_with(start));
        keys.take(MAX_SIMILAR_KEYS).map(|(key, id)| (&**key, &self.words[*id as usize])).filter(|(_, word)| !word.stop)
    }

    pub fn bytes(&self) -> usize {
        self.heap_bytes + self.words.capacity() * size_of::<Word>()
    }
}

impl Word {
    /// Gives the bytes that the postings grew by.
    fn insert(&mut self, posting: Posting) -> usize {
        let capacity = self.postings.capacity();
        if self.postings.last().is_none_or(|last| last.slot < posting.slot) {
            self.postings.push(posting);
        } else {
            match self.postings.binary_search_by_key(&posting.slot, |other| other.slot) {
                Ok(at) => self.postings[at] = posting,
                Err(at) => self.postings.insert(at, posting),
            }
        }
        self.documents += 1;
        (self.postings.capacity() - capacity) * size_of::<Posting>()
    }

    fn remove(&mut self, slot: u32) {
        self.documents -= 1;
        if let Ok(at) = self.postings.binary_search_by_key(&slot, |posting| posting.slot) {
            self.postings[at] = Posting { slot, stated: 0, asked: 0 };
        }
        if self.postings.len() > 2 * self.documents as usize {
            self.postings.retain(Posting::is_live);
        }
    }
}

fn keys(word: &Arc<str>) -> impl Iterator<Item = Arc<str>> {
    let stem = forms::stem(word);
    let stem = if *stem == **word { word.clone() } else { stem.into() };
    std::iter::once(stem).chain(forms::without_particles(word).into_iter().map(Arc::from))
}
