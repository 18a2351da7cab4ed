//! One app's policy and settings.

use std::time::Duration;

use ctxstore_redact::Redactor;

use crate::category::{Category, Ttl};

/// The default allows everything, expires nothing and redacts the default kinds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AppPolicy {
    /// An entry of the policy file covers this app.
    pub governed: bool,
    /// Violations are recorded, but the write goes ahead.
    pub report_only: bool,
    /// Whatever has no category is a violation.
    pub strict: bool,
    pub provider_storage: ProviderStorage,
    pub sessions: SessionSettings,
    pub memory: MemorySettings,
    pub artifacts: ArtifactSettings,
    pub compaction: CompactionSettings,
    pub(crate) categories: Vec<Category>,
    pub(crate) redactor: Redactor,
}

impl AppPolicy {
    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    /// In the order of the file.
    pub fn categories(&self) -> &[Category] {
        &self.categories
    }

    pub fn category(&self, name: &str) -> Option<&Category> {
        self.categories.iter().find(|category| category.name == name)
    }
}

/// Whether a model's provider may keep conversations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ProviderStorage {
    #[default]
    Unset,
    Allowed,
    Denied,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SessionSettings {
    /// For sessions created without one.
    pub ttl: Option<Ttl>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MemorySettings {
    pub ingest: Ingest,
    /// What extraction looks for. Empty leaves the choice to the service.
    pub topics: Vec<Topic>,
    /// Topics whose home is not memory, which extraction should leave out.
    pub excluded_topics: Vec<Topic>,
    /// Any tool's raw results may become memories.
    pub tool_results: bool,
    /// For memories whose category and caller give no retention.
    pub ttl: Option<Ttl>,
}

/// What ingesting a session keeps. Facts need a model endpoint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ingest {
    Turns,
    Facts,
    #[default]
    Both,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topic {
    pub name: String,
    /// Its category's description; may be empty.
    pub description: String,
    pub category: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ArtifactSettings {
    /// For artifacts whose category and caller give no retention.
    pub ttl: Option<Ttl>,
    pub max_versions: Option<u32>,
}

/// With no trigger set, nothing is compacted unasked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CompactionSettings {
    /// Trigger: this many new invocations.
    pub interval: Option<u32>,
    /// How many invocations of the previous range to cover again.
    pub overlap: u32,
    /// Trigger: this many tokens in the window.
    pub token_threshold: Option<u32>,
    pub keep_recent_turns: Option<u32>,
    /// Trigger: this long without an append.
    pub lull: Option<Duration>,
    pub model: Option<String>,
    pub prompt: Option<String>,
    /// Summaries are passed on to memory.
    pub to_memory: bool,
}
