//! The context of one run of a workflow node.
//!
//! A workflow resumes by running again from its start: nodes get the same paths in the same order, those that have
//! finished offer their recorded output, and an interrupt that has been answered returns its answer.

use std::ops::Deref;

use ctxstore_proto::common::{Event, Node, Value};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value as Json, json};

use super::{
    Context,
    pending::{self, INTERRUPT},
};
use crate::{Error, Result, value};

/// A [`Context`] inside a workflow node. Finishing consumes it, so its output is set once.
pub struct NodeContext<'c> {
    context: &'c Context,
    parent: Option<&'c NodeContext<'c>>,
    path: String,
    attempt: u32,
    routes: Vec<String>,
}

/// How a node's run ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Finished {
    output: Value,
    pub routes: Vec<String>,
}

impl Finished {
    pub fn output<T: DeserializeOwned>(&self) -> Result<T> {
        value::decode(&self.output)
    }
}

impl Context {
    /// Starts the next run of a top-level node.
    pub fn node(&self, name: &str) -> Result<NodeContext<'_>> {
        NodeContext::start(self, None, name)
    }
}

impl<'c> NodeContext<'c> {
    fn start(context: &'c Context, parent: Option<&'c Self>, name: &str) -> Result<Self> {
        if name.is_empty() || name.contains(['/', '@']) {
            return Err(Error::Misuse("a node's name must not be empty or contain / or @"));
        }
        let stem = parent.map_or_else(|| name.to_owned(), |parent| format!("{}/{name}", parent.path));
        let run = *context.run.live.lock().node_runs.entry(stem.clone()).and_modify(|run| *run += 1).or_insert(1);
        Ok(Self { context, parent, path: format!("{stem}@{run}"), attempt: 1, routes: Vec::new() })
    }

    /// Starts the next run of a node inside this one.
    pub fn node(&self, name: &str) -> Result<NodeContext<'_>> {
        NodeContext::start(self.context, Some(self), name)
    }

    /// Segments of `name@run`, such as `trip@1/pick@2`.
    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn parent(&self) -> Option<&NodeContext<'c>> {
        self.parent
    }

    /// From 1, in this process.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// The next attempt at this same run, with no routes chosen.
    pub fn retry(self) -> Self {
        Self { attempt: self.attempt + 1, routes: Vec::new(), ..self }
    }

    /// Chooses an edge to follow from this node.
    pub fn route(&mut self, route: &str) {
        self.routes.push(route.into());
    }

    /// How this run ended before the invocation was resumed, if it did. Then skip the node's work.
    pub fn recorded(&self) -> Option<Finished> {
        let nodes = self.run.earlier.iter().filter_map(|event| event.node.as_ref());
        let mut own = nodes.filter(|node| node.path == self.path);
        own.find_map(|node| Some(Finished { output: node.output.clone()?, routes: node.routes.clone() }))
    }

    /// Asks a person for input. `None` means that the question is now pending: end the invocation, and resume it
    /// once it has been answered. `key` tells this node's questions apart.
    pub async fn interrupt<T: DeserializeOwned>(&self, key: &str, message: &str, payload: Json) -> Result<Option<T>> {
        let id = format!("{}/{}/{key}", self.invocation(), self.path);
        if let Some(answer) = pending::result(&self.run.earlier, &id).and_then(|result| result.result.as_ref()) {
            let answer: Json = value::decode(answer)?;
            // ADK sends an object as it is, and wraps anything else.
            let wrapped =
                answer.as_object().filter(|members| members.len() == 1).and_then(|members| members.get("result"));
            return T::deserialize(wrapped.unwrap_or(&answer)).map(Some).map_err(|_| Error::Value);
        }
        if !self.run.earlier.iter().flat_map(pending::calls).any(|call| call.id == id) {
            let arguments = json!({"interruptId": id, "message": message, "payload": payload});
            self.emit(pending::ask(&id, INTERRUPT, &arguments)?).await?;
        }
        Ok(None)
    }

    /// As [`Context::emit`], marking the event as this node's.
    pub async fn emit(&self, event: Event) -> Result<ctxstore_proto::session::Appended> {
        self.context.emit(Event { node: Some(Node { path: self.path.clone(), ..Node::default() }), ..event }).await
    }

    /// Records the output and the routes. Another output for the same run, from any process, fails with the reason
    /// `EVENT_CONFLICT`.
    pub async fn finish(self, output: impl Serialize) -> Result<Finished> {
        let finished = Finished { output: value::encode(&output)?, routes: self.routes };
        let id = format!("{}/{}", self.context.invocation(), self.path);
        let node = Node { path: self.path, output: Some(finished.output.clone()), routes: finished.routes.clone() };
        self.context.emit(Event { id, node: Some(node), ..Event::default() }).await.map(|_| finished)
    }
}

impl Deref for NodeContext<'_> {
    type Target = Context;

    fn deref(&self) -> &Context {
        self.context
    }
}
