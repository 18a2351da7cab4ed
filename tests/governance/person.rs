//! One user of the app `app`, in all three services.

use ctxstore_platform::sized;
use ctxstore_proto::{
    admin::{admin_service_client::AdminServiceClient, *},
    artifact::{artifact_service_client::ArtifactServiceClient, save_artifact_request::Content, *},
    common::{Event, ProviderHandles},
    memory::{memory_service_client::MemoryServiceClient, *},
    session::{session_service_client::SessionServiceClient, *},
};
use futures::TryStreamExt;
use tonic::Status;

use crate::support::*;

#[derive(Clone)]
pub struct Person {
    pub user: String,
    pub sessions: SessionServiceClient<Authorized>,
    pub memories: MemoryServiceClient<Authorized>,
    pub artifacts: ArtifactServiceClient<Authorized>,
    pub admin: AdminServiceClient<Authorized>,
}

impl Person {
    pub fn at(process: &Process, user: &str) -> Self {
        Self::across([process; 3], user)
    }

    pub fn across(processes: [&Process; 3], user: &str) -> Self {
        Self::through(processes.map(|process| process.channel(ADMIN_KEY)), user)
    }

    pub fn with_key(process: &Process, key: &str, user: &str) -> Self {
        Self::through([(); 3].map(|()| process.channel(key)), user)
    }

    fn through([session, memory, artifact]: [Authorized; 3], user: &str) -> Self {
        Self {
            user: user.into(),
            admin: sized!(AdminServiceClient::new(session.clone())),
            sessions: SessionServiceClient::new(session),
            memories: MemoryServiceClient::new(memory),
            artifacts: ArtifactServiceClient::new(artifact),
        }
    }

    pub fn key(&self, session: &str) -> (String, String, String) {
        ("app".into(), self.user.clone(), session.into())
    }

    /// Puts `words` in every home: an event, session and user state, a turn, a fact, and a small and a large file.
    pub async fn fill(&self, session: &str, words: &str) -> Result<(), Status> {
        self.create(session).await?;
        let event = Event {
            invocation: format!("{session}-run"),
            state_delta: [("note".into(), text(words)), ("user:note".into(), text(words))].into(),
            provider: Some(ProviderHandles { interaction_id: format!("handle-{session}"), ..Default::default() }),
            ..said(&uuid::Uuid::new_v4().to_string(), &format!("I said {words}"))
        };
        self.append(session, event).await?;
        self.ingest(session).await?;
        self.remember(NewMemory { text: format!("A fact: {words}"), ..Default::default() }).await?;
        self.save(session, "small.txt", words).await?;
        self.save(session, "user:large.txt", &large(words)).await
    }

    pub async fn create(&self, session: &str) -> Result<(), Status> {
        let (app, user, session) = self.key(session);
        let request = CreateSessionRequest { app, user, session, ..Default::default() };
        self.sessions.clone().create_session(request).await.map(drop)
    }

    pub fn appending(&self, session: &str, event: Event) -> AppendEventRequest {
        let (app, user, session) = self.key(session);
        AppendEventRequest { app, user, session, event: Some(event), ..Default::default() }
    }

    pub async fn append(&self, session: &str, event: Event) -> Result<(), Status> {
        self.sessions.clone().append_event(self.appending(session, event)).await.map(drop)
    }

    pub async fn get(&self, session: &str) -> Result<GetSessionResponse, Status> {
        let (app, user, session) = self.key(session);
        let request = GetSessionRequest { app, user, session, ..Default::default() };
        Ok(self.sessions.clone().get_session(request).await?.into_inner())
    }

    pub async fn delete(&self, session: &str, cascade: bool) {
        let (app, user, session) = self.key(session);
        self.sessions.clone().delete_session(DeleteSessionRequest { app, user, session, cascade }).await.unwrap();
    }

    pub async fn ingest(&self, session: &str) -> Result<(), Status> {
        let (app, user, session) = self.key(session);
        let request = IngestSessionRequest { app, user, session, options: None };
        self.memories.clone().ingest_session(request).await.map(drop)
    }

    pub async fn remember(&self, memory: NewMemory) -> Result<(), Status> {
        let (app, user, _) = self.key("");
        let request = AddMemoriesRequest { app, user, app_wide: false, memories: vec![memory] };
        self.memories.clone().add_memories(request).await.map(drop)
    }

    /// The texts that a search finds, sorted.
    pub async fn search(&self, query: &str) -> Vec<String> {
        let (app, user, _) = self.key("");
        let request = SearchMemoriesRequest { app, user, query: query.into(), ..Default::default() };
        let hits = self.memories.clone().search_memories(request).await.unwrap().into_inner().hits;
        let mut texts: Vec<_> = hits.into_iter().map(|hit| hit.memory.unwrap().text).collect();
        texts.sort();
        texts
    }

