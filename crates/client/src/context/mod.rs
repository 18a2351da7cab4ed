//! What an agent has at hand during one invocation.
//!
//! Changes to state and saved artifacts show at once, and are committed with the next event. A tool call and a
//! workflow node each get a context of their own type, which alone has the methods that make sense there.

mod homes;
mod node;
mod pending;
mod tool;

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Instant, SystemTime},
};

use ctxstore_proto::{
    admin::{RecordStepsRequest, ReportedStep, reported_step::Kind},
    common::{Event, Part, Value, part},
    session::{Appended, EventFilter},
};
pub use node::{Finished, NodeContext};
use parking_lot::Mutex;
pub use pending::{Answer, Confirmation, Interrupt, Pending};
use serde::{Serialize, de::DeserializeOwned};
pub use tool::ToolContext;

use crate::{Error, Result, Session, session::new_id, value};

const ENDED: Error = Error::Misuse("the invocation has ended");

/// One agent's view of an invocation. Its methods take `&self`, so tools and nodes can run at the same time.
pub struct Context {
    run: Arc<Run>,
    /// Its calls are linked to this invocation and agent.
    session: Session,
    agent: String,
    parent: String,
    branch: String,
    started: (SystemTime, Instant),
}

/// What the agents of an invocation share.
struct Run {
    invocation: String,
    /// What earlier processes recorded in this invocation.
    earlier: Vec<Event>,
    /// Held while an event is appended, so that changes reach the store in the order they were made.
    appending: tokio::sync::Mutex<()>,
    live: Mutex<Live>,
}

#[derive(Default)]
struct Live {
    state: HashMap<String, Value>,
    /// Not yet committed. `None` deletes the key.
    delta: HashMap<String, Option<Value>>,
    saved: HashMap<String, i64>,
    /// How often each node has been started, by its path without the last run number.
    node_runs: HashMap<String, u32>,
    steps: Vec<ReportedStep>,
    ended: bool,
}

impl Session {
    /// Starts an invocation. The session is created if it is not there.
    pub async fn invoke(&self, agent: &str) -> Result<Context> {
        let state = self.open().await?.state.unwrap_or_default().values;
        Ok(Context::root(self, format!("e-{}", new_id()), agent, state, Vec::new()))
    }

    /// Continues an invocation that stopped for a confirmation or an interrupt, in any process.
    pub async fn resume(&self, invocation: &str, agent: &str) -> Result<Context> {
        let mut whole = self.read(EventFilter::default()).await?;
        whole.events.retain(|event| event.invocation == invocation);
        if whole.events.is_empty() {
            return Err(Error::Misuse("the session has no such invocation"));
        }
        let state = whole.session.and_then(|session| session.state).unwrap_or_default().values;
        Ok(Context::root(self, invocation.into(), agent, state, whole.events))
    }
}

impl Context {
    fn root(
        session: &Session,
        invocation: String,
        agent: &str,
        state: HashMap<String, Value>,
        earlier: Vec<Event>,
    ) -> Self {
        let live = Mutex::new(Live { state, ..Live::default() });
        Self::start(Arc::new(Run { invocation, earlier, appending: Default::default(), live }), session, agent, "", "")
    }

    fn start(run: Arc<Run>, session: &Session, agent: &str, parent: &str, branch: &str) -> Self {
        let session = Session { client: session.client.in_run(&session.id, &run.invocation, agent), ..session.clone() };
        let started = (SystemTime::now(), Instant::now());
        let context = Self { run, session, agent: agent.into(), parent: parent.into(), branch: branch.into(), started };
        context.note(Kind::AgentStart);
        context
    }

    /// The context of an agent that this one hands work to. It shares the state, and has a branch of its own.
    pub fn sub_agent(&self, agent: &str) -> Self {
        let base = if self.branch.is_empty() { &self.agent } else { &self.branch };
        Self::start(self.run.clone(), &self.session, agent, &self.agent, &format!("{base}.{agent}"))
    }

    pub fn invocation(&self) -> &str {
        &self.run.invocation
    }

    pub fn agent(&self) -> &str {
        &self.agent
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    /// The value as of the invocation's start, with the changes made since through this invocation.
    pub fn state<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.run.live.lock().state.get(key).map(value::decode).transpose()
    }

    pub fn state_keys(&self) -> Vec<String> {
        self.run.live.lock().state.keys().cloned().collect()
    }

    /// The prefix `app:`, `user:` or none picks the owner. A `temp:` value lasts for the invocation, in this process.
    pub fn set_state(&self, key: &str, value: impl Serialize) -> Result<()> {
        self.change(key, Some(value::encode(&value)?))
    }

    pub fn delete_state(&self, key: &str) -> Result<()> {
        self.change(key, None)
    }

