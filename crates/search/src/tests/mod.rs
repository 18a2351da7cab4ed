//! The crate's promises, tested through its public interface.

mod assistant_chats;
mod meaning;
mod ranking;
mod words;

use crate::{Document, Index, Query};

const DAY: i64 = 86_400;
/// Noon on 8 May 2023.
const MONDAY: i64 = 1_683_547_200;

/// Keys count from 0.
fn facts(texts: &[&str]) -> Index {
    let mut index = Index::new();
    for (key, text) in (0..).zip(texts) {
        index.upsert(&Document::fact(key, text), ());
    }
    index
}

fn turn<'a>(key: i64, session: &'a str, author: &'a str, text: &'a str) -> Document<'a> {
    Document { key, text, author, session: Some(session), position: key, time: MONDAY, turn: true }
}

fn index_of(documents: &[Document]) -> Index {
    let mut index = Index::new();
    for document in documents {
        index.upsert(document, ());
    }
    index
}

fn found(index: &Index, text: &str) -> Vec<i64> {
    index.search(&Query::new(text, 10), |_, _| true).iter().map(|hit| hit.key).collect()
}
