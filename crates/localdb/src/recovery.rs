//! Clears the way after a run that did not stop cleanly.
//!
//! A process id proves nothing, since ids are reused. Instead the server gets a locked file as its standard input.
//! All its processes inherit that, so the lock is free exactly when the last of them has gone.

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::kill;
use nix::unistd::{Pid, getpgid};

use crate::DataDir;
use crate::data_dir::open_private;
use crate::error::{Context, Result, bail};
use crate::process::FAST_SHUTDOWN;

const PID_FILE: &str = "postmaster.pid";
const PATIENCE: Duration = Duration::from_secs(60);

/// What the server last wrote about itself.
pub(crate) struct PidFile {
    pid: Pid,
    pub(crate) ready: bool,
}

impl PidFile {
    pub(crate) fn read(cluster: &Path) -> Option<Self> {
        let bytes = fs::read(cluster.join(PID_FILE)).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let pid = text.lines().next()?.parse().ok().filter(|pid| *pid > 1)?;
        Some(Self { pid: Pid::from_raw(pid), ready: text.lines().last()?.trim() == "ready" })
    }
}

/// Waits out any earlier server, removes its stale files, and returns the lock for the next one to hold.
pub(crate) fn take_over(dir: &DataDir) -> Result<File> {
    let cluster = dir.cluster();
    let lock = wait_for_orphan(dir)?;
    if let Some(PidFile { pid, .. }) = PidFile::read(&cluster)
        && works_in(pid, &cluster)
    {
        bail!("a PostgreSQL that ctxstore did not start (process {pid}) is using {}; stop it first", cluster.display());
    }
    for entry in fs::read_dir(&cluster).or_cannot_at("read", &cluster)?.flatten() {
        let name = entry.file_name();
        if name == PID_FILE || name.as_encoded_bytes().starts_with(b".s.PGSQL.") {
            fs::remove_file(entry.path()).or_cannot_at("remove", &entry.path())?;
        }
    }
    Ok(lock)
}

fn wait_for_orphan(dir: &DataDir) -> Result<File> {
    let path = dir.path().join("postgres.lock");
    let lock = open_private(&path)?;
    let started = Instant::now();
    let mut asked = false;
    loop {
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {}
            other => return other.map(|()| lock).or_cannot_at("lock", &path),
        }
        if started.elapsed() > PATIENCE {
            bail!("PostgreSQL from an earlier run is still using {}; end its processes first", dir.path().display());
        }
        // Where there is no parent-death signal, nothing has told the orphan to stop yet.
        if !asked
            && let Some(PidFile { pid, .. }) = PidFile::read(&dir.cluster())
            && getpgid(Some(pid)) == Ok(pid)
        {
            asked = kill(pid, FAST_SHUTDOWN).is_ok();
        }
        thread::sleep(Duration::from_millis(5));
    }
}

/// Where /proc cannot tell, PostgreSQL's own check of its shared memory still refuses a second server.
fn works_in(pid: Pid, cluster: &Path) -> bool {
    fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|cwd| cwd == cluster)
}
