//! Applies rules to text.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use memchr::memmem::Finder;

use crate::detect::{self, Finding, Keys, Text};
use crate::rule::{Action, Builtin, Rule};

const PLACEHOLDER_START: &str = "[REDACTED:";
static PLACEHOLDERS: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(PLACEHOLDER_START));

/// Replacing one finding can uncover a neighbour that was glued to it, so changed text is scanned again.
/// The cap keeps the cost linear on text built to uncover one finding at a time.
const MAX_PASSES: usize = 8;

/// What a value is for, which decides whether it may be changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// What a person or a model said.
    Message,
    /// Tool arguments, tool results and state.
    Data,
}

/// Message text as it is to be stored.
#[derive(Debug, PartialEq, Eq)]
pub struct Screened<'a> {
    pub text: Cow<'a, str>,
    /// The kinds that were replaced, sorted, each once.
    pub redacted: Vec<String>,
    /// The text must be stored encrypted.
    pub seal: bool,
}

/// What screening did to one or more values.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// The kinds that were replaced, sorted, each once.
    pub redacted: Vec<String>,
    /// The value must be stored encrypted.
    pub seal: bool,
}

impl Outcome {
    /// Adds the outcome of another part of the same write.
    pub fn merge(&mut self, other: Self) {
        self.seal |= other.seal;
        other.redacted.iter().for_each(|kind| self.note(kind));
    }

    fn note(&mut self, kind: &str) {
        if let Err(at) = self.redacted.binary_search_by(|known| known.as_str().cmp(kind)) {
            self.redacted.insert(at, kind.to_owned());
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the content holds sensitive text of the kind `{kind}`, which this app's policy refuses")]
pub struct Refused {
    pub kind: String,
}

/// A set of rules. Cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub struct Redactor {
    rules: Arc<[Rule]>,
}

impl Default for Redactor {
    fn default() -> Self {
        Self::new(Builtin::DEFAULT.map(|builtin| Rule::new(builtin, Action::Redact)))
    }
}

impl Redactor {
    /// Exactly these rules. A later rule replaces an earlier one of the same kind.
    pub fn new(rules: impl IntoIterator<Item = Rule>) -> Self {
        let mut kept: Vec<Rule> = Vec::new();
        for rule in rules {
            kept.retain(|earlier| earlier.detector.kind() != rule.detector.kind());
            kept.push(rule);
        }
        Self { rules: kept.into() }
    }

    /// These rules on top of this redactor's.
    pub fn with(&self, rules: impl IntoIterator<Item = Rule>) -> Self {
        Self::new(self.rules.iter().cloned().chain(rules))
    }

    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    /// Screens message text.
    pub fn text<'a>(&self, text: &'a str) -> Result<Screened<'a>, Refused> {
        let (mut text, mut outcome) = (Cow::Borrowed(text), Outcome::default());
        self.screen(&mut text, Keys::default(), Mode::Store(Role::Message), &mut outcome)?;
        Ok(Screened { text, redacted: outcome.redacted, seal: outcome.seal })
    }

