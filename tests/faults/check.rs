//! Reads everything back through the services, and compares it with what was acknowledged.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use ctxstore_proto::{artifact::*, common::Value, memory::ListMemoriesRequest, session::*};
use futures::{StreamExt, TryStreamExt, stream};
use tonic::{Code, Status};

use crate::{
    fleet::{Fleet, Stubs},
    history::{Broken, History, Record},
    support::{eventually, text},
    write::*,
};

/// What a session or a file must hold.
#[derive(Default)]
struct Item<'a> {
    writes: Vec<&'a Record>,
    deleted: bool,
    summaries: usize,
}

/// By client and number. The shared ones of an app stand under its first client.
type Items<'a> = BTreeMap<(u32, u32), Item<'a>>;
/// The writes that memories came from, and the origins that were forgotten.
type Memories = (Vec<(Origin, Write)>, BTreeSet<Origin>);
type Values = HashMap<String, Value>;

#[derive(Default)]
struct Expected<'a> {
    sessions: Items<'a>,
    files: Items<'a>,
    /// By client.
    memories: BTreeMap<u32, Memories>,
}

impl<'a> Expected<'a> {
    fn of(records: &'a [Record]) -> Self {
        let mut all = Self::default();
        for record @ Record { write, .. } in records {
            let key = |item| (if item == SHARED { write.client % APPS } else { write.client }, item);
            let (memories, forgotten) = all.memories.entry(write.client).or_default();
            match write.op {
                Op::CreateSession(session) => _ = all.sessions.entry(key(session)).or_default(),
                Op::Append { session, .. } => all.sessions.entry(key(session)).or_default().writes.push(record),
                Op::Compact(session) => all.sessions.entry(key(session)).or_default().summaries += 1,
                Op::DeleteSession(session) => all.sessions.entry(key(session)).or_default().deleted = true,
                Op::AddMemory => memories.push((Origin::Fact(write.serial), *write)),
                Op::IngestEvent { feed } => memories.push((Origin::Feed(feed), *write)),
                Op::IngestSession(session) => {
                    let appends = &all.sessions[&key(session)].writes;
                    memories.extend(appends.iter().map(|append| (Origin::Session(session), append.write)));
                }
                Op::Forget(origin) => _ = forgotten.insert(origin),
                Op::Save { file, .. } => all.files.entry(key(file)).or_default().writes.push(record),
                Op::DeleteFile(file) => all.files.entry(key(file)).or_default().deleted = true,
            }
        }
        for item in all.sessions.values_mut().chain(all.files.values_mut()) {
            item.writes.sort_by_key(|record| record.reply);
        }
        all
    }
}

/// The state that these appends leave, in the keys that `wanted` picks.
fn fold<'a>(appends: impl Iterator<Item = &'a Record>, wanted: impl Fn(&str) -> bool) -> Values {
    let mut state = Values::new();
    for (key, value) in appends.flat_map(|record| record.write.changes()).filter(|(key, _)| wanted(key)) {
        match value {
            Some(value) => state.insert(key, text(&value)),
            None => state.remove(&key),
        };
    }
    state
}

struct Checker<'a> {
    fleet: &'a Fleet,
    history: &'a History,
}

pub async fn check(fleet: &Fleet, history: &History, records: &[Record]) {
    let (checker, expected) = (Checker { fleet, history }, Expected::of(records));
    const JOBS: &str = "SELECT count(*) FROM (TABLE ctx_session.jobs UNION ALL TABLE ctx_memory.jobs) j
        WHERE state IN ('queued', 'running')";
    checker.none_left("the background jobs end", JOBS).await;
    let checker = &checker;
    let sessions = stream::iter(&expected.sessions).map(|(&key, item)| checker.session(key, item));
    let files = stream::iter(&expected.files).map(|(&key, item)| checker.file(key, item));
    let memories = stream::iter(&expected.memories).map(|(&client, (all, gone))| checker.memories(client, all, gone));
    let read = async {
        sessions.buffer_unordered(4).try_collect::<()>().await?;
        checker.shared_state(&expected.sessions, records).await?;
        memories.buffer_unordered(4).try_collect::<()>().await?;
        checker.orphans(&expected.files).await;
        // After the sweep, so that bytes that it should have spared are missed.
        files.buffer_unordered(8).try_collect::<()>().await
    };
    read.await.unwrap_or_else(|status| history.note(Broken::NoRecovery, format!("a read failed: {status}")));
}

