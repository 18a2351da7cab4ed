use std::process::{ExitStatus, Stdio};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tempfile::NamedTempFile;
use tokio::process::{Child, Command};

/// The binary, shielded from the developer's own settings.
pub fn ctxstore() -> Command {
    ctxstore_at(env!("CARGO_BIN_EXE_ctxstore"))
}

/// Like `ctxstore`, for another build.
pub fn ctxstore_at(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars() {
        let finds_programs = ["CTXSTORE_POSTGRES_", "CTXSTORE_MODEL_DIR"].iter().any(|keep| name.starts_with(keep));
        if !finds_programs && ["CTXSTORE_", "OTEL_", "AWS_"].iter().any(|prefix| name.starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command.env("TZ", "America/Los_Angeles").stdin(Stdio::null()).kill_on_drop(true);
    command
}

/// A running `serve` or `dev`. It is killed when dropped.
pub struct Process {
    /// `host:port`.
    pub address: String,
    child: Child,
    output: NamedTempFile,
}

impl Process {
    /// Returns once the port is open.
    pub async fn start(command: &mut Command) -> Self {
        let output = NamedTempFile::new().unwrap();
        let file = || output.as_file().try_clone().unwrap();
        let child = command.stdout(file()).stderr(file()).spawn().unwrap();
        let mut process = Self { address: String::new(), child, output };
        process.address = super::eventually("the server listens", || {
            assert!(process.child.try_wait().unwrap().is_none(), "the server ended");
            let output = process.output();
            let line = output.split_once("is listening on ").and_then(|(_, rest)| rest.split_once('\n'));
            std::future::ready(line.map(|(address, _)| address.to_owned()))
        })
        .await;
        process
    }

    /// All that it has printed and logged.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.output.path()).unwrap()).into_owned()
    }

    pub fn pid(&self) -> u32 {
        self.child.id().expect("the process runs")
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid() as i32), signal).unwrap();
    }

    /// Sends the signal and waits for the end.
    pub async fn stop(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.child.wait().await.unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the server's output ---\n{}", self.output());
        }
    }
}
