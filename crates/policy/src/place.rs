//! Decides a write's category, and whether it breaks a rule.

use std::fmt;

use crate::app::{AppPolicy, ProviderStorage};
use crate::category::{Category, Home, Retention};
use crate::glob::{Glob, Scope};
use crate::item::{ArtifactItem, EventItem, Item, MemoryItem};

#[derive(Clone, Debug, PartialEq)]
pub struct Decision<'a> {
    /// Always a category of the write's own home.
    pub category: Option<&'a Category>,
    pub violation: Option<Violation>,
    /// A violation refuses the write. Otherwise it is only recorded.
    pub enforced: bool,
}

impl Decision<'_> {
    /// The violation, if the write must be refused for it.
    pub fn refusal(&self) -> Option<&Violation> {
        self.violation.as_ref().filter(|_| self.enforced)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub rule: Rule,
    /// Quotes the policy file, never the caller.
    pub message: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "policy rule {}: {}", self.rule.name(), self.message)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    RawToolResponse,
    SensitiveWithoutRetention,
    WrongHome,
    WrongLifetime,
    ProviderStorageDenied,
    Uncategorized,
}

impl Rule {
    pub fn name(self) -> &'static str {
        match self {
            Self::RawToolResponse => "raw_tool_response",
            Self::SensitiveWithoutRetention => "sensitive_without_retention",
            Self::WrongHome => "wrong_home",
            Self::WrongLifetime => "wrong_lifetime",
            Self::ProviderStorageDenied => "provider_storage_denied",
            Self::Uncategorized => "uncategorized",
        }
    }

    fn broken(self, message: impl Into<String>) -> Violation {
        Violation { rule: self, message: message.into() }
    }
}

type Placed<'a> = (Option<&'a Category>, Option<Violation>);

