//! What an event says, whatever its dialect. Missing text reads as empty.

use std::borrow::Cow;

use ctxstore_json::{Json, Str};
use ctxstore_proto::common as pb;

use crate::{
    Dialect, Doc,
    fields::{Fields, entries},
    time::{self, Mark},
};

/// A summary of a range of events. Both ends are inclusive.
#[derive(Clone, PartialEq)]
pub struct Summary {
    pub text: String,
    /// In seconds, comparable with [`Doc::time`].
    pub start_time: Option<f64>,
    pub end_time: Option<f64>,
    /// 0 if unset.
    pub start_sequence: i64,
    pub end_sequence: i64,
}

/// A tool call, or the result that answers the call with the same id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolUse<'d> {
    pub id: Cow<'d, str>,
    pub name: Cow<'d, str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartKind {
    Thought,
    ToolCall,
    ToolResult,
    /// Inline bytes or a file reference.
    Media,
    Other,
}

/// The pieces of a summary, from either of ADK's shapes.
pub(crate) struct SummaryJson<'d, 'a> {
    pub text: Str<'a>,
    pub start: &'d Json<'a>,
    pub end: &'d Json<'a>,
}

impl<'a> Doc<'a> {
    pub fn id(&self) -> Cow<'_, str> {
        self.json.text("id")
    }

    pub fn invocation(&self) -> Cow<'_, str> {
        self.json.text("invocation_id")
    }

    pub fn author(&self) -> Cow<'_, str> {
        self.json.text("author")
    }

    pub fn branch(&self) -> Cow<'_, str> {
        self.json.text("branch")
    }

    pub fn role(&self) -> Cow<'_, str> {
        self.json.field("content").text("role")
    }

    /// The event's own time in seconds. For Python it is the very double that was sent.
    pub fn time(&self) -> Option<f64> {
        time::seconds(self.json.field("timestamp"), self.dialect, Mark::Instant)
    }

    pub fn partial(&self) -> bool {
        self.json.flag("partial")
    }

    /// The category of the placement policy that the metadata names.
    pub fn category(&self) -> Option<Cow<'_, str>> {
        self.json.field("custom_metadata").get("category")?.as_text()
    }

    /// The invocation that this event undoes, with all that followed it.
    pub fn rewind_target(&self) -> Option<Cow<'_, str>> {
        Some(self.actions().text("rewind_before_invocation_id")).filter(|target| !target.is_empty())
    }

    pub fn summary(&self) -> Option<Summary> {
        let (summary, own) = (self.summary_json()?, self.json.field("ctxstore"));
        Some(Summary {
            text: summary.text.decode().into_owned(),
            start_time: time::seconds(summary.start, self.dialect, Mark::RangeStart),
            end_time: time::seconds(summary.end, self.dialect, Mark::RangeEnd),
            start_sequence: own.integer("start_sequence"),
            end_sequence: own.integer("end_sequence"),
        })
    }

    pub fn provider(&self) -> Option<pb::ProviderHandles> {
        // Only Python has cache metadata, so its times are seconds in every dialect.
        let unit = if self.dialect == Dialect::Typed { Dialect::Typed } else { Dialect::Python };
        let handles = pb::ProviderHandles {
            interaction_id: self.json.text("interaction_id").into(),
            environment_id: self.json.text("environment_id").into(),
            cache: self.json.present("cache_metadata").map(|cache| pb::PromptCache {
                name: cache.text("cache_name").into(),
                fingerprint: cache.text("fingerprint").into(),
                contents_count: cache.integer("contents_count"),
                expire_time: time::to_timestamp(cache.field("expire_time"), unit, Mark::Instant),
                uses: cache.integer("invocations_used"),
                create_time: time::to_timestamp(cache.field("created_at"), unit, Mark::Instant),
            }),
        };
        (handles != pb::ProviderHandles::default()).then_some(handles)
    }

    pub fn part_kinds(&self) -> impl Iterator<Item = PartKind> {
        self.parts().iter().map(|part| match part {
            _ if part.present("function_call").is_some() => PartKind::ToolCall,
            _ if part.present("function_response").is_some() => PartKind::ToolResult,
            _ if part.present("inline_data").or(part.present("file_data")).is_some() => PartKind::Media,
            _ if part.flag("thought") => PartKind::Thought,
            _ => PartKind::Other,
        })
    }

    pub fn tool_calls(&self) -> Vec<ToolUse<'_>> {
        self.tool_uses("function_call").collect()
    }

    pub fn tool_results(&self) -> Vec<ToolUse<'_>> {
        self.tool_uses("function_response").collect()
    }

    pub fn long_running_call_ids(&self) -> Vec<Cow<'_, str>> {
        self.json.list("long_running_tool_ids").iter().filter_map(Json::as_text).collect()
    }

    /// The names of the artifacts that this event saved, with their versions.
    pub fn artifact_delta(&self) -> Vec<(String, i64)> {
        let saved = entries(self.actions().field("artifact_delta"));
        saved.filter_map(|(name, version)| Some((name.into_owned(), version.as_i64()?))).collect()
    }

    /// Whether this ends its author's turn, by the rule of Python's `Event.is_final_response`.
    pub fn is_final_response(&self) -> bool {
        if self.actions().flag("skip_summarization") || !self.json.list("long_running_tool_ids").is_empty() {
            return true;
        }
        if self.partial() || self.tool_uses("function_call").next().is_some() {
            return false;
        }
        let awaits_model = self.tool_uses("function_response").next().is_some()
            || self.parts().last().is_some_and(|part| part.present("code_execution_result").is_some());
        !awaits_model || !self.json.text("error_code").is_empty()
    }

    /// The text parts that are not thoughts, one a line.
    pub fn text(&self) -> String {
        self.raw_text().decode().into_owned()
    }

    /// [`Doc::text`] as a JSON string, which can hold lone surrogates.
    pub fn raw_text(&self) -> Str<'a> {
        visible_text(self.json.field("content"))
    }

    /// ADK's `content`, with `role` and `parts`, in the event's own dialect.
    pub fn content(&self) -> Option<&Json<'a>> {
        self.json.present("content")
    }

    pub(crate) fn actions(&self) -> &Json<'a> {
        self.json.field("actions")
    }

    pub(crate) fn parts(&self) -> &[Json<'a>] {
        self.json.field("content").list("parts")
    }

    pub(crate) fn route(&self) -> Option<&Json<'a>> {
        self.actions().present("route").or_else(|| self.json.present("route"))
    }

    pub(crate) fn summary_json(&self) -> Option<SummaryJson<'_, 'a>> {
        if let Some(compaction) = self.actions().present("compaction") {
            return Some(SummaryJson {
                text: visible_text(compaction.field("compacted_content")),
                start: compaction.field("start_timestamp"),
                end: compaction.field("end_timestamp"),
            });
        }
        self.json.flag("is_compacted").then(|| SummaryJson {
            text: self.json.field("compacted_content").as_str().cloned().unwrap_or_else(|| self.raw_text()),
            start: self.json.field("start_time"),
            end: self.json.field("end_time"),
        })
    }

    fn tool_uses(&self, kind: &'static str) -> impl Iterator<Item = ToolUse<'_>> {
        let uses = self.parts().iter().filter_map(move |part| part.present(kind));
        uses.map(|tool| ToolUse { id: tool.text("id"), name: tool.text("name") })
    }
}

fn visible_text<'a>(content: &Json<'a>) -> Str<'a> {
    let spoken = content.list("parts").iter().filter(|part| !part.flag("thought"));
    let mut texts = spoken.filter_map(|part| part.field("text").as_str()).filter(|text| !text.is_empty());
    let mut joined = texts.next().cloned().unwrap_or_else(|| "".into());
    for text in texts {
        joined.push(&"\n".into());
        joined.push(text);
    }
    joined
}
