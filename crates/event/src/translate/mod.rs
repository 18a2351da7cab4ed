//! An event as a reader of another ADK dialect sees it.

mod convert;

use std::collections::HashSet;

pub use convert::Converter;
use ctxstore_json::{Json, Object, Str};

use crate::{
    Dialect, Doc,
    fields::{Fields, entries, object, spells},
    schema,
    time::{self, Mark},
};

pub fn event(doc: &Doc<'_>, to: Dialect, stored_time: f64) -> String {
    let converter = Converter { from: doc.dialect, to };
    let mut event = into_object(converter.value(&doc.json, &schema::EVENT));
    let actions = into_object(event.remove("actions"));
    let mut view = View { doc, converter, event, actions };
    view.fill_defaults(stored_time);
    view.show_deletes();
    view.place_route();
    view.place_summary();
    if to == Dialect::Python {
        view.drop_incomplete();
    }
    view.event.insert("actions", view.actions);
    let mut json = Json::Object(view.event);
    if to == Dialect::Python {
        replace_lone_surrogates(&mut json);
    }
    json.to_string()
}

/// An event whose fields are already converted, while they are moved to where the reader looks for them.
struct View<'d, 'a> {
    doc: &'d Doc<'a>,
    converter: Converter,
    event: Object<'a>,
    actions: Object<'a>,
}

impl<'a> View<'_, 'a> {
    fn fill_defaults(&mut self, stored_time: f64) {
        let Converter { from, to } = self.converter;
        let fill = |record: &mut Object<'a>, name, value: Json<'a>| {
            if record.member(name).is_none() {
                record.insert(self.converter.key(name), value);
            }
        };
        fill(&mut self.event, "timestamp", time::to_json(stored_time, to));
        // ADK leaves a message with no role out of the prompt.
        if from == Dialect::Typed
            && let Some(Json::Object(content)) = self.event.get_mut("content")
        {
            let from_user = self.doc.author() == "user" || !self.doc.tool_results().is_empty();
            fill(content, "role", if from_user { "user" } else { "model" }.into());
        }
        // Python has defaults for the rest, but TypeScript's code takes them for granted.
        if to == Dialect::TypeScript {
            fill(&mut self.event, "invocation_id", "".into());
            fill(&mut self.event, "long_running_tool_ids", Vec::new().into());
            for name in ["state_delta", "artifact_delta", "requested_auth_configs", "requested_tool_confirmations"] {
                fill(&mut self.actions, name, Object::new().into());
            }
            // Python's way to say "no node".
            if *self.event.field("node_info") == object([("path", Some("".into()))]) {
                take(&mut self.event, "node_info");
            }
        }
    }

    /// ADK cannot delete a key. Its own rewind writes null instead, and so does the view.
    fn show_deletes(&mut self) {
        if self.doc.state_deletes().is_empty() {
            return;
        }
        let nulls = self.doc.state_deletes().iter().filter_map(|key| Some((key.as_str()?.clone(), Json::Null)));
        let delta: Object<'a> = into_object(take(&mut self.actions, "state_delta")).into_iter().chain(nulls).collect();
        self.actions.insert(self.converter.key("state_delta"), delta);
    }

    fn place_route(&mut self) {
        let (inner, outer) = (self.actions.remove("route"), self.event.remove("route"));
        let home = if self.converter.to == Dialect::Python { &mut self.actions } else { &mut self.event };
        if let Some(route) = inner.or(outer) {
            home.insert("route", route);
        }
    }

    fn place_summary(&mut self) {
        let Some(summary) = self.doc.summary_json() else { return };
        let Converter { from, to } = self.converter;
        // Both runtimes need both bounds. A summary with no end gets an empty range, and so hides no event.
        let end = time::seconds(summary.end, from, Mark::RangeEnd);
        // TypeScript's stands for all before its end. Its start is only the time of the summary that it took in.
        let start = end.and(time::seconds(summary.start, from, Mark::RangeStart));
        let start = start.filter(|_| from != Dialect::TypeScript);
        let [start, end] = [start, end].map(|seconds| time::to_json(seconds.unwrap_or_default(), to));

        let content = self.actions.remove("compaction").and_then(|it| it.present("compacted_content").cloned());
        let content = content.unwrap_or_else(|| model_text(summary.text.clone()));
        let top_level = [
            ("is_compacted", true.into()),
            ("start_time", start.clone()),
            ("end_time", end.clone()),
            ("compacted_content", summary.text.clone().into()),
        ];
        if to == Dialect::TypeScript {
            for (name, value) in top_level {
                self.event.insert(self.converter.key(name), value);
            }
            if self.event.get("content").is_none() {
                self.event.insert("content", content);
            }
            return;
        }
        for (name, _) in top_level {
            self.event.remove(name);
        }
        // TypeScript repeats the summary as the event's message, which Python would store in memory as a turn.
        if self.doc.parts().len() == 1 && !summary.text.is_empty() && self.doc.raw_text() == summary.text {
            self.event.remove("content");
        }
        let compaction =
            [("start_timestamp", Some(start)), ("end_timestamp", Some(end)), ("compacted_content", Some(content))];
        self.actions.insert("compaction", object(compaction));
    }

    /// Python refuses the whole event if one of these lacks a field that it requires.
    fn drop_incomplete(&mut self) {
        let has = |json: &Json<'_>, names: &[&str]| names.iter().all(|name| json.present(name).is_some());
        if let Some(Json::Array(widgets)) = self.actions.get_mut("render_ui_widgets") {
            widgets.retain(|widget| has(widget, &["id", "provider"]));
        }
        if let Some(Json::Object(configs)) = self.actions.get_mut("requested_auth_configs") {
            configs.retain(|_, config| has(config, &["auth_scheme"]));
        }
        let cache = self.event.field("cache_metadata");
        let active: HashSet<_> = ["cache_name", "expire_time", "invocations_used"].map(|it| has(cache, &[it])).into();
        let negative = entries(cache).any(|(_, value)| value.as_i64().is_some_and(i64::is_negative));
        if !has(cache, &["fingerprint", "contents_count"]) || active.len() > 1 || negative {
            self.event.remove("cache_metadata");
        }
    }
}

/// A `Content` in which the model says `text`.
pub fn model_text(text: Str<'_>) -> Json<'_> {
    let parts = vec![object([("text", Some(text.into()))])];
    object([("parts", Some(parts.into())), ("role", Some("model".into()))])
}

fn into_object(json: Option<Json<'_>>) -> Object<'_> {
    if let Some(Json::Object(object)) = json { object } else { Object::new() }
}

fn take<'a>(record: &mut Object<'a>, name: &str) -> Option<Json<'a>> {
    let value = record.member_mut(name).map(std::mem::take);
    record.retain(|key, _| !spells(&key.decode(), name));
    value
}

/// JavaScript makes lone surrogates whenever it cuts a string inside an emoji, and pydantic's parser refuses them.
fn replace_lone_surrogates(json: &mut Json<'_>) {
    fn mend(text: &mut Str<'_>) {
        if text.has_lone_surrogate() {
            *text = text.decode().into_owned().into();
        }
    }
    match json {
        Json::String(text) => mend(text),
        Json::Array(items) => items.iter_mut().for_each(replace_lone_surrogates),
        Json::Object(object) => {
            object.edit_keys(mend);
            object.iter_mut().for_each(|(_, value)| replace_lone_surrogates(value));
        }
        Json::Null | Json::Bool(_) | Json::Number(_) => {}
    }
}
