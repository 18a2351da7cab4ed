//! The Prometheus endpoint, and the dashboard and alert rules that read it.

use std::collections::{BTreeMap, BTreeSet};

use ctxstore_proto::memory::NewMemory;
use regex::Regex;
use serde_json::Value;

use super::*;

const POLICY: (&str, &str) =
    ("CTXSTORE_POLICY", "apps: [{name: app, categories: [{name: budget, home: state, match: {key: budget}}]}]");

/// Causes one of everything that is counted.
async fn exercise(store: &Store, user: &str) {
    let (person, session) = (Person::at(&store.process, user), format!("{user}-session"));
    let deletions = || metric(&store.process, "rpc_server_call_duration_seconds_count", &["artifact.release"]);
    let before = deletions().await;
    person.fill(&session, "card 4111 1111 1111 1111").await.unwrap();
    for _ in 0..2 {
        person.search("card").await;
    }
    person.get("none").await.unwrap_err();
    let misplaced = NewMemory { text: "900".into(), category: "budget".into(), ..Default::default() };
    refused(person.remember(misplaced).await, tonic::Code::FailedPrecondition, "POLICY_VIOLATION");
    person.delete(&session, false).await;
    person.until_jobs_end().await;
    // A listing takes the records of all the calls that have ended.
    person.audit(person.auditing()).await.unwrap();
    eventually("all is counted", || async { (deletions().await > before).then_some(()) }).await;
}

#[tokio::test]
async fn calls_are_counted_and_more_users_add_no_series() {
    let store = Store::with(ALL, &[METRICS, POLICY]).await;
    exercise(&store, "wilhelmina").await;
    for (name, labels, expected) in [
        ("rpc_server_call_duration_seconds_count", &["artifact.save", "OK"][..], 2),
        ("rpc_server_call_duration_seconds_count", &["session.read", "NOT_FOUND"], 1),
        ("ctxstore_refusals_total", &["memory", "POLICY_VIOLATION"], 1),
        ("ctxstore_policy_violations_total", &["wrong_home", "true"], 1),
        ("ctxstore_redactions_total", &["session"], 1),
        ("ctxstore_commit_batch_size_count", &[], 1),
        ("ctxstore_cache_lookups_total", &["memory", "hit"], 1),
        ("ctxstore_job_duration_seconds_count", &["session.release"], 2),
        ("ctxstore_pool_limit", &["artifact"], 16),
    ] {
        assert_eq!(metric(&store.process, name, labels).await, f64::from(expected), "{name} {labels:?}");
    }

    exercise(&store, "bob").await;
    let before = scrape(&store.process).await.lines().count();
    exercise(&store, "eve").await;
    assert_eq!(scrape(&store.process).await.lines().count(), before);
}

#[tokio::test]
async fn waiting_jobs_and_unfinished_erasures_show() {
    let store = Store::with(ALL, &[METRICS]).await;
    let job = "INSERT INTO ctx_memory.jobs (id, tenant, app, user_id, kind, subject, input, cause, run_at)
        VALUES (gen_random_uuid(), 'acme', 'app', 'bob', 'unclaimed', '', '', '', now() - interval '1 hour')";
    store.db.connect().await.batch_execute(job).await.unwrap();
    Person::at(&store.process, "ada").erase(true).await.unwrap();
    for (name, least) in
        [("ctxstore_jobs_backlog", 1.0), ("ctxstore_jobs_delay_seconds", 3600.0), ("ctxstore_erasures_unfinished", 1.0)]
    {
        eventually(name, || async { (metric(&store.process, name, &["memory"]).await >= least).then_some(()) }).await;
    }
}

/// The label values of each metric in a scrape, by label.
fn exported(scrape: &str) -> BTreeMap<&str, BTreeMap<&str, BTreeSet<&str>>> {
    let (label, mut all) = (Regex::new(r#"(\w+)="([^"]*)""#).unwrap(), BTreeMap::<_, BTreeMap<_, BTreeSet<_>>>::new());
    for line in scrape.lines().filter(|line| !line.starts_with('#')) {
        let labels = all.entry(line.split(['{', ' ']).next().unwrap()).or_default();
        for (_, [name, value]) in label.captures_iter(line).map(|found| found.extract()) {
            labels.entry(name).or_default().insert(value);
        }
    }
    all
}

#[tokio::test]
async fn the_dashboard_and_alerts_use_only_what_is_exported_and_the_dashboard_shows_it_all() {
    let store = Store::with(ALL, &[METRICS, POLICY]).await;
    exercise(&store, "ada").await;
    // Some labels appear only with a failure.
    let (ada, db) = (Person::at(&store.process, "ada"), store.db.connect().await);
    ada.create("s").await.unwrap();
    db.batch_execute("ALTER TABLE ctx_artifact.versions RENAME TO gone").await.unwrap();
    ada.delete("s", true).await;
    let failed_jobs = || metric(&store.process, "ctxstore_job_duration_seconds_count", &["INTERNAL"]);
    eventually("a job fails", || async { (failed_jobs().await > 0.0).then_some(()) }).await;
    let text = scrape(&store.process).await;
    let exported = exported(&text);

    let dashboard: Value = serde_json::from_str(include_str!("../../deploy/monitoring/dashboard.json")).unwrap();
    let targets = dashboard["panels"].as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap());
    let panels: Vec<_> =
        targets.map(|target| format!("{} {}", target["expr"].as_str().unwrap(), target["legendFormat"])).collect();
    let rules = include_str!("../../deploy/monitoring/alerts.yaml").split("- alert:").skip(1).map(String::from);

    let word = Regex::new(r"\b(?:ctxstore|rpc|error)_\w+").unwrap();
    let equality = Regex::new(r#"(\w+)="([^"]+)""#).unwrap();
    for query in panels.iter().cloned().chain(rules) {
        let (metrics, labels): (Vec<_>, Vec<_>) =
            word.find_iter(&query).map(|found| found.as_str()).partition(|word| exported.contains_key(word));
        assert!(!metrics.is_empty(), "no metric is known in {query}");
        for label in labels {
            assert!(metrics.iter().all(|metric| exported[metric].contains_key(label)), "{label} is unknown in {query}");
        }
        for (_, [label, value]) in equality.captures_iter(&query).map(|found| found.extract()) {
            assert!(
                metrics.iter().all(|metric| exported[metric][label].contains(value)),
                "{value} is unknown in {query}"
            );
        }
    }

    let families = text.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next());
    for family in families.filter(|&family| family != "target_info") {
        assert!(panels.iter().any(|query| query.contains(family)), "no panel shows {family}");
        assert!(include_str!("../../docs/telemetry.md").contains(family), "the manual lacks {family}");
    }
}
