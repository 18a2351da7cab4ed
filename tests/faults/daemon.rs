//! PostgreSQL and PgBouncer as child processes. Neither runs as root, so under root they run as `nobody`.

use std::{
    fs::{self, File},
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Stdio},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::{Pid, User, geteuid},
};

fn account() -> Option<User> {
    geteuid().is_root().then(|| User::from_name("nobody").unwrap().expect("there is a user called nobody"))
}

/// Makes the programs' user the owner of a folder.
pub fn hand_over(folder: &Path) {
    if let Some(user) = account() {
        nix::unistd::chown(folder, Some(user.uid), Some(user.gid)).unwrap();
    }
}

pub fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env("LC_ALL", "C").current_dir("/").stdin(Stdio::null());
    if let Some(user) = account() {
        command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
    }
    command
}

pub async fn run(command: Command) {
    let output = tokio::process::Command::from(command).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// It gets `stop` when dropped, and is waited for.
pub struct Daemon {
    child: Child,
    stop: Signal,
}

impl Daemon {
    pub fn start(command: &mut Command, log: &Path, stop: Signal) -> Self {
        let log: File = fs::OpenOptions::new().create(true).append(true).open(log).unwrap();
        Self { child: command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap(), stop }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }

    pub fn runs(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if self.runs() {
            kill(self.pid(), self.stop).unwrap();
            self.child.wait().unwrap();
        }
    }
}
