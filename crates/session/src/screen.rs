//! Turns what a caller sent into what is stored: checked, placed by the policy, redacted and, if need be, encrypted.

use std::{
    collections::{HashMap, HashSet},
    time::{SystemTime, UNIX_EPOCH},
};

use ctxstore_event::{Dialect, Doc, PartKind, Place};
use ctxstore_json::Json;
use ctxstore_platform::{Call, Error, Result, Scope, Write, check, record::Step};
use ctxstore_policy::{EventItem, EventKind, Item};
use ctxstore_proto::common::{Encoding, Event};
use ctxstore_redact::{Outcome, Role};
use prost::Message;

use crate::Sessions;

const MAX_EVENT_BYTES: usize = 48 << 20;
const MAX_KEY_BYTES: usize = 1024;
const MAX_TITLE_BYTES: usize = 4096;
pub const MAX_LABELS: usize = 64;

/// An event in its stored form.
pub struct NewEvent {
    pub id: String,
    pub time: f64,
    pub dialect: Dialect,
    pub body: Vec<u8>,
    pub changes: Vec<Change>,
    pub redacted: Vec<String>,
}

/// A state key with its stored value, or `None` to delete it.
pub struct Change {
    pub key: String,
    pub value: Option<Vec<u8>>,
}

/// Screens the parts of one write. It notes the boundaries that they cross in `steps`, refused or not.
pub struct Screen<'a> {
    sessions: &'a Sessions,
    scope: &'a Scope<Write>,
    /// The write itself comes first.
    steps: Vec<Step>,
    call: Option<&'a Call>,
}

impl Drop for Screen<'_> {
    fn drop(&mut self) {
        const MAX_STEPS: usize = 256;
        let Some(call) = self.call else { return };
        let mut steps = self.steps.drain(..).take(MAX_STEPS);
        *call.step() = steps.next().expect("the first is always there");
        steps.for_each(|step| call.child(step));
    }
}

pub fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

impl<'a> Screen<'a> {
    pub fn new(sessions: &'a Sessions, scope: &'a Scope<Write>, call: Option<&'a Call>) -> Self {
        let own = call.map(|call| std::mem::take(&mut *call.step())).unwrap_or_default();
        Self { sessions, scope, steps: vec![own], call }
    }

    /// `None` for a partial event, which is not stored. `field` names the event in errors.
    pub fn event(&mut self, field: &str, event: &Event, encoding: Encoding) -> Result<Option<NewEvent>> {
        if event.encoded_len() > MAX_EVENT_BYTES {
            return Err(Error::too_large(field, "48 MiB"));
        }
        let doc =
            Doc::from_wire(event, encoding).map_err(|e| Error::invalid(format!("{field}.{}", e.field), e.reason))?;
        if doc.partial() { Ok(None) } else { self.doc(doc).map(Some) }
    }

    pub fn doc(&mut self, mut doc: Doc<'_>) -> Result<NewEvent> {
        if doc.id().is_empty() {
            doc.set_id(&uuid::Uuid::new_v4().to_string());
        }
        let id = check::id("event.id", &doc.id())?.to_owned();
        let invocation = check::name("event.invocation", &doc.invocation(), check::MAX_ID_BYTES)?.to_owned();
        let author = check::name("event.author", &doc.author(), check::MAX_ID_BYTES)?.to_owned();
        if self.steps[0].invocation.is_empty() {
            self.steps[0].invocation.clone_from(&invocation);
        }
        if self.steps[0].agent.is_empty() {
            self.steps[0].agent.clone_from(&author);
        }
        let step = |operation| Step { invocation: invocation.clone(), agent: author.clone(), ..Step::new(operation) };

        let sensitive = self.place_event(&doc)?;
        for call in doc.tool_calls() {
            let mut called = step("tool.call");
            called.name(&call.name);
            self.steps.push(called);
        }

        let temp_keys = doc.strip_temp();
        let redactor = self.sessions.platform.policy(self.scope).redactor();
        let (mut outcome, mut sealed_keys) = (Outcome { seal: sensitive, ..Outcome::default() }, HashSet::new());
        doc.visit_payloads(|place, value| {
            let found = match place {
                Place::Text => redactor.json(value, Role::Message)?,
                Place::State(key) | Place::Unknown(key) => redactor.json_under(key, value, Role::Data)?,
                _ => redactor.json(value, Role::Data)?,
            };
            if let (Place::State(key), true) = (place, found.seal) {
                sealed_keys.insert(key.to_owned());
            }
            outcome.merge(found);
            Ok::<_, Error>(())
        })?;

        let (delta, mut changes) = (doc.state_changes(), Vec::new());
        if !delta.is_empty() || !temp_keys.is_empty() {
            self.steps.push(step("state.write"));
            self.last_step().number("keys", delta.len() + temp_keys.len());
            for key in &temp_keys {
                self.last_step().name(key);
            }
            for (key, value) in delta {
                let seal = sealed_keys.contains(&key);
                let change = self.change(key, value, seal)?;
                // The event holds a copy of the value.
                outcome.seal |= change.value.as_deref().is_some_and(ctxstore_redact::is_sealed);
                changes.push(change);
            }
        }
        if author != "user" && doc.is_final_response() && doc.content().is_some() && doc.summary().is_none() {
            self.steps.push(step("final_response"));
        }

        self.note_redactions(&outcome.redacted);
        let body = self.sessions.platform.store(self.scope, doc.to_stored(), outcome.seal);
        let time = doc.time().unwrap_or_else(now);
        Ok(NewEvent { id, time, dialect: doc.dialect(), body, changes, redacted: outcome.redacted })
    }

