//! The artifact workload, beside the object store alone if that is asked for.

use bytes::Bytes;
use ctxstore_client::Session;
use ctxstore_proto::artifact::{save_artifact_request::Content, *};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{ObjectStore, ObjectStoreExt, WriteMultipart, path::Path};

use super::{
    Bench,
    timing::{Times, in_turns},
};

const MIB: usize = 1 << 20;

pub fn noise(bytes: usize) -> Bytes {
    let mut data = vec![0; bytes];
    rand::fill(&mut data[..]);
    data.into()
}

fn request(to: &Session, name: &str, data: Bytes) -> SaveArtifactRequest {
    let (app, user, session) = to.key();
    SaveArtifactRequest {
        app,
        user,
        session,
        name: name.into(),
        content: Some(Content::Data(data)),
        ..Default::default()
    }
}

pub async fn save(to: &Session, name: &str, data: Bytes) -> anyhow::Result<()> {
    to.client.artifacts().save_artifact(request(to, name, data)).await?;
    Ok(())
}

pub async fn load(from: &Session, name: &str) -> anyhow::Result<()> {
    let (app, user, session) = from.key();
    from.client
        .artifacts()
        .load_artifact(LoadArtifactRequest { app, user, session, name: name.into(), ..Default::default() })
        .await?;
    Ok(())
}

pub async fn upload(to: &Session, name: &str, mebibyte: &Bytes, count: usize) -> anyhow::Result<()> {
    let (mut save, data) = (Some(request(to, name, Bytes::new())), mebibyte.clone());
    let piece = move |n| UploadArtifactRequest {
        save: save.take(),
        data: data.clone(),
        last: n == count,
        ..Default::default()
    };
    to.client.artifacts().upload_artifact(stream::iter(1..=count).map(piece)).await?;
    Ok(())
}

pub async fn download(from: &Session, name: &str, mebibytes: usize) -> anyhow::Result<()> {
    let (app, user, session) = from.key();
    let request = DownloadArtifactRequest { app, user, session, name: name.into(), ..Default::default() };
    let (mut download, mut bytes) = (from.client.download(request).await?, 0);
    while let Some(chunk) = download.chunk().await? {
        bytes += chunk.len();
    }
    anyhow::ensure!(bytes == mebibytes * MIB, "a download is short");
    Ok(())
}

async fn put_in_parts(store: &dyn ObjectStore, path: &Path, mebibyte: &Bytes, count: usize) -> anyhow::Result<()> {
    let mut writer = WriteMultipart::new_with_chunk_size(store.put_multipart(path).await?, 8 * MIB);
    for _ in 0..count {
        writer.wait_for_capacity(8).await?;
        writer.put(mebibyte.clone());
    }
    writer.finish().await?;
    Ok(())
}

async fn get(store: &dyn ObjectStore, path: &Path) -> anyhow::Result<()> {
    Ok(store.get(path).await?.into_stream().map_ok(drop).try_collect().await?)
}

pub async fn transfer(bench: &Bench) -> anyhow::Result<()> {
    let direct = bench
        .args
        .direct
        .then(|| ctxstore_artifact::object_store(ctxstore_platform::Settings::from_env()))
        .transpose()?;
    let (session, small, mebibyte, count) =
        (bench.stranger(), noise(10 << 10), noise(MIB), bench.args.mebibytes as usize);
    for (size, large) in [("10 KiB".to_owned(), false), (format!("{count} MiB"), true)] {
        let case = async |i: usize, times: &mut Times| {
            let path = Path::from(format!("bench/{}", session.user));
            match (i, large, direct.as_deref()) {
                (0, false, _) => times.take(save(&session, "small", small.clone())).await,
                (1, false, _) => times.take(load(&session, "small")).await,
                (0, true, _) => times.take(upload(&session, "large", &mebibyte, count)).await,
                (1, true, _) => times.take(download(&session, "large", count)).await,
                (_, _, None) => Ok(()),
                (2, false, Some(store)) => Ok(times.take(store.put(&path, small.clone().into())).await.map(drop)?),
                (2, true, Some(store)) => times.take(put_in_parts(store, &path, &mebibyte, count)).await,
                (_, _, Some(store)) => times.take(get(store, &path)).await.and(Ok(store.delete(&path).await?)),
            }
        };
        let times: [_; 4] = in_turns(bench.duration(), case).await?;
        let names = ["save", "load", "object store alone: put", "object store alone: get"];
        for (times, name) in times.into_iter().zip(names).filter(|(times, _)| !times.0.is_empty()) {
            bench.report(times.row(format!("{name} {size}")));
        }
    }
    Ok(())
}
