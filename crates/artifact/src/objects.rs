//! Blobs in the object store.
//!
//! A blob is a run of objects of one size under its id, so no key comes from a caller. Unlike a multipart upload, an
//! unfinished run can be found by listing, and it has no limit on its parts.

use std::{io::ErrorKind, ops::Range, path::PathBuf, sync::Arc, time::Duration};

use anyhow::Context;
use bytes::Bytes;
use ctxstore_platform::{Error, Result};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{GetOptions, ObjectStore, ObjectStoreExt, path::Path};
use uuid::Uuid;

use crate::bucket::Location;

/// How much content each object of a blob has, but for the last. Stored data depends on it.
pub const SEGMENT_BYTES: usize = 4 << 20;
const HEALTH_PATIENCE: Duration = Duration::from_secs(6);

#[derive(Clone)]
pub struct Objects {
    store: Arc<dyn ObjectStore>,
    folder: Option<PathBuf>,
    patience: Duration,
}

/// The random end of the id comes first, to spread blobs over folders and partitions.
fn prefix(blob: Uuid) -> String {
    format!("{:02x}/{}", blob.as_bytes()[15], blob.simple())
}

fn key(blob: Uuid, index: u64) -> Path {
    format!("{}/{index:06}", prefix(blob)).into()
}

fn unavailable(cause: impl std::fmt::Display) -> Error {
    Error::unavailable("OBJECT_STORE_UNAVAILABLE", cause)
}

impl Objects {
    /// Tries every operation once, so that a wrong bucket, key or permission shows at start-up.
    pub async fn open(location: Location, patience: Duration) -> anyhow::Result<Self> {
        let store = location.open()?;
        let folder = if let Location::Folder(folder) = location { Some(folder) } else { None };
        let (objects, probe) = (Self { store, folder, patience }, Uuid::now_v7());
        let cannot = |action| format!("cannot {action} CTXSTORE_ARTIFACT_STORE; check the location and credentials");
        objects.put(probe, 0, Bytes::from_static(b"probe")).await.with_context(|| cannot("write to"))?;
        let read = objects.get(probe, 0, None).await;
        objects.remove(&[(probe, None)]).await.with_context(|| cannot("list and delete in"))?;
        read.with_context(|| cannot("read from"))?.with_context(|| cannot("read back from"))?;
        Ok(objects)
    }

    /// It lists, since HEAD gives the same 404 for a missing bucket as for a missing object.
    pub async fn answers(&self) -> bool {
        let mut listing = self.store.list(Some(&prefix(Uuid::nil()).into()));
        matches!(tokio::time::timeout(HEALTH_PATIENCE, listing.try_next()).await, Ok(Ok(_)))
    }

    async fn in_time<T>(&self, request: impl Future<Output = object_store::Result<T>>) -> Result<T> {
        let answer = tokio::time::timeout(self.patience, request).await;
        answer.map_err(|_| unavailable("no answer in time"))?.map_err(unavailable)
    }

    pub async fn put(&self, blob: Uuid, index: u64, data: Bytes) -> Result<()> {
        self.in_time(self.store.put(&key(blob, index), data.into())).await.map(drop)
    }

    /// `None` if there is no such object.
    pub async fn get(&self, blob: Uuid, index: u64, range: Option<Range<u64>>) -> Result<Option<Bytes>> {
        self.in_time(async {
            match self.store.get_opts(&key(blob, index), GetOptions::new().with_range(range)).await {
                Err(object_store::Error::NotFound { .. }) => Ok(None),
                found => found?.bytes().await.map(Some),
            }
        })
        .await
    }

    /// Removes what there is of these blobs. Giving a blob's size saves listing its objects.
    pub async fn remove(&self, blobs: &[(Uuid, Option<u64>)]) -> Result<()> {
        if let Some(folder) = &self.folder {
            // The library hides the temporary files that a crash leaves, so whole folders go instead.
            let folders: Vec<_> = blobs.iter().map(|&(blob, _)| folder.join(prefix(blob))).collect();
            let removal = tokio::task::spawn_blocking(move || folders.iter().try_for_each(|f| remove_folder(f)));
            return removal.await.map_err(Error::internal)?.map_err(unavailable);
        }
        let mut keys = Vec::new();
        for &(blob, size) in blobs {
            if let Some(size) = size {
                keys.extend((0..size.div_ceil(SEGMENT_BYTES as u64)).map(|index| key(blob, index)));
            } else {
                let listing = self.store.list(Some(&prefix(blob).into())).map_ok(|object| object.location);
                keys.extend(self.in_time(listing.try_collect::<Vec<_>>()).await?);
            }
        }
        let mut deletions = self.store.delete_stream(stream::iter(keys).map(Ok).boxed()).map(|result| match result {
            Ok(_) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(error),
        });
        while self.in_time(deletions.try_next()).await?.is_some() {}
        Ok(())
    }
}

fn remove_folder(folder: &std::path::Path) -> std::io::Result<()> {
    match std::fs::remove_dir_all(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
        Ok(()) => std::fs::File::open(folder.parent().expect("it is under the root"))?.sync_all(),
    }
}
