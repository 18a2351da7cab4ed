use super::*;

#[test]
fn each_runtime_sees_the_others_event_as_its_own() {
    assert_json(&relay(&adk(IN_PYTHON), PYTHON, TYPESCRIPT), IN_TYPESCRIPT);
    assert_json(&relay(&adk(IN_TYPESCRIPT), TYPESCRIPT, PYTHON), IN_PYTHON);
}

#[test]
fn summaries_take_the_readers_shape() {
    let python = r#"{"invocation_id":"","timestamp":3.0,"long_running_tool_ids":[],"actions":{"state_delta":{},
        "artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{},"compaction":{
        "start_timestamp":1.5,"end_timestamp":2.25,"compacted_content":{"role":"model","parts":[{"text":"So far"}]}}}}"#;
    let typescript = r#"{"invocationId":"","timestamp":3000,"longRunningToolIds":[],"actions":{"stateDelta":{},
        "artifactDelta":{},"requestedAuthConfigs":{},"requestedToolConfirmations":{}},"isCompacted":true,
        "startTime":1500,"endTime":2250,"compactedContent":"So far","content":{"role":"model","parts":[{"text":"So far"}]}}"#;
    assert_json(&relay(&adk(python), PYTHON, TYPESCRIPT), typescript);
    assert_json(&relay(&adk(typescript), TYPESCRIPT, PYTHON), &python.replace(":1.5,", ":0.0,"));
    for (text, encoding) in [(python, PYTHON), (typescript, TYPESCRIPT)] {
        let summary = Doc::from_wire(&adk(text), encoding).unwrap().summary().unwrap();
        assert_eq!((&*summary.text, summary.start_time, summary.end_time), ("So far", Some(1.5), Some(2.25)));
    }
}

#[test]
fn python_is_given_nothing_that_it_refuses() {
    let text = r#"{"timestamp":1000,"message":"x","state":{"a":1},"usageMetadata":{"totalTokenCount":"many","new":1},
        "cacheMetadata":{"fingerprint":"f","contents_count":1,"cache_name":"no expiry"},
        "actions":{"new":1,"stateDelta":null,"renderUiWidgets":[{"id":"w"}],"requestedAuthConfigs":{"c":{}}},
        "content":{"parts":[{"text":"cut \ud83d","new":1},{"functionResponse":{"response":[1]}}]}}"#;
    let expected = r#"{"timestamp":1.0,"usage_metadata":{},"actions":{"render_ui_widgets":[],"requested_auth_configs":{}},
        "content":{"parts":[{"text":"cut \ufffd"},{"function_response":{"response":{"result":[1]}}}]}}"#;
    assert_json(&relay(&adk(text), TYPESCRIPT, PYTHON), expected);
}

#[test]
fn typescript_is_given_unknown_fields_and_its_defaults_but_no_nulls() {
    let text = r#"{"timestamp":1.0005,"new_one":{"a_b":1},"node_info":{"path":""},"branch":null,
        "content":{"parts":[{"text":"a","code_execution_result":null}]}}"#;
    let expected = r#"{"timestamp":1000.5,"new_one":{"a_b":1},"content":{"parts":[{"text":"a"}]},"invocationId":"",
        "longRunningToolIds":[],
        "actions":{"stateDelta":{},"artifactDelta":{},"requestedAuthConfigs":{},"requestedToolConfirmations":{}}}"#;
    assert_json(&relay(&adk(text), PYTHON, TYPESCRIPT), expected);
}

#[test]
fn a_typed_event_is_completed_for_adk() {
    let result = pb::ToolResult { result: Some(json_value("null")), ..Default::default() };
    let event = pb::Event {
        parts: vec![part(pb::part::Kind::ToolResult(result))],
        state_deletes: vec!["a".into()],
        summary: Some(pb::Summary { text: "s".into(), start_sequence: 1, end_sequence: 4, ..Default::default() }),
        ..Default::default()
    };
    let expected = r#"{"timestamp":1700000000.25,"ctxstore":{"state_deletes":["a"],"start_sequence":1,"end_sequence":4},
        "content":{"role":"user","parts":[{"function_response":{"response":{"result":null}}}]},
        "actions":{"state_delta":{"a":null},"compaction":{"start_timestamp":0.0,"end_timestamp":0.0,
        "compacted_content":{"role":"model","parts":[{"text":"s"}]}}}}"#;
    assert_json(&relay(&event, TYPED, PYTHON), expected);
}
