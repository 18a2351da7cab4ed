//! A good request for every RPC, aimed at ada's data, and the rights that it needs.

use std::time::SystemTime;

use bytes::Bytes;
use ctxstore_platform::{
    Home::{self, Artifact, Memory, Session},
    auth::Right::{self, Admin, Read, Write},
};
use ctxstore_proto::{admin as ad, artifact as a, common::Event, memory as m, session as s};

use crate::{session::values, support::*};

pub struct Rpc {
    pub method: &'static str,
    pub request: Bytes,
    /// Indexed by `Home`.
    pub needs: [Right; 3],
    /// Whether ada's own call gives back something that she stored.
    pub shows: bool,
}

impl Rpc {
    fn needs(mut self, home: Home, right: Right) -> Self {
        self.needs[home as usize] = right;
        self
    }

    fn everywhere(self, right: Right) -> Self {
        Self { needs: [right; 3], ..self }
    }

    fn shows(self) -> Self {
        Self { shows: true, ..self }
    }
}

macro_rules! ada {
    ($type:ty $(, $field:ident: $value:expr)*) => {{
        type Request = $type;
        #[allow(clippy::needless_update)]
        Request { app: "app".into(), user: "ada".into(), $($field: $value.into(),)* ..Default::default() }
    }};
}

macro_rules! rpc {
    ($method:literal, $($request:tt)*) => {
        raw($method, framed(&ada!($($request)*)))
    };
}

fn raw(method: &'static str, request: Bytes) -> Rpc {
    Rpc { method, request, needs: [Right::None; 3], shows: false }
}

/// The calls that give ada something of each kind, with `secret` in it.
pub fn plant(secret: &str) -> Vec<Rpc> {
    let state = values::<std::collections::HashMap<_, _>>(&["k", "user:k", "app:k"].map(|key| (key, text(secret))));
    let event = |id: &str| Event { invocation: id.into(), ..said(id, &format!("bees {secret}")) };
    let fact = vec![m::NewMemory { id: "m".into(), text: format!("bees {secret}"), ..Default::default() }];
    let content = a::save_artifact_request::Content::Text(secret.into());
    let shared = ada!(m::AddMemoriesRequest, app_wide: true, memories: fact.clone());
    vec![
        rpc!("CreateSession", s::CreateSessionRequest, session: "s", title: secret, state: state),
        rpc!("AppendEvents", s::AppendEventsRequest, session: "s", events: ["one", "two"].map(event)),
        rpc!("AddMemories", m::AddMemoriesRequest, memories: fact),
        raw("AddMemories", framed(&m::AddMemoriesRequest { user: String::new(), ..shared })),
        rpc!("SaveArtifact", a::SaveArtifactRequest, session: "s", name: "f", display_name: secret, content: content),
    ]
}

