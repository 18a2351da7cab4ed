//! BERT's uncased tokenizer. rten-text's own pipeline splits CJK and invisible characters differently from the one
//! that the model was trained with, so only its WordPiece step is used.

use rten_text::models::{Model, WordPiece, WordPieceOptions};
use unicode_normalization::UnicodeNormalization;
use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};

use crate::words::is_han;

const UNKNOWN: u32 = 100;
const START: u32 = 101;
const END: u32 = 102;
const POSITIONS: usize = 512;

pub(super) struct Tokenizer(WordPiece);

impl Tokenizer {
    /// `vocabulary` has one token a line.
    pub fn new(vocabulary: &str) -> Self {
        let ids = vocabulary.lines().map(str::to_owned).zip(0..).collect();
        Self(WordPiece::from_vocab(ids, WordPieceOptions::default()))
    }

    pub fn encode(&self, text: &str) -> Vec<i32> {
        let mut spaced = String::with_capacity(text.len());
        for c in text.nfd().flat_map(char::to_lowercase) {
            let group = c.general_category_group();
            if c.is_whitespace() {
                spaced.push(' ');
            } else if c.is_ascii_punctuation() || group == GeneralCategoryGroup::Punctuation || is_han(c) {
                spaced.extend([' ', c, ' ']);
            } else if group != GeneralCategoryGroup::Other && c.general_category() != GeneralCategory::NonspacingMark {
                spaced.push(c);
            }
        }
        let mut ids = vec![START];
        for word in spaced.split_whitespace() {
            match self.0.encode(word) {
                Ok(pieces) if !pieces.contains(&UNKNOWN) => ids.extend(pieces),
                _ => ids.push(UNKNOWN),
            }
        }
        ids.truncate(POSITIONS - 1);
        ids.push(END);
        ids.into_iter().map(u32::cast_signed).collect()
    }
}
