//! The artifact service.

mod basics;
mod bucket;
mod governance;
mod history;
mod streams;

use std::path::PathBuf;

use aws_lc_rs::digest::{SHA256, digest};
use bytes::Bytes;
use ctxstore_proto::artifact::{
    artifact_service_client::ArtifactServiceClient, load_artifact_response::Content as Loaded,
    save_artifact_request::Content, *,
};
use futures::channel::mpsc;
use rand::{Rng, SeedableRng, rngs::StdRng};
use tonic::{Code, Status};

use crate::support::*;

const MIB: usize = 1 << 20;
/// Too much for the database, so it goes to the object store.
const MEDIUM: usize = 100_000;

fn noise(seed: u64, size: usize) -> Bytes {
    let mut block = vec![0; size.min(65_521)];
    StdRng::seed_from_u64(seed).fill_bytes(&mut block);
    Bytes::from(block.repeat(size / 65_521 + 1)).slice(..size)
}

fn sha256(data: &[u8]) -> String {
    hex::encode(digest(&SHA256, data))
}

fn local_objects(store: &Store) -> Vec<PathBuf> {
    files(&store.dir.path().join("objects"))
}

async fn until(what: &str, check: impl Fn() -> bool) {
    eventually(what, || std::future::ready(check().then_some(()))).await;
}

async fn until_rows(store: &Store, rows: &str, count: i64) {
    let sql = format!("SELECT count(*) FROM ctx_artifact.{rows}");
    eventually(&format!("{sql} gives {count}"), || async { (store.db.count(&sql).await == count).then_some(()) }).await;
}

#[track_caller]
fn not_found<T>(result: Result<T, Status>) {
    refused(result, Code::NotFound, "ARTIFACT_NOT_FOUND");
}

#[track_caller]
fn invalid<T>(result: Result<T, Status>, field: &str) {
    let status = refused(result, Code::InvalidArgument, "INVALID_FIELD");
    assert!(status.message().starts_with(field), "{}", status.message());
}

/// One session's artifacts, through a client with gRPC's default limits.
#[derive(Clone)]
struct Shelf {
    client: ArtifactServiceClient<Authorized>,
    user: String,
    session: String,
}

/// An upload that the test feeds.
struct Upload {
    send: mpsc::UnboundedSender<UploadArtifactRequest>,
    call: tokio::task::JoinHandle<Result<SaveArtifactResponse, Status>>,
}

impl Upload {
    fn push(&self, data: &Bytes) {
        for piece in data.chunks(MIB - 7) {
            let _ =
                self.send.unbounded_send(UploadArtifactRequest { data: data.slice_ref(piece), ..Default::default() });
        }
    }

    async fn finish(self, sha256: &str) -> Result<SaveArtifactResponse, Status> {
        let _ =
            self.send.unbounded_send(UploadArtifactRequest { last: true, sha256: sha256.into(), ..Default::default() });
        self.call.await.unwrap()
    }
}

impl Shelf {
    fn new(store: &Store) -> Self {
        Self::with_key(store, ADMIN_KEY)
    }

    fn with_key(store: &Store, key: &str) -> Self {
        Self { client: ArtifactServiceClient::new(store.process.channel(key)), user: "ada".into(), session: "s".into() }
    }

    fn of(&self, user: &str, session: &str) -> Self {
        Self { client: self.client.clone(), user: user.into(), session: session.into() }
    }

    fn place(&self) -> (String, String, String) {
        ("app".into(), self.user.clone(), self.session.clone())
    }

    fn saving(&self, name: &str, content: Content) -> SaveArtifactRequest {
        let (app, user, session) = self.place();
        SaveArtifactRequest { app, user, session, name: name.into(), content: Some(content), ..Default::default() }
    }

    fn saving_text(&self, name: &str, text: &str) -> SaveArtifactRequest {
        self.saving(name, Content::Text(text.into()))
    }

    fn saving_data(&self, name: &str, data: &Bytes) -> SaveArtifactRequest {
        self.saving(name, Content::Data(data.clone()))
    }

    async fn save(&self, request: SaveArtifactRequest) -> Result<ArtifactVersion, Status> {
        Ok(self.client.clone().save_artifact(request).await?.into_inner().artifact.unwrap())
    }

