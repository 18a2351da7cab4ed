//! An erasure leaves nothing of the user, whatever else goes on, and never claims more than it did.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use ctxstore_proto::admin::{AdvanceErasureRequest, ListAuditRecordsRequest, Service, advance_erasure_request::Phase};
use ctxstore_proto::session::CompactSessionRequest;
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tonic::Code;

use super::*;
use crate::telemetry::{METRICS, metric};

/// Each is long enough not to turn up by chance, and has letters that no hash has.
const USER: &str = "wilhelmina";
const SESSION: &str = "zanzibar-trip";
const WORDS: &str = "kumquat";

async fn assert_gone(store: &Store) {
    for marker in [USER, SESSION, WORDS] {
        assert!(!stored_anywhere(store, marker).await, "{marker} is still stored");
    }
}

#[tokio::test]
async fn only_a_receipt_is_left_and_other_users_keep_theirs() {
    let keys = json!([
        api_key(ADMIN_KEY, "acme", &["*"], None, "admin"),
        api_key(&format!("{USER}-phone"), "acme", &["app"], Some(USER), "write"),
    ]);
    let mut store = Store::with(ALL, &[("CTXSTORE_API_KEYS", &keys.to_string())]).await;
    let with_own_key = |user| Person::with_key(&store.process, &format!("{USER}-phone"), user);
    with_own_key(USER).fill(SESSION, WORDS).await.unwrap();
    Person::at(&store.process, "bob").fill("s", "rhubarb").await.unwrap();
    // This record is filed under the other user, and names the credential.
    refused(with_own_key("bob").get("s").await, Code::PermissionDenied, "OUT_OF_SCOPE");
    assert!(stored_anywhere(&store, WORDS).await);

    fails_with(user_command(&store.process, &format!("erase --app app --user {USER}")).await, "--yes");
    let receipt = printed(user_command(&store.process, &format!("erase --app app --user {USER} --yes --json")).await);
    let receipt: Value = serde_json::from_str(&receipt).unwrap();
    let counts = &receipt["counts"];
    let removed = [&counts["session"]["events"], &counts["memory"]["memories"], &counts["artifact"]["artifacts"]];
    assert_eq!(removed, [1, 2, 2]);
    assert_eq!(receipt["provider_handles"], json!([format!("handle-{SESSION}")]));

    // The record of the erasure was stored before the reply.
    store.restart().await;
    assert_gone(&store).await;
    let bob = Person::at(&store.process, "bob");
    let records = bob.audit(ListAuditRecordsRequest::default()).await.unwrap();
    let receipts: Vec<_> = records.iter().filter(|record| record.receipt_id == receipt["id"]).collect();
    assert_eq!(receipts.len(), 3);
    assert!(receipts.iter().all(|record| record.caller == ADMIN_KEY && operation(record) == "user.erased"));
    assert_eq!(bob.search("rhubarb").await.len(), 2);
    assert!(bob.get("s").await.unwrap().events.len() == 1 && bob.load("s", "small.txt").await.is_some());

    Person::at(&store.process, USER).fill(SESSION, "a new start").await.unwrap();
    refused(Person::at(&store.process, "").erase(false).await, Code::InvalidArgument, "INVALID_FIELD");
}

#[tokio::test]
async fn with_a_service_down_it_fails_keeps_writes_out_and_resumes_after_a_crash() {
    let mut fleet = Fleet::start(&[]).await;
    fleet.person(USER).fill(SESSION, WORDS).await.unwrap();
    let begun = fleet.person(USER).erase(true).await.unwrap();
    assert!(!begun.complete);

    fleet.kill("artifact").await;
    let person = fleet.person(USER);
    refused(person.erase(false).await, Code::Unavailable, "PEER_UNAVAILABLE");
    let arguments = format!("erase --app app --user {USER} --yes");
    fails_with(user_command(&fleet.store.process, &arguments).await, "not complete");

    fleet.kill("session").await;
    fleet.revive("session").await;
    fleet.revive("artifact").await;
    let person = fleet.person(USER);
    for write in [
        person.create("new").await,
        person.append(SESSION, said("late", WORDS)).await,
        person.remember(ctxstore_proto::memory::NewMemory { text: WORDS.into(), ..Default::default() }).await,
        person.save(SESSION, "late.txt", &large(WORDS)).await,
        person.export().await.map(drop),
    ] {
        refused(write, Code::FailedPrecondition, "USER_BEING_ERASED");
    }
    fleet.person("bob").fill("s", "rhubarb").await.unwrap();

    let receipt = eventually("the erasure succeeds", || async { person.erase(false).await.ok() }).await;
    assert!(receipt.complete && receipt.id == begun.id && receipt.provider_handles == begun.provider_handles);
    assert_eq!((count(&receipt.counts, "sessions"), count(&receipt.counts, "artifacts")), (1, 2));
    assert_gone(&fleet.store).await;
}

#[tokio::test]
async fn while_the_object_store_fails_it_is_not_complete_and_loses_no_counts_or_handles() {
    let s3 = S3::start().await;
    let store = Store::with(ALL, &s3.settings()).await;
    let person = Person::at(&store.process, USER);
    person.fill(SESSION, WORDS).await.unwrap();

    s3.fail(Fault::Status(403));
    assert!(person.erase(false).await.is_err() && s3.objects().len() == 1);
    refused(person.get(SESSION).await, Code::NotFound, "SESSION_NOT_FOUND");
    s3.fail(Fault::None);
    let receipt = person.erase(false).await.unwrap();
    assert_eq!((count(&receipt.counts, "events"), count(&receipt.counts, "artifacts")), (1, 2));
    assert_eq!(receipt.provider_handles, [format!("handle-{SESSION}")]);
    assert!(s3.objects().is_empty());
    assert_gone(&store).await;
}

