//! Phone numbers: with a country code, in the North American grouping, or named by a word.

use std::ops::Range;

use super::clues::{self, Clue};
use super::{Finding, Report, Text, digits, run};
use crate::rule::Builtin;

pub fn find(text: &Text<'_>, report: Report<'_>) {
    let joined = |left: &Range<usize>, right: &Range<usize>| {
        let gap = text.between(left, right);
        digits::is_space(gap) || digits::is_dash(gap) || matches!(gap, "." | "(" | " (" | "-(" | ")" | ") " | ")-")
    };
    for mut groups in text.digit_groups().chunk_by(joined) {
        // A North American number has a fixed length, so several can follow each other.
        while let Some(count) = north_american(text, groups) {
            let span = span(text, &groups[..count]);
            if digits::stands_alone(text.text, &span) && clues::about(Builtin::Phone, text, &span) != Clue::Labelled {
                report(Finding::sure(span));
            }
            groups = &groups[count..];
        }
        if !groups.is_empty() && is_phone(text, groups) {
            report(Finding::sure(span(text, groups)));
        }
    }
}

/// The groups with the `+` or bracket that opens them, and an extension such as `x12`.
fn span(text: &Text<'_>, groups: &[Range<usize>]) -> Range<usize> {
    let mut before = &text.text[..groups[0].start];
    before = before.strip_suffix('+').unwrap_or(before);
    if groups.len() > 1 && text.between(&groups[0], &groups[1]).starts_with(')') {
        before = before.strip_suffix('(').unwrap_or(before);
    }
    let end = groups[groups.len() - 1].end;
    let extension = text.text.as_bytes()[end..].strip_prefix(b"x").map(|rest| run(rest, |byte| byte.is_ascii_digit()));
    before.len()..end + extension.filter(|digits| (1..=6).contains(digits)).map_or(0, |digits| 1 + digits)
}

/// How many of the first groups spell `(415) 555-0132` or `1-415-555-0132`.
fn north_american(text: &Text<'_>, groups: &[Range<usize>]) -> Option<usize> {
    let country = usize::from(matches!(&text.text[groups.first()?.clone()], "1" | "001"));
    let [area, exchange, line, ..] = &groups[country..] else { return None };
    let (first, second) = (text.between(area, exchange), text.between(exchange, line));
    let fits = [area.len(), exchange.len(), line.len()] == [3, 3, 4]
        && text.text.as_bytes()[area.start] >= b'2'
        && (country == 1 || !text.text[..area.start].ends_with('+'))
        && (first == ".") == (second == ".")
        && !(digits::is_space(first) && digits::is_space(second));
    fits.then_some(country + 3)
}

fn is_phone(text: &Text<'_>, groups: &[Range<usize>]) -> bool {
    let count: usize = groups.iter().map(Range::len).sum();
    let span = span(text, groups);
    if !(7..=15).contains(&count) || !digits::stands_alone(text.text, &span) {
        return false;
    }
    let number = &text.text[span.clone()];
    let widths: Vec<usize> = groups.iter().map(Range::len).collect();
    let is_decimal = matches!(groups, [whole, fraction] if text.between(whole, fraction) == ".");
    let is_address = widths.len() == 4 && widths.iter().all(|&width| width <= 3) && number.matches('.').count() == 3;
    let is_date = matches!(widths[..], [4..=6, 2, 2] | [4..=6, 2, 2, 2] | [2, 2, 4])
        && !number.starts_with('0')
        && (number.contains(['-', '.']) || !number.starts_with('+'));
    if is_decimal || is_address || is_date {
        return false;
    }
    let international = number.starts_with('+') && !number.starts_with("+0") && count >= 10;
    international || clues::about(Builtin::Phone, text, &span) == Clue::Named
}