impl AppPolicy {
    pub fn place(&self, item: &Item<'_>) -> Decision<'_> {
        let (category, violation) = match item {
            _ if !self.governed => (None, None),
            Item::Event(event) => self.place_event(event),
            Item::State { key } => self.place_state(key),
            Item::Memory(memory) => self.place_memory(memory),
            Item::Artifact(artifact) => self.place_artifact(artifact),
        };
        Decision { category, violation, enforced: !self.report_only }
    }

    fn place_event(&self, event: &EventItem<'_>) -> Placed<'_> {
        let matched = self.matching(Home::Event).find(|Category { matcher, .. }| {
            holds(&matcher.event_kinds, |kind| event.kinds.contains(kind))
                && names(&matcher.authors, event.author)
                && holds(&matcher.tools, |glob| event.tools.iter().any(|tool| glob.matches(tool)))
        });
        let (category, misplaced) = self.choose(Home::Event, event.category, matched);
        let denied = (event.provider_handle && self.provider_storage == ProviderStorage::Denied).then(|| {
            Rule::ProviderStorageDenied
                .broken("the event names a conversation stored by the model's provider, which this app denies")
        });
        let missing = || self.require(Home::Event, category).filter(|_| !event.kinds.is_empty());
        (category, denied.or(misplaced).or_else(missing))
    }

    fn place_state(&self, key: &str) -> Placed<'_> {
        let (scope, name) = Scope::of_key(key);
        let matched = self.named(Home::State, |owner, glob| owner == scope && glob.matches(name));
        // `temp:` values are never stored, and frameworks keep keys of their own there.
        if matched.is_some() || scope == Scope::Temp {
            return (matched, None);
        }
        match self.named(Home::State, |owner, glob| owner < scope && !glob.is_catch_all() && glob.matches(name)) {
            Some(narrower) => (Some(narrower), Some(outlives(narrower, "a key", scope))),
            None => (None, self.require(Home::State, None)),
        }
    }

    fn place_memory(&self, memory: &MemoryItem<'_>) -> Placed<'_> {
        // Callers that extract facts themselves have only the category to name a topic with.
        let topic = if memory.topic.is_empty() { memory.category } else { memory.topic };
        let matched = self.matching(Home::Memory).find(|Category { matcher, .. }| {
            holds(&matcher.memory_kinds, |kind| *kind == memory.kind)
                && names(&matcher.authors, memory.author)
                && names(&matcher.tools, memory.tool)
                && holds(&matcher.topics, |known| known == topic)
        });
        let (category, misplaced) = self.choose(Home::Memory, memory.category, matched);
        let claimed = || {
            let mut elsewhere = self.categories.iter().filter(|category| category.home != Home::Memory);
            let owner = elsewhere.find(|category| category.matcher.topics.iter().any(|known| known == topic))?;
            Some(wrong_home(owner, Home::Memory))
        };
        let invited = self.memory.tool_results
            || category.is_some_and(|category| category.matcher.tools.iter().any(|glob| glob.matches(memory.tool)));
        let raw = (memory.raw_tool_response && !invited).then(|| {
            Rule::RawToolResponse
                .broken("a raw tool response may not enter long-term memory; save what it showed instead")
        });
        (category, raw.or(misplaced).or_else(claimed).or_else(|| self.require(Home::Memory, category)))
    }

    fn place_artifact(&self, artifact: &ArtifactItem<'_>) -> Placed<'_> {
        let (scope, name) = Scope::of_file(artifact.name);
        let scope = if artifact.user_scoped { Scope::User } else { scope };
        let name = name.to_lowercase();
        let exact = self.named(Home::Artifact, |owner, glob| owner == scope && glob.matches(&name));
        // `passport*` also covers `user:passport.pdf`, unless a `user:` pattern says more than "everything".
        let specific = |wanted: Scope| {
            self.named(Home::Artifact, |owner, glob| owner == wanted && !glob.is_catch_all() && glob.matches(&name))
        };
        let matched = match (scope, specific(scope)) {
            (Scope::User, None) => specific(Scope::Session).filter(|base| base.sensitive || exact.is_none()).or(exact),
            _ => exact,
        };
        let (category, misplaced) = self.choose(Home::Artifact, artifact.category, matched);
        let retention = category.and_then(|category| category.retention);
        let outliving = category
            .filter(|_| scope == Scope::User && retention == Some(Retention::Session))
            .map(|category| outlives(category, "a name", scope));
        let sensitive = artifact.sensitive || category.is_some_and(|category| category.sensitive);
        let unbounded = (sensitive && retention.is_none() && !artifact.explicit_retention).then(|| {
            Rule::SensitiveWithoutRetention
                .broken("a sensitive artifact must be saved with an explicit retention class")
        });
        (category, misplaced.or(outliving).or(unbounded).or_else(|| self.require(Home::Artifact, category)))
    }

    fn matching(&self, home: Home) -> impl Iterator<Item = &Category> {
        self.categories.iter().filter(move |category| category.home == home && category.has_conditions())
    }

    fn named(&self, home: Home, test: impl Fn(Scope, &Glob) -> bool) -> Option<&Category> {
        self.matching(home).find(|category| category.matcher.names.iter().any(|(scope, glob)| test(*scope, glob)))
    }

    /// The caller's choice wins, except that it cannot take a write out of a sensitive category.
    fn choose<'a>(&'a self, home: Home, explicit: &str, matched: Option<&'a Category>) -> Placed<'a> {
        match self.category(explicit) {
            Some(named) if named.home != home => (matched, Some(wrong_home(named, home))),
            Some(named) if named.sensitive || !matched.is_some_and(|matched| matched.sensitive) => (Some(named), None),
            None if self.strict && !explicit.is_empty() => {
                (matched, Some(Rule::Uncategorized.broken("this app is strict, and has no category of the given name")))
            }
            _ => (matched, None),
        }
    }

    fn require(&self, home: Home, category: Option<&Category>) -> Option<Violation> {
        (self.strict && category.is_none()).then(|| {
            let what = if home == Home::State { "state key" } else { home.name() };
            Rule::Uncategorized.broken(format!("this app is strict, and no category matches this {what}"))
        })
    }
}

fn holds<T>(conditions: &[T], test: impl Fn(&T) -> bool) -> bool {
    conditions.is_empty() || conditions.iter().any(test)
}

fn names(globs: &[Glob], name: &str) -> bool {
    holds(globs, |glob| !name.is_empty() && glob.matches(name))
}

fn wrong_home(category: &Category, tried: Home) -> Violation {
    let (name, home) = (&category.name, category.home.name());
    Rule::WrongHome.broken(format!("the home of category `{name}` is {home}, not {}", tried.name()))
}

fn outlives(category: &Category, what: &str, scope: Scope) -> Violation {
    let (name, prefix) = (&category.name, scope.describe());
    Rule::WrongLifetime
        .broken(format!("{what} with {prefix} lasts longer or reaches further than category `{name}` allows"))
}
