//! Facts and procedures that a caller gives as they are.

use ctxstore_platform::{Call, Error, Result, Scope, Write, check, record::Step};
use ctxstore_policy::{AppPolicy, Retention, Ttl};
use ctxstore_proto::memory as pb;

use crate::{
    Memories, compute,
    edit::Edit,
    memory::{Artifact, Cause, Kind, MAX_SOURCES, Memory, NOT_FOUND, Source, Time},
    screen,
};

const MAX_MEMORIES: usize = 10_000;
const MAX_SUPERSEDED: usize = 1000;

/// A memory that has been screened, and lacks only the time of the write.
struct Draft {
    memory: Memory,
    time: Option<Time>,
    retention: Option<Retention>,
    ttl: Option<Ttl>,
    supersedes: Vec<String>,
    redacted: Vec<String>,
}

impl Memories {
    pub(crate) async fn add(
        &self,
        call: &Call,
        scope: &Scope<Write>,
        new: Vec<pb::NewMemory>,
    ) -> Result<Vec<pb::Added>> {
        if new.len() > MAX_MEMORIES {
            return Err(Error::too_large("memories", "10,000 items"));
        }
        let policy = self.platform.policy(scope);
        let long = new.iter().map(|new| new.text.len() + new.text_json.len() + 500).sum::<usize>() > 100_000;
        let (drafts, digests) = compute(long, || {
            let read = |(at, new)| {
                Draft::new(new, policy, &mut call.step()).map_err(screen::within(format_args!("memories[{at}]")))
            };
            let drafts: Vec<_> = new.into_iter().enumerate().map(read).collect::<Result<_>>()?;
            let unnamed = drafts.iter().filter(|draft| draft.memory.id.is_empty());
            let digests: std::collections::BTreeSet<_> = unnamed.filter_map(|draft| draft.memory.digest()).collect();
            Ok::<_, Error>((drafts, Vec::from_iter(digests)))
        })?;
        if drafts.is_empty() {
            return Ok(Vec::new());
        }

        let named = drafts.iter().flat_map(|draft| draft.supersedes.iter().chain([&draft.memory.id]));
        let ids: std::collections::BTreeSet<_> = named.map(String::as_str).filter(|id| !id.is_empty()).collect();
        let mut edit = self.edit(scope).await?;
        edit.load(&Vec::from_iter(ids), &digests).await?;
        let added = compute(long, || drafts.into_iter().map(|d| d.store(&mut edit, policy)).collect::<Result<_>>())?;
        edit.commit().await?;
        Ok(added)
    }
}

impl Draft {
    fn new(new: pb::NewMemory, policy: &AppPolicy, step: &mut Step) -> Result<Self> {
        let kind = match pb::Kind::try_from(new.kind) {
            Ok(pb::Kind::Unspecified | pb::Kind::Fact) => Kind::Fact,
            Ok(pb::Kind::Procedure) => Kind::Procedure,
            _ => return Err(Error::invalid("kind", "must be a fact or a procedure; turns come from IngestEvents")),
        };
        if new.supersedes.len() > MAX_SUPERSEDED {
            return Err(Error::too_large("supersedes", "1,000 items"));
        }
        for id in &new.supersedes {
            if check::id("supersedes", id)? == new.id {
                return Err(Error::invalid("supersedes", "must not name the memory itself"));
            }
        }
        if !new.id.is_empty() {
            check::id("id", &new.id)?;
        }
        let metadata = screen::metadata(&new.metadata)?;
        let source = |pb::Source { session, event }| Source { session, event, taken: Time::default() };
        let mut memory = Memory {
            id: new.id,
            kind,
            text: screen::text(&new.text, &new.text_json)?
                .ok_or_else(|| Error::invalid("text", "must not be empty"))?,
            category: screen::category(&new.category, &metadata),
            author: new.author,
            role: new.role,
            tool: new.tool,
            metadata,
            artifact: new.artifact.map(|pb::ArtifactVersion { name, version, session, mime_type }| {
                Box::new(Artifact { name, version, session, mime_type })
            }),
            direct: new.sources.is_empty(),
            sources: new.sources.into_iter().take(MAX_SOURCES + 1).map(source).collect(),
            ..Memory::default()
        };
        Ok(Self {
            redacted: memory.clean(policy, step)?,
            retention: memory.place(policy, step)?,
            time: screen::time("time", new.time)?,
            ttl: check::ttl("ttl", new.ttl)?,
            supersedes: new.supersedes,
            memory,
        })
    }

    fn store(self, edit: &mut Edit<'_>, policy: &AppPolicy) -> Result<pb::Added> {
        let Self { memory: mut new, time, retention, ttl, supersedes, redacted } = self;
        new.time = time.unwrap_or(edit.now);
        new.sources.iter_mut().for_each(|source| source.taken = edit.now);
        new.keep_for(retention, ttl.or(policy.memory.ttl), edit.now);
        let true_from = new.time;

        // Two files with one caption are two memories.
        let repeats =
            |old: &&Memory| (&old.text, &old.category, &old.artifact) == (&new.text, &new.category, &new.artifact);
        let old = if new.id.is_empty() { edit.alike(&new).find(repeats) } else { edit.get(&new.id) }.cloned();
        let created = old.is_none();
        let id = match old {
            None => edit.create(new),
            Some(old) if new.id.is_empty() => merge(edit, old, new)?,
            Some(mut old) => {
                let id = old.id.clone();
                if old.says_the_same(&Memory { time: time.unwrap_or(old.time), ..new.clone() }) {
                    old.gain_sources(&new);
                    if ttl.is_some() {
                        old.keep_for(retention, ttl, edit.now);
                    }
                    old.expire_time = old.expiry_after_use(edit.now).or(old.expire_time);
                    edit.update(old);
                } else {
                    let since = if new.time == old.time { edit.now } else { new.time };
                    edit.revise(old, new, since);
                }
                id
            }
        };
        for other in supersedes.iter().filter(|other| **other != id) {
            let mut other = edit.get(other).ok_or(NOT_FOUND)?.clone();
            if other.is_live() {
                other.retire(Cause::Superseded, &id, true_from);
                edit.update(other);
            }
        }
        let revision = edit.get(&id).map_or(1, |memory| memory.revision);
        Ok(pb::Added { id, revision, created, redacted })
    }
}

/// Folds a repeat into the memory that it repeats, which then lives as long as the longer of the two.
pub fn merge(edit: &mut Edit<'_>, old: Memory, repeat: Memory) -> Result<String> {
    let mut merged = old.clone();
    merged.gain_sources(&repeat);
    let outlasts = old.expire_time.is_some_and(|expiry| repeat.expire_time.is_none_or(|other| other > expiry));
    if outlasts && old.category == repeat.category {
        (merged.expire_time, merged.idle_millis) = (repeat.expire_time, repeat.idle_millis);
    }
    merged.metadata.extend(repeat.metadata);
    let id = old.id.clone();
    if merged.metadata == old.metadata {
        edit.update(merged);
    } else {
        screen::check_metadata(&merged.metadata)?;
        edit.revise(old, merged, edit.now);
    }
    Ok(id)
}
