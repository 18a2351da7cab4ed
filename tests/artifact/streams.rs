//! Large content, and transfers that break or stall.

use rand::RngExt;

use super::*;

const SHORT_IDLE: (&str, &str) = ("CTXSTORE_ARTIFACT_IDLE_TIMEOUT", "3s");

#[tokio::test]
async fn any_range_of_a_large_artifact_reads_back_encrypted_or_not() {
    let store = Store::start("artifact").await;
    let (shelf, data, mut rng) = (Shelf::new(&store), noise(1, 9 * MIB + 5), StdRng::seed_from_u64(1));
    for sensitive in [false, true] {
        let upload = shelf.begin(SaveArtifactRequest { sensitive, ..shelf.saving_data("a", &data.slice(..3)) });
        upload.push(&data.slice(3..));
        let saved = upload.finish(&sha256(&data).to_uppercase()).await.unwrap().artifact.unwrap();
        assert_eq!((saved.size as usize, saved.sha256), (data.len(), sha256(&data)));
        assert!(shelf.get("a", None).await.unwrap() == data);
        refused(shelf.load(shelf.loading("a", None)).await, Code::FailedPrecondition, "ARTIFACT_TOO_LARGE");

        for _ in 0..25 {
            let offset = (rng.random_range(0..11) * MIB + rng.random_range(0..7)).saturating_sub(3);
            let length = [0, 1, 6, MIB, 3 * MIB][rng.random_range(0..5)];
            let expected = data.slice(offset.min(data.len())..(offset + length).min(data.len()));
            let (offset, length) = (offset as i64, Some(length as i64));
            let streamed = shelf.download(DownloadArtifactRequest { offset, length, ..shelf.downloading("a", None) });
            assert!(streamed.await.unwrap() == expected, "{offset} {length:?}");
            let loaded = shelf.load(LoadArtifactRequest { offset, length, ..shelf.loading("a", None) }).await.unwrap();
            assert!(loaded.1 == Loaded::Data(expected), "{offset} {length:?}");
        }
    }
}

#[tokio::test]
async fn streamed_text_may_be_cut_anywhere_but_must_be_utf8() {
    let store = Store::start("artifact").await;
    let (shelf, text) = (Shelf::new(&store), Bytes::from("é東𝄞"));
    for length in [text.len(), text.len() - 1] {
        let upload = shelf.begin(shelf.saving_text("a", ""));
        (0..length).for_each(|at| upload.push(&text.slice(at..=at)));
        match upload.finish("").await {
            reply if length < text.len() => invalid(reply, "content"),
            reply => assert_eq!(reply.unwrap().artifact.unwrap().kind(), Kind::Text),
        }
    }
    assert_eq!(shelf.read("a", None).await.unwrap(), "é東𝄞");
}

#[tokio::test]
async fn a_broken_upload_publishes_nothing_and_leaves_no_bytes() {
    let mut store = Store::with("artifact", &[SHORT_IDLE]).await;
    let data = noise(1, 5 * MIB);
    for failure in ["UPLOAD_INCOMPLETE", "CHECKSUM_MISMATCH", "UPLOAD_IDLE", "cancel", "crash"] {
        let upload = Shelf::new(&store).begin_data("a", &data);
        until("part of it is stored", || !local_objects(&store).is_empty()).await;
        let reply = match failure {
            "UPLOAD_INCOMPLETE" => {
                drop(upload.send);
                Some(upload.call.await.unwrap())
            }
            "CHECKSUM_MISMATCH" => Some(upload.finish(&sha256(b"something else")).await),
            "UPLOAD_IDLE" => Some(upload.call.await.unwrap()),
            "cancel" => {
                upload.call.abort();
                None
            }
            _ => {
                store.restart().await;
                None
            }
        };
        if let Some(reply) = reply {
            refused(reply, Code::FailedPrecondition, failure);
        }
        until_rows(&store, "blobs", 0).await;
        assert!(local_objects(&store).is_empty() && Shelf::new(&store).names().await.is_empty(), "{failure}");
    }
}

