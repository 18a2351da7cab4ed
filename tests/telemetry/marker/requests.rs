//! For each RPC, requests with a marker in each payload field. A field is a payload unless it is listed here as a
//! name, so one that is added to the contract gets a marker with no change to this file.

use prost_types::field_descriptor_proto::Type;
use serde_json::{Value, json};

use super::contract::{self, Hop, Rpc};

pub const MARKER: &str = "zqpayloadzq";
pub const NUMBER: u64 = 918_273_645_546;

/// Identifiers and names, which records are meant to hold.
const NAMES: &[&str] = &[
    "app",
    "user",
    "session",
    "new_session",
    "target_session",
    "invocation",
    "before_invocation",
    "agent",
    "parent_agent",
    "author",
    "category",
    "categories",
    "tool",
    "names",
    "state_deletes",
    "ToolCall.name",
    "ToolResult.name",
    "StateEntry.key",
    "StateDeltaEntry.key",
    "SetEntry.key",
    "UpdateStateRequest.delete",
    "BeforeEntry.key",
    "AfterEntry.key",
    "SaveArtifactRequest.name",
    "LoadArtifactRequest.name",
    "DownloadArtifactRequest.name",
    "DeleteArtifactRequest.name",
    "GetArtifactVersionRequest.name",
    "ListArtifactVersionsRequest.name",
];

/// These get the marker too, but must match something that the server made, so no call succeeds with it.
const REFERENCES: &[&str] = &[
    "page_token",
    "after_cursor",
    "expected_revision",
    "sha256",
    "receipt_id",
    "supersedes",
    "ExportItem.kind",
    "GetMemoryRequest.id",
    "ListMemoryRevisionsRequest.id",
    "CorrectMemoryRequest.id",
    "RollBackMemoryRequest.id",
];

fn is_among(hop: &Hop, list: &[&str]) -> bool {
    list.contains(&hop.field.name()) || list.contains(&&*hop.name())
}

pub struct Planted {
    /// The way to the marker, such as `event.parts.text`. Empty for the plain request.
    pub field: String,
    pub may_never_succeed: bool,
    /// The request's messages, for each form of the marker.
    pub forms: Vec<Vec<Vec<u8>>>,
}

/// The user has the session `s` with the invocation `s-run`, the file `small.txt` and the memory `m`.
pub fn planted(rpc: &Rpc, user: &str) -> Vec<Planted> {
    let (input, plain) = (rpc.method.input_type(), plain(rpc, user));
    let encode = |messages: &[Value]| messages.iter().map(|message| contract::encode(input, message)).collect();
    let mut all = vec![Planted { field: String::new(), may_never_succeed: false, forms: vec![encode(&plain)] }];
    for path in contract::leaves(input) {
        let leaf = path.last().unwrap();
        let values = match leaf.field.r#type() {
            Type::String | Type::Bytes if !is_among(leaf, NAMES) => forms(),
            Type::Int64 | Type::Double if leaf.message.name() == "Value" => vec![json!(NUMBER)],
            _ => continue,
        };
        let with = |value| {
            let mut messages = plain.clone();
            let at = messages.iter().position(|message| message.get(path[0].field.name()).is_some()).unwrap_or(0);
            plant(&mut messages[at], &path, value);
            if leaf.field.name() == "adk_json" {
                messages[at]["encoding"] = json!(1);
            }
            encode(&messages)
        };
        let field = path.iter().map(|hop| hop.field.name()).collect::<Vec<_>>().join(".");
        // A tool's arguments must be an object.
        let may_never_succeed = is_among(leaf, REFERENCES) || field.contains("arguments.") && !field.ends_with("json");
        all.push(Planted { field, may_never_succeed, forms: values.into_iter().map(with).collect() });
    }
    all
}

/// Between them they fit every kind of field, and break every kind of parser.
fn forms() -> Vec<Value> {
    let event = json!({
        "author": "user", "unknown": {MARKER: MARKER}, "custom_metadata": {MARKER: MARKER},
        "actions": {"state_delta": {"k": MARKER, "temp:k": MARKER}},
        "content": {"role": "user", "parts": [{"text": MARKER}, {"function_call": {"name": "tool", "args": {MARKER: MARKER}}}]},
    });
    let texts = [
        json!({"user:k": MARKER}).to_string(),
        MARKER.into(),
        format!("\"{MARKER}\""),
        format!("{MARKER}/{MARKER}"),
        format!("https://example.org/{MARKER}"),
        event.to_string(),
        json!({"timestamp": MARKER, "content": MARKER, "actions": [MARKER]}).to_string(),
        format!("{{\"k\": {MARKER}"),
        format!("{MARKER}\0\n"),
        MARKER.repeat(500),
    ];
    texts.into_iter().map(Value::from).collect()
}