/// In an order in which each works: reads, then changes, then removals.
#[rustfmt::skip]
pub fn table() -> Vec<Rpc> {
    let content = || a::save_artifact_request::Content::Text("changed".into());
    let upload = ada!(a::SaveArtifactRequest, session: "s", name: "f", content: content());
    let upload = a::UploadArtifactRequest { save: Some(upload), last: true, ..Default::default() };
    let import = [ad::import_user_request::Part::Start(ada!(ad::import_user_request::Start)), ad::import_user_request::Part::End(Default::default())];
    let import = import.map(|part| framed(&ad::ImportUserRequest { part: Some(part) })).concat();
    let state = values::<std::collections::HashMap<_, _>>(&[("user:k", text("changed"))]);
    let fact = m::NewMemory { id: "new".into(), text: "changed".into(), ..Default::default() };
    let condition = m::MetadataCondition { key: "k".into(), operator: 2, value: Some(json("[1]")) };
    let filter = m::Filter { sessions: vec!["s".into()], metadata: vec![condition], ..Default::default() };
    let now = || prost_types::Timestamp::from(SystemTime::now());
    let point = || a::Point { before: [("f".into(), 0)].into(), time: Some(now()), ..Default::default() };
    let step = ad::ReportedStep { kind: 1, invocation: "one".into(), agent: "a".into(), ..Default::default() };
    vec![
        rpc!("GetSession", s::GetSessionRequest, session: "s").needs(Session, Read).shows(),
        rpc!("ListSessions", s::ListSessionsRequest).needs(Session, Read).shows(),
        rpc!("ListEvents", s::ListEventsRequest, session: "s").needs(Session, Read).shows(),
        rpc!("GetState", s::GetStateRequest).needs(Session, Read).shows(),
        rpc!("GetWindow", s::GetWindowRequest, session: "s").needs(Session, Read).shows(),
        rpc!("WatchSession", s::WatchSessionRequest, session: "s").needs(Session, Read).shows(),
        rpc!("SearchMemories", m::SearchMemoriesRequest, query: "bees").needs(Memory, Read).shows(),
        rpc!("GetMemory", m::GetMemoryRequest, id: "m").needs(Memory, Read).shows(),
        rpc!("ListMemories", m::ListMemoriesRequest).needs(Memory, Read).shows(),
        rpc!("ListMemories", m::ListMemoriesRequest, filter: filter).needs(Memory, Read),
        rpc!("ListMemoryRevisions", m::ListMemoryRevisionsRequest, id: "m").needs(Memory, Read).shows(),
        rpc!("LoadArtifact", a::LoadArtifactRequest, session: "s", name: "f").needs(Artifact, Read).shows(),
        rpc!("DownloadArtifact", a::DownloadArtifactRequest, session: "s", name: "f").needs(Artifact, Read).shows(),
        rpc!("GetArtifactVersion", a::GetArtifactVersionRequest, session: "s", name: "f").needs(Artifact, Read).shows(),
        rpc!("ListArtifacts", a::ListArtifactsRequest, session: "s").needs(Artifact, Read).shows(),
        rpc!("ListArtifactVersions", a::ListArtifactVersionsRequest, session: "s", name: "f").needs(Artifact, Read).shows(),
        rpc!("GetUsage", ad::GetUsageRequest).everywhere(Read),
        rpc!("ListJobs", ad::ListJobsRequest).everywhere(Read),
        rpc!("ListAuditRecords", ad::ListAuditRecordsRequest).everywhere(Admin).shows(),
        rpc!("ExportUser", ad::ExportUserRequest).everywhere(Admin).shows(),

        rpc!("IngestSession", m::IngestSessionRequest, session: "s").needs(Memory, Write).needs(Session, Read),
        rpc!("CreateSession", s::CreateSessionRequest, session: "new").needs(Session, Write),
        rpc!("UpdateSession", s::UpdateSessionRequest, session: "s", title: "changed".to_owned()).needs(Session, Write),
        rpc!("AppendEvent", s::AppendEventRequest, session: "s", event: said("a", "changed")).needs(Session, Write),
        rpc!("AppendEvents", s::AppendEventsRequest, session: "s", events: [said("b", "changed")]).needs(Session, Write),
        rpc!("UpdateState", s::UpdateStateRequest, set: state).needs(Session, Write),
        rpc!("UpdateCompaction", s::UpdateCompactionRequest, session: "s", compaction: s::Compaction::default()).needs(Session, Write),
        rpc!("CompactSession", s::CompactSessionRequest, session: "s", summary: "changed").needs(Session, Write),
        rpc!("ForkSession", s::ForkSessionRequest, session: "s", before_invocation: "two", new_session: "fork").needs(Session, Write).needs(Artifact, Write),
        rpc!("RewindSession", s::RewindSessionRequest, session: "s", before_invocation: "two").needs(Session, Write).needs(Artifact, Write),
        rpc!("IngestEvents", m::IngestEventsRequest, session: "s", events: [said("c", "changed")]).needs(Memory, Write),
        rpc!("AddMemories", m::AddMemoriesRequest, memories: [fact]).needs(Memory, Write),
        rpc!("CorrectMemory", m::CorrectMemoryRequest, id: "m", text: "changed").needs(Memory, Write),
        rpc!("RollBackMemory", m::RollBackMemoryRequest, id: "m", revision: 1).needs(Memory, Write),
        rpc!("SaveArtifact", a::SaveArtifactRequest, session: "s", name: "f", content: content()).needs(Artifact, Write),
        raw("UploadArtifact", framed(&upload)).needs(Artifact, Write),
        rpc!("CopyArtifacts", a::CopyArtifactsRequest, session: "s", target_session: "copy", point: point()).needs(Artifact, Write),
        rpc!("RestoreArtifacts", a::RestoreArtifactsRequest, session: "s", point: point()).needs(Artifact, Write),
        rpc!("RecordSteps", ad::RecordStepsRequest, session: "s", steps: [step]).needs(Session, Write),
        raw("ImportUser", import.into()).everywhere(Admin),

        rpc!("DeleteArtifact", a::DeleteArtifactRequest, session: "s", name: "f").needs(Artifact, Write),
        rpc!("DeleteMemory", m::DeleteMemoryRequest, id: "m").needs(Memory, Write),
        rpc!("ForgetMemories", m::ForgetMemoriesRequest, all: true).needs(Memory, Write),
        rpc!("ReleaseSession", ad::ReleaseSessionRequest, service: ad::Service::Artifact, session: "s", end_time: now(), cascade: true).needs(Artifact, Write),
        rpc!("DeleteSession", s::DeleteSessionRequest, session: "new").needs(Session, Write),
        rpc!("DeleteSession", s::DeleteSessionRequest, session: "s", cascade: true).everywhere(Write),
        rpc!("AdvanceErasure", ad::AdvanceErasureRequest, service: ad::Service::Memory, phase: ad::advance_erasure_request::Phase::Begin, receipt_id: uuid::Uuid::new_v4().to_string()).needs(Memory, Admin),
        rpc!("EraseUser", ad::EraseUserRequest).everywhere(Admin),
    ]
}
