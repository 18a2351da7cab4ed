//! The session service's promises.

mod append;
mod encodings;
mod lifecycle;
mod model;
mod privacy;
mod reading;
mod state;

use std::collections::{BTreeMap, HashMap};

use ctxstore_proto::{
    common::{Event, Value},
    session::{session_service_client::SessionServiceClient, *},
};
use prost_types::Timestamp;
use tonic::Status;

use crate::support::*;

/// One session of the app `app`.
#[derive(Clone)]
pub struct Talk {
    pub client: SessionServiceClient<Authorized>,
    pub user: String,
    pub id: String,
}

impl Talk {
    /// Names a session without creating it.
    pub fn at(store: &Store, user: &str, id: &str) -> Self {
        Self { client: store.sessions(), user: user.into(), id: id.into() }
    }

    pub async fn new(store: &Store, user: &str, id: &str) -> Self {
        let talk = Self::at(store, user, id);
        talk.create(CreateSessionRequest::default()).await.unwrap();
        talk
    }

    pub async fn create(&self, request: CreateSessionRequest) -> Result<Session, Status> {
        let request =
            CreateSessionRequest { app: "app".into(), user: self.user.clone(), session: self.id.clone(), ..request };
        Ok(self.client.clone().create_session(request).await?.into_inner())
    }

    pub async fn append_with(&self, request: AppendEventsRequest) -> Result<AppendEventsResponse, Status> {
        let request =
            AppendEventsRequest { app: "app".into(), user: self.user.clone(), session: self.id.clone(), ..request };
        Ok(self.client.clone().append_events(request).await?.into_inner())
    }

    pub async fn append_all(&self, events: Vec<Event>) -> Result<AppendEventsResponse, Status> {
        self.append_with(AppendEventsRequest { events, ..Default::default() }).await
    }

    pub async fn append_at(&self, revision: &str, event: Event) -> Result<AppendEventResponse, Status> {
        let request = AppendEventRequest {
            app: "app".into(),
            user: self.user.clone(),
            session: self.id.clone(),
            event: Some(event),
            expected_revision: revision.into(),
            ..Default::default()
        };
        Ok(self.client.clone().append_event(request).await?.into_inner())
    }

    pub async fn append(&self, event: Event) -> Result<AppendEventResponse, Status> {
        self.append_at("", event).await
    }

    pub async fn get_with(&self, request: GetSessionRequest) -> Result<GetSessionResponse, Status> {
        let request =
            GetSessionRequest { app: "app".into(), user: self.user.clone(), session: self.id.clone(), ..request };
        Ok(self.client.clone().get_session(request).await?.into_inner())
    }

    pub async fn get(&self) -> Result<GetSessionResponse, Status> {
        self.get_with(GetSessionRequest::default()).await
    }

    pub async fn filtered(&self, filter: EventFilter) -> GetSessionResponse {
        self.get_with(GetSessionRequest { filter: Some(filter), ..Default::default() }).await.unwrap()
    }

    pub async fn page(&self, request: ListEventsRequest) -> Result<ListEventsResponse, Status> {
        let request =
            ListEventsRequest { app: "app".into(), user: self.user.clone(), session: self.id.clone(), ..request };
        Ok(self.client.clone().list_events(request).await?.into_inner())
    }

    pub async fn state(&self) -> BTreeMap<String, Value> {
        self.get().await.unwrap().session.unwrap().state.unwrap().values.into_iter().collect()
    }

    pub async fn delete(&self, cascade: bool) -> Result<bool, Status> {
        let request =
            DeleteSessionRequest { app: "app".into(), user: self.user.clone(), session: self.id.clone(), cascade };
        Ok(self.client.clone().delete_session(request).await?.get_ref().deleted)
    }
}

pub fn values<T: FromIterator<(String, Value)>>(pairs: &[(&str, Value)]) -> T {
    pairs.iter().map(|(key, value)| (key.to_string(), value.clone())).collect()
}

/// An event that sets state.
pub fn sets(id: &str, pairs: &[(&str, Value)]) -> Event {
    Event { state_delta: values::<HashMap<_, _>>(pairs), ..said(id, "noted") }
}

pub fn at(seconds: i64) -> Option<Timestamp> {
    Some(Timestamp { seconds, nanos: 0 })
}

pub fn ids(events: &[Event]) -> Vec<&str> {
    events.iter().map(|event| event.id.as_str()).collect()
}
