//! From the wire to the store and back.

use std::ops::Range;

use bytes::Bytes;
use ctxstore_platform::{Call, Error, Read, Reply, Result, Scope, Write, check};
use ctxstore_proto::{
    artifact::{self as pb, Kind, artifact_service_server::ArtifactService, load_artifact_response::Content as Loaded},
    common::Encoding,
};
use futures::{TryStreamExt, stream::BoxStream};
use tonic::{Request, Response, Status, Streaming};

use crate::{
    address::Address,
    blobs::Content,
    draft::Draft,
    history::Point,
    intake::{Intake, unless_idle},
    store::{Saved, Store},
};

/// Leaves room for the largest metadata within gRPC's default limit of 4 MiB.
const MAX_LOAD_BYTES: u64 = 3 << 20;

/// The session is optional in most calls.
fn note_session(call: &Call, session: &str) -> Result<()> {
    if session.is_empty() { Ok(()) } else { call.session(session).map(drop) }
}

fn address(call: &Call, session: &str, name: &str) -> Result<Address> {
    note_session(call, session)?;
    let address = Address::new(session, name)?;
    call.step().name(&address.name);
    Ok(address)
}

fn saved(call: &Call, scope: &Scope<Write>, saved: Saved) -> Reply<pb::SaveArtifactResponse> {
    let Saved { mut version, redacted, repeated } = saved;
    call.step().number("version", version.number).number("bytes", version.size);
    if repeated {
        call.step().number("repeated", 1);
    }
    for kind in &redacted {
        call.step().redacted(kind);
    }
    version.details.metadata = None;
    let artifact = Some(version.into_wire(scope, Encoding::Unspecified)?);
    Ok(Response::new(pb::SaveArtifactResponse { artifact, redacted }))
}

impl Store {
    fn draft(&self, call: &Call, request: pb::SaveArtifactRequest) -> Result<(Scope<Write>, Draft, Bytes)> {
        let scope = call.user::<Write>(&request.app, &request.user)?;
        note_session(call, &request.session)?;
        let (draft, content) = Draft::new(self.platform.policy(&scope), &scope, request, &mut call.step())?;
        Ok((scope, draft, content))
    }

    /// What a load or a download is to send.
    async fn locate(
        &self,
        call: &Call,
        request: &pb::LoadArtifactRequest,
    ) -> Result<(pb::ArtifactVersion, Content, Range<u64>)> {
        let scope = call.user::<Read>(&request.app, &request.user)?;
        let address = address(call, &request.session, &request.name)?;
        let unsigned = |field, number| u64::try_from(number).map_err(|_| Error::invalid(field, "must not be negative"));
        let (offset, length) =
            (unsigned("offset", request.offset)?, unsigned("length", request.length.unwrap_or(i64::MAX))?);
        let encoding = check::encoding(request.encoding)?;

        let (version, content) = self.resolve(&scope, &request.session, address, request.version).await?;
        let range = version.size.min(offset)..version.size.min(offset + length);
        call.step()
            .name(&version.address.name)
            .number("version", version.number)
            .number("bytes", range.end - range.start);
        if !version.category.is_empty() {
            call.step().category(&version.category);
        }
        Ok((version.into_wire(&scope, encoding)?, content, range))
    }
}

#[tonic::async_trait]
impl ArtifactService for Store {
    async fn save_artifact(&self, request: Request<pb::SaveArtifactRequest>) -> Reply<pb::SaveArtifactResponse> {
        let (call, request) = Call::of(request, "artifact.save")?;
        let (scope, draft, content) = self.draft(&call, request)?;
        let mut intake = Intake::new(self, scope.clone(), draft, false);
        intake.push(&content).await?;
        drop(content);
        saved(&call, &scope, intake.publish().await?)
    }

    async fn upload_artifact(
        &self,
        request: Request<Streaming<pb::UploadArtifactRequest>>,
    ) -> Reply<pb::SaveArtifactResponse> {
        let (call, mut messages) = Call::of(request, "artifact.save")?;
        // tonic shows a cancelled stream as one that has ended, which is why the sender must say `last`.
        let incomplete = || Error::refused("UPLOAD_INCOMPLETE", "the stream ended before a message with `last` set");
        let mut message = unless_idle(self, messages.message()).await??.ok_or_else(incomplete)?;
        let first = message.save.take().ok_or_else(|| Error::invalid("save", "must be set in the first message"))?;
        let (scope, draft, start) = self.draft(&call, first)?;
        let mut intake = Intake::new(self, scope.clone(), draft, true);
        intake.push(&start).await?;
        drop(start);
        loop {
            intake.push(&std::mem::take(&mut message.data)).await?;
            if message.last {
                intake.draft.expect_checksum(&message.sha256)?;
                return saved(&call, &scope, intake.publish().await?);
            }
            if !message.sha256.is_empty() {
                return Err(Error::invalid("sha256", "belongs in the last message").into());
            }
            message = intake.wait_for(messages.message()).await??.ok_or_else(incomplete)?;
            if message.save.is_some() {
                return Err(Error::invalid("save", "belongs in the first message only").into());
            }
        }
    }

