//! What goes with a session, in the other services.

use std::time::Duration;

use ctxstore_proto::{
    admin::Service,
    common::Ttl,
    memory::{NewMemory, Source},
    session::UpdateSessionRequest,
};

use super::*;

const POLICY: (&str, &str) = (
    "CTXSTORE_POLICY",
    r#"
apps:
  - name: app
    categories:
      - {name: scratch, home: artifact, match: {filename: "*.tmp"}, retention: session}
      - {name: aside, home: memory, retention: session}
"#,
);

/// Also adds a file and a memory that have session retention.
async fn fill(person: &Person, session: &str, words: &str) {
    person.fill(session, words).await.unwrap();
    person.save(session, "draft.tmp", words).await.unwrap();
    let sources = vec![Source { session: session.into(), event: String::new() }];
    let aside =
        NewMemory { text: format!("An aside: {words}"), category: "aside".into(), sources, ..Default::default() };
    person.remember(aside).await.unwrap();
}

async fn until_release_fails(person: &Person) {
    let failed =
        || async { person.jobs(&[Service::Session], true).await.into_iter().find(|job| !job.reason.is_empty()) };
    let job = eventually("a release fails", failed).await;
    assert_eq!((&*job.kind, &*job.reason), ("session.release", "PEER_UNAVAILABLE"));
}

#[tokio::test]
async fn session_retention_ends_with_a_deletion_or_an_expiry_though_the_services_are_down() {
    let mut fleet = Fleet::start(&[POLICY]).await;
    let ada = fleet.person("ada");
    for session in ["deleted", "expired", "kept"] {
        fill(&ada, session, session).await;
    }
    fleet.kill("memory").await;
    fleet.kill("artifact").await;
    ada.delete("deleted", false).await;
    let (app, user, session) = ada.key("expired");
    let ttl = Some(Ttl { duration: Duration::from_secs(1).try_into().ok(), since_last_use: false });
    ada.sessions
        .clone()
        .update_session(UpdateSessionRequest { app, user, session, ttl, ..Default::default() })
        .await
        .unwrap();
    eventually("both have ended", || async { (ada.jobs(&[Service::Session], true).await.len() == 4).then_some(()) })
        .await;
    until_release_fails(&ada).await;

    fleet.revive("memory").await;
    fleet.revive("artifact").await;
    let ada = fleet.person("ada");
    eventually("they are released", || async { ada.jobs(&[Service::Session], true).await.is_empty().then_some(()) })
        .await;
    for session in ["deleted", "expired"] {
        assert_eq!(ada.search(session).await, [format!("A fact: {session}"), format!("I said {session}")]);
        assert!(ada.load(session, "draft.tmp").await.is_none() && ada.load(session, "small.txt").await.is_some());
    }
    assert!(ada.search("kept").await.len() == 3 && ada.load("kept", "draft.tmp").await.is_some());
}

#[tokio::test]
async fn a_cascade_takes_what_came_from_that_session_alone() {
    let store = Store::with(ALL, &[POLICY]).await;
    let ada = Person::at(&store.process, "ada");
    fill(&ada, "one", "quince").await;
    fill(&ada, "two", "rhubarb").await;
    let sources = ["one", "two"].map(|session| Source { session: session.into(), event: String::new() }).into();
    ada.remember(NewMemory { text: "Both had quince".into(), sources, ..Default::default() }).await.unwrap();

    ada.delete("one", true).await;
    ada.until_jobs_end().await;
    assert_eq!(ada.search("quince").await, ["A fact: quince", "Both had quince"]);
    assert!(!stored_anywhere(&store, "I said quince").await && ada.load("one", "small.txt").await.is_none());
    assert_eq!(ada.search("rhubarb").await.len(), 3);
    assert!(ada.load("two", "small.txt").await.is_some() && ada.load("", "user:large.txt").await.is_some());
}

#[tokio::test]
async fn a_late_cascade_spares_the_next_life_of_the_id() {
    let mut fleet = Fleet::start(&[POLICY]).await;
    let ada = fleet.person("ada");
    fill(&ada, "s", "quince").await;
    ada.save("s", "old.txt", "quince").await.unwrap();
    fleet.kill("memory").await;
    fleet.kill("artifact").await;
    ada.delete("s", true).await;
    until_release_fails(&ada).await;

    // The releases stay locked until the id has been used again.
    let db = fleet.store.db.connect().await;
    db.batch_execute("BEGIN; SELECT FROM ctx_session.jobs FOR UPDATE").await.unwrap();
    fleet.revive("memory").await;
    fleet.revive("artifact").await;
    let ada = fleet.person("ada");
    fill(&ada, "s", "rhubarb").await;
    assert!(ada.load("s", "old.txt").await.is_some());
    db.batch_execute("COMMIT").await.unwrap();

    eventually("it is released", || async { ada.jobs(&[Service::Session], true).await.is_empty().then_some(()) }).await;
    assert_eq!((ada.search("quince").await, ada.load("s", "old.txt").await), (vec!["A fact: quince".into()], None));
    assert_eq!(ada.search("rhubarb").await, ["A fact: rhubarb", "An aside: rhubarb", "I said rhubarb"]);
    for name in ["small.txt", "draft.tmp"] {
        assert_eq!(ada.load("s", name).await.unwrap(), "rhubarb");
    }
}
