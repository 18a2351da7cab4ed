//! Names the cluster's Unix socket for clients, however long or odd the data folder's path is.

use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::error::{Context, Result};
use crate::init::SUPERUSER;

/// A socket's path holds 103 bytes on macOS and 107 on Linux.
const LONGEST_FOLDER: usize = 103 - "/.s.PGSQL.65535".len();

#[derive(Debug)]
pub(crate) struct Socket {
    folder: PathBuf,
    port: u16,
    _shortcut: Option<TempDir>,
}

impl Socket {
    /// The socket itself always lies in the cluster's folder. Clients may get there through a link.
    pub(crate) fn new(cluster: &Path, port: u16) -> Result<Self> {
        let bytes = cluster.as_os_str().as_encoded_bytes();
        // libpq reads a comma, even an escaped one, as the start of a second host.
        if bytes.len() <= LONGEST_FOLDER && !bytes.contains(&b',') {
            return Ok(Self { folder: cluster.to_owned(), port, _shortcut: None });
        }
        // Not TMPDIR, which may itself be too long.
        let shortcut = tempfile::Builder::new()
            .prefix("ctxstore-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in("/tmp")
            .or_cannot("make a short name in /tmp for the database's socket")?;
        let folder = shortcut.path().join("postgres");
        symlink(cluster, &folder).or_cannot_at("create", &folder)?;
        Ok(Self { folder, port, _shortcut: Some(shortcut) })
    }

    pub(crate) fn url(&self, database: &str) -> String {
        let host = escape(self.folder.as_os_str().as_encoded_bytes());
        format!("postgresql://{SUPERUSER}@{host}:{}/{}?sslmode=disable", self.port, escape(database.as_bytes()))
    }
}

fn escape(bytes: &[u8]) -> String {
    // PostgreSQL's clients do not read "+" as a space.
    url::form_urlencoded::byte_serialize(bytes).collect::<String>().replace('+', "%20")
}
