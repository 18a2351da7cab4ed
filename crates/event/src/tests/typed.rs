use ctxstore_json::{MAX_DEPTH, MAX_NODES};
use pb::part::Kind as PartKind;
use prost_types::Timestamp;

use super::*;

fn with_part(kind: PartKind) -> pb::Event {
    pb::Event { parts: vec![part(kind)], ..Default::default() }
}

#[test]
fn the_stored_form_is_sorted_and_keeps_nanoseconds() {
    let event = pb::Event {
        time: Some(Timestamp { seconds: 1_750_000_000, nanos: 10 }),
        state_delta: ["c", "a", "b"].map(|key| (key.into(), value(Kind::Number(1.0)))).into(),
        ..Default::default()
    };
    let mut doc = Doc::from_wire(&event, TYPED).unwrap();
    doc.set_id("e1");
    let stored = r#"{"timestamp":1750000000.00000001,"actions":{"state_delta":{"a":1.0,"b":1.0,"c":1.0}},"id":"e1"}"#;
    assert_eq!(doc.to_stored(), stored);
}

#[test]
fn the_deepest_value_that_is_accepted_can_be_read() {
    let deep = json_value(&("[".repeat(MAX_DEPTH) + &"]".repeat(MAX_DEPTH)));
    let event = with_part(PartKind::ToolResult(pb::ToolResult { result: Some(deep), ..Default::default() }));
    assert_eq!(relay(&event, TYPED, TYPED).parts, event.parts);
}

#[test]
fn the_values_of_an_event_share_one_node_limit() {
    let half = json_value(&format!("[{}0]", "0,".repeat(MAX_NODES / 2)));
    let event = pb::Event { metadata: ["a", "b"].map(|key| (key.into(), half.clone())).into(), ..Default::default() };
    assert!(refusal(&event, TYPED).starts_with("metadata[*]: JSON holds more than"));
}

#[test]
fn refusals_name_the_typed_field() {
    let call = pb::ToolCall { arguments: Some(value(Kind::Text("secret".into()))), ..Default::default() };
    let cache = Some(pb::PromptCache { name: "secret".into(), ..Default::default() });
    let state = |value| pb::Event { state_delta: [("secret".into(), value)].into(), ..Default::default() };
    for (event, start) in [
        (with_part(PartKind::ToolCall(call)), "parts[0].tool_call.arguments: must be a JSON object"),
        (with_part(PartKind::OtherJson("1".into())), "parts[0].other_json: must be an object"),
        (with_part(PartKind::OtherJson(r#"{"text":"secret"}"#.into())), "parts[0].other_json.text: has a typed field"),
        (state(pb::Value::default()), "state_delta[*]: the value is empty"),
        (state(value(Kind::Number(f64::INFINITY))), "state_delta[*]: JSON has no NaN"),
        (pb::Event { state_deletes: vec!["secret".into()], ..state(json_value("1")) }, "state_delta: sets a key"),
        (pb::Event { invocation: "\0".into(), ..Default::default() }, "invocation: must not contain NUL"),
        (pb::Event { time: Some(Timestamp { seconds: 1, nanos: -1 }), ..Default::default() }, "time: must be a valid"),
        (
            pb::Event { provider: Some(pb::ProviderHandles { cache, ..Default::default() }), ..Default::default() },
            "provider.cache: name and expire_time",
        ),
        (
            pb::Event { summary: Some(pb::Summary { start_sequence: 2, ..Default::default() }), ..Default::default() },
            "summary.start_sequence:",
        ),
    ] {
        let message = refusal(&event, TYPED);
        assert!(message.starts_with(start) && !message.contains("secret"), "{message}");
    }
}
