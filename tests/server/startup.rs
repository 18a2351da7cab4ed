//! Settings and databases that `serve` must not start with.

use ctxstore_redact::Keyring;

use super::*;

#[tokio::test]
async fn serve_refuses_what_is_unsafe_and_names_the_cause() {
    let (store, empty) = (Store::start("session").await, Database::new().await);
    let (other_key, url) = (Keyring::generate_key(), &store.db.url);
    let not_durable = format!("{url}&options=-c%20synchronous_commit%3Doff");
    for (name, value, cause) in [
        ("CTXSTORE_API_KEYS", "", "does not run without authentication"),
        ("CTXSTORE_ENCRYPTION_KEYS", "", "ctxstore key encryption"),
        ("CTXSTORE_ENCRYPTION_KEYS", "hunter2", "CTXSTORE_ENCRYPTION_KEYS"),
        ("CTXSTORE_ENCRYPTION_KEYS", &other_key, "lacks the key"),
        ("CTXSTORE_LISTEN", "0.0.0.0:0", "unencrypted"),
        ("CTXSTORE_TLS_CERT", "x", "CTXSTORE_TLS_KEY_FILE"),
        ("CTXSTORE_JWT_ISSUER", "http://issuer.invalid", "https"),
        ("CTXSTORE_QUOTAS", "- {tenant: a, storage: lots}", "line 1"),
        ("CTXSTORE_BUFFER_LIMIT", "1MiB", "at least"),
        ("CTXSTORE_DATABASE_URL", &empty.url, "ctxstore migrate"),
        ("CTXSTORE_DATABASE_URL", &not_durable, "synchronous_commit"),
    ] {
        let output = soon(cause, store.command().args(["serve", "session"]).env(name, value).output()).await.unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && said.contains(cause), "{name}: {said}");
        assert!(!said.contains("hunter2") && !said.contains(&other_key), "{said}");
    }
}

#[tokio::test]
async fn every_missing_setting_is_reported_at_once() {
    let output = ctxstore().args(["serve", "artifact"]).output().await.unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    for name in ["API_KEYS_FILE", "ENCRYPTION_KEYS", "DATABASE_URL", "ARTIFACT_STORE", "TLS_CERT_FILE"] {
        assert!(said.contains(&format!("CTXSTORE_{name}: ")), "{said}");
    }
}

#[tokio::test]
async fn a_collectors_certificate_setting_is_not_silently_ignored() {
    let otlp = [("OTEL_EXPORTER_OTLP_ENDPOINT", "https://collector.invalid"), ("OTEL_EXPORTER_OTLP_CERTIFICATE", "ca")];
    let output = ctxstore().args(["serve", "session"]).envs(otlp).output().await.unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("OTEL_EXPORTER_OTLP_CERTIFICATE: is not supported"));
}
