//! One boundary that a call crossed.

use std::{
    borrow::Cow,
    time::{Duration, SystemTime},
};

use ctxstore_policy::Item;
use ctxstore_proto::admin::placement::{self, Item as Placed};
use ctxstore_redact::Redactor;

/// A batch may have thousands of keys; a record keeps the first few, and the counts tell the rest.
const MAX_NAMES: usize = 32;
const MAX_NAME_BYTES: usize = 1024;
const MAX_PLACEMENTS: usize = 1000;

#[derive(Default)]
pub struct Step {
    /// Such as `session.append`.
    pub operation: &'static str,
    pub invocation: String,
    pub agent: String,
    pub parent_agent: String,
    /// State keys, file names or tool names. They are redacted before they leave the process.
    pub names: Vec<String>,
    /// Categories of the placement policy.
    pub categories: Vec<String>,
    /// Rules of the placement policy that were broken, whether or not it is enforced.
    pub violations: Vec<String>,
    /// Kinds of sensitive text that were redacted.
    pub redacted: Vec<String>,
    /// Counts and versions.
    pub numbers: Vec<(&'static str, i64)>,
    pub labels: Vec<(&'static str, &'static str)>,
    /// What was put to the placement policy, so that another policy can be tried on it later.
    pub placements: Vec<Placed>,
    /// The start and length of a step that a client reported.
    pub timing: Option<(SystemTime, Duration)>,
}

impl Step {
    pub fn new(operation: &'static str) -> Self {
        Self { operation, ..Self::default() }
    }

    pub fn number(&mut self, name: &'static str, value: impl TryInto<i64>) -> &mut Self {
        self.numbers.push((name, value.try_into().unwrap_or(i64::MAX)));
        self
    }

    pub fn label(&mut self, name: &'static str, value: &'static str) -> &mut Self {
        self.labels.push((name, value));
        self
    }

    pub fn name(&mut self, name: &str) -> &mut Self {
        add(&mut self.names, name);
        self
    }

    pub fn category(&mut self, category: &str) -> &mut Self {
        add(&mut self.categories, category);
        self
    }

    pub fn violation(&mut self, rule: &str) -> &mut Self {
        add(&mut self.violations, rule);
        self
    }

    pub fn redacted(&mut self, kind: &str) -> &mut Self {
        add(&mut self.redacted, kind);
        self
    }

    pub(crate) fn placed(&mut self, item: &Item<'_>) {
        if self.placements.len() == MAX_PLACEMENTS {
            return self.count_omitted("placements_omitted");
        }
        let placed = describe(item);
        if !self.placements.contains(&placed) {
            self.placements.push(placed);
        }
    }

    pub(crate) fn count_omitted(&mut self, name: &'static str) {
        match self.numbers.iter_mut().find(|(known, _)| *known == name) {
            Some((_, count)) => *count += 1,
            None => self.numbers.push((name, 1)),
        }
    }

    /// Redacts every name that a caller chose. The invocation's id stays, since records are found by it.
    pub(super) fn scrub(&mut self, redactor: &Redactor) {
        let scrub = |name: &mut String| {
            if !name.is_empty()
                && let Cow::Owned(clean) = redactor.scrub(name)
            {
                *name = clean;
            }
        };
        self.names.iter_mut().chain([&mut self.agent, &mut self.parent_agent]).for_each(scrub);
        for placed in &mut self.placements {
            match placed {
                Placed::Event(e) => e.tools.iter_mut().chain([&mut e.author, &mut e.category]).for_each(scrub),
                Placed::StateKey(key) => scrub(key),
                Placed::Memory(m) => {
                    [&mut m.author, &mut m.topic, &mut m.category, &mut m.tool].into_iter().for_each(scrub);
                }
                Placed::Artifact(a) => [&mut a.name, &mut a.category].into_iter().for_each(scrub),
            }
        }
    }
}

fn add(list: &mut Vec<String>, item: &str) {
    if list.len() < MAX_NAMES && !list.iter().any(|known| known == item) {
        list.push(bounded(item));
    }
}

/// A long name is left out whole: half a secret would pass the redactor.
fn bounded(name: &str) -> String {
    if name.len() <= MAX_NAME_BYTES { name } else { "[too long]" }.to_owned()
}

fn describe(item: &Item<'_>) -> Placed {
    match item {
        Item::Event(event) => Placed::Event(placement::Event {
            kinds: event.kinds.iter().map(|kind| kind.name().into()).collect(),
            author: bounded(event.author),
            tools: event.tools.iter().take(MAX_NAMES).map(|tool| bounded(tool)).collect(),
            category: bounded(event.category),
            provider_handle: event.provider_handle,
        }),
        Item::State { key } => Placed::StateKey(bounded(key)),
        Item::Memory(memory) => Placed::Memory(placement::Memory {
            kind: memory.kind.name().into(),
            author: bounded(memory.author),
            topic: bounded(memory.topic),
            category: bounded(memory.category),
            raw_tool_response: memory.raw_tool_response,
            tool: bounded(memory.tool),
        }),
        Item::Artifact(artifact) => Placed::Artifact(placement::Artifact {
            name: bounded(artifact.name),
            user_scoped: artifact.user_scoped,
            category: bounded(artifact.category),
            sensitive: artifact.sensitive,
            explicit_retention: artifact.explicit_retention,
        }),
    }
}
