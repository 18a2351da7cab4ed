//! One revision of a memory. Its JSON is both the stored and the exported form.

use std::{borrow::Cow, collections::BTreeMap, time::SystemTime};

use aws_lc_rs::digest::{SHA256, digest};
use chrono::{DateTime, TimeDelta, Utc};
use ctxstore_json::Json;
use ctxstore_platform::{Error, Result, db::Row};
use ctxstore_proto::memory as pb;
use prost_types::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub type Time = DateTime<Utc>;

pub const NOT_FOUND: Error = Error::NotFound("memory");
pub const MAX_SOURCES: usize = 100;

/// JSON text, which can hold a lone surrogate and keeps the spelling of numbers.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Raw(Box<RawValue>);

pub type Metadata = BTreeMap<String, Raw>;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// Names the row within its scope.
    #[serde(skip)]
    pub key: i64,
    pub id: String,
    pub revision: i64,
    /// There is a later revision.
    #[serde(skip_serializing_if = "is_default")]
    pub outdated: bool,
    pub kind: Kind,
    /// A JSON string.
    pub text: Raw,
    #[serde(skip_serializing_if = "is_default")]
    pub category: String,
    #[serde(skip_serializing_if = "is_default")]
    pub author: String,
    #[serde(skip_serializing_if = "is_default")]
    pub role: String,
    #[serde(skip_serializing_if = "is_default")]
    pub topic: String,
    /// The text is this tool's raw response.
    #[serde(skip_serializing_if = "is_default")]
    pub tool: String,
    #[serde(skip_serializing_if = "is_default")]
    pub metadata: Metadata,
    #[serde(skip_serializing_if = "is_default")]
    pub artifact: Option<Box<Artifact>>,
    #[serde(skip_serializing_if = "is_default")]
    pub sources: Vec<Source>,
    /// It was also given with no source, so it outlives those that it has.
    #[serde(skip_serializing_if = "is_default")]
    pub direct: bool,
    /// A turn's place in its session.
    #[serde(skip_serializing_if = "is_default")]
    pub position: i64,
    pub time: Time,
    /// When this revision took over from the one before.
    #[serde(skip_serializing_if = "is_default")]
    pub since: Option<Time>,
    pub update_time: Time,
    #[serde(skip_serializing_if = "is_default")]
    pub retirement: Option<Box<Retirement>>,
    /// In the database it has a column instead.
    #[serde(skip_serializing_if = "is_default")]
    pub expire_time: Option<Time>,
    /// It lives this long after each use.
    #[serde(skip_serializing_if = "is_default")]
    pub idle_millis: Option<i64>,
    /// It goes when its source sessions do.
    #[serde(skip_serializing_if = "is_default")]
    pub session_bound: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Turn = 1,
    #[default]
    Fact = 2,
    Procedure = 3,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub session: String,
    pub event: String,
    /// When it reached this service. The end of a session spares what came later.
    pub taken: Time,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Artifact {
    pub name: String,
    pub version: i64,
    pub session: String,
    pub mime_type: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Retirement {
    pub cause: Cause,
    pub by: String,
    pub time: Time,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    Corrected = 1,
    Superseded = 2,
    Rewound = 3,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Raw {
    pub fn new(json: &Json<'_>) -> Self {
        Self(RawValue::from_string(json.to_string()).expect("a tree writes valid JSON"))
    }

    pub fn get(&self) -> &str {
        self.0.get()
    }

    /// Null for what does not parse, which screening keeps out of the store.
    pub fn json(&self) -> Json<'_> {
        Json::parse(self.get()).unwrap_or_default()
    }
}

impl PartialEq for Raw {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

impl Memory {
    /// From a row that starts with `key, body, expire_time`.
    pub fn from_row(row: &Row) -> Result<Self> {
        let expire_time = row.get::<_, Option<SystemTime>>(2).map(Time::from);
        Ok(Self { key: row.get(0), expire_time, ..parse(row.get(1))? })
    }

    /// With U+FFFD for each lone surrogate.
    pub fn text(&self) -> Cow<'_, str> {
        match self.text.get().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(plain) if !plain.contains('\\') => plain.into(),
            _ => self.text.json().as_text().unwrap_or_default().into_owned().into(),
        }
    }

    /// The same for facts that differ only in letter case, blanks and a full stop. A turn has none.
    pub fn digest(&self) -> Option<i64> {
        (self.kind != Kind::Turn).then(|| {
            let words = self.text().to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
            let hash = digest(&SHA256, words.trim_end_matches('.').as_bytes());
            i64::from_le_bytes(*hash.as_ref().first_chunk().expect("a hash is longer than that"))
        })
    }

    pub fn is_live(&self) -> bool {
        !self.outdated && self.retirement.is_none()
    }

    pub fn is_expired(&self, now: Time) -> bool {
        self.expire_time.is_some_and(|expiry| expiry <= now)
    }

    /// What a rewind undid was never true.
    pub fn was_true(&self, at: Time) -> bool {
        self.since.unwrap_or(self.time) <= at
            && self.retirement.as_ref().is_none_or(|end| at < end.time && end.cause != Cause::Rewound)
    }

    pub fn retire(&mut self, cause: Cause, by: &str, time: Time) {
        self.retirement = Some(Box::new(Retirement { cause, by: by.into(), time }));
    }

    /// When it would expire if it were used now, if use is what keeps it.
    pub fn expiry_after_use(&self, now: Time) -> Option<Time> {
        self.idle_millis.map(|idle| now + TimeDelta::milliseconds(idle))
    }

    pub fn says_the_same(&self, other: &Self) -> bool {
        (self.kind, &self.text, &self.category, &self.metadata, self.time)
            == (other.kind, &other.text, &other.category, &other.metadata, other.time)
            && (&self.author, &self.role, &self.artifact) == (&other.author, &other.role, &other.artifact)
    }

    /// Adds where a repeat of this memory came from.
    pub fn gain_sources(&mut self, repeat: &Self) {
        self.direct |= repeat.direct;
        for source in &repeat.sources {
            let same = |known: &Source| (&known.session, &known.event) == (&source.session, &source.event);
            match self.sources.iter().position(same) {
                Some(at) => self.sources[at].taken = self.sources[at].taken.max(source.taken),
                None if self.sources.len() < MAX_SOURCES => self.sources.push(source.clone()),
                None => {}
            }
        }
    }

    /// Roughly what it holds on the heap.
    pub fn bytes(&self) -> usize {
        let names = [&self.id, &self.category, &self.author, &self.role, &self.topic, &self.tool];
        let sources = self.sources.iter().map(|source| source.session.len() + source.event.len());
        let metadata = self.metadata.iter().map(|(key, value)| key.len() + value.get().len() + 64);
        size_of::<Self>()
            + self.text.get().len()
            + names.iter().map(|name| name.len()).sum::<usize>()
            + self.sources.capacity() * size_of::<Source>()
            + sources.chain(metadata).sum::<usize>()
            + if self.metadata.is_empty() { 0 } else { 448 }
            + self.artifact.as_ref().map_or(0, |file| size_of::<Artifact>() + file.name.len() + file.session.len())
    }

    pub fn to_wire(&self, app_wide: bool) -> pb::Memory {
        let inexact =
            self.text.get().contains("\\u") && self.text.json().as_str().is_some_and(|s| s.has_lone_surrogate());
        let value = |(key, value): (&String, &Raw)| (key.clone(), ctxstore_json::value::from_json(value.get()));
        let source = |source: &Source| pb::Source { session: source.session.clone(), event: source.event.clone() };
        pb::Memory {
            id: self.id.clone(),
            text: self.text().into_owned(),
            text_json: if inexact { self.text.get().into() } else { String::new() },
            kind: self.kind as i32,
            category: self.category.clone(),
            author: self.author.clone(),
            role: self.role.clone(),
            time: Some(timestamp(self.time)),
            metadata: self.metadata.iter().map(value).collect(),
            sources: self.sources.iter().map(source).collect(),
            artifact: self.artifact.as_deref().cloned().map(|Artifact { name, version, session, mime_type }| {
                pb::ArtifactVersion { name, version, session, mime_type }
            }),
            revision: self.revision,
            update_time: Some(timestamp(self.update_time)),
            expire_time: self.expire_time.map(timestamp),
            retirement: self.retirement.as_ref().map(|end| pb::Retirement {
                cause: end.cause as i32,
                by: end.by.clone(),
                time: Some(timestamp(end.time)),
            }),
            app_wide,
            topic: self.topic.clone(),
        }
    }
}

/// Reads JSON that this service stored. The parser's own message could quote it.
pub fn parse<'a, T: Deserialize<'a>>(stored: &'a str) -> Result<T> {
    serde_json::from_str(stored).map_err(|_| Error::internal("a stored memory cannot be read"))
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("memories are plain data")
}

fn timestamp(time: Time) -> Timestamp {
    SystemTime::from(time).into()
}
