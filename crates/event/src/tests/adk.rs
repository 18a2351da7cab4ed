use super::*;
use crate::{Dialect, ToolUse};

#[test]
fn a_client_gets_back_all_that_it_sent() {
    let text =
        r#"{"new":{"b":1.0,"a":"\ud800\u0000"},"timestamp":1750000000.8357608,"actions":{"newer":1},"branch":null}"#;
    for encoding in [PYTHON, TYPESCRIPT] {
        assert_eq!(relay(&adk(text), encoding, encoding).adk_json, text);
    }
}

#[test]
fn an_event_with_no_time_gets_the_stored_one_in_every_encoding() {
    for text in [r#"{"id":"a"}"#, r#"{"id":"a","timestamp":null}"#] {
        assert_json(&relay(&adk(text), PYTHON, PYTHON), r#"{"id":"a","timestamp":1700000000.25}"#);
        assert_json(&relay(&adk(text), TYPESCRIPT, TYPESCRIPT), r#"{"id":"a","timestamp":1700000000250}"#);
        assert_json(&relay(&adk(text), TYPESCRIPT, PYTHON), r#"{"id":"a","timestamp":1700000000.25,"actions":{}}"#);
        assert_eq!(relay(&adk(text), PYTHON, TYPED).time.unwrap().nanos, 250_000_000);
    }
}

#[test]
fn both_dialects_are_inspected_alike() {
    let camel_python = IN_TYPESCRIPT.replace("1750000000123", "1750000000.123");
    for (text, encoding) in [(IN_PYTHON, PYTHON), (IN_TYPESCRIPT, TYPESCRIPT), (&camel_python, PYTHON)] {
        let event = adk(text);
        let doc = Doc::from_wire(&event, encoding).unwrap();
        assert_eq!(Dialect::try_from(i16::from(doc.dialect())), Ok(encoding.into()));
        assert_eq!(
            [doc.id(), doc.invocation(), doc.author(), doc.branch()],
            ["e1", "turn-1", "planner", "root.planner"]
        );
        assert_eq!(doc.time(), Some(1750000000.123));
        assert_eq!(doc.text(), "Two trains.\nPick one.");
        assert_eq!(doc.category().unwrap(), "travel_plans");
        assert_eq!(doc.tool_calls(), [ToolUse { id: "c1".into(), name: "book_seat".into() }]);
        assert_eq!(doc.tool_results(), [ToolUse { id: "c0".into(), name: "find_trains".into() }]);
        assert_eq!(doc.long_running_call_ids(), ["c1"]);
        assert_eq!(doc.artifact_delta(), [("my_ticket.pdf".into(), 0)]);
        assert_eq!(doc.provider().unwrap().cache.unwrap().expire_time.unwrap().seconds, 1750000600);
        assert!(doc.summary().is_none() && doc.rewind_target().is_none() && !doc.partial());

        let typed = doc.to_wire(TYPED, 0, 0.0);
        assert_eq!(typed, relay(&adk(IN_PYTHON), PYTHON, TYPED));
        assert_eq!(typed.parts[0].thought_signature, [0xFB, 0xFF]);
        let code = r#"{"code_execution_result":{"outcome":"OUTCOME_OK","output":"42"}}"#;
        assert_eq!(typed.parts[6], part(pb::part::Kind::OtherJson(code.into())));
        assert_eq!(typed.node.unwrap().routes, ["by_rail", "2"]);
    }
}

#[test]
fn a_final_response_is_what_adk_calls_one() {
    for (text, is_final) in [
        (r#"{"content":{"parts":[{"text":"done","function_call":null}]}}"#, true),
        (r#"{"partial":true}"#, false),
        (r#"{"content":{"parts":[{"function_call":{}}]}}"#, false),
        (r#"{"content":{"parts":[{"function_call":{}}]},"long_running_tool_ids":["c"]}"#, true),
        (r#"{"content":{"parts":[{"function_response":{}}]}}"#, false),
        (r#"{"content":{"parts":[{"function_response":{}}]},"error_code":"E"}"#, true),
        (r#"{"content":{"parts":[{"function_response":{}}]},"actions":{"skip_summarization":true}}"#, true),
        (r#"{"content":{"parts":[{"code_execution_result":{}}]}}"#, false),
    ] {
        assert_eq!(Doc::from_wire(&adk(text), PYTHON).unwrap().is_final_response(), is_final, "{text}");
    }
}

#[test]
fn a_retry_is_the_same_event_in_any_key_order() {
    let events = [r#"{"id":"a","output":1}"#, r#"{ "output":1, "id":"a" }"#, r#"{"id":"a","output":1.0}"#].map(adk);
    let [first, retry, other] = events.each_ref().map(|event| Doc::from_wire(event, PYTHON).unwrap());
    assert!(Doc::from_stored(Dialect::Python, &first.to_stored()).unwrap().same_as(&retry));
    assert!(!first.same_as(&other));
    assert!(!first.same_as(&Doc::from_wire(&events[0], TYPESCRIPT).unwrap()));
}

#[test]
fn refusals_name_the_field_and_no_value() {
    for (text, message) in [
        ("[]", ": must be an object"),
        (r#"{"id":"secret"#, ": invalid JSON: the text ends too early at byte 13"),
        (r#"{"id":7}"#, ".id: must be a string"),
        (r#"{"author":"secret\u0000"}"#, ".author: must not contain NUL"),
        (r#"{"id":"\ud800"}"#, ".id: must not have a lone surrogate"),
        (r#"{"timestamp":"secret"}"#, ".timestamp: must be a finite number"),
        (r#"{"timestamp":1750000000123}"#, ".timestamp: must be seconds since 1970, before the year 10000"),
        (r#"{"content":{"parts":[{},{"text":["secret"]}]}}"#, ".content.parts[1].text: must be a string"),
        (
            r#"{"content":{"parts":[{"thoughtSignature":"?"}]}}"#,
            ".content.parts[0].thoughtSignature: must be a base64 string",
        ),
        (r#"{"actions":{"artifact_delta":{"secret":1.5}}}"#, ".actions.artifact_delta[*]: must be a 64-bit integer"),
        (r#"{"actions":{"state_delta":{"\ud800":1}}}"#, ".actions.state_delta: a key has a lone surrogate"),
        (
            r#"{"actions":{"state_delta":{},"stateDelta":{}}}"#,
            ".actions.stateDelta: is given in both snake_case and camelCase",
        ),
        (r#"{"state":{"temp:a":1}}"#, ".state: is a shorthand of ADK's constructor: write actions.state_delta"),
    ] {
        assert_eq!(refusal(&adk(text), PYTHON), format!("adk_json{message}"));
    }
}

#[test]
fn the_encoding_must_match_the_fields_that_are_set() {
    assert!(refusal(&adk("{}"), TYPED).starts_with("adk_json: needs the request's encoding"));
    assert!(refusal(&pb::Event::default(), PYTHON).starts_with("adk_json: is required"));
    assert!(refusal(&pb::Event { author: "user".into(), ..adk("{}") }, PYTHON).starts_with("author: cannot be set"));
}
