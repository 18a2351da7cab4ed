//! Private keys in PEM, OpenSSH and PGP armour: whole, cut short, or quoted in JSON. A header with no key after it,
//! as in code that parses keys, passes.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use regex::Regex;

use super::{Finding, Report, is_base64, run};

/// Armour wraps at 64 columns or more; no word or identifier is this long.
const FULL_LINE: usize = 40;
/// How far armour headers such as `Proc-Type` may push the first line.
const HEADERS: usize = 256;

static BEGIN: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new("-----BEGIN "));
static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("^-----(?:BEGIN|END) [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----").expect("a valid expression")
});

pub fn find(text: &str, report: Report<'_>) {
    for start in BEGIN.find_iter(text.as_bytes()) {
        let Some(header) = MARKER.find(&text[start..]) else { continue };
        let rest = &text[start + header.len()..];
        let (body, after) = rest.split_at(rest.find("-----").unwrap_or(rest.len()));
        let footer = MARKER.find(after).filter(|_| after.starts_with("-----END"));
        let length = match (footer, first_line(body)) {
            (Some(footer), Some(_)) => body.len() + footer.len(),
            (Some(footer), None) if is_short_key(body) => body.len() + footer.len(),
            (None, Some(first)) => end_of_lines(body, first),
            _ => continue,
        };
        report(Finding::sure(start..start + header.len() + length));
    }
}

fn first_line(body: &str) -> Option<usize> {
    let is_line = |line: &[u8]| line.iter().all(|&byte| is_base64(byte)) && line.iter().any(u8::is_ascii_uppercase);
    body.as_bytes().windows(FULL_LINE).take(HEADERS).position(is_line)
}

fn is_short_key(body: &str) -> bool {
    body.bytes().all(|byte| is_base64(byte) || byte.is_ascii_whitespace() || matches!(byte, b'\\' | b'.'))
        && body.as_bytes().split(|&byte| !is_base64(byte)).any(|word| word.len() >= 16)
}

/// Where a key with no footer stops: after its full lines, and a shorter one that has its line to itself.
fn end_of_lines(body: &str, first: usize) -> usize {
    let mut end = first + run(&body.as_bytes()[first..], is_base64);
    loop {
        let line = skip_breaks(&body[end..]);
        let length = run(line.as_bytes(), is_base64);
        let alone = matches!(line.as_bytes().get(length), None | Some(b'\n' | b'\r' | b'\\' | b'"'));
        if length >= FULL_LINE || (length > 0 && alone) {
            end = body.len() - line.len() + length;
        }
        if length < FULL_LINE {
            return end;
        }
    }
}

fn skip_breaks(mut text: &str) -> &str {
    while let Some(rest) = ["\\n", "\\r", "\n", "\r", " ", "\t"].iter().find_map(|gap| text.strip_prefix(gap)) {
        text = rest;
    }
    text
}
