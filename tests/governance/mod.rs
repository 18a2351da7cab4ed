//! What spans the services: the audit trail, export, erasure, the end of a session, and key rotation.

mod audit;
mod erasure;
mod fleet;
mod person;
mod release;
mod rotation;
mod transfer;

use std::process::Output;

use ctxstore_proto::admin::{AuditRecord, Count};
pub use fleet::Fleet;
pub use person::{Person, large};

use crate::support::*;

pub const ALL: &str = "session memory artifact";

pub fn operation(record: &AuditRecord) -> &str {
    &record.step.as_ref().unwrap().operation
}

fn count(counts: &[Count], kind: &str) -> i64 {
    counts.iter().filter(|count| count.kind == kind).map(|count| count.count).sum()
}

/// Whether the database or an object has `text`. A dump shows compressed values in full.
async fn stored_anywhere(store: &Store, text: &str) -> bool {
    let holds = |path| std::fs::read(path).is_ok_and(|data| String::from_utf8_lossy(&data).contains(text));
    files(store.dir.path()).into_iter().any(holds) || store.db.holds(text).await
}

/// Runs `ctxstore user`, with arguments that have no spaces.
async fn user_command(process: &Process, arguments: &str) -> Output {
    let mut command = ctxstore();
    command.env("CTXSTORE_URI", format!("ctxstore://{}", process.address)).env("CTXSTORE_TOKEN", ADMIN_KEY);
    command.arg("user").args(arguments.split(' ')).output().await.unwrap()
}

#[track_caller]
fn printed(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn fails_with(output: Output, cause: &str) {
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && said.contains(cause), "expected a failure with {cause:?}, but: {said}");
}
