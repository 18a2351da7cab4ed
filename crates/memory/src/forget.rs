//! Removing memories: on request, with their session, or when they expire.
//!
//! The record that an event was ingested stays, with ids only, so that sending the event again brings nothing back.

use std::{collections::HashSet, time::SystemTime};

use ctxstore_platform::{Error, Result, Scope, Sweep, Write};

use crate::{
    Memories,
    edit::Edit,
    filter::Filter,
    ingest::Waiting,
    memory::{Kind, Memory, Source, Time, parse},
    read::Scan,
};

const BATCH: i64 = 1000;

/// Events, each by its session and id.
type Events = HashSet<(String, String)>;

impl Memories {
    pub(crate) async fn delete(&self, scope: &Scope<Write>, id: &str) -> Result<i64> {
        let Some(mut edit) = self.edit_existing(scope).await? else { return Ok(0) };
        let scan = Scan { scope: edit.scope, id: Some(id), ..Scan::default() };
        let (removed, turns) = edit.remove_matching(scan, |_| true).await?;
        let drawn = edit.remove_drawn_from(&turns).await?;
        edit.commit().await.map(|()| removed + drawn)
    }

    pub(crate) async fn forget(&self, scope: &Scope<Write>, filter: &Filter, all: bool) -> Result<i64> {
        match (all, filter.narrows) {
            (false, false) => return Err(Error::invalid("filter", "must have a condition, unless `all` is set")),
            (true, true) => return Err(Error::invalid("all", "cannot be set along with a filter")),
            _ => {}
        }
        let Some(mut edit) = self.edit_existing(scope).await? else { return Ok(0) };
        let scan = Scan::of(edit.scope, filter);
        let mut turns = edit.waiting(&scan.sessions, |turn| filter.accepts(turn)).await?;
        let (removed, stored) = if all {
            (edit.remove_all().await?, Events::new())
        } else if filter.sessions.is_empty() {
            edit.remove_matching(scan, |memory| !memory.outdated && filter.accepts(memory)).await?
        } else {
            edit.withdraw(scan, |memory, source| filter.sessions.contains(&source.session) && filter.accepts(memory))
                .await?
        };
        turns.extend(stored);
        let drawn = edit.remove_drawn_from(&turns).await?;
        edit.commit().await.map(|()| removed + drawn)
    }

    /// A session has ended. Facts have a retention of their own, so only a cascade takes them along with their turns.
    pub(crate) async fn release(&self, scope: &Scope<Write>, session: &str, ended: Time, cascade: bool) -> Result<i64> {
        const END: &str =
            "UPDATE ctx_memory.feeds SET end_time = greatest(end_time, $3) WHERE scope = $1 AND session = $2";
        let Some(mut edit) = self.edit_existing(scope).await? else { return Ok(0) };
        let goes = |memory: &Memory, source: &Source| {
            (cascade || memory.session_bound) && source.session == session && source.taken <= ended
        };
        edit.tx.execute(END, &[&edit.scope, &session, &SystemTime::from(ended)]).await?;
        let waiting = edit.waiting(&[session], |turn| turn.sources.iter().any(|source| goes(turn, source))).await?;
        edit.stop_waiting(&waiting).await?;
        let scan = Scan { scope: edit.scope, sessions: vec![session], session_bound: !cascade, ..Scan::default() };
        let (removed, _) = edit.withdraw(scan, goes).await?;
        edit.commit().await.map(|()| removed)
    }

    pub(crate) fn start_sweeps(&self) {
        let (expiry, cache) = (self.clone(), self.clone());
        self.platform.sweep("memories", move |sweep| expiry.clone().sweep_expired(sweep));
        self.platform.sweep("memory cache", move |_| cache.clone().sweep_cache());
    }

    async fn sweep_expired(self, sweep: Sweep) -> Result<bool> {
        const WAITED: &str = "UPDATE ctx_memory.ingested SET waiting = NULL, wait_until = NULL WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM ctx_memory.ingested WHERE waiting IS NOT NULL AND wait_until <= now()
            LIMIT 1000 FOR UPDATE SKIP LOCKED))";
        const EXPIRED: &str = "SELECT s.tenant, s.app, s.user_id, array_agg(DISTINCT m.id)
            FROM (SELECT scope, id FROM ctx_memory.memories WHERE expire_time <= now() ORDER BY expire_time LIMIT 1000) m
            JOIN ctx_memory.scopes s ON s.id = m.scope
            WHERE (s.tenant, s.app, s.user_id) NOT IN (SELECT tenant, app, user_id FROM ctx_memory.erasing) GROUP BY s.id";
        let waited = self.db.execute(WAITED, &[]).await?;
        let owners = self.db.query(EXPIRED, &[]).await?;
        for row in &owners {
            if let Some(mut edit) = self.edit_existing(&sweep.scope(row.get(0), row.get(1), row.get(2))).await? {
                // Loading removes those that are still expired now that the lock is held.
                edit.load(&row.get::<_, Vec<&str>>(3), &[]).await?;
                edit.commit().await?;
            }
        }
        Ok(waited > 0 || !owners.is_empty())
    }
}

