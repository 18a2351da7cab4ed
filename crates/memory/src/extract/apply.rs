//! Writes what the model found, in one transaction. It adds, merges and retires, and never removes or rewords.

use std::time::SystemTime;

use ctxstore_platform::{Result, Scope, Write};

use super::{Findings, Tally, ask::Relation};
use crate::{
    Memories,
    add::merge,
    edit::Edit,
    memory::{Cause, Memory, Time},
};

impl Memories {
    /// Does nothing if one of the turns has stopped waiting.
    pub(super) async fn apply(&self, scope: &Scope<Write>, findings: Findings, tally: &mut Tally) -> Result<()> {
        const ENDED: &str = "SELECT max(end_time) FROM ctx_memory.feeds WHERE scope = $1 AND session = ANY($2)";
        let Findings { scope: id, turns, digests, known, new, links } = findings;
        let Some(mut edit) = self.edit_existing(scope).await?.filter(|edit| edit.scope == id) else { return Ok(()) };
        let sources: Vec<_> = turns.iter().flat_map(|waiting| &waiting.turn.sources).collect();
        let events = sources.iter().map(|source| (source.session.clone(), source.event.clone())).collect();
        if edit.stop_waiting(&events).await? != turns.len() {
            return Ok(());
        }
        let sessions: Vec<_> = sources.iter().map(|source| source.session.as_str()).collect();
        let ended = edit.tx.query_one(ENDED, &[&id, &sessions]).await?.get::<_, Option<SystemTime>>(0).map(Time::from);
        let ids: Vec<_> = known.iter().map(|fact| fact.id.as_str()).collect();
        edit.load(&ids, &new.iter().filter_map(Memory::digest).collect::<Vec<_>>()).await?;

        // A repeat of what was forgotten while the model worked would bring it back. This is told before any change.
        let forgotten = |at: usize, fact: &Memory| {
            let same = links.iter().filter(|link| link.fact == at && link.relation == Relation::Same);
            same.filter_map(|link| known.get(link.other)).any(|old| edit.get(&old.id).is_none())
                || (fact.digest().is_some_and(|digest| digests.contains(&digest)) && edit.alike(fact).next().is_none())
        };
        let outlived = |fact: &Memory| fact.session_bound && fact.sources.iter().all(|s| Some(s.taken) <= ended);
        let mut dropped: Vec<_> = known.iter().map(|_| false).collect();
        dropped.extend((known.len()..).zip(&new).map(|(at, fact)| forgotten(at, fact) || outlived(fact)));

        // The memory that each number now stands for. The model's word counts only for the text that it saw.
        let unchanged = |old: &Memory| edit.get(&old.id).filter(|now| now.text == old.text).map(|now| now.id.clone());
        let mut ids: Vec<Option<String>> = known.iter().map(unchanged).collect();
        for (at, fact) in (known.len()..).zip(new) {
            let linked = |relation| links.iter().filter(move |link| link.fact == at && link.relation == relation);
            if dropped[at] || linked(Relation::Same).any(|link| dropped[link.other]) {
                dropped[at] = true;
                ids.push(None);
                tally.dropped += 1;
                continue;
            }
            let others = |relation| linked(relation).filter_map(|link| ids[link.other].clone()).collect::<Vec<_>>();
            let id = store(&mut edit, fact, &others(Relation::Same), &others(Relation::Replaces), tally)?;
            ids.push(Some(id));
        }
        tally.turns += turns.len();
        edit.commit().await
    }
}

/// Returns the id of the memory that now holds the fact.
fn store(
    edit: &mut Edit<'_>,
    mut fact: Memory,
    same: &[String],
    replaced: &[String],
    tally: &mut Tally,
) -> Result<String> {
    let live = |edit: &Edit<'_>, id: &str| edit.get(id).filter(|memory| memory.is_live()).cloned();
    let time = fact.time;
    let repeated = edit.alike(&fact).next().cloned().or_else(|| same.iter().find_map(|id| live(edit, id)));
    let id = if let Some(old) = repeated {
        tally.merged += 1;
        fact.metadata.clear();
        merge(edit, old, fact)?
    } else {
        // Sessions can be ingested out of order. What was said earlier gives way, whichever came in first.
        let later = replaced.iter().filter_map(|id| live(edit, id)).filter(|other| other.time > time);
        if let Some(later) = later.min_by_key(|other| other.time) {
            fact.retire(Cause::Superseded, &later.id, later.time);
        }
        tally.added += 1;
        edit.create(fact)
    };
    for other in replaced.iter().filter(|other| **other != id) {
        if let Some(mut other) = live(edit, other).filter(|other| other.time <= time) {
            other.retire(Cause::Superseded, &id, time);
            edit.update(other);
            tally.superseded += 1;
        }
    }
    Ok(id)
}
