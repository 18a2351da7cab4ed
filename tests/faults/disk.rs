//! A file system of a database's own, which can be filled. Mounting it takes root.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read},
    path::{Path, PathBuf},
    process::Command,
};

const ROOMY: &str = "size=16g";

/// A tmpfs. It is unmounted when dropped.
pub struct Disk(PathBuf);

fn mount(options: &str, folder: &Path) -> Result<(), String> {
    let output = Command::new("mount").args(["-t", "tmpfs", "-o", options, "tmpfs"]).arg(folder).output();
    let output = output.map_err(|error| format!("mount: {error}"))?;
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).trim().into()) }
}

impl Disk {
    pub fn mount(folder: &Path) -> Result<Self, String> {
        mount(ROOMY, folder).map(|()| Self(folder.into()))
    }

    /// Shrinks it to a little more than it holds, and takes up the rest.
    pub fn fill(&self) {
        let space = nix::sys::statvfs::statvfs(&self.0).unwrap();
        let used = (space.blocks() - space.blocks_free()) * space.fragment_size();
        mount(&format!("remount,size={}", used + (64 << 20)), &self.0).unwrap();
        let mut ballast = File::create(self.0.join("ballast")).unwrap();
        let full = io::copy(&mut File::open("/dev/zero").unwrap().take(1 << 30), &mut ballast).unwrap_err();
        assert_eq!(full.kind(), ErrorKind::StorageFull);
    }

    pub fn free(&self) {
        mount(&format!("remount,{ROOMY}"), &self.0).unwrap();
        fs::remove_file(self.0.join("ballast")).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}
