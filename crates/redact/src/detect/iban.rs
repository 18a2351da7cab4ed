//! International bank account numbers, by their country's length and their checksum.

use std::sync::LazyLock;

use regex::Regex;

use super::clues::{self, Clue};
use super::{Finding, Report, Text, starts_word};
use crate::rule::Builtin;

static START: LazyLock<Regex> = LazyLock::new(|| Regex::new("[A-Za-z]{2}[0-9]{2}").expect("a valid expression"));

const LENGTHS: [(usize, &str); 18] = [
    (15, "NO"),
    (16, "BE"),
    (18, "DK FI FK FO GL NL SD"),
    (19, "MK SI"),
    (20, "AT BA EE KZ LT LU MN XK"),
    (21, "CH HR LI LV"),
    (22, "BG BH CR DE GB GE IE ME RS VA"),
    (23, "AE GI IL IQ OM SO TL"),
    (24, "AD CZ ES MD PK RO SA SE SK TN VG"),
    (25, "LY PT ST"),
    (26, "IS TR"),
    (27, "BI DJ FR GR IT MC MR SM"),
    (28, "AL AZ BY CY DO GT HN HU LB NI PL SV"),
    (29, "BR EG PS QA UA"),
    (30, "JO KW MU YE"),
    (31, "MT SC"),
    (32, "LC"),
    (33, "RU"),
];

pub fn find(text: &Text<'_>, report: Report<'_>) {
    for start in START.find_iter(text.text).map(|found| found.start()).filter(|&at| starts_word(text.text, at)) {
        let Some(length) = iban_length(&text.text[start..]) else { continue };
        let span = start..start + length;
        // In lower case it could as well be a hash.
        let upper_case = !text.text[span.clone()].bytes().any(|byte| byte.is_ascii_lowercase());
        if upper_case || clues::about(Builtin::Iban, text, &span) == Clue::Named {
            report(Finding::sure(span));
        }
    }
}

/// The length in bytes of the IBAN that `text` starts with.
fn iban_length(text: &str) -> Option<usize> {
    let has_country =
        |codes: &str| codes.as_bytes().chunks(3).any(|code| code[..2].eq_ignore_ascii_case(&text.as_bytes()[..2]));
    let &(length, _) = LENGTHS.iter().find(|(_, codes)| has_country(codes))?;
    let mut values = Vec::with_capacity(length);
    let mut rest = text;
    while values.len() < length {
        rest = rest.strip_prefix([' ', '-', '\u{a0}', '\u{202f}']).unwrap_or(rest);
        values.push(rest.chars().next()?.to_digit(36)?);
        rest = &rest[1..];
    }
    values.rotate_left(4);
    let remainder = values.iter().fold(0, |sum, &value| (sum * if value < 10 { 10 } else { 100 } + value) % 97);
    (remainder == 1 && !rest.starts_with(|next: char| next.is_ascii_alphanumeric())).then(|| text.len() - rest.len())
}
