use ctxstore_proto::{
    common::Encoding,
    memory::retirement::Cause,
    session::{AppendEventsRequest, CreateSessionRequest},
};
use serde_json::json;
use tonic::Code;

use super::*;
use crate::support::refused;

pub async fn store_session(store: &Store, session: &str, events: &[Event]) {
    let (app, user, session) = ("app".to_owned(), "ada".to_owned(), session.to_owned());
    let create = CreateSessionRequest {
        app: app.clone(),
        user: user.clone(),
        session: session.clone(),
        request_id: "r".into(),
        ..Default::default()
    };
    store.sessions().create_session(create).await.unwrap();
    store
        .sessions()
        .append_events(AppendEventsRequest { app, user, session, events: events.into(), ..Default::default() })
        .await
        .unwrap();
}

pub async fn ingest_stored(user: &User, session: &str) -> Result<IngestResponse, Status> {
    call!(user, ingest_session, IngestSessionRequest { session: session.into(), ..Default::default() })
}

pub async fn ingest_adk(user: &User, events: &[String], options: IngestOptions) -> Result<IngestResponse, Status> {
    let events = events.iter().map(|json| Event { adk_json: json.clone(), ..Default::default() }).collect();
    let request = IngestEventsRequest {
        events,
        encoding: Encoding::AdkPython.into(),
        options: Some(options),
        ..Default::default()
    };
    call!(user, ingest_events, IngestEventsRequest { session: "adk".into(), ..request })
}

pub fn tool_result(id: &str) -> String {
    let result = json!({"function_response": {"name": "hotels", "response": {"best": "Tivoli"}}});
    json!({"id": id, "author": "agent", "content": {"parts": [result]}}).to_string()
}

#[tokio::test]
async fn only_what_was_said_is_taken() {
    let store = Store::start("memory").await;
    let ada = User::ada(&store);
    let events = [
        r#"{"id":"a","author":"user","timestamp":1736000000.5,"content":{"role":"user","parts":[{"text":"hi \ud800"}]}}"#.into(),
        json!({"id": "b", "author": "agent", "partial": true, "content": {"parts": [{"text": "Hel"}]}}).to_string(),
        json!({"id": "b", "author": "agent", "content": {"parts": [{"text": "hm", "thought": true}, {"text": "Hello"}]}}).to_string(),
        tool_result("c"),
    ];
    assert_eq!(ingest_adk(&ada, &events, Default::default()).await.unwrap().added, 2);
    let turns = ada.list().await;
    assert_eq!(
        (turns[0].text_json.as_str(), turns[0].time.unwrap().nanos, turns[0].role.as_str()),
        (r#""hi \ud800""#, 500_000_000, "user")
    );
    assert_eq!((turns[1].id.as_str(), turns[1].text.as_str(), turns[1].kind()), ("b", "Hello", Kind::Turn));
    assert!(turns[1].sources == [source("adk", "b")]);

    ingest_adk(&ada, &[tool_result("d")], IngestOptions { tool_results: true, ..Default::default() }).await.unwrap();
    assert_eq!(ada.get("d").await.unwrap().text, r#"{"best":"Tivoli"}"#);
    let facts = IngestOptions { mode: IngestMode::Facts.into(), ..Default::default() };
    refused(ingest_adk(&ada, &events, facts).await, Code::FailedPrecondition, "MODEL_NOT_CONFIGURED");
}

#[tokio::test]
async fn an_event_is_taken_once_and_its_absence_deletes_nothing() {
    let store = Store::start("memory").await;
    let ada = User::ada(&store);
    let events = [said("1", "one"), said("2", "two"), said("3", "three")];
    let racing = futures::future::join_all((0..4).map(|_| ada.ingest("s", &events[..2]))).await;
    assert_eq!(racing.iter().map(|reply| reply.added).sum::<i64>(), 2);
    let reply = ada.ingest("s", &events[1..]).await;
    assert_eq!((reply.added, reply.known), (1, 1));
    assert_eq!(ada.ingest("other", &[said("1", "again"), said("", "x"), said("", "x")]).await.added, 3);
    assert_eq!(texts(&ada.list().await), ["one", "two", "three", "again", "x", "x"]);
    assert_eq!(ada.get("1").await.unwrap().text, "one");
}

#[tokio::test]
async fn a_text_past_the_limit_of_one_memory_becomes_several() {
    let store = Store::start("memory").await;
    let (ada, long) = (User::ada(&store), format!("{} zeppelin", "-- ".repeat(400_000)));
    assert_eq!(ada.ingest("s", &[said("1", &long)]).await.added, 2);
    assert!(texts(&ada.list().await).concat() == long);
}

#[tokio::test]
async fn a_rewind_marker_retires_the_turns_that_it_covers() {
    let store = Store::start("memory").await;
    let ada = User::ada(&store);
    let events = [
        turn("1", "a", "go to Rome"),
        turn("2", "b", "go to Oslo"),
        turn("3", "c", "go to Lima"),
        rewind("m", "b"),
        turn("4", "d", "go to Cairo"),
    ];
    // Sent whole, as it grows, and one event at a time.
    for (user, batches, retired) in [
        ("whole", vec![&events[..]], 0),
        ("growing", vec![&events[..2], &events], 1),
        ("single", events.chunks(1).collect(), 2),
    ] {
        let (user, mut count) = (User::new(&store.process, user), 0);
        for batch in batches {
            count += user.ingest("s", batch).await.retired;
            user.find("Oslo").await;
        }
        assert_eq!((texts(&user.list().await), count), (vec!["go to Rome", "go to Cairo"], retired));
        assert!(user.find("Oslo Lima").await.is_empty());
    }

    let single = User::new(&store.process, "single");
    let end = single.get("2").await.unwrap().retirement.unwrap();
    assert_eq!((end.cause(), end.by.as_str()), (Cause::Rewound, "m"));
    single.roll_back("2", 1).await.unwrap();
    single.ingest("s", &[&events[..], &[turn("5", "e", "stay")]].concat()).await;
    assert!(single.get("2").await.unwrap().retirement.is_none());
    assert_eq!(ada.ingest("s", &[turn("1", "a", "kept"), rewind("m", "unknown")]).await.added, 1);
}

#[tokio::test]
async fn a_stored_session_is_read_from_where_the_last_call_ended() {
    let store = Store::start("session memory").await;
    let ada = User::ada(&store);
    refused(ingest_stored(&ada, "s").await, Code::NotFound, "SESSION_NOT_FOUND");
    store_session(&store, "s", &[turn("1", "a", "one"), turn("2", "b", "two")]).await;
    assert_eq!(ingest_stored(&ada, "s").await.unwrap().added, 2);
    store_session(&store, "s", &[rewind("m", "b"), turn("3", "c", "three")]).await;
    let reply = ingest_stored(&ada, "s").await.unwrap();
    assert_eq!((reply.added, reply.known, reply.retired), (1, 0, 1));
    assert_eq!(texts(&ada.list().await), ["one", "three"]);
}
