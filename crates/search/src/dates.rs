//! Finds the days that a text speaks of: ISO dates in any language, and English dates and relative times.

use chrono::{Datelike, Days, Months, NaiveDate};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const NUMBERS: [&str; 10] = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"];

/// A run of days, counted from the Unix epoch in UTC.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Span {
    pub first: i32,
    pub last: i32,
}

impl Span {
    fn around(day: i32, slack: i32) -> Self {
        Self { first: day - slack, last: day + slack }
    }

    fn months(year: i32, month: u32, count: u32) -> Option<Self> {
        let first = NaiveDate::from_ymd_opt(year, month, 1)?;
        let last = first.checked_add_months(Months::new(count))?.checked_sub_days(Days::new(1))?;
        Some(Self { first: first.to_epoch_days(), last: last.to_epoch_days() })
    }
}

/// A time that a text names.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Mention {
    pub span: Span,
    /// No year was given, so the same days of any year may be meant.
    pub yearly: bool,
    /// The words that name it.
    pub words: std::ops::Range<usize>,
}

/// Any time gives a day that is safe to count with.
pub(crate) fn day_of(seconds: i64) -> i32 {
    seconds.div_euclid(86_400).clamp(-700_000, 2_900_000) as i32
}

/// Whether a text with this word says when something happened. Every mention holds one.
pub(crate) fn is_time_word(word: &str) -> bool {
    let word = word.strip_suffix('s').unwrap_or(word);
    matches!(word, "yesterday" | "today" | "tonight" | "tomorrow" | "ago" | "last" | "next" | "recently" | "since")
        || matches!(word, "week" | "weekend" | "month" | "year")
        || WEEKDAYS.contains(&word)
        || (word != "may" && MONTHS.contains(&word))
        || year(word).is_some()
}

/// The times named in folded words that were said on the day `today`.
pub(crate) fn mentions<'a>(words: &'a [&str], today: i32) -> impl Iterator<Item = Mention> + 'a {
    let today = NaiveDate::from_epoch_days(today).unwrap_or_default();
    let mut at = 0;
    std::iter::from_fn(move || {
        while at < words.len() {
            let (start, rest) = (at, &words[at..]);
            let before = at.checked_sub(1).map_or("", |before| words[before]);
            let found = calendar(before, rest, today)
                .or_else(|| relative(rest, today).map(|(span, length)| (span, length, false)));
            at += found.map_or(1, |(_, length, _)| length);
            if let Some((span, _, yearly)) = found {
                return Some(Mention { span, yearly, words: start..at });
            }
        }
        None
    })
}

/// A date at the start of `words`, the number of its words, and whether it lacks a year.
fn calendar(before: &str, words: &[&str], today: NaiveDate) -> Option<(Span, usize, bool)> {
    let word = |at: usize| words.get(at).copied().unwrap_or_default();
    let on = |year, month, day| Some(Span::around(NaiveDate::from_ymd_opt(year, month, day)?.to_epoch_days(), 0));
    let dates_it = matches!(before, "in" | "of" | "during" | "since" | "from" | "early" | "late" | "mid" | "around");
    if let Some(year) = year(word(0)) {
        return match day(word(1)).zip(day(word(2))).and_then(|(month, day)| on(year, month, day)) {
            Some(span) => Some((span, 3, false)),
            None => Some((Span::months(year, 1, 12).filter(|_| dates_it)?, 1, false)),
        };
    }
    if let Some(first) = season(word(0)) {
        let at = 1 + usize::from(word(1) == "of");
        return Some((Span::months(year(word(at))?, first, 3)?, at + 1, false));
    }
    let (month, day, length) = match day(word(0)) {
        Some(day) => {
            let at = 1 + usize::from(word(1) == "of");
            (month(word(at))?, Some(day), at + 1)
        }
        None => (month(word(0))?, day(word(1)), 1 + usize::from(day(word(1)).is_some())),
    };
    let given = year(word(length));
    // "May", "March" and "June" are also a verb and a name.
    if given.is_none() && day.is_none() && !dates_it {
        return None;
    }
    let year = given.unwrap_or(today.year());
    let span = day.map_or_else(|| Span::months(year, month, 1), |day| on(year, month, day))?;
    Some((span, length + usize::from(given.is_some()), given.is_none()))
}

