//! Export and import.

use std::fs;

use ctxstore_proto::admin::{ExportItem, ExportUserRequest, Service};
use serde_json::{Value, json};
use tonic::Code;

use super::*;

/// It is stored encrypted in state, and redacted in text.
const WORDS: &str = "tangerine 4111 1111 1111 1111";

fn without_audit(mut items: Vec<ExportItem>) -> Vec<(String, Value, bytes::Bytes)> {
    items.retain(|item| item.kind != "audit_record");
    items.into_iter().map(|item| (item.kind, serde_json::from_str(&item.json).unwrap(), item.data)).collect()
}

#[tokio::test]
async fn an_export_restores_to_another_deployment_and_user() {
    let (from, to) = tokio::join!(Fleet::start(&[]), Fleet::start(&[]));
    let (ada, copy) = (from.person("ada"), to.person("copy"));
    ada.fill("one", WORDS).await.unwrap();
    ada.fill("two", "quince").await.unwrap();
    from.person("bob").fill("one", "rhubarb").await.unwrap();

    let path = from.store.dir.path().join("ada.jsonl").display().to_string();
    printed(user_command(&from.store.process, &format!("export --app app --user ada -o {path}")).await);
    let file = fs::read_to_string(&path).unwrap();
    assert!(file.lines().all(|line| serde_json::from_str::<Value>(line).unwrap().is_object()));
    assert!(file.contains(WORDS) && file.contains("audit_record") && !file.contains("rhubarb"));
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(&path).unwrap()) & 0o777, 0o600);

    // The second import must add nothing.
    for _ in 0..2 {
        let report = printed(user_command(&to.store.process, &format!("import {path} --user copy --json")).await);
        assert_eq!(serde_json::from_str::<Value>(&report).unwrap()["counts"]["session"]["sessions"], json!(2));
        assert_eq!(without_audit(copy.export().await.unwrap()), without_audit(ada.export().await.unwrap()));
    }
    assert_eq!(copy.get("one").await.unwrap().events, ada.get("one").await.unwrap().events);
    assert_eq!(copy.search("quince").await, ["A fact: quince", "I said quince"]);
    assert!(copy.load("", "user:large.txt").await == Some(large("quince")));
    assert_eq!(
        to.store.db.count("SELECT count(*) FROM ctx_session.state WHERE position('4111' IN value) > 0").await,
        0
    );

    let counts =
        async |person: &Person| person.usage().await.into_iter().map(|u| (u.kind, u.count)).collect::<Vec<_>>();
    assert_eq!(counts(&copy).await, counts(&ada).await);
    assert!(counts(&copy).await.contains(&("events".into(), 2)));
}

#[tokio::test]
async fn a_file_imports_however_it_was_saved_and_a_damaged_one_stores_nothing() {
    let store = Store::start(ALL).await;
    let ada = Person::at(&store.process, "ada");
    ada.fill("s", "quince").await.unwrap();
    let file = printed(user_command(&store.process, "export --app app --user ada").await);
    let import = async |user: &str, content: &[u8]| {
        let path = store.dir.path().join(user);
        fs::write(&path, content).unwrap();
        user_command(&store.process, &format!("import {} --user {user}", path.display())).await
    };

    let windows = format!("\u{feff}{}", file.replace('\n', "\r\n"));
    for (user, saved) in [("windows", &*windows), ("spaced", &file.replace('\n', " \n\n")), ("bare", file.trim_end())] {
        printed(import(user, saved.as_bytes()).await);
        let copy = Person::at(&store.process, user).export().await.unwrap();
        assert_eq!(without_audit(copy), without_audit(ada.export().await.unwrap()));
    }

    let lines: Vec<_> = file.lines().collect();
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (damaged, cause) in [
        (Vec::new(), "it is empty"),
        (utf16, "UTF-8"),
        (lines[1..].join("\n").into(), "does not start like"),
        (lines[..lines.len() - 1].join("\n").into(), "cut short"),
        (file[..file.len() / 2].into(), "cut short"),
        ([&lines[..2], &lines[3..]].concat().join("\n").into(), "its last line says"),
        (file.repeat(2).into(), "there is more after"),
    ] {
        fails_with(import("damaged", &damaged).await, cause);
    }
    assert_eq!(without_audit(Person::at(&store.process, "damaged").export().await.unwrap()), []);
}

#[tokio::test]
async fn an_export_that_would_be_partial_fails() {
    let mut fleet = Fleet::start(&[]).await;
    fleet.person("ada").fill("s", "quince").await.unwrap();
    fleet.kill("artifact").await;
    let path = fleet.store.dir.path().join("ada.jsonl");
    let arguments = format!("export --app app --user ada -o {}", path.display());
    fails_with(user_command(&fleet.store.process, &arguments).await, "unavailable");
    assert!(!path.exists());

    let lone = Store::start("session").await;
    let ada = Person::at(&lone.process, "ada");
    refused(ada.export().await, Code::FailedPrecondition, "SERVICE_NOT_CONFIGURED");
    let request = ExportUserRequest { app: "app".into(), user: "ada".into(), services: vec![Service::Session.into()] };
    ada.admin.clone().export_user(request).await.unwrap();
}

#[tokio::test]
async fn items_out_of_order_are_refused() {
    let store = Store::start(ALL).await;
    let ada = Person::at(&store.process, "ada");
    ada.fill("s", "quince").await.unwrap();
    let mut items = ada.export().await.unwrap();
    items.sort_by_key(|item| -item.service);
    refused(Person::at(&store.process, "copy").import(items).await, Code::InvalidArgument, "INVALID_FIELD");
}
