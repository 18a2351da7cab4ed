use super::*;

fn own(summary: &str, end_sequence: i64) -> CompactSessionRequest {
    CompactSessionRequest { summary: summary.into(), end_sequence, ..Default::default() }
}

#[tokio::test]
async fn a_call_that_awaits_confirmation_survives_compaction() {
    let (_store, _, talk) = with_model("session", "").await;
    let arguments = Some(json(r#"{"originalFunctionCall":{"id":"x","name":"book"}}"#));
    let ask = ToolCall { id: "confirm".into(), name: "adk_request_confirmation".into(), arguments };
    let ask = Event { long_running_call_ids: vec!["confirm".into()], ..by_agent(1, "ask", part::Kind::ToolCall(ask)) };
    talk.add([asks(1), calls(1, "call", "x"), ask, returns(1, "needs-confirmation", "x")]).await;
    talk.add_turns(2..=11).await;
    talk.compact().await.unwrap();
    talk.add([Event { author: "user".into(), ..returns(12, "confirmed", "confirm") }]).await;
    assert_eq!(talk.shows(last(1)).await, "[1-11] call ask needs-confirmation confirmed");
}

#[tokio::test]
async fn a_long_call_is_kept_until_its_final_result() {
    let (_store, _, talk) = with_model("session", "").await;
    let call = Event { long_running_call_ids: vec!["x".into()], ..calls(1, "call", "x") };
    talk.add([asks(1), call, returns(1, "pending", "x"), answers(1)]).await;
    talk.compact().await.unwrap();
    assert_eq!(talk.shows(all()).await, "[1-1] call pending");
    talk.add([Event { author: "user".into(), ..returns(2, "done", "x") }]).await;
    assert_eq!(talk.shows(all()).await, "[1-1] call done");
}

#[tokio::test]
async fn a_call_that_is_never_answered_holds_up_neither_compaction_nor_the_budget() {
    let (_store, _, talk) = with_model("session", "compaction: {interval: 10}").await;
    talk.add([asks(0), calls(0, "call", "x")]).await;
    talk.add_turns(1..=100).await;
    talk.until_shows("[0-99] call q100 a100").await;
    let window = talk.window(within(40)).await;
    assert_eq!((window.events.len(), window.tokens <= 40, window.over_budget), (4, true, false));
}

#[tokio::test]
async fn a_callers_summary_needs_no_model_and_makes_no_writer_stale() {
    let store = Store::with("session", &[("CTXSTORE_POLICY", "apps: [{name: app, compaction: {interval: 1}}]")]).await;
    let talk = Talk::new(&store, "ada", "s").await;
    let revision = talk.add_turns(1..=3).await;
    refused(talk.compact().await, Code::FailedPrecondition, "MODEL_NOT_CONFIGURED");
    let trigger = Some(Compaction { interval: 2, ..Default::default() });
    refused(talk.set_compaction(trigger).await, Code::FailedPrecondition, "MODEL_NOT_CONFIGURED");
    refused(talk.compact_with(own("s", 7)).await, Code::InvalidArgument, "INVALID_FIELD");
    let window = talk.window(all()).await;
    assert!(window.compaction_needs_model);

    let mut stream = talk.watch(0, &window.cursor).await.unwrap();
    let request = CompactSessionRequest { request_id: "r".into(), ..own("first two", 4) };
    let reply = talk.compact_with(request.clone()).await.unwrap();
    assert_eq!(talk.compact_with(request).await.unwrap(), reply);
    assert_eq!(talk.compact_with(own("nothing new", 4)).await.unwrap().summary, None);
    assert_eq!(watch::next(&mut stream).await.unwrap().events, [reply.summary.unwrap()]);
    talk.append_at(&revision, asks(4)).await.unwrap();
    assert_eq!(talk.shows(all()).await, "[first two] q3 a3 q4");
    assert_eq!(talk.get().await.unwrap().events.len(), 8);

    talk.rewind(3).await;
    refused(talk.compact_with(own("rewound", 6)).await, Code::FailedPrecondition, "SUMMARY_OUTDATED");
    assert_eq!(talk.shows(all()).await, "q1 a1 q2 a2");
    talk.compact_with(CompactSessionRequest { keep_recent_turns: Some(1), ..own("first", 0) }).await.unwrap();
    assert_eq!(talk.shows(all()).await, "[first] q2 a2");
}

#[tokio::test]
async fn a_summary_is_discarded_if_its_range_changes_while_the_model_works() {
    let (_store, model, talk) = with_model("session", "").await;
    talk.add_turns(1..=3).await;
    let during = async |change: std::pin::Pin<Box<dyn Future<Output = ()> + '_>>| {
        let asked = model.asked().len();
        model.hold(true);
        let meanwhile = async {
            model.until_asked(asked + 1).await;
            change.await;
            model.hold(false);
        };
        tokio::join!(talk.compact(), meanwhile).0
    };
    refused(during(Box::pin(async { drop(talk.rewind(3).await) })).await, Code::FailedPrecondition, "SUMMARY_OUTDATED");
    let other = Event { parts: asks(9).parts, ..asks(1) };
    refused(during(Box::pin(talk.replace(other))).await, Code::FailedPrecondition, "SUMMARY_OUTDATED");

    // An append goes through meanwhile. Its time ties with a covered event's, so the range must stop short of it.
    let tied = Event { time: answers(2).time, ..asks(4) };
    let summary = during(Box::pin(async { drop(talk.add([tied]).await) })).await.unwrap().summary.unwrap();
    assert_eq!(talk.shows(all()).await, "[9-2] q4");
    assert_eq!(summary.summary.unwrap().end_time.unwrap().seconds, 24);

    let deleted = during(Box::pin(async { assert!(talk.delete(false).await.unwrap()) })).await;
    refused(deleted, Code::NotFound, "SESSION_NOT_FOUND");
}

#[tokio::test]
async fn a_history_too_long_for_the_model_takes_several_rounds() {
    let (_store, model, talk) = with_model("session", "").await;
    let long = |turn| by_agent(turn, &format!("a{turn}"), part::Kind::Text("word ".repeat(3000)));
    talk.add((1..=12).flat_map(|turn| [asks(turn), long(turn)])).await;
    talk.compact().await.unwrap();
    assert_eq!(talk.shows(all()).await, "[9-12]");
    assert!(model.asked()[1].input.starts_with("# Summary so far\n1-8\n"));
}
