//! A category of context: its home, its lifetime and what it matches.

use std::fmt;
use std::time::Duration;

use ctxstore_redact::Redactor;

use crate::glob::{Glob, Scope};
use crate::item::{EventKind, MemoryKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Event,
    State,
    Memory,
    Artifact,
}

impl Home {
    pub fn name(self) -> &'static str {
        match self {
            Self::Event => "event",
            Self::State => "state",
            Self::Memory => "memory",
            Self::Artifact => "artifact",
        }
    }

    /// The service that holds it.
    pub fn service(self) -> &'static str {
        match self {
            Self::Event | Self::State => "session",
            Self::Memory | Self::Artifact => self.name(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ttl {
    pub duration: Duration,
    /// Counted from the last read or write instead of from creation.
    pub since_last_use: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retention {
    /// Never stored.
    Invocation,
    /// Goes when its session is deleted or expires.
    Session,
    /// Stays until someone deletes it.
    UserManaged,
    Duration(Ttl),
}

impl fmt::Display for Retention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invocation => f.write_str("invocation"),
            Self::Session => f.write_str("session"),
            Self::UserManaged => f.write_str("user-managed"),
            Self::Duration(Ttl { duration, since_last_use }) => {
                match (duration.as_secs() / 86_400, duration.as_secs() % 86_400) {
                    // The library would write 90 days as months, days, hours and minutes.
                    (days @ 1.., 0) => write!(f, "{days}d")?,
                    _ => write!(f, "{}", humantime::format_duration(*duration))?,
                }
                f.write_str(if *since_last_use { " since last use" } else { "" })
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Category {
    pub name: String,
    pub description: String,
    pub home: Home,
    /// `None` leaves it to the caller, and failing that to the app's TTL. Always set for events and state.
    pub retention: Option<Retention>,
    pub sensitive: bool,
    /// For artifacts; overrides the app's.
    pub max_versions: Option<u32>,
    /// For text artifacts. `None` stores them as they come.
    pub redactor: Option<Redactor>,
    pub(crate) matcher: Matcher,
}

/// Every list that is not empty must hold a match. With all of them empty, the category is only chosen by name.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Matcher {
    /// State keys or artifact names.
    pub names: Vec<(Scope, Glob)>,
    pub event_kinds: Vec<EventKind>,
    pub memory_kinds: Vec<MemoryKind>,
    pub authors: Vec<Glob>,
    pub tools: Vec<Glob>,
    /// Outside memory these match nothing: they claim facts on the topic for this home.
    pub topics: Vec<String>,
}

impl Category {
    /// Whether it can match a write that does not name it.
    pub(crate) fn has_conditions(&self) -> bool {
        let Matcher { names, event_kinds, memory_kinds, authors, tools, topics } = &self.matcher;
        names.len() + event_kinds.len() + memory_kinds.len() + authors.len() + tools.len() > 0
            || (self.home == Home::Memory && !topics.is_empty())
    }

    /// Whether this category matches every write that `other` does.
    pub(crate) fn shadows(&self, other: &Self) -> bool {
        fn covers<T>(wide: &[T], narrow: &[T], includes: impl Fn(&T, &T) -> bool) -> bool {
            wide.is_empty() || (!narrow.is_empty() && narrow.iter().all(|one| wide.iter().any(|w| includes(w, one))))
        }
        let (wide, narrow) = (&self.matcher, &other.matcher);
        self.home == other.home
            && self.has_conditions()
            && other.has_conditions()
            && covers(&wide.names, &narrow.names, |a, b| a.0 == b.0 && a.1.includes(&b.1))
            && covers(&wide.event_kinds, &narrow.event_kinds, PartialEq::eq)
            && covers(&wide.memory_kinds, &narrow.memory_kinds, PartialEq::eq)
            && covers(&wide.authors, &narrow.authors, Glob::includes)
            && covers(&wide.tools, &narrow.tools, Glob::includes)
            && (self.home != Home::Memory || covers(&wide.topics, &narrow.topics, PartialEq::eq))
    }
}
