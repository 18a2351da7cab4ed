//! One session, with the calls that take more than one request or are safe to retry.

use ctxstore_proto::{
    common::Event,
    session::{self as pb, EventFilter},
};

use crate::{Client, Result, retry};

#[derive(Clone)]
pub struct Session {
    pub client: Client,
    pub app: String,
    pub user: String,
    pub id: String,
}

impl Session {
    /// The app, user and id, for a request.
    pub fn key(&self) -> (String, String, String) {
        (self.app.clone(), self.user.clone(), self.id.clone())
    }

    /// The session with its state and no events. It is created if it is not there.
    pub async fn open(&self) -> Result<pb::Session> {
        loop {
            match self.read(EventFilter { last: Some(0), ..Default::default() }).await {
                Err(error) if error.is("SESSION_NOT_FOUND") => {}
                found => return Ok(found?.session.unwrap_or_default()),
            }
            let (app, user, session) = self.key();
            let request = pb::CreateSessionRequest { app, user, session, ..Default::default() };
            match retry!(self.client, sessions.create_session(request)) {
                Err(error) if error.is("SESSION_EXISTS") => {}
                created => return created,
            }
        }
    }

    /// The session, its state and all the events that pass `filter`, however many pages they take.
    pub async fn read(&self, filter: EventFilter) -> Result<pb::GetSessionResponse> {
        let ((app, user, session), filter) = (self.key(), Some(filter));
        let request = pb::GetSessionRequest { app, user, session, filter: filter.clone(), ..Default::default() };
        let mut whole = retry!(self.client, sessions.get_session(request))?;
        while !whole.next_page_token.is_empty() {
            let ((app, user, session), filter, page_token) = (self.key(), filter.clone(), whole.next_page_token);
            let request = pb::ListEventsRequest { app, user, session, filter, page_token, ..Default::default() };
            let page = retry!(self.client, sessions.list_events(request))?;
            whole.events.extend(page.events);
            whole.next_page_token = page.next_page_token;
        }
        Ok(whole)
    }

    /// The state and the events to put in a prompt, however many pages they take.
    pub async fn window(&self, options: pb::WindowOptions) -> Result<pb::GetWindowResponse> {
        let (app, user, session) = self.key();
        let request = pb::GetWindowRequest { app, user, session, options: Some(options), ..Default::default() };
        let mut whole = retry!(self.client, sessions.get_window(request.clone()))?;
        while !whole.next_page_token.is_empty() {
            let request = pb::GetWindowRequest { page_token: whole.next_page_token, ..request.clone() };
            let page = retry!(self.client, sessions.get_window(request))?;
            whole.events.extend(page.events);
            whole.next_page_token = page.next_page_token;
        }
        Ok(whole)
    }

    /// Appends an event, giving it an id if it has none so that a retry stores it once.
    pub async fn append(&self, mut event: Event) -> Result<pb::Appended> {
        if event.id.is_empty() {
            event.id = new_id();
        }
        let (app, user, session) = self.key();
        let request = pb::AppendEventRequest { app, user, session, event: Some(event), ..Default::default() };
        Ok(retry!(self.client, sessions.append_event(request))?.event.unwrap_or_default())
    }
}

pub(crate) fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}
