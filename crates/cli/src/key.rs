//! `ctxstore key`: makes API keys and encryption keys. Only the secret goes to standard output.

use std::{
    fs,
    io::{ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Context, anyhow, ensure};
use ctxstore_platform::auth::{Caller, Keys, Right};
use ctxstore_redact::Keyring;

const MAX_LIFETIME: Duration = Duration::from_secs(100 * 366 * 86_400);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make an API key, and its entry for the keys file
    Api(ApiArgs),
    /// Make a key for CTXSTORE_ENCRYPTION_KEYS
    Encryption,
}

#[derive(clap::Args)]
pub struct ApiArgs {
    /// Names the key in the audit trail
    #[arg(long)]
    name: String,
    /// Whose data the key reaches
    #[arg(long, default_value = "default")]
    tenant: String,
    /// Limit the key to this app; may be repeated [default: every app]
    #[arg(long = "app", value_name = "APP")]
    apps: Vec<String>,
    /// Limit the key to this user [default: any user]
    #[arg(long)]
    user: Option<String>,
    /// read, write or admin, or one for each service: session=write,memory=read
    #[arg(long, default_value = "write", value_parser = Right::parse_each)]
    rights: [Right; 3],
    /// How long the key lasts, such as 90d [default: for ever]
    #[arg(long, value_name = "DURATION")]
    expires_in: Option<humantime::Duration>,
    /// Add the entry to this keys file instead of showing it
    #[arg(long)]
    file: Option<PathBuf>,
}

pub fn run(command: Command) -> anyhow::Result<()> {
    let secret = match command {
        Command::Api(args) => api(args)?,
        Command::Encryption => Keyring::generate_key(),
    };
    Ok(writeln!(std::io::stdout(), "{secret}")?)
}

fn api(ApiArgs { name, tenant, apps, user, rights, expires_in, file }: ApiArgs) -> anyhow::Result<String> {
    ensure!(expires_in.is_none_or(|lifetime| *lifetime <= MAX_LIFETIME), "--expires-in must be at most 100 years");
    let caller = Caller { name, tenant, apps: Some(apps).filter(|apps| !apps.is_empty()), user, rights };
    let (secret, entry) = Keys::generate(&caller, expires_in.map(|lifetime| SystemTime::now() + *lifetime));
    if let Err(problems) = Keys::parse(&entry) {
        let without_line = |problem: &String| problem.split_once(": ").map_or("", |(_, rest)| rest).to_owned();
        anyhow::bail!("{}", problems.iter().map(without_line).collect::<Vec<_>>().join("\n"));
    }
    match file {
        Some(path) => {
            append(&path, &entry).with_context(|| format!("cannot add the key to {}", path.display()))?;
            eprintln!("Added the key to {}.", path.display());
        }
        None => eprintln!("Add this entry to the file that CTXSTORE_API_KEYS_FILE names:\n\n{entry}"),
    }
    eprintln!("Clients send the secret as CTXSTORE_TOKEN. It is not kept, and is shown only now.");
    Ok(secret)
}

/// Leaves the file as it is unless the result is one that a server takes.
fn append(path: &Path, entry: &str) -> anyhow::Result<()> {
    let old = match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        read => read?,
    };
    Keys::parse(&old).map_err(|problems| anyhow!("{}", problems.join("\n")))?;
    let line_end = if old.is_empty() || old.ends_with('\n') { "" } else { "\n" };
    // A list in JSON, or an indented one, cannot be continued; the entry then starts a second document.
    let mut ways = ["", "---\n"].into_iter().map(|divider| format!("{line_end}{divider}{entry}"));
    let added = ways.find(|added| Keys::parse(&format!("{old}{added}")).is_ok()).context("it is not a YAML list")?;
    let mut file = fs::OpenOptions::new().append(true).create(true).mode(0o600).open(path)?;
    file.write_all(added.as_bytes())?;
    Ok(file.sync_all()?)
}
