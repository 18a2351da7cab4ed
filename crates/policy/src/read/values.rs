//! Reads typed values from YAML nodes. A bad value is noted and reading goes on, so one run finds every mistake.

use std::time::Duration;

use super::yaml::{Node, Value};
use crate::category::Ttl;
use crate::problem::Problem;

const MAX_DURATION: Duration = Duration::from_secs(100 * 366 * 86_400);

#[derive(Default)]
pub struct Reader {
    pub problems: Vec<Problem>,
}

/// A value with the key that it is under.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub key: &'static str,
    pub line: usize,
    pub node: &'a Node,
}

#[derive(Default)]
pub struct Fields<'a> {
    pub line: usize,
    fields: Vec<Field<'a>>,
}

impl<'a> Fields<'a> {
    pub fn get(&self, key: &str) -> Option<Field<'a>> {
        self.fields.iter().find(|field| field.key == key).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = Field<'a>> {
        self.fields.iter().copied()
    }
}

impl<'a> Field<'a> {
    /// The items of a list. A single value counts as a list of one.
    pub fn items(self) -> Vec<Self> {
        match &self.node.value {
            Value::List(items) => items.iter().map(|node| Self { key: self.key, line: node.line, node }).collect(),
            _ => vec![self],
        }
    }

    pub fn is_map(self) -> bool {
        matches!(self.node.value, Value::Map(_))
    }

    pub fn is_word(self, word: &str) -> bool {
        matches!(&self.node.value, Value::Text(text) if fold(text) == fold(word))
    }
}

/// Keys and keywords ignore letter case and the choice of `_`, `-` or a space.
fn fold(word: &str) -> String {
    word.chars()
        .filter(|letter| !matches!(letter, '_' | '-') && !letter.is_whitespace())
        .flat_map(char::to_lowercase)
        .collect()
}

/// Text from the file, safe to print on a terminal.
pub fn quote(text: &str) -> String {
    let shown = text.chars().take(80).map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() });
    format!("`{}`", shown.collect::<String>())
}

pub fn closest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let word = fold(word);
    let scored = known.iter().map(|&name| (strsim::jaro_winkler(&word, &fold(name)), name));
    scored.filter(|(score, _)| *score > 0.85).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

fn suggest(word: &str, known: &[&str]) -> String {
    match closest(word, known) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("use one of: {}", known.join(", ")),
    }
}

impl Reader {
    pub fn problem(&mut self, line: usize, message: impl Into<String>) {
        self.problems.push(Problem { line, message: message.into() });
    }

    fn fail<T>(&mut self, line: usize, message: String) -> Option<T> {
        self.problem(line, message);
        None
    }

