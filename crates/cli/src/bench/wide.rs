//! Every call at its usual size and at ten times that, to find whatever grows faster than its job.

use std::collections::BTreeMap;

use ctxstore_client::{Session, value};
use ctxstore_proto::{
    admin::*,
    artifact::*,
    common::{Encoding, Event, Part, part},
    memory::*,
    session::*,
};
use futures::{StreamExt, TryStreamExt, stream};

use super::{Bench, artifacts, data::Talk, memory, sessions, timing::Times};

const ROUNDS: usize = 3;

/// The times of one user's life, by call, in the order of first use.
#[derive(Default)]
struct Log {
    order: Vec<&'static str>,
    times: BTreeMap<(&'static str, usize), Times>,
    scale: usize,
}

impl Log {
    async fn time<T, E: Into<anyhow::Error>>(
        &mut self,
        name: &'static str,
        call: impl Future<Output = Result<T, E>>,
    ) -> anyhow::Result<T> {
        if !self.order.contains(&name) {
            self.order.push(name);
        }
        self.times.entry((name, self.scale)).or_default().take(call).await.map_err(|error| error.into().context(name))
    }
}

/// A request for this session's app and user.
macro_rules! of {
    ($session:expr, $request:ident { $($field:ident: $value:expr),* }) => {{
        #[allow(clippy::needless_update)]
        let request = $request { app: $session.app.clone(), user: $session.user.clone(), $($field: $value,)* ..Default::default() };
        request
    }};
}

pub async fn everything(bench: &Bench) -> anyhow::Result<()> {
    let mut log = Log::default();
    for scale in [1, 10].repeat(ROUNDS) {
        log.scale = scale;
        let (session, mut talk) = (bench.stranger(), Talk::new());
        session_calls(&mut log, &session, &mut talk).await?;
        memory_calls(&mut log, &session, &mut talk).await?;
        artifact_calls(&mut log, &session).await?;
        whole_user_calls(&mut log, &session, &bench.stranger(), &talk.invocation()).await?;
    }
    for name in log.order {
        for scale in [1, 10] {
            bench.report(log.times.remove(&(name, scale)).unwrap_or_default().row(format!("{name} x{scale}")));
        }
    }
    Ok(())
}

async fn session_calls(log: &mut Log, s: &Session, talk: &mut Talk) -> anyhow::Result<()> {
    let (n, mut stub, id) = (log.scale, s.client.sessions(), || s.id.clone());
    let mut keys = |prefix: &str, count| -> anyhow::Result<_> {
        (0..count).map(|i| Ok((format!("{prefix}{i}"), value::encode(&talk.text(15))?))).collect()
    };
    let (state, set) = (keys("key", 100 * n)?, keys("user:key", 20 * n)?);
    log.time(
        "CreateSession, 100 keys",
        stub.create_session(of!(s, CreateSessionRequest { session: id(), state: state })),
    )
    .await?;
    log.time("UpdateState, 20 keys", stub.update_state(of!(s, UpdateStateRequest { set: set }))).await?;
    log.time("GetState, 20 keys", stub.get_state(of!(s, GetStateRequest {}))).await?;
    let title = Some(talk.text(5 * n));
    log.time("UpdateSession", stub.update_session(of!(s, UpdateSessionRequest { session: id(), title: title })))
        .await?;
    let mut long = Event { author: "agent".into(), invocation: "long".into(), ..Default::default() };
    long.parts.push(Part { kind: Some(part::Kind::Text(talk.text(1500 * n))), ..Default::default() });
    log.time("AppendEvent, 10 KB of text", s.append(long)).await?;
    log.time("AppendEvents, 200 events", stub.append_events(talk.batch(s, 200 * n))).await?;
    log.time("GetSession, 200 events", sessions::read(s, 200 * n as i64, Encoding::AdkPython)).await?;
    let encoding = Encoding::AdkTypescript.into();
    log.time(
        "ListEvents, 200 translated",
        stub.list_events(of!(s, ListEventsRequest { session: id(), encoding: encoding })),
    )
    .await?;
    let options = WindowOptions { last_turns: 10, ..Default::default() };
    log.time("GetWindow, first of 200 events", sessions::window(s, options.clone())).await?;
    log.time("GetWindow, again", sessions::window(s, options)).await?;
    let watch =
        async { stub.watch_session(of!(s, WatchSessionRequest { session: id() })).await?.into_inner().message().await };
    log.time("WatchSession, first reply", watch).await?;
    let summary = talk.text(100);
    let compact = of!(s, CompactSessionRequest { session: id(), summary: summary, keep_recent_turns: Some(2) });
    log.time("CompactSession, 200 events", stub.compact_session(compact)).await?;

    sessions::crowd(s, 20 * n).await?;
    log.time("ListSessions, 10 with state", sessions::list(s, 10 * n as i32, true)).await
}

async fn memory_calls(log: &mut Log, s: &Session, talk: &mut Talk) -> anyhow::Result<()> {
    let (n, mut stub) = (log.scale, s.client.memories());
    let ingest = of!(s, IngestSessionRequest { session: s.id.clone() });
    log.time("IngestSession, 200 events", stub.ingest_session(ingest.clone())).await?;
    log.time("IngestSession, again", stub.ingest_session(ingest)).await?;
    let events = Talk::new().events(40 * n);
    let ingest =
        of!(s, IngestEventsRequest { session: "other".into(), events: events, encoding: Encoding::AdkPython.into() });
    log.time("IngestEvents, 40 events", stub.ingest_events(ingest)).await?;
    let id = log.time("AddMemories, 10 facts", memory::add(s, memory::facts(talk, 10 * n))).await?.remove(0);
    memory::settle(s).await?;
    log.time("SearchMemories, 6 words", memory::find(s, talk.text(6 * n))).await?;
    log.time("GetMemory", stub.get_memory(of!(s, GetMemoryRequest { id: id.clone() }))).await?;
    log.time("ListMemories, 100", stub.list_memories(of!(s, ListMemoriesRequest { page_size: 100 * n as i32 })))
        .await?;
    let text = talk.text(20 * n);
    log.time(
        "CorrectMemory, 20 words",
        stub.correct_memory(of!(s, CorrectMemoryRequest { id: id.clone(), text: text })),
    )
    .await?;
    log.time("RollBackMemory", stub.roll_back_memory(of!(s, RollBackMemoryRequest { id: id.clone(), revision: 1 })))
        .await?;
    log.time("ListMemoryRevisions", stub.list_memory_revisions(of!(s, ListMemoryRevisionsRequest { id: id.clone() })))
        .await?;
    log.time("DeleteMemory", stub.delete_memory(of!(s, DeleteMemoryRequest { id: id }))).await?;
    let filter = Some(Filter { sessions: vec!["other".into()], ..Default::default() });
    log.time("ForgetMemories, 20", stub.forget_memories(of!(s, ForgetMemoriesRequest { filter: filter })))
        .await
        .map(drop)
}

async fn artifact_calls(log: &mut Log, s: &Session) -> anyhow::Result<()> {
    let (n, mut stub, id) = (log.scale, s.client.artifacts(), || s.id.clone());
    for i in 0..20 * n {
        log.time("SaveArtifact, 1 KiB among 20", artifacts::save(s, &format!("note{i}"), artifacts::noise(1 << 10)))
            .await?;
        artifacts::save(s, "draft", artifacts::noise(100)).await?;
    }
    log.time("SaveArtifact, 200 KiB", artifacts::save(s, "photo", artifacts::noise((200 * n) << 10))).await?;
    log.time("LoadArtifact, 200 KiB", artifacts::load(s, "photo")).await?;
    log.time("UploadArtifact, 5 MiB", artifacts::upload(s, "film", &artifacts::noise(1 << 20), 5 * n)).await?;
    log.time("DownloadArtifact, 5 MiB", artifacts::download(s, "film", 5 * n)).await?;
    let (draft, page_size) = (|| "draft".to_owned(), 1000);
    log.time(
        "GetArtifactVersion",
        stub.get_artifact_version(of!(s, GetArtifactVersionRequest { session: id(), name: draft() })),
    )
    .await?;
    log.time(
        "ListArtifacts, 20",
        stub.list_artifacts(of!(s, ListArtifactsRequest { session: id(), page_size: page_size })),
    )
    .await?;
    let versions = of!(s, ListArtifactVersionsRequest { session: id(), name: draft(), page_size: page_size });
    log.time("ListArtifactVersions, 20", stub.list_artifact_versions(versions)).await?;
    log.time(
        "DeleteArtifact, 20 versions",
        stub.delete_artifact(of!(s, DeleteArtifactRequest { session: id(), name: draft() })),
    )
    .await
    .map(drop)
}

async fn whole_user_calls(log: &mut Log, s: &Session, copy: &Session, invocation: &str) -> anyhow::Result<()> {
    let (mut sessions, mut admin, id) = (s.client.sessions(), s.client.admin(), || s.id.clone());
    let fork =
        of!(s, ForkSessionRequest { session: id(), before_invocation: invocation.into(), new_session: "fork".into() });
    log.time("ForkSession, 200 events", sessions.fork_session(fork)).await?;
    let rewind = of!(s, RewindSessionRequest { session: id(), before_invocation: invocation.into() });
    log.time("RewindSession, 200 events", sessions.rewind_session(rewind)).await?;
    log.time(
        "DeleteSession, 200 events",
        sessions.delete_session(of!(s, DeleteSessionRequest { session: "fork".into() })),
    )
    .await?;
    log.time("GetUsage", admin.get_usage(of!(s, GetUsageRequest {}))).await?;
    log.time("ListJobs", admin.list_jobs(of!(s, ListJobsRequest {}))).await?;
    log.time(
        "ListAuditRecords, 50",
        admin.list_audit_records(of!(s, ListAuditRecordsRequest { page_size: 50 * log.scale as i32 })),
    )
    .await?;

    let export =
        async { admin.export_user(of!(s, ExportUserRequest {})).await?.into_inner().try_collect::<Vec<_>>().await };
    let items = log.time("ExportUser, all of the above", export).await?;
    use import_user_request::{End, Part, Start};
    let parts = [Part::Start(of!(copy, Start {}))]
        .into_iter()
        .chain(items.into_iter().map(Part::Item))
        .chain([Part::End(End {})]);
    log.time("ImportUser", admin.import_user(stream::iter(parts).map(|part| ImportUserRequest { part: Some(part) })))
        .await?;
    log.time("EraseUser", admin.erase_user(of!(copy, EraseUserRequest {}))).await.map(drop)
}
