//! Reading memories from the database: one, its revisions, or a scope's in their order.

use std::time::{Duration, SystemTime};

use chrono::TimeDelta;
use ctxstore_platform::{Read, Result, Scope, check, db::Conn, page};
use ctxstore_proto::memory as pb;
use prost::Message;

use crate::{
    Memories,
    filter::Filter,
    memory::{Kind, Memory, NOT_FOUND, Time},
    screen,
};

/// A read does not wait longer than this for a write that holds the scope's lock. Its touch then finishes alone.
const TOUCH_WAIT: Duration = Duration::from_millis(250);

/// Walks a scope's rows by key, a bounded batch at a time. Expired rows are left out.
#[derive(Default)]
pub struct Scan<'a> {
    pub scope: i64,
    /// The last key that was read.
    pub after: Option<i64>,
    pub backwards: bool,
    /// Each of these narrows it, if it is set.
    pub id: Option<&'a str>,
    pub sessions: Vec<&'a str>,
    pub live: bool,
    pub without_turns: bool,
    pub session_bound: bool,
}

impl<'a> Scan<'a> {
    /// The rows that `filter` may accept.
    pub fn of(scope: i64, filter: &'a Filter) -> Self {
        let without_turns = !filter.kinds.is_empty() && !filter.kinds.contains(&(Kind::Turn as i32));
        Self { scope, sessions: filter.sessions.iter().map(String::as_str).collect(), without_turns, ..Self::default() }
    }

    /// Up to `count` rows and about 8 MiB. `None` at the end.
    pub async fn next(&mut self, conn: &Conn, count: i64) -> Result<Option<Vec<Memory>>> {
        const SQL: &str = "SELECT * FROM ctx_memory.scan($1, $2, $3, $4, $5, $6, $7, $8, $9)";
        let Self { scope, after, backwards, id, sessions, live, without_turns, session_bound } = &*self;
        let rows = conn
            .query(SQL, &[scope, after, backwards, &count, id, sessions, live, without_turns, session_bound])
            .await?;
        let Some(last) = rows.last() else { return Ok(None) };
        self.after = Some(last.get(0));
        rows.iter().map(Memory::from_row).collect::<Result<_>>().map(Some)
    }
}

impl Memories {
    /// The scope's id and the database's time, if anything was ever stored in it.
    pub(crate) async fn locate(&self, scope: &Scope<Read>) -> Result<Option<(i64, Time)>> {
        const SQL: &str = "SELECT id, now() FROM ctx_memory.scopes WHERE (tenant, app, user_id) = ($1, $2, $3)";
        let row = self.db.query_opt(SQL, &[&scope.tenant(), &scope.app(), &scope.user()]).await?;
        Ok(row.map(|row| (row.get(0), row.get::<_, SystemTime>(1).into())))
    }

    pub(crate) async fn get(&self, scope: &Scope<Read>, id: &str, as_of: Option<Time>) -> Result<Memory> {
        let (scope, now) = self.locate(scope).await?.ok_or(NOT_FOUND)?;
        let mut scan = Scan { scope, id: Some(id), backwards: true, ..Scan::default() };
        loop {
            let revisions = scan.next(&self.db.conn().await?, if as_of.is_some() { 100 } else { 1 }).await?;
            let wanted = |memory: &Memory| as_of.is_none_or(|at| memory.was_true(at));
            if let Some(mut memory) = revisions.ok_or(NOT_FOUND)?.into_iter().find(wanted) {
                self.touch(scope, [&mut memory], now).await;
                return Ok(memory);
            }
        }
    }

    pub(crate) async fn list(
        &self,
        scope: &Scope<Read>,
        request: &pb::ListMemoriesRequest,
    ) -> Result<pb::ListMemoriesResponse> {
        let (filter, as_of) = (Filter::new(request.filter.as_ref())?, screen::time("as_of", request.as_of)?);
        let size = check::page_size(request.page_size, 100, 1000)?;
        let query =
            pb::ListMemoriesRequest { page_size: 0, page_token: String::new(), ..request.clone() }.encode_to_vec();
        let after = page::position(&query, &request.page_token)?;
        let Some((id, _)) = self.locate(scope).await? else { return Ok(Default::default()) };
        let live = as_of.is_none() && !request.include_retired;
        let scan = Scan { after, live, backwards: request.newest_first, ..Scan::of(id, &filter) };
        let wanted =
            |memory: &Memory| as_of.map_or(!memory.outdated, |at| memory.was_true(at)) && filter.accepts(memory);
        self.page(scope, scan, size, &query, wanted).await
    }

    pub(crate) async fn revisions(
        &self,
        scope: &Scope<Read>,
        request: &pb::ListMemoryRevisionsRequest,
    ) -> Result<pb::ListMemoriesResponse> {
        let (id, size) = (check::id("id", &request.id)?, check::page_size(request.page_size, 100, 1000)?);
        let query = (scope.app(), scope.user(), id);
        let after = page::position(&query, &request.page_token)?;
        let (owner, _) = self.locate(scope).await?.ok_or(NOT_FOUND)?;
        let scan = Scan { scope: owner, after, id: Some(id), backwards: true, ..Scan::default() };
        Some(self.page(scope, scan, size, &query, |_| true).await?)
            .filter(|page| !page.memories.is_empty())
            .ok_or(NOT_FOUND)
    }

    async fn page(
        &self,
        scope: &Scope<Read>,
        mut scan: Scan<'_>,
        size: i64,
        query: &(impl serde::Serialize + Sync),
        wanted: impl Fn(&Memory) -> bool,
    ) -> Result<pb::ListMemoriesResponse> {
        let (mut reply, mut bytes, mut last, mut count) = (pb::ListMemoriesResponse::default(), 0, 0, size + 1);
        loop {
            let Some(batch) = scan.next(&self.db.conn().await?, count).await? else { return Ok(reply) };
            for memory in batch.iter().filter(|memory| wanted(memory)) {
                let wire = memory.to_wire(scope.user().is_empty());
                bytes += wire.encoded_len() + 8;
                if reply.memories.len() as i64 == size || (bytes > page::BUDGET_BYTES && !reply.memories.is_empty()) {
                    reply.next_page_token = page::token(query, &last);
                    return Ok(reply);
                }
                last = memory.key;
                reply.memories.push(wire);
            }
            count = (count * 2).min(1001);
        }
    }

    /// Restarts the lifetimes that count from the last use. One that would gain next to nothing costs no write.
    pub(crate) async fn touch(&self, scope: i64, used: impl IntoIterator<Item = &mut Memory>, now: Time) {
        let renew = |memory: &mut Memory| {
            let until = memory.expiry_after_use(now)?;
            let worthwhile = until - memory.expire_time? > ((until - now) / 100).min(TimeDelta::minutes(1));
            worthwhile.then(|| (memory.id.clone(), SystemTime::from(*memory.expire_time.insert(until))))
        };
        let (ids, until): (Vec<_>, Vec<_>) = used.into_iter().filter_map(renew).unzip();
        if ids.is_empty() {
            return;
        }
        let service = self.clone();
        let touch = tokio::spawn(async move {
            let _turn = service.writers.acquire().await;
            if let Err(error) = service.db.execute("SELECT ctx_memory.touch($1, $2, $3)", &[&scope, &ids, &until]).await
            {
                tracing::warn!(%error, "the use of a memory was not recorded");
            }
        });
        let _ = tokio::time::timeout(TOUCH_WAIT, touch).await;
    }
}