fn events_of(turn: &Memory) -> impl Iterator<Item = (String, String)> {
    let sources = turn.sources.iter().filter(|_| turn.kind == Kind::Turn);
    sources.map(|source| (source.session.clone(), source.event.clone()))
}

impl Edit<'_> {
    /// Removes each memory that has a revision which `matches`. Returns how many, and the events of the turns.
    async fn remove_matching(
        &mut self,
        mut scan: Scan<'_>,
        matches: impl Fn(&Memory) -> bool,
    ) -> Result<(i64, Events)> {
        let (mut removed, mut turns) = (0, Events::new());
        while let Some(mut batch) = scan.next(&self.tx, BATCH).await? {
            batch.retain(&matches);
            turns.extend(batch.iter().flat_map(events_of));
            removed += self.remove(&batch.into_iter().map(|memory| memory.id).collect::<Vec<_>>(), &[]).await?;
        }
        Ok((removed, turns))
    }

    /// Takes the sources that `goes` picks from every revision. One that came from those alone is removed, and the
    /// last revision takes its whole memory along. Returns as `remove_matching` does.
    async fn withdraw(&mut self, mut scan: Scan<'_>, goes: impl Fn(&Memory, &Source) -> bool) -> Result<(i64, Events)> {
        let (mut removed, mut turns) = (0, Events::new());
        while let Some(batch) = scan.next(&self.tx, BATCH).await? {
            let (mut ids, mut keys) = (Vec::new(), Vec::new());
            for memory in batch {
                let sources: Vec<_> = memory.sources.iter().filter(|source| !goes(&memory, source)).cloned().collect();
                if sources.len() == memory.sources.len() {
                    continue;
                } else if !sources.is_empty() || memory.direct {
                    self.update(Memory { sources, ..memory });
                } else if memory.outdated {
                    keys.push(memory.key);
                } else {
                    turns.extend(events_of(&memory));
                    ids.push(memory.id);
                }
            }
            self.flush().await?;
            removed += self.remove(&ids, &keys).await?;
        }
        Ok((removed, turns))
    }

    /// Removes the facts that came from these events alone, and sees that no more are drawn from them.
    async fn remove_drawn_from(&mut self, events: &Events) -> Result<i64> {
        if events.is_empty() {
            return Ok(0);
        }
        self.stop_waiting(events).await?;
        let sessions: HashSet<_> = events.iter().map(|(session, _)| session.as_str()).collect();
        let scan =
            Scan { scope: self.scope, sessions: Vec::from_iter(sessions), without_turns: true, ..Scan::default() };
        Ok(self.withdraw(scan, |_, source| events.contains(&(source.session.clone(), source.event.clone()))).await?.0)
    }

    /// The turns that wait for extraction and that `matches`, in these sessions or else in all.
    async fn waiting(&self, sessions: &[&str], matches: impl Fn(&Memory) -> bool) -> Result<Events> {
        const SQL: &str = "SELECT session, position, waiting FROM ctx_memory.ingested
            WHERE scope = $1 AND waiting IS NOT NULL AND ($2 = '{}' OR session = ANY($2)) AND (session, position) > ($3, $4)
            ORDER BY session, position LIMIT 1000";
        let (mut events, mut after) = (Events::new(), (String::new(), 0_i64));
        loop {
            let rows = self.tx.query(SQL, &[&self.scope, &sessions, &after.0, &after.1]).await?;
            for row in &rows {
                let Waiting { turn, .. } = parse(row.get(2))?;
                events.extend(events_of(&turn).filter(|_| matches(&turn)));
            }
            let Some(last) = rows.last() else { return Ok(events) };
            after = (last.get(0), last.get(1));
        }
    }

    /// Drops the copies that wait for extraction. Returns how many there were.
    pub async fn stop_waiting(&self, events: &Events) -> Result<usize> {
        const SQL: &str = "UPDATE ctx_memory.ingested SET waiting = NULL, wait_until = NULL WHERE ctid = ANY(ARRAY(
            SELECT f.ctid FROM unnest($2, $3) u(session, event), LATERAL (SELECT ctid, wait_until FROM ctx_memory.ingested
              WHERE scope = $1 AND session = u.session AND event = u.event OFFSET 0) f WHERE f.wait_until IS NOT NULL))";
        if events.is_empty() {
            return Ok(0);
        }
        let (sessions, ids): (Vec<_>, Vec<_>) =
            events.iter().map(|(session, id)| (session.as_str(), id.as_str())).unzip();
        Ok(self.tx.execute(SQL, &[&self.scope, &sessions, &ids]).await? as usize)
    }
}