impl Checker<'_> {
    fn stubs(&self, client: u32) -> Stubs {
        self.fleet.directory.side(client as usize % 2)
    }

    fn require(&self, holds: bool, broken: Broken, what: impl FnOnce() -> String) {
        if !holds {
            self.history.note(broken, what());
        }
    }

    async fn none_left(&self, what: &str, sql: &str) {
        eventually(what, || async { self.fleet.postgres.count(sql).await.filter(|&left| left == 0) }).await;
    }

    /// The stored numbers run from `first` without a gap, and each was given to one write. A write that was
    /// acknowledged before another was sent has the lower one.
    fn numbering(&self, what: &str, item: &Item, first: i64, stored: &[i64]) {
        let (count, expected) = (stored.len(), item.writes.len());
        self.require(count >= expected, Broken::Lost, || format!("{what} has {count} of {expected}"));
        self.require(count <= expected, Broken::Doubled, || format!("{what} has {count} for {expected}"));
        let gapless = stored.iter().copied().eq(first..first + count as i64);
        self.require(gapless, Broken::OutOfOrder, || format!("{what} has a gap"));
        let mut latest = 0;
        for (number, record) in (first..).zip(&item.writes) {
            latest = latest.max(record.sent);
            if record.reply != number || record.acknowledged < latest {
                return self.history.note(Broken::OutOfOrder, format!("{what} has {record:?} as number {number}"));
            }
        }
    }

    async fn session(&self, (client, number): (u32, u32), item: &Item<'_>) -> Result<(), Status> {
        let (app, user, session) = (app(client), user(client, number), Origin::Session(number).name());
        let (what, mut sessions) = (format!("{app}/{user}/{session}"), self.stubs(client).sessions);
        let mut more = ListEventsRequest { app, user, session, ..Default::default() };
        let ListEventsRequest { app, user, session, .. } = more.clone();
        let got = match sessions.get_session(GetSessionRequest { app, user, session, ..Default::default() }).await {
            Err(status) if status.code() == Code::NotFound => {
                self.require(item.deleted, Broken::Lost, || format!("{what} is gone"));
                return Ok(());
            }
            got => got?.into_inner(),
        };
        self.require(!item.deleted, Broken::Returned, || format!("{what} was deleted"));
        let mut events = got.events;
        more.page_token = got.next_page_token;
        while !more.page_token.is_empty() {
            let page = sessions.list_events(more.clone()).await?.into_inner();
            events.extend(page.events);
            more.page_token = page.next_page_token;
        }

        let summaries = events.extract_if(.., |event| event.summary.is_some()).count();
        self.require(summaries >= item.summaries, Broken::Lost, || format!("{what} lacks its summary"));
        self.require(summaries <= item.summaries, Broken::Doubled, || format!("{what} has {summaries} summaries"));
        self.numbering(&what, item, 1, &events.iter().map(|event| event.sequence).collect::<Vec<_>>());
        for record in &item.writes {
            let (stored, mut sent) = (events.get(record.reply as usize - 1), record.write.event());
            (sent.sequence, sent.time) = (record.reply, stored.and_then(|event| event.time));
            self.require(stored == Some(&sent), Broken::Lost, || format!("{what} has {stored:?} for {record:?}"));
        }

        let own = |key: &str| !key.starts_with("user:") && !key.starts_with("app:");
        let mut state = got.session.unwrap().state.unwrap_or_default().values;
        state.retain(|key, _| own(key));
        self.require(state == fold(item.writes.iter().copied(), own), Broken::State, || format!("{what}: {state:?}"));
        Ok(())
    }

    async fn shared_state(&self, sessions: &Items<'_>, records: &[Record]) -> Result<(), Status> {
        let read = async |client, user| {
            let request = GetStateRequest { app: app(client), user, ..Default::default() };
            self.stubs(client).sessions.get_state(request).await.map(|state| state.into_inner().values)
        };
        let mut users = BTreeMap::<_, Vec<&Record>>::new();
        for (&(client, session), item) in sessions {
            users.entry((client, user(client, session))).or_default().extend(&item.writes);
        }
        for ((client, user), appends) in users {
            let mut state = read(client, user.clone()).await?;
            state.retain(|key, _| !key.starts_with("app:"));
            let expected = fold(appends.into_iter(), |key| key.starts_with("user:"));
            self.require(state == expected, Broken::State, || format!("{user}: {state:?} for {expected:?}"));
        }
        for app in 0..APPS {
            let mut state = read(app, String::new()).await?;
            let appends = records.iter().filter(|record| record.write.client % APPS == app);
            let expected = fold(appends, |key| key.starts_with("app:c"));
            // Each write of it also set its client's own key, so it must equal one of those.
            let last = state.remove("app:last");
            let agrees = last.map_or(expected.is_empty(), |last| expected.values().any(|value| *value == last));
            self.require(agrees && state == expected, Broken::State, || format!("app {app}: {state:?}"));
        }
        Ok(())
    }

    async fn memories(&self, client: u32, all: &[(Origin, Write)], gone: &BTreeSet<Origin>) -> Result<(), Status> {
        let (app, user) = (app(client), user(client, 0));
        let mut request = ListMemoriesRequest { app, user, include_retired: true, ..Default::default() };
        let mut stored = HashMap::<String, i64>::new();
        loop {
            let page = self.stubs(client).memories.list_memories(request.clone()).await?.into_inner();
            // A repeat would be a second memory with the text, or a second revision.
            page.memories.into_iter().for_each(|memory| *stored.entry(memory.text).or_default() += memory.revision);
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                break;
            }
        }
        for (origin, write) in all {
            match (stored.remove(&write.text()), gone.contains(origin)) {
                (Some(1), false) | (None, true) => {}
                (Some(_), true) => self.history.note(Broken::Returned, format!("the memory of {write:?}")),
                (Some(_), false) => self.history.note(Broken::Doubled, format!("the memory of {write:?}")),
                (None, false) => self.history.note(Broken::Lost, format!("the memory of {write:?}")),
            }
        }
        self.require(stored.is_empty(), Broken::Doubled, || format!("memories that nobody wrote: {stored:?}"));
        for side in 0..2 {
            eventually("every memory has its vector", || async {
                let found = search(self.fleet.directory.side(side), client, None).await.ok()?;
                (found.missing_vectors == 0 && found.words_only.is_empty()).then_some(())
            })
            .await;
        }
        Ok(())
    }

    async fn file(&self, (client, number): (u32, u32), item: &Item<'_>) -> Result<(), Status> {
        let (app, user, name) = (app(client), user(client, number), file_name(number));
        let (what, mut artifacts) = (format!("{app}/{user}/{name}"), self.stubs(client).artifacts);
        let mut request = ListArtifactVersionsRequest { app, user, name, names_only: true, ..Default::default() };
        let mut versions = Vec::new();
        loop {
            let page = artifacts.list_artifact_versions(request.clone()).await?.into_inner();
            versions.extend(page.versions.iter().map(ArtifactVersion::version));
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                break;
            }
        }
        if item.deleted {
            self.require(versions.is_empty(), Broken::Returned, || format!("{what} was deleted"));
            return Ok(());
        }
        self.numbering(&what, item, 0, &versions);
        for record in item.writes.iter().filter(|record| versions.binary_search(&record.reply).is_ok()) {
            let (ListArtifactVersionsRequest { app, user, name, .. }, version) = (request.clone(), Some(record.reply));
            let download = DownloadArtifactRequest { app, user, name, version, ..Default::default() };
            let pieces = async { artifacts.download_artifact(download).await?.into_inner().try_collect().await };
            let pieces: Result<Vec<DownloadArtifactResponse>, Status> = pieces.await;
            let content = pieces.map(|all| all.iter().map(|piece| &piece.data[..]).collect::<Vec<_>>().concat());
            let same = content.as_ref().is_ok_and(|content| *content == record.write.content());
            self.require(same, Broken::Bytes, || format!("{what}: {record:?}: {:?}", content.map(|all| all.len())));
        }
        Ok(())
    }

    /// Once the sweep has nothing left to do, the bucket and the database hold the live versions' content and no more.
    async fn orphans(&self, files: &Items<'_>) {
        const BLOBS: &str = "SELECT count(*) FROM ctx_artifact.blobs";
        self.none_left("the sweep ends", &format!("{BLOBS} WHERE unused_time IS NOT NULL")).await;
        let live = || files.values().filter(|file| !file.deleted).flat_map(|file| &file.writes);
        let size = |record: &&Record| match record.write.op {
            Op::Save { size, .. } if size > INLINE_BYTES => u64::from(size),
            _ => 0,
        };
        let held = self.fleet.s3.objects().iter().map(|path| path.metadata().unwrap().len()).sum::<u64>();
        let (stored, needed) = (self.fleet.postgres.count(BLOBS).await.unwrap() as usize, live().map(size).sum());
        self.require(held <= needed, Broken::Orphans, || format!("the bucket has {held} bytes for {needed}"));
        self.require(stored <= live().count(), Broken::Orphans, || format!("{stored} blobs for {}", live().count()));
    }
}
