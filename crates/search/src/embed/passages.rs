//! Decides what text the model reads.

use super::Text;
use crate::words;

/// Part of the model id. Raise it with any change to [`of_document`], so that stored vectors are made again.
pub(super) const VERSION: u32 = 1;

/// About a hundred words: small models blur longer texts. A token is at least a byte, so a passage with its author
/// always fits the built-in model's 512 positions.
const PASSAGE_BYTES: usize = 460;
const AUTHOR_BYTES: usize = 40;
const QUERY_BYTES: usize = 1000;

/// The whole text in passages of about equal length, each led by the author.
pub(super) fn of_document(document: &Text<'_>) -> Vec<String> {
    let author = &document.author[..document.author.floor_char_boundary(AUTHOR_BYTES)];
    let mut passages = Vec::new();
    let mut rest = document.text.trim();
    while !rest.is_empty() {
        let (passage, after) = rest.split_at(passage_end(rest));
        passages.push(if author.is_empty() { passage.to_owned() } else { format!("{author}: {passage}") });
        rest = after.trim_start();
    }
    passages
}

/// Ends after a sentence if one is near, or else after a word.
fn passage_end(text: &str) -> usize {
    if text.len() <= PASSAGE_BYTES {
        return text.len();
    }
    let longest = text.floor_char_boundary(PASSAGE_BYTES.min(text.len() * 2 / 3));
    let shortest = text.floor_char_boundary(longest / 2);
    let window = &text[shortest..longest];
    let after = |mark: &str| window.rfind(mark).map(|at| shortest + at + mark.len());
    let sentence = ["\n", ". ", "! ", "? ", "。", "！", "？"].into_iter().filter_map(after).max();
    sentence.or_else(|| after(" ")).unwrap_or(longest)
}

pub(super) fn of_query(text: &str) -> String {
    match text.trim() {
        // Endpoints refuse an empty input.
        "" => ".".to_owned(),
        text => words::both_ends(text, QUERY_BYTES).into_owned(),
    }
}
