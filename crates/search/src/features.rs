//! What a search reads of every document. It is worked out once, when the document is added, and kept small.

use crate::dates::{self, Span};
use crate::index::Document;
use crate::lexicon::Added;
use crate::rank::authors::USER;
use crate::rank::weights::*;
use crate::words;

/// No slot, or no session.
pub(crate) const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(crate) struct Features {
    /// The slots of the neighbouring turns.
    pub previous: u32,
    pub next: u32,
    /// Set for turns only. A document without one stands alone.
    pub session: u32,
    pub author: u32,
    /// Words other than stop words.
    pub length: u32,
    /// How much a turn is likely to say, whatever the query.
    pub prior: f32,
    pub day: i32,
    /// The first time that the text speaks of, such as "last week".
    pub mentioned: Option<Span>,
    pub tells_time: bool,
    pub asks: bool,
    /// It names a person, place or title.
    pub names: bool,
}

impl Features {
    /// The features of a document that is not yet linked to its neighbours.
    pub fn new(document: &Document<'_>, folded: &str, added: &Added, session: u32, author: u32) -> Self {
        let day = dates::day_of(document.time);
        let names = count_names(document.text);
        let length = added.length as f32;
        let asking = PRIOR_ASKED * added.asked as f32 / length.max(1.0)
            + PRIOR_ENDS_ASKING * f32::from(folded.trim_end().ends_with('?'));
        let prior = PRIOR_LENGTH * length.min(FULL_LENGTH).ln_1p()
            + PRIOR_NAMES * (names as f32).ln_1p()
            + PRIOR_TIME * f32::from(added.tells_time)
            - asking * if document.author == USER { USER_ASKING } else { 1.0 }
            - PRIOR_OVERLONG * (length / (2.0 * FULL_LENGTH)).max(1.0).ln();
        let mention = || dates::mentions(&words::list(folded), day).next();
        Self {
            previous: NONE,
            next: NONE,
            session,
            author,
            length: added.length as u32,
            prior,
            day,
            mentioned: added.tells_time.then(mention).flatten().map(|mention| mention.span),
            tells_time: added.tells_time,
            asks: added.asked > 0,
            names: names > 0,
        }
    }
}

/// Counts up to three capitalised words that follow a plain one, which leaves out "Hi Ann" and "Thanks, Ann".
fn count_names(text: &str) -> usize {
    let plain = |word: &str| word.starts_with(char::is_lowercase) && word.ends_with(char::is_lowercase);
    let name = |word: &str| {
        let mut letters = word.trim_start_matches(['"', '\'', '“']).chars();
        letters.next().is_some_and(char::is_uppercase) && letters.next().is_some_and(char::is_alphabetic)
    };
    let mut before = "";
    text.split_ascii_whitespace()
        .filter(|word| plain(std::mem::replace(&mut before, word)) && name(word))
        .take(3)
        .count()
}
