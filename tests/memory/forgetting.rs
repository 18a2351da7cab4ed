use std::time::SystemTime;

use ctxstore_proto::{
    admin::{EraseUserRequest, ReleaseSessionRequest, Service},
    session::DeleteSessionRequest,
};
use tonic::Code;

use super::{
    ingestion::{ingest_stored, store_session},
    *,
};
use crate::support::{Model, eventually, refused};

pub async fn release(store: &Store, session: &str, ended: SystemTime, cascade: bool) -> i64 {
    let (app, user, session) = ("app".into(), "ada".into(), session.into());
    let request = ReleaseSessionRequest {
        service: Service::Memory.into(),
        app,
        user,
        session,
        end_time: Some(ended.into()),
        cascade,
    };
    admin(store).release_session(request).await.unwrap().into_inner().counts["memories"]
}

pub async fn erase(store: &Store) {
    let request = EraseUserRequest {
        app: "app".into(),
        user: "ada".into(),
        services: vec![Service::Memory.into()],
        begin_only: false,
    };
    assert!(admin(store).erase_user(request).await.unwrap().into_inner().complete);
}

#[tokio::test]
async fn forgetting_all_of_a_user_spares_the_others() {
    let store = Store::start("memory").await;
    let (ada, bob) = (User::ada(&store), User::new(&store.process, "bob"));
    ada.try_add((0..250).map(|n| named(&n.to_string(), "marmalade tea")).collect()).await.unwrap();
    ada.correct("7", "marmalade").await.unwrap();
    bob.add(fact("tea")).await;
    assert_eq!(ada.find("tea").await.len(), 10);
    assert_eq!((ada.forget(None).await, ada.forget(None).await), (250, 0));
    assert!(ada.find("tea").await.is_empty() && !store.db.holds("marmalade").await);

    let nobody = User::new(&store.process, "");
    refused(
        call!(nobody, forget_memories, ForgetMemoriesRequest { all: true, ..Default::default() }),
        Code::InvalidArgument,
        "INVALID_FIELD",
    );
    let unfiltered =
        call!(bob, forget_memories, ForgetMemoriesRequest { filter: Some(Filter::default()), ..Default::default() });
    refused(unfiltered, Code::InvalidArgument, "INVALID_FIELD");
    assert_eq!(bob.find("tea").await, ["tea"]);
}

#[tokio::test]
async fn a_deleted_turn_takes_its_revisions_vectors_lent_words_and_facts_along() {
    let model = Model::start(|_| Err(500)).await;
    let store = Store::with("memory", &model.embeddings()).await;
    let (ada, events) = (User::ada(&store), [said("1", "My marmalade is famous"), said("2", "Lovely weather")]);
    ada.ingest("s", &events).await;
    ada.correct("1", "My marmalade is world famous").await.unwrap();
    let drawn = |text, sources| NewMemory { sources, ..fact(text) };
    let both = vec![source("s", "1"), source("t", "9")];
    ada.try_add(vec![drawn("Makes marmalade", vec![source("s", "1")]), drawn("Cooks", both)]).await.unwrap();
    assert_eq!(ada.search("marmalade").await.missing_vectors, 0);

    assert_eq!((ada.delete("1").await, ada.delete("1").await), (2, 0));
    assert!(ada.find("marmalade").await.is_empty() && !store.db.holds("marmalade").await);
    assert_eq!(store.db.count("SELECT count(*) FROM ctx_memory.vectors").await, 2);
    assert!(ada.list().await[1].sources == [source("t", "9")]);

    assert_eq!(ada.ingest("s", &events).await.added, 0);
    assert_eq!(ada.ingest("s", &[said("3", "My marmalade is famous")]).await.added, 1);
}

#[tokio::test]
async fn forgetting_a_session_or_a_filter_spares_what_has_other_sources() {
    let store = Store::start("memory").await;
    let ada = User::ada(&store);
    let from = |session, memory| NewMemory { sources: vec![source(session, "")], ..memory };
    ada.ingest("s", &[said("1", "marmalade")]).await;
    let memories = vec![
        fact("direct"),
        from("s", fact("direct")),
        from("s", named("revised", "marmalade at first")),
        from("t", named("revised", "jam at last")),
        NewMemory { category: "health".into(), ..named("old", "old pills") },
        NewMemory { category: "health".into(), supersedes: vec!["old".into()], ..fact("new pills") },
    ];
    ada.try_add(memories).await.unwrap();
    assert_eq!(ada.forget(Some(in_sessions(&["s"]))).await, 1);
    assert_eq!(ada.forget(Some(Filter { categories: vec!["health".into()], ..Default::default() })).await, 2);
    assert_eq!(texts(&ada.list().await), ["direct", "jam at last"]);
    assert!(!store.db.holds("marmalade").await && !store.db.holds("pills").await);
}

#[tokio::test]
async fn a_cascade_removes_a_sessions_memories_and_a_late_one_spares_what_came_after() {
    let store = Store::start("session memory artifact").await;
    let ada = User::ada(&store);
    for (session, text) in [("s", "marmalade tea"), ("t", "green tea")] {
        store_session(&store, session, &[said(session, text)]).await;
        ingest_stored(&ada, session).await.unwrap();
    }
    ada.correct("s", "marmalade and tea").await.unwrap();
    let request = DeleteSessionRequest { app: "app".into(), user: "ada".into(), session: "s".into(), cascade: true };
    store.sessions().delete_session(request).await.unwrap();
    let ended = SystemTime::now();
    eventually("the cascade arrives", || async { (ada.find("tea").await == ["green tea"]).then_some(()) }).await;
    assert!(!store.db.holds("marmalade").await);

    store_session(&store, "s", &[said("new", "a second life")]).await;
    assert_eq!(ingest_stored(&ada, "s").await.unwrap().added, 1);
    assert_eq!(release(&store, "s", ended, true).await, 0);
    assert_eq!(release(&store, "t", SystemTime::now(), false).await, 0);
    assert_eq!(ada.list().await.len(), 2);
}

#[tokio::test]
async fn an_erasure_leaves_no_row_and_no_replica_finds_anything() {
    let model = Model::start(|_| Err(500)).await;
    let store = Store::with("memory", &model.embeddings()).await;
    let replica = store.replica("memory").await;
    let (ada, elsewhere) = (User::ada(&store), User::new(&replica, "ada"));
    ada.ingest("s", &[said("1", "marmalade")]).await;
    ada.correct("1", "more marmalade").await.unwrap();
    assert_eq!((ada.find("marmalade").await.len(), elsewhere.find("marmalade").await.len()), (1, 1));
    // Their vectors are still being made when the erasure comes.
    ada.try_add((0..1000).map(|n| fact(&format!("marmalade {n}"))).collect()).await.unwrap();

    erase(&store).await;
    for table in ["scopes", "memories", "changes", "vectors", "embedded", "feeds", "ingested"] {
        assert_eq!(store.db.count(&format!("SELECT count(*) FROM ctx_memory.{table}")).await, 0, "{table}");
    }
    ada.ingest("s", &[said("1", "jam")]).await;
    assert_eq!(elsewhere.find("marmalade jam").await, ["jam"]);
}
