//! A search: check the scopes while the query is embedded, wait for vectors that are on their way, and rank.

use std::{
    pin::pin,
    sync::Arc,
    time::{Duration, SystemTime},
};

use ctxstore_platform::{Call, Error, Read, Result, Scope, page};
use ctxstore_proto::memory as pb;
use ctxstore_search::{Embedder, Index, Parts, Query, QueryVector};
use prost::Message;
use tokio::time::{Instant, timeout_at};

use crate::{
    Memories,
    cache::{Entry, Key},
    compute,
    filter::Filter,
    index::{Head, Held},
    memory::{Memory, Time},
    screen,
};

const MAX_QUERY_BYTES: usize = 16 << 10;
const MAX_HITS: usize = 1000;
const VECTOR_WAIT: Duration = Duration::from_secs(5);
/// How often to look for vectors that another replica makes.
const VECTOR_POLL: Duration = Duration::from_millis(20);
/// A bulk load of an app's knowledge must not hold up the searches of all its users.
const SHARED_BACKLOG_TO_WAIT_FOR: i64 = 256;

pub struct Search<'a> {
    /// The first is the one whose authors the query may name.
    pub scopes: Vec<Scope<Read>>,
    pub query: &'a str,
    pub filter: &'a Filter,
    pub as_of: Option<Time>,
    pub limit: usize,
    pub wait_until: Instant,
}

#[derive(Default)]
pub struct Found {
    pub hits: Vec<Hit>,
    words_only: Option<Arc<str>>,
    missing_vectors: usize,
    cache: &'static str,
    now: Time,
}

pub struct Hit {
    pub memory: Memory,
    scope: i64,
    app_wide: bool,
    score: f32,
    parts: Parts,
}

/// A scope whose index was current when the search began.
struct Opened {
    entry: Arc<Entry>,
    head: Head,
    app_wide: bool,
    /// Its missing vectors have been asked for.
    wanted: bool,
}

impl Memories {
    pub(crate) async fn search(
        &self,
        call: &Call,
        scope: &Scope<Read>,
        request: &pb::SearchMemoriesRequest,
    ) -> Result<pb::SearchMemoriesResponse> {
        let count =
            |field, value: i32| usize::try_from(value).map_err(|_| Error::invalid(field, "must not be negative"));
        let (limit, budget) = (count("limit", request.limit)?, count("max_tokens", request.max_tokens)?);
        let limit = match (limit, budget) {
            (0, 0) => 10,
            (0, _) => MAX_HITS,
            _ => limit.min(MAX_HITS),
        };
        let (filter, begun) = (Filter::new(request.filter.as_ref())?, Instant::now());
        // An answer with some vectors missing is better than a passed deadline.
        let wait = call.deadline().map_or(VECTOR_WAIT, |deadline| VECTOR_WAIT.min((deadline - begun) * 3 / 4));
        let shared = (!request.app_wide && !request.user_only).then(|| scope.app_wide());
        let search = Search {
            scopes: [scope.clone()].into_iter().chain(shared).collect(),
            query: &request.query[..request.query.floor_char_boundary(MAX_QUERY_BYTES)],
            filter: &filter,
            as_of: screen::time("as_of", request.as_of)?,
            limit: if budget > 0 { MAX_HITS } else { limit },
            wait_until: begun + wait,
        };
        let Found { mut hits, words_only, missing_vectors, cache, now } = self.find(search).await?;

        let (mut tokens, mut bytes, mut taken) = (0, 0, 0);
        compute(budget > 0, || {
            hits.retain(|hit| {
                if taken == limit || bytes > page::BUDGET_BYTES || (budget > 0 && tokens == budget) {
                    return false;
                }
                let cost = if budget > 0 { ctxstore_tokens::count(&hit.memory.text()) } else { 0 };
                let fits = tokens + cost <= budget && {
                    bytes += hit.to_wire().encoded_len() + 16;
                    bytes <= page::BUDGET_BYTES || taken == 0
                };
                if fits {
                    (tokens, taken) = (tokens + cost, taken + 1);
                }
                fits
            });
        });
        for app_wide in [false, true] {
            if let Some(scope) = hits.iter().find(|hit| hit.app_wide == app_wide).map(|hit| hit.scope) {
                let used: Vec<_> =
                    hits.iter_mut().filter(|hit| hit.scope == scope).map(|hit| &mut hit.memory).collect();
                self.touch(scope, used, now).await;
            }
        }

        // A caller's own labels are its data, so only the policy's categories are recorded.
        let (policy, mut step) = (self.platform.policy(scope), call.step());
        let named = filter.categories.iter().chain(hits.iter().map(|hit| &hit.memory.category));
        named.filter(|name| policy.category(name).is_some()).for_each(|name| _ = step.category(name));
        step.number("hits", hits.len()).label("cache", cache).number("cache_bytes", self.cache.bytes());
        if words_only.is_some() {
            step.label("ranking", "words_only");
        } else if missing_vectors > 0 {
            step.number("missing_vectors", missing_vectors);
        }
        Ok(pb::SearchMemoriesResponse {
            hits: hits.iter().map(Hit::to_wire).collect(),
            words_only: words_only.as_deref().unwrap_or_default().into(),
            missing_vectors: missing_vectors as i64,
            tokens: tokens as i64,
        })
    }

