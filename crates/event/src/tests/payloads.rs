use super::*;
use crate::Place;

fn visited(text: &str, encoding: Encoding) -> Vec<String> {
    let mut seen = Vec::new();
    let event = adk(text);
    let note = |place: Place<'_>, json: &mut Json<'_>| {
        seen.push(format!("{place:?} {}", json.to_string()));
        Ok::<_, ()>(())
    };
    Doc::from_wire(&event, encoding).unwrap().visit_payloads(note).unwrap();
    seen
}

#[test]
fn payloads_are_visited_and_structure_is_not() {
    let expected = [
        r#"Text "weighing it""#,
        r#"Text "Two trains.""#,
        r#"ToolArguments {"seat_no":12,"carNo":1.0}"#,
        r#"ToolResult {"first_one":null}"#,
        r#"Other "s3://maps/route.pdf""#,
        r#"ToolResult "42""#,
        r#"Text "Pick one.""#,
        r#"State("user:home_city") "Bergen""#,
        r#"State("seatMap") {"row_a":12345678901234567890123}"#,
        r#"AuthConfig {"authScheme":{"type":"http","scheme":"bearer"}}"#,
        r#"Confirmation "Book it?""#,
        r#"Confirmation {"max_price":90}"#,
        r#"AgentState {"step_no":2}"#,
        r#"NodeOutput {"best_fare":80}"#,
        r#"Metadata {"category":"travel_plans"}"#,
        r#"Text "two trains""#,
        r#"Text "slow reply""#,
    ];
    assert_eq!(visited(IN_PYTHON, PYTHON), expected);
    assert_eq!(visited(IN_TYPESCRIPT, TYPESCRIPT), expected);
}

#[test]
fn summaries_unknown_fields_and_misfits_are_visited() {
    let text = r#"{"compactedContent":"a","actions":{"compaction":{"compacted_content":{"parts":[{"text":"b","x":"c"}]}}},
        "usageMetadata":"d"}"#;
    assert_eq!(visited(text, TYPESCRIPT), [r#"Text "a""#, r#"Text "b""#, r#"Unknown("x") "c""#, r#"Other "d""#]);
}

#[test]
fn no_spelling_of_a_key_hides_text_from_a_visitor() {
    let event = adk(r#"{"timestamp":1,"content":{"parts":[{"text":"pin 1234","t\u0065xt":"pin 1234 \ud800"}]}}"#);
    let mut doc = Doc::from_wire(&event, PYTHON).unwrap();
    doc.visit_payloads(|place, json| {
        let (Place::Text, Json::String(text)) = (place, json) else { return Err(()) };
        text.replace([(4..8, "[pin]")]);
        Ok(())
    })
    .unwrap();
    assert_eq!(doc.to_stored(), r#"{"timestamp":1,"content":{"parts":[{"text":"pin [pin] \ud800"}]}}"#);
}

#[test]
fn temp_values_are_never_stored() {
    for text in [
        r#"{"actions":{"state_delta":{"temp:a":"secret","b":null}}}"#,
        r#"{"actions":{"stateDelta":{"\u0074emp\u003aa":"secret","b":null}}}"#,
        r#"{"actions":{"state_delta":{"temp:a":"secret"}},"\u0061ctions":{"state_delta":{"temp:a":1,"temp:a":2,"b":null}}}"#,
    ] {
        let event = adk(text);
        let mut doc = Doc::from_wire(&event, PYTHON).unwrap();
        assert_eq!(doc.strip_temp(), ["temp:a"]);
        assert_eq!(doc.state_changes(), [("b".into(), Some("null".into()))]);
        assert!(!doc.to_stored().contains("secret"));
    }
}

#[test]
fn each_deleted_key_is_one_change() {
    let event =
        pb::Event { state_deletes: ["user:a", "temp:b", "user:a"].map(Into::into).into(), ..Default::default() };
    let mut doc = Doc::from_wire(&event, TYPED).unwrap();
    assert_eq!(doc.strip_temp(), ["temp:b"]);
    assert_eq!(doc.state_changes(), [("user:a".into(), None)]);

    let view = doc.to_wire(PYTHON, 0, 0.0);
    assert_eq!(Doc::from_wire(&view, PYTHON).unwrap().state_changes(), doc.state_changes());
}
