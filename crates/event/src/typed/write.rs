//! A typed event as JSON in ADK's Python shape. Equal events give equal text, and unset fields are left out.

use std::collections::HashMap;

use ctxstore_json::{Cause, Json, Limits, value};
use ctxstore_proto::common::{self as pb, part::Kind};
use prost_types::Timestamp;

use super::TYPED_PART_FIELDS;
use crate::{
    Dialect, Error, binary, check,
    fields::{Fields, object},
    schema, time,
    translate::model_text,
};

/// A field's JSON, or `None` if it is unset.
type Member<'a> = Result<Option<Json<'a>>, Error>;

pub fn to_json(event: &pb::Event) -> Result<Json<'_>, Error> {
    let limits = &mut limits_for_values(event)?;
    let (node, provider, summary) = (event.node.as_ref(), event.provider.as_ref(), event.summary.as_ref());
    let parts = event.parts.iter().enumerate();
    let parts = parts.map(|(index, it)| part(it, limits).map_err(|error| error.within(&format!("parts[{index}]"))));
    let parts = parts.collect::<Result<Vec<_>, _>>()?;
    let actions = [
        ("state_delta", sorted(&event.state_delta, |it| json_value("state_delta[*]", it, limits))?),
        ("artifact_delta", sorted(&event.artifact_delta, |version| Ok((*version).into()))?),
        ("transfer_to_agent", text(&event.transfer_to_agent)),
        ("compaction", summary.map(compaction).transpose()?),
        ("end_of_agent", flag(event.end_of_agent)),
        ("rewind_before_invocation_id", id("rewind_before_invocation", &event.rewind_before_invocation)?),
        (
            "route",
            node.and_then(
                |node| if let [only] = &node.routes[..] { Some((&**only).into()) } else { texts(&node.routes) },
            ),
        ),
    ];
    let own = [
        ("state_deletes", texts(&event.state_deletes)),
        ("start_sequence", summary.and_then(|summary| integer(summary.start_sequence))),
        ("end_sequence", summary.and_then(|summary| integer(summary.end_sequence))),
    ];
    Ok(object([
        ("id", id("id", &event.id)?),
        ("invocation_id", id("invocation", &event.invocation)?),
        ("author", id("author", &event.author)?),
        ("branch", id("branch", &event.branch)?),
        ("timestamp", instant("time", &event.time)?),
        ("content", record([("parts", (!parts.is_empty()).then(|| parts.into())), ("role", text(&event.role))])),
        ("partial", flag(event.partial)),
        ("actions", record(actions)),
        ("long_running_tool_ids", texts(&event.long_running_call_ids)),
        ("node_info", node.and_then(|node| record([("path", text(&node.path))]))),
        ("output", optional_value("node.output", node.and_then(|node| node.output.as_ref()), limits)?),
        ("interaction_id", provider.and_then(|provider| text(&provider.interaction_id))),
        ("environment_id", provider.and_then(|provider| text(&provider.environment_id))),
        ("cache_metadata", provider.and_then(|provider| provider.cache.as_ref()).map(cache).transpose()?),
        ("error_code", text(&event.error_code)),
        ("error_message", text(&event.error_message)),
        ("custom_metadata", sorted(&event.metadata, |it| json_value("metadata[*]", it, limits))?),
        ("ctxstore", record(own)),
    ]))
}

/// What is left for JSON values, once the event's own lists and maps are counted.
fn limits_for_values(event: &pb::Event) -> Result<Limits, Error> {
    const NODES_IN_A_PART: usize = 13;
    let routes = event.node.as_ref().map_or(0, |node| node.routes.len());
    let entries = event.state_delta.len() + event.artifact_delta.len() + event.metadata.len();
    let items = event.state_deletes.len() + event.long_running_call_ids.len() + routes;
    let limits = Limits::default();
    let nodes = limits.nodes.checked_sub(event.parts.len() * NODES_IN_A_PART + entries * 2 + items);
    Ok(Limits { nodes: nodes.ok_or_else(|| Error::new("parts", Cause::TooManyNodes))?, ..limits })
}

fn part<'a>(part: &'a pb::Part, limits: &mut Limits) -> Result<Json<'a>, Error> {
    let mut json = match &part.kind {
        None => object([]),
        Some(Kind::Text(text)) => object([("text", Some(text.as_str().into()))]),
        Some(Kind::ToolCall(call)) => {
            let args = optional_value("tool_call.arguments", call.arguments.as_ref(), limits)?;
            if args.as_ref().is_some_and(|args| args.as_object().is_none()) {
                return Err(Error::new("tool_call.arguments", "must be a JSON object, sent in the field json"));
            }
            kind("function_call", [("id", text(&call.id)), ("name", text(&call.name)), ("args", args)])
        }
        Some(Kind::ToolResult(result)) => {
            let response = optional_value("tool_result.result", result.result.as_ref(), limits)?;
            kind("function_response", [("id", text(&result.id)), ("name", text(&result.name)), ("response", response)])
        }
        Some(Kind::InlineData(pb::InlineData { mime_type, data, display_name })) => {
            let data = Some(binary::encode(data, Dialect::Typed));
            kind("inline_data", [("mime_type", text(mime_type)), ("data", data), ("display_name", text(display_name))])
        }
        Some(Kind::File(pb::FileReference { uri, mime_type, display_name })) => kind(
            "file_data",
            [("file_uri", text(uri)), ("mime_type", text(mime_type)), ("display_name", text(display_name))],
        ),
        Some(Kind::OtherJson(text)) => other_part(text, limits).map_err(|error| error.within("other_json"))?,
    };
    if let Json::Object(members) = &mut json {
        if part.thought {
            members.insert("thought", true);
        }
        if !part.thought_signature.is_empty() {
            members.insert("thought_signature", binary::encode(&part.thought_signature, Dialect::Typed));
        }
    }
    Ok(json)
}

