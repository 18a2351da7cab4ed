use ctxstore_proto::memory::retirement::Cause;
use tonic::Code;

use super::*;
use crate::support::{eventually, integer, json, refused, text};

#[tokio::test]
async fn a_memory_comes_back_as_it_was_given_even_after_a_crash() {
    let mut store = Store::start("memory").await;
    let metadata =
        [("n\0", json("12345678901234567890123")), ("o", json(r#"{"b":1.0,"a":"\ud800"}"#)), ("t", text("\0"))];
    let new = NewMemory {
        kind: Kind::Procedure.into(),
        category: "cooking".into(),
        author: "chef".into(),
        role: "model".into(),
        time: Some(Timestamp { seconds: JANUARY, nanos: 123_456_789 }),
        metadata: metadata.map(|(key, value)| (key.to_owned(), value)).into(),
        sources: vec![source("s", "e")],
        artifact: Some(ArtifactVersion { name: "user:egg.png".into(), version: 2, ..Default::default() }),
        ..named("egg", "Boil\0 the \"egg\"\n")
    };
    let lone = NewMemory { text_json: r#""half \ud83d a pair""#.into(), ..named("lone", "") };
    User::ada(&store).try_add(vec![new.clone(), lone.clone()]).await.unwrap();
    store.restart().await;

    let ada = User::ada(&store);
    let got = ada.get("egg").await.unwrap();
    assert_eq!((&got.text, got.kind, got.time, got.revision), (&new.text, new.kind, new.time, 1));
    assert_eq!((&got.category, &got.author, &got.role), (&new.category, &new.author, &new.role));
    assert!(got.metadata == new.metadata && got.sources == new.sources && got.artifact == new.artifact);
    assert!(ada.search("egg").await.hits[0].memory == Some(got));
    let got = ada.get("lone").await.unwrap();
    assert_eq!((got.text.as_str(), got.text_json), ("half \u{FFFD} a pair", lone.text_json));
}

#[tokio::test]
async fn bad_input_is_refused_whole_and_names_its_field() {
    let store = Store::start("memory").await;
    let ada = User::ada(&store);
    for (bad, reason, field) in [
        (named("a\0", "x"), "INVALID_FIELD", "id"),
        (fact(" \n"), "INVALID_FIELD", "text"),
        (fact(&"x".repeat((1 << 20) + 1)), "LIMIT_EXCEEDED", "text"),
        (NewMemory { text_json: "[1]".into(), ..fact("") }, "INVALID_FIELD", "text_json"),
        (NewMemory { kind: 9, ..fact("x") }, "INVALID_FIELD", "kind"),
        (NewMemory { sources: vec![source("s", ""); 101], ..fact("x") }, "LIMIT_EXCEEDED", "sources"),
        (
            NewMemory { metadata: [("k".into(), text(&"x".repeat(65_536)))].into(), ..fact("x") },
            "LIMIT_EXCEEDED",
            "metadata",
        ),
        (NewMemory { time: at(i64::MAX), ..fact("x") }, "INVALID_FIELD", "time"),
    ] {
        let status = refused(ada.try_add(vec![fact("good"), bad]).await, Code::InvalidArgument, reason);
        assert!(status.message().starts_with(&format!("memories[1].{field}:")), "{}", status.message());
    }
    let orphan = NewMemory { supersedes: vec!["absent".into()], ..fact("x") };
    refused(ada.try_add(vec![fact("good"), orphan]).await, Code::NotFound, "MEMORY_NOT_FOUND");
    refused(ada.get("a\0").await, Code::InvalidArgument, "INVALID_FIELD");
    assert!(ada.list().await.is_empty());
}

#[tokio::test]
async fn repeats_make_one_memory_that_gains_their_sources() {
    let store = Store::start("memory").await;
    let ada = User::ada(&store);
    let racing =
        (0..8).map(|n| ada.add(NewMemory { sources: vec![source(&format!("s{}", n % 4), "")], ..fact("Likes thé") }));
    let added = futures::future::join_all(racing).await;
    assert_eq!(added.iter().filter(|added| added.created).count(), 1);
    let escaped = ada.add(NewMemory { text_json: r#""Likes th\u00e9""#.into(), ..fact("") }).await;
    assert_eq!((&escaped.id, escaped.revision, escaped.created), (&added[0].id, 1, false));
    assert_eq!(ada.get(&escaped.id).await.unwrap().sources.len(), 4);
    assert!(ada.add(NewMemory { category: "other".into(), ..fact("Likes thé") }).await.created);

    for (text, revision) in [("one", 1), ("one", 1), ("two", 2), ("two", 2)] {
        assert_eq!(ada.add(named("id", text)).await.revision, revision);
    }
}

#[tokio::test]
async fn a_correction_is_a_revision_that_can_be_rolled_back() {
    let store = Store::start("memory").await;
    let ada = User::ada(&store);
    let metadata = [("a".into(), integer(1)), ("b".into(), integer(2))].into();
    ada.add(NewMemory { time: at(JANUARY), metadata, ..named("cat", "The cat is black") }).await;
    assert_eq!(ada.find("black").await.len(), 1);
    let request = CorrectMemoryRequest {
        id: "cat".into(),
        text: "The cat is white".into(),
        remove_metadata: vec!["a".into()],
        expected_revision: 1,
        ..Default::default()
    };
    for _retry in 0..2 {
        let new = call!(ada, correct_memory, CorrectMemoryRequest { ..request.clone() }).unwrap();
        assert_eq!((new.revision, new.metadata.len(), new.time), (2, 1, at(JANUARY)));
    }
    let stale = call!(ada, correct_memory, CorrectMemoryRequest { text: "grey".into(), ..request });
    refused(stale, Code::Aborted, "STALE_REVISION");
    assert_eq!(ada.find("cat").await, ["The cat is white"]);
    let then =
        call!(ada, get_memory, GetMemoryRequest { id: "cat".into(), as_of: at(MARCH), ..Default::default() }).unwrap();
    assert_eq!((then.revision, then.retirement.unwrap().cause()), (1, Cause::Corrected));

    for _retry in 0..2 {
        assert_eq!(ada.roll_back("cat", 1).await.unwrap().revision, 3);
    }
    assert_eq!(
        texts(&ada.revisions("cat").await.unwrap()),
        ["The cat is black", "The cat is white", "The cat is black"]
    );
    assert_eq!(ada.find("cat").await, ["The cat is black"]);
    refused(ada.roll_back("cat", 9).await, Code::NotFound, "MEMORY_NOT_FOUND");
    refused(ada.correct("dog", "x").await, Code::NotFound, "MEMORY_NOT_FOUND");
}

#[tokio::test]
async fn a_superseded_memory_is_still_there_as_of_its_time() {
    let store = Store::start("memory").await;
    let ada = User::ada(&store);
    ada.add(NewMemory { time: at(JANUARY), ..named("oslo", "Lives in Oslo") }).await;
    ada.add(NewMemory { time: at(JUNE), supersedes: vec!["oslo".into()], ..named("lima", "Lives in Lima") }).await;
    for (as_of, true_then) in
        [(None, &["Lives in Lima"][..]), (at(MARCH), &["Lives in Oslo"]), (at(JUNE), &["Lives in Lima"]), (at(1), &[])]
    {
        assert_eq!(ada.find_with("lives", SearchMemoriesRequest { as_of, ..Default::default() }).await, true_then);
        assert_eq!(texts(&ada.list_with(ListMemoriesRequest { as_of, ..Default::default() }).await), true_then);
    }
    let end = ada.get("oslo").await.unwrap().retirement.unwrap();
    assert_eq!((end.cause(), end.by.as_str(), end.time), (Cause::Superseded, "lima", at(JUNE)));
    assert_eq!(ada.list_with(ListMemoriesRequest { include_retired: true, ..Default::default() }).await.len(), 2);
    ada.roll_back("oslo", 1).await.unwrap();
    assert_eq!(ada.find("lives").await.len(), 2);
}

#[tokio::test]
async fn pages_hold_each_memory_once_and_fit_a_default_client() {
    let store = Store::start("memory").await;
    let mut ada = User::ada(&store);
    let all: Vec<_> = (0..230).map(|n| format!("note {n}")).collect();
    let note = |(n, text): (usize, &String)| NewMemory { category: format!("c{}", n % 50), ..fact(text) };
    ada.try_add(all.iter().enumerate().map(note).collect()).await.unwrap();
    assert_eq!(texts(&ada.list().await), all);
    let filter = Some(Filter { categories: vec!["c7".into()], ..Default::default() });
    let some =
        ada.list_with(ListMemoriesRequest { filter, newest_first: true, page_size: 2, ..Default::default() }).await;
    assert_eq!(texts(&some), ["note 207", "note 157", "note 107", "note 57", "note 7"]);

    let large = |n| fact(&format!("large {n} {}", "-".repeat(1_000_000)));
    ada.try_add((0..5).map(large).collect()).await.unwrap();
    ada.client = MemoryServiceClient::new(store.process.channel(ADMIN_KEY));
    assert_eq!(ada.list().await.len(), 235);
    assert_eq!(ada.find("large").await.len(), 4);
}

#[tokio::test]
async fn an_expired_memory_is_unreadable_before_the_sweep_and_gone_after_it() {
    let mut store = Store::with("memory", &[("CTXSTORE_SWEEP_INTERVAL", "1h")]).await;
    let ada = User::ada(&store);
    ada.try_add(vec![named("brief", "fleeting tea"), named("lasting", "lasting tea")]).await.unwrap();
    assert_eq!(ada.find("tea").await.len(), 2);
    let request = CorrectMemoryRequest {
        id: "brief".into(),
        text: "fleeting green tea".into(),
        ttl: ttl(300, false),
        ..Default::default()
    };
    call!(ada, correct_memory, CorrectMemoryRequest { ..request }).unwrap();
    eventually("it expires", || async { ada.get("brief").await.err() }).await;
    assert_eq!(ada.find("tea").await, ["lasting tea"]);
    assert_eq!(texts(&ada.list().await), ["lasting tea"]);
    refused(ada.revisions("brief").await, Code::NotFound, "MEMORY_NOT_FOUND");
    assert!(store.db.holds("fleeting").await);

    store.settings.insert("CTXSTORE_SWEEP_INTERVAL".into(), "100ms".into());
    store.restart().await;
    eventually("it is swept", || async {
        (store.db.count("SELECT count(*) FROM ctx_memory.memories").await == 1).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_search_restarts_a_lifetime_that_counts_from_the_last_use() {
    let store = Store::start("memory").await;
    let ada = User::ada(&store);
    ada.try_add(["used", "unused"].map(|word| NewMemory { ttl: ttl(60_000, true), ..fact(word) }).into())
        .await
        .unwrap();
    let expiries = async || {
        ada.list().await.iter().map(|memory| memory.expire_time.map(|t| (t.seconds, t.nanos))).collect::<Vec<_>>()
    };
    let before = expiries().await;
    let after = eventually("the expiry moves", || async {
        ada.find("used").await;
        Some(expiries().await).filter(|after| after[0] > before[0])
    });
    assert_eq!(after.await[1], before[1]);
}
