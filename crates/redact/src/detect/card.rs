//! Payment card numbers. One random number in ten passes the checksum, so a card also needs an issuer's prefix and
//! length, and either a card's grouping or a word that names it.

use std::ops::Range;

use super::clues::{self, Clue};
use super::{Finding, Report, Text, digits};
use crate::rule::Builtin;

/// How cards are printed or typed, longest first.
const GROUPINGS: [&[usize]; 6] =
    [&[4, 4, 4, 4, 3], &[4, 4, 4, 4], &[4, 4, 4, 3], &[4, 6, 5], &[4, 6, 4], &[4, 4, 4, 2]];

pub fn find(text: &Text<'_>, report: Report<'_>) {
    let mut groups = text.digit_groups();
    let mut last_end = None;
    while !groups.is_empty() {
        let mut used = 1;
        if let Some(finding) = unbroken(text, &groups[0]).or_else(|| grouped(text, groups, last_end)) {
            used = groups.iter().take_while(|group| group.end <= finding.span.end).count();
            last_end = Some(finding.span.end);
            report(finding);
        }
        groups = &groups[used..];
    }
}

fn unbroken(text: &Text<'_>, span: &Range<usize>) -> Option<Finding> {
    if !(13..=19).contains(&span.len()) || !is_card(text, span) {
        return None;
    }
    match clues::about(Builtin::PaymentCard, text, span) {
        Clue::Named => Some(Finding::sure(span.clone())),
        Clue::Other | Clue::None => Some(Finding { span: span.clone(), doubtful: true }),
        Clue::Labelled => None,
    }
}

fn grouped(text: &Text<'_>, groups: &[Range<usize>], last_end: Option<usize>) -> Option<Finding> {
    let (card, rest) = groups.split_at(grouping(text, groups)?);
    let span = card[0].start..card[card.len() - 1].end;
    let gap = text.between(&card[0], &card[1]);
    let is_card = match clues::about(Builtin::PaymentCard, text, &span) {
        Clue::Named => true,
        Clue::Labelled => false,
        Clue::Other | Clue::None => {
            // More blocks of four on either side make it part of an IBAN, a tracking number or a table.
            let before = text.text[..span.start].strip_suffix(gap).filter(|before| Some(before.len()) != last_end);
            let after = text.text[span.end..].strip_prefix(gap).filter(|_| grouping(text, rest).is_none());
            !before.is_some_and(|before| is_block(before.bytes().rev()))
                && !after.is_some_and(|after| is_block(after.bytes()))
                && !is_series(text, card)
        }
    };
    is_card.then(|| Finding::sure(span))
}

/// How many of the first groups spell a card.
fn grouping(text: &Text<'_>, groups: &[Range<usize>]) -> Option<usize> {
    let [first, second, ..] = groups else { return None };
    let gap = text.between(first, second);
    if first.len() != 4 || !(digits::is_space(gap) || digits::is_dash(gap) || gap == ".") {
        return None;
    }
    let fits = |card: &[Range<usize>], widths: &[usize]| {
        card.iter().map(Range::len).eq(widths.iter().copied())
            && card.windows(2).all(|pair| text.between(&pair[0], &pair[1]) == gap)
            && is_card(text, &(first.start..card[card.len() - 1].end))
    };
    let widths = GROUPINGS.iter().find(|widths| groups.get(..widths.len()).is_some_and(|card| fits(card, widths)))?;
    Some(widths.len())
}

/// Whether the next word is four characters wide and has a digit.
fn is_block(bytes: impl Iterator<Item = u8> + Clone) -> bool {
    let mut word = bytes.take_while(u8::is_ascii_alphanumeric).take(5);
    word.clone().count() == 4 && word.any(|byte| byte.is_ascii_digit())
}

/// Round or steadily rising numbers, such as prices or ports, are a list.
fn is_series(text: &Text<'_>, groups: &[Range<usize>]) -> bool {
    let values: Vec<u32> =
        groups.iter().map(|group| digits::number(digits::values(&text.text[group.clone()]))).collect();
    values.iter().all(|value| value % 50 == 0)
        || values.windows(2).all(|pair| (pair[0] + 1..pair[0] + 100).contains(&pair[1]))
}

fn is_card(text: &Text<'_>, span: &Range<usize>) -> bool {
    let number = &text.text[span.clone()];
    is_issued(digits::number(digits::values(number).take(4)), digits::values(number).count())
        && passes_luhn(number)
        && digits::stands_alone(text.text, span)
}

fn is_issued(prefix: u32, length: usize) -> bool {
    match prefix {
        4000..=4999 => matches!(length, 13 | 16 | 19), // Visa
        2221..=2720 | 5100..=5599 => length == 16,     // Mastercard
        3400..=3499 | 3700..=3799 => length == 15,     // American Express
        3000..=3059 | 3095 | 3600..=3699 | 3800..=3999 => matches!(length, 14 | 16 | 19), // Diners Club
        2200..=2204 | 3500..=3599 => (16..=19).contains(&length), // Mir, JCB
        5000..=5099 | 5600..=5899 | 6000..=6799 => (16..=19).contains(&length), // Maestro, Discover, UnionPay, RuPay
        8100..=8299 | 9792 => length == 16,            // RuPay, Troy
        _ => false,
    }
}

fn passes_luhn(number: &str) -> bool {
    let weigh = |(place, digit): (usize, u32)| if place % 2 == 0 { digit } else { digit * 2 % 10 + digit / 5 };
    digits::values(number).rev().enumerate().map(weigh).sum::<u32>() % 10 == 0
}
