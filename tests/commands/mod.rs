//! The command line.

mod everyday;
mod runs;

use std::process::Output;

use ctxstore_client::{Client, Config, Session, connect::Credentials};
use serde_json::Value;
use tokio::process::Command;

use crate::support::{ADMIN_KEY, Store, ctxstore};

fn command(store: &Store, args: &[&str]) -> Command {
    let mut command = ctxstore();
    command.env("CTXSTORE_URI", format!("ctxstore://{}", store.process.address)).env("CTXSTORE_TOKEN", ADMIN_KEY);
    command.env("CTXSTORE_APP", "app").env("CTXSTORE_USER", "ada").current_dir(store.dir.path()).args(args);
    command
}

async fn output(store: &Store, args: &[&str]) -> Output {
    command(store, args).output().await.unwrap()
}

async fn printed(store: &Store, args: &[&str]) -> String {
    let output = output(store, args).await;
    assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

async fn objects(store: &Store, args: &[&str]) -> Vec<Value> {
    let lines = printed(store, &[args, &["--json"]].concat()).await;
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Asserts that the command fails, and says why with these words. Returns what it printed before.
async fn fails(store: &Store, args: &[&str], words: &str) -> String {
    let output = output(store, args).await;
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && said.contains(words), "{args:?}: {said}");
    String::from_utf8(output.stdout).unwrap()
}

fn session(store: &Store, id: &str) -> Session {
    let credentials = Credentials { token: Some("ada".into()), ..Credentials::default() };
    let config = Config::new(&format!("ctxstore://{}", store.process.address)).unwrap();
    Client::new(&Config { credentials, ..config }).unwrap().session("app", "ada", id)
}
