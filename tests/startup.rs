//! Starting and stopping: `serve`, `migrate`, health and deadlines.

use nix::sys::signal::Signal;
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};

use crate::support::*;

#[tokio::test]
async fn health_needs_no_credential_and_sigterm_ends_cleanly() {
    let mut store = Store::start("session").await;
    let mut health = HealthClient::new(store.process.channel(""));
    for service in ["", "ctxstore.session.v1.SessionService"] {
        let reply = health.check(HealthCheckRequest { service: service.into() }).await.unwrap();
        assert_eq!(reply.get_ref().status(), ServingStatus::Serving);
    }
    assert!(store.process.stop(Signal::SIGTERM).await.success());
}
