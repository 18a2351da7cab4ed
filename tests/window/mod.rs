//! The context window, compaction, rewind, fork and watch.

mod compaction;
mod governance;
mod handles;
mod properties;
mod selection;
mod time_travel;
mod triggers;
mod watch;

use ctxstore_proto::{
    common::{Encoding, Event, Part, Summary, ToolCall, ToolResult, part},
    session::*,
};
use serde_json::json;
use tonic::{Code, Status};

use crate::{
    session::{Talk, at, ids, values},
    support::*,
};

/// A request for the session of `$talk`.
macro_rules! to {
    ($talk:expr, $kind:ident, $rest:expr) => {
        $kind { app: "app".into(), user: $talk.user.clone(), session: $talk.id.clone(), ..$rest }
    };
}
use to;

impl Talk {
    async fn window_with(&self, request: GetWindowRequest) -> Result<GetWindowResponse, Status> {
        Ok(self.client.clone().get_window(to!(self, GetWindowRequest, request)).await?.into_inner())
    }

    async fn window(&self, options: WindowOptions) -> GetWindowResponse {
        self.window_with(GetWindowRequest { options: Some(options), ..Default::default() }).await.unwrap()
    }

    /// Events by their ids, and summaries by their text in brackets.
    async fn shows(&self, options: WindowOptions) -> String {
        let name = |event: &Event| event.summary.as_ref().map_or(event.id.clone(), |it| format!("[{}]", it.text));
        self.window(options).await.events.iter().map(name).collect::<Vec<_>>().join(" ")
    }

    async fn adk_window(&self, encoding: Encoding) -> Vec<serde_json::Value> {
        let window = self.window_with(GetWindowRequest { encoding: encoding.into(), ..Default::default() }).await;
        window.unwrap().events.iter().map(|event| serde_json::from_str(&event.adk_json).unwrap()).collect()
    }

    async fn add(&self, events: impl IntoIterator<Item = Event>) -> String {
        self.append_all(events.into_iter().collect()).await.unwrap().revision
    }

    async fn add_adk(&self, encoding: Encoding, event: serde_json::Value) {
        let events = vec![Event { adk_json: event.to_string(), ..Default::default() }];
        self.append_with(AppendEventsRequest { events, encoding: encoding.into(), ..Default::default() })
            .await
            .unwrap();
    }

    async fn replace(&self, event: Event) {
        self.append_with(AppendEventsRequest { events: vec![event], replace: true, ..Default::default() })
            .await
            .unwrap();
    }

    async fn add_turns(&self, turns: impl IntoIterator<Item = i64>) -> String {
        self.add(turns.into_iter().flat_map(|turn| [asks(turn), answers(turn)])).await
    }

    async fn compact_with(&self, request: CompactSessionRequest) -> Result<CompactSessionResponse, Status> {
        Ok(self.client.clone().compact_session(to!(self, CompactSessionRequest, request)).await?.into_inner())
    }

    /// Waits for the model.
    async fn compact(&self) -> Result<CompactSessionResponse, Status> {
        self.compact_with(CompactSessionRequest { wait: true, ..Default::default() }).await
    }

    async fn set_compaction(&self, compaction: Option<Compaction>) -> Result<Compaction, Status> {
        let request = UpdateCompactionRequest { compaction, ..Default::default() };
        Ok(self.client.clone().update_compaction(to!(self, UpdateCompactionRequest, request)).await?.into_inner())
    }

    async fn until_shows(&self, events: &str) {
        eventually(&format!("the window is {events}"), || async { (self.shows(all()).await == events).then_some(()) })
            .await
    }

    async fn rewind_with(&self, turn: i64, request: RewindSessionRequest) -> Result<RewindSessionResponse, Status> {
        let request = RewindSessionRequest { before_invocation: format!("t{turn}"), ..request };
        Ok(self.client.clone().rewind_session(to!(self, RewindSessionRequest, request)).await?.into_inner())
    }

    async fn rewind(&self, turn: i64) -> RewindSessionResponse {
        self.rewind_with(turn, Default::default()).await.unwrap()
    }

    async fn fork_with(&self, request: ForkSessionRequest) -> Result<ForkSessionResponse, Status> {
        Ok(self.client.clone().fork_session(to!(self, ForkSessionRequest, request)).await?.into_inner())
    }

    async fn fork(&self, before_invocation: &str) -> Self {
        let fork =
            self.fork_with(ForkSessionRequest { before_invocation: before_invocation.into(), ..Default::default() });
        Self { id: fork.await.unwrap().session.unwrap().id, ..self.clone() }
    }
}

/// The turns whose questions the model was given.
fn questions(asked: &Asked) -> Vec<&str> {
    asked.input.lines().filter_map(|line| line.strip_prefix("user: question ")).collect()
}

/// A summary such as "3-6", after the first and last question.
fn span(asked: &Asked) -> Answer {
    let questions = questions(asked);
    Ok(format!("{}-{}", questions.first().unwrap_or(&""), questions.last().unwrap_or(&"")))
}

async fn with_model(services: &str, policy: &str) -> (Store, Model, Talk) {
    let model = Model::start(span).await;
    let policy = format!("apps: [{{name: app, {policy}}}]");
    let store = Store::with(services, &[&model.chat()[..], &[("CTXSTORE_POLICY", &policy)]].concat()).await;
    let talk = Talk::new(&store, "ada", "s").await;
    (store, model, talk)
}

fn all() -> WindowOptions {
    WindowOptions::default()
}

fn last(last_turns: i32) -> WindowOptions {
    WindowOptions { last_turns, ..all() }
}

fn within(max_tokens: i64) -> WindowOptions {
    WindowOptions { max_tokens, ..all() }
}

/// Up to turn 999, a question and an answer have 7 tokens each.
fn asks(turn: i64) -> Event {
    Event {
        invocation: format!("t{turn}"),
        time: at(turn * 10),
        ..said(&format!("q{turn}"), &format!("question {turn}"))
    }
}

fn answers(turn: i64) -> Event {
    Event { time: at(turn * 10 + 5), ..by_agent(turn, &format!("a{turn}"), part::Kind::Text(format!("answer {turn}"))) }
}

fn by_agent(turn: i64, id: &str, kind: part::Kind) -> Event {
    let parts = vec![Part { kind: Some(kind), ..Default::default() }];
    Event { id: id.into(), author: "agent".into(), role: "model".into(), parts, ..asks(turn) }
}

fn calls(turn: i64, id: &str, call: &str) -> Event {
    by_agent(turn, id, part::Kind::ToolCall(ToolCall { id: call.into(), name: "book".into(), arguments: None }))
}

fn returns(turn: i64, id: &str, call: &str) -> Event {
    let result = ToolResult { id: call.into(), name: "book".into(), result: Some(text(id)) };
    Event { role: "user".into(), ..by_agent(turn, id, part::Kind::ToolResult(result)) }
}

fn summary(text: &str, end_sequence: i64) -> Event {
    let summary = Summary { text: text.into(), end_sequence, ..Default::default() };
    Event { author: "user".into(), summary: Some(summary), ..Default::default() }
}
