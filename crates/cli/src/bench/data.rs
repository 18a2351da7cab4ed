//! Conversations to write. A turn is a question, a tool call, its result and an answer, in ADK's Python JSON. Events
//! weigh about 730 bytes; the result sets a session key, and the answer a `user:` key.

use std::time::{SystemTime, UNIX_EPOCH};

use ctxstore_client::Session;
use ctxstore_proto::{
    common::{Encoding, Event},
    session::{AppendEventRequest, AppendEventsRequest},
};
use rand::{RngExt, rngs::SmallRng};
use uuid::Uuid;

pub struct Talk {
    rng: SmallRng,
    words: Vec<String>,
    /// The ids of the current turn's invocation and tool call.
    turn: (Uuid, Uuid),
    step: usize,
}

impl Talk {
    pub fn new() -> Self {
        let mut rng: SmallRng = rand::make_rng();
        let mut word = || (0..rng.random_range(2..10)).map(|_| rng.random_range('a'..='z')).collect();
        let words = (0..2000).map(|_| word()).collect();
        Self { rng, words, turn: Default::default(), step: 0 }
    }

    pub fn text(&mut self, words: usize) -> String {
        let mut text = String::with_capacity(words * 7);
        for _ in 0..words {
            text += &self.words[self.rng.random_range(0..self.words.len())];
            text.push(' ');
        }
        text
    }

    /// The id of the latest turn's invocation.
    pub fn invocation(&self) -> String {
        format!("e-{}", self.turn.0)
    }

    pub fn event(&mut self) -> Event {
        if self.step.is_multiple_of(4) {
            self.turn = (Uuid::new_v4(), Uuid::new_v4());
        }
        let call = self.turn.1;
        let (author, role, part, delta) = match self.step % 4 {
            0 => ("user", "user", format!(r#""text":"{}""#, self.text(25)), String::new()),
            1 => {
                let arguments = format!(r#"{{"query":"{}"}}"#, self.text(6));
                (
                    "agent",
                    "model",
                    format!(r#""function_call":{{"id":"call-{call}","args":{arguments},"name":"search"}}"#),
                    String::new(),
                )
            }
            2 => {
                let mut hotel =
                    || format!(r#"{{"name":"{}","price":{}}}"#, self.text(2), self.rng.random_range(60..400));
                let hotels = (0..12).map(|_| hotel()).collect::<Vec<_>>().join(",");
                let part = format!(
                    r#""function_response":{{"id":"call-{call}","name":"search","response":{{"hotels":[{hotels}]}}}}"#
                );
                ("agent", "user", part, r#""hotel_count":12"#.into())
            }
            _ => (
                "agent",
                "model",
                format!(r#""text":"{}""#, self.text(120)),
                format!(r#""user:last":"{}""#, self.text(3)),
            ),
        };
        self.step += 1;
        let (id, invocation) = (Uuid::new_v4(), self.turn.0);
        let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        let adk_json = format!(
            r#"{{"content":{{"parts":[{{{part}}}],"role":"{role}"}},"id":"{id}","invocation_id":"e-{invocation}","author":"{author}","actions":{{"state_delta":{{{delta}}},"artifact_delta":{{}},"requested_auth_configs":{{}},"requested_tool_confirmations":{{}}}},"node_info":{{"path":""}},"timestamp":{time}}}"#
        );
        Event { adk_json, ..Event::default() }
    }

    pub fn events(&mut self, count: usize) -> Vec<Event> {
        (0..count).map(|_| self.event()).collect()
    }

    pub fn append(&mut self, to: &Session, expected_revision: String) -> AppendEventRequest {
        let ((app, user, session), event) = (to.key(), Some(self.event()));
        AppendEventRequest {
            app,
            user,
            session,
            event,
            encoding: Encoding::AdkPython.into(),
            expected_revision,
            replace: false,
        }
    }

    pub fn batch(&mut self, to: &Session, count: usize) -> AppendEventsRequest {
        let ((app, user, session), events) = (to.key(), self.events(count));
        AppendEventsRequest { app, user, session, events, encoding: Encoding::AdkPython.into(), ..Default::default() }
    }

    /// Creates the session with so many events.
    pub async fn fill(&mut self, session: &Session, count: usize) -> anyhow::Result<()> {
        session.open().await?;
        for done in (0..count).step_by(2000) {
            session.client.sessions().append_events(self.batch(session, 2000.min(count - done))).await?;
        }
        Ok(())
    }
}
