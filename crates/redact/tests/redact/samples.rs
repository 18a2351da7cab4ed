//! Secret-looking text is built here at run time, so that no scanner mistakes the repository for a leak.

use ctxstore_redact::{Action, Builtin, Redactor, Rule};
use rand::{RngExt, SeedableRng, rngs::StdRng};

pub const CARD: &str = "4242 4242 4242 4242";
pub const BARE_CARD: &str = "4000056655665556";

pub fn all_kinds() -> Redactor {
    Redactor::new(Builtin::ALL.map(|builtin| Rule::new(builtin, Action::Redact)))
}

pub fn pick(rng: &mut StdRng, alphabet: &str, length: usize) -> String {
    (0..length).map(|_| char::from(alphabet.as_bytes()[rng.random_range(0..alphabet.len())])).collect()
}

pub fn token(length: usize) -> String {
    let alphabet: String = ('a'..='z').chain('A'..='Z').chain('0'..='9').collect();
    pick(&mut StdRng::seed_from_u64(length as u64), &alphabet, length)
}

pub fn secrets() -> Vec<String> {
    let prefixed = [
        ("ghp_", 36),
        ("github_pat_", 82),
        ("glpat-", 20),
        ("xoxb-1234567890-1234567890-", 24),
        ("sk_live_", 24),
        ("sk-", 48),
        ("sk-ant-api03-", 95),
        ("sk-proj-", 120),
        ("AIza", 35),
        ("ya29.", 90),
        ("hf_", 34),
        ("npm_", 36),
        ("hooks.slack.com/services/T0123ABCD/B0123ABCD/", 24),
    ];
    let mut secrets: Vec<String> =
        prefixed.iter().map(|(prefix, length)| format!("{prefix}{}", token(*length))).collect();
    secrets.push(format!("AKIA{}", token(16).to_uppercase()));
    secrets.push(format!("SG.{}.{}", token(22), token(43)));
    secrets.push(format!("eyJ{}.eyJ{}.{}", token(33), token(60), token(43)));
    secrets
}

pub fn armour(edge: &str, label: &str) -> String {
    format!("-----{edge} {label}-----")
}

pub fn pem(label: &str, line_break: &str) -> String {
    [armour("BEGIN", label), token(64), token(64), token(22) + "==", armour("END", label)].join(line_break)
}

/// A number that passes the Luhn check.
pub fn card_like(rng: &mut StdRng, prefix: &str, length: usize) -> String {
    let body = prefix.to_owned() + &pick(rng, "0123456789", length - prefix.len() - 1);
    let doubled = [0, 2, 4, 6, 8, 1, 3, 5, 7, 9];
    let digits = body.bytes().rev().map(|digit| usize::from(digit - b'0')).enumerate();
    let sum: usize = digits.map(|(place, digit)| if place % 2 == 0 { doubled[digit] } else { digit }).sum();
    format!("{body}{}", (10 - sum % 10) % 10)
}
