//! Advice on caching a window's stable prefix at the model's provider.

use std::time::{Duration, SystemTime};

use aws_lc_rs::digest::{Context, SHA256};
use ctxstore_proto::{
    common::PromptCache,
    session::{CacheAdvice, CacheOptions, WindowOptions, cache_advice::Action},
};

use crate::{Digest, Held, Plan, key, note::path};

const DEFAULT_TTL: Duration = Duration::from_secs(30 * 60);
const DEFAULT_MAX_USES: i64 = 10;

/// The handles of the agent that `options` names.
pub fn held<'d>(digest: &'d Digest, options: &WindowOptions) -> Option<&'d Held> {
    let (author, branch) = (key(&options.agent), path(&options.branch));
    digest.held.iter().find(|held| held.author == author && held.branch == branch)
}

/// The events before a window's newest turn.
pub struct Prefix<'a> {
    /// Tells sessions apart.
    life: i64,
    options: &'a CacheOptions,
    /// Each event's sequence number, version and tokens.
    events: Vec<[i64; 3]>,
}

impl<'a> Prefix<'a> {
    /// `merged` says that the summaries are given as one event.
    pub fn of(life: i64, plan: &Plan, merged: bool, options: &'a CacheOptions) -> Self {
        let mut events: Vec<_> = plan.summaries.iter().map(|it| [it.sequence, it.version, it.tokens]).collect();
        if merged {
            events = events.into_iter().reduce(|a, b| [a[0] + b[0], a[1] + b[1], a[2] + b[2]]).into_iter().collect();
        }
        let stable = plan.events.iter().take_while(|item| item.sequence < plan.newest_turn);
        events.extend(stable.map(|item| [item.sequence, item.version, item.tokens]));
        Self { life, options, events }
    }

    fn first(&self, count: usize, action: Action) -> CacheAdvice {
        let (events, mut hash) = (&self.events[..count], Context::new(&SHA256));
        for number in [self.life, key(&self.options.context)].iter().chain(events.iter().flatten()) {
            hash.update(&number.to_le_bytes());
        }
        CacheAdvice {
            action: action.into(),
            contents_count: count as i64,
            tokens: events.iter().map(|[.., tokens]| tokens).sum(),
            fingerprint: hex::encode(&hash.finish().as_ref()[..16]),
            ..CacheAdvice::default()
        }
    }

    /// For an app that denies provider storage.
    pub fn no_cache(&self) -> CacheAdvice {
        self.first(self.events.len(), Action::None)
    }

    /// `recorded` is the cache that the agent recorded last.
    pub fn advise(&self, digest: &Digest, recorded: Option<(&Held, PromptCache)>, now: SystemTime) -> CacheAdvice {
        let max_uses = Some(self.options.max_uses.into()).filter(|uses| *uses > 0).unwrap_or(DEFAULT_MAX_USES);
        let mut name = String::new();
        if let Some((held, cache)) = recorded {
            // The turn under way has not used it yet.
            let uses = cache.uses.max(1).saturating_add((digest.turns - held.cache_turn - 1).max(0));
            let alive = cache.expire_time.and_then(|time| SystemTime::try_from(time).ok()).is_some_and(|end| now < end);
            let count = usize::try_from(cache.contents_count).ok().filter(|count| *count <= self.events.len());
            let same =
                count.map(|count| self.first(count, Action::Reuse)).filter(|it| it.fingerprint == cache.fingerprint);
            if let Some(advice) = same.filter(|_| alive && uses < max_uses) {
                return CacheAdvice { name: cache.name, expire_time: cache.expire_time, ..advice };
            }
            name = cache.name;
        }
        let advice = self.first(self.events.len(), if name.is_empty() { Action::Create } else { Action::Refresh });
        if advice.tokens < self.options.min_tokens.max(1) {
            return CacheAdvice { action: Action::None.into(), ..advice };
        }
        let ttl = self.options.ttl.and_then(|ttl| ttl.try_into().ok()).unwrap_or(DEFAULT_TTL);
        CacheAdvice { name, expire_time: Some((now + ttl).into()), ..advice }
    }
}
