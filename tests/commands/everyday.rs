use std::process::Stdio;

use ctxstore_client::Content;
use rand::{Rng, SeedableRng, rngs::StdRng};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{command, fails, objects, output, printed, session};
use crate::support::{Store, ctxstore, said};

#[tokio::test]
async fn sessions_and_state_are_listed_shown_and_deleted() {
    let store = Store::start("session").await;
    let context = session(&store, "trip").invoke("planner").await.unwrap();
    context.hear("first line\nsecond line").await.unwrap();
    context.set_state("user:id", 9_007_199_254_740_993_i64).unwrap();
    context.set_state("plan", json!({"nights": 2})).unwrap();
    context.say("noted").await.unwrap();
    session(&store, "other").open().await.unwrap();

    let listed = objects(&store, &["session", "list"]).await;
    assert_eq!(listed.iter().map(|s| &s["id"]).collect::<Vec<_>>(), ["other", "trip"]);
    assert_eq!(printed(&store, &["session", "list", "-n", "1"]).await.lines().count(), 2);
    let shown = printed(&store, &["session", "show", "trip"]).await;
    assert!(shown.contains("      first line\n      second line\n") && shown.contains(r#"(sets plan) {"nights":2}"#));
    assert_eq!(objects(&store, &["session", "show", "trip", "--last", "1"]).await[0]["events"][0]["sequence"], 2);
    let state = json!({"plan": {"nights": 2}, "user:id": 9_007_199_254_740_993_i64});
    assert_eq!(objects(&store, &["state", "trip"]).await, [state]);
    assert_eq!(printed(&store, &["state"]).await, "KEY      VALUE\nuser:id  9007199254740993\n");

    printed(&store, &["session", "delete", "trip"]).await;
    fails(&store, &["session", "show", "trip"], "no such session (SESSION_NOT_FOUND)").await;
    fails(&store, &["session", "delete", "trip"], "no such session").await;
}

#[tokio::test]
async fn following_goes_on_across_a_restart() {
    let mut store = Store::start("session").await;
    store.settings.insert("CTXSTORE_LISTEN".into(), store.process.address.clone());
    let session = session(&store, "s");
    session.open().await.unwrap();
    session.append(said("a", "before")).await.unwrap();
    let mut follower = command(&store, &["session", "follow", "s", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    assert!(lines.next_line().await.unwrap().unwrap().contains("before"));
    session.append(said("b", "live")).await.unwrap();
    assert!(lines.next_line().await.unwrap().unwrap().contains("live"));
    store.restart().await;
    session.append(said("c", "after")).await.unwrap();
    assert!(lines.next_line().await.unwrap().unwrap().contains("after"));
    printed(&store, &["session", "delete", "s"]).await;
    assert!(!follower.wait().await.unwrap().success());
}

#[tokio::test]
async fn memories_are_searched_corrected_and_forgotten() {
    let store = Store::start("memory").await;
    let added = objects(&store, &["memory", "add", "Prefers quiet rooms", "--category", "hotel"]).await;
    let id = added[0]["id"].as_str().unwrap();
    printed(&store, &["memory", "add", "Is vegetarian"]).await;
    printed(&store, &["memory", "add", "Flies economy"]).await;
    printed(&store, &["memory", "correct", id, "Prefers high rooms"]).await;
    assert_eq!(objects(&store, &["memory", "search", "high", "room"]).await[0]["memory"]["text"], "Prefers high rooms");
    assert_eq!(objects(&store, &["memory", "history", id]).await.len(), 2);
    printed(&store, &["memory", "roll-back", id, "1"]).await;
    assert!(printed(&store, &["memory", "list", "--category", "hotel"]).await.contains("Prefers quiet rooms"));

    fails(&store, &["memory", "forget"], "required").await;
    fails(&store, &["memory", "forget", "--all"], "pass --yes").await;
    assert_eq!(printed(&store, &["memory", "forget", id]).await, "forgot 1 memory\n");
    fails(&store, &["memory", "forget", id], "no such memory").await;
    assert_eq!(printed(&store, &["memory", "forget", "--category", "hotel", "-y"]).await, "forgot 0 memories\n");
    assert_eq!(printed(&store, &["memory", "forget", "--all", "--yes"]).await, "forgot 2 memories\n");
}

#[tokio::test]
async fn files_go_up_and_come_back_and_are_counted() {
    let store = Store::start("session memory artifact").await;
    let mut data = vec![0; (5 << 20) + 7];
    StdRng::seed_from_u64(1).fill_bytes(&mut data);
    std::fs::write(store.dir.path().join("map.png"), &data).unwrap();
    printed(&store, &["artifact", "put", "map.png", "--session", "s", "--ttl", "1h"]).await;
    std::fs::write(store.dir.path().join("map.png"), "").unwrap();
    let saved = &objects(&store, &["artifact", "put", "map.png", "--session", "s"]).await[0]["artifact"];
    assert_eq!((&saved["version"], &saved["mime_type"]), (&json!(1), &json!("image/png")));

    let get = ["artifact", "get", "map.png", "--session", "s", "--version", "0"];
    assert!(output(&store, &get).await.stdout == data);
    printed(&store, &[&get[..], &["-o", "copy"]].concat()).await;
    assert!(std::fs::read(store.dir.path().join("copy")).unwrap() == data);
    assert_eq!(objects(&store, &["artifact", "list"]).await.len(), 1);
    assert_eq!(objects(&store, &["artifact", "versions", "map.png", "--session", "s"]).await.len(), 2);
    let usage = objects(&store, &["usage"]).await;
    let held = usage.iter().find(|held| held["kind"] == "session_artifact_versions").unwrap();
    // The size counts each version's description too.
    assert_eq!(
        (&held["count"], &held["expiring"], held["bytes"].as_u64().unwrap() >> 10),
        (&json!(2), &json!(1), 5 << 10)
    );
    assert!(printed(&store, &["audit"]).await.contains("artifact.save"));

    fails(&store, &["artifact", "put", "missing.txt"], "cannot read missing.txt").await;
    fails(&store, &["artifact", "get", "map.png", "-o", "none"], "ARTIFACT_NOT_FOUND").await;
    assert!(!store.dir.path().join("none").exists());
    assert_eq!(printed(&store, &["artifact", "delete", "map.png", "--session", "s"]).await, "deleted 2 versions\n");
}

#[tokio::test]
async fn stored_text_cannot_drive_the_terminal() {
    const WILD: &str = "wild\u{1b}]0;title\u{7}\u{1b}[2J\r\u{9b}31m\u{7f}\u{202e}";
    let store = Store::start("session memory artifact").await;
    let context = session(&store, WILD).invoke(WILD).await.unwrap();
    context.set_state(WILD, WILD).unwrap();
    context.save_artifact(WILD, Content::Text(WILD.into())).await.unwrap();
    context.call_tool(None, WILD, json!({WILD: WILD})).await.unwrap().finish(WILD).await.unwrap();
    context.say(WILD).await.unwrap();
    context.add_session_to_memory().await.unwrap();
    context.end().await.unwrap();

    let commands: [&[&str]; 8] = [
        &["session", "list"],
        &["session", "show", WILD],
        &["state", WILD],
        &["memory", "search", "wild"],
        &["memory", "list"],
        &["artifact", "list"],
        &["trace", WILD, "--all"],
        &["audit"],
    ];
    for args in commands {
        for format in [&[][..], &["--json"]] {
            let text = printed(&store, &[args, format].concat()).await;
            assert!(text.contains("wild"), "{args:?}");
            assert!(!text.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'), "{text:?}");
        }
    }
    assert_eq!(objects(&store, &["state", WILD]).await, [json!({WILD: WILD})]);
}

#[tokio::test]
async fn a_user_is_exported_from_the_session_services_own_address() {
    let (store, elsewhere) = (Store::start("session").await, Store::start("session").await);
    session(&store, "kept-here").open().await.unwrap();
    let mut export = command(&elsewhere, &["user", "export", "--app", "app", "--user", "ada", "--services", "session"]);
    export.env("CTXSTORE_SESSION_URI", format!("ctxstore://{}", store.process.address));
    assert!(String::from_utf8(export.output().await.unwrap().stdout).unwrap().contains("kept-here"));
}

#[tokio::test]
async fn each_shell_gets_completions() {
    for shell in ["bash", "zsh", "fish"] {
        let script = ctxstore().args(["completions", shell]).output().await.unwrap().stdout;
        assert!(String::from_utf8(script).unwrap().contains("roll-back"));
    }
}

#[tokio::test]
async fn the_load_generator_measures_every_workload_and_cleans_up() {
    let store = Store::start("session memory artifact").await;
    let small = ["--seconds", "0.01", "--clients", "4", "--size", "200", "--memories", "20", "--mebibytes", "2"];
    let rows =
        objects(&store, &[&["bench", "append", "load", "scale", "memory", "artifact"], &small[..]].concat()).await;
    assert!(rows.len() > 15, "{rows:?}");
    assert!(!store.db.holds("bench-").await);
}

#[tokio::test]
async fn the_load_generator_accounts_for_every_call_that_it_offers() {
    let store = Store::start("session memory artifact").await;
    let rows = objects(&store, &["bench", "overload", "--seconds", "0.2", "--memories", "2000"]).await;
    let number = |row: &serde_json::Value, name: &str| row[name].as_f64().unwrap();
    let [peak, offered, outcomes @ ..] = &rows[..] else { panic!("{rows:?}") };
    assert!((number(offered, "calls") - number(peak, "per_second") * 10.0 * 0.2).abs() <= 1.0, "{rows:?}");
    assert_eq!(outcomes.iter().map(|row| number(row, "calls")).sum::<f64>(), number(offered, "calls"));
}
