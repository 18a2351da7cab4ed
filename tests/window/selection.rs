use ctxstore_proto::common::InlineData;

use super::*;

fn python_summary(text: &str, start: f64, end: f64) -> serde_json::Value {
    let content = json!({"role": "model", "parts": [{"text": text}]});
    let compaction = json!({"start_timestamp": start, "end_timestamp": end, "compacted_content": content});
    json!({"id": text, "invocation_id": text, "author": "user", "timestamp": end + 1.0, "actions": {"compaction": compaction}})
}

#[tokio::test]
async fn limits_cut_whole_turns_and_say_what_was_left_out() {
    let store = Store::start("session").await;
    let talk = Talk::new(&store, "ada", "s").await;
    assert_eq!(talk.shows(last(2)).await, "");
    let revision = talk.add_turns(1..=200).await;

    assert_eq!(talk.shows(last(2)).await, "q199 a199 q200 a200");
    assert_eq!(talk.shows(WindowOptions { last_turns: 5, ..within(41) }).await, "q199 a199 q200 a200");
    assert_eq!(talk.window(all()).await.events, talk.get().await.unwrap().events);
    let window = talk.window(within(42)).await;
    assert_eq!((window.tokens, window.over_budget, window.session.unwrap().revision), (42, false, revision));
    assert_eq!(window.left_out, Some(LeftOut { other_events: 394, tokens: 197 * 14, ..Default::default() }));
    let window = talk.window(within(13)).await;
    assert_eq!((ids(&window.events), window.over_budget), (vec!["q200", "a200"], true));

    let request = GetWindowRequest { options: Some(last(-1)), ..Default::default() };
    let status = refused(talk.window_with(request).await, Code::InvalidArgument, "INVALID_FIELD");
    assert!(status.message().starts_with("options.last_turns"));
    refused(Talk::at(&store, "ada", "none").window_with(Default::default()).await, Code::NotFound, "SESSION_NOT_FOUND");
}

#[tokio::test]
async fn a_result_comes_with_its_call_however_old_and_never_without() {
    let store = Store::start("session").await;
    let talk = Talk::new(&store, "ada", "s").await;
    talk.add([asks(1), calls(1, "early", "x"), returns(1, "early-result", "x"), calls(1, "call", "x")]).await;
    talk.add_turns(2..=300).await;
    assert_eq!(talk.shows(last(1)).await, "call q300 a300");
    assert_eq!(talk.window(within(14)).await.left_out.unwrap().pending_call_sequences, [4]);

    talk.add([returns(301, "result", "x"), returns(301, "orphan", "y"), answers(301)]).await;
    assert_eq!(talk.shows(last(1)).await, "call result a301");
    talk.add_turns([302]).await;
    assert_eq!(talk.shows(last(1)).await, "q302 a302");
}

#[tokio::test]
async fn a_branch_sees_its_ancestors_and_the_final_outputs_of_others() {
    let store = Store::start("session").await;
    let talk = Talk::new(&store, "ada", "s").await;
    let on = |branch: &str, event| Event { branch: branch.into(), ..event };
    let work = |branch| {
        let output = Event { id: format!("{branch}-output"), ..answers(1) };
        [calls(1, &format!("{branch}-call"), branch), returns(1, &format!("{branch}-result"), branch), output]
            .map(|it| on(branch, it))
    };
    talk.add([asks(1)].into_iter().chain(["p", "p.a", "p.ab"].into_iter().flat_map(work))).await;
    let options = WindowOptions { branch: "p.ab".into(), branch_only: true, ..all() };
    assert_eq!(talk.shows(options).await, "q1 p-call p-result p-output p.a-output p.ab-call p.ab-result p.ab-output");
    assert_eq!(talk.window(WindowOptions { branch: "p.ab".into(), ..all() }).await.events.len(), 10);
}

