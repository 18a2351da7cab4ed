//! What every service does, whichever RPC is called.

mod database;
mod input;
mod lifecycle;
mod load;
mod protocol;
mod startup;

use std::time::Duration;

use bytes::Bytes;
use ctxstore_proto::session::*;
use tonic::{Code, Status};
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};

use crate::{session::Talk, support::*};

const SESSIONS: &str = "ctxstore.session.v1.SessionService";
const APPEND: &str = "/ctxstore.session.v1.SessionService/AppendEvent";
const GET: &str = "/ctxstore.session.v1.SessionService/GetSession";
const MIB: usize = 1 << 20;
/// Keeps upkeep from waiting for a `Jam`'s lock, so that only calls do.
const NO_SWEEPS: (&str, &str) = ("CTXSTORE_SWEEP_INTERVAL", "1h");

/// A request for ada's session `s`.
fn get() -> Bytes {
    framed(&GetSessionRequest { app: "app".into(), user: "ada".into(), session: "s".into(), ..Default::default() })
}

fn append(event: ctxstore_proto::common::Event) -> AppendEventRequest {
    let (app, user, session) = ("app".into(), "ada".into(), "s".into());
    AppendEventRequest { app, user, session, event: Some(event), ..Default::default() }
}

async fn serving(channel: Authorized, service: &str) -> bool {
    let reply = HealthClient::new(channel).check(HealthCheckRequest { service: service.into() }).await;
    reply.unwrap().get_ref().status() == ServingStatus::Serving
}

#[track_caller]
fn overloaded<T>(result: Result<T, Status>) {
    use tonic_types::StatusExt;
    assert!(refused(result, Code::ResourceExhausted, "OVERLOADED").get_details_retry_info().is_some());
}

/// Whatever reads a session waits until this is dropped.
struct Jam<'a>(&'a Database, #[expect(dead_code)] tokio_postgres::Client);

impl<'a> Jam<'a> {
    async fn new(db: &'a Database) -> Self {
        let client = db.connect().await;
        client.batch_execute("BEGIN; LOCK ctx_session.sessions").await.unwrap();
        Self(db, client)
    }

    async fn until_waiting(&self, count: i64) {
        let sql =
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        eventually(&format!("{count} wait"), || async { (self.0.count(sql).await == count).then_some(()) }).await;
    }
}

async fn soon<T>(what: &str, work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(90), work).await.unwrap_or_else(|_| panic!("gave up waiting until {what}"))
}
