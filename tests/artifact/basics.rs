//! Saving, loading, listing and deleting.

use ctxstore_proto::common::Encoding;
use futures::future::join_all;

use super::*;

#[tokio::test]
async fn versions_count_from_zero_survive_a_crash_and_restart_after_a_delete() {
    let mut store = Store::start("artifact").await;
    let (shelf, large) = (Shelf::new(&store), noise(1, MEDIUM));
    assert_eq!((shelf.write("a", "one").await, shelf.write("a", "two").await, shelf.put("b", &large).await), (0, 1, 0));
    store.restart().await;

    let shelf = Shelf::new(&store);
    assert_eq!(shelf.read("a", None).await.unwrap(), "two");
    assert_eq!(shelf.read("a", Some(0)).await.unwrap(), "one");
    assert!(shelf.get("b", None).await.unwrap() == large);
    not_found(shelf.read("a", Some(2)).await);
    not_found(shelf.read("a", Some(-1)).await);
    let (app, user, session) = shelf.place();
    let request = GetArtifactVersionRequest { app, user, session, name: "a".into(), ..Default::default() };
    let latest = shelf.client.clone().get_artifact_version(request).await.unwrap().into_inner();
    assert_eq!((latest.version, latest.size, latest.mime_type.as_str()), (Some(1), 3, "text/plain"));
    assert_eq!(latest.sha256, sha256(b"two"));
    assert_eq!(latest.canonical_uri, "artifact://apps/app/users/ada/sessions/s/artifacts/a/versions/1");

    assert_eq!(shelf.delete("a", Some(1)).await, 1);
    assert_eq!(shelf.write("a", "three").await, 2);
    assert_eq!((shelf.delete("a", None).await, shelf.delete("a", None).await), (2, 0));
    assert!(shelf.versions("a").await.is_empty() && !store.db.holds("three").await);
    assert_eq!(shelf.write("a", "again").await, 0);
}

