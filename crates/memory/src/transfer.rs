//! Export and import. An export has each revision, and the record of each ingested event, so that what was forgotten
//! stays forgotten after a move. Vectors are made again.

use std::collections::BTreeSet;

use async_stream::try_stream;
use chrono::Datelike;
use ctxstore_platform::{
    Error, Read, Result, Scope, Write, check,
    home::{Counts, Exported},
    jobs::NewJob,
    record::Step,
};
use ctxstore_policy::AppPolicy;
use futures::{Stream, TryStreamExt, stream::BoxStream};
use serde::de::DeserializeOwned;

use crate::{
    Memories,
    ingest::Ingested,
    memory::{Memory, Time, parse, to_json},
    read::Scan,
};

const MEMORY: &str = "memory";
const INGESTED: &str = "ingested_event";
const BATCH_ITEMS: usize = 1000;
const BATCH_BYTES: usize = 8 << 20;
/// It leaves room to add to an imported number.
const MAX_NUMBER: i64 = 1 << 48;
const MAX_TTL_MILLIS: i64 = 100 * 366 * 86_400_000;

fn item(kind: &str, value: &impl serde::Serialize) -> Exported {
    Exported { kind: kind.into(), json: to_json(value), data: Default::default() }
}

impl Memories {
    pub(crate) fn export_user(self, scope: Scope<Read>) -> impl Stream<Item = Result<Exported>> {
        const EVENTS: &str = "SELECT session, event, invocation, position, CASE WHEN wait_until > now() THEN waiting END
            FROM ctx_memory.ingested WHERE scope = $1 AND (session, event) > ($2, $3) ORDER BY session, event LIMIT 500";
        try_stream! {
            let Some((scope, _)) = self.locate(&scope).await? else { return };
            let mut scan = Scan { scope, ..Scan::default() };
            loop {
                let conn = self.db.conn().await?;
                let Some(batch) = scan.next(&conn, 500).await? else { break };
                drop(conn);
                for memory in batch {
                    yield item(MEMORY, &memory);
                }
            }
            let mut after = (String::new(), String::new());
            loop {
                let rows = self.db.query(EVENTS, &[&scope, &after.0, &after.1]).await?;
                let Some(last) = rows.last() else { break };
                after = (last.get(0), last.get(1));
                for row in rows {
                    let waiting = row.get::<_, Option<&str>>(4).map(parse).transpose()?;
                    let (session, event, invocation, position) = (row.get(0), row.get(1), row.get(2), row.get(3));
                    yield item(INGESTED, &Ingested { session, event, invocation, position, waiting });
                }
            }
        }
    }

    pub(crate) async fn import_user(
        &self,
        scope: &Scope<Write>,
        mut items: BoxStream<'_, Result<Exported>>,
    ) -> Result<Counts> {
        let mut counts = Counts::from([("memories", 0)]);
        let (mut batch, mut bytes) = (Vec::new(), 0);
        loop {
            let next = items.try_next().await?;
            let ended = next.is_none();
            bytes += next.as_ref().map_or(0, |item| item.json.len());
            batch.extend(next);
            if !batch.is_empty() && (ended || batch.len() == BATCH_ITEMS || bytes > BATCH_BYTES) {
                *counts.entry("memories").or_default() += self.import_batch(scope, std::mem::take(&mut batch)).await?;
                bytes = 0;
            }
            if ended {
                return Ok(counts);
            }
        }
    }

