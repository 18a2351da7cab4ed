use ctxstore_proto::admin::{
    EraseUserRequest, ExportUserRequest, ImportUserRequest, Service,
    admin_service_client::AdminServiceClient,
    import_user_request::{self, Start},
};
use futures::TryStreamExt;

use super::{
    time_travel::{plan, save_plan},
    *,
};

const CARD: &str = "4242 4242 4242 4242";

async fn derived_rows(store: &Store) -> i64 {
    let tables = ["digests", "notes", "tool_uses"].map(|table| format!("(SELECT count(*) FROM ctx_session.{table})"));
    store.db.count(&format!("SELECT {}", tables.join(" + "))).await
}

#[tokio::test]
async fn the_model_gets_redacted_text_and_a_summary_of_encrypted_events_is_encrypted() {
    let (store, model, talk) = with_model("session", "").await;
    model.script(|_| Ok("paid in Zanzibar".into()));
    let call =
        ToolCall { id: "x".into(), name: "pay".into(), arguments: Some(json(&format!(r#"{{"card":"{CARD}"}}"#))) };
    talk.add([asks(1), by_agent(1, "call", part::Kind::ToolCall(call)), returns(1, "result", "x"), answers(1)]).await;
    talk.compact().await.unwrap();
    let input = &model.asked()[0].input;
    assert!(input.contains("calls pay") && !input.contains("4242 4242"), "{input}");
    assert_eq!(talk.fork("").await.shows(all()).await, "[paid in Zanzibar]");
    assert!(!store.db.holds("Zanzibar").await && !store.db.holds(CARD).await);
}

#[tokio::test]
async fn what_a_window_stores_ends_with_its_session() {
    let store = Store::start("session").await;
    let talk = Talk::new(&store, "ada", "s").await;
    talk.add([asks(1), calls(1, "call", "x")]).await;
    let fork = talk.fork("").await;
    assert_eq!(derived_rows(&store).await, 8);
    talk.delete(false).await.unwrap();
    assert_eq!(fork.shows(last(1)).await, "q1 call");
    let ttl = Some(ctxstore_proto::common::Ttl {
        duration: Some(prost_types::Duration { seconds: 0, nanos: 1000 }),
        since_last_use: false,
    });
    let request = UpdateSessionRequest { ttl, ..Default::default() };
    fork.client.clone().update_session(to!(fork, UpdateSessionRequest, request)).await.unwrap();
    eventually("the fork is swept", || async { (derived_rows(&store).await == 0).then_some(()) }).await;
}

#[tokio::test]
async fn an_import_after_an_erasure_gives_the_same_window_and_rewinds_alike() {
    let (store, _, talk) = with_model("session artifact", "").await;
    talk.set_compaction(Some(Compaction { prompt: "Be brief.".into(), ..Default::default() })).await.unwrap();
    for turn in 1..=3 {
        talk.add_turns([turn]).await;
        save_plan(&store.process, &talk, &format!("plan {turn}")).await;
    }
    talk.compact_with(CompactSessionRequest { end_sequence: 2, wait: true, ..Default::default() }).await.unwrap();
    let before = talk.window(all()).await;

    let mut admin = AdminServiceClient::new(store.process.channel(ADMIN_KEY));
    let (app, user, services) =
        (|| "app".to_owned(), || "ada".to_owned(), || vec![Service::Session.into(), Service::Artifact.into()]);
    let export = admin.export_user(ExportUserRequest { app: app(), user: user(), services: services() }).await;
    let items: Vec<_> =
        export.unwrap().into_inner().map_ok(import_user_request::Part::Item).try_collect().await.unwrap();
    admin
        .erase_user(EraseUserRequest { app: app(), user: user(), services: services(), begin_only: false })
        .await
        .unwrap();
    assert_eq!(derived_rows(&store).await, 0);
    let start = import_user_request::Part::Start(Start { app: app(), user: user(), services: services() });
    let parts = [start].into_iter().chain(items).chain([import_user_request::Part::End(Default::default())]);
    let requests: Vec<_> = parts.map(|part| ImportUserRequest { part: Some(part) }).collect();
    admin.import_user(futures::stream::iter(requests)).await.unwrap();

    let after = talk.window(all()).await;
    assert_eq!((after.events, after.tokens, after.compaction), (before.events, before.tokens, before.compaction));
    talk.rewind(2).await;
    assert_eq!(plan(&store.process, &talk).await.unwrap(), "plan 1");
}
