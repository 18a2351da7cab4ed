//! API secrets whose issuers give them a known prefix and length, or a known label.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use super::{Finding, Report, Text, is_base64, run, starts_word};

/// What follows a prefix.
enum Body {
    /// Letters and digits.
    Plain(RangeInclusive<usize>),
    /// Letters, digits, `-` and `_`.
    Token(RangeInclusive<usize>),
    /// As `Token`, after a prefix that ordinary names have too, so it must also look random.
    Random(usize),
    /// This many tokens, joined by dots.
    Dotted(usize),
    /// Sixteen capitals and digits.
    AwsKeyId,
    /// The path of a Slack webhook.
    Webhook,
    /// The prefix is a label, which stays; the secret is this many base64 characters after it.
    Labelled(usize),
}

const LONG: usize = 4096;
const SHORTEST: usize = 20;

const FORMATS: &[(&[&str], Body)] = &[
    (&["AKIA", "ASIA"], Body::AwsKeyId),
    (&["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], Body::Plain(30..=255)),
    (&["github_pat_"], Body::Token(50..=255)),
    (&["glpat-"], Body::Token(20..=255)),
    (&["xoxb-", "xoxp-", "xoxa-", "xoxs-", "xoxr-", "xapp-"], Body::Random(20)),
    (&["hooks.slack.com/services/"], Body::Webhook),
    (&["sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_"], Body::Plain(20..=255)),
    (&["sk-proj-", "sk-ant-", "sk-svcacct-", "sk-admin-"], Body::Token(32..=LONG)),
    (&["sk-", "xai-", "pplx-", "hvs.", "ya29."], Body::Random(32)),
    (&["AIza"], Body::Token(35..=35)),
    (&["GOCSPX-"], Body::Token(28..=28)),
    (&["ctxk_"], Body::Plain(64..=64)),
    (&["hf_"], Body::Plain(34..=40)),
    (&["npm_"], Body::Plain(36..=36)),
    (&["gsk_"], Body::Plain(48..=56)),
    (&["pypi-AgE"], Body::Token(50..=LONG)),
    (&["dckr_pat_"], Body::Token(27..=64)),
    (&["dop_v1_"], Body::Plain(64..=64)),
    (&["shpat_", "shpss_"], Body::Plain(32..=32)),
    (&["AGE-SECRET-KEY-1"], Body::Plain(58..=58)),
    (&["SG."], Body::Dotted(2)),
    (&["eyJ"], Body::Dotted(3)),
    (&["_access_key", "_ACCESS_KEY", "AccessKey", "aws_secret_key", "AWS_SECRET_KEY"], Body::Labelled(40)),
    (&["AccountKey"], Body::Labelled(88)),
];

static PREFIXES: LazyLock<(AhoCorasick, Vec<&Body>)> = LazyLock::new(|| {
    let (prefixes, bodies): (Vec<&str>, Vec<&Body>) =
        FORMATS.iter().flat_map(|(prefixes, body)| prefixes.iter().map(move |&prefix| (prefix, body))).unzip();
    (AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(prefixes).expect("few prefixes"), bodies)
});

pub fn find(text: &Text<'_>, report: Report<'_>) {
    let bytes = text.text.as_bytes();
    if bytes.len() < SHORTEST {
        return;
    }
    if is_labelled_by_key(text) {
        return report(Finding::sure(0..bytes.len()));
    }
    let (prefixes, bodies) = &*PREFIXES;
    for prefix in prefixes.find_iter(bytes) {
        let (before, rest) = (&text.text[..prefix.start()], &bytes[prefix.end()..]);
        let span = match bodies[prefix.pattern()] {
            Body::Labelled(length) => {
                let gap = run(rest, |byte| b" \t:=\"'\\".contains(&byte));
                (gap > 0 && is_key(&rest[gap..], *length)).then(|| prefix.end() + gap..prefix.end() + gap + length)
            }
            // A prefix inside a token is chance, as in base64. Skipping those also reads each token only once.
            _ if !starts_token(text.text, prefix.start()) => None,
            // A signed URL shows its key's id on purpose, and stops working without it.
            Body::AwsKeyId if ["Credential=", "AWSAccessKeyId="].iter().any(|name| before.ends_with(name)) => None,
            body => body.length(rest).map(|length| prefix.start()..prefix.end() + length),
        };
        if let Some(span) = span {
            report(Finding::sure(span));
        }
    }
}

fn is_labelled_by_key(text: &Text<'_>) -> bool {
    FORMATS.iter().any(|(labels, body)| {
        matches!(body, Body::Labelled(length) if text.text.len() == *length
            && labels.iter().any(|label| text.keys.key.ends_with(label))
            && is_key(text.text.as_bytes(), *length))
    })
}

fn starts_token(text: &str, at: usize) -> bool {
    starts_word(text, at) && !text[..at].ends_with(['-', '_'])
}

impl Body {
    fn length(&self, rest: &[u8]) -> Option<usize> {
        let token = &rest[..run(rest, is_token)];
        let plain = &token[..run(token, |byte| byte.is_ascii_alphanumeric())];
        let (body, fits) = match self {
            Self::Plain(lengths) => (plain, lengths.contains(&plain.len())),
            Self::Token(lengths) => (token, lengths.contains(&token.len())),
            Self::Random(least) => (token, token.len() >= *least && looks_random(token)),
            Self::AwsKeyId => (plain, plain.len() == 16 && !plain.iter().any(u8::is_ascii_lowercase)),
            Self::Dotted(count) => return dotted(rest, *count),
            Self::Webhook => {
                let path = &rest[..run(rest, |byte| byte.is_ascii_alphanumeric() || byte == b'/')];
                (path, path.len() >= 40 && !is_blanked(path))
            }
            Self::Labelled(_) => return None,
        };
        (fits && !is_blanked(body)).then_some(body.len())
    }
}

fn dotted(rest: &[u8], count: usize) -> Option<usize> {
    let mut end = 0;
    for part in 0..count {
        if part > 0 {
            end += usize::from(rest.get(end) == Some(&b'.'));
        }
        let length = run(&rest[end..], is_token);
        if length < 10 {
            return None;
        }
        end += length;
    }
    (end >= 60 && rest[..end].iter().any(u8::is_ascii_digit)).then_some(end)
}

fn is_token(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')
}

fn is_key(rest: &[u8], length: usize) -> bool {
    run(&rest[..rest.len().min(length + 1)], is_base64) == length
        && rest[..length].iter().any(u8::is_ascii_uppercase)
        && !is_blanked(&rest[..length])
}

/// Words joined by dashes have no long piece that mixes letters with digits or capitals.
fn looks_random(token: &[u8]) -> bool {
    token.split(|byte| !byte.is_ascii_alphanumeric()).any(|piece| {
        let classes = [u8::is_ascii_digit, u8::is_ascii_uppercase, u8::is_ascii_lowercase];
        piece.len() >= 16 && classes.iter().filter(|&class| piece.iter().any(class)).count() >= 2
    })
}

/// Manuals write `xxxxxxxx` where the secret goes.
fn is_blanked(body: &[u8]) -> bool {
    body.iter().filter(|byte| byte.eq_ignore_ascii_case(&b'x')).count() * 2 > body.len()
}
