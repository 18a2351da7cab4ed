//! Revisions and cursors. Both name one life of a session, and callers treat them as opaque.

use std::fmt;

use ctxstore_platform::{Error, Result};

/// What a writer last saw.
#[derive(Clone, Copy, PartialEq)]
pub struct Revision {
    pub life: i64,
    pub number: i64,
}

/// What a reader has read.
#[derive(Clone, Copy, PartialEq)]
pub struct Cursor {
    pub life: i64,
    pub sequence: i64,
    pub replacements: i64,
}

fn numbers<const N: usize>(field: &str, text: &str) -> Result<Option<[i64; N]>> {
    if text.is_empty() {
        return Ok(None);
    }
    // The bound leaves room to add to them.
    let number = |part| i64::from_str_radix(part, 16).ok().filter(|n| (0..i64::MAX).contains(n));
    let parts: Option<Vec<_>> = text.splitn(N, '-').map(number).collect();
    let parsed = parts.and_then(|parts| parts.try_into().ok());
    parsed.map(Some).ok_or_else(|| Error::invalid(field, "is not one that this service gave out"))
}

impl Revision {
    pub fn parse(text: &str) -> Result<Option<Self>> {
        Ok(numbers("expected_revision", text)?.map(|[life, number]| Self { life, number }))
    }
}

impl Cursor {
    pub fn parse(field: &str, text: &str) -> Result<Option<Self>> {
        let parsed = numbers(field, text)?;
        Ok(parsed.map(|[life, sequence, replacements]| Self { life, sequence, replacements }))
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}-{:x}", self.life, self.number)
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}-{:x}-{:x}", self.life, self.sequence, self.replacements)
    }
}
