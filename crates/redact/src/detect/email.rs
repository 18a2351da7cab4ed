//! E-mail addresses, but not `logo@2x.png`, `react@18.2.0` or the user in a URL.

use super::clues::is_unspaced;
use super::{Finding, Report};

const FILE_TYPES: [&str; 12] =
    ["png", "jpg", "jpeg", "gif", "svg", "webp", "js", "css", "json", "html", "txt", "service"];

pub fn find(text: &str, report: Report<'_>) {
    // Neither half can hold an `@`, so each byte is read at most twice.
    for at in memchr::memchr_iter(b'@', text.as_bytes()) {
        if let (Some(local), Some(domain)) = (local_part(&text[..at]), domain(&text[at + 1..])) {
            let end = at + 1 + domain.len();
            let is_git_remote = local == "git" && text[end..].starts_with([':', '/']);
            if !is_git_remote {
                report(Finding::sure(at - local.len()..end));
            }
        }
    }
}

fn is_letter(letter: char) -> bool {
    letter.is_alphanumeric() && !is_unspaced(letter)
}

fn local_part(before: &str) -> Option<&str> {
    let outside = before.trim_end_matches(|letter| is_letter(letter) || "._%+-'".contains(letter));
    let mut local = &before[outside.len()..];
    if outside.ends_with('\\') {
        local = local.strip_prefix(['n', 'r', 't']).unwrap_or(local);
    }
    let local = local.rsplit("..").next()?.trim_start_matches(['.', '\'', '-', '+', '%']);
    let url_user = outside.strip_suffix(':').map_or(outside, |user| user.trim_end_matches(is_letter));
    (!local.is_empty() && !url_user.ends_with("://")).then_some(local)
}

fn domain(after: &str) -> Option<&str> {
    let outside = after.trim_start_matches(|letter| is_letter(letter) || matches!(letter, '.' | '-'));
    let domain = after[..after.len() - outside.len()].split("..").next()?;
    let (name, last) = domain.trim_end_matches(['.', '-']).rsplit_once('.')?;
    let top = if last.starts_with("xn--") { last } else { last.split('-').next()? };
    let is_top = top.starts_with("xn--") || (top.len() >= 2 && top.chars().all(char::is_alphabetic));
    let is_code = outside.starts_with('_') && outside[1..].starts_with(is_letter);
    (name.starts_with(is_letter) && is_top && !is_code && !FILE_TYPES.contains(&top))
        .then(|| &domain[..name.len() + 1 + top.len()])
}
