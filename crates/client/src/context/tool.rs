//! The context of one tool call.

use std::ops::Deref;

use ctxstore_proto::common::{ToolCall, ToolResult, part};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value as Json, json};

use super::{
    Answer, Confirmation, Context, event,
    pending::{self, CONFIRMATION},
};
use crate::{Error, Result, session::new_id, value};

/// A [`Context`] inside a tool call. It ends in exactly one way: with a result, or by asking for confirmation.
#[must_use = "a tool call stays open until it is finished"]
pub struct ToolContext<'c> {
    context: &'c Context,
    id: String,
    name: String,
    arguments: Json,
    answer: Option<Answer>,
}

impl Context {
    /// Records the model's call of a tool. `id` is the model's id for the call, if it gave one.
    pub async fn call_tool(&self, id: Option<&str>, name: &str, arguments: impl Serialize) -> Result<ToolContext<'_>> {
        let (id, arguments) = (id.map_or_else(new_id, Into::into), value::encode(&arguments)?);
        let tool =
            ToolContext { context: self, id, name: name.into(), arguments: value::decode(&arguments)?, answer: None };
        let call = ToolCall { id: tool.id.clone(), name: name.into(), arguments: Some(arguments) };
        self.emit(event("model", part::Kind::ToolCall(call))).await.map(|_| tool)
    }

    /// In a resumed invocation: the call whose confirmation has been answered, with its stored arguments.
    pub fn resume_tool(&self, confirmation: &Confirmation) -> Result<ToolContext<'_>> {
        let earlier = &self.run.earlier;
        let answered =
            earlier.iter().position(|e| pending::result(std::slice::from_ref(e), &confirmation.id).is_some());
        let since = &earlier
            [answered.ok_or(Error::Misuse("the confirmation had no answer when the invocation was resumed"))?..];
        if pending::result(since, &confirmation.call_id).is_some() {
            return Err(Error::Misuse("the tool call has already been finished"));
        }
        let answer = pending::result(since, &confirmation.id).and_then(|result| result.result.as_ref());
        let Confirmation { call_id: id, tool: name, arguments, .. } = confirmation.clone();
        Ok(ToolContext { context: self, id, name, arguments, answer: answer.map(value::decode).transpose()? })
    }
}

impl ToolContext<'_> {
    pub fn call_id(&self) -> &str {
        &self.id
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn arguments<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.arguments).map_err(|_| Error::Value)
    }

    /// The person's answer, if this call was resumed after a confirmation.
    pub fn confirmation(&self) -> Option<&Answer> {
        self.answer.as_ref()
    }

    /// Leaves the call open until someone answers, through [`Session::pending`](crate::Session::pending).
    pub async fn request_confirmation(self, hint: &str, payload: Json) -> Result<()> {
        let arguments = json!({
            "originalFunctionCall": {"id": self.id, "name": self.name, "args": self.arguments},
            "toolConfirmation": {"hint": hint, "confirmed": false, "payload": payload},
        });
        self.emit(pending::ask(&new_id(), CONFIRMATION, &arguments)?).await.map(drop)
    }

    /// Records the result, with the changes that the tool made.
    pub async fn finish(self, result: impl Serialize) -> Result<()> {
        let result = ToolResult { id: self.id, name: self.name, result: Some(value::encode(&result)?) };

        self.context.emit(event("user", part::Kind::ToolResult(result))).await.map(drop)
    }
}

impl Deref for ToolContext<'_> {
    type Target = Context;

    fn deref(&self) -> &Context {
        self.context
    }
}
