mod adk;
mod payloads;
mod properties;
mod translation;
mod typed;

use ctxstore_json::Json;
use ctxstore_proto::common::{self as pb, Encoding, value::Kind};

use crate::{Doc, read};

const TYPED: Encoding = Encoding::Unspecified;
const PYTHON: Encoding = Encoding::AdkPython;
const TYPESCRIPT: Encoding = Encoding::AdkTypescript;
const STORED_TIME: f64 = 1_700_000_000.25;

/// One event as each runtime writes it.
const IN_PYTHON: &str = include_str!("python.json");
const IN_TYPESCRIPT: &str = include_str!("typescript.json");

fn adk(json: &str) -> pb::Event {
    pb::Event { adk_json: json.into(), ..Default::default() }
}

fn json(text: &str) -> Json<'_> {
    Json::parse(text).unwrap()
}

fn value(kind: Kind) -> pb::Value {
    pb::Value { kind: Some(kind) }
}

fn json_value(text: &str) -> pb::Value {
    value(Kind::Json(text.into()))
}

fn part(kind: pb::part::Kind) -> pb::Part {
    pb::Part { kind: Some(kind), ..Default::default() }
}

/// Stores `event` and reads it back.
fn relay(event: &pb::Event, from: Encoding, to: Encoding) -> pb::Event {
    let doc = Doc::from_wire(event, from).unwrap();
    let seen = read(doc.dialect(), doc.to_stored(), to, 0, STORED_TIME).unwrap();
    assert_eq!(seen, doc.to_wire(to, 0, STORED_TIME));
    seen
}

fn refusal(event: &pb::Event, encoding: Encoding) -> String {
    Doc::from_wire(event, encoding).err().expect("the event was accepted").to_string()
}

#[track_caller]
fn assert_json(event: &pb::Event, expected: &str) {
    assert!(json(&event.adk_json) == json(expected), "{}", event.adk_json);
}
