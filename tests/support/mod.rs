//! Servers for tests. Each test gets a database of its own in one shared cluster.

mod database;
mod model;
mod pki;
mod process;
mod s3;
mod store;
mod wire;

use std::time::{Duration, Instant};

use ctxstore_proto::common::{Event, Part, Value, part, value};
pub use database::Database;
pub use model::{Answer, Asked, Model};
pub use pki::Authority;
#[allow(unused_imports, reason = "only the fault tests use it")]
pub use process::ctxstore_at;
pub use process::{Process, ctxstore};
pub use s3::{Fault, S3, files};
pub use store::{ADMIN_KEY, Authorized, Store, api_key};
use tonic::{Code, Status};
use tonic_types::StatusExt;
pub use wire::{Answered, Wire, framed};

/// Waits until `check` gives something, and returns that.
pub async fn eventually<T, F: Future<Output = Option<T>>>(what: &str, mut check: impl FnMut() -> F) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = check().await {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(90), "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}

/// Asserts that a call failed with this code and reason.
#[track_caller]
pub fn refused<T>(result: Result<T, Status>, code: Code, reason: &str) -> Status {
    let Err(status) = result else { panic!("expected {reason}, but the call succeeded") };
    let actual = status.get_details_error_info().map(|info| info.reason).unwrap_or_default();
    assert_eq!((status.code(), actual.as_str()), (code, reason), "{}", status.message());
    status
}

pub fn text(text: &str) -> Value {
    Value { kind: Some(value::Kind::Text(text.into())) }
}

pub fn integer(integer: i64) -> Value {
    Value { kind: Some(value::Kind::Integer(integer)) }
}

pub fn json(json: &str) -> Value {
    Value { kind: Some(value::Kind::Json(json.into())) }
}

/// A message from the user.
pub fn said(id: &str, text: &str) -> Event {
    let parts = vec![Part { kind: Some(part::Kind::Text(text.into())), ..Part::default() }];
    Event { id: id.into(), author: "user".into(), role: "user".into(), parts, ..Event::default() }
}
