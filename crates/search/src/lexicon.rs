//! The words of one index, and the documents that hold each.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::words::{self, forms};

/// A count of zero marks a removed document: closing the gap at once would make bulk removal quadratic.
#[derive(Clone, Copy)]
pub(crate) struct Posting {
    pub slot: u32,
    pub count: u32,
}

#[derive(Default)]
struct Word {
    text: Arc<str>,
    stop: bool,
    documents: u32,
    /// Ordered by slot.
    postings: Vec<Posting>,
}

#[derive(Default)]
pub(crate) struct Lexicon {
    ids: HashMap<Arc<str>, u32>,
    stems: BTreeSet<(Arc<str>, u32)>,
    words: Vec<Word>,
    free: Vec<u32>,
    heap_bytes: usize,
}

/// The share of the maps, the counters and the allocator in what one word costs.
const WORD_OVERHEAD: usize = 128;

impl Lexicon {
    /// Adds a document. Gives its distinct words, for [`Self::remove`], and its length without stop words.
    pub fn add(&mut self, slot: u32, text: &str) -> (Box<[u32]>, u32) {
        let mut ids = Vec::with_capacity(text.len() / 4);
        words::split(&words::fold(text), |word| ids.push(self.intern(word)));
        ids.sort_unstable();
        let mut length = 0;
        for same in ids.chunk_by(|a, b| a == b) {
            let word = &mut self.words[same[0] as usize];
            let posting = Posting { slot, count: same.len() as u32 };
            let capacity = word.postings.capacity();
            if word.postings.last().is_none_or(|last| last.slot < slot) {
                word.postings.push(posting);
            } else {
                match word.postings.binary_search_by_key(&slot, |posting| posting.slot) {
                    Ok(at) => word.postings[at] = posting,
                    Err(at) => word.postings.insert(at, posting),
                }
            }
            self.heap_bytes += (word.postings.capacity() - capacity) * size_of::<Posting>();
            word.documents += 1;
            length += if word.stop { 0 } else { posting.count };
        }
        ids.dedup();
        self.heap_bytes += size_of_val(&ids[..]);
        (ids[..].into(), length)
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
        self.stems.insert((stem_of(&text), id));
        self.ids.insert(text.clone(), id);
        self.words[id as usize] = Word { stop: forms::is_stop_word(&text), text, ..Word::default() };
        id
    }

    pub fn remove(&mut self, slot: u32, ids: &[u32]) {
        self.heap_bytes -= size_of_val(ids);
        for &id in ids {
            let word = &mut self.words[id as usize];
            word.documents -= 1;
            if word.documents == 0 {
                let word = std::mem::take(word);
                self.heap_bytes -= WORD_OVERHEAD + word.text.len() + word.postings.capacity() * size_of::<Posting>();
                self.stems.remove(&(stem_of(&word.text), id));
                self.ids.remove(&word.text);
                self.free.push(id);
                continue;
            }
            if let Ok(at) = word.postings.binary_search_by_key(&slot, |posting| posting.slot) {
                word.postings[at].count = 0;
            }
            if word.postings.len() > 2 * word.documents as usize {
                word.postings.retain(|posting| posting.count > 0);
            }
        }
    }

    /// The postings of each form of a query's word, with how much an occurrence of that form counts.
    pub fn forms(&self, word: &str) -> Vec<(&[Posting], f32)> {
        let stem: Arc<str> = forms::stem(word).into();
        let same = self.stems.range((stem.clone(), 0)..=(stem, u32::MAX));
        same.map(|(_, id)| (&self.words[*id as usize].postings[..], 1.0)).collect()
    }

    pub fn bytes(&self) -> usize {
        self.heap_bytes + self.words.capacity() * size_of::<Word>()
    }
}

fn stem_of(word: &Arc<str>) -> Arc<str> {
    let stem = forms::stem(word);
    if *stem == **word { word.clone() } else { stem.into() }
}
