use ctxstore_proto::common::Ttl;
use futures::future::join_all;
use tonic::Code;

use super::*;

fn ttl(seconds: i64, since_last_use: bool) -> Option<Ttl> {
    Some(Ttl { duration: Some(prost_types::Duration { seconds, nanos: 0 }), since_last_use })
}

const ALL_ROWS: &str = "SELECT (SELECT count(*) FROM ctx_session.sessions) + (SELECT count(*) FROM ctx_session.events)
    + (SELECT count(*) FROM ctx_session.state WHERE life <> 0) + (SELECT count(*) FROM ctx_session.initial_state)
    + (SELECT count(*) FROM ctx_session.state_owners WHERE life <> 0)";

#[tokio::test]
async fn parallel_creates_give_each_id_to_one_caller() {
    let store = Store::start("session").await;
    let request = || CreateSessionRequest {
        state: values(&[("app:n", integer(1)), ("user:n", integer(1))]),
        ..Default::default()
    };
    let unnamed = Talk::at(&store, "ada", "");
    let sessions = join_all((0..20).map(|_| unnamed.create(request()))).await;
    assert_eq!(sessions.into_iter().map(|s| s.unwrap().id).collect::<std::collections::HashSet<_>>().len(), 20);

    let named = Talk::at(&store, "ada", "s");
    let (one, two) = tokio::join!(named.create(request()), named.create(request()));
    assert!(one.is_ok() != two.is_ok());
    refused(one.and(two), Code::AlreadyExists, "SESSION_EXISTS");

    let retried = Talk::at(&store, "ada", "t");
    let with_id = |id: &str| CreateSessionRequest { request_id: id.into(), ..Default::default() };
    assert_eq!(retried.create(with_id("r1")).await.unwrap(), retried.create(with_id("r1")).await.unwrap());
    refused(retried.create(with_id("r2")).await, Code::AlreadyExists, "SESSION_EXISTS");
}

#[tokio::test]
async fn similar_names_and_other_tenants_see_nothing() {
    let store = Store::start("session").await;
    for user in ["a-b", "a_bc"] {
        Talk::new(&store, user, "s").await.append(sets("e", &[("user:k", text(user))])).await.unwrap();
    }
    assert_eq!(Talk::at(&store, "a-b", "s").state().await["user:k"], text("a-b"));
    for (key, user) in
        [(ADMIN_KEY, "a_b"), (ADMIN_KEY, "%"), (ADMIN_KEY, "A-B"), (ADMIN_KEY, "' OR ''='"), ("stranger", "a-b")]
    {
        let mut talk = Talk { client: store.process.sessions(key), ..Talk::at(&store, user, "s") };
        refused(talk.get().await, Code::NotFound, "SESSION_NOT_FOUND");
        let list = ListSessionsRequest { app: "app".into(), user: user.into(), ..Default::default() };
        assert!(talk.client.list_sessions(list).await.unwrap().get_ref().sessions.is_empty());
    }
}

#[tokio::test]
async fn an_update_leaves_the_revision_and_a_delete_leaves_shared_state() {
    let store = Store::start("session").await;
    let talk = Talk::at(&store, "ada", "s");
    let labels =
        |pairs: &[(&str, &str)]| pairs.iter().map(|(k, v)| (k.to_string(), v.to_string())).collect::<HashMap<_, _>>();
    let state = values(&[("own", integer(1)), ("user:k", integer(1))]);
    let request = CreateSessionRequest {
        title: "Trip".into(),
        labels: labels(&[("a", "1"), ("b", "2")]),
        state,
        ttl: ttl(3600, false),
        ..Default::default()
    };
    let created = talk.create(request).await.unwrap();
    let update = async |request| {
        let request = UpdateSessionRequest { app: "app".into(), user: "ada".into(), session: "s".into(), ..request };
        store.sessions().update_session(request).await.unwrap().into_inner()
    };
    let updated = update(UpdateSessionRequest {
        labels: labels(&[("c", "3")]),
        remove_labels: vec!["a".into()],
        ..Default::default()
    })
    .await;
    assert_eq!(updated, Session { labels: labels(&[("b", "2"), ("c", "3")]), state: None, ..created });
    let updated =
        update(UpdateSessionRequest { title: Some("a\0b".into()), ttl: Some(Ttl::default()), ..Default::default() })
            .await;
    assert_eq!((updated.title.as_str(), updated.expire_time), ("a\0b", None));

    talk.append(said("e", "hi")).await.unwrap();
    refused(talk.delete(true).await, Code::FailedPrecondition, "SERVICE_NOT_CONFIGURED");
    assert_eq!((talk.delete(false).await.unwrap(), talk.delete(false).await.unwrap()), (true, false));
    assert_eq!(store.db.count(ALL_ROWS).await, 0);
    assert_eq!(Talk::new(&store, "ada", "s").await.state().await, values(&[("user:k", integer(1))]));
}

#[tokio::test]
async fn an_expired_session_is_gone_before_any_sweep_and_has_no_rows_after_one() {
    let mut store = Store::with("session", &[("CTXSTORE_SWEEP_INTERVAL", "1h")]).await;
    for id in ["brief", "reused"] {
        let talk = Talk::at(&store, "ada", id);
        talk.create(CreateSessionRequest { state: values(&[("k", integer(1))]), ..Default::default() }).await.unwrap();
        talk.append(said("e", "short-lived")).await.unwrap();
        let expire = UpdateSessionRequest {
            app: "app".into(),
            user: "ada".into(),
            session: id.into(),
            ttl: ttl(1, false),
            ..Default::default()
        };
        store.sessions().update_session(expire).await.unwrap();
    }
    Talk::new(&store, "ada", "kept").await.append(said("e", "hi")).await.unwrap();
    let (brief, reused) = (Talk::at(&store, "ada", "brief"), Talk::at(&store, "ada", "reused"));
    eventually("they expire", || async { reused.get().await.err() }).await;
    refused(brief.get().await, Code::NotFound, "SESSION_NOT_FOUND");
    refused(brief.append(said("f", "hi")).await, Code::NotFound, "SESSION_NOT_FOUND");
    assert!(reused.create(Default::default()).await.unwrap().state.unwrap().values.is_empty());
    assert!(store.db.holds("short-lived").await);

    store.restart().await;
    eventually("the sweep has run", || async { (store.db.count(ALL_ROWS).await == 3).then_some(()) }).await;
    assert!(!store.db.holds("short-lived").await);
    assert_eq!(Talk::at(&store, "ada", "kept").get().await.unwrap().events.len(), 1);
}

#[tokio::test]
async fn reads_and_appends_extend_a_lifetime_that_counts_from_last_use() {
    let store = Store::start("session").await;
    let talk = Talk::at(&store, "ada", "s");
    talk.create(CreateSessionRequest { ttl: ttl(3600, true), ..Default::default() }).await.unwrap();
    let db = store.db.connect().await;
    let extended = "SELECT count(*) FROM ctx_session.sessions WHERE expire_time > now() + interval '50 minutes'";
    for read in [true, false] {
        let age = "UPDATE ctx_session.sessions SET expire_time = now() + interval '5 minutes', sweep_time = now()";
        db.batch_execute(age).await.unwrap();
        let due = "SELECT count(*) FROM ctx_session.sessions WHERE sweep_time <= now()";
        eventually("the sweep has looked at it", || async { (store.db.count(due).await == 0).then_some(()) }).await;
        if read { talk.get().await.map(drop) } else { talk.append(said("e", "hi")).await.map(drop) }.unwrap();
        assert_eq!(store.db.count(extended).await, 1);
    }
}
