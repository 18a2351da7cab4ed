//! The encryption key can be replaced while the services run.

use ctxstore_redact::Keyring;

use super::*;

const KEYS: &str = "CTXSTORE_ENCRYPTION_KEYS";
const POLICY: &str = r#"
apps:
  - name: app
    redaction: {email: encrypt}
    categories:
      - {name: private, home: artifact, match: {filename: "*.txt"}, sensitive: true, retention: 30d}
"#;

#[tokio::test]
async fn after_a_reseal_the_old_key_is_not_needed() {
    let mut store = Store::with(ALL, &[("CTXSTORE_POLICY", POLICY)]).await;
    let (old, new) = (store.settings[KEYS].clone(), Keyring::generate_key());
    let words = "quince ada@example.org";
    Person::at(&store.process, "ada").fill("before", words).await.unwrap();
    Person::at(&store.process, "leaving").fill("s", words).await.unwrap();
    let handles = Person::at(&store.process, "leaving").erase(true).await.unwrap().provider_handles;
    assert!(!stored_anywhere(&store, "ada@example.org").await);

    for command in [&["serve", "session"][..], &["reseal"]] {
        fails_with(store.command().env(KEYS, &new).args(command).output().await.unwrap(), "lacks the key");
    }
    store.settings.insert(KEYS.into(), format!("{new}\n{old}"));
    store.restart().await;
    let ada = Person::at(&store.process, "ada");
    ada.fill("during", words).await.unwrap();
    let held = |mut items: Vec<ctxstore_proto::admin::ExportItem>| {
        items.retain(|item| item.kind != "audit_record");
        items
    };
    let before = held(ada.export().await.unwrap());

    let reseal = async || printed(store.command().arg("reseal").output().await.unwrap());
    let first = reseal().await;
    assert!(first.lines().count() == 3 && !first.contains("session: 0 ") && !first.contains("artifact: 0 "), "{first}");
    assert!(reseal().await.lines().all(|line| line.contains(": 0 ")));

    store.settings.insert(KEYS.into(), new);
    store.restart().await;
    let ada = Person::at(&store.process, "ada");
    assert!(held(ada.export().await.unwrap()) == before);
    assert_eq!(ada.load("before", "small.txt").await.unwrap(), words);
    assert_eq!(Person::at(&store.process, "leaving").erase(false).await.unwrap().provider_handles, handles);
    fails_with(store.command().env(KEYS, &old).args(["serve", "memory"]).output().await.unwrap(), "lacks the key");
}
