//! The writes that clients make. A few numbers stand for a whole request, so a million of them can be kept.

use bytes::Bytes;
use ctxstore_proto::{artifact::*, common::Event, memory::*, session::*};
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use tonic::Status;

use crate::{fleet::Stubs, support::*};

pub const APPS: u32 = 4;
/// As a session or a file: the one that all of an app's clients write to. It belongs to the user `TEAM`.
pub const SHARED: u32 = u32::MAX;
pub const TEAM: &str = "team";
/// Larger content goes to the object store.
pub const INLINE_BYTES: u32 = 64 << 10;
/// In every event and memory.
pub const WORD: &str = "harbour";

/// Memories that are forgotten together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Fact(u32),
    /// Events that are sent to the memory service and stored nowhere else.
    Feed(u32),
    Session(u32),
}

impl Origin {
    pub fn name(self) -> String {
        match self {
            Self::Fact(serial) => format!("fact{serial}"),
            Self::Feed(feed) => format!("feed{feed}"),
            Self::Session(session) => format!("session{session}"),
        }
    }

    pub fn filter(self) -> Option<Filter> {
        Some(Filter { sessions: vec![self.name()], ..Filter::default() })
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Op {
    CreateSession(u32),
    /// `dice` decides its state changes.
    Append {
        session: u32,
        dice: u32,
    },
    Compact(u32),
    DeleteSession(u32),
    AddMemory,
    IngestEvent {
        feed: u32,
    },
    IngestSession(u32),
    Forget(Origin),
    Save {
        file: u32,
        size: u32,
    },
    DeleteFile(u32),
}

/// One call, with one item in it.
#[derive(Clone, Copy, Debug)]
pub struct Write {
    pub client: u32,
    /// Counts the client's writes.
    pub serial: u32,
    pub op: Op,
}

pub fn app(client: u32) -> String {
    format!("app{}", client % APPS)
}

/// The owner of a client's session or file.
pub fn user(client: u32, item: u32) -> String {
    if item == SHARED { TEAM.into() } else { format!("user{client}") }
}

pub fn file_name(file: u32) -> String {
    format!("user:file{file}")
}

impl Write {
    pub fn kind(&self) -> &'static str {
        match self.op {
            Op::Append { .. } => "append",
            Op::CreateSession(_) | Op::Compact(_) | Op::DeleteSession(_) => "create, compact or delete a session",
            Op::AddMemory => "add a memory",
            Op::IngestEvent { .. } | Op::IngestSession(_) => "ingest",
            Op::Forget(_) => "forget",
            Op::Save { size: ..=INLINE_BYTES, .. } => "save a small artifact",
            Op::Save { .. } => "upload a large artifact",
            Op::DeleteFile(_) => "delete an artifact",
        }
    }

    pub fn id(&self) -> String {
        format!("c{}w{}", self.client, self.serial)
    }

    pub fn text(&self) -> String {
        format!("{} is about the {WORD}, where the morning ferry leaves for the islands", self.id())
    }

    /// Keys with their new values; `None` deletes one. `app:last` is the only key of an app that clients share.
    pub fn changes(&self) -> Vec<(String, Option<String>)> {
        let Op::Append { dice, .. } = self.op else { return Vec::new() };
        let (key, value) = ((dice >> 24) % 8, (!(dice >> 20).is_multiple_of(8)).then(|| self.id()));
        let mut changes = Vec::new();
        if dice.is_multiple_of(3) {
            changes.push((format!("k{key}"), value.clone()));
        }
        if dice.is_multiple_of(11) {
            changes.push((format!("user:k{key}"), value));
        }
        if dice.is_multiple_of(53) {
            changes.extend([format!("app:c{}", self.client), "app:last".into()].map(|key| (key, Some(self.id()))));
        }
        changes
    }

    /// As it must be stored.
    pub fn event(&self) -> Event {
        let mut event = Event { invocation: self.id(), ..said(&self.id(), &self.text()) };
        for (key, value) in self.changes() {
            match value {
                Some(value) => _ = event.state_delta.insert(key, text(&value)),
                None => event.state_deletes.push(key),
            }
        }
        event
    }

    /// A random block over and over. Its length is prime, so pieces in the wrong order do not look right.
    pub fn content(&self) -> Bytes {
        let Op::Save { size, .. } = self.op else { return Bytes::new() };
        let mut rng = SmallRng::seed_from_u64(u64::from(self.client) << 32 | u64::from(self.serial));
        let block: Vec<u8> = (0..251).map(|_| rng.random()).collect();
        Bytes::from(block.repeat(size as usize / block.len() + 1)).slice(..size as usize)
    }

    /// Gives what a repeat must give too: the sequence number, the version or the revision, or else 0.
    pub async fn send(self, stubs: Stubs) -> Result<i64, Status> {
        let Stubs { mut sessions, mut memories, mut artifacts } = stubs;
        let item = match self.op {
            Op::CreateSession(item) | Op::Compact(item) | Op::DeleteSession(item) | Op::IngestSession(item) => item,
            Op::Append { session: item, .. } | Op::Save { file: item, .. } | Op::DeleteFile(item) => item,
            Op::AddMemory | Op::IngestEvent { .. } | Op::Forget(_) => 0,
        };
        let (app, user, session) = (app(self.client), user(self.client, item), Origin::Session(item).name());
        let (name, request_id) = (file_name(item), self.id());
        let options = Some(IngestOptions { mode: IngestMode::Turns.into(), ..Default::default() });
        match self.op {
            Op::CreateSession(_) => {
                let request = CreateSessionRequest { app, user, session, request_id, ..Default::default() };
                sessions.create_session(request).await.map(|_| 0)
            }
            Op::Append { dice, .. } => {
                let mut event = self.event();
                event.state_delta.extend(dice.is_multiple_of(7).then(|| ("temp:k".into(), integer(1))));
                let request = AppendEventRequest { app, user, session, event: Some(event), ..Default::default() };
                Ok(sessions.append_event(request).await?.into_inner().event.unwrap().sequence)
            }
            Op::Compact(_) => {
                let request = CompactSessionRequest { app, user, session, ..Default::default() };
                sessions.compact_session(request).await.map(|_| 0)
            }
            Op::DeleteSession(_) => {
                sessions.delete_session(DeleteSessionRequest { app, user, session, cascade: false }).await.map(|_| 0)
            }
            Op::AddMemory => {
                let sources = vec![Source { session: Origin::Fact(self.serial).name(), event: String::new() }];
                let memory = NewMemory { id: self.id(), text: self.text(), sources, ..Default::default() };
                let request = AddMemoriesRequest { app, user, memories: vec![memory], app_wide: false };
                Ok(memories.add_memories(request).await?.get_ref().memories[0].revision)
            }
            Op::IngestEvent { feed } => {
                let (session, events) = (Origin::Feed(feed).name(), vec![self.event()]);
                let request = IngestEventsRequest { app, user, session, events, options, ..Default::default() };
                memories.ingest_events(request).await.map(|_| 0)
            }
            Op::IngestSession(_) => {
                memories.ingest_session(IngestSessionRequest { app, user, session, options }).await.map(|_| 0)
            }
            Op::Forget(Origin::Fact(serial)) => {
                let id = Self { serial, ..self }.id();
                memories.delete_memory(DeleteMemoryRequest { app, user, id, app_wide: false }).await.map(|_| 0)
            }
            Op::Forget(origin) => {
                let request = ForgetMemoriesRequest { app, user, filter: origin.filter(), ..Default::default() };
                memories.forget_memories(request).await.map(|_| 0)
            }
            Op::Save { size, .. } => {
                let mut rest = self.content();
                let content =
                    Some(save_artifact_request::Content::Data(rest.split_to(size.min(INLINE_BYTES) as usize)));
                let save = SaveArtifactRequest { app, user, name, content, request_id, ..Default::default() };
                let saved = if rest.is_empty() {
                    artifacts.save_artifact(save).await?
                } else {
                    let mut pieces = vec![UploadArtifactRequest { save: Some(save), ..Default::default() }];
                    while !rest.is_empty() {
                        let data = rest.split_to(rest.len().min(1 << 20));
                        pieces.push(UploadArtifactRequest { data, last: rest.is_empty(), ..Default::default() });
                    }
                    artifacts.upload_artifact(tokio_stream::iter(pieces)).await?
                };
                Ok(saved.into_inner().artifact.unwrap().version())
            }
            Op::DeleteFile(_) => {
                let request = DeleteArtifactRequest { app, user, name, ..Default::default() };
                artifacts.delete_artifact(request).await.map(|_| 0)
            }
        }
    }
}

pub async fn search(mut stubs: Stubs, client: u32, filter: Option<Filter>) -> Result<SearchMemoriesResponse, Status> {
    let (app, user, query) = (app(client), user(client, 0), WORD.into());
    let request = SearchMemoriesRequest { app, user, query, filter, ..Default::default() };
    Ok(stubs.memories.search_memories(request).await?.into_inner())
}
