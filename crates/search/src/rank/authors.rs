//! Works out whose words a query asks for.

use std::ops::Range;

use crate::index::Names;
use crate::words::{self, forms};

/// The author that agent frameworks give to the person.
pub(crate) const USER: &str = "user";

/// What a query would call an author: a person's first name, or the whole of an identifier.
pub(crate) fn short_name(author: &str) -> &str {
    author.split_whitespace().next().unwrap_or_default()
}

/// A place where a query names an author.
pub(super) struct Named {
    pub author: u32,
    /// The name, folded.
    pub word: String,
    /// The name with any "the" before it and "'s" after it.
    bytes: Range<usize>,
    possessive: bool,
}

/// An agent may be called "weather" or "model", so a name in lower case counts only where a person's would stand.
pub(super) fn named(query: &str, authors: &Names) -> Vec<Named> {
    let mut found = Vec::new();
    let (mut at, mut before) = (0, ("", 0));
    for piece in query.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_') {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric());
        let (start, end) = (at, at + word.len());
        at += piece.len();
        let (previous, previous_start) = std::mem::replace(&mut before, (word, start));
        let lower = word.to_lowercase();
        if word.is_empty() || forms::is_stop_word(&lower) {
            continue;
        }
        let possessive = ["'s", "’s"].into_iter().find(|ending| query[end..].starts_with(ending));
        let role = previous.eq_ignore_ascii_case("the") && matches!(&*lower, USER | "assistant");
        let as_person = !word.starts_with(char::is_lowercase)
            || role
            || possessive.is_some()
            || matches!(previous, "did" | "does" | "has" | "is" | "was");
        let capitalised: String =
            lower.chars().take(1).flat_map(char::to_uppercase).chain(lower.chars().skip(1)).collect();
        let plain = || authors.id(word).or_else(|| authors.id(&lower)).filter(|_| as_person);
        if let Some(author) = authors.id(&capitalised).or_else(plain) {
            let bytes = if role { previous_start } else { start }..end + possessive.map_or(0, str::len);
            found.push(Named { author, word: words::fold(word), bytes, possessive: possessive.is_some() });
        }
    }
    found
}

/// People do not say their own names, so "Where does Ann work?" is closer to her answer as "Where does I work?".
pub(crate) fn in_first_person(query: &str, authors: &Names) -> String {
    let mut text = query.to_owned();
    for named in named(query, authors).into_iter().rev().filter(|named| named.bytes.len() < query.trim().len()) {
        text.replace_range(named.bytes, if named.possessive { "my" } else { "I" });
    }
    text
}

/// Whom a query's pronouns point to, when it is the user who asks.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    User,
    Agent,
}

impl Side {
    /// Without an author called "user" there are no sides.
    pub fn apply_to(authors: &Names) -> bool {
        authors.id(USER).is_some()
    }

    pub fn of(words: &[&str]) -> Option<Self> {
        let past = |verb: &str| {
            (verb.ends_with("ed") && !verb.ends_with("eed"))
                || matches!(verb, "said" | "told" | "gave" | "wrote" | "made")
        };
        let aside = |word: &&str| matches!(*word, "had" | "have" | "ve" | "previously" | "once" | "also" | "just");
        let words: Vec<&str> = words.iter().copied().filter(|word| !aside(word)).collect();
        let to_agent = |pair: &[&str]| match *pair {
            ["did", "you"] | ["the", "assistant" | "agent"] => true,
            ["your", noun] => {
                matches!(noun.trim_end_matches('s'), "advice" | "answer" | "recommendation" | "suggestion")
            }
            ["you", verb] => past(verb),
            _ => false,
        };
        if words.windows(2).any(to_agent) {
            return Some(Self::Agent);
        }
        // "Remind me what we discussed" may be after the words of either.
        let either = words.iter().any(|word| matches!(&*forms::stem(word), "remind" | "discuss" | "convers" | "chat"));
        let own = words.iter().any(|word| matches!(*word, "i" | "my" | "me" | "we" | "our"));
        (own && !either).then_some(Self::User)
    }

    /// Whether each author is on this side.
    pub fn members(self, authors: &Names) -> impl Iterator<Item = bool> {
        let user = authors.id(USER);
        (0..authors.bound() as u32).map(move |author| user.is_some_and(|user| (author == user) == (self == Self::User)))
    }
}
