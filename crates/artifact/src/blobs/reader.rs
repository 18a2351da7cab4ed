//! Reads a range of a blob.

use std::{collections::VecDeque, ops::Range, sync::Arc, time::Duration};

use bytes::Bytes;
use ctxstore_platform::{Error, Result};
use futures::{StreamExt, future::try_join_all, stream, stream::BoxStream};
use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, timeout},
};
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use super::{
    Blobs, Cipher, INLINE_BYTES,
    lease::{self, Lease},
};
use crate::objects::SEGMENT_BYTES;

const CHUNK_BYTES: usize = 512 << 10;
/// Short, since it keeps deleted content in the object store for that long after a download.
const TERM: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub enum Content {
    Inline(Bytes),
    Objects { id: Uuid, cipher: Option<Arc<Cipher>> },
}

/// A segment's index, and the bytes wanted of it.
type Piece = (u64, Range<u64>);

fn pieces(range: Range<u64>) -> impl Iterator<Item = Piece> {
    const SIZE: u64 = SEGMENT_BYTES as u64;
    (range.start / SIZE..range.end.div_ceil(SIZE))
        .map(move |index| (index, range.start.saturating_sub(index * SIZE)..SIZE.min(range.end - index * SIZE)))
        .filter(|(_, range)| !range.is_empty())
}

fn slice(data: &Bytes, range: &Range<u64>) -> Option<Bytes> {
    data.get(range.start as usize..range.end as usize).map(|part| data.slice_ref(part))
}

impl Blobs {
    /// For ranges small enough to hold.
    pub async fn read(self: &Arc<Self>, content: &Content, range: Range<u64>) -> Result<Bytes> {
        let mut parts = try_join_all(pieces(range).map(|piece| self.clone().fetch(content.clone(), piece))).await?;
        Ok(if parts.len() == 1 { parts.remove(0) } else { parts.concat().into() })
    }

    /// The stream outlives a delete of the version, and fails if its reader is idle for too long.
    pub async fn stream(
        self: &Arc<Self>,
        content: Content,
        range: Range<u64>,
    ) -> Result<BoxStream<'static, Result<Bytes>>> {
        if range.end - range.start <= INLINE_BYTES as u64 {
            let data = self.read(&content, range).await?;
            return Ok(stream::iter((!data.is_empty()).then_some(Ok(data))).boxed());
        }
        let slot = self.slot().await?;
        let lease = match content {
            Content::Objects { id, .. } if pieces(range.clone()).nth(1).is_some() => Some(self.lease(id).await?),
            _ => None,
        };

        // A stalled reader no longer polls, so the memory is with a task that can notice. It hands over a chunk only
        // when asked, since one waiting in a queue would keep its whole segment alive.
        let (ask, asks) = mpsc::channel(1);
        let pump = self.clone().pump(content, range, asks);
        let pump = AbortOnDropHandle::new(tokio::spawn(async move {
            let _held = (slot, lease);
            pump.await
        }));
        Ok(Box::pin(async_stream::stream! {
            loop {
                let (give, chunk) = oneshot::channel();
                let _ = ask.send(give).await;
                let Ok(chunk) = chunk.await else { break };
                yield Ok(chunk);
            }
            if let Err(error) = pump.await.map_err(Error::internal).flatten() {
                yield Err(error);
            }
        }))
    }

    async fn lease(&self, id: Uuid) -> Result<Lease> {
        let (term, taken) = (TERM.min(self.limits.idle * 2), Instant::now());
        if !lease::hold(&self.db, id, "stored", term).await? {
            return Err(Error::NotFound("artifact"));
        }
        Ok(Lease::keep(self.db.clone(), id, "stored", term, taken))
    }

    async fn pump(
        self: Arc<Self>,
        content: Content,
        range: Range<u64>,
        mut asks: mpsc::Receiver<oneshot::Sender<Bytes>>,
    ) -> Result<()> {
        let idle = |_| Error::refused("DOWNLOAD_IDLE", "the download was not read for too long; ask for the rest");
        let (mut pieces, mut fetches) = (pieces(range).peekable(), VecDeque::new());
        loop {
            while pieces.peek().is_some() {
                let lane = self.lane(fetches.len());
                let Some(piece) = pieces.next_if(|_| lane.is_some() || fetches.is_empty()) else { break };
                let fetch = tokio::spawn(self.clone().fetch(content.clone(), piece));
                fetches.push_back((AbortOnDropHandle::new(fetch), lane));
            }
            let Some((fetch, _lane)) = fetches.pop_front() else { return Ok(()) };
            let mut data = fetch.await.map_err(Error::internal)??;
            while !data.is_empty() {
                let Some(give) = timeout(self.limits.idle, asks.recv()).await.map_err(idle)? else { return Ok(()) };
                let _ = give.send(data.split_to(CHUNK_BYTES.min(data.len())));
            }
        }
    }

    async fn fetch(self: Arc<Self>, content: Content, (index, range): Piece) -> Result<Bytes> {
        let (id, cipher) = match content {
            Content::Inline(data) => return slice(&data, &range).ok_or_else(|| Error::internal("a body is too short")),
            Content::Objects { id, cipher } => (id, cipher),
        };
        let data = match cipher {
            Some(cipher) => match self.objects.get(id, index, None).await? {
                Some(sealed) => slice(&cipher.open(index, &sealed)?.into(), &range),
                None => None,
            },
            None => self.objects.get(id, index, Some(range.clone())).await?,
        };
        if let Some(data) = data.filter(|data| data.len() as u64 == range.end - range.start) {
            return Ok(data);
        }
        match self.db.query_opt("SELECT FROM ctx_artifact.blobs WHERE id = $1 AND refs > 0", &[&id]).await? {
            Some(_) => Err(Error::internal(format!("object {index} of the blob {} is missing or short", id.simple()))),
            None => Err(Error::NotFound("artifact")),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn pieces_cover_a_range_exactly() {
        let (mut rng, size) = (StdRng::seed_from_u64(1), SEGMENT_BYTES as u64);
        for _ in 0..2_000 {
            let mut ends = [(); 2].map(|()| (rng.random_range(0..5) * size + rng.random_range(0..3)).saturating_sub(1));
            ends.sort();
            let mut at = ends[0];
            for (index, range) in pieces(ends[0]..ends[1]) {
                assert!(index * size + range.start == at && !range.is_empty() && range.end <= size);
                at = index * size + range.end;
            }
            assert_eq!(at, ends[1]);
        }
    }
}
