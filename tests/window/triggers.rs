use std::time::Duration;

use ctxstore_proto::memory::ListMemoriesRequest;

use super::*;

#[tokio::test]
async fn an_interval_of_three_with_an_overlap_of_one_reads_1_to_3_then_3_to_6_then_6_to_9() {
    let (_store, model, talk) =
        with_model("session", "compaction: {interval: 3, overlap: 1, model: small, prompt: Be brief.}").await;
    let mut revision = String::new();
    for event in (1..=10).flat_map(|turn| [asks(turn), answers(turn)]) {
        revision = talk.append_at(&revision, event).await.unwrap().revision;
    }
    talk.until_shows("[6-9] q10 a10").await;
    let asked = model.asked();
    assert_eq!(asked.iter().map(|it| questions(it).join(" ")).collect::<Vec<_>>(), ["1 2 3", "3 4 5 6", "6 7 8 9"]);
    assert!(asked[2].input.starts_with("# Summary so far\n3-6\n"));
    assert_eq!((asked[0].model.as_str(), asked[0].instructions.as_str()), ("small", "Be brief."));
}

#[tokio::test]
async fn a_sessions_own_settings_take_the_place_of_its_apps() {
    let (store, _, talk) = with_model("session", "compaction: {interval: 2}").await;
    let threshold = Compaction { token_threshold: 70, ..Default::default() };
    assert_eq!(talk.set_compaction(Some(threshold.clone())).await.unwrap(), threshold);
    talk.add_turns(1..=5).await;
    talk.until_shows("[1-3] q4 a4 q5 a5").await;
    assert_eq!(talk.fork("").await.window(all()).await.compaction, Some(threshold));
    assert_eq!(talk.set_compaction(None).await.unwrap().interval, 2);
    talk.until_shows("[4-5]").await;

    let quiet = Talk::new(&store, "ada", "quiet").await;
    let lull = Duration::from_millis(300).try_into().ok();
    quiet.set_compaction(Some(Compaction { lull, keep_recent_turns: Some(1), ..Default::default() })).await.unwrap();
    quiet.add_turns(1..=4).await;
    quiet.until_shows("[1-3] q4 a4").await;
}

#[tokio::test]
async fn a_failing_model_leaves_the_session_usable_and_is_tried_again_after_a_crash() {
    let (mut store, model, talk) = with_model("session", "").await;
    model.script(|_| Err(500));
    let revision = talk.add_turns(1..=2).await;
    refused(talk.compact().await, Code::Unavailable, "MODEL_UNAVAILABLE");
    assert!(talk.compact_with(Default::default()).await.unwrap().queued);
    model.until_asked(3).await;
    talk.append_at(&revision, asks(3)).await.unwrap();
    assert_eq!(talk.shows(all()).await, "q1 a1 q2 a2 q3");

    store.restart().await;
    model.script(span);
    Talk::at(&store, "ada", "s").until_shows("[1-2] q3").await;
}

#[tokio::test]
async fn a_long_session_is_made_ready_for_its_first_window() {
    let store = Store::start("session").await;
    Talk::new(&store, "ada", "s").await.add_turns(1..=600).await;
    let ready = || async { (store.db.count("SELECT count(*) FROM ctx_session.notes").await == 1200).then_some(()) };
    eventually("every event has a note", ready).await;
}

#[tokio::test]
async fn one_memory_follows_the_summary_in_force() {
    let (store, _, talk) = with_model("session memory", "compaction: {interval: 2, to_memory: true}").await;
    let until_remembered = async |texts: &[&str]| {
        let matches = || async {
            let request = ListMemoriesRequest { app: "app".into(), user: "ada".into(), ..Default::default() };
            let memories = store.memories().list_memories(request).await.unwrap().into_inner().memories;
            memories.iter().map(|memory| &memory.text).eq(texts).then_some(())
        };
        eventually(&format!("memory has {texts:?}"), matches).await
    };
    talk.add_turns(1..=2).await;
    until_remembered(&["1-2"]).await;
    talk.add_turns(3..=4).await;
    until_remembered(&["3-4"]).await;
    talk.rewind(4).await;
    until_remembered(&["1-2"]).await;
    talk.rewind(2).await;
    until_remembered(&[]).await;
}

#[tokio::test]
async fn a_cascade_takes_a_summary_that_is_on_its_way_to_memory() {
    let (store, _, talk) = with_model("session memory artifact", "compaction: {interval: 2, to_memory: true}").await;
    let blocked = async |statement: &str| {
        let sql = format!(
            "SELECT count(*) FROM pg_stat_activity
             WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE '%{statement}%'"
        );
        store.db.count(&sql).await > 0
    };
    let none = async |rows: &str| store.db.count(&format!("SELECT count(*) FROM {rows}")).await == 0;
    let holder = store.db.connect().await;
    holder.batch_execute("BEGIN; LOCK ctx_memory.scopes IN EXCLUSIVE MODE").await.unwrap();
    talk.add_turns(1..=2).await;
    eventually("the summary is on its way", || async { blocked("ctx_memory.open").await.then_some(()) }).await;

    let let_through = async {
        let met =
            || async { (blocked("ctx_session.sessions").await || none("ctx_session.sessions").await).then_some(()) };
        eventually("the deletion waits or has passed", met).await;
        holder.batch_execute("COMMIT").await.unwrap();
    };
    tokio::join!(talk.delete(true), let_through).0.unwrap();
    let unfinished = "ctx_session.jobs WHERE state IN ('queued', 'running')";
    eventually("the jobs are done", || async { none(unfinished).await.then_some(()) }).await;
    assert!(none("ctx_memory.memories").await);
}
