//! More work than the server can take.

use futures::{StreamExt, future::join_all, stream::FuturesUnordered};

use super::*;

const BUFFERS: (&str, &str) = ("CTXSTORE_BUFFER_LIMIT", "320MiB");

#[tokio::test]
async fn the_default_limits_let_a_burst_through() {
    let store = Store::start("session").await;
    let talk = Talk::new(&store, "ada", "s").await;
    let appends = (0..192).map(|n| talk.append(said(&n.to_string(), "hello")));
    futures::future::try_join_all(appends).await.unwrap();
}

#[tokio::test]
async fn excess_calls_are_shed_with_a_retry_delay_and_another_tenant_gets_in() {
    let store = Store::with("session", &[NO_SWEEPS, ("CTXSTORE_MAX_CALLS", "8")]).await;
    let talk = Talk::new(&store, "ada", "s").await;
    let (jam, wire) = (Jam::new(&store.db).await, store.process.wire().await);
    let mut calls = FuturesUnordered::new();
    for _ in 0..200 {
        calls.push(Answered::to(wire.send(GET, "ada", &[], get()).await));
    }
    for _ in 0..194 {
        overloaded(calls.next().await.unwrap().status);
    }
    let other = wire.send(GET, "stranger", &[], get()).await;
    jam.until_waiting(7).await;
    assert!(serving(store.process.channel(""), SESSIONS).await);

    drop(jam);
    assert_eq!(calls.map(|answered| answered.code()).collect::<Vec<_>>().await, [Code::Ok; 6]);
    assert_eq!(Answered::to(other).await.code(), Code::NotFound);
    talk.get().await.unwrap();
}

#[tokio::test]
async fn stalled_requests_take_bounded_memory_and_are_given_up() {
    let store = Store::with("session", &[BUFFERS, ("CTXSTORE_STALL_TIMEOUT", "3s")]).await;
    let talk = Talk::new(&store, "ada", "s").await;
    let (wire, before) = (store.process.wire().await, store.process.peak_mib());
    let large = framed(&append(said("e", &"x".repeat(16 * MIB))));
    let (mut calls, mut streams) = (FuturesUnordered::new(), Vec::new());
    for _ in 0..100 {
        let (response, mut stream) = wire.open(APPEND, "ada", &[]).await;
        stream.send_data(large.slice(..1000), false).unwrap();
        calls.push(Answered::to(response));
        streams.push(stream);
    }
    // Four fit into three quarters of the buffers, at three copies each.
    for _ in 0..96 {
        overloaded(calls.next().await.unwrap().status);
    }
    talk.append(said("small", "there is still room")).await.unwrap();
    while let Some(answered) = calls.next().await {
        refused(answered.status, Code::DeadlineExceeded, "REQUEST_STALLED");
    }
    assert!(store.process.peak_mib() - before < 320);
    wire.call(APPEND, "ada", large).await.status.unwrap();
}

#[tokio::test]
async fn many_large_messages_at_once_take_bounded_memory() {
    let store = Store::with("session", &[BUFFERS]).await;
    Talk::new(&store, "ada", "s").await;
    let before = store.process.peak_mib();
    let large = framed(&append(said("e", &"x".repeat(16 * MIB))));
    let calls = (0..100).map(|_| async { store.process.wire().await.call(APPEND, "ada", large.clone()).await.status });
    let (stored, shed): (Vec<_>, Vec<_>) = join_all(calls).await.into_iter().partition(Result::is_ok);
    assert!(!stored.is_empty());
    shed.into_iter().for_each(overloaded);
    let grown = store.process.peak_mib() - before;
    println!("1,600 MiB offered, {} stored, {grown} MiB taken", stored.len());
    assert!(grown < 640, "it grew by {grown} MiB");
}

#[tokio::test]
async fn unread_replies_take_bounded_memory() {
    let store = Store::with("session", &[BUFFERS, ("CTXSTORE_STALL_TIMEOUT", "1h")]).await;
    let talk = Talk::new(&store, "ada", "s").await;
    talk.append(said("e", &"x".repeat(3 * MIB))).await.unwrap();
    let watch =
        WatchSessionRequest { app: "app".into(), user: "ada".into(), session: "s".into(), ..Default::default() };
    let before = store.process.peak_mib();
    for (path, request) in [(GET, get()), ("/ctxstore.session.v1.SessionService/WatchSession", framed(&watch))] {
        let (wire, mut unread) = (store.process.wire().await, Vec::new());
        loop {
            let mut reply = wire.send(path, "ada", &[], request.clone()).await.await.unwrap().into_body();
            if reply.data().await.is_none() {
                overloaded::<()>(Err(Status::from_header_map(&reply.trailers().await.unwrap().unwrap()).unwrap()));
                break;
            }
            unread.push(reply);
            assert!(unread.len() <= 80, "more than three quarters of the buffers are held");
        }
        wire.closed.abort();
        eventually("the room is free again", || async { talk.get().await.ok() }).await;
    }
    let grown = store.process.peak_mib() - before;
    println!("{grown} MiB taken");
    assert!(grown < 640, "it grew by {grown} MiB");
}

#[tokio::test]
async fn a_reply_that_is_not_read_costs_its_connection() {
    let store = Store::with("session", &[("CTXSTORE_STALL_TIMEOUT", "1s")]).await;
    Talk::new(&store, "ada", "s").await.append(said("e", &"x".repeat(100_000))).await.unwrap();
    let wire = store.process.wire().await;
    let _unread = wire.send(GET, "ada", &[], get()).await.await.unwrap();
    soon("the connection is cut", wire.closed).await.unwrap();
}

#[tokio::test]
async fn a_connection_without_a_credential_keeps_few_calls_open() {
    let store = Store::start("session").await;
    let (wire, ask) = (store.process.wire().await, framed(&HealthCheckRequest::default()));
    let mut watches = Vec::new();
    for _ in 0..32 {
        watches.push(wire.send("/grpc.health.v1.Health/Watch", "", &[], ask.clone()).await.await.unwrap());
    }
    overloaded(wire.call("/grpc.health.v1.Health/Check", "", ask).await.status);
    assert!(serving(store.process.channel(""), "").await);
}
