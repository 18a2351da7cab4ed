//! What every memory passes on its way in: limits, redaction and the placement policy.

use std::collections::HashMap;

use chrono::TimeDelta;
use ctxstore_json::{Json, Limits, value::to_tree};
use ctxstore_platform::{Error, Result, check, record::Step};
use ctxstore_policy::{AppPolicy, Item, MemoryItem, MemoryKind, Retention, Rule, Ttl};
use ctxstore_proto::common::Value;
use ctxstore_redact::{Outcome, Role};
use prost_types::Timestamp;

use crate::memory::{Kind, MAX_SOURCES, Memory, Metadata, Raw, Time};

pub const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_METADATA_BYTES: usize = 64 << 10;
const MAX_FILE_NAME_BYTES: usize = 1024;
/// More than a search reads, so that a secret which lies across the end of that is still found whole.
const SCREENED_QUERY_BYTES: usize = 32 << 10;

/// The text in either of its fields, if there is one.
pub fn text(plain: &str, json: &str) -> Result<Option<Raw>> {
    let text = match (plain, json) {
        ("", "") => return Ok(None),
        (plain, "") => Json::from(plain),
        ("", json) => Json::parse_within(json, &mut Limits { depth: 1, nodes: 1 })
            .ok()
            .filter(|json| json.as_str().is_some())
            .ok_or_else(|| Error::invalid("text_json", "must be a JSON string, quotes included"))?,
        _ => return Err(Error::invalid("text_json", "cannot be set along with text")),
    };
    let decoded = text.as_text().unwrap_or_default();
    if decoded.len() > MAX_TEXT_BYTES {
        return Err(Error::too_large("text", "1 MiB"));
    }
    if decoded.trim().is_empty() {
        return Err(Error::invalid("text", "must not be blank"));
    }
    Ok(Some(spelt_one_way(&text)))
}

/// A query is often the user's message as it was typed, and it goes to the embedding model.
pub fn query(policy: &AppPolicy, query: &str) -> String {
    policy.redactor().scrub(&query[..query.floor_char_boundary(SCREENED_QUERY_BYTES)]).into_owned()
}

/// Clients escape text differently, and equal texts must compare equal.
pub fn spelt_one_way(text: &Json<'_>) -> Raw {
    match text.as_str().and_then(|text| text.decode_exact()) {
        Some(exact) => Raw::new(&Json::from(&*exact)),
        None => Raw::new(text),
    }
}

pub fn metadata(values: &HashMap<String, Value>) -> Result<Metadata> {
    let mut limits = Limits { nodes: MAX_METADATA_BYTES, ..Limits::default() };
    let entry = |(key, value): (&String, &Value)| {
        let json = to_tree(value, &mut limits).map_err(|error| Error::invalid("metadata", error))?;
        Ok((key.clone(), spelt_one_way(&json)))
    };
    let metadata = values.iter().map(entry).collect::<Result<_>>()?;
    check_metadata(&metadata).map(|()| metadata)
}

pub fn check_metadata(metadata: &Metadata) -> Result<()> {
    let bytes: usize = metadata.iter().map(|(key, value)| key.len() + value.get().len() + 4).sum();
    if bytes > MAX_METADATA_BYTES { Err(Error::too_large("metadata", "64 KiB")) } else { Ok(()) }
}

/// The category that a caller named, in its field or else in the metadata.
pub fn category(given: &str, metadata: &Metadata) -> String {
    let in_metadata = || Some(metadata.get("category")?.json().as_text()?.into_owned());
    if given.is_empty() { in_metadata().unwrap_or_default() } else { given.into() }
}

pub fn time(field: &str, time: Option<Timestamp>) -> Result<Option<Time>> {
    time.map(|time| check::time(field, time).map(Time::from)).transpose()
}

/// Says which item of a request an error is about.
pub fn within(parent: impl std::fmt::Display) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Invalid { field, problem } => Error::Invalid { field: format!("{parent}.{field}"), problem },
        Error::TooLarge { field, limit } => Error::TooLarge { field: format!("{parent}.{field}"), limit },
        other => other,
    }
}

