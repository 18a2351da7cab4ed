//! Who may call, and what they may do.

mod damaged;
mod every_rpc;
mod jwt;
mod keys;
mod peers;
mod quotas;
mod rights;
mod table;
mod tls;

use std::{fs, path::Path};

use ctxstore_proto::artifact::{SaveArtifactRequest, UploadArtifactRequest, save_artifact_request::Content};
use ctxstore_proto::session::{session_service_client::SessionServiceClient, *};
use tonic::{
    Code, Status, Streaming,
    body::Body,
    client::GrpcService,
    codegen::{Body as HttpBody, StdError},
};

use crate::support::*;

const UPLOAD: &str = "/ctxstore.artifact.v1.ArtifactService/UploadArtifact";

/// The first message of an upload of ada's.
fn uploading(bytes: usize, last: bool) -> bytes::Bytes {
    let (app, user, name) = ("app".into(), "ada".into(), "user:file".into());
    let content = Some(Content::Data(vec![0; bytes].into()));
    let save = Some(SaveArtifactRequest { app, user, name, content, ..Default::default() });
    framed(&UploadArtifactRequest { save, last, ..Default::default() })
}

/// Either transport that these tests use.
trait Transport:
    GrpcService<Body, ResponseBody: HttpBody<Data = bytes::Bytes, Error: Into<StdError> + Send> + Send + 'static> + Clone
{
}
impl Transport for Authorized {}
impl Transport for ctxstore_client::connect::Connection {}

/// Makes a session for a user of the app `app`.
async fn create(mut client: SessionServiceClient<impl Transport>, user: &str) -> Result<Session, Status> {
    let request = CreateSessionRequest { app: "app".into(), user: user.into(), ..Default::default() };
    Ok(client.create_session(request).await?.into_inner())
}

/// Watches a new session of ada's.
async fn watch(mut client: SessionServiceClient<impl Transport>) -> Streaming<WatchSessionResponse> {
    let Session { app, user, id: session, .. } = create(client.clone(), "ada").await.unwrap();
    client.watch_session(WatchSessionRequest { app, user, session, ..Default::default() }).await.unwrap().into_inner()
}

async fn end_of<T>(mut stream: Streaming<T>) -> Result<(), Status> {
    let rest = async {
        while stream.message().await?.is_some() {}
        Ok(())
    };
    tokio::time::timeout(std::time::Duration::from_secs(90), rest).await.expect("the stream ends")
}

#[track_caller]
fn unknown<T>(result: Result<T, Status>, why: &str) {
    let status = refused(result, Code::Unauthenticated, "BAD_CREDENTIAL");
    assert!(status.message().contains(why), "{}", status.message());
}

#[track_caller]
fn denied<T>(result: Result<T, Status>) {
    refused(result, Code::PermissionDenied, "OUT_OF_SCOPE");
}

/// Replaces a file as Kubernetes does: the path is a link, which comes to point elsewhere.
fn swap(path: &Path, text: impl AsRef<[u8]>) -> String {
    let (target, link) = (path.with_extension(uuid::Uuid::new_v4().to_string()), path.with_extension("link"));
    fs::write(&target, text).unwrap();
    std::os::unix::fs::symlink(target, &link).unwrap();
    fs::rename(link, path).unwrap();
    path.display().to_string()
}
