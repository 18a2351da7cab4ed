//! Placement policy, redaction, encryption and retention.

use std::{collections::HashMap, time::Duration};

use ctxstore_proto::common::Ttl;

use super::*;

const POLICY: &str = r#"
apps:
  - name: app
    redaction: {email: redact}
    artifacts: {ttl: 30d, max_versions: 3}
    categories:
      - {name: export, home: artifact, match: {filename: "*.csv"}, redaction: app, max_versions: 1}
      - {name: letter, home: artifact, redaction: {email: encrypt, us_ssn: refuse}}
      - {name: passport, home: artifact, match: {filename: "passport*"}, sensitive: true, retention: explicit}
      - {name: scratch, home: artifact, match: {filename: "*.tmp"}, retention: session}
"#;

async fn governed() -> Store {
    Store::with("artifact", &[("CTXSTORE_POLICY", POLICY)]).await
}

fn ttl(seconds: u64, since_last_use: bool) -> Option<Ttl> {
    Some(Ttl { duration: Duration::from_secs(seconds).try_into().ok(), since_last_use })
}

pub async fn stored_anywhere(store: &Store, text: &str) -> bool {
    let holds = |path: &PathBuf| std::fs::read(path).is_ok_and(|data| String::from_utf8_lossy(&data).contains(text));
    local_objects(store).iter().any(holds) || store.db.holds(text).await || store.process.output().contains(text)
}

