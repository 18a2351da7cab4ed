//! Artifacts of any size.

use bytes::{Bytes, BytesMut};
use ctxstore_proto::artifact::{self as pb, save_artifact_request};
use futures::{SinkExt, StreamExt, channel::mpsc};
use tokio::io::{AsyncRead, AsyncReadExt};
use tonic::Streaming;

use crate::{Client, Error, Result, retry, session::new_id};

const CHUNK_BYTES: usize = 1 << 20;

/// What an artifact holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Text(String),
    Bytes {
        data: Bytes,
        mime_type: String,
    },
    /// A URI that is stored in place of the content.
    Pointer {
        uri: String,
        mime_type: String,
    },
}

/// An artifact that is being read.
pub struct Download {
    pub artifact: pb::ArtifactVersion,
    first: Option<Bytes>,
    rest: Streaming<pb::DownloadArtifactResponse>,
}

impl Download {
    /// The next piece, or `None` at the end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        match self.first.take() {
            Some(first) => Ok(Some(first)),
            None => Ok(self.rest.message().await?.map(|message| message.data)),
        }
    }

    pub async fn into_content(mut self) -> Result<Content> {
        let mut data = Vec::with_capacity(self.artifact.size.clamp(0, 64 << 20) as usize);
        while let Some(chunk) = self.chunk().await? {
            data.extend_from_slice(&chunk);
        }
        let kind = self.artifact.kind();
        let pb::ArtifactVersion { uri, mime_type, .. } = self.artifact;
        Ok(match kind {
            pb::Kind::Pointer => Content::Pointer { uri, mime_type },
            pb::Kind::Text => Content::Text(String::from_utf8_lossy(&data).into()),
            pb::Kind::TextJson => {
                let json = String::from_utf8_lossy(&data);
                let text = ctxstore_json::Json::parse(&json).ok().and_then(|json| Some(json.as_text()?.into_owned()));
                Content::Text(text.ok_or(Error::Value)?)
            }
            _ => Content::Bytes { data: data.into(), mime_type },
        })
    }
}

impl Client {
    /// Saves `content` as `request` describes, in one message if it is small. It is retried, and stored once.
    pub async fn save(
        &self,
        mut request: pb::SaveArtifactRequest,
        content: Content,
    ) -> Result<pb::SaveArtifactResponse> {
        use save_artifact_request::Content as Wire;
        if request.request_id.is_empty() {
            request.request_id = new_id();
        }
        let (content, streamed) = match content {
            Content::Text(text) if text.len() > CHUNK_BYTES => (Wire::Text(String::new()), Some(Bytes::from(text))),
            Content::Text(text) => (Wire::Text(text), None),
            Content::Bytes { data, mime_type } => {
                request.mime_type = mime_type;
                if data.len() > CHUNK_BYTES { (Wire::Data(Bytes::new()), Some(data)) } else { (Wire::Data(data), None) }
            }
            Content::Pointer { uri, mime_type } => {
                request.mime_type = mime_type;
                (Wire::Uri(uri), None)
            }
        };
        request.content = Some(content);
        let Some(data) = streamed else { return retry!(self, artifacts.save_artifact(request)) };
        self.retry(|| async {
            match self.upload(request.clone(), &data[..]).await {
                Ok(saved) => Ok(tonic::Response::new(saved)),
                Err(Error::Call(status)) => Err(status),
                Err(_) => unreachable!("memory can always be read"),
            }
        })
        .await
    }

    /// Streams `content` into a new version, in constant memory. It is bytes unless `request.content` is empty text.
    pub async fn upload(
        &self,
        mut request: pb::SaveArtifactRequest,
        mut content: impl AsyncRead + Unpin,
    ) -> Result<pb::SaveArtifactResponse> {
        request.content.get_or_insert(save_artifact_request::Content::Data(Bytes::new()));
        let (mut sender, receiver) = mpsc::channel(1);
        let feed = async move {
            let mut save = Some(request);
            loop {
                let mut data = BytesMut::with_capacity(CHUNK_BYTES);
                while data.len() < CHUNK_BYTES && content.read_buf(&mut data).await? > 0 {}
                let last = data.len() < CHUNK_BYTES;
                let message =
                    pb::UploadArtifactRequest { save: save.take(), data: data.freeze(), last, ..Default::default() };
                // If the service has stopped listening, its reply says why.
                if sender.send(message).await.is_err() || last {
                    return Ok::<_, Error>(());
                }
            }
        };
        let mut artifacts = self.artifacts();
        let call = async { Ok(artifacts.upload_artifact(receiver.boxed()).await?.into_inner()) };
        Ok(tokio::try_join!(feed, call)?.1)
    }

    /// Fails with the reason `ARTIFACT_NOT_FOUND` if there is no such version.
    pub async fn download(&self, request: pb::DownloadArtifactRequest) -> Result<Download> {
        self.retry(|| async {
            let mut rest = self.artifacts().download_artifact(request.clone()).await?.into_inner();
            let first = rest.message().await?.unwrap_or_default();
            Ok(tonic::Response::new(Download {
                artifact: first.artifact.unwrap_or_default(),
                first: Some(first.data),
                rest,
            }))
        })
        .await
    }
}
