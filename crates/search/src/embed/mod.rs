//! Turns documents and queries into vectors, with the built-in model or an OpenAI-compatible endpoint.

mod files;
mod local;
mod passages;
mod remote;
#[cfg(test)]
mod tests;
mod tokens;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use remote::Endpoint;

use crate::vectors::{QueryVector, Scale, Vectors};

/// Why there are no vectors. No message holds a text that was being embedded.
#[derive(Debug, thiserror::Error)]
pub enum EmbedError {
    #[error("this account has no cache folder for the embedding model; give a model folder")]
    NoCacheFolder,
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: std::io::Error },
    #[error("{0} is not the expected file of the embedding model: its SHA-256 differs")]
    Checksum(String),
    #[error("cannot download {file} of the embedding model: {cause}")]
    Download { file: &'static str, cause: String },
    #[error("the embedding model failed: {0}")]
    Model(String),
    #[error("the embeddings endpoint failed: {0}")]
    Endpoint(String),
    /// It says nothing about the texts that were sent.
    #[error("the embeddings endpoint is busy: it answered {status}")]
    Busy { status: u16, retry_after: Option<std::time::Duration> },
}

/// A document to embed.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    /// As in [`crate::Document::author`].
    pub author: &'a str,
    pub text: &'a str,
}

/// An embedding model. Clones share it.
#[derive(Clone)]
pub struct Embedder {
    id: Arc<str>,
    scale: Scale,
    backend: Arc<Backend>,
}

enum Backend {
    Local(local::Local),
    Remote(remote::Remote),
}

impl Embedder {
    /// Loads the built-in model from `folder`. Without a folder it comes from the user's cache folder, and is first
    /// downloaded from Hugging Face, or from `HF_ENDPOINT`, if it is not there.
    pub async fn local(folder: Option<&Path>) -> Result<Self, EmbedError> {
        let files = match folder {
            Some(folder) => files::read(folder).await?,
            None => files::fetch(&files::hub(), &files::cache_folder()?).await?,
        };
        let local = local::Local::start(files).await?;
        Ok(Self::new("all-MiniLM-L6-v2-int8", Scale::BUILT_IN, Backend::Local(local)))
    }

    /// Uses an endpoint. One request with fixed sentences learns the size of its vectors and the range of its cosines.
    pub async fn remote(endpoint: Endpoint) -> Result<Self, EmbedError> {
        let (remote, scale) = remote::Remote::connect(endpoint).await?;
        Ok(Self::new(&remote.name(), scale, Backend::Remote(remote)))
    }

    fn new(model: &str, scale: Scale, backend: Backend) -> Self {
        Self { id: format!("{model}/v{}", passages::VERSION).into(), scale, backend: Arc::new(backend) }
    }

    /// Names the model, its size and how documents are cut up for it. Store it beside each vector: vectors with
    /// another id must be made again.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Embeds what [`crate::Index::query_text`] gave. It never queues behind documents.
    pub async fn embed_query(&self, text: &str) -> Result<QueryVector, EmbedError> {
        let text = passages::of_query(text);
        match &*self.backend {
            Backend::Local(local) => {
                let readable = local::can_read(&text);
                let vector = QueryVector::scaled(&local.query(text).await?, self.scale);
                Ok(if readable { vector } else { vector.distrusted() })
            }
            Backend::Remote(remote) => Ok(QueryVector::scaled(&remote.query(text).await?, self.scale)),
        }
    }

    /// Embeds any number of documents of any length, and answers in their order. One call uses every core, concurrent
    /// calls take turns, and dropping the future stops the work.
    pub async fn embed_documents(&self, documents: &[Text<'_>]) -> Result<Vec<Vectors>, EmbedError> {
        let passages: Vec<Vec<String>> = documents.iter().map(passages::of_document).collect();
        let counts: Vec<usize> = passages.iter().map(Vec::len).collect();
        let passages = passages.into_iter().flatten().collect();
        let rows = match &*self.backend {
            Backend::Local(local) => local.documents(passages).await?,
            Backend::Remote(remote) => remote.documents(passages).await?,
        };
        let mut rest = &rows[..];
        Ok(counts.into_iter().map(|count| Vectors::from_floats(rest.split_off(..count).unwrap_or_default())).collect())
    }
}

/// An HTTP failure with its causes, and without the URL, which may hold a credential.
fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
