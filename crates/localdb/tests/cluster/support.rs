use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use ctxstore_localdb::{Cluster, DataDir, Options, Programs};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;
use tokio::signal::unix::{SignalKind, signal};
use tokio_postgres::{Client, NoTls};

/// A folder that only its owner can enter, like /root.
pub fn closed_folder() -> TempDir {
    tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir_in("/tmp").unwrap()
}

pub fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o7777
}

pub async fn try_start(path: &Path, options: Options) -> ctxstore_localdb::Result<Cluster> {
    Cluster::start(&DataDir::open(path)?, &Programs::find_or_fetch().await?, options).await
}

pub async fn start(path: &Path) -> Cluster {
    try_start(path, Options::default()).await.unwrap()
}

pub async fn connect(url: &str) -> Client {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

pub async fn ask(url: &str, sql: &str) -> String {
    connect(url).await.query_one(sql, &[]).await.unwrap().get(0)
}

pub async fn save_note(url: &str) {
    connect(url).await.batch_execute("CREATE TABLE notes AS SELECT 'kept' AS note").await.unwrap();
}

pub async fn assert_note_kept(url: &str) {
    assert_eq!(ask(url, "SELECT note FROM notes").await, "kept");
}

pub fn psql(programs: &Programs, url: &str, sql: &str) -> Command {
    let mut command = Command::new(programs.path("psql"));
    // Keeps the developer's own certificates in ~/.postgresql out of it.
    command.current_dir("/").env("HOME", "/nonexistent").env("LC_ALL", "C").args(["-XAtw", url, "-c", sql]);
    command
}

pub fn send(pid: u32, signal: Signal) {
    kill(Pid::from_raw(pid.cast_signed()), signal).unwrap();
}

pub async fn until(condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(120), "the condition never came true");
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

/// Another process that runs a cluster, as `ctxstore dev` does. It is a second copy of the current test, which must
/// begin with [`Host::serve_if_asked`]. Dropping it is a `kill -9`.
pub struct Host(Child);

impl Host {
    pub async fn serve_if_asked() {
        let Some(path) = std::env::var_os("LOCALDB_TEST_HOST") else { return };
        let mut interrupts = signal(SignalKind::interrupt()).unwrap();
        let cluster = start(Path::new(&path)).await;
        eprintln!("ready {}", cluster.url());
        interrupts.recv().await;
        // Long enough for a server that also got the signal to refuse connections.
        tokio::time::sleep(Duration::from_millis(200)).await;
        assert_note_kept(&cluster.url()).await;
        cluster.stop().await;
        std::process::exit(0);
    }

    /// `wrapper` is a program, with its arguments, that runs the rest of its command line.
    pub fn command(wrapper: &[&str], path: &Path) -> Command {
        let mut command = Command::new("env");
        command.args(wrapper).arg(std::env::current_exe().unwrap());
        Self::configure(command, path)
    }

    pub fn configure(mut command: Command, path: &Path) -> Command {
        command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
        command.env("LOCALDB_TEST_HOST", path).process_group(0).stdout(Stdio::null()).stderr(Stdio::piped());
        command
    }

    pub fn spawn(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    pub fn url(&mut self) -> String {
        let mut said = String::new();
        for line in BufReader::new(self.0.stderr.as_mut().unwrap()).lines().map(Result::unwrap) {
            match line.strip_prefix("ready ") {
                Some(url) => return url.to_owned(),
                None => said += &line,
            }
        }
        panic!("the host did not start: {said}");
    }

    /// Signals the whole process group, as a terminal does, and tells whether the host then ended well.
    pub fn ctrl_c(mut self) -> bool {
        nix::sys::signal::killpg(Pid::from_raw(self.0.id().cast_signed()), Signal::SIGINT).unwrap();
        self.0.wait().unwrap().success()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}
