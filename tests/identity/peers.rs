//! Calls between services that run as separate processes.

use ctxstore_proto::memory::IngestSessionRequest;
use ctxstore_redact::Keyring;
use serde_json::json;

use super::*;
use crate::session::Talk;

#[tokio::test]
async fn a_service_acts_for_a_caller_only_within_that_callers_rights() {
    let only = |name, rights| {
        let mut key = api_key(name, "acme", &["app"], Some("ada"), "");
        key["rights"] = rights;
        key
    };
    let keys = json!([
        api_key(ADMIN_KEY, "acme", &["*"], None, "admin"),
        api_key("stranger", "other", &["*"], None, "admin"),
        only("memory", json!({"memory": "write"})),
        only("session", json!({"session": "write"})),
        only("both", json!({"memory": "write", "session": "read"})),
    ]);
    let store = Store::with("session", &[("CTXSTORE_API_KEYS", &keys.to_string())]).await;
    let talk = Talk::new(&store, "ada", "s").await;
    talk.append(said("e", "I keep bees")).await.unwrap();
    let memory = || {
        let mut command = store.command();
        command.args(["serve", "memory"]).env("CTXSTORE_SESSION_URI", format!("ctxstore://{}", store.process.address));
        command
    };
    let ingest = async |process: &Process, key| {
        let request =
            IngestSessionRequest { app: "app".into(), user: "ada".into(), session: "s".into(), options: None };
        process.memories(key).ingest_session(request).await
    };

    let process = Process::start(&mut memory()).await;
    denied(ingest(&process, "memory").await);
    refused(ingest(&process, "stranger").await, Code::NotFound, "SESSION_NOT_FOUND");
    assert_eq!(ingest(&process, "both").await.unwrap().get_ref().added, 1);
    denied(Talk { client: store.process.sessions("session"), ..talk }.delete(true).await);

    let other_keys = format!("{}\n{}", Keyring::generate_key(), store.settings["CTXSTORE_ENCRYPTION_KEYS"]);
    let process = Process::start(memory().env("CTXSTORE_ENCRYPTION_KEYS", other_keys)).await;
    unknown(ingest(&process, "both").await, "same CTXSTORE_ENCRYPTION_KEYS");
    unknown(create(store.process.sessions("ctxpeer.e30.AAAA"), "ada").await, "signature");
}
