//! The `ctxstore` command.

mod bench;
mod dev;
mod key;
mod serve;
mod signals;
mod user;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The store where AI agents keep their context.
#[derive(Parser)]
#[command(name = "ctxstore", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run all three services on this machine, with a private database and no credentials
    Dev(dev::Args),
    /// Run services against your own PostgreSQL and object store
    Serve(serve::Args),
    /// Create or upgrade the services' database schemas
    Migrate(serve::MigrateArgs),
    /// Make an API key or an encryption key
    #[command(subcommand)]
    Key(key::Command),
    /// Measure a deployment
    Bench(bench::Args),
    /// Encrypt everything again under the first key, so that the older keys can be removed
    Reseal(serve::MigrateArgs),
    /// Export, import or erase all that is held on a user
    User(user::Args),
}

#[tokio::main]
async fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Dev(args) => dev::run(args).await,
        Command::Serve(args) => serve::run(args).await,
        Command::Migrate(args) => serve::migrate(args).await,
        Command::Bench(args) => bench::run(args).await,
        Command::Key(command) => key::run(command),
        Command::Reseal(args) => serve::reseal(args).await,
        Command::User(args) => user::run(args).await,
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
