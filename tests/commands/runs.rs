use ctxstore_client::Content;
use ctxstore_proto::common::Event;
use serde_json::json;

use super::{fails, objects, printed, session};
use crate::support::{Store, ctxstore, said, text};

const POLICY: &str = "
apps:
  - name: app
    categories:
      - name: trip_budget
        home: state
        match: {key: budget}
        retention: session
      - name: hotel_preference
        home: memory
        retention: user-managed
";

/// Without the times, which vary.
fn shape(trace: &str) -> Vec<String> {
    let timeless = |line: &str| match line.strip_suffix(" ms") {
        Some(rest) => rest.rsplit_once(' ').unwrap().0.trim_end().to_owned(),
        None => line.to_owned(),
    };
    trace.lines().filter(|line| !line.starts_with('#')).map(timeless).collect()
}

#[tokio::test]
async fn a_run_is_shown_as_a_tree_across_the_services() {
    let store = Store::with("session memory artifact", &[("CTXSTORE_POLICY", POLICY)]).await;
    printed(&store, &["memory", "add", "Prefers quiet hotels", "--category", "hotel_preference"]).await;
    let context = session(&store, "s").invoke("trip-planner").await.unwrap();
    context.hear("A private wish").await.unwrap();
    context.search_memory("quiet hotels").await.unwrap();
    let hotels = context.sub_agent("hotels");
    let tool = hotels.call_tool(None, "search_hotels", json!({})).await.unwrap();
    tool.set_state("temp:hotel_count", 3).unwrap();
    tool.finish("a private result").await.unwrap();
    hotels.save_artifact("hotels.csv", Content::Text("private".into())).await.unwrap();
    hotels.end().await.unwrap();
    context.say("A private answer").await.unwrap();
    context.end().await.unwrap();

    let trace = printed(&store, &["trace", "s"]).await;
    let expected = [
        "trip-planner",
        "├─ memory.search    category=hotel_preference hits=1",
        "├─ hotels",
        "│  ├─ tool.search_hotels",
        "│  ├─ state.write      key=temp:hotel_count",
        "│  └─ artifact.save    name=hotels.csv version=0",
        "└─ final_response",
    ];
    assert_eq!(shape(&trace), expected, "{trace}");
    let everything = printed(&store, &["trace", "s", "--all"]).await;
    assert!(everything.contains("session.append") && !everything.contains("private"), "{everything}");

    let next = session(&store, "s").invoke("trip-planner").await.unwrap();
    next.say("Again").await.unwrap();
    next.end().await.unwrap();
    let runs = objects(&store, &["trace", "s"]).await;
    assert_eq!(objects(&store, &["trace", "s", "--last"]).await, runs[1..]);
    assert_eq!(objects(&store, &["trace", "--invocation", runs[0]["invocation"].as_str().unwrap()]).await, runs[..1]);
    fails(&store, &["trace", "unknown"], "no call is recorded").await;
}

#[tokio::test]
async fn a_refusal_is_shown_with_its_rule_though_no_client_reports_steps() {
    let store = Store::with("session", &[("CTXSTORE_POLICY", POLICY)]).await;
    let session = session(&store, "s");
    session.open().await.unwrap();
    let state_delta = [("user:budget".into(), text("900"))].into();
    let event = Event { author: "planner".into(), invocation: "i".into(), state_delta, ..said("e", "noted") };
    assert!(session.append(event).await.unwrap_err().is("POLICY_VIOLATION"));
    let trace = printed(&store, &["trace", "s"]).await;
    let line = "└─ state.write      key=user:budget category=trip_budget breaks=wrong_lifetime failed=POLICY_VIOLATION";
    assert!(trace.contains("\nplanner ") && trace.contains(line), "{trace}");
}

#[tokio::test]
async fn check_fails_for_what_a_policy_prohibits_and_when_it_has_nothing_to_check() {
    let store = Store::start("session").await;
    std::fs::write(store.dir.path().join("policy.yaml"), POLICY).unwrap();
    let check = ["check", "--policy", "policy.yaml"];
    fails(&store, &check, "nothing to check").await;
    for (id, key) in [("good", "budget"), ("bad", "user:budget")] {
        let context = session(&store, id).invoke("planner").await.unwrap();
        context.set_state(key, 900).unwrap();
        context.end().await.unwrap();
    }
    assert_eq!(printed(&store, &[&check[..], &["good"]].concat()).await, "");
    let table = fails(&store, &check, "the policy prohibits 1 of").await;
    assert!(table.contains("state.write user:budget") && table.contains("wrong_lifetime"), "{table}");
    fails(&store, &[&check[..], &["--app", "other"]].concat(), "no entry for the app other").await;
}

#[tokio::test]
async fn a_policy_file_is_checked_with_line_numbers() {
    let dir = tempfile::tempdir().unwrap();
    let check = async |text: &str| {
        std::fs::write(dir.path().join("p.yaml"), text).unwrap();
        ctxstore().current_dir(&dir).args(["policy", "check", "p.yaml"]).output().await.unwrap()
    };
    let good = check(POLICY).await;
    assert!(good.status.success() && String::from_utf8(good.stdout).unwrap().contains("trip_budget"));
    let bad = check(&POLICY.replacen("retention", "retension", 1)).await;
    assert!(!bad.status.success() && String::from_utf8(bad.stderr).unwrap().contains("p.yaml:8: unknown key"));
}
