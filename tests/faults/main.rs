//! The fault harness. docs/guarantees.md describes it and its settings.
//!
//! It is a program of its own, with one test at a time, since each runs a whole deployment at full load.

#[allow(dead_code, unused_imports)]
#[path = "../support/mod.rs"]
mod support;

mod check;
mod client;
mod daemon;
mod disk;
mod fleet;
mod history;
mod inject;
mod pooler;
mod postgres;
mod relay;
mod run;
mod write;

use std::{io::Write as _, path::PathBuf, str::FromStr, time::Duration};

use fleet::Fleet;
use futures::future::join_all;
use history::Broken;
use inject::Fault;
use run::{Plan, run};
use tokio::{sync::Mutex, time::timeout};
use write::{Op, Origin, Write};

/// Whatever takes longer has not recovered.
const PATIENCE: Duration = Duration::from_secs(120);

static ALONE: Mutex<()> = Mutex::const_new(());

async fn until(what: &str, holds: impl Fn() -> bool) {
    support::eventually(what, || std::future::ready(holds().then_some(()))).await
}

fn setting<T: FromStr>(name: &str) -> Option<T> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} cannot be {text}")))
}

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn nothing_acknowledged_is_lost() {
    let _alone = ALONE.lock().await;
    let mut fleet = Fleet::start(true, setting::<PathBuf>("FAULTS_PGBOUNCER").as_deref()).await;
    if let Err(why) = fleet.postgres.disk() {
        // Past the test runner's capture, so that it shows when the test passes.
        writeln!(std::io::stderr(), "A FULL DISK IS NOT TESTED, since no tmpfs can be mounted here: {why}").unwrap();
    }
    let kinds = Fault::all(&fleet);
    let plan = Plan {
        seed: setting("FAULTS_SEED").unwrap_or(1),
        clients: setting("FAULTS_CLIENTS").unwrap_or(24),
        faults: setting("FAULTS_COUNT").unwrap_or(kinds.len()),
        writes: setting("FAULTS_WRITES").unwrap_or(4000),
        kinds,
    };
    let report = run(&mut fleet, plan).await;
    println!("{report}");
    assert!(report.broken.is_empty(), "promises were broken: {:?}", report.broken.keys());
}

/// Changes the text of one of the services' SQL functions.
async fn rewrite(fleet: &Fleet, function: &str, from: &str, to: &str) {
    let db = fleet.postgres.connect().await.unwrap();
    let row = db.query_one("SELECT pg_get_functiondef($1::text::regproc)", &[&function]).await.unwrap();
    let text: &str = row.get(0);
    assert!(text.contains(from), "{function} no longer has {from}");
    db.batch_execute(&text.replace(from, to)).await.unwrap();
}

async fn must_break(fleet: &mut Fleet, fault: Fault, writes: usize, expected: &[Broken]) {
    let report = run(fleet, Plan { seed: 1, clients: 8, kinds: vec![fault], faults: 1, writes }).await;
    assert!(expected.iter().all(|broken| report.broken.contains_key(broken)), "expected {expected:?}:\n{report}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn the_checker_notices_an_asynchronous_standby() {
    let _alone = ALONE.lock().await;
    must_break(&mut Fleet::start(false, None).await, Fault::PromoteStandby, 400, &[Broken::Lost]).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn the_checker_notices_guards_that_are_taken_out() {
    let _alone = ALONE.lock().await;
    let mut fleet = Fleet::start(true, None).await;
    // Request ids are ignored, state is never overwritten, and a deleted version's content is never released.
    rewrite(&fleet, "ctx_artifact.publish", "p_request <> ''", "false").await;
    rewrite(&fleet, "ctx_session.write_state", "DO UPDATE SET value = excluded.value", "DO NOTHING").await;
    rewrite(&fleet, "ctx_artifact.release", "WHERE blob IS NOT NULL", "WHERE false").await;
    // Nothing records that an event was ingested.
    let amnesia = "CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER skip BEFORE INSERT ON ctx_memory.ingested FOR EACH ROW EXECUTE FUNCTION skip()";
    fleet.postgres.connect().await.unwrap().batch_execute(amnesia).await.unwrap();
    let expected = [Broken::Doubled, Broken::OutOfOrder, Broken::State, Broken::Orphans, Broken::Returned];
    must_break(&mut fleet, Fault::CutAfterCommit, 3000, &expected).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn the_checker_notices_a_sweep_that_takes_live_content() {
    let _alone = ALONE.lock().await;
    let mut fleet = Fleet::start(true, None).await;
    rewrite(&fleet, "ctx_artifact.publish", "unused_time = NULL", "unused_time = now()").await;
    must_break(&mut fleet, Fault::StallDatabase, 1000, &[Broken::Bytes]).await;
}

/// A commit that waits for the standby becomes visible if the primary restarts. A retry then finds its work done,
/// and must still wait: a promotion would lose it.
#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn a_retry_is_not_acknowledged_before_the_standby_has_the_write() {
    let _alone = ALONE.lock().await;
    let mut fleet = Fleet::start(true, None).await;
    let (append, save) = (Op::Append { session: 0, dice: 1 }, Op::Save { file: 0, size: 10 });
    // Each is a user of its own, with what must come first.
    let cases = [
        (Op::AddMemory, Op::CreateSession(0)),
        (Op::CreateSession(0), append),
        (Op::CreateSession(0), Op::DeleteSession(0)),
        (Op::AddMemory, Op::AddMemory),
        (Op::AddMemory, Op::IngestEvent { feed: 0 }),
        (Op::AddMemory, Op::Forget(Origin::Fact(0))),
        (Op::IngestEvent { feed: 0 }, Op::Forget(Origin::Feed(0))),
        (save, save),
        (save, Op::DeleteFile(0)),
    ];
    let mut writes = Vec::new();
    for (client, (first, op)) in (0..).zip(cases) {
        Write { client, serial: 0, op: first }.send(fleet.directory.side(0)).await.unwrap();
        writes.push(Write { client, serial: 1, op });
    }
    let directory = fleet.directory.clone();
    let acknowledged = async || {
        let insist = async |write: &Write| {
            let replied = support::eventually("a reply", || async { write.send(directory.side(0)).await.ok() });
            timeout(Duration::from_secs(2), replied).await.ok().map(|_| write.op)
        };
        join_all(writes.iter().map(insist)).await.into_iter().flatten().collect::<Vec<_>>()
    };

    fleet.postgres.cut_off_standby();
    let early = acknowledged().await;
    fleet.postgres.stop_primary();
    fleet.postgres.revive(0).await;
    let retried = acknowledged().await;
    assert!(early.is_empty() && retried.is_empty(), "acknowledged at once: {early:?}; on a retry: {retried:?}");

    fleet.postgres.fail_over().await;
    for write in writes {
        support::eventually("it is acknowledged", || async { write.send(directory.side(0)).await.ok() }).await;
    }
}
