//! `ctxstore artifact`.

use std::{
    fs::File,
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use ctxstore_client::{Client, Content, Download};
use ctxstore_proto::artifact::{self as pb, ArtifactVersion, Kind, save_artifact_request};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tokio::io::{AsyncRead, BufReader};

use crate::{
    output,
    target::{Limit, Target, pages},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// The session that owns the artifact [default: the user owns it]
    #[arg(long, global = true)]
    session: Option<String>,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Save a file as a new version
    Put(Put),
    /// Fetch a version
    Get {
        name: String,
        /// [default: the latest]
        #[arg(long)]
        version: Option<i64>,
        /// The file to write [default: standard output]
        #[arg(long, short)]
        output: Option<PathBuf>,
    },
    /// List the latest versions that a session sees, or with no session all of the user's
    List(Limit),
    /// List an artifact's versions, oldest first
    Versions { name: String },
    /// Delete an artifact for good
    Delete {
        name: String,
        /// [default: every version]
        #[arg(long)]
        version: Option<i64>,
    },
}

#[derive(clap::Args)]
struct Put {
    /// A file, or - for standard input
    file: PathBuf,
    /// [default: the file's name]
    #[arg(long, required_if_eq("file", "-"))]
    name: Option<String>,
    /// [default: from the name's extension]
    #[arg(long)]
    mime_type: Option<String>,
    /// Save it as UTF-8 text, and not as bytes
    #[arg(long)]
    text: bool,
    /// A category of the placement policy
    #[arg(long)]
    category: Option<String>,
    /// How long it lives, such as 30d
    #[arg(long)]
    ttl: Option<humantime::Duration>,
}

pub async fn run(Args { command, session, target }: Args) -> anyhow::Result<()> {
    let (client, (app, user), session) = (target.client()?, target.owner()?, session.unwrap_or_default());
    match command {
        Command::Put(args) => {
            let reply =
                put(&client, args, pb::SaveArtifactRequest { app, user, session, ..Default::default() }).await?;
            let saved = reply.artifact.clone().unwrap_or_default();
            let (size, redacted) = (output::size(saved.size), super::redactions(&reply.redacted));
            target.reply(&reply, &format!("saved {} as version {}, {size}{redacted}", saved.name, saved.version()))
        }
        Command::Get { name, version, output } => {
            let request = pb::DownloadArtifactRequest { app, user, session, name, version, ..Default::default() };
            let download = client.download(request).await?;
            let Some(path) = output else { return print(download).await };
            let artifact = download.artifact.clone();
            let written = crate::files::write_whole(&path, async |file| copy(download, file).await).await;
            written.with_context(|| format!("cannot write {}", path.display()))?;
            target.reply(&artifact, &format!("wrote version {} to {}", artifact.version(), path.display()))
        }
        Command::List(limit) => {
            let all_sessions = session.is_empty();
            let request = pb::ListArtifactsRequest { app, user, session, all_sessions, ..Default::default() };
            let page = pages!(client, artifacts.list_artifacts(request).artifacts);
            list(&target, &limit.collect(page).await?)
        }
        Command::Versions { name } => {
            let request = pb::ListArtifactVersionsRequest { app, user, session, name, ..Default::default() };
            let page = pages!(client, artifacts.list_artifact_versions(request).versions);
            list(&target, &Limit::NONE.collect(page).await?)
        }
        Command::Delete { name, version } => {
            let request = pb::DeleteArtifactRequest { app, user, session, name, version };
            let reply = client.artifacts().delete_artifact(request).await?.into_inner();
            ensure!(reply.versions > 0, "no such artifact");
            target.reply(&reply, &format!("deleted {}", output::count(reply.versions, "version", "versions")))
        }
    }
}

/// Drawn only on a terminal.
fn progress(length: Option<u64>) -> ProgressBar {
    let template = if length.is_some() { "{wide_bar} {bytes}/{total_bytes} {bytes_per_sec}" } else { "{bytes}" };
    let bar = length.map_or_else(ProgressBar::no_length, ProgressBar::new).with_finish(ProgressFinish::AndClear);
    bar.with_style(ProgressStyle::with_template(template).expect("it is valid"))
}

async fn put(client: &Client, args: Put, owner: pb::SaveArtifactRequest) -> anyhow::Result<pb::SaveArtifactResponse> {
    let cannot = || format!("cannot read {}", args.file.display());
    let (source, length): (Box<dyn AsyncRead + Unpin>, _) = if args.file == Path::new("-") {
        (Box::new(tokio::io::stdin()), None)
    } else {
        let file = tokio::fs::File::open(&args.file).await.with_context(cannot)?;
        let found = file.metadata().await.with_context(cannot)?;
        ensure!(!found.is_dir(), "{} is a folder", args.file.display());
        (Box::new(BufReader::new(file)), found.is_file().then_some(found.len()))
    };
    let own_name = || Some(args.file.file_name()?.to_str()?.to_owned());
    let name = args.name.or_else(own_name).context("the file's name is not UTF-8; pass --name")?;
    let unknown = if args.text { "text/plain" } else { "application/octet-stream" };
    let mime_type =
        args.mime_type.unwrap_or_else(|| mime_guess::from_path(&name).first_raw().unwrap_or(unknown).into());
    let duration = args.ttl.map(|ttl| prost_types::Duration::try_from(*ttl)).transpose()?;
    let request = pb::SaveArtifactRequest {
        name,
        mime_type,
        content: args.text.then(|| save_artifact_request::Content::Text(String::new())),
        category: args.category.unwrap_or_default(),
        ttl: duration.map(|_| ctxstore_proto::common::Ttl { duration, since_last_use: false }),
        ..owner
    };
    Ok(client.upload(request, progress(length).wrap_async_read(source)).await?)
}

async fn copy(mut download: Download, mut out: impl Write) -> anyhow::Result<()> {
    if matches!(download.artifact.kind(), Kind::Pointer | Kind::TextJson) {
        out.write_all(as_text(download).await?.as_bytes())?;
    } else {
        let bar = progress(Some(download.artifact.size as u64));
        while let Some(chunk) = download.chunk().await? {
            out.write_all(&chunk)?;
            bar.inc(chunk.len() as u64);
        }
    }
    Ok(out.flush()?)
}

async fn as_text(download: Download) -> anyhow::Result<String> {
    Ok(match download.into_content().await? {
        Content::Text(text) | Content::Pointer { uri: text, .. } => text,
        Content::Bytes { data, .. } => String::from_utf8(data.into()).ok().context("it is not text; pass --output")?,
    })
}

/// A pipe gets the bytes as they are. A terminal gets text that cannot drive it.
async fn print(download: Download) -> anyhow::Result<()> {
    if !io::stdout().is_terminal() {
        // Past the line buffer, which would scan every byte.
        let out = File::from(std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?);
        return copy(download, out).await;
    }
    ensure!(download.artifact.size <= 16 << 20, "it is too large for a terminal; pass --output");
    Ok(as_text(download).await?.lines().try_for_each(output::line)?)
}

fn list(target: &Target, versions: &[ArtifactVersion]) -> anyhow::Result<()> {
    target.list(versions, ["NAME", "SESSION", "VERSION", "SIZE", "TYPE", "SAVED", "EXPIRES"], |a| {
        let size = match a.kind() {
            kind @ (Kind::Pointer | Kind::Tombstone) => output::variant(kind.as_str_name(), "KIND_"),
            _ => output::size(a.size),
        };
        let expires = if a.retention() == pb::Retention::Session {
            "with its session".into()
        } else {
            output::time(a.expire_time)
        };
        let saved = output::time(a.create_time);
        [a.name.clone(), a.session.clone(), a.version().to_string(), size, a.mime_type.clone(), saved, expires]
    })
}