#[tokio::test]
async fn typescript_gets_the_surviving_python_summaries_as_one_and_no_rewound_event() {
    let store = Store::start("session").await;
    let talk = Talk::new(&store, "ada", "s").await;
    for (turns, text, start, end) in
        [(1..=3, "one", 10.0, 35.0), (4..=6, "two", 30.0, 65.0), (7..=9, "three", 60.0, 95.0)]
    {
        talk.add_turns(turns).await;
        talk.add_adk(Encoding::AdkPython, python_summary(text, start, end)).await;
    }
    assert_eq!(talk.shows(all()).await, "[one] [two] [three]");
    talk.rewind(8).await;
    // It is stored after the summaries, so none covers it, though its time lies in their ranges.
    talk.add([Event { time: at(65), ..asks(10) }]).await;
    assert_eq!(talk.shows(all()).await, "[one] [two] q7 a7 q10");
    assert_eq!(talk.shows(WindowOptions { covered_turns: 1, ..last(1) }).await, "[one] [two] q6 a6 q10");
    assert_eq!(talk.window(WindowOptions { ignore_summaries: true, ..all() }).await.events.len(), 15);

    let events = talk.adk_window(Encoding::AdkTypescript).await;
    assert_eq!(events[0]["compactedContent"], "one\n\ntwo");
    assert_eq!(events[1..].iter().map(|event| event["id"].as_str().unwrap()).collect::<Vec<_>>(), ["q7", "a7", "q10"]);
    assert!(events[1..].iter().all(|event| event["timestamp"].as_f64() > events[0]["endTime"].as_f64()));
    assert_eq!(
        talk.adk_window(Encoding::AdkPython).await[..2],
        [python_summary("one", 10.0, 35.0), python_summary("two", 30.0, 65.0)]
    );
}

#[tokio::test]
async fn only_the_last_typescript_summary_counts() {
    let store = Store::start("session").await;
    let talk = Talk::new(&store, "ada", "s").await;
    for (turns, text, start, end) in [(1..=2, "one", 10_000, 15_000), (3..=4, "two", 20_000, 35_000)] {
        talk.add_turns(turns).await;
        let event = json!({"id": text, "author": "system", "timestamp": 50_000, "isCompacted": true, "startTime": start, "endTime": end, "compactedContent": text});
        talk.add_adk(Encoding::AdkTypescript, event).await;
    }
    assert_eq!(talk.shows(all()).await, "[two] q4 a4");
    assert_eq!(talk.adk_window(Encoding::AdkPython).await[0]["actions"]["compaction"]["end_timestamp"], 35.0);
}

#[tokio::test]
async fn the_pages_of_a_window_ignore_what_happens_between_them() {
    let store = Store::start("session").await;
    let talk = Talk::new(&store, "ada", "s").await;
    let metadata = values::<std::collections::HashMap<_, _>>(&[("padding", text(&"x ".repeat(750_000)))]);
    talk.add((1..=5).map(|turn| Event { metadata: metadata.clone(), ..asks(turn) })).await;
    let mut page = talk.window(all()).await;
    talk.rewind(4).await;
    let mut pages = vec![ids(&page.events).join(" ")];
    while !page.next_page_token.is_empty() {
        page = talk
            .window_with(GetWindowRequest { page_token: page.next_page_token, ..Default::default() })
            .await
            .unwrap();
        pages.push(ids(&page.events).join(" "));
    }
    assert_eq!(pages, ["q1 q2", "q3 q4", "q5"]);
}

#[tokio::test]
async fn media_count_by_kind_and_size() {
    let store = Store::start("session").await;
    let talk = Talk::new(&store, "ada", "s").await;
    for (turn, mime_type, tokens) in [(1, "image/png", 258), (2, "audio/wav", 3 * 258)] {
        let media = InlineData { mime_type: mime_type.into(), data: vec![0; 250_000], ..Default::default() };
        talk.add([by_agent(turn, mime_type, part::Kind::InlineData(media))]).await;
        assert_eq!(talk.window(last(1)).await.tokens, 4 + tokens);
    }
}

#[tokio::test]
async fn a_new_replica_reads_nothing_old_for_a_window() {
    let store = Store::start("session").await;
    let talk = Talk::new(&store, "ada", "s").await;
    talk.add([asks(0), calls(0, "call", "x")]).await;
    talk.add_turns(1..=500).await;
    let before = talk.window(last(10)).await;
    let old = "UPDATE ctx_session.events SET body = 'unreadable' WHERE seq BETWEEN 3 AND 900;
        UPDATE ctx_session.notes SET note = '\\xff' WHERE seq BETWEEN 3 AND 900";
    store.db.connect().await.batch_execute(old).await.unwrap();

    let replica = store.replica("session").await;
    let talk = Talk { client: replica.sessions(ADMIN_KEY), ..talk };
    assert_eq!(talk.window(last(10)).await, before);
    talk.add([returns(501, "result", "x")]).await;
    assert_eq!(talk.shows(last(1)).await, "call result");
    refused(talk.window_with(Default::default()).await, Code::Internal, "INTERNAL");
}
