//! Prints what one index costs at several sizes, on one core and without the embedding.
//!
//! `cargo run --release -p ctxstore-search --example scale`

use std::hint::black_box;
use std::time::Instant;

use ctxstore_search::{Document, Index, Query, QueryVector, Vectors};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const DIMENSIONS: usize = 384;
const VOCABULARY: usize = 30_000;
const TURNS_IN_A_SESSION: usize = 20;
const QUERIES: usize = 200;
const STOP_WORDS: [&str; 10] = ["i", "the", "to", "and", "a", "it", "you", "that", "my", "was"];

/// Makes text with the statistics of conversation: half of it stop words, the rest following Zipf's law.
struct Source {
    rng: StdRng,
    words: Vec<String>,
}

impl Source {
    fn new() -> Self {
        let mut rng = StdRng::seed_from_u64(1);
        // Few letters, so that many words start alike, as real ones do.
        let letters: [&[u8]; 2] = [b"cdlmprst", b"aeiou"];
        let word = |_| {
            let length = rng.random_range(5..11);
            (0..length).map(|at| char::from(letters[at % 2][rng.random_range(0..letters[at % 2].len())])).collect()
        };
        Self { words: (0..VOCABULARY).map(word).collect(), rng }
    }

    fn text(&mut self, pairs: usize) -> String {
        let pair = |_| {
            // The commonest word is in about one turn in seven, as in real talk.
            let rank = (10.0 * (VOCABULARY as f64 / 10.0).powf(self.rng.random())) as usize - 10;
            format!("{} {} ", STOP_WORDS[self.rng.random_range(0..STOP_WORDS.len())], self.words[rank])
        };
        (0..pairs).map(pair).collect()
    }

    fn vector(&mut self) -> Vec<f32> {
        (0..DIMENSIONS).map(|_| self.rng.random_range(-0.7..1.3)).collect()
    }

    fn memory(&mut self, key: usize) -> Memory {
        let vectors = Vectors::from_floats(&[self.vector()]).to_bytes();
        Memory { key, text: self.text(13), session: format!("session-{}", key / TURNS_IN_A_SESSION), vectors }
    }
}

struct Memory {
    key: usize,
    text: String,
    session: String,
    vectors: Vec<u8>,
}

impl Memory {
    fn add_to(&self, index: &mut Index) {
        let key = self.key as i64;
        let document = Document {
            author: ["user", "assistant"][self.key % 2],
            session: Some(&self.session),
            position: key,
            time: 1_700_000_000 + 60 * key,
            turn: true,
            ..Document::fact(key, &self.text)
        };
        index.upsert(&document, ());
        index.set_vectors(key, &Vectors::from_bytes(&self.vectors).expect("the stored form"));
    }
}

fn milliseconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1000.0
}

fn median(times: impl Iterator<Item = f64>) -> f64 {
    let mut times: Vec<f64> = times.collect();
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn main() {
    let mut source = Source::new();
    let queries: Vec<_> = (0..QUERIES).map(|_| (source.text(5), QueryVector::from_floats(&source.vector()))).collect();
    let search = |index: &Index, (text, vector): &(String, QueryVector)| {
        black_box(index.query_text(text));
        let hits = index.search(&Query { vector: Some(vector), ..Query::new(text, 10) }, |key, ()| black_box(key) >= 0);
        black_box(hits);
    };
    println!("memories   warm ms   write and search ms   cold build and search ms   bytes each");
    for size in [100, 10_000, 100_000] {
        let memories: Vec<Memory> = (0..size).map(|key| source.memory(key)).collect();
        let mut index = Index::new();
        let cold = median((0..3).map(|_| {
            index = Index::new();
            milliseconds(|| {
                memories.iter().for_each(|memory| memory.add_to(&mut index));
                search(&index, &queries[0]);
            })
        }));
        let bytes = index.bytes() / size;
        let warm = median(queries.iter().map(|query| milliseconds(|| search(&index, query))));
        let after_write = median(queries.iter().enumerate().map(|(number, query)| {
            let memory = source.memory(size + number);
            milliseconds(|| {
                memory.add_to(&mut index);
                search(&index, query);
            })
        }));
        println!("{size:>8} {warm:>9.3} {after_write:>21.3} {cold:>26.1} {bytes:>12}");
    }
}