#[tokio::test]
async fn the_sweep_spares_an_upload_that_outlasts_its_first_lease() {
    let store = Store::with("artifact", &[SHORT_IDLE]).await;
    let (shelf, data) = (Shelf::new(&store), noise(1, 5 * MIB));
    let upload = shelf.begin_data("a", &data);
    let old = "SELECT count(*) FROM ctx_artifact.blobs WHERE unused_time < now() - interval '7s'";
    eventually("the first lease is over", || async {
        let _ = upload.send.unbounded_send(UploadArtifactRequest::default());
        (store.db.count(old).await == 1).then_some(())
    })
    .await;
    upload.finish("").await.unwrap();
    assert!(shelf.get("a", None).await.unwrap() == data);
}

#[tokio::test]
async fn a_slow_download_outlives_a_delete_and_a_sweep() {
    let store = Store::start("artifact").await;
    let (shelf, data) = (Shelf::new(&store), noise(1, 60 * MIB));
    shelf.begin_data("a", &data).finish("").await.unwrap();
    let mut messages = shelf.client.clone().download_artifact(shelf.downloading("a", None)).await.unwrap().into_inner();

    let other = Shelf::new(&store);
    other.put("later", &noise(2, MEDIUM)).await;
    assert_eq!((other.delete("a", None).await, other.delete("later", None).await), (1, 1));
    until_rows(&store, "blobs WHERE size < 1000000", 0).await;
    let mut received = Vec::new();
    while let Some(message) = messages.message().await.unwrap() {
        received.extend_from_slice(&message.data);
    }
    assert!(received == data);
    until("the deleted bytes are swept", || local_objects(&store).is_empty()).await;
}

#[tokio::test]
async fn stalled_transfers_are_limited_and_spare_small_calls() {
    let store = Store::with("artifact", &[("CTXSTORE_ARTIFACT_MAX_STREAMS", "2")]).await;
    let (shelf, data) = (Shelf::new(&store), noise(1, MEDIUM));
    let [first, _second] = ["a", "b"].map(|name| shelf.begin_data(name, &data));
    until_rows(&store, "blobs", 2).await;
    refused(shelf.begin_data("c", &data).finish("").await, Code::ResourceExhausted, "SERVER_BUSY");
    shelf.begin_data("small", &noise(1, 10_000)).finish("").await.unwrap();
    first.finish("").await.unwrap();
    shelf.begin_data("c", &data).finish("").await.unwrap();
}

#[tokio::test]
async fn a_stalled_download_gives_up_its_place_and_does_not_end_as_if_whole() {
    let store = Store::with("artifact", &[("CTXSTORE_ARTIFACT_MAX_STREAMS", "1"), SHORT_IDLE]).await;
    let shelf = Shelf::new(&store);
    shelf.put("a", &noise(1, 20 * MIB)).await;
    let mut stalled = shelf.client.clone().download_artifact(shelf.downloading("a", None)).await.unwrap().into_inner();
    let other = Shelf::new(&store);
    eventually("its place is free", || async { other.get("a", None).await.ok() }).await;
    let end = loop {
        match stalled.message().await {
            Ok(Some(_)) => {}
            end => break end,
        }
    };
    refused(end, Code::FailedPrecondition, "DOWNLOAD_IDLE");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn memory_does_not_grow_with_the_size_of_an_artifact() {
    let store = Store::start("artifact").await;
    let peak_mib = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", store.process.pid())).unwrap();
        let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() / 1024
    };
    let (shelf, piece) = (Shelf::new(&store), noise(1, 4 * MIB));
    shelf.put("warm", &noise(1, MEDIUM)).await;
    let before = peak_mib();
    let upload = shelf.begin_data("a", &Bytes::new());
    (0..64).for_each(|_| upload.push(&piece));
    upload.finish("").await.unwrap();
    let mut messages = shelf.client.clone().download_artifact(shelf.downloading("a", None)).await.unwrap().into_inner();
    let mut size = 0;
    while let Some(message) = messages.message().await.unwrap() {
        size += message.data.len();
    }
    assert_eq!(size, 256 * MIB);
    let grown = peak_mib() - before;
    println!("peak memory grew by {grown} MiB");
    assert!(grown < 100);
}
