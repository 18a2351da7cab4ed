//! Starts and stops the cluster.

use std::fs;
use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::time::Duration;

use tokio_postgres::NoTls;

use crate::account::Account;
use crate::data_dir::open_private;
use crate::error::{Context, Error, Result, blocking};
use crate::init::{self, SUPERUSER};
use crate::process::{self, Server};
use crate::recovery::{self, PidFile};
use crate::socket::Socket;
use crate::{DataDir, Options, Programs, Tcp};

/// Without TCP, the port is only part of the socket's name.
const SOCKET_PORT: u16 = 5432;

/// Given on the command line, where no configuration file can undo them.
const SETTINGS: [&str; 14] = [
    "fsync=on",
    "synchronous_commit=on",
    "full_page_writes=on",
    "listen_addresses=",
    // Relative to the cluster's folder, so the server never meets the limit on a socket's path.
    "unix_socket_directories=.",
    "unix_socket_permissions=0700",
    "logging_collector=off",
    "log_checkpoints=off",
    // This level leaves out ERROR, whose messages quote the values that caused them.
    "log_min_messages=log",
    "log_min_error_statement=panic",
    "log_error_verbosity=terse",
    "log_statement=none",
    "log_parameter_max_length=0",
    "log_parameter_max_length_on_error=0",
];

/// A running cluster. Dropping it stops the server and waits for that.
#[derive(Debug)]
pub struct Cluster {
    // First, so that the server has stopped before the folder is unlocked.
    server: Server,
    socket: Socket,
    tcp_port: Option<u16>,
    programs: Programs,
    dir: DataDir,
}

impl Cluster {
    /// Starts the folder's cluster, creating or recovering it first, and returns once it takes connections.
    ///
    /// If another major version made the cluster, that version is found or fetched in place of `programs`.
    pub async fn start(dir: &DataDir, programs: &Programs, options: Options) -> Result<Self> {
        let existing = init::existing_major(dir)?;
        let programs = match existing {
            Some(major) if major != programs.major() => Programs::of_major(existing).await?,
            _ => programs.clone(),
        };
        let (dir, tcp) = (dir.clone(), options.tcp.clone());
        let cluster = blocking(move || {
            if existing.is_none() {
                init::create(&dir, &programs)?;
            }
            init::remove_unfinished(&dir);
            Self::launch(dir, programs, &options)
        })
        .await?;
        tokio::select! {
            error = cluster.exited() => return Err(error),
            () = cluster.ready() => {}
        }
        if let Some(tcp) = tcp {
            cluster.set_password(&tcp.password).await.or_cannot("set the database's password")?;
        }
        Ok(cluster)
    }

    /// The URL of the database `postgres`, as its superuser, through the Unix socket.
    pub fn url(&self) -> String {
        self.url_for("postgres")
    }

    /// Like [`url`](Self::url), for another database.
    pub fn url_for(&self, database: &str) -> String {
        self.socket.url(database)
    }

    /// The port on 127.0.0.1, if [`Options::tcp`] asked for one.
    pub fn tcp_port(&self) -> Option<u16> {
        self.tcp_port
    }

    /// The programs that match this cluster's version.
    pub fn programs(&self) -> &Programs {
        &self.programs
    }

    /// The id of the server's main process.
    pub fn pid(&self) -> u32 {
        self.server.pid()
    }

    /// Waits until the server ends without being asked to, and says why it did. Safe to cancel.
    pub async fn exited(&self) -> Error {
        let status = self.server.exited().await;
        let path = self.dir.log();
        let log = fs::read(&path).unwrap_or_default();
        let reason = process::reason(&String::from_utf8_lossy(&log), status);
        Error::new(format!("PostgreSQL stopped: {reason} (its log is {})", path.display()))
    }

    /// Ends all connections and waits for a clean shutdown.
    pub async fn stop(self) {
        let _ = tokio::task::spawn_blocking(move || drop(self)).await;
    }

    fn launch(dir: DataDir, programs: Programs, options: &Options) -> Result<Self> {
        let folder = dir.cluster();
        let account = Account::for_server()?;
        let lock = recovery::take_over(&dir)?;
        account.take(&folder)?;
        let tcp_port = options.tcp.as_ref().map(pick_port).transpose()?;
        let port = tcp_port.unwrap_or(SOCKET_PORT);
        let socket = Socket::new(&folder, port)?;

        let mut settings = Vec::from(SETTINGS.map(String::from));
        settings.push(format!("port={port}"));
        if tcp_port.is_some() {
            settings.push("listen_addresses=127.0.0.1".into());
        }
        if let Some(tls) = &options.tls {
            write_secret(&folder.join("server.crt"), &tls.cert_pem, account)?;
            write_secret(&folder.join("server.key"), &tls.key_pem, account)?;
            settings.push("ssl=on".into());
        }
        settings.extend(options.settings.iter().map(|(name, value)| format!("{name}={value}")));

        // Only the previous run's log is kept, so logs do not pile up.
        let _ = fs::rename(dir.log(), dir.log().with_added_extension("old"));
        let mut command = process::confined(&programs.path("postgres"), account);
        command.arg("-D").arg(&folder).args(settings.iter().flat_map(|setting| ["-c", setting]));
        command.stdin(lock).stdout(open_private(&dir.log())?).stderr(open_private(&dir.log())?);
        Ok(Self { server: Server::spawn(command)?, socket, tcp_port, programs, dir })
    }

    /// There is no deadline, because replaying the log after a crash takes as long as it takes.
    async fn ready(&self) {
        while !PidFile::read(&self.dir.cluster()).is_some_and(|file| file.ready) {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }

    async fn set_password(&self, password: &str) -> std::result::Result<(), tokio_postgres::Error> {
        let (client, connection) = tokio_postgres::connect(&self.url(), NoTls).await?;
        tokio::spawn(connection);
        let quoted: String = client.query_one("SELECT quote_literal($1::text)", &[&password]).await?.get(0);
        client.batch_execute(&format!("ALTER ROLE {SUPERUSER} PASSWORD {quoted}")).await
    }
}

fn pick_port(tcp: &Tcp) -> Result<u16> {
    if tcp.port != 0 {
        return Ok(tcp.port);
    }
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr());
    Ok(address.or_cannot("find a free port on 127.0.0.1")?.port())
}

fn write_secret(path: &Path, text: &str, account: Account) -> Result<()> {
    let mut file = open_private(path)?;
    file.set_len(0).and_then(|()| file.write_all(text.as_bytes())).or_cannot_at("write", path)?;
    account.take(path)
}