    async fn write(&self, name: &str, text: &str) -> i64 {
        self.save(self.saving_text(name, text)).await.unwrap().version.unwrap()
    }

    async fn put(&self, name: &str, data: &Bytes) -> i64 {
        self.save(self.saving_data(name, data)).await.unwrap().version.unwrap()
    }

    fn begin(&self, save: SaveArtifactRequest) -> Upload {
        let ((send, messages), mut client) = (mpsc::unbounded(), self.client.clone());
        send.unbounded_send(UploadArtifactRequest { save: Some(save), ..Default::default() }).unwrap();
        Upload { send, call: tokio::spawn(async move { Ok(client.upload_artifact(messages).await?.into_inner()) }) }
    }

    fn begin_data(&self, name: &str, data: &Bytes) -> Upload {
        let upload = self.begin(self.saving_data(name, &Bytes::new()));
        upload.push(data);
        upload
    }

    fn loading(&self, name: &str, version: Option<i64>) -> LoadArtifactRequest {
        let (app, user, session) = self.place();
        LoadArtifactRequest { app, user, session, name: name.into(), version, ..Default::default() }
    }

    async fn load(&self, request: LoadArtifactRequest) -> Result<(ArtifactVersion, Loaded), Status> {
        let reply = self.client.clone().load_artifact(request).await?.into_inner();
        Ok((reply.artifact.unwrap(), reply.content.unwrap()))
    }

    async fn read(&self, name: &str, version: Option<i64>) -> Result<String, Status> {
        match self.load(self.loading(name, version)).await?.1 {
            Loaded::Text(text) => Ok(text),
            _ => panic!("{name} is not text"),
        }
    }

    fn downloading(&self, name: &str, version: Option<i64>) -> DownloadArtifactRequest {
        let (app, user, session) = self.place();
        DownloadArtifactRequest { app, user, session, name: name.into(), version, ..Default::default() }
    }

    async fn download(&self, request: DownloadArtifactRequest) -> Result<Vec<u8>, Status> {
        let mut messages = self.client.clone().download_artifact(request).await?.into_inner();
        let first = messages.message().await?.unwrap();
        assert!(first.artifact.is_some());
        let mut data = first.data.to_vec();
        while let Some(message) = messages.message().await? {
            data.extend_from_slice(&message.data);
        }
        Ok(data)
    }

    async fn get(&self, name: &str, version: Option<i64>) -> Result<Vec<u8>, Status> {
        self.download(self.downloading(name, version)).await
    }

    fn listing(&self) -> ListArtifactsRequest {
        let (app, user, session) = self.place();
        ListArtifactsRequest { app, user, session, ..Default::default() }
    }

    async fn list(&self, mut request: ListArtifactsRequest) -> Vec<ArtifactVersion> {
        let mut all = Vec::new();
        loop {
            let page = self.client.clone().list_artifacts(request.clone()).await.unwrap().into_inner();
            all.extend(page.artifacts);
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                return all;
            }
        }
    }

    async fn names(&self) -> Vec<String> {
        self.list(ListArtifactsRequest { names_only: true, ..self.listing() })
            .await
            .into_iter()
            .map(|a| a.name)
            .collect()
    }

    async fn records(&self, name: &str) -> Vec<ArtifactVersion> {
        let (app, user, session) = self.place();
        let mut request =
            ListArtifactVersionsRequest { app, user, session, name: name.into(), page_size: 10, ..Default::default() };
        let mut all = Vec::new();
        loop {
            let page = self.client.clone().list_artifact_versions(request.clone()).await.unwrap().into_inner();
            all.extend(page.versions);
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                return all;
            }
        }
    }

    async fn versions(&self, name: &str) -> Vec<i64> {
        self.records(name).await.iter().map(|record| record.version.unwrap()).collect()
    }

    async fn delete(&self, name: &str, version: Option<i64>) -> i64 {
        let (app, user, session) = self.place();
        let request = DeleteArtifactRequest { app, user, session, name: name.into(), version };
        self.client.clone().delete_artifact(request).await.unwrap().into_inner().versions
    }
}
