//! A context's way to artifacts and memory.

use ctxstore_proto::{
    artifact::{DownloadArtifactRequest, ListArtifactsRequest, SaveArtifactRequest},
    memory::{Hit, IngestResponse, IngestSessionRequest, SearchMemoriesRequest},
};

use super::{Context, ENDED};
use crate::{Content, Result, retry};

impl Context {
    /// Saves a new version, and records it on the next event. A name that starts with `user:` spans sessions.
    pub async fn save_artifact(&self, name: &str, content: Content) -> Result<i64> {
        self.save_artifact_with(SaveArtifactRequest { name: name.into(), ..Default::default() }, content).await
    }

    /// Like `save_artifact`, with the name, metadata, category and retention in `request`.
    pub async fn save_artifact_with(&self, request: SaveArtifactRequest, content: Content) -> Result<i64> {
        if self.has_ended() {
            return Err(ENDED);
        }
        let ((app, user, session), name) = (self.session.key(), request.name.clone());
        let saved = self.session.client.save(SaveArtifactRequest { app, user, session, ..request }, content).await?;
        let version = saved.artifact.unwrap_or_default().version();
        let mut live = self.run.live.lock();
        live.saved.entry(name).and_modify(|known| *known = version.max(*known)).or_insert(version);
        Ok(version)
    }

    /// The latest version, unless one is given.
    pub async fn load_artifact(&self, name: &str, version: Option<i64>) -> Result<Option<Content>> {
        let (app, user, session) = self.session.key();
        let request = DownloadArtifactRequest { app, user, session, name: name.into(), version, ..Default::default() };
        match self.session.client.download(request).await {
            Err(error) if error.is("ARTIFACT_NOT_FOUND") => Ok(None),
            download => download?.into_content().await.map(Some),
        }
    }

    /// The names of the session's artifacts and the user's.
    pub async fn list_artifacts(&self) -> Result<Vec<String>> {
        let (app, user, session) = self.session.key();
        let mut request = ListArtifactsRequest { app, user, session, names_only: true, ..Default::default() };
        let mut names = Vec::new();
        loop {
            let page = retry!(self.session.client, artifacts.list_artifacts(request.clone()))?;
            names.extend(page.artifacts.into_iter().map(|artifact| artifact.name));
            if page.next_page_token.is_empty() {
                return Ok(names);
            }
            request.page_token = page.next_page_token;
        }
    }

    /// The user's best matches, best first.
    pub async fn search_memory(&self, query: &str) -> Result<Vec<Hit>> {
        let (app, user, _) = self.session.key();
        let request = SearchMemoriesRequest { app, user, query: query.into(), ..Default::default() };
        Ok(retry!(self.session.client, memories.search_memories(request))?.hits)
    }

    /// Remembers the session's events so far. Calling it again costs only the new ones.
    pub async fn add_session_to_memory(&self) -> Result<IngestResponse> {
        let (app, user, session) = self.session.key();
        retry!(self.session.client, memories.ingest_session(IngestSessionRequest { app, user, session, options: None }))
    }
}
