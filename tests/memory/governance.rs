use std::time::SystemTime;

use ctxstore_proto::admin::{
    ExportUserRequest, GetUsageRequest, ImportUserRequest, Service,
    import_user_request::{End, Part, Start},
};
use futures::TryStreamExt;
use tonic::Code;

use super::{
    forgetting::release,
    ingestion::{ingest_adk, tool_result},
    *,
};
use crate::support::{Model, refused, text};

pub const POLICY: &str = "
apps:
  - name: app
    strict: true
    redaction: {email: encrypt, iban: refuse}
    categories:
      - {name: budget, home: state, match: {key: budget, topic: budget}, retention: session}
      - {name: said, home: memory, match: {kind: turn}, retention: session}
      - {name: taste, home: memory, match: {topic: taste}, retention: user-managed}
      - {name: mood, home: memory, match: {topic: mood}, retention: 2d}
";

fn filed(category: &str, text: &str) -> NewMemory {
    NewMemory { category: category.into(), ..fact(text) }
}

#[tokio::test]
async fn the_policy_refuses_a_write_whole_and_names_its_rule() {
    let store = Store::with("memory", &[("CTXSTORE_POLICY", POLICY)]).await;
    let ada = User::ada(&store);
    let broken = |result: Result<(), Status>, rule: &str| {
        let status = refused(result, Code::FailedPrecondition, "POLICY_VIOLATION");
        assert!(status.message().contains(rule), "{}", status.message());
    };
    for (memory, rule) in [
        (filed("budget", "900 euros"), "wrong_home"),
        (fact("anything"), "uncategorized"),
        (NewMemory { tool: "hotels".into(), ..filed("taste", "{}") }, "raw_tool_response"),
        (filed("said", "no session would ever take it along"), "wrong_lifetime"),
    ] {
        broken(ada.try_add(vec![filed("taste", "tea"), memory]).await.map(drop), rule);
    }
    let with_tools = IngestOptions { tool_results: true, ..Default::default() };
    broken(ingest_adk(&ada, &[tool_result("a")], with_tools).await.map(drop), "raw_tool_response");
    assert!(ada.list().await.is_empty());

    let id = ada.add(filed("taste", "tea")).await.id;
    let moved =
        call!(ada, correct_memory, CorrectMemoryRequest { id, category: Some("budget".into()), ..Default::default() });
    broken(moved.map(drop), "wrong_home");
}

#[tokio::test]
async fn a_categorys_retention_comes_before_the_callers() {
    let store = Store::with("memory", &[("CTXSTORE_POLICY", POLICY)]).await;
    let ada = User::ada(&store);
    let by_metadata = NewMemory { metadata: [("category".into(), text("mood"))].into(), ..fact("glad") };
    ada.try_add([filed("taste", "tea"), by_metadata].map(|memory| NewMemory { ttl: ttl(1, false), ..memory }).into())
        .await
        .unwrap();
    ada.ingest("s", &[said("1", "hello")]).await;
    let lifetimes = |memory: &Memory| memory.expire_time.map(|end| end.seconds - memory.update_time.unwrap().seconds);
    assert_eq!(ada.list().await.iter().map(lifetimes).collect::<Vec<_>>(), [None, Some(2 * 86_400), None]);

    assert_eq!(release(&store, "s", SystemTime::now(), false).await, 1);
    assert_eq!(texts(&ada.list().await), ["tea", "glad"]);
}

#[tokio::test]
async fn sensitive_text_reaches_no_table_index_or_model() {
    let model = Model::start(|_| Ok(r#"{"facts": []}"#.into())).await;
    let store =
        Store::with("memory", &[&model.embeddings()[..], &model.chat(), &[("CTXSTORE_POLICY", POLICY)]].concat()).await;
    let (ada, secret) = (User::ada(&store), "card 4111 1111 1111 1111 of zelda@example.org");
    let new = NewMemory { metadata: [("note".into(), text(secret))].into(), ..filed("taste", secret) };
    let added = ada.add(new.clone()).await;
    assert_eq!(added.redacted, ["email", "payment_card"]);
    assert!(!ada.add(new).await.created);
    ada.correct(&added.id, &format!("the {secret}")).await.unwrap();
    assert_eq!(ada.ingest("s", &[said("1", secret)]).await.redacted, ["email", "payment_card"]);
    refused(
        ada.try_add(vec![filed("taste", "IBAN DE89 3704 0044 0532 0130 00")]).await,
        Code::FailedPrecondition,
        "SENSITIVE_CONTENT",
    );

    assert_eq!(ada.find("card").await.len(), 2);
    model.until_asked(1).await;
    let sent = model.embedded().concat() + &model.asked()[0].input + &store.process.output();
    for part in ["4111 1111", "zelda"] {
        assert!(!sent.contains(part) && !store.db.holds(part).await, "{part}");
    }
}

#[tokio::test]
async fn an_import_restores_revisions_and_keeps_the_forgotten_forgotten() {
    let store = Store::start("memory").await;
    let (ada, eve) = (User::ada(&store), User::new(&store.process, "eve"));
    let events = [said("1", "hello"), said("2", "regretted")];
    ada.ingest("s", &events).await;
    ada.delete("2").await;
    ada.add(NewMemory { ttl: ttl(3_600_000, false), text_json: r#""black \ud800""#.into(), ..named("cat", "") }).await;
    ada.correct("cat", "white cat").await.unwrap();
    ada.add(NewMemory { supersedes: vec!["cat".into()], ..fact("no cat") }).await;

    let (app, services) = (|| "app".to_owned(), || vec![Service::Memory.into()]);
    let export =
        admin(&store).export_user(ExportUserRequest { app: app(), user: "ada".into(), services: services() }).await;
    let items: Vec<_> = export.unwrap().into_inner().try_collect().await.unwrap();
    for restored in [3, 0] {
        let start = Part::Start(Start { app: app(), user: "eve".into(), services: services() });
        let parts = [start].into_iter().chain(items.clone().into_iter().map(Part::Item)).chain([Part::End(End {})]);
        let requests =
            futures::stream::iter(parts.map(|part| ImportUserRequest { part: Some(part) }).collect::<Vec<_>>());
        let counts = admin(&store).import_user(requests).await.unwrap().into_inner().counts;
        assert_eq!(counts.iter().map(|count| count.count).sum::<i64>(), restored);
    }
    assert!(
        eve.list().await == ada.list().await
            && eve.revisions("cat").await.unwrap() == ada.revisions("cat").await.unwrap()
    );
    assert_eq!(eve.ingest("s", &events).await.added, 0);
    assert_eq!(eve.find("cat").await, ["no cat"]);

    let usage = admin(&store).get_usage(GetUsageRequest { app: app(), user: "eve".into(), services: services() }).await;
    let usage = &usage.unwrap().into_inner().usage[0];
    assert_eq!((usage.kind.as_str(), usage.count, usage.expiring), ("memories", 3, 1));
}

#[tokio::test]
async fn a_query_is_redacted_before_it_reaches_the_embedding_endpoint() {
    let model = crate::support::Model::start(|_| Err(500)).await;
    let store = Store::with("memory", &model.embeddings()).await;
    let ada = User { client: store.process.memories("ada"), name: "ada".into() };
    ada.add(fact("Pays for tea by card")).await;
    assert_eq!(ada.find("tea with 4242 4242 4242 4242").await, ["Pays for tea by card"]);
    let embedded = model.embedded();
    assert!(embedded.iter().any(|text| text.contains("tea with")), "{embedded:?}");
    assert!(!embedded.iter().any(|text| text.contains("4242")), "{embedded:?}");
}
