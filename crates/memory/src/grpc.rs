//! The contract's calls: each authorizes a scope, hands the work on and notes its counts.

use ctxstore_platform::{Admin, Call, Error, Read, Reply, Result, Scope, Write, check};
use ctxstore_proto::memory::{memory_service_server::MemoryService, *};
use tonic::{Request, Response};

use crate::{
    Memories,
    filter::Filter,
    ingest::{Batch, Options},
    screen,
};

fn reader(call: &Call, app: &str, user: &str, app_wide: bool) -> Result<Scope<Read>> {
    if app_wide { no_user(call.app_wide(app)?, user) } else { call.user(app, user) }
}

fn writer(call: &Call, app: &str, user: &str, app_wide: bool) -> Result<Scope<Write>> {
    if app_wide { no_user(call.app_wide::<Admin>(app)?.as_write(), user) } else { call.user(app, user) }
}

fn no_user<A>(scope: Scope<A>, user: &str) -> Result<Scope<A>> {
    if user.is_empty() { Ok(scope) } else { Err(Error::invalid("user", "must be empty if app_wide is set")) }
}

fn ingested(call: &Call, reply: IngestResponse) -> Reply<IngestResponse> {
    call.step().number("added", reply.added).number("known", reply.known).number("retired", reply.retired);
    Ok(Response::new(reply))
}

fn revision(call: &Call, memory: &crate::memory::Memory, app_wide: bool) -> Reply<Memory> {
    call.step().number("revision", memory.revision);
    Ok(Response::new(memory.to_wire(app_wide)))
}

fn listed(call: &Call, page: ListMemoriesResponse) -> Reply<ListMemoriesResponse> {
    call.step().number("memories", page.memories.len());
    Ok(Response::new(page))
}

fn forgotten(call: &Call, forgotten: i64) -> Reply<ForgetResponse> {
    call.step().number("forgotten", forgotten);
    Ok(Response::new(ForgetResponse { forgotten }))
}

#[async_trait::async_trait]
impl MemoryService for Memories {
    async fn ingest_events(&self, request: Request<IngestEventsRequest>) -> Reply<IngestResponse> {
        let (call, request) = Call::of(request, "memory.ingest")?;
        let scope = call.user::<Write>(&request.app, &request.user)?;
        let session = if request.session.is_empty() { "" } else { call.session(&request.session)? };
        let options = Options::new(request.options, self.platform.policy(&scope), self.platform.chat.is_some())?;
        let batch =
            Batch { session, events: &request.events, encoding: check::encoding(request.encoding)?, read: None };
        let mut reply = IngestResponse::default();
        self.ingest(&call, &scope, batch, &options, &mut reply).await?;
        ingested(&call, reply)
    }

    async fn ingest_session(&self, request: Request<IngestSessionRequest>) -> Reply<IngestResponse> {
        let (call, request) = Call::of(request, "memory.ingest")?;
        let scope = call.user::<Write>(&request.app, &request.user)?;
        let session = call.session(&request.session)?;
        let options = Options::new(request.options, self.platform.policy(&scope), self.platform.chat.is_some())?;
        ingested(&call, self.ingest_stored(&call, &scope, session, &options).await?)
    }

    async fn add_memories(&self, request: Request<AddMemoriesRequest>) -> Reply<AddMemoriesResponse> {
        let (call, request) = Call::of(request, "memory.add")?;
        let scope = writer(&call, &request.app, &request.user, request.app_wide)?;
        let memories = self.add(&call, &scope, request.memories).await?;
        let created = memories.iter().filter(|added| added.created).count();
        call.step().number("memories", memories.len()).number("created", created);
        Ok(Response::new(AddMemoriesResponse { memories }))
    }

    async fn search_memories(&self, request: Request<SearchMemoriesRequest>) -> Reply<SearchMemoriesResponse> {
        let (call, mut request) = Call::of(request, "memory.search")?;
        let scope = reader(&call, &request.app, &request.user, request.app_wide)?;
        if request.app_wide && request.user_only {
            return Err(Error::invalid("user_only", "cannot be set along with app_wide").into());
        }
        request.query = screen::query(self.platform.policy(&scope), &request.query);
        Ok(Response::new(self.search(&call, &scope, &request).await?))
    }

    async fn get_memory(&self, request: Request<GetMemoryRequest>) -> Reply<Memory> {
        let (call, request) = Call::of(request, "memory.get")?;
        let scope = reader(&call, &request.app, &request.user, request.app_wide)?;
        let memory = self.get(&scope, check::id("id", &request.id)?, screen::time("as_of", request.as_of)?).await?;
        revision(&call, &memory, request.app_wide)
    }

    async fn list_memories(&self, request: Request<ListMemoriesRequest>) -> Reply<ListMemoriesResponse> {
        let (call, request) = Call::of(request, "memory.list")?;
        let scope = reader(&call, &request.app, &request.user, request.app_wide)?;
        listed(&call, self.list(&scope, &request).await?)
    }

    async fn list_memory_revisions(&self, request: Request<ListMemoryRevisionsRequest>) -> Reply<ListMemoriesResponse> {
        let (call, request) = Call::of(request, "memory.list_revisions")?;
        let scope = reader(&call, &request.app, &request.user, request.app_wide)?;
        listed(&call, self.revisions(&scope, &request).await?)
    }

    async fn correct_memory(&self, request: Request<CorrectMemoryRequest>) -> Reply<Memory> {
        let (call, request) = Call::of(request, "memory.correct")?;
        let scope = writer(&call, &request.app, &request.user, request.app_wide)?;
        revision(&call, &self.correct(&call, &scope, &request).await?, request.app_wide)
    }

    async fn roll_back_memory(&self, request: Request<RollBackMemoryRequest>) -> Reply<Memory> {
        let (call, request) = Call::of(request, "memory.roll_back")?;
        let scope = writer(&call, &request.app, &request.user, request.app_wide)?;
        let memory = self.roll_back(&call, &scope, check::id("id", &request.id)?, request.revision).await?;
        revision(&call, &memory, request.app_wide)
    }

    async fn delete_memory(&self, request: Request<DeleteMemoryRequest>) -> Reply<ForgetResponse> {
        let (call, request) = Call::of(request, "memory.delete")?;
        let scope = writer(&call, &request.app, &request.user, request.app_wide)?;
        forgotten(&call, self.delete(&scope, check::id("id", &request.id)?).await?)
    }

    async fn forget_memories(&self, request: Request<ForgetMemoriesRequest>) -> Reply<ForgetResponse> {
        let (call, request) = Call::of(request, "memory.forget")?;
        let scope = writer(&call, &request.app, &request.user, request.app_wide)?;
        forgotten(&call, self.forget(&scope, &Filter::new(request.filter.as_ref())?, request.all).await?)
    }
}
