use futures::future::join_all;
use tonic::Code;
use tonic_types::StatusExt;

use super::*;

#[tokio::test]
async fn a_chain_of_revisions_is_accepted_and_only_an_old_one_is_refused() {
    let store = Store::start("session").await;
    let talk = Talk::at(&store, "ada", "s");
    let first = talk.create(Default::default()).await.unwrap().revision;
    let mut revision = first.clone();
    for n in 1..=200 {
        let reply = talk.append_at(&revision, said(&format!("e{n}"), "hi")).await.unwrap();
        assert_eq!(reply.event.unwrap().sequence, n);
        revision = reply.revision;
    }
    let status = refused(talk.append_at(&first, said("late", "hi")).await, Code::Aborted, "STALE_REVISION");
    assert_eq!(status.get_details_error_info().unwrap().metadata["current_revision"], revision);
    refused(talk.append_at("nonsense", said("late", "hi")).await, Code::InvalidArgument, "INVALID_FIELD");

    talk.delete(false).await.unwrap();
    talk.create(Default::default()).await.unwrap();
    refused(talk.append_at(&first, said("late", "hi")).await, Code::Aborted, "STALE_REVISION");
}

#[tokio::test]
async fn racing_writers_on_two_replicas_lose_nothing() {
    let store = Store::start("session").await;
    let replica = store.replica("session").await;
    let mut talks = Vec::new();
    for n in 0..4 {
        let talk = Talk::new(&store, "ada", &format!("s{n}")).await;
        talks.extend([Talk { client: replica.sessions(ADMIN_KEY), ..talk.clone() }, talk.clone(), talk]);
    }
    // Every append writes the shared keys too, in both orders.
    let writers = talks.iter().enumerate().map(|(w, talk)| async move {
        for n in 0..25 {
            let (own, value) = (format!("w{w}"), integer(n));
            let pairs = [(own.as_str(), value.clone()), ("user:n", value.clone()), ("app:n", value)];
            talk.append(sets(&format!("{w}-{n}"), &pairs)).await.unwrap();
        }
    });
    join_all(writers).await;
    for talk in talks.iter().step_by(3) {
        let events = talk.get().await.unwrap().events;
        assert_eq!(events.iter().map(|e| e.sequence).collect::<Vec<_>>(), (1..=75).collect::<Vec<_>>());
        assert_eq!(talk.state().await.into_values().collect::<Vec<_>>(), vec![integer(24); 5]);
    }
}

#[tokio::test]
async fn a_retry_applies_once_and_another_body_needs_replace() {
    let store = Store::start("session").await;
    let talk = Talk::at(&store, "ada", "s");
    let revision = talk.create(Default::default()).await.unwrap().revision;
    let event = sets("e", &[("n", integer(1)), ("m", integer(1))]);
    let first = talk.append_at(&revision, event.clone()).await.unwrap();
    let later = talk.append(sets("f", &[("n", integer(2))])).await.unwrap();
    assert_eq!(talk.append_at(&revision, event.clone()).await.unwrap(), first);
    assert_eq!(talk.append(event.clone()).await.unwrap(), first);
    assert_eq!(talk.append_at(&later.revision, event).await.unwrap().revision, later.revision);
    assert_eq!(talk.state().await["n"], integer(2));

    let before = talk.get().await.unwrap();
    let other = sets("e", &[("n", integer(3))]);
    refused(talk.append(other.clone()).await, Code::AlreadyExists, "EVENT_CONFLICT");
    talk.append_with(AppendEventsRequest {
        events: vec![other, said("g", "new")],
        replace: true,
        ..Default::default()
    })
    .await
    .unwrap();
    assert_eq!(ids(&talk.get().await.unwrap().events), ["e", "f", "g"]);
    assert_eq!(talk.state().await["n"], integer(3));
    let changed = talk.filtered(EventFilter { after_cursor: before.cursor, ..Default::default() }).await;
    assert_eq!(ids(&changed.events), ["e", "g"]);
}

#[tokio::test]
async fn a_batch_is_stored_whole_or_not_at_all() {
    let store = Store::start("session").await;
    let talk = Talk::new(&store, "ada", "s").await;
    talk.append(said("a", "one")).await.unwrap();
    let clash = vec![sets("b", &[("user:k", integer(1))]), said("a", "another")];
    refused(talk.append_all(clash).await, Code::AlreadyExists, "EVENT_CONFLICT");
    refused(talk.append_all(vec![said("b", "x"), said("b", "y")]).await, Code::InvalidArgument, "INVALID_FIELD");
    assert_eq!((talk.get().await.unwrap().events.len(), talk.state().await.len()), (1, 0));

    let partial = Event { partial: true, ..sets("c", &[("k", integer(1))]) };
    let mixed = vec![said("b", "two"), partial.clone(), said("a", "one"), said("b", "two"), said("", "no id")];
    let reply = talk.append_all(mixed).await.unwrap();
    assert_eq!(reply.events.iter().map(|e| e.sequence).collect::<Vec<_>>(), [2, 0, 1, 2, 3]);
    assert_eq!(talk.append(partial).await.unwrap().revision, reply.revision);
    assert_eq!(ids(&talk.get().await.unwrap().events), ["a", "b", &reply.events[4].id]);
    assert!(talk.state().await.is_empty());
}

