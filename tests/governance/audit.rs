//! Every call is in the audit trail, or is counted as dropped.

use std::collections::BTreeSet;

use ctxstore_proto::admin::{reported_step::Kind, *};
use nix::sys::signal::Signal;
use tonic::Code;

use super::*;
use crate::telemetry::{METRICS, metric};

fn is_read(record: &AuditRecord) -> bool {
    operation(record) == "session.read"
}

#[tokio::test]
async fn reads_and_refusals_are_kept_with_their_caller() {
    let store = Store::start("session").await;
    let [admin, ada, bob, stranger] =
        [ADMIN_KEY, "ada", "bob", "stranger"].map(|key| Person::with_key(&store.process, key, "ada"));
    ada.create("s").await.unwrap();
    ada.get("s").await.unwrap();
    refused(ada.get("none").await, Code::NotFound, "SESSION_NOT_FOUND");
    refused(bob.get("s").await, Code::PermissionDenied, "OUT_OF_SCOPE");

    let reads = admin.until_audited(admin.auditing(), 3, is_read).await;
    let seen: BTreeSet<_> = reads.iter().map(|r| (&*r.caller, &*r.method, r.code, &*r.reason)).collect();
    let expected = [
        ("ada", Code::Ok, ""),
        ("ada", Code::NotFound, "SESSION_NOT_FOUND"),
        ("bob", Code::PermissionDenied, "OUT_OF_SCOPE"),
    ];
    assert_eq!(seen, expected.map(|(caller, code, reason)| (caller, "GetSession", code as i32, reason)).into());

    refused(ada.audit(ada.auditing()).await, Code::PermissionDenied, "OUT_OF_SCOPE");
    for request in [stranger.auditing(), ListAuditRecordsRequest::default()] {
        assert!(stranger.audit(request).await.unwrap().iter().all(|record| record.caller == "stranger"));
    }
}

#[tokio::test]
async fn unauthenticated_calls_become_one_count() {
    let mut store = Store::start("session").await;
    let nobody = Person::with_key(&store.process, "wrong", "ada");
    for _ in 0..100 {
        refused(nobody.get("s").await, Code::Unauthenticated, "BAD_CREDENTIAL");
    }
    store.process.stop(Signal::SIGTERM).await;
    let replica = store.replica("session").await;
    let admin = Person::at(&replica, "ada");
    let records = admin.until_audited(Default::default(), 1, |record| record.reason == "BAD_CREDENTIAL").await;
    assert_eq!(records.iter().map(|record| record.step.as_ref().unwrap().numbers["calls"]).sum::<i64>(), 100);
    assert!(records.len() < 10 && records.iter().all(|record| record.user.is_empty() && record.caller.is_empty()));
}

#[tokio::test]
async fn the_trail_of_three_processes_pages_both_ways_and_filters() {
    let fleet = Fleet::start(&[]).await;
    let ada = fleet.person("ada");
    for session in ["one", "two", "three"] {
        ada.fill(session, "words").await.unwrap();
    }
    ada.until_audited(ada.auditing(), 6, |record| operation(record) == "artifact.save").await;
    ada.until_audited(ada.auditing(), 3, |record| operation(record) == "memory.add").await;
    let request = ListAuditRecordsRequest { end_time: Some(std::time::SystemTime::now().into()), ..ada.auditing() };
    let work = async |request| {
        let records = ada.audit(request).await.unwrap();
        records.into_iter().filter(|record| operation(record) != "audit.list").collect::<Vec<_>>()
    };
    let all = work(request.clone()).await;
    assert_eq!(all.iter().map(|record| record.service).collect::<BTreeSet<_>>().len(), 3);
    assert_eq!(work(ListAuditRecordsRequest { page_size: 2, ..request.clone() }).await, all);
    let backwards = work(ListAuditRecordsRequest { page_size: 5, newest_first: true, ..request.clone() }).await;
    assert!(backwards.iter().rev().eq(&all));

    let of_two = work(ListAuditRecordsRequest { session: "two".into(), user: String::new(), ..request.clone() }).await;
    assert!(of_two.len() >= 4 && of_two.iter().eq(all.iter().filter(|record| record.session == "two")));
    let run = work(ListAuditRecordsRequest { invocation: "two-run".into(), ..request.clone() }).await;
    assert_eq!(run.iter().map(operation).collect::<Vec<_>>(), ["session.append"]);
    let late = work(ListAuditRecordsRequest { start_time: all.last().unwrap().start_time, ..request }).await;
    assert!(late.len() < all.len() && late.last() == all.last());

    // The memory service read the session for its caller, and the trail shows for which call.
    let read = all.iter().find(|record| record.caller == "service:memory").unwrap();
    assert_eq!(operation(all.iter().find(|record| record.id == read.parent_id).unwrap()), "memory.ingest");
}

