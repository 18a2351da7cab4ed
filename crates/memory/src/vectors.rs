//! Makes the vectors of stored memories, after their write was acknowledged.
//!
//! A model goes through each scope in the order of its keys, so one number says what is left. Scopes take turns, a
//! small batch each, so one user's bulk ingestion delays another's vectors by no more than a batch.

use std::time::Duration;

use ctxstore_platform::{Error, Result};
use ctxstore_search::{EmbedError, Embedder, Text, Vectors};

use crate::{
    Memories,
    memory::{Memory, parse},
};

const WORKERS: usize = 3;
const POLL: Duration = Duration::from_secs(1);
/// After so many failures in a row, a batch is searched for a text that the model will never take.
const FAILURES_BEFORE_SINGLES: i32 = 2;

impl Memories {
    pub(crate) fn start_vectors(&self) {
        if self.model.is_off() {
            return;
        }
        for _ in 0..WORKERS {
            let service = self.clone();
            self.platform.spawn(async move {
                loop {
                    let worked =
                        service.embed_batch().await.inspect_err(|error| tracing::warn!(%error, "making vectors"));
                    if !worked.unwrap_or(false) {
                        let _ = tokio::time::timeout(POLL, service.vectors_wanted.notified()).await;
                    }
                }
            });
        }
        let service = self.clone();
        self.platform.spawn(async move {
            loop {
                while let Err(error) = service.queue_missing_vectors().await {
                    tracing::warn!(%error, "looking for missing vectors");
                    tokio::time::sleep(POLL * 5).await;
                }
                service.model.changed().await;
            }
        });
    }

    /// Queues every scope that was written under another model, or under none.
    async fn queue_missing_vectors(&self) -> Result<()> {
        const SQL: &str = "WITH batch AS (SELECT id, last_key FROM ctx_memory.scopes WHERE id > $2 ORDER BY id LIMIT 1000),
            behind AS (
              SELECT s.id FROM batch b JOIN ctx_memory.scopes s USING (id)
              WHERE b.last_key > coalesce((SELECT last_key FROM ctx_memory.embedded WHERE scope = b.id AND model = $1), 0)
              ORDER BY s.id FOR KEY SHARE OF s),
            queued AS (
              INSERT INTO ctx_memory.embedded AS e (scope, model, due, can_wait) SELECT id, $1, now(), true FROM behind
              ON CONFLICT (scope, model) DO UPDATE SET due = now(), can_wait = true WHERE e.due IS NULL)
            SELECT max(id) FROM batch";
        let Ok(embedder) = self.model.get() else { return Ok(()) };
        let mut after = 0_i64;
        while let Some(last) = self.db.query_one(SQL, &[&embedder.id(), &after]).await?.get(0) {
            after = last;
            self.vectors_wanted.notify_one();
        }
        Ok(())
    }

    /// Returns whether there was any work.
    async fn embed_batch(&self) -> Result<bool> {
        const LEASE: &str = "SELECT l.*, s.tenant, s.app, s.user_id FROM ctx_memory.lease_texts($1) l,
            LATERAL (SELECT * FROM ctx_memory.scopes WHERE id = l.scope OFFSET 0) s";
        const SAVE: &str = "SELECT ctx_memory.save_vectors($1, $2, $3, $4, $5, $6)";
        const PUT_OFF: &str = "UPDATE ctx_memory.embedded
            SET failures = failures + 1, due = now() + interval '250 ms' * (1 << least(failures, 7)) WHERE scope = $1 AND model = $2";
        let Ok(embedder) = self.model.get() else { return Ok(false) };
        let model = embedder.id();
        let Some(row) = self.db.query_opt(LEASE, &[&model]).await? else { return Ok(false) };
        let (scope, from, to): (i64, i64, i64) = (row.get("scope"), row.get("from_key"), row.get("to_key"));
        let memories: Vec<Memory> = row.get::<_, Vec<&str>>("bodies").into_iter().map(parse).collect::<Result<_>>()?;
        let texts: Vec<_> = memories.iter().map(Memory::text).collect();
        let texts: Vec<_> =
            memories.iter().zip(&texts).map(|(memory, text)| Text { author: &memory.author, text }).collect();

        let suspect = row.get::<_, i32>("failures") >= FAILURES_BEFORE_SINGLES;
        let made = match embedder.embed_documents(&texts).await {
            Err(error) if suspect && !is_busy(&error) => one_by_one(&embedder, &texts).await,
            made => made.map(|all| all.into_iter().map(Some).collect()),
        };
        let made = match made {
            Ok(made) => made,
            Err(error) => {
                self.db.execute(PUT_OFF, &[&scope, &model]).await?;
                return Err(Error::unavailable("MODEL_UNAVAILABLE", self.model.report(&error)));
            }
        };
        let keys = row.get::<_, Vec<i64>>("keys").into_iter();
        let (keys, vectors): (Vec<i64>, Vec<Vectors>) =
            keys.zip(made).filter_map(|(key, made)| Some((key, made?))).unzip();

        // A search that waits here need not wait for the database too.
        let cached = self.cache.peek([row.get("tenant"), row.get("app"), row.get("user_id")], model);
        if let Some(entry) = &cached {
            entry.offer(scope, from..to, keys.iter().copied().zip(&vectors)).await;
        }
        let data: Vec<_> = vectors.iter().map(Vectors::to_bytes).collect();
        self.db.execute(SAVE, &[&scope, &model, &from, &to, &keys, &data]).await?;
        cached.inspect(|entry| entry.embedded.notify_waiters());
        Ok(true)
    }
}

fn is_busy(error: &EmbedError) -> bool {
    matches!(error, EmbedError::Busy { .. })
}

/// `None` for a text that the model refuses while it takes others. That one is then found by its words alone.
async fn one_by_one(embedder: &Embedder, texts: &[Text<'_>]) -> Result<Vec<Option<Vectors>>, EmbedError> {
    let mut made = Vec::new();
    for &text in texts {
        let mut vectors = embedder.embed_documents(&[text]).await;
        if vectors.is_err() {
            embedder.embed_documents(&[Text { author: "", text: "Is the model there?" }]).await?;
            vectors = embedder.embed_documents(&[text]).await;
        }
        made.push(match vectors {
            Ok(mut one) => one.pop(),
            // A limit on tokens lets the short question through and not the text, which is no refusal.
            Err(error) if is_busy(&error) => return Err(error),
            Err(error) => {
                tracing::warn!(%error, "the embedding model refuses a memory");
                None
            }
        });
    }
    Ok(made)
}
