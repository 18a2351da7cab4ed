//! Log lines.

use super::*;

#[tokio::test]
async fn an_error_is_logged_as_json_with_its_calls_trace() {
    let store = Store::start("session").await;
    let mut ada = Person::at(&store.process, "ada");
    store.db.connect().await.batch_execute("ALTER TABLE ctx_session.sessions RENAME TO gone").await.unwrap();
    let append = ada.sessions.append_event(traced(ada.appending("s", said("e", "hello")), true)).await;
    refused(append, tonic::Code::Internal, "INTERNAL");

    let lines = log_lines(&store.process);
    let line = lines.iter().find(|line| line["trace_id"] == TRACE_ID).unwrap();
    assert!(line["level"] == "ERROR" && line["cause"].as_str().unwrap().contains("42P01"), "{line}");
    assert!(lines.iter().all(|line| line["level"] != "DEBUG" && line["time"].is_string()));
}

#[tokio::test]
async fn at_the_debug_level_every_call_has_a_line() {
    let store = Store::with("session", &[("CTXSTORE_LOG", "Debug"), ("CTXSTORE_LOG_FORMAT", "text")]).await;
    Person::at(&store.process, "ada").get("none").await.unwrap_err();
    let line = || async { store.process.output().lines().find(|line| line.contains("a call ended")).map(String::from) };
    let line = eventually("the call is logged", line).await;
    assert!(line.contains(r#"operation="session.read""#) && line.contains(r#"reason="SESSION_NOT_FOUND""#), "{line}");
}
