//! Creates the cluster under a temporary name, so that an interrupted initdb leaves nothing that looks like one.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use crate::account::Account;
use crate::data_dir::open_private;
use crate::error::{Context, Result};
use crate::{DataDir, Programs, process};

pub(crate) const SUPERUSER: &str = "postgres";
const STAGING: &str = "postgres.new-";

/// Written to postgresql.conf once, so that the folder's owner can change them.
const TUNING: &str = "
# Chosen by ctxstore for many short queries on a shared machine with an SSD.
shared_buffers = 256MB
random_page_cost = 1.1
jit = off
max_parallel_workers_per_gather = 0
";
const LZ4: &str = "default_toast_compression=lz4";

/// The major version that made the folder's cluster, if it has one.
pub(crate) fn existing_major(dir: &DataDir) -> Result<Option<u32>> {
    let path = dir.cluster().join("PG_VERSION");
    match fs::read_to_string(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound && !dir.cluster().exists() => Ok(None),
        text => text.or_cannot_at("read", &path)?.trim().parse().map(Some).or_cannot_at("read", &path),
    }
}

pub(crate) fn create(dir: &DataDir, programs: &Programs) -> Result<()> {
    let account = Account::for_initdb()?;
    // A fresh name each time, because a child of an interrupted initdb may still be writing to the last one.
    let staging =
        tempfile::Builder::new().prefix(STAGING).tempdir_in(dir.path()).or_cannot_at("write to", dir.path())?;
    account.take(staging.path())?;
    process::run(
        process::confined(&programs.path("initdb"), account)
            .current_dir(staging.path())
            .args(["--pgdata=.", "--username", SUPERUSER, "--encoding=UTF8", "--locale=C", "--no-instructions"])
            // The socket is guarded by its folder.
            .args(["--auth-local=trust", "--auth-host=scram-sha-256"]),
    )?;

    let path = staging.path().join("postgresql.conf");
    let lz4 = if has_lz4(programs, account, staging.path()) { LZ4 } else { "" };
    let mut config = open_private(&path)?;
    writeln!(config, "{TUNING}{lz4}").and_then(|()| config.sync_all()).or_cannot_at("write", &path)?;

    fs::rename(staging.path(), dir.cluster()).or_cannot_at("create", &dir.cluster())?;
    File::open(dir.path()).and_then(|folder| folder.sync_all()).or_cannot_at("write to", dir.path())
}

fn has_lz4(programs: &Programs, account: Account, cluster: &Path) -> bool {
    let mut check = process::confined(&programs.path("postgres"), account);
    process::run(check.args(["-C", "default_toast_compression", "-c", LZ4, "-D"]).arg(cluster)).is_ok()
}

/// Removes what interrupted attempts left. Anything still being written goes at a later start.
pub(crate) fn remove_unfinished(dir: &DataDir) {
    for entry in fs::read_dir(dir.path()).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(STAGING.as_bytes()) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