#[tokio::test]
async fn text_is_redacted_on_every_upload_path() {
    let store = governed().await;
    let shelf = Shelf::new(&store);
    let sent = Bytes::from(format!("{}ada@example.org", "word ".repeat(MEDIUM / 5)));
    let expected = String::from_utf8_lossy(&sent).replace("ada@example.org", "[REDACTED:email]");
    for (content, mime_type) in [
        (Content::Text(String::new()), ""),
        (Content::Data(Bytes::new()), "text/csv"),
        (Content::Data(Bytes::new()), ""),
    ] {
        let upload = shelf.begin(SaveArtifactRequest { mime_type: mime_type.into(), ..shelf.saving("a.CSV", content) });
        upload.push(&sent.slice(..MEDIUM + 6));
        upload.push(&sent.slice(MEDIUM + 6..));
        let reply = upload.finish(&sha256(&sent)).await.unwrap();
        assert_eq!(
            (reply.redacted, reply.artifact.unwrap().sha256),
            (vec!["email".into()], sha256(expected.as_bytes()))
        );
        assert!(shelf.get("a.CSV", None).await.unwrap() == expected.as_bytes());
    }
    shelf.write("b.csv", "to ada@example.org").await;
    assert_eq!(shelf.read("b.csv", None).await.unwrap(), "to [REDACTED:email]");
    shelf.save(shelf.saving("c.csv", Content::TextJson(r#""\ud800 ada\u0040example.org""#.into()))).await.unwrap();
    assert_eq!(shelf.get("c.csv", None).await.unwrap(), br#""\ud800 [REDACTED:email]""#);
    assert!(!stored_anywhere(&store, "ada@example.org").await);

    let binary = Bytes::from_static(b"bob@example.org \xff");
    shelf.put("binary.csv", &binary).await;
    assert_eq!(shelf.get("binary.csv", None).await.unwrap(), binary);
    let mislabelled = SaveArtifactRequest { mime_type: "text/csv".into(), ..shelf.saving_data("d.csv", &binary) };
    invalid(shelf.save(mislabelled).await, "content");
    shelf.write("notes.txt", "eve@example.org").await;
    assert_eq!(shelf.read("notes.txt", None).await.unwrap(), "eve@example.org");
}

#[tokio::test]
async fn sensitive_content_needs_a_retention_and_is_stored_encrypted() {
    let store = governed().await;
    let shelf = Shelf::new(&store);
    let status =
        refused(shelf.save(shelf.saving_text("passport", "x")).await, Code::FailedPrecondition, "POLICY_VIOLATION");
    assert!(status.message().contains("sensitive_without_retention"));
    for content in ["marker-one".into(), "marker-one".repeat(MEDIUM / 10)] {
        let request = SaveArtifactRequest {
            ttl: ttl(600, false),
            display_name: "marker-one".into(),
            ..shelf.saving_text("passport", &content)
        };
        let saved = shelf.save(request).await.unwrap();
        assert!(saved.sensitive && saved.category == "passport");
        assert!(shelf.read("passport", None).await.unwrap() == content);
    }

    let letter = |text| SaveArtifactRequest {
        metadata_json: r#"{"category": "letter"}"#.into(),
        ..shelf.saving_text("l", text)
    };
    shelf.save(letter("dear ada@example.org")).await.unwrap();
    assert_eq!(shelf.read("l", None).await.unwrap(), "dear ada@example.org");
    refused(shelf.save(letter("SSN 536-22-8726")).await, Code::FailedPrecondition, "SENSITIVE_CONTENT");
    let metadata = HashMap::from([("owner".to_owned(), text("ada@example.org"))]);
    shelf.save(SaveArtifactRequest { metadata: metadata.clone(), ..shelf.saving_text("m", "x") }).await.unwrap();
    assert_eq!(shelf.records("m").await[0].metadata, metadata);
    assert!(!stored_anywhere(&store, "marker-one").await && !stored_anywhere(&store, "ada@example.org").await);
}

#[tokio::test]
async fn the_category_then_the_caller_then_the_app_decide_lifetime_and_caps() {
    let store = governed().await;
    let shelf = Shelf::new(&store);
    let lifetime = async |name, retention: Retention, ttl| {
        let saved = shelf
            .save(SaveArtifactRequest { retention: retention.into(), ttl, ..shelf.saving_text(name, "x") })
            .await
            .unwrap();
        (saved.retention(), saved.expire_time.map(|time| time.seconds - saved.create_time.unwrap().seconds))
    };
    assert_eq!(lifetime("a", Retention::Unspecified, None).await, (Retention::Unspecified, Some(30 * 86_400)));
    assert_eq!(lifetime("a", Retention::Unspecified, ttl(600, false)).await, (Retention::Unspecified, Some(600)));
    assert_eq!(lifetime("a", Retention::UserManaged, None).await, (Retention::UserManaged, None));
    assert_eq!(lifetime("a.tmp", Retention::UserManaged, None).await, (Retention::Session, None));

    for name in ["a", "a", "a.csv", "a.csv"] {
        shelf.write(name, "x").await;
    }
    assert_eq!((shelf.versions("a").await, shelf.versions("a.csv").await), (vec![2, 3, 4], vec![1]));
    shelf.save(SaveArtifactRequest { max_versions: 2, ..shelf.saving_text("a", "x") }).await.unwrap();
    assert_eq!(shelf.versions("a").await, [4, 5]);
}

#[tokio::test]
async fn what_has_expired_is_unreadable_before_the_sweep_and_gone_after_it() {
    let mut store = Store::with("artifact", &[("CTXSTORE_SWEEP_INTERVAL", "1h")]).await;
    let shelf = Shelf::new(&store);
    shelf.write("kept", "x").await;
    for name in ["reused", "brief"] {
        shelf
            .save(SaveArtifactRequest { ttl: ttl(1, false), ..shelf.saving_data(name, &noise(1, MEDIUM)) })
            .await
            .unwrap();
    }
    not_found(eventually("it expires", || async { Some(shelf.get("brief", None).await).filter(Result::is_err) }).await);
    assert_eq!((shelf.names().await, local_objects(&store).len()), (vec!["kept".into()], 2));
    assert_eq!(shelf.write("reused", "x").await, 0);

    store.settings.insert("CTXSTORE_SWEEP_INTERVAL".into(), "100ms".into());
    store.restart().await;
    until_rows(&store, "blobs", 2).await;
    until_rows(&store, "artifacts", 2).await;
    assert!(local_objects(&store).is_empty());
}

#[tokio::test]
async fn a_load_restarts_a_lifetime_that_counts_from_the_last_use() {
    let store = Store::start("artifact").await;
    let shelf = Shelf::new(&store);
    for since_last_use in [false, true] {
        shelf.delete("a", None).await;
        let saved = shelf
            .save(SaveArtifactRequest { ttl: ttl(600, since_last_use), ..shelf.saving_text("a", "x") })
            .await
            .unwrap();
        assert_eq!(shelf.records("a").await[0].expire_time, saved.expire_time);
        shelf.read("a", None).await.unwrap();
        assert_eq!(shelf.records("a").await[0].expire_time != saved.expire_time, since_last_use);
    }
}
