//! The `ctxstore` command.

mod bench;
mod check;
mod dev;
mod everyday;
mod files;
mod key;
mod output;
mod policy;
mod serve;
mod signals;
mod target;
mod trace;
mod user;

use std::{io, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};

use crate::everyday::{artifact, memory, oversight, session};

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
    /// Encrypt everything again under the first key, so that the older keys can be removed
    Reseal(serve::MigrateArgs),
    /// List, show, follow and delete sessions
    Session(session::Args),
    /// Show the state of a session, a user or an app
    State(session::StateArgs),
    /// Search, list, add, correct and forget memories
    Memory(memory::Args),
    /// Put, get, list and delete artifacts
    Artifact(artifact::Args),
    /// Show how much each home holds for a user, and when it expires
    Usage(target::Target),
    /// Export, import or erase all that is held on a user
    User(user::Args),
    /// Show which context a run read and wrote, without the values
    Trace(trace::Args),
    /// List the writes of recorded runs that a policy prohibits, and fail if there is one
    Check(check::Args),
    /// Check a placement policy
    #[command(subcommand)]
    Policy(policy::Command),
    /// List recorded calls, newest first
    Audit(oversight::AuditArgs),
    /// List a user's background jobs, newest first
    Jobs(oversight::JobsArgs),
    /// Measure a deployment
    Bench(bench::Args),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[tokio::main]
async fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Dev(args) => dev::run(args).await,
        Command::Serve(args) => serve::run(args).await,
        Command::Migrate(args) => serve::migrate(args).await,
        Command::Key(command) => key::run(command),
        Command::Reseal(args) => serve::reseal(args).await,
        Command::Session(args) => session::run(args).await,
        Command::State(args) => session::state(args).await,
        Command::Memory(args) => memory::run(args).await,
        Command::Artifact(args) => artifact::run(args).await,
        Command::Usage(target) => oversight::usage(target).await,
        Command::User(args) => user::run(args).await,
        Command::Trace(args) => trace::run(args).await,
        Command::Check(args) => check::run(args).await,
        Command::Policy(command) => policy::run(command),
        Command::Audit(args) => oversight::audit(args).await,
        Command::Jobs(args) => oversight::jobs(args).await,
        Command::Bench(args) => bench::run(args).await,
        Command::Completions { shell } => completions(shell),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // As after SIGPIPE: the reader has gone, as `head` does, and wants no message.
        Err(error) if error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe) => {
            141.into()
        }
        Err(error) => {
            output::failure(&error);
            ExitCode::FAILURE
        }
    }
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "ctxstore", &mut script);
    Ok(io::Write::write_all(&mut io::stdout(), &script)?)
}