#[tokio::test]
async fn every_kind_of_content_and_metadata_comes_back_as_it_was_sent() {
    let store = Store::start("artifact").await;
    let shelf = Shelf::new(&store);
    let (binary, lone) = (Bytes::from_static(b"\0\xff"), r#""half \ud800 \u0000""#);
    for (sent, expected) in [
        (Content::Text("a\0東京".into()), Loaded::Text("a\0東京".into())),
        (Content::Text(String::new()), Loaded::Text(String::new())),
        (Content::Data(binary.clone()), Loaded::Data(binary)),
        (Content::Data(Bytes::new()), Loaded::Data(Bytes::new())),
        (Content::TextJson(lone.into()), Loaded::TextJson(lone.into())),
        (Content::TextJson(r#""pl\u0061in""#.into()), Loaded::Text("plain".into())),
        (Content::Uri("gs://b/x.png".into()), Loaded::Uri("gs://b/x.png".into())),
    ] {
        shelf
            .save(SaveArtifactRequest { mime_type: "application/octet-stream".into(), ..shelf.saving("a", sent) })
            .await
            .unwrap();
        assert_eq!(shelf.load(shelf.loading("a", None)).await.unwrap().1, expected);
    }

    let sent = r#"{"z":1.0,"big":18446744073709551617,"odd":"\udc00\u0000","n":null}"#;
    let request = SaveArtifactRequest {
        metadata_json: sent.into(),
        metadata: [("n".into(), integer(7))].into(),
        display_name: "Plan\0B".into(),
        ..shelf.saving_text("m", "x")
    };
    shelf.save(request).await.unwrap();
    let adk = LoadArtifactRequest { encoding: Encoding::AdkPython.into(), ..shelf.loading("m", None) };
    let (record, _) = shelf.load(adk).await.unwrap();
    assert_eq!((record.metadata_json, record.display_name), (sent.replace("null", "7"), "Plan\0B".into()));
    let typed = shelf.records("m").await.remove(0).metadata;
    assert_eq!((&typed["n"], &typed["big"]), (&integer(7), &json("18446744073709551617")));
}

#[tokio::test]
async fn pythons_tombstone_is_listed_and_does_not_load() {
    let store = Store::start("artifact").await;
    let shelf = Shelf::new(&store);
    shelf.write("a", "before").await;
    let empty =
        SaveArtifactRequest { mime_type: "application/octet-stream".into(), ..shelf.saving_data("a", &Bytes::new()) };
    let saved = shelf.save(SaveArtifactRequest { encoding: Encoding::AdkPython.into(), ..empty }).await.unwrap();
    assert_eq!(saved.kind(), Kind::Tombstone);
    not_found(shelf.get("a", None).await);
    assert_eq!((shelf.names().await, shelf.versions("a").await), (vec!["a".into()], vec![0, 1]));
}

#[tokio::test]
async fn references_are_followed_within_their_scope_for_five_hops() {
    let store = Store::start("artifact").await;
    let shelf = Shelf::new(&store);
    let refer = async |name: &str, uri: &str| shelf.save(shelf.saving(name, Content::Uri(uri.into()))).await;
    let target = shelf.save(shelf.saving_text("p/versions/9", "the text")).await.unwrap().canonical_uri;
    let mut uri = target.clone();
    for hop in 1..=6 {
        let saved = refer(&format!("hop{hop}"), &uri).await.unwrap();
        assert_eq!(saved.uri, uri);
        uri = saved.canonical_uri;
    }
    assert_eq!(shelf.read("hop5", None).await.unwrap(), "the text");
    refused(shelf.read("hop6", None).await, Code::InvalidArgument, "LIMIT_EXCEEDED");

    for (part, other) in [("apps/app", "apps/b"), ("ada", "bob"), ("sessions/s", "sessions/t"), ("/0", "/-1")] {
        invalid(refer("bad", &target.replace(part, other)).await, "uri");
    }
    refer("user:shared", &target).await.unwrap();
    assert_eq!(shelf.read("user:shared", None).await.unwrap(), "the text");
    invalid(shelf.of("ada", "t").read("user:shared", None).await, "session");
    shelf.delete("p/versions/9", None).await;
    not_found(shelf.read("hop1", None).await);
}

#[tokio::test]
async fn parallel_saves_get_consecutive_versions_with_their_own_bytes() {
    let store = Store::start("artifact").await;
    let shelf = Shelf::new(&store);
    let bodies: Vec<_> = (0..16).map(|n| noise(n, if n % 2 == 0 { 100 } else { MEDIUM })).collect();
    let versions = join_all(bodies.iter().map(|body| shelf.put("a", body))).await;
    assert_eq!(shelf.versions("a").await, Vec::from_iter(0..16));
    for (version, body) in versions.into_iter().zip(bodies) {
        assert!(shelf.get("a", Some(version)).await.unwrap() == body);
    }
}

#[tokio::test]
async fn a_retry_applies_once_even_after_a_delete() {
    let store = Store::start("artifact").await;
    let shelf = Shelf::new(&store);
    let request = SaveArtifactRequest { request_id: "r".into(), ..shelf.saving_data("a", &noise(1, MEDIUM)) };
    let replies: Vec<_> =
        join_all((0..4).map(|_| shelf.save(request.clone()))).await.into_iter().map(Result::unwrap).collect();
    assert!(replies.iter().all(|reply| *reply == replies[0]));
    assert_eq!(shelf.versions("a").await, [0]);
    until_rows(&store, "blobs", 1).await;
    assert_eq!(local_objects(&store).len(), 1);

    let other = SaveArtifactRequest { request_id: "r".into(), ..shelf.saving_text("a", "other") };
    refused(shelf.save(other).await, Code::AlreadyExists, "REQUEST_CONFLICT");
    shelf.delete("a", None).await;
    assert_eq!(shelf.save(request).await.unwrap(), replies[0]);
    not_found(shelf.get("a", None).await);
}

#[tokio::test]
async fn names_mean_nothing_and_user_names_span_sessions() {
    let store = Store::start("artifact").await;
    let shelf = Shelf::new(&store);
    for name in ["p", "p/versions/x", "../../up", " z ", "user:cv"] {
        shelf.put(name, &noise(1, MEDIUM)).await;
    }
    shelf.of("ada", "").write("bare", "x").await;
    assert_eq!(shelf.names().await, [" z ", "../../up", "p", "p/versions/x", "user:bare", "user:cv"]);
    for session in ["", "t"] {
        assert_eq!(shelf.of("ada", session).names().await, ["user:bare", "user:cv"]);
    }
    assert_eq!(shelf.of("ada", "t").read("user:bare", None).await.unwrap(), "x");
    shelf.delete("p", None).await;
    assert_eq!(shelf.get("p/versions/x", None).await.unwrap().len(), MEDIUM);
    until("only the deleted bytes are swept", || local_objects(&store).len() == 4).await;
}

#[tokio::test]
async fn callers_see_only_their_own_artifacts() {
    let store = Store::start("artifact").await;
    let shelf = Shelf::new(&store);
    for user in ["a-b", "a_bc", "ada", "bob"] {
        shelf.of(user, "s").write("a", user).await;
    }
    for user in ["a_b", "%"] {
        assert!(shelf.of(user, "s").names().await.is_empty());
        not_found(shelf.of(user, "s").read("a", None).await);
    }
    assert!(shelf.list(ListArtifactsRequest { prefix: "%".into(), ..shelf.listing() }).await.is_empty());
    let bob = Shelf::with_key(&store, "bob");
    assert_eq!(bob.of("bob", "s").read("a", None).await.unwrap(), "bob");
    refused(bob.read("a", None).await, Code::PermissionDenied, "OUT_OF_SCOPE");
    refused(bob.begin_data("a", &noise(1, 10)).finish("").await, Code::PermissionDenied, "OUT_OF_SCOPE");
    not_found(Shelf::with_key(&store, "stranger").read("a", None).await);
}

#[tokio::test]
async fn pages_give_each_artifact_once_and_fit_default_limits() {
    let store = Store::start("artifact").await;
    let shelf = Shelf::new(&store);
    let mut names: Vec<_> = (0..30).map(|n| format!("{}{n}", ["a", "user:", "z"][n % 3])).collect();
    join_all(names.iter().map(|name| shelf.write(name, "x"))).await;
    shelf.of("ada", "t").write("a0", "x").await;
    names.sort();
    let list = async |request| shelf.list(request).await.into_iter().map(|a| a.name).collect::<Vec<_>>();
    assert_eq!(list(ListArtifactsRequest { page_size: 4, ..shelf.listing() }).await, names);
    assert_eq!(list(ListArtifactsRequest { page_size: 5, prefix: "z".into(), ..shelf.listing() }).await, names[20..]);
    let all = ListArtifactsRequest { page_size: 4, all_sessions: true, ..shelf.of("ada", "").listing() };
    assert_eq!(list(all).await.len(), 31);

    for _ in 0..10 {
        let metadata = [("notes".into(), text(&" ".repeat(500_000)))].into();
        shelf.save(SaveArtifactRequest { metadata, ..shelf.saving_text("heavy", "x") }).await.unwrap();
    }
    assert_eq!(shelf.versions("heavy").await, Vec::from_iter(0..10));
}

#[tokio::test]
async fn bad_input_is_refused_with_its_field() {
    let store = Store::with("artifact", &[("CTXSTORE_ARTIFACT_MAX_MIB", "1")]).await;
    let shelf = Shelf::new(&store);
    let good = || shelf.saving_text("a", "x");
    for (request, field) in [
        (shelf.saving_text("", "x"), "name"),
        (shelf.saving_text("a\0", "x"), "name"),
        (shelf.saving("a", Content::TextJson("[1]".into())), "text_json"),
        (SaveArtifactRequest { content: None, ..good() }, "content"),
        (SaveArtifactRequest { metadata_json: "[]".into(), ..good() }, "metadata_json"),
        (SaveArtifactRequest { sha256: "abc".into(), ..good() }, "sha256"),
        (SaveArtifactRequest { retention: Retention::Session.into(), ..shelf.saving_text("user:a", "x") }, "retention"),
    ] {
        invalid(shelf.save(request).await, field);
    }
    for request in [
        shelf.saving_text(&"n".repeat(1025), "x"),
        shelf.saving_data("a", &noise(1, MIB + 1)),
        SaveArtifactRequest { metadata: [("k".into(), text(&" ".repeat(MIB)))].into(), ..good() },
    ] {
        refused(shelf.save(request).await, Code::InvalidArgument, "LIMIT_EXCEEDED");
    }
    assert!(shelf.names().await.is_empty());

    let [user, session, name] = [(1, 256), (2, 256), (3, 512)].map(|(seed, size)| hex::encode(noise(seed, size)));
    assert_eq!(shelf.of(&user, &session).write(&name, "the longest identifiers fit").await, 0);
}