/// A time counted from today at the start of `words`, and the number of its words.
fn relative(words: &[&str], today: NaiveDate) -> Option<(Span, usize)> {
    let now = today.to_epoch_days();
    let weekday = today.weekday().num_days_from_monday() as i32;
    match *words {
        ["today" | "tonight", ..] => Some((Span::around(now, 0), 1)),
        ["yesterday", ..] => Some((Span::around(now - 1, 0), 1)),
        ["tomorrow", ..] => Some((Span::around(now + 1, 0), 1)),
        ["last", "night", ..] => Some((Span::around(now - 1, 0), 2)),
        [count, unit, "ago", ..] => {
            let (days, slack) = match unit.trim_end_matches('s') {
                "day" => (1, 0),
                "week" | "weekend" => (7, 3),
                "month" => (30, 15),
                "year" => (365, 180),
                _ => return None,
            };
            Some((Span::around(now - days * number(count)?, slack), 3))
        }
        // "The last week of June" is not counted from today.
        ["last", _, "of", ..] => None,
        [which @ ("last" | "past" | "this" | "next"), unit, ..] => {
            let step = i32::from(which == "next") - i32::from(matches!(which, "last" | "past"));
            let span = match unit {
                "week" => Span::around(now - weekday + 3 + 7 * step, 3),
                "weekend" => Span::around(now - weekday + 5 + 7 * step, 1),
                "month" => {
                    let month = today.year() * 12 + today.month0() as i32 + step;
                    Span::months(month.div_euclid(12), month.rem_euclid(12) as u32 + 1, 1)?
                }
                "year" => Span::months(today.year() + step, 1, 12)?,
                _ => {
                    let ahead = (WEEKDAYS.iter().position(|name| *name == unit)? as i32 - weekday).rem_euclid(7);
                    Span::around(now + ahead - if step < 0 { 7 } else { 0 }, 0)
                }
            };
            Some((span, 2))
        }
        _ => None,
    }
}

fn year(word: &str) -> Option<i32> {
    word.parse().ok().filter(|year| word.len() == 4 && (1950..2100).contains(year))
}

fn month(word: &str) -> Option<u32> {
    let named = |name: &&str| *name == word || ((word.len() == 3 || word == "sept") && name.starts_with(word));
    MONTHS.iter().position(named).map(|at| at as u32 + 1)
}

fn day(word: &str) -> Option<u32> {
    let digits = ["st", "nd", "rd", "th"].iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word);
    digits.parse().ok().filter(|day| (1..=31).contains(day))
}

/// The first month of a northern season.
fn season(word: &str) -> Option<u32> {
    match word {
        "spring" => Some(3),
        "summer" => Some(6),
        "autumn" | "fall" => Some(9),
        "winter" => Some(12),
        _ => None,
    }
}

fn number(word: &str) -> Option<i32> {
    match word {
        "a" => Some(1),
        "couple" => Some(2),
        "few" => Some(3),
        _ => word
            .parse::<u8>()
            .ok()
            .map(i32::from)
            .or_else(|| Some(NUMBERS.iter().position(|name| *name == word)? as i32 + 1)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::words;

    /// Said on Wednesday 17 May 2023.
    fn first_mention(text: &str) -> Option<String> {
        let today = NaiveDate::from_ymd_opt(2023, 5, 17).unwrap().to_epoch_days();
        let Mention { span, .. } = mentions(&words::list(&words::fold(text)), today).next()?;
        Some([span.first, span.last].map(|day| NaiveDate::from_epoch_days(day).unwrap().to_string()).join(" "))
    }

    #[test]
    fn dates_and_relative_times_give_their_days() {
        for (text, days) in [
            ("on 2022-03-04", "2022-03-04 2022-03-04"),
            ("on March 4th, 2022", "2022-03-04 2022-03-04"),
            ("the 4th of Mar 2022", "2022-03-04 2022-03-04"),
            ("February 2024", "2024-02-01 2024-02-29"),
            ("in May", "2023-05-01 2023-05-31"),
            ("the last week of June 2021", "2021-06-01 2021-06-30"),
            ("summer of 2020", "2020-06-01 2020-08-31"),
            ("in 2019", "2019-01-01 2019-12-31"),
            ("yesterday", "2023-05-16 2023-05-16"),
            ("last week", "2023-05-08 2023-05-14"),
            ("last Friday", "2023-05-12 2023-05-12"),
            ("last Wednesday", "2023-05-10 2023-05-10"),
            ("next month", "2023-06-01 2023-06-30"),
            ("three days ago", "2023-05-14 2023-05-14"),
        ] {
            assert_eq!(first_mention(text).as_deref(), Some(days), "{text}");
        }
    }

    #[test]
    fn other_uses_of_months_and_numbers_are_not_dates() {
        for text in ["May I ask", "June plays chess", "port 2049", "my last name", "long ago", "31 February"] {
            assert_eq!(first_mention(text), None, "{text}");
        }
    }
}
