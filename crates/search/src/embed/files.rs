//! Finds the built-in model's files. They are checked on every load, so one model id always means the same vectors.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use indicatif::{ProgressBar, ProgressStyle};

use super::{EmbedError, describe};

const REPOSITORY: &str = "Xenova/all-MiniLM-L6-v2";
const REVISION: &str = "751bff37182d3f1213fa05d7196b954e230abad9";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const STALL_TIMEOUT: Duration = Duration::from_secs(30);

struct File {
    /// The path in the repository, and in a folder.
    path: &'static str,
    size: usize,
    sha256: &'static str,
}

const NETWORK: File = File {
    path: "onnx/model_quantized.onnx",
    size: 22_972_370,
    sha256: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
};
const VOCABULARY: File = File {
    path: "vocab.txt",
    size: 231_508,
    sha256: "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3",
};

pub(super) struct Files {
    pub network: Vec<u8>,
    pub vocabulary: Vec<u8>,
}

pub(super) fn hub() -> String {
    std::env::var("HF_ENDPOINT").ok().filter(|hub| !hub.is_empty()).unwrap_or_else(|| "https://huggingface.co".into())
}

pub(super) fn cache_folder() -> Result<PathBuf, EmbedError> {
    Ok(dirs::cache_dir().ok_or(EmbedError::NoCacheFolder)?.join("ctxstore/models/all-MiniLM-L6-v2"))
}

pub(super) async fn read(folder: &Path) -> Result<Files, EmbedError> {
    Ok(Files { network: NETWORK.read(folder).await?, vocabulary: VOCABULARY.read(folder).await? })
}

/// Reads the files from `folder`, after downloading any that is missing or damaged.
pub(super) async fn fetch(hub: &str, folder: &Path) -> Result<Files, EmbedError> {
    Ok(Files { network: NETWORK.fetch(hub, folder).await?, vocabulary: VOCABULARY.fetch(hub, folder).await? })
}

impl File {
    async fn read(&self, folder: &Path) -> Result<Vec<u8>, EmbedError> {
        let path = folder.join(self.path);
        match tokio::fs::read(&path).await {
            Ok(bytes) if self.matches(&bytes) => Ok(bytes),
            Ok(_) => Err(EmbedError::Checksum(path.display().to_string())),
            Err(cause) => Err(EmbedError::File { path, cause }),
        }
    }

    fn matches(&self, bytes: &[u8]) -> bool {
        hex::encode(digest(&SHA256, bytes)) == self.sha256
    }

    async fn fetch(&self, hub: &str, folder: &Path) -> Result<Vec<u8>, EmbedError> {
        if let Ok(bytes) = self.read(folder).await {
            return Ok(bytes);
        }
        let download = self.download(hub).await;
        let bytes = download.map_err(|error| EmbedError::Download { file: self.path, cause: describe(error) })?;
        if !self.matches(&bytes) {
            return Err(EmbedError::Checksum(format!("the download of {}", self.path)));
        }
        let path = folder.join(self.path);
        let target = path.clone();
        let saved = tokio::task::spawn_blocking(move || save(&target, &bytes).map(|()| bytes)).await;
        saved.map_err(io::Error::from).flatten().map_err(|cause| EmbedError::File { path, cause })
    }

    async fn download(&self, hub: &str) -> reqwest::Result<Vec<u8>> {
        let client = reqwest::Client::builder().connect_timeout(CONNECT_TIMEOUT).read_timeout(STALL_TIMEOUT).build()?;
        let url = format!("{}/{REPOSITORY}/resolve/{REVISION}/{}", hub.trim_end_matches('/'), self.path);
        let mut response = client.get(url).send().await?.error_for_status()?;
        let progress = self.progress();
        let mut bytes = Vec::with_capacity(self.size);
        while bytes.len() <= self.size
            && let Some(chunk) = response.chunk().await?
        {
            bytes.extend_from_slice(&chunk);
            progress.inc(chunk.len() as u64);
        }
        Ok(bytes)
    }

    /// A bar on a terminal, and one line in a log.
    fn progress(&self) -> ProgressBar {
        let message = format!("Downloading {REPOSITORY}/{}", self.path);
        if !io::stderr().is_terminal() {
            let _ = writeln!(io::stderr(), "{message} ({:.1} MB)", self.size as f64 / 1e6);
        }
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}").expect("a valid template");
        ProgressBar::new(self.size as u64).with_style(style).with_message(message)
    }
}

/// Renames a finished file into place, so that processes that start together never see a part of one.
fn save(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
