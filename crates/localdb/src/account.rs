//! Who PostgreSQL runs as, since it refuses to run as root.
//!
//! Under root it gets another user id and one capability, which lets it pass through root's closed folders. So no
//! permission is loosened, and a process that has the same id without the capability still cannot get in.

use std::os::unix::fs::{MetadataExt, lchown};
use std::path::Path;
use std::{fs, io};

use nix::unistd::{Uid, User, geteuid};

use crate::error::{Context, Result, bail};

/// Ids that neither distributions nor systemd hand out, and that a rootless container still maps.
const SPARE_IDS: std::ops::Range<u32> = 65520..65532;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Account {
    Caller,
    /// This number serves as both user and group id.
    Other(u32),
}

impl Account {
    /// An id that no account has, because a process with the same id could read the server's shared memory.
    pub(crate) fn for_server() -> Result<Self> {
        let unused = |id: &u32| !matches!(User::from_uid(Uid::from_raw(*id)), Ok(Some(_)));
        Self::unless_ordinary(|| SPARE_IDS.into_iter().find(unused))
    }

    /// initdb insists on an id that has a name.
    pub(crate) fn for_initdb() -> Result<Self> {
        let id = |name| Some(User::from_name(name).ok()??.uid.as_raw());
        Self::unless_ordinary(|| ["nobody", "daemon"].into_iter().find_map(id))
    }

    fn unless_ordinary(pick: impl FnOnce() -> Option<u32>) -> Result<Self> {
        if !geteuid().is_root() {
            return Ok(Self::Caller);
        }
        match pick() {
            Some(id) if cfg!(target_os = "linux") => Ok(Self::Other(id)),
            _ => bail!("PostgreSQL cannot be started by root on this system; run ctxstore as an ordinary user"),
        }
    }

    /// Makes this account the owner of a file or a whole folder.
    pub(crate) fn take(self, path: &Path) -> Result<()> {
        let Self::Other(id) = self else { return Ok(()) };
        chown_tree(path, id)
            .or_cannot(&format!("give {} to user {id}, as PostgreSQL cannot run as root", path.display()))
    }
}

/// A folder changes hands after its contents, so an interrupted run is finished by the next.
fn chown_tree(path: &Path, id: u32) -> io::Result<()> {
    let metadata = path.symlink_metadata()?;
    if metadata.uid() == id {
        return Ok(());
    }
    if metadata.is_dir() {
        for entry in fs::read_dir(path)? {
            chown_tree(&entry?.path(), id)?;
        }
    }
    lchown(path, Some(id), Some(id))
}

/// Turns a forked child of root into user `id`. It makes only system calls, so it is safe before exec.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub(crate) fn switch_to(id: u32) -> nix::Result<()> {
    use nix::errno::Errno;
    use nix::libc::{self, c_int, c_ulong};
    use nix::unistd::{Gid, setgid, setgroups, setuid};

    const CAP_DAC_OVERRIDE: c_ulong = 1;
    const CAP_DAC_READ_SEARCH: c_ulong = 2;
    const CAPABILITY_VERSION_3: u32 = 0x2008_0522;

    let prctl = |option: c_int, first: c_ulong, second: c_ulong| {
        // SAFETY: the options used here take integers only.
        Errno::result(unsafe { libc::prctl(option, first, second, 0 as c_ulong, 0 as c_ulong) })
    };
    let keep_only = |capability: c_ulong| {
        let mut header = [CAPABILITY_VERSION_3, 0];
        // The effective, permitted and inheritable sets, for capabilities 0 to 31 and then 32 to 63.
        let sets = [[1u32 << capability; 3], [0; 3]];
        // SAFETY: both arrays have the layout that capset(2) gives for version 3, and outlive the call.
        Errno::result(unsafe { libc::syscall(libc::SYS_capset, header.as_mut_ptr(), sets.as_ptr()) })?;
        prctl(libc::PR_CAP_AMBIENT, libc::PR_CAP_AMBIENT_RAISE as c_ulong, capability)
    };

    // Keeps capabilities across setuid, and makes access(2), with which PostgreSQL finds its programs, honour them.
    prctl(libc::PR_SET_SECUREBITS, libc::SECBIT_NO_SETUID_FIXUP as c_ulong, 0)?;
    setgroups(&[])?;
    setgid(Gid::from_raw(id))?;
    setuid(Uid::from_raw(id))?;
    // A default Docker container has only the broader of the two.
    keep_only(CAP_DAC_READ_SEARCH).or_else(|_| keep_only(CAP_DAC_OVERRIDE))?;
    nix::sys::prctl::set_no_new_privs()
}
