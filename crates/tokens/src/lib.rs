//! Counts tokens with OpenAI's `o200k_base` vocabulary. Other models' tokenizers give somewhat different counts.

/// The tokenizer's time grows faster than the length of an unbroken run, so it gets no more than this at once.
const PIECE_BYTES: usize = 2048;

/// The tokens in `text`, in time linear in its length.
///
/// The first call loads the vocabulary, which takes a moment: in async code, call it from `spawn_blocking`.
pub fn count(mut text: &str) -> usize {
    let mut total = 0;
    while !text.is_empty() {
        let (piece, rest) = text.split_at(cut(text));
        total += tiktoken_rs::o200k_base_singleton().encode_ordinary(piece).len();
        text = rest;
    }
    total
}

/// No token runs from a word into the space after it, so a cut there leaves the count as it is.
fn cut(text: &str) -> usize {
    if text.len() <= PIECE_BYTES {
        return text.len();
    }
    let word_end = |pair: &[u8]| pair[0].is_ascii_graphic() && pair[1] == b' ';
    let found = text.as_bytes()[..PIECE_BYTES].windows(2).rposition(word_end);
    found.map_or_else(|| text.floor_char_boundary(PIECE_BYTES), |at| at + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cutting_prose_into_pieces_changes_no_count() {
        let text = "It's 18:05,  and Ada's train\nleaves for 東京 (platform 12)! ".repeat(300);
        assert_eq!(count(&text), tiktoken_rs::o200k_base_singleton().encode_ordinary(&text).len());
        assert_eq!((count(""), count("hello world")), (0, 2));
    }

    #[test]
    fn long_runs_and_special_tokens_are_plain_text() {
        for unit in [" ", "a", "語", "\0"] {
            assert!(count(&unit.repeat(100_000)) > 500);
        }
        assert!(count("<|endoftext|>") > 1);
    }
}
