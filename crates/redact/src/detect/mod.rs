//! The detectors. Each does a bounded amount of work for each byte of text.

mod card;
mod clues;
mod digits;
mod email;
mod iban;
mod phone;
mod private_key;
mod secret;
mod ssn;

use std::cell::OnceCell;
use std::ops::Range;

use crate::rule::{Builtin, Detector, Pattern};

/// The object keys above a JSON value, which say what it is as the words before it would.
#[derive(Clone, Copy, Default)]
pub(crate) struct Keys<'a> {
    pub parent: &'a str,
    pub key: &'a str,
}

pub(crate) struct Text<'a> {
    text: &'a str,
    keys: Keys<'a>,
    numbers: OnceCell<Vec<Range<usize>>>,
}

impl<'a> Text<'a> {
    pub fn new(text: &'a str, keys: Keys<'a>) -> Self {
        Self { text, keys, numbers: OnceCell::new() }
    }

    /// The groups of digits that could be part of a long number, found once for all detectors.
    fn digit_groups(&self) -> &[Range<usize>] {
        self.numbers.get_or_init(|| digits::groups(self.text))
    }

    /// The text between two groups of digits.
    fn between(&self, left: &Range<usize>, right: &Range<usize>) -> &'a str {
        &self.text[left.end..right.start]
    }
}

pub(crate) struct Finding {
    pub span: Range<usize>,
    /// It has the right form, but nothing says what it is. Never a reason to change or refuse a value.
    pub doubtful: bool,
}

impl Finding {
    fn sure(span: Range<usize>) -> Self {
        Self { span, doubtful: false }
    }
}

type Report<'a> = &'a mut dyn FnMut(Finding);

pub(crate) fn find(detector: &Detector, text: &Text<'_>, report: Report<'_>) {
    match detector {
        Detector::Builtin(Builtin::PaymentCard) => card::find(text, report),
        Detector::Builtin(Builtin::UsSsn) => ssn::find(text, report),
        Detector::Builtin(Builtin::PrivateKey) => private_key::find(text.text, report),
        Detector::Builtin(Builtin::ApiSecret) => secret::find(text, report),
        Detector::Builtin(Builtin::Email) => email::find(text.text, report),
        Detector::Builtin(Builtin::Phone) => phone::find(text, report),
        Detector::Builtin(Builtin::Iban) => iban::find(text, report),
        Detector::Pattern(pattern) => find_pattern(pattern, text.text, report),
    }
}

fn find_pattern(pattern: &Pattern, text: &str, report: Report<'_>) {
    let report = |found: regex::Match<'_>| {
        if !found.is_empty() {
            report(Finding::sure(found.range()));
        }
    };
    match pattern.group {
        Some(group) => pattern.regex.captures_iter(text).filter_map(|groups| groups.get(group)).for_each(report),
        None => pattern.regex.find_iter(text).for_each(report),
    }
}

/// Whether a word can start at `at`. In quoted JSON or source code, the `n` of `\n` is no letter.
fn starts_word(text: &str, at: usize) -> bool {
    match text.as_bytes()[..at] {
        [] | [.., b'\\', b'n' | b'r' | b't'] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

/// How many bytes at the start of `text` pass `test`.
fn run(text: &[u8], test: impl Fn(u8) -> bool) -> usize {
    text.iter().position(|&byte| !test(byte)).unwrap_or(text.len())
}

pub(crate) fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}
