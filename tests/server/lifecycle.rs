//! Health, the drain, and the life of a connection.

use nix::sys::signal::Signal;
use tokio::{io::AsyncReadExt, net::TcpStream};

use super::*;

#[tokio::test]
async fn readiness_follows_the_database_and_liveness_does_not() {
    let store = Store::start("session").await;
    let talk = Talk::new(&store, "ada", "s").await;
    let health = |service| serving(store.process.channel(""), service);
    assert!(health("").await && health(SESSIONS).await);

    let name: String = store.db.connect().await.query_one("SELECT current_database()::text", &[]).await.unwrap().get(0);
    let admin = Database::new().await.connect().await;
    let allow = async |allowed| {
        admin.batch_execute(&format!("ALTER DATABASE {name} ALLOW_CONNECTIONS {allowed}")).await.unwrap();
    };
    allow(false).await;
    admin.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1", &[&name]).await.unwrap();
    eventually("it is not ready", || async { (!health(SESSIONS).await).then_some(()) }).await;
    assert!(health("").await);
    refused(talk.get().await, Code::Unavailable, "DATABASE_UNAVAILABLE");

    allow(true).await;
    eventually("it is ready", || async { health(SESSIONS).await.then_some(()) }).await;
    talk.get().await.unwrap();
}

#[tokio::test]
async fn the_health_port_serves_nothing_else() {
    let mut store = Store::with("session", &[("CTXSTORE_HEALTH_LISTEN", "127.0.0.1:0")]).await;
    let output = store.process.output();
    let rest = output.split_once("health alone is served on ").unwrap().1;
    store.process.address = rest.chars().take_while(|c| c.is_ascii_digit() || ".:".contains(*c)).collect();
    assert!(serving(store.process.channel(""), SESSIONS).await);
    refused(Talk::at(&store, "ada", "s").get().await, Code::FailedPrecondition, "WRONG_SERVICE");
}

#[tokio::test]
async fn sigterm_ends_readiness_first_and_goes_on_serving_for_the_delay() {
    let store = Store::with("session", &[("CTXSTORE_SHUTDOWN_DELAY", "1h")]).await;
    store.process.signal(Signal::SIGTERM);
    eventually("it is not ready", || async { (!serving(store.process.channel(""), SESSIONS).await).then_some(()) })
        .await;
    assert!(serving(store.process.channel(""), "").await);
    Talk::new(&store, "ada", "s").await;
}

#[tokio::test]
async fn sigterm_lets_a_call_finish_and_waits_for_no_idle_connection_or_health_watch() {
    let mut store = Store::with("session", &[NO_SWEEPS, ("CTXSTORE_SHUTDOWN_GRACE", "1h")]).await;
    Talk::new(&store, "ada", "s").await;
    let (jam, wire) = (Jam::new(&store.db).await, store.process.wire().await);
    let _idle = TcpStream::connect(&store.process.address).await.unwrap();
    let watch = wire.send("/grpc.health.v1.Health/Watch", "", &[], framed(&HealthCheckRequest::default())).await;
    let call = wire.send(GET, "ada", &[], get()).await;
    jam.until_waiting(1).await;

    store.process.signal(Signal::SIGTERM);
    refused(Answered::to(watch).await.status, Code::Unavailable, "SERVER_STOPPING");
    assert!(TcpStream::connect(&store.process.address).await.is_err());
    drop(jam);
    Answered::to(call).await.status.unwrap();
    assert!(soon("it ends", store.process.stop(Signal::SIGTERM)).await.success());
}

#[tokio::test]
async fn the_grace_period_bounds_the_drain() {
    let mut store = Store::with("session", &[NO_SWEEPS, ("CTXSTORE_SHUTDOWN_GRACE", "200ms")]).await;
    let (jam, wire) = (Jam::new(&store.db).await, store.process.wire().await);
    let call = wire.send(GET, "ada", &[], get()).await;
    jam.until_waiting(1).await;
    assert!(store.process.stop(Signal::SIGTERM).await.success());
    assert!(call.await.is_err() && store.process.output().contains("the grace period ended"));
}

#[tokio::test]
async fn an_old_connection_is_retired_and_no_call_is_lost() {
    let store = Store::with("session", &[("CTXSTORE_MAX_CONNECTION_AGE", "100ms")]).await;
    let address = format!("ctxstore://{}", store.process.address).parse().unwrap();
    let credentials = ctxstore_client::connect::Credentials { token: Some("ada".into()), ..Default::default() };
    let connection = ctxstore_client::connect::Connection::new(&address, &credentials).unwrap();
    let client = session_service_client::SessionServiceClient::new(connection);
    let create = CreateSessionRequest { app: "app".into(), user: "ada".into(), ..Default::default() };
    let mut made = 0;
    for _ in 0..8 {
        let witness = store.process.wire().await;
        let start = std::time::Instant::now();
        while !witness.closed.is_finished() {
            assert!(start.elapsed() < Duration::from_secs(20), "the connection is still open");
            let calls = (0..8).map(|_| async { client.clone().create_session(create.clone()).await });
            made += futures::future::try_join_all(calls).await.unwrap().len() as i64;
        }
    }
    assert_eq!(store.db.count("SELECT count(*) FROM ctx_session.sessions").await, made);
}

#[tokio::test]
async fn connections_past_the_limit_are_closed_and_silent_ones_make_room() {
    let store = Store::with("session", &[("CTXSTORE_MAX_CONNECTIONS", "1"), ("CTXSTORE_STALL_TIMEOUT", "1s")]).await;
    let connect = async || TcpStream::connect(&store.process.address).await.unwrap();
    let (mut silent, mut extra) = (connect().await, connect().await);
    assert_eq!(extra.read(&mut [0]).await.unwrap(), 0);
    assert!(soon("the silent one is cut", silent.read_to_end(&mut Vec::new())).await.unwrap() > 0);
    let create = || async { Talk::at(&store, "ada", "s").create(CreateSessionRequest::default()).await.ok() };
    eventually("there is room", create).await;
}
