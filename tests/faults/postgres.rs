//! A PostgreSQL primary and its standby, behind one address that follows the primary.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use ctxstore_localdb::Programs;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tempfile::TempDir;
use tokio_postgres::{Client, NoTls};

use crate::{
    PATIENCE,
    daemon::{self, Daemon},
    disk::Disk,
    relay::Relay,
};

const IMMEDIATE_STOP: Signal = Signal::SIGQUIT;
const SETTINGS: [&str; 9] = [
    "listen_addresses=",
    "max_connections=300",
    "shared_buffers=256MB",
    // Short, so that recovery is.
    "max_wal_size=256MB",
    "wal_keep_size=128MB",
    "wal_retrieve_retry_interval=50ms",
    "hot_standby=off",
    "jit=off",
    "log_min_error_statement=panic",
];

struct Node {
    daemon: Option<Daemon>,
    /// Or why there is none.
    disk: Result<Disk, String>,
    data: PathBuf,
    /// Only part of its socket's name.
    port: u16,
}

pub struct Postgres {
    /// The services' way in.
    pub front: Relay,
    pub password: String,
    pub synchronous: bool,
    replication: Relay,
    primary: Node,
    standby: Node,
    programs: Programs,
    folder: TempDir,
}

impl Postgres {
    pub async fn start(synchronous: bool) -> Self {
        let folder = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir().unwrap();
        daemon::hand_over(folder.path());
        let [primary, standby] = [1, 2].map(|port| {
            let home = folder.path().join(format!("node{port}"));
            fs::create_dir(&home).unwrap();
            let disk = Disk::mount(&home);
            daemon::hand_over(&home);
            Node { daemon: None, disk, data: home.join("data"), port }
        });
        let (front, replication) = (Relay::start().await, Relay::start().await);
        let (programs, password) = (Programs::find_or_fetch().await.unwrap(), uuid::Uuid::new_v4().to_string());
        let mut postgres = Self { front, password, synchronous, replication, primary, standby, programs, folder };

        let password_file = postgres.folder().join("password");
        fs::write(&password_file, &postgres.password).unwrap();
        let mut initdb = postgres.command("initdb", &postgres.primary);
        initdb.args(["--username=postgres", "--auth=password", "--encoding=UTF8", "--no-sync", "--pwfile"]);
        initdb.arg(password_file);
        daemon::run(initdb).await;
        postgres.follow_primary().await;
        postgres
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn url(&self) -> String {
        format!("postgresql://postgres:{}@127.0.0.1:{}/postgres", self.password, self.front.port)
    }

    pub async fn connect(&self) -> Option<Client> {
        let (client, connection) = tokio_postgres::connect(&self.url(), NoTls).await.ok()?;
        tokio::spawn(connection);
        Some(client)
    }

    /// The one number that `sql` selects, if the database answers.
    pub async fn count(&self, sql: &str) -> Option<i64> {
        Some(self.connect().await?.query_one(sql, &[]).await.ok()?.get(0))
    }

    /// The primary's disk.
    pub fn disk(&self) -> Result<&Disk, &String> {
        self.primary.disk.as_ref()
    }

    /// What both have logged since the last call.
    pub fn take_log(&self) -> String {
        let path = self.folder().join("postgres.log");
        let log = String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
        fs::write(path, "").unwrap();
        log
    }

    pub fn stop_primary(&mut self) {
        self.primary.daemon = None;
    }

    /// Freezes all of the primary's processes for a while.
    pub async fn stall(&self, time: Duration) {
        let rows = self.connect().await.unwrap().query("SELECT pid FROM pg_stat_activity", &[]).await.unwrap();
        let main = self.primary.daemon.as_ref().unwrap().pid();
        let pids: Vec<_> = rows.iter().map(|row| Pid::from_raw(row.get(0))).chain([main]).collect();
        // Some have ended meanwhile.
        pids.iter().for_each(|&pid| _ = kill(pid, Signal::SIGSTOP));
        tokio::time::sleep(time).await;
        pids.iter().for_each(|&pid| _ = kill(pid, Signal::SIGCONT));
    }

    pub fn cut_off_standby(&self) {
        self.replication.route([]);
    }

    /// Throws the primary away with its data, promotes the standby, and gives that a standby of its own.
    pub async fn fail_over(&mut self) {
        self.stop_primary();
        fs::remove_dir_all(&self.primary.data).unwrap();
        std::mem::swap(&mut self.primary, &mut self.standby);
        let mut promote = self.command("pg_ctl", &self.primary);
        promote.args(["promote", "--no-wait"]);
        daemon::run(promote).await;
        self.follow_primary().await;
    }

    async fn follow_primary(&mut self) {
        let socket = format!("{}/.s.PGSQL.{}", self.folder().display(), self.primary.port);
        self.front.route([socket.clone()]);
        self.replication.route([socket]);
        self.revive(0).await;

        let mut copy = self.command("pg_basebackup", &self.standby);
        copy.args(["--username=postgres", "--checkpoint=fast", "--no-sync", "--no-manifest", "--pgdata"]);
        copy.arg(&self.standby.data);
        copy.arg(format!("--host={}", self.folder().display())).arg(format!("--port={}", self.primary.port));
        daemon::run(copy).await;
        fs::write(self.standby.data.join("standby.signal"), "").unwrap();
        self.revive(1).await;
    }

    /// Starts what is not running, as a supervisor would, until the primary streams to so many standbys.
    pub async fn revive(&mut self, standbys: i64) {
        let start = Instant::now();
        loop {
            if !self.primary.daemon.as_mut().is_some_and(Daemon::runs) {
                self.primary.daemon = Some(self.launch(&self.primary));
            }
            if standbys > 0 && !self.standby.daemon.as_mut().is_some_and(Daemon::runs) {
                self.standby.daemon = Some(self.launch(&self.standby));
            }
            if self.count("SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'").await >= Some(standbys)
            {
                return;
            }
            assert!(start.elapsed() < PATIENCE, "PostgreSQL did not come back:\n{}", self.take_log());
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    fn launch(&self, node: &Node) -> Daemon {
        let own = [
            format!("port={}", node.port),
            format!("unix_socket_directories={}", self.folder().display()),
            format!("synchronous_standby_names={}", if self.synchronous { "*" } else { "" }),
            format!("primary_conninfo=host=127.0.0.1 port={} user=postgres sslmode=disable", self.replication.port),
        ];
        let mut command = self.command("postgres", node);
        command.args(SETTINGS.into_iter().chain(own.iter().map(String::as_str)).flat_map(|setting| ["-c", setting]));
        Daemon::start(&mut command, &self.folder().join("postgres.log"), IMMEDIATE_STOP)
    }

    fn command(&self, program: &str, node: &Node) -> Command {
        let mut command = daemon::command(&self.programs.path(program));
        command.env("PGDATA", &node.data).env("PGPASSWORD", &self.password);
        command
    }
}
