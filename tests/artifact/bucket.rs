//! The object store: its settings, its faults and what is left in it.

use std::os::unix::fs::PermissionsExt;

use ctxstore_platform::Settings;
use futures::StreamExt;
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};

use super::*;

/// To try another S3 server, give its address in `TEST_S3_ENDPOINT`. It needs the bucket and keys of `support::S3`.
#[tokio::test]
async fn content_goes_to_s3_comes_back_and_is_removed() {
    let (s3, other) = (S3::start().await, std::env::var("TEST_S3_ENDPOINT").ok());
    let location = format!("s3://bucket/{}/", uuid::Uuid::new_v4());
    let mut settings = s3.settings();
    settings.extend([
        ("CTXSTORE_ARTIFACT_STORE", &*location),
        ("AWS_ENDPOINT_URL", other.as_ref().unwrap_or(&s3.endpoint)),
    ]);
    let store = Store::with("artifact", &settings).await;
    let bucket = ctxstore_artifact::object_store(Settings::new(store.settings.clone())).unwrap();
    let keys = async || bucket.list(None).map(|object| object.unwrap().location.to_string()).collect::<Vec<_>>().await;

    let (shelf, data) = (Shelf::new(&store), noise(1, 4 * MIB + 10));
    shelf.begin_data("report", &data).finish(&sha256(&data)).await.unwrap();
    assert!(shelf.get("report", None).await.unwrap() == data);
    let across = LoadArtifactRequest { offset: 4 * MIB as i64 - 5, length: Some(99), ..shelf.loading("report", None) };
    assert_eq!(shelf.load(across).await.unwrap().1, Loaded::Data(data.slice(4 * MIB - 5..)));
    let stored = keys().await;
    assert!(stored.len() == 2 && !stored.concat().contains("report"), "{stored:?}");

    let broken = shelf.begin_data("broken", &noise(2, MEDIUM)).finish(&sha256(b"")).await;
    refused(broken, Code::FailedPrecondition, "CHECKSUM_MISMATCH");
    shelf.delete("report", None).await;
    until_rows(&store, "blobs", 0).await;
    assert_eq!(keys().await, [""; 0]);
}

#[tokio::test]
async fn a_failing_store_harms_no_version_and_shows_in_readiness() {
    let s3 = S3::start().await;
    let store =
        Store::with("artifact", &[s3.settings(), vec![("CTXSTORE_ARTIFACT_IDLE_TIMEOUT", "4s")]].concat()).await;
    let (shelf, first, second) = (Shelf::new(&store), noise(1, MEDIUM), noise(2, MEDIUM));
    let until_health = async |status| {
        eventually("readiness follows the store", || async {
            let request = HealthCheckRequest { service: "ctxstore.artifact.v1.ArtifactService".into() };
            let reply = HealthClient::new(store.process.channel("")).check(request).await.unwrap();
            (reply.get_ref().status() == status).then_some(())
        })
        .await
    };
    shelf.put("a", &first).await;

    for fault in [Fault::LoseWriteReplies, Fault::StallWrites, Fault::Status(503)] {
        s3.fail(fault);
        refused(shelf.save(shelf.saving_data("a", &second)).await, Code::Unavailable, "OBJECT_STORE_UNAVAILABLE");
    }
    refused(shelf.get("a", None).await, Code::Unavailable, "OBJECT_STORE_UNAVAILABLE");
    until_health(ServingStatus::NotServing).await;
    s3.fail(Fault::None);
    until_health(ServingStatus::Serving).await;
    // As when the bucket is deleted.
    s3.fail(Fault::Status(404));
    until_health(ServingStatus::NotServing).await;
    s3.fail(Fault::None);

    assert_eq!(shelf.put("a", &second).await, 1);
    assert!(shelf.get("a", Some(0)).await.unwrap() == first && shelf.get("a", Some(1)).await.unwrap() == second);
    until_rows(&store, "blobs", 2).await;
    assert_eq!((s3.stalled(), s3.objects().len()), (0, 2));
}

#[tokio::test]
async fn a_wrong_location_or_key_stops_the_start_and_says_so() {
    let s3 = S3::start().await;
    let store = Store::with("artifact", &s3.settings()).await;
    for (name, value, expected) in [
        ("CTXSTORE_ARTIFACT_STORE", "s3://missing", "NoSuchBucket"),
        ("CTXSTORE_ARTIFACT_STORE", "/var/files", "file:///folder or s3://bucket/prefix"),
        ("AWS_SECRET_ACCESS_KEY", "wrong", "SignatureDoesNotMatch"),
        ("AWS_SECRET_ACCESS_KEY", "", "CTXSTORE_AWS_WORKLOAD_IDENTITY"),
    ] {
        let output = store.command().env(name, value).args(["serve", "artifact"]).output().await.unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && said.contains("CTXSTORE_ARTIFACT_STORE") && said.contains(expected),
            "{said}"
        );
    }
    assert!(s3.objects().is_empty());
}

#[tokio::test]
async fn a_folder_is_private_and_deleted_objects_wait_out_the_delay() {
    let store = Store::with("artifact", &[("CTXSTORE_ARTIFACT_DELETE_DELAY", "1h")]).await;
    let mode = store.dir.path().join("objects/blobs").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o700);

    let shelf = Shelf::new(&store);
    shelf.put("a", &noise(1, MEDIUM)).await;
    shelf.delete("a", None).await;
    // The sweep takes a later upload that failed, so it has seen the deleted one too.
    assert!(shelf.begin_data("b", &noise(2, MEDIUM)).finish(&sha256(b"")).await.is_err());
    until_rows(&store, "blobs WHERE size IS NULL", 0).await;
    assert_eq!(local_objects(&store).len(), 1);

    let age = "UPDATE ctx_artifact.blobs SET unused_time = unused_time - interval '1h'";
    store.db.connect().await.batch_execute(age).await.unwrap();
    until("the delay is over", || local_objects(&store).is_empty()).await;
}
