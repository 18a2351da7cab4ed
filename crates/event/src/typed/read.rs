//! The typed view of an event in any dialect.

use std::{borrow::Cow, collections::HashMap};

use ctxstore_json::{Json, value};
use ctxstore_proto::common::{self as pb, part::Kind};

use super::TYPED_PART_FIELDS;
use crate::{
    Dialect, Doc, binary,
    fields::{Fields, entries, spells},
    schema,
    time::{self, Mark},
    translate::Converter,
};

pub fn from_doc(doc: &Doc<'_>, sequence: i64, stored_time: f64) -> pb::Event {
    let (event, actions) = (&doc.json, doc.actions());
    pb::Event {
        sequence,
        adk_json: String::new(),
        id: doc.id().into(),
        invocation: doc.invocation().into(),
        author: doc.author().into(),
        branch: doc.branch().into(),
        time: time::to_timestamp(event.field("timestamp"), doc.dialect, Mark::Instant)
            .or_else(|| time::timestamp(stored_time)),
        role: doc.role().into(),
        parts: doc.parts().iter().map(|it| part(it, doc.dialect)).collect(),
        partial: doc.partial(),
        state_delta: values(doc.state_delta()),
        state_deletes: doc.state_deletes().iter().filter_map(Json::as_text).map(Cow::into_owned).collect(),
        artifact_delta: doc.artifact_delta().into_iter().collect(),
        summary: summary(doc),
        rewind_before_invocation: doc.rewind_target().unwrap_or_default().into(),
        provider: doc.provider(),
        long_running_call_ids: doc.long_running_call_ids().into_iter().map(Cow::into_owned).collect(),
        node: node(doc),
        transfer_to_agent: actions.text("transfer_to_agent").into(),
        end_of_agent: actions.flag("end_of_agent"),
        error_code: event.text("error_code").into(),
        error_message: event.text("error_message").into(),
        metadata: values(event.field("custom_metadata")),
    }
}

fn part(part: &Json<'_>, dialect: Dialect) -> pb::Part {
    pb::Part {
        kind: kind(part, dialect),
        thought: part.flag("thought"),
        thought_signature: binary::decode(part.field("thought_signature")).unwrap_or_default(),
    }
}

fn kind(part: &Json<'_>, dialect: Dialect) -> Option<Kind> {
    if let Some(call) = part.present("function_call") {
        let arguments = optional_value(call, "args", dialect);
        Some(Kind::ToolCall(pb::ToolCall { id: call.text("id").into(), name: call.text("name").into(), arguments }))
    } else if let Some(reply) = part.present("function_response") {
        let result = optional_value(reply, "response", dialect);
        Some(Kind::ToolResult(pb::ToolResult { id: reply.text("id").into(), name: reply.text("name").into(), result }))
    } else if let Some(blob) = part.present("inline_data") {
        Some(Kind::InlineData(pb::InlineData {
            mime_type: blob.text("mime_type").into(),
            data: binary::decode(blob.field("data")).unwrap_or_default(),
            display_name: blob.text("display_name").into(),
        }))
    } else if let Some(file) = part.present("file_data") {
        Some(Kind::File(pb::FileReference {
            uri: file.text("file_uri").into(),
            mime_type: file.text("mime_type").into(),
            display_name: file.text("display_name").into(),
        }))
    } else if let Some(text) = part.field("text").as_text() {
        Some(Kind::Text(text.into()))
    } else {
        other_json(part, dialect).map(Kind::OtherJson)
    }
}

fn other_json(part: &Json<'_>, from: Dialect) -> Option<String> {
    let mut json = match from {
        Dialect::Typed => part.clone(),
        _ => Converter { from, to: Dialect::Typed }.value(part, &schema::PART)?,
    };
    let members = json.as_object_mut()?;
    members.retain(|key, _| !TYPED_PART_FIELDS.iter().any(|name| spells(&key.decode(), name)));
    (!members.is_empty()).then(|| json.to_string())
}

fn summary(doc: &Doc<'_>) -> Option<pb::Summary> {
    let (summary, own) = (doc.summary_json()?, doc.json.field("ctxstore"));
    Some(pb::Summary {
        text: summary.text.decode().into(),
        start_time: time::to_timestamp(summary.start, doc.dialect, Mark::RangeStart),
        end_time: time::to_timestamp(summary.end, doc.dialect, Mark::RangeEnd),
        start_sequence: own.integer("start_sequence"),
        end_sequence: own.integer("end_sequence"),
    })
}

fn node(doc: &Doc<'_>) -> Option<pb::Node> {
    let routes = doc.route().map_or(&[][..], |route| route.as_array().unwrap_or(std::slice::from_ref(route)));
    let node = pb::Node {
        path: doc.json.field("node_info").text("path").into(),
        output: optional_value(&doc.json, "output", doc.dialect),
        routes: routes.iter().map(|route| route.as_text().map_or_else(|| route.to_string(), Cow::into_owned)).collect(),
    };
    (node != pb::Node::default()).then_some(node)
}

/// ADK writes null for a field that is unset, but in a typed event null is a value.
fn optional_value(record: &Json<'_>, name: &str, dialect: Dialect) -> Option<pb::Value> {
    record.member(name).filter(|json| dialect == Dialect::Typed || !json.is_null()).map(value::from_tree)
}

fn values(map: &Json<'_>) -> HashMap<String, pb::Value> {
    entries(map).map(|(key, json)| (key.into_owned(), value::from_tree(json))).collect()
}