    pub(crate) async fn find(&self, search: Search<'_>) -> Result<Found> {
        let embedder = self.model.get();
        let mut found = Found { words_only: embedder.as_ref().err().cloned(), cache: "hit", ..Found::default() };
        let embedder = embedder.ok();
        let (model, own) = (embedder.as_ref().map_or("", Embedder::id), &search.scopes[0]);
        if search.query.trim().is_empty() {
            return Ok(found);
        }

        // What is embedded depends on the index's authors, which seldom change, so it starts from a guess.
        let cached = self.cache.peek([own.tenant(), own.app(), own.user()], model);
        let guess = cached.and_then(|entry| entry.query_text(search.query));
        let guess = guess.unwrap_or_else(|| Index::<()>::new().query_text(search.query));
        let embed = async |text: &str| Some(embedder.as_ref()?.embed_query(text).await);
        let (mut vector, opened) = tokio::join!(embed(&guess), self.open_indexes(&search, model, &mut found));
        let opened = opened?;
        let Some(first) = opened.first() else { return Ok(found) };
        let text = self.view(&first.entry).await?.index.query_text(search.query);
        if text != guess && matches!(vector, Some(Ok(_))) {
            vector = embed(&text).await;
        }
        let vector: Option<QueryVector> =
            vector.and_then(|made| made.map_err(|e| found.words_only = Some(self.model.report(&e))).ok());

        let mut views = Vec::new();
        for scope in opened.iter().filter(|_| vector.is_some()) {
            let backlog = scope.head.last_key - scope.head.embedded;
            if !scope.app_wide || search.scopes.len() == 1 || backlog <= SHARED_BACKLOG_TO_WAIT_FOR {
                self.wait_for_vectors(scope, model, search.wait_until).await?;
            }
        }
        for scope in &opened {
            views.push(self.view(&scope.entry).await?);
        }
        let indexes: Vec<_> = views.iter().map(|view| &view.index).collect();
        if vector.is_some() {
            found.missing_vectors = indexes.iter().map(|index| index.without_vectors()).sum();
        }

        let Search { filter, as_of, limit, .. } = search;
        let query = Query {
            vector: vector.as_ref(),
            now: as_of.unwrap_or(found.now).timestamp(),
            ..Query::new(search.query, limit)
        };
        let now = found.now.timestamp_micros();
        let wanted = |_, held: &Held| {
            held.expiry > now
                && as_of.is_none_or(|at| held.memory.was_true(at))
                && (!filter.narrows || filter.accepts(&held.memory))
        };
        let long = indexes.iter().map(|index| index.len()).sum::<usize>() > 20_000;
        let hits = compute(long, || ctxstore_search::search(&indexes, &query, wanted)).into_iter().map(|hit| Hit {
            memory: Memory::clone(&hit.payload.memory),
            scope: opened[hit.index].entry.scope,
            app_wide: opened[hit.index].app_wide,
            score: hit.score,
            parts: hit.parts,
        });
        found.hits = hits.collect();
        Ok(found)
    }

    /// The scopes that have anything stored. It takes one round trip if their indexes are current.
    async fn open_indexes(&self, search: &Search<'_>, model: &str, found: &mut Found) -> Result<Vec<Opened>> {
        const SQL: &str = "SELECT * FROM ctx_memory.heads($1, $2, $3, $4)";
        let (tenant, app) = (search.scopes[0].tenant(), search.scopes[0].app());
        let users: Vec<_> = search.scopes.iter().map(Scope::user).collect();
        let mut opened = Vec::new();
        for row in self.db.query(SQL, &[&tenant, &app, &users, &model]).await? {
            let user: &str = row.get("user_id");
            let head =
                Head { version: row.get("version"), last_key: row.get("last_key"), embedded: row.get("embedded") };
            let entry =
                self.cache.entry(Key::new([tenant, app, user], model, search.as_of.is_some()), row.get("scope"));
            let took = self.refresh(&entry, Some(head)).await?;
            if found.cache == "hit" {
                found.cache = took;
            }
            found.now = row.get::<_, SystemTime>("clock").into();
            opened.push(Opened { entry, head, app_wide: user.is_empty(), wanted: row.get("wanted") });
        }
        Ok(opened)
    }

    async fn wait_for_vectors(&self, scope: &Opened, model: &str, until: Instant) -> Result<()> {
        let Opened { entry, head, .. } = scope;
        let complete = async || {
            let view = self.view(entry).await?;
            Ok::<_, Error>(view.embedded >= head.last_key || view.index.without_vectors() == 0)
        };
        if !scope.wanted && !complete().await? {
            self.db.execute("SELECT ctx_memory.want_vectors($1, $2)", &[&entry.scope, &model]).await?;
            self.vectors_wanted.notify_one();
        }
        loop {
            let told = pin!(entry.embedded.notified());
            if complete().await? || Instant::now() >= until {
                return Ok(());
            }
            let _ = timeout_at(until.min(Instant::now() + VECTOR_POLL), told).await;
            if !complete().await? {
                self.refresh(entry, None).await?;
            }
        }
    }
}

impl Hit {
    fn to_wire(&self) -> pb::Hit {
        let Parts { words, meaning, context, author, time, prior } = self.parts;
        let parts = Some(pb::ScoreParts { words, meaning, context, author, time, prior });
        pb::Hit { memory: Some(self.memory.to_wire(self.app_wide)), score: self.score, parts }
    }
}
