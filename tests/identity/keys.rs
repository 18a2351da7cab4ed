use serde_json::json;
use tempfile::TempDir;

use super::*;

async fn store_with_file(path: &Path) -> Store {
    Store::with("session", &[("CTXSTORE_API_KEYS", ""), ("CTXSTORE_API_KEYS_FILE", path.to_str().unwrap())]).await
}

async fn make_key(path: &Path, args: &str) -> String {
    let output = ctxstore().args(["key", "api", "--file"]).arg(path).args(args.split(' ')).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

async fn until_known(store: &Store, key: &str) {
    eventually("the key works", || async { create(store.process.sessions(key), "ada").await.ok() }).await;
}

#[tokio::test]
async fn keys_are_made_and_revoked_without_a_restart_and_streams_end_with_them() {
    let dir = TempDir::new().unwrap();
    let path = dir.path().join("keys.yaml");
    let first = make_key(&path, "--name first --app app --user ada").await;
    let first_entry = fs::read_to_string(&path).unwrap();
    assert!(!first_entry.contains(&first));
    let store = store_with_file(&path).await;
    let open = watch(store.process.sessions(&first)).await;
    denied(create(store.process.sessions(&first), "bob").await);
    unknown(create(store.process.sessions(""), "ada").await, "authorization: Bearer");
    let hash = first_entry.split_once("sha256: \"").unwrap().1.split_once('"').unwrap().0;
    unknown(create(store.process.sessions(hash), "ada").await, "unknown API key");

    let second = make_key(&path, "--name second --expires-in 90d").await;
    until_known(&store, &second).await;
    let second_entry = fs::read_to_string(&path).unwrap().replace(&first_entry, "");

    swap(&path, second_entry.replace("tenant", "tennant"));
    eventually("the mistake is logged", || async { store.process.output().contains("tennant").then_some(()) }).await;
    create(store.process.sessions(&first), "ada").await.unwrap();

    swap(&path, &second_entry);
    unknown(end_of(open).await, "unknown API key");
    unknown(create(store.process.sessions(&first), "ada").await, "unknown API key");

    let open = watch(store.process.sessions(&second)).await;
    swap(&path, format!("{second_entry}  user: bob\n"));
    unknown(end_of(open).await, "rights have changed");
    assert!(![first, second].iter().any(|secret| store.process.output().contains(secret)));
}

#[tokio::test]
async fn an_upload_ends_with_its_key_and_publishes_nothing() {
    let dir = TempDir::new().unwrap();
    let path = dir.path().join("keys.yaml");
    let key = make_key(&path, "--name uploader").await;
    let settings = [("CTXSTORE_API_KEYS", ""), ("CTXSTORE_API_KEYS_FILE", path.to_str().unwrap())];
    let store = Store::with("artifact", &settings).await;
    let wire = store.process.wire().await;
    let (response, mut upload) = wire.open(UPLOAD, &key, &[]).await;
    upload.send_data(uploading(20 << 20, false), false).unwrap();
    let objects = store.dir.path().join("objects");
    eventually("the upload is under way", || async { files(&objects).pop() }).await;

    swap(&path, "# No keys are left.\n");
    unknown(Answered::to(response).await.status, "unknown API key");
    assert_eq!(store.db.count("SELECT count(*) FROM ctx_artifact.versions").await, 0);
}

#[tokio::test]
async fn a_file_gives_the_same_rights_however_it_is_saved() {
    let entry = |name: &str| {
        let hash = api_key(name, "", &[], None, "")["sha256"].as_str().unwrap().to_owned();
        format!("- name: {name}\n  sha256: {hash}\n  tenant: acme\n  apps: [app]\n  rights: write\n  user: ada\n")
    };
    let mut expired = api_key("expired", "acme", &["*"], None, "write");
    expired["expires"] = json!("2020-01-31");
    let ways = [
        entry("plain"),
        entry("windows").replace('\n', "\r\n"),
        entry("spaced").replace('\n', "  # why\n\n"),
        entry("capitals").replace("write", "Write").replace("tenant", "Tenant").replace("user", "USER"),
        entry("block").replace(" [app]", "\n    - \"app\"").replace(" write", "\n    session: write"),
        format!("---\n{}", json!([api_key("json", "acme", &["app"], Some("ada"), "write"), expired])),
    ];
    let dir = TempDir::new().unwrap();
    let path = dir.path().join("keys.yaml");
    fs::write(&path, format!("\u{feff}{}", ways.concat())).unwrap();
    let added = make_key(&path, "--name added --tenant acme --user ada").await;
    let store = store_with_file(&path).await;
    for key in ["plain", "windows", "spaced", "capitals", "block", "json", &added] {
        create(store.process.sessions(key), "ada").await.unwrap();
        denied(create(store.process.sessions(key), "bob").await);
    }
    unknown(create(store.process.sessions("expired"), "ada").await, "expired");
}

#[tokio::test]
async fn mistakes_in_the_file_are_named_with_their_lines_and_quote_no_secret() {
    let keys = "- name: a\n  sha256: ctxk_pasted_secret\n  tenant: ../up\n  apps: [tra*]\n  rights: all\n  usr: ada\n\
        - {name: b, tenant: t, apps: a, rights: read,\n   \
           sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855,\n   user: }";
    let output = ctxstore().args(["serve", "session"]).env("CTXSTORE_API_KEYS", keys).output().await.unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    for line in [2, 3, 4, 5, 6, 8, 9] {
        assert!(said.contains(&format!("CTXSTORE_API_KEYS: line {line}: ")), "{said}");
    }
    assert!(!output.status.success() && !said.contains("pasted_secret"), "{said}");
}