#[tokio::test]
async fn blocked_and_refused_appends_hold_up_no_others() {
    let store = Store::start("session").await;
    let (free, locked) = (Talk::new(&store, "ada", "free").await, Talk::new(&store, "ada", "locked").await);
    free.append(sets("seed", &[("app:n", integer(0))])).await.unwrap();
    let mut shared_writers = Vec::new();
    for n in 0..20 {
        shared_writers.push(Talk::new(&store, "ada", &format!("w{n}")).await);
    }

    let holder = store.db.connect().await;
    let locks = "BEGIN; SELECT FROM ctx_session.state WHERE key = 'app:n' FOR UPDATE;
                 SELECT FROM ctx_session.sessions WHERE id = 'locked' FOR UPDATE";
    holder.batch_execute(locks).await.unwrap();
    let mut blocked: Vec<_> =
        shared_writers.into_iter().map(|talk| (talk, sets("e", &[("app:n", integer(1))]))).collect();
    blocked.extend((0..20).map(|n| (locked.clone(), said(&format!("e{n}"), "hi"))));
    let blocked: Vec<_> =
        blocked.into_iter().map(|(talk, event)| tokio::spawn(async move { talk.append(event).await })).collect();

    let missing = Talk::at(&store, "ada", "missing");
    for n in 0..5 {
        let event = sets(&format!("e{n}"), &[("own", integer(n)), ("user:n", integer(n))]);
        let (good, bad) = tokio::join!(free.append(event.clone()), missing.append(event));
        good.unwrap();
        refused(bad, Code::NotFound, "SESSION_NOT_FOUND");
    }
    assert!(blocked.iter().all(|append| !append.is_finished()));
    holder.batch_execute("COMMIT").await.unwrap();
    for append in blocked {
        append.await.unwrap().unwrap();
    }
    assert_eq!(locked.get().await.unwrap().events.len(), 20);
}

#[tokio::test]
async fn what_is_acknowledged_survives_a_kill_and_dropped_connections() {
    let mut store = Store::start("session").await;
    let talk = Talk::new(&store, "ada", "s").await;
    talk.append(sets("a", &[("k", text("v"))])).await.unwrap();
    let drop_all = "SELECT count(pg_terminate_backend(pid, 5000)) FROM pg_stat_activity
                    WHERE datname = current_database() AND application_name = 'ctxstore'";
    assert!(store.db.count(drop_all).await > 0);
    eventually("an append works again", || async { talk.append(said("b", "again")).await.ok() }).await;
    let before = talk.get().await.unwrap();
    store.restart().await;
    assert_eq!(Talk::at(&store, "ada", "s").get().await.unwrap(), before);
    assert_eq!(ids(&before.events), ["a", "b"]);
}

#[tokio::test]
async fn limits_are_enforced_and_a_large_file_is_ordinary() {
    use ctxstore_proto::common::{InlineData, Part, part};
    let store = Store::start("session").await;
    let talk = Talk::new(&store, "ada", "s").await;
    let file = |id: &str, bytes: usize| {
        let data = InlineData {
            mime_type: "image/png".into(),
            data: (0..bytes).map(|n| (n * 31 % 251) as u8).collect(),
            ..Default::default()
        };
        Event { parts: vec![Part { kind: Some(part::Kind::InlineData(data)), ..Default::default() }], ..said(id, "") }
    };
    let photo = file("photo", 20_000_000);
    talk.append(photo.clone()).await.unwrap();
    assert!(talk.page(Default::default()).await.unwrap().events[0].parts == photo.parts);

    let too_large = |result| refused(result, Code::InvalidArgument, "LIMIT_EXCEEDED");
    too_large(talk.append(file("film", 49 << 20)).await);
    too_large(talk.append(said(&"i".repeat(513), "hi")).await);
    too_large(talk.append(sets("k", &[(&"k".repeat(1025), integer(1))])).await);
    let deep = sets("deep", &[("k", json(&format!("{}{}", "[".repeat(100_000), "]".repeat(100_000))))]);
    assert!(refused(talk.append(deep).await, Code::InvalidArgument, "INVALID_FIELD").message().contains("128"));
    for event in [said("a\0b", "hi"), sets("k", &[("a\0b", integer(1))])] {
        refused(talk.append(event).await, Code::InvalidArgument, "INVALID_FIELD");
    }
    refused(Talk::at(&store, "a\0", "s").get().await, Code::InvalidArgument, "INVALID_FIELD");
    assert_eq!(
        talk.filtered(EventFilter { last: Some(0), ..Default::default() }).await.session.unwrap().last_sequence,
        1
    );
}
