//! Questions that wait for a person. Each is a long-running tool call in the session, in the form that ADK uses, and
//! its answer is that call's result.

use ctxstore_proto::{
    common::{Event, ToolCall, ToolResult, part},
    session::WindowOptions,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::event;
use crate::{Result, Session, value};

pub(super) const CONFIRMATION: &str = "adk_request_confirmation";
pub(super) const INTERRUPT: &str = "adk_request_input";

#[derive(Clone, Debug, PartialEq)]
pub enum Pending {
    Confirmation(Confirmation),
    Interrupt(Interrupt),
}

/// A tool call that waits for approval.
#[derive(Clone, Debug, PartialEq)]
pub struct Confirmation {
    pub id: String,
    pub invocation: String,
    pub agent: String,
    pub tool: String,
    pub call_id: String,
    pub arguments: Json,
    pub hint: String,
    pub payload: Json,
}

/// A workflow node that waits for input.
#[derive(Clone, Debug, PartialEq)]
pub struct Interrupt {
    pub id: String,
    pub invocation: String,
    pub agent: String,
    pub node: String,
    pub message: String,
    pub payload: Json,
}

/// The answer to a confirmation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub confirmed: bool,
    #[serde(skip_serializing_if = "Json::is_null")]
    pub payload: Json,
}

impl Session {
    /// The confirmations and interrupts that have no answer yet, oldest first.
    pub async fn pending(&self) -> Result<Vec<Pending>> {
        // However small a window is, it holds the calls that are still open.
        let events = self.window(WindowOptions { last_turns: 1, ..Default::default() }).await?.events;
        let asked = events.iter().flat_map(|event| calls(event).map(move |call| (event, call)));
        asked
            .filter(|(_, call)| result(&events, &call.id).is_none())
            .filter_map(|(event, call)| question(event, call).transpose())
            .collect()
    }

    /// Records the answer; [`Session::resume`] then continues the invocation. A second, different answer fails with
    /// the reason `EVENT_CONFLICT`.
    pub async fn confirm(&self, confirmation: &Confirmation, answer: &Answer) -> Result<()> {
        self.reply(&confirmation.invocation, &confirmation.id, CONFIRMATION, json!(answer)).await
    }

    /// As [`Session::confirm`], for an interrupt.
    pub async fn answer(&self, interrupt: &Interrupt, answer: impl Serialize) -> Result<()> {
        let answer: Json = value::decode(&value::encode(&answer)?)?;
        self.reply(&interrupt.invocation, &interrupt.id, INTERRUPT, json!({"result": answer})).await
    }

    async fn reply(&self, invocation: &str, id: &str, name: &str, result: Json) -> Result<()> {
        let result = ToolResult { id: id.into(), name: name.into(), result: Some(value::encode(&result)?) };
        let (id, invocation, author) = (format!("answer-{id}"), invocation.into(), "user".into());
        self.append(Event { id, invocation, author, ..event("user", part::Kind::ToolResult(result)) }).await.map(drop)
    }
}

/// The event that asks a question.
pub(super) fn ask(id: &str, name: &str, arguments: &Json) -> Result<Event> {
    let call = ToolCall { id: id.into(), name: name.into(), arguments: Some(value::encode(arguments)?) };
    Ok(Event { long_running_call_ids: vec![id.into()], ..event("model", part::Kind::ToolCall(call)) })
}

pub(super) fn calls(event: &Event) -> impl Iterator<Item = &ToolCall> {
    event.parts.iter().filter_map(|part| match &part.kind {
        Some(part::Kind::ToolCall(call)) => Some(call),
        _ => None,
    })
}

/// The last result of the call `id`.
pub(super) fn result<'e>(events: &'e [Event], id: &str) -> Option<&'e ToolResult> {
    events.iter().flat_map(|event| &event.parts).rev().find_map(|part| match &part.kind {
        Some(part::Kind::ToolResult(result)) if result.id == id => Some(result),
        _ => None,
    })
}

fn question(event: &Event, call: &ToolCall) -> Result<Option<Pending>> {
    let (CONFIRMATION | INTERRUPT, Some(arguments)) = (call.name.as_str(), &call.arguments) else { return Ok(None) };
    let arguments: Json = value::decode(arguments)?;
    let text = |json: &Json| json.as_str().unwrap_or_default().to_owned();
    let (id, invocation, agent) = (call.id.clone(), event.invocation.clone(), event.author.clone());
    if call.name == INTERRUPT {
        let node = event.node.as_ref().map(|node| node.path.clone()).unwrap_or_default();
        let (message, payload) = (text(&arguments["message"]), arguments["payload"].clone());
        return Ok(Some(Pending::Interrupt(Interrupt { id, invocation, agent, node, message, payload })));
    }
    let (original, asked) = (&arguments["originalFunctionCall"], &arguments["toolConfirmation"]);
    Ok(Some(Pending::Confirmation(Confirmation {
        id,
        invocation,
        agent,
        tool: text(&original["name"]),
        call_id: text(&original["id"]),
        arguments: original["args"].clone(),
        hint: text(&asked["hint"]),
        payload: asked["payload"].clone(),
    })))
}
