//! What a rewind marker undoes: the events from the first of its target invocation up to itself, their turns, and the
//! facts that came from those alone.

use std::collections::{HashMap, HashSet};

use ctxstore_event::Doc;
use ctxstore_platform::Result;

use crate::{
    edit::Edit,
    memory::{Cause, Memory},
    read::Scan,
};

pub struct Undone {
    /// For each event of the request.
    pub in_request: Vec<bool>,
    /// How many stored memories were retired.
    pub retired: i64,
}

impl Edit<'_> {
    /// Applies the request's markers. Only a new one retires what is stored, so that a rollback lasts.
    pub(super) async fn rewind(&mut self, session: &str, docs: &[(usize, Doc<'_>)], is_new: &[bool]) -> Result<Undone> {
        const EARLIER: &str =
            "SELECT event, invocation FROM ctx_memory.ingested WHERE scope = $1 AND session = $2 ORDER BY position";
        let mut undone = Undone { in_request: vec![false; docs.len()], retired: 0 };
        if !is_new.contains(&true) || docs.iter().all(|(_, doc)| doc.rewind_target().is_none()) {
            return Ok(undone);
        }

        // The session as far as it is known. The request's order wins: it may fill in what an earlier one had trimmed.
        let sent: HashMap<_, _> = docs.iter().enumerate().map(|(at, (_, doc))| (doc.id(), at)).collect();
        let stored = self.tx.query(EARLIER, &[&self.scope, &session]).await?;
        let mut order: Vec<(usize, Option<usize>, String, String)> = Vec::new();
        let mut before = is_new.iter().position(|new| !new).unwrap_or(0);
        for row in &stored {
            match sent.get(row.get::<_, &str>(0)) {
                Some(at) => before = at + 1,
                None => order.push((before, None, row.get(0), row.get(1))),
            }
        }
        order.extend(docs.iter().enumerate().map(|(at, (_, d))| (at, Some(at), d.id().into(), d.invocation().into())));
        order.sort_by_key(|(before, at, ..)| (*before, *at));
        let starts: HashMap<&str, usize> = order.iter().enumerate().rev().map(|(i, event)| (&*event.3, i)).collect();

        // As ADK reads a session: backwards, skipping from each marker to the start of its target.
        let mut by_marker: HashMap<&str, &str> = HashMap::new();
        let mut end = order.len();
        while let Some(here) = end.checked_sub(1) {
            end = here;
            let Some(at) = order[here].1 else { continue };
            let Some(&start) = docs[at].1.rewind_target().and_then(|target| starts.get(&*target)) else { continue };
            end = start.min(here);
            for (_, covered, event, _) in &order[end..here] {
                match covered {
                    Some(covered) if is_new[*covered] => undone.in_request[*covered] = true,
                    _ if is_new[at] => _ = by_marker.insert(event, &order[here].2),
                    _ => {}
                }
            }
        }
        if !by_marker.is_empty() {
            undone.retired = self.retire_rewound(session, &by_marker).await?;
        }
        Ok(undone)
    }

    async fn retire_rewound(&mut self, session: &str, by_marker: &HashMap<&str, &str>) -> Result<i64> {
        self.stop_waiting(&by_marker.keys().map(|event| (session.into(), event.to_string())).collect()).await?;
        let (mut retired, mut facts) = (0, HashSet::new());
        let mut scan = Scan { scope: self.scope, sessions: vec![session], ..Scan::default() };
        while let Some(batch) = scan.next(&self.tx, 1000).await? {
            for mut memory in batch.into_iter().filter(|memory| !memory.direct) {
                let markers = memory.sources.iter().map(|s| by_marker.get(&*s.event).filter(|_| s.session == session));
                let Some(&&marker) = markers.collect::<Option<Vec<_>>>().as_ref().and_then(|all| all.first()) else {
                    continue;
                };
                retired += i64::from(memory.is_live());
                facts.extend(memory.digest().map(|_| memory.id.clone()));
                memory.retire(Cause::Rewound, marker, self.now);
                self.update(memory);
            }
            self.flush().await?;
        }

        // What an undone fact had superseded is true again.
        let mut scan = Scan { scope: self.scope, without_turns: true, ..Scan::default() };
        while !facts.is_empty()
            && let Some(batch) = scan.next(&self.tx, 1000).await?
        {
            for old in batch.into_iter().filter(|memory| !memory.outdated) {
                let Some(end) =
                    old.retirement.as_ref().filter(|end| end.cause == Cause::Superseded && facts.contains(&end.by))
                else {
                    continue;
                };
                let (since, new) = (end.time, Memory { retirement: None, ..old.clone() });
                self.revise(old, new, since);
            }
            self.flush().await?;
        }
        Ok(retired)
    }
}
