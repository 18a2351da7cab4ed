//! The job that draws facts from a session's new turns and fits them in with those that are known.
//!
//! The job holds no text: it reads the turns that are marked as waiting, and its transaction commits only if it is the
//! one that clears those marks. Forgetting clears them too. So a turn yields its facts once, or if forgotten, never.

mod apply;
mod ask;

use std::{collections::HashSet, sync::Arc, time::Duration};

use ctxstore_platform::{Error, Result, chat::Chat, jobs::Job, record::Step};
use ctxstore_policy::{AppPolicy, Ttl};

use crate::{
    Memories,
    filter::Filter,
    ingest::Waiting,
    memory::{Kind, Memory, Raw, Time, parse},
    read::Scan,
    search::Search,
};

const WORKERS: usize = 4;
/// With the queue's pauses, about a quarter of an hour.
const ATTEMPTS: i32 = 20;
const BATCH_BYTES: usize = 16 << 10;
/// The known facts that the model compares with: so many of the newest, and so many found for each new one.
const NEWEST: i64 = 10;
const RELATED: usize = 5;

#[derive(Default)]
struct Tally {
    turns: usize,
    added: usize,
    merged: usize,
    superseded: usize,
    dropped: usize,
}

/// All that the model made of one batch of turns.
struct Findings {
    /// The scope's id.
    scope: i64,
    turns: Vec<Waiting>,
    /// Of the facts that were there before the model was asked.
    digests: HashSet<i64>,
    known: Vec<Memory>,
    new: Vec<Memory>,
    links: Vec<ask::Link>,
}

impl Memories {
    pub(crate) fn start_extraction(&self) {
        if self.platform.chat.is_some() {
            let service = self.clone();
            self.extractions.work(&self.platform, WORKERS, ATTEMPTS, move |job| service.clone().extract(job));
        }
    }

    async fn extract(self, job: Arc<Job>) -> Result<()> {
        if !job.subject.is_empty() {
            job.call.session(&job.subject)?;
        }
        self.wait_for_earlier_jobs(&job).await?;
        let mut tally = Tally::default();
        let outcome = self.extract_all(&job, &mut tally).await;
        let Tally { turns, added, merged, superseded, dropped } = tally;
        let mut step = job.call.step();
        step.number("turns", turns).number("added", added).number("merged", merged);
        step.number("superseded", superseded).number("dropped", dropped);
        outcome
    }

    /// Two jobs of one user that ran side by side would not see each other's facts.
    async fn wait_for_earlier_jobs(&self, job: &Job) -> Result<()> {
        const SQL: &str = "SELECT FROM ctx_memory.jobs WHERE (tenant, app, user_id) = ($1, $2, $3) AND id < $4
            AND kind = 'memory.extract' AND state = 'running' AND run_at > now() LIMIT 1";
        let scope = &job.scope;
        while self.db.query_opt(SQL, &[&scope.tenant(), &scope.app(), &scope.user(), &job.id]).await?.is_some() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    }

    async fn extract_all(&self, job: &Job, tally: &mut Tally) -> Result<()> {
        let chat = self.platform.chat.as_ref().ok_or_else(|| Error::internal("extraction needs a chat endpoint"))?;
        let Some((scope, _)) = self.locate(&job.scope.as_read()).await? else { return Ok(()) };
        let (mut after, mut outcome) = (0, Ok(()));
        loop {
            let turns = self.waiting_turns(scope, &job.subject, after).await?;
            let Some(last) = turns.last().map(|(position, _)| *position) else { return outcome };
            let turns = turns.into_iter().map(|(_, waiting)| waiting).collect();
            match self.consult(chat, job, scope, turns, tally).await {
                // If a turn was forgotten meanwhile, nothing is applied, and the others are read again.
                Ok(findings) => self.apply(&job.scope, findings, tally).await?,
                // Turns that the model cannot cope with wait for the next attempt, and do not hold up later ones.
                Err(error) if error.reason() == ask::UNUSABLE => (after, outcome) = (last, Err(error)),
                Err(error) => return Err(error),
            }
        }
    }

