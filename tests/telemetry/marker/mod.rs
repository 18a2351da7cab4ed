//! No payload reaches a span, metric, log line, audit record or error reply, and no user id reaches the first three.

mod contract;
mod requests;

use base64::{Engine, prelude::BASE64_STANDARD};
use ctxstore_proto::memory::NewMemory;
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tonic::Status;

use self::requests::{MARKER, NUMBER};
use super::*;

const USER: &str = "zquserzq";

/// Fails if `seen` has the marker as text, hex, base64 or a list of bytes.
#[track_caller]
fn assert_clean(place: &str, seen: &str, marker: &str) {
    let bytes = format!("{:?}", marker.as_bytes());
    // Base64 depends on where in a group of three the text starts.
    let base64 = (0..3).map(|skip| BASE64_STANDARD.encode(&marker[skip..skip + 6]));
    for form in base64.chain([marker.into(), hex::encode(marker), bytes.trim_matches(['[', ']']).into()]) {
        if let Some(at) = seen.find(&form) {
            let around = &seen.as_bytes()[at.saturating_sub(300)..seen.len().min(at + 100)];
            panic!("{marker} is in {place}: {}", String::from_utf8_lossy(around));
        }
    }
}

#[track_caller]
fn assert_no_payload(place: &str, seen: &str) {
    assert_clean(place, seen, MARKER);
    assert_clean(place, seen, &NUMBER.to_string());
}

/// Whether the call succeeded.
fn judge<T>(place: &str, outcome: Result<T, Status>) -> bool {
    let Err(status) = outcome else { return true };
    let reply = format!("{status:?} {}", String::from_utf8_lossy(status.details()));
    assert_no_payload(&format!("the error of {place}"), &reply);
    false
}

/// A store at its most talkative, whose models get payloads too.
struct Watched {
    store: Store,
    collector: Collector,
    model: Model,
}

impl Watched {
    async fn start() -> Self {
        let (collector, model) = (Collector::start("grpc").await, Model::start(|_| Ok(MARKER.into())).await);
        let verbose = [METRICS, ("CTXSTORE_LOG", "trace"), ("RUST_LOG", "trace"), ("OTEL_LOG_LEVEL", "debug")];
        let settings = collector.settings(&[&verbose[..], &model.chat(), &model.embeddings()].concat());
        let store = Store::with(ALL, &settings).await;
        Self { store, collector, model }
    }

    async fn person(&self, name: &str) -> Person {
        let person = Person::at(&self.store.process, &format!("{USER}{name}"));
        person.fill("s", MARKER).await.unwrap();
        person.remember(NewMemory { id: "m".into(), text: MARKER.into(), ..Default::default() }).await.unwrap();
        person
    }

    /// Stops the process, and searches all that it let out. Returns the spans as text.
    async fn inspect(&mut self) -> String {
        let records = Person::at(&self.store.process, "").audit(Default::default()).await.unwrap();
        assert_no_payload("the audit trail", &format!("{records:?}"));
        let metrics = scrape(&self.store.process).await;
        assert!(self.store.process.stop(Signal::SIGTERM).await.success());
        let (received, log) = (self.collector.received(), self.store.process.output());
        assert!(!records.is_empty() && !received.metrics.is_empty() && log.contains("a call ended"));
        let spans = format!("{:?}", received.traces);
        for (place, seen) in
            [("a span", &spans), ("a metric", &format!("{metrics}{:?}", received.metrics)), ("the log", &log)]
        {
            assert_no_payload(place, seen);
            assert_clean(place, seen, USER);
        }
        spans
    }
}

/// A request that has been seen to succeed.
struct Good<'a> {
    rpc: &'a contract::Rpc,
    place: String,
    messages: Vec<Vec<u8>>,
}

/// Sends each request again, changed by `change`, and returns how many failed.
async fn replay(all: &[Good<'_>], wire: &Wire, key: &str, change: impl Fn(Vec<u8>) -> Vec<u8>) -> usize {
    let send = async |good: &Good<'_>| {
        let messages: Vec<_> = good.messages.iter().cloned().map(&change).collect();
        usize::from(!judge(&good.place, good.rpc.call(wire, key, &messages).await))
    };
    stream::iter(all).map(send).buffer_unordered(8).collect::<Vec<_>>().await.into_iter().sum()
}

/// Runs `statement`, in which %s is a table, for each table that holds payloads.
async fn for_each_table(store: &Store, statement: &str) {
    let sql = format!(
        "DO $do$ DECLARE t text; BEGIN
           FOR t IN SELECT schemaname || '.' || tablename FROM pg_tables
                    WHERE schemaname LIKE 'ctx\\_%' AND tablename NOT IN ('audit', 'erasing', 'erased') LOOP
             EXECUTE format($sql${statement}$sql$, t);
           END LOOP; END $do$"
    );
    let db = store.db.connect().await;
    // It can deadlock with a background job.
    eventually("the tables are changed", || async { db.batch_execute(&sql).await.ok() }).await;
}

