//! Relates the forms of one word: stems, attached endings and attached particles.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};

const STOP_WORDS: &str = "a about after again all also am an and any are as at be because been before being both but \
    by can could d did do does doing during each for from had has have having he her here hers herself him himself his \
    how i if in into is it its itself just ll m me might more most must my myself no nor not of on or other our ours \
    ourselves re s shall she should so some such t than that the their theirs them themselves then there these they \
    this those to too us ve very was we were what when where which while who whom whose why will with would you your \
    yours yourself \
    и в во на с со к у о об от по за из не что как где это я ты он она мы вы они а но ли же бы \
    el la los las un una de del que y en es le les du des et est une der das und ist ein eine ich \
    的 了 是 在 我 你 吗 呢 です ます した";

pub(crate) fn is_stop_word(word: &str) -> bool {
    static SET: LazyLock<HashSet<&str>> = LazyLock::new(|| STOP_WORDS.split_whitespace().collect());
    SET.contains(word)
}

/// What the forms of a word share. The script picks the stemmer.
pub(crate) fn stem(word: &str) -> Cow<'_, str> {
    let algorithm = match word.chars().next() {
        Some('a'..='z') => Algorithm::English,
        Some('а'..='я') => Algorithm::Russian,
        Some('α'..='ω') => Algorithm::Greek,
        _ => return word.into(),
    };
    Stemmer::create(algorithm).stem(word)
}