    pub fn saving(&self, session: &str, name: &str, text: &str) -> SaveArtifactRequest {
        let ((app, user, session), content) = (self.key(session), Some(Content::Text(text.into())));
        SaveArtifactRequest { app, user, session, name: name.into(), content, ..Default::default() }
    }

    pub async fn save(&self, session: &str, name: &str, text: &str) -> Result<(), Status> {
        self.artifacts.clone().save_artifact(self.saving(session, name, text)).await.map(drop)
    }

    /// The latest version's text, if there is one.
    pub async fn load(&self, session: &str, name: &str) -> Option<String> {
        let (app, user, session) = self.key(session);
        let request = LoadArtifactRequest { app, user, session, name: name.into(), ..Default::default() };
        match self.artifacts.clone().load_artifact(request).await.map(|reply| reply.into_inner().content) {
            Ok(Some(load_artifact_response::Content::Text(text))) => Some(text),
            other => {
                refused(other, tonic::Code::NotFound, "ARTIFACT_NOT_FOUND");
                None
            }
        }
    }

    pub async fn export(&self) -> Result<Vec<ExportItem>, Status> {
        let (app, user, _) = self.key("");
        let items = self.admin.clone().export_user(ExportUserRequest { app, user, services: Vec::new() }).await?;
        items.into_inner().try_collect().await
    }

    pub async fn import(&self, items: Vec<ExportItem>) -> Result<Vec<Count>, Status> {
        use import_user_request::{End, Part, Start};
        let (app, user, _) = self.key("");
        let start = Part::Start(Start { app, user, services: Vec::new() });
        let parts = [start].into_iter().chain(items.into_iter().map(Part::Item)).chain([Part::End(End {})]);
        let requests: Vec<_> = parts.map(|part| ImportUserRequest { part: Some(part) }).collect();
        Ok(self.admin.clone().import_user(futures::stream::iter(requests)).await?.into_inner().counts)
    }

    pub async fn erase(&self, begin_only: bool) -> Result<ErasureReceipt, Status> {
        let (app, user, _) = self.key("");
        let request = EraseUserRequest { app, user, services: Vec::new(), begin_only };
        Ok(self.admin.clone().erase_user(request).await?.into_inner())
    }

    pub async fn usage(&self) -> Vec<Usage> {
        let (app, user, _) = self.key("");
        let request = GetUsageRequest { app, user, services: Vec::new() };
        self.admin.clone().get_usage(request).await.unwrap().into_inner().usage
    }

    /// Every page of the jobs in `services`, or in all.
    pub async fn jobs(&self, services: &[Service], unfinished_only: bool) -> Vec<Job> {
        let ((app, user, _), services) = (self.key(""), services.iter().map(|&service| service.into()).collect());
        let mut request = ListJobsRequest { app, user, services, unfinished_only, page_size: 3, ..Default::default() };
        let mut all = Vec::new();
        loop {
            let page = self.admin.clone().list_jobs(request.clone()).await.unwrap().into_inner();
            all.extend(page.jobs);
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                return all;
            }
        }
    }

    pub async fn until_jobs_end(&self) {
        eventually("the jobs end", || async { self.jobs(&[], true).await.is_empty().then_some(()) }).await;
    }

    /// Asks for this user's audit records.
    pub fn auditing(&self) -> ListAuditRecordsRequest {
        ListAuditRecordsRequest { app: "app".into(), user: self.user.clone(), ..Default::default() }
    }

    /// Every page.
    pub async fn audit(&self, mut request: ListAuditRecordsRequest) -> Result<Vec<AuditRecord>, Status> {
        let mut all = Vec::new();
        loop {
            let page = self.admin.clone().list_audit_records(request.clone()).await?.into_inner();
            all.extend(page.records);
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                return Ok(all);
            }
        }
    }

    /// Waits until `count` of the records are `wanted`, and returns those.
    pub async fn until_audited(
        &self,
        request: ListAuditRecordsRequest,
        count: usize,
        wanted: impl Fn(&AuditRecord) -> bool,
    ) -> Vec<AuditRecord> {
        eventually("the calls are in the audit trail", || async {
            let found: Vec<_> = self.audit(request.clone()).await.unwrap().into_iter().filter(&wanted).collect();
            (found.len() >= count).then_some(found)
        })
        .await
    }
}

/// Enough of `words` to go to the object store.
pub fn large(words: &str) -> String {
    format!("{words} ").repeat(100_000 / words.len())
}