impl Memory {
    /// Checks its names, and redacts its text and metadata. Returns the kinds that were redacted.
    pub fn clean(&mut self, policy: &AppPolicy, step: &mut Step) -> Result<Vec<String>> {
        self.check_names()?;
        let (redactor, mut found) = (policy.redactor(), Outcome::default());
        let mut redact = |key: &str, raw: &Raw| -> Result<Option<Raw>> {
            let mut json = Json::parse(raw.get()).map_err(|error| Error::invalid("metadata", error))?;
            let mut outcome = redactor.json_under(key, &mut json, Role::Message)?;
            // Memory is indexed and embedded, so what another home would encrypt is redacted here.
            if outcome.seal {
                outcome.merge(redactor.scrub_json_under(key, &mut json));
            }
            let changed = !outcome.redacted.is_empty();
            found.merge(outcome);
            Ok(changed.then(|| Raw::new(&json)))
        };
        if let Some(text) = redact("", &self.text)? {
            self.text = text;
        }
        for (key, value) in std::mem::take(&mut self.metadata) {
            let value = redact(&key, &value)?.unwrap_or(value);
            self.metadata.insert(redactor.scrub(&key).into_owned(), value);
        }
        if let std::borrow::Cow::Owned(label) = redactor.scrub(&self.category) {
            self.category = label;
        }
        found.redacted.iter().for_each(|kind| _ = step.redacted(kind));
        Ok(found.redacted)
    }

    fn check_names(&self) -> Result<()> {
        let own = [("id", &self.id), ("category", &self.category), ("author", &self.author), ("role", &self.role)];
        let sources = self.sources.iter().flat_map(|s| [("sources.session", &s.session), ("sources.event", &s.event)]);
        let file =
            self.artifact.iter().flat_map(|a| [("artifact.session", &a.session), ("artifact.mime_type", &a.mime_type)]);
        for (field, name) in
            own.into_iter().chain([("tool", &self.tool), ("topic", &self.topic)]).chain(sources).chain(file)
        {
            check::name(field, name, check::MAX_ID_BYTES)?;
        }
        if self.sources.len() > MAX_SOURCES {
            return Err(Error::too_large("sources", MAX_SOURCES));
        }
        match &self.artifact {
            Some(file) if file.name.is_empty() => Err(Error::invalid("artifact.name", "must not be empty")),
            Some(file) if file.version < 0 => Err(Error::invalid("artifact.version", "must not be negative")),
            Some(file) => check::name("artifact.name", &file.name, MAX_FILE_NAME_BYTES).map(drop),
            None => Ok(()),
        }
    }

    /// Files it under its category of the policy, if the policy allows it, and gives that category's retention.
    pub fn place(&mut self, policy: &AppPolicy, step: &mut Step) -> Result<Option<Retention>> {
        let item = MemoryItem {
            kind: match self.kind {
                Kind::Turn => MemoryKind::Turn,
                Kind::Fact => MemoryKind::Fact,
                Kind::Procedure => MemoryKind::Procedure,
            },
            author: &self.author,
            topic: &self.topic,
            category: &self.category,
            raw_tool_response: !self.tool.is_empty(),
            tool: &self.tool,
        };
        let Some(category) = step.place(policy, &Item::Memory(item))? else { return Ok(None) };
        self.category.clone_from(&category.name);
        let sessionless = self.direct || self.sources.iter().any(|source| source.session.is_empty());
        if category.retention == Some(Retention::Session) && sessionless {
            let (rule, name) = (Rule::WrongLifetime.name(), &category.name);
            step.violation(rule);
            if !policy.report_only {
                let why = format!("policy rule {rule}: a memory of category `{name}` must name its source session");
                return Err(Error::refused("POLICY_VIOLATION", why));
            }
        }
        Ok(category.retention)
    }

    /// Starts its lifetime: that of its category, or else `ttl`.
    pub fn keep_for(&mut self, retention: Option<Retention>, ttl: Option<Ttl>, now: Time) {
        let ttl = match retention {
            Some(Retention::Duration(ttl)) => Some(ttl),
            Some(_) => None,
            None => ttl,
        };
        let millis = ttl.map(|ttl| ttl.duration.as_millis() as i64);
        self.session_bound = retention == Some(Retention::Session);
        self.expire_time = millis.map(|millis| now + TimeDelta::milliseconds(millis));
        self.idle_millis = millis.filter(|_| ttl.is_some_and(|ttl| ttl.since_last_use));
    }
}
