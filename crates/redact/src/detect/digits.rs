//! Finds numbers, and tells one that stands alone from a piece of an id, a decimal or a path.

use std::ops::Range;

use super::{run, starts_word};

/// The fewest digits that any detector wants: a local phone number.
const MIN_DIGITS: usize = 7;
/// The widest gap between two groups of one number: `) `, or a dash in UTF-8.
const MAX_GAP: usize = 3;

/// The runs of digits, leaving out those too small and too far from others to matter.
pub fn groups(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let mut groups = Vec::new();
    let mut at = 0;
    while let Some(start) = next_digit(bytes, at) {
        let (mut end, mut digits) = (start, 0);
        for group in cluster(bytes, start) {
            digits += group.len();
            end = group.end;
        }
        if digits >= MIN_DIGITS {
            groups.extend(cluster(bytes, start));
        }
        at = end;
    }
    groups
}

/// The groups from `start` on that only a little punctuation separates.
fn cluster(bytes: &[u8], start: usize) -> impl Iterator<Item = Range<usize>> {
    let group_at = |at: usize| at..at + run(&bytes[at..], |byte| byte.is_ascii_digit());
    std::iter::successors(Some(group_at(start)), move |last| {
        let gap = bytes[last.end..].iter().take(MAX_GAP + 1).position(u8::is_ascii_alphanumeric)?;
        Some(group_at(last.end + gap)).filter(|group| !group.is_empty())
    })
}

fn next_digit(bytes: &[u8], from: usize) -> Option<usize> {
    // No early exit inside a block, so that the compiler tests it with vector instructions.
    let has_digit = |block: &[u8; 16]| block.iter().fold(false, |any, byte| any | byte.is_ascii_digit());
    let skipped = from + 16 * bytes[from..].as_chunks::<16>().0.iter().take_while(|block| !has_digit(block)).count();
    bytes[skipped..].iter().position(u8::is_ascii_digit).map(|offset| skipped + offset)
}

pub fn is_space(gap: &str) -> bool {
    matches!(gap, " " | "  " | "\u{a0}" | "\u{2009}" | "\u{202f}")
}

/// Word processors and models turn a hyphen into any of these.
pub fn is_dash(gap: &str) -> bool {
    matches!(gap, "-" | " - " | "\u{2010}" | "\u{2011}" | "\u{2012}" | "\u{2013}" | "\u{2212}")
}

/// Whether the number at `span` is a word of its own.
pub fn stands_alone(text: &str, span: &Range<usize>) -> bool {
    let (before, after) = (&text.as_bytes()[..span.start], &text.as_bytes()[span.end..]);
    let joined_before = match before {
        [.., left, b'-' | b'_'] => left.is_ascii_alphanumeric(),
        [.., left, b'.'] => left.is_ascii_digit(),
        [.., b'$'] => true,
        _ => false,
    };
    let joined_after = match after {
        [b'-' | b'_', right, ..] => right.is_ascii_alphanumeric(),
        [b'.', right, ..] => right.is_ascii_digit(),
        [next, ..] => next.is_ascii_alphanumeric(),
        [] => false,
    };
    starts_word(text, span.start) && !joined_before && !joined_after
}

/// The values of the digits in `text`.
pub fn values(text: &str) -> impl DoubleEndedIterator<Item = u32> {
    text.bytes().filter(u8::is_ascii_digit).map(|digit| u32::from(digit - b'0'))
}

/// The number that a few digits spell.
pub fn number(digits: impl Iterator<Item = u32>) -> u32 {
    digits.fold(0, |number, digit| number * 10 + digit)
}
