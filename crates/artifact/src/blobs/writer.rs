//! Writes one blob. If it is dropped before the blob is published, what it wrote is handed to the sweep.

use std::{mem, sync::Arc};

use aws_lc_rs::digest::{Context, SHA256};
use ctxstore_platform::{Error, Result, Scope, Write};
use tokio::{task::JoinSet, time::Instant};
use uuid::Uuid;

use super::{Blobs, Cipher, INLINE_BYTES, interrupted, lease::Lease};
use crate::objects::SEGMENT_BYTES;

pub struct Writer {
    blobs: Arc<Blobs>,
    scope: Scope<Write>,
    id: Uuid,
    cipher: Option<Arc<Cipher>>,
    buffer: Vec<u8>,
    size: u64,
    hash: Context,
    /// Set once the content has outgrown the database.
    upload: Option<Upload>,
}

/// Content that is ready to be published.
pub struct Written {
    /// `None` if it is empty.
    pub id: Option<Uuid>,
    /// Set if it is to be kept in the database.
    pub body: Option<Vec<u8>>,
    pub cipher: Option<Arc<Cipher>>,
    pub size: u64,
    pub sha256: Vec<u8>,
    upload: Option<Upload>,
}

struct Upload {
    blobs: Arc<Blobs>,
    id: Uuid,
    lease: Lease,
    puts: JoinSet<Result<()>>,
    segments: u64,
    /// A request that failed for us may still take effect in the object store.
    doubtful: bool,
    published: bool,
}

impl Writer {
    pub fn new(blobs: Arc<Blobs>, scope: Scope<Write>) -> Self {
        let (id, hash) = (Uuid::now_v7(), Context::new(&SHA256));
        Self { blobs, scope, id, cipher: None, buffer: Vec::new(), size: 0, hash, upload: None }
    }

    /// Call it before the first write.
    pub fn encrypt(&mut self) {
        self.cipher.get_or_insert_with(|| Arc::new(Cipher::generate()));
    }

    /// Completes if the blob is taken away, as by an erasure.
    pub async fn lost(&self) {
        match &self.upload {
            Some(upload) => upload.lease.lost.cancelled().await,
            None => std::future::pending().await,
        }
    }

    pub async fn write(&mut self, mut data: &[u8]) -> Result<()> {
        self.size += data.len() as u64;
        if self.upload.is_none() && self.size > INLINE_BYTES as u64 {
            self.upload = Some(Upload::begin(&self.blobs, &self.scope, self.id).await?);
        }
        while !data.is_empty() {
            let room = SEGMENT_BYTES - self.buffer.len();
            let (piece, rest) = data.split_at(room.min(data.len()));
            if self.upload.is_some() && !self.buffer.is_empty() || self.size > SEGMENT_BYTES as u64 {
                self.buffer.reserve_exact(room);
            }
            self.hash.update(piece);
            self.buffer.extend_from_slice(piece);
            if self.buffer.len() == SEGMENT_BYTES
                && let Some(upload) = &mut self.upload
            {
                upload.put(mem::take(&mut self.buffer), self.cipher.clone()).await?;
            }
            data = rest;
        }
        Ok(())
    }

    pub async fn finish(self) -> Result<Written> {
        let Self { id, cipher, buffer, size, hash, mut upload, .. } = self;
        let mut body = None;
        if let Some(upload) = &mut upload {
            if !buffer.is_empty() {
                upload.put(buffer, cipher.clone()).await?;
            }
            while upload.join().await? {}
        } else if size > 0 {
            body = Some(seal(cipher.as_deref(), 0, buffer));
        }
        Ok(Written { id: (size > 0).then_some(id), body, cipher, size, sha256: hash.finish().as_ref().into(), upload })
    }
}

fn seal(cipher: Option<&Cipher>, index: u64, segment: Vec<u8>) -> Vec<u8> {
    match cipher {
        Some(cipher) => cipher.seal(index, &segment),
        None => segment,
    }
}

impl Written {
    pub fn published(mut self) {
        if let Some(upload) = &mut self.upload {
            upload.published = true;
        }
    }
}

impl Upload {
    /// The row comes before any object, so that a sweep or an erasure can find them all.
    async fn begin(blobs: &Arc<Blobs>, scope: &Scope<Write>, id: Uuid) -> Result<Self> {
        const SQL: &str =
            "INSERT INTO ctx_artifact.blobs (id, tenant, app, user_id, state, refs, unused_time, held_until)
            SELECT $4, $1, $2, $3, 'writing', 0, now(), now() + make_interval(secs => $5)
            FROM ctx_artifact.admit($1, $2, $3)";
        // A request starts only in the first half of a term, and is given up before the second ends.
        let (term, taken) = (blobs.limits.idle * 2, Instant::now());
        blobs.db.execute(SQL, &[&scope.tenant(), &scope.app(), &scope.user(), &id, &term.as_secs_f64()]).await?;
        let lease = Lease::keep(blobs.db.clone(), id, "writing", term, taken);
        Ok(Self {
            blobs: blobs.clone(),
            id,
            lease,
            puts: JoinSet::new(),
            segments: 0,
            doubtful: false,
            published: false,
        })
    }

    /// Returns once the caller may fill another segment.
    async fn put(&mut self, segment: Vec<u8>, cipher: Option<Arc<Cipher>>) -> Result<()> {
        let lane = loop {
            let lane = self.blobs.lane(self.puts.len());
            if lane.is_some() || !self.join().await? {
                break lane;
            }
        };
        if !self.lease.renewed_within(self.blobs.limits.idle) {
            return Err(interrupted());
        }
        let (objects, id, index, borrowed) = (self.blobs.objects.clone(), self.id, self.segments, lane.is_some());
        self.segments += 1;
        self.puts.spawn(async move {
            let _lane = lane;
            objects.put(id, index, seal(cipher.as_deref(), index, segment).into()).await
        });
        if !borrowed {
            self.join().await?;
        }
        Ok(())
    }

    /// Waits for one request to end. False if none was under way.
    async fn join(&mut self) -> Result<bool> {
        let Some(outcome) = self.puts.join_next().await else { return Ok(false) };
        outcome.map_err(Error::internal).flatten().inspect_err(|_| self.doubtful = true).map(|()| true)
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if !self.published
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let cleanup = abandon(self.blobs.clone(), self.id, mem::take(&mut self.puts), self.doubtful);
            runtime.spawn(async {
                if let Err(error) = cleanup.await {
                    tracing::warn!(%error, "an abandoned upload stays until its lease ends");
                }
            });
        }
    }
}

/// Lets the requests under way end first: one that was cut off could land after the sweep.
async fn abandon(blobs: Arc<Blobs>, id: Uuid, mut puts: JoinSet<Result<()>>, mut doubtful: bool) -> Result<()> {
    // A publication whose reply was lost has made the blob 'stored' and given it a size, and it must then stay.
    const SQL: &str = "WITH doomed AS (
          UPDATE ctx_artifact.blobs SET state = 'doomed', held_until = CASE WHEN $2 THEN held_until ELSE '-infinity' END
          WHERE id = $1 AND size IS NULL)
        SELECT FROM ctx_artifact.blobs WHERE id = $1";
    while let Some(outcome) = puts.join_next().await {
        doubtful |= !matches!(outcome, Ok(Ok(())));
    }
    match blobs.db.query_opt(SQL, &[&id, &doubtful]).await? {
        Some(_) => Ok(()),
        // This process stood still for so long that the sweep has been and gone.
        None => blobs.objects.remove(&[(id, None)]).await,
    }
}