    /// The next batch, with each turn's position.
    async fn waiting_turns(&self, scope: i64, session: &str, after: i64) -> Result<Vec<(i64, Waiting)>> {
        const SQL: &str = "SELECT position, waiting FROM ctx_memory.ingested WHERE scope = $1 AND session = $2
            AND position > $3 AND waiting IS NOT NULL AND wait_until > now() ORDER BY position LIMIT 40";
        let (mut turns, mut bytes) = (Vec::new(), 0);
        for row in self.db.query(SQL, &[&scope, &session, &after]).await? {
            let waiting: Waiting = parse(row.get(1))?;
            bytes += waiting.turn.text.get().len();
            if bytes > BATCH_BYTES && !turns.is_empty() {
                break;
            }
            turns.push((row.get(0), waiting));
        }
        Ok(turns)
    }

    async fn consult(
        &self,
        chat: &Chat,
        job: &Job,
        scope: i64,
        turns: Vec<Waiting>,
        tally: &mut Tally,
    ) -> Result<Findings> {
        const DIGESTS: &str = "SELECT now(), ARRAY(
            SELECT digest FROM ctx_memory.memories WHERE scope = $1 AND digest IS NOT NULL AND live AND coalesce(expire_time > now(), true))";
        let policy = self.platform.policy(&job.scope);
        let row = self.db.query_one(DIGESTS, &[&scope]).await?;
        let now = row.get::<_, std::time::SystemTime>(0).into();
        let digests: HashSet<i64> = row.get::<_, Vec<i64>>(1).into_iter().collect();

        let proposals =
            ask::facts(chat, policy, &turns.iter().map(|waiting| &waiting.turn).collect::<Vec<_>>()).await?;
        let proposed = proposals.len();
        let screened = |proposal| fact(proposal, &turns, policy, &mut job.call.step(), now).ok();
        let new: Vec<_> = proposals.into_iter().filter_map(screened).collect();
        tally.dropped += proposed - new.len();

        let (mut known, mut links) = (Vec::new(), Vec::new());
        if new.iter().any(|fact| fact.digest().is_some_and(|digest| !digests.contains(&digest))) {
            known = self.related_facts(job, scope, &new).await?;
            if known.len() + new.len() > 1 {
                links = ask::links(chat, policy, &known, &new).await?;
            }
        }
        Ok(Findings { scope, turns, digests, known, new, links })
    }

    /// Live facts that the new ones may repeat or contradict, oldest first.
    async fn related_facts(&self, job: &Job, scope: i64, new: &[Memory]) -> Result<Vec<Memory>> {
        let filter = Filter::of_kind(Kind::Fact);
        let mut scan = Scan { backwards: true, live: true, ..Scan::of(scope, &filter) };
        let mut known = scan.next(&self.db.conn().await?, NEWEST).await?.unwrap_or_default();
        let wait_until = tokio::time::Instant::now() + Duration::from_secs(5);
        for fact in new {
            let (scopes, query) = (vec![job.scope.as_read()], &fact.text());
            let found =
                self.find(Search { scopes, query, filter: &filter, as_of: None, limit: RELATED, wait_until }).await?;
            known.extend(found.hits.into_iter().map(|hit| hit.memory));
        }
        known.retain(|memory| filter.accepts(memory));
        known.sort_by_key(|memory| memory.key);
        known.dedup_by_key(|memory| memory.key);
        Ok(known)
    }
}

/// A proposal as a memory, unless the policy refuses it. The last turn that states it gives all but its text.
fn fact(proposal: ask::Proposal, turns: &[Waiting], policy: &AppPolicy, step: &mut Step, now: Time) -> Result<Memory> {
    let cited: Vec<_> = proposal.turns.iter().map(|at| &turns[*at]).collect();
    let Waiting { turn, ttl } = cited.last().ok_or_else(|| Error::internal("a fact has no turn"))?;
    let mut fact = Memory {
        kind: Kind::Fact,
        text: Raw::new(&proposal.text.into()),
        topic: proposal.topic,
        author: turn.author.clone(),
        metadata: turn.metadata.clone(),
        sources: cited.iter().flat_map(|waiting| waiting.turn.sources.clone()).collect(),
        time: turn.time,
        ..Memory::default()
    };
    // A policy files a fact by its topic. A label that it does not know is passed on.
    if policy.category(&turn.category).is_some() {
        fact.metadata.remove("category");
    } else if !policy.strict {
        fact.category.clone_from(&turn.category);
    }
    fact.clean(policy, step)?;
    let retention = fact.place(policy, step)?;
    let ttl = ttl.map(|(millis, since_last_use)| Ttl { duration: Duration::from_millis(millis), since_last_use });
    fact.keep_for(retention, ttl.or(policy.memory.ttl), now);
    Ok(fact)
}
