use std::time::Instant;

use tempfile::TempDir;
use tonic_types::StatusExt;

use super::*;
use crate::session::{Talk, values};

#[tokio::test]
async fn a_tenant_past_its_rate_is_told_when_to_retry_and_others_go_on() {
    let dir = TempDir::new().unwrap();
    let path = dir.path().join("quotas.yaml");
    let file =
        swap(&path, "- {tenant: '*', calls_per_second: 2}\r\n- {tenant: other, calls_per_second: Unlimited}\r\n");
    let store = Store::with("session", &[("CTXSTORE_QUOTAS_FILE", &file)]).await;
    let burst = async |key| {
        let client = store.process.sessions(key);
        futures::future::join_all((0..40).map(|_| create(client.clone(), "ada"))).await
    };

    let start = Instant::now();
    let (made, limited): (Vec<_>, Vec<_>) = burst("ada").await.into_iter().partition(Result::is_ok);
    assert!(made.len() >= 2 && made.len() as f64 <= 2.0 + 2.0 * start.elapsed().as_secs_f64());
    assert_eq!(store.db.count("SELECT count(*) FROM ctx_session.sessions").await, made.len() as i64);
    let status = refused(limited.last().unwrap().clone(), Code::ResourceExhausted, "RATE_LIMITED");
    tokio::time::sleep(status.get_details_retry_info().unwrap().retry_delay.unwrap()).await;
    create(store.sessions(), "ada").await.unwrap();
    assert!(burst("stranger").await.iter().all(Result::is_ok));

    swap(&path, "");
    eventually("the quota is gone", || async { burst("ada").await.iter().all(Result::is_ok).then_some(()) }).await;
}

#[tokio::test]
async fn a_full_tenant_can_read_and_delete_and_then_write_again() {
    let store = Store::with("session", &[("CTXSTORE_QUOTAS", "- {tenant: '*', storage: 100 kB}")]).await;
    let talk = Talk::new(&store, "ada", "s").await;
    talk.append(said("large", &"word ".repeat(30_000))).await.unwrap();
    let full = eventually("the quota bites", || async { create(store.sessions(), "ada").await.err() }).await;
    let full = refused::<()>(Err(full), Code::ResourceExhausted, "STORAGE_QUOTA_EXCEEDED");
    assert!(full.get_details_retry_info().is_none());

    create(store.process.sessions("stranger"), "ada").await.unwrap();
    assert_eq!(talk.get().await.unwrap().events.len(), 1);
    let delete = UpdateStateRequest {
        app: "app".into(),
        user: "ada".into(),
        delete: vec!["user:a".into()],
        ..Default::default()
    };
    let set = UpdateStateRequest { set: values(&[("user:b", integer(1))]), ..delete.clone() };
    refused(store.sessions().update_state(set).await, Code::ResourceExhausted, "STORAGE_QUOTA_EXCEEDED");
    store.sessions().update_state(delete).await.unwrap();

    talk.delete(false).await.unwrap();
    eventually("there is room", || async { create(store.sessions(), "ada").await.ok() }).await;
}

#[tokio::test]
async fn an_upload_is_refused_once_the_tenant_is_full() {
    let store = Store::with("artifact", &[("CTXSTORE_QUOTAS", "- {tenant: acme, storage: 100kB}")]).await;
    let wire = store.process.wire().await;
    let call = async |key| wire.call(UPLOAD, key, uploading(150_000, true)).await.status;
    call("ada").await.unwrap();
    let full = eventually("the quota bites", || async { call("ada").await.err() }).await;
    refused::<()>(Err(full), Code::ResourceExhausted, "STORAGE_QUOTA_EXCEEDED");
    call("stranger").await.unwrap();
}

#[tokio::test]
async fn labels_and_the_state_that_a_session_began_with_count_as_stored() {
    let store = Store::with("session", &[("CTXSTORE_QUOTAS", "- {tenant: acme, storage: 100 kB}")]).await;
    let talk = Talk { client: store.process.sessions("ada"), ..Talk::at(&store, "ada", "s") };
    // The first value is held twice, since a rewind needs it. Only with that and the labels is the tenant full.
    let state = values(&[("notes", text(&"word ".repeat(8_000)))]);
    let labels = (0..60).map(|n| (format!("label {n}"), "word ".repeat(100))).collect();
    talk.create(CreateSessionRequest { state, labels, ..Default::default() }).await.unwrap();
    let full = eventually("the quota bites", || async { talk.append(said("same", "hi")).await.err() }).await;
    refused::<()>(Err(full), Code::ResourceExhausted, "STORAGE_QUOTA_EXCEEDED");
}