    fn change(&self, key: &str, value: Option<Value>) -> Result<()> {
        let mut live = self.run.live.lock();
        if live.ended {
            return Err(ENDED);
        }
        match &value {
            Some(value) => live.state.insert(key.into(), value.clone()),
            None => live.state.remove(key),
        };
        // A `temp:` key goes as a deletion: its name reaches the trace, and its value never leaves.
        live.delta.insert(key.into(), value.filter(|_| !key.starts_with("temp:")));
        Ok(())
    }

    /// Records what the user said.
    pub async fn hear(&self, text: &str) -> Result<Appended> {
        self.emit(Event { author: "user".into(), ..event("user", part::Kind::Text(text.into())) }).await
    }

    /// Records the agent's reply.
    pub async fn say(&self, text: &str) -> Result<Appended> {
        self.emit(event("model", part::Kind::Text(text.into()))).await
    }

    /// Appends any event, with the changes made since the last one. If it fails, they wait for the next.
    pub async fn emit(&self, mut event: Event) -> Result<Appended> {
        if event.partial {
            return Ok(Appended::default());
        }
        let _turn = self.run.appending.lock().await;
        for (key, value) in std::mem::take(&mut event.state_delta) {
            self.change(&key, Some(value))?;
        }
        for key in std::mem::take(&mut event.state_deletes) {
            self.change(&key, None)?;
        }
        let (delta, saved) = match &*self.run.live.lock() {
            live if live.ended => return Err(ENDED),
            live => (live.delta.clone(), live.saved.clone()),
        };
        for (key, value) in &delta {
            match value {
                Some(value) => drop(event.state_delta.insert(key.clone(), value.clone())),
                None => event.state_deletes.push(key.clone()),
            }
        }
        event.state_deletes.sort();
        event.artifact_delta.extend(saved.clone());
        event.invocation.clone_from(&self.run.invocation);
        for (field, own) in [(&mut event.author, &self.agent), (&mut event.branch, &self.branch)] {
            if field.is_empty() {
                field.clone_from(own);
            }
        }

        let appended = self.session.append(event).await?;
        // What changed again meanwhile is still to be committed.
        let mut live = self.run.live.lock();
        live.delta.retain(|key, value| delta.get(key) != Some(value));
        live.saved.retain(|name, version| saved.get(name) != Some(version));
        Ok(appended)
    }

    /// Forgets the changes that are not yet committed, as after the policy has refused one, and reads state afresh.
    pub async fn discard_changes(&self) -> Result<()> {
        let _turn = self.run.appending.lock().await;
        let stored = self.session.open().await?.state.unwrap_or_default().values;
        let mut live = self.run.live.lock();
        live.delta.clear();
        live.state.retain(|key, _| key.starts_with("temp:"));
        live.state.extend(stored);
        Ok(())
    }

    /// Ends this agent's part, committing any changes that no event has carried. The first agent's end is the
    /// invocation's.
    pub async fn end(self) -> Result<()> {
        if self.parent.is_empty() {
            return self.end_invocation().await;
        }
        self.flush().await.inspect(|()| self.note(Kind::AgentEnd))
    }

    /// Ends the whole invocation, from any agent, tool or node. Later writes through any of its contexts fail.
    pub async fn end_invocation(&self) -> Result<()> {
        self.flush().await?;
        self.note(Kind::AgentEnd);
        let steps = {
            let mut live = self.run.live.lock();
            live.ended = true;
            std::mem::take(&mut live.steps)
        };
        let (app, user, session) = self.session.key();
        // The steps only enrich `ctxstore trace`, so the run does not fail for them.
        let _ = self.session.client.admin().record_steps(RecordStepsRequest { app, user, session, steps }).await;
        Ok(())
    }

    pub fn has_ended(&self) -> bool {
        self.run.live.lock().ended
    }

    async fn flush(&self) -> Result<()> {
        let waiting = {
            let live = self.run.live.lock();
            !live.ended && live.delta.len() + live.saved.len() > 0
        };
        if waiting {
            self.emit(Event::default()).await?;
        }
        Ok(())
    }

    fn note(&self, kind: Kind) {
        let duration = (kind == Kind::AgentEnd).then(|| self.started.1.elapsed().try_into().unwrap_or_default());
        self.run.live.lock().steps.push(ReportedStep {
            kind: kind.into(),
            invocation: self.run.invocation.clone(),
            agent: self.agent.clone(),
            parent_agent: self.parent.clone(),
            start_time: Some(self.started.0.into()),
            duration,
            ..Default::default()
        });
    }
}

fn event(role: &str, kind: part::Kind) -> Event {
    Event { role: role.into(), parts: vec![Part { kind: Some(kind), ..Part::default() }], ..Event::default() }
}
