//! `CTXSTORE_*` settings, read once before a port is bound. Every bad value is reported, not just the first.

use std::{collections::HashMap, fmt::Display, str::FromStr, time::Duration};

pub struct Settings {
    values: HashMap<String, String>,
    problems: Vec<String>,
}

impl Settings {
    pub fn from_env() -> Self {
        Self::new(std::env::vars_os().filter_map(|(k, v)| Some((k.into_string().ok()?, v.into_string().ok()?))))
    }

    pub fn new(values: impl IntoIterator<Item = (String, String)>) -> Self {
        Self { values: values.into_iter().filter(|(_, v)| !v.trim().is_empty()).collect(), problems: Vec::new() }
    }

    /// Supplies a value, unless the user gave one.
    pub fn set_default(&mut self, name: &str, value: impl Into<String>) {
        if !self.is_set(name) {
            self.set(name, value);
        }
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.values.insert(name.into(), value.into());
    }

    pub fn is_set(&self, name: &str) -> bool {
        self.values.contains_key(name) || self.values.contains_key(&format!("{name}_FILE"))
    }

    /// The names that are set and start with `prefix`.
    pub fn names(&self, prefix: &str) -> Vec<String> {
        self.values.keys().filter(|name| name.starts_with(prefix)).cloned().collect()
    }

    /// The value of `name`, or else the text of the file that `{name}_FILE` names, which is how secrets are mounted.
    pub fn text(&mut self, name: &str) -> Option<String> {
        if let Some(value) = self.values.get(name) {
            return Some(value.clone());
        }
        let name = format!("{name}_FILE");
        let path = self.values.get(&name)?.clone();
        std::fs::read_to_string(&path).map_err(|e| self.problem(&name, format!("cannot read {path}: {e}"))).ok()
    }

    /// The file that `text` would read, for a setting that is followed as it changes.
    pub(crate) fn file(&self, name: &str) -> Option<std::path::PathBuf> {
        self.values.get(&format!("{name}_FILE")).filter(|_| !self.values.contains_key(name)).map(Into::into)
    }

    pub fn optional<T: FromStr<Err: Display>>(&mut self, name: &str) -> Option<T> {
        self.text(name)?.trim().parse().map_err(|e| self.problem(name, e)).ok()
    }

    /// `None` means that a problem was noted, so `finish` will fail.
    pub fn required<T: FromStr<Err: Display>>(&mut self, name: &str, hint: &str) -> Option<T> {
        if !self.is_set(name) {
            self.problem(name, format!("not set; {hint}"));
        }
        self.optional(name)
    }

    pub fn or<T: FromStr<Err: Display>>(&mut self, name: &str, default: T) -> T {
        self.optional(name).unwrap_or(default)
    }

    /// A length of time such as `30s` or `7d`.
    pub fn duration(&mut self, name: &str, default: Duration) -> Duration {
        self.optional::<humantime::Duration>(name).map_or(default, Into::into)
    }

    pub fn problem(&mut self, name: &str, problem: impl Display) {
        let line = format!("{name}: {problem}");
        if !self.problems.contains(&line) {
            self.problems.push(line);
        }
    }

    pub fn finish(self) -> anyhow::Result<()> {
        anyhow::ensure!(self.problems.is_empty(), "{}", self.problems.join("\n"));
        Ok(())
    }
}