#[tokio::test]
async fn every_payload_field_of_every_rpc() {
    let (mut watched, rpcs) = (Watched::start().await, contract::rpcs());
    let wire = watched.store.process.wire().await;
    let try_all = async |rpc| {
        let rpc: &contract::Rpc = rpc;
        let (mut good, mut never) = (Vec::new(), Vec::new());
        for planted in requests::planted(rpc, &watched.person(rpc.method.name()).await.user) {
            let (place, mut accepted, mut refusal) = (format!("{} {}", rpc.method.name(), planted.field), None, None);
            for messages in planted.forms {
                let outcome = rpc.call(&wire, ADMIN_KEY, &messages).await;
                refusal = refusal.or(outcome.clone().err());
                accepted = accepted.or(judge(&place, outcome).then_some(messages));
            }
            match accepted {
                Some(messages) => good.push(Good { rpc, place, messages }),
                None if planted.may_never_succeed => {}
                None => never.push(format!("{place}: {}", refusal.unwrap().message())),
            }
        }
        (good, never)
    };
    let (good, never): (Vec<_>, Vec<_>) = stream::iter(&rpcs).map(try_all).buffer_unordered(6).unzip().await;
    let good: Vec<_> = good.into_iter().flatten().collect();
    assert!(never.concat().is_empty(), "requests.rs has no request that succeeds for {:#?}", never.concat());

    // Callers without the right, and messages that are cut short or are not UTF-8.
    for key in ["", "bob", MARKER] {
        assert_eq!(replay(&good, &wire, key, |message| message).await, good.len());
    }
    assert_eq!(
        replay(&good, &wire, ADMIN_KEY, |message| [&message[..], b"\x0a\x7f", MARKER.as_bytes()].concat()).await,
        good.len()
    );
    let not_utf8 = |mut message: Vec<u8>| {
        if let Some(at) = message.windows(MARKER.len()).position(|window| window == MARKER.as_bytes()) {
            message[at + MARKER.len()..].iter_mut().take(1).for_each(|byte| *byte = 0xff);
        }
        message
    };
    assert!(replay(&good, &wire, ADMIN_KEY, not_utf8).await > good.len() / 2);

    // Models that fail, and then a database whose errors quote the row: in their detail, and in their message.
    watched.model.script(|_| Err(400));
    watched.model.refuse_to_embed(Some(""));
    let quoting =
        "CREATE FUNCTION quoting() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM NEW::text::int; END $$";
    watched.store.db.connect().await.batch_execute(quoting).await.unwrap();
    for fault in [
        "ALTER TABLE %s ADD CHECK (false) NOT VALID",
        "CREATE TRIGGER quoting BEFORE INSERT OR UPDATE ON %s FOR EACH ROW EXECUTE FUNCTION quoting()",
    ] {
        for_each_table(&watched.store, fault).await;
        assert!(replay(&good, &wire, ADMIN_KEY, |message| message).await > good.len() / 3);
    }
    for_each_table(&watched.store, "DROP TABLE %s CASCADE").await;
    assert!(replay(&good, &wire, ADMIN_KEY, |message| message).await > good.len() * 9 / 10);

    let spans = watched.inspect().await;
    assert!(rpcs.iter().all(|rpc| spans.contains(&format!("/{}\"", rpc.method.name()))));
    assert!(["23514", "22P02", "42P01"].iter().all(|sqlstate| watched.store.process.output().contains(sqlstate)));
}

#[tokio::test]
async fn refusals_by_policy_and_by_the_redactor() {
    let mut watched = Watched::start().await;
    let user = watched.person("").await.user;
    let refuse = format!("redaction: {{patterns: [{{name: code, regex: '{MARKER}', action: refuse}}]}}");
    for (rules, reason) in [("strict: true", "POLICY_VIOLATION"), (&refuse, "SENSITIVE_CONTENT")] {
        let categories = "categories: [{name: other, home: event}]";
        watched
            .store
            .settings
            .insert("CTXSTORE_POLICY".into(), format!("apps: [{{name: app, {rules}, {categories}}}]"));
        watched.store.process = watched.store.replica(ALL).await;
        let wire = watched.store.process.wire().await;
        let stores = |rpc: &contract::Rpc| {
            !["Delete", "Forget", "Erase", "Advance"].iter().any(|verb| rpc.method.name().starts_with(verb))
        };
        for rpc in contract::rpcs().into_iter().filter(stores) {
            for planted in requests::planted(&rpc, &user) {
                for messages in planted.forms.into_iter().take(2) {
                    judge(
                        &format!("{} {}", rpc.method.name(), planted.field),
                        rpc.call(&wire, ADMIN_KEY, &messages).await,
                    );
                }
            }
        }
        assert!(watched.inspect().await.contains(reason));
    }
}

#[tokio::test]
async fn every_field_of_an_export_with_the_wrong_type() {
    const NAMES: [&str; 6] = ["id", "session", "name", "author", "category", "topic"];
    let mut watched = Watched::start().await;
    let mut items = watched.person("").await.export().await.unwrap();
    items.retain(|item| item.kind != "audit_record");
    let (mut tried, mut failed) = (0, 0);
    for (at, item) in items.iter().enumerate() {
        let object: Value = serde_json::from_str(&item.json).unwrap();
        for key in object.as_object().unwrap().keys() {
            let text = (!NAMES.contains(&&**key)).then_some(json!(MARKER));
            for wrong in [json!([MARKER]), json!({"k": MARKER})].into_iter().chain(text) {
                let mut changed = object.clone();
                changed[key] = wrong;
                let mut sent: Vec<_> =
                    items[..=at].iter().filter(|other| other.service == item.service).cloned().collect();
                sent.last_mut().unwrap().json = changed.to_string();
                tried += 1;
                let outcome = Person::at(&watched.store.process, &format!("{USER}{tried}")).import(sent).await;
                failed += usize::from(!judge(&format!("{} {key}", item.kind), outcome));
            }
        }
    }
    assert!(failed > tried / 2);
    watched.inspect().await;
}
