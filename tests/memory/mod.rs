//! The memory service.

mod extraction;
mod forgetting;
mod governance;
mod ingestion;
mod lifecycle;
mod model;
mod searching;
mod vectors;

use std::time::Duration;

use ctxstore_proto::{
    admin::admin_service_client::AdminServiceClient,
    common::{Event, Ttl},
    memory::{memory_service_client::MemoryServiceClient, *},
};
use prost_types::Timestamp;
use tonic::{Response, Status};

use crate::support::{ADMIN_KEY, Authorized, Process, Store, said};

const JANUARY: i64 = 1_736_000_000;
const MARCH: i64 = 1_741_000_000;
const JUNE: i64 = 1_749_000_000;

fn at(seconds: i64) -> Option<Timestamp> {
    Some(Timestamp { seconds, nanos: 0 })
}

fn ttl(millis: u64, since_last_use: bool) -> Option<Ttl> {
    Some(Ttl { duration: Duration::from_millis(millis).try_into().ok(), since_last_use })
}

fn fact(text: &str) -> NewMemory {
    NewMemory { text: text.into(), ..Default::default() }
}

fn named(id: &str, text: &str) -> NewMemory {
    NewMemory { id: id.into(), ..fact(text) }
}

fn source(session: &str, event: &str) -> Source {
    Source { session: session.into(), event: event.into() }
}

fn turn(id: &str, invocation: &str, text: &str) -> Event {
    Event { invocation: invocation.into(), ..said(id, text) }
}

fn rewind(id: &str, target: &str) -> Event {
    Event { id: id.into(), author: "user".into(), rewind_before_invocation: target.into(), ..Default::default() }
}

fn in_sessions(sessions: &[&str]) -> Filter {
    Filter { sessions: sessions.iter().map(|session| session.to_string()).collect(), ..Default::default() }
}

fn texts(memories: &[Memory]) -> Vec<&str> {
    memories.iter().map(|memory| memory.text.as_str()).collect()
}

fn admin(store: &Store) -> AdminServiceClient<Authorized> {
    AdminServiceClient::new(store.process.channel(ADMIN_KEY))
}

/// One user of the app `app`.
struct User {
    client: MemoryServiceClient<Authorized>,
    name: String,
}

/// A call with the user's app and name filled in.
macro_rules! call {
    ($user:expr, $method:ident, $request:ident { $($field:ident $(: $value:expr)?,)* .. $rest:expr }) => {{
        let request = $request { app: "app".into(), user: $user.name.clone(), $($field $(: $value)?,)* ..$rest };
        $user.client.clone().$method(request).await.map(tonic::Response::into_inner)
    }};
}
use call;

impl User {
    fn new(process: &Process, name: &str) -> Self {
        Self { client: process.memories(ADMIN_KEY), name: name.into() }
    }

    fn ada(store: &Store) -> Self {
        Self::new(&store.process, "ada")
    }

    async fn try_add(&self, memories: Vec<NewMemory>) -> Result<Vec<Added>, Status> {
        call!(self, add_memories, AddMemoriesRequest { memories, ..Default::default() }).map(|reply| reply.memories)
    }

    async fn add(&self, memory: NewMemory) -> Added {
        self.try_add(vec![memory]).await.unwrap().remove(0)
    }

    async fn ingest_with(
        &self,
        session: &str,
        events: &[Event],
        options: IngestOptions,
    ) -> Result<IngestResponse, Status> {
        let (session, events, options) = (session.into(), events.into(), Some(options));
        call!(self, ingest_events, IngestEventsRequest { session, events, options, ..Default::default() })
    }

    async fn ingest(&self, session: &str, events: &[Event]) -> IngestResponse {
        self.ingest_with(session, events, IngestOptions::default()).await.unwrap()
    }

    async fn search_with(&self, query: &str, request: SearchMemoriesRequest) -> SearchMemoriesResponse {
        call!(self, search_memories, SearchMemoriesRequest { query: query.into(), ..request }).unwrap()
    }

    async fn search(&self, query: &str) -> SearchMemoriesResponse {
        self.search_with(query, Default::default()).await
    }

    /// The texts of the hits, best first.
    async fn find_with(&self, query: &str, request: SearchMemoriesRequest) -> Vec<String> {
        self.search_with(query, request).await.hits.into_iter().map(|hit| hit.memory.unwrap().text).collect()
    }

    async fn find(&self, query: &str) -> Vec<String> {
        self.find_with(query, Default::default()).await
    }

    async fn get(&self, id: &str) -> Result<Memory, Status> {
        call!(self, get_memory, GetMemoryRequest { id: id.into(), ..Default::default() })
    }

    /// Every page.
    async fn list_with(&self, mut request: ListMemoriesRequest) -> Vec<Memory> {
        let mut memories = Vec::new();
        loop {
            let page = call!(self, list_memories, ListMemoriesRequest { ..request.clone() }).unwrap();
            memories.extend(page.memories);
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                return memories;
            }
        }
    }

    async fn list(&self) -> Vec<Memory> {
        self.list_with(Default::default()).await
    }

    async fn revisions(&self, id: &str) -> Result<Vec<Memory>, Status> {
        let request = ListMemoryRevisionsRequest { id: id.into(), ..Default::default() };
        call!(self, list_memory_revisions, ListMemoryRevisionsRequest { ..request }).map(|page| page.memories)
    }

    async fn correct(&self, id: &str, text: &str) -> Result<Memory, Status> {
        call!(self, correct_memory, CorrectMemoryRequest { id: id.into(), text: text.into(), ..Default::default() })
    }

    async fn roll_back(&self, id: &str, revision: i64) -> Result<Memory, Status> {
        call!(self, roll_back_memory, RollBackMemoryRequest { id: id.into(), revision, ..Default::default() })
    }

    async fn delete(&self, id: &str) -> i64 {
        call!(self, delete_memory, DeleteMemoryRequest { id: id.into(), ..Default::default() }).unwrap().forgotten
    }

    /// With no filter, all.
    async fn forget(&self, filter: Option<Filter>) -> i64 {
        let request = ForgetMemoriesRequest {
            app: "app".into(),
            user: self.name.clone(),
            all: filter.is_none(),
            filter,
            app_wide: false,
        };
        self.client.clone().forget_memories(request).await.map(Response::into_inner).unwrap().forgotten
    }
}