    /// Redacts all that is not allowed, for text on its way to memory, a model or telemetry.
    pub fn scrub<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.scrub_reporting(text).text
    }

    /// As [`Redactor::scrub`], with the kinds that were redacted.
    pub fn scrub_reporting<'a>(&self, text: &'a str) -> Screened<'a> {
        let (mut text, mut outcome) = (Cow::Borrowed(text), Outcome::default());
        self.screen(&mut text, Keys::default(), Mode::Scrub, &mut outcome).expect("scrubbing refuses nothing");
        Screened { text, redacted: outcome.redacted, seal: false }
    }

    /// Returns whether `target` changed.
    pub(crate) fn screen(
        &self,
        target: &mut impl Editable,
        keys: Keys<'_>,
        mode: Mode,
        outcome: &mut Outcome,
    ) -> Result<bool, Refused> {
        for pass in 0..MAX_PASSES {
            let mut cuts = Vec::new();
            for (rule, finding) in self.find(&target.text(), keys, mode) {
                match mode.action(rule) {
                    // Encrypting changes nothing for the caller, so a doubt is reason enough.
                    _ if finding.doubtful => outcome.seal |= matches!(mode, Mode::Store(Role::Data)),
                    Action::Redact => cuts.push((finding.span, rule.detector.kind())),
                    Action::Encrypt => outcome.seal = true,
                    Action::Refuse => return Err(Refused { kind: rule.detector.kind().to_owned() }),
                    Action::Allow => {}
                }
            }
            if cuts.is_empty() {
                return Ok(pass > 0);
            }
            let cuts = merge_overlaps(cuts);
            cuts.iter().for_each(|(_, kind)| outcome.note(kind));
            target.edit(cuts.into_iter().map(|(span, kind)| (span, format!("{PLACEHOLDER_START}{kind}]"))));
        }
        Ok(true)
    }

    /// Scans the stretches between placeholders one by one, so that a placeholder is neither a match nor a clue.
    fn find(&self, text: &str, keys: Keys<'_>, mode: Mode) -> Vec<(&Rule, Finding)> {
        let mut found = Vec::new();
        let mut start = 0;
        let placeholders = PLACEHOLDERS.find_iter(text.as_bytes()).filter_map(|at| self.placeholder_at(text, at));
        for gap in placeholders.chain(std::iter::once(text.len()..text.len())) {
            let stretch = Text::new(&text[start..gap.start], keys);
            for rule in self.rules.iter().filter(|rule| mode.action(rule) != Action::Allow) {
                detect::find(&rule.detector, &stretch, &mut |Finding { span, doubtful }| {
                    found.push((rule, Finding { span: start + span.start..start + span.end, doubtful }));
                });
            }
            start = gap.end;
        }
        found
    }

    /// Only known kinds count, or a secret could hide inside a made-up placeholder.
    fn placeholder_at(&self, text: &str, at: usize) -> Option<Range<usize>> {
        let rest = &text[at + PLACEHOLDER_START.len()..];
        let builtin = Builtin::ALL.iter().map(|builtin| builtin.name());
        let mut kinds = self.rules.iter().map(|rule| rule.detector.kind()).chain(builtin.map(|name| -> &str { name }));
        let after = kinds.find_map(|kind| rest.strip_prefix(kind)?.strip_prefix(']'))?;
        Some(at..text.len() - after.len())
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Mode {
    Store(Role),
    /// As `Store`, for text that must not change, such as an object's key.
    Keep(Role),
    Scrub,
}

impl Mode {
    fn action(self, rule: &Rule) -> Action {
        match self {
            Self::Store(Role::Message) => rule.message,
            Self::Store(Role::Data) => rule.data,
            Self::Keep(role) => match Self::Store(role).action(rule) {
                Action::Redact => Action::Encrypt,
                other => other,
            },
            Self::Scrub if (rule.message, rule.data) == (Action::Allow, Action::Allow) => Action::Allow,
            Self::Scrub => Action::Redact,
        }
    }
}

/// Plain text, or a JSON string, whose escapes must survive around an edit.
pub(crate) trait Editable {
    fn text(&self) -> Cow<'_, str>;
    /// The ranges ascend and do not overlap.
    fn edit(&mut self, edits: impl Iterator<Item = (Range<usize>, String)>);
}

impl Editable for Cow<'_, str> {
    fn text(&self) -> Cow<'_, str> {
        Cow::Borrowed(self)
    }

    fn edit(&mut self, edits: impl Iterator<Item = (Range<usize>, String)>) {
        let mut out = String::with_capacity(self.len());
        let mut copied = 0;
        for (span, replacement) in edits {
            out.extend([&self[copied..span.start], &replacement]);
            copied = span.end;
        }
        *self = Cow::Owned(out + &self[copied..]);
    }
}

/// Overlapping findings become one, named after the first.
fn merge_overlaps(mut cuts: Vec<(Range<usize>, &str)>) -> Vec<(Range<usize>, &str)> {
    cuts.sort_by_key(|(span, _)| (span.start, std::cmp::Reverse(span.end)));
    cuts.dedup_by(|(next, _), (kept, _)| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    cuts
}
