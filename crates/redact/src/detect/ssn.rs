//! US social security numbers. They have no checksum, so only the 3-2-4 form with dashes counts without a word.

use std::ops::Range;

use super::clues::{self, Clue};
use super::{Finding, Report, Text, digits};
use crate::rule::Builtin;

pub fn find(text: &Text<'_>, report: Report<'_>) {
    let groups = text.digit_groups();
    for at in 0..groups.len() {
        let Some((span, dashed)) = shape(text, &groups[at..]) else { continue };
        let number = digits::number(digits::values(&text.text[span.clone()]));
        let (area, group, serial) = (number / 1_000_000, number / 10_000 % 100, number % 10_000);
        if area == 0 || group == 0 || serial == 0 || !digits::stands_alone(text.text, &span) {
            continue;
        }
        let found = match clues::about(Builtin::UsSsn, text, &span) {
            Clue::Named => true,
            Clue::Labelled => false,
            // These areas are never issued, though taxpayer numbers use the 900s. A slash makes it part of a path.
            Clue::Other | Clue::None => dashed && area != 666 && area < 900 && !text.text[..span.start].ends_with('/'),
        };
        if found {
            report(Finding::sure(span));
        }
    }
}

/// Nine digits in one group or three, and whether dashes join them.
fn shape(text: &Text<'_>, groups: &[Range<usize>]) -> Option<(Range<usize>, bool)> {
    match groups {
        [all, ..] if all.len() == 9 => Some((all.clone(), false)),
        [area, group, serial, ..] if [area.len(), group.len(), serial.len()] == [3, 2, 4] => {
            let gap = text.between(area, group);
            let joined = digits::is_dash(gap) || digits::is_space(gap) || gap == ".";
            (joined && gap == text.between(group, serial)).then(|| (area.start..serial.end, digits::is_dash(gap)))
        }
        _ => None,
    }
}
