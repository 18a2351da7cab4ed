//! What a window says of the conversations and caches that a model's provider holds.

use std::time::SystemTime;

use ctxstore_platform::{Read, Result, Scope};
use ctxstore_policy::ProviderStorage;
use ctxstore_proto::session::{self as pb, continuation::Withheld};
use ctxstore_window::{Plan, cache};

use crate::{Sessions, history::History};

impl Sessions {
    /// `merged` says that the summaries are given as one event.
    pub(crate) async fn add_handles(
        &self,
        scope: &Scope<Read>,
        History { row, at, digest, .. }: &History,
        plan: &Plan,
        options: &pb::WindowOptions,
        merged: bool,
        reply: &mut pb::GetWindowResponse,
    ) -> Result<()> {
        let storage = self.platform.policy(scope).provider_storage;
        reply.set_provider_storage(match storage {
            ProviderStorage::Unset => pb::ProviderStorage::Unspecified,
            ProviderStorage::Allowed => pb::ProviderStorage::Allowed,
            ProviderStorage::Denied => pb::ProviderStorage::Denied,
        });
        let (denied, inherited) = (storage == ProviderStorage::Denied, row.get::<_, i64>("inherited"));
        let last_summary = digest.covers.last().filter(|_| !options.ignore_summaries).map_or(0, |cover| cover.sequence);
        // A fork must not be told to delete the cache of its source.
        let held = cache::held(digest, options).filter(|held| options.cache.is_some() && held.cache > inherited);
        let continuing: Vec<_> = digest.held.iter().map(|held| held.continuation).filter(|it| *it > 0).collect();
        let mut sequences: Vec<_> = continuing.iter().copied().chain(held.map(|held| held.cache)).collect();
        sequences.sort_unstable();
        sequences.dedup();

        let mut recorded = None;
        self.each(scope, at.life, &sequences, |stored| {
            let (doc, sequence) = (stored.doc()?, stored.sequence);
            let handles = doc.provider().unwrap_or_default();
            if held.is_some_and(|held| held.cache == sequence) {
                recorded = held.zip(handles.cache);
            }
            if continuing.contains(&sequence) {
                let withheld = match sequence < last_summary {
                    _ if denied => Withheld::StorageDenied,
                    true => Withheld::Compacted,
                    false => Withheld::Unspecified,
                };
                let offer = |id, offered| if offered { id } else { String::new() };
                let same_timeline = sequence > inherited.max(digest.last_rewind());
                reply.continuations.push(pb::Continuation {
                    agent: doc.author().into(),
                    branch: doc.branch().into(),
                    interaction_id: offer(handles.interaction_id, withheld == Withheld::Unspecified),
                    environment_id: offer(handles.environment_id, same_timeline && !denied),
                    sequence,
                    withheld: withheld.into(),
                });
            }
            Ok(())
        })
        .await?;

        reply.cache = options.cache.as_ref().map(|options| {
            let prefix = cache::Prefix::of(at.life, plan, merged, options);
            if denied { prefix.no_cache() } else { prefix.advise(digest, recorded, SystemTime::now()) }
        });
        Ok(())
    }
}
