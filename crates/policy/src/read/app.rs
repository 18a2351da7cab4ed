//! Reads one app's entry.

use ctxstore_redact::Redactor;

use super::values::{Field, Fields, Reader, quote};
use crate::app::{
    AppPolicy, ArtifactSettings, CompactionSettings, Ingest, MemorySettings, ProviderStorage, SessionSettings, Topic,
};
use crate::category::{Category, Home};
use crate::item::MemoryKind;

pub const KEYS: &[&str] = &[
    "name",
    "tenant",
    "mode",
    "strict",
    "provider_storage",
    "redaction",
    "sessions",
    "memory",
    "artifacts",
    "compaction",
    "categories",
];

impl Reader {
    pub fn app(&mut self, fields: &Fields<'_>) -> AppPolicy {
        let redactor = self.redactor(fields.get("redaction"), &Redactor::default());
        let problems_before = self.problems.len();
        let categories = self.categories(fields.get("categories"), &redactor);
        let categories_are_sound = self.problems.len() == problems_before;
        let sessions = self.fields(fields.get("sessions"), &["ttl"]);
        let memory = self.fields(fields.get("memory"), &["ingest", "tool_results", "ttl"]);
        let artifacts = self.fields(fields.get("artifacts"), &["ttl", "max_versions"]);
        let storage = [("allowed", ProviderStorage::Allowed), ("denied", ProviderStorage::Denied)];
        let ingest = [("turns", Ingest::Turns), ("facts", Ingest::Facts), ("both", Ingest::Both)];
        let app = AppPolicy {
            governed: true,
            report_only: self.choice(fields.get("mode"), &[("enforce", false), ("report", true)]).unwrap_or(false),
            strict: self.flag(fields.get("strict")),
            provider_storage: self.choice(fields.get("provider_storage"), &storage).unwrap_or_default(),
            sessions: SessionSettings { ttl: self.ttl(sessions.get("ttl"), "") },
            memory: MemorySettings {
                ingest: self.choice(memory.get("ingest"), &ingest).unwrap_or_default(),
                topics: topics(categories.iter().filter(|category| category.home == Home::Memory)),
                excluded_topics: topics(categories.iter().filter(|category| category.home != Home::Memory)),
                tool_results: self.flag(memory.get("tool_results")),
                ttl: self.ttl(memory.get("ttl"), ""),
            },
            artifacts: ArtifactSettings {
                ttl: self.ttl(artifacts.get("ttl"), ""),
                max_versions: self.count(artifacts.get("max_versions"), 1),
            },
            compaction: self.compaction(fields.get("compaction")),
            categories,
            redactor,
        };
        if let Some(strict) = fields.get("strict").filter(|_| app.strict && categories_are_sound) {
            self.check_strict(&app, strict.line, memory.get("ingest"));
        }
        app
    }

    /// Finds settings that ask for writes which the same app would then refuse.
    fn check_strict(&mut self, app: &AppPolicy, line: usize, ingest: Option<Field<'_>>) {
        if app.categories.is_empty() {
            return self.problem(line, "a strict app with no categories refuses every write");
        }
        let accepts = |kind: MemoryKind| {
            let mut categories = app.categories.iter().filter(|category| category.home == Home::Memory);
            categories.any(|Category { matcher, .. }| {
                (matcher.memory_kinds.is_empty() || matcher.memory_kinds.contains(&kind))
                    && (kind != MemoryKind::Turn || matcher.topics.is_empty())
            })
        };
        if let Some(ingest) = ingest {
            for (kind, unless) in [(MemoryKind::Turn, Ingest::Facts), (MemoryKind::Fact, Ingest::Turns)] {
                if app.memory.ingest != unless && !accepts(kind) {
                    let kind = kind.name();
                    self.problem(
                        ingest.line,
                        format!("this strict app ingests {kind}s, but no memory category takes them"),
                    );
                }
            }
        }
        if app.compaction.to_memory && !app.categories.iter().any(|category| category.home == Home::Memory) {
            self.problem(line, "this strict app passes summaries to memory, but has no memory category");
        }
    }

    fn categories(&mut self, field: Option<Field<'_>>, redactor: &Redactor) -> Vec<Category> {
        let mut read: Vec<(usize, Category)> = Vec::new();
        for entry in field.map(Field::items).unwrap_or_default() {
            let Some(category) = self.category(entry, redactor) else { continue };
            let name = quote(&category.name);
            for (line, earlier) in &read {
                let other = format!("{} on line {line}", quote(&earlier.name));
                let shared_topic = category.matcher.topics.iter().find(|topic| earlier.matcher.topics.contains(topic));
                if earlier.name == category.name {
                    self.problem(entry.line, format!("category {name} is already defined on line {line}"));
                } else if earlier.shadows(&category) {
                    self.problem(entry.line, format!("category {name} never matches: {other} takes all it would"));
                } else if let Some(topic) = shared_topic.filter(|_| earlier.home != category.home) {
                    self.problem(entry.line, format!("topic {} already has another home in {other}", quote(topic)));
                }
            }
            read.push((entry.line, category));
        }
        read.into_iter().map(|(_, category)| category).collect()
    }

    fn compaction(&mut self, field: Option<Field<'_>>) -> CompactionSettings {
        let keys =
            ["interval", "overlap", "token_threshold", "keep_recent_turns", "lull", "model", "prompt", "to_memory"];
        let fields = self.fields(field, &keys);
        if let (Some(overlap), None) = (fields.get("overlap"), fields.get("interval")) {
            self.problem(overlap.line, "`overlap` has no effect without `interval`");
        }
        CompactionSettings {
            interval: self.count(fields.get("interval"), 1),
            overlap: self.count(fields.get("overlap"), 0).unwrap_or(0),
            token_threshold: self.count(fields.get("token_threshold"), 1),
            keep_recent_turns: self.count(fields.get("keep_recent_turns"), 0),
            lull: self.duration(fields.get("lull")),
            model: self.text(fields.get("model")).map(str::to_owned),
            prompt: self.text(fields.get("prompt")).map(str::to_owned),
            to_memory: self.flag(fields.get("to_memory")),
        }
    }
}

fn topics<'a>(categories: impl Iterator<Item = &'a Category>) -> Vec<Topic> {
    let mut topics: Vec<Topic> = Vec::new();
    for category in categories {
        for name in &category.matcher.topics {
            if topics.iter().all(|topic| topic.name != *name) {
                let (description, category) = (category.description.clone(), category.name.clone());
                topics.push(Topic { name: name.clone(), description, category });
            }
        }
    }
    topics
}