    /// Returns whether the event's category is sensitive.
    fn place_event(&mut self, doc: &Doc<'_>) -> Result<bool> {
        let kind = |part| match part {
            PartKind::Thought => EventKind::Thought,
            PartKind::ToolCall => EventKind::ToolCall,
            PartKind::ToolResult => EventKind::ToolResult,
            PartKind::Media => EventKind::Media,
            PartKind::Other => EventKind::Message,
        };
        let kinds: Vec<_> =
            if doc.summary().is_some() { vec![EventKind::Summary] } else { doc.part_kinds().map(kind).collect() };
        let (calls, results) = (doc.tool_calls(), doc.tool_results());
        let tools: Vec<&str> = calls.iter().chain(&results).map(|tool| &*tool.name).collect();
        let held = |p: ctxstore_proto::common::ProviderHandles| {
            !p.interaction_id.is_empty() || !p.environment_id.is_empty() || p.cache.is_some_and(|c| !c.name.is_empty())
        };
        let item = Item::Event(EventItem {
            kinds: &kinds,
            author: &doc.author(),
            tools: &tools,
            category: &doc.category().unwrap_or_default(),
            provider_handle: doc.provider().is_some_and(held),
        });
        let category = self.steps[0].place(self.sessions.platform.policy(self.scope), &item)?;
        Ok(category.is_some_and(|category| category.sensitive))
    }

    /// State that comes with no event, as keys and JSON text. Returns the changes and the kinds redacted.
    pub fn state(&mut self, values: Vec<(String, Option<String>)>) -> Result<(Vec<Change>, Vec<String>)> {
        if !values.is_empty() && self.steps[0].operation != "state.write" {
            self.steps.push(Step::new("state.write"));
        }
        let redactor = self.sessions.platform.policy(self.scope).redactor();
        let (mut changes, mut outcome) = (Vec::new(), Outcome::default());
        for (key, value) in values {
            if key.starts_with("temp:") {
                self.last_step().name(&key);
                continue;
            }
            let mut tree = value.as_deref().map(Json::parse).transpose().map_err(|e| Error::invalid("state", e))?;
            let found = tree.as_mut().map(|tree| redactor.json_under(&key, tree, Role::Data)).transpose()?;
            let found = found.unwrap_or_default();
            changes.push(self.change(key, tree.map(|tree| tree.to_string()), found.seal)?);
            outcome.merge(found);
        }
        if !changes.is_empty() {
            self.last_step().number("keys", changes.len());
        }
        self.note_redactions(&outcome.redacted);
        Ok((changes, outcome.redacted))
    }

    fn change(&mut self, key: String, value: Option<String>, seal: bool) -> Result<Change> {
        check::name("state key", &key, MAX_KEY_BYTES)?;
        self.last_step().name(&key);
        if let (Some(call), true) = (self.call, key.starts_with("app:")) {
            call.app_wide::<Write>(self.scope.app())?;
        }
        let Some(value) = value else { return Ok(Change { key, value: None }) };
        let platform = &self.sessions.platform;
        let category = self
            .steps
            .last_mut()
            .expect("never empty")
            .place(platform.policy(self.scope), &Item::State { key: &key })?;
        let seal = seal || category.is_some_and(|category| category.sensitive);
        Ok(Change { key, value: Some(platform.store(self.scope, value, seal)) })
    }

    pub fn title(&mut self, title: &str) -> Result<Vec<u8>> {
        if title.len() > MAX_TITLE_BYTES {
            return Err(Error::too_large("title", "4 KiB"));
        }
        let screened = self.sessions.platform.policy(self.scope).redactor().text(title)?;
        self.note_redactions(&screened.redacted);
        Ok(self.sessions.platform.store(self.scope, ctxstore_json::quote(&screened.text), screened.seal))
    }

    /// As a JSON object. Labels are searched in the clear, so whatever is found in them is redacted.
    pub fn labels(&mut self, labels: &HashMap<String, String>) -> Result<String> {
        if labels.len() > MAX_LABELS {
            return Err(Error::too_large("labels", format_args!("{MAX_LABELS} labels")));
        }
        let redactor = self.sessions.platform.policy(self.scope).redactor();
        let mut clean = serde_json::Map::new();
        for (key, value) in labels {
            let key = check::id("labels", key)?;
            let mut value = Json::from(check::name("labels", value, check::MAX_ID_BYTES)?);
            let mut found = redactor.json_under(key, &mut value, Role::Message)?;
            found.merge(redactor.scrub_json_under(key, &mut value));
            self.note_redactions(&found.redacted);
            clean.insert(key.into(), value.as_text().unwrap_or_default().into());
        }
        Ok(serde_json::Value::from(clean).to_string())
    }

    fn last_step(&mut self) -> &mut Step {
        self.steps.last_mut().expect("never empty")
    }

    fn note_redactions(&mut self, kinds: &[String]) {
        for kind in kinds {
            self.steps[0].redacted(kind);
        }
    }
}