    /// Returns how many memories it completed.
    async fn import_batch(&self, scope: &Scope<Write>, items: Vec<Exported>) -> Result<i64> {
        let policy = self.platform.policy(scope);
        let (mut memories, mut records) = (Vec::<Memory>::new(), Vec::new());
        for item in &items {
            match item.kind.as_str() {
                MEMORY => memories.push(read(item)?),
                INGESTED => records.push(checked_record(read(item)?, policy, self.platform.chat.is_some())?),
                _ => return Err(Error::invalid("item.kind", "is not one that the memory service exports")),
            }
        }
        memories.iter_mut().try_for_each(|memory| check_memory(memory, policy))?;

        let mut edit = self.edit(scope).await?;
        edit.load(&memories.iter().map(|memory| memory.id.as_str()).collect::<Vec<_>>(), &[]).await?;
        let mut completed = 0;
        for mut memory in memories {
            let follows = edit.get(&memory.id).is_none_or(|held| held.outdated && held.revision < memory.revision);
            if follows && !memory.is_expired(edit.now) {
                place(&mut memory, policy, edit.now)?;
                completed += i64::from(!memory.outdated);
                edit.insert(memory);
            }
        }
        edit.record(&records).await?;
        let waiting = records.iter().filter(|record| record.waiting.is_some());
        for subject in waiting.map(|record| record.session.as_str()).collect::<BTreeSet<_>>() {
            self.extractions.push(&edit.tx, scope, NewJob { subject, ..NewJob::default() }).await?;
        }
        edit.commit().await.map(|()| completed)
    }
}

/// The parser's own message could quote the item.
fn read<T: DeserializeOwned>(item: &Exported) -> Result<T> {
    if item.json.len() > BATCH_BYTES {
        return Err(Error::too_large("item.json", "8 MiB"));
    }
    serde_json::from_str(&item.json).map_err(|error| {
        Error::invalid("item.json", format_args!("is no exported {}: see column {}", item.kind, error.column()))
    })
}

fn check_memory(memory: &mut Memory, policy: &AppPolicy) -> Result<()> {
    check::id("item.id", &memory.id)?;
    let times = [Some(memory.time), memory.since, Some(memory.update_time), memory.expire_time];
    let mut times = times.into_iter().chain([memory.retirement.as_ref().map(|end| end.time)]).flatten();
    let sound = memory.text.json().as_str().is_some()
        && (0..MAX_NUMBER).contains(&memory.revision)
        && (0..MAX_NUMBER).contains(&memory.position)
        && memory.idle_millis.is_none_or(|idle| (0..MAX_TTL_MILLIS).contains(&idle))
        && times.all(|time| (1..=9999).contains(&time.year()));
    if !sound {
        return Err(Error::invalid("item.json", "has a memory with no text, or with a number or time out of range"));
    }
    memory.revision = memory.revision.max(1);
    memory.clean(policy, &mut Step::default()).map(drop)
}

/// An expiry is kept as it is, unless the policy here gives an earlier one.
fn place(memory: &mut Memory, policy: &AppPolicy, now: Time) -> Result<()> {
    let retention = memory.place(policy, &mut Step::default())?;
    let (expiry, idle, bound) = (memory.expire_time, memory.idle_millis, memory.session_bound);
    memory.keep_for(retention, policy.memory.ttl.filter(|_| expiry.is_none()), now);
    memory.session_bound |= bound && retention.is_none();
    if expiry.is_some_and(|own| memory.expire_time.is_none_or(|given| own <= given)) {
        (memory.expire_time, memory.idle_millis) = (expiry, idle);
    }
    Ok(())
}

fn checked_record(mut record: Ingested, policy: &AppPolicy, has_chat: bool) -> Result<Ingested> {
    check::name("item.session", &record.session, check::MAX_ID_BYTES)?;
    check::name("item.event", &record.event, check::MAX_ID_BYTES)?;
    check::name("item.invocation", &record.invocation, 2 * check::MAX_ID_BYTES)?;
    let own =
        |turn: &Memory| matches!(&turn.sources[..], [s] if s.session == record.session && s.event == record.event);
    let sound = (1..MAX_NUMBER).contains(&record.position)
        && record
            .waiting
            .as_ref()
            .is_none_or(|w| own(&w.turn) && w.ttl.is_none_or(|ttl| ttl.0 < MAX_TTL_MILLIS as u64));
    if !sound {
        return Err(Error::invalid("item.json", "has an ingested event with a number out of range, or another's turn"));
    }
    record.waiting = record.waiting.filter(|_| has_chat);
    if let Some(waiting) = &mut record.waiting {
        waiting.turn.kind = crate::memory::Kind::Turn;
        check_memory(&mut waiting.turn, policy)?;
    }
    Ok(record)
}