    /// The entries of a mapping that may hold only `known` keys. An absent or empty one has none.
    pub fn fields<'a>(&mut self, field: Option<Field<'a>>, known: &[&'static str]) -> Fields<'a> {
        let Some(field) = field else { return Fields::default() };
        let mut found = Fields { line: field.line, fields: Vec::new() };
        let entries = match &field.node.value {
            Value::Map(entries) => &entries[..],
            Value::Null => &[],
            _ => {
                self.problem(field.line, format!("`{}` takes keys, such as `{}: ...`", field.key, known[0]));
                &[]
            }
        };
        let mut merged = Vec::new();
        for (name, node) in entries {
            let line = name.line;
            let Value::Text(name) = &name.value else {
                self.problem(line, "a key must be a word");
                continue;
            };
            if &**name == "<<" {
                merged.extend(Field { key: field.key, line, node }.items());
            } else if let Some(&key) = known.iter().find(|key| fold(key) == fold(name)) {
                match found.get(key) {
                    Some(first) => self.problem(line, format!("`{key}` is already set on line {}", first.line)),
                    None => found.fields.push(Field { key, line, node }),
                }
            } else {
                self.problem(line, format!("unknown key {}; {}", quote(name), suggest(name, known)));
            }
        }
        for base in merged {
            let inherited = self.fields(Some(base), known).fields;
            let new: Vec<_> = inherited.into_iter().filter(|field| found.get(field.key).is_none()).collect();
            found.fields.extend(new);
        }
        found
    }

    pub fn required<'a>(&mut self, fields: &Fields<'a>, key: &str, owner: &str) -> Option<Field<'a>> {
        fields.get(key).or_else(|| self.fail(fields.line, format!("{owner} needs `{key}`")))
    }

    /// Text exactly as written.
    pub fn verbatim<'a>(&mut self, field: Option<Field<'a>>) -> Option<&'a str> {
        let Field { key, line, node } = field?;
        match &node.value {
            Value::Text(text) if !text.trim().is_empty() => Some(text),
            Value::Text(_) | Value::Null => self.fail(line, format!("`{key}` has no value")),
            Value::List(_) => self.fail(line, format!("`{key}` takes one value, not a list")),
            Value::Map(_) => self.fail(line, format!("`{key}` takes text; put it in quotes if it holds `:` or `{{`")),
        }
    }

    pub fn text<'a>(&mut self, field: Option<Field<'a>>) -> Option<&'a str> {
        self.verbatim(field).map(str::trim)
    }

    pub fn choice<T: Copy>(&mut self, field: Option<Field<'_>>, options: &[(&str, T)]) -> Option<T> {
        let (field, word) = (field?, self.text(field)?);
        options.iter().find(|(name, _)| field.is_word(name)).map(|&(_, value)| value).or_else(|| {
            let names: Vec<&str> = options.iter().map(|&(name, _)| name).collect();
            self.fail(field.line, format!("`{}` cannot be {}; {}", field.key, quote(word), suggest(word, &names)))
        })
    }

    /// False if absent.
    pub fn flag(&mut self, field: Option<Field<'_>>) -> bool {
        let words = [("true", true), ("false", false), ("yes", true), ("no", false), ("on", true), ("off", false)];
        self.choice(field, &words).unwrap_or(false)
    }

    pub fn count(&mut self, field: Option<Field<'_>>, least: u32) -> Option<u32> {
        let (Field { key, line, .. }, text) = (field?, self.text(field)?);
        let most = i32::MAX.unsigned_abs();
        let count = text.replace('_', "").parse().ok().filter(|count| (least..=most).contains(count));
        count.or_else(|| {
            self.fail(line, format!("`{key}` takes a whole number from {least} to {most}, not {}", quote(text)))
        })
    }

    pub fn duration(&mut self, field: Option<Field<'_>>) -> Option<Duration> {
        let text = self.text(field)?;
        self.parse_duration(field?, text, "a duration such as `90s` or `10 minutes`")
    }

    /// `30d` or `30d since last use`. `expected` says what else the key takes.
    pub fn ttl(&mut self, field: Option<Field<'_>>, expected: &str) -> Option<Ttl> {
        let text = self.text(field)?;
        let since = text.to_ascii_lowercase().find("since").filter(|&at| fold(&text[at..]) == "sincelastuse");
        let expected = format!("{expected}a duration such as `30d` or `12h since last use`");
        let duration = self.parse_duration(field?, &text[..since.unwrap_or(text.len())], &expected)?;
        Some(Ttl { duration, since_last_use: since.is_some() })
    }

    fn parse_duration(&mut self, Field { key, line, .. }: Field<'_>, text: &str, expected: &str) -> Option<Duration> {
        let text = text.trim();
        if text.split(|letter: char| !letter.is_alphabetic()).any(|unit| unit == "M") {
            return self.fail(line, format!("{} could be minutes or months; write the unit out", quote(text)));
        }
        match humantime::parse_duration(&text.to_lowercase()) {
            Ok(duration) if (Duration::from_secs(1)..=MAX_DURATION).contains(&duration) => Some(duration),
            Ok(_) => self.fail(line, format!("`{key}` must be between 1 second and 100 years")),
            Err(_) => self.fail(line, format!("`{key}` takes {expected}, not {}", quote(text))),
        }
    }
}
