use ctxstore_proto::memory::metadata_condition::Operator;
use tonic::Code;

use super::*;
use crate::support::{integer, json, refused, text};

#[tokio::test]
async fn words_are_found_in_any_script_and_a_query_is_only_text() {
    let store = Store::start("memory").await;
    let ada = User::ada(&store);
    assert!(ada.find("anything").await.is_empty());
    let long = format!("{} zeppelin", "filler words here ".repeat(20_000));
    ada.try_add(["東京でRustを書く", "Живу в Казани", "Visited two cafés", &long].map(fact).into()).await.unwrap();
    for (query, found) in [
        ("東京", "東京でRustを書く"),
        ("rust", "東京でRustを書く"),
        ("казани", "Живу в Казани"),
        ("CAFE", "Visited two cafés"),
        ("zeppelin", &long),
    ] {
        assert!(ada.find(query).await == [found], "{query}");
    }
    for query in ["", "*", "'; DROP TABLE x; --", "\0", "%", "submarine"] {
        assert!(ada.find(query).await.is_empty(), "{query}");
    }
}

#[tokio::test]
async fn filters_narrow_searches_and_lists_alike() {
    let store = Store::start("memory").await;
    let ada = User::ada(&store);
    let note = |name: &str, n| NewMemory {
        metadata: [("n".into(), n)].into(),
        time: at(JUNE),
        ..fact(&format!("tea {name}"))
    };
    let memories = vec![
        NewMemory { author: "bo".into(), time: at(JANUARY), ..note("a", integer(9)) },
        NewMemory { category: "food".into(), ..note("b", json("10.0")) },
        NewMemory { kind: Kind::Procedure.into(), ..note("c", integer(100)) },
        NewMemory { sources: vec![source("s", "")], ..note("d", text("50")) },
        note("e", json("[10, null]")),
        NewMemory { time: at(JUNE), ..fact("tea f") },
    ];
    ada.try_add(memories).await.unwrap();
    let n = |operator: Operator, value| Filter {
        metadata: vec![MetadataCondition { key: "n".into(), operator: operator.into(), value: Some(value) }],
        ..Default::default()
    };
    for (filter, names) in [
        (n(Operator::AtLeast, integer(10)), "bc"),
        (n(Operator::Unspecified, integer(10)), "b"),
        (n(Operator::NotEqual, integer(10)), "acdef"),
        (n(Operator::Less, text("6")), "d"),
        (n(Operator::Exists, integer(0)), "abcde"),
        (n(Operator::Contains, json("null")), "e"),
        (Filter { authors: vec!["bo".into()], ..Default::default() }, "a"),
        (Filter { categories: vec!["food".into()], ..Default::default() }, "b"),
        (Filter { kinds: vec![Kind::Procedure.into()], ..Default::default() }, "c"),
        (in_sessions(&["s", "t"]), "d"),
        (Filter { from_time: at(JANUARY), before_time: at(JUNE), ..Default::default() }, "a"),
    ] {
        let (filter, expected) = (Some(filter), names.chars().map(|name| format!("tea {name}")).collect::<Vec<_>>());
        let mut found =
            ada.find_with("tea", SearchMemoriesRequest { filter: filter.clone(), ..Default::default() }).await;
        found.sort();
        assert_eq!(found, expected);
        assert_eq!(texts(&ada.list_with(ListMemoriesRequest { filter, ..Default::default() }).await), expected);
    }
}

#[tokio::test]
async fn a_count_or_a_token_budget_bounds_the_hits() {
    let store = Store::start("memory").await;
    let ada = User::ada(&store);
    ada.try_add((0..30).map(|n| fact(&format!("tea number {n}"))).chain([fact(&"tea ".repeat(500))]).collect())
        .await
        .unwrap();
    let hits = ada.search("tea").await.hits;
    let ScoreParts { words, meaning, context, author, time, prior } = hits[0].parts.unwrap();
    assert!(hits.len() == 10 && (words + meaning + context + author + time + prior - hits[0].score).abs() < 1e-4);
    assert_eq!(ada.find_with("tea", SearchMemoriesRequest { limit: 3, ..Default::default() }).await.len(), 3);
    let within = ada.search_with("tea", SearchMemoriesRequest { max_tokens: 62, ..Default::default() }).await;
    assert_eq!((within.hits.len(), within.tokens), (15, 60));
}

#[tokio::test]
async fn users_share_only_the_curated_knowledge_that_an_admin_writes() {
    let store = Store::start("memory").await;
    let (everyone, ada) =
        (User::new(&store.process, ""), User { client: store.process.memories("ada"), name: "ada".into() });
    let curate = AddMemoriesRequest { app_wide: true, memories: vec![fact("Tea is free")], ..Default::default() };
    let pretender = User { client: ada.client.clone(), name: String::new() };
    refused(
        call!(pretender, add_memories, AddMemoriesRequest { ..curate.clone() }),
        Code::PermissionDenied,
        "OUT_OF_SCOPE",
    );
    call!(everyone, add_memories, AddMemoriesRequest { ..curate }).unwrap();
    ada.add(fact("Likes tea")).await;
    for name in ["a-b", "a_bc"] {
        User::new(&store.process, name).add(fact("Secret tea")).await;
    }

    let hits = ada.search("tea").await.hits;
    assert_eq!((hits.len(), hits.iter().filter(|hit| hit.memory.as_ref().unwrap().app_wide).count()), (2, 1));
    assert_eq!(
        ada.find_with("tea", SearchMemoriesRequest { user_only: true, ..Default::default() }).await,
        ["Likes tea"]
    );
    assert_eq!(
        everyone.find_with("tea", SearchMemoriesRequest { app_wide: true, ..Default::default() }).await,
        ["Tea is free"]
    );
    for name in ["a_b", "%"] {
        assert_eq!(User::new(&store.process, name).find("tea").await, ["Tea is free"]);
    }
    assert!(User { client: store.process.memories("stranger"), name: "ada".into() }.find("tea").await.is_empty());
}

#[tokio::test]
async fn an_index_is_whole_when_it_loads_in_batches_or_has_missed_the_log_of_changes() {
    let store = Store::start("memory").await;
    let ada = User::ada(&store);
    ada.try_add((0..4500).map(|n| named(&n.to_string(), &format!("note w{n}x"))).collect()).await.unwrap();
    for n in [0, 2000, 2001, 4499] {
        assert_eq!(ada.find(&format!("w{n}x")).await, [format!("note w{n}x")]);
    }
    // As if a thousand changes had come after this one.
    let sql = "DELETE FROM ctx_memory.memories WHERE id = '0'; UPDATE ctx_memory.scopes SET version = version + 1001";
    store.db.connect().await.batch_execute(sql).await.unwrap();
    assert_eq!(ada.find("w0x w4499x").await, ["note w4499x"]);
}
