use ctxstore_proto::common::{Part, ToolCall, part};
use tonic::Code;

use super::*;

const CARD: &str = "4242 4242 4242 4242";

fn calls(id: &str, arguments: &str) -> Event {
    let call = ToolCall { id: "c".into(), name: "pay".into(), arguments: Some(json(arguments)) };
    Event {
        author: "agent".into(),
        parts: vec![Part { kind: Some(part::Kind::ToolCall(call)), ..Default::default() }],
        ..said(id, "")
    }
}

#[tokio::test]
async fn a_card_is_redacted_in_text_and_encrypted_where_code_needs_it() {
    let mut store = Store::start("session").await;
    let talk = Talk::at(&store, "ada", "s");
    let (title, state) = (format!("Pay with {CARD}"), values(&[("first", text(CARD))]));
    talk.create(CreateSessionRequest { title, state, ..Default::default() }).await.unwrap();
    let events = vec![
        said("a", &format!("use {CARD}")),
        calls("b", &format!(r#"{{"card":"{CARD}"}}"#)),
        sets("c", &[("user:card", text(CARD))]),
    ];
    let reply = talk.append_all(events.clone()).await.unwrap();
    assert_eq!(reply.events.iter().map(|e| e.redacted.join(",")).collect::<Vec<_>>(), ["payment_card", "", ""]);
    assert_eq!(talk.append_all(events.clone()).await.unwrap(), reply);

    store.restart().await;
    let talk = Talk::at(&store, "ada", "s");
    let stored = talk.get().await.unwrap().events;
    assert_eq!(stored[0].parts, said("", "use [REDACTED:payment_card]").parts);
    assert_eq!(stored[1].parts, events[1].parts);
    assert_eq!(talk.state().await, values(&[("first", text(CARD)), ("user:card", text(CARD))]));
    assert!(!store.db.holds("4242 4242").await);
}

const POLICY: &str = "
apps:
  - name: app
    provider_storage: denied
    redaction: {email: redact}
    categories:
      - {name: budget, home: state, match: {key: budget}, retention: session}
      - {name: diagnosis, home: state, match: {key: diagnosis}, retention: session, sensitive: true}
";

#[tokio::test]
async fn the_policy_redacts_encrypts_and_refuses() {
    let store = Store::with("session", &[("CTXSTORE_POLICY", POLICY), ("CTXSTORE_LOG", "trace")]).await;
    let talk = Talk::new(&store, "ada", "s").await;
    let address = "someone@example.org";
    let delta = [("contact", text(address)), ("diagnosis", text("hay fever"))];
    talk.append_all(vec![said("a", address), calls("b", &format!(r#"{{"to":"{address}"}}"#)), sets("c", &delta)])
        .await
        .unwrap();
    assert_eq!(talk.state().await["diagnosis"], text("hay fever"));
    assert!(!store.db.holds(address).await && !store.db.holds("hay fever").await);
    assert!(!store.process.output().contains(address));

    let provider = Some(ctxstore_proto::common::ProviderHandles { interaction_id: "i".into(), ..Default::default() });
    for (event, rule) in [
        (sets("d", &[("user:budget", integer(5))]), "wrong_lifetime"),
        (Event { provider, ..said("e", "hi") }, "provider_storage_denied"),
    ] {
        assert!(
            refused(talk.append(event).await, Code::FailedPrecondition, "POLICY_VIOLATION").message().contains(rule)
        );
    }
}

#[tokio::test]
async fn a_label_is_screened_under_its_key_and_can_be_refused() {
    let policy = "apps: [{name: app, redaction: {iban: refuse, email: encrypt}}]";
    let store = Store::with("session", &[("CTXSTORE_POLICY", policy)]).await;
    let talk = Talk { client: store.process.sessions("ada"), ..Talk::at(&store, "ada", "s") };
    let labelled = |pairs: &[(&str, &str)]| CreateSessionRequest {
        labels: pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect(),
        ..Default::default()
    };

    let request = labelled(&[("ssn", "536221874"), ("order", "4000056655665556"), ("to", "someone@example.org")]);
    let stored = [("ssn", "[REDACTED:us_ssn]"), ("order", "4000056655665556"), ("to", "[REDACTED:email]")];
    assert_eq!(talk.create(request).await.unwrap().labels, labelled(&stored).labels);

    let (other, request) = (Talk { id: "t".into(), ..talk }, labelled(&[("pay", "DE89 3704 0044 0532 0130 00")]));
    refused(other.create(request).await, Code::FailedPrecondition, "SENSITIVE_CONTENT");
}

#[tokio::test]
async fn an_erasure_waits_for_an_append_in_flight_and_lists_its_handle() {
    use ctxstore_proto::admin::{EraseUserRequest, Service, admin_service_client::AdminServiceClient};
    const WAITING: &str =
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    let store = Store::start("session").await;
    let talk = Talk::new(&store, "ada", "s").await;

    // The append gets past the fence, and then stands still.
    let holder = store.db.connect().await;
    holder.batch_execute("BEGIN; LOCK ctx_session.events IN SHARE MODE").await.unwrap();
    let provider = Some(ctxstore_proto::common::ProviderHandles { interaction_id: "i".into(), ..Default::default() });
    let append = tokio::spawn(async move { talk.append(Event { provider, ..said("e", "hi") }).await });
    eventually("the append waits", || async { (store.db.count(WAITING).await == 1).then_some(()) }).await;

    let mut admin = AdminServiceClient::new(store.process.channel(ADMIN_KEY));
    let services = vec![Service::Session.into()];
    let request = EraseUserRequest { app: "app".into(), user: "ada".into(), services, begin_only: true };
    let erasure = tokio::spawn(async move { admin.erase_user(request).await });
    eventually("the erasure waits or has ended", || async {
        (erasure.is_finished() || store.db.count(WAITING).await == 2).then_some(())
    })
    .await;
    holder.batch_execute("COMMIT").await.unwrap();

    append.await.unwrap().unwrap();
    assert_eq!(erasure.await.unwrap().unwrap().get_ref().provider_handles, ["i"]);
}