#[tokio::test]
async fn reported_steps_join_their_invocation() {
    let store = Store::start("session").await;
    let (admin, ada) = (Person::at(&store.process, "ada"), Person::with_key(&store.process, "ada", "ada"));
    let report = async |kind: Kind, name: &str, count| {
        let (app, user, session) = ada.key("s");
        let step = ReportedStep {
            kind: kind.into(),
            invocation: "run".into(),
            names: vec![name.into()],
            ..Default::default()
        };
        ada.admin.clone().record_steps(RecordStepsRequest { app, user, session, steps: vec![step; count] }).await
    };
    report(Kind::TempStateWrite, "temp:hotel_count", 1).await.unwrap();
    refused(report(Kind::TempStateWrite, "budget", 1).await, Code::InvalidArgument, "INVALID_FIELD");
    refused(report(Kind::Unspecified, "x", 1).await, Code::InvalidArgument, "INVALID_FIELD");
    refused(report(Kind::ToolRun, "x", 1001).await, Code::InvalidArgument, "LIMIT_EXCEEDED");

    let request = ListAuditRecordsRequest { invocation: "run".into(), ..admin.auditing() };
    let [record] = &admin.until_audited(request, 1, |_| true).await[..] else { panic!("one report was accepted") };
    assert_eq!((&*record.children[0].operation, &*record.children[0].names[0]), ("state.write", "temp:hotel_count"));
}

#[tokio::test]
async fn records_are_flushed_on_exit_and_expire() {
    let mut store = Store::start("session").await;
    let ada = Person::at(&store.process, "ada");
    futures::future::join_all((0..50).map(|_| ada.get("none"))).await;
    assert!(store.process.stop(Signal::SIGTERM).await.success());
    store.process = store.replica("session").await;
    let ada = Person::at(&store.process, "ada");
    assert_eq!(ada.audit(ada.auditing()).await.unwrap().iter().filter(|record| is_read(record)).count(), 50);

    store.settings.insert("CTXSTORE_AUDIT_RETENTION".into(), "1s".into());
    store.restart().await;
    let rows = || store.db.count("SELECT count(*) FROM ctx_session.audit");
    eventually("the trail is swept", || async { (rows().await == 0).then_some(()) }).await;
}

#[tokio::test]
async fn records_wait_out_an_outage_and_those_that_cannot_be_stored_are_counted() {
    let store = Store::with("session", &[METRICS]).await;
    let (ada, db) = (Person::at(&store.process, "ada"), store.db.connect().await);
    ada.create("s").await.unwrap();
    ada.until_audited(ada.auditing(), 1, |record| operation(record) == "session.create").await;
    let fail_with = async |sqlstate: &str| {
        let sql = format!(
            "CREATE OR REPLACE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE SQLSTATE '{sqlstate}'; END $$;
             CREATE OR REPLACE TRIGGER fail BEFORE INSERT ON ctx_session.audit EXECUTE FUNCTION fail()"
        );
        db.batch_execute(&sql).await.unwrap();
        for _ in 0..20 {
            ada.get("s").await.unwrap();
        }
    };
    let mend = || db.batch_execute("DROP TRIGGER fail ON ctx_session.audit");
    let dropped = || metric(&store.process, "ctxstore_audit_dropped_total", &[]);

    fail_with("53100").await;
    eventually("a write fails", || async { store.process.output().find("cannot be stored for now") }).await;
    mend().await.unwrap();
    assert_eq!((ada.until_audited(ada.auditing(), 20, is_read).await.len(), dropped().await), (20, 0.0));

    fail_with("23514").await;
    eventually("the drops are counted", || async { (dropped().await >= 20.0).then_some(()) }).await;
}
