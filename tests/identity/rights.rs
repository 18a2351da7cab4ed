//! What a caller for one user may do with what the whole app shares.

use ctxstore_proto::memory::{
    AddMemoriesRequest, DeleteMemoryRequest, ForgetMemoriesRequest, GetMemoryRequest, NewMemory,
};

use super::*;
use crate::session::{Talk, sets, values};

#[tokio::test]
async fn one_user_reads_app_state_but_neither_writes_it_nor_lists_other_users() {
    let store = Store::start("session").await;
    let mut ada = store.process.sessions("ada");
    let shared = |user: &str, n| UpdateStateRequest {
        app: "app".into(),
        user: user.into(),
        set: values(&[("app:limit", integer(n))]),
        ..Default::default()
    };
    store.sessions().update_state(shared("", 1)).await.unwrap();

    let talk = Talk { client: ada.clone(), ..Talk::new(&store, "ada", "s").await };
    denied(ada.update_state(shared("", 2)).await);
    denied(ada.update_state(shared("ada", 2)).await);
    denied(
        ada.update_state(UpdateStateRequest { set: values(&[]), delete: vec!["app:limit".into()], ..shared("ada", 2) })
            .await,
    );
    denied(talk.append(sets("e", &[("app:limit", integer(2))])).await);
    denied(
        talk.append(ctxstore_proto::common::Event { state_deletes: vec!["app:limit".into()], ..said("e", "") }).await,
    );
    let new = Talk { id: "new".into(), ..talk.clone() };
    denied(new.create(CreateSessionRequest { state: shared("", 2).set, ..Default::default() }).await);
    assert_eq!(talk.state().await["app:limit"], integer(1));

    denied(ada.list_sessions(ListSessionsRequest { app: "app".into(), ..Default::default() }).await);
}

#[tokio::test]
async fn one_user_reads_app_wide_memory_but_does_not_change_it() {
    let store = Store::start("memory").await;
    let (mut ada, app, id) = (store.process.memories("ada"), || "app".to_owned(), || "rule".to_owned());
    let memories = vec![NewMemory { id: id(), text: "Refunds take a week".into(), ..Default::default() }];
    let add = AddMemoriesRequest { app: app(), app_wide: true, memories, ..Default::default() };
    store.memories().add_memories(add.clone()).await.unwrap();

    denied(ada.add_memories(add).await);
    denied(ada.delete_memory(DeleteMemoryRequest { app: app(), app_wide: true, id: id(), ..Default::default() }).await);
    denied(
        ada.forget_memories(ForgetMemoriesRequest { app: app(), app_wide: true, all: true, ..Default::default() })
            .await,
    );
    let get = GetMemoryRequest { app: app(), app_wide: true, id: id(), ..Default::default() };
    assert_eq!(ada.get_memory(get.clone()).await.unwrap().get_ref().text, "Refunds take a week");
    refused(store.process.memories("stranger").get_memory(get).await, Code::NotFound, "MEMORY_NOT_FOUND");
}

#[tokio::test]
async fn only_an_administrator_for_any_user_changes_app_wide_memory() {
    let keys = serde_json::json!([
        api_key("curator", "acme", &["app"], None, "admin"),
        api_key("backend", "acme", &["app"], None, "write"),
        api_key("ada", "acme", &["app"], Some("ada"), "admin"),
    ]);
    let store = Store::with("memory", &[("CTXSTORE_API_KEYS", &keys.to_string())]).await;
    let memories = vec![NewMemory { text: "Refunds take a week".into(), ..Default::default() }];
    let add = AddMemoriesRequest { app: "app".into(), app_wide: true, memories, ..Default::default() };
    denied(store.process.memories("backend").add_memories(add.clone()).await);
    denied(store.process.memories("ada").add_memories(add.clone()).await);
    store.process.memories("curator").add_memories(add).await.unwrap();
}
