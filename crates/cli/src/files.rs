//! Files that commands write.

use std::{fs::File, path::Path};

use anyhow::Context;

/// The file appears only when it is whole, and only its owner can read it.
pub async fn write_whole<T>(path: &Path, write: impl AsyncFnOnce(&File) -> anyhow::Result<T>) -> anyhow::Result<T> {
    // A pipe or a device cannot be replaced.
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return write(&File::create(path)?).await;
    }
    let file = tempfile::NamedTempFile::new_in(path.parent().context("it is no file's name")?)?;
    let written = write(file.as_file()).await?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(written)
}