fn plant(message: &mut Value, path: &[Hop], value: Value) {
    let (hop, rest) = path.split_first().unwrap();
    let object = message.as_object_mut().unwrap();
    let needs = needs(hop.message.name(), hop.field.name());
    object.extend(needs.as_object().unwrap().clone());
    for other in &hop.message.field {
        if other.oneof_index.is_some() && other.oneof_index == hop.field.oneof_index && other != hop.field {
            object.remove(other.name());
        }
    }
    let slot = object.entry(hop.field.name()).or_insert(if hop.is_list() { json!([{}]) } else { json!({}) });
    let slot = if hop.is_list() { &mut slot[0] } else { slot };
    if rest.is_empty() { *slot = value } else { plant(slot, rest, value) }
}

/// What else a message must have, or lack, for this field to be valid.
fn needs(message: &str, field: &str) -> Value {
    match (message, field) {
        ("Event", "adk_json") => json!({"author": null, "parts": null}),
        ("NewMemory" | "CorrectMemoryRequest", "text_json") => json!({"text": null}),
        ("Part", "thought_signature") => json!({"text": "x"}),
        ("ToolCall" | "ToolResult", _) => json!({"name": "tool"}),
        ("Summary", _) => json!({"text": "x", "start_time": {"seconds": 1}, "end_time": {"seconds": 2}}),
        ("ArtifactVersion", _) => json!({"name": "small.txt"}),
        ("PromptCache", _) => json!({"name": "cache", "expire_time": {"seconds": 1}}),
        ("Source", _) => json!({"session": "s"}),
        ("ForkSessionRequest", "request_id") => json!({"new_session": "fork"}),
        ("CreateSessionRequest", "request_id") => json!({"session": "new"}),
        ("MetadataCondition", _) => json!({"key": "k", "value": {"text": "x"}}),
        ("LabelsEntry", _) => json!({"key": "k", "value": "x"}),
        ("ArtifactDeltaEntry", _) => json!({}),
        (entry, _) if entry.ends_with("Entry") => json!({"key": "user:k", "value": {"text": "x"}}),
        _ => json!({}),
    }
}

/// A request that succeeds.
fn plain(rpc: &Rpc, user: &str) -> Vec<Value> {
    let owned = |mut more: Value| {
        (more["app"], more["user"]) = (json!("app"), json!(user));
        more
    };
    let event = json!({"author": "user", "parts": [{"text": MARKER}]});
    let save = json!({"session": "s", "name": "small.txt", "text": MARKER});
    let more = match rpc.method.name() {
        "ImportUser" => {
            let item = json!({"service": 1, "kind": "user_state", "json": "{}"});
            return vec![json!({"start": owned(json!({}))}), json!({"item": item}), json!({"end": {}})];
        }
        "UploadArtifact" => return vec![json!({"save": owned(save), "last": true})],
        "SaveArtifact" => save,
        "AppendEvent" => json!({"session": "s", "event": event}),
        "AppendEvents" | "IngestEvents" => json!({"session": "s", "events": [event]}),
        "CompactSession" => json!({"session": "s", "wait": true}),
        "RewindSession" => json!({"session": "s", "before_invocation": "s-run"}),
        "AddMemories" => json!({"memories": [{"text": MARKER}]}),
        "SearchMemories" => json!({"query": MARKER}),
        "GetMemory" | "ListMemoryRevisions" | "DeleteMemory" => json!({"id": "m"}),
        "CorrectMemory" => json!({"id": "m", "text": MARKER}),
        "RollBackMemory" => json!({"id": "m", "revision": 1}),
        "ForgetMemories" => json!({"filter": {"kinds": [2]}}),
        "LoadArtifact" | "DownloadArtifact" | "GetArtifactVersion" | "ListArtifactVersions" | "DeleteArtifact" => {
            json!({"session": "s", "name": "small.txt"})
        }
        "RestoreArtifacts" => json!({"session": "s", "point": {"time": {"seconds": 1}}}),
        "CopyArtifacts" => json!({"session": "s", "target_session": "copy"}),
        "RecordSteps" => json!({"session": "s", "steps": [{"kind": 4}]}),
        "ReleaseSession" => json!({"service": 3, "session": "s", "end_time": {"seconds": 1}}),
        "AdvanceErasure" => json!({"service": 1, "phase": 1, "receipt_id": uuid::Uuid::nil().to_string()}),
        "CreateSession" => json!({}),
        _ if contract::leaves(rpc.method.input_type()).iter().any(|path| path[0].field.name() == "session") => {
            json!({"session": "s"})
        }
        _ => json!({}),
    };
    vec![owned(more)]
}
