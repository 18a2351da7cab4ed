//! `ctxstore user`: all that is held on one user, across the services.

mod file;

use std::{
    fs::File,
    io::{self, BufReader, BufWriter, Write},
    path::{Path, PathBuf},
};

use anyhow::Context;
use ctxstore_client::Link;
use ctxstore_platform::Home;
use ctxstore_proto::admin::{
    self as pb,
    admin_service_client::AdminServiceClient,
    import_user_request::{End, Part, Start},
};
use serde_json::json;
use tokio_stream::wrappers::ReceiverStream;

use self::file::{Header, Reader, Writer};

type Client = AdminServiceClient<Link>;

#[derive(clap::Args)]
pub struct Args {
    /// Any of the deployment's addresses [default: the session service's, by the client settings]
    #[arg(long, global = true)]
    uri: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write all that is held on a user as JSON Lines, decrypted
    Export {
        #[command(flatten)]
        whose: Whose,
        /// The file to write [default: standard output]
        #[arg(long, short)]
        output: Option<PathBuf>,
    },
    /// Restore an export; what is already there is kept
    Import {
        /// An export, or - for standard input
        file: PathBuf,
        /// [default: the app that it was exported from]
        #[arg(long)]
        app: Option<String>,
        /// [default: the user that it was exported from]
        #[arg(long)]
        user: Option<String>,
        /// Print the counts as JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove all that is held on a user, for good; run it again to resume after a failure
    Erase {
        #[command(flatten)]
        whose: Whose,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
        /// Print the receipt as JSON
        #[arg(long)]
        json: bool,
    },
}

#[derive(clap::Args)]
struct Whose {
    #[arg(long)]
    app: String,
    #[arg(long)]
    user: String,
    /// For a deployment that lacks a service
    #[arg(long, value_delimiter = ',', default_value = "session,memory,artifact")]
    services: Vec<Home>,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let client = crate::target::connect(args.uri.as_deref())?.admin();
    match args.command {
        Command::Export { whose, output: Some(path) } => export_to_file(client, whose, &path).await,
        Command::Export { whose, output: None } => export(client, whose, io::stdout()).await.map(drop),
        Command::Import { file, app, user, json } => import(client, &file, app, user, json).await,
        Command::Erase { whose, yes, json } => erase(client, whose, yes, json).await,
    }
}

async fn export_to_file(client: Client, whose: Whose, path: &Path) -> anyhow::Result<()> {
    let written = crate::files::write_whole(path, async |file| export(client, whose, file).await).await;
    let items = written.with_context(|| format!("cannot export to {}", path.display()))?;
    eprintln!("wrote {items} items to {}", path.display());
    Ok(())
}

async fn export(mut client: Client, whose: Whose, out: impl Write) -> anyhow::Result<u64> {
    let header = Header::new(whose.app, whose.user, &whose.services);
    let request =
        pb::ExportUserRequest { app: header.app.clone(), user: header.user.clone(), services: header.services()? };
    let mut items = client.export_user(request).await?.into_inner();
    let mut writer = Writer::start(BufWriter::new(out), &header)?;
    while let Some(item) = items.message().await? {
        writer.write(&item)?;
    }
    writer.finish()
}

async fn import(
    mut client: Client,
    path: &Path,
    app: Option<String>,
    user: Option<String>,
    json: bool,
) -> anyhow::Result<()> {
    let named = || format!("cannot import {}", path.display());
    let open = || {
        let source: Box<dyn io::Read + Send> =
            if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        Reader::start(BufReader::new(source))
    };
    // A file can be read twice, so a damaged one is found before anything is stored.
    if path.is_file() {
        open().and_then(|(_, mut items)| items.try_for_each(|item| item.map(drop))).with_context(named)?;
    }
    let (header, items) = open().with_context(named)?;
    let services = header.services().with_context(named)?;
    let start = Start { services, app: app.unwrap_or(header.app), user: user.unwrap_or(header.user) };

    let (send, receive) = tokio::sync::mpsc::channel(4);
    let (fail, mut failure) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || {
        let items = items.map(|item| item.map(Part::Item));
        for part in [Ok(Part::Start(start))].into_iter().chain(items).chain([Ok(Part::End(End {}))]) {
            match part {
                Ok(part) => drop(send.blocking_send(pb::ImportUserRequest { part: Some(part) })),
                Err(error) => return drop(fail.send(error)),
            }
        }
    });
    let reply = client.import_user(ReceiverStream::new(receive)).await;
    let counts = reply.map_err(|status| failure.try_recv().unwrap_or_else(|_| status.into())).with_context(named)?;
    let counts = counts.into_inner().counts;
    if json {
        crate::output::json(&json!({"counts": counts_as_json(&counts)}).to_string())?;
    } else {
        println!("Imported");
        print_counts(&counts);
    }
    Ok(())
}

async fn erase(mut client: Client, whose: Whose, yes: bool, json: bool) -> anyhow::Result<()> {
    if !yes {
        crate::output::confirm(&format!("Erase all that is held on {} in the app {}?", whose.user, whose.app))?;
    }
    let services = whose.services.iter().map(|&home| file::wire(home)).collect();
    let request = pb::EraseUserRequest { app: whose.app, user: whose.user, services, begin_only: false };
    let failed = |status| {
        anyhow::Error::from(status).context("the erasure is not complete; run the same command again to resume")
    };

    // The store forgets the handles when it finishes, so they are shown first.
    let begin = pb::EraseUserRequest { begin_only: true, ..request.clone() };
    let begun = client.erase_user(begin).await.map_err(failed)?.into_inner();
    for handle in &begun.provider_handles {
        eprintln!("delete at the model's provider: {}", handle.escape_debug());
    }
    let receipt = client.erase_user(request).await.map_err(failed)?.into_inner();
    let services: Vec<_> = receipt.services.iter().map(|&service| file::service_name(service)).collect();
    if json {
        let (counts, handles) = (counts_as_json(&receipt.counts), begun.provider_handles);
        crate::output::json(
            &json!({"id": receipt.id, "services": services, "counts": counts, "provider_handles": handles}).to_string(),
        )?;
    } else {
        println!("Erased from {}; the receipt is {}", services.join(", "), receipt.id);
        print_counts(&receipt.counts);
        begun.provider_handles.iter().for_each(|handle| println!("  provider handle: {}", handle.escape_debug()));
    }
    Ok(())
}

fn print_counts(counts: &[pb::Count]) {
    for count in counts {
        println!("  {:8}  {:20} {:>9}", file::service_name(count.service), count.kind, count.count);
    }
}

fn counts_as_json(counts: &[pb::Count]) -> serde_json::Value {
    let mut all = json!({});
    for count in counts {
        all[file::service_name(count.service)][&count.kind] = count.count.into();
    }
    all
}
