//! An event as part of a prompt: what the model reads of it, and the edits that a window makes to its own copy.

use std::borrow::Cow;

use ctxstore_json::{Json, Object};

use crate::{
    Dialect, Doc, ToolUse,
    fields::{Fields, object, spells},
    time,
    translate::model_text,
};

/// One thing that the model reads.
pub enum Piece<'d, 'a> {
    Text(Cow<'d, str>),
    Thought(Cow<'d, str>),
    Call(Cow<'d, str>, &'d Json<'a>),
    Result(Cow<'d, str>, &'d Json<'a>),
    /// The MIME type, and the size of inline data. A file reference has none.
    Media(Cow<'d, str>, usize),
    /// Such as executable code.
    Other(&'d Json<'a>),
}

impl<'a> Doc<'a> {
    /// The parts, or the transcriptions of an event that has none.
    pub fn pieces(&self) -> Vec<Piece<'_, 'a>> {
        if self.parts().is_empty() {
            let heard = ["input_transcription", "output_transcription"].map(|name| self.json.field(name).text("text"));
            return heard.into_iter().filter(|text| !text.is_empty()).map(Piece::Text).collect();
        }
        self.parts().iter().map(piece).collect()
    }

    /// The task whose private history this event belongs to, if any.
    pub fn isolation_scope(&self) -> Cow<'_, str> {
        self.json.text("isolation_scope")
    }

    /// Ids of the calls for which this event's calls ask a confirmation or a credential.
    pub fn suspended_call_ids(&self) -> Vec<Cow<'_, str>> {
        let calls = self.parts().iter().map(|part| part.field("function_call"));
        let ids = calls.map(|call| match &*call.text("name") {
            "adk_request_confirmation" => call.field("args").field("original_function_call").text("id"),
            "adk_request_credential" => call.field("args").text("function_call_id"),
            _ => Cow::default(),
        });
        ids.filter(|id| !id.is_empty()).collect()
    }

    pub fn remove_tool_results(&mut self, unwanted: impl Fn(&ToolUse<'_>) -> bool) {
        if let Some(Json::Array(parts)) = self.json.member_mut("content").and_then(|it| it.member_mut("parts")) {
            parts.retain(|part| {
                let result = part.present("function_response");
                !result.is_some_and(|it| unwanted(&ToolUse { id: it.text("id"), name: it.text("name") }))
            });
        }
    }

    pub fn remove_provider_handles(&mut self) {
        const NAMES: [&str; 3] = ["interaction_id", "environment_id", "cache_metadata"];
        if let Json::Object(event) = &mut self.json {
            event.retain(|key, _| !NAMES.iter().any(|name| spells(&key.decode(), name)));
        }
    }

    /// Gives a summary in an ADK dialect another text and range, in seconds.
    pub fn restate_summary(&mut self, text: &'a str, start: f64, end: f64) {
        let [start, end] = [start, end].map(|seconds| time::to_json(seconds, self.dialect));
        let Json::Object(event) = &mut self.json else { return };
        if self.dialect == Dialect::TypeScript {
            event.insert("isCompacted", true);
            event.insert("startTime", start);
            event.insert("endTime", end);
            event.insert("compactedContent", text);
            event.insert("content", model_text(text.into()));
            return;
        }
        let compaction = object([
            ("start_timestamp", Some(start)),
            ("end_timestamp", Some(end)),
            ("compacted_content", Some(model_text(text.into()))),
        ]);
        let mut actions =
            if let Some(Json::Object(actions)) = event.remove("actions") { actions } else { Object::new() };
        actions.insert("compaction", compaction);
        event.insert("actions", actions);
    }
}

fn piece<'d, 'a>(part: &'d Json<'a>) -> Piece<'d, 'a> {
    if let Some(call) = part.present("function_call") {
        Piece::Call(call.text("name"), call.field("args"))
    } else if let Some(result) = part.present("function_response") {
        Piece::Result(result.text("name"), result.field("response"))
    } else if let Some(media) = part.present("inline_data").or(part.present("file_data")) {
        Piece::Media(media.text("mime_type"), media.text("data").len() / 4 * 3)
    } else if let Some(text) = part.field("text").as_text() {
        if part.flag("thought") { Piece::Thought(text) } else { Piece::Text(text) }
    } else {
        Piece::Other(part)
    }
}
