//! `ctxstore dev`: everything in one process and one folder.

use std::{
    fs,
    io::Write,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use anyhow::Context;
use ctxstore_localdb::{Cluster, DataDir, Options, Programs};
use ctxstore_platform::{Home, Settings, auth::Authenticator};
use ctxstore_redact::Keyring;
use ctxstore_telemetry::logs;

use crate::serve::Process;

#[derive(clap::Args)]
pub struct Args {
    /// Where everything is kept [default: a `ctxstore` folder in your data folder]
    #[arg(long, env = "CTXSTORE_DATA_DIR")]
    data_dir: Option<PathBuf>,
    /// An address beyond loopback needs credentials to be set, as for `serve`
    #[arg(long, env = "CTXSTORE_LISTEN", default_value = "127.0.0.1:7410")]
    listen: SocketAddr,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let mut settings = Settings::from_env();
    logs::start(&mut settings, logs::Format::Text);
    let (shutdown, credentials) = (crate::signals::shutdown()?, Authenticator::is_set(&settings));
    anyhow::ensure!(
        credentials || args.listen.ip().is_loopback(),
        "{} can be reached from other machines, and no credentials are set; listen on 127.0.0.1, or set CTXSTORE_API_KEYS_FILE",
        args.listen
    );
    let auth = if credentials { Authenticator::read(&mut settings) } else { Some(Authenticator::open()) };

    let default_dir = || dirs::data_local_dir().map(|dir| dir.join("ctxstore"));
    let dir = DataDir::open(args.data_dir.or_else(default_dir).context("there is no home folder; pass --data-dir")?)?;
    if !settings.is_set("CTXSTORE_ENCRYPTION_KEYS") {
        settings.set("CTXSTORE_ENCRYPTION_KEYS", encryption_keys(dir.path())?);
    }
    let objects = url::Url::from_directory_path(dir.path().join("objects")).expect("the path is absolute");
    settings.set_default("CTXSTORE_ARTIFACT_STORE", objects);

    let start = async { Cluster::start(&dir, &Programs::find_or_fetch().await?, Options::default()).await };
    let Some(cluster) = shutdown.run_until_cancelled(start).await.transpose()? else { return Ok(()) };
    for home in Home::ALL {
        settings.set(&home.setting("DATABASE_URL"), cluster.url());
    }
    let serve = async {
        let process = Process::read(settings, &Home::ALL, auth, args.listen)?;
        process.migrate().await?;
        process.serve(shutdown, |address| welcome(address, dir.path())).await
    };
    let outcome = tokio::select! {
        outcome = serve => outcome,
        error = cluster.exited() => Err(error.into()),
    };
    cluster.stop().await;
    outcome
}

/// The folder's keys, made on first use. They reach the disk before anything is encrypted with them.
fn encryption_keys(dir: &Path) -> anyhow::Result<String> {
    let path = dir.join("encryption.keys");
    if !path.exists() {
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        writeln!(file, "{}", Keyring::generate_key())?;
        file.persist(&path)?.sync_all()?;
        fs::File::open(dir)?.sync_all()?;
    }
    fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
}

fn welcome(address: SocketAddr, dir: &Path) {
    println!("ctxstore is listening on {address}");
    println!("Its data is in {}", dir.display());
    println!(
        r#"Try: grpcurl -plaintext -d '{{"app": "travel", "user": "ada"}}' {address} {}/CreateSession"#,
        Home::Session.service()
    );
}
