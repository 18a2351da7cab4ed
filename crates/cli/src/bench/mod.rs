//! `ctxstore bench`: a load generator for your own deployment. It makes its own users, and erases them afterwards.

mod artifacts;
mod data;
mod memory;
mod overload;
mod sessions;
mod timing;
mod wide;

use std::{cell::RefCell, time::Duration};

use ctxstore_client::{Client, Session};
use ctxstore_proto::admin::EraseUserRequest;
use timing::Row;

#[derive(clap::Args)]
pub struct Args {
    /// What to measure
    #[arg(value_enum, default_values = ["append", "load"])]
    workloads: Vec<Workload>,
    /// How long to run each measurement
    #[arg(long, default_value_t = 3.0, value_parser = seconds)]
    seconds: f64,
    /// Concurrent clients, for `append`
    #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u16).range(1..))]
    clients: u16,
    /// Events and sessions in the large case of `scale`
    #[arg(long, default_value_t = 100_000, value_parser = clap::value_parser!(u32).range(100..))]
    size: u32,
    /// Memories of the user, for `memory` and `overload`
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
    memories: u32,
    /// The call that `overload` makes
    #[arg(long, value_enum, default_value = "search")]
    heavy: overload::Heavy,
    /// Size of the large file, for `artifact`
    #[arg(long, default_value_t = 1024, value_parser = clap::value_parser!(u32).range(1..))]
    mebibytes: u32,
    /// Also time the object store alone, reached through CTXSTORE_ARTIFACT_STORE and AWS_*
    #[arg(long)]
    direct: bool,
    /// The app to write to. The credential needs the admin right there, for any user
    #[arg(long, default_value = "ctxstore-bench")]
    app: String,
    /// Leave the data in place
    #[arg(long)]
    keep: bool,
    /// Print one JSON object for each measurement
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Workload {
    /// Appends from one client, then from many
    Append,
    /// Loading a session of 500 events
    Load,
    /// Append, last 50 events, window and a page of sessions, at 100 and at --size
    Scale,
    /// Search, also straight after a write
    Memory,
    /// A 10 KiB file and a large one, up and down
    Artifact,
    /// Every call at its usual size and at ten times that
    Wide,
    /// Finds the sustainable rate of one call, and then offers ten times that
    Overload,
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds)).ok_or("expected 0.001 to 86400")
}

struct Bench {
    args: Args,
    client: Client,
    users: RefCell<Vec<String>>,
}

impl Bench {
    /// A session id of a new user. It is not created.
    fn stranger(&self) -> Session {
        let user = format!("bench-{}", uuid::Uuid::new_v4());
        self.users.borrow_mut().push(user.clone());
        self.client.session(&self.args.app, &user, "bench")
    }

    fn duration(&self) -> Duration {
        Duration::from_secs_f64(self.args.seconds)
    }

    fn report(&self, row: Row) {
        println!("{}", if self.args.json { serde_json::json!(row).to_string() } else { row.to_string() });
    }

    async fn measure(&self) -> anyhow::Result<()> {
        // Fails at once, and plainly, if the service is not there.
        self.stranger().open().await?;
        if !self.args.json {
            println!("{}", Row::HEADER);
        }
        for workload in &self.args.workloads {
            match workload {
                Workload::Append => sessions::append(self).await?,
                Workload::Load => sessions::load(self).await?,
                Workload::Scale => sessions::scale(self).await?,
                Workload::Memory => memory::search(self).await?,
                Workload::Artifact => artifacts::transfer(self).await?,
                Workload::Wide => wide::everything(self).await?,
                Workload::Overload => overload::tenfold(self).await?,
            }
        }
        Ok(())
    }

    async fn clean_up(&self) -> anyhow::Result<()> {
        for user in self.users.take().into_iter().filter(|_| !self.args.keep) {
            let request = EraseUserRequest { app: self.args.app.clone(), user, ..Default::default() };
            let erased = self.client.admin().erase_user(request).await;
            erased.map_err(|e| anyhow::anyhow!("the data in the app {} is left: {}", self.args.app, e.message()))?;
        }
        Ok(())
    }
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    // On one thread, so that the generator leaves the other cores to a server on the same machine.
    let on_one_thread = || {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let config = ctxstore_client::Config::from_env()?;
            let bench = Bench { args, client: Client::new(&config)?, users: RefCell::default() };
            let measured = tokio::select! {
                measured = bench.measure() => measured,
                _ = tokio::signal::ctrl_c() => Err(anyhow::anyhow!("interrupted")),
            };
            measured.and(bench.clean_up().await)
        })
    };
    tokio::task::spawn_blocking(on_one_thread).await?
}
