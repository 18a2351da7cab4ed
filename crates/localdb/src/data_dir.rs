//! The data folder: private to its owner, and used by one process at a time.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::unistd::geteuid;

use crate::error::{Context, Result, bail};

const LOCK: &str = "ctxstore.lock";

/// An open data folder. It stays locked until this, its clones and any cluster in it are dropped.
#[derive(Clone, Debug)]
pub struct DataDir {
    path: PathBuf,
    _lock: Arc<Lock>,
}

#[derive(Debug)]
struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a child that another thread has just forked shares the lock until it execs.
        let _ = self.0.unlock();
    }
}

impl DataDir {
    /// Creates the folder if need be, closes it to other users and locks it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        DirBuilder::new().recursive(true).mode(0o700).create(path).or_cannot_at("create the data folder", path)?;
        let path = path.canonicalize().or_cannot_at("open the data folder", path)?;
        make_private(&path)?;
        let lock = open_private(&path.join(LOCK))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("another ctxstore is already using {}; stop it or choose another data folder", path.display())
            }
            other => other.or_cannot_at("lock the data folder", &path)?,
        }
        Ok(Self { path, _lock: Arc::new(Lock(lock)) })
    }

    /// The folder's absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn cluster(&self) -> PathBuf {
        self.path.join("postgres")
    }

    pub(crate) fn log(&self) -> PathBuf {
        self.path.join("postgres.log")
    }
}

/// Opens a file for appending, creating it for its owner alone.
pub(crate) fn open_private(path: &Path) -> Result<File> {
    File::options().read(true).append(true).create(true).mode(0o600).open(path).or_cannot_at("open", path)
}

fn make_private(path: &Path) -> Result<()> {
    let shown = path.display();
    let metadata = path.metadata().or_cannot_at("open the data folder", path)?;
    if metadata.uid() != geteuid().as_raw() {
        bail!("{shown} belongs to user {}; run as that user or choose a new data folder", metadata.uid());
    }
    if metadata.mode() & 0o077 == 0 {
        return Ok(());
    }
    // Closing a folder such as /tmp or /srv would break whatever else uses it.
    let sticky = metadata.mode() & 0o1000 != 0;
    if sticky || !(path.join(LOCK).exists() || is_empty(path).or_cannot_at("read", path)?) {
        bail!("{shown} is open to other users and is not a ctxstore data folder; choose a new or empty folder");
    }
    fs::set_permissions(path, Permissions::from_mode(0o700)).or_cannot_at("keep other users out of", path)
}

fn is_empty(path: &Path) -> io::Result<bool> {
    Ok(fs::read_dir(path)?.flatten().all(|entry| entry.file_name() == "lost+found" || entry.file_name() == ".DS_Store"))
}
