//! Splits text in any script into comparable words.
//!
//! No language is detected and no dictionary is needed. Scripts written without spaces become overlapping pairs of
//! characters; in the rest, [`forms`] relates a word to the same word with an ending or a particle.

pub(crate) mod forms;

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};

/// A longer run, such as a hash or base64, is known by its start.
const MAX_WORD_BYTES: usize = 64;

/// Removes the differences that a reader ignores: case, width, accents, vowel points and invisible characters.
pub(crate) fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let mut folded = String::with_capacity(text.len());
    let mut base = ' ';
    for c in text.nfkd().flat_map(char::to_lowercase) {
        if c.is_ascii() {
            base = c;
            folded.push(c);
        } else if is_combining_mark(c) {
            if !is_optional_mark(base, c) {
                folded.push(c);
            }
        } else if c == '\u{200b}' {
            folded.push(' ');
        } else if c != 'ـ' && c.general_category() != GeneralCategory::Format {
            base = c;
            match plain_letter(c) {
                Some(plain) => folded.push_str(plain),
                None => folded.push(c),
            }
        }
    }
    folded.nfc().collect()
}

/// Marks spell the word in Indic scripts, Thai and kana, and in й. Latin, Greek, Hebrew and Arabic do without.
fn is_optional_mark(base: char, mark: char) -> bool {
    match base {
        'и' => mark != '\u{306}',
        '\0'..='\u{8ff}' | '\u{1e00}'..='\u{2bff}' => true,
        _ => matches!(mark, '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}'),
    }
}

/// Letters that Unicode does not take apart, though people type them plainly.
fn plain_letter(c: char) -> Option<&'static str> {
    Some(match c {
        'ß' => "ss",
        'æ' => "ae",
        'œ' => "oe",
        'þ' => "th",
        'ø' => "o",
        'ł' => "l",
        'đ' | 'ð' => "d",
        'ħ' => "h",
        'ı' => "i",
        'ς' => "σ",
        'ى' | 'ی' => "ي",
        'ک' => "ك",
        'ך' => "כ",
        'ם' => "מ",
        'ן' => "נ",
        'ף' => "פ",
        'ץ' => "צ",
        '’' | 'ʼ' => "'",
        _ => return None,
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Gap,
    /// Latin letters and digits. They are apart from other scripts, so that "Rust를" holds "rust".
    Latin,
    Spaced,
    Unspaced,
    Symbol,
}

fn class(c: char) -> Class {
    match c {
        'a'..='z' | '0'..='9' => Class::Latin,
        '\0'..='\u{7f}' => Class::Gap,
        '\u{2600}'..='\u{27bf}' | '\u{1f300}'..='\u{1f3fa}' | '\u{1f400}'..='\u{1faff}' => Class::Symbol,
        _ if !c.is_alphanumeric() && !is_combining_mark(c) => Class::Gap,
        '\u{80}'..='\u{2ff}' => Class::Latin,
        // Thai, Lao, Tibetan and Myanmar; Khmer; kana. Hangul is spaced, but joins its nouns and particles.
        '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3005}'..='\u{30ff}' => Class::Unspaced,
        _ if is_han(c) || is_hangul(c) => Class::Unspaced,
        _ => Class::Spaced,
    }
}

pub(crate) fn is_han(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{4dbf}' | '\u{4e00}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

fn is_hangul(c: char) -> bool {
    matches!(c, '\u{ac00}'..='\u{d7a3}')
}

/// Whether this is a piece of a run without spaces, not a whole word.
pub(crate) fn is_piece(word: &str) -> bool {
    word.starts_with(|c| class(c) == Class::Unspaced)
}

/// Whether this means something alone, which two letters of Thai or kana do not.
pub(crate) fn is_whole(word: &str) -> bool {
    !is_piece(word) || word.chars().all(|c| is_han(c) || is_hangul(c))
}

/// At most about `bytes` of a text. A long query is usually pasted material with the question before or after it.
pub(crate) fn both_ends(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let (head, tail) = (text.floor_char_boundary(bytes / 2), text.ceil_char_boundary(text.len() - bytes / 2));
    format!("{} {}", &text[..head], &text[tail..]).into()
}

/// The words of a text that [`fold`] gave.
pub(crate) fn list(folded: &str) -> Vec<&str> {
    let mut words = Vec::new();
    split(folded, |word| words.push(word));
    words
}

/// Calls `each` with every word of a text that [`fold`] gave.
pub(crate) fn split<'a>(folded: &'a str, mut each: impl FnMut(&'a str)) {
    let mut rest = folded;
    while let Some(first) = rest.chars().next() {
        let kind = class(first);
        let (run, after) = rest.split_at(rest.find(|c| class(c) != kind).unwrap_or(rest.len()));
        rest = after;
        match kind {
            Class::Gap => {}
            // "don't" and "won't" hold neither Don nor a win.
            Class::Latin if run.ends_with('n') && after.starts_with("'t") && is_negation(run) => each("not"),
            Class::Latin | Class::Spaced => each(&run[..run.floor_char_boundary(MAX_WORD_BYTES)]),
            Class::Symbol => run.split_inclusive(|_| true).for_each(&mut each),
            Class::Unspaced => pieces(run, &mut each),
        }
    }
}

fn is_negation(run: &str) -> bool {
    matches!(run, "can" | "won" | "ain") || forms::is_stop_word(&run[..run.len() - 1])
}

/// Each pair of characters, and each character that can be a word alone.
fn pieces<'a>(run: &'a str, each: &mut impl FnMut(&'a str)) {
    let mut previous = None;
    for (at, c) in run.char_indices() {
        let end = at + c.len_utf8();
        let rest = &run[end..];
        if is_han(c) || (at == 0 && (rest.is_empty() || forms::is_korean_particle(rest))) {
            each(&run[at..end]);
        }
        if let Some(start) = previous.replace(at) {
            each(&run[start..end]);
        }
    }
}
