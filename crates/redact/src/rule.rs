//! What to look for, and what to do with it.

use regex::Regex;

/// What happens to a write in which something is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Replace it with `[REDACTED:kind]`.
    Redact,
    /// Keep it, and store the whole value encrypted.
    Encrypt,
    Refuse,
    Allow,
}

/// A detector that ships with ctxstore.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builtin {
    PaymentCard,
    UsSsn,
    PrivateKey,
    ApiSecret,
    Email,
    Phone,
    Iban,
}

impl Builtin {
    /// The detectors that run unless a policy allows their kind.
    pub const DEFAULT: [Self; 4] = [Self::PaymentCard, Self::UsSsn, Self::PrivateKey, Self::ApiSecret];
    pub const ALL: [Self; 7] =
        [Self::PaymentCard, Self::UsSsn, Self::PrivateKey, Self::ApiSecret, Self::Email, Self::Phone, Self::Iban];

    pub fn name(self) -> &'static str {
        match self {
            Self::PaymentCard => "payment_card",
            Self::UsSsn => "us_ssn",
            Self::PrivateKey => "private_key",
            Self::ApiSecret => "api_secret",
            Self::Email => "email",
            Self::Phone => "phone",
            Self::Iban => "iban",
        }
    }
}

/// An app's own detector. If the expression has a group named `value`, only that group is sensitive.
#[derive(Clone, Debug)]
pub struct Pattern {
    name: String,
    pub(crate) regex: Regex,
    /// The index of the group named `value`.
    pub(crate) group: Option<usize>,
}

#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    #[error("a pattern's name is 1 to 40 lower-case letters, digits and underscores")]
    Name,
    #[error("that is the name of a built-in detector")]
    Reserved,
    #[error("not a valid regular expression: {0}")]
    Syntax(String),
    #[error("the regular expression matches empty text")]
    MatchesEmpty,
}

impl Pattern {
    pub fn new(name: &str, regex: &str) -> Result<Self, PatternError> {
        let plain = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
        if !(1..=40).contains(&name.len()) || !name.bytes().all(plain) {
            return Err(PatternError::Name);
        }
        if Builtin::ALL.iter().any(|builtin| builtin.name() == name) {
            return Err(PatternError::Reserved);
        }
        let regex = Regex::new(regex).map_err(|error| {
            // The library draws the expression over several lines and gives the cause on the last.
            let drawn = error.to_string();
            PatternError::Syntax(drawn.lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned())
        })?;
        if regex.is_match("") {
            return Err(PatternError::MatchesEmpty);
        }
        let group = regex.capture_names().position(|group| group == Some("value"));
        Ok(Self { name: name.to_owned(), regex, group })
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.regex.as_str() == other.regex.as_str()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Detector {
    Builtin(Builtin),
    Pattern(Pattern),
}

impl Detector {
    /// The name in replies and placeholders, such as `payment_card`.
    pub fn kind(&self) -> &str {
        match self {
            Self::Builtin(builtin) => builtin.name(),
            Self::Pattern(pattern) => &pattern.name,
        }
    }
}

impl From<Builtin> for Detector {
    fn from(builtin: Builtin) -> Self {
        Self::Builtin(builtin)
    }
}

impl From<Pattern> for Detector {
    fn from(pattern: Pattern) -> Self {
        Self::Pattern(pattern)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    pub detector: Detector,
    /// For what people and models say.
    pub message: Action,
    /// For tool arguments, tool results and state.
    pub data: Action,
}

impl Rule {
    /// `Redact` encrypts data instead of changing it, since code runs on those values.
    pub fn new(detector: impl Into<Detector>, action: Action) -> Self {
        let data = if action == Action::Redact { Action::Encrypt } else { action };
        Self { detector: detector.into(), message: action, data }
    }
}