    async fn load_artifact(&self, request: Request<pb::LoadArtifactRequest>) -> Reply<pb::LoadArtifactResponse> {
        let (call, request) = Call::of(request, "artifact.load")?;
        let (artifact, content, range) = self.locate(&call, &request).await?;
        if range.end - range.start > MAX_LOAD_BYTES {
            let advice =
                format!("this version has {} bytes; use DownloadArtifact, or ranges of up to 3 MiB", artifact.size);
            return Err(Error::refused("ARTIFACT_TOO_LARGE", advice).into());
        }
        let data = self.blobs.read(&content, range).await?;
        let text =
            |data: Bytes| String::from_utf8(data.into()).map_err(|_| Error::internal("stored text is not UTF-8"));
        let whole = request.offset == 0 && request.length.is_none();
        let content = Some(match artifact.kind() {
            Kind::Pointer => Loaded::Uri(artifact.uri.clone()),
            Kind::Text if whole => Loaded::Text(text(data)?),
            Kind::TextJson if whole => Loaded::TextJson(text(data)?),
            _ => Loaded::Data(data),
        });
        Ok(Response::new(pb::LoadArtifactResponse { artifact: Some(artifact), content }))
    }

    type DownloadArtifactStream = BoxStream<'static, Result<pb::DownloadArtifactResponse, Status>>;

    async fn download_artifact(
        &self,
        request: Request<pb::DownloadArtifactRequest>,
    ) -> Reply<Self::DownloadArtifactStream> {
        let (call, request) = Call::of(request, "artifact.load")?;
        let pb::DownloadArtifactRequest { app, user, session, name, version, offset, length, encoding } = request;
        let request = pb::LoadArtifactRequest { app, user, session, name, version, offset, length, encoding };
        let (artifact, content, range) = self.locate(&call, &request).await?;
        let mut chunks = self.blobs.stream(content, range).await?;
        Ok(Response::new(call.stream(async_stream::try_stream! {
            let data = chunks.try_next().await?.unwrap_or_default();
            yield pb::DownloadArtifactResponse { artifact: Some(artifact), data };
            while let Some(data) = chunks.try_next().await? {
                yield pb::DownloadArtifactResponse { artifact: None, data };
            }
        })))
    }

    async fn get_artifact_version(
        &self,
        request: Request<pb::GetArtifactVersionRequest>,
    ) -> Reply<pb::ArtifactVersion> {
        let (call, request) = Call::of(request, "artifact.get_version")?;
        let scope = call.user::<Read>(&request.app, &request.user)?;
        let encoding = check::encoding(request.encoding)?;
        let version = self.describe(&scope, address(&call, &request.session, &request.name)?, request.version).await?;
        call.step().number("version", version.number);
        Ok(Response::new(version.into_wire(&scope, encoding)?))
    }

    async fn list_artifacts(&self, request: Request<pb::ListArtifactsRequest>) -> Reply<pb::ListArtifactsResponse> {
        let (call, request) = Call::of(request, "artifact.list")?;
        let scope = call.user::<Read>(&request.app, &request.user)?;
        note_session(&call, &request.session)?;
        if request.all_sessions && !request.session.is_empty() {
            return Err(Error::invalid("session", "must be empty with all_sessions").into());
        }
        let page = self.list(&scope, &request).await?;
        call.step().number("artifacts", page.artifacts.len());
        Ok(Response::new(page))
    }

    async fn list_artifact_versions(
        &self,
        request: Request<pb::ListArtifactVersionsRequest>,
    ) -> Reply<pb::ListArtifactVersionsResponse> {
        let (call, request) = Call::of(request, "artifact.list_versions")?;
        let scope = call.user::<Read>(&request.app, &request.user)?;
        let page = self.list_versions(&scope, &address(&call, &request.session, &request.name)?, &request).await?;
        call.step().number("versions", page.versions.len());
        Ok(Response::new(page))
    }

    async fn delete_artifact(&self, request: Request<pb::DeleteArtifactRequest>) -> Reply<pb::DeleteArtifactResponse> {
        let (call, request) = Call::of(request, "artifact.delete")?;
        let scope = call.user::<Write>(&request.app, &request.user)?;
        let versions = self.delete(&scope, &address(&call, &request.session, &request.name)?, request.version).await?;
        call.step().number("versions", versions);
        Ok(Response::new(pb::DeleteArtifactResponse { versions }))
    }

    async fn restore_artifacts(
        &self,
        request: Request<pb::RestoreArtifactsRequest>,
    ) -> Reply<pb::RestoreArtifactsResponse> {
        let (call, request) = Call::of(request, "artifact.restore")?;
        let scope = call.user::<Write>(&request.app, &request.user)?;
        let session = call.session(&request.session)?;
        let point = Point::new(request.point.ok_or_else(|| Error::invalid("point", "must be set"))?)?;
        let request_id = check::name("request_id", &request.request_id, check::MAX_ID_BYTES)?;
        let rewind_time = request.rewind_time.map(|time| check::time("rewind_time", time)).transpose()?;
        let artifact_delta = self.restore(&scope, session, &point, rewind_time, request_id).await?;
        call.step().number("versions", artifact_delta.len());
        for name in artifact_delta.keys() {
            call.step().name(name);
        }
        Ok(Response::new(pb::RestoreArtifactsResponse { artifact_delta }))
    }

    async fn copy_artifacts(&self, request: Request<pb::CopyArtifactsRequest>) -> Reply<pb::CopyArtifactsResponse> {
        let (call, request) = Call::of(request, "artifact.copy")?;
        let scope = call.user::<Write>(&request.app, &request.user)?;
        let (session, target) =
            (call.session(&request.session)?, check::id("target_session", &request.target_session)?);
        let copied = self.copy(&scope, session, target, &Point::new(request.point.unwrap_or_default())?).await?;
        call.step().number("artifacts", copied.artifacts).number("versions", copied.versions);
        Ok(Response::new(copied))
    }
}