fn other_part<'a>(text: &'a str, limits: &mut Limits) -> Result<Json<'a>, Error> {
    let json = Json::parse_within(text, limits).map_err(|error| Error::new("", error))?;
    check::value(&json, &schema::PART, Dialect::Typed)?;
    // It would be read back in its typed form, without whatever came with it.
    match TYPED_PART_FIELDS.into_iter().find(|name| json.member(name).is_some()) {
        Some(name) => Err(Error::new(name, "has a typed field in Part: use that")),
        None => Ok(json),
    }
}

fn compaction(summary: &pb::Summary) -> Result<Json<'_>, Error> {
    if !(0..=summary.end_sequence).contains(&summary.start_sequence) {
        return Err(Error::new("summary.start_sequence", "must be from 0 to end_sequence"));
    }
    Ok(object([
        ("start_timestamp", instant("summary.start_time", &summary.start_time)?),
        ("end_timestamp", instant("summary.end_time", &summary.end_time)?),
        ("compacted_content", Some(model_text(summary.text.as_str().into()))),
    ]))
}

fn cache(cache: &pb::PromptCache) -> Result<Json<'_>, Error> {
    let named = !cache.name.is_empty();
    if named != cache.expire_time.is_some() || (!named && cache.uses != 0) {
        return Err(Error::new("provider.cache", "name and expire_time go together, and uses needs both"));
    }
    if cache.uses < 0 || cache.contents_count < 0 {
        return Err(Error::new("provider.cache", "uses and contents_count must not be negative"));
    }
    Ok(object([
        ("cache_name", text(&cache.name)),
        ("expire_time", instant("provider.cache.expire_time", &cache.expire_time)?),
        ("fingerprint", Some(cache.fingerprint.as_str().into())),
        ("invocations_used", named.then(|| cache.uses.into())),
        ("contents_count", Some(cache.contents_count.into())),
        ("created_at", instant("provider.cache.create_time", &cache.create_time)?),
    ]))
}

fn kind<'a, const N: usize>(name: &'static str, members: [(&'static str, Option<Json<'a>>); N]) -> Json<'a> {
    object([(name, Some(object(members)))])
}

fn record<'a, const N: usize>(members: [(&'static str, Option<Json<'a>>); N]) -> Option<Json<'a>> {
    members.iter().any(|(_, value)| value.is_some()).then(|| object(members))
}

fn sorted<'a, T>(map: &'a HashMap<String, T>, mut convert: impl FnMut(&'a T) -> Result<Json<'a>, Error>) -> Member<'a> {
    if map.is_empty() {
        return Ok(None);
    }
    let mut entries: Vec<_> = map.iter().collect();
    entries.sort_unstable_by_key(|(key, _)| *key);
    let members = entries.into_iter().map(|(key, value)| Ok((key.as_str().into(), convert(value)?)));
    Ok(Some(Json::Object(members.collect::<Result<_, Error>>()?)))
}

fn json_value<'a>(field: &str, value: &'a pb::Value, limits: &mut Limits) -> Result<Json<'a>, Error> {
    value::to_tree(value, limits).map_err(|error| Error::new(field, error))
}

fn optional_value<'a>(field: &str, value: Option<&'a pb::Value>, limits: &mut Limits) -> Member<'a> {
    value.map(|value| json_value(field, value, limits)).transpose()
}

fn instant(field: &str, time: &Option<Timestamp>) -> Member<'static> {
    let out_of_range = || Error::new(field, "must be a valid time in the years 1970 to 9999");
    time.as_ref().map(|time| time::from_timestamp(time).ok_or_else(out_of_range)).transpose()
}

fn id<'a>(field: &str, id: &'a str) -> Member<'a> {
    check::id(id).map(|()| text(id)).map_err(|error| error.within(field))
}

fn text(text: &str) -> Option<Json<'_>> {
    (!text.is_empty()).then(|| text.into())
}

fn texts(texts: &[String]) -> Option<Json<'_>> {
    (!texts.is_empty()).then(|| Json::Array(texts.iter().map(|text| text.as_str().into()).collect()))
}

fn flag(set: bool) -> Option<Json<'static>> {
    set.then_some(Json::Bool(true))
}

fn integer(number: i64) -> Option<Json<'static>> {
    (number != 0).then(|| number.into())
}
