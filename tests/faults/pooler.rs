//! PgBouncer in transaction mode, with far fewer connections to the database than the services make to it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use nix::sys::signal::Signal;
use tokio::net::UnixStream;

use crate::{
    daemon::{self, Daemon},
    postgres::Postgres,
    support::eventually,
};

pub struct Pooler {
    program: PathBuf,
    /// Private to the programs' user, which is all that guards the socket.
    folder: PathBuf,
    daemon: Option<Daemon>,
}

impl Pooler {
    pub async fn start(program: &Path, postgres: &Postgres) -> Self {
        let (folder, port, password) = (postgres.folder(), postgres.front.port, &postgres.password);
        let config = format!(
            "[databases]\npostgres = host=127.0.0.1 port={port} user=postgres password={password}\n\
             [pgbouncer]\nunix_socket_dir = {}\nlisten_port = 6432\nauth_type = any\npool_mode = transaction\n\
             default_pool_size = 20\nmax_client_conn = 500\nserver_login_retry = 1\n",
            folder.display()
        );
        fs::write(folder.join("pgbouncer.ini"), config).unwrap();
        let mut pooler = Self { program: program.into(), folder: folder.into(), daemon: None };
        pooler.restart().await;
        pooler
    }

    pub fn url(&self) -> String {
        format!("postgresql://postgres@{}:6432/postgres", self.folder.display().to_string().replace('/', "%2F"))
    }

    /// Kills it, which drops every connection on both sides, and starts it again.
    pub async fn restart(&mut self) {
        self.daemon = None;
        let mut command = daemon::command(&self.program);
        command.arg(self.folder.join("pgbouncer.ini"));
        self.daemon = Some(Daemon::start(&mut command, &self.folder.join("pgbouncer.log"), Signal::SIGKILL));
        let socket = self.folder.join(".s.PGSQL.6432");
        eventually("PgBouncer listens", || async { UnixStream::connect(&socket).await.ok() }).await;
    }
}