#[tokio::test]
async fn a_phase_cannot_be_skipped() {
    let store = Store::start(ALL).await;
    let person = Person::at(&store.process, USER);
    let receipt_id = person.erase(true).await.unwrap().id;
    let (app, user, _) = person.key("");
    let (service, phase) = (Service::Session.into(), Phase::Finish.into());
    let finish =
        person.admin.clone().advance_erasure(AdvanceErasureRequest { service, app, user, phase, receipt_id }).await;
    refused(finish, Code::FailedPrecondition, "ERASURE_OUT_OF_ORDER");
}

/// Whatever it is asked for, its answer repeats the user's words.
fn parrot(asked: &Asked) -> Answer {
    let fact = json!({"text": format!("Extracted {}", asked.input), "topic": "personal", "turns": [1]});
    Ok(json!({"facts": [fact], "links": []}).to_string())
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_writes_and_jobs_on_two_replicas_leave_nothing() {
    let model = Model::start(parrot).await;
    let policy = ("CTXSTORE_POLICY", "apps: [{name: app, compaction: {to_memory: true}}]");
    let mut store = Store::with(ALL, &[&model.chat()[..], &model.embeddings(), &[METRICS, policy]].concat()).await;
    let mut replica = store.replica(ALL).await;
    let people = [&store.process, &replica].map(|process| Person::at(process, USER));

    // Left alone, the jobs store what the model says.
    let start_jobs = async |person: &Person, session: &str, words: &str| {
        person.fill(session, words).await.unwrap();
        let (app, user, session) = person.key(session);
        let request = CompactSessionRequest { app, user, session, ..Default::default() };
        assert!(person.sessions.clone().compact_session(request).await.unwrap().get_ref().queued);
    };
    let bob = Person::at(&store.process, "bob");
    start_jobs(&bob, "s", "rhubarb").await;
    bob.until_jobs_end().await;
    assert_eq!(bob.search("rhubarb").await.iter().filter(|text| text.contains("Extracted")).count(), 2);

    // Now they are inside the model for the whole erasure, and both replicas have the user's index in their caches.
    let answered = model.asked().len();
    model.hold(true);
    start_jobs(&people[0], SESSION, WORDS).await;
    model.until_asked(answered + 2).await;
    for person in &people {
        assert!(!person.search(WORDS).await.is_empty());
    }

    // Each writer goes on until it meets the fence, which the erasure keeps up until they all have.
    let rounds = Arc::new(AtomicUsize::new(0));
    let write = |person: &Person| {
        let (person, rounds) = (person.clone(), rounds.clone());
        tokio::spawn(async move {
            loop {
                let session = format!("{SESSION}-{}", rounds.fetch_add(1, SeqCst));
                if let Err(status) = person.fill(&session, WORDS).await {
                    return status;
                }
            }
        })
    };
    let writers: Vec<_> = people.iter().cycle().take(6).map(write).collect();
    eventually("the writers are busy", || async { (rounds.load(SeqCst) > 12).then_some(()) }).await;
    let db = store.db.connect().await;
    db.batch_execute("BEGIN; LOCK ctx_session.erased, ctx_memory.erased, ctx_artifact.erased IN SHARE MODE")
        .await
        .unwrap();
    let writers_end = async {
        for writer in writers {
            let status = writer.await.unwrap();
            assert!(matches!(status.code(), Code::FailedPrecondition | Code::NotFound), "{status:?}");
        }
        db.batch_execute("COMMIT").await.unwrap();
    };
    let (receipt, ()) = tokio::join!(people[1].erase(false), writers_end);
    assert!(receipt.unwrap().complete);

    let ended = async || {
        let of = |process| metric(process, "ctxstore_job_duration_seconds_count", &[]);
        (of(&store.process).await + of(&replica).await) as usize
    };
    let all = ended().await + model.asked().len() - answered;
    model.hold(false);
    eventually("the jobs end", || async { (ended().await >= all).then_some(()) }).await;
    assert_gone(&store).await;
    for person in &people {
        assert_eq!(person.search(WORDS).await, [""; 0]);
    }
    // Those searches named the user anew, and nothing else may turn up when the processes store their last records.
    for process in [&mut store.process, &mut replica] {
        process.stop(Signal::SIGTERM).await;
    }
    assert!(!stored_anywhere(&store, WORDS).await && !stored_anywhere(&store, SESSION).await);
}

#[tokio::test]
async fn a_replica_that_slept_through_it_does_not_bring_the_user_back() {
    let store = Store::start(ALL).await;
    let mut replica = store.replica("session").await;
    // Its audit writes fail for now, so it still holds the user's records when it is frozen.
    let db = store.db.connect().await;
    let fail = "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE SQLSTATE '53100'; END $$;
        CREATE TRIGGER fail BEFORE INSERT ON ctx_session.audit EXECUTE FUNCTION fail()";
    db.batch_execute(fail).await.unwrap();
    Person::at(&replica, USER).create(SESSION).await.unwrap();
    eventually("a write fails", || async { replica.output().find("cannot be stored for now") }).await;
    replica.signal(Signal::SIGSTOP);
    let others = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE datname = current_database() AND pid <> pg_backend_pid() AND state <> 'idle'";
    db.batch_execute(&format!("{others}; DROP TRIGGER fail ON ctx_session.audit")).await.unwrap();

    let person = Person::at(&store.process, USER);
    eventually("the erasure succeeds", || async { person.erase(false).await.ok() }).await;
    replica.signal(Signal::SIGCONT);
    let request = ListAuditRecordsRequest::default();
    person.until_audited(request, 1, |record| operation(record) == "session.create" && record.user.is_empty()).await;
    replica.stop(Signal::SIGTERM).await;
    assert_gone(&store).await;
}
